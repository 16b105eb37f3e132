"""Zarr arrays have zarr-python's values, whatever their types, codecs and chunks."""

import lzma
import shutil

import numcodecs
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from zarr import codecs
from zarr.codecs import numcodecs as wrapped

import sourcebook as sb
from zarr_oracle import assert_equal, change, ours, write

pytestmark = pytest.mark.filterwarnings("ignore")

RECORD = np.dtype([("n", "<i2"), ("inner", [("x", "<f8"), ("flag", "?")]), ("name", "<U2")])
TYPES = "? i1 u1 <i2 >u2 >i4 <u4 <i8 >u8 <f2 <f4 >f8 <c8 >c16 <M8[ms] >m8[10s] S3 <U3 >U2 V5"
CUBE = np.random.default_rng(0).normal(280, 9, (7, 9, 5))


def sample(dtype, shape):
    numbers = np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape) % 97
    if dtype.kind == "V" and not dtype.names:
        return numbers.astype(f"S{dtype.itemsize}").view(dtype)
    return np.asarray(numbers % 2 if dtype.kind == "b" else numbers).astype(dtype)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", [*map(np.dtype, TYPES.split()), RECORD], ids=str)
def test_every_type_reads_with_its_fill_value(dtype, version):
    values = sample(dtype, (5, 4))
    array = write("a", values, chunks=(2, 3), zarr_format=version, fill_value=values[2, 2])
    array.resize((8, 7))
    assert_equal(ours("a").read(), array[...])


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("fill", [np.nan, np.inf, -np.inf, -0.0, 1e-45, None])
def test_a_float_may_fill_with_any_value(fill, version):
    array = zarr.create_array("a", shape=3, dtype="f4", fill_value=fill, zarr_format=version)
    assert_equal(ours("a").read(), array[...])


def test_a_fill_value_may_be_given_as_its_bits():
    zarr.create_array("a", shape=2, dtype="f4")
    change("a/zarr.json", fill_value="0x7fc00123")
    assert ours("a").read().view("u4").tolist() == [0x7FC00123] * 2


def test_records_of_version_2_may_have_sub_arrays_and_both_byte_orders():
    values = np.array([(1, [2, 3]), (4, [5, 6])], [("a", ">i2"), ("b", "<f4", 2)])
    write("a", values.view("V10"), zarr_format=2, compressors=None)
    change("a/.zarray", dtype=[["a", ">i2"], ["b", "<f4", [2]]], fill_value=None)
    assert_equal(ours("a").read(), values)


COMPRESSORS = [
    *(
        numcodecs.Blosc(name, shuffle=shuffle)
        for shuffle, name in enumerate(["blosclz", "lz4", "zstd"])
    ),
    numcodecs.Zstd(checksum=True),
    numcodecs.GZip(),
    numcodecs.Zlib(),
    numcodecs.BZ2(),
    numcodecs.LZ4(),
    numcodecs.LZMA(preset=0),
    numcodecs.LZMA(lzma.FORMAT_ALONE, preset=0),
    numcodecs.LZMA(filters=[{"id": lzma.FILTER_DELTA, "dist": 4}, {"id": lzma.FILTER_LZMA2}]),
    numcodecs.Shuffle(8),
    numcodecs.CRC32(),
    numcodecs.CRC32(location="end"),
    numcodecs.CRC32C(),
    numcodecs.Adler32(),
    numcodecs.Fletcher32(),
    numcodecs.JenkinsLookup3(),
]
FILTERS = [
    ("i4", numcodecs.Delta("i4")),
    ("i8", numcodecs.Delta("i8", "i2")),
    ("u1", numcodecs.Delta("u1")),
    ("f2", numcodecs.Delta("f2")),
    ("f4", numcodecs.Delta("f4")),
    ("f8", numcodecs.Delta("f8", "f4")),
    ("f4", numcodecs.FixedScaleOffset(273.15, 97.3, "f4", "i2")),
    ("f8", numcodecs.FixedScaleOffset(200, 2, "f8", "u1")),
    ("f8", numcodecs.FixedScaleOffset(273.15, 97.3, "f8", "f4")),
    ("i4", numcodecs.FixedScaleOffset(200, 0.3, "i4", "i1")),
    ("f4", numcodecs.BitRound(7)),
    ("f8", numcodecs.Quantize(2, "f8")),
    ("f8", numcodecs.AsType("f4", "f8")),
    ("i2", numcodecs.AsType("i8", "i2")),
    ("?", numcodecs.PackBits()),
]


def for_version(version, codec):
    if version == 2:
        return codec
    settings = codec.get_config()
    del settings["id"]
    return getattr(wrapped, type(codec).__name__)(**settings)


@pytest.mark.parametrize("version", [2, 3])
def test_every_compressor_and_checksum(version):
    for number, codec in enumerate(COMPRESSORS):
        compressors = for_version(version, codec)
        write(f"{number}", CUBE, chunks=(6, 9, 5), zarr_format=version, compressors=compressors)
        source = ours(f"{number}")
        assert_equal(source.read(), CUBE)
        assert source.stored_chunks == (6, 9, 5)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(("dtype", "codec"), FILTERS, ids=str)
