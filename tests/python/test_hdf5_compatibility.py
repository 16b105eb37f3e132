"""What this release stores must open in every later one."""

from pathlib import Path

import h5py
import numpy as np
import pytest

import sourcebook as sb

TIMES = '{"version":1,"types":{"inner/took":"timedelta64[ms]","when":"datetime64[s]"}}'
DTYPE = np.dtype([("when", "M8[s]"), ("inner", [("took", "m8[ms]")])])


def test_the_mark_and_the_units_of_times_keep_their_form():
    with sb.hdf5.File("f.h5", "w") as file:
        file.create_table("/t", DTYPE)
    assert b"sourcebook 1: chunk size is free\0" in Path("f.h5").read_bytes()
    assert Path("f.h5").read_bytes()[72:84] == bytes(8) + b"SbW1"
    with h5py.File("f.h5") as file:
        assert file["t"].attrs["SOURCEBOOK_TIMES"].decode() == TIMES


def test_version_1_of_the_units_is_read_and_a_later_one_is_refused():
    with h5py.File("f.h5", "w") as file:
        for name, units in [("t", TIMES), ("later", TIMES.replace("1", "2"))]:
            file[name] = np.array([(60, (5,))], [("when", "i8"), ("inner", [("took", "i8")])])
            file[name].attrs["SOURCEBOOK_TIMES"] = units
    assert np.array_equal(sb.open("f.h5", key="t"), np.array([(60, (5,))], DTYPE))
    with pytest.raises(sb.UnsupportedError, match="of a later release"):
        sb.open("f.h5", key="later")
