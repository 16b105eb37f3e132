"""`list` tells groups from data, and `--long` gives shapes and types."""

import json
import re

import h5py
import numpy as np
import pytest

from support import as_json, output, run


@pytest.fixture(autouse=True)
def file():
    with h5py.File("a.h5", "w") as file:
        file["run/frames"] = np.zeros((4, 3), "u2")
        file["steps"] = np.zeros(5, "i4,f4")


def cells(text):
    return [re.split(" {2,}", line) for line in text.splitlines()]


def test_groups_are_told_from_data():
    assert cells(output("list", "a.h5", "-r"))[1:] == [
        ["run", "group", "hdf5"],
        ["run/frames", "data", "hdf5"],
        ["steps", "data", "hdf5"],
    ]
    assert list(as_json("list", "a.h5")[0]) == ["name", "driver", "description", "parameters"]


def test_shapes_and_types():
    assert cells(output("list", "a.h5", "-r", "--long")) == [
        ["name", "kind", "shape", "type", "driver", "parameters", "description"],
        ["run", "group", "hdf5"],
        ["run/frames", "data", "(4, 3)", "uint16", "hdf5"],
        ["steps", "data", "(5, 2)", "table", "hdf5"],
    ]
    group, array, table = short = as_json("list", "a.h5", "-r")
    columns = as_json("inspect", "a.h5", "steps")["columns"]
    group |= {"kind": "group"}
    array |= {"kind": "data", "container": "ndarray", "shape": [4, 3], "dtype": "uint16"}
    table |= {"kind": "data", "container": "dataframe", "shape": [5, 2], "columns": columns}
    assert as_json("list", "a.h5", "-rl") == short


def test_an_entry_that_does_not_open_is_listed_with_its_cause():
    with h5py.File("a.h5", "a") as file:
        file["broken"] = h5py.ExternalLink("gone.h5", "/x")
    result = run("list", "a.h5", "--long")
    assert result.returncode == 0 and "gone.h5" in result.stderr
    assert cells(result.stdout)[1] == ["broken", "data", "?", "?", "hdf5"]
    assert "gone.h5" in as_json("list", "a.h5", "--long")[0]["error"]


def test_a_search_says_that_it_left_groups_out():
    result = run("list", "a.h5", "--search", "frames", "--json")
    assert json.loads(result.stdout) == [] and "--recursive" in result.stderr
    assert run("list", "a.h5", "--search", "frames", "--recursive").stderr == ""
