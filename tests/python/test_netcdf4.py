"""netCDF-4 files, and other HDF5 files as netCDF-C shows them."""

import itertools
import struct
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sourcebook as sb
from netcdf_oracle import assert_same_file, inspected, variable
from support import as_json, assert_same, conforms, fails, run, survives_damage, values

TYPES = ["i1", "u1", "S1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", str]
NUMBERS = itertools.count()


def fill_group(group, inherited, data):
    """Adds dimensions, partly written variables and attributes, and returns the dimensions."""
    own = {f"{group.name.strip('/')}{name}": data.draw(st.integers(0, 3)) for name in "zy"}
    for name, length in own.items():
        group.createDimension(name, length or None)
    lengths = inherited | own
    names = data.draw(st.lists(st.sampled_from([*own, "b", "a", "é"]), unique=True))
    for seed, name in enumerate(names):
        dims = data.draw(st.lists(st.sampled_from(list(lengths)), max_size=2, unique=True))
        dtype = data.draw(st.sampled_from(TYPES[:-1] if name in own else TYPES))
        if name in own:
            dims = [name, *(other for other in dims[:1] if lengths[other] and other != name)]
        is_packed = dims and dtype is not str and data.draw(st.booleans())
        options = {"compression": "zlib", "fletcher32": True} if is_packed else {}
        created = group.createVariable(name, dtype, dims, **options)
        shape = [lengths[dim] or data.draw(st.integers(1, 4)) for dim in dims]
        written = values("U9" if dtype is str else dtype, shape, seed)
        if dtype is str:
            written = written.astype(object) if dims else "é日"
        created[tuple(map(slice, shape)) or ...] = written
    for owner in [group, *group.variables.values()]:
        # More than eight attributes move to a heap.
        for number in range(data.draw(st.sampled_from([0, 2, 11])), 0, -1):
            owner.setncattr(f"n{number}", values(TYPES[3 + number % 8], number % 3))
        owner.note = data.draw(st.sampled_from(["", "K", "°C, 日本"]))
    return lengths


@settings(max_examples=20)
@given(st.data())
def test_random_files_equal_netcdf4(data):
    path = f"{next(NUMBERS)}.nc"
    with netCDF4.Dataset(path, "w") as file:
        lengths = fill_group(file, {}, data)
        if data.draw(st.booleans()):
            fill_group(file.createGroup("g"), lengths, data)
    assert_same_file(path)


def test_an_unlimited_dimension_is_as_long_as_its_longest_variable_in_any_group():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time", None)
        file.createVariable("time", "f8", ["time"])[:2] = [1, 2]
        file.createVariable("unfilled", "i2", ["time"], fill_value=False)[:1] = 4
        file.createVariable("names", str, ["time"], fill_value="none")[0] = "first"
        file.createGroup("long").createVariable("v", "i4", ["time"])[:5] = range(5)
        file.createGroup("brief/inner").createVariable("v", "i4", ["time"], fill_value=-1)[:1] = 9
    assert variable("a.nc", "brief/inner/v").read().tolist() == [9, -1, -1, -1, -1]
    assert variable("a.nc", "names").read().tolist() == ["first", *["none"] * 4]
    assert inspected("a.nc", group="long")["dimensions"] == {"time": 5}
    assert_same_file("a.nc")
    conforms("a.nc", "netcdf", key="names")
    conforms("a.nc", "netcdf", key="time")


def test_variables_that_share_a_name_with_a_dimension():
    with netCDF4.Dataset("a.nc", "w") as file:
        for name, length in {"x": 2, "station": 3, "letters": 4}.items():
            file.createDimension(name, length)
        file.createVariable("x", "i4", ["letters"])[:] = range(4)
        file.createVariable("station", "S1", ["station", "letters"])[:] = values("S1", (3, 4))
    described = inspected("a.nc")["coordinates"] | inspected("a.nc")["variables"]
    assert {name: found["dims"] for name, found in described.items()} == {
        "x": ["letters"],
        "station": ["station", "letters"],
    }
    assert variable("a.nc", "x").read().tolist() == [0, 1, 2, 3]
    assert_same(variable("a.nc", "station").read(), values("S1", (3, 4)))


def test_many_variables_keep_the_order_of_their_creation():
    names = [f"v{number * 7 % 30}" for number in range(30)]
    with netCDF4.Dataset("a.nc", "w") as file:
        for name in names:
            file.createVariable(name, "i1")
    assert list(inspected("a.nc")["variables"]) == names


