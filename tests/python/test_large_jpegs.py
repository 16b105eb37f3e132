"""JPEGs that are decoded only down to the crop's last row, or at a reduced scale."""

import io

import numpy as np
import pytest
from PIL import Image

import sourcebook as sb
from images import encode, mean_difference, pillow, scene
from sourcebook.vision import Transform

SCENE = scene(331, 403)
JPEG = encode(SCENE)
FORMS = {
    "4:2:0": JPEG,
    "4:2:2": encode(SCENE, subsampling="4:2:2"),
    "4:4:4 with restarts": encode(SCENE, subsampling="4:4:4", restart_marker_blocks=5),
    "progressive": encode(SCENE, progressive=True),
    "stored as RGB": encode(SCENE, keep_rgb=True),
    "grey": encode(SCENE.convert("L")),
    "CMYK": encode(SCENE.convert("CMYK")),
}


@pytest.mark.parametrize("form", FORMS)
def test_leaving_out_the_rows_below_the_crop_changes_no_pixel(form):
    # A bitmap is always decoded whole.
    whole = encode(Image.fromarray(pillow(FORMS[form])), "BMP")
    for seed, options in enumerate(
        [
            {"crop": (1, 9)},
            {"resize": 100, "crop": 8, "interpolation": "bicubic"},
            {"resize": 900, "crop": 16},
            {"crop": 48, "train": True, "scale": (0.05, 0.1)},
        ]
    ):
        transform = Transform(**options, draft=True)
        np.testing.assert_array_equal(transform(FORMS[form], seed), transform(whole, seed))


def test_a_cut_file_is_an_error_wherever_the_crop_lies():
    for cut in [JPEG[: len(JPEG) * 9 // 10], JPEG[: len(JPEG) // 4] + b"\xff\xd9"]:
        with pytest.raises(sb.InvalidDataError):
            Transform(crop=8, draft=True)(cut)


def test_only_a_draft_misses_damage_that_shows_below_the_crop():
    short = JPEG[: len(JPEG) * 9 // 10] + b"\xff\xd9"
    np.testing.assert_array_equal(Transform(crop=8, draft=True)(short), Transform(crop=8)(JPEG))
    holed = JPEG[: len(JPEG) // 4] + JPEG[len(JPEG) // 2 :]
    for damaged in [short, holed]:
        with pytest.raises(sb.InvalidDataError):
            Transform(crop=8)(damaged)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("side", [32, 64])
def test_a_draft_is_close_to_pillows(form, side):
    image = Image.open(io.BytesIO(FORMS[form]))
    _, box = image.draft(None, (side, side))
    assert image.width < 331 / 3
    expected = image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR, box)
    pixels = Transform(resize=(side, side), draft=True)(FORMS[form])
    assert mean_difference(pixels, np.asarray(expected)) < 0.5


def test_a_draft_shows_the_same_part_of_the_image():
    # Red rises with the column, and green with the row, so that a shift would show.
    rows, columns = np.mgrid[:500, :500] // 2
    ramp = encode(Image.fromarray(np.dstack([columns, rows, rows * 0]).astype("u1")), quality=98)
    options = {"crop": 16, "train": True}
    for seed in range(6):
        exact = Transform(**options)(ramp, seed).astype(int)
        draft = Transform(**options, draft=True)(ramp, seed)
        assert np.abs((draft - exact).mean(axis=(0, 1))).max() < 0.75
        assert 0 < np.abs(draft - exact).max() <= 4


def test_a_draft_changes_nothing_unless_a_jpeg_shrinks_fourfold():
    for encoded, side in [(JPEG, 83), (encode(SCENE, "BMP"), 16)]:
        draft = Transform(resize=side, draft=True)(encoded)
        np.testing.assert_array_equal(draft, Transform(resize=side)(encoded))
    with pytest.raises(ValueError, match="331 wide and 403 high, past the limit"):
        Transform(resize=16, draft=True, max_pixels=10**5)(JPEG)
