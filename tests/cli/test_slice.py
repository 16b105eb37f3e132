import json
import re
import resource
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sourcebook as sb
from support import (
    BINARY,
    DEMO,
    as_json,
    assert_same,
    at_terminal,
    fails,
    output,
    read_array,
    read_table,
    run,
    sparse_npy,
)

CUBE = np.arange(12 * 9 * 7).reshape(12, 9, 7)


def spelled(index):
    if isinstance(index, slice):
        parts = (index.start, index.stop, index.step)
        return ":".join("" if part is None else str(part) for part in parts)
    return str(index)


def indices_for(length):
    position = st.integers(-length, length - 1)
    return position | st.slices(length + 2) | st.lists(position, min_size=1, max_size=4)


@given(st.tuples(*map(indices_for, CUBE.shape)), st.sampled_from(["c.npy", "f.npy", "a.h5"]))
def test_head_and_export_take_what_numpy_takes_on_each_axis(key, path):
    np.save("c.npy", CUBE)
    np.save("f.npy", np.asfortranarray(CUBE))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("cube", data=CUBE, chunks=(5, 4, 3), compression="gzip")
    expected = CUBE
    for axis in (2, 1, 0):
        expected = expected[(slice(None),) * axis + (key[axis],)]
    flags = [path, "--slice", ",".join(map(spelled, key))]
    assert_same(read_array(*flags), np.asarray(expected))
    assert as_json("head", *flags) == (expected[:10] if expected.ndim else expected).tolist()


@pytest.mark.parametrize("extension", ["h5", "arrow", "parquet", "csv", "jsonl"])
def test_every_format_exports_a_slice_as_it_does_the_same_array(extension):
    np.save("cube.npy", CUBE)
    np.save("part.npy", CUBE[::-2, 3, 1:5])
    output("export", "cube.npy", "--slice", "::-2,3,1:5", "--to", f"a.{extension}")
    output("export", "part.npy", "--to", f"b.{extension}")
    if extension == "h5":
        with h5py.File("a.h5") as file:
            assert_same(file["data"][...], CUBE[::-2, 3, 1:5])
    else:
        assert Path(f"a.{extension}").read_bytes() == Path(f"b.{extension}").read_bytes()


def test_a_slice_may_start_with_a_minus_sign():
    np.save("a.npy", CUBE)
    assert as_json("head", "a.npy", "--slice", "-1,...,-2") == CUBE[-1, ..., -2].tolist()
    assert as_json("head", "--slice", "-3:", "a.npy", "-n", 2) == CUBE[-3:-1].tolist()


def test_a_slice_counts_within_the_partition_and_the_rows():
    for number in range(3):
        np.save(f"{number}.npy", CUBE + 1000 * number)
    stack = ["*.npy", "--arg", "chunks=8", "--partition", 3]
    assert_same(read_array(*stack, "--slice", "::-1,2"), CUBE[8:][::-1, 2] + 1000)
    assert_same(read_array(*stack, "--rows", "-3:", "--slice", "0"), CUBE[9] + 1000)
    assert as_json("head", "0.npy", "--rows", "1:", "--slice", ":,0,0") == CUBE[1:, 0, 0].tolist()
    fails("head", "*.npy", "--partition", 9, "--slice", ":", saying="partition 9")


def test_a_table_takes_one_axis_and_then_the_condition_and_the_columns():
    frame = pd.DataFrame({"n": range(30), "word": [f"w{n}" for n in range(30)]})
    frame.to_parquet("t.parquet", row_group_size=10)
    frame.to_csv("t.csv", index=False)

    def words(*flags):
        shown = [row["word"] for row in as_json("head", *flags, "-n", 99, "--columns", "word")]
        assert shown == read_table(*flags)["word"].to_pylist()
        return shown

    assert words("t.parquet", "--slice", "[27,3,27]") == ["w27", "w3", "w27"]
    assert words("t.parquet", "--slice", "-1") == ["w29"]
    assert words("t.parquet", "--slice", "::-7", "--where", "n < 20") == ["w15", "w8", "w1"]
    assert words("t.parquet", "--partition", 1, "--slice", "::4") == ["w10", "w14", "w18"]
    assert words("t.csv", "--rows", "5:", "--slice", "1::10") == ["w6", "w16", "w26"]
    assert len(as_json("head", "t.csv", "--slice", "::2")) == 10
    fails("head", "t.parquet", "--slice", ":,0", saying="too many indices")
    fails("head", "t.csv", "--slice", "-1", saying="only reading tells")
    fails("head", "t.csv", "--partition", 0, "--slice", "::2", saying="use --rows")