def test_user_defined_types_byte_orders_and_filters():
    record = np.dtype([("count", "i1"), ("mean", "f8"), ("pair", "i2", (2,))], align=True)
    pair = np.dtype([("r", "f4"), ("i", "f4")])
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("x", 600)
        cloud = file.createEnumType("u1", "cloud", {"clear": 0, "cumulus": 7})
        file.createVariable("sky", cloud, ["x"], fill_value=0)[:2] = [7, 0]
        for name, dtype in {"records": record, "pairs": pair}.items():
            kind = file.createCompoundType(dtype, f"{name}_type")
            file.createVariable(name, kind, ["x"])[:] = values(dtype, 600)
        file.createVariable("big", ">i4", ["x"], endian="big")[:] = range(600)
        file.createVariable("letter", "S1", ["x"], fill_value=b"?")
        for codec in ["zlib", "zstd", "bzip2", "szip", "blosc_lz4"]:
            created = file.createVariable(codec, "i4", ["x"], compression=codec, chunksizes=[256])
            created[:] = range(600)
        file.setncattr_string("several", ["a", "é"])
        file.setncattr_string("single", "one")
    assert_same_file("a.nc")
    sky = sb.open_dataset("a.nc", decode_cf=False).sky.encoding["dtype"].metadata
    assert sky == {"enum": {"clear": 0, "cumulus": 7}, "enum_name": "cloud"}
    assert inspected("a.nc", key="zstd")["codecs"] == ["zstd"]


def test_plain_hdf5_gets_phony_dimensions():
    with h5py.File("a.h5", "w") as file:
        file["square"] = values("f4", (3, 3))
        file["row"] = values("i2", 3)
        file["group/inner/wide"] = values("i2", (2, 5))
        file["other/words"] = np.array([b"ab", b"cde"])
        file.create_dataset("growing", data=[1, 2, 3], maxshape=[None])
        file["row"].attrs["words"] = np.array([b"ab", b"c"])
    assert_same_file("a.h5")


def test_dimension_scales_without_numbers():
    with h5py.File("a.h5", "w") as file:
        file["y"] = [1.0, 2.0]
        file["x"] = [5.0, 6.0]
        field = file.create_dataset("group/field", data=values("f4", (2, 2)))
        for axis, name in enumerate("yx"):
            file[name].make_scale(name)
            field.dims[axis].attach_scale(file[name])
    assert variable("a.h5", "group/field").dims == ("y", "x")
    assert_same_file("a.h5")


def test_what_cannot_be_read_is_listed_and_the_rest_reads():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("x", 2)
        file.createVariable("ragged", file.createVLType("i4", "row"), ["x"])
        file.createVariable("good", "i4", ["x"])[:] = [1, 2]
    with h5py.File("a.nc", "a") as file:
        file["dangling"] = h5py.SoftLink("/nowhere")
        file["good"].attrs["pointer"] = file["good"].ref
        file.create_dataset("short", data=[1]).dims[0].attach_scale(file["x"])
        file.create_dataset("huge", (1 << 40, 1 << 22), "f8", chunks=(1, 1))
    causes = {
        "ragged": "variable length",
        "dangling": "/nowhere",
        "short": "its shape is (1,)",
        "huge": "too large",
    }
    listed = inspected("a.nc")["variables"]
    for name, cause in causes.items():
        assert cause in listed[name]["unreadable"]
        result = run("head", "a.nc", "--driver", "netcdf", "--arg", f"key={name}")
        assert result.returncode == 1
        assert f"a.nc, variable '{name}'" in result.stderr and cause in result.stderr
    assert "'pointer' is left out" in run("inspect", "a.nc", "--driver", "netcdf").stderr
    with pytest.warns(UserWarning, match="'pointer' is left out"):
        assert variable("a.nc", "good").read().tolist() == [1, 2]


def write_chunks(**options):
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time", None)
        file.createVariable("time", "f8", ["time"], chunksizes=[8])[:8] = range(8)
        file.createVariable("v", "i4", ["time"], chunksizes=[4], **options)[:8] = range(70, 78)
        file["v"].units = "K"


def test_a_failed_checksum_names_the_file_the_variable_and_the_chunk():
    write_chunks(fletcher32=True)
    content = Path("a.nc").read_bytes()
    Path("a.nc").write_bytes(content.replace(struct.pack("<2i", 74, 75), struct.pack("<2i", 74, 0)))
    what = ["a.nc", "--driver", "netcdf", "--arg", "key=v"]
    fails("head", *what, saying=["a.nc", "variable 'v'", "chunk at [4]", "checksum"])
    assert variable("a.nc", "time").read().tolist() == list(range(8))


def test_damage_never_crashes():
    write_chunks(compression="zlib")
    survives_damage("a.nc", "a.nc", "--driver", "netcdf", "--arg", "key=v", rounds=60)


def test_a_file_that_names_no_driver_stays_hdf5():
    write_chunks()
    assert {entry["driver"] for entry in as_json("list", "a.nc")} == {"hdf5"}
    assert sb.open("a.nc", key="v").read().tolist() == list(range(70, 78))


def test_a_remote_variable_opens_in_few_requests(web):
    write_chunks()
    Path("a.nc").rename("www/a.nc")
    source = variable(f"{web.url}/a.nc", "v")
    assert len(web.log) <= 3
    assert source[5] == 75
