"""Every dataset and attribute that h5py reads in other people's files has the same values here."""

import math
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import pandas as pd
import pytest

import sourcebook as sb
from support import assert_same

# A larger dataset is sparse, and is compared at both ends.
MAX_ELEMENTS = 1 << 24
END_ROWS = 1000

# The attributes that the manual says are not in the metadata.
OF_NETCDF = {"_Netcdf4Dimid", "_Netcdf4Coordinates", "_NCProperties", "_nc3_strict"}
DIMENSION_LINKS = {"DIMENSION_LIST", "REFERENCE_LIST"}
OF_PYTABLES = {"CLASS", "VERSION", "TITLE", "FLAVOR", "PYTABLES_FORMAT_VERSION"}

# All that is not simply equal. A place is a file's name, and then a node or an attribute.
# libhdf5 refuses a file whose writer never closed it.
UNOPENED_BY_H5PY = {"test_byteshuffle_compressed_datasets_latest.hdf5"}
# libhdf5 finds their global heaps damaged.
UNREAD_BY_H5PY = {"var-length-strings-reused.hdf5/a0", "globalheaps_test.hdf5/@attribute"}
# PyTables wrote this file. Its bitfields are booleans, which h5py shows as bytes.
WRITTEN_BY_PYTABLES = {"bitfield_datasets.hdf5"}
# Opaque values keep their padding, where h5py takes its own tag to mean strings.
PADDED_OPAQUE = "/opaque_2d_string"
# h5py does not swap the bytes of big-endian values in a sequence.
SWAPPED_BY_H5PY = {"attr_datatypes.hdf5/@vlen_uint64"}
# A netCDF variable hides the placeholder of the dimension that has its name.
HIDDEN_BY_VARIABLE = {"h5netcdf_test.hdf5/mismatched_dim"}


def place_of(node):
    return Path(node.file.filename).name + node.name


def nodes(path):
    """Yields the groups and the datasets."""
    if path.name in UNOPENED_BY_H5PY:
        with pytest.raises(OSError, match="already open for write"):
            h5py.File(path)
        return
    with h5py.File(path) as file:
        found = [file]
        file.visititems(lambda _, node: found.append(node))
        for node in found:
            if not isinstance(node, h5py.Datatype) and place_of(node) not in HIDDEN_BY_VARIABLE:
                yield node


def theirs(value, dtype, file):
    """What h5py gives, as plain values: labels for enumerations, and paths for references."""
    if isinstance(value, np.ndarray):
        if not value.ndim:
            return theirs(value[()], dtype, file)
        return [theirs(item, dtype, file) for item in value]
    dtype = dtype.base
    if dtype.names:
        return {name: theirs(value[name], dtype[name], file) for name in dtype.names}
    if labels := h5py.check_enum_dtype(dtype):
        return {number: label for label, number in labels.items()}.get(value, str(value))
    if isinstance(value, h5py.RegionReference):
        return (file[value].name, file[value][value].ravel().tolist()) if value else ""
    if isinstance(value, h5py.Reference):
        return file[value].name if value else ""
    if isinstance(value, np.datetime64):
        return str(value)
    return plain(value)


def plain(value):
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.names:
            if value.ndim:
                return [plain(item) for item in value]
            return {name: plain(value[name]) for name in value.dtype.names}
        return plain((value.astype(str) if value.dtype.kind == "M" else value).tolist())
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, complex):
        return plain([value.real, value.imag])
    if isinstance(value, float) and math.isnan(value):
        return "not a number"
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return "" if value is None else value


def assert_equal(found, expected, file, place):
    """A region is compared by the values that it selects."""
    if isinstance(expected, tuple):
        path, _, region = found.removesuffix("]").partition("[")
        key = tuple(slice(*map(int, axis.split(":"))) for axis in region.split(","))
        assert (path, file[path][key].ravel().tolist()) == expected, place
    elif isinstance(expected, list) and found != expected:
        assert len(found) == len(expected), place
        for pair in zip(found, expected, strict=True):
            assert_equal(*pair, file, place)
    else:
        assert found == expected, place


