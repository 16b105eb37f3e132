"""A condition keeps the rows that PyTables' `read_where` keeps, from a source of any driver."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tables
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import sourcebook as sb
from support import as_json, assert_same, fails, picture, read_array, read_table, write_tar

NUMBERS = {"a": "i1", "b": "u2", "c": "i4", "d": "u4", "e": "i8", "x": "f4", "y": "f8"}


def make_rows(count):
    rng = np.random.default_rng(0)
    rows = np.zeros(count, [("row", "i4"), *NUMBERS.items(), ("ok", "?"), ("s", "S3"), ("t", "S2")])
    rows["row"] = np.arange(count)
    rows["ok"] = rng.integers(0, 2, count)
    for name in "abcde":
        rows[name] = rng.integers(0 if name in "bd" else -9, 10, count)
    for name in "xy":
        rows[name] = rng.choice([np.nan, np.inf, 0, 0.1, -2.5, 3, 7.25], count)
    for name in "st":
        rows[name] = rng.choice([b"", b"a", b"ab", b"b", b"~"], count)
    return rows


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("where") / "a.h5"
    with tables.open_file(path, "w") as file:
        file.create_table("/", "t", make_rows(600), filters=tables.Filters(1), chunkshape=64)
    with tables.open_file(path) as file:
        yield file.root.t, sb.open(path, chunks=250)


def joined(left, operators, right):
    return st.builds("({} {} {})".format, left, st.sampled_from(operators), right)


ORDERS = ["<", "<=", "==", "!=", ">", ">="]
CONSTANTS = st.sampled_from(["2", "-3", "0.1", "7.25", "1e9", "1000000000", "5000000000"])
ARITHMETIC = st.recursive(
    st.sampled_from(list(NUMBERS)),
    lambda inner: (
        joined(inner, ["+", "-", "*", "/", "%"], inner | CONSTANTS)
        | joined(CONSTANTS, ["-", "/"], inner)
        | inner.map("(-{})".format)
        | st.sampled_from(["abs(x)", "abs(y)", "sqrt(y)", "(a ** 2)", "(x ** 2)"])
    ),
    max_leaves=3,
)
CONDITIONS = st.recursive(
    joined(ARITHMETIC, ORDERS, ARITHMETIC | CONSTANTS)
    | joined(st.just("s"), ORDERS, st.sampled_from(["t", "b'a'", r"b'\x7e'", "b'ab'"]))
    | st.sampled_from(
        ["ok", "(ok == False)", "(s == b'')", "(abs(c) > 4)", "(c & 3 == 1)", "(c // 4 == -1)"]
    ),
    lambda inner: joined(inner, ["&", "|"], inner) | inner.map("(~{})".format),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore:Generating overly large repr")
@settings(max_examples=400)
@given(condition=CONDITIONS, start=st.integers(0, 100), stop=st.integers(300, 700))
def test_random_conditions_mean_what_they_do_in_pytables(table, condition, start, stop):
    peer, source = table
    found = source.to_arrow(slice(start, stop), ["row"], condition)["row"].to_pylist()
    assert found == peer.get_where_list(condition, {}, start=start, stop=stop).tolist()


@pytest.mark.parametrize("library", [None, "zlib", "blosc:lz4", "blosc2:zstd"])
def test_matches_have_all_their_columns(library):
    rows = make_rows(30_000)
    with tables.open_file("a.h5", "w") as file:
        file.create_table(
            "/", "t", rows, filters=library and tables.Filters(1, library), chunkshape=9001
        )
    for condition, kept in [
        ("row % 97 == 5", rows["row"] % 97 == 5),
        ("c > 0", rows["c"] > 0),
        ("row >= 0", ...),
    ]:
        assert_same(np.asarray(sb.open("a.h5", where=condition, chunks=7000)), rows[kept])


def test_times_labels_and_fields_as_in_pytables():
    colours = tables.Enum({"red": 4, "green": 2})
    columns = {
        "at": tables.Time64Col(pos=0),
        "colour": tables.EnumCol(colours, "red", "uint8", pos=1),
        "z": tables.ComplexCol(16, pos=2),
        "big": tables.UInt64Col(pos=3),
        "p": {"_v_pos": 4, "n": tables.Int8Col()},
    }
    with tables.open_file("a.h5", "w") as file:
        table = file.create_table("/", "t", columns)
        table.append([(0.25, 2, 1j, 2**64 - 1, (0,)), (86400.1, 4, -1j, 2**64 - 2, (1,))])
        table.flush()
        own = ["at > 0.25", "at == 86400.1", "at - 5 > 0", "colour == 4", "z.imag < 0"]
        assert all(table.get_where_list(condition).tolist() == [1] for condition in own)
    more = [
        "at > '1970-01-02'",
        "at > 1970-01-02T00:00",
        "colour in ['red']",
        "big < 2**64 - 1",
        "p.n == 1",
    ]
    for condition in own + more:
        assert sb.open("a.h5").to_arrow(where=condition)["p"].to_pylist() == [{"n": 1}], condition


FRAME = pd.DataFrame(
    {
        "n": range(12),
        "site name": ["a", "b", None] * 4,
        "at": pd.date_range("2024-01-01", periods=12, freq="12h", unit="s"),
    }
)


@pytest.fixture(params=["csv", "parquet", "table", "fixed"])
def source(request):
    if request.param == "csv":
        FRAME[:5].to_csv("0.csv", index=False)
        FRAME[5:].to_csv("1.csv", index=False)
        return sb.open("*.csv", csv_kwargs={"parse_dates": ["at"]})
    if request.param == "parquet":
        FRAME.to_parquet("a.parquet", row_group_size=5)
        return sb.open("a.parquet")
    FRAME.to_hdf("a.h5", key="k", format=request.param)
    return sb.open("a.h5", chunks=5)


def test_every_way_of_reading_takes_a_condition(source):
    where = "`site name` != 'b' and at >= '2024-01-02'"
    expected = [2, 3, 5, 6, 8, 9, 11]
    assert source.read(where=where).n.tolist() == expected
    assert list(source.read(columns="n", where=where)) == ["n"]
    assert source.to_arrow(columns=["n"], where=where).to_pydict() == {"n": expected}
    assert source.read(slice(3, 9), where=where).n.tolist() == [3, 5, 6, 8]
    assert source.head(3, where=where).n.tolist() == [2, 3, 5]
    assert source.read_partition(0, where=where).n.tolist() == [2, 3]
    assert_frame_equal(pd.concat(source.read_chunked(where=where)), source.read(where=where))
    assert pd.concat(source.stream(where=where)).n.tolist() == expected
    assert (
        source.to_dask(columns=["n"], where=where).n.compute(scheduler="sync").tolist() == expected
    )
    assert source.export("out.parquet", columns=["n"], where=where) == len(expected)
    assert source.to_arrow(columns=[], where=where).num_rows == len(expected)
    assert source.read(where="n > 99").dtypes.equals(source.read().dtypes)


def test_the_command_line():
    rows = make_rows(50)
    with tables.open_file("a.h5", "w") as file:
        file.create_table("/", "t", rows)
    where = ["--where", "-row % 3 == 0"]
    assert as_json("head", "a.h5", *where, "-n", 2, "--columns", "row") == [{"row": 0}, {"row": 3}]
    assert [row["row"] for row in as_json("head", "a.h5", *where, "--rows", "-7:")] == [45, 48]
    assert_same(read_array("a.h5", *where), rows[::3])
    assert (
        read_table("a.h5", "--arg", "where=row > 44", "--arg", "columns=s", "--rows", "1:")[
            "s"
        ].to_pylist()
        == rows["s"][46:].tolist()
    )
    assert as_json("inspect", "a.h5", "--arg", "where=ok")["shape"] == [None, len(rows.dtype)]
    fails("head", "a.h5", "--where", "rwo > 1", saying=["a.h5", "did you mean 'row'?"])


def test_the_where_argument_makes_a_source_like_any_other():
    rows = make_rows(90)
    for number in range(2):
        with tables.open_file(f"{number}.h5", "w") as file:
            file.create_table("/", "t", rows[45 * number :][:45], chunkshape=8)
    source = sb.open("*.h5", where="ok", columns=["row"], chunks=20)
    expected = rows["row"][rows["ok"]].tolist()
    assert source.to_dask().compute(scheduler="sync").row.tolist() == expected
    assert source.read(where="row > 50").row.tolist() == [row for row in expected if row > 50]
    sb.check_conformance(source)


def test_an_image_archive():
    for name in ["cat", "dog"]:
        write_tar(f"pets/{name}.tar", {f"{at}.png": picture(at) for at in range(3)})
    found = sb.open("pets").to_arrow(where="class == 'dog'")
    assert found["image"].to_pylist() == [picture(at) for at in range(3)]


def test_zones_days_and_decimals():
    times = pd.to_datetime(["2024-10-27T00:30Z", "2024-10-27T01:30Z"])
    columns = {
        "n": [0, 1],
        "paris": times.tz_convert("Europe/Paris"),
        "fixed": pa.array(times, pa.timestamp("ms", "+05:30")),
        "day": pa.array([19_000, 19_001], pa.date32()),
        "price": pa.array([1, 2], pa.decimal128(9, 2)),
    }
    pq.write_table(pa.table(columns), "a.parquet")
    source = sb.open("a.parquet")
    for condition in [
        "paris > '2024-10-27 02:45+02:00'",
        "fixed == '2024-10-27 07:00'",
        "day > '2022-01-08T12:00'",
        "price > 1.5",
    ]:
        assert source.to_arrow(where=condition)["n"].to_pylist() == [1], condition
    assert source.to_arrow(where="(paris < '2024-10-27 03:00') & (day < paris)").num_rows == 2
    with pytest.raises(ValueError, match="skip or repeat"):
        source.read(where="paris > '2024-10-27 02:30'")


@pytest.mark.parametrize(
    ("condition", "saying"),
    [
        ("c = 1", "character 3: write == to compare"),
        ("c >", "at the end: expected a column or a value"),
        ("(c > 1", r"expected \)"),
        ("s == 'a", "never closed"),
        ("c + 1", "expected a comparison or a boolean column, found a number"),
        ("s > 1", "the text column 's' cannot be compared with a number"),
        ("c == '1'", "a number cannot be compared with the text '1'"),
        ("c > @limit", "no variables"),
        ("__import__('os') > 1", "unknown function"),
        ("", "at the end"),
    ],
)
def test_a_wrong_condition_says_what_is_wrong(table, condition, saying):
    with pytest.raises(ValueError, match=saying):
        table[1].read(where=condition)


def test_an_array_takes_no_condition():
    np.save("a.npy", np.arange(3))
    with pytest.raises(ValueError, match="needs a table"):
        sb.open("a.npy").read(where="value > 1")
