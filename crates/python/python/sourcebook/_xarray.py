"""The xarray back end, and what `to_xarray` does with it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint
from xarray.conventions import decode_cf_variables

from . import _native, _registry
from ._arguments import to_json
from ._errors import InvalidDataError, WrongTypeError
from ._pinned import PinnedArray, PinnedDataset
from ._recipe import Configured
from ._xarray_options import DECODING, FOR_XARRAY, for_driver
from ._xarray_stores import VALUES, Store, array_store, dataset_store

_MAX_GROUP_DEPTH = 64


class SourcebookBackend(BackendEntrypoint):
    """`engine="sourcebook"`. Keywords other than xarray's own are the driver's arguments."""

    description = (
        "Open netCDF files and Zarr stores with Sourcebook, on all cores and without a lock"
    )
    open_dataset_parameters = ("filename_or_obj", *DECODING)
    supports_groups = True

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Installing Sourcebook must not change the engine that xarray chooses for a file."""
        return False

    def open_dataset(self, filename_or_obj: Any, **options: Any) -> xr.Dataset:
        if isinstance(filename_or_obj, Store):
            return _decoded(filename_or_obj, options)
        return _group(_open(filename_or_obj, options), options)

    def open_groups_as_dict(self, filename_or_obj: Any, **options: Any) -> dict[str, xr.Dataset]:
        groups = {}
        for names, catalog in _walk(_open(filename_or_obj, options), ()):
            # As in xarray's engines, paths are relative if the tree starts at a group.
            path = "/".join(names)
            groups[path or "." if options.get("group") else f"/{path}"] = _group(catalog, options)
        return groups

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xr.DataTree:
        groups = self.open_groups_as_dict(filename_or_obj, **options)
        tree = xr.DataTree.from_dict(groups)
        for path, dataset in groups.items():
            tree[path].set_close(dataset.close)
        return tree


def to_dataset(catalog: _native.Catalog, options: dict[str, Any]) -> xr.Dataset:
    """`options` are keywords of `xarray.open_dataset`."""
    options = dict(options)
    # Catalogs keep the keyword that xarray has deprecated.
    if isinstance(options.get("use_cftime"), bool) and options.get("decode_times", True) is True:
        options["decode_times"] = xr.coders.CFDatetimeCoder(options.pop("use_cftime"))
    return _through_xarray(
        dataset_store(PinnedDataset(catalog), options.get("drop_variables")), options
    )


def to_data_array(
    configured: Configured, source: _native.Source, name: str | None, options: dict[str, Any]
) -> xr.DataArray:
    """The values that the source reads, which xarray does not decode."""
    store = array_store(PinnedArray(configured, source), source)
    array = _through_xarray(store, {"decode_cf": False, **options})[VALUES]
    array.name = name
    return array


def _through_xarray(store: Any, options: dict[str, Any]) -> xr.Dataset:
    """xarray adds the indexes, the cache and the Dask chunks."""
    return xr.open_dataset(store, engine=SourcebookBackend, **options)


def _open(path: Any, options: dict[str, Any]) -> _native.Catalog:
    if not isinstance(path, str | os.PathLike | list | tuple):
        kind = type(path).__name__
        raise WrongTypeError(f"engine='sourcebook' takes a path, a URL or a list, not {kind}")
    args = for_driver(options) | FOR_XARRAY
    config = {"driver": args.pop("driver", None), "args": {"path": path, **args}}
    return _registry.BUILT_IN.open_dataset(to_json(config))


def _walk(
    catalog: _native.Catalog, names: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], _native.Catalog]]:
    if len(names) > _MAX_GROUP_DEPTH:
        raise InvalidDataError(
            f"groups nest more than {_MAX_GROUP_DEPTH} deep below '{names[0]}'; "
            "one probably holds itself"
        )
    yield names, catalog
    for name in catalog.groups():
        child = _registry.BUILT_IN.open_dataset(catalog.configure(name, "{}"))
        yield from _walk(child, (*names, name))


def _group(catalog: _native.Catalog, options: dict[str, Any]) -> xr.Dataset:
    return _decoded(dataset_store(PinnedDataset(catalog), options.get("drop_variables")), options)


def _decoded(store: Store, options: dict[str, Any]) -> xr.Dataset:
    decoding = {name: options[name] for name in DECODING if name in options}
    variables, attrs, coordinate_names = decode_cf_variables(
        store.variables, store.attrs, **decoding
    )
    for name, variable in variables.items():
        _restore_units(variable, store.variables[name].dtype.kind == "M")
    coordinates = {
        name: variable
        for name, variable in variables.items()
        if name in coordinate_names or variable.dims == (name,)
    }
    data = {name: variable for name, variable in variables.items() if name not in coordinates}
    # xarray builds the indexes afterwards, unless the user wants none.
    dataset = xr.Dataset(data, xr.Coordinates(coordinates, indexes={}), attrs)
    dataset.encoding = store.encoding
    dataset.set_close(store.pinned.close)
    return dataset


def _restore_units(variable: xr.Variable, came_as_dates: bool) -> None:
    """Leaves the times of joined files with the first file's units, and only in the encoding."""
    if (units := variable.encoding.pop("stored_units", None)) and "units" in variable.encoding:
        variable.encoding["units"] = units
    if came_as_dates and "units" in variable.encoding:
        # xarray hands a time's units on to its bounds, even if those are dates already.
        variable.attrs.pop("units", None)
        variable.attrs.pop("calendar", None)
