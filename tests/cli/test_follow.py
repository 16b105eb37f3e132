"""`head --follow` on a file that is being written."""

import json
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import sourcebook as sb
from support import BINARY, fails
from written import ROW, rows


@contextmanager
def following(*args):
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [BINARY, "head", "f.h5", *args, "--follow"], stdout=pipe, stderr=pipe, text=True
    ) as process:
        # A line that never comes then fails the test, and does not hang it.
        limit = threading.Timer(60, process.kill)
        limit.start()
        try:
            yield process
        finally:
            limit.cancel()
            process.kill()


def numbers(process, count):
    return [json.loads(process.stdout.readline())["n"] for _ in range(count)]


def test_new_rows_are_printed_once_and_in_order():
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/t", ROW, compression="zlib", chunk_shape=7)
        table.append(rows(0, 5))
        with following("-n", "2", "--json") as process:
            assert numbers(process, 2) == [0, 1] and "3 rows left out" in process.stderr.readline()
            for start, stop in [(5, 6), (6, 500), (500, 503)]:
                table.append(rows(start, stop))
                assert numbers(process, stop - start) == list(range(start, stop))
            file.close()
            with sb.hdf5.File("f.h5", "a") as again:
                again["/t"].append(rows(503, 504))
            assert numbers(process, 1) == [503]


def test_text_has_one_heading_and_ends_with_the_rows_asked_for():
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/t", ROW)
        with following("t", "--columns", "n,s", "--rows", "1:3") as process:
            assert process.stdout.readline().split() == ["n", "s"]
            table.append(rows(0, 9))
            assert process.stdout.read().split() == ["1", "abc", "2", "abc"] and process.wait() == 0


def test_a_condition_chooses_among_the_new_rows():
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/t", ROW)
        table.append(rows(0, 9))
        with following("--where", "n % 4 == 1", "-n", "2", "--json") as process:
            assert numbers(process, 2) == [1, 5]
            table.append(rows(9, 20))
            assert numbers(process, 3) == [9, 13, 17]


def test_a_run_that_goes_back_to_a_checkpoint_is_followed():
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/t", ROW)
        table.append(rows(0, 3))
        with following("--json") as process:
            assert numbers(process, 3) == [0, 1, 2]
            table.append(rows(3, 6))
            assert numbers(process, 3) == [3, 4, 5]
            table.truncate(3)
            table.append(rows(13, 18))
            assert numbers(process, 5) == [13, 14, 15, 16, 17]
            assert "taken back" in process.stderr.readline()


def test_a_source_of_unknown_length_is_refused():
    Path("t.csv").write_text("a\n1\n")
    fails("head", "t.csv", "--follow", saying="knows its number of rows")


def test_waiting_for_the_file_and_then_for_its_entry():
    fails("head", "f.h5", "t", "--follow", saying="f.h5")
    with following("t", "--wait", "--json") as process:
        assert "waiting" in process.stderr.readline()
        with sb.hdf5.File("f.h5", "w") as file:
            assert "'t'" in process.stderr.readline()
            file.create_table("/t", ROW).append(rows(0, 3))
            assert numbers(process, 3) == [0, 1, 2]
