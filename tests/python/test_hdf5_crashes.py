"""The file is whole after every single write, after real kills, and on a full disk."""

import os
import pickle
import signal
import struct
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import sourcebook as sb
import written
from support import ROOT, python
from written import (
    ROW,
    after,
    check,
    check_pytables,
    create,
    perform,
    perform_with_pytables,
    pytables,
    rows,
)

PAGE = 4096
NO_ROWS = rows(0, 0)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the journal needs LD_PRELOAD")


@pytest.fixture(scope="session")
def journaled(tmp_path_factory):
    """Runs code in a process whose writes go to the file `journal` too."""
    library = tmp_path_factory.mktemp("journal") / "journal.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, ROOT / "tests" / "journal.c"], check=True
    )
    variables = {
        "LD_PRELOAD": str(library),
        "JOURNAL": "journal",
        "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), *sys.path]),
    }
    imports = "import ctypes, pickle, sourcebook as sb, written"
    start = f"{imports}\njournal = ctypes.CDLL('{library}')\n"
    return lambda code: python(start + textwrap.dedent(code), env=os.environ | variables)


def read_journal():
    data = Path("journal").read_bytes()
    at = 0
    while at < len(data):
        kind, offset, length = struct.unpack_from("qqq", data, at)
        at += 24 + length
        yield chr(kind), offset, data[at - length : at]


def singly(path, start, stop):
    return [("append", path, rows(n, n + 1)) for n in range(start, stop)]


def table(chunk, compression=None):
    return create("/t", "table", NO_ROWS, chunk_shape=(chunk,), compression=compression)


def groups(names):
    return [create(f"/{name}", "group") for name in names]


def scattered(count):
    return [f"g{n * 7919 % 10007}" for n in range(count)]


def cells(positions):
    return [("write", "/c", (at, at + 1)) for at in positions]


# What is there beforehand, and the steps that are stopped after each write.
SCENARIOS = {
    "new nodes": (
        [],
        [
            create("/g", "group", title="A group"),
            create("/g/a", "array", np.arange(2000)),
            create(
                "/e", "earray", np.zeros((2, 0)), axis=1, chunk_shape=(1, 3), compression="zlib"
            ),
            *[("append", "/e", np.full((2, 2), n, "f8")) for n in range(4)],
            create("/v", "vlarray", np.zeros(0, "i4"), chunk_shape=(2,)),
            *[("append", "/v", np.arange(n, dtype="i4")) for n in (3, 0, 600, 5, 700, 3000)],
            *[
                ("attribute", "/g", pair)
                for pair in [("a", 1), ("a", 2), ("b", "x" * 5000), ("a", "y")]
            ],
        ],
    ),
    "compressed chunks": (
        [table(40, "zlib")],
        [
            *singly("/t", 0, 2),
            ("append", "/t", rows(2, 38)),
            *singly("/t", 38, 42),
            ("append", "/t", rows(42, 700)),
            ("truncate", "/t", 50),
            *singly("/t", 0, 2),
            ("append", "/t", rows(0, 90)),
        ],
    ),
    "open chunks": (
        [table(1100, "zlib"), ("append", "/t", rows(0, 1097))],
        [*singly("/t", 1097, 1102), create("/a", "array", np.arange(70_000)), *singly("/t", 0, 2)],
    ),
    "open Blosc chunks": (
        [table(20, "blosc"), ("append", "/t", rows(0, 17))],
        singly("/t", 17, 22),
    ),
    "open chunks of a CArray": (
        [create("/c", "carray", np.zeros(4200, "i8"), chunk_shape=(2100,), compression="zlib")],
        cells([5, 2100, 6, 2101, 2099, 7]),
    ),
    "holes that the last session left": (
        [table(100), ("append", "/t", rows(0, 250)), *[("create_index", "/t", "n")] * 2],
        [("append", "/t", rows(0, 250)), create("/a", "array", np.arange(90))],
    ),
    "a first chunk that is outgrown": (
        [create("/t", "table", NO_ROWS)],
        [("append", "/t", rows(0, 135)), *singly("/t", 135, 138), ("append", "/t", rows(0, 4400))],
    ),
    "the first split": ([table(1), ("append", "/t", rows(0, 62))], singly("/t", 62, 67)),
    "a split of two levels": (
        [table(1), ("append", "/t", rows(0, 4095))],
        singly("/t", 4095, 4098),
    ),
    "a tree whose nodes are longer than a page": (
        [
            create("/e", "earray", np.ones((0, 1, 1, 1, 1, 1)), chunk_shape=(1,) * 6),
            ("append", "/e", np.ones((127, 1, 1, 1, 1, 1))),
        ],
        [("append", "/e", np.full((count, 1, 1, 1, 1, 1), count, "f8")) for count in (2, 62, 3)],
    ),
    "splits in the middle": (
        [
            create("/c", "carray", np.zeros(400, "i8"), chunk_shape=(1,), compression="zlib"),
            *cells(range(399, 275, -2)),
        ],
        cells([300, 2, 350, 0, 1, 300]),
    ),
    "a growing group": ([], groups(scattered(24))),
    "a group's tree splits": (
        groups(f"g{n:03}" for n in range(256)),
        groups(["g256", "g100a", "a"]),
    ),
    "indexes": (
        [table(100), ("append", "/t", rows(0, 250))],
        [
            ("create_index", "/t", "n"),
            *singly("/t", 5, 7),
            ("create_index", "/t", "n"),
            ("truncate", "/t", 9),
        ],
    ),
}


