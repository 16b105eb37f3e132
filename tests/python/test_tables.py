"""Tables reach pandas, pyarrow, Polars and DuckDB."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tables
from pandas.testing import assert_frame_equal, assert_series_equal

import sourcebook as sb
from support import DEMO, assert_same, picture, values, write_tar


@pytest.fixture
def rows():
    rows = values([("n", "i8"), ("x", "f4"), ("ok", "?"), ("s", "S4")], 200_000)
    rows["n"] = np.arange(len(rows))
    with tables.open_file("a.h5", "w") as file:
        file.create_table("/", "t", rows, filters=tables.Filters(1))
    return rows


def test_a_frame_is_the_same_slice_of_the_whole(rows):
    source = sb.open("a.h5", chunks=70_000)
    whole = pd.DataFrame(rows)
    assert (source.container, source.shape, source.dtype) == ("dataframe", whole.shape, None)
    assert_frame_equal(source.read(), whole)
    assert_frame_equal(source.read(slice(5, 9), ["s", "n"]), whole[["s", "n"]][5:9])
    assert_frame_equal(source.read_partition(2), whole[140_000:])
    assert_frame_equal(pd.concat(source.read_chunked()), whole)
    assert_frame_equal(pd.concat(source.stream(slice(3, None))), whole[3:])
    assert_frame_equal(source.head(0), whole[:0])
    for key in [slice(-7, None), slice(20, 3, -4), slice(0, 50, 7), ["x"]]:
        assert_frame_equal(source[key], whole[key])
    assert_series_equal(source["x"], whole["x"])
    assert_series_equal(source[-2], whole.iloc[-2])
    assert source.read(columns=[]).shape == (200_000, 0)
    assert_same(np.asarray(source), rows)


def test_a_frame_is_writable(rows):
    frame = sb.open("a.h5").read(slice(3))
    frame.loc[0, "n"] = -1
    assert frame["n"].tolist() == [-1, 1, 2]


def test_complex_columns_times_and_labels_have_their_types():
    columns = {
        "z": tables.ComplexCol(8, pos=0),
        "t": tables.Time64Col(pos=1),
        "c": tables.EnumCol(tables.Enum(["red", "green"]), "red", "uint8", pos=2),
    }
    with tables.open_file("a.h5", "w") as file:
        file.create_table("/", "t", columns).append([(1 - 2j, 1.5, 1)])
    frame = sb.open("a.h5").read()
    assert list(map(str, frame.dtypes)) == ["complex64", "datetime64[us]", "category"]
    assert frame.iloc[0].tolist() == [1 - 2j, pd.Timestamp(1500, unit="ms"), "green"]
    assert sb.open("a.h5")["z"].tolist() == [1 - 2j]


def test_every_consumer_of_the_arrow_stream_can_scan_twice(rows):
    source = sb.open("a.h5")
    for _ in range(2):
        assert pa.table(source).equals(source.to_arrow())
        assert pl.DataFrame(source)["n"].to_list() == rows["n"].tolist()
        assert_frame_equal(pd.DataFrame.from_arrow(source), pd.DataFrame(rows))
        query = "select count(*), sum(a.n) from source a join source b using (n) where a.ok"
        assert duckdb.sql(query).fetchall() == [(rows["ok"].sum(), rows["n"][rows["ok"]].sum())]
    assert source.to_arrow(slice(2), "n", partition=0).to_pydict() == {"n": [0, 1]}


def test_an_array_is_a_table_too():
    np.save("a.npy", np.arange(6).reshape(3, 2))
    expected = {"value": [[0, 1], [2, 3], [4, 5]]}
    assert (
        pa.table(sb.open("a.npy")).to_pydict()
        == sb.open("a.npy").to_arrow().to_pydict()
        == expected
    )


def test_a_failure_in_mid_stream_reaches_the_consumer():
    np.save("a.npy", np.array([("\ud800",)], [("a\0b", "U1")]))
    with pytest.raises(pa.ArrowInvalid):
        pa.table(sb.open("a.npy"))
    np.save("a.npy", [1])
    reader = pa.RecordBatchReader.from_stream(sb.open("a.npy"))
    np.save("a.npy", [1, 2])
    with pytest.raises(pa.ArrowInvalid, match="has changed"):
        reader.read_all()


def test_an_image_archive_is_a_sequence_of_samples():
    for name in ["10", "2"]:
        write_tar(f"d/{name}.tar", {f"{n}.png": picture(n + int(name)) for n in range(2)})
    images = sb.open("d/", driver="tar_images")
    assert (len(images), images.classes, images.targets.tolist()) == (4, ["2", "10"], [0, 0, 1, 1])
    assert images[np.int64(2)] == images[-2] == (picture(10), 1)
    assert list(images) == [(picture(n), n // 10) for n in [2, 3, 10, 11]]
    assert images.read()["image"].tolist() == [image for image, _ in images]
    assert not hasattr(sb.open_catalog(DEMO).scans, "classes")
