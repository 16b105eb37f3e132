"""A search keeps its nested hits, and says what it did not look into."""

import pickle
import warnings
from pathlib import Path

import h5py
import pytest

import sourcebook as sb
from support import as_json


@pytest.fixture
def catalog():
    with h5py.File("a.h5", "w") as file:
        for number, path in enumerate(["acq/raw/volts", "units/spikes", "units/id", "units.id"]):
            file[path] = [number]
    return sb.open_catalog("a.h5")


@pytest.mark.parametrize("text", ["volts", "spikes", "raw", "acq", "absent"])
@pytest.mark.parametrize("depth", [3, 9, None])
def test_the_walk_of_a_search_is_what_the_command_lists(catalog, text, depth):
    with warnings.catch_warnings(action="error"):
        found = catalog.search(text, depth)
    listed = [entry["name"] for entry in as_json("list", "a.h5", "-r", "--search", text)]
    assert found.walk() == pickle.loads(pickle.dumps(found)).walk() == listed
    assert all(name in found for name in [*found, *listed])


def test_a_hit_opens_under_both_spellings(catalog):
    found = catalog.search("volts", None)
    assert list(found) == ["acq.raw.volts"] and "units/id" not in found
    assert found["acq.raw.volts"][0] == found["acq/raw/volts"][0] == 0


def test_a_hit_is_not_taken_for_an_entry_with_a_dot(catalog):
    found = catalog.search("id", None)
    assert {name: source[0] for name, source in found.items()} == {"units.id": 3, "units/id": 2}


def test_a_search_says_where_it_stopped(catalog):
    with pytest.warns(UserWarning, match="stopped at depth 2, and did not look into 'acq/raw';"):
        assert list(catalog.search("volts")) == []
    with pytest.warns(UserWarning, match="depth 1, and did not look into 'acq' and 1 more"):
        assert list(catalog.search("spikes", depth=1)) == []


def test_a_catalog_that_does_not_open_is_named_and_costs_no_hits(catalog):
    Path("c.yaml").write_text("""sources:
      gone: {driver: yaml_file_cat, args: {path: gone.yaml}}
      loop: {driver: yaml_file_cat, args: {path: c.yaml}}
      file: {driver: hdf5_cat, args: {path: a.h5}}
    """)
    with pytest.warns(UserWarning) as caught:
        found = sb.open_catalog("c.yaml").search("volts", None)
    assert [str(it.message).split(":")[0] for it in caught] == [
        "'gone' was not searched",
        "'loop' was not searched",
    ]
    assert found.walk() == ["file/acq/raw/volts"]


def test_a_neighbour_with_a_dot_is_not_within_a_hit():
    with h5py.File("b.h5", "w") as file:
        file.update({"g/x": [1], "g.old": [2]})
        file["g"].attrs["animal"] = "zebra"
    found = sb.open_catalog("b.h5").search("zebra")
    assert "g.old" not in found and list(found.search("old")) == []
    assert found["g.x"][0] == found["g/x"][0] == 1
    with pytest.raises(KeyError):
        found["g.old"]
