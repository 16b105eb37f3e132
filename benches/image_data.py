"""Tars for the benchmarks of image archives."""

import io
import tarfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

RNG = np.random.default_rng(0)


def write_tar(path: Path, members: Iterable[tuple[str, bytes]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as tar:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def write_small_members(folder: Path) -> None:
    """100,000 members of 4 to 12 KiB: in `classes/`, and again in `folders.tar`."""
    noise = RNG.bytes(1 << 20)
    sizes = RNG.integers(4 << 10, 12 << 10, (100, 1000))
    # ImageNet's members are not stored in order either.
    numbers = RNG.permutation(1000)

    def members(label: int, prefix: str = "") -> Iterable[tuple[str, bytes]]:
        for number, size in zip(numbers, sizes[label], strict=True):
            yield f"{prefix}n{label:08}_{number}.JPEG", noise[label * number :][:size]

    for label in range(100):
        write_tar(folder / "classes" / f"n{label:08}.tar", members(label))
    write_tar(folder / "folders.tar", (it for n in range(100) for it in members(n, f"n{n:08}/")))


def photograph(quality: int) -> bytes:
    """About 500x375, with a photograph's spectrum: the amplitude falls as the frequency rises."""
    height, width = (375, 500) if RNG.random() < 0.75 else (500, 375)
    height = height + int(RNG.integers(-20, 21))
    width = width + int(RNG.integers(-20, 21))
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)) + 0.003

    def plane(slope: float, contrast: float) -> Image.Image:
        spectrum = np.fft.rfft2(RNG.normal(size=(height, width))) / frequency**slope
        values = np.fft.irfft2(spectrum, (height, width))
        return Image.fromarray((128 + values * contrast / values.std()).clip(0, 255).astype("u1"))

    encoded = io.BytesIO()
    image = Image.merge("YCbCr", [plane(1.35, 50), plane(1.6, 15), plane(1.6, 15)])
    image.save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()


def write_photographs(folder: Path, quality: int) -> None:
    """2,048 JPEGs, 64 of them different: in `classes/`, and again in `shards/`."""
    distinct = [photograph(quality) for _ in range(64)]
    for label in range(8):
        images = [(f"{label}-{n:03}", distinct[RNG.integers(64)]) for n in range(256)]
        write_tar(folder / "classes" / f"{label}.tar", ((f"{k}.jpg", it) for k, it in images))
        pairs = (((f"{k}.cls", b"%d" % label), (f"{k}.jpg", it)) for k, it in images)
        write_tar(folder / "shards" / f"{label}.tar", (it for pair in pairs for it in pair))


def write_many_classes(folder: Path, classes: int, members: int) -> None:
    """Tars whose members are empty but for the last, which holds its class."""
    folder.mkdir()
    headers = [tarfile.TarInfo(f"n00000000_{n * 7919 % 50021}.JPEG") for n in range(members)]
    headers[-1].size = 8
    blocks = b"".join(header.tobuf(tarfile.GNU_FORMAT) for header in headers)
    template = np.frombuffer(blocks, "u1").reshape(members, 512)
    sums = np.array([int(header[148:154].tobytes(), 8) for header in template])
    for label in range(classes):
        own = template.copy()
        digits = np.frombuffer(b"%08d" % label, "u1")
        own[:, 1:9] = digits
        checksums = sums + int(digits.sum()) - 8 * ord("0")
        own[:, 148:154] = (checksums[:, None] >> np.arange(15, -1, -3) & 7) + ord("0")
        (folder / f"n{label:08}.tar").write_bytes(
            own.tobytes() + digits.tobytes().ljust(1536, b"\0")
        )
