"""NumPy's side: types, arrays over the engine's memory, and indexing."""

import json
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import position, row_range
from ._errors import OutOfRangeError

# Reading through a gap of this size is cheaper than another read.
_MAX_GAP_BYTES = 256 << 10
_MAX_RUN_BYTES = 32 << 20

ReadRows = Callable[[range | None], NDArray[Any]]
"""Reads consecutive rows, or everything."""


@lru_cache(64)
def dtype_from_json(text: str) -> np.dtype[Any]:
    def spec(value: Any) -> Any:
        if isinstance(value, dict):
            return {**value, "formats": [spec(item) for item in value["formats"]]}
        return (spec(value[0]), tuple(value[1])) if isinstance(value, list) else value

    dtype: np.dtype[Any] = np.dtype(spec(json.loads(text)))
    return dtype


def dtype_to_json(dtype: np.dtype[Any]) -> object:
    if dtype.subdtype is not None:
        base, shape = dtype.subdtype
        while (inner := base.subdtype) is not None:
            base = inner[0]
            shape = shape + inner[1]
        return [dtype_to_json(base), shape]
    if dtype.names is None or dtype.fields is None:
        return dtype.str
    fields = [dtype.fields[name] for name in dtype.names]
    return {
        "names": dtype.names,
        "formats": [dtype_to_json(field[0]) for field in fields],
        "offsets": [field[1] for field in fields],
        "titles": [field[2] if len(field) > 2 else None for field in fields],
        "itemsize": dtype.itemsize,
    }


def to_numpy(array: _native.Array) -> NDArray[Any]:
    """A writable array over the engine's memory, which it keeps alive."""
    return np.ndarray(array.shape, dtype_from_json(array.dtype), np.asarray(array).data)


def index(read: ReadRows, shape: tuple[int, ...], dtype: np.dtype[Any], key: Any) -> Any:
    """What `array[key]` gives, from only the rows that the key's first part names."""
    parts = key if isinstance(key, tuple) else (key,)
    try:
        # An array of no memory checks the key before anything is read.
        np.broadcast_to(np.empty((), []), shape)[key]
    except (IndexError, TypeError, ValueError) as error:
        raise OutOfRangeError(str(error)) from None
    if not shape or not parts or parts[0] is None or parts[0] is Ellipsis:
        return read(None)[key]
    first = parts[0]
    rest = parts[1:]
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    if isinstance(first, slice):
        rows = row_range(first, shape[0])
        if rows.step == 1 or not rows:
            return read(range(rows.start, rows.stop) if rows else range(0))[:, *rest]
        ascending = np.arange(min(rows[0], rows[-1]), max(rows[0], rows[-1]) + 1, abs(rows.step))
        return _take(read, ascending, row_bytes)[:: 1 if rows.step > 0 else -1, *rest]
    chosen = np.asarray(first)
    if chosen.dtype.kind == "b":
        if chosen.ndim != 1:
            return read(None)[key]
        chosen = np.flatnonzero(chosen)
    elif chosen.ndim == 0:
        row = position(int(chosen), shape[0], "row")
        return read(range(row, row + 1))[0, *rest]
    unique, places = np.unique(chosen.astype(np.intp) % max(shape[0], 1), return_inverse=True)
    return _take(read, unique, row_bytes)[places.reshape(chosen.shape), *rest]


def _take(read: ReadRows, rows: NDArray[np.intp], row_bytes: int) -> NDArray[Any]:
    """Reads ascending rows, those that lie close to each other together."""
    empty = read(range(0))
    taken = np.empty((len(rows), *empty.shape[1:]), empty.dtype)
    far = (np.diff(rows) - 1) * row_bytes > _MAX_GAP_BYTES
    long = np.diff(rows * row_bytes // _MAX_RUN_BYTES) > 0
    filled = 0
    for run in np.split(rows, np.flatnonzero(far | long) + 1) if len(rows) else []:
        taken[filled : filled + len(run)] = read(range(run[0], run[-1] + 1))[run - run[0]]
        filled += len(run)
    return taken
