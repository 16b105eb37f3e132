"""Filtering a group of compressed datasets, beside h5py with NumPy's mask."""

import os
import sys
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import sourcebook as sb
from comparison import compare, print_header, timed

ROWS = 5_000_000
NAMES = [f"c{number:02}" for number in range(20)]
CONDITION = "(c00 > 0.99) & (c02 < 900)"


def write_group(path: Path, rows: int, shuffle: bool) -> None:
    """Five columns of each of four types, in the chunks that h5py chooses."""
    rng = np.random.default_rng(0)
    makers: list[Callable[[], Any]] = [
        lambda: rng.random(rows),
        lambda: rng.normal(size=rows).astype("f4"),
        lambda: rng.integers(0, 1000, rows, "i4"),
        lambda: rng.integers(0, 100, rows).cumsum(),
    ]
    with h5py.File(path, "w") as file:
        for number, name in enumerate(NAMES):
            column = makers[number % len(makers)]()
            file.create_dataset(f"g/{name}", data=column, compression="gzip", shuffle=shuffle)
    os.sync()


def peer_filter(path: Path) -> dict[str, Any]:
    with h5py.File(path) as file:
        columns = {name: file["g"][name][:] for name in NAMES}
    mask = (columns["c00"] > 0.99) & (columns["c02"] < 900)
    return {name: column[mask] for name, column in columns.items()}


def our_filter(path: Path) -> Any:
    return sb.open(path, key="g").to_arrow(where=CONDITION)


def checksum(table: Any) -> int:
    return hash(tuple(zlib.crc32(np.asarray(table[name]).data) for name in NAMES))


def measure_hdf5_groups(
    folder: Path, peak_resident_mib: Callable[[list[str]], float], rows: int = ROWS, rounds: int = 3
) -> None:
    paths = {"gzip": folder / "group.h5", "gzip + shuffle": folder / "shuffled_group.h5"}
    for name, path in paths.items():
        write_group(path, rows, shuffle="shuffle" in name)

    print_header(f"A group of {len(NAMES)} columns and {rows:,} rows")
    for name, path in paths.items():
        sides = (
            timed(partial(peer_filter, path), checksum),
            timed(partial(our_filter, path), checksum),
        )
        compare(f"{name}, `where`", "h5py with NumPy's mask", *sides, 5, rounds)

    print("\n| The same group, in Python | Peak resident | Target |\n|---|---|---|")
    start = "import sys, sourcebook as sb; source = sb.open(sys.argv[1], key='g'); assert "
    cases = {
        "`to_arrow(where=…)`": f"len(source.to_arrow(where={CONDITION!r}))",
        "`stream()` of frames": f"sum(map(len, source.stream())) == {rows}",
    }
    for name, code in cases.items():
        peak = peak_resident_mib([sys.executable, "-c", start + code, str(paths["gzip"])])
        print(f"| {name} | **{peak:.0f} MiB** | 256 MiB |", flush=True)
