"""`batches` beside a `DataLoader` over torchvision, webdataset and h5py.

It runs in the environment that `benches/torchvision-env` makes.
"""

import io
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
import webdataset
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import datasets, transforms
from torchvision.transforms import functional

import sourcebook as sb
from comparison import Measure, compare, print_header
from loader_data import PHOTOGRAPHS, write_folder, write_group, write_parquet, write_shards

BATCH = 64
SIDE = 224
ROUNDS = 5
WORKERS = sb.threads()
NORMALIZE = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225], inplace=True)
TRAIN: dict[str, Any] = {"crop": SIDE, "train": True, "normalize": True, "shuffle": True}
VALIDATE: dict[str, Any] = {"resize": 256, "crop": SIDE, "normalize": True}

PEAKS = """
import sys, sourcebook as sb
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
batches = eval(sys.argv[1])
total = len(batches)
print(*[peak() for n, _ in enumerate(batches, 1) if n in (total // 4, total // 2, total)])
"""


def in_workers(dataset: Any, batch_size: int = BATCH, **options: Any) -> Any:
    return DataLoader(dataset, batch_size, num_workers=WORKERS, persistent_workers=True, **options)


def compare_epochs(
    name: str,
    peer_name: str,
    peer: Iterable[Any],
    ours: sb.Batches,
    checksum: Callable[[Any], int],
    target: float | None,
) -> None:
    """The checksums of the batches must add up to the same, whatever their order."""

    def epoch(batches: Iterable[Any]) -> Measure:
        def run() -> tuple[float, int]:
            start = time.perf_counter()
            total = sum(map(checksum, batches))
            return time.perf_counter() - start, total

        return run

    ours.set_epoch(0)
    compare(name, f"{peer_name}, {WORKERS} workers", epoch(peer), epoch(ours), target, ROUNDS)


def require_close(name: str, theirs: Any, own: Any, limit: float) -> None:
    """Random crops differ between the two sides, so the pixels are compared on centre crops."""
    if np.abs(np.asarray(theirs, float) - own).mean() > limit:
        raise SystemExit(f"{name}: the pixels differ from the peer's")


def pipeline(is_training: bool) -> Any:
    random = [transforms.RandomResizedCrop(SIDE), transforms.RandomHorizontalFlip()]
    centred = [transforms.Resize(256), transforms.CenterCrop(SIDE)]
    return transforms.Compose(
        [*(random if is_training else centred), transforms.ToTensor(), NORMALIZE]
    )


def measure_folder(folder: Path) -> None:
    write_folder(folder)
    source = sb.open(folder)
    theirs = datasets.ImageFolder(folder, pipeline(False))[0][0]
    require_close("The folder", theirs, next(source.batches(1, **VALIDATE))[0], 0.01)
    compare_epochs(
        f"A folder of {PHOTOGRAPHS:,} JPEGs, training crop to {SIDE}, normalised",
        "torchvision's `ImageFolder`",
        in_workers(datasets.ImageFolder(folder, pipeline(True)), shuffle=True),
        source.batches(BATCH, **TRAIN),
        lambda batch: int(batch[1].sum()) + len(batch[0]),
        3,
    )


def opened(encoded: bytes) -> Image.Image:
    return Image.open(io.BytesIO(encoded))


def rgb(encoded: bytes) -> Image.Image:
    image = opened(encoded)
    return image if image.mode == "RGB" else image.convert("RGB")


def with_caption(transform: Any, sample: dict[str, bytes]) -> dict[str, Any]:
    return {"image": transform(rgb(sample["jpg"])), "txt": sample["txt"].decode()}


def with_mask(sample: dict[str, bytes]) -> dict[str, Any]:
    image = rgb(sample["jpg"])
    box = transforms.RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3))
    nearest = transforms.InterpolationMode.NEAREST
    image = functional.resized_crop(image, *box, (SIDE, SIDE))
    mask = functional.resized_crop(opened(sample["mask.png"]), *box, (SIDE, SIDE), nearest)
    if torch.rand(()) < 0.5:
        image = functional.hflip(image)
        mask = functional.hflip(mask)
    return {"image": NORMALIZE(functional.to_tensor(image)), "mask.png": np.array(mask)}


def stream(folder: Path, decode: Callable[[Any], Any]) -> Any:
    tars = sorted(map(str, folder.glob("*.tar")))
    return in_workers(webdataset.WebDataset(tars, shardshuffle=len(tars)).shuffle(256).map(decode))


