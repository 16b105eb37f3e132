"""Writes Zarr stores with zarr-python, and compares our values with its own."""

import json
import warnings
from pathlib import Path

import numpy as np
import zarr

import sourcebook as sb


def write(path, values, **settings):
    """An array that zarr-python has stored, whether or not a specification covers it."""
    with warnings.catch_warnings(action="ignore"):
        array = zarr.create_array(path, shape=values.shape, dtype=values.dtype, **settings)
        array[...] = values
    return array


def consolidate(path):
    with warnings.catch_warnings(action="ignore"):
        zarr.consolidate_metadata(path)


def change(document, **members):
    path = Path(document)
    path.write_text(json.dumps(json.loads(path.read_text()) | members))


def ours(path, key=None, **arguments):
    return sb.open(path, driver="zarr", **arguments, **({"key": key} if key else {}))


def assert_equal(found, expected):
    """Compares bit for bit. Values of variable length are compared as Python's own."""
    found = np.asarray(found)
    expected = np.asarray(expected)
    assert found.shape == expected.shape
    if expected.dtype.kind in "OT":
        assert found.tolist() == expected.tolist()
    else:
        expected = expected.astype(expected.dtype.newbyteorder("="))
        assert found.dtype == expected.dtype
        assert found.tobytes() == expected.tobytes()
