"""Every Arrow type keeps its values on the way to pandas, and can be shown as text."""

import datetime as dt
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sourcebook as sb
from support import output

TOKYO = pd.Timestamp(1, unit="us", tz="UTC").tz_convert("Asia/Tokyo")
# An array of a value and a null, the value in pandas, and the value in JSON.
LEAVES = {
    "int64": (pa.int64(), 2**62 + 1, 2**62 + 1, 2**62 + 1),
    "uint64": (pa.uint64(), 2**64 - 1, 2**64 - 1, 2**64 - 1),
    "bool": (pa.bool_(), True, True, True),
    "float16": (pa.float16(), 1.5, 1.5, 1.5),
    "text": (pa.string_view(), "a", "a", "a"),
    "nanoseconds": (pa.timestamp("ns"), 1, pd.Timestamp(1), "1970-01-01T00:00:00.000000001"),
    "zoned": (pa.timestamp("us", "Asia/Tokyo"), 1, TOKYO, "1970-01-01T00:00:00.000001Z"),
    "far": (pa.timestamp("s"), 10**12, np.datetime64(10**12, "s"), "33658-09-27T01:46:40"),
    "far day": (pa.date32(), 10**7, np.datetime64(10**7, "D"), "29349-01-26"),
    "duration": (pa.duration("ns"), 1, pd.Timedelta(1), 1),
    "time": (pa.time32("ms"), 45_000_001, dt.time(12, 30, 0, 1000), "12:30:00.001"),
    "fine time": (pa.time64("ns"), 1, pd.Timedelta(1), "00:00:00.000000001"),
    "midnight": (pa.time32("s"), 86_400, pd.Timedelta(days=1), "24:00:00"),
    "decimal32": (pa.decimal32(5, 2), Decimal("-1.25"), Decimal("-1.25"), "-1.25"),
    "decimal64": (pa.decimal64(15, 2), Decimal("1.25"), Decimal("1.25"), "1.25"),
    "decimal256": (pa.decimal256(50, 0), 10**45 + 1, 10**45 + 1, str(10**45 + 1)),
    "interval": (
        pa.month_day_nano_interval(),
        (1, -2, 3),
        pd.DateOffset(months=1, days=-2, nanoseconds=3),
        "P1M-2DT0.000000003S",
    ),
}


def in_struct(pair):
    return pa.StructArray.from_arrays([pair], ["x"])


def in_list(pair):
    return pa.ListArray.from_arrays([0, len(pair)], pair)


def members(records):
    return [record["x"] for record in records]


# How to put the array in a column, and how to find its two values in the column's cells.
NESTINGS = {
    "alone": (lambda pair: pair, list),
    "list": (in_list, lambda cells: cells[0]),
    "fixed list": (lambda pair: pa.FixedSizeListArray.from_arrays(pair, 2), lambda cells: cells[0]),
    "list view": (
        lambda pair: pa.ListViewArray.from_arrays([0], [2], pair),
        lambda cells: cells[0],
    ),
    "struct": (in_struct, members),
    "list of structs": (lambda pair: in_list(in_struct(pair)), lambda cells: members(cells[0])),
    "struct of lists": (lambda pair: in_struct(in_list(pair)), lambda cells: cells[0]["x"]),
    "map": (
        lambda pair: pa.MapArray.from_arrays([0, 2], ["a", "a"], pair),
        lambda cells: [value for _, value in cells[0]],
    ),
    "dictionary": (lambda pair: pa.DictionaryArray.from_arrays([0, None], pair[:1]), list),
    "dictionary with a null": (lambda pair: pa.DictionaryArray.from_arrays([0, 1], pair), list),
    "list of a dictionary": (
        lambda pair: in_list(pa.DictionaryArray.from_arrays([0, None], pair[:1])),
        lambda cells: cells[0],
    ),
    "runs": (lambda pair: pa.RunEndEncodedArray.from_arrays([1, 2], pair), list),
    "union": (lambda pair: pa.UnionArray.from_sparse(pa.array([0, 0], pa.int8()), [pair]), list),
}


class InMemory(sb.Driver):
    table = None

    def schema(self):
        return sb.TableSchema(self.table.schema, [len(self.table)])

    def read_partition(self, index):
        return self.table


@pytest.fixture(autouse=True)
def registered():
    sb.register_driver("in_memory", InMemory)
    yield
    sb.unregister_driver("in_memory")


def source_of(column):
    InMemory.table = pa.table({"c": column})
    return sb.open(driver="in_memory")


@pytest.mark.parametrize("nesting", NESTINGS)
def test_values_reach_pandas_and_text_unchanged_at_any_depth(nesting):
    nest, find = NESTINGS[nesting]
    for name, (kind, stored, in_pandas, in_json) in LEAVES.items():
        if (nesting, name) == ("runs", "midnight"):
            continue  # pyarrow refuses to build it.
        source = source_of(nest(pa.array([stored, None], kind)))
        value, missing = find(source.read()["c"].tolist())
        # NumPy would compare a float with an integer as two floats.
        value = float(value) if isinstance(value, np.floating) else value
        assert value == in_pandas, name
        assert str(getattr(value, "tzinfo", None)) == str(getattr(in_pandas, "tzinfo", None)), name
        assert pd.isna(missing), name

        source.export("c.jsonl")
        lines = Path("c.jsonl").read_text().splitlines()
        assert list(find([json.loads(line)["c"] for line in lines])) == [in_json, None], name


