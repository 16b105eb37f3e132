"""Image archives, beside `tarfile`, a pickled index and Pillow."""

import io
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import sourcebook as sb
from comparison import Measure, compare, print_header
from image_data import write_many_classes, write_photographs, write_small_members

T = TypeVar("T")
Batch = tuple[Any, Any]
ROOT = Path(__file__).resolve().parent.parent
QUALITIES = [85, 97]
BATCH = 64

AT_SCALE = """
import resource, sys, time, sourcebook as sb
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
private = lambda: next(int(l.split()[1]) for l in open("/proc/self/status") if "RssAnon" in l)
before, start = private(), time.perf_counter()
images = sb.open(sys.argv[1])
print(time.perf_counter() - start, (private() - before) / 1024)
members = len(images) // 21_000
for label in range(21_000):
    rows = range(label * members, (label + 1) * members)
    assert images[rows[0]][1] == label
    assert label % 100 or (b"%08d" % label, label) in images.__getitems__(rows)
"""


def measure(work: Callable[[], T], checksum: Callable[[T], int]) -> Measure:
    def run() -> tuple[float, int]:
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, checksum(result)

    return run


def tars_of(path: Path) -> list[Path]:
    return sorted(path.glob("*.tar")) if path.is_dir() else [path]


def scan(path: Path) -> list[list[tarfile.TarInfo]]:
    def members(tar: Path) -> list[tarfile.TarInfo]:
        with tarfile.open(tar, "r:") as archive:
            return archive.getmembers()

    return [members(tar) for tar in tars_of(path)]


def of_names(names: Iterable[str]) -> int:
    return zlib.crc32(" ".join(sorted(names)).encode())


def of_members(tars: list[list[tarfile.TarInfo]]) -> int:
    return of_names(member.name for members in tars for member in members)


def of_source(source: sb.Source) -> int:
    return of_names(source.to_arrow(columns="key")["key"].to_pylist())


def measure_index(folder: Path) -> None:
    def afresh(path: Path) -> Measure:
        def run() -> tuple[float, int]:
            shutil.rmtree(os.environ["SOURCEBOOK_CACHE_DIR"], ignore_errors=True)
            return measure(partial(sb.open, path), of_source)()

        return run

    for name, path in {"100 tars": folder / "classes", "one tar": folder / "folders.tar"}.items():
        peer = measure(partial(scan, path), of_members)
        compare(f"Index 100,000 members in {name}", "`tarfile`", peer, afresh(path), 20, rounds=3)
    (pickled := folder / "index.pickle").write_bytes(pickle.dumps(scan(folder / "classes")))
    peer = measure(lambda: pickle.loads(pickled.read_bytes()), of_members)
    ours = measure(partial(sb.open, folder / "classes"), of_source)
    compare("Reopen the 100 tars", "Their `TarInfo`s, pickled", peer, ours, 20, rounds=5)


def measure_random_reads(name: str, path: Path) -> None:
    archives = [tarfile.TarFile(tar) for tar in tars_of(path)]
    samples = [(tar, member, label) for label, tar in enumerate(archives) for member in tar]
    source = sb.open(path, sample_order="archive")
    rows = np.random.default_rng(0).integers(len(samples), size=20_000).tolist()

    def with_tarfile(row: int) -> tuple[bytes, int]:
        tar, member, label = samples[row]
        file = tar.extractfile(member)
        return file.read() if file else b"", label

    places = [(tar.fileobj.fileno(), it.size, it.offset_data, n) for tar, it, n in samples]  # type: ignore[attr-defined]

    def with_pread(row: int) -> tuple[bytes, int]:
        file, size, offset, label = places[row]
        return os.pread(file, size, offset), label

    def timing(read: Callable[[int], tuple[bytes, int]]) -> Measure:
        checksum = sum(zlib.crc32(*read(row)) for row in rows[:1000])
        return measure(lambda: sum(len(read(row)[0]) for row in rows), lambda size: size + checksum)

    peer = timing(with_tarfile)
    ours = timing(source.__getitem__)
    name = f"20,000 random samples of {name}"
    compare(name, "`tarfile`, all open", peer, ours, 3, rounds=5)
    compare(name, "A bare `os.pread`", timing(with_pread), ours, None, rounds=5)


