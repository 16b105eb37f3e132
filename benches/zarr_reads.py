"""Reads of a 300 MB Zarr array, beside zarr-python, its zarrs pipeline and tensorstore."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore
import zarr
from zarr.codecs import BloscCodec, ZstdCodec

import sourcebook as sb
from comparison import ROUNDS, Load, compare, print_header, timed
from slow_server import serving

SHAPE = (1000, 280, 280)
TILE = (50, 70, 70)
LAYOUTS: dict[str, dict[str, Any]] = {
    "Blosc LZ4": {"chunks": TILE, "compressors": BloscCodec(cname="lz4", shuffle="shuffle")},
    "zstd": {"chunks": TILE, "compressors": ZstdCodec()},
    "zstd in shards": {"chunks": (50, 35, 35), "shards": (250, 140, 140)},
    "zstd, chunks of 16 MB": {"chunks": (200, 140, 140)},
}
KEYS = {"whole": np.s_[...], "series": np.s_[:, 105, 105]}
ZARRS = {"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"}


# Each side opens the array for every read, so that none is served from a cache of its own.
def with_sourcebook(path: str, key: Any) -> Any:
    return sb.open(path, driver="zarr")[key]


def with_zarr(path: str, key: Any) -> Any:
    return zarr.open_array(path, mode="r", zarr_format=3)[key]


def with_zarrs(path: str, key: Any) -> Any:
    with zarr.config.set(ZARRS):
        return with_zarr(path, key)


def with_tensorstore(path: str, key: Any) -> Any:
    array = tensorstore.open({"driver": "zarr3", "kvstore": f"file://{path}/"}).result()
    return array[key].read().result()


PEERS = {"zarr-python": with_zarr, "zarrs": with_zarrs, "tensorstore": with_tensorstore}


def best_seconds(load: Load) -> float:
    return min(timed(load)()[0] for _ in range(2))


def measure_zarr(folder: Path, rounds: int = ROUNDS) -> None:
    values = np.random.default_rng(0).standard_normal(SHAPE, np.float32).round(2)
    root = folder.resolve() / "zarr"
    for number, settings in enumerate(LAYOUTS.values()):
        zarr.create_array(root / str(number), data=values, **settings)
    os.sync()

    print_header("Zarr, 300 MB")
    for number, layout in enumerate(LAYOUTS):
        path = str(root / str(number))
        for name, key in KEYS.items():
            peers = {peer: partial(read, path, key) for peer, read in PEERS.items()}
            fastest = min((best_seconds(load), peer) for peer, load in peers.items())[1]
            own = timed(partial(with_sourcebook, path, key))
            compare(f"{layout}, {name}", fastest, timed(peers[fastest]), own, 1, rounds)

    print_header("Zarr at 30 ms a request")
    for number, layout in enumerate(LAYOUTS):
        with serving(root / str(number)) as url:
            for name, key in KEYS.items():
                peer = timed(partial(with_zarr, url, key))
                own = timed(partial(with_sourcebook, url, key))
                compare(f"{layout}, {name}", "zarr-python", peer, own, 2, min(rounds, 5))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        measure_zarr(Path(scratch), rounds=3)
