from __future__ import annotations

import sys
from functools import cache, cached_property
from typing import Any, NoReturn, SupportsIndex

from .. import _native
from .._arguments import whole_number
from .._errors import UnsupportedError, WrongTypeError, printable
from .._extras import require


class Device:
    """An OpenCL device with a context, a queue and a pool, from `devices` or `Device.from_queue`.

    `kind` is `gpu`, `accelerator`, `cpu` or `other`. `memory` and `max_buffer_size` are in bytes.
    """

    def __init__(self, native: _native.Device) -> None:
        self._native = native
        self.name, self.kind, self.memory, self.max_buffer_size, self.platform = native.facts()
        self.pool = Pool(native)

    @staticmethod
    def from_queue(queue: Any) -> Device:
        """The device of your `pyopencl.CommandQueue`, whose context and queue its buffers use."""
        if not _is_queue(queue):
            raise WrongTypeError(f"expected a pyopencl.CommandQueue, not {type(queue).__name__}")
        return Device(_native.Device.from_queue(queue))

    @cached_property
    def queue(self) -> Any:
        """The `pyopencl.CommandQueue` on which kernels are in order with the buffers' transfers."""
        return require("pyopencl", "opencl").CommandQueue.from_int_ptr(self._native.queue())

    @property
    def context(self) -> Any:
        """The `pyopencl.Context` to build programs in."""
        return self.queue.context

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and self._native == other._native

    def __hash__(self) -> int:
        return hash(self._native)

    def __reduce__(self) -> NoReturn:
        raise WrongTypeError("a device belongs to its process, and cannot be pickled or copied")

    def __str__(self) -> str:
        return printable(self.name)

    def __repr__(self) -> str:
        return f"<sourcebook.device.Device {self}, {self.kind}, {self.memory / 2**30:.1f} GiB>"


class Pool:
    """A device's store of freed memory, which later buffers take instead of asking the driver."""

    def __init__(self, device: _native.Device) -> None:
        self._device = device

    @property
    def in_use(self) -> int:
        """The bytes that buffers hold."""
        return self._device.usage()[0]

    @property
    def idle(self) -> int:
        """The freed bytes that the pool keeps."""
        return self._device.usage()[1]

    @property
    def allocations(self) -> int:
        """How many times the driver was asked for memory."""
        return self._device.usage()[2]

    @property
    def reuses(self) -> int:
        """How many times idle memory was taken instead."""
        return self._device.usage()[3]

    @property
    def cap(self) -> int:
        """The most idle bytes that the pool keeps. Setting it releases the oldest ones past it."""
        return self._device.usage()[4]

    @cap.setter
    def cap(self, nbytes: SupportsIndex) -> None:
        self._device.set_cap(whole_number(nbytes, "cap"))

    def clear(self) -> None:
        """Gives all idle memory back to the driver."""
        self._device.clear()

    def __repr__(self) -> str:
        return f"<sourcebook.device.Pool in_use={self.in_use}, idle={self.idle}, cap={self.cap}>"


@cache
def _found() -> tuple[list[Device], str | None]:
    found, why = _native.Device.all()
    return [Device(native) for native in found], why


def devices() -> list[Device]:
    """Every OpenCL device, with GPUs first and CPUs last. If there is none, `hint` says why."""
    return list(_found()[0])


def hint() -> str | None:
    """Why `devices` is empty or lacks a device, and what to do about it."""
    return _found()[1]


def default_device() -> Device:
    """The first of `devices`, or an error with the `hint`."""
    if not (found := devices()):
        raise UnsupportedError(hint())
    return found[0]


def as_device(device: Any) -> Device:
    if isinstance(device, Device):
        return device
    if _is_queue(device):
        return Device.from_queue(device)
    found = type(device).__name__
    raise WrongTypeError(f"expected one of devices() or a pyopencl.CommandQueue, not {found}")


def _is_queue(value: object) -> bool:
    pyopencl = sys.modules.get("pyopencl")
    return pyopencl is not None and isinstance(value, pyopencl.CommandQueue)
