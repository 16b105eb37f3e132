"""Arrays reach NumPy as its own."""

import gc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st

import sourcebook as sb
from support import as_json, assert_same, sparse_npy, values

RECORD = np.dtype(
    [
        ("a", "u1"),
        (("Title", "b"), ">f8", (2, 3)),
        ("c", [("d", "U2", (2,))], (2,)),
        ("t", "M8[s]", (1,)),
    ],
    align=True,
)


@pytest.mark.parametrize(
    "dtype", ["?", ">i4", "f2", "c16", "M8[15m]", "m8[ns]", "S3", ">U3", "V2", RECORD]
)
@pytest.mark.parametrize("shape", [(), (0, 2), (5, 2)])
def test_every_type_and_shape(dtype, shape):
    array = values(dtype, shape)
    np.save("a.npy", array)
    source = sb.open(Path("a.npy"), dtype=np.dtype(dtype), shape=shape)
    assert (source.container, source.shape, source.ndim) == ("ndarray", shape, len(shape))
    assert source.dtype == source.read().dtype == array.dtype.newbyteorder("=")
    assert_same(source.read(), array)
    assert_same(np.asarray(source), array)
    assert_same(source.head(), array)
    assert source.discover() == as_json("inspect", "a.npy")


@pytest.mark.parametrize("count", [10, 1 << 20])
def test_an_array_is_writable_uncopied_and_outlives_its_source(count):
    np.save("a.npy", np.arange(count))
    with sb.open("a.npy") as source:
        array = source.read()
    assert type(array) is np.ndarray and not array.flags.owndata
    assert array.flags.writeable and array.flags.aligned and array.flags.c_contiguous
    view = array[1:]
    del array
    gc.collect()
    view += 1
    assert_same(view, np.arange(2, count + 1))
    assert_same(source.read(), np.arange(count))


def test_partitions_rows_and_columns():
    whole = values([("x", "f4"), ("y", "i2")], (2, 5))
    for index, array in enumerate(whole):
        np.save(f"{index}.npy", array)
    source = sb.open(["0.npy", Path("1.npy")], chunks=np.int64(3))
    assert (source.npartitions, len(source)) == (4, 2)
    expected = [whole[0, :3], whole[0, 3:], whole[1, :3], whole[1, 3:]]
    for index, (part, streamed) in enumerate(zip(expected, source.read_chunked(), strict=True)):
        assert_same(source.read_partition(index), part)
        assert_same(streamed, part)
    assert_same(source.read_partition(-1, rows=slice(-1, None)), whole[1, 4:])
    assert_same(source.read(rows=slice(1, 9), columns=["y"]), whole[1:][["y"]])
    assert_same(source["x"], whole["x"])
    assert_same(np.concatenate(list(source.stream(slice(1, None)))), whole[1:])
    assert_same(source(combine="concat").read(), whole.reshape(-1))
    assert np.asarray(source(combine="concat")["y"], "f8").dtype == "f8"


@given(data=st.data())
def test_a_source_indexes_like_its_array(data):
    array = values("i4", data.draw(np_st.array_shapes(max_dims=3, max_side=6)))
    np.save("a.npy", array)
    source = sb.open("a.npy", chunks=2)
    rows = len(array)
    row_lists = st.lists(st.integers(-rows, rows - 1), max_size=5)
    keys = (
        np_st.basic_indices(array.shape, allow_newaxis=True)
        | np_st.integer_array_indices(array.shape)
        | np_st.arrays(bool, st.sampled_from([array.shape, array.shape[:1]]))
        | row_lists
        | st.tuples(row_lists, st.just(...), st.none())
        | st.booleans()
    )
    for key in data.draw(st.lists(keys, min_size=8, max_size=8)):
        assert type(source[key]) is type(array[key])
        assert_same(source[key], array[key])


def test_indexing_reads_only_the_rows_named():
    sparse_npy("a.npy", "u1", (1 << 20, 1 << 21))
    source = sb.open("a.npy")
    assert source[10:12].shape == source[[-1, 3]].shape == source[:: 1 << 19].shape == (2, 1 << 21)
    assert source[-1, 5] == 0
    with pytest.raises(MemoryError, match=r"2048\.0 GiB of memory.*partitions"):
        source.read()


def test_export():
    np.save("a.npy", np.array(["=1", "b", "c"]))
    source = sb.open("a.npy")
    assert source.export(Path("b.npy"), rows=slice(1, None)) == 2
    assert np.load("b.npy").tolist() == ["b", "c"]
    with pytest.warns(UserWarning, match="1 text cell"):
        source.export("b.csv")
    assert Path("b.csv").read_text() == "value\n'=1\nb\nc\n"
    source.export("b.csv", raw_text=True)
    assert Path("b.csv").read_text() == "value\n=1\nb\nc\n"
