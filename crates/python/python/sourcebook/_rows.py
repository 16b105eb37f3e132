"""One row of a table as a pandas Series, fast enough for a loop.

Making a data frame of one row takes hundreds of microseconds. So only the first row goes that way,
and shows which type each value has in a Series. Later rows are built from plain values.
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
from ._extras import require

pd = require("pandas", "pandas")

Convert = Callable[[Any], Any]
MakeSeries = Callable[[Any, Any], Any]
"""Makes a row's Series of its values and its name."""


class RowReader:
    """Reads single rows of one opened table."""

    def __init__(self, engine: _native.Source) -> None:
        self._engine = engine
        self._build: Callable[[list[Any], int], Any] | None = None
        self._has_learnt = False

    def __call__(self, row: int) -> Any:
        cells = self._engine.row(row) if self._build or not self._has_learnt else None
        if cells is not None and self._build:
            return self._build(cells, row)
        table = self._engine.read((None, (row, row + 1), None, None, None), "table")
        series = _frames.to_pandas(table, row).iloc[0]
        if cells is not None:
            self._build = _learn(self._engine, series, cells, row)
            self._has_learnt = True
        return series


def _learn(
    engine: _native.Source, example: Any, cells: list[Any], row: int
) -> Callable[[list[Any], int], Any] | None:
    """A function that makes a Series like `example` of plain values, if there is one."""
    hints = {name: json.loads(text) for name, text in engine.column_metadata(_hints.KEY)}
    names = [column["name"] for column in json.loads(engine.schema())["columns"]]
    if any("dtype" in hint for hint in hints.values()):
        return None
    levels = {
        at: hints[name]["level"] for at, name in enumerate(names) if "level" in hints.get(name, {})
    }
    label_places = sorted(levels, key=levels.__getitem__)
    value_places = [at for at in range(len(names)) if at not in levels]
    example_labels = example.name if len(levels) > 1 else [example.name] * len(levels)
    labels = [_converter(label) for label in example_labels]
    values = [_converter(value) for value in example.array]
    if None in labels or None in values:
        return None
    label_steps = list(zip(label_places, filter(None, labels), strict=True))
    converters = list(filter(None, values))
    dtype = example.dtype
    is_numpy = isinstance(dtype, np.dtype) and dtype.kind in "biufO"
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


def _converter(example: Any) -> Convert | None:
    """What turns a plain value into one of the example's type."""
    if isinstance(example, pd.Timestamp):
        unit = example.unit
        zone = example.tz
        if zone is None:
            return lambda count: pd.Timestamp(np.datetime64(count, unit))
        return lambda count: pd.Timestamp(np.datetime64(count, unit), tz="UTC").tz_convert(zone)
    if isinstance(example, pd.Timedelta):
        return lambda count: pd.Timedelta(np.timedelta64(count, example.unit))
    if isinstance(example, np.ndarray):
        return partial(np.array, dtype=example.dtype) if example.dtype.kind in "biuf" else None
    is_plain = isinstance(example, np.bool_ | np.integer | np.floating | int | float | str | bytes)
    return type(example) if is_plain else None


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
