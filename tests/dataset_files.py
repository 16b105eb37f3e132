"""Files for the tests of joining and decoding, and what xarray makes of them."""

import warnings

import netCDF4
import numpy as np
import xarray as xr

import sourcebook as sb

ONCE = {"data_vars": None, "coords": "different", "compat": "equals", "join": "exact"}
"""The settings with which `open_mfdataset` keeps static variables once, and compares them."""


def write(path, form="NETCDF4", **variables):
    """Stores each `(dims, values, attributes)` as it is, without packing it."""
    with netCDF4.Dataset(path, "w", format=form) as file:
        for name, (dims, values, *rest) in variables.items():
            values = np.asarray(values)
            attributes = dict(*rest)
            for dim, length in zip(dims.split(), values.shape, strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, length)
            fill = attributes.pop("_FillValue", None)
            dtype = str if values.dtype.kind == "U" else values.dtype
            variable = file.createVariable(name, dtype, dims.split(), fill_value=fill)
            variable.set_auto_maskandscale(False)
            variable[...] = values
            variable.setncatts(attributes)
    return path


def day(number, path=None, **changed):
    """Two times of one day, a variable along them and a static one."""
    variables = {
        "time": ("time", [24 * number, 24 * number + 12], {"units": "hours since 2020-01-01"}),
        "lat": ("lat", [10.0, 20.0, 30.0]),
        "t": ("time lat", np.arange(6, dtype="i2").reshape(2, 3) + 10 * number),
        "land": ("lat", [0, 1, 1]),
    } | changed
    kept = {name: variable for name, variable in variables.items() if variable}
    return write(path or f"day{number}.nc", **kept)


def variable(path, key, **args):
    return sb.open(path, driver="netcdf", key=key, **args)


def dataset(path, driver="netcdf", **args):
    return sb.open_catalog(path, driver=driver, **args)


def by_xarray(path, **options):
    with warnings.catch_warnings(action="ignore"):
        if isinstance(path, str) and "*" not in path:
            return xr.load_dataset(path, **options)
        with xr.open_mfdataset(path, **ONCE | options) as opened:
            return opened.load()


def assert_equal(found, expected):
    expected = np.asarray(expected)
    if expected.dtype.kind in "OT":
        expected = np.array(expected.tolist(), str)
    np.testing.assert_array_equal(found, expected, strict=True)


def assert_joins_like_xarray(path, driver="netcdf", **options):
    """With `decode`, and through xarray."""
    expected = by_xarray(path, **options)
    found = dataset(path, driver, decode=True, **options)
    assert sorted(found) == sorted(expected.variables)
    for name, theirs in expected.variables.items():
        assert tuple(found[name].dims or ()) == theirs.dims, name
        assert_equal(found[name].read(), theirs.values)
    xr.testing.assert_identical(sb.open_dataset(path, **options).compute(), expected)
    return found, expected
