"""What `init` makes of numbered files, of large files, and of files that are no data."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml

from support import as_json, output, run


def init():
    output("init", ".", "--to", "c.yaml")
    assert all(outcome["ok"] for outcome in as_json("check", "c.yaml"))
    return yaml.safe_load(Path("c.yaml").read_text())["sources"]


def paths(sources):
    return {name: Path(entry["args"]["path"]).name for name, entry in sources.items()}


def shapes():
    return {entry["name"]: entry["shape"] for entry in as_json("list", "c.yaml", "--long")}


def write_grid(name, times, seed, *, has_scales=True, since="2020-01-01"):
    """As many times as latitudes, so that lengths alone do not tell the axes apart."""
    random = np.random.default_rng(seed)
    with h5py.File(name, "w") as file:
        file["time"] = times
        file["time"].attrs["units"] = f"days since {since}"
        file["lat"] = [10.0, 20.0]
        file["lon"] = [1.0, 2.0, 3.0]
        file["tas"] = random.random((2, 2, 3))
        file["mask"] = np.eye(2, 3)
        file["crs"] = 4326
        if has_scales:
            for axis, scale in enumerate(["time", "lat", "lon"]):
                file[scale].make_scale(scale)
                file["tas"].dims[axis].attach_scale(file[scale])


def test_only_the_numbers_that_vary_become_wildcards():
    for month in ["01", "02"]:
        np.save(f"era5_t2m_2020-{month}.npy", [1])
    assert list(paths(init()).values()) == ["era5_t2m_2020-*.npy"]


@pytest.mark.parametrize("has_scales", [True, False])
@pytest.mark.parametrize("counts_from_own_start", [True, False])
def test_a_shared_coordinate_is_read_once(has_scales, counts_from_own_start):
    for day in range(3):
        times = [0, 1] if counts_from_own_start else [2 * day, 2 * day + 1]
        since = f"2020-01-0{1 + 2 * day * counts_from_own_start}"
        write_grid(f"d{day}.h5", times, day, has_scales=has_scales, since=since)
    sources = init()
    assert shapes() == {
        "d_crs": [],
        "d_lat": [2],
        "d_lon": [3],
        "d_mask": [2, 3],
        "d_tas": [6, 2, 3],
        "d_time": [6],
    }
    assert paths(sources)["d_lat"] == "d0.h5"
    assert sources["d_lat"]["description"].endswith("the same in 3 files")


def test_nothing_is_concatenated_along_a_shared_axis():
    for day in range(3):
        with h5py.File(f"d{day}.h5", "w") as file:
            file["lat"] = [10.0, 20.0]
            file["sst"] = np.full((2, 5), day)
    init()
    assert shapes() == {"d_lat": [2], "d_sst": [3, 2, 5]}


def test_equal_values_alone_make_no_coordinate():
    for number in range(2):
        with h5py.File(f"e{number}.h5", "w") as file:
            file["step"] = np.arange(4)
            file["reward"] = np.zeros(4)
            file["bins"] = [0.1, 0.2, 0.4]
            file["counts"] = np.full((4, 3), number)
    init()
    assert shapes() == {"e_bins": [3], "e_counts": [8, 3], "e_reward": [8], "e_step": [8]}


@pytest.mark.parametrize("has_scales", [True, False])
def test_files_with_the_same_times_are_not_joined(has_scales):
    for member in (1, 2):
        for year in (0, 1):
            times = [2 * year, 2 * year + 1]
            write_grid(f"run{member}_{2020 + year}.h5", times, member, has_scales=has_scales)
    found = paths(init())
    assert (found["run1_tas"], found["run2_tas"]) == ("run1_*.h5", "run2_*.h5")
    assert shapes()["run1_time"] == [4] and len(found) == 12


@pytest.mark.parametrize("label", ["member0{}", "ens_{}", "r{}i1p1f1", "r1i1p{}f1"])
def test_members_are_known_by_their_names(label):
    for member in (1, 2):
        for year in (2020, 2021):
            np.save(f"y{year}_{label.format(member)}.npy", [member])
    assert paths(init()) == {f"y_{label.format(n)}": f"y*_{label.format(n)}.npy" for n in (1, 2)}


def test_descriptions_say_what_the_values_are():
    with h5py.File("a.h5", "w") as file:
        for name in "abcd":
            file[name] = [1.0]
        file["a"].attrs.update(long_name="Air\n temperature", units="K")
        file["b"].attrs.update(LongName=["Rain."])
        file["c"].attrs.update(units="m s-1")
    form = "Array of float64 and shape (1,)"
    assert [entry["description"] for entry in init().values()] == [
        f"Air temperature (K). {form}",
        f"Rain. {form}",
        f"Units: m s-1. {form}",
        form,
    ]


def test_a_node_in_a_linked_file_is_an_entry():
    with h5py.File("frames.h5", "w") as file:
        file["x"] = [1, 2]
    with h5py.File("master.h5", "w") as file:
        file["data"] = h5py.ExternalLink("frames.h5", "/x")
        file["gain"] = 3
    assert list(init()) == ["frames", "master_data", "master_gain"]
    assert as_json("head", "c.yaml", "master_data") == [1, 2]


def write_nodes(name, count, value):
    with h5py.File(name, "w") as file:
        file.attrs["title"] = "Granule"
        for number in range(count):
            file[f"beam/v{number}"] = [value]


def test_a_file_of_many_nodes_is_one_entry():
    write_nodes("few.h5", 20, 0)
    for number in (1, 2):
        write_nodes(f"g{number}.h5", 21, number)
    # A folder that is opened directly has no text to keep short.
    assert as_json("head", ".", "g_beam_v20") == [1, 2]
    sources = init()
    assert len(sources) == 22
    assert sources["g2"] == {
        "description": "Granule. File of 21 datasets",
        "driver": "hdf5_cat",
        "args": {"path": "{{ CATALOG_DIR }}/g2.h5"},
    }
    assert as_json("head", "c.yaml", "g2/beam/v20") == [2]


def test_more_files_than_nodes_are_still_joined():
    for number in range(21):
        write_nodes(f"g{number:02}.h5", 21, number)
    assert len(init()) == 21
    assert as_json("head", "c.yaml", "g_beam_v3", "-n", 30) == list(range(21))


def test_every_kind_of_file_that_is_passed_over_is_named():
    pd.DataFrame({"n": [1], "year": [2020]}).to_parquet("hive", partition_cols=["year"])
    Path(".git").mkdir()
    Path("sub").mkdir()
    Path("again").symlink_to("sub")
    names = ["a.tif", "sub/b.TIF", "x.grib2", "README", "log.1", "env.yml", ".hidden.npy"]
    for name in [*names, "hive/year=2020/_notes.txt"]:
        Path(name).write_text("text")
    result = run("init", ".")
    assert result.returncode == 0
    assert [line.removeprefix("left out: ") for line in result.stderr.splitlines()] == [
        "2 files without an extension that no driver recognises, such as README",
        "1 .grib2 file that no driver recognises: x.grib2",
        "2 .tif files that no driver recognises, such as a.tif",
        "1 .txt file among the files of another source: hive/year=2020/_notes.txt",
        "1 YAML file: env.yml",
        "1 hidden file: .hidden.npy",
        "1 hidden folder: .git",
        "1 link to a folder or to nothing: again",
    ]
