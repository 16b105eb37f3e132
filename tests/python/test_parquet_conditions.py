"""What a condition skips in Parquet files, and that skipping never changes an answer."""

import random
import re
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sourcebook as sb

ROWS = 240
LONG = "é" * 40
FLOATS = [-np.inf, -1.5, -0.0, 0.0, 0.1, 2.0, np.inf, np.nan]
POOLS = {
    "i8": (pa.int8(), [-128, -1, 0, 5, 127]),
    "u32": (pa.uint32(), [0, 7, 2**31 - 1, 2**31, 2**32 - 1]),
    "u64": (pa.uint64(), [0, 7, 2**63 - 1, 2**63, 2**64 - 1]),
    "f32": (pa.float32(), FLOATS),
    "f64": (pa.float64(), FLOATS),
    "text": (pa.string(), ["", "a", "ab", "z", "é", LONG + "a", LONG + "b", "\U0010ffff" * 30]),
    "raw": (pa.binary(), [b"", b"\0", b"\x7f", b"\x80", b"\xff" * 80, b"\xff" * 81]),
    "small": (pa.decimal128(5, 2), [Decimal(text) for text in ["-300", "-0.01", "0", "1.28"]]),
    "large": (pa.decimal128(30, 2), [Decimal(text) for text in ["-1e20", "-1", "1.28", "1e20"]]),
    "time": (pa.timestamp("us"), [datetime(year, 1, 2) for year in (1700, 1969, 1970, 2200)]),
    "wait": (pa.duration("ms"), [-5000, 0, 1000, 9000]),
    "flag": (pa.bool_(), [False, True]),
}


def random_table(rng):
    """Runs of one value, so that statistics rule out much, with a few strays among them."""
    columns = {"row": range(ROWS)}
    for name, (kind, pool) in POOLS.items():
        values = []
        while len(values) < ROWS:
            values += [rng.choice([*pool, None])] * rng.choice([1, 1, 7, 20, 45])
        columns[name] = pa.array(values[:ROWS], kind)
    columns["record"] = pa.StructArray.from_arrays(
        [columns["text"], columns["i8"]], ["text", "i8"], mask=columns["flag"].is_null()
    )
    columns["list"] = [[row] * (row % 3) for row in range(ROWS)]
    return pa.table(columns)


def random_condition(rng, depth=2):
    if depth and rng.random() < 0.5:
        left, right = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        return rng.choice([f"({left}) & ({right})", f"({left}) | ({right})", f"~({left})"])
    name = rng.choice([*POOLS, "record.i8", "record.text"])
    if name == "flag":
        return name

    def literal():
        value = rng.choice(POOLS[name.removeprefix("record.")][1])
        if name == "wait":
            return str(value / 1000)
        return repr(value) if isinstance(value, bytes | str) else f"{value}".replace(" ", "T")

    operator = rng.choice(["==", "==", "<", "<=", ">", ">=", "!=", "in"])
    return f"{name} {operator} " + (
        f"[{literal()}, {literal()}]" if operator == "in" else literal()
    )


def with_pyarrow(**options):
    def write(table, path):
        pq.write_table(table, path, row_group_size=40, max_rows_per_page=8, **options)

    return write


