"""Readers and other writers, while a file is open to write."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pytest
import tables

import sourcebook as sb
from support import python
from written import ROW, pytables, rows


def read(source):
    return np.asarray(source).astype(ROW)


@contextmanager
def running(code):
    """A process that has printed its first line."""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_readers_keep_the_rows_that_they_saw_on_opening(compression):
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/t", ROW, compression=compression, chunk_shape=100)
        table.append(rows(0, 120))
        table.append(rows(120, 150))
        unread = sb.open("f.h5")
        source = sb.open("f.h5")
        with pytables("f.h5") as theirs:
            assert theirs.root.t[0] == read(source)[0]
            for start in range(150, 9000, 30):
                table.append(rows(start, start + 30))
            table.append(rows(9000, 200_000))
            assert np.array_equal(theirs.root.t.read(), rows(0, 150))
        table.append(rows(200_000, 2_000_000))
        assert np.array_equal(read(source), rows(0, 150))
        with pytables("f.h5") as theirs:
            assert theirs.root.t[-1]["n"] == 1_999_999
    assert np.array_equal(read(unread), rows(0, 150))


def test_readers_keep_their_rows_when_a_short_table_outgrows_its_first_chunk():
    with sb.hdf5.File("f.h5", "w") as file:
        file.create_table("/t", ROW).append(rows(0, 5))
    assert Path("f.h5").stat().st_size < 10_000
    with sb.hdf5.File("f.h5", "a") as file:
        file["/t"].append(rows(5, 6))
        with pytables("f.h5") as theirs:
            early = theirs.root.t
            source = sb.open("f.h5")
            file["/t"].append(rows(6, 9000))
            file.create_array("/a", np.ones(200))
            assert np.array_equal(early[:], rows(0, 6)) and np.array_equal(read(source), rows(0, 6))
    with pytables("f.h5") as theirs:
        assert theirs.root.t.chunkshape == (65536 // ROW.itemsize,)
        assert np.array_equal(theirs.root.t[:], rows(0, 9000))


def test_libhdf5_keeps_the_children_that_it_saw():
    with sb.hdf5.File("f.h5", "w") as file:
        names = [f"n{number * 37 % 101}" for number in range(100)]
        for name in names[:40]:
            file.create_array(f"/{name}", [int(name[1:])])
        with h5py.File("f.h5") as theirs:
            assert names[0] in theirs
            for name in names[40:]:
                file.create_array(f"/{name}", [int(name[1:])])
            assert {name: node[0] for name, node in theirs.items()} == {
                name: int(name[1:]) for name in names[:40]
            }


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_reading_while_another_process_writes_flat_out(compression):
    writer = f"""
import sourcebook as sb
file = sb.hdf5.File("f.h5", "w")
table = file.create_table("/t", {ROW.descr}, compression={compression!r}, chunk_shape=500)
print(flush=True)
for n in range(1 << 30):
    table.append((n, n / 2, b"abc"))
    if n % 2000 == 0:
        file.create_group(f"/g/n{{n}}")
        table.attrs["note"] = str(n) * 9
