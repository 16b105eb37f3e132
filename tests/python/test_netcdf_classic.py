"""The classic, 64-bit offset and CDF-5 formats."""

import gzip
import itertools
import struct
import zipfile
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

import sourcebook as sb
from netcdf_oracle import assert_same_file, inspected, variable
from support import assert_same, conforms, fails, survives_damage, values

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
TYPES = ["i1", "S1", "i2", "i4", "f4", "f8"]
CDF5_TYPES = [*TYPES, "u1", "u2", "u4", "i8", "u8"]
NUMBERS = itertools.count()


def write(path="a.nc", kind=FORMATS[0], width=3, records=5):
    """A fixed variable, and then two record variables whose parts of a record are padded."""
    data = {
        "x": values("f4", width),
        "level": values("i2", (records, width)),
        "flag": values("i1", records),
    }
    with netCDF4.Dataset(path, "w", format=kind) as file:
        file.createDimension("time", None)
        file.createDimension("x", width)
        for name, dims in {"x": ["x"], "level": ["time", "x"], "flag": ["time"]}.items():
            file.createVariable(name, data[name].dtype, dims)[...] = data[name]
    return data


def patch(path, offset, replacement):
    content = bytearray(Path(path).read_bytes())
    content[offset : offset + len(replacement)] = replacement
    Path(path).write_bytes(content)


@settings(max_examples=25)
@given(st.sampled_from(FORMATS), st.integers(0, 5), st.data())
def test_random_files_equal_netcdf4(kind, records, data):
    path = f"{next(NUMBERS)}.nc"
    types = st.sampled_from(CDF5_TYPES if kind == FORMATS[2] else TYPES)
    lengths = {"time": records, "y": data.draw(st.integers(1, 4)), "größe": 3, "one": 1}
    with netCDF4.Dataset(path, "w", format=kind) as file:
        for name, length in lengths.items():
            file.createDimension(name, None if name == "time" else length)
        for number in range(data.draw(st.integers(0, 4))):
            dims = ["time"] * data.draw(st.booleans())
            dims += data.draw(st.lists(st.sampled_from(list(lengths)[1:]), max_size=2, unique=True))
            created = file.createVariable(f"v{9 - number}", data.draw(types), dims)
            created[...] = values(created.dtype, [lengths[name] for name in dims], number)
        for owner in [file, *file.variables.values()]:
            owner.note = data.draw(st.sampled_from(["", "K", "°C, 日本"]))
            dtype = data.draw(types.filter(lambda name: name != "S1"))
            owner.limits = values(dtype, data.draw(st.integers(0, 3)))
    assert_same_file(path)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("dtype", ["i1", "i2"])
def test_the_only_record_variable_is_not_padded(kind, dtype):
    expected = values(dtype, (7, 3))
    with netCDF4.Dataset("a.nc", "w", format=kind) as file:
        file.createDimension("time", None)
        file.createDimension("x", 3)
        file.createVariable("only", dtype, ["time", "x"])[...] = expected
    assert_same(variable("a.nc", "only").read(), expected)


@pytest.mark.parametrize("width", [3, 300_001])
def test_record_variables_conform(width):
    data = write(width=width)
    assert_same(variable("a.nc", "level").read(), data["level"])
    conforms("a.nc", key="level")


def test_scipy_files_are_detected():
    with scipy.io.netcdf_file("scipy.cdf", "w") as file:
        file.createDimension("time", None)
        file.createVariable("time", "i2", ["time"])[:] = [1, 2, 3]
    assert sb.open("scipy.cdf", key="time").read().tolist() == [1, 2, 3]


@pytest.mark.parametrize(("kind", "width"), [(FORMATS[0], 4), (FORMATS[2], 8)])
def test_the_size_of_a_stream_tells_its_records(kind, width):
    data = write(kind=kind)
    patch("a.nc", 4, b"\xff" * width)
    assert_same(variable("a.nc", "level").read(), data["level"])
    Path("a.nc").write_bytes(Path("a.nc").read_bytes()[:-9])
    fails("head", "a.nc", "level", saying="cut short")


def test_a_cut_file_fails_only_the_variables_that_it_cuts():
    data = write()
    Path("a.nc").write_bytes(Path("a.nc").read_bytes()[:-4])
    fails("head", "a.nc", "flag", saying=["a.nc", "variable 'flag'", "cut short"])
    assert "cut short" in inspected("a.nc")["variables"]["flag"]["unreadable"]
    assert_same(variable("a.nc", "level").read(), data["level"])
    Path("a.nc").write_bytes(Path("a.nc").read_bytes()[:50])
    fails("inspect", "a.nc", saying=["a.nc", "header is cut short"])


def test_a_shape_that_overflows_is_refused():
    data = write(kind=FORMATS[2])
    patch("a.nc", 4, struct.pack(">Q", 1 << 62))
    fails("head", "a.nc", "level", saying=["a.nc", "variable 'level'", "too large"])
    assert_same(variable("a.nc", "x").read(), data["x"])


def test_a_dimension_that_grew_by_damage_gives_no_values_of_another_variable():
    write()
    length_at = Path("a.nc").read_bytes().index(b"x\0\0\0") + 4
    patch("a.nc", length_at, struct.pack(">I", 4))
    fails("head", "a.nc", "x", saying="overlap")


@pytest.mark.parametrize("kind", FORMATS[::2])
def test_damage_never_crashes(kind):
    write(kind=kind)
    survives_damage("a.nc", "a.nc", "--driver", "netcdf", "--arg", "key=level", rounds=60)


def test_errors_name_the_choices_and_the_format():
    write()
    fails("head", "a.nc", "--arg", "key=levle", saying="did you mean 'level'")
    Path("page.nc").write_text("<html>Not found</html>")
    fails("inspect", "page.nc", saying=["page.nc", "not a netCDF file"])


@pytest.mark.parametrize("kind", [FORMATS[0], "NETCDF4"])
def test_gzipped_files_and_zip_members(kind, web):
    data = write("www/a.nc", kind)
    Path("www/a.nc.gz").write_bytes(gzip.compress(Path("www/a.nc").read_bytes()))
    with zipfile.ZipFile("www/a.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("www/a.nc", "inner/a.nc")
    paths = [
        "www/a.nc.gz",
        "zip://*/*.nc::www/a.ZIP",
        f"simplecache::{web.url}/a.nc.gz",
        f"simplecache::zip://*/*.nc::{web.url}/a.ZIP",
    ]
    for path in paths:
        assert_same(variable(path, "level").read(), data["level"])
    assert_same(sb.open("www/a.nc.gz", key="level").read(), data["level"])


def test_a_long_remote_header_takes_few_requests(web):
    with netCDF4.Dataset("www/a.nc", "w", format=FORMATS[1]) as file:
        file.setncatts({f"note{number}": "x" * 5000 for number in range(100)})
        file.createVariable("last", "i4")[...] = 7
    source = variable(f"{web.url}/a.nc", "last")
    assert len(web.log) <= 4
    assert source.read() == np.int32(7)
