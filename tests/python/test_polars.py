"""`to_polars` passes columns, limits and filters down, and never changes an answer by it."""

import datetime as dt
import operator
import pickle
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tables
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import sourcebook as sb
from sourcebook._polars_filter import Translator
from support import DEMO

col = pl.col
FLOATS = [-np.inf, -1.5, -0.0, 0.0, 0.1, 1.0, 16777217.0, 1e300, np.inf, np.nan]
TEXTS = ["", "a", "a\0b", "ab", "b", "it's", 'q"`\\', "é", "\U0001f600"]
TIMES = [dt.datetime(1969, 12, 31, 23, 59, 59, 999_999), dt.datetime(2024, 3, 1)]
TIMES += [dt.datetime(2024, 3, 1, 0, 0, 0, 1500), dt.datetime(2024, 3, 2, 12)]
NUMBERS = [*FLOATS, -(2**63), -1, 0, 1, 100, 300, 2**53 + 1, 2**63 - 1]
# Each column's type, its values, and what a query compares it with.
COLUMNS = {
    "small": (pa.int8(), [-128, -1, 0, 1, 100], NUMBERS),
    "large": (pa.int64(), [-(2**63), 0, 1, 2**53, 2**53 + 1, 2**63 - 1], NUMBERS),
    "unsigned": (pa.uint64(), [0, 1, 2**63, 2**64 - 1], [*NUMBERS, 2**63]),
    "single": (pa.float32(), FLOATS, NUMBERS),
    "double": (pa.float64(), FLOATS, NUMBERS),
    "a text": (pa.string(), TEXTS, TEXTS),
    "bytes": (pa.binary(), [b"", b"a", b"\xff\x00"], [b"", b"a", b"\xff", b"\xff\x00"]),
    "ranked": (pa.dictionary(pa.int32(), pa.string(), ordered=True), TEXTS[::-1], TEXTS),
    "True": (pa.bool_(), [True, False], [True, False]),
    "day": (pa.date32(), [it.date() for it in TIMES], [*TIMES, dt.date(9999, 12, 31)]),
    "coarse": (pa.timestamp("ms"), TIMES, [*TIMES, dt.date(2024, 3, 1)]),
    "fine": (pa.timestamp("ns"), TIMES, TIMES),
    "zoned": (pa.timestamp("us", "UTC"), TIMES, [it.replace(tzinfo=dt.UTC) for it in TIMES]),
}
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    random = np.random.default_rng(0)
    columns = {}
    for name, (kind, choices, _) in COLUMNS.items():
        # Runs of one value let the statistics of a row group exclude it.
        picks = np.repeat(random.integers(len(choices) + 1, size=40), 3)
        values = [[*choices, None][pick] for pick in np.roll(picks, len(columns))]
        columns[name] = pa.array(values, kind)
    columns["record"] = pa.StructArray.from_arrays([columns["double"]], ["x"])
    path = tmp_path_factory.mktemp("polars") / "mixed.parquet"
    pq.write_table(pa.table(columns), path, row_group_size=6)
    source = sb.open(path)
    return source.to_polars(), pl.DataFrame(source)


@st.composite
def single_tests(draw):
    name = draw(st.sampled_from([*COLUMNS, "record"]))
    column = col(name).struct.field("x") if name == "record" else col(name)
    literals = st.sampled_from(COLUMNS.get(name, COLUMNS["double"])[2])
    low, high = (pl.lit(draw(literals)) for _ in range(2))
    compare = draw(st.sampled_from(COMPARISONS))
    options = [compare(column, low), compare(low, column), column.is_null(), column.is_not_null()]
    options += [column.eq_missing(low), column.ne_missing(low)]
    options += [column.is_between(low, high, draw(st.sampled_from(["both", "left", "none"])))]
    if name in COLUMNS and name != "ranked":
        kind, choices, _ = COLUMNS[name]
        listed = pa.array(draw(st.lists(st.sampled_from([*choices, None]), max_size=11)), kind)
        options += [column.is_in(pl.Series(listed).implode(), nulls_equal=draw(st.booleans()))]
    if name in ("single", "double"):
        options += [column.is_nan(), column.is_not_nan(), column * 2 > low]
        options += [compare(column.cast(pl.Float64), low), compare(column.cast(pl.Float32), low)]
    if name in ("small", "large"):
        options += [compare(column.cast(kind, strict=False), low) for kind in (pl.Int32, pl.UInt8)]
    if name == "a text":
        options += [column.str.starts_with(low)]
    return draw(st.sampled_from([*options, column] if name == "True" else options))


def combined(inner):
    return st.one_of(
        st.builds(operator.invert, inner),
        *(st.builds(logic, inner, inner) for logic in (operator.and_, operator.or_, operator.xor)),
        st.builds(lambda a, b, c: pl.when(a).then(b).otherwise(c), inner, inner, inner),
        st.builds(lambda a, flag: a.ne_missing(flag), inner, st.booleans()),
    )


@settings(max_examples=250)
@given(st.recursive(single_tests(), combined, max_leaves=4), st.none() | st.integers(0, 130))
def test_a_query_gives_the_same_rows_with_and_without_pushdown(mixed, predicate, rows):
    def query(frame):
        first = frame if rows is None else frame.head(rows)
        return first.filter(predicate).select("double", "a text", "large").collect()

    lazy, whole = mixed
    assert_frame_equal(query(lazy), query(whole.lazy()), check_exact=True)


