"""Compares the manual's reference tables, and claims that no example shows, with the product."""

import builtins
import re
import tomllib
from pathlib import Path

import pyarrow as pa
import pytest
import tables

import sourcebook as sb
from manual.pages import PAGES, code_spans, prose, table
from support import DEMO, ROOT, as_json, output


def manifest(folder):
    return tomllib.loads((ROOT / folder / "Cargo.toml").read_text())


def first_column(page, heading):
    return [name for row in table(page, heading) for name in code_spans(row[0])]


def test_the_features_of_the_library():
    features = manifest("crates/sourcebook")["features"]
    defaults = features.pop("default")
    rows = table("docs/rust.md", "Feature")
    listed = {name.strip("`"): is_default for name, _, is_default in rows}
    assert listed == {name: "Yes" if name in defaults else "No" for name in features}
    assert {*features["full"], "full"} == features.keys()


def test_the_features_of_the_command():
    features = manifest(".")["features"]
    defaults = features.pop("default")
    assert first_column("docs/cli.md", "Feature") == sorted(features) == sorted(defaults)


def test_the_crates_and_what_they_use():
    folders = {
        manifest(path.parent)["package"]["name"]: str(path.parent.relative_to(ROOT / "crates"))
        for path in ROOT.glob("crates/**/Cargo.toml")
    }
    rows = table("docs/architecture.md", "Folder under `crates/`")
    listed = {folder.strip("`"): code_spans(uses) for folder, _, uses in rows}
    assert sorted(listed) == sorted(folders.values())
    del listed["sourcebook"]
    for folder, uses in listed.items():
        dependencies = manifest(f"crates/{folder}")["dependencies"]
        assert set(uses) == {folders[name] for name in dependencies if name in folders}, folder


def test_every_manifest_states_the_licence():
    licence = "MIT OR Apache-2.0"
    assert manifest(".")["workspace"]["package"]["license"] == licence
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["license"] == licence
    for path in [ROOT / "Cargo.toml", *ROOT.glob("crates/**/Cargo.toml")]:
        assert manifest(path.parent)["package"].get("license") == {"workspace": True}, path


def test_the_commands_and_their_flags():
    commands = re.findall(r"^  (\w+) ", output("--help").split("\nCommands:")[1], re.MULTILINE)
    commands = set(commands) - {"help", "sourcebook"}
    assert {usage.split()[0] for usage in first_column("docs/cli.md", "Command")} == commands

    def flags(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))

    offered = flags("".join(output(command, "--help") for command in commands))
    documented = flags(prose("docs/cli.md") + prose("docs/plot.md"))
    assert documented == offered - {"--help"}


@pytest.mark.parametrize("page", [page for page in PAGES if page.startswith("docs/drivers/")])
def test_the_arguments_of_each_driver(page):
    [driver] = [driver for driver in as_json("drivers") if driver["name"] == Path(page).stem]
    assert set(first_column(page, "Argument")) - {"path", "urlpath"} <= set(driver["arguments"])
    assert set(driver["arguments"]) - set(code_spans(prose(page))) == set()


def test_the_python_errors():
    rows = table("docs/python.md", "Class")
    for name, built_in, _ in rows:
        error = getattr(sb, name.strip("`"))
        assert issubclass(error, sb.Error)
        assert issubclass(error, getattr(builtins, built_in.strip("`")))
    exported = {name for name in sb.__all__ if name.endswith("Error")}
    assert set(first_column("docs/python.md", "Class")) == exported - {"Error"}


def test_the_members_of_a_python_source():
    members = {re.match(r"\w+", span)[0] for span in first_column("docs/python.md", "Member")}
    assert members - set(dir(sb.Source)) == {"len", "with"}


def test_the_python_extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    sentence = re.search(r"The extras are [^.]*", prose("docs/python.md"))[0]
    assert set(code_spans(sentence)) == project["optional-dependencies"].keys()


def test_an_image_is_large_binary_and_is_called_binary():
    assert sb.open_catalog(DEMO).shapes.to_arrow().schema.field("image").type == pa.large_binary()
    columns = as_json("inspect", DEMO, "shapes")["columns"]
    assert [column["type"] for column in columns if column["name"] == "image"] == ["binary"]


def test_an_export_to_hdf5_keeps_the_title_and_the_metadata():
    sb.open_catalog(DEMO).weather.export("weather.h5")
    with tables.open_file("weather.h5") as file:
        assert file.root.data.attrs.temperature_unit == "degC"
        assert file.root.data.title == "Hourly readings"


def test_a_table_has_room_for_about_2000_columns():
    with sb.hdf5.File("wide.h5", "w") as file:
        file.create_table("/fits", [(f"c{number:06}", "f8") for number in range(2000)])
        with pytest.raises(sb.Error, match="list of columns"):
            file.create_table("/too_wide", [(f"c{number:06}", "f8") for number in range(2100)])
