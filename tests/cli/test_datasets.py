"""The commands on netCDF files and Zarr stores."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
import yaml
import zarr

import sourcebook as sb
from support import DEMO, as_json, fails, output, read_array, run
from zarr_oracle import change

KINDS = ["NETCDF3_CLASSIC", "NETCDF4", "zarr"]
PACKING = {"dtype": "i2", "scale_factor": np.float32(0.01), "add_offset": 280, "_FillValue": -9999}


def day(number, lat=(-30.0, 0.0, 30.0)):
    times = np.datetime64("2024-01-01", "ns") + np.timedelta64(12, "h") * (
        np.arange(2) + 2 * number
    )
    values = 270 + number + np.arange(24).reshape(2, 3, 4) / 4
    values[0, 0, 0] = np.nan
    dataset = xr.Dataset(
        {"t2m": (["time", "lat", "lon"], values, {"units": "K"})},
        {"time": times, "lat": ("lat", list(lat), {"units": "degrees_north"})},
        {"title": "Air"},
    )
    dataset.coords["lon"] = ("lon", np.array([0.1, 0.2, 0.3, 0.4], "f4"))
    dataset.t2m.encoding = dict(PACKING)
    dataset.time.encoding = {"units": "hours since 2024-01-01", "dtype": "i4"}
    return dataset


def save(dataset, stem, kind):
    if kind == "zarr":
        dataset.to_zarr(f"{stem}.zarr", zarr_format=2)
        return f"{stem}.zarr"
    dataset.to_netcdf(f"{stem}.nc", format=kind, unlimited_dims=["time"])
    return f"{stem}.nc"


def save_days(kind, count=3):
    names = [save(day(number), f"day{number}", kind) for number in range(count)]
    return "day*" + Path(names[0]).suffix


def entries():
    output("init", ".", "--to", "catalog.yaml")
    output("check", "catalog.yaml")
    return yaml.safe_load(Path("catalog.yaml").read_text())["sources"]


def test_inspect_shows_a_header():
    lines = [line.split() for line in output("inspect", save(day(0), "a", KINDS[1])).splitlines()]
    for line in [
        "container dataset",
        "time 2 (unlimited)",
        "lat(lat) float64",
        "t2m(time, lat, lon) int16",
        "scale_factor 0.01",
        "title Air",
    ]:
        assert line.split() in lines
    assert lines.index(["coordinates"]) < lines.index(["lat(lat)", "float64"])
    assert lines.index(["lat(lat)", "float64"]) < lines.index(["variables"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_glob_is_one_dataset(kind):
    glob = save_days(kind)
    described = as_json("inspect", glob)
    assert described["dimensions"] == {"time": 6, "lat": 3, "lon": 4}
    assert (set(described["coordinates"]), list(described["variables"])) == (
        {"time", "lat", "lon"},
        ["t2m"],
    )
    assert {entry["name"] for entry in as_json("list", glob)} == {"t2m", "time", "lat", "lon"}
    assert as_json("inspect", glob, "t2m")["shape"] == [6, 3, 4]
    assert read_array(glob, "t2m").dtype == "i2"
    expected = xr.concat([day(number) for number in range(3)], "time")
    np.testing.assert_allclose(read_array(glob, "t2m", "--arg", "decode=true"), expected.t2m, 1e-6)
    dates = as_json("head", glob, "--arg", "key=time", "--arg", "decode=true")
    assert np.array(dates, "M8[ns]").tolist() == expected.time.values.tolist()


def test_an_entry_is_a_dataset():
    assert as_json("inspect", DEMO, "climate")["dimensions"] == {"time": 6, "lat": 7, "lon": 12}
    listed = as_json("list", DEMO, "--long")[-1]
    assert (listed["container"], listed["dimensions"]["time"]) == ("dataset", 6)
    assert as_json("head", DEMO, "climate/lat") == list(range(-90, 91, 30))
    assert 200 < read_array(DEMO, "climate/t2m", "--arg", "decode=true").mean() < 300
    fails("head", DEMO, "climate", saying="t2m")


def test_inspect_shows_groups_and_escapes_text():
    day(0).assign_attrs(title="a\x1b[2Jb").to_netcdf("a.nc")
    day(1).to_netcdf("a.nc", mode="a", group="later")
    assert as_json("inspect", "a.nc")["groups"] == ["later"]
    assert "\x1b" not in output("inspect", "a.nc")
    assert as_json("inspect", "a.nc", "--arg", "group=later")["metadata"] == {"title": "Air"}


def test_inspect_shows_a_length_that_is_not_the_dimensions():
    for name, length in [("fine", 8), ("rough", 4)]:
        zarr.create_array("s.zarr", name=name, shape=length, dtype="u1", dimension_names=["x"])
    text = output("inspect", "s.zarr")
    assert "fine(x)" in text and "rough(x=4)" in text


def test_check_fails_a_damaged_variable_but_not_one_of_an_unknown_codec():
    save(day(0), "cut", KINDS[0])
    save(day(0), "odd", "zarr")
    entries()
    Path("cut.nc").write_bytes(Path("cut.nc").read_bytes()[:-8])
    Path("odd.zarr/.zmetadata").unlink()
    change("odd.zarr/t2m/.zarray", compressor={"id": "mystery"})
    result = run("check", "catalog.yaml")
    failed = [line for line in result.stdout.splitlines() if "cut short" in line]
    assert (result.returncode, len(failed)) == (1, 1)
    assert "mystery" not in result.stdout


def test_check_passes_files_that_only_join_when_decoded():
    for number in range(2):
        dataset = day(number)
        dataset.time.encoding = {"units": f"hours since 2024-01-0{number + 1}"}
        save(dataset, f"day{number}", KINDS[0])
    assert list(entries()) == ["day"]
    fails("head", "catalog.yaml", "day/time", saying="`decode`")


def test_inspect_still_shows_the_only_array_of_a_netcdf4_file():
    xr.Dataset({"v": ("x", [1, 2])}).to_netcdf("a.nc")
    assert as_json("inspect", "a.nc")["container"] == "ndarray"


@pytest.mark.parametrize("kind", KINDS)
def test_a_plane_is_drawn_with_its_coordinates(kind):
    what = ["plot", save_days(kind), "t2m", "--arg", "decode=true"]
    cells = as_json(*what, "--slice", "2,:,1::2")["heat_map"]
    assert (cells["y"]["coordinates"], cells["y"]["units"]) == ([-30, 0, 30], "degrees_north")
    np.testing.assert_allclose(cells["x"]["coordinates"], [0.2, 0.4], 1e-6)
    np.testing.assert_allclose(cells["values"], day(1).t2m[0, :, 1::2], 1e-6)

    text = output(*what, "--slice", "3")
    assert "lat (degrees_north)" in text and "(K)" in text
    rows = {line.split()[0]: line for line in text.splitlines() if "┤" in line}
    assert list(rows) == ["30", "0", "-30"]
    assert "█" in rows["30"] and "·" in rows["-30"]
    assert ["0.1", "0.2", "0.3", "0.4"] in [line.split() for line in text.splitlines()]
    output(*what, "--slice", ":,0", "--to", "times.svg")
    assert ">2024-01-02 00:00<" in Path("times.svg").read_text()


def test_a_series_is_drawn_against_its_coordinate():
    source = sb.open(save_days(KINDS[0]), key="t2m", decode=True)
    figure = source.plot(slice="1:,1,2")
    points = figure.curves["t2m (K)"]
    assert figure.x == "time"
    expected = xr.concat([day(number) for number in range(3)], "time").t2m[1:, 1, 2]
    assert points[:, 0].tolist() == expected.time.values.astype("M8[s]").astype(int).tolist()
    np.testing.assert_allclose(points[:, 1], expected, 1e-6)
    assert source.plot(slice="1:,1,2", x="row").curves["value"][:, 0].tolist() == [1, 2, 3, 4, 5]
    assert source.plot(slice="0").heat_map.y_coordinates == [-30, 0, 30]


def test_falling_unordered_and_textual_coordinates():
    falling = sb.open(save(day(1, lat=[60, 10, -5]), "a", KINDS[0]), key="t2m", decode=True)
    assert falling.plot(slice="1,:,0").curves["t2m (K)"].round(2).tolist() == [
        [-5, 276],
        [10, 275],
        [60, 274],
    ]
    unordered = sb.open(save(day(1, lat=[5, 1, 3]), "b", KINDS[0]), key="t2m", decode=True)
    assert unordered.plot(slice="1,:,0").curves["t2m (K)"][:, 0].tolist() == [0, 1, 2]

    sites = xr.Dataset({"v": (["site", "x"], np.eye(2))}, {"site": ["東京", "Oslo"], "x": [1, 2]})
    sites.to_netcdf("c.nc")
    text = output("plot", "c.nc", "v", "--driver", "netcdf")
    assert "東京 ┤" in text and "Oslo ┤" in text
    cells = as_json("plot", "c.nc", "v", "--driver", "netcdf", "--rows", "1:")["heat_map"]
    assert cells["values"] == [[0, 1]]


def test_packed_values_are_drawn_with_a_note_and_without_units():
    result = run("plot", save(day(0), "a", KINDS[0]), "t2m", "--slice", "1")
    assert "`decode`" in result.stderr and "(K)" not in result.stdout


def test_fill_values_are_drawn_with_a_note():
    dataset = day(0)
    dataset.t2m.encoding = {"_FillValue": 1e20}
    what = ["plot", save(dataset, "a", KINDS[0]), "t2m", "--slice", "0"]
    assert "`decode` masks them" in run(*what).stderr
    assert run(*what, "--arg", "decode=true").stderr == ""
    assert run("plot", "a.nc", "lat").stderr == ""


@pytest.mark.parametrize("kind", KINDS[:2])
def test_init_writes_a_sequence_as_one_glob(kind):
    save_days(kind)
    save(day(0), "alone", kind)
    with h5py.File("plain.h5", "w") as file:
        file["values"] = [1, 2]
    found = entries()
    drivers = {name: entry["driver"] for name, entry in found.items()}
    assert drivers == {"alone": "netcdf", "day": "netcdf", "plain": "hdf5"}
    assert found["day"]["args"] == {"urlpath": "{{ CATALOG_DIR }}/day*.nc"}
    assert found["day"]["description"].startswith("Air. Dataset of t2m (time 6, ")


@pytest.mark.parametrize("kind", KINDS[:2])
def test_init_keeps_the_members_of_an_ensemble_apart(kind):
    for member in range(2):
        for number in range(2):
            save(day(number), f"member{member}_day{number}", kind)
    assert "not joined as one dataset" in run("init", ".").stderr
    found = entries()
    assert len(found) == 2
    for name in found:
        assert as_json("inspect", "catalog.yaml", name)["dimensions"]["time"] == 4


def test_init_does_not_join_classic_files_that_repeat_each_other():
    for number in range(2):
        save(day(0), f"run{number}", KINDS[0])
    assert list(entries()) == ["run0", "run1"]


def test_init_names_a_store_and_stays_out_of_it():
    Path("sub").mkdir()
    save(day(0), "sub/air", "zarr")
    shutil.copytree("sub/air.zarr/lat", "one_array")
    np.save("sub/air.zarr/stray.npy", [1])
    assert run("init", ".").stderr == ""
    assert "driver: zarr" in output("init", "sub/air.zarr")
    assert {entry["driver"] for entry in as_json("list", ".")} == {"zarr"}
    found = entries()
    assert list(found) == ["one_array", "sub_air"]
    assert found["sub_air"]["args"] == {"urlpath": "{{ CATALOG_DIR }}/sub/air.zarr"}
    assert as_json("head", "catalog.yaml", "one_array") == [-30, 0, 30]


def test_a_folder_that_is_opened_keeps_the_nodes_of_netcdf4_files():
    save(day(0), "a", KINDS[1])
    assert "a_t2m" in sb.open_catalog(".")


def test_a_dataset_does_not_take_the_name_of_an_array():
    save(day(0), "air", KINDS[0])
    np.save("air.npy", [1, 2])
    assert sb.open_catalog(".")["air"].read().tolist() == [1, 2]
    assert entries()["air_2"]["driver"] == "netcdf"
