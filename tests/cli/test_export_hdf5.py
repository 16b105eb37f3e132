"""`export --to x.h5`, judged by PyTables and h5py."""

import datetime
import decimal
import json
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sourcebook as sb
from support import (
    DEMO,
    as_json,
    assert_same,
    fails,
    output,
    picture,
    read_array,
    read_table,
    run,
    values,
    write_tar,
)
from written import pytables


@pytest.mark.parametrize("dtype", ["?", ">i2", "f2", "c16", "S4"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 0), (30_000, 3)])
def test_arrays(dtype, shape):
    np.save("a.npy", expected := values(dtype, shape))
    output("export", "a.npy", "--to", "x.h5")
    with pytables("x.h5") as theirs, h5py.File("x.h5") as other:
        assert np.array_equal(theirs.root.data.read(), expected) and np.array_equal(
            other["data"][()], expected
        )
    assert_same(read_array("x.h5"), expected)


def test_rows_too_large_for_one_block():
    expected = np.arange(2 * 3 * 1_500_000, dtype="f8").reshape(2, 3, -1)
    np.save("a.npy", expected)
    output("export", "a.npy", "--to", "x.h5")
    with pytables("x.h5") as theirs:
        assert np.array_equal(theirs.root.data.read(), expected)


def test_records_text_and_opaque_bytes():
    np.save(
        "r.npy",
        expected := values([("a", "u1"), ("b", "f8", 2), ("in", [("z", "c8")]), ("s", "S5")], 9),
    )
    output("export", "r.npy", "--rows", "2:", "--to", "x.h5")
    assert_same(read_array("x.h5"), expected[2:])
    np.save("u.npy", np.array(["é日😀", ""]))
    np.save("v.npy", np.array([b"a\0", b"bc"], "V2"))
    for name, stored in [("u", ["é日😀".encode(), b""]), ("v", [[97, 0], [98, 99]])]:
        output("export", f"{name}.npy", "--to", "x.h5")
        with pytables("x.h5") as theirs:
            assert theirs.root.data.read().tolist() == stored


def test_a_table_keeps_its_values_and_pytables_appends_to_it():
    output("export", DEMO, "weather", "--to", "x.h5")
    assert read_table("x.h5").to_pylist() == read_table(DEMO, "weather").to_pylist()
    with pytables("x.h5", "a") as theirs:
        count = theirs.root.data.nrows
        theirs.root.data.append(theirs.root.data[:2])
    assert read_table("x.h5").num_rows == count + 2


def test_every_kind_of_column_finds_a_place():
    table = pa.table(
        {
            "n": [1, None],
            "x": [None, 0.5],
            "word": pa.array(["nan", None]).dictionary_encode(),
            "km/h": [3, 4],
            "when": pa.array([datetime.datetime(2021, 3, 4), None], pa.timestamp("ms")),
            "price": [decimal.Decimal("1.50"), decimal.Decimal("-2.25")],
            "blob": [b"a\0", b""],
            "list": [[1, 2], None],
            "tags": [["a"], []],
        }
    )
    pq.write_table(table, "t.parquet")
    result = run("export", "t.parquet", "--to", "x.h5")
    assert result.returncode == 0 and all(
        name in result.stderr for name in ["n_missing", "km_h", "/data_blob", "JSON"]
    )
    found = read_table("x.h5", "data").to_pydict()
    assert found.pop("x")[1] == 0.5 and found.pop("when") == table["when"].to_pylist()
    assert found == {
        "n": [1, 0],
        "n_missing": [False, True],
        "word": ["nan", ""],
        "word_missing": [False, True],
        "km_h": [3, 4],
        "price": ["1.50", "-2.25"],
        "list_missing": [False, True],
    }
    with pytables("x.h5") as theirs:
        assert theirs.root.data_blob.read() == [b"a\0", b""]
        assert [list(row) for row in theirs.root.data_list] == [[1, 2], []]
        assert list(map(json.loads, theirs.root.data_tags)) == [["a"], []]


