"""A pandas store gives the frame that `pandas.read_hdf` gives."""

import datetime
import decimal
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import tables
from pandas.testing import assert_frame_equal

import sourcebook as sb
from support import as_json, read_table

FORMATS = pytest.mark.parametrize("layout", ["fixed", "table"])
DAYS = pd.to_datetime(["2021-03-04", None, "1969-12-31T23:59:59"], format="ISO8601")
PLUS_TWO = datetime.timezone(datetime.timedelta(hours=-2, minutes=-30))


def write(data, path="a.h5", **options):
    with warnings.catch_warnings(action="ignore"):
        data.to_hdf(path, key="k", mode="w", **options)


def assert_as_pandas(data, **options):
    write(data, **options)
    expected = pd.read_hdf("a.h5")
    if isinstance(expected, pd.Series):
        expected = expected.to_frame(expected.name or "values")
    source = sb.open("a.h5", chunks=2)
    assert_frame_equal(source.read(), expected, check_exact=True)
    assert_frame_equal(
        source.read(slice(1, 3)), expected.iloc[1:3], check_categorical=len(expected) > 1
    )
    sb.check_conformance(source)


def mixed():
    return pd.DataFrame(
        {
            "f": [0.5, np.nan, -1],
            "word": ["nan", None, "tea é"],
            "n": [1, 2, 3],
            "g": [1.0, 2, 3],
            "other word": ["", "b", "c"],
            "flag": [True, False, True],
            "small": np.array([1, 2, 3], "u1"),
            "half": np.array([1, 2, 3], "f4"),
            "z": [1j, 2, 3],
            "seconds": DAYS.as_unit("s"),
            "nanos": DAYS.as_unit("ns"),
            "paris": DAYS.as_unit("ms").tz_localize("Europe/Paris"),
            "utc": DAYS.tz_localize("UTC"),
            "offset": DAYS.tz_localize(PLUS_TWO),
            "span": pd.to_timedelta([1, None, -3], "s").as_unit("ms"),
            "month": DAYS.to_period("M"),
        }
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"complib": "blosc", "complevel": 5},
        {"format": "table"},
        {
            "format": "table",
            "data_columns": ["word", "paris", "n"],
            "complib": "blosc",
            "complevel": 5,
        },
        {"format": "table", "encoding": "latin-1", "nan_rep": "?"},
    ],
    ids=str,
)
def test_columns_of_every_type(options):
    assert_as_pandas(mixed(), **options)


INDEXES = {
    "numbers": pd.Index([5, 3, 9], name="id"),
    "floats": pd.Index([0.5, np.nan, 2]),
    "words": pd.Index(["a", None, "nan"], name="a"),
    "hours": pd.date_range("2024-03-31", periods=3, freq="2h", tz="Europe/Paris", name="at"),
    "weeks": pd.date_range("2024-01-01", periods=3, freq="W-WED", unit="s"),
    "days": pd.date_range("2024-01-01", periods=3, tz="UTC"),
    "times": DAYS,
    "spans": pd.timedelta_range("1s", periods=3, freq="ms"),
    "quarters": pd.period_range("2024", periods=3, freq="Q-NOV"),
    "categories": pd.CategoricalIndex(["b", "a", "b"], ["b", "a"], ordered=True),
    "levels": pd.MultiIndex.from_arrays([["x", "y", "x"], DAYS, [3, 2, 1]], names=["s", "t", "n"]),
    "unnamed levels": pd.MultiIndex.from_arrays([[1, 1, 2], ["a", "b", "a"]]),
}


@FORMATS
@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_indexes(index, layout):
    assert_as_pandas(pd.DataFrame({"a": [1, 2, 3], "index": [0.5, 1, 2]}, index), format=layout)


@FORMATS
@pytest.mark.parametrize(
    "labels",
    [
        pd.Index([2, 0, 1], name="n"),
        pd.Index([0.5, 1.5, 2]),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["x", None]),
    ],
    ids=["integers", "floats", "levels"],
)
def test_column_labels(labels, layout):
    frame = pd.DataFrame([[1, 2.5, 3], [4, 5.5, 6], [7, 8.5, 9]], columns=labels)
    assert_as_pandas(frame, format=layout)
    assert_frame_equal(sb.open("a.h5").to_dask().compute(scheduler="sync"), frame)


@FORMATS
def test_an_index_of_dates(layout):
    # From the `table` format, pandas itself gives the dates' ordinals.
    frame = pd.DataFrame({"a": [1, 2]}, [datetime.date(2024, 1, day) for day in (1, 2)])
    write(frame, format=layout)
    assert_frame_equal(sb.open("a.h5").read(), frame)


def test_times_and_mixed_values_as_labels():
    for labels in [DAYS.dropna(), pd.Index(["a", 1])]:
        assert_as_pandas(pd.DataFrame(np.eye(3, 2), columns=labels))


