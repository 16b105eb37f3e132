"""Image archives on an object store and a web server, counted in requests."""

import gzip
import pickle

import pytest
from pandas.testing import assert_frame_equal

import sourcebook as sb
from images import encode, save, scene, shard, tar_bytes
from servers import together

SAMPLES = [(encode(scene(8, 8, n)).ljust(300_000, b"\0"), n // 4) for n in range(24)]


@pytest.fixture(autouse=True)
def classes(web):
    for label in range(6):
        members = {f"{n}.jpg": SAMPLES[4 * label + n][0] for n in range(4)}
        save(f"www/lab/train/c{label}.tar", members)


def listings_and_reads(web):
    """Since it was last asked."""
    log = web.log
    web.log = []
    return [sum(("list-type" in it.query) == kind for it in log) for kind in (True, False)]


def on_s3(web, path="train/", **args):
    return sb.open(f"s3://lab/{path}", "tar_images", storage_options=web.s3, **args)


@pytest.mark.parametrize("path", ["train/", "train/*.tar", "train/c{0..5}.tar"])
def test_one_listing_validates_the_index_and_a_sample_is_one_request(web, path):
    on_s3(web, path)
    listings_and_reads(web)
    images = on_s3(web, path)
    assert images.targets.tolist() == [label for _, label in SAMPLES]
    assert listings_and_reads(web) == [1, 0]
    assert images[14] == SAMPLES[14]
    assert web.sent == len(SAMPLES[14][0])
    assert listings_and_reads(web) == [0, 1]


def test_only_a_changed_tar_is_fetched(web):
    on_s3(web)
    save("www/lab/train/c2.tar", {"new.jpg": b"new"})
    web.log.clear()
    assert on_s3(web)[8] == (b"new", 2)
    assert {it.path for it in web.log if "list-type" not in it.query} == {"/lab/train/c2.tar"}


def test_a_batchs_requests_run_together(web):
    on_s3(web)
    images = on_s3(web)
    web.log.clear()
    for read in [
        lambda: next(images.batches(6, world_size=4, threads=1))[1].tolist(),
        lambda: [label for _, label in images.__getitems__(range(0, 24, 4))],
    ]:
        web.script = together(6)
        assert read() == list(range(6))
        assert listings_and_reads(web)[1] == 6


@pytest.mark.filterwarnings("error")
def test_an_index_made_on_a_disk_serves_the_bucket(web):
    sb.open("www/lab/train").write_index("www/lab/train.index")
    save("www/lab/train/map.txt", b"c5\nc4\nc3\nc2\nc1\nc0\n")
    images = on_s3(web, index="s3://lab/train.index", class_map="map.txt")
    assert not [it for it in web.log if it.path.endswith(".tar")]
    listings_and_reads(web)
    assert images[1] == (SAMPLES[21][0], 0)
    assert listings_and_reads(web) == [0, 1]
    assert pickle.loads(pickle.dumps(images))[1] == images[1]
    assert_frame_equal(images.to_dask().compute(), images.read())


def test_shards_on_a_web_server(web):
    save("www/0.tar", shard([4, 2]))
    save("www/1.tar", gzip.compress(tar_bytes(shard([7]))))
    for _ in ["scanned", "from the index"]:
        assert list(sb.open(web.url + "/{0..1}.tar")) == [(b"s0", 4), (b"s1", 2), (b"s0", 7)]
