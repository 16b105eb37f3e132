"""Turns what callers write into arrays of a node's type, and refuses to change a value."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import dtype_to_json
from ._errors import Error, InvalidArgumentError, UnsupportedError, WrongTypeError

DType = np.dtype[Any]
Bytes = bytes | NDArray[np.uint8]
# The kinds of value that each kind of type takes.
_TAKES = {
    "b": "biuf",
    "i": "biuf",
    "u": "biuf",
    "f": "biuf",
    "c": "biufc",
    "S": "SU",
    "M": "M",
    "m": "m",
}


def as_dtype(given: Any) -> DType:
    try:
        dtype: DType = np.dtype(given)
    except (TypeError, ValueError, SyntaxError, OverflowError) as error:
        raise WrongTypeError(f"not a dtype: {error}") from None
    return dtype


@lru_cache(64)
def described(dtype: DType) -> str:
    """The type as the engine takes it."""
    if dtype.hasobject or dtype.kind == "T":
        raise UnsupportedError("Python objects cannot be stored; give text a width, as in 'S16'")
    return json.dumps(dtype_to_json(dtype))


def as_array(values: Any) -> NDArray[Any]:
    if type(values) is np.ndarray:
        return values
    if hasattr(values, "mask") and np.ma.is_masked(values):
        raise InvalidArgumentError("masked values cannot be stored; fill them first")
    if hasattr(values, "detach") and hasattr(values, "cpu"):
        # A PyTorch tensor. NumPy has no bfloat16.
        values = values.detach().cpu()
        values = values.float() if "bfloat" in str(values.dtype) else values
    try:
        return np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"not an array: {error}") from None


def raw(array: NDArray[Any]) -> Bytes:
    """The bytes, in C order. Few are copied faster than a view is made."""
    return array.tobytes() if array.nbytes < 4096 else array.ravel().view(np.uint8)


def parts(values: Any) -> tuple[str, tuple[int, ...], Bytes]:
    """An array of its own type, as the engine takes it."""
    array = as_array(values)
    if not array.dtype.isnative or array.dtype.names:
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return described(array.dtype), array.shape, raw(array)


def cast(values: Any, dtype: DType) -> NDArray[Any]:
    """Floats are rounded to the type. Any other value must be kept exactly."""
    array = as_array(values)
    if array.dtype == dtype:
        return array
    if array.size == 0:
        return np.empty(array.shape, dtype)
    if dtype.kind in "iu" and array.dtype.kind == "f" and isinstance(values, list | tuple):
        # NumPy makes floats of a mixed list, which rounds its large integers.
        array = np.array(values, object)
    try:
        with np.errstate(all="ignore"):
            return _cast(array, dtype)
    except Error:
        raise
    except (ArithmeticError, TypeError, ValueError) as error:
        raise InvalidArgumentError(f"a value does not fit {dtype}: {error}") from None


def _cast(array: NDArray[Any], dtype: DType) -> NDArray[Any]:
    kind = array.dtype.kind
    if kind in "OT":
        items = array.ravel().tolist()
        if dtype.kind in "Mm" or (
            dtype.kind in "iu" and all(isinstance(n, int | float) for n in items)
        ):
            return _unchanged(array, array.astype(dtype))
        if dtype.kind == "S" and all(isinstance(item, str | bytes) for item in items):
            items = [item.encode() if isinstance(item, str) else item for item in items]
        elif any(item is None or isinstance(item, str | bytes) for item in items):
            raise WrongTypeError(f"expected {dtype}, found a mix of types, or a missing value")
        array = np.array(items).reshape(array.shape)
    if array.dtype.kind not in _TAKES.get(dtype.kind, ""):
        raise WrongTypeError(f"expected {dtype}, found {array.dtype}")
    if array.dtype.kind == "U":
        array = np.char.encode(array, "utf-8")
    result = array.astype(dtype)
    return result if dtype.kind in "fc" else _unchanged(array, result)


def _unchanged(array: NDArray[Any], result: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "O" and result.dtype.kind in "Mm":
        array = array.astype(result.dtype.kind + "8")
    changed = (result.astype(array.dtype) != array) | (result != array)
    if array.dtype.kind in "Mm":
        changed &= ~np.isnat(array)
    if changed.any():
        raise InvalidArgumentError(
            f"{array[changed][:1].tolist()[0]!r} does not fit {result.dtype}"
        )
    return result


def records(rows: Any, dtype: DType) -> NDArray[Any]:
    """From records, a data frame, a mapping of columns, or one or more tuples or mappings."""
    names = dtype.names or ()
    if isinstance(rows, np.ndarray | np.void) and rows.dtype.names:
        rows = as_array(rows)
        if rows.dtype == dtype:
            return np.atleast_1d(rows)
        return _from_columns({name: rows[name] for name in rows.dtype.names}, dtype)
    if isinstance(rows, Mapping) or hasattr(rows, "columns"):
        return _from_columns({name: rows[name] for name in getattr(rows, "columns", rows)}, dtype)
    if isinstance(rows, tuple) and rows and not (dtype[0].names or dtype[0].shape):
        # No single value is a tuple, so these are rows.
        rows = list(rows) if isinstance(rows[0], tuple) else rows
    try:
        is_one = isinstance(rows, tuple) or np.isscalar(
            rows[0] if isinstance(rows, list) and rows else []
        )
        rows = [_in_order(row, names) for row in ([rows] if is_one else rows)]
    except TypeError as error:
        raise WrongTypeError(f"expected rows: {error}") from None
    result = np.zeros(len(rows), dtype)
    for name, column in zip(names, zip(*rows, strict=True), strict=False):
        _fill(result, name, list(column))
    return result


def _in_order(row: Any, names: tuple[str, ...]) -> Any:
    if isinstance(row, Mapping) or (isinstance(row, np.void) and row.dtype.names):
        _require_names(list(row) if isinstance(row, Mapping) else row.dtype.names, names)
        return [row[name] for name in names]
    if isinstance(row, str | bytes) or len(row) != len(names):
        raise InvalidArgumentError(f"a row has the values {', '.join(names)}; found {row!r:.80}")
    return row


def _require_names(found: Any, names: tuple[str, ...]) -> None:
    if set(found) != set(names):
        given = ", ".join(map(str, found))
        raise InvalidArgumentError(f"expected the columns {', '.join(names)}, found {given}")


def _from_columns(columns: dict[str, Any], dtype: DType) -> NDArray[Any]:
    names = dtype.names or ()
    _require_names(columns, names)
    first = columns[names[0]]
    is_nested_row = dtype[0].names and isinstance(first, tuple | Mapping)
    if is_nested_row or (not dtype[0].names and as_array(first).ndim == dtype[0].ndim):
        columns = {name: [value] for name, value in columns.items()}
    elif isinstance(first, np.ndarray) and first.ndim == 0:
        columns = {name: value[None] for name, value in columns.items()}
    result = np.zeros(len(columns[names[0]]), dtype)
    for name in names:
        _fill(result, name, columns[name])
    return result


def _fill(result: NDArray[Any], name: str, column: Any) -> None:
    target = result[name]
    try:
        if target.dtype.kind == "S" and isinstance(column, list) and target.ndim == 1:
            # NumPy would turn the numbers in a mixed list into text.
            column = np.array(column, object)
        values = records(column, target.dtype) if target.dtype.names else cast(column, target.dtype)
        if values.shape != target.shape:
            raise InvalidArgumentError(f"expected the shape {target.shape}, found {values.shape}")
    except Error as error:
        raise type(error)(f"column '{name}': {error.args[0]}") from None
    target[...] = values
