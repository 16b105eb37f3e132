"""Images in the variants of GIF, TIFF, BMP and Netpbm, as Pillow and tifffile write them."""

import io
import struct

import numpy as np
import tifffile
from PIL import Image

from images import encode, scene

SCENE = scene(67, 45)
RGB = np.asarray(SCENE)
RGBA = np.dstack([RGB, np.asarray(scene(67, 45, seed=1))[..., 0]])
DEEP = np.random.default_rng(0).integers(0, 65536, (45, 67, 3), "u2")
MODES = {mode: SCENE.convert(mode) for mode in ["RGB", "L", "LA", "P", "1"]} | {
    "RGBA": Image.fromarray(RGBA),
    "CMYK": Image.frombytes("CMYK", SCENE.size, RGBA.tobytes()),
}
FEW_COLOURS = SCENE.quantize(16)


def tiff(values, **options):
    encoded = io.BytesIO()
    tifffile.imwrite(encoded, values, **options)
    return encoded.getvalue()


def bmp(bits, pixels, *, compression=0, table=b"", height=45):
    """`table` is the palette, or the masks of the channels."""
    header = struct.pack("<IiiHHII16x", 40, 67, height, 1, bits, compression, len(pixels))
    start = 54 + len(table)
    return b"BM" + struct.pack("<III", start + len(pixels), 0, start) + header + table + pixels


def padded(rows):
    return b"".join(row.tobytes().ljust(-(-row.nbytes // 4) * 4, b"\0") for row in rows)


def paletted_bmps():
    indices = np.asarray(FEW_COLOURS)
    palette = np.random.default_rng(0).bytes(1024)
    even = np.pad(indices, [(0, 0), (0, 1)])
    runs = b"".join(b"".join(bytes([1, index]) for index in row) + b"\0\0" for row in indices)
    return {
        "BMP of 4 bits": bmp(4, padded(even[:, ::2] << 4 | even[:, 1::2]), table=palette[:64]),
        "BMP with runs": bmp(8, runs + b"\0\1", compression=1, table=palette),
    }


def with_larger_screen(gif):
    return gif[:6] + struct.pack("<HH", 80, 50) + gif[10:]


def netpbm(kind, greatest, values):
    header = b"P%d\n# a comment\n67 45\n%d\n" % (kind, greatest)
    if kind in (2, 3):
        return header + " ".join(map(str, values.flat)).encode() + b"\n"
    return header + values.astype(">u2" if greatest > 255 else "u1").tobytes()


TIFF_COMPRESSIONS = ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"]
VARIANTS = {
    **{f"GIF {mode}": encode(MODES[mode], "GIF") for mode in ["P", "L", "1", "RGBA"]},
    "GIF not interlaced": encode(SCENE, "GIF", interlace=False),
    "GIF animated": encode(SCENE, "GIF", save_all=True, append_images=[scene(67, 45, seed=2)]),
    "GIF with a small frame": with_larger_screen(encode(FEW_COLOURS, "GIF", transparency=3)),
    **{f"BMP {mode}": encode(MODES[mode], "BMP") for mode in ["RGB", "RGBA", "L", "P", "1"]},
    "BMP with a short palette": encode(FEW_COLOURS, "BMP"),
    "BMP from the top": bmp(24, padded(RGB), height=-45),
    **paletted_bmps(),
    **{f"PPM {mode}": encode(MODES[mode], "PPM") for mode in ["RGB", "L", "1"]},
    "PPM as text": netpbm(3, 255, RGB),
    "PGM as text": netpbm(2, 255, RGB[..., 0]),
    "PPM up to 31": netpbm(6, 31, RGB >> 3),
    "PPM of 16 bits": netpbm(6, 65535, DEEP),
    **{f"PNG of {n} bits": encode(SCENE.quantize(2**n), "PNG", bits=n) for n in [1, 2, 4]},
    **{
        f"TIFF {mode} {compression}": encode(image, "TIFF", compression=compression)
        for mode, image in MODES.items()
        for compression in TIFF_COMPRESSIONS
    },
    "TIFF group 4": encode(MODES["1"], "TIFF", compression="group4"),
    **{
        f"TIFF JPEG {mode}": encode(SCENE.convert(mode), "TIFF", compression="jpeg", strip_size=999)
        for mode in ["RGB", "L", "YCbCr"]
    },
    **{f"TIFF orientation {n}": encode(SCENE, "TIFF", tiffinfo={274: n}) for n in range(2, 9)},
    "TIFF of two pages": encode(SCENE, "TIFF", save_all=True, append_images=[scene(9, 9)]),
    "TIFF big": encode(MODES["P"], "TIFF", big_tiff=True),
    "TIFF tiled": tiff(RGB, tile=(16, 32), compression="zlib", predictor=True),
    "TIFF planar": tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
    "TIFF big-endian": tiff(DEEP, photometric="rgb", byteorder=">"),
    "TIFF white is zero": tiff(RGB[..., 0], photometric="miniswhite"),
    "TIFF bilevel white is zero": tiff(RGB[..., 0] > 99, photometric="miniswhite"),
    "TIFF premultiplied": tiff(RGBA, extrasamples=["assocalpha"]),
    "TIFF with a fourth band": tiff(
        RGBA, extrasamples=["unspecified"], compression="zlib", predictor=True
    ),
}
