"""What `init` makes of numbered files, of large files, and of files that are no data."""

from pathlib import Path

import h5py
import netCDF4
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
            file["reward"] = np.zeros(4)
            file["bins"] = [0.1, 0.2, 0.4]
            file["counts"] = np.full((4, 3), number)
    init()
    assert shapes() == {"e_bins": [3], "e_counts": [8, 3], "e_reward": [8]}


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
    names = ["a.jp2", "sub/b.JP2", "x.grib2", "README", "log.1", "env.yml", ".hidden.npy"]
    for name in [*names, "hive/year=2020/_notes.txt"]:
        Path(name).write_text("text")
    result = run("init", ".")
    assert result.returncode == 0
    assert [line.removeprefix("left out: ") for line in result.stderr.splitlines()] == [
        "2 files without an extension that no driver recognises, such as README",
        "1 .grib2 file that no driver recognises: x.grib2",
        "2 .jp2 files that no driver recognises, such as a.jp2",
        "1 .txt file among the files of another source: hive/year=2020/_notes.txt",
        "1 YAML file: env.yml",
        "1 hidden file: .hidden.npy",
        "1 hidden folder: .git",
        "1 link to a folder or to nothing: again",
    ]


def write(name, **datasets):
    with h5py.File(name, "w") as file:
        file.update(datasets)


def write_netcdf(name, **variables):
    with netCDF4.Dataset(name, "w") as file:
        for variable, (dimensions, values) in variables.items():
            for dimension, length in zip(dimensions.split(), np.shape(values), strict=True):
                if dimension not in file.dimensions:
                    file.createDimension(dimension, length)
            file.createVariable(variable, "f8", dimensions.split())[...] = values


def notes():
    result = run("init", ".")
    assert result.returncode == 0
    return result.stderr


def test_only_the_declared_dimension_that_grows_is_concatenated():
    for day in range(3):
        write_netcdf(
            f"d{day}.h5",
            time=("time", np.arange(2) + 2 * day),
            lat=("lat", [10, 20]),
            flag=("time", [0, 0]),
            step=("time", [1, 2]),
            sst=("lat i", np.full((2, 4), day)),
            area=("j i", np.ones((2, 4))),
        )
    assert as_json("inspect", "d0.h5", "sst")["dims"] == ["lat", "i"]
    init()
    assert shapes() == {
        "d_area": [2, 4],
        "d_flag": [6],
        "d_lat": [2],
        "d_sst": [3, 2, 4],
        "d_step": [6],
        "d_time": [6],
    }


def test_fields_of_one_time_are_stacked_unless_their_lengths_differ():
    for day in range(3):
        sst = ("y x", np.full((2, 4), day))
        write_netcdf(f"d{day}.nc", time=("", day), sst=sst, hits=("hit", np.ones(day + 1)))
    init()
    assert shapes() == {"d_hits": [6], "d_sst": [3, 2, 4], "d_time": [3]}


def test_a_coordinate_may_have_any_name():
    for number in range(3):
        noise = [number, 9, 4]
        write(f"a{number}.h5", energy=[1, 2, 3], counts=noise)
        write(f"b{number}.h5", depth=[1, 2, 3], tick=np.arange(3) + 3 * number, p=noise)
        write(f"c{number}.h5", energy=[1, 2, 3])
    init()
    assert shapes() == {
        "a_counts": [3, 3],
        "a_energy": [3],
        "b_depth": [3],
        "b_p": [9],
        "b_tick": [9],
        "c": [3],
    }


def test_one_repeated_time_makes_no_ensemble():
    for number, start in enumerate([0, 2, 4, 4]):
        write(f"d{number}.h5", time=[start, start + 1], v=[number, 7])
    assert "d0.h5 are joined, although their times in 'time' overlap" in notes()
    assert list(init()) == ["d_time", "d_v"]


def test_the_hours_of_advancing_dates_make_no_ensemble():
    for day in range(3):
        write(f"d{day}.h5", date=[20200101 + day], time=[0, 6, 12, 18], v=[day, 9, 4, 5])
    assert notes() == ""
    init()
    assert shapes() == {"d_date": [3], "d_time": [4], "d_v": [3, 4]}


def test_a_split_is_explained_and_an_opened_folder_keeps_its_names():
    for number in (1, 2):
        write(f"run{number}.h5", time=[0, 1], v=[number, 7])
        np.save(f"member{number}.npy", [number])
        np.save(f"odd{number}.npy", np.ones((2, number)))
    said = notes()
    assert "run1.h5 are not joined as one: they repeat each other's times" in said
    assert "member1.npy are not joined as one: their names number the members" in said
    assert "odd1.npy are not joined as one: " in said
    names = [entry["name"] for entry in as_json("list", ".")]
    assert names == ["member", "odd1", "odd2", "run_time", "run_v"]
    assert as_json("head", ".", "run_v") == [1, 7, 2, 7]
    assert "although they repeat each other's times" in run("list", ".").stderr


def test_a_member_word_does_not_split_a_sequence():
    for number in (1, 2):
        np.save(f"gpu_mem_{number}.npy", [number])
        np.save(f"ens_2020010{number}.npy", [number])
        np.save(f"mem{number}.npy", [number])
        write(f"member{number}.h5", time=[2 * number, 2 * number + 1])
    assert set(init()) == {"ens", "gpu_mem", "mem1", "mem2", "member"}


def test_files_are_listed_in_natural_order_if_their_times_then_advance():
    for day in (1, 2, 10):
        write(f"day{day}.h5", time=[day], v=[-day])
    assert notes() == ""
    assert init()["day_v"]["description"].endswith("from day1.h5 to day10.h5 in natural order")
    assert as_json("head", "c.yaml", "day_v") == [-1, -2, -10]


@pytest.mark.parametrize("starts", [(0, 1, 2), (20, 10, 0)])
def test_times_that_overlap_or_run_backwards_get_a_note(starts):
    for number, start in enumerate(starts):
        write(f"d{number}.h5", time=np.arange(3) + start)
    assert "'time' overlap or run backwards" in notes()


def test_the_number_of_a_member_may_follow_the_date():
    for month in (1, 2):
        for member in (1, 2):
            write(f"x_0{month}_run{member}.h5", time=[2 * month, 2 * month + 1])
    assert paths(init()) == {"x_run1": "x_*_run1.h5", "x_run2": "x_*_run2.h5"}
