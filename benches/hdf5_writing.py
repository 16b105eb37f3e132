"""The HDF5 writer beside PyTables. PyTables reads every file back for the comparison."""

import os
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tables
from numpy.typing import NDArray

import nodes
import sourcebook as sb
from comparison import Measure, compare, print_header

STEPS = 20_000
GRID = (2000, 1000)
STEP = np.dtype([("epoch", "i8"), ("minibatch", "i8"), ("error", "f8")])
ROW = np.dtype([("id", "i8"), ("kind", "i4"), ("x", "f8"), ("y", "f4"), ("name", "S8")])

Write = Callable[[Path], float | None]
"""Writes a new file, and gives its seconds unless all of it counts."""


def measured(path: Path, write: Write) -> Measure:
    def measure() -> tuple[float, int]:
        start = time.perf_counter()
        seconds = write(path) or time.perf_counter() - start
        with tables.open_file(str(path)) as file:
            names = sorted(file.root._v_children)
            checksum = 0
            for node in map(file.root._f_get_child, names[:: max(len(names) // 20, 1)]):
                data = np.asarray(node.read() if isinstance(node, tables.Leaf) else []).tobytes()
                checksum = zlib.crc32(data + node._v_title.encode(), checksum)
        path.unlink()
        # What one side leaves for the disk must not be charged to the other.
        os.sync()
        return seconds, checksum + len(names)

    return measure


def steps_with_append(level: int, path: Path) -> float:
    with tables.open_file(str(path), "w") as file:
        table = file.create_table("/", "t", STEP, filters=tables.Filters(level))
        start = time.perf_counter()
        for step in range(STEPS // (20 if level else 1)):
            table.append([(1, step, step / 7)])
            table.flush()
        return time.perf_counter() - start


def steps_with_row(level: int, path: Path) -> float:
    with tables.open_file(str(path), "w") as file:
        table = file.create_table("/", "t", STEP, filters=tables.Filters(level))
        row = table.row
        start = time.perf_counter()
        for step in range(STEPS // (20 if level else 1)):
            row["epoch"] = 1
            row["minibatch"] = step
            row["error"] = step / 7
            row.append()
            table.flush()
        return time.perf_counter() - start


def steps_in_table(level: int, path: Path) -> float:
    with sb.hdf5.File(path, "w") as file:
        table = file.create_table("/t", STEP, compression="zlib", level=level)
        start = time.perf_counter()
        for step in range(STEPS // (20 if level else 1)):
            table.append((1, step, step / 7))
        return time.perf_counter() - start


def steps_in_series(path: Path) -> float:
    with sb.hdf5.File(path, "w") as file:
        series = sb.series.ErrorSeries(
            file, "t", index_names=("epoch", "minibatch"), value_dtype="f8"
        )
        start = time.perf_counter()
        for step in range(STEPS):
            series.append((1, step), step / 7)
        return time.perf_counter() - start


def bulk_with_pytables(rows: NDArray[Any], codec: str, level: int, path: Path) -> None:
    with tables.open_file(str(path), "w") as file:
        filters = tables.Filters(level, codec)
        file.create_table("/", "t", ROW, filters=filters, expectedrows=len(rows)).append(rows)


def bulk(rows: NDArray[Any], codec: str, level: int, path: Path) -> None:
    with sb.hdf5.File(path, "w") as file:
        file.create_table("/t", ROW, compression=codec, level=level).append(rows)


def measure_rows(path: Path) -> None:
    print_header("Rows")
    cases: list[tuple[str, int, Write]] = [
        ("20,000 safe rows, `Table.append`", 0, partial(steps_in_table, 0)),
        ("20,000 safe rows, `ErrorSeries.append`", 0, steps_in_series),
        ("1,000 safe rows, zlib", 1, partial(steps_in_table, 1)),
    ]
    for name, level, ours in cases:
        for peer_name, theirs in [("append", steps_with_append), ("row.append", steps_with_row)]:
            peer = measured(path, partial(theirs, level))
            compare(name, f"`{peer_name}`, `flush`", peer, measured(path, ours), 10, 3)
    rng = np.random.default_rng(0)
    rows = np.zeros(2_000_000, ROW)
    rows["id"] = np.arange(len(rows))
    rows["kind"] = rng.integers(0, 1000, len(rows))
    rows["x"] = rng.normal(size=len(rows))
    rows["y"] = rng.random(len(rows)).round(2)
    rows["name"] = rng.choice([b"alpha", b"beta", b"gamma", b"delta"], len(rows))
    for codec, level, target in [("zlib", 1, 3), ("zlib", 5, 3), ("blosc:lz4", 5, None)]:
        peer, own = (
            measured(path, partial(side, rows, codec, level)) for side in (bulk_with_pytables, bulk)
        )
        compare(f"2 million rows, {codec} {level}", "`append`", peer, own, target, 3)


def carray_with_pytables(values: NDArray[Any], chunk: tuple[int, int], path: Path) -> None:
    with tables.open_file(str(path), "w") as file:
        atom = tables.Atom.from_dtype(values.dtype)
        filters = tables.Filters(1)
        array = file.create_carray("/", "c", atom, GRID, filters=filters, chunkshape=chunk)
        for at, row in enumerate(values):
            array[at] = row
            array.flush()


def carray(values: NDArray[Any], chunk: tuple[int, int], path: Path) -> None:
    with sb.hdf5.File(path, "w") as file:
        array = file.create_carray("/c", GRID, values.dtype, compression="zlib", chunk_shape=chunk)
        for at, row in enumerate(values):
            array[at] = row


def measure_carrays(path: Path) -> None:
    """The time includes closing, which compresses what is still open."""
    print_header("A zlib CArray, row by row")
    values = np.random.default_rng(0).integers(0, 50, GRID).astype("f4")
    for rows, chunk in [(50, (2000, 10)), (2000, (16, 1000)), (200, (100, 10))]:
        peer, ours = (
            measured(path, partial(side, values[:rows], chunk))
            for side in (carray_with_pytables, carray)
        )
        compare(f"{rows:,} rows, chunks of {chunk}", "`[i] =`, `flush`", peer, ours, 1, 3)


def measure_nodes(path: Path) -> None:
    print_header("1,000 nodes written")
    for kind in nodes.KINDS:
        peer, ours = (
            measured(path, partial(write, kind=kind, children=1000, report=lambda _: None))
            for write in (nodes.write_pytables, nodes.write_ours)
        )
        compare(kind, "PyTables", peer, ours, 10, 1 if kind == "indexed" else 5)


def measure_leaks(folder: Path) -> None:
    print("\n| Round 2 to 100 | Resident, writing | Resident, reading | Descriptors |")
    print("|---|---|---|---|")
    for kind in nodes.KINDS:
        command = [sys.executable, nodes.__file__, "--kinds", kind, "--rounds", "100"]
        lines = subprocess.check_output(command, text=True, cwd=folder).splitlines()
        closes = np.array([line.split()[-9:-2] for line in lines if "after close" in line], int)
        writing = closes[99] - closes[1]
        reading = closes[199] - closes[101]
        print(
            f"| {kind} | {writing[1]:+} KiB | {reading[1]:+} KiB | {writing[6] + reading[6]:+} |",
            flush=True,
        )


def each(count: int, step: Callable[[int], object]) -> str:
    start = time.perf_counter()
    for number in range(count):
        step(number)
    return f"{(time.perf_counter() - start) / count * 1e6:.1f} µs"


def measure_scale(path: Path) -> None:
    """The cost of one more step, and of finding a random item with libhdf5."""
    print("\n| With | Our next step | libhdf5's lookup |\n|---|---|---|")
    for children in (1000, 100_000):
        with sb.hdf5.File(path, "w") as file:
            each(children, lambda n: file.create_group(f"/g{n}"))
            ours = each(1000, lambda n: file.create_group(f"/g{n * 7919 % 1000}b"))
        with h5py.File(path) as theirs:
            names = [f"g{n}" for n in np.random.default_rng(0).integers(0, children, 1000)]
            print(f"| {children:,} children | {ours} | {each(1000, lambda n: theirs[names[n]])} |")  # noqa: B023
    for chunks in (1000, 4_000_000):
        with sb.hdf5.File(path, "w") as file:
            array = file.create_earray("/e", (0,), "i4", chunk_shape=1)
            array.append(np.arange(chunks, dtype="i4"))
            ours = each(1000, lambda n: array.append([n]))  # noqa: B023
        with h5py.File(path) as theirs:
            node = theirs["e"]
            places = np.random.default_rng(0).integers(0, chunks, 1000).tolist()
            assert [node[at] for at in places[:9]] == places[:9]
            print(f"| {chunks:,} chunks | {ours} | {each(1000, lambda n: node[places[n]])} |")  # noqa: B023
    path.unlink()


def measure_writing(folder: Path) -> None:
    for measure in (measure_rows, measure_carrays, measure_nodes, measure_scale):
        measure(folder / "written.h5")
    measure_leaks(folder)
