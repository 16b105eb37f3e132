"""The Python package: starting up, Dask, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

import sourcebook as sb
from comparison import Measure, compare, print_header, timed
from listing import write_catalog

START_UP = """
import sys, time
start = time.perf_counter()
import {package}
names = list({package}.open_catalog(sys.argv[1]))
print(time.perf_counter() - start, *names)
"""

ENDLESS_READ = """
import signal, sys, sourcebook as sb
# A shell's background jobs start with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
source = sb.open([sys.argv[1]] * 4096, combine="concat")
source.head(0)
try:
    print(flush=True)
    source.read(columns="small")
except KeyboardInterrupt:
    print(flush=True)
"""


def start_up(package: str, catalog: Path, *, whole_process: bool) -> Measure:
    def measure() -> tuple[float, int]:
        command = [sys.executable, "-c", START_UP.format(package=package), str(catalog)]
        start = time.perf_counter()
        seconds, names = subprocess.check_output(command).split(maxsplit=1)
        return time.perf_counter() - start if whole_process else float(seconds), zlib.crc32(names)

    return measure


def measure_start_up(folder: Path) -> None:
    catalog = write_catalog(folder, 10)
    for name, whole, target in [("", False, 3), (", with Python's own start", True, None)]:
        peer, ours = (start_up(p, catalog, whole_process=whole) for p in ("intake", "sourcebook"))
        compare(f"Import, and open a catalog of 10{name}", "Intake", peer, ours, target)


def sum_with_numpy(folder: Path) -> Any:
    paths = sorted(map(str, folder.iterdir()))
    first = np.load(paths[0], mmap_mode="r")
    dask_array: Any = da
    load = delayed(np.load)
    parts = [dask_array.from_delayed(load(path), first.shape, first.dtype) for path in paths]
    return dask_array.stack(parts).sum().compute()


def sum_with_sourcebook(folder: Path) -> Any:
    return sb.open(folder / "*.npy").to_dask().sum().compute()


def measure_dask(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for count, side, size in [(32, 2048, "32 MiB"), (1000, 128, "128 KiB")]:
        files = folder / f"dask-{count}"
        files.mkdir()
        for index in range(count):
            np.save(files / f"{index:04}.npy", rng.integers(0, 1000, (side, side)))
        os.sync()
        peer, ours = (
            timed(partial(total, files)) for total in (sum_with_numpy, sum_with_sourcebook)
        )
        compare(
            f"Dask's sum of {count:,} files of {size}",
            "`dask.array` of `np.load`",
            peer,
            ours,
            None,
        )


def measure_interrupt(folder: Path) -> None:
    path = folder / "records.npy"
    delays = []
    np.save(path, np.ones(4096, [("small", "u1"), ("large", "u1", (65535,))]))
    for attempt in range(10):
        with subprocess.Popen(
            [sys.executable, "-c", ENDLESS_READ, path], stdout=subprocess.PIPE
        ) as child:
            assert child.stdout
            child.stdout.readline()
            time.sleep(0.3 + attempt / 100)
            child.send_signal(signal.SIGINT)
            start = time.perf_counter()
            child.stdout.readline()
            delays.append(time.perf_counter() - start)
    slowest = f"{1000 * max(delays):.0f} ms"
    print(f"\nCtrl-C stopped a long read within {slowest} in 10 tries; the target is 1 s.")


def measure_python(folder: Path) -> None:
    print_header("Python")
    measure_start_up(folder)
    measure_dask(folder)
    measure_interrupt(folder)
