"""One image at a time, with Pillow as the judge."""

import contextlib
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import sourcebook as sb
from image_formats import DEEP, MODES, RGB, VARIANTS, bmp, netpbm, padded, tiff
from images import encode, mean_difference, pillow, scene
from sourcebook.vision import Transform

SCENE = scene(67, 45)
JPEG = encode(SCENE)


def with_alpha(mode):
    image = SCENE.convert(mode)
    image.putalpha(scene(67, 45, seed=1).convert("L"))
    return image


def as_ycck(cmyk):
    """The last byte of Adobe's segment names the colour transform."""
    at = cmyk.index(b"Adobe") + 11
    return cmyk[:at] + b"\2" + cmyk[at + 1 :]


CMYK = encode(Image.merge("CMYK", with_alpha("RGB").split()))
FORMS = {
    "4:2:0": JPEG,
    "4:2:2": encode(SCENE, subsampling="4:2:2"),
    "4:4:4": encode(SCENE, subsampling="4:4:4"),
    "progressive": encode(SCENE, progressive=True),
    "restart markers": encode(SCENE, restart_marker_blocks=2),
    "stored as RGB": encode(SCENE, keep_rgb=True),
    "grey": encode(SCENE.convert("L")),
    "progressive grey": encode(SCENE.convert("L"), progressive=True),
    "CMYK": CMYK,
    "YCCK": as_ycck(CMYK),
    "progressive CMYK": encode(SCENE.convert("CMYK"), progressive=True),
    "one pixel": encode(SCENE.resize((1, 1))),
    "stray bytes between headers": JPEG[:20] + b"\0\0\0\0\0" + JPEG[20:],
    "stray bytes before the end": JPEG[:-2] + b"\x12" * 20 + JPEG[-2:],
    "bytes after the end": JPEG + b"trailer",
    "two pictures": encode(SCENE, "MPO", save_all=True, append_images=[scene(9, 9)]),
    **{f"PNG {mode}": encode(SCENE.convert(mode), "PNG") for mode in ["RGB", "L", "P", "1"]},
    **{f"PNG {mode}A": encode(with_alpha(mode), "PNG") for mode in ["RGB", "L"]},
    "PNG with a clear colour": encode(SCENE.convert("P"), "PNG", transparency=3),
    "WebP": encode(SCENE, "WEBP"),
    "lossless WebP": encode(SCENE, "WEBP", lossless=True),
    "WebP with alpha": encode(with_alpha("RGB"), "WEBP"),
    **VARIANTS,
}


@pytest.mark.parametrize("form", FORMS)
def test_decoding_gives_pillows_pixels(form):
    pixels = Transform()(FORMS[form])
    assert pixels.dtype == np.uint8
    np.testing.assert_array_equal(pixels, pillow(FORMS[form]))


def test_sixteen_bits_keep_their_high_byte():
    grey = np.arange(0, 60000, 1000, "u2").reshape(6, 10)
    pixels = Transform()(encode(Image.fromarray(grey), "PNG"))
    np.testing.assert_array_equal(pixels, np.dstack([grey >> 8] * 3))


@pytest.mark.parametrize("kind", ["TIFF", "PPM"])
def test_sixteen_bit_grey_keeps_its_high_byte_in_every_format(kind):
    pixels = Transform()(encode(Image.fromarray(DEEP[..., 0]), kind))
    np.testing.assert_array_equal(pixels, np.dstack([DEEP[..., 0] >> 8] * 3))


def test_values_that_are_scaled_up_may_be_rounded_otherwise_than_in_pillow():
    masks = struct.pack("<III", 0xF800, 0x7E0, 0x1F)
    for encoded in [
        bmp(16, padded(DEEP[..., 0])),
        bmp(16, padded(DEEP[..., 0]), compression=3, table=masks),
        netpbm(6, 100, RGB % 101),
        netpbm(6, 1000, DEEP % 1001),
    ]:
        assert np.abs(Transform()(encoded).astype(int) - pillow(encoded)).max() <= 1


