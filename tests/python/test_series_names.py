"""Series whose names have slashes."""

import h5py
import pytest
import tables

import sourcebook as sb
from sourcebook.series import ErrorSeries, Series

NAMES = ["train/loss", "val/loss", "rate", "train/top/one"]
INDEX = ["epoch", "train/step"]


@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
def test_columns_come_back_flat_and_the_peers_read_them(index_dtype):
    layout = {"index_names": INDEX, "index_dtype": index_dtype}
    with sb.hdf5.File("run.h5", "w") as file:
        series = Series(file, "metrics", NAMES, **layout)
        series.append((0, 10), [1, 2, 3, 4])
        series.append((1, 20), dict(zip(NAMES, [5, 6, 7, 8], strict=True)))
        series.append((2, 30), [0, 0, 0, 0])
    with sb.hdf5.File("run.h5", "a") as file:
        series = Series(file, "metrics", NAMES, **layout)
        assert series.last_index == (2, 30)
        series.truncate_after((1, 20))
        series.append((2, 31), [9, 10, 11, 12])
        series.table.create_index("val/loss")
        with pytest.raises(ValueError, match="exists with the columns"):
            Series(file, "metrics", ["train/cost", *NAMES[1:]], **layout)
    expected = {"epoch": [0, 1, 2], "train/step": [10, 20, 31]}
    expected |= {name: [at + 1, at + 5, at + 9] for at, name in enumerate(NAMES)}

    source = sb.open("run.h5", key="metrics")
    assert source.read().to_dict("list") == expected
    assert not any("SOURCEBOOK" in key for key in source.metadata)
    chosen = source.read(columns=["train/top/one"], where="`val/loss` > 2")
    assert chosen.to_dict("list") == {"train/top/one": [8, 12]}
    figure = source.plot(columns=["train/loss", "val/loss"], overlay=True)
    assert (figure.x, list(figure.curves)) == ("epoch", ["train/loss", "val/loss"])
    with tables.open_file("run.h5") as theirs:
        assert {name: theirs.root.metrics.col(name).tolist() for name in expected} == expected
    with h5py.File("run.h5") as theirs:
        assert theirs["metrics"]["train"]["loss"].tolist() == expected["train/loss"]
        assert theirs["metrics"].attrs["SOURCEBOOK_FLAT_COLUMNS"] in ("1", b"1")


def test_a_slash_in_the_name_of_a_series_makes_groups():
    with sb.hdf5.File("run.h5", "w") as file:
        ErrorSeries(file, "train/loss").append(0, 0.5)
    with tables.open_file("run.h5") as theirs:
        assert theirs.root.train.loss.col("error").tolist() == [0.5]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["loss/mean", "loss"], "'loss' is a column too"),
        (["/loss"], "between two parts"),
        (["a//b"], "between two parts"),
        (["a/" * 16 + "b"], "more than 16 parts"),
        (["a/b", "a/b"], "twice"),
    ],
)
def test_names_that_cannot_be_stored_change_nothing(names, cause):
    with sb.hdf5.File("run.h5", "w") as file:
        with pytest.raises(sb.InvalidArgumentError, match=cause):
            Series(file, "metrics", names)
        assert "/metrics" not in file
