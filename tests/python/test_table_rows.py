"""Lists of a table's rows, loops over them, and the arguments `columns` and `where`."""

from datetime import date

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tables
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal

import sourcebook as sb
from support import DEMO, conforms, values

COUNT = 60


def frame():
    numbers = np.arange(COUNT)
    return pd.DataFrame(
        {
            "n": numbers,
            "x": (numbers / 7).astype("f4"),
            "text": [f"é{number}" * (number % 3) for number in numbers],
            "at": pd.date_range("2020-03-28", periods=COUNT, freq="7h", tz="Europe/Paris"),
            "span": pd.to_timedelta(numbers, "s"),
            "kind": pd.Categorical.from_codes(numbers % 3, ["z", "a", "m", "unused"]),
            "ok": numbers % 2 == 0,
        }
    )


def write_records():
    rows = values([("n", "i2"), ("x", "f4"), ("s", "S4"), ("v", "f8", (3,))], COUNT)
    with tables.open_file("a.h5", "w") as file:
        file.create_table("/", "t", rows, chunkshape=16, filters=tables.Filters(1))
    return sb.open("a.h5", chunks=25)


def write_numbers():
    with h5py.File("a.h5", "w") as file:
        file["t"] = values([("n", "u1"), ("x", "f4")], COUNT)
    return sb.open("a.h5")


def write_strings():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("t", data=frame().text.tolist(), dtype=h5py.string_dtype(), chunks=(8,))
    return sb.open("a.h5")


def write_fixed_store():
    frame().drop(columns="kind").set_index("at").to_hdf("a.h5", key="t")
    return sb.open("a.h5")


def write_table_store():
    frame().set_index(["text", "n"]).to_hdf("a.h5", key="t", format="table")
    return sb.open("a.h5")


def write_parquet():
    frame()[:40].to_parquet("0.parquet", row_group_size=16, index=False)
    frame()[40:].to_parquet("1.parquet", index=False)
    return sb.open("*.parquet")


WRITERS = [
    write_records,
    write_numbers,
    write_strings,
    write_fixed_store,
    write_table_store,
    write_parquet,
]


@pytest.mark.parametrize("write", WRITERS)
def test_rows_come_in_the_order_given(write):
    source = write()
    whole = source.read()

    @given(st.lists(st.integers(-COUNT, COUNT - 1), min_size=1, max_size=9) | st.slices(COUNT))
    def check(rows):
        expected = whole.iloc[rows]
        if len(expected):
            for found in [source[rows], source.read(rows), pd.concat(source.stream(rows))]:
                assert_frame_equal(found, expected, check_freq=False, check_categorical=False)
        assert source.to_arrow(rows).num_rows == len(expected)

    check()
    mask = np.arange(COUNT) % 7 == 0
    assert_frame_equal(source[mask], whole[mask], check_freq=False, check_categorical=False)
    assert source[[]].shape == (0, whole.shape[1])
    with pytest.raises(IndexError, match="index 60 is out of bounds for axis 0"):
        source[[0, COUNT]]


@pytest.mark.parametrize("write", WRITERS)
def test_a_loop_gives_the_rows_of_the_whole(write):
    source = write()
    whole = source.read()
    for row in [*range(COUNT), 5, -1, 33]:
        found = source[row]
        expected = whole.iloc[row]
        assert_series_equal(found, expected)
        assert list(map(type, found.array)) == list(map(type, expected.array))
        found.iloc[0] = found.iloc[-1]
        found.index.name = "changed"
    assert len(list(source)) == COUNT


def test_a_row_with_a_null_is_like_a_frames():
    pd.DataFrame({"n": pd.array([1, None, 3], "Int64"), "s": ["a", None, "c"]}).to_parquet("a.pq")
    source = sb.open("a.pq")
    for row in [0, 1, 2, 1]:
        assert_series_equal(source[row], source[row : row + 1].iloc[0])


DAY = date(1970, 1, 1)
COLUMNS = {
    "nulls": {"n": [1, None, 3, None], "x": [None, 1.5, 2.5, 3.5], "s": ["a", None, None, "d"]},
    "numbers with nulls": {"n": [1, None, 3, None], "x": [0.5, 1.5, float("nan"), 3.5]},
    "dates": {"day": [DAY, DAY.replace(2024), DAY.replace(1066), DAY], "n": [1, 2, 3, 4]},
    "two units": {
        "a": pa.array([0, 1, 2, 3], pa.duration("s")),
        "b": pa.array([0, 4, 5, 6], pa.duration("ms")),
    },
    "zones": {"t": pa.array([0, 1, None, 10**9], pa.timestamp("s", "Europe/Oslo")), "n": [1] * 4},
    "half floats": {"x": np.array([0.1, 2, -3, 6e4], "f2"), "s": list("abcd")},
    "records": {"r": [{"a": n, "b": [n, 2.5], "c": {"d": str(n)}} for n in range(4)]},
    "lists": {"texts": [[], ["a"], ["b", "c"], []], "rows": [[[1], [2, 3]], [[4]], [], [[5]]]},
}


@pytest.mark.parametrize("name", COLUMNS)
def test_rows_of_every_type_are_built_without_a_frame(name, monkeypatch):
    pq.write_table(pa.table(COLUMNS[name]), "a.parquet")
    source = sb.open("a.parquet")
    expected = [source[row : row + 1].iloc[0] for row in range(4)]
    for row in range(4):
        source[row]
    monkeypatch.delattr(sb._frames, "to_pandas")
    for row in range(4):
        assert_series_equal(source[row], expected[row])
        assert list(map(repr, source[row].array)) == list(map(repr, expected[row].array))


