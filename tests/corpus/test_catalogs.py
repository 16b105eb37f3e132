"""Published catalogs list as they do in Intake."""

import json

from support import as_json, fails, run


def recorded(path):
    intake = json.loads((path.parent / "expected.json").read_text())
    return (intake | json.loads((path.parent / "expected_with_merge_keys.json").read_text()))[
        path.name
    ]


def test_entries_are_those_that_intake_lists(catalog_file):
    expected = recorded(catalog_file)
    if "\nversion: 2" in catalog_file.read_text():
        fails("list", catalog_file, saying="version 2")
    elif "DuplicateKeyError" in expected.get("error", ""):
        fails("list", catalog_file, saying="occurs twice")
    elif "error" in expected:
        # Intake rejects the whole file for one malformed entry; here only that entry fails.
        names = [entry["name"] for entry in as_json("list", catalog_file)]
        assert any(run("describe", catalog_file, name).returncode == 1 for name in names)
    else:
        found = {entry.pop("name"): entry for entry in as_json("list", catalog_file)}
        assert found == expected["entries"]
        assert list(found) == list(expected["entries"])