def test_columns_choose_the_fields_of_a_sliced_array():
    np.save("a.npy", np.rec.fromarrays([CUBE, -CUBE], names="up,down"))
    found = read_array("a.npy", "--slice", "2,::3", "--columns", "down")
    assert found.dtype.names == ("down",) and np.array_equal(found["down"], -CUBE[2, ::3])


@pytest.mark.parametrize("command", [["head"], ["export", "--to", "b.npy"], ["plot"]])
def test_a_wrong_slice_names_its_mistake(command):
    np.save("a.npy", CUBE)
    fails(*command, "a.npy", "--slice", ":,9", saying=["a.npy", "axis 1", "length 9"])
    fails(*command, "a.npy", "--slice", "0,0,0,0", saying="3 axes")
    fails(*command, "a.npy", "--slice", "::0", saying="step cannot be zero")
    usage = run(*command, "a.npy", "--slice", "1;2")
    assert usage.returncode == 2 and "'1;2'" in usage.stderr
    assert not Path("b.npy").exists()


def test_a_slice_is_not_exported_over_its_source():
    np.save("a.npy", CUBE)
    fails("export", "a.npy", "--slice", "0", "--to", "a.npy", saying="reads this file")


def test_a_small_slice_of_a_huge_array_takes_little_memory():
    sparse_npy("large.npy", "f4", (64, 1 << 14, 1 << 14))
    limits = {resource.RLIMIT_DATA: 400 << 20}
    flags = ["large.npy", "--slice", ":,100:200,5"]
    assert as_json("head", *flags, limits=limits) == [[0] * 100] * 10
    assert as_json("export", *flags, "--to", "a.npy", limits=limits)["rows"] == 64
    assert "64 \N{MULTIPLICATION SIGN} 100 values" in output("plot", *flags, limits=limits)
    assert "[9, :, :]" in at_terminal("head", "large.npy")


def test_a_slice_of_every_row_can_be_followed():
    with sb.hdf5.File("run.h5", "w") as file:
        node = file.create_earray("/cube", (0, 9, 7), CUBE.dtype)
        node.append(CUBE[:2])
        flags = ["head", "run.h5", "cube", "--follow", "--json", "--rows", ":4", "--slice"]
        with subprocess.Popen([BINARY, *flags, "...,3,:2"], stdout=subprocess.PIPE) as process:
            lines = [process.stdout.readline() for _ in range(2)]
            node.append(CUBE[2:4])
            lines += process.communicate(timeout=60)[0].splitlines()
        assert list(map(json.loads, lines)) == CUBE[:4, 3, :2].tolist()
        fails(*flags, "-2:", saying="whole first axis")


def test_a_curve_of_a_slice_keeps_the_sources_indices():
    np.save("a.npy", CUBE)

    def drawn(text):
        found = as_json("plot", "a.npy", "--slice", text)
        return found["x"], found["curves"][0]["points"]

    assert drawn("3::4,2,1") == ("row", [[n, CUBE[n, 2, 1]] for n in (3, 7, 11)])
    assert drawn("5,::-3,1") == ("axis 1", [[n, CUBE[5, n, 1]] for n in (2, 5, 8)])
    unordered = [[at, CUBE[n, 0, 0]] for at, n in enumerate([7, 3, 7])]
    assert drawn("[7,3,7],0,0") == ("row of the slice", unordered)
    assert drawn("1,2,3")[1] == [[0, CUBE[1, 2, 3]]]


