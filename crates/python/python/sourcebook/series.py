"""Training metrics in HDF5 tables. Once `append` returns, the row survives a kill.

    with sb.hdf5.File("run.h5", "a") as f:
        train = sb.series.ErrorSeries(f, "train", index_names=("epoch", "minibatch"))
        train.append((1, 20), 0.31)

A series is a table of integer index columns and then float columns.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, SupportsIndex, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._arguments import integer, one_or_several, text, whole_number
from ._arrays import to_numpy
from ._casting import as_array, as_dtype, cast
from ._errors import InvalidArgumentError, WrongTypeError, own_errors
from .hdf5 import File, Group, Table, _compress

__all__ = [
    "Accumulator",
    "DummySeries",
    "ErrorSeries",
    "ParamsStatistics",
    "Recorder",
    "Series",
    "SeriesArray",
    "StatisticsSeries",
]

Index: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Function: TypeAlias = Callable[[NDArray[Any]], Any]


class Layout(TypedDict, total=False):
    """Where a series lies, and all of its table but the names of the values."""

    group: str | Group
    """The group that holds it, which is made if it is missing. The default is the root."""
    title: str
    index_names: str | Iterable[str]
    """The default is `epoch`. There may be none."""
    index_dtype: DTypeLike
    """`int64`, the default, or `int32`."""
    value_dtype: DTypeLike
    """`float32`, the default, or `float64`."""
    compression: str | None


class Appendable(Protocol):
    """What other series feed. The rest of `Recorder` is used if it is there."""

    def append(self, index: Any, value: Any, /) -> object: ...


class Recorder:
    """What every series does."""

    _native: _native.Recorder
    _names: tuple[str, ...] = ()

    def append(self, index: Index, value: Any) -> None:
        """Records a value under an index. If either is wrong, nothing is written, in any series."""
        if not self._native.append(index, value):
            self._native.append(_index(index), _numbers(self._in_order(value)))

    @property
    def last_index(self) -> tuple[int, ...] | None:
        """The last row's index. Of several series, that of the one which is furthest behind."""
        last = self._native.last_index()
        return None if last is None else tuple(last)

    def truncate_after(self, index: Index) -> None:
        """Drops the rows at the end whose index comes after this one, as tuples compare."""
        self._native.truncate_after(_index(index))

    def flush(self) -> None:
        """Reduces and writes what accumulators still hold."""
        self._native.flush()

    def _in_order(self, value: Any) -> Any:
        if not isinstance(value, Mapping) or not self._names:
            return value
        if set(value) != set(self._names):
            found = ", ".join(map(str, value))
            raise InvalidArgumentError(
                f"expected the values {', '.join(self._names)}, found {found}"
            )
        return [value[name] for name in self._names]


class Series(Recorder):
    """Several named values a row, appended as a sequence or a dict.

    A name may have slashes, as `train/loss` does. In mode `a`, a table that exists with the same
    columns is resumed.
    """

    def __init__(
        self, file: File, name: str, value_names: str | Iterable[str], **layout: Unpack[Layout]
    ) -> None:
        self._names = _names(value_names)
        self._native, node = _native.Recorder.series(
            _file(file), text(name, "the name"), self._names, _placement(layout)
        )
        self.table = Table(node)


class ErrorSeries(Series):
    """One named value a row."""

    def __init__(
        self, file: File, name: str, error_name: str = "error", **layout: Unpack[Layout]
    ) -> None:
        super().__init__(file, name, [error_name], **layout)


class StatisticsSeries(Recorder):
    """An array's `mean`, `min`, `max` and population `std` a row, worked out in float64.

    Any of the four can be replaced by a function of the array.
    """

    def __init__(
        self,
        file: File,
        name: str,
        *,
        mean: Function | None = None,
        min: Function | None = None,
        max: Function | None = None,
        std: Function | None = None,
        **layout: Unpack[Layout],
    ) -> None:
        functions = _statistics(mean, min, max, std)
        self._native, node = _native.Recorder.statistics(
            _file(file), text(name, "the name"), functions, _placement(layout)
        )
        self.table = Table(node)


class ParamsStatistics(Recorder):
    """A group with a `StatisticsSeries` for each parameter. It takes a list or a dict of arrays."""

    def __init__(
        self,
        file: File,
        name: str,
        parameter_names: str | Iterable[str],
        *,
        mean: Function | None = None,
        min: Function | None = None,
        max: Function | None = None,
        std: Function | None = None,
        **layout: Unpack[Layout],
    ) -> None:
        self._names = _names(parameter_names)
        functions = _statistics(mean, min, max, std)
        self._native, node = _native.Recorder.parameters(
            _file(file), text(name, "the name"), self._names, functions, _placement(layout)
        )
        self.group = Group(node)


