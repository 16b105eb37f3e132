"""The writer and export on shared file systems, whose locks a preloaded library imitates."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from support import BINARY, ROOT, python
from written import pytables

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the locks need LD_PRELOAD")

WITHOUT_LOCKS = ["lustre", "nfs without lockd"]
START = """
import warnings
import pytest, sourcebook as sb
warnings.simplefilter("error")

def start(mode="w"):
    file = sb.hdf5.File("f.h5", mode)
    table = file.create_table("/t", [("n", "i8")], compression="zlib")
    table.append((0,))
    table.append((1,))
    return file, table

def assert_refused(saying="another writer has the file open"):
    for mode in "aw":
        with pytest.raises(sb.StorageError, match=saying):
            sb.hdf5.File("f.h5", mode)

def assert_live(table):
    source = sb.open("f.h5")
    before = len(table)
    table.append((before,))
    assert source.to_arrow()["n"].to_pylist() == list(range(before))
"""


@pytest.fixture(scope="session")
def variables(tmp_path_factory):
    library = tmp_path_factory.mktemp("locks") / "locks.so"
    source = ROOT / "tests" / "writer_locks.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return lambda system: os.environ | {"LD_PRELOAD": str(library), "FILE_SYSTEM": system}


@pytest.fixture
def run_on(variables):
    return lambda system, code: python(START + textwrap.dedent(code), env=variables(system))


def numbers(node="/t"):
    with pytables("f.h5") as file:
        return file.get_node(node).col("n").tolist()


@pytest.mark.parametrize("system", ["dvs", "nfs", *WITHOUT_LOCKS])
def test_export_says_nothing_of_locks(variables, system):
    for last in (2, 3):
        Path("a.csv").write_text(f"n\n1\n{last}\n")
        command = [BINARY, "export", "a.csv", "--to", "f.h5"]
        result = subprocess.run(command, env=variables(system), capture_output=True, text=True)
        assert result.returncode == 0 and "lock" not in result.stderr, result.stderr
        assert numbers("/data") == [1, last]


def test_without_flock_only_libhdf5_is_not_kept_out(run_on):
    code = """
        with pytest.warns(sb.StorageWarning, match=r"f\\.h5: .* no flock .* PyTables and h5py"):
            file, table = start()
        assert_refused()
        assert_live(table)
        file.close()
    """
    run_on("dvs", code)
    assert numbers() == [0, 1, 2]


@pytest.mark.parametrize("system", WITHOUT_LOCKS)
def test_without_locks_the_writer_that_falls_behind_is_stopped(run_on, system):
    code = """
        import os
        with pytest.warns(sb.StorageWarning, match="no locks .* a second writer is not refused"):
            first, table = start()
            idle = sb.hdf5.File("f.h5", "a")
            second = sb.hdf5.File("f.h5", "a")
        source = sb.open("f.h5")
        second["/t"].append((2,))
        for stale in (lambda: table.append((9,)), lambda: idle["/t"].append((9,)), first.close):
            with pytest.raises(sb.ChangedError, match="another program"):
                stale()
        with pytest.raises(sb.ChangedError):
            source.read()
        second["/t"].append((3,))
        os._exit(0)
    """
    run_on(system, code)
    assert numbers() == [0, 1, 2, 3]


def test_nfs_keeps_writers_out_and_lets_readers_in(run_on):
    code = """
        import threading, h5py
        file, table = start()
        assert_refused()
        assert_live(table)
        with pytest.raises(OSError, match="lock"):
            h5py.File("f.h5", "r+")
        with h5py.File("f.h5") as reader:
            seen = reader["t"]
            assert_refused()
            assert_live(table)
            file.close()
            assert seen["n"].tolist() == [0, 1, 2]
            # The reader's lock now comes first, and hides the writer's.
            with sb.hdf5.File("f.h5", "a") as file:
                file["/t"].append((4,))
                assert_refused("another writer has the file open, or was killed")
                assert_live(file["/t"])
        with h5py.File("f.h5", "r+"):
            assert_refused()

        together = threading.Barrier(4)
        opened = []
        def open_it():
            together.wait()
            try:
                opened.append(sb.hdf5.File("f.h5", "a"))
            except sb.StorageError:
                pass
        threads = [threading.Thread(target=open_it) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        assert len(opened) == 1
    """
    run_on("nfs", code)
    assert numbers() == list(range(6))
