"""The builder loses nothing of a catalog that somebody wrote."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import yaml

import sourcebook as sb

FILE = Path("c.yaml")


def builder(name="new"):
    return sb.CatalogBuilder().add_entry(name, "csv")


@pytest.mark.parametrize(
    "old",
    [
        b"sources:\n  old: {driver: csv}\n",
        b"sources:\n  new: {driver: numpy}\n",
        b"sources:\n  new: {driver: csv, description: Mine}\n",
        b"description: Mine\nsources: {}\n",
        b"sources:\n  new: {driver: csv}  # mine\n",
        b"sources:\n  new:\n    driver: >- # mine\n      csv\n",
        b"# Only a plan so far.\n",
        b"sources: [not, closed",
        b"\x93NUMPY\0",
    ],
)
def test_save_keeps_a_file_that_holds_anything_more(old):
    for copy in [Path("c.yaml.bak"), Path("c.yaml.bak2")]:
        FILE.write_bytes(old)
        FILE.chmod(0o600)
        with pytest.warns(UserWarning, match=f"kept as .*{copy};"):
            assert list(builder().save(FILE)) == ["new"]
        assert copy.read_bytes() == old and copy.stat().st_mode & 0o777 == 0o600
    assert list(sb.open_catalog(".")) == ["new"]


@pytest.mark.parametrize(
    "old", ["", "sources:", "sources: {}", "{sources: {'a#1': {driver: csv}}}"]
)
def test_save_makes_no_copy_if_nothing_is_lost(old):
    FILE.write_text(old)
    with warnings.catch_warnings(action="error"):
        for _ in range(2):
            builder("a#1").add_entry("b", "csv").save(FILE)
    assert list(Path().iterdir()) == [FILE]


NEW = "  new:\n    driver: csv\n"
FLOW = '"new": {"driver": "csv"}'
# Each text has a `@` where the second text is expected.
PLACES = [
    ("# é\nsources:\n  old: {driver: csv}  # why\n@", f"\n{NEW}"),
    ("sources:\n  old: {driver: csv}@", f"\n\n{NEW}"),
    ("sources:\n  old: &a\n    driver: x\n    # off\n@\n# Next\nmetadata: {b: *a}\n", f"\n{NEW}"),
    ("---\nsources:\n    old:\n        driver: x\n@...\n", "\n    new:\n      driver: csv\n"),
    ("metadata: {sources: {a: 1}}\n'sources':\n  old: {}\n@# End", f"\n{NEW}"),
    ("sources:\n  old:\n    description: |\n      # Text\n@", f"\n{NEW}"),
    ("sources:\n  old:\n    description: |+\n      Text\n@\n", f"\n{NEW}"),
    ("sources:\n@  old:\n    description: |+\n      Text", NEW),
    ("sources:\n@", NEW),
    ("sources:  # none yet\n@metadata: {}\n", NEW),
    ("# A plan\n@", f"sources:\n{NEW}"),
    ("sources: {old: {driver: x}@ }  # why\n", f", {FLOW}"),
    ("sources: {old: {driver: x}@,  # why\n  }\n", f", {FLOW}"),
    ("sources: {@ # none yet\n  }\n", FLOW),
    ('{\n  "sources": {\n    "old": {"driver": "x"}@\n  }\n}\n', f",\n    {FLOW}"),
    ('{"sources": {@}}', FLOW),
]


@pytest.mark.parametrize(("text", "added"), PLACES)
@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\r")],
)
def test_adding_leaves_every_byte_as_it_is(text, added, encoding, line_end):
    def saved(text):
        return text.replace("\n", line_end).encode(encoding)

    old = text.replace("@", "")
    FILE.write_bytes(saved(old))
    assert "new" in builder().add_to(FILE)
    if "\n" in old:
        assert FILE.read_bytes() == saved(text.replace("@", added))
    else:
        assert FILE.read_bytes().decode(encoding) == text.replace("@", added)
    assert list(Path().iterdir()) == [FILE]


def test_an_empty_file_becomes_a_catalog():
    FILE.touch()
    builder().add_to(FILE)
    assert FILE.read_text() == f"sources:\n{NEW}"


@pytest.mark.parametrize("empty", ["{}", "{ }", "~", "null"])
def test_entries_take_the_place_of_an_empty_value(empty):
    FILE.write_text(f"sources: {empty}  # why\nmetadata: {{}}\n")
    builder().add_to(FILE)
    assert FILE.read_text() == f"sources:  # why\n{NEW}metadata: {{}}\n"


@pytest.mark.parametrize(
    ("old", "cause"),
    [
        ("sources: {new: {driver: null}}", "already has an entry 'new'"),
        ("version: 2\ndata: {}\nentries: {}", "version 1"),
        ("dependencies: [numpy]", "version 1"),
        ("sources: [a]", "must be a mapping"),
        ("sources: {a: [", "line "),
        ("metadata: &a {old: {}}\nsources: *a", "alias"),
        ("sources: &a {old: {}}\nmetadata: *a", "alias"),
    ],
)
def test_a_refused_addition_leaves_the_file(old, cause):
    FILE.write_text(old)
    with pytest.raises(sb.Error, match=f"c.yaml: .*{cause}"):
        builder().add_to(FILE)
    assert FILE.read_text() == old and list(Path().iterdir()) == [FILE]


def test_an_added_source_moves_with_the_catalog():
    Path("lab").mkdir()
    np.save("lab/a.npy", [1, 2])
    sb.CatalogBuilder("First").add_entry("old", "csv").add_to("lab/c.yaml")
    with pytest.warns(UserWarning, match="keeps its own description"):
        sb.CatalogBuilder("Second").add_source("a", sb.open("lab/a.npy")).add_to("lab/c.yaml")
    catalog = sb.open_catalog(Path("lab").rename("moved") / "c.yaml")
    assert (catalog.description, list(catalog)) == ("First", ["old", "a"])
    assert catalog.a.read().tolist() == [1, 2]


def test_writers_at_the_same_time_lose_no_entry():
    names = [f"n{number}" for number in range(24)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: builder(name).add_to(FILE), names))
    assert sorted(sb.open_catalog(FILE)) == sorted(names)


@pytest.mark.parametrize(
    "old",
    [
        "---\n...\n",
        "sources: !!null\n",
        "sources: !!null ~  # none\nmetadata: {}\n",
        "sources:\n  &key old: {driver: csv}\n",
        "sources:\n  !!str old: {driver: csv}\n",
        "sources:\n  ? old\n  : {driver: csv}\n",
    ],
)
def test_pyyaml_reads_an_addition_to_unusual_yaml(old):
    FILE.write_text(old)
    builder().add_to(FILE)
    expected = {name: {"driver": "csv"} for name in ["old", "new"] if name in f"{old} new"}
    assert yaml.safe_load(FILE.read_text())["sources"] == expected


@pytest.mark.parametrize("method", ["add_to", "save"])
def test_paths_written_through_a_link_hold_for_both_names(method):
    Path("lab").mkdir()
    np.save("lab/a.npy", [1, 2])
    FILE.touch()
    Path("lab/link.yaml").symlink_to("../c.yaml")
    getattr(sb.CatalogBuilder().add_source("a", sb.open("lab/a.npy")), method)("lab/link.yaml")
    for name in [FILE, "lab/link.yaml"]:
        assert sb.open_catalog(name).a.read().tolist() == [1, 2]
