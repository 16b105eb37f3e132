"""Catalogs that write themselves, and checks against the data."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tables
import yaml
from hypothesis import given
from hypothesis import strategies as st

from support import BINARY, as_json, fails, output, run, write_tar


@pytest.fixture
def lab():
    Path("lab/runs").mkdir(parents=True)
    for number in range(3):
        np.save(f"lab/scan-{number:02}.npy", [number, number])
        np.save(f"lab/runs/{number}.npy", [number] * (number + 1))
        np.savez(f"lab/part{number}.npz", x=[number], y=[-number])
    np.save("lab/scan-mean.npy", [9, 9])
    np.save("lab/layer1.npy", np.zeros((2, 2)))
    np.save("lab/layer2.npy", np.zeros((2, 3)))
    with tables.open_file("lab/model.h5", "w") as file:
        file.create_array("/g", "a", [5], createparents=True)
        file.create_array("/", "b", [6])
    write_tar("lab/images/cat.tar", {"1.jpg": b"x"})
    Path("lab/notes.md").write_text("no data")
    Path("lab/._scan-00.npy").write_text("from macOS")


FOUND = {
    "layer1": [[0, 0]] * 2,
    "layer2": [[0, 0, 0]] * 2,
    "model_b": [6],
    "model_g_a": [5],
    "part_x": [[0], [1], [2]],
    "part_y": [[0], [-1], [-2]],
    "scan": [[0, 0], [1, 1], [2, 2]],
    "scan_mean": [9, 9],
    "images": [{"key": "1.jpg", "class": "cat", "label": 0, "image": "x"}],
    "runs": [0, 1, 1, 2, 2, 2],
}


def contents(catalog):
    return {it["name"]: as_json("head", catalog, it["name"]) for it in as_json("list", catalog)}


def test_a_folder_is_a_catalog_and_init_prints_it(lab):
    assert contents("lab") == FOUND
    Path("elsewhere.yaml").write_text(output("init", "lab"))
    assert contents("elsewhere.yaml") == FOUND
    sources = yaml.safe_load(Path("elsewhere.yaml").read_text())["sources"]
    assert sources["scan"]["args"] == {"path": f"{Path.cwd()}/lab/scan-[0-9]*.npy"}
    assert sources["runs"]["args"] == {"path": f"{Path.cwd()}/lab/runs/*.npy", "combine": "concat"}


@pytest.mark.parametrize(
    "command", ["init lab --to lab/catalog.yaml", "init lab > lab/catalog.yaml"]
)
def test_a_catalog_saved_in_the_folder_moves_with_it(lab, command):
    subprocess.run(f"'{BINARY}' {command}", shell=True, check=True)
    Path("lab").rename("moved")
    assert contents("moved/catalog.yaml") == contents("moved") == FOUND
    fails("init", "moved", "--to", "moved/catalog.yaml", saying="it exists")


def test_init_says_what_it_leaves_out():
    Path("broken.npy").write_text("no array")
    result = run("init", ".")
    assert (result.returncode, result.stdout) == (0, "sources: {}\n")
    assert "left out" in result.stderr and "broken.npy" in result.stderr


PIECES = [*"a1 '\"\\#:*?[]{}%\n\r\t\x1b\x85é😀-&!,~", "{{", "}}", "{%", "{#", "no", "{x}"]


@given(
    st.lists(
        st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join),
        min_size=3,
        max_size=3,
    )
)
def test_the_output_of_init_opens_whatever_the_names_hold(names):
    shutil.rmtree("d", ignore_errors=True)
    folder = Path("d", names[0])
    folder.mkdir(parents=True)
    np.savez(folder / f"{names[1]}.npz", **{f"k{names[2]}": [1], "other": [2]})
    for number in (3, 4):
        np.save(folder / f"{names[2]}_{number}.npy", number)
    output("init", "d", "--to", "d/c.yaml")
    Path("printed.yaml").write_text(output("init", "d"))
    for saved in ["d/c.yaml", "printed.yaml"]:
        assert sorted(contents(saved).values()) == [[1], [2], [3, 4]]
        assert len(yaml.safe_load(Path(saved).read_text())["sources"]) == 3


def faults(*args):
    result = run("check", *args, "--json")
    outcomes = json.loads(result.stdout)
    assert all(it["ok"] == (it["error"] is None) for it in outcomes)
    assert result.returncode == (0 if all(it["ok"] for it in outcomes) else 1)
    return {it["name"]: it["error"] for it in outcomes if not it["ok"]}


def test_check_reports_all_faults_at_once(lab):
    output("init", "lab", "--to", "lab/inner.yaml")
    sources = {
        name: {"driver": "yaml_file_cat", "args": {"path": f"lab/{name}.yaml"}}
        for name in ["inner", "gone"]
    }
    Path("c.yaml").write_text(
        json.dumps({"sources": sources | {"other": {"driver": "grib"}, "odd": 3}})
    )
    Path("lab/scan-01.npy").write_bytes(b"")
    found = faults("c.yaml")
    assert list(found) == ["inner/scan", "gone", "other", "odd"]
    assert "scan-01.npy" in found["inner/scan"] and "grib" in found["other"]
    assert "FAILED  inner/scan" in run("check", "c.yaml").stdout
    assert faults("c.yaml", "--lock") == found and not list(Path().glob("*.lock"))


def test_a_lock_file_says_exactly_what_has_drifted(lab):
    output("init", "lab", "--to", "lab/c.yaml")
    fails("check", "lab/c.yaml", "--locked", saying=["c.yaml.lock", "--lock"])
    assert faults("lab/c.yaml", "--lock") == {}
    text = Path("lab/c.yaml.lock").read_text()
    archive = Path("lab/part0.npz").read_bytes()
    pinned = {
        "path": "part0.npz",
        "size": len(archive),
        "sha256": hashlib.sha256(archive).hexdigest(),
    }
    assert (
        json.loads(text)["version"] == 1
        and json.loads(text)["entries"]["part_x"]["files"][0] == pinned
    )
    shutil.copytree("lab", "copy", copy_function=shutil.copy)
    assert faults("copy/c.yaml", "--locked") == faults("copy/c.yaml", "--lock") == {}
    assert Path("copy/c.yaml.lock").read_text() == text

    np.save("lab/scan-01.npy", [7, 7])
    np.save("lab/scan-mean.npy", np.zeros(3, "f4"))
    Path("lab/runs/2.npy").rename("lab/runs/3.npy")
    Path("lab/c.yaml").write_text(Path("lab/c.yaml").read_text().replace("layer1:", "renamed:"))
    assert faults("lab/c.yaml", "--locked") == {
        "renamed": "the entry is not in the lock file",
        "layer1": "the entry is in the lock file, but not in the catalog",
        "scan": "scan-01.npy changed in content (SHA-256)",
        "scan_mean": "scan-mean.npy changed in size from 144 to 140 bytes; "
        'the dtype changed from "int64" to "float32"; the shape changed from [2] to [3]',
        "runs": "runs/3.npy is new; runs/2.npy is gone",
    }


def test_a_lock_file_of_version_1_keeps_working_and_a_later_one_is_refused():
    Path("a.npy").write_bytes(
        b"\x93NUMPY\1\0\x38\0{'descr': '|u1', 'fortran_order': False, 'shape': (1,)}\n\7"
    )
    Path("c.yaml").write_text("sources: {a: {driver: numpy, args: {path: a.npy}}}")
    file = {
        "path": "a.npy",
        "size": 67,
        "sha256": hashlib.sha256(Path("a.npy").read_bytes()).hexdigest(),
    }
    schema = {"container": "ndarray", "dtype": "uint8", "shape": [1]}
    entries = {"a": {"driver": "numpy", "schema": schema, "files": [file]}}
    Path("c.yaml.lock").write_text(json.dumps({"version": 1, "entries": entries}))
    assert faults("c.yaml", "--locked") == {}
    Path("c.yaml.lock").write_text(json.dumps({"version": 2}))
    fails("check", "c.yaml", "--locked", saying="version 2")


def test_init_finds_csv_and_parquet_tables():
    Path("d").mkdir()
    for number in (1, 2):
        Path(f"d/{{x}}_{number}.csv").write_text(f"n\n{number}\n")
        Path(f"d/other{number}.csv").write_text(f"column_{number}\n{number}\n")
    pd.DataFrame({"n": [3, 4], "year": [2020, 2021]}).to_parquet("d/hive", partition_cols=["year"])
    assert contents("d") == {
        "other1": [{"column_1": 1}],
        "other2": [{"column_2": 2}],
        "x": [{"n": 1}, {"n": 2}],
        "hive": [{"n": 3, "year": 2020}, {"n": 4, "year": 2021}],
    }
