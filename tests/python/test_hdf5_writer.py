"""Each kind of node, type and attribute, and what is refused."""

import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sourcebook as sb
from support import assert_same, python, values
from written import ELEMENTS, ROW, pytables, rows


@pytest.fixture
def file():
    with sb.hdf5.File("f.h5", "w") as opened:
        yield opened


def test_modes():
    with sb.hdf5.File("f.h5", "x", title="A run") as file:
        file.create_group("/a/b", title="Deep")
    with pytest.raises(FileExistsError, match=r"f\.h5: the file exists"):
        sb.hdf5.File("f.h5", "x")
    with sb.hdf5.File("f.h5", "a") as file:
        assert (file["/"].title, file["a/b"].title, "/a/c" in file) == ("A run", "Deep", False)
    with pytables("f.h5") as theirs:
        assert (theirs.title, theirs.format_version) == ("A run", "2.1")
    Path("link.h5").symlink_to("f.h5")
    with sb.hdf5.File("link.h5", "w") as file:
        assert "/a" not in file
    assert Path("link.h5").is_symlink() and Path("f.h5").stat().st_size < 2000
    with pytest.raises(ValueError, match="the file is closed"):
        file.create_group("/late")
    with pytest.raises(ValueError, match="the mode must be"):
        sb.hdf5.File("f.h5", "r")
    with pytest.raises(FileNotFoundError):
        sb.hdf5.File("missing/f.h5", "w")
    with pytest.raises(ValueError, match="not a file"):
        sb.hdf5.File(".", "a")


@pytest.mark.parametrize("dtype", [*ELEMENTS, ">i4", ">c16"])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 3)])
def test_arrays_of_every_type(file, dtype, shape):
    expected = values(dtype, shape).T
    file.create_array("/a", expected)
    with pytables("f.h5") as theirs, h5py.File("f.h5") as other:
        assert_same(np.asarray(theirs.root.a.read(), expected.dtype.newbyteorder("=")), expected)
        assert np.array_equal(other["a"][()], expected)
    assert_same(sb.open("f.h5").read(), expected)


def test_padded_nested_and_boolean_columns(file):
    inner = np.dtype([("ok", "?"), ("z", "c8")], align=True)
    dtype = np.dtype(
        [("id", "i2"), ("v", ">i4"), ("inner", inner), ("m", "f4", (2, 3)), ("long", "S300")],
        align=True,
    )
    expected = values(dtype, 7)
    expected["long"][0] = b"x" * 300
    file.create_table("/t", dtype).append(expected)
    with pytables("f.h5") as theirs:
        assert theirs.root.t.coltypes["inner/ok"] == "bool" and theirs.root.t.attrs.NROWS == 7
        assert_same(theirs.root.t.read(), expected)
    assert_same(np.asarray(sb.open("f.h5")), expected)
    parts = sb.open("f.h5", chunks=3).read_chunked()
    assert [len(part) for part in parts] == [3, 3, 1]


def test_an_empty_table_has_its_columns(file):
    file.create_table("/t", [("n", "i4")]).append([])
    assert sb.open("f.h5").to_arrow() == pa.table({"n": pa.array([], "int32")})


def test_text_and_times_come_back_as_they_were(file):
    dtype = np.dtype([("word", "U3"), ("when", "M8[s]"), ("took", "m8[ms]")])
    expected = np.array([("nan", "2021-03-04", 5), ("日本😀", "NaT", "NaT")], dtype)
    file.create_table("/t", dtype).append(expected)
    file.create_array("/days", np.array(["2021-03-04", "NaT"], "M8[D]"))
    file.close()
    with sb.hdf5.File("f.h5", "a") as again:
        again["/t"].append(("é", np.datetime64("2000-01-01"), np.timedelta64(1, "s")))
        with pytest.raises(ValueError, match="does not fit datetime64"):
            again["/t"].append(("", np.datetime64("2000-01-01T00:00:00.5"), np.timedelta64(1, "s")))
    found = sb.open("f.h5", key="/t").to_arrow()
    assert found["word"].to_pylist() == ["nan", "日本😀", "é"]
    assert list(map(str, found["when"].to_pylist())) == [
        "2021-03-04 00:00:00",
        "None",
        "2000-01-01 00:00:00",
    ]
    assert list(map(str, sb.open("f.h5", key="/days").read())) == ["2021-03-04", "NaT"]
    with pytables("f.h5") as theirs, h5py.File("f.h5") as other:
        assert theirs.root.t[0].tolist() == other["t"][0].tolist() == (b"nan", 1614816000, 5)