@pytest.fixture
def pushed(monkeypatch):
    """The conditions that reach the engine."""
    conditions = []
    translate = Translator.condition

    def record(self, predicate):
        conditions.append(translate(self, predicate))
        return conditions[-1]

    monkeypatch.setattr(Translator, "condition", record)
    return conditions


@pytest.mark.parametrize(
    ("predicate", "condition"),
    [
        (col("small") > 1, "`small` > 1"),
        (col("double") > 1, "`double` > 1.0 or isnan(`double`)"),
        (col("double").is_between(0, 1), "(`double` >= 0.0) and (`double` <= 1.0)"),
        (col("single") == 0.1, "`single` == 0.10000000149011612"),
        (~(col("small") < 1), "`small` >= 1"),
        (col("a text").is_in(["it's"]), """`a text` in [b"it's"]"""),
        (col("ranked") == "a", "`ranked` == b'a'"),
        (col("day") < dt.date(2024, 3, 1), "`day` < '2024-03-01'"),
        (
            col("zoned") < TIMES[1].replace(tzinfo=dt.UTC),
            "`zoned` < '2024-03-01T00:00:00.000000+00:00'",
        ),
        (col("record").struct.field("x") < 1, "`record.x` < 1.0"),
        ((col("small") > 1) & (col("large") % 2 == 0), "`small` > 1"),
        ((col("small") > 1) | (col("large") % 2 == 0), None),
    ],
)
def test_what_is_known_of_a_filter_is_pushed(mixed, pushed, predicate, condition):
    lazy, whole = mixed
    assert_frame_equal(lazy.filter(predicate).collect(), whole.filter(predicate))
    assert pushed == [condition]


def test_a_filter_too_deep_for_the_engine_still_applies(mixed):
    lazy, whole = mixed
    predicate = col("small") == 0
    for step in range(120):
        predicate = (predicate | (col("small") == step)) & (col("large") != step + 2)
    assert_frame_equal(lazy.filter(predicate).collect(), whole.filter(predicate))


def damage_chunk(path, number):
    with tables.open_file(path) as file:
        chunk = file.root.t.chunk_info((number * file.root.t.chunkshape[0],))
    with Path(path).open("r+b") as file:
        file.seek(chunk.offset)
        file.write(bytes(chunk.size))


def test_filters_and_limits_reach_the_index_and_leave_other_chunks_unread():
    rows = np.zeros(40_000, [("n", "i8"), ("x", "f8")])
    rows["n"] = rows["x"] = np.arange(len(rows))
    rows["x"][[5, 31_000]] = np.nan
    with tables.open_file("a.h5", "w") as file:
        table = file.create_table("/", "t", rows, filters=tables.Filters(1), chunkshape=1000)
        table.cols.n.create_index()
        table.cols.x.create_csindex()
    damage_chunk("a.h5", 22)
    lazy = sb.open("a.h5", key="t").to_polars()
    whole = pl.DataFrame(rows)
    for predicate in [col("n") < 7, col("x") > 39_990, col("n").is_in([3, 35_000])]:
        assert_frame_equal(lazy.filter(predicate).collect(), whole.filter(predicate))
    assert_frame_equal(lazy.head(5).collect(), whole.head(5))
    for where in ["n > 39996", "x < 3", "n in (1, 5, 35000)"]:
        assert duckdb.sql(f"select count(*) from lazy where {where}").fetchall() == [(3,)]
    with pytest.raises(sb.InvalidDataError):
        lazy.collect()


def test_only_the_columns_of_a_query_are_read():
    Path("a.csv").write_text("a,b\n1,2\n3,oops\n")
    lazy = sb.open("a.csv", dtype={"b": "int64"}).to_polars()
    assert lazy.select("a").collect()["a"].to_list() == [1, 3]
    with pytest.raises(sb.InvalidDataError, match="oops"):
        lazy.collect()


@pytest.mark.parametrize(
    "where",
    [
        "double > 0.1",
        "single = 0.1",
        "not (single <= 1)",
        "\"a text\" in ('a', 'it''s') or small is null",
        "small between -1 and 1 and large <> 0",
        "day >= '2024-03-01' and fine < '2024-03-02'",
    ],
)
def test_duckdb_gives_the_same_rows_as_from_a_table(mixed, where):
    lazy, whole = mixed
    connection = duckdb.connect()
    connection.register("lazy", lazy)
    connection.register("arrow", whole.to_arrow())
    connection.sql("create table stored as from arrow")
    query = "select large, small from {} where " + where
    expected = connection.sql(query.format("stored")).fetchall()
    assert expected
    assert connection.sql(query.format("lazy")).fetchall() == expected


def test_any_source_is_a_lazy_frame_that_can_be_used_again_and_pickled():
    catalog = sb.open_catalog(DEMO)
    np.save("records.npy", np.array([(1, 2.5), (3, 4.5)], "i4,f8"))
    for source in [catalog.weather, catalog.shapes, sb.open("records.npy")]:
        lazy = source.to_polars()
        whole = pl.DataFrame(source)
        assert_frame_equal(lazy.collect(), whole)
        assert_frame_equal(lazy.head(1).collect(), whole.head(1))
        assert_frame_equal(lazy.filter(False).collect(), whole.clear())
        assert lazy.select(pl.len()).collect().item() == len(whole)
    lazy = sb.open("records.npy").to_polars().filter(col("f0") > 1).select("f1")
    assert pickle.loads(pickle.dumps(lazy)).collect().item() == 4.5
