"""Slices of arrays and loops over rows, beside h5py, PyTables and NumPy's memory maps."""

import itertools
import os
import sys
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import fsspec
import h5py
import numpy as np
import tables
from numpy.typing import NDArray

import sourcebook as sb
from comparison import Load, compare, print_header, timed
from slow_server import serving

Shape = tuple[int, ...]

CUBE = (1000, 280, 280)
CHUNKS = {
    "tall": (1000, 10, 10),
    "tiled": (50, 40, 40),
    "one-row": (1, 280, 280),
    "tiny": (10, 10, 10),
    "huge": (500, 140, 140),
}
KEYS = {"series": np.s_[:, 105, 105], "window": np.s_[300:500, 100:164, 100:164]}
STEPPED = np.s_[::3, ::5, ::7]
RNG = np.random.default_rng(0)


def field(shape: Shape) -> NDArray[np.float32]:
    """Rounded noise, which gzip shrinks to about 40%."""
    return RNG.standard_normal(shape, np.float32).round(2)


def write_gzip(path: Path, shape: Shape, chunks: Shape, chunk_at: Callable[[Any], Any]) -> None:
    """Compresses on all cores, as h5py's `compression="gzip"` would on one."""
    starts = [range(0, length, step) for length, step in zip(shape, chunks, strict=True)]
    origins = list(itertools.product(*starts))

    def compress(origin: Shape) -> bytes:
        key = tuple(slice(at, at + step) for at, step in zip(origin, chunks, strict=True))
        return zlib.compress(np.ascontiguousarray(chunk_at(key)).data, 4)

    with h5py.File(path, "w") as file, ThreadPoolExecutor(os.cpu_count()) as pool:
        dataset = file.create_dataset("x", shape, "f4", chunks=chunks, compression="gzip")
        for origin, chunk in zip(origins, pool.map(compress, origins), strict=True):
            dataset.id.write_direct_chunk(origin, chunk)


def write_repeating(path: Path, shape: Shape, chunks: Shape) -> None:
    """A large array whose chunks are all the same, so that it is quick to write."""
    chunk = zlib.compress(field(chunks).data, 4)
    starts = [range(0, length, step) for length, step in zip(shape, chunks, strict=True)]
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", shape, "f4", chunks=chunks, compression="gzip")
        for origin in itertools.product(*starts):
            dataset.id.write_direct_chunk(origin, chunk)


def write_files(folder: Path) -> None:
    cube = field(CUBE)
    for name, chunks in CHUNKS.items():
        write_gzip(folder / f"{name}.h5", CUBE, chunks, cube.__getitem__)
    with h5py.File(folder / "contiguous.h5", "w") as file:
        file["x"] = cube
    np.save(folder / "c.npy", cube)
    np.save(folder / "fortran.npy", np.asfortranarray(cube))
    rows = cube.reshape(-1, 64)[:200_000]
    write_gzip(folder / "rows.h5", rows.shape, (1000, 64), rows.__getitem__)
    with h5py.File(folder / "plain-rows.h5", "w") as file:
        file["x"] = rows
    frames = cube.reshape(-1, 56, 56)
    write_gzip(folder / "frames.h5", frames.shape, (1, 56, 56), frames.__getitem__)
    write_repeating(folder / "large.h5", (10_000, 320, 320), (10_000, 10, 10))
    write_repeating(folder / "large-tiled.h5", (10_000, 280, 280), (50, 40, 40))
    os.sync()


def in_h5py(path: Path, read: Callable[[Any], Any]) -> Any:
    """A loop over rows gets a chunk cache as large as ours, and one read is fastest with none."""
    cache_bytes = 256 << 20 if path.stem in ("rows", "strings") else 0
    with h5py.File(path, rdcc_nbytes=cache_bytes, rdcc_nslots=10_007) as file:
        return read(file["x"])


