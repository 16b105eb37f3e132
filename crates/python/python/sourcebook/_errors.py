"""Every failure is an `Error`, and also the built-in that a Python user would catch."""

import inspect
import sys
import warnings
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Class = TypeVar("_Class", bound=type)

# What Python and these libraries raise about an argument or a value. Any other exception is the
# program's own, such as that of a signal handler, and passes as it is.
_ADOPTED = (TypeError, ValueError, ArithmeticError, LookupError, MemoryError, NotImplementedError)
_LIBRARIES = {"builtins", "dask", "numpy", "pandas", "polars", "pyarrow", "xarray", "zoneinfo"}


class Error(Exception):
    """The base of all of Sourcebook's errors. Its attributes say where it arose, if known."""

    catalog: str | None = None
    entry: str | None = None
    file: str | None = None
    is_network: bool = False

    def __str__(self) -> str:
        # Names from files reach a terminal in tracebacks, and KeyError would add quotes.
        return printable(str(self.args[0])) if self.args else ""


class NotFoundError(Error, FileNotFoundError):
    """A file is missing, or a glob matches nothing."""


class AlreadyExistsError(Error, FileExistsError):
    """A file exists that was to be new."""


class PermissionDeniedError(Error, PermissionError):
    """A file may not be read or written."""


class ChangedError(Error, OSError):
    """A file changed after it was opened."""


class StorageError(Error, OSError):
    """The operating system or the network reported another failure."""


class UnknownNameError(Error, KeyError):
    """No entry, column or node has that name."""


class UnknownAttributeError(UnknownNameError, AttributeError):
    """A name that was used as an attribute is unknown."""


class InvalidArgumentError(Error, ValueError):
    """An argument, a parameter or a selection is wrong."""


class WrongTypeError(InvalidArgumentError, TypeError):
    """An argument is of the wrong type."""


class InvalidDataError(Error, ValueError):
    """A file or a catalog is malformed, cut short, damaged or past a limit."""


class UnsupportedError(Error, ValueError):
    """The input needs a driver, a codec or a type that Sourcebook lacks."""


class OutOfRangeError(Error, IndexError):
    """An index, or a partition, row or sample number, is past the end."""


class InvalidIndexError(OutOfRangeError, WrongTypeError):
    """A key cannot index an array. NumPy raises an IndexError, a TypeError or a ValueError."""


class OutOfMemoryError(Error, MemoryError):
    """The result would not fit in memory."""


class MissingExtraError(Error, ImportError):
    """An optional package is not installed."""


class InternalError(Error, RuntimeError):
    """A driver failed or broke its contract, or Sourcebook has a bug."""


class StorageWarning(UserWarning):
    """Something to know that is no error, such as that a cached copy stood in for a server."""


def own_errors(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Makes a public function's failures in other libraries an `Error`, besides their own class."""

    @wraps(function)
    def call(*args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        try:
            return function(*args, **keywords)
        except _ADOPTED as error:
            if type(error).__module__.partition(".")[0] not in _LIBRARIES:
                raise
            raise _with_attributes(_adopted(type(error), str(error)), error) from error

    return call


def own_errors_in_methods(cls: _Class) -> _Class:
    """Applies `own_errors` to each public method that a class defines."""
    for name, method in list(vars(cls).items()):
        is_public = not name.startswith("_") or name in ("__call__", "__array__")
        if is_public and isinstance(method, FunctionType):
            setattr(cls, name, own_errors(method))
    return cls


def _adopted(foreign: type, message: str) -> Exception:
    return _also_ours(foreign)(message)


def _with_attributes(error: Exception, original: Exception) -> Exception:
    """A handler may read more of the original than its message, such as `reason` or `axis`."""
    slots = inspect.getmembers(type(original), inspect.ismemberdescriptor)
    for name in [*vars(original), *(name for name, _ in slots)]:
        if hasattr(original, name):
            setattr(error, name, getattr(original, name))
    return error


@cache
def _also_ours(foreign: type) -> type[Exception]:
    if foreign is TypeError:
        return WrongTypeError

    def reduce(error: Exception) -> tuple[Any, ...]:
        return _adopted, (foreign, *error.args)

    # Some classes have constructors of their own, which take no message.
    members = {"__module__": __name__, "__init__": Exception.__init__, "__reduce__": reduce}
    return type(foreign.__name__, (Error, foreign), members)


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """The warning points at the line that called the package."""
    level = 1
    frame = sys._getframe()
    while frame.f_back and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        level += 1
        frame = frame.f_back
    warnings.warn(printable(message), category, stacklevel=level)


def printable(text: str) -> str:
    """The text with its control characters escaped."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
