"""What a Parquet footer says of types and indexes, and files whose types differ."""

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import sourcebook as sb
from support import ROOT

FASTPARQUET = ROOT / "tests" / "fixtures" / "fastparquet.parquet"


def write_files(*tables):
    Path("d").mkdir()
    for number, table in enumerate(tables):
        if isinstance(table, pd.DataFrame):
            table.to_parquet(f"d/{number}.parquet", row_group_size=2)
        else:
            pq.write_table(pa.table(table), f"d/{number}.parquet")
    return "d"


def frame(index, name=None):
    return pd.DataFrame({"n": range(len(index))}, pd.Index(index, name=name))


def assert_workers_agree(source):
    found = source.to_dask().compute(scheduler="sync")
    assert_frame_equal(found.reset_index(drop=True), source.read().reset_index(drop=True))


def test_an_index_in_the_footer_is_a_column():
    years = [range(2001, 2006), range(1990, 1975, -5), [1, 5, 6]]
    source = sb.open(write_files(*(frame(index, "year") for index in years)))
    expected = [year for index in years for year in index]
    assert source.read()["year"].tolist() == expected
    assert source.read(slice(3, 7))["year"].tolist() == expected[3:7]
    assert source.read([7, 0])["year"].tolist() == [1980, 2001]
    assert source.read(where="1985 <= year < 2003")["year"].tolist() == [2001, 2002, 1990, 1985]
    assert source.read(where="n == 2")["year"].tolist() == [2003, 1980, 6]
    assert_workers_agree(source)
    sb.check_conformance(source)


def test_a_file_without_the_index_has_nulls():
    source = sb.open(write_files(frame(range(2)), frame(range(7, 9), "id")))
    assert source.to_arrow()["id"].to_pylist() == [None, None, 7, 8]
    assert source.to_dask()["id"].sum().compute(scheduler="sync") == 15


@pytest.mark.parametrize("ranges", [[range(3)], [range(3), range(2)], [range(3, 5), range(3)]])
def test_an_index_that_counts_rows_adds_no_column(ranges):
    source = sb.open(write_files(*map(frame, ranges)))
    assert source.to_arrow().column_names == ["n"]
    assert_workers_agree(source)


@pytest.mark.parametrize("index", [range(5, 8), range(0, 9, 3)])
def test_labels_without_a_name_stay_the_index(index):
    source = sb.open(write_files(frame(index)))
    assert_frame_equal(source.read(), frame(index))
    assert_frame_equal(source(columns=["n"]).read(where="n > 0"), frame(index)[1:])
    assert_frame_equal(source.to_dask().compute(scheduler="sync"), frame(index))
    assert source(index=False).read()["__index_level_0__"].tolist() == list(index)


@pytest.mark.parametrize(("start", "expected"), [(2001, [2001, 2002]), (2, [0, 1])])
def test_files_that_are_ruled_out_tell_labels_from_a_count(start, expected):
    for key, index in enumerate([range(2), range(start, start + 2)]):
        Path(f"d/k={key}").mkdir(parents=True)
        frame(index).to_parquet(f"d/k={key}/0.parquet")
    Path("d/k=0/1.parquet").write_bytes(b"not even a footer")
    source = sb.open("d", where="k == 1")
    assert source.read().index.tolist() == expected
    assert source.to_dask().compute(scheduler="sync").index.tolist() == expected


def test_the_index_argument_overrides_the_index_of_an_export():
    sb.open(write_files(frame(range(5, 8)))).export("out.parquet")
    assert_frame_equal(sb.open("out.parquet").read(), frame(range(5, 8)))
    assert list(sb.open("out.parquet", index=False).read()) == ["n", "__index_level_0__"]
    by_n = sb.open("out.parquet", index="n")
    assert by_n.read().to_dict() == {"__index_level_0__": {0: 5, 1: 6, 2: 7}}
    assert_workers_agree(by_n)


