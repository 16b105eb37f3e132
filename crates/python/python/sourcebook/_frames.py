"""pyarrow's and pandas' side."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from . import _hints, _native
from ._errors import UnsupportedError
from ._extras import require

if TYPE_CHECKING:
    from numpy.typing import NDArray


def require_pandas() -> None:
    """Called before a read, so that no one waits for it just to hear of a missing package."""
    require("pandas", "pandas")
    require("pyarrow", "pandas")


def to_arrow(table: _native.Table, extra: str = "arrow") -> Any:
    pa = require("pyarrow", extra)
    try:
        return pa.table(table)
    except (pa.ArrowException, OSError) as error:
        raise UnsupportedError(f"pyarrow cannot take this table: {error}") from error


def to_pandas(table: _native.Table, labels: int | range | NDArray[Any]) -> Any:
    """A frame whose index is each row's place in the whole. `labels` has those, or the first."""
    pd = require("pandas", "pandas")
    arrow = to_arrow(table, "pandas")
    places = range(labels, labels + arrow.num_rows) if isinstance(labels, int) else labels
    frame = _frame(arrow).set_axis(pd.Index(places[: arrow.num_rows]))
    try:
        return _hints.restore(frame, arrow, places.step if isinstance(places, range) else 1)
    except (LookupError, SyntaxError, TypeError, ValueError) as error:
        message = f"pandas cannot restore the index, labels or types that the file names: {error}"
        raise UnsupportedError(f"{message}; `to_arrow` gives the stored columns") from error


def _frame(arrow: Any) -> Any:
    """pyarrow converts the columns that it can on all cores, and the others follow one by one."""
    pd = require("pandas", "pandas")
    values = require("sourcebook._pandas_values", "pandas")
    fields = list(arrow.schema)
    columns = arrow.columns
    plain = [at for at, field in enumerate(fields) if values.is_plain(field, columns[at])]
    frame = None
    if plain:
        with suppress(*values.CONVERSION_ERRORS):
            chosen = arrow if len(plain) == len(fields) else arrow.select(plain)
            frame = chosen.to_pandas(ignore_metadata=True, **values.OPTIONS)
    if frame is None:
        plain = []
        frame = pd.DataFrame(index=range(arrow.num_rows))
    others = sorted(set(range(len(fields))).difference(plain))
    if not others:
        return frame
    converted = {at: values.convert(fields[at], columns[at]) for at in others}
    # Without its type, pandas would look at a column of objects and infer another.
    series = {at: pd.Series(it, dtype=it.dtype, copy=False) for at, it in converted.items()}
    joined = pd.concat([frame.set_axis(plain, axis=1), pd.DataFrame(series, copy=False)], axis=1)
    return joined[list(range(len(fields)))].set_axis(arrow.schema.names, axis=1)
