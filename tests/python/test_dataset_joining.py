"""Globs, lists and patterns join as `open_mfdataset` does."""

import itertools
import resource
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import sourcebook as sb
from dataset_files import (
    assert_equal,
    assert_joins_like_xarray,
    by_xarray,
    dataset,
    day,
    variable,
    write,
)
from support import as_json, conforms

CLOCKS = [
    ("hours since 2020-01-01", lambda hours: hours),
    ("minutes since 2019-12-31 23:00", lambda hours: (hours + 1) * 60),
    ("days since 2020-01-01", lambda hours: hours / 24),
]
PACKINGS = [
    {},
    {"_FillValue": np.int16(7)},
    {"scale_factor": 0.5, "add_offset": 3.0, "_FillValue": np.int16(11)},
    {"scale_factor": np.float32(0.1)},
]


@settings(max_examples=20)
@given(st.data())
def test_tiles_in_any_order_with_their_own_packing(data):
    folder = tempfile.mkdtemp(dir=".")
    dims = data.draw(st.permutations(["time", "y", "x"]))
    labels = {"time": np.arange(5) * 5, "y": -np.arange(4.0), "x": np.arange(3)}
    whole = np.arange(60, dtype="i2").reshape([len(labels[dim]) for dim in dims])
    cuts = {
        "time": data.draw(st.sampled_from([[0, 2, 5], [0, 1, 2, 5]])),
        "y": data.draw(st.sampled_from([[0, 4], [0, 2, 4]])),
        "x": data.draw(st.sampled_from([[0, 3], [0, 1, 3]])),
    }
    parts = [[slice(*ends) for ends in itertools.pairwise(cuts[dim])] for dim in dims]
    clocks = {start: data.draw(st.sampled_from(CLOCKS)) for start in cuts["time"]}
    for name, box in enumerate(data.draw(st.permutations(list(itertools.product(*parts))))):
        own = {dim: (dim, labels[dim][part]) for dim, part in zip(dims, box, strict=True)}
        units, count = clocks[box[dims.index("time")].start]
        own["time"] = ("time", count(own["time"][1]), {"units": units})
        packed = (" ".join(dims), whole[box], data.draw(st.sampled_from(PACKINGS)))
        write(f"{folder}/{name}.nc", **own, v=packed, w=("x", own["x"][1] * 2))
    found, expected = assert_joins_like_xarray(f"{folder}/*.nc")
    values = expected.v.values
    for index in [
        np.s_[::-1, 1:, ::2],
        np.s_[[2, 0, 2], :, 1],
        np.s_[:, [2, 0, 1, 2]],
        np.s_[[0, 2, 1], :, [2, 0, 2]],
        np.s_[1:, [2, 0, 2], [0, 2, 1]],
    ]:
        assert_equal(found["v"][index], values[index])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data_vars": "all"},
        {"data_vars": ["land"]},
        {"data_vars": "different"},
        {"drop_variables": "land"},
        {"combine": "nested", "concat_dim": "time"},
        {"combine_attrs": "drop"},
        {"combine_attrs": "drop_conflicts"},
    ],
    ids=str,
)
def test_xarrays_options(options):
    for number in range(3):
        day(number, t=("time", [number, 7], {"same": 1, "own": number}))
    found, expected = assert_joins_like_xarray(["day2.nc", "day0.nc", "day1.nc"], **options)
    if expected.get("land", expected.lat).ndim == 2:
        assert_equal(found["land"][[5, 0, 1], [2, 0, 1]], [1, 0, 1])


@pytest.mark.parametrize("dim", ["run", "time"])
def test_a_new_dimension_or_a_scalar_becomes_the_first_axis(dim):
    for number in range(3):
        time = ("", 0, {"units": f"days since 2020-01-0{number + 1}"})
        values = ("x", [number, 5], {"coordinates": "time height"})
        write(f"{number}.nc", time=time, height=("", 2.0), v=values, name=("", "a" * number))
    found, _ = assert_joins_like_xarray("*.nc", combine="nested", concat_dim=dim)
    assert [found[name].shape for name in ["v", "time", "height"]] == [(3, 2), (3,), ()]


def test_files_that_hold_different_variables_are_merged():
    for number in range(2):
        day(number, f"t{number}.nc")
    time = ("time", [0, 0.5, 1, 1.5], {"units": "days since 2020-01-01"})
    write("u.nc", time=time, u=("time", [1, 2, 3, 4]))
    assert_joins_like_xarray("*.nc")
    assert_equal(variable("*.nc", "u").read(), [1, 2, 3, 4])
    write("u.nc", time=("time", [0, 1, 2, 3], time[2]), u=("time", [1, 2, 3, 4]))
    with pytest.raises(ValueError, match=r"'time' differs.*t0.nc.*u.nc"):
        dataset("*.nc")


def test_zarr_stores_join_too():
    for number in range(3):
        by_xarray(day(number)).to_zarr(f"{2 - number}.zarr", zarr_format=2 + number % 2)
    assert_joins_like_xarray("*.zarr", "zarr")
    with pytest.raises(ValueError, match="overlap"):
        dataset(["0.zarr", "0.zarr"], "zarr")


