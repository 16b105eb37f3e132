"""Every node in PyTables' own test files gives the values of its peers, or says what it needs."""

import json
import re
import warnings

import h5py
import numpy as np
import tables

import sourcebook as sb
from support import as_json, assert_same, run

KNOWN_LIMITS = re.compile(r"long double")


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
    elif found.dtype == np.longdouble:
        # The bytes that pad a long double may differ.
        np.testing.assert_array_equal(found, expected, strict=True)
    elif labels := h5py.check_enum_dtype(expected.dtype):
        assert [labels[label] for label in found.flat] == list(expected.flat)
    else:
        # h5py shows PyTables' booleans as bytes.
        assert_same(found, expected.astype("?") if found.dtype.kind == "b" else expected)


def peer_values(path, name):
    try:
        with h5py.File(path) as file:
            if h5py.check_ref_dtype(file[name].dtype):
                return np.vectorize(lambda to: file[to].name if to else "")(file[name][...])
            if file[name].attrs.get("CLASS") != b"VLARRAY":
                return np.asarray(file[name][...])
    except (TypeError, OSError):
        # h5py has no type for PyTables' times, and no Blosc.
        pass
    with warnings.catch_warnings(action="ignore"), tables.open_file(path) as file:
        return file.get_node("/" + name).read()


def plain(value):
    """Values of variable length as lists, text and seconds."""
    if isinstance(value, dict):
        return plain(list(value.values()))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "timestamp"):
        return round((np.datetime64(value) - np.datetime64(0, "s")) / np.timedelta64(1, "s"), 5)
    if isinstance(value, float):
        return round(value, 5)
    return value.decode() if isinstance(value, bytes) else value


def test_nodes(hdf5_file):
    listed = [entry["name"] for entry in as_json("list", hdf5_file, "--recursive")]
    lzo = json.loads((hdf5_file.parent / "expected-lzo.json").read_text()).get(hdf5_file.name, {})
    for name in datasets(hdf5_file):
        assert name in listed
        opened = run("inspect", hdf5_file, name)
        if opened.returncode != 0:
            assert KNOWN_LIMITS.search(opened.stderr), opened.stderr
            continue
        source = sb.open(hdf5_file, key=name)
        source = source(chunks=max(50, (source.shape or [0])[0] // 7))
        if "/" + name in lzo:
            assert as_json("head", hdf5_file, name, "--rows", ":") == [
                dict(zip(lzo["/" + name], row, strict=True))
                for row in zip(*lzo["/" + name].values(), strict=True)
            ]
        elif isinstance(expected := peer_values(hdf5_file, name), list) or expected.dtype.hasobject:
            table = source.to_arrow()
            found = table["value"] if table.column_names == ["value"] else table
            rows = expected if isinstance(expected, list) else np.atleast_1d(expected)
            assert plain(found.to_pylist()) == plain(rows)
        else:
            assert_equal_values(np.asarray(source), np.asarray(expected))
        sb.check_conformance(source)
