"""Catalogs with Intake's habits, and sources as configurations."""

import copy
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import sourcebook as sb
from support import DEMO, as_json, assert_same, output


def write_catalog(name, **sources):
    Path(name).write_text(json.dumps({"sources": sources}))
    return sb.open_catalog(name)


def test_entries_by_key_attribute_and_call():
    catalog = sb.open_catalog(DEMO)
    assert list(catalog) == list(catalog.keys()) == ["weather", "scans", "shapes", "climate"]
    assert len(catalog) == 4 and "scans" in catalog and "scan" not in catalog
    assert catalog.get("scan") is None and not hasattr(catalog, "scan")
    assert (catalog["scans"].shape[0], catalog.scans(year=2025).shape[0]) == (3, 2)
    assert catalog.scans(year=2025)(chunks=40).npartitions == 2
    assert catalog.scans(year=2025).describe() == as_json(
        "describe", DEMO, "scans", "-p", "year=2025"
    )
    assert catalog.weather.metadata == {"title": "Hourly readings", "temperature_unit": "degC"}
    assert catalog.description.startswith("Made-up data")


def test_nested_catalogs_and_search():
    inner = {"driver": "yaml_file_cat", "args": {"path": str(DEMO)}}
    broken = {"driver": "yaml_file_cat", "args": {"path": "gone.yaml"}}
    catalog = write_catalog(
        "c.yaml", demo=inner, broken=broken, own={"driver": "x", "description": "Hourly"}
    )
    assert isinstance(catalog.demo, sb.Catalog)
    assert_same(catalog.demo.scans.read(), catalog["demo.scans"].read())
    found = catalog.search("HOURLY")
    assert list(found) == ["own", "demo.weather"] and "demo.scans" not in found
    assert len(found["demo.weather"]) == 6480
    assert list(found.search("degc")) == ["demo.weather"]
    assert list(catalog.search("hourly", depth=1)) == ["own"]


def test_an_archive_is_a_catalog():
    np.savez("a.npz", x=[1], y=[2])
    assert {name: source.read().tolist() for name, source in sb.open_catalog("a.npz").items()} == {
        "x": [1],
        "y": [2],
    }


def test_nothing_is_opened_until_it_is_used():
    parameters = {"n": {"type": "int", "min": 1}}
    entry = {"driver": "numpy", "parameters": parameters, "args": {"path": "{{ n }}.npy"}}
    catalog = write_catalog("c.yaml", x=entry)
    source = catalog.x(n=1)
    assert source and "1.npy" in repr(source) and "below the minimum" in repr(catalog.x)
    np.save("1.npy", [7])
    assert source.read().tolist() == [7]


def test_names_complete_on_tab():
    catalog = write_catalog(
        "c.yaml", **{name: {"driver": "numpy"} for name in ["plain", "two words", "search"]}
    )
    assert "plain" in dir(catalog) and "two words" not in dir(catalog)
    assert catalog._ipython_key_completions_() == ["plain", "two words", "search"]
    assert callable(catalog.search) and isinstance(catalog["search"], sb.Source)


def test_text_in_a_notebook_and_a_terminal_stays_text():
    evil = '<img src=x onerror="alert(1)">\x1b[2J'
    np.save("a.npy", np.zeros(1, [(evil, "i4")]))
    entry = {
        "driver": "numpy",
        "description": evil,
        "args": {"path": "a.npy"},
        "metadata": {evil: evil},
    }
    catalog = write_catalog("c.yaml", **{evil: entry})
    source = catalog[evil]
    pages = [catalog._repr_html_(), source._repr_html_()]
    source.discover()
    for page in [*pages, source._repr_html_()]:
        assert "&lt;img src=x onerror=&quot;" in page and "<img" not in page
    assert "(1,)" in source._repr_html_()
    with pytest.raises(KeyError) as caught:
        catalog["x"]
    assert "\x1b" not in repr(source) + repr(catalog) + str(caught.value)


