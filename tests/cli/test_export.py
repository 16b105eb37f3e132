"""What an export writes, as NumPy, pandas and pyarrow read it."""

import base64
import csv
import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import tables

from support import (
    BINARY,
    DEMO,
    as_json,
    assert_same,
    fails,
    output,
    read_array,
    read_table,
    run,
    sparse_npy,
    values,
    write_tar,
)

DATE_UNITS = ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as", "15m", "3D"]


def export(name, *what):
    output("export", *what, "--to", name)
    return name


def csv_rows(*what):
    with Path(export("out.csv", *what)).open(newline="") as file:
        return list(csv.reader(file))


def json_lines(*what):
    return [json.loads(line) for line in Path(export("out.jsonl", *what)).read_bytes().splitlines()]


def test_a_table_in_every_format():
    with tables.open_file(DEMO.parent / "data/weather.h5") as file:
        rows = file.root.readings.read()
    expected = pd.DataFrame(rows)
    assert_same(read_array(DEMO, "weather"), rows)
    pd.testing.assert_frame_equal(pd.read_feather(export("t.arrow", DEMO, "weather")), expected)
    pd.testing.assert_frame_equal(pd.read_parquet(export("t.parquet", DEMO, "weather")), expected)
    expected["station"] = expected["station"].str.decode("ascii")
    found = pd.read_csv(export("t.csv", DEMO, "weather"), dtype=expected.dtypes.to_dict())
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert json_lines(DEMO, "weather") == expected.to_dict("records")


def test_an_array_in_every_format():
    array = values("f8", (3, 2, 2))
    np.save("a.npy", array)
    assert read_table("a.npy")["value"].to_pylist() == array.tolist()
    assert pq.read_table(export("a.parquet", "a.npy"))["value"].to_pylist() == array.tolist()
    assert json_lines("a.npy") == array.tolist()
    header, *rows = csv_rows("a.npy")
    assert header == ["0_0", "0_1", "1_0", "1_1"]
    assert_same(np.array(rows, "f8"), array.reshape(3, 4))


def test_records_of_every_kind():
    dtype = [("n", "u8"), ("h", "f2"), ("z", "c8"), ("s", "S3"), ("u", "U2"), ("t", "M8[s]")]
    dtype += [("d", "m8[ms]"), ("p", [("v", "i1", (2,))])]
    rows = [
        (2**64 - 1, 0.5, 1 - 2j, b"\xff\0a", "é😀", "2021-03-04T05:06:07", -5, ([1, 2],)),
        (0, np.nan, complex(np.inf, -np.inf), b"", "", "NaT", "NaT", ([3, 4],)),
    ]
    array = np.array(rows, dtype)
    np.save("a.npy", array)
    encoded = base64.b64encode(b"\xff\0a").decode()
    first = [2**64 - 1, 0.5, {"real": 1, "imag": -2}, {"base64": encoded}, "é😀"]
    first += ["2021-03-04T05:06:07", -5]
    second = [0, None, {"real": "Infinity", "imag": "-Infinity"}, "", "", None, None]
    assert as_json("head", "a.npy") == [[*first, [[1, 2]]], [*second, [[3, 4]]]]
    assert list(json_lines("a.npy")[0].values()) == [*first, {"v": [1, 2]}]
    assert csv_rows("a.npy")[1:] == [
        [
            str(2**64 - 1),
            "0.5",
            "(1.0-2.0j)",
            f"base64:{encoded}",
            *first[4:6],
            "-5 ms",
            '{"v":[1,2]}',
        ],
        ["0", "nan", "(inf-infj)", "", "", "", "", '{"v":[3,4]}'],
    ]
    for table in [read_table("a.npy"), pq.read_table(export("a.parquet", "a.npy"))]:
        for name in "nhsutd":
            found = table[name].to_numpy().astype(array.dtype[name])
            np.testing.assert_array_equal(found, array[name])
        assert table["t"].type.unit in ("s", "ms")
        assert table["z"][0].as_py() == {"real": 1, "imag": -2}
        assert table["p"].to_pylist() == [{"v": [1, 2]}, {"v": [3, 4]}]


