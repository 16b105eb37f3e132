"""Opened data in the form from which xarray builds a `Dataset`."""

from __future__ import annotations

import json
import warnings
from collections.abc import Container
from typing import Any

import xarray as xr

from . import _native
from ._arrays import dtype_from_json
from ._errors import StorageWarning, printable
from ._metadata import with_floats
from ._pinned import PinnedArray, PinnedDataset
from ._xarray_variables import StoredValues, attributes, dataset_variable, lazy_variable

VALUES = "__values__"
"""The name of the one variable that an array source has."""


class Store:
    """Variables that are not decoded yet. xarray names its Dask arrays after its token."""

    def __init__(self, pinned: PinnedDataset | PinnedArray) -> None:
        self.pinned = pinned
        self.variables: dict[str, xr.Variable] = {}
        self.attrs: dict[str, Any] = {}
        self.encoding: dict[str, Any] = {}

    def __dask_tokenize__(self) -> object:
        return self.pinned.__dask_tokenize__()


def dataset_store(pinned: PinnedDataset, drop_variables: Any) -> Store:
    described = pinned.catalog.dataset()
    source = described["source"]
    is_zarr = described["driver"] == "zarr"
    dropped: Container[str] = (
        [drop_variables] if isinstance(drop_variables, str) else drop_variables or []
    )
    store = Store(pinned)
    store.attrs = attributes(described["attributes"])
    for variable in described["variables"]:
        name = variable["name"]
        if (cause := variable["unreadable"]) is None:
            store.variables[name] = dataset_variable(pinned, variable, is_zarr, source)
        elif name not in dropped:
            message = f"{source}: the variable '{name}' is left out: {cause}"
            warnings.warn(printable(message), StorageWarning, stacklevel=2)
    if not is_zarr:
        unlimited = {name for name, _, is_unlimited in described["dimensions"] if is_unlimited}
        store.encoding["unlimited_dims"] = unlimited
    if source:
        store.encoding["source"] = source
    return store


def array_store(pinned: PinnedArray, source: _native.Source) -> Store:
    shape = tuple(length or 0 for length in source.shape)
    names = source.dims or [""] * len(shape)
    dims = tuple(name or f"dim_{axis}" for axis, name in enumerate(names))
    partitions = map(tuple, json.loads(source.schema())["chunks"])
    preferred = dict(zip(dims, source.stored_chunks or partitions, strict=True))
    values = StoredValues(pinned, VALUES, shape, dtype_from_json(source.dtype or ""))
    attrs = with_floats(*source.metadata())
    store = Store(pinned)
    store.variables[VALUES] = lazy_variable(dims, values, attrs, {"preferred_chunks": preferred})
    return store