WRITERS = {
    "pyarrow": with_pyarrow(write_page_index=False),
    "pages": with_pyarrow(write_page_index=True, store_decimal_as_integer=True),
    "pages v2": with_pyarrow(write_page_index=True, data_page_version="2.0", use_dictionary=False),
    "int96": with_pyarrow(use_deprecated_int96_timestamps=True),
    "polars": lambda table, path: pl.from_arrow(table).write_parquet(
        path, row_group_size=30, data_page_size=32
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_statistics_never_change_an_answer(writer):
    rng = random.Random(writer)
    table = random_table(rng)
    WRITERS[writer](table, "with.parquet")
    pq.write_table(table, "without.parquet", write_statistics=False, write_page_index=False)
    skipping, scanning = sb.open("with.parquet"), sb.open("without.parquet")
    for _ in range(100):
        where = random_condition(rng)
        rows = rng.choice([None, slice(rng.randrange(100), rng.randrange(100, ROWS))])
        found, expected = (
            source.to_arrow(rows, ["list", "row", "i8"], where).to_pydict()
            for source in (skipping, scanning)
        )
        assert found == expected, where


def test_statistics_of_duckdb_and_our_own_never_change_an_answer():
    rng = random.Random(0)
    pq.write_table(random_table(rng), "without.parquet", write_statistics=False)
    scanning = sb.open("without.parquet")
    Path("d").mkdir()
    for start in range(0, ROWS, 20):
        scanning.export(f"d/{start:03}-ours.parquet", slice(start, start + 20))
        part = duckdb.from_arrow(scanning.to_arrow(slice(start, start + 20)).drop_columns("wait"))
        part.write_parquet(f"d/{start:03}-duckdb.parquet")
    sources = [sb.open("d/*-ours.parquet"), sb.open("d/*-duckdb.parquet")]
    for where in (random_condition(rng) for _ in range(60)):
        expected = scanning.to_arrow(columns="row", where=where)["row"]
        for source in sources[: 1 if "wait" in where else 2]:
            assert source.to_arrow(columns="row", where=where)["row"].equals(expected), where


def destroy(path, spans):
    content = bytearray(Path(path).read_bytes())
    for start, length in spans:
        content[start : start + length] = b"\xff" * length
    Path(path).write_bytes(content)


def chunks(path, group):
    group = pq.read_metadata(path).row_group(group)
    for chunk in map(group.column, range(group.num_columns)):
        yield chunk.dictionary_page_offset or chunk.data_page_offset, chunk.total_compressed_size


@pytest.mark.parametrize(
    "where",
    [
        "n == 15",
        "10 <= n < 20 and x != 3",
        "x in [12.0, 15.0] or text == 'k15'",
        "r.n == 15",
        "price == 15",
        "t == '1970-01-01 09:00:15'",
        "wait == 15",
        "rare > 0",
    ],
)
def test_row_groups_are_skipped(where):
    n = pa.array(range(30))
    columns = {
        "n": n,
        "x": n.cast("float32"),
        "text": [f"k{at:02}" for at in range(30)],
        "r": [{"list": [0], "n": at} for at in range(30)],
        "price": n.cast(pa.decimal128(25, 2)),
        "t": n.cast(pa.timestamp("s", "Asia/Tokyo")),
        "wait": n.cast(pa.duration("s")),
        "rare": [at if at == 15 else None for at in range(30)],
    }
    pq.write_table(pa.table(columns), "a.parquet", row_group_size=10)
    destroy("a.parquet", [*chunks("a.parquet", 0), *chunks("a.parquet", 2)])
    assert 15 in sb.open("a.parquet").to_arrow(where=where)["n"].to_pylist()
    assert 15 in sb.open("a.parquet", where=where, columns=["n"]).read()["n"].tolist()
    with pytest.raises(sb.Error):
        sb.open("a.parquet").to_arrow(where="n % 2 == 0")


def write_pages(**options):
    table = pa.table({"n": range(10_000), "other": range(50_000, 60_000)})
    options |= {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(table, "a.parquet", max_rows_per_page=500, **options)
    content = Path("a.parquet").read_bytes()
    return lambda first: (content.index(np.arange(first, first + 4).tobytes()), 32)


def test_pages_are_skipped():
    place_of = write_pages(write_page_index=True)
    destroy("a.parquet", map(place_of, [100, 4100, 9100, 50_100, 54_100]))
    source = sb.open("a.parquet")
    assert source.read(where="n in [2100, 7000]")["other"].tolist() == [52_100, 57_000]
    with pytest.raises(sb.Error, match="checksum"):
        source.read(where="n == 4100")


def test_other_columns_are_read_only_around_the_matches():
    place_of = write_pages(write_statistics=False)
    destroy("a.parquet", map(place_of, [50_100, 54_100]))
    assert sb.open("a.parquet").read(where="n % 5000 == 2100")["other"].tolist() == [52_100, 57_100]


def test_a_damaged_page_index_is_not_used():
    write_pages(write_page_index=True)
    end = sum([*chunks("a.parquet", 0)][-1])
    footer = Path("a.parquet").stat().st_size - 8 - pq.read_metadata("a.parquet").serialized_size
    destroy("a.parquet", [(end, footer - end)])
    assert sb.open("a.parquet").read(where="n == 4100")["other"].tolist() == [54_100]


def write_hive():
    years = [2020, 2021, 2021, 2022, None]
    table = pa.table({"n": range(5), "year": years, "site": list("aabbb")})
    pq.write_to_dataset(table, "d", ["year", "site"], basename_template="{i}.parquet")
    return sorted(Path("d").rglob("*.parquet"))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("year == 2021", [1, 2]),
        ("year != 2020 and site != 'a'", [2, 3, 4]),
        ("~(year % 2 == 0 or site == 'b')", [1]),
        ("isnull(year)", [4]),
        ("(year == 2020 and n < 9) or (year == 2022 and n != 0)", [0, 3]),
    ],
)
def test_files_are_skipped_by_their_keys(where, expected):
    others = [path for n, path in enumerate(write_hive()) if n not in expected]
    for path in others:
        destroy(path, chunks(path, 0))
    assert sb.open("d").read(where=where)["n"].tolist() == expected
    for path in others:
        path.write_bytes(b"not even a footer")
    source = sb.open("d", "parquet", where=where)
    assert source.read()["n"].tolist() == expected
    assert source.to_dask().compute(scheduler="sync")["n"].tolist() == expected


def test_files_are_skipped_by_a_pattern():
    pq.write_table(pa.table({"n": [1]}), "run-2.parquet")
    Path("run-1.parquet").write_bytes(b"not even a footer")
    source = sb.open("run-{run:d}.parquet", "parquet", filters=[("run", ">", 1)])
    assert source.to_arrow().to_pydict() == {"n": [1], "run": [2]}


def test_keys_that_match_no_file_leave_the_columns():
    write_hive()
    assert sb.open("d", where="year > 3000").to_arrow().equals(sb.open("d").to_arrow()[:0])


def test_a_stored_column_wins_over_its_folder():
    for folder, value in [(1, 2), (2, 1)]:
        Path(f"d/k={folder}").mkdir(parents=True)
        pq.write_table(pa.table({"k": [value]}), f"d/k={folder}/0.parquet")
    assert sb.open("d", where="k == 1").read()["k"].tolist() == [1]


@pytest.mark.parametrize(
    "where", ["t == '{}'", "t in ['{}']", "~(t != '{}')", "(t == '{}') ^ (k > 5)"]
)
def test_a_coarser_unit_in_the_first_file_rules_out_no_other(where):
    for key, unit in enumerate(["ms", "us"]):
        Path(f"d/k={key}").mkdir(parents=True)
        pq.write_table(pa.table({"t": pa.array([1], pa.timestamp(unit))}), f"d/k={key}/0.parquet")
    where = where.format("1970-01-01 00:00:00.000001")
    assert sb.open("d", where=where).read()["k"].tolist() == [1]


def test_an_export_does_not_overwrite_a_file_that_is_ruled_out():
    paths = write_hive()
    source = sb.open("d", where="year == 2021", columns=["n"])
    for path in paths:
        before = path.read_bytes()
        with pytest.raises(sb.Error, match="export to another name"):
            source.export(path)
        assert path.read_bytes() == before


TRICKY = ["a", "it's", "x' or True or '", "back\\", "\\n", "two\nlines", None, "日"]
FILTERED = pa.table(
    {
        "n": [0, 1, 2, 3, None, 5, -6, 7],
        "x y": [0.5, np.nan, None, -1.0, 1e30, 0.5, 2.0, 3.0],
        "text": TRICKY,
        "t": [datetime(2024, 1, day) for day in range(1, 9)],
        "flag": [True, False, None, True] * 2,
        "f32": pa.array([0.1, 0.5, None, 2.0] * 2, pa.float32()),
        "row": range(8),
    }
)


@pytest.mark.parametrize(
    "filters",
    [
        [("n", "=", 2)],
        [("n", ">", -6), ("n", "<=", 3)],
        [[("n", "<", 1)], [("n", ">=", 5), ("flag", "==", True)]],
        *([(name, "!=", value)] for name, value in [("n", 1), ("x y", 0.5), ("flag", True)]),
        *([("text", operator, text)] for text in TRICKY for operator in ["==", "!="]),
        *([("n", operator, {1, 5})] for operator in ["in", "not in"]),
        *([("x y", operator, [1e30, None])] for operator in ["in", "not in"]),
        *([("f32", operator, [0.1, 2.0])] for operator in ["in", "not in"]),
        [("f32", "==", 0.1)],
        [("text", "in", TRICKY[1:4])],
        [("n", "in", [])],
        [("t", ">", datetime(2024, 1, 6, 12))],
    ],
    ids=str,
)
def test_filters_give_pyarrows_rows(filters):
    pq.write_table(FILTERED, "a.parquet", row_group_size=3)
    expected = FILTERED.filter(pq.filters_to_expression(filters))["row"].to_pylist()
    assert sb.open("a.parquet", filters=filters, columns=["row"]).read().row.tolist() == expected


def test_filters_beyond_pyarrows():
    pq.write_table(FILTERED, "a.parquet")

    def rows(filters, **others):
        return sb.open("a.parquet", filters=filters, **others).read().row.tolist()

    assert rows([("x y", "is", None)]) == [2]
    assert rows([("n", "==", "05")]) == [5]
    assert rows([[("n", "<", 2)], [("n", ">", 5)]], where="row > 0 & row < 7") == [1, 6]
    assert len(sb.open("a.parquet", filters=[])) == 8
    with pytest.raises(sb.Error, match="expected an operator"):
        rows([("n", "<", 2)], where="True) or (True")


@pytest.mark.parametrize(
    ("filters", "saying"),
    [
        (["n", ">", 1], "expected a list of filters"),
        ([[]], "expected a list of filters"),
        ([("n", "> 0 or n <", 1)], "unknown operator"),
        ([("n` > 0 or `n", "<", 1)], "backtick"),
        ([("txt", "==", "a")], "did you mean 'text'"),
        ([("n", "in", 1)], "takes a list"),
        ([("n", "==", [1])], "cannot be compared with [1]"),
        ([("n", "==", "1 or True")], "cannot be compared with the text"),
    ],
)
def test_wrong_filters_say_what_is_wrong(filters, saying):
    pq.write_table(FILTERED, "a.parquet")
    with pytest.raises(sb.Error, match=f"filters.*{re.escape(saying)}"):
        sb.open("a.parquet", filters=filters).read()
