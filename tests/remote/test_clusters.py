"""The file systems and limits of clusters, which a preloaded library imitates."""

import errno
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import sourcebook as sb
from servers import together
from support import BINARY, as_json, assert_same, python, read_array, sparse_npy, values, write_tar

NFS = "0x6969"
FUSE = "0x65735546"
EXT4 = "0xef53"
DVS_ERRNO = 524
GIB = 1 << 30


@pytest.fixture
def cluster(cluster_library, monkeypatch):
    """Sets the variables of cluster.c for the programs that the test starts."""
    monkeypatch.setenv("LD_PRELOAD", str(cluster_library))

    def configure(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return configure


def export_at_once(url, count):
    commands = [[BINARY, "export", url, "--to", f"{index}.npy"] for index in range(count)]
    assert [child.wait() for child in list(map(subprocess.Popen, commands))] == [0] * count
    return [np.load(f"{index}.npy") for index in range(count)]


@pytest.mark.parametrize("number", [DVS_ERRNO, errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_one_process_still_downloads_for_all(web, cluster, number):
    array = values("f8", 50_000)
    np.save("www/a.npy", array)
    cluster(FLOCK_ERRNO=number)
    web.delay = 0.05
    for found in export_at_once(f"simplecache::{web.url}/a.npy", 3):
        assert_same(found, array)
    assert web.sent == array.nbytes + 128
    assert as_json("cache", "clear") == {"freed": web.sent}


@pytest.mark.parametrize(
    "habits", [{"FLOCK_ERRNO": errno.ENOSYS, "BYTE_LOCK_ERRNO": errno.ENOLCK}, {"FLOCK_ERRNO": 0}]
)
def test_writers_that_no_lock_keeps_apart_leave_a_whole_entry(web, cluster, cache_folder, habits):
    array = values("f8", 50_000)
    np.save("www/a.npy", array)
    url = f"simplecache::{web.url}/a.npy"
    cluster(**habits)
    # Each process stands for another machine, and all are in the middle of the download at once.
    cluster(KERNEL_FILES="none")
    web.script = together(3) + together(3)
    for found in export_at_once(url, 3):
        assert_same(found, array)
    assert sorted(path.suffix for path in cache_folder.rglob("*.*")) == [".data", ".json"]
    sent = web.sent
    assert_same(read_array(url), array)
    assert web.sent == sent


def test_without_locks_a_new_entry_above_the_limit_is_kept(web, cluster):
    array = values("f8", 5000)
    np.save("www/a.npy", array)
    cluster(FLOCK_ERRNO=errno.ENOSYS, BYTE_LOCK_ERRNO=errno.ENOLCK, SOURCEBOOK_CACHE_LIMIT="1KiB")
    assert_same(read_array(f"simplecache::{web.url}/a.npy"), array)
    assert web.sent == array.nbytes + 128


def test_another_machines_unfinished_file_is_removed_only_when_it_is_old(cache_folder):
    part = cache_folder / "entries-v1" / f"{'0' * 32}.{'1' * 32}.part"
    part.parent.mkdir()
    part.write_bytes(b"half")
    assert (sb.Cache().clear(), part.exists()) == (0, True)
    os.utime(part, (0, 0))
    assert (sb.Cache().clear(), part.exists()) == (4, False)


def test_an_index_on_a_network_file_system_is_not_mapped(cluster):
    write_tar("d/z.tar", {f"{number}.jpg": b"x" for number in range(9)})
    code = """
        import os, sys, sourcebook as sb
        for kind in sys.argv[1:]:
            os.environ["FILE_SYSTEM"] = kind
            images = sb.open("d")
            print(len(images), ".data" in open("/proc/self/maps").read())
    """
    assert python(code, NFS, NFS, EXT4).splitlines() == ["9 False", "9 False", "9 True"]


def test_a_renumbered_file_has_changed_only_where_numbers_last(cluster):
    np.save("a.npy", np.arange(1000))
    code = """
        import os, sys, sourcebook as sb
        def outcome(source, **variables):
            os.environ.update(variables)
            try:
                return source.read().sum()
            except sb.ChangedError:
                return "changed"
        source = sb.open("a.npy")
        print(outcome(source, RENUMBER="1", FILE_SYSTEM=sys.argv[1]))
        print(outcome(source, FILE_SYSTEM=sys.argv[2]))
        print(outcome(source, FILE_SYSTEM=sys.argv[1], STALE="1"))
        del os.environ["STALE"]
        os.utime("a.npy", (1, 1))
        print(outcome(source))
    """
    assert python(code, FUSE, EXT4).split() == ["499500", "changed", "changed", "changed"]


def test_a_file_on_tape_is_waited_for(cluster):
    np.save("a.npy", np.arange(3))
    cluster(ON_TAPE=1)
    assert as_json("head", "a.npy") == [0, 1, 2]


def test_free_memory_counts_what_the_job_can_really_have(cluster):
    meminfo = {"proc/meminfo": f"MemAvailable: {8 << 20} kB\nSwapFree: {16 << 20} kB\n"}
    job = "sys/fs/cgroup/job/memory"
    limited = {
        "proc/self/cgroup": "0::/job/step\n",
        f"{job}.max": 4 * GIB,
        f"{job}.stat": f"anon {GIB}\n",
    }
    old_job = "sys/fs/cgroup/memory/job/memory"
    machines = {
        "24.0": {},
        "19.0": limited | {f"{job}.swap.max": "max"},
        "3.0": limited | {f"{job}.swap.max": 0},
        "4.0": limited | {f"{job}.swap.max": 2 * GIB, f"{job}.swap.current": GIB},
        "5.0": {
            "proc/self/cgroup": "3:memory:/job\n",
            f"{old_job}.limit_in_bytes": 4 * GIB,
            f"{old_job}.memsw.limit_in_bytes": 7 * GIB,
            f"{old_job}.stat": f"total_rss {GIB}\ntotal_swap {GIB}\n",
        },
        "54.0": {"proc/spl/kstat/zfs/arcstats": f"c_min 4 {2 * GIB}\nsize 4 {32 * GIB}\n"},
    }
    for free, files in machines.items():
        for name, content in (meminfo | files).items():
            Path(free, name).parent.mkdir(parents=True, exist_ok=True)
            Path(free, name).write_text(str(content))
    sparse_npy("a.npy", "u1", (1 << 20, 1 << 21))
    code = """
        import os, re, sys, sourcebook as sb
        source = sb.open("a.npy")
        for folder in sys.argv[1:]:
            os.environ["KERNEL_FILES"] = folder
            try:
                source.read()
            except MemoryError as error:
                print(re.search(r"([0-9.]+) GiB is free", str(error))[1])
    """
    assert python(code, *machines).split() == list(machines)


def test_the_user_can_override_the_estimate_of_memory(cluster):
    Path("proc").mkdir()
    Path("proc/meminfo").write_text("MemAvailable: 1024 kB\n")
    sparse_npy("a.npy", "u1", (256 << 20,))
    code = """
        import os, numpy, sourcebook as sb
        os.environ["KERNEL_FILES"] = "."
        for limit in ["", "1GiB", "0.1GiB", "much"]:
            os.environ["SOURCEBOOK_MEMORY_LIMIT"] = limit
            try:
                print(sb.open("a.npy").read().nbytes >> 20)
            except sb.Error as error:
                print(error)
    """
    estimated, raised, lowered, wrong = python(code).splitlines()
    assert "0.0 GiB is free (SOURCEBOOK_MEMORY_LIMIT overrides" in estimated
    assert raised == "256"
    assert "SOURCEBOOK_MEMORY_LIMIT is 0.1 GiB" in lowered
    assert "not a size" in wrong
