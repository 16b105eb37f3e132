"""Detector frames and virtual datasets, beside h5py with hdf5plugin."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np
from numpy.typing import NDArray

import sourcebook as sb
from comparison import compare, print_header, timed

FRAME = (512, 512)
ROUNDS = 5


def make_frames(count: int, seed: int) -> NDArray[Any]:
    """Counts of photons: a faint background that rises towards the beam."""
    rows, columns = np.indices(FRAME)
    distance = np.hypot(rows - FRAME[0] / 2, columns - FRAME[1] / 2)
    mean = 0.3 + 20 * np.exp(-distance / 40)
    return np.random.default_rng(seed).poisson(mean, (count, *FRAME)).astype("u2")


def write_detector(path: Path, frames: int) -> None:
    some = make_frames(min(frames, 50), 0)
    with h5py.File(path, "w") as file:
        options = {"chunks": (1, *FRAME), **hdf5plugin.Bitshuffle(cname="lz4")}
        dataset = file.create_dataset("data", (frames, *FRAME), some.dtype, **options)
        for number in range(frames):
            dataset[number] = some[number % len(some)]


def write_virtual(path: Path, files: int, options: dict[str, Any]) -> None:
    part = make_frames(10, 1)
    layout = h5py.VirtualLayout((files * len(part), *FRAME), part.dtype)
    for number in range(files):
        with h5py.File(path.with_stem(f"{path.stem}-{number:03}"), "w") as file:
            dataset = file.create_dataset("data", data=part + number, **options)
            layout[number * len(part) : (number + 1) * len(part)] = h5py.VirtualSource(dataset)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("data", layout)


def with_h5py(path: Path) -> Any:
    with h5py.File(path) as file:
        return file["data"][...]


def with_sourcebook(path: Path) -> Any:
    return sb.open(path, key="data").read()


def measure_hdf5_fields(folder: Path, frames: int = 2000, files: int = 100) -> None:
    detector = folder / "detector.h5"
    write_detector(detector, frames)
    cases = [(f"{frames:,} frames, bitshuffle with LZ4", detector, 1.5)]
    storages: dict[str, dict[str, Any]] = {
        "uncompressed": {},
        "gzip": {"chunks": (1, *FRAME), "compression": "gzip"},
        "bitshuffle": {"chunks": (1, *FRAME), **hdf5plugin.Bitshuffle(cname="lz4")},
    }
    for name, options in storages.items():
        path = folder / f"virtual-{name}.h5"
        write_virtual(path, files, options)
        cases.append((f"A virtual dataset over {files} files, {name}", path, 2))
    os.sync()
    print_header("Read")
    for name, path, target in cases:
        peer = timed(partial(with_h5py, path))
        compare(name, "h5py", peer, timed(partial(with_sourcebook, path)), target, ROUNDS)
