"""The back end, beside xarray's own engines."""

import io
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import sourcebook as sb
from labelled_peers import FORMATS, assert_matches, datasets, open_joined, save, save_days, weather
from support import python

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")


def ours(path, **options):
    return xr.open_dataset(path, engine="sourcebook", **options)


@pytest.mark.parametrize("form", FORMATS[1:])
@pytest.mark.filterwarnings("ignore::FutureWarning")
@settings(max_examples=15, phases=[Phase.generate])
@given(data=st.data())
def test_random_datasets_are_identical(form, data):
    path, engine = save(data.draw(datasets(form)), form)
    with xr.open_dataset(path, engine=engine) as expected:
        assert_matches(ours(path), expected)


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4", "zarr2", "zarr3"])
def test_the_decoding_keywords(form):
    dataset = weather().assign(name=("lat", np.array([b"a", b"bc", b"", b"d", b"e"])))
    dataset["bounds"] = ("lon", "side"), np.zeros((6, 2))
    dataset.lon.attrs["bounds"] = "bounds"
    path, engine = save(dataset.set_coords("land"), form)
    cases = [
        {"decode_cf": False},
        {"mask_and_scale": {"t2m": False}, "concat_characters": False},
        {"decode_times": False, "decode_coords": False},
        {"decode_times": xr.coders.CFDatetimeCoder(use_cftime=True), "decode_coords": "all"},
        {"drop_variables": "rain", "create_default_indexes": False, "decode_timedelta": True},
    ]
    for options in cases:
        with xr.open_dataset(path, engine=engine, **options) as expected:
            assert_matches(ours(Path(path), **options), expected)
            assert_matches(sb.open_dataset(path, **options), expected)


@pytest.mark.parametrize("form", ["NETCDF3_64BIT", "NETCDF4", "zarr3"])
def test_lazy_indexing(form):
    path, engine = save(weather(), form)
    expected = xr.load_dataset(path, engine=engine)
    points = xr.DataArray([[4, 0], [1, 1]], dims=("a", "b"))
    keys = [
        {"time": -1, "lat": slice(None, None, -2)},
        {"time": [3, 0, 3], "lon": [5, 1]},
        {"lat": np.arange(5) % 2 == 0, "lon": 2},
        {"lat": points, "lon": points},
        {"time": 0, "lat": 1, "lon": 2},
        {"time": [], "lat": slice(2, 2)},
    ]
    for key in keys:
        xr.testing.assert_identical(ours(path).isel(key), expected.isel(key))


def test_an_index_reads_only_its_chunks(web):
    dataset = weather()
    dataset.rain.encoding["chunks"] = (1, 5, 6)
    save(dataset, "zarr2", "www/data")
    opened = ours(f"{web.url}/data.zarr")
    assert not [request for request in web.log if "/rain/" in request.path]
    xr.testing.assert_identical(opened.rain[[3, 0]], dataset.rain[[3, 0]])
    chunks = {request.path.rpartition("/")[2] for request in web.log if "/rain/" in request.path}
    assert chunks == {"0.0.0", "3.0.0"}


def test_urls_and_storage_options(web):
    Path("www/lab").mkdir()
    path, _ = save(weather(), "NETCDF4", "www/lab/data")
    expected = xr.load_dataset(path)
    xr.testing.assert_identical(ours("s3://lab/data.nc", storage_options=web.s3), expected)
    signed = ours(f"{web.url}/lab/data.nc?X-Amz-Signature=hidden")
    xr.testing.assert_identical(signed, expected)
    assert "hidden" not in signed.encoding["source"]
    with pytest.raises(TypeError, match="not BytesIO"):
        ours(io.BytesIO())


@pytest.mark.parametrize("form", ["NETCDF4", "zarr2", "zarr3"])
def test_the_encoding_survives_writing(form):
    dataset = weather()
    dataset.rain.encoding = {"chunks": (2, 3, 6), "chunksizes": (2, 3, 6), "zlib": True}
    dataset.time.encoding = {"units": "minutes since 1999-01-01", "dtype": "f8"}
    dataset.encoding["unlimited_dims"] = {"time"}
    path, engine = save(dataset, form)
    opened = ours(path, chunks={})
    assert opened.rain.chunks == ((2, 2), (3, 2), (6,))
    copy, _ = save(opened, form, "copy")
    expected = xr.load_dataset(path, engine=engine, decode_cf=False)
    Path(path).rename("old")
    Path(copy).rename(path)
    xr.testing.assert_identical(xr.load_dataset(path, engine=engine, decode_cf=False), expected)
    assert_matches(ours(path, decode_cf=False), expected)


