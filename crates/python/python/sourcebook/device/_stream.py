from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arguments import Columns, column_names
from .._arrays import dtype_from_json
from .._errors import InvalidArgumentError, UnknownNameError, WrongTypeError, printable
from .._source import Source
from ._buffer import DeviceArray
from ._device import Device, as_device, default_device
from ._host import as_array, bytes_of, packed


class DeviceTable(Mapping[str, DeviceArray]):
    """One partition of a table: each column's name, and its array on the device."""

    def __init__(self, columns: dict[str, DeviceArray]) -> None:
        self._columns = columns

    @property
    def shape(self) -> tuple[int]:
        """The number of rows, as the shape of what `numpy` gives."""
        return (next(iter(self.values())).shape[0],)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The record type of what `numpy` gives."""
        return np.dtype([(name, array.dtype, array.shape[1:]) for name, array in self.items()])

    def numpy(self) -> NDArray[Any]:
        """Reads the columns back as one array of records."""
        records = np.empty(self.shape, self.dtype)
        for name, array in zip(records.dtype.names or (), self.values(), strict=True):
            array.numpy(out=records[name])
        return records

    def free(self) -> None:
        """Returns every column's memory to the pool."""
        for array in self.values():
            array.free()

    def __getitem__(self, name: str) -> DeviceArray:
        if not isinstance(name, str) or name not in self._columns:
            raise UnknownNameError(f"unknown column {name!r} (valid: {', '.join(self)})")
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return printable(f"<sourcebook.device.DeviceTable {self.shape[0]} rows of {list(self)}>")


def to_device(
    data: Source | Iterable[Any], device: Device | None = None, *, columns: Columns = None
) -> Iterator[Any]:
    """Streams a source's partitions, or any iterable's items, into buffers from the device's pool.

    An item is an array, or a tuple, list or dict of arrays, and keeps that form. One is read while
    the one before it is sent. The device is `default_device()` unless one is given.
    """
    target = default_device() if device is None else as_device(device)
    if isinstance(data, Source):
        return _partitions(target._native.stream(data._engine, column_names(columns)), target)
    if columns is not None:
        raise InvalidArgumentError("columns can be chosen only from a source")
    if isinstance(data, np.ndarray) or not isinstance(data, Iterable):
        found = type(data).__name__
        raise WrongTypeError(f"expected a source or an iterable of arrays, not {found}")
    return _items(iter(data), target)


def _partitions(parts: _native.DeviceParts, device: Device) -> Iterator[DeviceArray | DeviceTable]:
    def wrap(part: tuple[list[Any], list[str]]) -> DeviceArray | DeviceTable:
        typed, names = part
        arrays = [
            DeviceArray(device, buffer, tuple(shape), dtype_from_json(dtype))
            for buffer, dtype, shape in typed
        ]
        return DeviceTable(dict(zip(names, arrays, strict=True))) if names else arrays[0]

    # Unlike a loop's variable, this keeps no part from the pool once the caller has dropped it.
    yield from map(wrap, parts)


def _items(items: Iterator[Any], device: Device) -> Iterator[Any]:
    uploader = _native.Uploader(device._native)
    sent = []
    try:
        for item in items:
            sent.append(_send(item, uploader, device))
            if len(sent) > 1:
                yield sent.pop(0)
    except Exception:
        # An error waits its turn, behind the item that was read whole.
        yield from sent
        raise
    yield from sent


def _send(item: Any, uploader: _native.Uploader, device: Device) -> Any:
    if isinstance(item, Mapping):
        return {key: _send(value, uploader, device) for key, value in item.items()}
    if isinstance(item, tuple | list) and not all(map(np.isscalar, item)):
        arrays = [_send(value, uploader, device) for value in item]
        return arrays if isinstance(item, list) else tuple(arrays)
    array = packed(as_array(item))
    return DeviceArray(device, uploader.send(bytes_of(array)), array.shape, array.dtype)
