"""Checks what callers pass, and turns it into what the engine takes."""

import json
import operator
import os
import sys
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

from ._errors import InvalidArgumentError, OutOfRangeError, WrongTypeError

Path: TypeAlias = str | os.PathLike[str]
Columns: TypeAlias = str | Iterable[str] | None


def to_json(value: object) -> str:
    """Arguments and parameters as JSON, with paths, dates and NumPy's values and types as text."""
    try:
        return json.dumps(value, default=_plain, allow_nan=False)
    except TypeError as error:
        raise WrongTypeError(str(error)) from None
    except ValueError as error:
        raise InvalidArgumentError(str(error)) from None


def _plain(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            # Python's own message would quote a byte of what may be a key.
            message = "bytes in an argument must be UTF-8; give a binary key in base64"
            raise ValueError(message) from None
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if "numpy" in sys.modules:
        import numpy as np

        from ._arrays import dtype_to_json

        if isinstance(value, np.dtype | type):
            return dtype_to_json(np.dtype(value))
        if isinstance(value, np.generic | np.ndarray):
            return str(value) if isinstance(value, np.datetime64) else value.tolist()
    if value in (bool, int, float, complex):
        return value.__name__
    if hasattr(value, "isoformat"):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be an argument or a parameter")


def file_name(path: Path) -> str:
    try:
        return os.fsdecode(path)
    except TypeError as error:
        raise WrongTypeError(str(error)) from None


def text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise WrongTypeError(f"{name} must be text, not {type(value).__name__}")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InvalidArgumentError(f"{name} is not valid Unicode") from None
    return value


def integer(value: SupportsIndex, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise WrongTypeError(f"{name} must be an integer, not {type(value).__name__}") from None


def whole_number(value: SupportsIndex, name: str, least: int = 0) -> int:
    number = integer(value, name)
    if number < least:
        raise InvalidArgumentError(f"{name} must be {least} or more, not {number}")
    return min(number, sys.maxsize)


def one_or_several(value: Any) -> Iterable[Any]:
    """The items of an iterable, or else the value alone. An array without axes is one value."""
    is_several = isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0
    return value if is_several else [value]


def position(index: SupportsIndex, count: int, what: str) -> int:
    """An index among `count`, counted from the end if it is negative."""
    number = integer(index, f"the {what}")
    if not -count <= number < count:
        raise OutOfRangeError(f"{what} {number} is out of range: there are {count}")
    return number % count


def row_range(rows: slice, count: int | None) -> range:
    """The rows that a slice takes from `count` of them, or from an unknown number."""
    if not isinstance(rows, slice):
        raise WrongTypeError(f"rows must be a slice, not {type(rows).__name__}")
    parts = (rows.start, rows.stop, rows.step)
    start, stop, step = (None if n is None else integer(n, "a slice's bound") for n in parts)
    if step == 0:
        raise InvalidArgumentError("a slice's step cannot be zero")
    if count is None and any(n is not None and n < 0 for n in (start, stop, step)):
        raise InvalidArgumentError("rows cannot count from the end of a source of unknown length")
    return range(sys.maxsize if count is None else count)[start:stop:step]


def condition(where: str | None) -> str | None:
    if where is not None and not isinstance(where, str):
        raise WrongTypeError(f"where must be text, such as 'a > 1', not {type(where).__name__}")
    return where


def column_names(columns: Columns) -> list[str] | None:
    if columns is None:
        return None
    names = (
        list(columns)
        if isinstance(columns, Iterable) and not isinstance(columns, str)
        else [columns]
    )
    if not all(isinstance(name, str) for name in names):
        raise WrongTypeError("columns must be names")
    return names
