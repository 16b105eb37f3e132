"""Chunks are not decoded again and again, and the cache of them never serves old bytes."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

import dask.array as da
import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st

import sourcebook as sb
from support import assert_same, python, values


@pytest.fixture(autouse=True)
def default_size():
    yield
    sb.set_chunk_cache_size(None)


def write(array, chunks, path="a.h5"):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=array, chunks=chunks, compression="gzip", compression_opts=1)
    return sb.open(path)


@contextmanager
def decodes(count):
    before = sb.chunk_cache_stats()["decoded"]
    yield
    assert sb.chunk_cache_stats()["decoded"] - before == count


def test_a_loop_over_rows_or_points_decodes_each_chunk_once():
    array = values("f4", (100, 12))
    source = write(array, (25, 6))
    with decodes(8):
        assert_same(np.stack(list(source)), array)
        assert [source[7, column] for column in range(12)] == array[7].tolist()


def test_a_result_is_a_copy():
    array = values("f4", (100, 12))
    source = write(array, (25, 6))
    source[3][:] = 0
    assert_same(source[3], array[3])


def test_the_size_is_a_bound_and_zero_turns_the_cache_off():
    source = write(values("f8", (64, 1024)), (8, 1024))
    sb.set_chunk_cache_size(200_000)
    for row in range(64):
        source[row]
    assert 190_000 < sb.chunk_cache_stats()["used"] <= sb.chunk_cache_stats()["size"] == 200_000
    sb.set_chunk_cache_size(0)
    with decodes(2):
        source[63], source[63]
    assert sb.chunk_cache_stats()["used"] == 0


def test_the_size_comes_from_the_environment():
    code = """
        import sourcebook as sb
        try:
            print(sb.chunk_cache_stats()["size"])
        except ValueError as error:
            print(error)
    """
    for text, expected in [("", f"{256 << 20}"), ("1.5 MiB", f"{3 << 19}"), ("lots", "not a size")]:
        assert expected in python(code, env=os.environ | {"SOURCEBOOK_CHUNK_CACHE_SIZE": text})


def test_whole_reads_streams_and_large_slices_flush_nothing():
    small = write(values("f4", (100, 12)), (25, 12))
    large = write(values("f8", (64, 1024)), (8, 128), "b.h5")
    sb.set_chunk_cache_size(100_000)
    small[0]
    large.read(), list(large.stream()), list(large.read_chunked()), large[::2], large[::2]
    with decodes(0):
        small[1]


def test_closing_frees_the_sources_chunks():
    sb.set_chunk_cache_size(0)
    sb.set_chunk_cache_size(None)
    with write(values("f4", (100, 12)), (25, 12)) as source:
        source[0]
        assert sb.chunk_cache_stats()["used"] > 0
    assert sb.chunk_cache_stats()["used"] == 0


@pytest.mark.parametrize("dtype", ["f4", [("n", "i4")]])
def test_a_changed_file_is_an_error_and_then_reads_anew(dtype):
    source = write(np.zeros(1000, dtype), (500,))
    source[0:1], source[1:2], source[2:3]
    with h5py.File("a.h5", "a") as file:
        file["x"][...] = np.ones(1000, dtype)
    with pytest.raises(sb.ChangedError):
        source[3:4]
    source.close()
    assert np.asarray(source[3:4]).sum() == 1


@pytest.mark.parametrize("options", [{}, {"chunks": (10,), "compression": "gzip"}])
def test_a_fill_value_is_not_served_once_the_place_is_written(options):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (100,), "i4", fillvalue=-1, **options)
        if options:
            file["x"][0] = 1
    source = sb.open("a.h5")
    assert source[55] == -1
    with h5py.File("a.h5", "a") as file:
        file["x"][55] = 42
    with pytest.raises(sb.ChangedError):
        source[55]


def test_joined_files_share_the_cache_as_one_array_does():
    for number in range(10):
        write(values("f8", (80, 512)), (4, 512), f"part-{number}.h5")
    other = write(values("f8", (4, 512)), (4, 512))
    sb.set_chunk_cache_size(2 << 20)
    other[0]
    joined = sb.open("part-*.h5")
    joined[:, 0], joined[:, 1]
    before = sb.chunk_cache_stats()["hits"]
    joined[:, 2]
    assert sb.chunk_cache_stats()["hits"] - before > 100


def test_a_changed_remote_file_is_noticed_within_a_second(web):
    write(values("f8", (400, 1000)), (100, 1000), "www/a.h5")
    source = sb.open(f"{web.url}/a.h5")
    source[150]
    write(values("f8", (400, 1000), seed=1), (100, 1000), "www/a.h5")
    time.sleep(1.1)
    with pytest.raises(sb.ChangedError):
        source[151]


def test_nothing_of_a_growing_file_is_kept():
    with sb.hdf5.File("a.h5", "w") as file:
        array = file.create_carray("/x", (100,), "i4", chunk_shape=(50,), compression="zlib")
        array[:] = 1
        source = sb.open("a.h5")
        with decodes(2):
            assert source[0] == source[1] == 1
        array[:] = 2
        with pytest.raises(sb.ChangedError):
            source[2]
        assert sb.open("a.h5")[2] == 2


def test_a_child_reads_when_it_is_forked_amid_reads():
    write(np.arange(4000).reshape(200, 20), (10, 20))
    code = """
        import os, threading, sourcebook as sb
        source = sb.open("a.h5")
        source[0]

        def read_for_ever():
            while True:
                for row in range(200):
                    source[row]

        threading.Thread(target=read_for_ever, daemon=True).start()
        for row in range(40):
            if (child := os.fork()) == 0:
                os._exit(int(source[row, 1] != 20 * row + 1 or source[:, 0].sum() != 398000))
            assert os.waitpid(child, 0)[1] == 0
        print("done", flush=True)
        os._exit(0)
    """
    assert python(code) == "done\n"


def test_streams_exports_and_dask_decode_tall_chunks_once():
    array = np.random.default_rng(0).integers(0, 9, (600, 128, 128), "i4")
    source = write(array, (600, 32, 32))
    in_parts = sb.open("a.h5", chunks=50)
    with decodes(16):
        blocks = list(source.stream())
    assert len(blocks) == 3
    assert_same(np.concatenate(blocks), array)
    with decodes(16):
        assert_same(np.concatenate(list(in_parts.read_chunked())), array)
    with decodes(16):
        source.export("a.npy")
    assert_same(np.load("a.npy"), array)
    with decodes(16):
        assert in_parts.to_dask().sum().compute(scheduler="synchronous") == array.sum()
    with decodes(16):
        assert source.to_dask(chunks=(-1, 64, 32)).sum().compute() == array.sum()


@pytest.mark.parametrize("chunks", [None, "auto", (20, 8, -1), {1: 5}])
def test_a_slice_of_a_dask_array_reads_only_its_chunks(chunks):
    array = values("f4", (40, 16, 16))
    lazy = write(array, (10, 4, 4)).to_dask(chunks=chunks)
    with decodes(4):
        assert_same(lazy[:, 5, 5].compute(), array[:, 5, 5])
    with decodes(1):
        assert_same(lazy[12:14, 12:, :3].compute(), array[12:14, 12:, :3])
    assert_same(lazy.compute(), array)


@pytest.mark.parametrize(
    ("compute", "count"),
    [
        (lambda array: array[5, 3, 3] - array[16, 3, 3], 2),
        (lambda array: array[[35, 6, 35], :4, 4:8], 2),
        (lambda array: array[6:4:-1, 0], 4),
        (lambda array: array[::-3][2:][1, ..., [2, 1]], 4),
    ],
)
def test_any_slices_of_dask_blocks_read_only_their_chunks(compute, count):
    array = values("f4", (40, 16, 16))
    lazy = write(array, (10, 4, 4)).to_dask(chunks="auto")
    with decodes(count):
        found = np.asarray(compute(lazy).compute(scheduler="synchronous"))
    assert_same(found, np.asarray(compute(da.from_array(array)).compute()))


@given(st.data())
def test_slices_of_dask_blocks_are_those_of_a_plain_dask_array(data):
    array = values("S3", (7, 5, 6))
    np.save("a.npy", array)
    lazy = sb.open("a.npy").to_dask(chunks=(3, 2, 4))
    plain = da.from_array(array, (3, 2, 4))
    for _ in range(2):
        key = data.draw(np_st.basic_indices(plain.shape, allow_newaxis=True))
        if plain.ndim and len(plain) and data.draw(st.booleans()):
            key = data.draw(st.lists(st.integers(-len(plain), len(plain) - 1), max_size=5))
        lazy = lazy[key]
        plain = plain[key]
        array = np.asarray(array[key], array.dtype)
        assert lazy.chunks == plain.chunks
        assert_same(np.asarray(lazy.compute(scheduler="synchronous"), array.dtype), array)


def test_an_assignment_to_dask_blocks_shows_in_their_slices():
    lazy = write(np.zeros((4, 4)), (2, 2)).to_dask(chunks=2)
    lazy[1, 1] = 7
    assert lazy[1, :2].compute().tolist() == [0, 7]


def test_dask_blocks_check_the_files_that_they_read():
    for name in "ab":
        write(np.zeros((4, 4)), (2, 2), f"{name}.h5")
    lazy = sb.open("?.h5").to_dask(chunks=3)
    assert lazy.sum().compute() == 0
    Path("b.h5").rename("b.bak")
    with pytest.raises(FileNotFoundError):
        lazy.compute()
    write(np.ones((4, 4)), (2, 2), "b.h5")
    with pytest.raises(sb.ChangedError, match=r"b\.h5"):
        lazy[3:5].compute()
    assert lazy[:4].sum().compute() == 0


def test_automatic_dask_blocks_follow_large_chunks_and_each_files_grid():
    for name in "ab":
        with h5py.File(f"{name}.h5", "w") as file:
            file.create_dataset("x", (365, 300, 300), "f4", chunks=(100, 300, 300))
            file.create_dataset("large", (2000, 400, 200), "f4", chunks=(1000, 200, 200))
    lengths = sb.open("?.h5", key="x").to_dask(chunks="auto").chunks[0]
    assert set(np.cumsum(lengths)) <= {100, 200, 300, 365, 465, 565, 665, 730}
    assert sb.open("a.h5", key="large").to_dask(chunks="auto").chunksize == (1000, 200, 200)


def test_automatic_dask_blocks_are_whole_stored_chunks():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (4000, 1000, 1000), "f4", chunks=(4000, 10, 30))
    lazy = sb.open("a.h5").to_dask(chunks="auto")
    assert lazy.blocks[0, 0, 0].nbytes <= 256 << 20
    for lengths, stored in zip(lazy.chunks, (4000, 10, 30), strict=True):
        assert all(length % stored == 0 for length in lengths[:-1])
    with pytest.raises(ValueError, match="does not fit"):
        sb.open("a.h5").to_dask(chunks=(1, 2))


def test_dask_blocks_may_cross_files():
    array = values("f4", (5, 6, 4))
    for number, layer in enumerate(array):
        np.save(f"{number}.npy", layer)
    for lazy in [sb.open("*.npy").to_dask(), sb.open("*.npy").to_dask(chunks=(3, 2, -1))]:
        for key in [..., np.s_[:, 1, 2], np.s_[None, 3, ::2], np.s_[[4, 0], 1:], np.s_[2, 1, 3]]:
            assert_same(np.asarray(lazy[key].compute()), np.asarray(array[key]))
    assert lazy.chunks == ((3, 2), (2, 2, 2), (4,))


@pytest.mark.parametrize("name", ["a.h5", "a.npy"])
def test_a_remote_series_fetches_only_its_bytes(web, name):
    array = values("f4", (64, 256, 256))
    write(array, (8, 32, 32), "www/a.h5")
    np.save("www/a.npy", array)
    source = sb.open(f"{web.url}/{name}")
    web.log.clear()
    assert_same(source[:, 100, 100], array[:, 100, 100])
    assert web.sent < (400_000 if name == "a.h5" else 1000)
