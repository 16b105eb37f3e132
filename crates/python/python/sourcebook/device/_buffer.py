from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from typing import Any, NoReturn, Self, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _native
from .._arguments import whole_number
from .._errors import InvalidArgumentError, WrongTypeError, printable
from .._extras import require
from ._device import Device, as_device
from ._host import Shape, as_array, as_dtype, as_shape, bytes_of, is_packed, packed


class Buffer:
    """A number of bytes on a device, or on the device of a `pyopencl.CommandQueue` of yours.

    It takes memory from the device's pool on first use, and reads as zeros until it is set.
    `on_initialize` is called with the buffer each time it takes memory.
    """

    def __init__(
        self,
        device: Device,
        nbytes: SupportsIndex,
        on_initialize: Callable[[Buffer], object] | None = None,
    ) -> None:
        if on_initialize is not None and not callable(on_initialize):
            raise WrongTypeError("on_initialize must be a function of the buffer")
        self._device = as_device(device)
        self._on_initialize = on_initialize
        # The collector cannot see into the engine, so that holds neither us nor the callback.
        hook = None if on_initialize is None else _weakly(self._initialize)
        self._native = _native.Buffer(self._device._native, whole_number(nbytes, "nbytes"), hook)

    @staticmethod
    def live_count() -> int:
        """How many buffers exist in this process, with or without memory."""
        return _native.Buffer.live_count()

    @property
    def device(self) -> Device:
        return self._device

    @property
    def nbytes(self) -> int:
        return self._native.size

    @property
    def allocated(self) -> bool:
        """Whether it holds memory now."""
        return self._native.allocated

    @property
    def memory(self) -> Any:
        """The `pyopencl.Buffer` to pass to a kernel. It may be up to an eighth larger."""
        memory = require("pyopencl", "opencl").Buffer.from_int_ptr(self.int_ptr)
        # The pool must not have it back while the caller can still enqueue commands on it.
        memory._sourcebook_buffer = self
        return memory

    @property
    def int_ptr(self) -> int:
        """The `cl_mem` handle, which is valid until the buffer is freed."""
        return self._native.handle()

    @property
    def context(self) -> Any:
        """The device's `pyopencl.Context`."""
        return self._device.context

    @property
    def queue(self) -> Any:
        """The device's `pyopencl.CommandQueue`."""
        return self._device.queue

    def set(self, data: Any) -> None:
        """Replaces the content with an array's elements in logical order, or with a buffer's."""
        if isinstance(data, Buffer):
            self._native.copy(data._native)
            return
        array = as_array(data)
        self._require_size(array.nbytes, array.shape, array.dtype)
        self._native.write(bytes_of(packed(array)))

    def numpy(
        self,
        shape: Shape | None = None,
        dtype: DTypeLike | None = None,
        out: NDArray[Any] | None = None,
    ) -> NDArray[Any]:
        """Reads the content into a new array, or into `out`, which then tells shape and type."""
        if out is None:
            if shape is None or dtype is None:
                raise WrongTypeError("reading a buffer takes a shape and a dtype, or out")
            shape = as_shape(shape)
            dtype = as_dtype(dtype)
            self._require_size(math.prod(shape) * dtype.itemsize, shape, dtype)
            out = np.empty(shape, dtype)
        else:
            self._check_out(out, shape, dtype)
        target = np.asarray(out)
        if is_packed(target):
            self._native.read(bytes_of(target))
        else:
            target[...] = Buffer.numpy(self, target.shape, target.dtype.newbyteorder("="))
        return out

    def free(self) -> None:
        """Returns the memory to the pool, as dropping does. A later use takes memory anew."""
        self._native.free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.free()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        raise WrongTypeError("a buffer is not on the host; numpy() reads it back")

    def __reduce__(self) -> NoReturn:
        raise WrongTypeError("a buffer cannot be pickled or copied; set() copies its content")

    def __repr__(self) -> str:
        return printable(f"<sourcebook.device.Buffer {self._native}>")

    def _initialize(self) -> None:
        if self._on_initialize is not None:
            self._on_initialize(self)

    def _require_size(self, nbytes: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        if nbytes != self._native.size:
            array = f"an array of shape {shape} and type {dtype} has {nbytes} bytes"
            raise InvalidArgumentError(f"{array}, but the buffer has {self.nbytes}")

    def _check_out(self, out: object, shape: Shape | None, dtype: DTypeLike | None) -> None:
        if not isinstance(out, np.ndarray):
            raise WrongTypeError(f"out must be a numpy.ndarray, not {type(out).__name__}")
        self._require_size(out.nbytes, out.shape, as_dtype(out.dtype))
        shape = out.shape if shape is None else as_shape(shape)
        dtype = out.dtype if dtype is None else as_dtype(dtype)
        if shape != out.shape or dtype != out.dtype:
            self._require_size(math.prod(shape) * dtype.itemsize, shape, dtype)
            found = f"out has shape {out.shape} and type {out.dtype}"
            raise InvalidArgumentError(f"{found}, not {shape} and {dtype}")
        if not out.flags.writeable:
            raise InvalidArgumentError("out is read-only")


class DeviceArray(Buffer):
    """A buffer from `to_device`, which holds an array in C order and knows its shape and type."""

    def __init__(
        self, device: Device, native: _native.Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self._device = device
        self._native = native
        self.shape = shape
        self.dtype = dtype

    def numpy(
        self,
        shape: Shape | None = None,
        dtype: DTypeLike | None = None,
        out: NDArray[Any] | None = None,
    ) -> NDArray[Any]:
        """Reads the array back, with its own shape and type unless others are given."""
        shape = self.shape if shape is None else shape
        return super().numpy(shape, self.dtype if dtype is None else dtype, out)

    def to_pyopencl(self) -> Any:
        """A `pyopencl.array.Array` over the same memory."""
        arrays = require("pyopencl.array", "opencl")
        return arrays.Array(self.queue, self.shape, self.dtype, data=self.memory)

    def __repr__(self) -> str:
        facts = f"{self.shape} {self.dtype}, {self._native}"
        return printable(f"<sourcebook.device.DeviceArray {facts}>")


def _weakly(method: Callable[[], None]) -> Callable[[], None]:
    reference = weakref.WeakMethod(method)

    def call() -> None:
        if (alive := reference()) is not None:
            alive()

    return call
