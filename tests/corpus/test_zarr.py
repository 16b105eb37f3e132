"""Every array in other people's Zarr stores has zarr-python's values."""

import pytest
import zarr

import sourcebook as sb
from zarr_oracle import assert_equal, ours

pytestmark = pytest.mark.filterwarnings("ignore")

REFUSED_CODECS = ["pcodec", "zfpy"]
# The conformance suite reads an array many times.
MAX_CHECKED_ELEMENTS = 500


def compare(path, key, array):
    source = ours(path, key)
    assert_equal(source.read(), array[...])
    assert source.stored_chunks == (array.chunks or None)
    if array.size <= MAX_CHECKED_ELEMENTS:
        sb.check_conformance(source)


def compare_group(path, catalog, group):
    members = dict(group.members())
    assert sorted(catalog) == sorted(members)
    for name, member in members.items():
        if isinstance(member, zarr.Group):
            compare_group(path, catalog[name], member)
        else:
            compare(path, member.path, member)


def test_a_store_has_the_values_of_zarr_python(zarr_store):
    for codec in REFUSED_CODECS:
        if codec in zarr_store.name:
            with pytest.raises(sb.UnsupportedError, match=f"the codec '{codec}'"):
                ours(zarr_store).read()
            return
    is_zip = zarr_store.is_file()
    node = zarr.open(zarr.storage.ZipStore(zarr_store) if is_zip else zarr_store, mode="r")
    if isinstance(node, zarr.Group):
        compare_group(zarr_store, sb.open_catalog(zarr_store), node)
    else:
        compare(zarr_store, None, node)
