"""What nodes mean: the conventions of PyTables and netCDF, attributes, and joined metadata."""

import math
import pickle
import warnings
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (after netCDF4, other tests could not write Blosc through h5py)
import netCDF4
import numpy as np
import pandas as pd
import pytest
import tables

import sourcebook as sb
from support import as_json, assert_same, run

FLAGS = np.array([0, 1, 6, 128], "u1")


def write_flags(file):
    byte = h5py.h5t.STD_B8LE
    record = h5py.h5t.create(h5py.h5t.COMPOUND, 1)
    record.insert(b"flags", 0, byte)
    space = h5py.h5s.create_simple((4,))
    for name, kind in [(b"array", byte), (b"table", record)]:
        node = h5py.h5d.create(file.id, name, kind, space)
        node.write(h5py.h5s.ALL, h5py.h5s.ALL, FLAGS, mtype=kind)
        h5py.h5a.create(node, b"bits", byte, space).write(FLAGS, mtype=byte)


def test_a_bitfield_is_boolean_only_in_the_nodes_of_pytables():
    with tables.open_file("a.h5", "w") as file:
        file.create_array("/", "theirs", [True, False]).attrs.flag = np.True_
    with h5py.File("a.h5", "a") as file:
        write_flags(file)
        # As libhdf5's own table interface marks it.
        file["table"].attrs.update(CLASS=np.bytes_("TABLE"), VERSION=np.bytes_("3.0"))
    with sb.hdf5.File("a.h5", "a") as file:
        file.create_array("/ours", np.array([True, False]))
        assert_same(file["/array"].attrs["bits"], FLAGS)
    catalog = sb.open_catalog("a.h5")
    assert_same(catalog.array.read(), FLAGS)
    assert_same(catalog.table.read()["flags"].to_numpy(), FLAGS)
    assert catalog.array.metadata == {"bits": [0, 1, 6, 128]}
    for name in ["theirs", "ours"]:
        assert_same(catalog[name].read(), np.array([True, False]))
    assert catalog.theirs.metadata["flag"] is True


def test_other_writers_keep_the_names_and_strings_that_pytables_reserves():
    attributes = {
        "CLASS": "IMAGE",
        "VERSION": "1.2",
        "FILTERS": "g r i",
        "FIELD_0_NAME": "north",
        "TITLE": "Sky",
        "hemisphere": "N.",
        "list": pickle.dumps([1], 0).decode(),
    }
    with h5py.File("a.h5", "w") as file:
        for name in ["_i_max", "_p_value", "g/d"]:
            file[name] = [1]
        file["g"].attrs["pandas_type"] = "frame"
        file["g/d"].attrs.update({name: np.bytes_(text) for name, text in attributes.items()})
    catalog = sb.open_catalog("a.h5")
    assert catalog.walk() == ["_i_max", "_p_value", "g", "g/d"]
    assert catalog["g/d"].metadata == attributes


def test_a_class_that_only_ends_as_those_of_pytables_is_foreign():
    marks = {"CLASS": "PHASED_ARRAY", "VERSION": "2.1"}
    with h5py.File("a.h5", "w") as file:
        write_flags(file)
        file["array"].attrs.update(marks)
    source = sb.open("a.h5", key="array")
    assert_same(source.read(), FLAGS)
    assert marks.items() <= source.metadata.items()


def test_a_pickled_object_is_left_out_with_a_notice():
    with tables.open_file("a.h5", "w") as file:
        file.create_array("/", "a", [1]).attrs.origin = [Path("raw")]
    with pytest.warns(match="node /a: the attribute 'origin' is left out: .*pickled object"):
        assert sb.open("a.h5").metadata == {}


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_the_pickles_of_pandas_give_no_notice(layout):
    times = pd.date_range("2020", periods=2, tz="UTC")
    pd.DataFrame({"t": times}, times).to_hdf("a.h5", key="k", format=layout)
    with h5py.File("a.h5") as file:
        keys = ["k", *(f"k/{name}" for name in file["k"] if not name.startswith("_i_"))]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for key in keys:
            assert not {"freq", "tz"} & sb.open("a.h5", key=key).metadata.keys()


