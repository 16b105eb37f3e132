"""Writes tests/fixtures/*.h5 with h5py, hdf5plugin, PyTables and pandas.

The Rust tests in tests/library/hdf5 read these files, and state the same values themselves.
"""

from pathlib import Path
from typing import Any

import blosc2
import h5py
import hdf5plugin
import numpy as np
import numpy.typing as npt
import pandas as pd
import tables

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
COUNT = 1200
CHUNK = 704
LZO_FILTER = 305


def numbers() -> npt.NDArray[np.int32]:
    """Runs, short repeats and noise in turn, so that a compressor uses matches and literals."""
    at = np.arange(COUNT)
    kinds = [np.full(COUNT, -7), at % 13 * 1000, (at * 2654435761 % 2**32) >> 20]
    return np.choose(at // 100 % 3, kinds).astype("<i4")


def h5py_filters() -> dict[str, Any]:
    blosc = hdf5plugin.Blosc
    filters = {
        "zlib": {"compression": "gzip"},
        "zlib_shuffle_fletcher32": {"compression": "gzip", "shuffle": True, "fletcher32": True},
        "lzf": {"compression": "lzf"},
        "zstd": hdf5plugin.Zstd(),
        "bzip2": hdf5plugin.BZip2(),
        "lz4": hdf5plugin.LZ4(),
        "lz4_blocks": hdf5plugin.LZ4(nbytes=1000),
        "blosc_unshuffled": blosc("lz4", shuffle=blosc.NOSHUFFLE),
        "blosc_bitshuffle": blosc("lz4", shuffle=blosc.BITSHUFFLE),
        "blosc2_zstd": hdf5plugin.Blosc2("zstd"),
        "blosc2_bitshuffle": hdf5plugin.Blosc2("blosclz", filters=hdf5plugin.Blosc2.BITSHUFFLE),
    }
    for name in ("blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"):
        filters[f"blosc_{name}"] = blosc(name)
    return filters


def require_compressed(dataset: h5py.Dataset) -> None:
    """libhdf5 skips a filter that fails or saves nothing, and the fixture then tests nothing."""
    raw_bytes = np.prod(dataset.chunks) * dataset.dtype.itemsize
    for number in range(dataset.id.get_num_chunks()):
        chunk = dataset.id.get_chunk_info(number)
        if chunk.filter_mask != 0 or chunk.size >= raw_bytes:
            raise RuntimeError(f"a chunk of {dataset.name} is not compressed")


def write_codecs(path: Path) -> None:
    with h5py.File(path, "w", libver="latest") as file:
        for name, options in h5py_filters().items():
            require_compressed(file.create_dataset(name, data=numbers(), chunks=CHUNK, **options))
        file.create_dataset("fletcher32", data=numbers(), chunks=CHUNK, fletcher32=True)

        # hdf5plugin divides only a large chunk into blocks, so Blosc2 itself makes this one.
        grid = numbers().reshape(30, 40)
        frame = blosc2.asarray(grid, chunks=grid.shape, blocks=(16, 24)).to_cframe()
        blocks = file.create_dataset(
            "blosc2_blocks", grid.shape, grid.dtype, chunks=grid.shape, **hdf5plugin.Blosc2()
        )
        blocks.id.write_direct_chunk((0, 0), frame)

        # PyTables' wheels lack LZO, so this stream is spelled out: 8 literal bytes, a match of 32
        # bytes at a distance of 8, and the end marker.
        stream = bytes([17 + 8, *b"abcdefgh", 0x20 | (32 - 2), (8 - 1) << 2, 0, 0x11, 0, 0])
        lzo = file.create_dataset(
            "lzo", (40,), "u1", chunks=40, compression=LZO_FILTER, allow_unknown_filter=True
        )
        lzo.id.write_direct_chunk((0,), stream)


def write_pytables(path: Path) -> None:
    rows = np.zeros(COUNT, [("number", "<i4"), ("half", "<f8"), ("digit", "S3")])
    rows["number"] = numbers()
    rows["half"] = np.arange(COUNT) / 2
    rows["digit"] = np.arange(COUNT) % 10
    with tables.open_file(path, "w") as file:
        for library in ["zlib", "bzip2", "blosc", "blosc2"]:
            filters = tables.Filters(5, library)
            file.create_table(
                "/", library, rows, filters=filters, chunkshape=CHUNK, track_times=False
            )
        grid = numbers().reshape(30, 40)
        file.create_carray(
            "/", "grid", obj=grid, filters=filters, chunkshape=(23, 31), track_times=False
        )


def write_chunk_indexes(path: Path) -> None:
    grid = numbers().reshape(30, 40)
    with h5py.File(path, "w", libver="earliest") as file:
        file.create_dataset("btree1", data=grid, chunks=(4, 3))
    with h5py.File(path, "a", libver="latest") as file:
        file.create_dataset("single", data=grid, chunks=grid.shape, compression="gzip")
        file.create_dataset("fixed_array", data=grid, chunks=(4, 3))
        file.create_dataset("extensible_array", data=grid, chunks=(1, 3), maxshape=(30, None))
        file.create_dataset("btree2", data=grid, chunks=(4, 3), maxshape=(None, None))
        early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        file.create_dataset("implicit", data=grid, chunks=(4, 3), dcpl=early)


def write_pandas(path: Path) -> None:
    times = pd.to_datetime(["2024-03-01 12:00", None, "2024-07-01 00:30"]).as_unit("s")
    frame = pd.DataFrame(
        {
            "count": [3, -1, 2**40],
            "ratio": [0.5, np.nan, -2.25],
            "flag": [True, False, True],
            "name": ["é", None, "plain"],
            "time": times.tz_localize("Europe/Paris"),
            "wait": pd.to_timedelta([1, 90, None], unit="s").as_unit("s"),
        },
        index=pd.Index([10, 20, 30], name="id"),
    )
    levels = pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["letter", "number"])
    series = pd.Series([1.5, 2.5, 3.5], levels, name="value")
    sizes = pd.DataFrame({"size": pd.Categorical(["small", None, "large"], ["small", "large"])})
    with pd.HDFStore(path, "w", complevel=9, complib="zlib") as store:
        store.put("frame_fixed", frame, track_times=False)
        store.put("series_fixed", series, track_times=False)
        store.append("frame_table", frame, data_columns=["count"], index=["count"])
        store.append("series_table", series, index=False)
        store.append("categories", sizes, index=False)


def write_latin1_names(path: Path) -> None:
    with h5py.File(path, "w", libver="earliest") as file:
        # libhdf5 keeps the links of a group in its header once one of them is external.
        file.create_group("header_links")["outside"] = h5py.ExternalLink("other.h5", "/")
        for group in [file.create_group("symbol_table"), file["header_links"]]:
            name = "café".encode("latin-1")
            dataset = group.create_dataset(name, data=[1, 2], chunks=4, maxshape=(None,))
            dataset.attrs["unité".encode("latin-1")] = 5


def main() -> None:
    FIXTURES.mkdir(exist_ok=True)
    write_codecs(FIXTURES / "codecs.h5")
    write_pytables(FIXTURES / "pytables.h5")
    write_chunk_indexes(FIXTURES / "chunk_indexes.h5")
    write_pandas(FIXTURES / "pandas.h5")
    write_latin1_names(FIXTURES / "latin1_names.h5")


if __name__ == "__main__":
    main()
