"""Remote `.npy` files, beside fsspec on 32 threads, with 30 ms added to each request."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import fsspec
import numpy as np
from numpy.typing import NDArray

import sourcebook as sb
from comparison import compare, print_header, timed
from slow_server import serving

FILES = 500
THREADS = 32
ROUNDS = 7


def by_open(filesystem: Any, path: str) -> Any:
    with filesystem.open(path) as file:
        return np.load(file)


def by_cat_file(filesystem: Any, path: str) -> Any:
    return np.load(io.BytesIO(filesystem.cat_file(path)))


def with_fsspec(
    filesystem: Any, load: Callable[[Any, str], Any], path: str | list[str]
) -> NDArray[Any]:
    filesystem.invalidate_cache()
    paths = sorted(filesystem.glob(path)) if isinstance(path, str) else path
    with ThreadPoolExecutor(THREADS) as pool:
        return np.stack(list(pool.map(partial(load, filesystem), paths)))


def with_sourcebook(path: str | list[str], options: dict[str, Any]) -> Any:
    return sb.open(path, "numpy", storage_options=options).read()


def bytes_sent(url: str) -> int:
    with urlopen(f"{url}/sent") as reply:
        return int(reply.read())


def measure_remote(folder: Path) -> None:
    rng = np.random.default_rng(0)
    bucket = folder / "remote" / "lab"
    (bucket / "small").mkdir(parents=True)
    for index in range(FILES):
        np.save(bucket / "small" / f"{index:03}.npy", rng.random((128, 128), np.float32))
    large = rng.random((32768, 1024))
    np.save(bucket / "large.npy", large)

    with serving(bucket.parent) as url:
        keys = {"endpoint_url": url, "key": "test-key", "secret": "test-secret"}
        s3 = fsspec.filesystem("s3", **keys, config_kwargs={"max_pool_connections": THREADS})
        urls = [f"{url}/lab/small/{index:03}.npy" for index in range(FILES)]
        cases: list[tuple[str, Any, str | list[str], dict[str, Any]]] = [
            ("a glob on S3", s3, "s3://lab/small/*.npy", keys),
            ("a list of URLs", fsspec.filesystem("http"), urls, {}),
        ]
        print_header("Remote")
        for name, filesystem, path, options in cases:
            ours = timed(partial(with_sourcebook, path, options))
            for way, load in [("open", by_open), ("cat_file", by_cat_file)]:
                peer = timed(partial(with_fsspec, filesystem, load, path))
                title = f"{FILES} files of 64 KiB, {name}"
                compare(title, f"`np.load` of fsspec's `{way}`", peer, ours, 2, ROUNDS)
        whole = "s3://lab/large.npy"
        peer = timed(partial(by_cat_file, s3, whole))
        ours = timed(partial(with_sourcebook, whole, keys))
        compare(
            "One file of 256 MiB on S3",
            "`np.load` of fsspec's `cat_file`",
            peer,
            ours,
            None,
            ROUNDS,
        )

        before = bytes_sent(url)
        part = sb.open(whole, chunks=1024, storage_options=keys).read_partition(20)
        if not np.array_equal(part, large[20480:21504]):
            raise SystemExit("the partition differs from NumPy's slice")
        extra = (bytes_sent(url) - before - part.nbytes) / 1024
        print(
            f"\nA partition of 8 MiB moved {extra:.0f} KiB more than its own; the target is 1 MiB."
        )
