"""Times two sides in turn, checks that they agree, and prints their ratio."""

import statistics
import time
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROUNDS = 15

Load = Callable[[], NDArray[Any]]
Measure = Callable[[], tuple[float, int]]
"""Does the work once, and gives its seconds and a checksum of its values."""


def array_checksum(array: NDArray[Any]) -> int:
    return zlib.crc32(np.ascontiguousarray(array).data)


def timed(load: Callable[[], Any], checksum: Callable[[Any], int] = array_checksum) -> Measure:
    def measure() -> tuple[float, int]:
        start = time.perf_counter()
        values = load()
        return time.perf_counter() - start, checksum(values)

    return measure


def print_header(title: str) -> None:
    print(f"\n| {title} | Peer | Peer's time | Our time | Ratio (range) | Target |")
    print("|---|---|---|---|---|---|")


def compare(
    name: str,
    peer_name: str,
    peer: Measure,
    ours: Measure,
    target: float | None,
    rounds: int = ROUNDS,
    digits: int = 1,
) -> None:
    """Prints one row. The two sides take turns, and the first turn only warms the caches."""
    pairs = [(peer(), ours()) for _ in range(rounds + 1)][1:]
    if any(theirs[1] != own[1] for theirs, own in pairs):
        raise SystemExit(f"{name}: the values differ from those of {peer_name}")
    ratios = sorted(theirs[0] / own[0] for theirs, own in pairs)
    peer_ms, our_ms = (1000 * statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
    middle, least, most = (
        f"{r:.{digits}f}" for r in (statistics.median(ratios), ratios[0], ratios[-1])
    )
    ratio = f"**{middle}x** ({least} to {most})"
    goal = f"{target:g}x" if target else ""
    times = " | ".join(f"{ms:.{(ms < 10) + (ms < 1)}f} ms" for ms in (peer_ms, our_ms))
    print(f"| {name} | {peer_name} | {times} | {ratio} | {goal} |", flush=True)