@pytest.mark.parametrize(
    ("encoded", "cause"),
    [
        (encode(SCENE.convert("F"), "TIFF"), "float32 values"),
        (encode(SCENE.convert("I"), "TIFF"), "int32 values"),
        (encode(SCENE.convert("LAB"), "TIFF"), "CIELab"),
        (encode(SCENE.convert("YCbCr"), "TIFF"), "YCbCr colour without JPEG"),
        (encode(MODES["CMYK"], "TIFF", compression="jpeg"), "JPEG compression of anything but"),
        (encode(MODES["1"], "TIFF", compression="group3"), "Fax3"),
        (encode(MODES["1"], "TIFF", tiffinfo={266: 2}), "FillOrder 2"),
        (tiff(np.zeros((4, 4, 5), "u1"), photometric="minisblack", planarconfig=1), "5 channels"),
        (encode(SCENE, "TGA"), "not a JPEG, PNG, WebP, GIF, TIFF, BMP or PPM image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_decoded_is_refused_by_name(encoded, cause):
    with pytest.raises(sb.InvalidDataError, match=cause):
        Transform()(encoded)


@pytest.mark.parametrize("form", VARIANTS)
def test_every_variant_heeds_the_limit_and_survives_damage(form):
    good = VARIANTS[form]
    with pytest.raises(ValueError, match="past the limit of 3014"):
        Transform(max_pixels=67 * 45 - 1)(good)
    decode = Transform(max_pixels=10**5)
    whole = decode(good)
    rng = np.random.default_rng(0)
    for size in rng.integers(len(good) - 4, size=6):
        # The cut may have taken only a later frame, or tags that are not needed.
        with contextlib.suppress(sb.InvalidDataError):
            np.testing.assert_array_equal(decode(good[:size]), whole)
    for _ in range(25):
        bad = bytearray(good)
        # Headers lie at the start, and a TIFF's tags may lie at the end.
        bad[rng.integers(-150, 150)] = rng.choice([0, 1, 255, rng.integers(256)])
        with contextlib.suppress(sb.InvalidDataError):
            assert decode(bad).size <= 3 * 10**5


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@given(
    size=st.tuples(st.integers(1, 150), st.integers(1, 150)),
    crop=st.integers(16, 40),
    margin=st.integers(0, 9),
    is_noise=st.booleans(),
)
def test_resizing_stays_close_to_pillow(interpolation, size, crop, margin, is_noise):
    # Black and white noise is the hardest case for a filter that overshoots.
    noise = np.random.default_rng(0).choice([0, 255], (*size, 3)).astype("u1")
    encoded = encode(Image.fromarray(noise) if is_noise else scene(*size), "PNG")
    options = {"resize": crop + margin, "crop": crop, "interpolation": interpolation}
    assert mean_difference(Transform(**options)(encoded), pillow(encoded, **options)) < 0.5


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(500, 375), (333, 500), (343, 256)])
def test_imagenets_evaluation_crop(interpolation, size):
    encoded = encode(scene(*size), quality=90)
    options = {"resize": 256, "crop": 224, "interpolation": interpolation}
    assert mean_difference(Transform(**options)(encoded), pillow(encoded, **options)) < 0.25


def test_other_geometries_and_normalising():
    whole = pillow(JPEG)
    np.testing.assert_array_equal(Transform(crop=(20, 30))(JPEG), whole[12:32, 18:48])
    assert Transform(resize=30)(JPEG).shape == (30, 44, 3)
    assert Transform(resize=(9, 80))(JPEG).shape == (9, 80, 3)
    mean = np.float32([0.485, 0.456, 0.406])
    std = np.float32([0.229, 0.224, 0.225])
    expected = ((whole.astype("f4") / 255 - mean) / std).transpose(2, 0, 1)
    np.testing.assert_array_equal(Transform(normalize=True)(JPEG), expected, strict=True)
    np.testing.assert_array_equal(Transform(normalize=np.stack([mean, std]))(JPEG), expected)


def test_a_training_crop_is_a_part_of_the_image_and_half_are_flipped():
    # Red tells a pixel's column, and green its row.
    rows, columns = np.mgrid[:40, :40].astype("u1")
    ramp = encode(Image.fromarray(np.dstack([columns, rows, rows * 0])), "PNG")
    quarter = Transform(crop=20, train=True, scale=(0.25, 0.25), ratio=(1, 1))
    corners = set()
    flips = 0
    for seed in range(200):
        pixels = quarter(ramp, seed)
        is_flipped = pixels[0, 0, 0] > pixels[0, -1, 0]
        pixels = pixels[:, ::-1] if is_flipped else pixels
        left, top = pixels[0, 0, :2]
        np.testing.assert_array_equal(pixels, pillow(ramp)[top : top + 20, left : left + 20])
        corners.add((left, top))
        flips += is_flipped
    assert 75 < flips < 125
    assert {left for left, _ in corners} == {top for _, top in corners} == set(range(21))


@pytest.mark.parametrize("form", ["4:2:0", "progressive", "PNG RGB", "WebP", "lossless WebP"])
def test_a_cut_image_is_never_filled_in_and_damage_never_crashes(form):
    good = FORMS[form]
    rng = np.random.default_rng(0)
    # What follows a PNG's pixels does not matter.
    for size in np.linspace(0, len(good) - (30 if "PNG" in form else 1), 60, dtype=int):
        with pytest.raises(sb.InvalidDataError):
            Transform()(good[:size])
    for _ in range(60):
        bad = bytearray(good)
        bad[rng.integers(min(len(bad), 700))] = rng.choice([0, 1, 255, rng.integers(256)])
        try:
            assert Transform(resize=(4, 4), max_pixels=10**5)(bad).shape == (4, 4, 3)
        except sb.InvalidDataError:
            continue


@pytest.mark.parametrize("form", ["4:2:0", "progressive", "grey"])
def test_a_cut_jpeg_that_was_given_an_end_marker(form):
    good = FORMS[form]
    with pytest.raises(sb.InvalidDataError):
        Transform()(good[: len(good) * 3 // 4] + b"\xff\xd9")


def test_an_image_past_the_limit_is_refused_from_its_header():
    at = JPEG.index(b"\xff\xc0") + 5
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + FORMS["PNG RGB"][24:29]
    for huge in [
        JPEG[:at] + struct.pack(">HH", 60000, 60000) + JPEG[at + 4 :],
        FORMS["PNG RGB"][:12] + header + struct.pack(">I", zlib.crc32(header)),
    ]:
        with pytest.raises(
            ValueError, match="60000 wide and 60000 high, past the limit of 134217728"
        ):
            Transform()(huge + FORMS["PNG RGB"][33:])
    with pytest.raises(ValueError, match="past the limit of 3014"):
        Transform(max_pixels=67 * 45 - 1)(FORMS["WebP"])
    with pytest.raises(ValueError, match="the resized image is"):
        Transform(resize=2000)(encode(scene(300, 1), "PNG"))