@pytest.mark.parametrize("unit", DATE_UNITS)
def test_dates_of_every_unit(unit):
    counts = np.random.default_rng(0).integers(-(10**6), 10**6, 300)
    dates = np.concatenate([counts, counts // 1000, range(-2, 3)]).view(f"M8[{unit}]")
    np.save("a.npy", dates)
    assert json_lines("a.npy") == [str(date) for date in dates]
    column = read_table("a.npy")["value"].to_numpy()
    np.testing.assert_array_equal(column, dates.view("i8") if unit in ("ps", "fs", "as") else dates)


def test_values_that_a_format_cannot_hold_are_refused():
    np.save("far.npy", np.array([2**40], "M8[D]"))
    np.save("half.npy", np.array(["\ud800"]))
    np.save("long.npy", np.ones(1, np.longdouble))
    write_tar("d/c.tar", {"a.jpg": b"x\0"})
    fails("export", "far.npy", "--to", "x.arrow", saying="does not fit")
    fails("export", "half.npy", "--to", "x.csv", saying="U+D800")
    fails("export", "long.npy", "--to", "x.jsonl", saying="float128")
    fails("export", "d", "--to", "x.npy", saying=["column 'image'", "zero byte"])
    assert not [*Path().glob("x.*"), *Path().glob(".*")]


def test_text_of_unknown_width_becomes_records():
    found = read_array(DEMO, "shapes")
    expected = read_table(DEMO, "shapes")
    assert {name: found[name].tolist() for name in found.dtype.names} == expected.to_pydict()


@pytest.mark.parametrize("shape", [(), (0,), (0, 2)])
def test_arrays_with_no_axes_or_no_rows(shape):
    np.save("a.npy", np.ones(shape))
    rows = 0 if shape else 1
    assert len(read_table("a.npy")) == len(pq.read_table(export("a.parquet", "a.npy"))) == rows
    assert len(json_lines("a.npy")) == len(csv_rows("a.npy")) - 1 == rows


def test_rows_larger_than_a_block_stay_whole():
    array = values("i8", (2, 3, 800_000))
    np.save("a.npy", array)
    found = read_table("a.npy")["value"].combine_chunks().flatten().flatten().to_numpy()
    assert_same(found.reshape(array.shape), array)
    shown = run("head", "a.npy")
    assert [int(line.split()[1]) for line in shown.stdout.splitlines()[1:]] == list(array[:, 0, 1])
    assert f"{2_400_000 - 256} more columns" in shown.stderr


def test_csv_guards_formulas_says_so_and_can_be_raw():
    texts = ["=1+1", "+A1", "-A1", "@SUM(1)", "\t=1", " =1", "-5", 'a,"b"\nc', "", "x;=1"]
    np.save("a.npy", np.array([(text, -1) for text in texts], [("=name", "U9"), ("n", "i1")]))
    result = run("export", "a.npy", "--to", "a.csv")
    assert "7 text cell(s)" in result.stderr and "--raw-text" in result.stderr
    guarded = ["'" + text for text in ["=name", *texts[:6]]] + texts[6:]
    assert csv_rows("a.npy") == [[text, "-1" if at else "n"] for at, text in enumerate(guarded)]
    assert [row[0] for row in csv_rows("a.npy", "--raw-text")] == ["=name", *texts]
    assert run("export", "a.npy", "--to", "a.csv", "--raw-text").stderr == ""


def test_a_row_of_one_missing_value_is_not_a_blank_line():
    np.save("a.npy", np.array(["NaT", "2020"], "M8[Y]"))
    assert csv_rows("a.npy") == [["value"], [""], ["2020"]]


def test_the_input_is_never_overwritten():
    np.save("a.npy", [1, 2])
    Path("soft.npy").symlink_to("a.npy")
    os.link("a.npy", "hard.npy")
    for target in ["a.npy", f"../{Path.cwd().name}/a.npy", "soft.npy", "hard.npy"]:
        fails("export", "a*.npy", "--to", target, saying="the source reads this file")
    assert np.load("a.npy").tolist() == [1, 2]


def test_an_existing_file_is_replaced_whole_or_not_at_all():
    np.save("a.npy", np.arange(100_000))
    Path("b.npy").write_text("old")
    Path("b.npy").chmod(0o640)
    result = run("export", "a.npy", "--to", "b.npy", limits={resource.RLIMIT_FSIZE: 1000})
    assert result.returncode != 0 and Path("b.npy").read_text() == "old"
    assert as_json("export", "a.npy", "--to", "b.npy")["rows"] == 100_000
    assert Path("b.npy").stat().st_mode & 0o777 == 0o640
    assert_same(np.load("b.npy"), np.arange(100_000))


def test_wrong_targets():
    fails("export", DEMO, "scans", "--to", "a.parqet", saying="did you mean 'parquet'?")
    fails("export", DEMO, "scans", "--to", "gone/a.npy", saying=["gone/a.npy", "No such file"])


def test_an_interrupted_export_leaves_nothing_behind():
    sparse_npy("a.npy", "f8", (1 << 27,))
    process = subprocess.Popen([BINARY, "export", "a.npy", "--to", "b.csv"], stderr=subprocess.PIPE)
    while not list(Path().glob(".sourcebook-*")) and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert b"interrupted" in process.communicate(timeout=60)[1]
    assert [path.name for path in Path().iterdir()] == ["a.npy"]


def test_memory_stays_bounded_whatever_the_partitions():
    sparse_npy("a.npy", "u1", (1, 600 << 20))
    output("export", "*.npy", "--to", "b.npy", limits={resource.RLIMIT_DATA: 200 << 20})
    assert np.load("b.npy", mmap_mode="r").shape == (1, 1, 600 << 20)
    Path("b.npy").unlink()


def test_half_floats_in_csv_are_short_and_exact():
    halves = np.arange(0x7C00, dtype="u2").view("f2")
    np.save("a.npy", halves)
    texts = [text for (text,) in csv_rows("a.npy")[1:]]
    assert_same(np.array(texts, "f8").astype("f2"), halves)
    assert "0.1" in texts


@pytest.mark.parametrize("array", [np.empty((10**15, 0)), np.empty(10**15, [])], ids=range(2))
def test_endless_rows_of_nothing_end_at_once(array):
    with Path("a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    assert as_json("inspect", export("b.npy", "a.npy"))["shape"] == list(array.shape)
    fails("export", "a.npy", "--to", "b.csv", saying="hold nothing")