def with_pillow(encoded: bytes, interpolation: str = "bilinear") -> NDArray[np.uint8]:
    image: Image.Image = Image.open(io.BytesIO(encoded))
    image = image if image.mode == "RGB" else image.convert("RGB")
    width, height = (int(256 * side / min(image.size)) for side in image.size)
    left = round((width - 224) / 2)
    top = round((height - 224) / 2)
    resized = image.resize((width, height), Image.Resampling[interpolation.upper()])
    return np.array(resized.crop((left, top, left + 224, top + 224)))


def compare_epochs(
    name: str,
    peer_name: str,
    peer: Callable[[], Iterable[Batch]],
    ours: Callable[[], Iterable[Batch]],
    target: float | None,
) -> None:
    """The labels must be the same, and the first batch's pixels within a mean of 0.5."""
    theirs, own = (np.asarray(next(iter(side()))[0]) for side in (peer, ours))
    if (difference := np.abs(theirs.astype(float) - own).mean()) > 0.5:
        raise SystemExit(f"{name}: the pixels differ from those of {peer_name}")

    def epoch(batches: Callable[[], Iterable[Batch]]) -> Measure:
        return measure(lambda: sum(int(labels.sum()) + len(labels) for _, labels in batches()), int)

    compare(
        f"{name}; mean difference {difference:.2f}", peer_name, epoch(peer), epoch(ours), target, 3
    )


def measure_decoding(name: str, path: Path, interpolation: Any) -> None:
    source = sb.open(path)
    # The peer has the bytes in memory already.
    encoded = [source[row][0] for row in range(len(source))]
    labels = source.targets

    def peer() -> Iterator[Batch]:
        with ThreadPoolExecutor(sb.threads()) as pool:
            images = pool.map(partial(with_pillow, interpolation=interpolation), encoded)
            for start in range(0, len(encoded), BATCH):
                yield np.stack([next(images) for _ in range(BATCH)]), labels[start : start + BATCH]

    ours = partial(source.batches, BATCH, resize=256, crop=224, interpolation=interpolation)
    name = f"Decode 2,048 {name}, {interpolation}"
    compare_epochs(name, f"Pillow on {sb.threads()} threads", peer, ours, 2.5)


def describe(path: Path) -> str:
    source = sb.open(path)
    size = sum(len(source[row][0]) for row in range(len(source))) / len(source)
    return f"JPEGs of {size / 1024:.0f} KiB"


def measure_images(folder: Path) -> None:
    os.environ["SOURCEBOOK_CACHE_DIR"] = str(folder / "cache")
    write_small_members(folder)
    for quality in QUALITIES:
        write_photographs(folder / str(quality), quality)
    os.sync()

    print_header("Images")
    measure_index(folder)
    measure_random_reads("8 KiB", folder / "classes")
    for path in (folder / str(quality) / "classes" for quality in QUALITIES):
        measure_random_reads(describe(path), path)
        measure_decoding(describe(path), path, "bilinear")
    measure_decoding(describe(path), path, "bicubic")
    run_beside_torchvision("image_loaders.py", path.parent)


def run_beside_torchvision(script: str, folder: Path) -> None:
    """Runs a benchmark in the environment that has PyTorch, torchvision and webdataset."""
    python = subprocess.check_output([ROOT / "benches" / "torchvision-env"], text=True).strip()
    environment = os.environ | {"PYTHONPATH": str(Path(sb.__file__).parent.parent)}
    subprocess.run([python, ROOT / "benches" / script, folder], env=environment, check=True)


def measure_scale(folder: Path) -> None:
    """Each figure comes from a new process with 64 descriptors."""
    print("\n| In 21,000 tars | Index | Reopen | Private memory | A sample, less its name |")
    print("|---|---|---|---|---|")
    for members in [67, 667]:
        data = folder / "many"
        cache = folder / "many-cache"
        write_many_classes(data, 21_000, members)
        os.sync()
        os.environ["SOURCEBOOK_CACHE_DIR"] = str(cache)
        runs = [subprocess.check_output([sys.executable, "-c", AT_SCALE, data]) for _ in range(6)]
        (built, _), *reopened = [tuple(map(float, run.split())) for run in runs]
        seconds, private = sorted(reopened)[len(reopened) // 2]
        name = np.mean([len(member.name) for member in scan(data / "n00000000.tar")[0]])
        size = sum(file.stat().st_size for file in cache.rglob("*.data")) / (21_000 * members)
        times = f"{built:.1f} s | **{seconds:.2f} s**"
        print(
            f"| {21_000 * members:,} | {times} | {private:.0f} MiB | {size - name:.1f} bytes |",
            flush=True,
        )
        shutil.rmtree(data)
        shutil.rmtree(cache)
