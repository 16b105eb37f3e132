"""A source as a lazy frame of Polars, which DuckDB can query too."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from . import _native
from ._batches import Opener
from ._errors import InvalidArgumentError, InvalidDataError, UnsupportedError
from ._extras import require
from ._polars_filter import Translator

pl = require("polars", "polars")


def lazy_frame(source: Opener) -> Any:
    engine = source._engine
    no_rows = (0, 0) if engine.shape else None
    schema = _data_frame(engine.read((None, no_rows, None, None, None), "table")).schema
    register = require("polars.io.plugins", "polars").register_io_source
    return register(_Scan(source, schema), schema=schema)


class _Scan:
    """What Polars calls for each query. It pickles as the source does."""

    def __init__(self, source: Opener, schema: Any) -> None:
        self._source = source
        self._schema = schema

    def __call__(
        self, columns: list[str] | None, predicate: Any, rows: int | None, _batch_size: int | None
    ) -> Iterator[Any]:
        """`columns` include those of the predicate, and `rows` are counted before it."""
        for _, table in self._blocks(columns, predicate, rows):
            frame = _data_frame(table)
            # Polars does not test the rows again, and the engine's condition may keep too many.
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None or columns == frame.columns else frame.select(columns)

    def _blocks(self, columns: list[str] | None, predicate: Any, rows: int | None) -> Any:
        engine = self._source._engine
        first_rows = None if rows is None or not engine.shape else (0, rows)
        if engine.container == "ndarray":
            return engine.stream((None, first_rows, None, None, None), as_tables=True)
        where = None
        if predicate is not None:
            stored = json.loads(engine.schema())["columns"]
            categorical = {column["name"] for column in stored if "dictionary<" in column["type"]}
            where = Translator(self._schema, categorical).condition(predicate)
        try:
            return engine.stream((None, first_rows, columns, where, None))
        except (InvalidArgumentError, InvalidDataError):
            # The condition is past the engine's limits on length or nesting.
            return engine.stream((None, first_rows, columns, None, None))


def _data_frame(table: _native.Table) -> Any:
    try:
        return pl.DataFrame(table)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError) as error:
        message = f"Polars cannot take this table: {error}"
        raise UnsupportedError(
            f"{message}; the argument `columns` can leave a column out"
        ) from error
