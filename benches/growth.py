"""Runs every command on every driver's data at one size and at ten times it, along each dimension.

Work that is linear takes ten times as long, and at most ten times the memory. What a command needs
for no data at all is subtracted. Run alone, this takes words that choose among the cases, and uses
the Python package as the command.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import growth_data as data
import sourcebook as sb
from comparison import compare, print_header, timed
from growth_data import Writer, copies, numbers, records, word

FACTOR = 10
# Sorting and the processor's caches make linear work grow somewhat more than `FACTOR` times.
SUSPICIOUS_RATIO = 25
# Less than this is within the noise of starting a process, and counts as this much. So is a quarter
# of what starting takes.
LEAST_SECONDS = 0.01
LEAST_MIB = 2
# Linux carries a parent's peak over into its child, so a small process goes between.
MEASURE = """
import os, sys
for line in sys.stdin:
    command = line.rstrip("\\n").split("\\0")
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    quiet += [(os.POSIX_SPAWN_OPEN, 2, "errors.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)]
    child = os.posix_spawn(command[0], command, os.environ, file_actions=quiet)
    _, status, use = os.wait4(child, 0)
    print(status, use.ru_utime + use.ru_stime, use.ru_maxrss / 1024, flush=True)
"""

# In a command, SOURCE stands for the case's path, and the folder `data` holds what the case wrote.
# Each `init` writes the catalog for the commands after it.
CATALOG = ["init data --to out/c.yaml", "list out/c.yaml --long", "check out/c.yaml"]
LOCK = ["check out/c.yaml --lock", "check out/c.yaml --locked"]
READ = ["inspect SOURCE", "head SOURCE", "export SOURCE --to out/a.arrow"]
DRAW = ["plot SOURCE --to out/a.png"]
SOURCE = [*READ, *DRAW, *CATALOG, *LOCK]
WIDE = [*READ, "plot SOURCE --columns c0 --to out/a.png", *CATALOG, *LOCK]
FORMATS = [f"export SOURCE --to out/a.{to}" for to in ("npy", "h5", "parquet", "csv", "jsonl")]
IMAGES = ["index SOURCE", "cache list", *SOURCE, "cache clear"]
ENTRIES = ["list SOURCE --recursive --long", "list SOURCE --search v0", "check SOURCE"]
NAMED = [*ENTRIES, "describe SOURCE v0", "head SOURCE v0"]
NODES = [*NAMED, *CATALOG, *LOCK]
DATASET = ["inspect SOURCE", "export SOURCE v0 --to out/a.npy", *NODES]


CLASSIC = "NETCDF3_CLASSIC"


@dataclass
class Data:
    source: str
    """The path, within the folder `data`, and any flags."""
    write: Callable[[Path, int], object]
    """Fills the folder with data of a size."""


@dataclass
class Case:
    driver: str
    dimension: str
    size: int
    data: Data
    commands: Sequence[str]


def one(source: str, writer: Callable[[int], Writer]) -> Data:
    """One file, whose content grows."""
    return Data(source, lambda folder, size: writer(size)(folder / source.split()[0]))


def many(extension: str, writer: Writer) -> Data:
    """A growing number of files."""

    def write(folder: Path, count: int) -> None:
        copies(folder, (f"f{n:06}.{extension}" for n in range(count)), writer)

    return Data(f"*.{extension}", write)


def newest_hdf5_nodes(count: int) -> Writer:
    return data.hdf5_nodes(count, libver="latest")


def small_row_groups(count: int) -> Writer:
    return data.parquet(4 * count, 4, row_group_size=4)


def pairs_of_files(folder: Path, count: int) -> None:
    names = (f"{n % 2}_{word(n // 2)}_{n % 2}.npy" for n in range(count))
    copies(folder, names, data.npy(numbers(3)))


def single_files(folder: Path, count: int) -> None:
    copies(folder, (f"{word(n)}.npy" for n in range(count)), data.npy(numbers(3)))


def two_archives(folder: Path, members: int) -> None:
    copies(folder, ["f0.npz", "f1.npz"], data.npz(members))


def netcdf_files(folder: Path, count: int) -> None:
    for number in range(count):
        data.netcdf(3, start=3 * number, kind=CLASSIC)(folder / f"f{number:06}.nc")


def entries_of_one_file(folder: Path, count: int) -> None:
    data.hdf5_nodes(count)(folder / "a.h5")
    entries = {f"v{n}": ("hdf5", {"path": "a.h5", "key": f"v{n}"}) for n in range(count)}
    data.catalog(entries)(folder / "c.yaml")


def nested_entries(folder: Path, count: int) -> None:
    data.npy(numbers(3))(folder / "a.npy")
    args = {"path": "{{ CATALOG_DIR }}/{{ 'a' ~ '.npy' }}"}
    data.catalog({f"v{n}": ("numpy", args) for n in range(count)})(folder / "inner.yaml")
    data.catalog({"inner": ("yaml_file_cat", {"path": "inner.yaml"})})(folder / "c.yaml")


def catalog_files(folder: Path, count: int) -> None:
    data.npy(numbers(3))(folder / "a.npy")
    for number in range(count):
        data.catalog({f"v{number}": ("numpy", {"path": "a.npy"})})(folder / f"{number}.yaml")


CASES = {
    "numpy": [
        ("rows", 50_000, one("a.npy", lambda n: data.npy(records(n, 4))), SOURCE + FORMATS),
        ("columns", 2000, one("a.npy", lambda n: data.npy(records(10, n))), WIDE),
        ("files", 2000, many("npy", data.npy(numbers(3))), SOURCE),
        ("files in pairs", 1000, Data("", pairs_of_files), CATALOG + LOCK),
        ("unrelated files", 1000, Data("", single_files), ENTRIES + CATALOG),
    ],
    "npz": [
        ("rows", 1_000_000, one("a.npz", lambda n: data.npz(1, n)), SOURCE),
        ("nodes", 1000, one("a.npz", data.npz), NODES),
        ("nodes of two files", 1000, Data("", two_archives), CATALOG),
        ("files", 500, many("npz", data.npz(1)), SOURCE),
    ],
    "hdf5": [
        ("rows", 500_000, one("a.h5", lambda n: data.hdf5(records(n, 4))), SOURCE),
        ("columns", 100, one("a.h5", lambda n: data.hdf5(records(1000, n))), WIDE + FORMATS),
        ("chunks", 10_000, one("a.h5", lambda n: data.hdf5(numbers(4 * n), chunks=(4,))), SOURCE),
        ("files", 500, many("h5", data.hdf5(numbers(3))), SOURCE),
        ("columns of a group", 1000, one("a.h5 --arg key=/", data.hdf5_nodes), READ),
        ("matches of a key", 1000, one("a.h5 --arg key=v*", data.hdf5_nodes), READ),
    ],
    "hdf5_cat": [
        ("nodes", 1000, one("a.h5", data.hdf5_nodes), NODES),
        ("nodes, newest format", 1000, one("a.h5", newest_hdf5_nodes), NODES),
        ("groups", 1000, one("a.h5", lambda n: data.hdf5_nodes(n, "v{}/a")), ENTRIES + CATALOG),
    ],
    "netcdf": [
        ("rows", 500_000, one("a.nc", data.netcdf), DATASET),
        ("nodes", 100, one("a.nc", lambda n: data.netcdf(3, n)), DATASET),
        ("nodes, classic", 300, one("a.nc", lambda n: data.netcdf(3, n, kind=CLASSIC)), DATASET),
        ("chunks", 10_000, one("a.nc", lambda n: data.netcdf(4 * n, chunksizes=[4])), DATASET),
        ("files", 300, Data("*.nc", netcdf_files), DATASET),
    ],
    "zarr": [
        ("rows", 1_000_000, one("a.zarr", lambda n: data.zarr_group(n, n // 10)), DATASET),
        ("nodes", 300, one("a.zarr", lambda n: data.zarr_group(3, 3, n)), DATASET),
        ("chunks", 2000, one("a.zarr", lambda n: data.zarr_group(4 * n, 4)), DATASET),
    ],
    "csv": [
        ("rows", 100_000, one("a.csv", lambda n: data.csv(n, 4)), SOURCE),
        ("columns", 2000, one("a.csv", lambda n: data.csv(10, n)), WIDE),
        ("files", 500, many("csv", data.csv(3, 4)), SOURCE),
    ],
    "parquet": [
        ("rows", 200_000, one("a.parquet", lambda n: data.parquet(n, 4)), SOURCE),
        ("columns", 1000, one("a.parquet", lambda n: data.parquet(10, n)), WIDE),
        ("chunks", 500, one("a.parquet", small_row_groups), SOURCE),
        ("files", 500, many("parquet", data.parquet(3, 4)), SOURCE),
    ],
    "tar_images": [
        ("rows", 5000, one("a.tar", data.tar), IMAGES),
        ("files", 300, many("tar", data.tar(2)), IMAGES),
    ],
    "image_folder": [
        ("rows", 2000, Data("", lambda to, n: data.image_classes(to, 2, n // 2)), IMAGES),
        ("classes", 500, Data("", lambda to, n: data.image_classes(to, n, 2)), IMAGES),
    ],
    "YAML": [
        ("entries of one file", 1000, Data("c.yaml", entries_of_one_file), NAMED),
        ("nested entries", 1000, Data("c.yaml", nested_entries), ENTRIES),
        ("files", 1000, Data("*.yaml", catalog_files), NAMED),
    ],
}
"""For each driver: a dimension, its smaller size, the data, and the commands to run on it."""


@dataclass
class Use:
    seconds: float
    """Of the processors, which other work on the machine changes less than it does the clock's."""
    mib: float


class Runner:
    """Runs commands in a folder of their own."""

    def __init__(self, program: list[str], folder: Path) -> None:
        self._program = program
        self._folder = folder
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-c", MEASURE],
            cwd=folder,
            env=os.environ | {"SOURCEBOOK_CACHE_DIR": str(folder / "out" / "cache")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, command: str) -> Use:
        assert self._process.stdin and self._process.stdout
        print(*self._program, *command.split(), sep="\0", file=self._process.stdin, flush=True)
        status, seconds, mib = self._process.stdout.readline().split()
        if status != "0":
            raise SystemExit(f"{command}: {(self._folder / 'errors.txt').read_text()}")
        return Use(float(seconds), float(mib))

    def run_case(self, case: Case, size: int) -> list[Use]:
        for name in ["data", "out"]:
            shutil.rmtree(self._folder / name, ignore_errors=True)
            (self._folder / name).mkdir()
        case.data.write(self._folder / "data", size)
        # What is read of a file that has only just changed is not kept.
        time.sleep(0.03)
        source = f"data/{case.data.source}"
        return [self.run(command.replace("SOURCE", source)) for command in case.commands]

    def close(self) -> None:
        self._process.communicate()


def ratio(small: float, large: float, idle: float, least: float) -> float:
    return max(large - idle, least, idle / 4) / max(small - idle, least, idle / 4)


def short_name(command: str) -> str:
    name, *words = command.split()
    flags = [word for word in words if word.startswith("--") and word not in ("--to", "--columns")]
    extension = [Path(words[-1]).suffix] if name == "export" else []
    return " ".join([name, *(words if name == "cache" else flags), *extension])


def measure_commands(program: list[str], folder: Path, cases: list[Case], scale: int) -> None:
    runner = Runner(program, folder)
    idle = min((runner.run("drivers") for _ in range(5)), key=lambda use: use.seconds)
    print("\n| Driver | Grows in | Command | CPU time | Ratio | Peak memory | Ratio |")
    print("|---|---|---|---|---|---|---|")
    suspects = []
    for case in cases:
        size = case.size * scale
        uses = zip(runner.run_case(case, size), runner.run_case(case, size * FACTOR), strict=True)
        for command, (small, large) in zip(case.commands, uses, strict=True):
            slower = ratio(small.seconds, large.seconds, idle.seconds, LEAST_SECONDS)
            larger = ratio(small.mib, large.mib, idle.mib, LEAST_MIB)
            row = (
                f"| {case.driver} | {case.dimension}, {size:,} to {size * FACTOR:,} "
                f"| `{short_name(command)}` | {large.seconds:.2f} s | {slower:.1f}x "
                f"| {large.mib:.0f} MiB | {larger:.1f}x |"
            )
            print(row, flush=True)
            if max(slower, larger) > SUSPICIOUS_RATIO:
                suspects.append(row)
    runner.close()
    print(f"\n{len(suspects)} grew more than {SUSPICIOUS_RATIO} times.", *suspects, sep="\n")


def measure_members(folder: Path, counts: Sequence[int]) -> None:
    def ours() -> np.typing.NDArray[np.float32]:
        catalog = sb.open_catalog(path)
        return np.stack([catalog[key].read() for key in catalog])

    def numpy() -> np.typing.NDArray[np.float32]:
        with np.load(path) as archive:
            return np.stack([archive[key] for key in archive])

    print_header("Each member of an `.npz`")
    path = folder / "members.npz"
    for count in counts:
        data.npz(count)(path)
        compare(f"{count:,} members", "`np.load`", timed(numpy), timed(ours), 1, 3, digits=2)


def measure_growth(
    program: list[str], folder: Path, scale: int = 1, words: Sequence[str] = ()
) -> None:
    def is_chosen(name: str) -> bool:
        return not words or any(word in name for word in words)

    folder = folder / "growth"
    folder.mkdir()
    cases = [Case(driver, *row) for driver, rows in CASES.items() for row in rows]
    cases = [case for case in cases if is_chosen(f"{case.driver} {case.dimension}")]
    measure_commands(program, folder, cases, scale)
    if is_chosen("npz members"):
        measure_members(folder, [1000 * scale, 1000 * scale * FACTOR])
    shutil.rmtree(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        times = int(os.environ.get("GROWTH_SCALE", "1"))
        measure_growth([sys.executable, "-m", "sourcebook"], Path(name), times, sys.argv[1:])