def test_every_filter_rounds_as_numcodecs_does(dtype, codec, version):
    values = np.tile(CUBE, (5, 1, 1))
    values = values > 280 if dtype == "?" else values.astype("i8" if dtype == "u1" else "f8")
    filters = [for_version(version, codec)]
    array = write(
        "a", values.astype(dtype), chunks=(29, 9, 5), zarr_format=version, filters=filters
    )
    assert_equal(ours("a").read(), array[...])


def test_filters_follow_each_other_in_fortran_order_and_big_endian():
    filters = [
        numcodecs.FixedScaleOffset(273, 10, ">f8", ">i2"),
        numcodecs.Delta(">i2"),
        numcodecs.Shuffle(2),
    ]
    array = write(
        "a", CUBE.astype(">f8"), chunks=(4, 4, 4), zarr_format=2, filters=filters, order="F"
    )
    assert_equal(ours("a").read(), array[...])
    assert np.abs(array[...] - CUBE).max() < 0.06


@st.composite
def layouts(draw):
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=6))
    chunks = tuple(draw(st.integers(2, 4)) for _ in shape)
    separator = draw(st.sampled_from("./"))
    settings = {"chunks": chunks, "compressors": draw(st.sampled_from(["auto", None]))}
    if draw(st.booleans()):
        return shape, settings | {
            "zarr_format": 2,
            "order": draw(st.sampled_from("CF")),
            "chunk_key_encoding": {"name": "v2", "separator": separator},
        }
    name = draw(st.sampled_from(["default", "v2"]))
    settings["chunk_key_encoding"] = {"name": name, "separator": separator}
    if shape and draw(st.booleans()):
        settings["filters"] = codecs.TransposeCodec(order=draw(st.permutations(range(len(shape)))))
    if shape and draw(st.booleans()):
        settings["shards"] = {
            "shape": tuple(length * draw(st.integers(1, 3)) for length in chunks),
            "index_location": draw(st.sampled_from(["start", "end"])),
        }
    return shape, settings


@given(layouts(), st.sampled_from(["<i2", ">f8", "T"]), st.data())
def test_any_layout_gives_any_slice(layout, dtype, data):
    shape, settings = layout
    shutil.rmtree("a", ignore_errors=True)
    values = sample(np.dtype(dtype), shape)
    fill = np.array(7).astype(dtype)[()]
    array = zarr.create_array("a", shape=shape, dtype=values.dtype, fill_value=fill, **settings)
    written = tuple(slice(data.draw(st.integers(0, length // 2)), None) for length in shape)
    array[written] = values[written]
    expected = np.full(shape, fill, values.dtype)
    expected[written] = values[written]
    source = ours("a")
    key = data.draw(arrays.basic_indices(shape))
    assert np.asarray(source[key]).tolist() == np.asarray(expected[key]).tolist()
    assert_equal(source.read(), expected)
    sb.check_conformance(source)


def sharding(shape, *inner):
    return codecs.ShardingCodec(
        chunk_shape=shape, codecs=inner or [codecs.BytesCodec(endian="big")]
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"serializer": sharding((2, 4, 4), sharding((2, 2, 1)))},
        {"serializer": sharding((2, 4, 2)), "compressors": codecs.GzipCodec()},
        {"serializer": sharding((2, 1, 4)), "filters": codecs.TransposeCodec(order=(2, 0, 1))},
    ],
    ids=["nested", "compressed", "transposed"],
)
def test_shards_within_other_codecs(settings):
    values = CUBE.copy()
    values[:4, :4] = 3
    write("a", values, chunks=(4, 8, 4), fill_value=3, **{"compressors": None} | settings)
    assert_equal(ours("a").read(), values)


def test_a_large_uncompressed_chunk_is_read_in_parts():
    values = np.arange(1_200_000.0).reshape(1200, 1000)
    write("a", values, chunks=(700, 1000), compressors=None)
    assert_equal(ours("a")[690:710, 5::100], values[690:710, 5::100])
    assert_equal(ours("a").read(), values)


@pytest.mark.parametrize("version", [2, 3])
def test_text_is_as_wide_as_its_longest_value(version):
    values = np.array(["", "a\0b", "größer 🌍", "x" * 300_000], "T")
    write("a", values, chunks=(3,), zarr_format=version)
    assert ours("a").dtype == np.dtype("U300000")
    assert_equal(ours("a").read(), values)


def test_a_value_that_ends_with_a_nul_is_refused_and_the_others_read():
    array = zarr.create_array("a", shape=3, dtype=zarr.dtype.VariableLengthBytes())
    array[:] = np.array([b"one", b"\0two", b"three\0"], object)
    assert ours("a")[:2].tolist() == [b"one", b"\0two"]
    with pytest.raises(sb.UnsupportedError, match="ends with a NUL"):
        ours("a").read()