ONE = {"n": 1, "x": 0.5, "s": b"abc"}


@pytest.mark.parametrize(
    "given",
    [
        (1, 0.5, b"abc"),
        [1, 0.5, "abc"],
        [(np.int64(1), np.float32(0.5), "abc")],
        [[1.0, 0.5, b"abc"]],
        ((1, 0.5, b"abc"),),
        ONE,
        [ONE],
        {"s": ["abc"], "x": [0.5], "n": [1]},
        rows(1, 2)[0],
        rows(1, 2)[["s", "n", "x"]],
        iter([(1, 0.5, b"abc")]),
        pd.DataFrame([ONE | {"s": "abc"}]),
        pa.Table.from_pylist([ONE]),
        pa.record_batch({"s": ["abc"], "n": pa.array([1], "int32"), "x": [0.5]}),
    ],
)
def test_rows_come_in_many_forms(file, given):
    table = file.create_table("/t", ROW)
    table.append(given)
    assert np.array_equal(table.read(), rows(1, 2))


@pytest.mark.parametrize(
    ("given", "saying"),
    [
        ((1, 0.5), "a row has the values n, x, s"),
        ((1 << 31, 0.5, b""), "column 'n'.* does not fit int32"),
        ((1 << 80, 0.5, b""), "column 'n'.* does not fit int32"),
        ((1.5, 0.5, b""), "column 'n': 1.5 does not fit int32"),
        ((float("nan"), 0.5, b""), "column 'n'"),
        ((1, "0.5", b""), "column 'x': expected float64"),
        ((1, None, b""), "column 'x'"),
        ((1, 1j, b""), "column 'x': expected float64"),
        ((1, 0.5, b"abcd"), "column 's'.* does not fit"),
        ((1, 0.5, "éé"), "column 's'.* does not fit"),
        ([(1, 0.5, b""), (2, 0.5, 7)], "column 's'"),
        ({"n": 1, "x": 2}, "expected the columns n, x, s"),
        ({"n": [1, 2], "x": [2], "s": ["", ""]}, "column 'x': expected the shape"),
        (np.zeros(2, [("a", "i4"), ("x", "f8"), ("s", "S3")]), "expected the columns"),
        (np.zeros((2, 2), ROW), "expected the shape"),
        (pa.table({"n": pa.array([None], "int32"), "x": [1.0], "s": [b""]}), "missing value"),
        (7, "expected rows"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_and_nothing_is_added(file, given, saying):
    table = file.create_table("/t", ROW)
    with pytest.raises(sb.Error, match=saying) as raised:
        table.append(given)
    assert isinstance(raised.value, ValueError) and "/t" in str(raised.value) and len(table) == 0


def test_large_integers_beside_floats_stay_exact(file):
    array = file.create_earray("/e", (0,), "u8")
    array.append([2**63 + 1, 1.0])
    with pytest.raises(ValueError, match="does not fit"):
        array.append(np.array([-1]))
    assert sb.open("f.h5").read().tolist() == [2**63 + 1, 1]


@pytest.mark.parametrize(
    "key",
    [
        1,
        -1,
        (0, 2),
        slice(1, 9),
        (..., 0),
        (slice(None, None, 2), slice(None, None, -1)),
        slice(3, 3),
        ...,
    ],
)
def test_slices_are_numpys(file, key):
    expected = np.zeros((5, 4), "i4")
    array = file.create_carray("/c", (5, 4), "i4", chunk_shape=(2, 3), compression="zlib")
    for given in (7, values("i4", expected[key].shape)):
        expected[key] = array[key] = given
        assert_same(sb.open("f.h5").read(), expected)


def test_wrong_slices_and_shapes(file):
    array = file.create_carray("/c", (5, 4), "i4")
    growing = file.create_earray("/e", (0, 3), "f4")
    for key in (5, (0, 0, 0), (0, -5)):
        with pytest.raises(IndexError):
            array[key] = 1
    with pytest.raises(ValueError, match="do not fit a slice"):
        array[0:2] = np.zeros((3, 4))
    growing.append([1, 2, 3])
    with pytest.raises(ValueError, match=r"expected the shape \(N, 3\), found \(2, 4\)"):
        growing.append(np.zeros((2, 4)))
    assert growing.shape == (1, 3)


def test_strings_of_any_length(file):
    texts = ["", "é😀.", "x" * 70_000]
    blobs = [b"", b"\0a\0", bytes(range(256)) * 2000]
    for name, dtype, given in [("texts", str, texts), ("blobs", bytes, blobs)]:
        node = file.create_vlarray(f"/{name}", dtype)
        for row in given:
            node.append(row)
    file.close()
    with pytables("f.h5", "a") as theirs:
        theirs.root.texts.append("more")
        assert (theirs.root.texts.read(), theirs.root.blobs.read()) == ([*texts, "more"], blobs)
    assert sb.open("f.h5", key="/texts").to_arrow().column(0).to_pylist() == [*texts, "more"]


@pytest.mark.parametrize("compression", ["zlib", "blosc", "blosc:lz4", "blosc:zstd", "blosc:zlib"])
@pytest.mark.parametrize("shuffle", [True, False])
def test_every_codec_shrinks_and_pytables_names_it(compression, shuffle):
    expected = rows(0, 60_000)
    with sb.hdf5.File("f.h5", "w") as file:
        options = {"compression": compression, "level": 3, "shuffle": shuffle}
        file.create_table("/t", ROW, chunk_shape=25_000, **options).append(expected)
        file.create_earray("/noise", (0,), "u1", **options).append(noise := values("u1", 70_000))
    with pytables("f.h5") as theirs:
        filters = theirs.root.t.filters
        assert (filters.complib, filters.complevel, filters.shuffle) == (compression, 3, shuffle)
        assert theirs.root.t.size_on_disk < expected.nbytes * (0.2 if shuffle else 0.7)
        assert np.array_equal(theirs.root.t.read(), expected) and np.array_equal(
            theirs.root.noise, noise
        )


@pytest.mark.skipif(not hasattr(os, "O_PATH"), reason="only Linux tells whether there are readers")
def test_space_is_reused():
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/t", ROW, compression="zlib", chunk_shape=1100)
        array = file.create_carray("/c", (300, 10), "i8", compression="zlib")
        for n in range(30_000):
            table.append((n, n / 2, b"abc"))
            if n % 100 == 0:
                array[n // 100] = n
                table.attrs["note"] = "x" * (n % 700)
    assert Path("f.h5").stat().st_size < 30_000 * ROW.itemsize / 5


def test_attributes(file):
    given = {
        "unit": "m",
        "empty": "",
        "stop": "N.",
        "n": 3,
        "x": 0.25,
        "ok": True,
        "z": 1j,
        "raw": b"ab",
    }
    given |= {
        "none": None,
        "names": ["a", "é"],
        "config": {"lr": 0.1, "layers": (1, 2)},
        "narrow": np.float32(2),
    }
    node = file.create_table("/t", ROW)
    node.append(rows(0, 1))
    node.attrs.update(given, grid=np.eye(2), gone=1)
    del node.attrs["gone"]
    node.title = "Renamed"
    node.append(rows(1, 2))
    assert {name: node.attrs[name] for name in given} == given and len(node.attrs) == len(given) + 1
    with pytables("f.h5") as theirs:
        attrs = theirs.root.t.attrs
        assert {name: attrs[name] for name in given} == given and np.array_equal(
            attrs.grid, np.eye(2)
        )
        assert (theirs.root.t.title, theirs.root.t.nrows, attrs.narrow.dtype) == (
            "Renamed",
            2,
            "f4",
        )
    assert sb.open("f.h5").metadata["unit"] == "m"
    for name, value, saying in [
        ("CLASS", "x", "reserved"),
        ("big", np.zeros(9000), "HDF5 allows"),
        ("f", [print], "cannot hold"),
        ("", 1, "empty"),
    ]:
        with pytest.raises(ValueError, match=saying):
            node.attrs[name] = value
    with pytest.raises(KeyError, match="no attribute 'gone'"):
        node.attrs["gone"]


def test_a_pickle_in_an_attribute_is_never_run(file):
    file.attrs["bad"] = code = b"cos\nmkdir\n(Vran\ntR."
    assert file.attrs["bad"] == code and not Path("ran").exists()


@pytest.mark.parametrize(
    ("make", "saying"),
    [
        (lambda f: f.create_group("/t"), "node /t: a node of that name exists"),
        (lambda f: f.create_group("/"), "exists"),
        (lambda f: f.create_group("/t/below"), "not a group"),
        (lambda f: f.create_group("/new/_i_t"), "for indexes"),
        (lambda f: f.create_group("/new/_v_x"), "reserves"),
        (lambda f: f.create_group("/a\0b"), "zero byte"),
        (lambda f: f.create_group(7), "must be text"),
        (lambda f: f.create_group("/new/g", title="x" * 70_000), "its title"),
        (lambda f: f.create_table("/new/u", "f8"), "needs a record type"),
        (lambda f: f.create_table("/u", [("a/b", "f8")]), "reads as a path"),
        (lambda f: f.create_table("/u", [("a", "O")]), "Python objects"),
        (lambda f: f.create_table("/u", [("a", "S")]), "0 bytes"),
        (lambda f: f.create_table("/u", ROW, compression="gzip"), "unknown compression"),
        (lambda f: f.create_table("/u", ROW, compression="zlib", level=10), "0 to 9"),
        (lambda f: f.create_table("/u", ROW, complevel=1), "unknown option"),
        (lambda f: f.create_array("/u", rows(0, 1)), "only in tables"),
        (lambda f: f.create_array("/u", np.zeros(1, "V4")), "no portable type"),
        (lambda f: f.create_array("/u", np.ma.masked_equal([1, 2], 1)), "masked"),
        (lambda f: f.create_earray("/u", (2, 3), "f4"), "exactly one axis"),
        (lambda f: f.create_carray("/u", (1 << 40, 1 << 40), "f4"), "too large"),
        (lambda f: f.create_carray("/u", (4, 4), "f4", chunk_shape=(0, 1)), "a chunk needs"),
    ],
)
def test_a_wrong_node_is_refused_before_anything_is_written(make, saying):
    with sb.hdf5.File("f.h5", "w") as file:
        file.create_table("/t", ROW)
    before = Path("f.h5").read_bytes()
    with sb.hdf5.File("f.h5", "a") as file, pytest.raises(sb.Error, match=saying):
        make(file)
    assert Path("f.h5").read_bytes() == before


def test_no_descriptor_leaks_and_a_dropped_file_is_closed():
    code = """
        import os, sourcebook as sb
        counts = set()
        for _ in range(20):
            sb.hdf5.File("f.h5", "w").create_table("/t", [("n", "i4")]).append((1,))
            counts.add(len(os.listdir("/dev/fd")))
        print(len(counts), os.path.getsize("f.h5") < 100_000)
    """
    assert python(code) == "1 True\n"