def test_images_and_csv():
    write_tar("set/cat.tar", {"1.png": picture(1) + bytes(5000)})
    write_tar("set/dog.tar", {"2.png": picture(2)})
    Path("t.csv").write_text("name,n\nété,1\nb,2\n")
    output("export", "set", "--to", "images.h5")
    output("export", "t.csv", "--to", "csv.h5")
    with pytables("images.h5") as theirs:
        assert list(theirs.root.data.col("label")) == [0, 1] and theirs.root.data_image[
            1
        ] == picture(2)
    assert read_table("csv.h5").to_pydict() == {"name": ["été", "b"], "n": [1, 2]}


def test_a_failed_export_leaves_the_old_file():
    np.save("wide.npy", np.zeros(2, np.longdouble))
    Path("x.h5").write_text("old")
    fails("export", "wide.npy", "--to", "x.h5", saying=["writing x.h5", "no portable type"])
    assert Path("x.h5").read_text() == "old" and len(list(Path().iterdir())) == 2


def test_a_file_that_is_being_written_is_not_replaced():
    with sb.hdf5.File("x.h5", "w"):
        fails("export", DEMO, "weather", "--to", "x.h5", saying="another writer")


@pytest.mark.parametrize(
    ("data", "part"),
    [
        (np.arange(4, dtype="i2"), []),
        (np.arange(4, dtype="i2"), ["--rows", "1:3"]),
        (np.ones((4, 3), "i2"), ["--slice", ":,1"]),
        (np.int16(7), []),
        (np.zeros((2, 0), "i2"), []),
        (np.zeros(3, "i4,f4"), ["--where", "f0 == 0", "--columns", "f1"]),
    ],
)
def test_attributes_are_kept(data, part):
    attributes = {
        "units": "°C",
        "sentence": "N.",
        "empty": "",
        "word": "NaN",
        "scale_factor": 0.01,
        "count": 2**63 + 1,
        "checked": True,
        "matrix": [[1.5, -np.inf], [np.nan, 4]],
        "offset": np.nan,
        "axes": [-1, 2],
        "nothing": np.zeros(0),
    }
    with h5py.File("a.h5", "w") as file:
        file["x"] = data
        file["x"].attrs.update(attributes, names=["é", "long"])
    result = run("export", "a.h5", "x", *part, "--to", "x.h5")
    assert (result.returncode, result.stderr) == (0, "")
    assert as_json("inspect", "x.h5")["metadata"] == as_json("inspect", "a.h5")["metadata"]
    with pytables("x.h5") as theirs, h5py.File("x.h5") as other:
        for name, value in attributes.items():
            np.testing.assert_equal(theirs.root.data.attrs[name], value)
        assert other["data"].attrs["names"].tolist() == ["é".encode(), b"long"]


@pytest.mark.parametrize(("dtype", "fill"), [("i2", -999), ("f4", 1e20), ("f4", np.nan)])
def test_a_fill_value_keeps_the_type_of_its_array(dtype, fill):
    with h5py.File("a.h5", "w") as file:
        file["x"] = np.array([1, fill], dtype)
        file["x"].attrs.update(_FillValue=np.array([fill], dtype), valid_range=[0.1, 0.2])
    output("export", "a.h5", "--to", "x.h5")
    with h5py.File("x.h5") as file:
        assert_same(file["data"].attrs["_FillValue"], np.array([fill], dtype))
        assert file["data"].attrs["valid_range"].tolist() == [0.1, 0.2]


