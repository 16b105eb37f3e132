"""Threads, signals and forks."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sourcebook as sb
from support import DEMO, assert_same, python, sparse_npy


def test_partitions_from_many_threads():
    array = np.arange(64_000).reshape(64, -1)
    np.save("a.npy", array)
    source = sb.open("a.npy", chunks=1)
    with ThreadPoolExecutor(8) as pool:
        assert_same(np.concatenate(list(pool.map(source.read_partition, range(64)))), array)


def test_a_read_releases_the_gil():
    sparse_npy("a.npy", "u1", (256 << 20,))
    source = sb.open("a.npy")
    go = threading.Event()
    order = []
    source.head()
    other = threading.Thread(target=lambda: (go.wait(), order.append("other thread")))
    other.start()
    interval = sys.getswitchinterval()
    # With this interval, the other thread runs only if this one lets go.
    sys.setswitchinterval(1000)
    try:
        go.set()
        source.read()
        order.append("read")
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert order == ["other thread", "read"]


ENDLESS = """
import signal, sys, time, numpy as np, pyarrow as pa, sourcebook as sb

# A shell's background jobs start with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)

class Slow(sb.Driver):
    def schema(self):
        return sb.ArraySchema("i8", [100_000], [1] * 100_000)

    def read_partition(self, index):
        time.sleep(0.05)
        return np.array([index])

sb.register_driver("slow", Slow)
# Days of work that takes no room: 64 TiB of records, of which one small field is read.
huge = sb.open(["a.npy"] * 64, combine="concat")
try:
    print("started", flush=True)
    eval(sys.argv[1])
except KeyboardInterrupt:
    print("interrupted", len(huge.head(1)))
"""


@pytest.mark.parametrize(
    "work",
    [
        "huge.read(columns='small')",
        "huge.export('b.npy', columns='small')",
        "sb.open(driver='slow').read()",
        "sum(1 for _ in pa.RecordBatchReader.from_stream(huge))",
    ],
)
def test_ctrl_c_stops_a_long_read(work):
    sparse_npy("a.npy", [("small", "u1"), ("large", "V1048575")], (1 << 20,))
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS, work], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout.readline() == "started\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "interrupted 1\n"
        finally:
            process.kill()
    assert list(Path().iterdir()) == [Path("a.npy")]


def test_a_source_works_in_a_child_forked_while_other_threads_read_it():
    np.savez_compressed("a.npz", np.arange(1_200_000) % 1000)
    code = """
        import os, signal, sys, threading, numpy as np, sourcebook as sb
        catalog = sb.open_catalog(sys.argv[1])
        sources = [catalog.scans, catalog.weather, catalog.shapes]
        expected = [np.asarray(source).tobytes() for source in sources]
        for _ in range(4):
            packed = sb.open("a.npz")
            reader = threading.Thread(target=packed.read)
            reader.start()
            reader.join(0.02)
            if os.fork() == 0:
                signal.alarm(60)
                same = [np.asarray(source).tobytes() for source in sources] == expected
                os._exit(0 if same and packed.read().sum() == 599_400_000 else 1)
            print(os.wait()[1], end="")
            reader.join()
    """
    assert python(code, DEMO) == "0000"


def test_the_number_of_threads_can_be_set():
    code = """
        import sourcebook as sb
        counts = [sb.threads()] + [sb.set_threads(n) or sb.threads() for n in (1, None)]
        print(counts)
    """
    assert python(code, env={**os.environ, "SOURCEBOOK_THREADS": "5"}) == "[5, 1, 5]\n"
