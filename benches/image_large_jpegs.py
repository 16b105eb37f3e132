"""Batches of camera-sized JPEGs, beside Pillow with and without its `draft`."""

import io
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import sourcebook as sb
from comparison import compare, print_header
from image_archives import Batch, measure
from image_data import photograph, write_tar

COUNT = 32
BATCH = 8
SIDE = 224
RESIZED = 256
# The quality of each set, and whether it is progressive, in which case no row can be left out.
KINDS = [(75, False), (92, False), (75, True)]


def large_photograph(quality: int, progressive: bool) -> bytes:
    """12 megapixels: a mosaic of small photographs, so that it has detail down to the pixel."""
    tiles = [Image.open(io.BytesIO(photograph(100))).resize((500, 375)) for _ in range(4)]
    image = Image.new("RGB", (4000, 3000))
    for at in range(64):
        image.paste(tiles[(at + at // 8) % 4], (at % 8 * 500, at // 8 * 375))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality, progressive=progressive)
    return encoded.getvalue()


def with_pillow(encoded: bytes, draft: bool) -> NDArray[np.uint8]:
    image = Image.open(io.BytesIO(encoded))
    width, height = (int(RESIZED * side / min(image.size)) for side in image.size)
    if draft:
        image.draft("RGB", (width, height))
    left = round((width - SIDE) / 2)
    top = round((height - SIDE) / 2)
    resized = image.resize((width, height), Image.Resampling.BILINEAR)
    return np.array(resized.crop((left, top, left + SIDE, top + SIDE)))


def pillow_batches(encoded: bytes, draft: bool) -> Iterator[Batch]:
    with ThreadPoolExecutor(sb.threads()) as pool:
        images = pool.map(partial(with_pillow, draft=draft), [encoded] * COUNT)
        for _ in range(COUNT // BATCH):
            yield np.stack([next(images) for _ in range(BATCH)]), None


def count_images(batches: Any) -> int:
    return sum(len(pixels) for pixels, _ in batches())


def measure_large_jpegs(folder: Path, rounds: int = 3) -> None:
    print_header("Large JPEGs")
    for number, (quality, progressive) in enumerate(KINDS):
        encoded = large_photograph(quality, progressive)
        path = folder / f"large-{number}.tar"
        write_tar(path, ((f"photo/{at}.jpg", encoded) for at in range(COUNT)))
        kind = "progressive " * progressive + f"JPEGs of 12 megapixels and {len(encoded) >> 10} KiB"
        for draft in (False, True):
            peer = partial(pillow_batches, encoded, draft)
            ours = partial(sb.open(path).batches, BATCH, resize=RESIZED, crop=SIDE, draft=draft)
            difference = np.abs(with_pillow(encoded, draft) - next(ours())[0][0].astype(int)).mean()
            if difference > 0.5:
                raise SystemExit(f"{kind}: the pixels differ from those of Pillow")
            compare(
                f"Decode {COUNT} {kind}{', `draft`' * draft}; mean difference {difference:.2f}",
                f"Pillow{' with `draft`' * draft} on {sb.threads()} threads",
                measure(partial(count_images, peer), int),
                measure(partial(count_images, ours), int),
                None,
                rounds,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measure_large_jpegs(Path(name), *map(int, sys.argv[1:]))