"""
    with running(writer):
        lengths = []
        while len(set(lengths)) < 30:
            with pytables("f.h5") as file:
                theirs = file.root.t.read()
                assert all(group._v_title == "" for group in file.walk_groups())
            for found in (theirs, read(sb.open("f.h5", key="/t"))):
                assert np.array_equal(found, rows(0, len(found)))
                lengths.append(len(found))
        assert lengths == sorted(lengths)


def test_a_source_opened_before_the_first_write_of_mode_a_goes_on():
    with pytables("f.h5", "w") as file:
        file.create_table("/", "t", rows(0, 5))
    with sb.hdf5.File("f.h5", "a") as file:
        source = sb.open("f.h5")
        assert len(read(source)) == 5
        file["/t"].append(rows(5, 9000))
        assert np.array_equal(read(source), rows(0, 5))


def go_back(file):
    file["/t"].truncate(2)
    file["/t"].append(rows(100, 200))


def change_with_pytables(file):
    file.close()
    with pytables("f.h5", "a") as theirs:
        theirs.root.t.cols.n[0] = 7


def start_again(file):
    file.close()
    with sb.hdf5.File("f.h5", "w") as again:
        again.create_table("/t", ROW).append(rows(100, 200))


def copy_over(file):
    with sb.hdf5.File("other.h5", "w") as other:
        other.create_table("/t", ROW).append(rows(100, 200))
    file.close()
    shutil.copyfile("other.h5", "f.h5")


def cut_short(file):
    file.close()
    os.truncate("f.h5", 3000)


@pytest.mark.parametrize(
    "change", [go_back, change_with_pytables, start_again, copy_over, cut_short]
)
def test_a_live_source_never_mixes_old_and_new_values(change):
    with sb.hdf5.File("f.h5", "w") as file:
        file.create_table("/t", ROW).append(rows(0, 5))
        source = sb.open("f.h5")
        assert len(read(source)) == 5
        change(file)
        with pytest.raises(sb.ChangedError):
            read(source)


def test_writing_a_slice_ends_only_the_sources_of_fixed_arrays():
    with sb.hdf5.File("f.h5", "w") as file:
        file.create_table("/t", ROW).append(rows(0, 5))
        array = file.create_carray("/c", (4,), "i4")
        array[:2] = 1
        table = sb.open("f.h5", key="/t")
        before = sb.open("f.h5", key="/c")
        assert list(before.read()) == [1, 1, 0, 0]
        array[1:] = 2
        assert len(read(table)) == 5 and list(sb.open("f.h5", key="/c").read()) == [1, 2, 2, 2]
        with pytest.raises(sb.ChangedError):
            before.read()


def test_a_second_writer_is_refused():
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/t", ROW)
        # Closing another descriptor of the file must not let the locks go.
        Path("f.h5").read_bytes()
        for mode in "wa":
            with pytest.raises(sb.StorageError, match=r"f\.h5: another writer"):
                sb.hdf5.File("f.h5", mode)
        with pytest.raises(tables.HDF5ExtError):
            tables.open_file("f.h5", "a")
        with pytest.raises(OSError, match="lock"):
            h5py.File("f.h5", "r+")
        table.append(rows(0, 1))
    with pytables("f.h5", "a") as theirs:
        assert theirs.root.t.nrows == 1
        for mode in "wa":
            with pytest.raises(sb.StorageError, match="another writer"):
                sb.hdf5.File("f.h5", mode)


def test_of_writers_that_start_together_one_wins():
    start = threading.Barrier(6)
    opened = []

    def open_it():
        start.wait()
        try:
            opened.append(sb.hdf5.File("f.h5", "a"))
        except sb.StorageError as error:
            assert "another writer" in str(error)

    threads = [threading.Thread(target=open_it) for _ in range(6)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert len(opened) == 1 and list(Path().iterdir()) == [Path("f.h5")]


def test_a_forked_child_keeps_no_lock_and_cannot_write():
    parent = """
import os, time, sourcebook as sb
file = sb.hdf5.File("f.h5", "w")
table = file.create_table("/t", [("n", "i4")])
if os.fork() == 0:
    try:
        table.append((1,))
    except sb.Error as error:
        file.close()
        del file, table
        open("child", "w").write(f"{os.getpid()} {error}")
        print(flush=True)
time.sleep(60)
"""
    with running(parent) as process:
        child, error = Path("child").read_text().split(" ", 1)
        try:
            assert "forked child" in error
            with pytest.raises(sb.StorageError, match="another writer"):
                sb.hdf5.File("f.h5", "a")
            process.kill()
            process.wait()
            sb.hdf5.File("f.h5", "a").close()
            with pytables("f.h5", "a") as file:
                assert file.root.t.nrows == 0
        finally:
            os.kill(int(child), signal.SIGKILL)


def test_libhdf5_emptying_the_file_is_noticed():
    file = sb.hdf5.File("f.h5", "w")
    table = file.create_table("/t", ROW)
    table.append(rows(0, 1))
    with pytest.raises(tables.HDF5ExtError):
        tables.open_file("f.h5", "w")
    for action in (lambda: table.append(rows(1, 2)), file.sync, file.close):
        with pytest.raises(sb.ChangedError, match="emptied"):
            action()
    assert file.closed and Path("f.h5").stat().st_size == 0


def test_threads_share_a_file():
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/t", ROW, compression="zlib", chunk_shape=64)

        def log(first):
            for n in range(first, 4000, 4):
                table.append((n, n / 2, b"abc"))

        threads = [threading.Thread(target=log, args=[first]) for first in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    assert np.array_equal(np.sort(read(sb.open("f.h5"))), rows(0, 4000))


def test_a_signal_stops_a_long_append_and_adds_no_row():
    code = """
        import signal, numpy as np, sourcebook as sb
        file = sb.hdf5.File("f.h5", "w")
        array = file.create_earray("/e", (0,), "f8", compression="blosc:zstd", level=9)
        array.append([1.0])
        data = np.random.default_rng(0).random(20_000_000)
        def stop(*_):
            try:
                file.close()
            except sb.Error:
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, stop)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            array.append(data)
        except KeyboardInterrupt:
            array.append([2.0])
        file.close()
    """
    python(code)
    with pytables("f.h5") as file:
        assert list(file.root.e) == [1, 2]