def in_ours(path: Path | str, read: Callable[[Any], Any]) -> Any:
    with sb.open(path) as source:
        return read(source)


def beside_h5py(
    name: str, path: Path, read: Callable[[Any], Any], target: float | None, rounds: int = 7
) -> None:
    sides = (timed(partial(side, path, read)) for side in (in_h5py, in_ours))
    compare(name, "h5py", next(sides), next(sides), target, rounds)


def taking(key: Any) -> Callable[[Any], Any]:
    return lambda array: array[key]


def measure_chunked(folder: Path) -> None:
    print_header("gzip cube of 314 MB")
    for name in CHUNKS:
        beside_h5py(f"Whole, {name} chunks", folder / f"{name}.h5", taking(...), 3, rounds=3)
    for (what, key), name in itertools.product(KEYS.items(), CHUNKS):
        beside_h5py(f"A {what}, {name} chunks", folder / f"{name}.h5", taking(key), 1.5)
    beside_h5py("Steps of 3, 5 and 7, tiled chunks", folder / "tiled.h5", taking(STEPPED), None, 3)
    for name, stem in [("tall", "large"), ("tiled", "large-tiled")]:
        series = taking(KEYS["series"])
        beside_h5py(f"A series of 10,000, {name} chunks", folder / f"{stem}.h5", series, 1.5)


def measure_contiguous(folder: Path) -> None:
    print_header("Uncompressed cube")
    for what, key in (KEYS | {"grid with steps": STEPPED}).items():
        target = 1 if what in KEYS else None
        beside_h5py(f"A {what}, HDF5", folder / "contiguous.h5", taking(key), target, 15)
        for order, path in [("C", folder / "c.npy"), ("Fortran", folder / "fortran.npy")]:
            peer = timed(partial(from_memory_map, path, key))
            ours = timed(partial(in_ours, path, taking(key)))
            compare(f"A {what}, `.npy` in {order} order", "a memory map", peer, ours, target)


def from_memory_map(path: Path, key: Any) -> NDArray[Any]:
    return np.array(np.load(path, mmap_mode="r")[key], order="C")


def looping(rows: Iterable[int]) -> Callable[[Any], Any]:
    return lambda array: np.array([array[row] for row in rows])


def measure_rows(folder: Path) -> None:
    print_header("Rows")
    in_order = looping(range(20_000))
    shuffled = looping(RNG.integers(0, 200_000, 20_000).tolist())
    beside_h5py("`src[i]`, 20,000 in order, gzip", folder / "rows.h5", in_order, 1)
    beside_h5py("`src[i]`, 20,000 at random, gzip", folder / "rows.h5", shuffled, 1)
    beside_h5py("`src[i]`, 20,000 in order, contiguous", folder / "plain-rows.h5", in_order, 1)

    rows = RNG.choice(25_000, 1024, replace=False)
    order = np.argsort(rows)
    frames = folder / "frames.h5"
    ours = timed(partial(in_ours, frames, taking(rows)))
    for peer_name, read in {
        "h5py, row by row": looping(rows.tolist()),
        "h5py, sorted list": lambda dataset: dataset[rows[order]][np.argsort(order)],
    }.items():
        peer = timed(partial(in_h5py, frames, read))
        compare("1,024 random rows, one to a chunk", peer_name, peer, ours, 2, 5)


