"""Measures Sourcebook beside its peers, and prints the tables for docs/performance.md."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sourcebook as sb
from comparison import Load, Measure, compare, print_header, timed
from csv_reads import measure_csv
from device import measure_device
from folder_listing import measure_folder_listing
from growth import measure_growth
from hdf5_fields import measure_hdf5_fields
from hdf5_groups import measure_hdf5_groups
from hdf5_reads import measure_hdf5_reads
from hdf5_writing import measure_writing
from image_archives import measure_images, measure_scale, run_beside_torchvision
from image_large_jpegs import measure_large_jpegs
from listing import measure_listing
from netcdf_files import measure_netcdf_files
from parquet_reads import measure_parquet, measure_parquet_scale
from plots import measure_plots
from polars_queries import measure_polars
from python_package import measure_python
from remote import measure_remote
from slices import measure_slices
from zarr_reads import measure_zarr

ROOT = Path(__file__).resolve().parent.parent
NAMES = (
    "reads listing python remote exports device plots hdf5 library slices images image-scale "
    "folder-listing writing hdf5-groups hdf5-fields loaders netcdf-files zarr polars csv "
    "csv-scale parquet parquet-scale growth"
)
RNG = np.random.default_rng(0)


@dataclass
class Case:
    name: str
    path: Path
    peer_name: str
    peer: Load
    target: float | None = None


def build() -> dict[str, str]:
    """Builds the command and the Rust side of the benchmark, and gives their paths by name."""
    command = ["cargo", "build", "--release", "--locked", "--bins", "--bench", "read"]
    lines = subprocess.check_output(
        [*command, "--message-format=json-render-diagnostics"], cwd=ROOT
    )
    built = [
        message for message in map(json.loads, lines.splitlines()) if message.get("executable")
    ]
    return {message["target"]["name"]: message["executable"] for message in built}


def in_rust(worker: "subprocess.Popen[str]", path: Path) -> Measure:
    def measure() -> tuple[float, int]:
        assert worker.stdin and worker.stdout
        print(path, file=worker.stdin, flush=True)
        seconds, checksum = worker.stdout.readline().split()
        return float(seconds), int(checksum)

    return measure


def write_cases(folder: Path) -> list[Case]:
    square = RNG.random((8192, 8192))
    large = folder / "large.npy"
    fortran = folder / "fortran.npy"
    packed = folder / "packed.npz"
    np.save(large, square)
    np.save(fortran, square.T)
    np.savez_compressed(packed, x=square[:2048].round(2))
    small = folder / "small"
    small.mkdir()
    for index in range(2000):
        np.save(small / f"{index:04}.npy", RNG.random((128, 128), np.float32))
    # Writing the files back must not compete with what is measured.
    os.sync()

    def stack() -> NDArray[Any]:
        return np.stack([np.load(path) for path in sorted(map(str, small.glob("*.npy")))])

    def transposed() -> NDArray[Any]:
        return np.ascontiguousarray(np.load(fortran))

    return [
        Case("One file of 512 MiB", large, "`np.load`", lambda: np.load(large), 1.3),
        Case("2,000 files of 64 KiB", small / "*.npy", "`np.stack` of `np.load`", stack, 6),
        Case("Deflated member of 128 MiB", packed, "`np.load`", lambda: np.load(packed)["x"]),
        Case(
            "Fortran order, 512 MiB", fortran, "`np.load`, left as it is", lambda: np.load(fortran)
        ),
        Case("Fortran order, 512 MiB", fortran, "`np.load`, then to C order", transposed),
    ]


def peak_resident_mib(command: list[str]) -> float:
    """Linux carries a parent's peak over into its child, so a small process goes between."""
    wrapper = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    wrapper += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    return int(subprocess.check_output(["python3", "-S", "-c", wrapper, *command])) / 1024


