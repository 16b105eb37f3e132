"""One row of a table as a pandas Series, fast enough for a loop.

Making a data frame of one row takes hundreds of microseconds. So only the first row goes that way,
and shows which type each value has in a Series. Later rows are built from plain values. A null
changes those types, and so does a very large integer, so each pattern of them has its own
first row.
"""

from __future__ import annotations

import json
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from . import _frames, _hints, _native
from ._errors import UnsupportedError
from ._extras import require

pd = require("pandas", "pandas")

Convert = Callable[[Any], Any]
MakeSeries = Callable[[Any, Any], Any]
"""Makes a row's Series of its values and its name."""


Build = Callable[[list[Any], int], Any]
"""Makes a row's Series of its plain values and its number."""

# Learning costs about as much as a row that goes through a data frame, so it must end somewhere.
_MAX_LESSONS = 256
_LARGE_INTEGER = 2
"""The engine's mark for an integer that a row of floats would round."""
_FAR_TIME_ERRORS = (NotImplementedError, OverflowError, pd.errors.OutOfBoundsDatetime)
"""What pandas raises for a time with a zone whose local year is not between 1 and 9999."""


class RowReader:
    """Reads single rows of one opened table."""

    def __init__(self, engine: _native.Source) -> None:
        self._engine = engine
        self._builders: dict[bytes, Build] = {}
        """By the marks of a row's values."""
        self._lessons = 0

    def __call__(self, row: int) -> Any:
        marks, cells = self._engine.row(row)
        if cells is not None and (build := self._builders.get(marks)):
            try:
                return build(cells, row)
            except _FAR_TIME_ERRORS:
                pass
        table = self._engine.read((None, (row, row + 1), None, None, None), "table")
        series = _only_row(_frames.to_pandas(table, row), _LARGE_INTEGER in marks)
        if cells is not None and self._lessons < _MAX_LESSONS:
            self._lessons += 1
            with suppress(*_FAR_TIME_ERRORS):
                if build := _learn(self._engine, series, cells, row):
                    self._builders[marks] = build
        return series


def _only_row(frame: Any, has_large_integer: bool) -> Any:
    try:
        series = frame.iloc[0]
        is_rounded = has_large_integer and series.dtype.kind in "fc"
        return frame.astype(object).iloc[0] if is_rounded else series
    except _FAR_TIME_ERRORS as error:
        message = f"pandas cannot hold this row as a Series: {error}"
        raise UnsupportedError(f"{message}; `to_arrow` gives it as it is") from error


def _learn(engine: _native.Source, example: Any, cells: list[Any], row: int) -> Build | None:
    """A function that makes a Series like `example` of plain values, if there is one."""
    hints = {name: json.loads(text) for name, text in engine.column_metadata(_hints.KEY)}
    names = [column["name"] for column in json.loads(engine.schema())["columns"]]
    # Another part of the table may have other categories.
    if example.dtype == "category" or any("dtype" in hint for hint in hints.values()):
        return None
    levels = {
        at: hints[name]["level"] for at, name in enumerate(names) if "level" in hints.get(name, {})
    }
    label_places = sorted(levels, key=levels.__getitem__)
    value_places = [at for at in range(len(names)) if at not in levels]
    example_labels = example.name if len(levels) > 1 else [example.name] * len(levels)
    labels = list(map(_converter, example_labels, (cells[at] for at in label_places)))
    values = list(map(_converter, example.array, (cells[at] for at in value_places)))
    if None in labels or None in values:
        return None
    label_steps = list(zip(label_places, filter(None, labels), strict=True))
    converters = list(filter(None, values))
    dtype = example.dtype
    is_numpy = isinstance(dtype, np.dtype) and dtype.kind in "biufcO"
    make_series = _series_maker(example) if is_numpy else partial(_construct, example.index, dtype)
    count = len(converters)

    def build(cells: list[Any], row: int) -> Any:
        name: Any = row
        if label_steps:
            name = tuple(convert(cells[at]) for at, convert in label_steps)
            name = name if len(name) > 1 else name[0]
            cells = [cells[at] for at in value_places]
        converted = map(operator.call, converters, cells)
        array = np.fromiter(converted, dtype, count) if is_numpy else list(converted)
        return make_series(array, name)

    return build if _is_same(build(cells, row), example) else None