def test_a_counting_index_joins_a_stored_one():
    source = sb.open(write_files(frame(range(2)), frame([9, 4, 5])))
    assert source.read()["__index_level_0__"].tolist() == [0, 1, 9, 4, 5]
    assert_workers_agree(source)


def test_an_index_of_another_length_is_left_out():
    table = pa.Table.from_pandas(frame(range(2001, 2005), "year"))
    with pytest.warns(UserWarning, match="another length"):
        assert sb.open(write_files(table[1:])).to_arrow().column_names == ["n"]


@pytest.mark.parametrize("keys", [["year"], ["site", "year"], ["day"]])
@pytest.mark.parametrize("drop", [True, False])
def test_the_index_argument(keys, drop):
    days = pd.date_range("2024-03-01", periods=3, tz="Asia/Tokyo")
    columns = {"year": [2001, 2002, 2003], "site": list("a'c"), "day": days, "n": [5, 7, 6]}
    pd.DataFrame(columns).set_index(keys, drop=drop).to_parquet("a.parquet")
    source = sb.open("a.parquet", index=True)
    assert_frame_equal(source.read(), pd.read_parquet("a.parquet"))
    assert_frame_equal(source(columns=["n"]).read(), pd.read_parquet("a.parquet", columns=["n"]))
    assert_frame_equal(source.to_dask().compute(scheduler="sync"), source.read())
    assert source(index="n").read().index.tolist() == [5, 7, 6]
    assert source(index=["n", "site"]).read().index.names == ["n", "site"]
    with pytest.raises(sb.Error, match="did you mean 'site'"):
        source(index="sit").read()


def test_seconds_keep_their_zone_at_any_depth():
    kind = pa.timestamp("s", "Asia/Tokyo")
    times = pa.array([0, 40_000], kind)
    columns = {
        "t": times,
        "coded": times.dictionary_encode(),
        "list": pa.array([[0], []], pa.list_(kind)),
        "record": pa.StructArray.from_arrays([pa.array([1, 2]), times], ["n", "t"]),
        "map": pa.array([[("a", 0)], []], pa.map_(pa.string(), kind)),
    }
    source = sb.open(write_files(columns))
    assert all("tz=Asia/Tokyo" in str(field.type) for field in source.to_arrow().schema)
    for name in ["t", "coded", "record.t"]:
        assert source.to_arrow(where=f"{name} == '1970-01-01 09:00'").num_rows == 1


def test_fastparquets_types_and_index():
    source = sb.open(FASTPARQUET)
    found = source.read()
    assert found["wait"].tolist() == [timedelta(hours=30), timedelta(seconds=-1), pd.NaT]
    assert [str(found[name].dt.tz) for name in ("tokyo", "fixed")] == ["Asia/Tokyo", "UTC+02:00"]
    assert found["year"].tolist() == [2001, 2002, 2003]
    assert source.read(where="wait > 86400 and tokyo == '2024-03-01 03:00'").year.tolist() == [2001]
    # Its statistics say that the greatest grade is 3.
    assert source.read(where="grade > 4").year.tolist() == [2002]


def test_fastparquets_seconds_give_a_notice():
    Path("a.parquet").write_bytes(FASTPARQUET.read_bytes().replace(b"64[us, A", b"64[s,  A"))
    with pytest.warns(UserWarning, match="'tokyo' was in seconds"):
        assert len(sb.open("a.parquet")) == 3


def test_periods():
    periods = pd.DataFrame({"p": pd.PeriodIndex(["2024-01", None], freq="M")})
    source = sb.open(write_files(periods))
    assert_frame_equal(source.read(), periods)
    periods.assign(p=periods.p.dt.asfreq("D")).to_parquet("d/1.parquet")
    with pytest.raises(sb.Error, match=r"period\[D\], but period\[M\]"):
        sb.open("d").read()


def test_nested_int96_times_never_wrap_around():
    table = pa.table({"times": [[datetime(9999, 12, 31)]]})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    with pytest.raises(sb.Error, match="coerce_int96_timestamp_unit"):
        sb.open("a.parquet").to_arrow()
    assert sb.open("a.parquet", coerce_int96_timestamp_unit="us").to_arrow().equals(table)