def prepare(scenario, first_writer):
    before, steps = SCENARIOS[scenario]
    model = written.empty_model()
    with sb.hdf5.File("f.h5", "w") if first_writer == "ours" else pytables("f.h5", "w") as file:
        for step in before:
            (perform if first_writer == "ours" else perform_with_pytables)(file, step)
            model = after(model, step)
    Path("steps").write_bytes(pickle.dumps(steps))
    return model, steps


def matching(path, models):
    for model in models[:-1]:
        try:
            return check_pytables(path, model) or model
        except AssertionError:
            pass
    return check_pytables(path, models[-1]) or models[-1]


def goes_on(model):
    """Either writer can take up the file as it was left."""
    steps = [create("/later", "group")]
    steps += [("append", "/t", rows(0, 3))] * ("/t" in model)
    steps += [("append", "/v", np.arange(4, dtype="i4"))] * ("/v" in model)
    steps += cells([301, 3]) * ("/c" in model)
    for opened, act in [(sb.hdf5.File, perform), (pytables, perform_with_pytables)]:
        subprocess.run(["cp", "--sparse=always", "stopped.h5", "resumed.h5"], check=True)
        resumed = model
        with opened("resumed.h5", "a") as file:
            for step in steps:
                act(file, step)
                resumed = after(resumed, step)
        check("resumed.h5", resumed)