def test_a_contact_sheet_of_a_slice_shows_the_archives_rows():
    shown = as_json("plot", DEMO, "shapes", "--slice", "[30,2,13]")["images"]
    assert [tuple(image.values()) for image in shown] == [
        (30, "triangle"),
        (2, "circle"),
        (13, "square"),
    ]


def test_inspect_shows_stored_chunks_codecs_and_dims():
    with h5py.File("a.h5", "w") as file:
        options = {"chunks": (5, 4, 3), "compression": "gzip", "shuffle": True}
        cube = file.create_dataset("cube", data=CUBE, **options)
        cube.dims[0].label = "time"
        cube.dims[2].label = "lon"
    found = as_json("inspect", "a.h5")
    assert (found["stored_chunks"], found["dims"]) == ([5, 4, 3], ["time", "", "lon"])
    assert len(found["codecs"]) == 2 and found["codecs"][0] == "shuffle"
    text = output("inspect", "a.h5")
    lines = dict(re.findall(r"^(\S+(?: \S+)?)  +(.+)$", text, re.MULTILINE))
    assert lines["stored chunks"] == "(5, 4, 3)"
    assert lines["codecs"] == ", ".join(found["codecs"])
    assert lines["dims"] == "time, (unnamed), lon"

    np.save("a.npy", CUBE)
    plain = as_json("inspect", "a.npy")
    assert (plain["stored_chunks"], plain["codecs"], plain["dims"]) == (None, [], None)
    assert not re.search("stored|codecs|dims", output("inspect", "a.npy"))


def planes_in(text):
    """Each value that `head` shows at a terminal, by the indices that its labels give."""
    values = {}
    for plane in text.split("\n\n")[1:]:
        heading, *table = plane.splitlines()
        if heading == "…":
            continue
        leading = tuple(map(int, re.findall(r"\d+", heading)))
        for label, *cells in map(str.split, table[1:]):
            for column, cell in zip(table[0].split(), cells, strict=True):
                if "…" not in (label, column):
                    values[*leading, int(label), int(column)] = int(cell)
    return values


@pytest.mark.parametrize("width", [20, 80, 300])
@pytest.mark.parametrize("shape", [(2, 3, 4), (12, 30, 50), (3, 2, 9, 1), (2, 3, 5, 4, 40)])
def test_a_terminal_shows_planes_whose_labels_are_their_indices(shape, width):
    array = np.random.default_rng(0).integers(-999, 9999, shape)
    np.save("a.npy", array)
    text = at_terminal("head", "a.npy", size=(width, 24))
    assert text.startswith(f"shape {shape}\n")
    assert max(map(len, text.splitlines()[1:])) <= width
    shown = planes_in(text)
    assert all(array[index] == value for index, value in shown.items())
    last = (min(shape[0], 10) - 1, *(length - 1 for length in shape[1:]))
    assert (0,) * len(shape) in shown and last in shown
    assert ("…" in text) == (len(shown) < array[:10].size)


def test_a_terminal_shows_chosen_rows_records_and_escaped_text():
    np.save("a.npy", CUBE)
    shown = planes_in(at_terminal("head", "a.npy", "--rows", "-1:"))
    assert {index[0] for index in shown} == {11} and shown[11, 8, 6] == CUBE[11, 8, 6]
    assert planes_in(at_terminal("head", "a.npy", "--slice", "1:2,:1,4:5")) == {(0, 0, 0): 67}
    np.save("records.npy", np.array([[[(1, "a\x1b")]]], "i4,U2"))
    assert "(1, a\\x1b)" in at_terminal("head", "records.npy")
    for empty in [(0, 2, 2), (2, 0, 2)]:
        np.save("empty.npy", np.zeros(empty))
        assert at_terminal("head", "empty.npy") == output("head", "empty.npy")


def test_a_pipe_still_gets_one_line_for_each_row():
    np.save("a.npy", CUBE[:2, :2, :2])
    assert output("head", "a.npy") == "0_0  0_1  1_0  1_1\n  0    1    7    8\n 63   64   70   71\n"
