"""Restores what a pandas store knows and Arrow does not: the index, labels and some types.

The engine leaves these as hints in the metadata of the columns.
"""

import json
from contextlib import suppress
from typing import Any

from . import _native
from ._extras import require

KEY = "sourcebook.pandas"


def with_index(source: _native.Source, columns: list[str] | None) -> list[str] | None:
    """A frame keeps its index whatever columns are chosen, as with `pandas.read_hdf`."""
    if columns is None:
        return None
    levels = [name for name, hints in source.column_metadata(KEY) if "level" in json.loads(hints)]
    return [name for name in levels if name not in columns] + columns


def only_column(frame: Any, name: str) -> Any:
    """What reading one name gave: a field, a column, or a level of the index."""
    if not hasattr(frame, "columns"):
        return frame[name]
    if len(frame.columns):
        return frame.iloc[:, 0]
    return frame.index.get_level_values(name if name in frame.index.names else 0).to_series(
        frame.index
    )


def restore(frame: Any, arrow: Any, step: int) -> Any:
    """`frame` has the columns of `arrow`, in the same order, and every `step`th stored row."""
    hints = [_hints(field) for field in arrow.schema]
    if not any(hints) and not _hints(arrow.schema):
        return frame
    pd = require("pandas", "pandas")
    for at, hint in enumerate(hints):
        if "dtype" in hint:
            frame.isetitem(
                at,
                pd.Series(
                    _typed(arrow.column(at), hint["dtype"]),
                    frame.index,
                    hint["dtype"].replace("literal", "object"),
                ),
            )
    labels = [
        _literal(hint["label"]) if "label" in hint else name
        for name, hint in zip(arrow.schema.names, hints, strict=True)
    ]
    levels = sorted((hint["level"], at) for at, hint in enumerate(hints) if "level" in hint)
    index = [_index(frame.iloc[:, at], labels[at], hints[at].get("freq"), step) for _, at in levels]
    kept = [at for at, hint in enumerate(hints) if "level" not in hint]
    frame = frame.iloc[:, kept].set_axis(
        _columns([labels[at] for at in kept], _hints(arrow.schema)), axis=1
    )
    if index:
        frame.index = index[0] if len(index) == 1 else pd.MultiIndex.from_arrays(index)
    return frame


def _hints(described: Any) -> dict[str, Any]:
    text = (described.metadata or {}).get(KEY.encode())
    return dict(json.loads(text)) if text else {}


def _literal(text: str) -> Any:
    """A Python literal, in which `nan` and `inf` are floats. Nothing in it is run."""
    import ast

    class Floats(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.Constant:
            return ast.Constant(float(node.id))

    return ast.literal_eval(Floats().visit(ast.parse(text, mode="eval")))


def _typed(column: Any, dtype: str) -> Any:
    if dtype.startswith("period"):
        ordinals = column.cast("int64").fill_null(-(2**63)).to_numpy()
        return require("pandas", "pandas").arrays.PeriodArray(ordinals, dtype=dtype, copy=True)
    if dtype.startswith(("Int", "UInt", "boolean")):
        return require("pandas", "pandas").api.types.pandas_dtype(dtype).__from_arrow__(column)
    values = column.to_pylist()
    return (
        [None if text is None else _literal(text) for text in values]
        if dtype == "literal"
        else values
    )


def _index(values: Any, name: Any, freq: str | None, step: int) -> Any:
    pd = require("pandas", "pandas")
    index = pd.Index(values, dtype=values.dtype, tupleize_cols=False).set_names([name])
    # Rows that were filtered or joined may no longer keep the step.
    with suppress(ValueError):
        if freq:
            index.freq = pd.tseries.frequencies.to_offset(freq) * step
    # pandas converts from UTC, and that drops a step of days or longer.
    return index.tz_convert(index.tz) if getattr(index, "tz", None) else index


def _columns(labels: list[Any], hints: dict[str, Any]) -> Any:
    pd = require("pandas", "pandas")
    names = _literal(hints.get("names", "None")) or [None]
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(labels, names=names)
    return pd.Index(labels, dtype=hints.get("dtype"), name=names[0], tupleize_cols=False)