def _converter(example: Any, cell: Any) -> Convert | None:
    """What turns plain values like `cell` into values like `example`."""
    if cell is None:
        return lambda _: example
    if isinstance(cell, tuple):
        return _time_converter(example)
    if isinstance(cell, list):
        return _list_converter(example, cell) if isinstance(example, np.ndarray) else None
    kind: Convert = type(example)
    if isinstance(cell, dict) and isinstance(example, complex | np.complexfloating):
        return lambda parts: kind(complex(*parts.values()))
    if isinstance(cell, dict) and isinstance(example, dict) and list(cell) == list(example):
        members = {name: _converter(example[name], cell[name]) for name in cell}
        known = {name: convert for name, convert in members.items() if convert}
        if len(known) < len(members):
            return None
        return lambda record: {name: convert(record[name]) for name, convert in known.items()}
    is_plain = isinstance(example, np.bool_ | np.number | int | float | complex | str | bytes)
    return kind if is_plain else None


def _time_converter(example: Any) -> Convert | None:
    """A plain time is a count and its unit. Another column may give the Series a finer one."""
    if isinstance(example, pd.Timedelta):
        return lambda time: pd.Timedelta(np.timedelta64(*time)).as_unit(example.unit)
    if not isinstance(example, pd.Timestamp):
        return None
    unit = example.unit
    zone = example.tz

    def convert(time: tuple[int, Any]) -> Any:
        stamp = pd.Timestamp(np.datetime64(*time))
        stamp = stamp if time[1] == unit else stamp.as_unit(unit)
        return stamp if zone is None else stamp.tz_localize("UTC").tz_convert(zone)

    return convert


def _list_converter(example: Any, cell: list[Any]) -> Convert | None:
    if example.dtype.kind in "biuf":
        return partial(np.array, dtype=example.dtype)
    convert = _converter(example[0], cell[0]) if example.dtype == object and cell else None
    if convert is None:
        return None
    return lambda items: np.fromiter(map(convert, items), object, len(items))


def _construct(index: Any, dtype: Any, values: Any, name: Any) -> Any:
    return pd.Series(values, index.view(), dtype, name, copy=False)


def _series_maker(example: Any) -> MakeSeries:
    """The constructor checks for 20 microseconds what is known here, so it is passed by if the
    installed pandas has the internals that this expects."""
    index = example.index.view()
    if isinstance(index, pd.MultiIndex):
        # Its names are a list, which a shallow copy would share.
        return partial(_construct, index, example.dtype)
    with suppress(AttributeError, TypeError):
        manager_type = type(example._mgr)
        block_type = type(example._mgr.blocks[0])
        placement = example._mgr.blocks[0].mgr_locs
        from_manager = pd.Series._from_mgr
        index_type = type(index)
        index_state = vars(index)

        def assemble(values: Any, name: Any) -> Any:
            # Each row has an index object of its own, so that renaming one renames no other.
            own_index = object.__new__(index_type)
            own_index.__dict__ = index_state.copy()
            series = from_manager(manager_type(block_type(values, placement, 1), own_index), None)
            object.__setattr__(series, "_name", name)
            return series

        if _is_same(assemble(example.to_numpy(copy=True), example.name), example):
            return assemble
    return partial(_construct, index, example.dtype)


def _is_same(series: Any, example: Any) -> bool:
    def describe(row: Any) -> object:
        return row.dtype, list(row.index), repr(row.name), [repr(value) for value in row.array]

    return describe(series) == describe(example)
