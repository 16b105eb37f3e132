"""From a configuration to xarray's objects. xarray is imported on use."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _native, _registry
from ._arguments import Path, to_json
from ._errors import InvalidArgumentError, own_errors
from ._extras import require
from ._recipe import Configured
from ._xarray_options import FOR_XARRAY, for_driver, for_xarray

if TYPE_CHECKING:
    import xarray as xr


@own_errors
def open_dataset(
    path: Path | Sequence[Path] | None = None, driver: str | None = None, **args: Any
) -> xr.Dataset:
    """Opens a Zarr store or netCDF files as a lazy, decoded `xarray.Dataset`.

    A glob, a list or a `{field}` pattern joins the files. The driver is `zarr` or `netcdf`, and is
    detected when left out. Other keywords are its arguments, which include those of
    `xarray.open_dataset`.
    """
    require("xarray", "xarray")
    given = for_driver(args if path is None else {"path": path, **args}) | FOR_XARRAY
    catalog = _registry.BUILT_IN.open_dataset(to_json({"driver": driver, "args": given}))
    return to_dataset(catalog, for_xarray(args))


def stated_options(config_json: str) -> dict[str, Any]:
    """The keywords for xarray among a configuration's arguments."""
    return for_xarray(json.loads(config_json)["args"])


def without_dask(config_json: str, options: dict[str, Any]) -> dict[str, Any]:
    """As in intake-xarray, an entry's own `chunks` are only for `to_dask`."""
    return {**stated_options(config_json), "chunks": None, **for_xarray(options)}


def open_for_xarray(config_json: str, options: dict[str, Any]) -> _native.Catalog:
    """The dataset of a configuration, with further arguments."""
    return _registry.BUILT_IN.open_dataset(with_options(config_json, options))


def for_xarray_from(catalog: _native.Catalog, options: dict[str, Any]) -> _native.Catalog:
    """As `open_for_xarray`, with the headers that an open dataset has read, if they are enough."""
    return catalog.with_args(to_json(for_driver(options) | FOR_XARRAY))


def with_options(config_json: str, options: dict[str, Any]) -> str:
    return _native.configure(config_json, to_json(for_driver(options) | FOR_XARRAY))


def to_dataset(catalog: _native.Catalog, options: dict[str, Any]) -> xr.Dataset:
    require("xarray", "xarray")
    from . import _xarray

    return _xarray.to_dataset(catalog, options)


def to_data_array(configured: Configured, source: _native.Source, chunks: Any) -> xr.DataArray:
    """An array source's values, with its axes' names and its metadata."""
    if source.container != "ndarray":
        raise InvalidArgumentError("to_xarray takes an array or a dataset, and this is a table")
    require("xarray", "xarray")
    from . import _xarray

    key = str(json.loads(configured.config_json)["args"].get("key") or "")
    name = key.rstrip("/").rpartition("/")[2] or None
    return _xarray.to_data_array(configured, source, name, {"chunks": chunks})
