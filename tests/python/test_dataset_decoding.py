"""`decode` gives the values and types that xarray gives."""

import cftime
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import sourcebook as sb
from dataset_files import assert_equal, by_xarray, dataset, variable, write

REFERENCES = [
    "2000-01-01",
    "1970-1-1 0:0:0",
    "1900-01-01 00:00:00.0",
    "2016-02-29T23:59:58.25Z",
    "2001-03-04 05:06:07 +05:30",
    "2001-03-04 05:06:07-06:00",
    "2001-03-04 05:06 UTC",
    "2010-06",
    "19991231",
]


def assert_decodes_like_xarray(values, attributes):
    write("a.nc", v=("x", values, attributes))
    expected = by_xarray("a.nc").v
    found = variable("a.nc", "v", decode=True)
    assert_equal(found.read(), expected.values)
    assert list(found.metadata) == list(expected.attrs)


@settings(max_examples=120)
@given(st.data())
def test_masks_and_scales(data):
    dtype = np.dtype(
        data.draw(st.sampled_from(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "f4", "f8"]))
    )
    values = np.array([0, 1, 7, 99, 127, -3, -100]).astype(dtype)
    attributes = {"note": "kept"}
    fills = [*values[2:], *([np.nan] if dtype.kind == "f" else [])]
    if data.draw(st.booleans()):
        attributes["_FillValue"] = dtype.type(data.draw(st.sampled_from(fills)))
    if data.draw(st.booleans()):
        attributes["missing_value"] = values[: data.draw(st.integers(1, 2))]
    # In 32 bits, xarray cannot tell a large fill value from its neighbours.
    floats = [np.float64] if dtype.kind != "f" and dtype.itemsize > 2 else [np.float32, np.float64]
    for name, value in [("scale_factor", 0.37), ("add_offset", 273.15)]:
        if data.draw(st.booleans()):
            attributes[name] = data.draw(st.sampled_from(floats))(value)
    if dtype.kind == "i" and dtype.itemsize < 8 and data.draw(st.booleans()):
        attributes["_Unsigned"] = "true"
    assert_decodes_like_xarray(values, attributes)


@settings(max_examples=100)
@given(
    st.sampled_from(["days", "Hour", "minutes", "seconds", "milliseconds", "microseconds"]),
    st.sampled_from(REFERENCES),
    st.sampled_from([{}, {"calendar": "Gregorian"}, {"calendar": "proleptic_gregorian"}]),
    st.sampled_from(["i2", "i4", "i8", "f4", "f8"]),
    st.booleans(),
)
def test_times(unit, reference, calendar, dtype, has_fill):
    values = np.array([-1234.567, 0, 1 / 3, 0.1, 99, 31000.7]).astype(dtype)
    fill = {"_FillValue": values[4]} if has_fill else {}
    assert_decodes_like_xarray(values, {"units": f"{unit} since {reference}"} | calendar | fill)


@pytest.mark.parametrize(
    ("units", "calendar", "values"),
    [
        ("hours since 1-1-1 00:00:0.0", "standard", [17067072.0, 17067078.5]),
        ("days since 0001-01-01", "proleptic_gregorian", [730000, 730001]),
        ("days since 1582-10-04", "standard", [150000.1, 150001 + 1 / 24]),
        ("days since 1600-01-01", "standard", [150000.123456789, 150000 + 1 / 3]),
        ("days since 1700-01-01", "standard", [150000.25, 150001.5]),
        ("hrs since 2000-01-01", "standard", [1 / 3, 2.5]),
        ("nanoseconds since 1970-01-01", "standard", [2**62 + 1, -(2**63), 5]),
    ],
)
def test_early_references_and_rare_units(units, calendar, values):
    assert_decodes_like_xarray(values, {"units": units, "calendar": calendar})


def test_booleans_durations_and_bounds():
    times = np.array(["2020-01-01", "2020-01-02"], "M8[ns]")
    written = xr.Dataset(
        {
            "flag": ("time", [True, False]),
            "lead": ("time", np.array([90, "NaT"], "m8[s]")),
            "bounds": (("time", "two"), times[:, None] + np.array([0, 1], "m8[D]")),
        },
        {"time": ("time", times, {"bounds": "bounds"})},
    )
    written.to_netcdf("a.nc", encoding={"time": {"units": "days since 2019-01-01"}})
    assert "units" not in variable("a.nc", "bounds").metadata
    for name, expected in by_xarray("a.nc").variables.items():
        assert_equal(variable("a.nc", name, decode=True).read(), expected.values)
        assert_equal(dataset("a.nc", decode=True)[name].read(), expected.values)


@pytest.mark.parametrize(
    "attributes",
    [
        {"units": "days since 2000-01-01", "calendar": "noleap"},
        {"units": "days since 2300-01-01"},
        {"units": "months since 2000-01-01"},
        {"units": "days since 2001-02-29"},
    ],
)
def test_other_times_keep_their_numbers(attributes):
    write("a.nc", v=("x", [1, 400], attributes))
    with pytest.warns(sb.StorageWarning, match="'v' keeps its numbers"):
        found = variable("a.nc", "v", decode=True)
        assert_equal(found.read(), [1, 400])
    assert found.metadata == attributes


def test_a_time_out_of_range_is_an_error():
    write("a.nc", v=("x", [1.0, 9.9e36, 2.0], {"units": "days since 2000-01-01"}))
    with pytest.raises(ValueError, match=r"'v'.*beyond the range of datetime64"):
        variable("a.nc", "v", decode=True).read()
    assert variable("a.nc", "v", decode=True, decode_times=False)[1] == 9.9e36


def test_a_scale_that_is_text_is_an_error():
    write("a.nc", v=("x", [1], {"scale_factor": "0.1"}))
    with pytest.raises(ValueError, match="scale_factor"):
        variable("a.nc", "v", decode=True).read()
    assert_equal(variable("a.nc", "v").read(), [1])


@pytest.mark.filterwarnings("ignore:.*keeps its numbers")
@pytest.mark.parametrize("calendar", ["noleap", "all_leap", "360_day", "julian"])
@pytest.mark.parametrize("hours", [[24, 48], [1.0, 7.25]])
def test_other_calendars_are_rebased_on_the_first_file(calendar, hours):
    first = {"units": "days since 1899-02-03", "calendar": calendar}
    later = {"units": "hours since 1904-03-01", "calendar": calendar}
    write("b.nc", time=("time", [0, 30], first), v=("time", [1, 2]))
    write("a.nc", time=("time", hours, later), v=("time", [3, 4]))
    expected = by_xarray("*.nc")
    found = variable("*.nc", "time", decode=True)
    assert found.metadata == first
    np.testing.assert_allclose(found.read(), cftime.date2num(expected.time.values, **first), 1e-15)
    xr.testing.assert_identical(sb.open_dataset("*.nc").compute(), expected)
