"""Turns NumPy's indices into the engine's slices, and arranges the result as NumPy would."""

from __future__ import annotations

import math
import operator
import sys
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import dtype_from_json, view_as
from ._errors import InvalidIndexError, OutOfRangeError

Item: TypeAlias = int | slice | EllipsisType | NDArray[Any] | None
"""One part of a key. An array holds 64-bit integers, or is a mask."""

# Planning takes about this much memory for each point. Where many points take more than the axes
# that they lie on, those axes are read whole.
_POINT_BYTES = 64
_MANY_POINTS = 1 << 16
_WHOLE = slice(None)


class ArrayIndexer:
    """Indexes one opened array."""

    def __init__(self, engine: _native.Source, threads: int = 0) -> None:
        self._engine = engine
        self._threads = threads
        self._dtype = dtype_from_json(engine.dtype or "")
        self._shape = tuple(length or 0 for length in engine.shape)

    def __call__(self, key: Any) -> Any:
        """What `array[key]` gives."""
        if not self._threads and (found := self._engine.read_basic(key)):
            elements, is_scalar = found
            array = view_as(elements, self._dtype)
            return array[()] if is_scalar else array
        items = _items(key)
        if any(isinstance(item, np.ndarray) for item in items):
            array = self._read_advanced(items)
        else:
            array = self._read(to_indices(items))
        is_scalar = not array.ndim and not any(item is Ellipsis for item in items)
        return array[()] if is_scalar else array

    def read_outer(self, key: Any) -> Any:
        """Each list or mask of the key selects along its own axis."""
        array = self._read(outer_indices(key, self._shape))
        return array if array.ndim else array[()]

    def _read(self, indices: _native.Indices) -> NDArray[Any]:
        part = (None, indices, None, None, None)
        return view_as(self._engine.read(part, "array", self._threads), self._dtype)

    def _read_advanced(self, items: list[Item]) -> NDArray[Any]:
        """Indexes with arrays, which NumPy broadcasts against each other and the integers."""
        axes = _first_axes(items, self._shape)
        arrays = [item for item in items if isinstance(item, np.ndarray)]
        shapes = [(np.count_nonzero(it),) if it.dtype == bool else it.shape for it in arrays]
        try:
            points_shape = np.broadcast_shapes(*shapes)
        except ValueError:
            listed = " ".join(map(str, shapes))
            raise InvalidIndexError(f"index arrays of shapes {listed} do not broadcast") from None
        count = math.prod(points_shape)
        if not count:
            return self._read_nothing(items, axes)
        is_outer = len(arrays) > 1 and math.prod(map(math.prod, shapes)) == count
        if is_outer and all(it.dtype != bool or it.ndim == 1 for it in arrays):
            return self._read_product(items)
        if count >= _MANY_POINTS:
            fits_spanned = count * _POINT_BYTES >= self._spanned_bytes(items, axes)
            point_bytes = self._dtype.itemsize + (0 if fits_spanned else _POINT_BYTES)
            _native.require_slice_memory(min(count * point_bytes, sys.maxsize))
            if fits_spanned:
                return self._read_spanned(items, axes)
        return self._read_points(items, points_shape)

    def _read_nothing(self, items: list[Item], axes: list[int]) -> NDArray[Any]:
        self._check_bounds([item if isinstance(item, int) else None for item in items], axes)
        try:
            # An array without memory tells the shape.
            shape = np.broadcast_to(np.empty((), []), self._shape)[tuple(items)].shape
        except IndexError as error:
            raise OutOfRangeError(str(error)) from None
        return np.empty(shape, self._dtype)

    def _read_product(self, items: list[Item]) -> NDArray[Any]:
        """Reads every combination of the arrays' positions, as `np.ix_` asks for."""
        read: list[Item] = []
        arrange: list[Item] = []
        for item in items:
            if isinstance(item, int | np.ndarray):
                positions = _positions(item)
                read.append(positions.ravel())
                arrange.append(np.arange(positions.size).reshape(positions.shape))
            else:
                read.append(item)
                arrange.append(item if item is Ellipsis else _WHOLE)
        return np.asarray(self._read(to_indices(read))[tuple(arrange)])

    def _spanned_bytes(self, items: list[Item], axes: list[int]) -> int:
        lengths = list(self._shape)
        for item, axis in zip(items, axes, strict=True):
            if isinstance(item, int):
                lengths[axis] = 1
            elif isinstance(item, slice):
                lengths[axis] = len(range(lengths[axis])[item])
        return math.prod(lengths) * self._dtype.itemsize

    def _read_spanned(self, items: list[Item], axes: list[int]) -> NDArray[Any]:
        """Reads the axes of the index arrays whole, and lets NumPy pick from them."""
        self._check_bounds(items, axes)
        read: list[Item] = []
        pick: list[Item] = []
        for item in items:
            if isinstance(item, int):
                read.append(slice(item, item + 1 or None))
                pick.append(0)
            elif isinstance(item, np.ndarray):
                read += [_WHOLE] * _axis_count(item)
                pick.append(item)
            else:
                read.append(item)
                pick.append(item if item is Ellipsis else _WHOLE)
        return np.asarray(self._read(to_indices(read))[tuple(pick)])

    def _read_points(self, items: list[Item], points_shape: tuple[int, ...]) -> NDArray[Any]:
        indices: _native.Indices = []
        # The engine puts the points' axis in the place of their first coordinate.
        engine_place = None
        numpy_place = None
        axes_before = 0
        unnamed_axes = len(self._shape) - sum(map(_axis_count, items))
        for item in items:
            if isinstance(item, int | np.ndarray):
                numpy_place = axes_before if numpy_place is None else numpy_place
            else:
                axes_before += unnamed_axes if item is Ellipsis else 1
            if not isinstance(item, np.ndarray):
                indices.append(item)
            elif item.ndim:
                engine_place = axes_before if engine_place is None else engine_place
                for coordinates in item.nonzero() if item.dtype == bool else [item]:
                    spread = np.broadcast_to(coordinates.astype(np.int64, copy=False), points_shape)
                    indices.append((True, spread.tobytes()))
        array = self._read(indices)
        if engine_place is None:
            # `True` alone indexes no axis.
            array = array[np.newaxis]
        # NumPy puts it first if anything stands between the arrays and integers.
        advanced = [at for at, item in enumerate(items) if isinstance(item, int | np.ndarray)]
        place = (numpy_place or 0) if advanced[-1] - advanced[0] < len(advanced) else 0
        if place != (engine_place or 0):
            array = np.moveaxis(array, engine_place or 0, place)
        return array.reshape(array.shape[:place] + points_shape + array.shape[place + 1 :])

    def _check_bounds(self, items: list[Item], axes: list[int]) -> None:
        for item, axis in zip(items, axes, strict=True):
            if isinstance(item, int) or (isinstance(item, np.ndarray) and item.dtype != bool):
                within_axis(np.asarray(item), axis, self._shape[axis])


