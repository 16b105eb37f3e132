"""Datasets as catalogs and as entries, with their arguments and their locks."""

import json
import pickle
from pathlib import Path

import intake
import numpy as np
import pytest
import xarray as xr

import sourcebook as sb
from dataset_files import assert_equal, by_xarray, dataset, day, variable, write
from support import as_json, fails, output


def write_catalog(**entries):
    sources = {name: {"driver": driver, "args": args} for name, (driver, args) in entries.items()}
    Path("c.yaml").write_text(json.dumps({"sources": sources}))


def test_attributes_are_descriptions_and_metadata():
    attributes = {"long_name": "Heat", "range": [-np.inf, 2.5], "word": "NaN"}
    root = xr.Dataset({"v": ("x", [1, 2], attributes)}, attrs={"title": "All", "gap": np.nan})
    xr.DataTree.from_dict({"/": root, "/a/b": xr.Dataset({"w": ("y", [3])})}).to_netcdf("a.nc")
    found = dataset("a.nc")
    assert list(found) == ["v", "a"]
    assert found.description == "All" and np.isnan(found.metadata["gap"])
    assert found["v"].describe()["description"] == "Heat"
    assert found["v"].metadata == attributes
    assert_equal(found["a"]["b"]["w"].read(), [3])
    assert_equal(variable("a.nc", "b/w", group="a").read(), [3])


def test_a_changed_file_is_described_again():
    day(0)
    day(1)
    found = dataset("*.nc")
    day(1, time=("time", [24], {"units": "hours since 2020-01-01"}), t=("time lat", [[1, 2, 3]]))
    assert found["t"].shape == (3, 3)


def test_a_variable_pickles_and_is_read_by_dask():
    for number in range(3):
        day(number, t=("time", np.array([1, 2], "i2"), {"scale_factor": 1.0 + number}))
    found = dataset("*.nc", decode=True)["t"]
    assert_equal(pickle.loads(pickle.dumps(found)).read(), [1.0, 2, 2, 4, 3, 6])
    assert_equal(found.to_dask().compute(), [1.0, 2, 2, 4, 3, 6])


def test_arguments_count_at_the_top_and_in_xarray_kwargs():
    day(0)
    nested = {"drop_variables": ["t"], "engine": "h5netcdf", "backend_kwargs": {"lock": False}}
    assert list(dataset("day0.nc", xarray_kwargs=nested, chunks="auto")) == ["time", "lat", "land"]
    assert "t" in dataset("day0.nc", xarray_kwargs=nested, drop_variables="land")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"concat_dims": "x"}, "did you mean 'concat_dim'"),
        ({"xarray_kwargs": {"decode_time": False}}, "did you mean 'decode_times'"),
        ({"xarray_kwargs": {"preprocess": "f"}}, "'preprocess' is not supported"),
        ({"errors": "ignore"}, "'errors'"),
        ({"compat": "minimal"}, "compat"),
        ({"data_vars": ["lnad"]}, "did you mean 'land'"),
        ({"combine": "by_coords", "concat_dim": "time"}, "needs `combine: nested`"),
        ({"key": "lnad"}, "did you mean 'land'"),
    ],
)
def test_wrong_arguments_are_named(args, message):
    day(0)
    day(1)
    with pytest.raises(sb.Error, match=message):
        dataset("*.nc", **args)


def test_anon_is_a_storage_option(web):
    Path("www/b").mkdir(parents=True)
    day(0, "www/b/a.nc")
    found = variable("s3://b/a.nc", "land", anon=True, storage_options={"endpoint_url": web.url})
    assert_equal(found.read(), [0, 1, 1])
    assert web.log and not any("Authorization" in request.headers for request in web.log)


def test_listing_and_searching_open_no_dataset():
    write_catalog(a=("netcdf", {"urlpath": "gone.nc"}), b=("zarr", {"urlpath": "gone.zarr"}))
    assert [entry["name"] for entry in as_json("list", "c.yaml", "--recursive")] == ["a", "b"]
    assert list(sb.open_catalog("c.yaml").search("a")) == ["a"]


def test_a_lock_pins_files_and_a_stores_metadata():
    by_xarray(day(0)).to_zarr("a.zarr", zarr_format=2)
    day(1)
    write_catalog(days=("netcdf", {"urlpath": "day*.nc"}), store=("zarr", {"urlpath": "a.zarr"}))
    output("check", "c.yaml", "--lock")
    locked = json.loads(Path("c.yaml.lock").read_text())
    assert locked["version"] == 1
    paths = {name: [it["path"] for it in pin["files"]] for name, pin in locked["entries"].items()}
    assert paths == {"days": ["day0.nc", "day1.nc"], "store": ["a.zarr/.zmetadata"]}
    Path("a.zarr/t/0.0").unlink()
    output("check", "c.yaml", "--locked")
    day(2)
    by_xarray("day2.nc").to_zarr("a.zarr", append_dim="time")
    days, store = (it["error"] for it in sb.open_catalog("c.yaml").check(locked=True))
    assert "day2.nc is new" in days
    assert "the variable 't' changed" in store


def test_intake_2s_readers():
    by_xarray(day(0)).to_zarr("a.zarr", group="g")
    write("run1.nc", "NETCDF3_CLASSIC", v=("x", [1.0, 2.0]))
    write("run2.nc", "NETCDF3_CLASSIC", v=("x", [3.0, 4.0]))
    readers = intake.readers
    types = readers.datatypes
    catalog = intake.entry.Catalog()
    catalog["zarr"] = readers.XArrayDatasetReader(types.Zarr("a.zarr", root="g"), chunks={})
    catalog["hdf5"] = readers.XArrayDatasetReader(types.HDF5("day0.nc"))
    catalog["classic"] = readers.XArrayDatasetReader(types.NetCDF3("run1.nc"))
    catalog["pattern"] = readers.XArrayPatternReader(types.NetCDF3(f"{Path.cwd()}/run{{n:d}}.nc"))
    catalog.to_yaml_file("c.yaml")
    for name in ["zarr", "hdf5", "classic", "pattern"]:
        expected = catalog[name].read().compute()
        xr.testing.assert_identical(sb.open_catalog("c.yaml")[name].read().compute(), expected)
    fails("head", "c.yaml", "hdf5", saying="land")
