"""Reading and querying HDF5, beside PyTables with all its threads and beside h5py."""

import os
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import fsspec
import h5py
import numpy as np
import pyarrow as pa
import tables
from numpy.typing import NDArray

import sourcebook as sb
from comparison import Measure, compare, print_header
from slow_server import serving

ROW = np.dtype([("id", "i8"), ("n", "i4"), ("x", "f8"), ("y", "f4"), ("tag", "S8")])
ROWS = 10_000_000
CONDITION = "(x > 0.99) & (n < 900)"
THREADS = os.cpu_count() or 1
STORAGES = {
    "uncompressed": (None, 1.5, 5),
    "blosc:lz4": (tables.Filters(5, "blosc:lz4"), 3, 6),
    "blosc2:zstd": (tables.Filters(5, "blosc2:zstd"), 3, 6),
    "zlib + shuffle": (tables.Filters(1, "zlib"), 8, 15),
}
KINDS = ["ultralight", "light", "medium", "full"]


def make_rows(count: int) -> NDArray[Any]:
    rng = np.random.default_rng(0)
    rows = np.zeros(count, ROW)
    rows["id"] = np.arange(count)
    rows["n"] = rng.integers(0, 1000, count)
    rows["x"] = rng.random(count)
    rows["y"] = rng.normal(size=count)
    rows["tag"] = np.char.add(b"s", np.arange(100_000).astype("S7"))[
        rng.integers(0, 100_000, count)
    ]
    return rows


def path_of(folder: Path, name: str) -> Path:
    return folder / f"{name.split()[0].replace(':', '-')}.h5"


def write_table(
    path: Path, rows: NDArray[Any], filters: Any, repeats: int = 1, kind: str | None = None
) -> None:
    with tables.open_file(path, "w") as file:
        table = file.create_table("/", "t", ROW, filters=filters, expectedrows=len(rows) * repeats)
        for _ in range(repeats):
            table.append(rows)
        if kind:
            table.cols.x.create_index(kind=kind)


def write_files(folder: Path) -> None:
    rows = make_rows(ROWS)
    for name, (filters, *_) in STORAGES.items():
        write_table(path_of(folder, name), rows, filters)
    for kind in KINDS:
        write_table(path_of(folder, kind), rows, STORAGES["blosc:lz4"][0], kind=kind)
    write_table(path_of(folder, "remote"), rows[:8_200_000], STORAGES["zlib + shuffle"][0])
    write_table(path_of(folder, "long"), rows, STORAGES["blosc:lz4"][0], repeats=10)
    with (
        tables.open_file(path_of(folder, "arrays"), "w") as arrays,
        tables.open_file(path_of(folder, "tables"), "w") as small,
    ):
        for number in range(1000):
            part = rows[100 * number :][:100]
            arrays.create_array("/", f"n{number:03}", part["x"].copy())
            small.create_table("/", f"n{number:03}", part)
    os.sync()


def checksum(values: Any) -> int:
    """The same for records, and for an Arrow table of them."""
    if isinstance(values, list):
        return hash(tuple(map(checksum, values)))
    if isinstance(values, np.ndarray) and not values.dtype.names:
        return zlib.crc32(values.data)
    columns = [values[name] for name in ROW.names or ()]
    if isinstance(values, pa.Table):
        # Strings are compared through a sample, since turning them all into NumPy's takes seconds.
        tags = columns.pop().take(np.arange(0, len(values), 97)).to_pylist()
    else:
        tags = columns.pop()[::97].tolist()
    return hash((*tags, *(zlib.crc32(np.ascontiguousarray(column).data) for column in columns)))


def timed(work: Callable[[], Any]) -> Measure:
    def measure() -> tuple[float, int]:
        start = time.perf_counter()
        values = work()
        return time.perf_counter() - start, checksum(values)

    return measure


@contextmanager
def pytables(path: Path) -> Iterator[Any]:
    with tables.open_file(path, max_blosc_threads=THREADS, max_numexpr_threads=THREADS) as file:
        tables.set_blosc2_max_threads(THREADS)
        yield file.root


def peer_read(path: Path, where: str | None) -> Any:
    with pytables(path) as root:
        return root.t.read_where(where, {}) if where else root.t.read()


