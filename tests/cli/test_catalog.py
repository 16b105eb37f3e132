"""YAML catalogs."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from support import as_json, fails, output

CATALOG = """\
description: Crème brûlée
sources:
  scans:
    description: One array a day
    driver: numpy
    parameters:
      year: {description: Which year, type: int, default: 2024, min: 2000, max: 2030}
      site: {type: str, default: north, allowed: [north, south]}
      clean: {type: bool}
    args:
      path: "{{ CATALOG_DIR }}/{{ site }}-{{ year }}{{ '-clean' if clean else '' }}.npy"
      chunks: 2
    metadata: {title: "Scans of {{ year }}"}
  2020:
    driver: grib
    description:
    metadata:
"""


@pytest.fixture(autouse=True)
def catalog(in_scratch_folder):
    Path("lab").mkdir()
    Path("lab/c.yaml").write_text(CATALOG)


def write_entry(**entry):
    Path("e.yaml").write_text(json.dumps({"sources": {"x": {"driver": "numpy", **entry}}}))


def test_listing_and_describing_open_no_data():
    assert as_json("list", "lab/c.yaml") == [
        {
            "name": "scans",
            "driver": "numpy",
            "description": "One array a day",
            "parameters": ["year", "site", "clean"],
        },
        {"name": "2020", "driver": "grib", "description": "", "parameters": []},
    ]
    described = as_json("describe", "lab/c.yaml", "scans", "-p", "year=2020", "-p", "chunks=5")
    assert list(described) == ["name", "driver", "description", "args", "metadata", "parameters"]
    assert Path(described["args"]["path"]) == Path.cwd() / "lab/north-2020.npy"
    assert described["args"]["chunks"] == "5"
    assert described["metadata"] == {"title": "Scans of 2020"}
    assert described["parameters"][1]["allowed"] == ["north", "south"]


def test_parameters_choose_the_data():
    np.save("lab/north-2024.npy", [1, 2, 3])
    np.save("lab/south-2001-clean.npy", [4])
    assert as_json("head", "lab/c.yaml", "scans", "-p", "clean=false") == [1, 2, 3]
    chosen = ["-p", "site=south", "-p", "year=2001", "-p", "clean=yes"]
    assert as_json("head", "lab/c.yaml", "scans", *chosen) == [4]
    schema = as_json("inspect", "lab/c.yaml", "scans", "-p", "chunks=1")
    assert (schema["npartitions"], schema["metadata"]) == (3, {"title": "Scans of 2024"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scan"], "unknown entry 'scan'; did you mean 'scans'?"),
        (["scans"], "entry 'scans': /"),
        (["scans"], "north-2024.npy: no such file"),
        (["2020"], "entry '2020': unknown driver 'grib' (valid: "),
        (["scans", "-p", "yaer=2020"], "unknown parameter 'yaer'; did you mean 'year'?"),
        (["scans", "-p", "year=20.5"], "parameter 'year': \"20.5\" is not of type int"),
        (["scans", "-p", "year=1999"], "below the minimum of 2000"),
        (["scans", "-p", "year=2031"], "above the maximum of 2030"),
        (["scans", "-p", "site=nort"], "did you mean 'north'?"),
        (["scans", "-p", "clean=maybe"], "not of type bool"),
        ([], "this is a catalog; name one of its entries: scans, 2020"),
    ],
)
def test_errors_name_the_catalog_the_entry_and_the_cause(arguments, message):
    fails("head", "lab/c.yaml", *arguments, saying=["lab/c.yaml", message])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_catalog_as_editors_save_it(encoding):
    Path("saved.txt").write_bytes(CATALOG.replace("\n", "\r\n").encode(encoding))
    assert as_json("list", "saved.txt") == as_json("list", "lab/c.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sources:\n  a: {driver: numpy\n  b: 1\n", "line 3, column "),
        ("sources:\n  a: 1\n  a: 2\n", "line 3, column 3: the key 'a' occurs twice"),
        ("sources:\n  a:\n    args:\n      path: {{ CATALOG_DIR }}\n", "line 4"),
        ("sources:\n\ta: 1", 'starts "\\ta:"'),
        ("source: {}", "`sources` is missing (found: source)"),
        ("sources: [a]", "must be a mapping"),
        ("", "must be a mapping"),
        ("description: caf\xe9\nsources: {}", "line 1: the byte 0xE9 is not UTF-8"),
    ],
)
def test_malformed_catalogs(text, message):
    Path("bad.yaml").write_bytes(text.encode("latin-1"))
    fails("list", "bad.yaml", saying=["bad.yaml", message])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"args": {"path": "{{ CATALOG_DIRR }}"}}, "did you mean 'CATALOG_DIR'?"),
        ({"args": {"path": "{{ oops"}}, "argument 'path': in the template"),
        ({"args": {"path": "{{ shell('touch ran') }}"}}, "shell"),
        ({"args": {"path": "{{ 'x' * 10**10 }}"}}, "argument 'path'"),
        ({"args": {"path": "{% for a in range(9999) %}" * 3 + "{% endfor %}" * 3}}, "limit of"),
        ({"args": {"path": "{{" + "(" * 5000}}, "argument 'path'"),
        ({"args": {"path": "{{ 1" + "+1" * 999 + " }}"}}, "1000: no such file"),
        ({"args": {"path": "{{ " + "-" * 32_000 + "x }}"}}, "may have 2000 words"),
        ({"args": {"path": "{{ 1" + "+1" * 30_000 + " }}"}}, "may take 32768 bytes"),
        ({"args": {"path": "{% set n = namespace() %}{% set n.a = n %}{{ n }}"}}, "namespace"),
        ({"arg": {"path": "a.npy"}}, "unknown key 'arg'; did you mean 'args'?"),
        ({"parameters": {"n": {"defualt": 2}}}, "did you mean 'default'?"),
        ({"args": {"pth": "a.npy"}}, "did you mean 'path'?"),
        ({"args": {"path": []}}, "text or a list of texts"),
        ({"args": {"path": "ftp://127.0.0.1/a.npy"}}, "ftp://127.0.0.1/a.npy"),
        ({"args": "a.npy"}, "`args` must be a mapping"),
        ({"parameters": {"n": {"type": "integer"}}}, "did you mean 'int'?"),
        ({}, "'path' (or 'urlpath') is missing"),
    ],
    ids=range(18),
)
def test_a_malformed_entry_lists_and_fails_when_used(entry, message):
    write_entry(**entry)
    assert "numpy" in output("list", "e.yaml")
    fails("head", "e.yaml", "x", saying=["e.yaml, entry 'x'", message])
    assert not Path("ran").exists()


def test_a_value_is_never_rendered_as_a_template():
    write_entry(args={"path": "{{ name }}.npy"}, parameters={"name": {"type": "str"}})
    assert as_json("describe", "e.yaml", "x", "-p", "name={{1}}")["args"] == {"path": "{{1}}.npy"}


def test_an_argument_named_like_a_parameter_has_its_type():
    write_entry(args={"chunks": "{{ chunks }}"}, parameters={"chunks": {"type": "int"}})
    assert as_json("describe", "e.yaml", "x", "-p", "chunks=7")["args"] == {"chunks": 7}


def test_a_relative_path_is_tried_beside_the_catalog_and_then_here():
    Path("lab/r.yaml").write_text("sources: {x: {driver: numpy, args: {path: a*.npy}}}")
    np.save("a.npy", 1)
    assert as_json("head", "lab/r.yaml", "x") == [1]
    np.save("lab/a.npy", 2)
    assert as_json("head", "lab/r.yaml", "x") == [2]


def test_a_folder_whose_name_looks_like_a_glob_or_a_template():
    folder = Path("lab").rename("lab [v1] {{ x }}")
    np.save(folder / "north-2024.npy", [1, 2])
    assert as_json("head", folder / "c.yaml", "scans") == [1, 2]


def test_nested_catalogs():
    np.save("lab/north-2024.npy", [5])
    write_entry(driver="yaml_file_cat", args={"path": "lab/c.yaml"})
    assert [entry["name"] for entry in as_json("list", "e.yaml", "-r")] == [
        "x",
        "x/scans",
        "x/2020",
    ]
    assert as_json("head", "e.yaml", "x.scans") == as_json("head", "e.yaml", "x/scans") == [5]


@given(st.lists(st.text("0123456789_.:+-exob", min_size=1, max_size=6), max_size=200))
def test_plain_scalars_have_the_types_that_pyyaml_gives_them(texts):
    def typed(text):
        try:
            value = yaml.safe_load(f"k: {text}")["k"]
        except (yaml.YAMLError, ValueError):
            return None
        return value if isinstance(value, int | float | str) else None

    expected = {f"k{n}": (text, typed(text)) for n, text in enumerate(texts) if typed(text)}
    lines = "".join(f"      {key}: {text}\n" for key, (text, _) in expected.items())
    Path("s.yaml").write_text(f"sources:\n  x:\n    driver: numpy\n    metadata:\n{lines}")
    found = as_json("describe", "s.yaml", "x")["metadata"]
    assert found == {key: value for key, (_, value) in expected.items()}


def test_search_finds_any_word_in_names_descriptions_and_metadata():
    def found(text):
        return [entry["name"] for entry in as_json("list", "lab/c.yaml", "--search", text)]

    assert found("ARRAY") == found("title") == ["scans"]
    assert found("2020 day") == ["scans", "2020"]
    assert found("absent") == []
