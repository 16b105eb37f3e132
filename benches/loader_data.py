"""Data sets for the benchmarks of the loader."""

import io
from functools import cache
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from image_data import RNG, photograph, write_tar

PHOTOGRAPHS = 2048
CLASSES = 8


@cache
def distinct_photographs() -> list[bytes]:
    return [photograph(90) for _ in range(64)]


def write_folder(folder: Path) -> None:
    for number in range(PHOTOGRAPHS):
        path = folder / f"class{number % CLASSES}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(distinct_photographs()[number // CLASSES % 64])


@cache
def mask_for(encoded: bytes) -> bytes:
    """A palette image of regions, as Pascal VOC has."""
    size = Image.open(io.BytesIO(encoded)).size
    smooth = Image.fromarray(RNG.integers(0, 256, (5, 6), "u1")).resize(size)
    mask = Image.fromarray(np.asarray(smooth) // 48)
    mask.putpalette(RNG.bytes(768))
    file = io.BytesIO()
    mask.save(file, "PNG")
    return file.getvalue()


def write_shards(folder: Path, field: str) -> None:
    """`field` is `txt` or `mask.png`."""
    for shard in range(8):
        members = []
        for number in range(shard, PHOTOGRAPHS, 8):
            image = distinct_photographs()[number // 8 % 64]
            other = b"photograph number %d" % number if field == "txt" else mask_for(image)
            members += [(f"{number:05}.jpg", image), (f"{number:05}.{field}", other)]
        write_tar(folder / f"{shard:05}.tar", members)


def write_group(path: Path, count: int, side: int) -> None:
    """Photographs with one in each chunk, and their labels in the chunks that h5py chooses."""
    images = (Image.open(io.BytesIO(it)).resize((side, side)) for it in distinct_photographs())
    with h5py.File(path, "w") as file:
        options = {"chunks": (1, side, side, 3), "compression": "gzip"}
        distinct = file.create_dataset("distinct", data=np.array(list(images)), **options)
        chunks = [distinct.id.read_direct_chunk((row, 0, 0, 0))[1] for row in range(len(distinct))]
        stored = file.create_dataset("train/images", (count, side, side, 3), "u1", **options)
        for row in range(count):
            stored.id.write_direct_chunk((row, 0, 0, 0), chunks[RNG.integers(len(chunks))])
        file.create_dataset("train/labels", data=RNG.integers(1000, size=count), compression="gzip")


def write_parquet(path: Path) -> None:
    group = pa.table({"content": [RNG.bytes(100_000) for _ in range(100)]})
    with pq.ParquetWriter(path, group.schema, use_dictionary=False) as writer:
        for _ in range(107):
            writer.write_table(group)
