"""What reading a Zarr store asks of a server."""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest

import sourcebook as sb
from servers import cut, status, together
from zarr_oracle import assert_equal, consolidate, ours, write

pytestmark = pytest.mark.filterwarnings("ignore")

VALUES = np.random.default_rng(0).random((40, 60))
VALUES[:10, :20] = 0
STORE = "www/lab/s.zarr"


def store(name="a", **settings):
    write(STORE, VALUES, name=name, chunks=(10, 20), **settings)


def opened(web, key="a"):
    source = ours(f"{web.url}/lab/s.zarr", key)
    assert source.shape == VALUES.shape
    web.log.clear()
    return source


def chunk_requests(web):
    """Leaves out the checks of the metadata, which depend on the time."""
    return [request for request in web.log if "/c/" in request.path]


@pytest.mark.parametrize("version", [2, 3])
def test_a_consolidated_store_opens_in_two_requests(web, version):
    for name in "abcdef":
        store(name, zarr_format=version)
    consolidate(STORE)
    arguments = {"driver": "zarr", "storage_options": web.s3}
    catalog = sb.open_catalog("s3://lab/s.zarr", **arguments)
    assert sorted(catalog) == list("abcdef")
    assert sorted(Path(request.path).name for request in web.log) == [".zmetadata", "zarr.json"]
    assert_equal(catalog["f"].read(), VALUES)
    assert not any("list-type" in request.query for request in web.log)


def test_a_store_of_one_array_opens_in_two_requests(web):
    store(None)
    assert ours(f"{web.url}/lab/s.zarr").shape == VALUES.shape
    assert sorted(Path(request.path).name for request in web.log) == [".zmetadata", "zarr.json"]


@pytest.mark.parametrize("version", [2, 3])
def test_a_web_server_needs_consolidated_metadata_or_a_key(web, version):
    store("a #1?%41", zarr_format=version)
    url = f"{web.url}/lab/s.zarr"
    assert_equal(sb.open(url, key="a #1?%41").read(), VALUES)
    with pytest.raises(sb.UnsupportedError, match=r"consolidate_metadata.*`key`"):
        sb.open_catalog(url)
    consolidate(STORE)
    assert_equal(sb.open_catalog(url)["a #1?%41"].read(), VALUES)


@pytest.mark.parametrize("version", [2, 3])
def test_a_bucket_is_listed_without_consolidated_metadata(s3, version):
    store("g/a", zarr_format=version, shards=(20, 60) if version == 3 else None)
    catalog = sb.open_catalog(f"s3://{s3.upload('www/lab')}/s.zarr", storage_options=s3.options)
    assert_equal(catalog["g"]["a"].read(), VALUES)


def test_each_chunk_costs_one_request_and_all_wait_together(web):
    store()
    source = opened(web)
    web.script = together(12)
    assert_equal(source.read(), VALUES)
    assert not Path(STORE, "a/c/0/0").exists()
    assert [request.method for request in chunk_requests(web)] == ["GET"] * 12


def test_a_denied_chunk_is_an_error_and_not_the_fill_value(web):
    store()
    web.always = lambda handler: handler.path.endswith("c/1/2") and status(403)(handler)
    with pytest.raises(PermissionError, match=r"s\.zarr/a/c/1/2: access denied"):
        opened(web).read()


@pytest.mark.parametrize(("location", "asked"), [("end", "bytes=-100"), ("start", "bytes=0-99")])
def test_a_shard_gives_its_index_once_and_then_only_the_chunks_touched(web, location, asked):
    store(shards={"shape": (20, 60), "index_location": location})
    source = opened(web)
    assert source[25, 5] == VALUES[25, 5]
    assert source[35, 45] == VALUES[35, 45]
    index, *chunks = chunk_requests(web)
    assert index.headers["Range"] == asked
    assert [1000 < request.sent < 1700 for request in chunks] == [True, True]


@pytest.mark.parametrize("shards", [None, (20, 60)])
@pytest.mark.parametrize("quirk", ["ranges", "length", "tags", "gzip", "cut"])
def test_servers_that_lack_something(web, quirk, shards):
    store(shards=shards)
    if quirk != "cut":
        setattr(web, quirk, quirk == "gzip")
    source = opened(web)
    web.script = [cut(30)] * 3 * (quirk == "cut")
    assert_equal(source.read(), VALUES)


def test_a_remote_zip_and_a_cache_layer(web):
    store(shards=(20, 60))
    shutil.make_archive("www/s", "zip", STORE)
    assert_equal(sb.open(f"{web.url}/s.zip", key="a").read(), VALUES)
    for _ in range(2):
        web.log.clear()
        assert_equal(ours(f"simplecache::{web.url}/lab/s.zarr", "a").read(), VALUES)
    assert {request.method for request in chunk_requests(web)} == {"HEAD"}


def test_a_deleted_store_does_not_read_as_its_fill_value(web):
    store()
    source = opened(web)
    shutil.rmtree(STORE)
    time.sleep(1.05)
    with pytest.raises(sb.Error, match="has changed"):
        source.read()