def test_pytables_hides_only_its_own_attributes():
    with tables.open_file("a.h5", "w") as file:
        file.create_table("/", "t", np.zeros(1, "i4, f4")).attrs.FIELD_OF_VIEW = 3
    assert sb.open("a.h5").metadata == {"FIELD_OF_VIEW": 3}


def test_a_time_of_another_writer_counts_seconds():
    kind = h5py.h5t.UNIX_D64BE
    with h5py.File("a.h5", "w") as file:
        node = h5py.h5d.create(file.id, b"t", kind, h5py.h5s.create_simple((1,)))
        node.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([86400], ">i8"), mtype=kind)
    assert_same(sb.open("a.h5").read(), np.array(["1970-01-02"], "M8[s]"))


@pytest.mark.parametrize("fill", [None, 7, False])
@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "u2", "i4", "u4", "i8", "u8", "f4", ">f8"])
def test_a_netcdf_variable_is_as_long_as_its_dimensions(dtype, fill):
    options = {"fill_value": fill, "endian": "big" if ">" in dtype else "native"}
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("station", None)
        file.createVariable("time", dtype, "time", **options)[:2] = [1, 2]
        file.createVariable("empty", dtype, "time", **options)
        file.createVariable("short", dtype, "time", compression="zlib", **options)[:1] = [3]
        axes = ("station", "time")
        file.createVariable("grid", dtype, axes, chunksizes=(2, 2), **options)[:1, :3] = [[4, 5, 6]]
        file.createGroup("g").createVariable("longest", "i4", axes)[:3, :5] = np.ones((3, 5))
    default = netCDF4.default_fillvals[dtype.strip(">")]
    written = {"time": [1, 2], "empty": [], "short": [3], "grid": [[4, 5, 6]]}
    for name, start in written.items():
        with netCDF4.Dataset("a.nc") as file:
            expected = np.full(file[name].shape, fill or default, dtype)
            if fill is not False and name != "grid":
                file.set_auto_mask(False)
                assert file[name][:].tolist() == [*start, *expected[len(start) :].tolist()]
        expected[tuple(map(slice, np.shape(start)))] = start
        source = sb.open("a.nc", key=name, chunks=2)
        assert_same(source.read(), expected)
        assert_same(source[..., [4, 0, 2]], expected[..., [4, 0, 2]])
        sb.check_conformance(source)


def test_joined_netcdf_variables_stay_aligned():
    for day in range(2):
        with netCDF4.Dataset(f"{day}.nc", "w") as file:
            file.createDimension("time", None)
            file.createVariable("step", "i4", "time")[:3] = np.arange(3) + 3 * day
            file.createVariable("level", "i4", "time", fill_value=-9)[:2] = [10 + day, 20 + day]
            file.createVariable("note", str, "time")[0] = "start"
    assert sb.open("*.nc", key="level").read().tolist() == [10, 20, -9, 11, 21, -9]
    assert sb.open("*.nc", key="/").to_arrow(where="step > 1").to_pydict() == {
        "level": [-9, 11, 21, -9],
        "note": ["", "start", "", ""],
        "step": [2, 3, 4, 5],
    }


def test_dimension_scales_alone_pad_nothing():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("time", data=[1, 2, 3], maxshape=(None,)).make_scale()
        file.create_dataset("d", data=[1], maxshape=(None,)).dims[0].attach_scale(file["time"])
    assert sb.open("a.h5", key="d").shape == (1,)