def test_the_footers_metadata_is_kept():
    table = pa.Table.from_pandas(frame(range(3)))
    kept = {"origin": "survey", "geo": json.dumps({"version": "1.1.0"})}
    source = sb.open(write_files(table.replace_schema_metadata(table.schema.metadata | kept)))
    assert source.metadata == kept
    as_bytes = {key.encode(): value.encode() for key, value in kept.items()}
    assert source.to_arrow(where="n > 0").schema.metadata == as_bytes
    source.export("out.parquet")
    assert pq.read_metadata("out.parquet").metadata.items() >= as_bytes.items()


def test_an_export_leaves_out_metadata_that_may_have_become_false():
    plain = {"encoding": "WKB", "crs": None}
    bounded = plain | {"bbox": [0, 0, 1, 1], "covering": {"bbox": {"xmin": ["box", "xmin"]}}}
    geo = {"primary_column": "a", "columns": {"a": plain, "b": bounded}}
    metadata = {"geo": json.dumps(geo), "org.apache.spark.sql.parquet.row.metadata": "{}"}
    source = sb.open(write_files(pa.table({"n": [1], "a": [b""], "b": [b""]}, metadata=metadata)))
    source.export("b.parquet", columns=["b"])
    found = json.loads(pq.read_metadata("b.parquet").metadata[b"geo"])
    assert found == {"primary_column": "b", "columns": {"b": plain}}
    source.export("n.parquet", columns=["n"])
    assert list(pq.read_metadata("n.parquet").metadata) == [b"ARROW:schema"]


def test_unreadable_metadata_of_pandas_gives_a_notice():
    with pytest.warns(UserWarning, match="metadata cannot be read"):
        assert len(sb.open(write_files(pa.table({"n": [1]}, metadata={"pandas": "{"})))) == 1


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["007", "7"], ["007", "7"]), (["01", "12"], [1, 12]), (["+1", "1"], ["+1", "1"])],
)
def test_hive_keys_never_merge(names, expected):
    for name in names:
        Path(f"d/k={name}").mkdir(parents=True)
        pq.write_table(pa.table({"n": [1]}), f"d/k={name}/0.parquet")
    assert sb.open("d").read()["k"].tolist() == expected
    assert sb.open("d", where=f"k == {expected[1]!r}").read()["k"].tolist() == expected[1:]


def record(**fields):
    return pa.struct(fields)


NOON = datetime(2024, 3, 1, 12)
JOINED = [
    (pa.int8(), -128, pa.int64(), 2**62, pa.int64()),
    (pa.uint32(), 2**32 - 1, pa.int8(), -1, pa.int64()),
    (pa.uint64(), 2**64 - 1, pa.uint8(), 255, pa.uint64()),
    (pa.float32(), 0.5, pa.float64(), 0.1, pa.float64()),
    (pa.float16(), 0.5, pa.float32(), 0.25, pa.float32()),
    (pa.string_view(), "a", pa.large_string(), "é", pa.string_view()),
    (pa.binary(), b"a", pa.large_binary(), b"\xff", pa.binary()),
    (pa.timestamp("ms"), NOON, pa.timestamp("us"), NOON.replace(microsecond=1), pa.timestamp("us")),
    (
        pa.timestamp("us", "UTC"),
        NOON,
        pa.timestamp("ms", "+00:00"),
        NOON,
        pa.timestamp("us", "UTC"),
    ),
    (pa.duration("s"), timedelta(-1), pa.duration("ms"), timedelta(2), pa.duration("ms")),
    (pa.time32("ms"), time(1), pa.time64("us"), time(2, 0, 0, 1), pa.time64("us")),
    (pa.date32(), date(1960, 1, 1), pa.date64(), date(2024, 1, 1), pa.date64()),
    (
        pa.decimal32(5, 1),
        Decimal("-1.5"),
        pa.decimal128(4, 3),
        Decimal("0.001"),
        pa.decimal128(7, 3),
    ),
    (pa.list_(pa.null()), [], pa.large_list(pa.int8()), [1, None], pa.list_(pa.int8())),
    (pa.list_(pa.int8(), 1), [1], pa.list_view(pa.int16()), [300, 2], pa.list_(pa.int16())),
    (
        record(a=pa.int8(), b=pa.string()),
        {"a": 1, "b": "x"},
        record(b=pa.large_string(), a=pa.int32()),
        {"a": 70_000, "b": None},
        record(a=pa.int32(), b=pa.string()),
    ),
    (
        pa.map_(pa.string(), pa.int8()),
        [("a", 1)],
        pa.map_(pa.large_string(), pa.int16()),
        [("b", 300)],
        pa.map_(pa.string(), pa.int16()),
    ),
]