def measure_tables(folder: Path) -> None:
    rows = np.zeros(1_000_000, [("id", "i8"), ("x", "f8"), ("y", "f4"), ("tag", "S8")])
    rows["id"] = np.arange(len(rows))
    rows["x"] = RNG.random(len(rows))
    rows["tag"] = rows["id"] % 1000
    path = folder / "table.h5"
    with tables.open_file(path, "w") as file:
        file.create_table("/", "x", rows, filters=tables.Filters(1), expectedrows=len(rows))

    def in_pytables(read: Callable[[Any], Any]) -> Any:
        with tables.open_file(path) as file:
            return read(file.root.x)

    def loop(table: Any) -> NDArray[Any]:
        # Only the last row's field is looked at, since that takes longer in a Series.
        for row in range(20_000):
            last = table[row]
        return np.array(last["x"])

    listed = RNG.integers(0, len(rows), 1024)
    cases: dict[str, tuple[Load, Load]] = {
        "`table[i]`, 20,000 in order, zlib": (
            partial(in_pytables, loop),
            partial(in_ours, path, loop),
        ),
        "1,024 random rows of a table, zlib": (
            partial(in_pytables, lambda table: table.read_coordinates(listed)["x"]),
            partial(in_ours, path, lambda table: table[listed]["x"].to_numpy()),
        ),
    }
    for name, (peer, ours) in cases.items():
        compare(name, "PyTables", timed(peer), timed(ours), 1, 7)

    strings = folder / "strings.h5"
    with h5py.File(strings, "w") as file:
        texts = [f"caption {number}" for number in range(100_000)]
        file.create_dataset("x", data=texts, dtype=h5py.string_dtype(), chunks=(4096,))

    def last_text(table: Any, text_of: Callable[[Any], str]) -> NDArray[Any]:
        for row in range(20_000):
            last = table[row]
        return np.array(text_of(last))

    peer = partial(in_h5py, strings, partial(last_text, text_of=bytes.decode))
    ours = partial(in_ours, strings, partial(last_text, text_of=taking("value")))
    compare("`table[i]`, 20,000 strings in order", "h5py", timed(peer), timed(ours), 1, 7)


def h5py_over_fsspec(url: str, options: dict[str, Any]) -> Any:
    with fsspec.open(url, skip_instance_cache=True, **options) as remote, h5py.File(remote) as file:
        return file["x"][KEYS["series"]]


def measure_remote(folder: Path) -> None:
    print_header("A series over HTTP, 30 ms a request")
    caches: dict[str, dict[str, Any]] = {
        "no cache": {"cache_type": "none"},
        "blocks of 1 MiB": {"cache_type": "blockcache", "block_size": 1 << 20},
        "its default cache": {},
    }
    with serving(folder, "t[ai]l*.h5") as server:
        for name, (cache, options) in itertools.product(["tall", "tiled"], caches.items()):
            url = f"{server}/{name}.h5"
            peer = timed(partial(h5py_over_fsspec, url, options))
            ours = timed(partial(in_ours, url, taking(KEYS["series"])))
            compare(f"{name.title()} chunks", f"h5py over fsspec, {cache}", peer, ours, 5, 3)


def measure_memory(folder: Path, peak_resident_mib: Callable[[list[str]], float]) -> None:
    with h5py.File(folder / "sparse.h5", "w") as file:
        shape = (250_000, 1000, 1000)
        dataset = file.create_dataset("x", shape, "f4", chunks=(1000, 10, 10), compression="gzip")
        dataset[::1000, 500, 500] = 1
    print("\n| In Python | Peak resident | Target |\n|---|---|---|")
    start = "import sys, sourcebook as sb; source = sb.open(sys.argv[1]); assert "
    cases = {
        "A series of a sparse array of 1 TB": ("sparse", "source[:, 500, 500].sum() == 250"),
        "`stream()` of 4.1 GB in tall chunks": ("large", "sum(map(len, source.stream())) == 10**4"),
    }
    for name, (stem, code) in cases.items():
        peak = peak_resident_mib([sys.executable, "-c", start + code, str(folder / f"{stem}.h5")])
        print(f"| {name} | **{peak:.0f} MiB** | 512 MiB |", flush=True)


def measure_slices(folder: Path, peak_resident_mib: Callable[[list[str]], float]) -> None:
    write_files(folder)
    measure_chunked(folder)
    measure_contiguous(folder)
    measure_rows(folder)
    measure_tables(folder)
    measure_remote(folder)
    measure_memory(folder, peak_resident_mib)