def test_a_source_pickles_as_its_configuration_with_absolute_locations():
    for index in range(300):
        np.save(f"{index:03}.npy", [index])
    Path("elsewhere").mkdir()
    catalog = write_catalog("elsewhere/c.yaml", x={"driver": "numpy", "args": {"path": "*.npy"}})
    opened = sb.open("*.npy")
    closed = sb.open("*.npy")
    closed.close()
    pickles = [pickle.dumps(item) for item in [catalog.x, opened, closed, catalog]]
    assert max(map(len, pickles)) < 1000
    os.chdir("/")
    *sources, again = map(pickle.loads, pickles)
    for source in [*sources, closed, copy.deepcopy(opened)]:
        assert source.read().ravel().tolist() == list(range(300))
    assert again == catalog and list(again) == ["x"]


def test_closing_releases_the_files_and_the_next_use_opens_anew():
    def descriptors():
        return len(list(Path("/dev/fd").iterdir()))

    np.save("a.npy", [1])
    before = descriptors()
    with sb.open("a.npy") as source:
        source.read()
        np.save("a.npy", [1, 2])
        with pytest.raises(sb.ChangedError):
            source.read()
    assert descriptors() <= before
    assert source.read().tolist() == [1, 2]


def test_both_ways_of_reaching_a_nested_entry_give_the_same_parameters():
    def shared(default):
        return {"parameters": {"bucket": {"default": default}}}

    entry = {"driver": "numpy", "args": {"path": "{{ bucket }}"}}
    Path("inner.yaml").write_text(
        json.dumps({"metadata": shared("inner"), "sources": {"x": entry}})
    )
    sub = {"driver": "yaml_file_cat", "args": {"path": "inner.yaml"}}
    Path("c.yaml").write_text(json.dumps({"metadata": shared("outer"), "sources": {"sub": sub}}))
    catalog = sb.open_catalog("c.yaml")

    def paths(*sources):
        return {source.describe()["args"]["path"] for source in sources}

    assert (catalog.name, catalog.walk()) == ("c", ["sub", "sub/x"])
    assert paths(catalog.sub.x, catalog["sub.x"], pickle.loads(pickle.dumps(catalog.sub)).x) == {
        "outer"
    }
    called = [
        catalog(bucket="mine").sub.x,
        catalog.sub(bucket="mine").x,
        catalog["sub.x"](bucket="mine"),
    ]
    assert paths(*called, sb.open_catalog("c.yaml", bucket="mine")["sub.x"]) == {"mine"}
    with pytest.raises(ValueError, match="did you mean 'bucket'"):
        catalog(buckte="mine")


def test_a_catalog_can_be_denied_the_environment():
    write_catalog("inner.yaml", x={"driver": "numpy", "args": {"path": "{{ env(PATH) }}"}})
    write_catalog(
        "c.yaml", sub={"driver": "yaml_file_cat", "args": {"path": "inner.yaml", "getenv": True}}
    )
    assert sb.open_catalog("c.yaml").sub.x.describe()["args"]["path"] == os.environ["PATH"]
    with pytest.raises(ValueError, match="getenv"):
        sb.open_catalog("c.yaml", getenv=False).sub.x.describe()


def test_catalogs_are_built_saved_and_checked():
    Path("lab").mkdir()
    np.save("lab/{{ 1 }}.npy", [1, 2])
    np.save("lab/2020.npy", [3])
    metadata = {
        "tiny": 1e-9,
        "huge": 1e21,
        "words": ["no", "010", "2020-01-02", "{{ x }}\n", "line\n"],
        "none": None,
    }
    builder = sb.CatalogBuilder("The lab: data")
    builder.add_source("odd", sb.open("lab/{{ 1 }}.npy", chunks=1), "Two rows", metadata)
    builder.add_entry(
        "yearly", "numpy", args={"path": "{{ year }}.npy"}, parameters={"year": {"default": 2020}}
    )
    with pytest.raises(ValueError, match="already has"):
        builder.add_entry("odd", "numpy")
    assert builder.save("lab/c.yaml").description == "The lab: data"
    catalog = sb.open_catalog(Path("lab").rename("moved") / "c.yaml")
    assert (catalog.odd.npartitions, catalog.odd.metadata, catalog.yearly[0]) == (2, metadata, 3)
    assert catalog.check(lock=True) == [
        {"name": name, "ok": True, "error": None} for name in catalog
    ]
    np.save("moved/2020.npy", [4])
    assert [outcome["ok"] for outcome in catalog.check(locked=True)] == [True, False]
    assert sb.CatalogBuilder.from_folder("moved").to_yaml() == output("init", "moved")