@pytest.mark.parametrize(("first", "one", "second", "other", "common"), JOINED, ids=str)
def test_types_that_differ_in_spelling_or_width_join(first, one, second, other, common):
    files = {"v": pa.array([one, None], first)}, {"v": pa.array([None, other], second)}
    found = sb.open(write_files(*files)).to_arrow()
    found.validate(full=True)
    assert found["v"].equals(pa.chunked_array([pa.array([one, None, None, other], common)]))


def test_joined_files_are_filtered_and_sent_to_workers():
    one = {"r": pa.array([{"a": 1, "b": 9}], record(a=pa.int8(), b=pa.int8())), "l": [[1]]}
    other = {"r": pa.array([{"a": 9, "b": 1}], record(b=pa.int64(), a=pa.int64())), "l": [[2]]}
    write_files(one)
    pq.write_table(pa.table(other), "d/1.parquet", use_compliant_nested_type=False)
    assert sb.open("d").to_arrow(where="r.a == 9")["l"].to_pylist() == [[2]]
    assert_workers_agree(sb.open("d"))
    assert_workers_agree(sb.open("d", columns=["r.b"], where="r.a > 0"))


@pytest.mark.parametrize(
    "types",
    [
        (pa.uint64(), pa.int8()),
        (pa.int32(), pa.float64()),
        (pa.timestamp("us"), pa.timestamp("us", "UTC")),
        (pa.timestamp("us", "Asia/Tokyo"), pa.timestamp("us", "UTC")),
        (pa.decimal128(38, 0), pa.decimal128(5, 2)),
    ],
    ids=str,
)
def test_types_that_mean_something_else_are_refused(types):
    with pytest.raises(sb.Error, match=r"1\.parquet.*its column 'v' is"):
        sb.open(write_files(*({"v": pa.array([1], kind)} for kind in types))).read()


def test_a_time_that_does_not_fit_the_finer_unit_is_an_error():
    files = {"t": [datetime(9999, 1, 1)]}, {"t": pa.array([1], pa.timestamp("ns"))}
    with pytest.raises(sb.Error, match=r"0\.parquet, column 't'.*does not fit"):
        sb.open(write_files(*files)).read()


def test_fields_of_a_struct_are_selected_like_columns():
    rows = [{"tags": [1], "at": {"x": 1.5, "y": 2}}, None, {"tags": None, "at": None}]
    source = sb.open(write_files({"r": rows, "n": [0, 1, 2]}))
    expected = {"r.at.y": [2, None, None], "n": [0, 1, 2], "r.tags": [[1], None, None]}
    names = list(expected)
    assert source(columns=names).to_arrow().to_pydict() == expected
    assert source.to_arrow(columns=names).to_pydict() == expected
    assert pd.concat(source.stream(columns=names, where="n < 1"))["r.at.y"].tolist() == [2]
    assert source(columns=["r.at"]).to_arrow(where="r.at.x > 1").num_rows == 1
    sb.check_conformance(source(columns=names))
    for read in [source(columns=["r.z"]).read, lambda: source.read(columns=["r.tags", "r.z"])]:
        with pytest.raises(sb.Error, match=r"r\.z"):
            read()
