"""A CSV is read within compression and archives, and nothing else is taken for its text."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sourcebook as sb

FRAME = pd.DataFrame({"n": range(2000), "text": [f"é{n * n}" for n in range(2000)]})
TEXT = FRAME.to_csv(index=False).encode()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def zipped(*contents, names=("a.csv", "b.csv")):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for name, content in zip(names, contents, strict=False):
            writer.writestr(name, content)
    return archive.getvalue()


def tarred(*contents, form=tarfile.PAX_FORMAT):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=form) as writer:
        for number, content in enumerate(contents):
            member = tarfile.TarInfo(f"data/{number}.csv")
            member.size = len(content)
            writer.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def hdf5(**options):
    with h5py.File("made.h5", "w", **options) as file:
        file["a"] = np.arange(3)
    return Path("made.h5").read_bytes()


def read(content, **args):
    Path("t.csv").write_bytes(content)
    return sb.open("t.csv", driver="csv", **args).read()


COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd}


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_every_stream_of_a_compressed_file_is_read(ending):
    compress = COMPRESSORS[ending]
    Path(f"t.csv.{ending}").write_bytes(b"".join(map(compress, [b"", TEXT[:999], TEXT[999:]])))
    assert sb.open(f"t.csv.{ending}").read().equals(FRAME)


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_damage_to_a_compressed_file_is_an_error(ending):
    packed = COMPRESSORS[ending](TEXT)
    for damaged in (packed[:-5], packed[: len(packed) // 2], packed[:12] + bytes(40) + packed[52:]):
        with pytest.raises(sb.InvalidDataError, match=r"t\.csv"):
            read(damaged)


@pytest.mark.parametrize("compression", ["gzip", "bz2", "xz", "zip", "tar"])
def test_what_pandas_writes_is_read_under_any_name(compression):
    FRAME.to_csv("t.dat", index=False, compression=compression)
    assert sb.open("t.dat", driver="csv").read().equals(FRAME)
    assert sb.open("t.dat", driver="csv", compression=compression).read().equals(FRAME)


@pytest.mark.parametrize(
    "pack",
    [
        lambda text: gzip.compress(tarred(text)),
        lambda text: lzma.compress(tarred(text, form=tarfile.GNU_FORMAT)),
        lambda text: tarred(gzip.compress(text)),
        lambda text: gzip.compress(gzip.compress(text)),
        lambda text: zipped(bz2.compress(text)),
        lambda text: zipped(zipped(text)),
        lambda text: zstd(text.decode().encode("utf-16")),
        # pzstd puts a skippable frame first.
        lambda text: b"\x50\x2a\x4d\x18\x04\0\0\0abcd" + zstd(text),
    ],
)
def test_nested_layers_are_taken_off(pack):
    assert read(pack(TEXT)).equals(FRAME)


def nested(content, depth):
    return nested(gzip.compress(content), depth - 1) if depth else content


@pytest.mark.parametrize(
    ("make", "saying"),
    [
        (FRAME.to_parquet, "this is a Parquet file, not CSV"),
        (lambda: gzip.compress(FRAME.to_parquet()), "once unpacked, this is a Parquet file"),
        (lambda: tarred(FRAME.to_parquet()), "a Parquet file"),
        (hdf5, "an HDF5 file"),
        (lambda: hdf5(userblock_size=512), "an HDF5 file"),
        (lambda: hdf5(userblock_size=8192), "binary data"),
        (lambda: pa.compress(TEXT, "lz4", asbytes=True), "an LZ4 file"),
        (lambda: lzma.compress(TEXT, lzma.FORMAT_ALONE), "an LZMA file"),
        (lambda: b"7z\xbc\xaf\x27\x1c\0\4" + TEXT, "a 7z archive"),
        (lambda: zipped(b"", b"", names=["[Content_Types].xml", "xl/workbook.xml"]), "Excel"),
        (lambda: zipped(TEXT, TEXT), "a zip of one file, not 2"),
        (zipped, "an empty zip archive"),
        (lambda: gzip.compress(tarred(TEXT, TEXT)), "a tar of one file, not 2"),
        (lambda: gzip.compress(zipped(TEXT)), "a zip archive"),
        (lambda: zipped(tarred(TEXT)), "a tar archive"),
        (lambda: tarred(TEXT).replace(b"ustar\x0000", bytes(8)), "binary data"),
        (lambda: zlib.compress(TEXT), "binary data"),
        (lambda: pa.compress(TEXT, "brotli", asbytes=True), "binary data"),
        (lambda: nested(TEXT, 5), "more than 4 archives"),
    ],
)
def test_other_content_is_refused_by_name(make, saying):
    # Any bytes are valid in Latin-1, so no decoder would stop them.
    with pytest.raises(sb.Error, match=saying):
        read(make(), encoding="latin-1")


def test_text_that_resembles_a_container_is_still_text():
    assert list(read(b"BZh9,PAR1\n1,2\n").columns) == ["BZh9", "PAR1"]
    assert read(b"a\x01b\n1\x01x\0\n", sep="\x01").to_dict("list") == {"a": [1], "b": ["x\0"]}


def test_a_log_that_ends_in_unused_space_is_text():
    assert read(b"a,b\n1,2\n" + bytes(600), skipfooter=1).to_dict("list") == {"a": [1], "b": [2]}
