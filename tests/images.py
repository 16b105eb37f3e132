"""Tars and images for the tests of image archives, and Pillow's way to torchvision's pixels."""

import io
import os
import tarfile
from pathlib import Path

import numpy as np
from PIL import Image


def tar_bytes(members, **options):
    """`members` is a mapping, or pairs where a name repeats. Text makes a hard link to it."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", **options) as tar:
        for name, content in members.items() if isinstance(members, dict) else members:
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type = tarfile.LNKTYPE
                member.linkname = content
                content = b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else tar_bytes(content))


def shard(labels, prefix="s"):
    """Members of a WebDataset shard, whose images are their own keys."""
    members = {}
    for number, label in enumerate(labels):
        key = f"{prefix}{number}"
        members |= {f"{key}.jpg": key.encode(), f"{key}.cls": str(label).encode()}
    return members


def wipe(path):
    """Zeroes a tar but keeps its size and time, so that only a new scan would notice."""
    before = Path(path).stat()
    Path(path).write_bytes(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def cached_indexes():
    files = Path(os.environ["SOURCEBOOK_CACHE_DIR"]).rglob("*.data")
    return [file for file in files if file.read_bytes().startswith(b"SBTARIDX")]


def scene(width, height, seed=0):
    """Smooth colours, with noise and hard edges."""
    rng = np.random.default_rng(seed)
    smooth = Image.fromarray(rng.integers(0, 256, (4, 5, 3), "u1")).resize((width, height))
    pixels = np.asarray(smooth) + rng.normal(0, 12, (height, width, 3))
    pixels[height // 3 : height // 2, width // 4 : width // 2] = rng.choice([0, 255], 3)
    return Image.fromarray(pixels.clip(0, 255).astype("u1"))


def encode(image, kind="JPEG", **options):
    encoded = io.BytesIO()
    image.save(encoded, kind, **options)
    return encoded.getvalue()


def plain(shade):
    """A grey PNG of 8 by 8 pixels."""
    return encode(Image.new("L", (8, 8), shade), "PNG")


def pillow(encoded, resize=None, crop=None, interpolation="bilinear"):
    image = Image.open(io.BytesIO(encoded)).convert("RGB")
    if resize:
        size = [int(resize * side / min(image.size)) for side in image.size]
        image = image.resize(size, Image.Resampling[interpolation.upper()])
    if crop:
        left, top = (round((side - crop) / 2) for side in image.size)
        image = image.crop((left, top, left + crop, top + crop))
    return np.asarray(image)


def mean_difference(found, expected):
    assert found.shape == expected.shape
    return np.abs(found.astype(float) - expected).mean()
