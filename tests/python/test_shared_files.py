"""The entries of a catalog share what is read of one file, and never what it held before."""

import json
import os
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import sourcebook as sb
from support import as_json, output


def write_npz(path, arrays):
    np.savez(path, **arrays)


def write_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def write_catalog(path, entries):
    sources = {name: {"driver": driver, "args": args} for name, (driver, args) in entries.items()}
    Path(path).write_text(json.dumps({"sources": sources}))


FORMATS = [("a.npz", "numpy", write_npz), ("a.h5", "hdf5", write_hdf5)]


@pytest.mark.parametrize(("path", "driver", "write"), FORMATS)
@pytest.mark.parametrize("pause", [0, 0.03], ids=["at once", "after a tick of the clock"])
def test_a_rewritten_file_with_the_same_size_and_time_is_read_anew(path, driver, write, pause):
    write_catalog("c.yaml", {key: (driver, {"path": path, "key": key}) for key in "ab"})
    write(path, {"a": [0], "b": [0]})
    catalogs = [sb.open_catalog("c.yaml"), sb.open_catalog(path)]
    for turn in range(4):
        lengths = dict(zip("ab" if turn % 2 else "ba", [1, 3], strict=True))
        write(path, {key: np.full(length, turn) for key, length in lengths.items()})
        os.utime(path, (1, 1))
        time.sleep(pause)
        for catalog in catalogs:
            for key, length in lengths.items():
                assert catalog[key].read().tolist() == [turn] * length


def test_a_nested_catalog_is_listed_again_once_it_changes():
    nested = {"text": ("yaml_file_cat", {"path": "b.yaml"}), "h5": ("hdf5_cat", {"path": "a.h5"})}
    write_catalog("c.yaml", nested)
    catalog = sb.open_catalog("c.yaml")
    for name in "xy":
        write_hdf5("a.h5", {name: [1]})
        write_catalog("b.yaml", {name: ("hdf5", {"path": "a.h5"})})
        for path in ["a.h5", "b.yaml"]:
            os.utime(path, (1, 1))
        time.sleep(0.03)
        assert list(catalog.text) == list(catalog.h5) == [name]
        assert catalog[f"text/{name}"].read() == catalog[f"h5/{name}"].read() == [1]


def test_a_catalog_keeps_no_file_open():
    write_hdf5("a.h5", {"g/a": [1]})
    write_npz("a.npz", {"a": [1]})
    time.sleep(0.03)
    catalogs = {"g/a": sb.open_catalog("a.h5"), "a": sb.open_catalog("a.npz")}
    for name, catalog in catalogs.items():
        with catalog[name] as source:
            source.read()
    targets = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert not [target for target in targets if target.startswith(str(Path.cwd()))]


def test_check_fetches_a_remote_file_once_for_all_its_nodes(web):
    write_hdf5("www/a.h5", {f"g{n % 20}/d{n}": np.arange(200) for n in range(300)})
    write_catalog("c.yaml", {"all": ("hdf5_cat", {"path": f"{web.url}/a.h5"})})
    for catalog in ["c.yaml", f"{web.url}/a.h5"]:
        web.log.clear()
        assert [outcome["ok"] for outcome in as_json("check", catalog)] == [True] * 300
        assert web.sent < 2 * Path("www/a.h5").stat().st_size


def test_the_directory_of_a_remote_archive_is_fetched_once(web):
    write_npz("www/a.npz", {f"m{n}": np.full(50, n) for n in range(1000)})
    catalog = sb.open_catalog(f"{web.url}/a.npz")
    web.log.clear()
    assert [catalog[f"m{n}"].read()[0] for n in range(3)] == [0, 1, 2]
    assert all(request.headers["Range"].startswith("bytes=0-") for request in web.log)


def test_a_long_catalog_is_written_whole():
    builder = sb.CatalogBuilder("Long")
    for number in range(1002):
        builder.add_entry(f"e{number}", "csv", args={"urlpath": f"{number}.csv"})
    assert builder.to_yaml().count("\n\n  e") == 1001
    assert list(builder.save("c.yaml")) == [f"e{number}" for number in range(1002)]


@pytest.mark.parametrize("dates", [False, True], ids=["no date", "a date that has just passed"])
def test_a_remote_file_without_an_etag_is_read_anew(web, dates):
    web.tags = False
    web.dates = dates
    write_catalog("c.yaml", {"late": ("hdf5", {"path": f"{web.url}/a.h5", "key": "g/late"})})
    catalog = sb.open_catalog("c.yaml")
    soon = None
    for turn in range(2):
        # Neither the size nor the start of the file changes.
        with h5py.File("www/a.h5", "w") as file:
            file.update({f"early{number}": np.zeros(5000) for number in range(20)})
            file.create_dataset("g/late", data=[turn]).attrs["turn"] = turn
        soon = soon or time.time() + 1.5
        os.utime("www/a.h5", (soon, soon))
        source = catalog["late"]
        assert (source.read().tolist(), source.discover()["metadata"]["turn"]) == ([turn], turn)


def test_a_remote_archive_with_only_an_old_date_is_shared(web):
    web.tags = False
    write_npz("www/a.npz", {f"m{n}": np.full(50, n) for n in range(1000)})
    os.utime("www/a.npz", (1e9, 1e9))
    catalog = sb.open_catalog(f"{web.url}/a.npz")
    web.log.clear()
    assert catalog["m1"].read()[0] == 1
    assert all(request.headers["Range"].startswith("bytes=0-") for request in web.log)


def test_an_external_link_reads_its_current_target():
    write_hdf5("a.h5", {"link": h5py.ExternalLink("b.h5", "/b")})
    write_catalog("c.yaml", {"all": ("hdf5_cat", {"path": "a.h5"})})
    catalog = sb.open_catalog("c.yaml")
    for turn in range(2):
        write_hdf5("b.h5", {"b": [turn]})
        time.sleep(0.03)
        assert catalog["all/link"].read().tolist() == [turn]


def test_many_groups_of_files_in_one_folder():
    Path("data").mkdir()
    words = [first + second for first in "abcde" for second in ["", *"abc"]]
    for word in words:
        for number in range(2):
            np.save(f"data/{word}_{number}.npy", [len(word)])
            np.save(f"data/{number}{word}.npy", [len(word)])
    output("init", "data", "--to", "c.yaml")
    catalog = sb.open_catalog("c.yaml")
    assert [source.shape for source in catalog.values()] == [(2, 1)] * 2 * len(words)
    # Each check lists the folder anew.
    assert all(outcome["ok"] for outcome in catalog.check(lock=True))
    np.save("data/ec_2.npy", [2])
    assert sum(not outcome["ok"] for outcome in catalog.check(locked=True)) == 1
