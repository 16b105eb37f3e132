"""Stored arrays as xarray's lazy variables, which xarray then decodes."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from . import _native
from ._arrays import dtype_from_json, to_numpy
from ._indexing import to_indices
from ._metadata import with_floats
from ._pinned import PinnedArray, PinnedDataset


class StoredValues(BackendArray):
    """An array that reads only what an outer index touches, without a lock."""

    __slots__ = ("_name", "_pinned", "dtype", "shape")

    def __init__(
        self,
        pinned: PinnedDataset | PinnedArray,
        name: str,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
    ) -> None:
        self._pinned = pinned
        self._name = name
        self.shape = shape
        self.dtype = dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        stored = self._pinned.read(self._name, to_indices(list(key)))
        # Text of variable length arrives with a fixed width.
        return to_numpy(stored).astype(self.dtype, copy=False)


def lazy_variable(
    dims: tuple[str, ...], values: StoredValues, attrs: dict[str, Any], encoding: dict[str, Any]
) -> xr.Variable:
    return xr.Variable(dims, indexing.LazilyIndexedArray(values), attrs, encoding)


def dataset_variable(
    pinned: PinnedDataset, described: _native.Variable, is_zarr: bool, source: str | None
) -> xr.Variable:
    """A variable as xarray's `zarr` or `netcdf4` engine hands it to the decoders."""
    name = described["name"]
    shape = tuple(described["shape"])
    dims = tuple(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(described["dims"]))
    attrs = attributes(described["attributes"])
    encoding = {key: _as_tuples(value) for key, value in json.loads(described["encoding"]).items()}
    dtype = _take_dtype(described["dtype"], encoding, is_zarr)
    if (chunk_shape := described["stored_chunks"] or encoding.get("chunks")) is not None:
        encoding.setdefault("preferred_chunks", dict(zip(dims, chunk_shape, strict=True)))
    if not is_zarr:
        if "least_significant_digit" in attrs:
            encoding["least_significant_digit"] = attrs.pop("least_significant_digit")
        if source:
            encoding["source"] = source
        encoding["original_shape"] = shape
    return lazy_variable(dims, StoredValues(pinned, name, shape, dtype), attrs, encoding)


def attributes(stored: _native.Attributes) -> dict[str, Any]:
    return {name: _attribute(value) for name, value in stored}


def _attribute(value: _native.Attribute) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, _native.Array):
        return to_numpy(value)[()]
    text, non_finite = value
    pointers = [f"/value{pointer}" for pointer in non_finite]
    return with_floats(f'{{"value": {text}}}', pointers)["value"]


def _take_dtype(stored: str | None, encoding: dict[str, Any], is_zarr: bool) -> np.dtype[Any]:
    """The type of the values. What the encoding says of it is rewritten in xarray's form."""
    if stored is not None:
        dtype = dtype_from_json(stored)
        if "enum" in encoding:
            members = {"enum": encoding.pop("enum"), "enum_name": encoding.pop("enum_name")}
            encoding["dtype"] = np.dtype(dtype, metadata=members)
        elif dtype.kind in "Mm" and "dtype" in encoding:
            encoding["dtype"] = np.dtype(encoding["dtype"])
        return dtype
    if encoding.pop("dtype", None) == "bytes":
        return np.dtype(object)
    if is_zarr and hasattr(np.dtypes, "StringDType"):
        encoding["dtype"] = text = np.dtype(np.dtypes.StringDType())
        return text
    encoding["dtype"] = str
    return np.dtype(object, metadata={"element_type": str})


def _as_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_tuples(item) for key, item in value.items()}
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
