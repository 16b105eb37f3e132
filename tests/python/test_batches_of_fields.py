"""Batches of a shard's fields: captions, JSON, arrays, several images and masks."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import sourcebook as sb
from images import encode, pillow, save, scene

RNG = np.random.default_rng(0)
WITH_MASK = {"columns": ["image", "mask.png"], "masks": "mask.png"}


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def png(values):
    return encode(Image.fromarray(values), "PNG")


def shards(samples, **args):
    """Each sample is a dict of its fields. It gets an image unless it has one; `None` is none."""
    members = {}
    for number, fields in enumerate(samples):
        fields = {"jpg": encode(scene(12, 10, number)), "cls": b"%d" % number, **fields}
        members |= {f"s{number}.{name}": it for name, it in fields.items() if it is not None}
    save("00.tar", members)
    return sb.open("00.tar", image="jpg", **args)


def test_fields_are_decoded_by_their_extensions():
    vectors = RNG.random((3, 2, 4)).astype(">f4")
    documents = [{"a": [1, None], "é": float("inf")}, [2**70], "NaN"]
    other = [encode(scene(9, 14, n), "PNG") for n in range(3)]
    source = shards(
        {
            "txt": f"caption {n} é".encode("utf-8-sig" if n else "utf-8"),
            "json": json.dumps(documents[n]).encode(),
            "clip.npy": npy(np.asfortranarray(vectors[n]) if n else vectors[n]),
            "boxes.npy": npy(np.ones((n, 4), "i2")),
            "group.index": b" %d\n" % -n,
            "raw": b"\xff" * n,
            "other.png": other[n],
        }
        for n in range(3)
    )
    names = ["txt", "other.png", "json", "image", "clip.npy", "boxes.npy", "group.index", "raw"]
    (batch,) = source.batches(3, columns=[*names, "label", "key"], crop=8)
    assert list(batch) == [*names, "label", "key"]
    assert batch["txt"] == [f"caption {n} é" for n in range(3)]
    assert (batch["json"], batch["raw"]) == (documents, [b"", b"\xff", b"\xff\xff"])
    assert (batch["key"], batch["label"].tolist()) == (["s0", "s1", "s2"], [0, 1, 2])
    assert batch["group.index"].tolist() == [0, -1, -2]
    np.testing.assert_array_equal(batch["clip.npy"], vectors.astype("f4"), strict=True)
    assert [boxes.shape for boxes in batch["boxes.npy"]] == [(0, 4), (1, 4), (2, 4)]
    np.testing.assert_array_equal(batch["image"], [pillow(it, crop=8) for it, _ in source])
    np.testing.assert_array_equal(batch["other.png"], [pillow(it, crop=8) for it in other])
    (encoded,) = source.batches(3, columns=["image", "other.png"], images="image")
    assert encoded["other.png"] == other


def test_a_dict_has_the_order_and_the_crops_of_plain_batches():
    source = shards({"copy.jpg": encode(scene(12, 10, n))} for n in range(7))
    options = {"crop": 6, "train": True, "shuffle": True, "seed": 4, "normalize": True}
    dicts = source.batches(3, columns=["image", "copy.jpg", "label"], **options)
    for batch, (pixels, labels) in zip(dicts, source.batches(3, **options), strict=True):
        np.testing.assert_array_equal(batch["image"], pixels, strict=True)
        np.testing.assert_array_equal(batch["copy.jpg"], pixels)
        np.testing.assert_array_equal(batch["label"], labels, strict=True)


def mask_of(mode, width, height):
    shape = (height, width, 3) if mode == "RGB" else (height, width)
    dtype = "u2" if mode == "I;16" else "u1"
    mask = Image.fromarray(RNG.integers(0, np.iinfo(dtype).max, shape, dtype))
    if mode == "P":
        mask.putpalette(RNG.bytes(768))
    return mask


@given(
    mode=st.sampled_from(["L", "P", "I;16", "RGB"]),
    stored=st.tuples(st.integers(1, 60), st.integers(1, 60)),
    resized=st.tuples(st.integers(3, 90), st.integers(3, 90)),
    margin=st.integers(0, 2),
)
def test_a_mask_is_resized_as_by_pillows_nearest(tmp_path_factory, mode, stored, resized, margin):
    mask = mask_of(mode, *stored)
    path = tmp_path_factory.mktemp("masks") / "a.parquet"
    files = {"photo": [encode(scene(*stored))], "mask": [encode(mask, "PNG")]}
    pq.write_table(pa.table(files), path)
    width, height = (side - margin for side in resized)
    options = {"resize": resized[::-1], "crop": (height, width), "normalize": True}
    (batch,) = sb.open(path).batches(1, images="photo", masks="mask", **options)
    start = round(margin / 2)
    expected = np.asarray(mask.resize(resized, Image.Resampling.NEAREST))
    expected = expected[start : start + height, start : start + width]
    np.testing.assert_array_equal(batch["mask"][0], expected, strict=True)
    assert batch["photo"].shape == (1, 3, height, width)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_ties_between_two_pixels_go_as_in_pillow(dtype):
    values = np.arange(200, dtype=dtype)[None]
    pq.write_table(pa.table({"mask": [png(values)]}), "a.parquet")
    source = sb.open("a.parquet")
    for width in range(3, 330, 3):
        (batch,) = source.batches(1, masks="mask", resize=(1, width))
        expected = Image.fromarray(values).resize((width, 1), Image.Resampling.NEAREST)
        np.testing.assert_array_equal(batch["mask"][0], expected)


def test_a_mask_gets_the_random_crop_and_flip_of_its_image():
    # Each pixel holds its own coordinates.
    y, x = np.indices((60, 80), "u1")
    places = np.dstack([3 * y, 3 * x, 0 * x])
    source = shards([{"jpg": png(places), "mask.png": png(places)}] * 20)
    (batch,) = source.batches(20, **WITH_MASK, crop=(16, 24), train=True)
    masks = batch["mask.png"]
    assert np.abs(batch["image"].astype(int) - masks).max() <= 3
    assert not (masks % 3).any()
    assert 3 < np.count_nonzero(masks[:, 0, 0, 1] > masks[:, 0, -1, 1]) < 17
    assert len({mask.tobytes() for mask in masks}) == 20
    (alone,) = source.batches(20, columns="mask.png", masks="mask.png", crop=(16, 24), train=True)
    np.testing.assert_array_equal(alone["mask.png"], masks)


@pytest.mark.parametrize(
    ("field", "content", "message"),
    [
        ("mask.png", png(np.zeros((10, 11), "u1")), "the mask is 11 wide and 10 high, but its"),
        ("mask.png", png(np.zeros((10, 12), "u1"))[:40], "cannot be decoded"),
        ("mask.png", None, "lacks this field"),
        ("jpg", b"", "the image is empty"),
        ("txt", None, "lacks this field"),
        ("txt", b"\xff", "not text"),
        ("json", b'{"a": }', "not JSON"),
        ("npy", npy(np.ones(9))[:-1], "cut short"),
        ("npy", npy(np.array([{}])), "pickle|object"),
        ("index", b"1.5", "not a whole number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_sample_is_named_or_left_out_of_every_column(field, content, message):
    def sample(n):
        mask = png(np.full((10, 12), n, "u1"))
        text = b"%d" % n
        return {"mask.png": mask, "txt": text, "json": text, "npy": npy([n]), "index": text}

    samples = [sample(0), sample(1) | {field: content}, sample(2)]
    options = {"columns": ["image", "label", *sample(0)], "masks": "mask.png"}
    column = "image" if field == "jpg" else field
    with pytest.raises(sb.InvalidDataError, match=rf"00\.tar.*s1.*'{column}': .*({message})"):
        next(shards(samples).batches(3, **options))

    source = shards(samples, on_error="skip")
    batches = source.batches(3, **options)
    with pytest.warns(match=r"skipped .*s1"):
        (batch,) = batches
        (empty,) = source.batches(1, rows=[1], **options)
    assert (batches.rows, batches.skipped, batch["txt"]) == ([0, 2], 1, ["0", "2"])
    for name in ["label", "mask.png", "json", "npy", "index"]:
        assert np.reshape(batch[name], (2, -1))[:, 0].tolist() == [0, 2]
    np.testing.assert_array_equal(batch["image"], [pillow(source[row][0]) for row in [0, 2]])
    assert {len(values) for values in empty.values()} == {0}


def test_masks_of_different_types_are_an_error_even_when_skipping():
    source = shards({"mask.png": png(np.zeros((10, 12), dtype))} for dtype in ["u1", "u2"])
    with pytest.raises(sb.InvalidArgumentError, match=r"s1.*the mask is uint16 .* first .* uint8"):
        next(source.batches(2, **WITH_MASK, on_error="skip"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"masks": "mask.png"}, "need `columns`"),
        ({"columns": "image", "masks": "mask.png"}, "not among the batch's columns"),
        ({"columns": "mask.pgn"}, "did you mean 'mask.png'"),
    ],
)
def test_wrong_fields_fail_at_the_call(options, message):
    with pytest.raises(sb.Error, match=message):
        shards([{"mask.png": b""}]).batches(1, **options)


def test_images_in_parquet_are_shuffled_by_row_groups_with_their_masks(web):
    def files(contents):
        return [{"bytes": it, "path": None} for it in contents]

    shades = [np.full((4, 4), n, "u1") for n in range(200)]
    photos = [png(it) + RNG.bytes(20_000) for it in shades]
    photos[77] = None
    columns = {"photo": files(photos), "annotation": files(map(png, shades)), "label": range(200)}
    pq.write_table(pa.table(columns), "www/a.parquet", row_group_size=10)
    source = sb.open(f"{web.url}/a.parquet", image="photo", label="label", on_error="skip")
    options = {"shuffle": True, "window": 50, "world_size": 2}
    seen = []
    web.log.clear()
    with pytest.warns(match="skipped .*77"):
        for rank in range(2):
            for pixels, labels in source.batches(8, rank=rank, **options):
                assert pixels[:, 0, 0, 0].tolist() == labels.tolist()
                seen += labels.tolist()
    assert sorted(seen) == [n for n in range(200) if n != 77]
    assert len({label // 10 for label in seen[:48]}) == 5
    assert web.sent < 2 * 200 * 20_000

    dicts = source.batches(8, columns=["photo", "annotation"], masks="annotation", **options)
    batch = next(dicts)
    assert batch["photo"][:, 0, 0, 0].tolist() == batch["annotation"][:, 0, 0].tolist() == seen[:8]
