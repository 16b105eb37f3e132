"""Compares the netcdf driver with the netCDF4 package, with masking and scaling off."""

import netCDF4
import numpy as np

import sourcebook as sb
from support import as_json, assert_same, flags

FILTERS = ["zlib", "szip", "zstd", "bzip2", "blosc", "shuffle", "complevel", "fletcher32"]


def variable(path, key):
    return sb.open(str(path), driver="netcdf", key=key)


def inspected(path, **args):
    return as_json("inspect", path, "--driver", "netcdf", *flags(**args))


def stored_values(peer):
    peer.set_auto_maskandscale(False)
    peer.set_auto_chartostring(False)
    values = np.asarray(peer[...])
    return np.array(values.tolist(), str).reshape(values.shape) if peer.dtype is str else values


def assert_same_attributes(found, peer):
    """The same names in the same order, and the same types and values."""
    assert list(found) == peer.ncattrs()
    for name, value in found.items():
        expected = peer.getncattr(name)
        if isinstance(expected, str | bytes | list):
            assert value == expected
        else:
            assert_same(np.asarray(value), np.asarray(expected))


def assert_same_group(path, group):
    described = inspected(path, group=group.path)
    own = {name: len(dimension) for name, dimension in group.dimensions.items()}
    assert list(described["dimensions"].items())[: len(own)] == list(own.items())
    unlimited = [name for name, dimension in group.dimensions.items() if dimension.isunlimited()]
    assert [name for name in described["unlimited"] if name in own] == unlimited
    assert described["groups"] == list(group.groups)

    catalog = sb.open_dataset(str(path), driver="netcdf", group=group.path, decode_cf=False)
    assert set(catalog.variables) == set(group.variables)
    assert list(catalog.data_vars) == [
        name for name in group.variables if name in catalog.data_vars
    ]
    assert_same_attributes(catalog.attrs, group)
    for name, peer in group.variables.items():
        expected = stored_values(peer)
        source = variable(path, f"{group.path}/{name}")
        assert_same(source.read(), expected)
        assert tuple(source.dims or ()) == peer.dimensions
        chunks = peer.chunking()
        assert source.stored_chunks == (tuple(chunks) if isinstance(chunks, list) else None)
        assert_same_attributes(catalog[name].attrs, peer)
        encoding = catalog[name].encoding
        # xarray drops the encoding of strings, whichever engine gave it.
        if peer.dtype is not str:
            filters = {key: encoding[key] for key in FILTERS if key in encoding}
            assert filters == (peer.filters() or {})
        if expected.ndim and expected.size:
            assert_same(source[::-2, ...], expected[::-2, ...].astype(source.dtype))
            assert_same(source[..., [-1, 0]], expected[..., [-1, 0]].astype(source.dtype))
    for inner in group.groups.values():
        assert_same_group(path, inner)


def assert_same_file(path):
    with netCDF4.Dataset(path) as file:
        assert_same_group(path, file)
