"""NumPy's side: types, and arrays over the engine's memory."""

import json
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native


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
    return view_as(array, dtype_from_json(array.dtype))


def view_as(array: _native.Array, dtype: np.dtype[Any]) -> NDArray[Any]:
    """As `to_numpy`, for a caller that knows the type."""
    # NumPy's stubs know the buffer protocol only from Python 3.12 on.
    buffer: Any = array
    return np.ndarray(array.shape, dtype, buffer)