class Accumulator(Recorder):
    """Reduces every so many values to one, which goes to another series under the last index.

    `reduce` gets the values along an array's first axis, and the default is their mean. What is
    left over is dropped, unless `flush` is called.
    """

    def __init__(
        self, series: Appendable, every: SupportsIndex, reduce: Function | None = None
    ) -> None:
        def reduced(values: NDArray[Any]) -> Any:
            assert reduce is not None
            array = cast(reduce(values), np.dtype(float))
            return array.shape, array.ravel().tolist()

        self._names = getattr(series, "_names", ())
        function = None if _function(reduce) is None else _of_native(reduced)
        self._native = _native.Recorder.accumulator(
            _recorder(series), whole_number(every, "every", 1), function
        )


class SeriesArray(Recorder):
    """Hands N values to N series."""

    @own_errors
    def __init__(self, series: Iterable[Appendable]) -> None:
        self._native = _native.Recorder.array([_recorder(member) for member in series])


class DummySeries(Recorder):
    """Takes anything, and does nothing."""

    def __init__(self, *arguments: object, **options: object) -> None:
        self._native = _native.Recorder.dummy()

    def append(self, index: Any, value: Any) -> None:
        pass

    def truncate_after(self, index: Any) -> None:
        pass


class _Adapter:
    """Lets the engine call a series that is written in Python."""

    def __init__(self, series: Any) -> None:
        self._series = series

    def append(self, index: list[int], value: _native.Array) -> None:
        self._series.append(tuple(index), to_numpy(value)[()])

    def last_index(self) -> tuple[int, ...] | None:
        last = getattr(self._series, "last_index", None)
        return None if last is None else _index(last)

    def truncate_after(self, index: list[int]) -> None:
        if hasattr(self._series, "truncate_after"):
            self._series.truncate_after(tuple(index))

    def flush(self) -> None:
        if hasattr(self._series, "flush"):
            self._series.flush()


def _recorder(series: Appendable) -> _native.Recorder:
    if isinstance(series, Recorder) and type(series).append in (
        Recorder.append,
        DummySeries.append,
    ):
        return series._native
    if not callable(getattr(series, "append", None)) or isinstance(series, list):
        raise WrongTypeError(f"expected a series, found {type(series).__name__}")
    return _native.Recorder.foreign(_Adapter(series), hasattr(series, "last_index"))


def _file(file: File) -> _native.Hdf5File:
    if not isinstance(file, File):
        raise WrongTypeError(f"expected an sb.hdf5.File, found {type(file).__name__}")
    return file._native


def _index(index: Any) -> tuple[int, ...]:
    numbers = tuple(integer(number, "an index") for number in one_or_several(index))
    for number in numbers:
        if not -(1 << 63) <= number < 1 << 63:
            raise InvalidArgumentError(f"the index {number} is out of range for int64")
    return numbers


def _numbers(value: Any, depth: int = 0) -> Any:
    """Floats, arrays of floats in C order, and lists of those."""
    if depth >= 32:
        raise InvalidArgumentError("a value nests at most 31 deep")
    is_array = hasattr(value, "__array__") or isinstance(value, str | bytes | Mapping)
    if isinstance(value, Iterable) and not is_array:
        return [_numbers(part, depth + 1) for part in value]
    array = as_array(value)
    array = cast(array, np.dtype("f4" if array.dtype == "f4" else "f8"))
    return float(array) if array.ndim == 0 else np.require(array, requirements=["C", "A"])


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    several = [names] if isinstance(names, str) else one_or_several(names)
    return tuple(text(name, "a name") for name in several)


def _function(function: Function | None) -> Function | None:
    if function is not None and not callable(function):
        raise WrongTypeError(f"expected a function, found {type(function).__name__}")
    return function


def _of_native(function: Function) -> Callable[[_native.Array], Any]:
    return lambda array: function(to_numpy(array))


def _statistics(*functions: Function | None) -> list[Callable[[_native.Array], Any] | None]:
    return [None if given is None else _of_native(given) for given in map(_function, functions)]


def _placement(layout: Layout) -> "_native.Placement":
    if unknown := layout.keys() - Layout.__annotations__.keys():
        raise WrongTypeError(
            f"unknown option '{min(unknown)}' (valid: {', '.join(Layout.__annotations__)})"
        )
    index = as_dtype(layout.get("index_dtype", "i8"))
    value = as_dtype(layout.get("value_dtype", "f4"))
    if index.name not in ("int32", "int64") or value.name not in ("float32", "float64"):
        raise InvalidArgumentError(
            f"an index is int32 or int64 and a value float32 or float64, not {index} and {value}"
        )
    group = layout.get("group", "/")
    return (
        group.path if isinstance(group, Group) else text(group, "the group"),
        text(layout.get("title", ""), "the title"),
        _names(layout.get("index_names", "epoch")),
        index.itemsize,
        value.itemsize,
        _compress(layout.get("compression")),
    )
