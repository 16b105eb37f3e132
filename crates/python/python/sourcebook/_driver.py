"""Drivers written in Python."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ._arguments import to_json
from ._extras import require


class ArraySchema(NamedTuple):
    """What a driver of an array declares."""

    dtype: Any
    """Whatever `numpy.dtype` accepts."""
    shape: Sequence[int]
    """The shape of the whole."""
    lengths: Sequence[int] | None = None
    """The rows of each partition. Without it, the array is one partition."""
    metadata: Mapping[str, Any] | None = None


class TableSchema(NamedTuple):
    """What a driver of a table declares."""

    columns: Any
    """Whatever `pyarrow.schema` accepts, such as `{"name": "string", "size": "int64"}`."""
    lengths: Sequence[int] | None = None
    """The rows of each partition, if they are known without reading."""
    npartitions: int = 1
    """The number of partitions, if `lengths` is not given."""
    metadata: Mapping[str, Any] | None = None


class Driver(ABC):
    """The base of a driver written in Python. One instance serves one opened source.

    The constructor gets the entry's arguments by name. In place of `path` or `urlpath` it gets
    `paths`, a list of absolute paths with the globs expanded.
    """

    @abstractmethod
    def schema(self) -> ArraySchema | TableSchema:
        """Discovers the types, the shape and the partitions, reading as little as it can."""

    @abstractmethod
    def read_partition(self, index: int) -> Any:
        """Gives a NumPy array, or whatever `pyarrow.table` accepts.

        It is called in any order, and from several threads at once.
        """

    def close(self) -> None:  # noqa: B027 (most drivers hold nothing)
        """Releases what the source holds, when the user closes it."""


class Adapter:
    """A driver's instance, as the engine calls it."""

    def __init__(self, driver: type[Driver], paths: list[str] | None, args: str) -> None:
        given = json.loads(args) | ({} if paths is None else {"paths": paths})
        self._source = driver(**given)
        self._dtype: Any = None
        self._columns: Any = None

    def declare(self) -> tuple[str, Any]:
        """The schema as JSON, and for a table an empty one."""
        schema = self._source.schema()
        if not isinstance(schema, ArraySchema | TableSchema):
            raise TypeError("schema() must return an ArraySchema or a TableSchema")
        lengths = None if schema.lengths is None else list(schema.lengths)
        declared = {"lengths": lengths, "npartitions": 1, "metadata": dict(schema.metadata or {})}
        if isinstance(schema, TableSchema):
            pyarrow = require("pyarrow", "arrow")
            self._columns = pyarrow.schema(schema.columns)
            empty = pyarrow.Table.from_batches([], self._columns)
            return to_json(declared | {"npartitions": schema.npartitions}), empty
        import numpy as np

        self._dtype = np.dtype(schema.dtype).newbyteorder("=")
        if lengths is None:
            declared["lengths"] = list(schema.shape[:1]) or [1]
        return to_json(declared | {"array": [self._dtype, list(schema.shape)]}), None

    def read(self, index: int) -> Any:
        """A table of the declared columns, or an array's shape and bytes."""
        values = self._source.read_partition(index)
        if self._columns is not None:
            return (
                require("pyarrow", "arrow")
                .table(values)
                .select(self._columns.names)
                .cast(self._columns)
            )
        import numpy as np

        # Only the byte order may differ: any other cast could change values.
        array = np.asarray(values).astype(self._dtype, order="C", casting="equiv", copy=False)
        return array.shape, array.reshape(-1).view(np.uint8)

    def close(self) -> None:
        self._source.close()