@on_linux
@pytest.mark.parametrize("first_writer", ["ours", "pytables"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_file_is_whole_after_every_write(journaled, scenario, first_writer):
    model, steps = prepare(scenario, first_writer)
    Path("stopped.h5").write_bytes(Path("f.h5").read_bytes())
    journaled("""
        with sb.hdf5.File("f.h5", "a") as file:
            for step in pickle.load(open("steps", "rb")):
                written.perform(file, step)
                journal.record(ord("D"), 0, b"", 0)
    """)
    entries = list(read_journal())
    done = 0
    assert [kind for kind, *_ in entries].count("D") == len(steps) and entries[-1][0] == "S"
    with Path("stopped.h5").open("r+b", buffering=0) as stopped:
        for number, (kind, offset, data) in enumerate(entries):
            if kind == "D":
                model = after(model, steps[done])
                done = done + 1
                check_pytables("stopped.h5", model)
                continue
            allowed = [model, *(after(model, step) for step in steps[done : done + 1])]
            if kind == "T":
                stopped.truncate(offset)
            # A kill can cut a write between two pages.
            for end in sorted({min(PAGE - offset % PAGE, len(data)), len(data)}):
                os.pwrite(stopped.fileno(), data[:end], offset)
                found = matching("stopped.h5", allowed)
            if number % 9 == 0:
                goes_on(found)
    assert Path("stopped.h5").read_bytes() == Path("f.h5").read_bytes()


@on_linux
@pytest.mark.parametrize(
    "scenario",
    [
        "new nodes",
        "compressed chunks",
        "open chunks",
        "open chunks of a CArray",
        "the first split",
        "a growing group",
        "indexes",
    ],
)
def test_a_write_that_fails_changes_nothing_and_can_be_tried_again(journaled, scenario):
    model, steps = prepare(scenario, "ours")
    failures = journaled("""
        writes_left, failures = ctypes.c_long.in_dll(journal, "writes_left"), 0
        with sb.hdf5.File("f.h5", "a") as file:
            for step in pickle.load(open("steps", "rb")):
                for allowed in range(1000):
                    writes_left.value = allowed
                    try:
                        written.perform(file, step)
                        break
                    except sb.StorageError as error:
                        assert "No space left" in str(error) and "f.h5" in str(error)
                        failures += 1
            writes_left.value = -1
        print(failures)
    """)
    for step in steps:
        model = after(model, step)
    assert int(failures) >= len(steps)
    check("f.h5", model)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_size_limit_is_an_error_that_keeps_the_earlier_rows(compression):
    code = f"""
        import resource, numpy as np, sourcebook as sb
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))
        with sb.hdf5.File("f.h5", "w") as file:
            table = file.create_table("/t", [("x", "f8")], compression={compression!r})
            try:
                for part in np.random.default_rng(0).random((1000, 100)):
                    table.append({{"x": part}})
            except OSError as error:
                assert isinstance(error, sb.Error) and "too large" in str(error), error
                print(len(table))
    """
    count = int(python(code))
    with pytables("f.h5") as file:
        assert count > 30_000
        assert np.array_equal(file.root.t.col("x"), np.random.default_rng(0).random(count))


@on_linux
@pytest.mark.parametrize(("compression", "chunk"), [("zlib", 100), ("blosc:zlib", 200)])
def test_after_a_kill_libhdf5_rewrites_small_chunks_rightly_at_any_size(compression, chunk):
    """With some of these lengths, its chunk comes out exactly as long as the plain elements."""
    noise = np.random.default_rng(0).integers(0, 256, chunk, "u1")
    python(f"""
        import os, sourcebook as sb
        file = sb.hdf5.File("f.h5", "w")
        for count in range({chunk - 70}, {chunk}):
            array = file.create_earray(
                f"/e{{count}}", (0,), "u1", compression={compression!r}, chunk_shape={chunk}
            )
            array.append([{noise[0]}])
            array.append([{noise[1]}])
        os._exit(0)
    """)
    with pytables("f.h5", "a") as file:
        for array in file.root:
            array.append(noise[2 : int(array.name[1:])])
    with pytables("f.h5") as file:
        assert chunk in [array.size_on_disk for array in file.root]
        assert all(np.array_equal(array, noise[: int(array.name[1:])]) for array in file.root)


LOGGER = """
import mmap, os, struct, sourcebook as sb
acknowledged = mmap.mmap(os.open("count", os.O_RDWR), 8)
file = sb.hdf5.File("f.h5", "a")
table = file["/t"]
print(flush=True)
for n in range(len(table), 1 << 30):
    table.append((n, n / 2, b"abc"))
    struct.pack_into("q", acknowledged, 0, n + 1)
    if n % 500 == 499 and f"/g/n{n}" not in file:
        file.create_array(f"/g/n{n}", [n])
"""


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_every_acknowledged_row_survives_real_kills(compression):
    with sb.hdf5.File("f.h5", "w") as file:
        file.create_table("/t", ROW, chunk_shape=50, compression=compression)
    Path("count").write_bytes(bytes(8))
    for pause in np.random.default_rng(0).uniform(0.01, 0.08, 6):
        with subprocess.Popen([sys.executable, "-c", LOGGER], stdout=subprocess.PIPE) as writer:
            writer.stdout.readline()
            time.sleep(pause)
            writer.kill()
        assert writer.returncode == -signal.SIGKILL
        (acknowledged,) = struct.unpack("q", Path("count").read_bytes())
        with pytables("f.h5") as file:
            found = file.root.t.read()
            assert all(node.read() == int(node.name[1:]) for node in file.walk_nodes("/", "Array"))
        assert len(found) >= acknowledged and np.array_equal(found, rows(0, len(found)))
    assert acknowledged > 0 and {path.name for path in Path().iterdir()} == {"count", "f.h5"}
