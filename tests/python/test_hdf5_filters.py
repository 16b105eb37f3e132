"""Bitshuffle, scale-offset, nbit and szip give the values that libhdf5 gives."""

import h5py
import hdf5plugin
import numpy as np
import pytest

import sourcebook as sb
from libhdf5 import float_type, integer_type, write_as
from support import as_json, assert_same, values

RNG = np.random.default_rng(0)


def assert_all_as_h5py(codec):
    with h5py.File("a.h5") as file:
        assert codec in as_json("inspect", "a.h5", next(iter(file)))["codecs"]
        for name, dataset in file.items():
            source = sb.open("a.h5", key=name)
            expected = dataset[...]
            assert_same(np.asarray(source), expected)
            if not expected.dtype.names:
                assert_same(source[1::3], expected[1::3])


@pytest.mark.parametrize("compressor", ["lz4", "zstd", "none"])
def test_bitshuffle(compressor):
    with h5py.File("a.h5", "w") as file:
        for dtype in ["u1", ">i2", "u4", "f8", "S3", "i4, f8"]:
            for block, chunk in [(0, 9003), (0, 5), (16, 107), (64, 128)]:
                file.create_dataset(
                    f"{dtype} {block} {chunk}",
                    data=values(dtype, 2 * chunk + 1),
                    chunks=(chunk,),
                    **hdf5plugin.Bitshuffle(block, compressor),
                )
    assert_all_as_h5py("bitshuffle")


def test_scale_offset():
    with h5py.File("a.h5", "w") as file:
        for dtype in ["i1", "u1", ">i2", "u4", "i8", ">u8"]:
            narrow = RNG.integers(3, 100, (9, 11)).astype(dtype)
            samples = [narrow, -narrow.astype("i8"), narrow * 0 + 5, values(dtype, (9, 11))]
            for number, data in enumerate(samples):
                for bits, fill in [(0, None), (0, 7), (5, None), (8 * narrow.itemsize, None)]:
                    options = {"scaleoffset": bits, "fillvalue": fill, "chunks": (4, 11)}
                    name = f"{dtype} {number} {bits} {fill}"
                    file.create_dataset(name, data=data.astype(dtype), **options)
        for dtype in ["f4", ">f4", "f8", ">f8"]:
            for digits in [0, 2, 6, 12]:
                data = RNG.normal(5, 30, 300).astype(dtype)
                data[::7] = -999
                options = {"scaleoffset": digits, "fillvalue": -999, "chunks": (128,)}
                file.create_dataset(f"{dtype} {digits}", data=data, **options)
        file.create_dataset("piped", data=narrow, scaleoffset=0, shuffle=True, compression="gzip")
    assert_all_as_h5py("scale-offset")


def test_nbit():
    signed = integer_type(h5py.h5t.STD_I32BE, 17, 4)
    record = h5py.h5t.create(h5py.h5t.COMPOUND, 15)
    record.insert(b"n", 0, signed)
    record.insert(b"s", 4, h5py.h5t.py_create(np.dtype("S3")))
    record.insert(b"a", 7, h5py.h5t.array_create(integer_type(h5py.h5t.STD_U16LE, 5, 1), (4,)))
    rows = np.array([(-5, b"abc", [1, 2, 30, 4])] * 7, [("n", "i4"), ("s", "S3"), ("a", "u2", 4)])
    with h5py.File("a.h5", "w", libver="latest") as file:
        numbers = RNG.integers(-60_000, 60_000, (10, 7))
        write_as(file, "signed", signed, numbers, nbit=True)
        write_as(file, "short", integer_type(h5py.h5t.STD_U16LE, 12), numbers % 4096, nbit=True)
        write_as(file, "whole", h5py.h5t.STD_I64LE, numbers, nbit=True)
        write_as(file, "float", float_type(h5py.h5t.IEEE_F32BE, 6, 13, 4, 31, 7), numbers / 9, True)
        write_as(file, "records", record, rows, nbit=True)
    assert_all_as_h5py("nbit")


@pytest.mark.parametrize("coding", ["nn", "ec"])
def test_szip(coding):
    with h5py.File("a.h5", "w") as file:
        for dtype in ["u1", "i2", ">u2", "i4", ">f4", "f8"]:
            for block, shape in [(8, (40, 37)), (32, (5000,)), (10, (70, 3))]:
                data = RNG.integers(0, 3, shape).cumsum(-1).astype(dtype)
                data[len(data) // 2 :] = 0
                options = {"compression": "szip", "compression_opts": (coding, block)}
                file.create_dataset(f"{dtype} {block}", data=data, chunks=shape, **options)
    assert_all_as_h5py("szip")


@pytest.mark.parametrize(
    "options",
    [
        hdf5plugin.Bitshuffle(cname="lz4"),
        hdf5plugin.Bitshuffle(cname="zstd"),
        {"scaleoffset": 0},
        {"compression": "szip"},
        None,
    ],
    ids=["bitshuffle with LZ4", "bitshuffle with zstd", "scale-offset", "szip", "nbit"],
)
def test_a_damaged_chunk_is_named_and_spoils_no_other(options):
    data = np.arange(300, dtype="u2")
    with h5py.File("a.h5", "w") as file:
        if options:
            file.create_dataset("d", data=data, chunks=(200,), **options)
        else:
            write_as(file, "d", integer_type(h5py.h5t.STD_U16LE, 9), data, nbit=True)
    with h5py.File("a.h5", "a") as file:
        dataset = file["d"].id
        _, stored = dataset.read_direct_chunk((200,))
        dataset.write_direct_chunk((200,), stored[: len(stored) // 2])
    with pytest.raises(ValueError, match=r"a\.h5, node /d, chunk at \[200\]: .* is damaged"):
        sb.open("a.h5").read()
    assert_same(sb.open("a.h5")[:200], data[:200])


@pytest.mark.parametrize("name", ["Zfp", "SZ", "SZ3", "Sperr"])
def test_lossy_codecs_are_refused_by_name(name):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("d", (16, 16), "f4", **getattr(hdf5plugin, name)())
    with pytest.raises(sb.Error, match=rf"node /d: it is stored with {name.upper()} \(filter"):
        sb.open("a.h5").read()