def outer_indices(key: Any, shape: tuple[int, ...]) -> _native.Indices:
    """The engine's form of a key in which each list or mask selects along its own axis."""
    items = _items(key)
    _first_axes(items, shape)
    if any(isinstance(item, np.ndarray) and item.ndim != 1 for item in items):
        raise InvalidIndexError("a list or a mask that selects along one axis must have one axis")
    return to_indices(items)


def row_positions(rows: Any, count: int) -> NDArray[np.int64]:
    """The rows that a list or a mask names, counted from the start."""
    item = _item(rows)
    if not isinstance(item, np.ndarray) or item.ndim != 1:
        kind = type(rows).__name__
        raise InvalidIndexError(
            f"rows must be a slice, a flat list of numbers or a mask, not {kind}"
        )
    _first_axes([item], (count,))
    return within_axis(_positions(item), 0, count)


def within_axis(positions: NDArray[np.int64], axis: int, length: int) -> NDArray[np.int64]:
    """The positions counted from the start."""
    outside = positions[(positions < -length) | (positions >= length)]
    if outside.size:
        raise OutOfRangeError(
            f"index {outside[0]} is out of bounds for axis {axis}, which has length {length}"
        )
    return np.where(positions < 0, positions + length, positions)


def to_indices(items: list[Item]) -> _native.Indices:
    """Each array of one axis becomes a list of positions."""
    return [(False, _positions(it).tobytes()) if isinstance(it, np.ndarray) else it for it in items]


def _positions(item: int | NDArray[Any]) -> NDArray[np.int64]:
    array = np.asarray(item)
    return (np.flatnonzero(array) if array.dtype == bool else array).astype(np.int64, copy=False)


def _items(key: Any) -> list[Item]:
    return [_item(part) for part in (key if isinstance(key, tuple) else (key,))]


def _item(part: Any) -> Item:
    if part is None or part is Ellipsis:
        return None if part is None else ...
    try:
        if isinstance(part, slice):
            bounds = (part.start, part.stop, part.step)
            start, stop, step = (None if bound is None else _clipped(bound) for bound in bounds)
            if step == 0:
                raise ValueError("a slice's step cannot be zero")
            return slice(start, stop, step)
        is_number = hasattr(part, "__index__") and not getattr(part, "ndim", 0)
        if is_number and not isinstance(part, bool | np.bool_ | np.ndarray):
            return _clipped(part)
        array = np.asarray(part)
    except (TypeError, ValueError) as error:
        raise InvalidIndexError(str(error)) from None
    if array.dtype == bool:
        return array
    if array.dtype.kind not in "iu" and (array.size or isinstance(part, np.ndarray)):
        raise InvalidIndexError(
            "an index must be an integer, a slice, '...', None, or an array of integers or "
            f"Booleans, not {array.dtype if array.ndim else type(part).__name__}"
        )
    if array.dtype == np.uint64:
        array = np.minimum(array, sys.maxsize)
    return array.astype(np.int64, copy=False) if array.ndim else int(array)


def _clipped(number: Any) -> int:
    """No axis is as long as the largest 64-bit integer, so a larger one means the same."""
    return max(-sys.maxsize, min(operator.index(number), sys.maxsize))


def _axis_count(item: Item) -> int:
    """How many of the array's axes an item other than `...` takes."""
    if isinstance(item, np.ndarray) and item.dtype == bool:
        return item.ndim
    return 0 if item is None or item is Ellipsis else 1


def _first_axes(items: list[Item], shape: tuple[int, ...]) -> list[int]:
    """The axis at which each item starts. It fails unless the items and their masks fit."""
    named = sum(map(_axis_count, items))
    if sum(item is Ellipsis for item in items) > 1:
        raise InvalidIndexError("a key can have only one '...'")
    if named > len(shape):
        raise InvalidIndexError(f"too many indices: the key has {named}, for the shape {shape}")
    axes = []
    axis = 0
    for item in items:
        axes.append(axis)
        if isinstance(item, np.ndarray) and item.dtype == bool:
            expected = shape[axis : axis + item.ndim]
            if item.shape != expected:
                raise InvalidIndexError(
                    f"a mask of shape {item.shape} does not fit axis {axis}, where the shape is "
                    f"{expected}"
                )
        axis += len(shape) - named if item is Ellipsis else _axis_count(item)
    return axes
