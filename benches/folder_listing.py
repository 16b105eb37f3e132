"""Opening a folder of images, beside torchvision's `ImageFolder` and in its environment."""

import os
import subprocess
import sys
import time
import zlib
from pathlib import Path

import sourcebook as sb
from comparison import compare, print_header

ROOT = Path(__file__).resolve().parent.parent
SHAPES = [(1000, 200, 5), (2, 100_000, 5), (20_000, 10, 5), (1000, 2000, None)]
"""The classes, the images in each, and the target."""


def write_folder(folder: Path, classes: int, images: int) -> None:
    """Neither side opens a file, so the images of a class are links to one empty file."""
    for label in range(classes):
        name = f"n{label:08}"
        (folder / name).mkdir(parents=True)
        for number in range(images):
            path = f"{folder}/{name}/{name}_{number}.JPEG"
            # File systems limit the links to one file.
            if number % 10_000 == 0:
                original = path
                Path(path).touch()
            else:
                os.link(original, path)


def checksum(keys: list[str], labels: list[int]) -> int:
    return zlib.crc32(repr((keys, labels)).encode())


def measure(folder: Path, name: str, target: int | None) -> None:
    from torchvision.datasets import ImageFolder

    def peer() -> tuple[float, int]:
        start = time.perf_counter()
        images = ImageFolder(folder)
        seconds = time.perf_counter() - start
        keys = [path.removeprefix(f"{folder}/") for path, _ in images.samples]
        return seconds, checksum(keys, images.targets)

    def ours() -> tuple[float, int]:
        start = time.perf_counter()
        images = sb.open(folder)
        labels = images.targets
        seconds = time.perf_counter() - start
        return seconds, checksum(images.to_arrow(columns="key")["key"].to_pylist(), labels.tolist())

    compare(name, "torchvision's `ImageFolder`", peer, ours, target, rounds=5)


def measure_folder_listing(scratch: Path) -> None:
    python = subprocess.check_output([ROOT / "benches" / "torchvision-env"], text=True).strip()
    environment = os.environ | {"PYTHONPATH": str(Path(sb.__file__).parent.parent)}
    subprocess.run([python, __file__, scratch], env=environment, check=True)


def main(scratch: Path) -> None:
    print_header("Folders of images")
    for classes, images, target in SHAPES:
        folder = scratch / f"{classes}-classes-of-{images}"
        write_folder(folder, classes, images)
        measure(folder, f"List {classes * images:,} images in {classes:,} classes", target)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