def compare_integer_columns(table, expected, place):
    """Some tables have a million cells, which take minutes to compare one by one."""
    assert table.column_names == list(expected.dtype.names), place
    for name in table.column_names:
        values = expected[name].tolist()
        if enumeration := h5py.check_enum_dtype(expected.dtype[name]):
            labels = {number: label for label, number in enumeration.items()}
            values = [labels.get(value, str(value)) for value in values]
        is_equal = table[name].to_pylist() == values
        assert is_equal, f"{place}, column {name}"


def compare_values(source, dataset, key):
    expected = dataset[key]
    dtype = dataset.dtype.base
    if Path(dataset.file.filename).name in WRITTEN_BY_PYTABLES:
        assert np.isin(expected, [0, 1]).all()
        expected = expected.astype(bool)
    if dtype.kind in "biufc" and not h5py.check_enum_dtype(dtype):
        assert_same(np.asarray(source[key]), np.asarray(expected))
        return
    if dataset.ndim == 1 and dtype.names and all(dtype[name].kind in "iu" for name in dtype.names):
        compare_integer_columns(source.to_arrow(None if key == () else key), expected, dataset.name)
        return
    if source.container == "ndarray":
        found = source[key].view(dtype) if dataset.name == PADDED_OPAQUE else source[key]
    else:
        table = source.to_arrow(None if key == () else key)
        found = (table["value"] if table.column_names == ["value"] else table).to_pylist()
        found = found if dataset.ndim else found[0]
    assert_equal(plain(found), theirs(expected, dtype, dataset.file), dataset.file, dataset.name)


def test_datasets(other_hdf5_file):
    for dataset in (node for node in nodes(other_hdf5_file) if isinstance(node, h5py.Dataset)):
        if place_of(dataset) in UNREAD_BY_H5PY:
            with pytest.raises(OSError):
                dataset[()]
            continue
        source = sb.open(other_hdf5_file, key=dataset.name)
        if dataset.shape is None:
            assert source.metadata["null_dataspace"]
            continue
        assert source.shape[:1] == dataset.shape[:1] or not dataset.ndim, dataset.name
        is_huge = dataset.size > MAX_ELEMENTS
        for key in [slice(END_ROWS), slice(-END_ROWS, None)] if is_huge else [()]:
            compare_values(source, dataset, key)


def hidden_attributes(node):
    hidden = OF_NETCDF & set(node.attrs)
    hidden |= DIMENSION_LINKS if hidden else set()
    hidden |= {"CLASS"} if getattr(node, "is_scale", False) else set()
    is_of_pytables = Path(node.file.filename).name in WRITTEN_BY_PYTABLES
    return hidden | (OF_PYTABLES if is_of_pytables else set())


def test_attributes(other_hdf5_file):
    for node in nodes(other_hdf5_file):
        opener = sb.open_catalog if isinstance(node, h5py.Group) else sb.open
        found = opener(other_hdf5_file, key=node.name).metadata
        found.pop("null_dataspace", None)
        assert found.keys() == set(node.attrs) - hidden_attributes(node), node.name
        for name, value in found.items():
            place = f"{place_of(node)}@{name}"
            if place in UNREAD_BY_H5PY:
                with pytest.raises(OSError):
                    node.attrs[name]
                continue
            stored = node.attrs[name]
            if place in SWAPPED_BY_H5PY:
                stored = np.array([row.byteswap() for row in stored], object)
            dtype = node.attrs.get_id(name).dtype
            expected = "" if isinstance(stored, h5py.Empty) else theirs(stored, dtype, node.file)
            assert_equal(plain(value), expected, node.file, place)


def test_data_frames(anndata_file):
    compared = set()
    for group in nodes(anndata_file):
        if group.attrs.get("encoding-type") != "dataframe":
            continue
        columns = {}
        for name in group.attrs["column-order"]:
            columns[name] = group[name][:]
            if "categories" in group[name].attrs:
                categories = group[group[name].attrs["categories"]]
                columns[name] = pd.Categorical.from_codes(
                    columns[name], categories.asstr()[:], bool(categories.attrs["ordered"])
                )
        expected = pd.DataFrame(columns, group["_index"].asstr()[:])
        found = sb.open(anndata_file, key=group.name).read()
        pd.testing.assert_frame_equal(found, expected, check_column_type=False)
        compared.add(group.name)
    assert {"/obs", "/var"} <= compared
