"""Device buffers beside pyopencl, on the first OpenCL device and in the same context."""

import os
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

import sourcebook as sb
from comparison import Measure, compare, print_header
from sourcebook.device import Buffer, Device

RNG = np.random.default_rng(0)
MIB = 1 << 20


def repeated(work: Callable[[], object], times: int, result: Callable[[], NDArray[Any]]) -> Measure:
    def measure() -> tuple[float, int]:
        start = time.perf_counter()
        for _ in range(times):
            work()
        return time.perf_counter() - start, zlib.crc32(result().data)

    return measure


def download(device: Device, memory: Any, out: NDArray[Any]) -> NDArray[Any]:
    cl.enqueue_copy(device.queue, out, memory)
    return out


def measure_copies(device: Device, nbytes: int, size: str, times: int) -> None:
    array = RNG.random(nbytes // 4, np.float32)
    out = np.empty(nbytes // 4, np.float32)
    ours = Buffer(device, nbytes)
    raw = cl.Buffer(device.context, cl.mem_flags.READ_WRITE, nbytes)
    compare(
        f"Upload {size}, {times} times",
        "`enqueue_copy`",
        repeated(
            lambda: cl.enqueue_copy(device.queue, raw, array),
            times,
            lambda: download(device, raw, out),
        ),
        repeated(lambda: ours.set(array), times, lambda: download(device, ours.memory, out)),
        0.95,
        digits=2,
    )
    compare(
        f"Read back {size}, {times} times",
        "`enqueue_copy`",
        repeated(lambda: cl.enqueue_copy(device.queue, out, raw), times, lambda: out),
        repeated(lambda: ours.numpy(out=out), times, lambda: out),
        0.95,
        digits=2,
    )


def streamed(device: Device, parts: Callable[[], Iterator[Any]], nbytes: int) -> Measure:
    """Times a stream of device memory, and checks the values of another that is not timed."""
    out = np.empty(nbytes, np.uint8)
    checksum = 0
    for memory in parts():
        checksum = zlib.crc32(download(device, memory, out).data, checksum)

    def measure() -> tuple[float, int]:
        start = time.perf_counter()
        for _ in parts():
            pass
        device.queue.finish()
        return time.perf_counter() - start, checksum

    return measure


def measure_stream(device: Device, folder: Path, count: int, nbytes: int, size: str) -> None:
    folder.mkdir()
    for index in range(count):
        np.save(folder / f"{index:04}.npy", RNG.random(nbytes // 4, np.float32))
    os.sync()

    def peer() -> Iterator[Any]:
        # One buffer for all partitions is the fastest that pyopencl can do.
        memory = cl.Buffer(device.context, cl.mem_flags.READ_WRITE, nbytes)
        for path in sorted(map(str, folder.iterdir())):
            cl.enqueue_copy(device.queue, memory, np.load(path))
            yield memory

    def ours() -> Iterator[Any]:
        # Asking for the memory waits until the partition has arrived.
        return (part.memory for part in sb.open(folder / "*.npy").to_device(device))

    sides = (streamed(device, parts, nbytes) for parts in (peer, ours))
    name = f"Stream {count:,} files of {size}"
    compare(name, "`np.load`, then `enqueue_copy`", next(sides), next(sides), 1.5)
    for path in folder.iterdir():
        path.unlink()


def resident_mib() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / MIB


def measure_cycles(device: Device, name: str, sizes: list[int]) -> None:
    data = np.ones(max(sizes), np.uint8)
    resident = []
    device.pool.clear()
    allocations = device.pool.allocations
    start = time.perf_counter()
    for cycle, size in enumerate(sizes, 1):
        with Buffer(device, size) as buffer:
            buffer.set(data[:size])
        if cycle in (len(sizes) // 10, len(sizes)):
            resident.append(resident_mib())
    each = 1e6 * (time.perf_counter() - start) / len(sizes)
    growth = resident[1] - resident[0]
    asked = device.pool.allocations - allocations
    print(f"| {name} | **{growth:+.2f} MiB** | {asked} | {each:.0f} µs |", flush=True)


def measure_device(folder: Path) -> None:
    device = sb.device.default_device()
    print(f"\n{device.name} ({device.kind}), {device.queue.device.platform.version}")
    print_header("Device")
    measure_copies(device, 128 * MIB, "128 MiB", 4)
    measure_copies(device, 4 * MIB, "4 MiB", 200)
    measure_copies(device, MIB // 16, "64 KiB", 2000)
    measure_stream(device, folder / "large", 8, 64 * MIB, "64 MiB")
    measure_stream(device, folder / "medium", 128, 4 * MIB, "4 MiB")
    measure_stream(device, folder / "one", 512, MIB, "1 MiB")
    measure_stream(device, folder / "small", 2000, MIB // 16, "64 KiB")
    print("\n| 100,000 cycles of allocate, set and free | Resident growth after 10,000 ", end="")
    print("| Allocations by the driver | Time of a cycle |\n|---|---|---|---|")
    measure_cycles(device, "64 KiB each", [MIB // 16] * 100_000)
    measure_cycles(device, "Random sizes up to 1 MiB", RNG.integers(1, MIB, 100_000).tolist())