def test_a_null_record_leaves_the_integers_of_the_others_exact():
    column = pa.array([{"id": 2**62 + 1}, None, {"id": 3}])
    assert source_of(column).read()["c"].tolist() == column.to_pylist()
    assert source_of(column).read(slice(1, None))["c"].tolist() == [None, {"id": 3}]


def test_slices_of_nested_times_keep_their_rows():
    rows = [[("a", 1)], None, [("b", 2), ("c", None)], []]
    source = source_of(pa.array(rows, pa.map_(pa.string(), pa.timestamp("ns"))))
    expected = [None, [("b", pd.Timestamp(2)), ("c", None)], []]
    assert source.read(slice(1, None))["c"].tolist() == expected


def test_a_row_does_not_round_a_large_integer_to_a_float():
    ids = [1, 2**62 + 1, 3, 2**62 + 3, -(2**53) - 1]
    pq.write_table(pa.table({"id": ids, "x": [0.5] * 5}), "a.parquet")
    source = sb.open("a.parquet")
    assert [int(source[row]["id"]) for row in range(5)] == ids
    assert source[2].dtype == float


def test_many_columns_with_nulls_keep_their_order_without_a_warning(recwarn):
    table = pa.table({f"c{at}": [at, None if at % 3 else 0] for at in range(400)})
    pq.write_table(table, "a.parquet")
    frame = sb.open("a.parquet").read()
    assert list(frame.columns) == table.column_names
    assert frame.iloc[0].tolist() == list(range(400))
    assert not recwarn.list


@pytest.mark.parametrize(
    ("column", "saying"),
    [
        (pa.array([1], pa.timestamp("us", "Mars/Olympus")), "column 'c'.*Mars/Olympus"),
        (pa.StructArray.from_arrays([[1], [2]], ["x", "x"]), "column 'c' has two fields"),
    ],
)
def test_what_pandas_cannot_hold_is_our_error(column, saying):
    source = source_of(column)
    with pytest.raises(sb.UnsupportedError, match=saying):
        source.read()
    assert source.to_arrow()["c"].chunk(0).equals(column)


def test_a_zero_byte_in_a_name_is_our_error():
    pq.write_table(pa.table({"a\0b": [1]}), "a.parquet")
    for read in (sb.open("a.parquet").read, sb.open("a.parquet").to_arrow):
        with pytest.raises(sb.UnsupportedError):
            read()


def test_head_and_csv_show_times_of_day_and_maps():
    tags = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64()))
    pq.write_table(pa.table({"t": [dt.time(12, 30)], "tags": tags}), "a.parquet")
    assert "12:30:00" in output("head", "a.parquet")
    output("export", "a.parquet", "--to", "a.csv")
    assert Path("a.csv").read_text() == 't,tags\n12:30:00.000000,"[[""a"",1]]"\n'


def test_conditions_reach_the_last_date_and_wide_decimals():
    times = np.array(["0001-01-01", "2024-01-01", "9999-12-31T23:59:59"], "M8[us]")
    wide = pa.array([-(10**45), 1, 10**45], pa.decimal256(50, 0))
    zoned = pa.array(times, pa.timestamp("us", "America/New_York"))
    pq.write_table(pa.table({"t": times, "zoned": zoned, "wide": wide}), "a.parquet")
    source = sb.open("a.parquet")
    counts = {
        "t < '9999-12-31'": 2,
        "t == '9999-12-31 23:59:59'": 1,
        "t > '0001-01-01'": 2,
        "zoned == '9999-12-31 18:59:59'": 1,
        "wide > 1e44": 1,
        "wide < -1e44": 1,
        "wide == 1": 1,
    }
    assert {where: len(source.to_arrow(where=where)) for where in counts} == counts


def test_a_row_with_a_zoned_time_past_the_last_year_is_read_or_refused_by_us():
    last_second = 253_402_300_799
    columns = {
        "last": pa.array([0, last_second], pa.timestamp("s", "Asia/Tokyo")),
        "far": pa.array([0, 2**62], pa.timestamp("us", "Europe/Paris")),
        "record": pa.array([{"t": 2**62}] * 2, pa.struct([("t", pa.timestamp("us", "UTC"))])),
        "n": [1, 2],
    }
    pq.write_table(pa.table(columns), "far.parquet")
    source = sb.open("far.parquet", columns=["last", "n"])
    assert [source[row]["last"].year for row in (0, 1)] == [1970, 10_000]
    assert sb.open("far.parquet", columns=["record"])[0].record["t"].year == 148_108
    with pytest.raises(sb.UnsupportedError, match="to_arrow"):
        sb.open("far.parquet", columns=["far", "n"])[1]
