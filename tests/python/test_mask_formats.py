"""A mask keeps the values that its file stores, in every format."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import sourcebook as sb
from image_formats import DEEP, MODES, SCENE, VARIANTS, tiff
from images import encode, save

GREY = DEEP[..., 0]
MASKS = {
    **{
        name: VARIANTS[name]
        for name in [
            *("GIF P", "GIF with a small frame", "BMP P", "BMP 1", "BMP of 4 bits"),
            *("BMP with runs", "BMP RGB", "PPM L", "PPM 1", "PNG of 1 bits", "PNG of 4 bits"),
            *("TIFF P tiff_lzw", "TIFF 1 raw", "TIFF group 4", "TIFF white is zero"),
            *("TIFF planar", "TIFF orientation 6"),
        ]
    },
    **{f"PNG {mode}": encode(MODES[mode], "PNG") for mode in ["1", "L", "LA", "RGB", "RGBA"]},
    **{f"16-bit {kind}": encode(Image.fromarray(GREY), kind) for kind in ["PNG", "PPM", "TIFF"]},
    "big-endian TIFF": tiff(GREY, byteorder=">"),
    "int32 TIFF": encode(Image.fromarray(GREY.astype("i4") - 9), "TIFF"),
    "float TIFF": encode(Image.fromarray(GREY.astype("f4") / 7), "TIFF", compression="tiff_lzw"),
    "grey JPEG": encode(MODES["L"]),
}


def as_mask(encoded, size):
    image = encode(SCENE.resize(size))
    save("s.tar", {"0.jpg": image, "0.mask": encoded, "0.cls": b"0"})
    source = sb.open("s.tar")
    return next(source.batches(1, columns=["image", "mask"], masks=["mask"]))["mask"][0]


@pytest.mark.parametrize("form", MASKS)
def test_a_mask_has_the_values_of_pillows_array(form):
    image = Image.open(io.BytesIO(MASKS[form]))
    np.testing.assert_array_equal(as_mask(MASKS[form], image.size), np.array(image))


def test_grey_of_few_bits_is_scaled_for_an_image_and_not_for_a_mask():
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = b"IHDR" + struct.pack(">IIBBBBB", 4, 1, 2, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes([0, 0b00011011]))
    encoded = b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")
    assert as_mask(encoded, (4, 1)).tolist() == [[0, 1, 2, 3]]
    assert sb.vision.Transform()(encoded)[..., 0].tolist() == [[0, 85, 170, 255]]
