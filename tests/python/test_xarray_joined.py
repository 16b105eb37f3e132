"""Joined files that differ in their packing and their units of time, as xarray gets them."""

import os
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr

import sourcebook as sb
from dataset_files import by_xarray, dataset, day, write

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")


def bounded(path, units, hours, calendar="standard", scale=1.0, form="NETCDF4"):
    """Two times with bounds, of which the first begins at an hour after the units' reference."""
    step = 60 if units.startswith("minutes") else 1
    attributes = {"units": units, "calendar": calendar, "bounds": "bounds"}
    write(
        path,
        form,
        time=("time", (hours + np.array([6, 18], "i4")) * step, attributes),
        bounds=("time side", (hours + np.array([[0, 12], [12, 24]], "i4")) * step),
        t=("time", np.array([1, 2], "i2"), {"scale_factor": scale}),
    )


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
@pytest.mark.parametrize(
    ("second", "dtype"), [("hours since 2020-03-01", "i8"), ("minutes since 2020-03-01 0:30", "f8")]
)
def test_dask_arrays_are_saved_in_the_first_files_units(calendar, second, dtype):
    bounded("day0.nc", "hours since 2020-02-28", 0, calendar)
    bounded("day1.nc", second, 0, calendar, 0.5)
    expected = by_xarray("day*.nc")
    joined = sb.open_dataset("day*.nc", chunks={})
    joined.to_netcdf("saved.nc")
    joined.to_zarr("saved.zarr")
    for saved in [by_xarray("saved.nc"), sb.open_dataset("saved.zarr")]:
        xr.testing.assert_identical(saved, expected)
        assert saved.time.encoding["units"] == "hours since 2020-02-28"
        assert saved.time.encoding["dtype"] == dtype


def test_members_with_the_same_times_in_different_units():
    bounded("run1.nc", "hours since 2020-01-02", 0)
    bounded("run2.nc", "minutes since 2020-01-01", 24)
    expected = by_xarray("run*.nc", combine="nested", concat_dim="run")
    xr.testing.assert_identical(sb.open_dataset("run{run:d}.nc").drop_vars("run"), expected)


def test_a_variable_that_is_packed_differently_is_a_data_array():
    bounded("day0.nc", "hours since 2020-01-01", 0)
    bounded("day1.nc", "hours since 2020-01-02", 0, scale=0.5)
    source = sb.open("day*.nc", driver="netcdf")
    for variable in [source["t"], dataset("day*.nc")["t"]]:
        xr.testing.assert_identical(variable.to_xarray(), by_xarray("day*.nc").t)
        with pytest.raises(sb.InvalidDataError, match=r"day\*\.nc, entry 't'.*packed differently"):
            variable.read()
    with pytest.raises(sb.InvalidArgumentError, match="'lat' is in `drop_variables`"):
        sb.open(day(2, "other.nc"), driver="netcdf", key="lat").to_xarray(drop_variables="lat")
    with pytest.raises(sb.InvalidArgumentError, match=r"day\*\.nc: this is a dataset"):
        _ = source.shape


def test_the_headers_are_read_once(web):
    Path("www/lab").mkdir()
    os.chdir("www/lab")
    for number in range(6):
        units = f"hours since 2020-01-0{number + 1}"
        bounded(f"day{number}.nc", units, 0, scale=number + 1.0, form="NETCDF3_64BIT")
    joined = sb.open("s3://lab/day*.nc", storage_options=web.s3).read()
    # One listing, and each file once but for the first, which detection looks at too.
    assert len(web.log) <= 1 + 6 + 1
    xr.testing.assert_identical(joined, by_xarray("day*.nc"))


def test_an_open_dataset_whose_file_has_changed_is_described_again():
    day(0)
    source = sb.open("day*.nc", driver="netcdf")
    day(0, land=None)
    assert "land" not in source.read()


def test_a_group_that_some_files_lack_is_not_passed_over():
    day(0)
    with netCDF4.Dataset(day(1), "a") as file:
        file.createGroup("extra")
    assert "extra" in dataset("day*.nc")
    with pytest.raises(sb.Error, match=r"day0\.nc.*extra"):
        xr.open_datatree("day*.nc", engine="sourcebook")
