"""Plots that compare runs or groups, and running means."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import sourcebook as sb
from support import DEMO, as_json, fails, output, run


def write(path, key="train", **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    frame = pd.DataFrame(columns)
    if path.endswith(".csv"):
        frame.to_csv(path, index=False)
    elif path.endswith(".parquet"):
        frame.to_parquet(path, index=False, row_group_size=2)
    else:
        rows = np.asarray(frame.to_records(index=False))
        with sb.hdf5.File(path, "a") as file:
            file.create_table(key, rows.dtype).append(rows)


def drawn(*args):
    found = as_json("plot", *args)
    return found["x"], {curve["name"]: curve["points"] for curve in found["curves"]}


FORMS = [("h5", ["train"]), ("h5", []), ("csv", []), ("parquet", [])]


@pytest.mark.parametrize(("kind", "entry"), FORMS)
def test_each_run_is_a_curve(kind, entry):
    write(f"runs/a.{kind}", epoch=[0, 1, 2], loss=[3.5, 2, 1])
    write(f"runs/b.{kind}", epoch=[1, 2], loss=[5.5, 4])
    a, b = f"loss (a.{kind})", f"loss (b.{kind})"
    runs = [f"runs/*.{kind}", *entry]
    assert drawn(*runs) == ("epoch", {a: [[0, 3.5], [1, 2], [2, 1]], b: [[1, 5.5], [2, 4]]})
    assert drawn(*runs, "--where", "epoch > 1")[1] == {a: [[2, 1]], b: [[2, 4]]}
    assert drawn(*runs, "--smooth", 2)[1][b] == [[1, 5.5], [2, 4.75]]


@pytest.mark.parametrize(("kind", "entry"), FORMS)
def test_files_that_continue_each_other_are_one_curve(kind, entry):
    write(f"parts/0.{kind}", epoch=[0, 1], loss=[4.5, 3])
    write(f"parts/1.{kind}", epoch=[2, 3], loss=[2.5, 1])
    expected = {"loss": [[0, 4.5], [1, 3], [2, 2.5], [3, 1]]}
    assert drawn(f"parts/*.{kind}", *entry) == ("epoch", expected)


@pytest.mark.parametrize(
    "ids", [([7, 2, 9], [3, 8, 1]), ([5, 6, 7], [1, 2, 3]), ([0] * 3, [0] * 3)]
)
def test_shards_whose_first_column_does_not_start_again_stay_joined(ids):
    for number, own in enumerate(ids):
        write(f"shards/{number}.csv", id=own, size=[0.5, 1, 2])
    x, curves = drawn("shards/*.csv")
    assert x == "row" and len(curves["size"]) == 6


def test_runs_are_named_by_what_tells_them_apart_and_may_differ():
    write("private/a/log.h5", epoch=[0, 0, 1, 1], minibatch=[0, 1, 0, 1], loss=[4.0, 3, 2, 1])
    write("private/a/log.h5", "val", epoch=[0, 1], loss=[5.0, 6], top=[0.1, 0.2])
    write("private/b/log.h5", epoch=[0], minibatch=[0], loss=[9.0])
    write("private/b/log.h5", "val", epoch=np.int64([]), loss=np.float64([]))
    assert drawn("private/a/log.h5", "train", "val") == (
        "epoch",
        {
            "loss (train)": [[0, 4], [0.5, 3], [1, 2], [1.5, 1]],
            "loss (val)": [[0, 5], [1, 6]],
            "top (val)": [[0, 0.1], [1, 0.2]],
        },
    )
    both = ["private/*/log.h5", "train", "val"]
    curves = as_json("plot", *both, "--columns", "loss", "--rows", "-1:")["curves"]
    assert {curve["group"]: [y for _, y in curve["points"]] for curve in curves} == {
        "a/log.h5 train": [1],
        "a/log.h5 val": [6],
        "b/log.h5 train": [9],
        "b/log.h5 val": [],
    }
    assert output("plot", *both).count("└") == 2
    assert output("plot", *both, "--overlay").count("└") == 1
    assert "private" not in output("plot", *both)
    assert "left out a/log.h5 train" in run("plot", *both, "--columns", "top").stderr
    fails("plot", *both, "--columns", "top,los", saying="did you mean 'loss'")
    fails("plot", "private/*/log.h5", "test", saying=["a/log.h5", "'test'"])


def test_runs_without_a_common_index_count_rows():
    write("a.h5", step=[10, 20], loss=[2.0, 1])
    write("a.h5", "val", epoch=[5, 6], loss=[4.0, 3])
    x, curves = drawn("a.h5", "train", "val", "--columns", "loss")
    assert (x, curves["loss (val)"]) == ("row", [[0, 4], [1, 3]])
    assert "share no index" in run("plot", "a.h5", "train", "val").stderr


def test_by_gives_the_groups_of_pandas():
    frame = sb.open_catalog(DEMO).weather[:144]
    x, curves = drawn(DEMO, "weather", "--rows", ":144", "--by", "station")
    assert x == "hour" and len(curves) == 6
    for station, rows in frame.groupby("station"):
        name = station.decode() if isinstance(station, bytes) else station
        points = curves[f"temperature (station={name})"]
        assert points == rows[["hour", "temperature"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (pa.array([2**60 + 1, 2**60]), [str(2**60), str(2**60 + 1)]),
        (pa.array([10, 9], "int8"), ["9", "10"]),
        (pa.array([float("nan"), 0.001], "float32"), ["0.001", "missing"]),
        (pa.array([True, False]), ["false", "true"]),
        (pa.array([None, "b"]).dictionary_encode(), ["b", "missing"]),
        (pa.array([1, 0], pa.date32()), ["1970-01-01", "1970-01-02"]),
    ],
)
def test_groups_of_each_type_come_in_order(values, labels):
    columns = {"k": values.take([0, 1, 0, 1]), "step": [0, 0, 1, 1], "y": [1.0, 2, 3, 4]}
    pq.write_table(pa.table(columns), "t.parquet")
    x, curves = drawn("t.parquet", "--by", "k")
    assert x == "step" and list(curves) == [f"y (k={label})" for label in labels]
    assert list(curves.values()) == [[[0, 2], [1, 4]], [[0, 1], [1, 3]]]


@pytest.mark.parametrize("window", [1, 7, 9000, 100_000])
def test_smoothing_gives_the_rolling_mean_of_pandas(window):
    loss = np.random.default_rng(0).normal(size=20_000)
    loss[[0, 50, 51, 9000]] = np.nan
    write("t.h5", step=range(20_000), loss=loss)
    (curve,) = as_json("plot", "t.h5", "--smooth", window)["curves"]
    steps, means = np.array(curve["points"]).T
    expected = pd.Series(loss).rolling(window, min_periods=1).mean().to_numpy()
    np.testing.assert_allclose(means, expected[steps.astype(int)], atol=1e-12)
    assert curve["not_drawn"] == 4


def test_a_huge_spike_leaves_no_error_in_later_means():
    write("t.h5", step=range(6), loss=[1, 1e30, 1, 2, 3, 4])
    assert drawn("t.h5", "--smooth", 2)[1]["loss"][3:] == [[3, 1.5], [4, 2.5], [5, 3.5]]


def test_the_legend_is_text_and_each_group_has_a_colour_or_a_letter():
    names = ["<b>&\x1b[31m", *(f"run{number:02}" for number in range(31))]
    write("t.parquet", step=[0] * 32 + [1] * 32, run=names * 2, loss=np.arange(64.0) % 32)
    plot = ["plot", "t.parquet", "--by", "run"]
    text = output(*plot, "--size", "80x80")
    assert "\x1b" not in text and "B loss (run=run00)" in text
    assert "B" in "".join(line for line in text.splitlines() if "│" in line or "┤" in line)
    output(*plot, "--to", "a.svg")
    elements = list(ElementTree.parse("a.svg").iter())
    assert any("run=<b>&" in (element.text or "") for element in elements)
    lines = [element for element in elements if element.get("stroke-width") == "1.5"]
    assert len({line.get("stroke") for line in lines}) == 32
    output(*plot, "--where", "loss < 2", "--size", "300x300", "--to", "a.png")
    colours = Image.open("a.png").convert("RGB").getcolors(10**6)
    assert {(0x00, 0x72, 0xB2), (0xE6, 0x9F, 0x00)} <= {colour for _, colour in colours}


def test_limits_and_mistakes():
    for number in range(33):
        write(f"runs/{number}.h5", epoch=[0, 1], loss=[1.0, 2])
    fails("plot", "runs/*.h5", "train", saying=["at most 32 runs", "33 sources"])
    assert "33 files are joined end to end" in run("plot", "runs/*.h5").stderr
    weather = ["plot", DEMO, "weather"]
    fails(*weather, "--by", "hour", saying=["at most 32", "'hour'"])
    fails(*weather, "--by", "staton", saying="did you mean 'station'")
    fails(*weather, "--smooth", 0, saying="from 1 to 100,000")
    fails(*weather, "--smooth", 2, "--heat-map", saying="a heat map shows one source")
    write("wide.csv", k=range(9), **{f"c{n}": [0.5] * 9 for n in range(32)})
    columns = ",".join(f"c{n}" for n in range(32))
    fails("plot", "wide.csv", "--by", "k", "--columns", columns, saying="at most 256 curves")


def test_python_draws_what_the_command_draws():
    for name in "ab":
        write(f"runs/{name}.h5", epoch=[0, 1, 2], loss=[3.0, 2, ord(name)])
    sources = [sb.open(f"runs/{name}.h5", key="train") for name in "ab"]
    assert sb.plot(sources, smooth=2).to_text() + "\n" == output(
        "plot", "runs/*.h5", "train", "--smooth", 2
    )
    assert list(sb.open("runs/*.h5").plot().curves) == ["loss (a.h5)", "loss (b.h5)"]
    named = sb.plot(dict(zip(["old", "new"], sources, strict=True)), rows=slice(-2, None))
    assert named.curves["loss (new)"].tolist() == [[1, 2], [2, 98]]
    assert len(sb.open_catalog(DEMO).weather.plot(by="station", columns="humidity").curves) == 3
    for wrong in [[], ["runs/a.h5"], 7]:
        with pytest.raises(sb.InvalidArgumentError):
            sb.plot(wrong)
