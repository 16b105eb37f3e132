from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import as_json, conforms, fails, flags, read_table, survives_damage

VARIED = pa.table(
    {
        "n": [1, None, 3, 2**62, 5],
        "x": pa.array([0.5, -1, None, 1e30, 2], pa.float32()),
        "text": ["a", "", None, "é日", "e"],
        "time": pa.array([datetime(2020, 1, d) for d in range(1, 6)], pa.timestamp("us", "UTC")),
        "day": [date(2020, 1, d) for d in range(1, 6)],
        "price": [Decimal("1.25")] * 5,
        "list": [[1], [], None, [2, 3], [None]],
        "record": [{"a": n, "b": str(n)} for n in range(5)],
        "nothing": pa.nulls(5),
    }
)


def write(name, table, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table), name, **options)
    return name


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
def test_values_are_pyarrows(codec):
    write("t.parquet", VARIED, compression=codec, row_group_size=2)
    assert read_table("t.parquet").equals(pq.read_table("t.parquet"))
    conforms("t.parquet")


def test_categories_keep_their_values():
    for name, words in [("a", ["x", "y", "x"]), ("b", ["z", None])]:
        write(f"d/{name}.parquet", {"kind": pa.array(words).dictionary_encode()})
    assert read_table("d")["kind"].to_pylist() == ["x", "y", "x", "z", None]
    conforms("d")


def test_partitions_are_row_groups_or_files():
    write("no-extension", VARIED, row_group_size=2)
    found = as_json("inspect", "no-extension")
    assert (found["shape"], found["npartitions"]) == ([5, 9], 3)
    assert read_table("no-extension", "--partition", 1)["n"].to_pylist() == [3, 2**62]
    assert as_json("inspect", "no-extension", *flags(split_row_groups=False))["npartitions"] == 1


def test_rows_and_columns_of_a_large_group():
    table = pa.table({"a": np.arange(400_000), "b": np.arange(400_000) / 3})
    write("t.parquet", table, data_page_size=4096)
    found = read_table("t.parquet", *flags(columns="b,a", engine="pyarrow"), "--rows", "999:300000")
    assert found.equals(table.select(["b", "a"])[999:300_000])


def test_hive_folders_give_their_columns():
    table = pa.table({"v": [1, 2, 3], "year": [2020, 2021, 2021], "site": ["a/b c", None, "x"]})
    pq.write_to_dataset(table, "d", partition_cols=["year", "site"])
    Path("d/_SUCCESS").touch()
    for path in ["d", "d/**/*.parquet", "d/**"]:
        assert read_table(path, "--driver", "parquet").sort_by("v").equals(table)
    conforms("d")
    write("d/stray.parquet", {"v": [4]})
    fails("head", "d", saying="its folders give the columns [year, site]")


def test_fields_in_the_path_become_columns():
    write("year=2020/a_1.parquet", {"v": [1]}), write("year=2021/b_2.parquet", {"v": [2]})
    found = read_table("year={year}/{site}_{run:d}.parquet", "--driver", "parquet")
    expected = {"v": [1, 2], "year": ["2020", "2021"], "site": ["a", "b"], "run": [1, 2]}
    assert found.to_pydict() == expected


def test_files_match_columns_by_name():
    write("d/1.parquet", {"a": [1], "b": [None]}), write("d/2.parquet", {"b": ["x"], "a": [2]})
    write("d/3.parquet", pq.read_table("d/2.parquet")[:0])
    assert read_table("d").to_pydict() == {"a": [1, 2], "b": [None, "x"]}
    conforms("d")
    write("d/4.parquet", {"a": [2.5], "b": ["y"]})
    fails("head", "d", saying=["4.parquet", "column 'a' is Float64, but Int64"])
    assert read_table("d", *flags(columns="b"))["b"].to_pylist() == [None, "x", "y"]


def test_text_of_either_width_joins():
    write("d/1.parquet", {"a": ["x"]}), write("d/2.parquet", {"a": pa.array(["y"], "large_string")})
    assert read_table("d").to_pydict() == {"a": ["x", "y"]}


def test_sparks_times_never_wrap_around():
    times = [datetime(1700, 1, 2, 3, 4, 5, 6), None, datetime(9999, 12, 31)]
    write("t.parquet", {"t": times}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table("t.parquet", "--rows", ":2").equals(pq.read_table("t.parquet")[:2])
    fails("head", "t.parquet", saying=["column 't'", "coerce_int96_timestamp_unit"])
    found = read_table("t.parquet", *flags(coerce_int96_timestamp_unit="us"))
    assert found["t"].to_pylist() == times


def test_filters_and_a_field_of_a_record():
    write("t.parquet", VARIED, row_group_size=2)
    arguments = flags(filters='[["n", ">", 1]]', columns="record.b")
    assert read_table("t.parquet", *arguments).to_pydict() == {"record.b": ["2", "3", "4"]}
    assert as_json("head", "t.parquet", "--columns", "record.a", "-n", 1) == [{"record.a": 0}]
    conforms("t.parquet", filters=[["n", ">", 1]], columns=["record.b"])


def test_refusals():
    write("d/t.parquet", VARIED)
    fails("head", "d", *flags(filters="n > 1"), saying=["'filters'", "expected a list"])
    fails("head", "d", *flags(columns="txt"), saying="did you mean 'text'?")
    Path("d/_delta_log").mkdir()
    fails("head", "d", saying="Delta Lake")
    Path("cut.parquet").write_bytes(Path("d/t.parquet").read_bytes()[:-20])
    fails("head", "cut.parquet", saying="cut.parquet: not a readable Parquet file")


def test_damage_never_crashes():
    write("t.parquet", VARIED, compression="none", store_schema=False, write_statistics=False)
    survives_damage("t.parquet", "t.parquet")
