"""Measures Sourcebook beside NumPy in one run, and prints the table for docs/performance.md."""

import json
import os
import platform
import statistics
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROUNDS = 15
ROOT = Path(__file__).resolve().parent.parent
RNG = np.random.default_rng(0)

Load = Callable[[], NDArray[Any]]
Measure = Callable[[], tuple[float, int]]
"""Does the work once, and gives its seconds and a checksum of its values."""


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


def timed(load: Load) -> Measure:
    def measure() -> tuple[float, int]:
        start = time.perf_counter()
        array = load()
        return time.perf_counter() - start, zlib.crc32(np.ascontiguousarray(array).data)

    return measure


def in_rust(worker: "subprocess.Popen[str]", path: Path) -> Measure:
    def measure() -> tuple[float, int]:
        assert worker.stdin and worker.stdout
        print(path, file=worker.stdin, flush=True)
        seconds, checksum = worker.stdout.readline().split()
        return float(seconds), int(checksum)

    return measure


def compare(name: str, peer_name: str, peer: Measure, ours: Measure, target: float | None) -> None:
    """Prints one row. The two sides take turns, and the first turn only warms the caches."""
    pairs = [(peer(), ours()) for _ in range(ROUNDS + 1)][1:]
    if any(theirs[1] != own[1] for theirs, own in pairs):
        raise SystemExit(f"{name}: the values differ from those of {peer_name}")
    ratios = sorted(theirs[0] / own[0] for theirs, own in pairs)
    peer_ms, our_ms = (1000 * statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
    ratio = f"**{statistics.median(ratios):.1f}x** ({ratios[0]:.1f} to {ratios[-1]:.1f})"
    goal = f"{target:g}x" if target else ""
    print(
        f"| {name} | {peer_name} | {peer_ms:.0f} ms | {our_ms:.0f} ms | {ratio} | {goal} |",
        flush=True,
    )


def write_cases(folder: Path) -> list[Case]:
    square = RNG.random((8192, 8192))
    large, fortran, packed = folder / "large.npy", folder / "fortran.npy", folder / "packed.npz"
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
        target, start = folder / f"out.{extension}", time.perf_counter()
        peak = peak_resident_mib([binary, "export", str(source), "--to", str(target)])
        seconds = time.perf_counter() - start
        print(f"| `.{extension}` | **{peak:.0f} MiB** | 256 MiB | {seconds:.1f} s |", flush=True)
        if extension == "npy":
            subprocess.run(["cmp", source, target], check=True)
        target.unlink()


def main() -> None:
    programs = build()
    print(f"{os.cpu_count()} cores, {platform.machine()}, NumPy {np.__version__}\n")
    print("| Read | Peer | Peer's time | Our time | Ratio (range) | Target |")
    print("|---|---|---|---|---|---|")
    # Under target/, since the system's temporary folder may be memory.
    with tempfile.TemporaryDirectory(dir=Path(programs["sourcebook"]).parent) as name:
        serve = [programs["read"], "--serve"]
        with subprocess.Popen(
            serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as worker:
            for case in write_cases(Path(name)):
                ours = in_rust(worker, case.path)
                compare(case.name, case.peer_name, timed(case.peer), ours, case.target)
        measure_exports(programs["sourcebook"], Path(name))


if __name__ == "__main__":
    main()
