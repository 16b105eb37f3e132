"""Strings, sequences, labels and times, in tables and in arrays."""

import datetime
import decimal

import h5py
import netCDF4
import numpy as np
import pytest
import tables

import sourcebook as sb
from support import as_json, assert_same, values


def column(key, name="value", **args):
    table = sb.open("a.h5", key=key, **args).to_arrow()
    table.validate(full=True)
    return table[name].to_pylist()


@pytest.mark.parametrize("filters", [None, tables.Filters(1, "zlib")])
def test_vlarrays(filters):
    nodes = {
        "numbers": (tables.Int32Atom(), [[1, 2], [], list(range(3000))] * 30),
        "pairs": (tables.Float64Atom(shape=(2,)), [[[1, 2], [3, 4]], [[5, 6]]]),
        "flags": (tables.BoolAtom(), [[True], [False, True]]),
        "words": (tables.StringAtom(3), [[b"a", b"abc"], []]),
        "unicode": (tables.VLUnicodeAtom(), ["é日😀", "", "a\0"]),
    }
    with tables.open_file("a.h5", "w", filters=filters) as file:
        for name, (atom, rows) in nodes.items():
            node = file.create_vlarray("/", name, atom, chunkshape=7, byteorder="big")
            for row in rows:
                node.append(row)
        file.create_vlarray("/", "bytes", tables.VLStringAtom()).append("café".encode())
        file.create_vlarray("/", "times", tables.Time64Atom()).append([1.5])
    for name, (_, rows) in nodes.items():
        assert column(name) == rows
        sb.check_conformance(sb.open("a.h5", key=name, chunks=11))
    assert column("bytes") == ["café"]
    assert column("bytes", encoding="bytes") == ["café".encode()]
    assert column("times") == [[datetime.datetime(1970, 1, 1, 0, 0, 1, 500_000)]]


def test_pickled_rows_are_plain_values():
    rows = [{"a": [1, 2.5, None], 3: (b"\xff", "it's\n")}, True, -(2**70), [float("inf")]]
    with tables.open_file("a.h5", "w") as file:
        for name, objects in [("plain", rows), ("other", [decimal.Decimal(1)])]:
            node = file.create_vlarray("/", name, tables.ObjectAtom())
            for row in objects:
                node.append(row)
    assert sb.open("a.h5", key="plain").read()["value"].tolist() == rows
    with pytest.raises(sb.Error, match=r"node /other.*pickled decimal\.Decimal"):
        sb.open("a.h5", key="other").read()


def test_strings_of_any_width():
    long = "x" * 299 + "y"
    with h5py.File("a.h5", "w") as file:
        file["short"] = np.array([b"a", b"abc"])
        file["long"] = np.array([long], "S300")
        file["variable"] = np.array(["é日", "", long * 40], h5py.string_dtype())
    assert as_json("head", "a.h5", "short") == ["a", "abc"]
    assert as_json("head", "a.h5", "long") == [long]
    assert column("variable") == ["é日", "", long * 40]
    assert sb.open("a.h5", key="short").read().tolist() == [b"a", b"abc"]
    assert sb.open("a.h5", key="short", encoding="ascii").read().tolist() == ["a", "abc"]


def test_variable_lengths_in_any_place():
    text = h5py.string_dtype()
    numbers = h5py.vlen_dtype(">i2")
    with h5py.File("a.h5", "w") as file:
        file["scalar"] = "alone"
        file["grid"] = np.array([["a", "b"], ["c", ""]], text)
        file["rows"] = np.array(
            [(1, "x", np.arange(2, dtype=">i2"))], [("n", "i4"), ("s", text), ("v", numbers)]
        )
        file.create_dataset("unwritten", (2,), text, chunks=(1,))
    assert column("scalar") == ["alone"]
    assert column("grid") == [["a", "b"], ["c", ""]]
    assert sb.open("a.h5", key="rows").to_arrow().to_pylist() == [{"n": 1, "s": "x", "v": [0, 1]}]
    assert column("unwritten") == ["", ""]


