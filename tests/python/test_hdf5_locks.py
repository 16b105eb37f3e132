"""The writer and export on shared file systems, whose locks a preloaded library imitates."""

import errno
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from support import BINARY, python
from written import pytables

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the locks need LD_PRELOAD")

FILE_SYSTEMS = {
    # Cray's DVS lets out the kernel's ENOTSUPP.
    "dvs": {"FLOCK_ERRNO": 524},
    "nfs": {"FLOCK_LOCKS_BYTES": 1},
    "lustre": {"FLOCK_ERRNO": errno.ENOSYS, "BYTE_LOCK_ERRNO": errno.ENOSYS},
    "nfs without lockd": {"FLOCK_ERRNO": errno.ENOLCK, "BYTE_LOCK_ERRNO": errno.ENOLCK},
}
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


@pytest.fixture
def variables(cluster_library):
    def of(system):
        added = FILE_SYSTEMS[system] | {"LD_PRELOAD": cluster_library, "LEASE_ERRNO": errno.EINVAL}
        return os.environ | {name: str(value) for name, value in added.items()}

    return of


@pytest.fixture
def run_on(variables):
    return lambda system, code: python(START + textwrap.dedent(code), env=variables(system))


def numbers(node="/t"):
    with pytables("f.h5") as file:
        return file.get_node(node).col("n").tolist()


@pytest.mark.parametrize("system", FILE_SYSTEMS)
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


@pytest.mark.parametrize("system", WITHOUT_LOCKS)
def test_without_locks_a_writer_whose_file_is_replaced_is_stopped(run_on, system):
    code = """
        with pytest.warns(sb.StorageWarning, match="no locks"):
            first, lost = start()
            second, table = start()
        for stale in (lambda: lost.append((9,)), first.sync, first.close):
            with pytest.raises(sb.ChangedError, match="replaced or removed"):
                stale()
        table.append((2,))
        second.close()
    """
    run_on(system, code)
    assert numbers() == [0, 1, 2]


def test_nfs_stops_the_loser_of_two_writers_that_a_reader_hid_from_each_other(run_on):
    code = """
        import h5py
        start()[0].close()
        with h5py.File("f.h5"):
            idle = sb.hdf5.File("f.h5", "a")
            with sb.hdf5.File("f.h5", "a") as file:
                file["/t"].append((2,))
            with pytest.raises(sb.ChangedError, match="another program"):
                idle["/t"].append((9,))
            idle = sb.hdf5.File("f.h5", "a")
            start()[0].close()
            with pytest.raises(sb.ChangedError, match="replaced or removed"):
                idle["/t"].append((9,))
    """
    run_on("nfs", code)
    assert numbers() == [0, 1]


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
