"""NumPy arrays as the bytes that a device holds: packed, in C order and native byte order."""

from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _casting
from .._arguments import one_or_several, whole_number
from .._errors import WrongTypeError

Shape: TypeAlias = SupportsIndex | Iterable[SupportsIndex]


def as_array(data: Any) -> NDArray[Any]:
    if type(data) is not np.ndarray:
        if isinstance(data, np.ma.MaskedArray) and data.count() < data.size:
            raise WrongTypeError("a device has no masked values; fill them first")
        try:
            data = np.frombuffer(data, np.uint8) if type(data) is bytes else np.asarray(data)
        except (TypeError, ValueError) as error:
            raise WrongTypeError(f"expected an array: {error}") from None
    array: NDArray[Any] = data
    as_dtype(array.dtype)
    return array


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    checked = _casting.as_dtype(dtype)
    if checked.hasobject:
        raise WrongTypeError(f"a device cannot hold Python objects, as the type {checked} does")
    return checked


def as_shape(shape: Shape) -> tuple[int, ...]:
    return tuple(whole_number(length, "the length of an axis") for length in one_or_several(shape))


def is_packed(array: NDArray[Any]) -> bool:
    return array.flags.c_contiguous and array.dtype.isnative


def packed(array: NDArray[Any]) -> NDArray[Any]:
    return array if is_packed(array) else array.astype(array.dtype.newbyteorder("="), order="C")


def bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A packed array's own memory."""
    return array.ravel().view(np.uint8) if array.nbytes else np.empty(0, np.uint8)
