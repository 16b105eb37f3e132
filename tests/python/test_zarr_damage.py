"""Bad input gives an error that names the store, the array and the chunk. The rest still reads."""

import json
import random
import shutil
from pathlib import Path

import numcodecs
import numpy as np
import pytest
from zarr import codecs

import sourcebook as sb
from zarr_oracle import assert_equal, change, ours, write

pytestmark = pytest.mark.filterwarnings("ignore")

VALUES = np.arange(600, dtype="i4").reshape(20, 30)


def store(**settings):
    version = settings.get("zarr_format", 3)
    write("s.zarr", VALUES, name="good", zarr_format=version)
    write("s.zarr", VALUES, name="bad", chunks=(10, 10), **settings)


def assert_only_bad_fails(message, error=sb.Error):
    catalog = sb.open_catalog("s.zarr")
    assert sorted(catalog) == ["bad", "good"]
    assert_equal(catalog["good"].read(), VALUES)
    with pytest.raises(error, match=message):
        catalog["bad"].read()


def flip(path, at):
    content = bytearray(Path(path).read_bytes())
    content[at] ^= 1
    Path(path).write_bytes(content)


def grid(*shape):
    return {"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shape}}}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"shape": [2**40, 2**40]}, "its shape .* has too many elements"),
        ({"shape": [-1, 3]}, "its `shape` is wrong"),
        ({"shape": [1] * 65} | grid(*[1] * 65), "an array may have up to 64 axes"),
        (grid(0, 10), r"chunks of \(0, 10\) do not fit"),
        (grid(2**20, 2**20), "an encoded chunk may hold up to 4 GiB"),
        ({"chunk_grid": {"name": "rectilinear"}}, "the chunk grid 'rectilinear'"),
        ({"data_type": "bfloat16"}, "the data type 'bfloat16'"),
        ({"fill_value": 2**31}, "its `fill_value` does not suit"),
        ({"codecs": ["bytes", "mystery"]}, "the codec 'mystery'"),
        (
            {"data_type": "string", "fill_value": "", "codecs": ["numcodecs.packbits", "bytes"]},
            "the codec 'packbits' does not suit",
        ),
        ({"codecs": []}, "none of its codecs"),
        ({"storage_transformers": [{"name": "manifest"}]}, "the storage transformer 'manifest'"),
        ({"offset": 3}, "the extension 'offset'"),
        (
            {
                "data_type": "string",
                "fill_value": "",
                "codecs": ["vlen-utf8"],
                "shape": [2**14] * 2,
            },
            "an array of variable length may have up to",
        ),
    ],
)
def test_metadata_that_cannot_be_read_fails_only_its_array(members, message):
    store()
    change("s.zarr/bad/zarr.json", **members)
    assert_only_bad_fails(f"s.zarr, array 'bad': {message}")


def test_broken_json_fails_only_its_array():
    store(zarr_format=2)
    Path("s.zarr/bad/.zarray").write_text('{"shape": [')
    assert_only_bad_fails(r"s.zarr/bad/\.zarray: it is not valid JSON", sb.InvalidDataError)


def test_pickled_objects_are_refused_by_name():
    store(zarr_format=2)
    change("s.zarr/bad/.zarray", dtype="|O", filters=[{"id": "pickle"}])
    assert_only_bad_fails("the codec 'pickle'", sb.UnsupportedError)


@pytest.mark.parametrize("kept", [0, 20])
@pytest.mark.parametrize("name", [None, "blosc", "zstd", "gzip", "zlib", "bz2", "lz4", "lzma"])
def test_a_cut_chunk_is_named(name, kept):
    store(zarr_format=2, compressors=name and numcodecs.get_codec({"id": name}))
    chunk = Path("s.zarr/bad/1.2")
    chunk.write_bytes(chunk.read_bytes()[:kept])
    assert_only_bad_fails(r"s.zarr(, array 'bad', chunk '1.2'|/bad/1.2): ", sb.InvalidDataError)
    assert_equal(ours("s.zarr", "bad")[:10], VALUES[:10])


@pytest.mark.parametrize("name", ["crc32", "crc32c", "adler32", "fletcher32", "jenkins_lookup3"])
def test_a_checksum_is_verified(name):
    store(zarr_format=2, compressors=numcodecs.get_codec({"id": name}))
    flip("s.zarr/bad/1.0", 50)
    assert_only_bad_fails(
        "array 'bad', chunk '1.0': its .* checksum does not match", sb.InvalidDataError
    )


@pytest.mark.parametrize(("at", "place"), [(5, "inner chunk 0"), (-9, "its index")])
def test_damage_in_a_shard_is_named(at, place):
    store(shards=(10, 30), compressors=codecs.Crc32cCodec())
    flip("s.zarr/bad/c/1/0", at)
    assert_only_bad_fails(f"array 'bad', shard 'c/1/0': {place}: its CRC-32C", sb.InvalidDataError)


def test_a_chunk_that_is_a_broken_link_is_not_unwritten():
    store()
    Path("s.zarr/bad/c/0/0").unlink()
    Path("s.zarr/bad/c/0/0").symlink_to("elsewhere")
    assert_only_bad_fails("bad/c/0/0: it is a link to a file that is missing")


def test_a_cut_archive_is_named_as_such():
    store()
    archive = Path(shutil.make_archive("s.zarr", "zip", "s.zarr"))
    archive.write_bytes(archive.read_bytes()[:-100])
    with pytest.raises(sb.InvalidDataError, match="the zip archive is cut short"):
        sb.open_catalog(archive)


def leaves(value):
    """Each container in a document, with each of its keys."""
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from leaves(value[key])


@pytest.mark.parametrize(
    ("dtype", "settings"),
    [
        ("i4", {"zarr_format": 2, "order": "F", "filters": [numcodecs.Delta("i4", "i2")]}),
        ("f4", {"zarr_format": 2, "compressors": numcodecs.LZMA(preset=0)}),
        ("T", {"zarr_format": 2, "compressors": None}),
        ("T", {"shards": (20, 20)}),
        ("f8", {"shards": (20, 20), "filters": codecs.TransposeCodec(order=(1, 0))}),
    ],
)
def test_seeded_damage_never_causes_a_panic(dtype, settings):
    write("a", VALUES.astype(dtype), chunks=(10, 10), **settings)
    files = sorted(path for path in Path("a").rglob("*") if path.is_file())
    document = Path("a/.zarray" if "zarr_format" in settings else "a/zarr.json")
    odd = [None, 0, 1, 3, -1, 2**31, 2**63, 2**64 - 1, 0.5, "", "<f8", "bytes", [], [0], [7, 1], {}]
    generator = random.Random(0)
    failures = 0
    for turn in range(300):
        path = document if turn % 2 else generator.choice(files)
        sound = path.read_bytes()
        if turn % 2:
            metadata = json.loads(sound)
            container, key = generator.choice(list(leaves(metadata)))
            container[key] = generator.choice(odd)
            path.write_text(json.dumps(metadata))
        else:
            damaged = bytearray(sound)
            damaged[generator.randrange(len(sound))] = generator.randrange(256)
            path.write_bytes(damaged[: generator.choice([None, None, len(sound) // 2])])
        try:
            ours("a")[:20, :30]
        except (sb.Error, IndexError) as error:
            assert not isinstance(error, sb.InternalError), error
            failures += 1
        path.write_bytes(sound)
    assert 100 < failures < 300