def test_encodings():
    marked = h5py.string_dtype("utf-8", 6)
    with h5py.File("a.h5", "w") as file:
        file["marked"] = np.array(["é日".encode()], marked)
        file["rows"] = np.array([(b"caf\xe9\x80", "é".encode())], [("old", "S6"), ("new", marked)])
    assert sb.open("a.h5", key="marked").read().tolist() == ["é日"]
    assert (column("rows", "old"), column("rows", "new")) == ([b"caf\xe9\x80"], ["é"])
    assert column("rows", "old", encoding="latin-1") == ["café\x80"]
    assert column("rows", "old", encoding="cp1252") == ["café€"]
    assert column("rows", "new", encoding="latin-1") == ["é"]
    with pytest.raises(ValueError, match=r"column 'old': the string b'caf\\xe9\\x80' is not UTF-8"):
        column("rows", "old", encoding="utf-8")
    with pytest.raises(ValueError, match="unknown encoding 'utf-16'"):
        column("rows", "old", encoding="utf-16")


def test_strings_padded_with_spaces():
    with h5py.File("a.h5", "w") as file:
        text = h5py.h5t.FORTRAN_S1.copy()
        text.set_size(5)
        dataset = h5py.h5d.create(file.id, b"s", text, h5py.h5s.create_simple((2,)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([b" a b ", b"     "]), text)
        assert file["s"][:].tolist() == [b" a b", b""]
    assert sb.open("a.h5").read().tolist() == [b" a b", b""]


def test_labels_times_and_members_in_arrays():
    colours = h5py.enum_dtype({"red": 4, "green": -2}, ">i2")
    members = values("i2", (4, 2, 3))
    with h5py.File("a.h5", "w") as file:
        file["colours"] = np.array([[4, -2]], colours)
        file["records"] = np.array([[(1, -2)]], [("n", "i1"), ("colour", colours)])
        file["opaque"] = np.array([5], "M8[ms]").astype(h5py.opaque_dtype("M8[ms]"))
        file["stray"] = np.array([5], colours)
        file.create_dataset("members", (4,), np.dtype(("i2", (2, 3))), chunks=(3,))[:] = members
    with tables.open_file("a.h5", "a") as file:
        file.create_earray("/", "moments", tables.Time64Atom(), (0,)).append([1.25, -1.5])
        file.create_earray("/", "days", tables.Time32Atom(), (0,)).append([86400])
    read = lambda key: sb.open("a.h5", key=key).read()  # noqa: E731
    assert read("colours").tolist() == [["red", "green"]]
    assert read("records").tolist() == [[(1, "green")]]
    assert_same(read("members"), members)
    assert_same(read("moments"), np.array([1_250_000, -1_500_000], "M8[us]"))
    assert_same(read("opaque"), np.array([5], "M8[ms]"))
    assert_same(read("days"), np.array([86400], "M8[s]"))
    assert read("stray").tolist() == ["5"]


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_named_types(libver):
    rows = values([("n", ">i4"), ("p", [("z", "c16"), ("ok", "?")]), ("m", "f2", (2,))], 5)
    with h5py.File("a.h5", "w", libver=libver) as file:
        file["kind"] = rows.dtype
        file["small"] = np.dtype("i2")
        file.create_dataset("t", data=rows, dtype=file["kind"]).attrs.create(
            "n", 7, dtype=file["small"]
        )
    assert list(sb.open_catalog("a.h5")) == ["t"]
    assert_same(np.asarray(sb.open("a.h5")), rows)
    assert sb.open("a.h5").metadata == {"n": 7}


def test_netcdf_variables():
    heat = values("f4", (3, 4))
    with netCDF4.Dataset("a.nc", "w") as file:
        file.title = "Weather"
        file.createDimension("time", None)
        file.createDimension("x", 4)
        file.createDimension("bare", 2)
        file.createVariable("time", "f8", ("time",))[:] = [1, 2, 3]
        file.createVariable("x", "i2", ("bare",))[:] = [7, 8]
        variable = file.createVariable("heat", "f4", ("time", "x"), zlib=True, fill_value=-1)
        variable[:] = heat
        variable.setncatts({"units": "K", **{f"n{at}": at for at in range(12)}})
        file.createGroup("site").createVariable("name", str, ("bare",))[:] = np.array(["a", "é"])
    catalog = sb.open_catalog("a.nc")
    assert (catalog.description, catalog.walk()) == (
        "Weather",
        ["heat", "site", "site/name", "time", "x"],
    )
    assert_same(catalog.heat.read(), heat)
    assert catalog.heat.metadata == {
        "_FillValue": [-1.0],
        "units": "K",
        **{f"n{at}": [at] for at in range(12)},
    }
    assert (catalog.x.read().tolist(), catalog.time.read().tolist()) == ([7, 8], [1, 2, 3])
    assert catalog["site/name"].read()["value"].tolist() == ["a", "é"]
