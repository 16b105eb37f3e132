"""Every layout, chunk index and codec gives the values that were written."""

import h5py
import hdf5plugin
import numpy as np
import pytest
import tables
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st

import sourcebook as sb
from support import assert_same, values

ROW = np.dtype([("a", "i8"), ("b", "i4"), ("c", "f8"), ("d", "f4"), ("s", "S8")])
LIBRARIES = [name for name in tables.filters.all_complibs if name != "lzo"]
SHUFFLES = [{"shuffle": False}, {"shuffle": True}, {"shuffle": False, "bitshuffle": True}]


def compressible(dtype, shape):
    """Runs, repeats near and far, zeros and noise, so that a codec uses all that it has."""
    array = values(dtype, shape)
    flat = array.reshape(-1)
    eighth = len(flat) // 8
    flat[:eighth] = flat[0]
    flat[eighth : 2 * eighth] = np.resize(flat[-7:], eighth)
    flat[2 * eighth : 3 * eighth] = flat[4 * eighth : 5 * eighth]
    flat[6 * eighth : 7 * eighth] = np.zeros((), dtype)
    return array


def assert_reads(expected, **args):
    source = sb.open("a.h5", **args)
    assert_same(np.asarray(source), expected)
    if source.container == "ndarray" and len(expected) > 3:
        assert_same(source[1:-2], expected[1:-2])


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_of_pytables(library):
    nodes = {
        "rows": (compressible(ROW, 21_001), (9001,)),
        "narrow": (compressible("i2, f4", 3001), (1003,)),
        "wide": (compressible("S300, i4", 100), (37,)),
        "line": (compressible("i4", 40_000), (17_000,)),
        "cube": (compressible("f8", (40, 70, 33)), (23, 61, 29)),
        "zeros": (np.zeros((50, 60), "f4"), (20, 30)),
    }
    for number, shuffle in enumerate(SHUFFLES[: 3 if "blosc" in library else 2]):
        filters = tables.Filters(1, library, fletcher32=number == 0, **shuffle)
        with tables.open_file("a.h5", "w", filters=filters) as file:
            for name, (data, chunkshape) in nodes.items():
                create = file.create_table if data.dtype.names else file.create_carray
                create("/", name, obj=data, chunkshape=chunkshape)
        for name, (data, _) in nodes.items():
            assert_reads(data, key=name)


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzf", "shuffle": True},
        {"compression": "lzf"},
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        hdf5plugin.Zstd(),
        hdf5plugin.LZ4(),
        hdf5plugin.LZ4(nbytes=1000),
        hdf5plugin.BZip2(),
        hdf5plugin.Blosc("snappy"),
        hdf5plugin.Blosc("lz4", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
        hdf5plugin.Blosc2("zstd"),
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_the_codecs_of_h5py(options, libver):
    # Noise does not shrink, and its chunks are then stored as they are.
    nodes = {"grid": compressible("i4", (90, 200)), "rows": compressible(ROW, 3000)}
    nodes["noise"] = values("u8", 2000)
    with h5py.File("a.h5", "w", libver=libver) as file:
        for name, data in nodes.items():
            file.create_dataset(
                name, data=data, chunks=tuple(n // 2 + 1 for n in data.shape), **options
            )
    for name, data in nodes.items():
        assert_reads(data, key=name)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(
    ("shape", "chunks", "maxshape", "libver"),
    [
        pytest.param((6000, 3), (1, 2), None, "earliest", id="deep B-tree"),
        pytest.param((7, 5), (7, 5), None, "latest", id="single chunk"),
        pytest.param((7, 5), (2, 2), (20, 9), "latest", id="fixed array"),
        pytest.param((5000,), (1,), None, "v110", id="paged fixed array"),
        pytest.param((700, 3), (1, 2), (None, 7), "latest", id="extensible array"),
        pytest.param((3, 700), (2, 1), (5, None), "v110", id="extensible on the last axis"),
        pytest.param((80, 90), (1, 1), (None, None), "latest", id="version 2 B-tree"),
    ],
)
def test_every_chunk_index(shape, chunks, maxshape, libver, compression):
    data = values("i4", shape)
    hole = slice(shape[0] // 4, shape[0] * 3 // 4)
    with h5py.File("a.h5", "w", libver=libver, userblock_size=1024) as file:
        options = {"chunks": chunks, "maxshape": maxshape, "compression": compression}
        file.create_dataset("whole", data=data, **options)
        file.create_dataset("unwritten", shape, "i4", fillvalue=-3, **options)
        holed = file.create_dataset("holed", shape, "i4", fillvalue=-3, **options)
        holed[: hole.start] = data[: hole.start]
        holed[hole.stop :] = data[hole.stop :]
    assert_reads(data, key="whole")
    assert_reads(np.full(shape, -3, "i4"), key="unwritten")
    data[hole] = -3
    assert_reads(data, key="holed")


def test_an_extensible_array_with_pages():
    with h5py.File("a.h5", "w", libver="latest") as file:
        dataset = file.create_dataset("d", (280_000,), "u1", chunks=(1,), maxshape=(None,))
        expected = np.zeros(280_000, "u1")
        for at in range(5, 280_000, 3001):
            dataset[at] = expected[at] = at % 250 + 1
    assert_reads(expected)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_compact_implicit_and_unallocated_layouts(libver):
    data = values("i2", (6, 5))
    with h5py.File("a.h5", "w", libver=libver) as file:
        compact, early = (h5py.h5p.create(h5py.h5p.DATASET_CREATE) for _ in range(2))
        compact.set_layout(h5py.h5d.COMPACT)
        early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        file.create_dataset("compact", data=data, dcpl=compact)
        file.create_dataset("early", data=data, chunks=(4, 2), maxshape=(9, 9), dcpl=early)
        file.create_dataset("unallocated", (3,), "f4", fillvalue=1.5)
        file.create_dataset("rows", (3,), "i4, f4", chunks=(2,))[0] = (1, 2)
        file["nothing"] = h5py.Empty("f4")
    assert_reads(data, key="compact")
    assert_reads(data, key="early")
    assert_reads(np.full(3, 1.5, "f4"), key="unallocated")
    assert_reads(np.array([(1, 2), (0, 0), (0, 0)], "i4, f4"), key="rows")
    assert sb.open("a.h5", key="nothing").shape == (0,)


@given(data=st.data())
def test_random_datasets_of_h5py(data):
    shape = data.draw(np_st.array_shapes(max_dims=3, max_side=12))
    dtype = data.draw(st.sampled_from(["?", ">i2", "u8", "f2", ">f8", "c8", "S5", "i1, >f4, S3"]))
    array = values(dtype, shape)
    options = {
        "chunks": tuple(data.draw(st.integers(1, side)) for side in shape),
        "maxshape": tuple(data.draw(st.sampled_from([None, side, side + 5])) for side in shape),
        "compression": data.draw(st.sampled_from([None, "gzip", "lzf"])),
        "shuffle": data.draw(st.booleans()),
        "fletcher32": data.draw(st.booleans()),
    }
    with h5py.File("a.h5", "w", libver=data.draw(st.sampled_from(["earliest", "latest"]))) as file:
        file.create_dataset("d", data=array, **options)
    assert_reads(array)
    sb.check_conformance(sb.open("a.h5", chunks=data.draw(st.integers(1, 5))))


def test_files_with_one_key_join():
    rows = values("i4, S6", 12)
    grid = values("f4", (12, 3))
    for number, part in enumerate([slice(0, 5), slice(5, 5), slice(5, 12)]):
        with h5py.File(f"{number}.h5", "w") as file:
            file["rows"] = rows[part]
            file["grid"] = grid[part]
            file["scalar"] = number
            file["odd"] = np.zeros((2, number + 1))
            file["mixed"] = np.zeros(2, [("a", f"i{2**number}")])
    for key, expected in [("rows", rows), ("grid", grid), ("scalar", np.arange(3))]:
        source = sb.open("*.h5", key=key, chunks=4)
        assert_same(np.asarray(source), expected)
        assert len(source.to_dask().compute(scheduler="sync")) == len(expected)
        sb.check_conformance(source)
    assert [len(part) for part in sb.open("*.h5", key="rows", chunks=4).read_chunked()] == [
        4,
        1,
        0,
        4,
        3,
    ]
    for key in ["odd", "mixed"]:
        with pytest.raises(ValueError, match=rf"1\.h5, node /{key}: .* does not join .*0\.h5"):
            sb.open("*.h5", key=key)


def test_joined_tables_match_columns_by_name():
    with h5py.File("0.h5", "w") as first, h5py.File("1.h5", "w") as second:
        first["t"] = np.array([(1, b"a")], [("n", "i4"), ("s", "S1")])
        second["t"] = np.array([(b"long", 2)], [("s", "S4"), ("n", ">i4")])
    source = sb.open("*.h5")
    assert np.asarray(source).tolist() == [(1, b"a"), (2, b"long")]
    assert source.to_dask().partitions[1].compute(scheduler="sync").values.tolist() == [
        [2, b"long"]
    ]
