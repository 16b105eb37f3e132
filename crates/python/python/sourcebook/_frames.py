"""pyarrow's and pandas' side."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _hints, _native
from ._extras import require

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NUMPY_TYPE = b"sourcebook.dtype"


def require_pandas() -> None:
    """Called before a read, so that no one waits for it just to hear of a missing package."""
    require("pandas", "pandas")
    require("pyarrow", "pandas")


def to_pandas(table: _native.Table, labels: int | range | NDArray[Any]) -> Any:
    """A frame whose index is each row's place in the whole. `labels` has those, or the first."""
    pd = require("pandas", "pandas")
    pa = require("pyarrow", "pandas")
    arrow = pa.table(table)
    special = {
        index: values
        for index, field in enumerate(arrow.schema)
        if (values := _exact_values(field, arrow.column(index))) is not None
    }
    plain = arrow.select([index for index in range(arrow.num_columns) if index not in special])
    frame = plain.to_pandas(date_as_object=False, ignore_metadata=True)
    places = range(labels, labels + arrow.num_rows) if isinstance(labels, int) else labels
    index = pd.Index(places[: arrow.num_rows])
    frame = frame.set_axis(index) if plain.num_columns else pd.DataFrame(index=index)
    for place, values in special.items():
        frame.insert(place, arrow.schema.names[place], values, allow_duplicates=True)
    return _hints.restore(frame, arrow, places.step if isinstance(places, range) else 1)


def _exact_values(field: Any, column: Any) -> Any:
    """A column that pyarrow would turn into dicts, floats or objects, in its proper type."""
    pa = require("pyarrow", "pandas")
    declared = (field.metadata or {}).get(_NUMPY_TYPE, b"").decode()
    if declared.startswith("complex"):
        import numpy as np

        values = np.empty(len(column), declared)
        values.real, values.imag = (part.to_numpy() for part in column.flatten())
        return values
    if column.null_count and (pa.types.is_integer(field.type) or pa.types.is_boolean(field.type)):
        name = (
            str(field.type).replace("uint", "UInt").replace("int", "Int").replace("bool", "boolean")
        )
        return require("pandas", "pandas").api.types.pandas_dtype(name).__from_arrow__(column)
    return None