@pytest.mark.parametrize(
    "fields", [[("z", "c8"), ("x", "f4")], [("z", "c16"), ("m", "i2", (2, 3))]]
)
def test_rows_with_complex_numbers_and_matrices(fields):
    with tables.open_file("a.h5", "w") as file:
        file.create_table("/", "t", values(fields, 5))
    source = sb.open("a.h5")
    for row in range(5):
        expected = source[row : row + 1].iloc[0]
        assert list(map(repr, source[row].array)) == list(map(repr, expected.array))


def test_a_row_keeps_a_category_that_earlier_rows_lack():
    for number, names in enumerate([["a", "b"], ["y", "z"]]):
        pd.DataFrame({"c": pd.Categorical(names)}).to_parquet(f"{number}.parquet")
    assert [row["c"] for row in sb.open("*.parquet")] == ["a", "b", "y", "z"]


def test_stepped_rows_of_a_store_keep_a_frequency():
    whole = pd.DataFrame({"x": range(9)}, pd.date_range("2024", periods=9))
    whole.to_hdf("a.h5", key="k")
    for rows in [np.s_[::2], np.s_[::-1], np.s_[7:1:-3]]:
        assert sb.open("a.h5")[rows].index.freq == whole.iloc[rows].index.freq


def test_listed_rows_may_hold_more_bytes_than_one_batch_can():
    pq.write_table(pa.table({"blob": [b"x" * (1 << 20), b"y"]}), "a.parquet")
    blobs = sb.open("a.parquet").to_arrow(rows=[0] * 2049 + [1])["blob"]
    assert [len(blobs), len(blobs[2048].as_py()), blobs[-1].as_py()] == [2050, 1 << 20, b"y"]


def test_a_loop_reads_each_chunk_at_most_twice():
    with tables.open_file("a.h5", "w") as file:
        rows = values([("n", "i8"), ("x", "f8")], 20_000)
        file.create_table("/", "t", rows, chunkshape=10_000, filters=tables.Filters(1))
    source = sb.open("a.h5")
    before = sb.chunk_cache_stats()["hits"]
    assert [source[row]["x"] for row in range(9900, 10_100)] == rows["x"][9900:10_100].tolist()
    assert sb.chunk_cache_stats()["hits"] - before >= 198


def test_a_damaged_row_does_not_fail_its_neighbours():
    with tables.open_file("a.h5", "w") as file:
        file.create_table("/", "t", np.array([b"red"] * 50 + [b"\xff"], [("colour", "S3")]))
    source = sb.open("a.h5", encoding="utf-8")
    assert [source[row]["colour"] for row in range(50)] == ["red"] * 50
    with pytest.raises(ValueError, match="is not UTF-8"):
        source[50]


def test_listed_rows_combine_with_a_partition_columns_and_a_condition():
    source = write_parquet()
    assert source.read([9, 2, 9, 4], "n", "x > 0.5")["n"].tolist() == [9, 9, 4]
    assert source.read_partition(1, [3, -1], "n").to_dict()["n"] == {19: 19, 31: 31}
    assert source[[41, 0, 17]]["kind"].tolist() == frame().kind[[41, 0, 17]].tolist()
    source.export("b.csv", [7, 3, 7], "n")
    assert pd.read_csv("b.csv")["n"].tolist() == [7, 3, 7]
    images = sb.open_catalog(DEMO).shapes
    assert images[[7, 3, 7]]["image"].tolist() == [images[row][0] for row in (7, 3, 7)]


def test_a_table_of_unknown_length_takes_a_step_but_no_list():
    frame()[["n", "x"]].to_csv("a.csv", index=False)
    source = sb.open("a.csv", blocksize=100)
    for rows in [np.s_[::7], np.s_[3:50:11], np.s_[59::2], np.s_[1 :: 10**30]]:
        assert_frame_equal(source[rows], source.read().iloc[rows])
    with pytest.raises(TypeError, match="only reading tells"):
        source[[1, 2]]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_every_table_takes_columns_and_where(kind):
    whole = frame()[["n", "x", "ok"]].astype({"x": "f8"})
    for number, part in enumerate([whole[:25], whole[25:]]):
        getattr(part, f"to_{kind}")(f"{number}.{kind}", index=False)
    arguments = {"columns": ["x", "n"], "where": "ok & (n > 10)"}
    source = sb.open(f"*.{kind}", **arguments)
    expected = whole.query("ok and n > 10")[["x", "n"]].reset_index(drop=True)
    assert_frame_equal(source.read(), expected)
    assert_frame_equal(source.to_dask().compute().reset_index(drop=True), expected)
    assert_frame_equal(sb.open(f"*.{kind}", columns=["ok", "n"]).read(), whole[["ok", "n"]])
    conforms(f"*.{kind}", **arguments)
    with pytest.raises(KeyError, match="did you mean 'ok'"):
        sb.open(f"*.{kind}", where="okk")


def test_an_archive_takes_columns_and_where_but_an_array_does_not():
    catalog = sb.open_catalog(DEMO)
    whole = catalog.shapes.read()
    chosen = catalog.shapes(columns=["key"], where="label == 1").read()
    assert chosen["key"].tolist() == whole.key[whole.label == 1].tolist()
    assert catalog.shapes(columns=["label"])[3] == catalog.shapes[3]
    with pytest.raises(ValueError, match="need a table"):
        catalog.scans(where="a > 1").read()
