"""Arrow columns as pandas values, where pyarrow's own conversion would change a value or fail."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, OutOfMemoryError, UnsupportedError
from ._extras import require

pa = require("pyarrow", "pandas")
pd = require("pandas", "pandas")
types = pa.types

_NUMPY_TYPE = b"sourcebook.dtype"
# Without the second option, one null turns all the integers of a nested column into floats.
OPTIONS = {"date_as_object": False, "integer_object_nulls": True}
CONVERSION_ERRORS = (pa.ArrowException, ArithmeticError, NotImplementedError, TypeError, ValueError)


def is_plain(field: Any, column: Any) -> bool:
    """Whether pyarrow, with `OPTIONS`, either gives this column its proper values or fails."""
    kind = field.type
    if types.is_integer(kind) or types.is_boolean(kind):
        return not column.null_count
    if types.is_dictionary(kind):
        return not _is_zoned(kind.value_type)
    return not kind.num_fields or (_is_plain_within(kind) and not _complex_type(field))


def convert(field: Any, column: Any) -> Any:
    """Any column, as an array that pandas takes."""
    try:
        if dtype := _complex_type(field):
            values = np.empty(len(column), dtype)
            values.real, values.imag = (part.to_numpy() for part in column.flatten())
            return values
        return _values(column)
    except Error as error:
        raise type(error)(f"the column '{field.name}' {error}") from None
    except MemoryError as error:
        raise OutOfMemoryError(f"the column '{field.name}' does not fit in memory") from error
    except CONVERSION_ERRORS as error:
        message = f"pandas cannot hold the column '{field.name}' of {field.type}: {error}"
        raise UnsupportedError(f"{message}; `to_arrow` gives it as it is") from error


def _complex_type(field: Any) -> str | None:
    declared: str = (field.metadata or {}).get(_NUMPY_TYPE, b"").decode()
    return declared if declared.startswith("complex") and types.is_struct(field.type) else None


def _is_zoned(kind: Any) -> bool:
    return types.is_timestamp(kind) and kind.tz is not None


def _is_list(kind: Any) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _is_plain_within(kind: Any) -> bool:
    """pyarrow turns some times in a dict or a pair into counts, and drops zones in a list."""
    if types.is_run_end_encoded(kind):
        return False
    if _is_list(kind) and types.is_temporal(kind.value_type):
        return not _is_zoned(kind.value_type)
    if types.is_dictionary(kind):
        return _is_plain_within(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return _is_plain_within(kind.storage_type)
    members = [kind.field(at) for at in range(kind.num_fields)]
    if len({member.name for member in members}) < len(members):
        return False
    return not types.is_temporal(kind) and all(_is_plain_within(it.type) for it in members)


def _values(column: Any) -> Any:
    kind = column.type
    if (types.is_integer(kind) or types.is_boolean(kind)) and column.null_count:
        name = str(kind).replace("uint", "UInt").replace("int", "Int").replace("bool", "boolean")
        return pd.api.types.pandas_dtype(name).__from_arrow__(column)
    if types.is_dictionary(kind):
        return _categories(column)
    if kind.num_fields:
        return _objects(column)
    try:
        return column.to_pandas(**OPTIONS).array
    except ValueError:
        if not types.is_time(kind):
            raise
    # `datetime.time` has neither nanoseconds nor the hour 24.
    counts = column.cast(pa.int32() if types.is_time32(kind) else pa.int64()).cast(pa.int64())
    return _values(counts.cast(pa.duration(kind.unit)))


def _categories(column: Any) -> Any:
    try:
        values = column.to_pandas(**OPTIONS).array
    except CONVERSION_ERRORS:
        # Categories cannot be missing, repeated or nested.
        return _objects(column)
    if _is_zoned(column.type.value_type) and values.categories.tz is None:
        instants = pa.array(values.categories).cast(column.type.value_type)
        return values.rename_categories(pd.Index(instants.to_pandas()))
    return values


def _cells(array: Any) -> list[Any]:
    """A Python object for each value, in the shapes that pyarrow gives, and `None` for a null."""
    kind = array.type
    cells: Any
    if isinstance(kind, pa.BaseExtensionType):
        return _cells(array.storage)
    if types.is_dictionary(kind):
        values = _cells(array.dictionary)
        return [None if key is None else values[key] for key in array.indices.to_pylist()]
    if types.is_run_end_encoded(kind):
        values = _cells(array.values)
        runs = np.searchsorted(array.run_ends, array.offset + np.arange(len(array)), "right")
        return [values[run] for run in runs]
    if types.is_struct(kind):
        if len(set(kind.names)) < len(kind.names):
            raise UnsupportedError("has two fields of one name; `to_arrow` gives it as it is")
        members = [_cells(member) for member in array.flatten()]
        named = list(zip(kind.names, members, strict=True))
        cells = [{name: member[row] for name, member in named} for row in range(len(array))]
    elif types.is_map(kind):
        offsets = array.offsets.to_pylist()
        entries = array.values[offsets[0] : offsets[-1]]
        pairs = list(zip(*map(_cells, entries.flatten()), strict=True))
        cells = _cut(pairs, np.diff(offsets))
    elif types.is_union(kind):
        members = [_cells(array.field(at)) for at in range(kind.num_fields)]
        places = array.offsets.to_pylist() if kind.mode == "dense" else range(len(array))
        chosen = (members[kind.type_codes.index(code)] for code in array.type_codes.to_pylist())
        return [member[place] for member, place in zip(chosen, places, strict=True)]
    elif types.is_nested(kind):
        lengths = require("pyarrow.compute", "pandas").list_value_length(array).fill_null(0)
        cells = _cut(np.fromiter(_cells(array.flatten()), object), lengths.to_numpy())
    else:
        cells = _values(pa.chunked_array([array])).tolist()
    nulls = array.is_null().to_pylist()
    return [None if is_null else cell for cell, is_null in zip(cells, nulls, strict=True)]


def _cut(items: Any, lengths: NDArray[Any]) -> list[Any]:
    ends = np.cumsum(lengths).tolist()
    return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _objects(column: Any) -> NDArray[Any]:
    return np.fromiter((cell for chunk in column.chunks for cell in _cells(chunk)), object)
