"""Groups, consolidated metadata, archives, detection, and stores that change."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import sourcebook as sb
from support import output
from zarr_oracle import assert_equal, change, consolidate, ours, write

pytestmark = pytest.mark.filterwarnings("ignore")

VALUES = np.arange(24.0).reshape(4, 6)


@pytest.fixture(params=[2, 3])
def version(request):
    write("s.zarr", VALUES, name="top", chunks=(2, 3), zarr_format=request.param)
    write("s.zarr", -VALUES, name="g/h/deep", zarr_format=request.param)
    return request.param


@pytest.mark.parametrize("is_consolidated", [False, True])
def test_groups_are_nested_catalogs(version, is_consolidated):
    if is_consolidated:
        consolidate("s.zarr")
        for name in ["top", "g", "g/h", "g/h/deep"]:
            for document in Path("s.zarr", name).glob("zarr.json" if version == 3 else ".z*"):
                document.unlink()
    catalog = sb.open_catalog("s.zarr")
    assert list(catalog) == ["top", "g"]
    assert_equal(catalog["g"]["h"]["deep"].read(), -VALUES)
    assert_equal(sb.open("s.zarr", key="/top").read(), VALUES)
    with pytest.raises(sb.Error, match="did you mean 'top'"):
        ours("s.zarr", "tops").read()


def test_consolidated_metadata_can_be_required_or_ignored(version):
    with pytest.raises(FileNotFoundError, match="no consolidated metadata"):
        ours("s.zarr", "top", consolidated=True).read()
    consolidate("s.zarr")
    shutil.copytree("s.zarr/top", "s.zarr/later")
    with pytest.raises(sb.Error, match="in its consolidated metadata"):
        ours("s.zarr", "later").read()
    assert_equal(ours("s.zarr", "later", consolidated=False).read(), VALUES)
    with pytest.raises(FileNotFoundError, match=f"no Zarr store of version {5 - version}"):
        ours("s.zarr", "top", zarr_format=5 - version).read()


@pytest.mark.parametrize("folders", [("s.zarr", "."), (".", "s.zarr")], ids=["content", "folder"])
def test_a_zip_archive_is_a_store(version, folders):
    shutil.make_archive("packed", "zip", *folders)
    assert_equal(sb.open_catalog("packed.zip")["g"]["h"]["deep"].read(), -VALUES)
    assert_equal(sb.open("packed.zip", key="top").read(), VALUES)


def test_the_last_of_a_zip_archives_members_of_one_name_counts(version):
    with zarr.storage.ZipStore("s.zip", mode="w") as store:
        array = write(store, VALUES, name="a", chunks=(2, 3), zarr_format=version)
        array[0] = 9
        array.attrs["units"] = "m"
        expected = array[...]
    source = sb.open("s.zip", key="a")
    assert_equal(source.read(), expected)
    assert source.metadata["units"] == "m"


def test_detection_leaves_a_folder_of_catalogs_alone(version):
    assert_equal(sb.open("s.zarr/top").read(), VALUES)
    assert_equal(sb.open(f"s.zarr/top/{'.zarray' if version == 2 else 'zarr.json'}").read(), VALUES)
    Path("s.zarr/c.yaml").write_text("sources:\n  mine: {driver: csv, args: {urlpath: a.csv}}\n")
    assert list(sb.open_catalog("s.zarr")) == ["mine"]


def test_an_array_may_be_a_link(version):
    Path("s.zarr/link").symlink_to("top")
    assert_equal(sb.open_catalog("s.zarr")["link"].read(), VALUES)


def test_dimensions_and_fill_values_are_as_in_xarray(version):
    data = xr.Dataset({"t": (("y", "x"), VALUES.astype("f4"), {"range": [np.nan, -np.inf, "NaN"]})})
    data.to_zarr("x.zarr", zarr_format=version, encoding={"t": {"_FillValue": -9.5}})
    source = ours("x.zarr", "t")
    assert source.dims == ("y", "x")
    assert repr(source.metadata["range"]) == "[nan, -inf, 'NaN']"
    assert source.metadata["_FillValue"] == -9.5
    assert "_ARRAY_DIMENSIONS" not in source.metadata


def test_a_rewritten_store_is_read_afresh_and_fails_the_older_source(version):
    older = ours("s.zarr", "top")
    assert older[0, 1] == 1
    zarr.open_array("s.zarr/top")[:] = VALUES + 100
    assert ours("s.zarr", "top")[0, 1] == 101
    with pytest.raises(sb.Error, match="has changed"):
        older[0, 1]


def test_a_deleted_store_does_not_read_as_its_fill_value(version):
    source = ours("s.zarr", "top")
    assert source.shape == (4, 6)
    shutil.rmtree("s.zarr")
    with pytest.raises(sb.Error, match="has changed"):
        source.read()


def test_deleted_text_does_not_read_as_its_fill_value(version):
    sites = xr.Dataset({"site": ("x", np.array(["Oslo", "Lima"], object))})
    sites.to_zarr("x.zarr", zarr_format=version, consolidated=False)
    dataset = sb.open_dataset("x.zarr", decode_cf=False)
    shutil.rmtree("x.zarr/site")
    with pytest.raises(sb.Error, match="has changed"):
        dataset["site"].load()


def test_a_million_chunks_are_read_and_pinned_by_their_metadata():
    array = zarr.create_array("m.zarr", name="a", shape=(1000, 2000), chunks=(1, 2), dtype="u1")
    array[999, 5] = 7
    consolidate("m.zarr")
    source = ours("m.zarr", "a")
    assert source[::8].shape == (125, 2000)
    sent = pickle.loads(pickle.dumps(source.to_dask(chunks=(10, 2000))))
    assert sent[990:].sum().compute(scheduler="sync") == 7

    Path("c.yaml").write_text("sources:\n  a: {driver: zarr, args: {urlpath: m.zarr, key: a}}\n")
    output("check", "c.yaml", "--lock")
    (lock,) = Path().glob("c*.lock*")
    assert lock.read_text().count("m.zarr") == lock.read_text().count("m.zarr/zarr.json") == 1
    change("m.zarr/zarr.json", attributes={"changed": True})
    with pytest.raises(sb.Error, match="has changed"):
        sent[990:].sum().compute(scheduler="sync")


def test_consolidated_metadata_cannot_name_a_path_outside_the_store():
    write("s.zarr", VALUES, name="a", zarr_format=2)
    consolidate("s.zarr")
    metadata = json.loads(Path("s.zarr/.zmetadata").read_text())["metadata"]
    change("s.zarr/.zmetadata", metadata=metadata | {"../.zarray": metadata["a/.zarray"]})
    with pytest.raises(sb.InvalidDataError, match="not the path of a node"):
        sb.open_catalog("s.zarr")