def test_attributes_that_bear_on_joined_values_must_agree():
    for day in range(3):
        with h5py.File(f"{day}.h5", "w") as file:
            file["g/t"] = np.zeros(2, "i2")
            same = {"scale_factor": 2.0 if day else 2, "_FillValue": np.nan}
            file["g/t"].attrs.update(same, add_offset=280 + 10 * day, history=f"day {day}")
            if day == 2:
                file["g/t"].attrs["Units"] = "K"
    with pytest.warns(sb.StorageWarning, match=r"add_offset, Units\..*0\.h5.*1\.h5"):
        metadata = sb.open("*.h5", key="g/t").metadata
    assert math.isnan(metadata.pop("_FillValue"))
    assert metadata == {"scale_factor": 2, "history": "day 0"}
    assert "add_offset" in run("inspect", "*.h5", "--arg", "key=g/t").stderr
    with pytest.warns(sb.StorageWarning, match="columns 't': add_offset, Units"):
        sb.open("*.h5", key="g")
    with warnings.catch_warnings(action="error"):
        assert sb.open(["1.h5", "1.h5"], key="g/t").metadata["add_offset"] == 290


def test_nan_and_infinity_are_floats_in_python_and_text_in_json():
    attributes = {"a/~b": np.inf, "range": [[-np.inf, 1], [2, np.nan]], "text": "NaN", "x": np.nan}
    with h5py.File("a.h5", "w") as file:
        file["d"] = [1.0]
        for node in [file, file["d"]]:
            node.attrs.update(attributes, record=np.array((np.inf, b"inf"), "f4, S3"))
    expected = {**attributes, "record": {"f0": np.inf, "f1": "inf"}}
    np.testing.assert_equal(sb.open("a.h5").metadata, expected)
    np.testing.assert_equal(sb.open_catalog("a.h5").metadata, expected)
    assert sb.open("a.h5", metadata={"x": "NaN", "range": 1}).metadata["x"] == "NaN"
    assert as_json("inspect", "a.h5")["metadata"]["range"] == [["-inf", 1], [2, "NaN"]]
    sb.open("a.h5").export("b.h5", slice=slice(1))
    exported = sb.open("b.h5").metadata
    np.testing.assert_equal([exported["text"], exported["x"]], ["NaN", np.nan])
    assert sb.open("a.h5").discover() == as_json("inspect", "a.h5")


def test_a_null_dataspace_is_told_from_an_empty_array():
    with h5py.File("a.h5", "w") as file:
        file["null"] = h5py.Empty("f4")
        file["empty"] = np.zeros(0, "f4")
    assert sb.open("a.h5", key="null").metadata == {"null_dataspace": True}
    assert sb.open("a.h5", key="empty").metadata == {}


def test_a_scalar_string_takes_an_empty_index():
    with h5py.File("a.h5", "w") as file:
        file["title"] = "é"
        file["fixed"] = np.bytes_("ab")
        file["list"] = ["é"]
    catalog = sb.open_catalog("a.h5")
    assert catalog.title[()] == "é"
    assert catalog.title(encoding="bytes")[()] == "é".encode()
    assert catalog.title[...].shape == ()
    assert catalog.title.read()["value"].tolist() == ["é"]
    assert catalog.fixed[()] == b"ab"
    with pytest.raises(sb.Error):
        catalog.list[()]


def test_hdf5_cat_names_a_file_or_a_group():
    with h5py.File("a.h5", "w") as file:
        file["g/d"] = [1, 2]
        file["g"].attrs["title"] = "Group"
    Path("c.yaml").write_text("""
        sources:
          whole: {driver: hdf5_cat, args: {path: a.h5}, metadata: {owner: me}}
          part: {driver: hdf5_cat, args: {path: a.h5, key: g}}
          other: {driver: alias, args: {target: part}}
    """)
    catalog = sb.open_catalog("c.yaml")
    assert " ".join(catalog.walk()) == "whole whole/g whole/g/d part part/d other other/d"
    for source in [
        catalog.whole.g.d,
        catalog["part.d"],
        pickle.loads(pickle.dumps(catalog.part)).d,
    ]:
        assert source.read().tolist() == [1, 2]
        assert source.metadata == {}
    assert catalog.part.description == "Group"
    assert as_json("head", "c.yaml", "part") == [{"d": 1}, {"d": 2}]
    assert as_json("inspect", "c.yaml", "part/d")["shape"] == [2]
    assert all(outcome["ok"] for outcome in catalog.check())
