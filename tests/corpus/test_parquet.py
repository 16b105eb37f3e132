"""The test files of the Apache Parquet project, which many programs wrote, against pyarrow."""

import os
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import sourcebook as sb

CORPUS = Path(os.environ["SOURCEBOOK_CORPUS"]).resolve() / "parquet"
REFUSED = {
    # Dremio put a list into a field of the footer that Parquet has since defined as an integer. The
    # parquet crate reads a field by its number alone, and loses its place.
    "dict-page-offset-zero.parquet": "not a readable Parquet file",
    # pyarrow gives times that have wrapped around. `coerce_int96_timestamp_unit` reads it.
    "int96_from_spark.parquet": "a time lies outside the years 1677 to 2262",
}
"""Each file that is refused, and the reason in its message."""
REFUSED_BY_PYARROW = {"incorrect_map_schema.parquet"}


def plain(value):
    """Python values in which NaN equals NaN, and the two zeros differ."""
    if isinstance(value, float):
        return repr(value)
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def assert_same_values(found, expected):
    assert found.column_names == expected.column_names
    for name, ours, theirs in zip(found.column_names, found.columns, expected.columns, strict=True):
        assert ours.type == theirs.type, name
        assert ours.equals(theirs) or plain(ours.to_pylist()) == plain(theirs.to_pylist()), name


def test_values_types_and_conditions(parquet_file):
    if reason := REFUSED.get(parquet_file.name):
        with pytest.raises(sb.Error, match=reason):
            sb.open(parquet_file).to_arrow()
        return
    source = sb.open(parquet_file)
    found = source.to_arrow()
    found.validate(full=True)
    assert_statistics_change_no_answer(source, found)
    if parquet_file.name in REFUSED_BY_PYARROW:
        expected = duckdb.read_parquet(str(parquet_file)).to_arrow_table()
        assert found.to_pylist() == expected.to_pylist()
    else:
        assert_same_values(found, pq.ParquetFile(parquet_file).read())


def test_a_dictionary_at_offset_zero_is_none():
    """The file is read once Dremio's field has a number that means nothing."""
    original = CORPUS / "dict-page-offset-zero.parquet"
    Path("a.parquet").write_bytes(
        original.read_bytes().replace(b"\0\x29\x1c\x1c", b"\0\x79\x1c\x1c")
    )
    assert_same_values(sb.open("a.parquet").to_arrow(), pq.read_table(original))


def test_sparks_times_in_microseconds():
    path = CORPUS / "int96_from_spark.parquet"
    found = sb.open(path, coerce_int96_timestamp_unit="us").to_arrow()
    expected = pq.read_table(path, coerce_int96_timestamp_unit="us")
    assert_same_values(found[:-1], expected[:-1])
    # pyarrow wraps this one around even so.
    assert str(found[0].to_numpy()[-1]).startswith("290000-")


def assert_statistics_change_no_answer(source, table):
    """Flat columns are compared with their own values. `~~` hides a test from statistics."""
    for field, column in list(zip(table.schema, table.columns, strict=True))[:16]:
        for value in literals(column):
            for operator in ["==", "<=", ">"]:
                where = f"`{field.name}` {operator} {value}"
                found, expected = (
                    source.to_arrow(columns=[], where=text).num_rows
                    for text in (where, f"~~({where})")
                )
                assert found == expected, where


def literals(column):
    kinds = ["integer", "floating", "decimal128", "string", "binary", "fixed_size_binary"]
    if not any(getattr(pa.types, f"is_{kind}")(column.type) for kind in kinds):
        return set()
    values = column.drop_null()
    values = values.cast("float64") if pa.types.is_floating(column.type) else values
    ordered = values.take(pc.sort_indices(values))
    chosen = [ordered[at].as_py() for at in (0, len(values) // 2, -1) if len(values)]
    return {repr(it) if isinstance(it, str | bytes) else str(it) for it in chosen}