@FORMATS
def test_series(layout):
    assert_as_pandas(pd.Series([1.5, 2, 3], ["a", "b", "c"], name="x"), format=layout)
    assert_as_pandas(pd.Series(["p", None, "q"], INDEXES["levels"]), format=layout)


def test_categories():
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["m", None, "s"], ["s", "m", "l"], ordered=True),
            "code": pd.Categorical([10, 30, 10]),
            "day": pd.Categorical(DAYS),
            "none": pd.Categorical([np.nan] * 3),
        }
    )
    for data_columns in [None, True]:
        assert_as_pandas(frame, format="table", data_columns=data_columns)
    source = sb.open("a.h5")
    assert source.read(where="size > 's'").index.tolist() == [0]
    assert source.read(where="code == 10 and size != 'm'").index.tolist() == [2]
    assert_frame_equal(source.read(where="size == 'l'"), frame.iloc[:0], check_index_type=False)
    assert read_table("a.h5")["size"].to_pylist() == ["m", None, "s"]


def test_objects_of_the_fixed_format():
    frame = pd.DataFrame(
        {
            "any": [1, "a", None],
            "lists": [[1, 2.5], {"k": (b"x",)}, np.nan],
            "maybe": [True, None, False],
            "dates": [datetime.date(2024, 2, 29), None, datetime.date(1, 1, 1)],
            "typed": pd.array(["a", None, "b"], "string"),
        }
    )
    assert_as_pandas(frame)
    write(frame.assign(money=[decimal.Decimal(1)] * 3))
    with pytest.raises(sb.Error, match=r"column 'money': it holds a pickled decimal\.Decimal"):
        sb.open("a.h5").read()
    assert_frame_equal(sb.open("a.h5").read(columns=list(frame)), frame, check_index_type=False)
    assert_frame_equal(sb.open("a.h5", columns=list(frame)).read(), frame, check_index_type=False)


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol_of_pickle(protocol, monkeypatch):
    monkeypatch.setattr(pickle, "HIGHEST_PROTOCOL", protocol)
    assert_as_pandas(pd.DataFrame({"s": ["p", None, "é\n日"], "any": [2**40, b"\xff", 0.5]}))


def test_empty_frames():
    for frame in [mixed().iloc[:0, :10], pd.DataFrame(index=[1, 2, 3])]:
        write(frame)
        found = sb.open("a.h5").read()
        assert_frame_equal(found, pd.read_hdf("a.h5"), check_column_type=False, check_dtype=False)
        assert list(found.select_dtypes("number")) == list(frame.select_dtypes("number"))


def test_older_stores_have_one_marker_and_no_unit():
    write(
        pd.DataFrame({"w": ["nan", "tea"], "t": DAYS[:2].as_unit("ns")}),
        format="table",
        data_columns=True,
    )
    with tables.open_file("a.h5", "a") as file:
        del file.root.k._v_attrs.data_col_nan_rep
        file.root.k._v_attrs.nan_rep = "nan"
        file.root.k.table.attrs.t_dtype = "datetime64"
    assert_frame_equal(sb.open("a.h5").read(), pd.read_hdf("a.h5"))
    assert as_json("head", "a.h5")[0] == {
        "index": 0,
        "w": None,
        "t": "2021-03-04T00:00:00.000000000",
    }


@FORMATS
def test_selections_keep_the_index(layout):
    frame = mixed().set_axis(INDEXES["hours"])
    write(frame, format=layout)
    source = sb.open("a.h5", chunks=2)
    expected = frame.loc[frame.n > 1, ["word", "g"]]
    assert_frame_equal(
        source.read(columns=["word", "g"], where="n > 1"), expected, check_freq=False
    )
    assert_frame_equal(
        source(columns=["word", "g"], where="n > 1").read(), expected, check_freq=False
    )
    lazy = source.to_dask(where="at > '2024-03-31'")[["word", "g"]]
    assert_frame_equal(lazy.compute(scheduler="sync"), expected, check_freq=False)
    assert source.to_arrow(columns=["g"]).column_names == ["g"]
    assert source["n"].equals(frame.n) and source["at"].tolist() == frame.index.tolist()
    assert source.read(where="word == 'nan'").n.tolist() == [1]


@FORMATS
def test_stores_are_entries_and_join(layout):
    frame = mixed()
    write(frame.iloc[:1], "0.h5", format=layout)
    write(frame.iloc[1:], "1.h5", format=layout)
    assert_frame_equal(sb.open("*.h5").read(), frame)
    frame.to_hdf("0.h5", key="k/inner", format=layout)
    catalog = sb.open_catalog("0.h5")
    assert catalog.walk() == ["k", "k/inner"]
    assert catalog["k/inner"].shape == (3, len(frame.columns) + 1)
    assert list(catalog.k.metadata) == ["pandas_type"]
