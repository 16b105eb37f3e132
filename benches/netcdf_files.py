"""Opening many netCDF-4 files as one dataset, beside `open_mfdataset` at its fastest."""

import os
import shutil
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
import xarray as xr

import sourcebook as sb
from comparison import Measure, compare, print_header

DAYS = 365
MANY_FILES = 10_000
NO_COMPARING = {"data_vars": "minimal", "coords": "minimal", "compat": "override"}
NESTED = {"engine": "netcdf4", "combine": "nested", "concat_dim": "time", "join": "override"}
PEER_SETTINGS: dict[str, dict[str, Any]] = {
    "netcdf4, by coordinates": {"engine": "netcdf4", "join": "exact"},
    "netcdf4, nested": NESTED,
    "netcdf4, nested, parallel": NESTED | {"parallel": True},
    "netcdf4, nested, decoded once": NESTED | {"decode_cf": False},
    "h5netcdf, nested": NESTED | {"engine": "h5netcdf"},
}
OPEN_MANY = """
import os, resource, sys, time, xarray, sourcebook as sb
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
sb.open_dataset(os.path.dirname(sys.argv[1]) + "/00000.nc")
start = time.perf_counter()
dataset = sb.open_dataset(sys.argv[1])
seconds = time.perf_counter() - start
assert (dataset.v0[:, 0, 0].values == range(int(sys.argv[2]))).all()
if sys.argv[3:]:
    print(seconds)
"""


def write_days(folder: Path, days: int, shape: tuple[int, int, int], is_packed: bool) -> None:
    """Four compressed variables a day. Packed files each have their own scale and time units."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    steps, rows, columns = shape
    for day in range(days):
        hours = 24 * day + np.arange(steps) * (24 // steps)
        coordinates = {
            "time": np.datetime64("2021-01-01", "ns") + hours.astype("m8[h]"),
            "lat": np.linspace(-90, 90, rows),
            "lon": np.linspace(0, 360, columns, endpoint=False),
        }
        encoding: dict[str, Any] = {"zlib": True, "complevel": 1}
        if is_packed:
            packing = {"scale_factor": 0.002 + day / 1e6, "add_offset": 280.0, "_FillValue": -32767}
            encoding |= {"dtype": "i2", **packing}
        dataset = xr.Dataset(coords=coordinates)
        for number in range(4):
            values = rng.normal(280, 5, shape).round(1).astype("f4")
            dataset[f"v{number}"] = xr.Variable(coordinates, values, {"units": "K"}, encoding)
        if not is_packed:
            dataset.time.encoding["units"] = "hours since 2021-01-01"
        dataset.to_netcdf(folder / f"{day:05}.nc", engine="netcdf4", unlimited_dims="time")
    os.sync()


def write_copies(folder: Path, count: int) -> None:
    """Copies of one small day, each with its own time and first value."""
    write_days(folder, 1, (1, 16, 32), is_packed=False)
    for day in reversed(range(count)):
        path = folder / f"{day:05}.nc"
        if day:
            shutil.copy(folder / "00000.nc", path)
        with h5py.File(path, "r+") as file:
            file["time"][0] = 24 * day
            file["v0"][0, 0, 0] = day
    os.sync()


def timed(open_files: Callable[[], xr.Dataset], name: str) -> Measure:
    """Opens the files and loads a variable. Opening alone has already loaded `time`."""

    def measure() -> tuple[float, int]:
        start = time.perf_counter()
        with open_files() as dataset:
            values = dataset[name].values
            seconds = time.perf_counter() - start
        return seconds, zlib.crc32(values.tobytes())

    return measure


def peer_open(folder: Path, settings: dict[str, Any]) -> xr.Dataset:
    options: dict[str, Any] = NO_COMPARING | settings
    dataset = xr.open_mfdataset(sorted(folder.glob("*.nc")), **options)
    return dataset if settings.get("decode_cf", True) else xr.decode_cf(dataset)


def fastest_peer(folder: Path, name: str) -> str:
    """The settings with which xarray is fastest here, and gives the right values."""
    trials = {}
    for label in PEER_SETTINGS:
        # netCDF-C is not safe in threads, so `parallel` can kill the process.
        code = f"import netcdf_files as n; print(*n.trial({str(folder)!r}, {label!r}, {name!r}))"
        command = [sys.executable, "-c", code]
        result = subprocess.run(command, capture_output=True, cwd=Path(__file__).parent)
        if result.returncode == 0:
            trials[label] = [float(number) for number in result.stdout.split()]
        else:
            print(f"open_mfdataset failed with {label}", file=sys.stderr)
    # Decoding once is wrong for files that are packed differently.
    _, checksum = trials["netcdf4, by coordinates"]
    return min((label for label in trials if trials[label][1] == checksum), key=trials.__getitem__)


def trial(folder: str, label: str, name: str) -> tuple[float, int]:
    settings = PEER_SETTINGS[label]
    xr.open_mfdataset([Path(folder, "00000.nc")], engine=settings["engine"])["v0"].load()
    return timed(partial(peer_open, Path(folder), settings), name)()


def measure_year(title: str, folder: Path, target: float | None, rounds: int) -> None:
    for work, name in [("open", "time"), ("open and load one variable", "v0")]:
        label = fastest_peer(folder, name)
        peer = timed(partial(peer_open, folder, PEER_SETTINGS[label]), name)
        ours = timed(partial(sb.open_dataset, folder / "*.nc"), name)
        compare(f"{title}: {work}", f"`open_mfdataset`, {label}", peer, ours, target, rounds)


def measure_scale(folder: Path, peak_resident_mib: Callable[[list[str]], float]) -> None:
    write_copies(folder, MANY_FILES)
    print("\n| Files, with 64 descriptors | Open | For each file | Peak resident | Target |")
    print("|---|---|---|---|---|")
    for count, pattern in [(MANY_FILES // 10, "00*.nc"), (MANY_FILES, "*.nc")]:
        command = [sys.executable, "-c", OPEN_MANY, str(folder / pattern), str(count)]
        seconds = float(subprocess.check_output([*command, "print"]))
        times = f"{seconds:.2f} s | {1e6 * seconds / count:.0f} µs"
        print(f"| {count:,} | {times} | **{peak_resident_mib(command):.0f} MiB** | 512 MiB |")


def measure_netcdf_files(
    folder: Path, peak_resident_mib: Callable[[list[str]], float], rounds: int = 3
) -> None:
    cases = [
        ("4 steps of 45 by 90", (4, 45, 90), False, 15),
        ("The same, each packed differently", (4, 45, 90), True, None),
        ("1 step of 360 by 720", (1, 360, 720), False, None),
    ]
    print_header(f"{DAYS} daily netCDF-4 files")
    for title, shape, is_packed, target in cases:
        write_days(folder / "days", DAYS, shape, is_packed)
        measure_year(title, folder / "days", target, rounds)
        shutil.rmtree(folder / "days")
    measure_scale(folder / "many", peak_resident_mib)
