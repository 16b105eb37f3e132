"""The nodes of an HDF5 file that is open to write."""

import itertools
import math
from functools import cached_property
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import position, row_range, text, whole_number
from ._arrays import dtype_from_json, to_numpy
from ._attributes import Attributes
from ._casting import DType, cast, raw, records
from ._errors import (
    Error,
    InvalidArgumentError,
    OutOfRangeError,
    WrongTypeError,
    own_errors,
    printable,
)

# A value that is repeated over a large slice is spelled out this much at a time.
_PIECE_BYTES = 64 << 20


class Node:
    """A group or a dataset."""

    def __init__(self, native: _native.Hdf5Node) -> None:
        self._native = native

    @property
    def path(self) -> str:
        return self._native.path

    @property
    def title(self) -> str:
        return self._native.title()

    @title.setter
    def title(self, title: str) -> None:
        self._native.set_text("TITLE", text(title, "the title"))

    @property
    def attrs(self) -> Attributes:
        """Its attributes, as a mapping."""
        return Attributes(self._native)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {printable(self.path)}>"


class Group(Node):
    """Holds other nodes."""


class Leaf(Node):
    """A node with values. `sb.open(file, key=node.path)` reads them, even while it is written."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape())

    @cached_property
    def dtype(self) -> DType:
        """The type of the values. Text is stored as UTF-8, and so shows as bytes."""
        return dtype_from_json(self._native.dtype())

    def __len__(self) -> int:
        return (*self.shape, 1)[0]

    def __bool__(self) -> bool:
        return True

    def _cast(self, values: Any) -> NDArray[Any]:
        dtype = self.dtype
        try:
            return records(values, dtype) if dtype.names else cast(values, dtype)
        except Error as error:
            raise type(error)(f"node {self.path}: {error.args[0]}") from None

    def _append(self, values: Any) -> None:
        if type(values) is not np.ndarray or values.dtype != self.dtype:
            values = self._cast(values)
        self._native.append(values.shape, raw(values))


class Array(Leaf):
    """An array that was written whole."""


class CArray(Leaf):
    """An array of fixed shape. Write to it with integers, slices and `...`, as in NumPy."""

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape())

    def __setitem__(self, key: Any, values: Any) -> None:
        if type(key) is slice and type(values) is np.ndarray and values.dtype == self.dtype:
            # Whole rows of the right type, which is the common case.
            rows = _rows(key, self.shape[0])
            shape = values.shape
            if rows.step == 1 and rows and shape == (len(rows), *self.shape[1:]):
                return self._native.write([rows.start] + [0] * (len(shape) - 1), shape, raw(values))
        axes, kept = _axes(key, self.shape)
        array = self._cast(values)
        if array.shape != kept:
            try:
                extra = max(array.ndim - len(kept), 0)
                array = np.broadcast_to(array.reshape(array.shape[extra:]), kept)
            except ValueError:
                raise InvalidArgumentError(
                    f"values of shape {array.shape} do not fit a slice of shape {kept}"
                ) from None
        if array.size == 0:
            return
        array = array.reshape([len(axis) for axis in axes])
        if array.nbytes <= _PIECE_BYTES and all(axis.step == 1 for axis in axes):
            return self._native.write([axis.start for axis in axes], array.shape, raw(array))
        steps = [len(axis) if axis.step == 1 else 1 for axis in axes]
        steps[0] = min(steps[0], max(_PIECE_BYTES // (math.prod(steps[1:]) * array.itemsize), 1))
        for starts in itertools.product(*map(range, itertools.repeat(0), array.shape, steps)):
            piece = array[
                tuple(slice(at, at + step) for at, step in zip(starts, steps, strict=True))
            ]
            origin = [axis[at] for axis, at in zip(axes, starts, strict=True)]
            self._native.write(origin, piece.shape, raw(piece))


def _rows(key: slice, length: int) -> range:
    try:
        return range(length)[key]
    except (TypeError, ValueError):
        return row_range(key, length)


def _axes(key: Any, shape: tuple[int, ...]) -> tuple[list[range], tuple[int, ...]]:
    """What a key takes from each axis, and the shape that NumPy would give it."""
    parts = list(key) if isinstance(key, tuple) else [key]
    at = next((at for at, part in enumerate(parts) if part is Ellipsis), len(parts))
    given = parts[:at] + parts[at + 1 :]
    if len(given) > len(shape):
        raise OutOfRangeError(f"{len(given)} indexes are too many for the shape {shape}")
    given[at:at] = [slice(None)] * (len(shape) - len(given))
    axes = []
    kept = []
    for part, length in zip(given, shape, strict=True):
        if isinstance(part, slice):
            axes.append(_rows(part, length))
            kept.append(len(axes[-1]))
        elif isinstance(part, bool):
            raise WrongTypeError("an index must be an integer or a slice, not bool")
        else:
            start = position(part, length, "index")
            axes.append(range(start, start + 1))
    return axes, tuple(kept)


class EArray(Leaf):
    """An array that grows along one axis."""

    def append(self, values: Any) -> None:
        """Appends all or nothing. Values without the growing axis are one row."""
        if not self._native.append_plain(values):
            self._append(values)


class VLArray(Leaf):
    """A list of rows of any length."""

    def append(self, row: Any) -> None:
        """Appends one row: a sequence, or a string if the type is `bytes` or `str`."""
        if self._native.append_plain(row):
            return
        if self.dtype.itemsize:
            return self._append(np.atleast_1d(self._cast(row)))
        if self.dtype.kind == "U":
            points = np.frombuffer(text(row, "a row").encode("utf-32-le"), "<u4").astype("=u4")
            return self._native.append(points.shape, raw(points))
        stored = text(row, "a row").encode() if isinstance(row, str) else row
        if not isinstance(stored, bytes | bytearray):
            raise WrongTypeError(f"a row must be bytes, not {type(row).__name__}")
        self._native.append([len(stored)], stored)


class Table(Leaf):
    """A list of records."""

    def append(self, rows: Any) -> None:
        """Appends all or nothing. When it returns, the rows survive a kill.

        One row is a tuple or a dict. Several are a list of those, a record array, a dict of
        columns, a data frame or an Arrow table. Named columns go by name. A float is rounded to its
        column, and any other value that does not fit is an error.
        """
        if self._native.append_plain(rows):
            return
        if type(rows) is not np.ndarray and hasattr(rows, "__arrow_c_stream__"):
            return self._append_frame(rows)
        self._append(rows)

    @own_errors
    def _append_frame(self, rows: Any) -> None:
        if hasattr(rows, "iloc") and rows.ndim == 1:
            raise WrongTypeError("expected rows, found a Series; `to_dict()` makes one row of it")
        if not hasattr(rows, "iloc"):
            try:
                return self._native.append_arrow(rows)
            except InvalidArgumentError:
                if not hasattr(rows, "columns"):
                    raise
        # The types differ from the columns', so each value is checked.
        self._append({name: rows[name] for name in getattr(rows, "column_names", rows.columns)})

    def create_index(self, column: str) -> None:
        """Writes a full index for PyTables' queries, in place of any other of that column.

        The next append marks it dirty, until this is called again.
        """
        self._native.create_index(text(column, "the column"))

    def truncate(self, rows: SupportsIndex) -> None:
        """Keeps only the first rows."""
        self._native.truncate(whole_number(rows, "rows"))

    def read(self, rows: slice = slice(None)) -> NDArray[Any]:
        """Reads rows back, as records."""
        wanted = row_range(rows, len(self))
        start, end = (
            (min(wanted[0], wanted[-1]), max(wanted[0], wanted[-1]) + 1) if wanted else (0, 0)
        )
        return to_numpy(self._native.read(start, end))[:: wanted.step]


def wrap(native: _native.Hdf5Node) -> Node:
    kinds = {kind.__name__: kind for kind in (Group, Array, CArray, EArray, VLArray, Table)}
    return kinds[native.kind](native)
