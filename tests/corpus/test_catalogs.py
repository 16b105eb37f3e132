"""Published catalogs list and render as they do in Intake. No entry is opened."""

import json
import re
import warnings
from pathlib import Path

import intake
import jsonschema
import pytest
import yaml
from intake.catalog.utils import merge_pars

import sourcebook as sb
from support import ROOT, as_json, fails, run

NAMED_LACK = re.compile(
    r"variable \w+ is not set|unknown variable '|shell\(\) is refused|parameter '\w+': "
)


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("CARBONPLAN_DATA", "/data")


def recorded(path, *files):
    return [json.loads((path.parent / file).read_text()).get(path.name) for file in files]


def test_entries_are_those_that_intake_lists(catalog_file):
    as_it_is, with_merge_keys = recorded(
        catalog_file, "expected.json", "expected_with_merge_keys.json"
    )
    expected = with_merge_keys or as_it_is
    if "DuplicateKeyError" in expected.get("error", ""):
        fails("list", catalog_file, saying="occurs twice")
    elif "error" in expected:
        # Intake rejects the whole file for one malformed entry; here only that entry fails.
        names = [entry["name"] for entry in as_json("list", catalog_file)]
        assert any(run("describe", catalog_file, name).returncode == 1 for name in names)
    else:
        found = {entry.pop("name"): entry for entry in as_json("list", catalog_file)}
        assert found == expected["entries"]
        assert list(found) == list(expected["entries"])


def rendered_by_intake(path, name):
    """Intake's own rendering, without the imports that `plugins:` and the drivers would cause."""
    document = yaml.load(path.read_text().replace("!template ", ""), yaml.FullLoader)
    document.pop("plugins", None)
    parser = intake.catalog.local.CatalogParser(
        {**document, "sources": {name: document["sources"][name] | {"driver": "none"}}},
        context={"root": f"{path.parent}/"},
        getshell=False,
    )
    (entry,) = parser.data["data_sources"]
    shared = ((document.get("metadata") or {}).get("parameters") or {}).items()
    parameters = [intake.catalog.local.UserParameter(key, **it) for key, it in shared]
    args = {"CATALOG_DIR": f"{path.parent}/", **entry._open_args}
    return merge_pars(args, {}, parameters + entry._user_parameters, getshell=False), document


def test_each_entry_renders_as_in_intake_or_names_what_it_lacks(catalog_file):
    as_it_is, with_merge_keys = recorded(
        catalog_file, "expected.json", "expected_with_merge_keys.json"
    )
    for name in (with_merge_keys or as_it_is).get("entries", []):
        described = run("describe", catalog_file, name, "--json")
        if described.returncode != 0:
            assert NAMED_LACK.search(described.stderr), described.stderr
        elif "\nversion: 2" not in catalog_file.read_text():
            with warnings.catch_warnings(action="ignore"):
                expected, document = rendered_by_intake(catalog_file, name)
            found = json.loads(described.stdout)["args"]
            if isinstance(document["sources"][name]["driver"], dict):
                continue
            assert found == json.loads(json.dumps(expected, default=str)), name


def test_the_json_schema_accepts_what_intake_does(catalog_file):
    """It accepts exactly the catalogs of version 1 that Intake does."""
    as_it_is, with_merge_keys = recorded(
        catalog_file, "expected.json", "expected_with_merge_keys.json"
    )
    error = (with_merge_keys or as_it_is).get("error", "")
    text = catalog_file.read_text()
    document = yaml.load(text.replace("!template ", ""), yaml.FullLoader)
    document = json.loads(json.dumps(document, default=str))
    schema = json.loads((ROOT / "docs/catalog.schema.json").read_text())
    # PyYAML drops a repeated key before the schema sees it. The rest of those files is valid.
    is_malformed = error != "" and not error.startswith("DuplicateKeyError")
    if is_malformed or "\nversion: 2" in text:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(document, schema)
    else:
        jsonschema.validate(document, schema)


LABELLED = re.compile(r"zarr|netcdf|XArray\w+Reader", re.IGNORECASE)


def test_the_arguments_of_datasets_are_accepted(catalog_file):
    """A glob that matches nothing is put before the entry's URLs. Opening fails there, after every
    argument and URL has been parsed, and before any URL is reached."""
    listed = run("list", catalog_file, "--json")
    entries = json.loads(listed.stdout) if listed.returncode == 0 else []
    for name in (entry["name"] for entry in entries if LABELLED.search(entry["driver"])):
        described = run("describe", catalog_file, name, "--json")
        if described.returncode != 0:
            assert NAMED_LACK.search(described.stderr), described.stderr
            continue
        args = json.loads(described.stdout)["args"]
        urls = args["urlpath"] if isinstance(args["urlpath"], list) else [args["urlpath"]]
        if any("reference://" in url or "ftp://" in url for url in urls):
            continue
        entry = sb.open_catalog(catalog_file)[name](urlpath=[f"{Path.cwd()}/absent-*", *urls])
        with pytest.raises(FileNotFoundError, match=r"absent-\*"):
            entry.discover()
