"""`batches` beside the loaders of PyTorch and webdataset. It runs in torchvision's environment."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import webdataset
from torch.utils.data import DataLoader

import sourcebook as sb
from image_archives import BATCH, compare_epochs, describe, scan, tars_of, with_pillow


class TarDataset:
    """As fast as Python reads a tar: one positioned read a sample."""

    def __init__(self, path: Path) -> None:
        files = [os.open(tar, os.O_RDONLY) for tar in tars_of(path)]
        self.samples = [
            (files[label], member.size, member.offset_data, label)
            for label, members in enumerate(scan(path))
            for member in members
        ]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, row: int) -> tuple[Any, int]:
        file, size, offset, label = self.samples[row]
        return with_pillow(os.pread(file, size, offset)), label


def main(folder: Path) -> None:
    workers = sb.threads()
    classes = folder / "classes"
    shards = folder / "shards"
    stream = webdataset.WebDataset([str(tar) for tar in tars_of(shards)], shardshuffle=False)
    stream = stream.to_tuple("jpg", "cls").map_tuple(with_pillow, int)
    peers: list[tuple[str, Any, Path]] = [
        ("`DataLoader` with Pillow", TarDataset(classes), classes),
        ("`webdataset` with Pillow", stream, shards),
    ]
    for name, dataset, path in peers:
        loader = DataLoader(dataset, BATCH, num_workers=workers, persistent_workers=True)
        ours = partial(sb.open(path).batches, BATCH, resize=256, crop=224)
        title = f"Decode 2,048 {describe(path)} in {path.name}"
        compare_epochs(title, f"{name}, {workers} workers", loader.__iter__, ours, None)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