@pytest.mark.parametrize("form", ["NETCDF4", "zarr2", "zarr3"])
def test_trees_and_groups(form):
    leaf = xr.Dataset({"wind": ("lat", np.arange(5.0))}, attrs={"level": 2})
    tree = xr.DataTree.from_dict({"/": weather(), "/a.1": leaf, "/a.1/b": leaf * 2, "/empty": None})
    path, engine = save(tree, form)
    for options in [{}, {"group": "a.1"}, {"decode_times": False, "chunks": {}}]:
        found = xr.open_datatree(path, engine="sourcebook", **options)
        with xr.open_datatree(path, engine=engine, **options) as expected:
            xr.testing.assert_identical(found, expected)
        groups = xr.open_groups(path, engine="sourcebook", **options)
        expected = xr.open_groups(path, engine=engine, **options)
        assert groups.keys() == expected.keys()
        for name, group in expected.items():
            assert_matches(groups[name], group)
    found = xr.open_dataarray(path, engine="sourcebook", group="/a.1/b")
    xr.testing.assert_identical(found, leaf.wind * 2)


def test_what_only_netcdf4_writes():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("x", 2)
        file.createDimension("letter", 3)
        sky = file.createEnumType("u1", "sky", {"clear": 0, "cloudy": 1})
        file.createVariable("cover", sky, "x", fill_value=0)[:] = np.array([1, 0], "u1")
        file.createVariable("code", "S1", ("x", "letter"), fill_value=b"-")[0, :2] = [b"a", b"b"]
        file.createVariable("rounded", "f4", "x", least_significant_digit=1)[:] = [0.123, 4.567]
        file.createVariable("title", str, ())[...] = "é"
        file.createVariable("swapped", ">i4", "x", endian="big")[:] = [1, 2]
    for options in [{}, {"decode_cf": False}]:
        with xr.open_dataset("a.nc", **options) as expected:
            assert_matches(ours("a.nc", **options), expected)


def test_an_unreadable_variable_is_left_out_with_a_warning():
    path, _ = save(weather(), "zarr2")
    metadata = Path(path, "rain/.zarray")
    metadata.write_text(metadata.read_text().replace('"blosc"', '"mystery"'))
    expected = xr.load_dataset(path, engine="zarr").drop_vars("rain")
    with pytest.warns(sb.StorageWarning, match="'rain' is left out.*mystery"):
        xr.testing.assert_identical(ours(path, consolidated=False), expected)
    with pytest.raises(sb.UnsupportedError, match="mystery"):
        sb.open(path, consolidated=False)["rain"].read()


@pytest.mark.filterwarnings("error::sourcebook.StorageWarning")
def test_axes_without_names_are_not_shared():
    group = zarr.create_group("plain.zarr")
    group.create_array("a", data=np.ones((2, 2)))
    group.create_array("b", data=np.ones(2))
    assert ours("plain.zarr").sizes == {"a_dim_0": 2, "a_dim_1": 2, "b_dim_0": 2}


def test_open_mfdataset_takes_the_engine():
    paths = save_days(3)
    with open_joined(paths) as expected:
        assert_matches(open_joined(paths, engine="sourcebook", parallel=True), expected)


@settings(max_examples=12, phases=[Phase.generate])
@given(
    form=st.sampled_from(FORMATS),
    days=st.lists(st.integers(0, 9), min_size=2, max_size=4, unique=True),
    data=st.data(),
)
def test_joined_files_equal_open_mfdataset(form, days, data):
    paths = []
    for number, day in enumerate(days):
        dataset = weather(day, data.draw(st.integers(1, 4)))
        dataset.t2m.encoding["scale_factor"] = data.draw(st.sampled_from([0.01, 0.02]))
        units = data.draw(st.sampled_from(["hours since 2020-01-01", "minutes since 2019-06-01"]))
        dataset.time.encoding = {"units": units, "dtype": "i4"}
        path, engine = save(dataset, form, f"part{number}")
        paths.append(path)
    options = data.draw(st.sampled_from([{}, {"combine": "nested", "concat_dim": "time"}]))
    with open_joined(paths, engine=engine, **options) as expected:
        assert_matches(sb.open_dataset(paths, **options), expected, encoding=[])
        assert ours(paths, chunks={}, **options).chunks == expected.chunks


def test_xarray_chooses_its_engines_as_before():
    for form, engine in [("NETCDF3_64BIT", "netcdf4"), ("NETCDF4", "netcdf4"), ("zarr3", "zarr")]:
        assert xr.backends.plugins.guess_engine(save(weather(), form)[0]) == engine
    assert "sourcebook" in xr.backends.list_engines()


def test_xarray_is_imported_on_use():
    path, _ = save(weather(), "zarr3")
    code = """
        import sys, sourcebook as sb
        sys.modules["xarray"] = None
        source = sb.open(sys.argv[1])
        print(source["land"][0, 1], len(source))
        for use in [source.read, source["land"].to_xarray, lambda: sb.open_dataset(sys.argv[1])]:
            try:
                use()
            except sb.MissingExtraError as error:
                print("sourcebook[xarray]" in str(error))
    """
    assert python(code, path).split() == ["1", "6", "True", "True", "True"]