def measure_exports(binary: str, folder: Path) -> None:
    source = folder / "source.npy"
    array = np.lib.format.open_memmap(source, "w+", "f8", (1 << 25, 16))
    for row in range(0, len(array), 1 << 20):
        array[row : row + (1 << 20)] = RNG.random((1 << 20, 16)).round(3)
    del array
    print("\n| Export of a 4 GiB `.npy` to | Peak resident | Target | Time |\n|---|---|---|---|")
    for extension in ["npy", "arrow", "parquet", "csv", "jsonl"]:
        target = folder / f"out.{extension}"
        start = time.perf_counter()
        peak = peak_resident_mib([binary, "export", str(source), "--to", str(target)])
        seconds = time.perf_counter() - start
        print(f"| `.{extension}` | **{peak:.0f} MiB** | 256 MiB | {seconds:.1f} s |", flush=True)
        if extension == "npy":
            subprocess.run(["cmp", source, target], check=True)
        target.unlink()


def measure_reads(worker_path: str, cases: list[Case]) -> None:
    print_header("Read")
    pipe = subprocess.PIPE
    with subprocess.Popen([worker_path, "--serve"], stdin=pipe, stdout=pipe, text=True) as worker:
        for case in cases:
            sides = {"Rust": in_rust(worker, case.path)}
            if case.target:
                sides["Python"] = timed(partial(read, case.path))
            for language, ours in sides.items():
                compare(
                    f"{case.name}, {language}", case.peer_name, timed(case.peer), ours, case.target
                )


def read(path: Path) -> Any:
    return sb.open(path).read()


def main() -> None:
    wanted = sys.argv[1:] or NAMES.split()
    programs = build()
    print(f"{os.cpu_count()} cores, {platform.machine()}, NumPy {np.__version__}")
    # Under target/, since the system's temporary folder may be memory.
    with tempfile.TemporaryDirectory(dir=Path(programs["sourcebook"]).parent) as name:
        if "reads" in wanted:
            measure_reads(programs["read"], write_cases(Path(name)))
        if "listing" in wanted:
            measure_listing(programs["sourcebook"], Path(name))
        if "python" in wanted:
            measure_python(Path(name))
        if "remote" in wanted:
            measure_remote(Path(name))
        if "exports" in wanted:
            measure_exports(programs["sourcebook"], Path(name))
        if "device" in wanted:
            measure_device(Path(name))
        if "images" in wanted:
            measure_images(Path(name))
            measure_large_jpegs(Path(name))
        if "loaders" in wanted:
            run_beside_torchvision("loaders.py", Path(name) / "loaders")
        if "folder-listing" in wanted:
            measure_folder_listing(Path(name))
        if "image-scale" in wanted:
            measure_scale(Path(name))
        if "hdf5" in wanted:
            measure_hdf5_reads(Path(name), peak_resident_mib)
        if "hdf5-groups" in wanted:
            measure_hdf5_groups(Path(name), peak_resident_mib)
        if "hdf5-fields" in wanted:
            measure_hdf5_fields(Path(name))
        if "netcdf-files" in wanted:
            measure_netcdf_files(Path(name), peak_resident_mib)
        if "library" in wanted:
            subprocess.run(["cargo", "bench", "--locked", "--bench", "library"], check=True)
        if "slices" in wanted:
            measure_slices(Path(name), peak_resident_mib)
        if "zarr" in wanted:
            measure_zarr(Path(name))
        if "polars" in wanted:
            measure_polars(Path(name))
        if "csv" in wanted:
            measure_csv(Path(name))
        if "csv-scale" in wanted:
            measure_csv(Path(name), scale=10)
        if "parquet" in wanted:
            measure_parquet(Path(name))
        if "parquet-scale" in wanted:
            measure_parquet_scale(Path(name))
        if "writing" in wanted:
            measure_writing(Path(name))
        if "growth" in wanted:
            measure_growth([programs["sourcebook"]], Path(name))
        if "growth-large" in wanted:
            measure_growth([programs["sourcebook"]], Path(name), scale=10)
        if "plots" in wanted:
            measure_plots(programs["sourcebook"], Path(name), peak_resident_mib)


if __name__ == "__main__":
    main()
