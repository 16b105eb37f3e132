"""A node's attributes."""

import io
import pickle
from collections.abc import Iterator, MutableMapping
from typing import Any, NoReturn

import numpy as np

from . import _native
from ._arguments import text
from ._arrays import to_numpy
from ._casting import as_array, parts
from ._errors import UnknownNameError, WrongTypeError


class Attributes(MutableMapping[str, Any]):
    """Text, numbers and arrays of up to 64 KiB each.

    A list of numbers is stored as an array. `None`, dicts and other lists are stored as PyTables
    does it, as a pickle, and may hold only text, numbers and more of their like.
    """

    def __init__(self, node: _native.Hdf5Node) -> None:
        self._node = node

    def __getitem__(self, name: str) -> Any:
        found = self._node.attribute(text(name, "an attribute's name"))
        if found is None:
            raise self._missing(name)
        value = found if isinstance(found, str) else to_numpy(found)[()]
        return _unpickled(value) if isinstance(value, bytes) and value.endswith(b".") else value

    def __setitem__(self, name: str, value: Any) -> None:
        name = text(name, "an attribute's name")
        if isinstance(value, str):
            return self._node.set_text(name, text(value, "the attribute"))
        if value is None or isinstance(value, dict) or _is_other_list(value):
            value = pickle.dumps(_plain(value), 0)
        self._node.set_array(name, *parts(value))

    def __delitem__(self, name: str) -> None:
        if not self._node.remove_attribute(text(name, "an attribute's name")):
            raise self._missing(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._node.attribute_names())

    def __len__(self) -> int:
        return len(self._node.attribute_names())

    def __repr__(self) -> str:
        return f"<Attributes of {self._node.path!r}: {list(self)}>"

    def _missing(self, name: str) -> UnknownNameError:
        return UnknownNameError(f"node {self._node.path} has no attribute '{name}'")


def _is_other_list(value: object) -> bool:
    if not isinstance(value, list | tuple):
        return False
    try:
        return as_array(value).dtype.kind not in "biufc"
    except ValueError:
        return True


def _plain(value: Any, depth: int = 0) -> Any:
    """Of types whose pickle names no class."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if depth > 32:
        raise WrongTypeError("an attribute nests at most 32 deep")
    if isinstance(value, dict):
        return {_plain(key, depth + 1): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_plain(item, depth + 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise WrongTypeError(f"an attribute cannot hold a {type(value).__name__}")


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}")


def _unpickled(stored: bytes) -> Any:
    """Bytes that are no pickle of plain values stay as they are."""
    try:
        return _DataOnly(io.BytesIO(stored)).load()
    except Exception:
        return stored
