import warnings

import numpy as np
import pytest
import tables

import sourcebook as sb
from support import as_json, run


def assert_holds(found, expected, place):
    """The values are the same, except that an object may have gained keys."""
    assert type(found) is type(expected), place
    if isinstance(expected, dict):
        assert expected.keys() <= found.keys(), place
        for key, value in expected.items():
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for index, value in enumerate(expected):
            assert_holds(found[index], value, f"{place}[{index}]")
    else:
        assert found == expected, place


@pytest.mark.parametrize(("command", "options"), [("head", ["-n", 1000]), ("inspect", [])])
def test_every_entry_gives_the_same_json(expected, command, options):
    names = [entry["name"] for entry in as_json("list", "catalog.yaml")]
    assert sorted(names) == sorted(expected[command])
    for name in names:
        found = as_json(command, "catalog.yaml", name, *options)
        assert_holds(found, expected[command][name], name)


def test_the_lock_file_still_passes(expected):
    outcomes = as_json("check", "catalog.yaml", "--locked")
    passed = [outcome["name"] for outcome in outcomes if outcome["ok"]]
    assert sorted(passed) == sorted(expected["head"])


def test_the_portable_index_loads_without_a_notice(expected):
    result = run("head", "catalog.yaml", "images")
    assert result.returncode == 0
    assert result.stderr == ""


def test_a_seed_gives_the_same_batch(expected):
    with warnings.catch_warnings(action="error"):
        images = sb.open_catalog("catalog.yaml")["images"]
        [(pixels, labels)] = images.batches(6, shuffle=True, seed=3, epoch=2, train=True, crop=8)
    assert labels.tolist() == expected["batch"]["labels"]
    assert [round(float(image.mean()), 2) for image in pixels] == expected["batch"]["means"]


def test_pytables_reads_what_is_appended_to_every_growing_node(expected):
    with tables.open_file("run.h5") as file:
        growing = (tables.Table, tables.EArray, tables.VLArray)
        before = {node._v_pathname: node.read() for node in file if isinstance(node, growing)}
    assert before

    with sb.hdf5.File("run.h5", "a") as file:
        for path, rows in before.items():
            # A VLArray, which PyTables reads as a list, takes one row at a time.
            # PyTables reads a column of times as integers, and the writer expects times.
            node = file[path]
            for block in rows if isinstance(rows, list) else [rows.astype(node.dtype)]:
                node.append(block)

    with tables.open_file("run.h5") as file:
        for path, rows in before.items():
            found = list(file.get_node(path).read())
            np.testing.assert_equal(found, [*rows, *rows], err_msg=path)
