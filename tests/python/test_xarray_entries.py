"""Datasets as entries of a catalog, and as sources."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
import yaml
import zarr

import sourcebook as sb
from labelled_peers import assert_matches, open_joined, save, save_days, weather
from support import DEMO, as_json, assert_same

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")


def catalog(**sources):
    Path("catalog.yaml").write_text(yaml.safe_dump({"sources": sources}))
    return sb.open_catalog("catalog.yaml")


def entry(driver, path, **args):
    return {"driver": driver, "args": {"urlpath": path, **args}}


def test_read_is_lazy_and_to_dask_has_the_entrys_chunks():
    path, _ = save(weather(), "NETCDF4")
    cat = catalog(plain=entry("netcdf", path), cut=entry("netcdf", path, chunks={"lat": 2}))
    expected = xr.load_dataset(path)
    for dataset in [cat.cut.read(), cat.cut.to_xarray()]:
        assert not dataset.chunks and not dataset.t2m.variable._in_memory
        assert_matches(dataset, expected)
    assert cat.plain.to_dask().t2m.chunks == ((4,), (5,), (6,))
    for dataset in [cat.cut.to_dask(), cat.cut.read_chunked(), cat.plain.to_dask(chunks=2)]:
        assert dataset.chunks["lat"] == (2, 2, 1)
        assert_matches(dataset, expected)
    assert sb.open_dataset(path, chunks={"lon": 3}).chunks["lon"] == (3, 3)


@pytest.mark.filterwarnings("error::FutureWarning")
def test_an_entrys_keywords_reach_xarray():
    path, _ = save(weather(), "NETCDF3_64BIT")
    keywords = {"engine": "scipy", "use_cftime": True, "drop_variables": ["rain"]}
    templated = entry("intake_xarray.netcdf.NetCDFSource", path, decode_times="{{ dates }}")
    cat = catalog(
        nested=entry("netcdf", path, xarray_kwargs=keywords),
        templated=templated | {"parameters": {"dates": {"type": "bool", "default": False}}},
        other={"driver": "alias", "args": {"target": "nested"}},
    )
    cftime = xr.coders.CFDatetimeCoder(use_cftime=True)
    expected = xr.load_dataset(path, decode_times=cftime, drop_variables="rain")
    xr.testing.assert_identical(cat.nested.read(), expected)
    xr.testing.assert_identical(cat.other.read(), expected)
    assert cat.templated.read().time.dtype.kind == "i"
    assert cat.templated(dates=True).read().time.dtype.kind == "M"
    assert cat.templated.to_xarray(decode_times=cftime).time.dtype == object
    assert cat.nested.to_xarray(mask_and_scale=False).t2m.dtype == "i2"


def test_a_pattern_gives_a_new_dimension():
    for site in ["north", "south"]:
        save(weather(len(site) + (site == "south")).drop_vars("time"), "NETCDF4", f"at_{site}")
    dataset = catalog(sites=entry("netcdf", "at_{site}.nc")).sites.to_dask()
    assert list(dataset.site.values) == ["north", "south"]
    sent = pickle.loads(pickle.dumps(dataset))
    assert_same(sent.rain.sel(site="south").values, xr.load_dataset("at_south.nc").rain.values)


def test_an_entry_opens_nothing_until_it_is_used():
    source = catalog(gone=entry("zarr", "gone.zarr") | {"description": "Not there"}).gone
    assert isinstance(source, sb.Source)
    assert source(consolidated=True).describe()["args"]["consolidated"] is True
    assert "gone.zarr" in repr(source) and "Not there" in source._repr_html_()
    assert "gone.zarr" in repr(pickle.loads(pickle.dumps(source)))
    with pytest.raises(FileNotFoundError):
        source.read()


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4", "zarr2"])
def test_a_dataset_holds_array_sources(form):
    path, engine = save(weather().assign_attrs(note="<b>\x1b"), form)
    driver = engine.removesuffix("4")
    source = catalog(era5=entry(driver, path) | {"metadata": {"owner": "lab"}}).era5
    stored = xr.load_dataset(path, engine=engine, decode_cf=False)
    assert sorted(source) == sorted(stored.variables) and len(source) == 6
    assert "t2m" in source and "wind" not in source and 3 not in source
    assert_same(source["t2m"][:, 1, 2], stored.t2m.values[:, 1, 2])
    assert_same(source.t2m.to_dask().compute(), stored.t2m.values)
    assert_same(np.array(list(source.land)), stored.land.values)
    assert (source.container, source.t2m.container) == ("xarray", "ndarray")
    assert source.metadata.items() >= {"title": "Weather", "owner": "lab"}.items()
    assert source.discover() == as_json("inspect", "catalog.yaml", "era5")
    assert "'lat': 5" in repr(source)
    assert "(time, lat, lon)" in source._repr_html_() and "&lt;b&gt;\\x1b" in source._repr_html_()
    xr.testing.assert_identical(source.t2m.to_xarray(), xr.load_dataset(path, engine=engine).t2m)
    assert_matches(pickle.loads(pickle.dumps(source)).read(), source.read())
    with pytest.raises(sb.UnknownNameError, match="t2m"):
        source["t2"]
    assert not hasattr(source, "wind")
    with pytest.raises(sb.InvalidArgumentError, match="takes no `rows`"):
        source.read(rows=slice(2))
    with pytest.raises(sb.InvalidArgumentError, match="t2m"):
        source.head()


def test_closing_finds_new_files():
    save_days(2)
    source = sb.open("day*.nc", driver="netcdf")
    before = source.read()
    paths = save(weather(2), "NETCDF4", "day002")
    assert source.read().sizes["time"] == 8
    source.close()
    assert source.read().sizes["time"] == 12 and before.rain.values.shape[0] == 8
    with open_joined(sorted(Path().glob("day*.nc")), engine=paths[1]) as expected:
        xr.testing.assert_identical(source["t2m"].to_xarray(), expected.t2m.compute())


def test_open_detects_a_dataset_or_one_array():
    for form in ["zarr2", "zarr3", "NETCDF3_64BIT"]:
        path, engine = save(weather(), form)
        Path(path).rename(form)
        expected = xr.load_dataset(form, engine=engine)
        assert_matches(sb.open(form).read(), expected)
        assert_matches(sb.open_dataset(form), expected)
        assert_matches(sb.open_catalog(form).to_xarray(), expected)
        xr.testing.assert_identical(sb.open(form, key="t2m").to_xarray(), expected.t2m)
    values = np.arange(6).reshape(2, 3)
    zarr.create_array("one.zarr", data=values, dimension_names=["y", "x"], attributes={"a": 1})
    assert_same(sb.open("one.zarr").read(), values)
    expected = xr.DataArray(values, dims=["y", "x"], attrs={"a": 1})
    xr.testing.assert_identical(sb.open("one.zarr").to_xarray(), expected)


def test_netcdf4_without_a_driver_is_still_hdf5():
    path, _ = save(weather(), "NETCDF4")
    assert sb.open(path, key="t2m").describe()["driver"] == "hdf5"
    assert_matches(sb.open_dataset(path), xr.load_dataset(path))
    with pytest.raises(sb.InvalidArgumentError, match="driver='netcdf'"):
        sb.open_catalog(path).to_xarray()


def test_groups_are_datasets_too():
    path, _ = save(xr.DataTree.from_dict({"/a/b": weather()}), "NETCDF4")
    expected = xr.load_dataset(path, group="a/b")
    source = sb.open(path, driver="netcdf")
    assert_matches(source.a.b.read(), expected)
    assert_matches(sb.open_catalog(path, driver="netcdf")["a/b"].to_xarray(), expected)
    xr.testing.assert_identical(source["a/b/t2m"].to_xarray(), expected.t2m)


def test_an_entry_wins_over_the_method():
    np.save("a.npy", [1, 2])
    assert catalog(to_xarray=entry("numpy", "a.npy")).to_xarray.read().tolist() == [1, 2]


def test_any_array_source_is_a_data_array():
    scans = sb.open_catalog(DEMO).scans
    array = scans.to_xarray()
    assert array.dims == ("dim_0", "dim_1", "dim_2") and not array.variable._in_memory
    assert_same(pickle.loads(pickle.dumps(array))[[1, 0], 3].values, scans[[1, 0], 3])
    assert scans.to_xarray(chunks={}).chunks == scans.to_dask().chunks
    with h5py.File("a.h5", "w") as file:
        file["g/x"] = [1, 2]
        file["g/x"].dims[0].label = "step"
        file["g/x"].attrs["scale_factor"] = 2.0
    found = sb.open("a.h5", key="g/x").to_xarray()
    assert (found.name, found.dims, found.values.tolist()) == ("x", ("step",), [1, 2])
    assert found.attrs["scale_factor"] == 2
    with pytest.raises(sb.InvalidArgumentError, match="this is a table"):
        sb.open_catalog(DEMO).weather.to_xarray()


def test_a_program_may_keep_its_own_zarr_driver():
    class Own(sb.Driver):
        def schema(self):
            return sb.ArraySchema("i8", [1], [1])

        def read_partition(self, index):
            return np.array([7])

    sb.register_driver("zarr", Own)
    try:
        assert catalog(own={"driver": "zarr"}).own.read().tolist() == [7]
        assert sb.open(driver="zarr").to_xarray().values.tolist() == [7]
    finally:
        sb.unregister_driver("zarr")
