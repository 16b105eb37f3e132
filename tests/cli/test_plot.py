import base64
import io
import os
import pty
import resource
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tables
from PIL import Image

import sourcebook as sb
from support import BINARY, DEMO, as_json, fails, output, run, sparse_npy, write_tar

BLUE = (0x00, 0x72, 0xB2)


def table(**columns):
    rows = np.rec.fromarrays(list(map(np.asarray, columns.values())), names=list(columns))
    with tables.open_file("t.h5", "w") as file:
        file.create_table("/", "train", rows)
    return "t.h5"


def parquet(**columns):
    pq.write_table(pa.table(columns), "t.parquet")
    return "t.parquet"


def drawn(*args):
    found = as_json("plot", *args)
    return found["x"], {curve["name"]: curve["points"] for curve in found["curves"]}


def svg(*args):
    output("plot", *args, "--to", "out.svg")
    return ElementTree.parse("out.svg").getroot()


def texts(root):
    return [element.text for element in root.findall("{*}text")]


def test_a_series_spreads_each_epoch_over_its_unit_of_the_axis():
    step = np.arange(10)
    path = table(epoch=1 + step // 4, minibatch=step % 4, loss=step * 1.0, error=step * -1.0)
    x, curves = drawn(path)
    assert (x, list(curves)) == ("epoch", ["loss", "error"])
    assert curves["loss"] == [[1 + n / 4, n] for n in range(10)]
    assert drawn(path, "--columns", "error") == ("epoch", {"error": curves["error"]})
    assert drawn(path, "--columns", "epoch,loss", "--rows", "2:")[1] == {"loss": curves["loss"][2:]}
    within_one = drawn(path, "--rows", "4:7", "--columns", "loss")
    assert within_one == ("minibatch", {"loss": [[0, 4], [1, 5], [2, 6]]})
    matching = ["--where", "minibatch == 1", "--rows", "2:", "--columns", "loss"]
    assert drawn(path, *matching) == ("epoch", {"loss": [[2, 5], [3, 9]]})
    assert drawn(path, *matching, "-x", "row") == ("matching row", {"loss": [[0, 5], [1, 9]]})
    by_row = drawn(path, "-x", "row", "--rows", "-2:", "--columns", "loss")
    assert by_row == ("row", {"loss": [[8, 8], [9, 9]]})


@pytest.mark.parametrize(
    ("columns", "x", "names"),
    [
        ({"epoch": [0, 5, 50], "loss": [3.0, 2, 1]}, "epoch", ["loss"]),
        ({"epoch": [4], "minibatch": [9], "loss": [3.0]}, "epoch", ["loss"]),
        ({"epoch": [0, 1, 0], "loss": [3.0, 2, 1]}, "row", ["epoch", "loss"]),
        ({"epoch": [0, 0, 0], "loss": [3.0, 2, 1]}, "row", ["loss"]),
        ({"year": [1, 2, 3], "count": [5, 2, 7], "mean": [3.0, 2, 1]}, "year", ["count", "mean"]),
        ({"time": [0.5, 1, 2], "word": [b"a"] * 3, "n": [1, 2, 3]}, "time", ["n"]),
        ({"accuracy": [0.5, 0.6, 0.7], "flag": [True] * 3}, "row", ["accuracy"]),
        ({"n": [1, 2, 3]}, "row", ["n"]),
    ],
)
def test_the_axis_is_the_index_if_that_is_in_order(columns, x, names):
    found, curves = drawn(table(**columns))
    assert (found, list(curves)) == (x, names)
    xs = range(3) if x == "row" else columns[x]
    assert curves[names[-1]] == list(map(list, zip(xs, columns[names[-1]], strict=True)))


def test_thinning_keeps_every_spike_where_it_is():
    rng = np.random.default_rng(0)
    # The first rows are a thousand times as dense as the last.
    step = np.concatenate([np.arange(2_000_000), 2_000_000 + 1000 * np.arange(2000)])
    loss = rng.random(len(step))
    spikes = np.concatenate([np.arange(77, 2_000_000, 50_021), np.arange(2_000_010, 2_002_000, 20)])
    loss[spikes] = rng.choice([-1, 1], len(spikes)) * rng.uniform(2, 100, len(spikes))
    points = np.array(drawn(table(step=step, loss=loss))[1]["loss"])
    assert len(points) < 10_000
    assert np.array_equal(points[:, 1], loss[np.searchsorted(step, points[:, 0])])
    assert np.array_equal(points[abs(points[:, 1]) > 1, 0], step[spikes])


def test_one_spike_in_a_million_shows_in_every_format(monkeypatch):
    for variable in ["FONTCONFIG_FILE", "XDG_DATA_DIRS", "HOME"]:
        monkeypatch.setenv(variable, "/nonexistent")
    values = np.zeros(1_000_001, "f4")
    values[750_000] = 7
    np.save("a.npy", values)
    title, heading, top, *rest = output("plot", "a.npy", "--size", "83x20").splitlines()
    assert (title, heading) == ("a.npy", "value  min 0, max 7, last 0")
    assert top[:-1] == "7 ┤" + " " * 59 and "⠁" <= top[-1] <= "⣿"
    assert len(rest) == 16 and max(map(len, rest)) == 83

    path = svg("a.npy").findall("{*}path[@stroke-width='1.5']")[0].get("d")
    points = np.array([pair.split(",") for pair in path[1:].split()], float)
    x, y = points[points[:, 1].argmin()]
    assert (x - points[0, 0]) / np.ptp(points[:, 0]) == pytest.approx(0.75, abs=0.001)

    assert output("plot", "a.npy", "--to", "a.png") == ""
    pixels = np.asarray(Image.open("a.png"), int)
    is_blue = abs(pixels - BLUE).sum(axis=2) < 150
    assert is_blue[int(y) + 2 : int(points[0, 1]), int(x) - 1 : int(x) + 2].any(axis=1).all()
    assert (pixels[:40, :100] < 100).all(axis=2).sum() > 50, "the title has no ink"


def test_memory_is_bounded():
    sparse_npy("large.npy", [("loss", "f8"), ("other", "V2040")], (1 << 19,))
    assert "524,288 rows" in output("plot", "large.npy", limits={resource.RLIMIT_DATA: 400 << 20})


def test_values_that_cannot_be_drawn_are_marked_and_missing_ones_bridged():
    path = parquet(a=[1.0, np.nan, 3.0, np.inf, -1.0], b=[1.0, None, None, 4.0, None])
    a, b = as_json("plot", path)["curves"]
    assert (a["points"], a["not_drawn"]) == ([[0, 1], [1, None], [2, 3], [3, None], [4, -1]], 2)
    assert (b["points"], b["not_drawn"]) == ([[0, 1], [3, 4]], 0)
    assert "2 values NaN or infinite" in output("plot", path)
    assert output("plot", path).count("\N{MULTIPLICATION SIGN}") == 3
    assert len(svg(path).findall("{*}g/{*}circle")) == 3
    assert as_json("plot", path, "--log")["curves"][0]["not_drawn"] == 3


def test_times_and_nested_columns():
    when = pd.date_range("2024-01-30", periods=4, freq="D")
    pairs = pa.array([[1, 2], [3, 4], [9, 9], [7, 8]], pa.list_(pa.int8(), 2))
    path = parquet(
        name=list("abcd"), when=when, p=pairs, wind=[{"speed": 2.5}] * 4, t=when - when[0]
    )
    x, curves = drawn(path, "--rows", "1:")
    assert (x, list(curves)) == ("when", ["p[0]", "p[1]", "wind.speed", "t (s)"])
    assert curves["p[1]"] == [[t.timestamp(), n] for t, n in zip(when[1:], [4, 9, 8], strict=True)]
    assert curves["t (s)"][0][1] == 86400
    assert "2024-02-01 00:00" in texts(svg(path))
    unordered = run("plot", path, "-x", "p[0]", "--columns", "wind.speed")
    assert "not in order of 'p[0]'" in unordered.stderr and "wind.speed" in unordered.stdout


@pytest.mark.parametrize(
    "values",
    [[], [5.0], [np.nan] * 3, [2.0] * 3, [-1.7e308, 1.7e308], [0, 5e-324], [1, 1 + 2**-52]],
    ids=str,
)
def test_odd_values_draw_in_every_format(values):
    path = parquet(a=pa.array(values, pa.float64()), b=pa.array(values, pa.float64()))
    for flags in [[], ["-x", "b"], ["--log", "--overlay"]]:
        assert max(map(len, output("plot", path, "--size", "1x1", *flags).splitlines())) <= 40
        assert "NaN," not in ElementTree.tostring(svg(path, *flags), "unicode").replace(
            "NaN, i", ""
        )
        output("plot", path, "--size", "200x250", "--to", "a.png", *flags)
        assert Image.open("a.png").size == (200, 250)


def test_names_stay_text():
    name = "</text><script>&\x1b[2J\uffff"
    path = parquet(**{name: [1, 2]})
    assert "\x1b" not in output("plot", path, "--title", name)
    assert texts(svg(path, "--title", name)).count("</text><script>&\\x1b[2J\ufffd") == 2


def test_the_title_is_the_sources_own_or_its_name():
    table(loss=[1.0])
    titled = [(DEMO, "weather"), (DEMO, "shapes"), ("t.h5", "train"), (Path("t.h5").resolve(),)]
    titles = [output("plot", *what).splitlines()[0] for what in titled]
    assert titles == ["Hourly readings", "shapes", "train", "t.h5"]


def test_a_terminal_gets_colour_unless_it_declines():
    def printed(**env):
        ours, theirs = pty.openpty()
        command = [BINARY, "plot", table(loss=[1.0, 2.0]), "--size", "40x8"]
        subprocess.run(command, stdout=theirs, env={"TERM": "xterm", **env}, check=True)
        os.close(theirs)
        with os.fdopen(ours, "rb", 0) as screen:
            return screen.read(1 << 16)

    assert b"\x1b[38;5;" in printed() and b"\x1b" not in printed(NO_COLOR="1")


def test_mistakes_are_refused_and_leave_no_file():
    np.save("wide.npy", np.zeros((3, 40)))
    assert "first 8 curves" in run("plot", "wide.npy").stderr
    weather = ["plot", DEMO, "weather"]
    fails(*weather, "--to", "a.pdf", saying=["a.pdf", ".svg or .png"])
    fails(*weather, "--to", "no/a.png", saying="no/a.png")
    fails(*weather, "--to", "a.png", "--columns", "humidty", saying="did you mean 'humidity'")
    fails(*weather, "--to", "a.png", "--size", "99999x300", saying="200 to 8192")
    fails(*weather, "--to", "a.png", "--size", "300x200", saying="height of at least")
    fails(*weather, "-x", "station", saying="'station' holds")
    fails(*weather, "-n", 3, saying="only to a contact sheet")
    fails("plot", DEMO, "shapes", "--log", saying="only to curves")
    fails("plot", DEMO, "shapes", "-n", 0, saying="from 1 to 1000")
    fails("plot", DEMO, "scans", saying="choose a partition")
    fails("plot", "wide.npy", "--columns", "value", saying="at most 32 curves")
    fails("plot", parquet(word=["a"]), saying="no column of numbers")
    assert run(*weather, "--size", "big").returncode == 2
    assert sorted(map(str, Path().iterdir())) == ["t.parquet", "wide.npy"]


def solid(colour, size):
    encoded = io.BytesIO()
    Image.new("RGB", size, colour).save(encoded, "PNG")
    return encoded.getvalue()


def test_a_contact_sheet_shows_whole_images_under_their_labels():
    classes = {"blue": (40, 20), "red": (30, 60), "yellow": (3000, 1)}
    for name, size in classes.items():
        write_tar(f"images/{name}.tar", {f"{n}.png": solid(name, size) for n in range(4)})
    flags = ["images", "-n", 3, "--size", "600x320"]
    root = svg(*flags)
    assert texts(root)[:6] == ["blue", "#0", "red", "#4", "yellow", "#8"]
    output("plot", *flags, "--to", "sheet.png")
    sheet = Image.open("sheet.png")
    for element, (name, size) in zip(root.findall("{*}image"), classes.items(), strict=True):
        x, y, width, height = (int(element.get(key)) for key in ("x", "y", "width", "height"))
        assert (
            height == pytest.approx(width * size[1] / size[0], abs=1) and max(width, height) > 150
        )
        data = element.get("{http://www.w3.org/1999/xlink}href").partition(",")[2]
        expected = Image.new("RGB", (width, height), name).tobytes()
        assert Image.open(io.BytesIO(base64.b64decode(data))).tobytes() == expected
        assert sheet.crop((x, y, x + width, y + height)).tobytes() == expected
    assert "blue #0" in output("plot", "images") and "12 images" in output("plot", "images")


def test_a_contact_sheet_spreads_over_the_selection():
    def rows(*flags):
        return [image["row"] for image in as_json("plot", DEMO, "shapes", *flags)["images"]]

    assert rows("-n", 4) == [0, 9, 18, 27]
    assert rows("--rows", "-3:") == [33, 34, 35]
    assert rows("--partition", 1, "--rows", "2:8", "-n", 3) == [14, 16, 18]
    assert rows("--rows", "50:") == rows("--where", "label > 9") == []
    assert rows("--where", "label != 1", "--rows", "3:", "-n", 3) == [3, 10, 29]
    assert list(drawn(DEMO, "shapes", "--columns", "label")[1]) == ["label"]


def test_a_series_from_the_writer_needs_no_flags():
    with sb.hdf5.File("run.h5", "w") as file:
        series = sb.series.StatisticsSeries(file, "weights", index_names=("epoch", "minibatch"))
        for step in range(4):
            series.append(divmod(step, 2), np.array([0.0, 2 * step]))
        x, curves = drawn("run.h5")
    assert (x, list(curves)) == ("epoch", ["mean", "min", "max", "std"])
    assert curves["max"] == [[0, 0], [0.5, 2], [1, 4], [1.5, 6]]


def test_a_broken_image_is_named():
    write_tar("images/a.tar", {"1.png": solid("red", (4, 4)), "2.png": solid("red", (4, 4))[:40]})
    fails("plot", "images", saying=["a.tar", "2.png"])
    skipping = run("plot", "images", "--arg", "on_error=skip")
    assert "left out" in skipping.stderr and "1 of 2 images" in skipping.stdout