def our_read(path: Path | str, where: str | None) -> Any:
    return sb.open(path).to_arrow(where=where)


def measure_tables(folder: Path, rounds: int) -> None:
    print_header("10M rows to Arrow")
    for name, (_, *targets) in STORAGES.items():
        for where, target in zip([None, CONDITION], targets, strict=True):
            theirs, ours = (
                timed(partial(read, path_of(folder, name), where)) for read in (peer_read, our_read)
            )
            title, peer = (
                (f"{name}, `where`", "`read_where`") if where else (f"{name}, whole", "`read`")
            )
            compare(title, peer, theirs, ours, target, rounds)


def ranges(width: float) -> Iterator[str]:
    """A new range each time, since PyTables remembers the answers to old ones."""
    rng = np.random.default_rng(1)
    while True:
        low = rng.random() * 0.9
        yield f"(x > {low!r}) & (x < {low + width!r})"


def each_time(query: Callable[[str], Any], width: float) -> Measure:
    conditions = ranges(width)
    return timed(lambda: query(next(conditions)))


def measure_indexes(folder: Path) -> None:
    print_header("Indexed query, about 10 matches")
    for kind in KINDS:
        path = path_of(folder, kind)
        with pytables(path) as root, sb.open(path) as source:
            peer = partial(root.t.read_where, condvars={})
            ours = partial(source.to_arrow, None, None)
            compare(
                f"{kind}, file kept open",
                "`read_where`",
                each_time(peer, 1e-6),
                each_time(ours, 1e-6),
                1,
            )
        fresh = each_time(partial(peer_read, path), 1e-6), each_time(partial(our_read, path), 1e-6)
        compare(f"{kind}, with opening", "`read_where`", *fresh, 1)


def peer_nodes(path: Path) -> list[Any]:
    with pytables(path) as root:
        return [node.read() for node in root]


def our_nodes(path: Path, method: str) -> list[Any]:
    catalog = sb.open_catalog(path)
    return [getattr(catalog[name], method)() for name in catalog]


def measure_nodes(folder: Path, rounds: int) -> None:
    print_header("Open and read 1,000 nodes of 100 rows")
    for name, method in [("arrays", "read"), ("tables", "to_arrow")]:
        path = path_of(folder, name)
        sides = timed(partial(peer_nodes, path)), timed(partial(our_nodes, path, method))
        compare(f"{name}, `{method}`", "PyTables", *sides, 10, rounds)


def h5py_over_fsspec(url: str) -> Any:
    with fsspec.open(url, block_size=8 << 20) as remote, h5py.File(remote) as file:
        return file["t"][:]


def measure_remote(folder: Path, rounds: int) -> None:
    print_header("Over HTTP, 30 ms a request")
    path = path_of(folder, "remote")
    with serving(folder, path.name) as server:
        url = f"{server}/{path.name}"
        size = path.stat().st_size
        sides = timed(partial(h5py_over_fsspec, url)), timed(partial(our_read, url, None))
        compare(f"zlib table of {size / 1e6:.0f} MB", "h5py over fsspec", *sides, 3, rounds)


def measure_memory(folder: Path, peak_resident_mib: Callable[[list[str]], float]) -> None:
    print("\n| 100M rows, in Python | Peak resident | Target |\n|---|---|---|")
    start = "import sys, pyarrow as pa, sourcebook as sb; source = sb.open(sys.argv[1]); assert "
    cases = {
        "Arrow stream": "sum(map(len, pa.RecordBatchReader.from_stream(source))) == 10**8",
        "`stream()` of frames": "sum(map(len, source.stream())) == 10**8",
        "`to_arrow(where=…)`": f"len(source.to_arrow(where={CONDITION!r}))",
    }
    for name, code in cases.items():
        peak = peak_resident_mib([sys.executable, "-c", start + code, str(path_of(folder, "long"))])
        print(f"| {name} | **{peak:.0f} MiB** | 256 MiB |", flush=True)


def measure_hdf5_reads(
    folder: Path, peak_resident_mib: Callable[[list[str]], float], rounds: int = 3
) -> None:
    write_files(folder)
    measure_tables(folder, rounds)
    measure_indexes(folder)
    measure_nodes(folder, rounds)
    measure_remote(folder, rounds)
    measure_memory(folder, peak_resident_mib)