def measure_shards(folder: Path) -> None:
    write_shards(folder / "captions", "txt")
    source = sb.open(folder / "captions")
    own = next(source.batches(1, columns=["image", "txt"], **VALIDATE))["image"]
    require_close("Captions", pipeline(False)(rgb(source[0][0])), own, 0.01)
    compare_epochs(
        f"Shards of {PHOTOGRAPHS:,} JPEGs with captions, the same crop",
        "`webdataset` with Pillow",
        stream(folder / "captions", partial(with_caption, pipeline(True))),
        source.batches(BATCH, columns=["image", "txt"], **TRAIN),
        lambda batch: sum(map(hash, batch["txt"])) + len(batch["image"]),
        3,
    )

    write_shards(folder / "masks", "mask.png")
    source = sb.open(folder / "masks", image="jpg")
    options: dict[str, Any] = {"columns": ["image", "mask.png"], "masks": "mask.png"}
    encoded = next(source.batches(1, columns="mask.png", images=[]))["mask.png"][0]
    theirs = opened(encoded).resize((SIDE, SIDE), Image.Resampling.NEAREST)
    own = next(source.batches(1, **options, resize=(SIDE, SIDE)))["mask.png"]
    require_close("Masks", theirs, own, 0)
    compare_epochs(
        f"Shards of {PHOTOGRAPHS:,} JPEGs with masks, the same crop",
        "`webdataset` with Pillow",
        stream(folder / "masks", with_mask),
        source.batches(BATCH, **options, **TRAIN),
        lambda batch: len(batch["image"]) + len(batch["mask.png"]),
        2,
    )


class Hdf5Dataset:
    """Each worker opens the file once, keeps the labels in memory, and stacks whole batches."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.images: Any = None
        with h5py.File(path) as file:
            self.labels = file["train/labels"][:]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, rows: list[int]) -> dict[str, Any]:
        if self.images is None:
            self.images = h5py.File(self.path)["train/images"]
        # h5py's own selection of a list of rows is slower than this loop.
        return {"images": np.stack([self.images[row] for row in rows]), "labels": self.labels[rows]}


def measure_group(path: Path, count: int, side: int) -> None:
    def checksum(batch: dict[str, Any]) -> int:
        centres = np.asarray(batch["images"])[:, side // 2].sum(axis=(1, 2), dtype=int)
        return int(centres @ (np.asarray(batch["labels"]) + 1))

    write_group(path, count, side)
    compare_epochs(
        f"Shuffled batches of 256 from a gzip HDF5 group of {count:,} images of {side}x{side}",
        "h5py",
        in_workers(
            Hdf5Dataset(path), 256, shuffle=True, collate_fn=torch.utils.data.default_convert
        ),
        sb.open(path, key="train").batches(256, shuffle=True),
        checksum,
        3,
    )


def measure_memory(folder: Path) -> None:
    write_parquet(folder / "images.parquet")
    repeated = f"rows=list(range({PHOTOGRAPHS})) * 5"
    cases = {
        "The folder, five times over": ("folder", "", f"64, {repeated}, **{TRAIN}"),
        "The HDF5 group of 32x32": ("32.h5", ", key='train'", "256, shuffle=True"),
        "1 GiB of Parquet in row groups of 100": ("images.parquet", "", "64, shuffle=True"),
    }
    print("\n| Peak memory of a shuffled epoch | At a quarter | At half | At the end |")
    print("|---|---|---|---|")
    for name, (path, arguments, options) in cases.items():
        batches = f"sb.open({str(folder / path)!r}{arguments}).batches({options})"
        peaks = subprocess.check_output([sys.executable, "-c", PEAKS, batches], text=True).split()
        print(f"| {name} | {' MiB | '.join(peaks)} MiB |", flush=True)


def main(folder: Path, parts: list[str]) -> None:
    os.environ["SOURCEBOOK_CACHE_DIR"] = str(folder / "cache")
    print_header("An epoch of batches")
    if "folder" in parts:
        measure_folder(folder / "folder")
    if "shards" in parts:
        measure_shards(folder)
    if "hdf5" in parts:
        for count, side in [(50_000, 32), (20_000, 64), (2_048, 224)]:
            measure_group(folder / f"{side}.h5", count, side)
    if "memory" in parts:
        measure_memory(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["folder", "shards", "hdf5", "memory"])