def test_each_field_is_a_dimension():
    for model, run in itertools.product(["a", "bc"], [1, 20]):
        day(0, f"{model}_{run}.nc", land=("lat", [run, len(model), 0]))
    found = dataset("{model}_{run:d}.nc")
    assert_equal(found["model"].read(), ["a", "bc"])
    assert_equal(found["run"].read(), [1, 20])
    assert tuple(found["land"].dims) == ("model", "run", "lat")
    assert found["land"][:, :, :2].tolist() == [[[1, 1], [20, 1]], [[1, 2], [20, 2]]]
    assert found["land"].to_dask().compute().shape == (2, 2, 3)
    listed = dataset(["a_20.nc", "a_1.nc"], path_as_pattern="a_{run:d}.nc", concat_dim="member")
    assert_equal(listed["member"].read(), [20, 1])
    Path("a_20.nc").unlink()
    with pytest.raises(ValueError, match="not every combination"):
        dataset("{model}_{run:d}.nc")


@pytest.mark.parametrize(
    ("changed", "options", "message"),
    [
        ({"lat": ("lat", [10.0, 20.5, 30.0])}, {}, "'lat' differs"),
        ({"lat": ("lat", [40.0, 50.0, 60.0])}, {}, "not every combination"),
        ({"lat": ("lat", [30.0, 20.0, 10.0])}, {}, "'lat' differs"),
        ({"lat": ("lat", [1.0, 2.0, 3.0])}, {"concat_dim": "time"}, "'lat' differs"),
        ({"time": ("time", [0.5, 1], {"units": "days since 2020-01-01"})}, {}, "times overlap"),
        ({"time": ("time", [0, 12], {"units": "hours since 2020-01-01"})}, {}, "overlap"),
        (
            {"time": ("time", [6, 18], {"units": "hours since 2020-01-01"})},
            {"combine": "nested", "concat_dim": "time"},
            "times overlap",
        ),
        (
            {"time": ("time", [5, 6], {"units": "days since 2020-01-01", "calendar": "noleap"})},
            {},
            "calendars",
        ),
        ({"land": None}, {}, "different variables"),
    ],
)
def test_files_that_do_not_fit_are_named(changed, options, message):
    day(0)
    day(1, **changed)
    with pytest.raises(ValueError, match=message) as caught:
        dataset("*.nc", **options)
    assert "day0.nc" in str(caught.value) and "day1.nc" in str(caught.value)


def test_a_static_variable_never_differs_silently():
    day(0)
    day(1, land=("lat", [1, 1, 1]))
    found = dataset("*.nc")
    assert found["t"].shape == (4, 3)
    with pytest.raises(ValueError, match=r"'land' differs.*day0.nc.*day1.nc"):
        found["land"].read()
    assert_equal(dataset("*.nc", compat="override")["land"].read(), [0, 1, 1])
    assert dataset("*.nc", data_vars="different")["land"].shape == (4, 3)


def test_override_takes_the_first_files_index():
    day(0)
    day(1, lat=("lat", [10.0, 20.001, 30.0]))
    assert_equal(dataset("*.nc", join="override")["lat"].read(), [10.0, 20.0, 30.0])


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("t", ("time lat", np.ones((2, 3), "i2"), {"scale_factor": 2.0})),
        ("t", ("time lat", np.ones((2, 3), "i2"), {"_FillValue": 1})),
        ("time", ("time", [0, 12], {"units": "hours since 2020-01-02"})),
    ],
)
def test_stored_values_that_mean_different_things_are_not_joined(name, changed):
    day(0)
    day(1, **{name: changed})
    with pytest.raises(ValueError, match=r"set `decode`.*day0.nc.*day1.nc"):
        variable("*.nc", name).read()
    assert_equal(variable("*.nc", "lat").read(), [10.0, 20.0, 30.0])
    assert_joins_like_xarray("*.nc")


def test_other_units_give_a_notice():
    day(0, t=("time", [1, 2], {"units": "K"}))
    day(1, t=("time", [1, 2], {"units": "degC"}))
    with pytest.warns(sb.StorageWarning, match="units of 't' differ"):
        variable("*.nc", "t").read()


def test_only_the_touched_files_are_read():
    for number in range(3):
        day(number, t=("lat time", np.full((3, 2), number)))
    found = variable("*.nc", "t")
    assert found.shape == (3, 6)
    Path("day1.nc").unlink()
    assert_equal(found[1, [0, 5]], [0, 2])


@pytest.mark.parametrize("args", [{}, {"decode": True}, {"concat_dim": "run", "join": "override"}])
def test_a_joined_variable_conforms(args):
    for number in range(3):
        day(number)
    conforms("*.nc", "netcdf", key="t", **args)


def test_more_files_than_descriptors():
    write("first", "NETCDF3_CLASSIC", v=("x", [1.0, 2.0]))
    for number in range(300):
        shutil.copy("first", Path(f"{number}.nc"))
    arguments = ["--driver", "netcdf", "--arg", "key=v", "--rows", ":300"]
    found = as_json("head", "{n:d}.nc", *arguments, limits={resource.RLIMIT_NOFILE: 64})
    assert found == [[1.0, 2.0]] * 300


def test_xarray_gets_other_options_right_when_the_files_differ():
    for number in range(2):
        time = ("time", [0, 0.5], {"units": f"days since 2020-01-0{number + 1}", "bounds": "ends"})
        day(number, time=time, ends=("time two", [[0, 0.5], [0.5, 1]]))
    assert_joins_like_xarray("*.nc")
    found = sb.open_dataset("*.nc", use_cftime=True).compute()
    xr.testing.assert_identical(found, by_xarray("*.nc", use_cftime=True))
    assert_equal(sb.open_dataset("*.nc", decode_times=False).time.values, [0, 0.5, 1, 1.5])
