"""Every node in PyTables' own test files gives h5py's values, or says what it needs."""

import re

import h5py
import numpy as np
import tables

from support import as_json, assert_same, conforms, flags, read_array, run

KNOWN_LIMITS = re.compile(
    r"it is stored with (Blosc2?|LZO|szip) |values of variable length|floats other than IEEE"
    r"|(times|enumerations) outside a table|references cannot|integers of an unusual width"
    r"|of HDF5 1\.4"
)


def datasets(path):
    found = []
    with h5py.File(path) as file:
        file.visititems(
            lambda name, node: found.append(name) if isinstance(node, h5py.Dataset) else None
        )
    return [name for name in found if "_i_" not in name]


def assert_equal_values(found, expected):
    if expected.dtype.names:
        assert found.dtype.names == expected.dtype.names
        for name in expected.dtype.names:
            assert_equal_values(found[name], expected[name])
    elif found.dtype.kind == "M":
        seconds = (found - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        np.testing.assert_allclose(seconds, expected, rtol=0, atol=1e-6)
    else:
        # h5py shows PyTables' booleans as bytes.
        assert_same(found, expected.astype("?") if found.dtype.kind == "b" else expected)


def peer_values(path, name):
    try:
        with h5py.File(path) as file:
            return np.asarray(file[name][...])
    except TypeError:
        # h5py has no type for PyTables' times.
        with tables.open_file(path) as file:
            return file.get_node("/" + name).read()


def test_nodes(hdf5_file):
    listed = [entry["name"] for entry in as_json("list", hdf5_file, "--recursive")]
    for name in datasets(hdf5_file):
        assert name in listed
        opened = run("inspect", hdf5_file, name)
        if opened.returncode != 0:
            assert KNOWN_LIMITS.search(opened.stderr), opened.stderr
            continue
        assert_equal_values(read_array(hdf5_file, *flags(key=name)), peer_values(hdf5_file, name))
        conforms(str(hdf5_file), key=name, chunks=50)