def test_metadata_that_is_changed_or_left_out_is_named():
    pq.write_table(pa.table({"a": [[1]], "b": [[2]]}), "t.parquet")
    as_text = {"tree": {"a": 1}, "ragged": [[1], []], "mixed": [2**53 + 1, 0.5], "zero": "a\0b"}
    left_out = {"CLASS": "IMAGE", "long": "x" * 70_000, "DIMENSION_LIST": [["/x"]]}
    metadata = {"who": "me"} | as_text | left_out
    entry = {"driver": "parquet", "args": {"urlpath": "t.parquet"}, "metadata": metadata}
    Path("c.yaml").write_text(json.dumps({"sources": {"t": entry}}))
    result = run("export", "c.yaml", "t", "--to", "x.h5")
    assert result.returncode == 0
    with h5py.File("x.h5") as file:
        assert "data" not in file and file.attrs["who"] == b"me"
        for name, value in as_text.items():
            assert json.loads(file.attrs[name]) == value
            assert f"'{name}' has no type in HDF5" in result.stderr
        assert file.attrs["CLASS"] == b"GROUP" and not {"long", "DIMENSION_LIST"} & {*file.attrs}
    assert all(f"'{name}' is left out" in result.stderr for name in left_out)


def test_the_counts_of_all_rows_are_not_given_to_some():
    write_tar("set/cat.tar", {"1.png": picture(1), "2.png": picture(2)})
    output("export", "set", "--columns", "label", "--to", "all.h5")
    result = run("export", "set", "--columns", "label", "--rows", ":1", "--to", "some.h5")
    with h5py.File("all.h5") as whole, h5py.File("some.h5") as part:
        assert json.loads(whole["data"].attrs["class_counts"]) == {"cat": 2}
        assert "class_counts" not in part["data"].attrs and "class_counts" in result.stderr


def test_the_attributes_of_a_groups_columns_are_kept():
    with h5py.File("a.h5", "w") as file:
        file.update({"g/a": [1.0], "g/b": [2], "g/seed": 3})
        file["g/a"].attrs.update(units="m", scale_factor=2.0, _FillValue=np.nan)
        file["g/b"].attrs.update(long_name="Count")
    described = sb.open("a.h5", key="g").metadata["column_attributes"]
    assert np.isnan(described["a"].pop("_FillValue"))
    assert described == {"a": {"units": "m", "scale_factor": 2}, "b": {"long_name": "Count"}}
    result = run("export", "a.h5", "g", "--columns", "a", "--to", "x.h5")
    assert "are not exported: seed" in result.stderr
    with h5py.File("x.h5") as file:
        found = file["data"].attrs
        assert (found["a.units"], found["a.scale_factor"]) == (b"m", 2)
        assert np.isnan(found["a._FillValue"]) and not {"left_out", "b.long_name"} & {*found}


def test_both_titles_long_lists_and_packing_types_are_kept():
    arrays = {
        "bytes": np.arange(20_000).astype("u1"),
        "floats": np.arange(9000, dtype="f4"),
        "scale_factor": np.float32(0.1),
        "add_offset": np.float32(0),
    }
    with h5py.File("a.h5", "w") as file:
        file["x"] = [1]
        file["x"].attrs.update(arrays, title="low", TITLE="UP")
    result = run("export", "a.h5", "--to", "x.h5")
    assert (result.returncode, result.stderr) == (0, "")
    assert as_json("inspect", "x.h5")["metadata"] == as_json("inspect", "a.h5")["metadata"]
    with h5py.File("x.h5") as file:
        for name, array in arrays.items():
            assert file["data"].attrs[name].dtype == array.dtype


@pytest.mark.parametrize(
    ("part", "labels"), [([], ["tíme", "", "x"]), (["--slice", "0"], ["", "x"])]
)
def test_the_labels_of_the_axes_are_kept(part, labels):
    with h5py.File("a.h5", "w") as file:
        file["x"] = np.ones((2, 3, 4))
        file["x"].dims[0].label = "tíme"
        file["x"].dims[2].label = "x"
    result = run("export", "a.h5", *part, "--to", "x.h5")
    assert (result.returncode, result.stderr) == (0, "")
    assert as_json("inspect", "x.h5")["dims"] == labels
    with pytables("x.h5") as theirs, h5py.File("x.h5") as file:
        assert [axis.label for axis in file["data"].dims] == labels
        assert theirs.root.data.read().all()
