"""The index in the cache, and the portable one."""

import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

import sourcebook as sb
from images import cached_indexes, save, shard, tar_bytes, wipe

SAMPLES = [(f"{name}{n}".encode(), label) for label, name in enumerate("abc") for n in range(3)]


@pytest.fixture(autouse=True)
def classes(in_scratch_folder):
    for name in "abc":
        save(f"d/{name}.tar", {f"{n}.jpg": f"{name}{n}".encode() for n in range(3)})


def copy_to_another_machine(monkeypatch, folder="d"):
    shutil.copytree(folder, "copy", copy_function=shutil.copyfile)
    monkeypatch.setenv("SOURCEBOOK_CACHE_DIR", str(Path("other-cache").absolute()))


def test_only_changed_tars_are_scanned_again():
    assert list(sb.open("d")) == SAMPLES
    assert sorted(file.name for file in Path("d").iterdir()) == ["a.tar", "b.tar", "c.tar"]
    wipe("d/a.tar")
    save("d/b.tar", {"0.jpg": b"new first", "00.jpg": b"b0"})
    save("d/d.tar", {"0.jpg": b"d0"})
    Path("d/c.tar").unlink()
    images = sb.open("d/")
    assert images.metadata["class_counts"] == {"a": 3, "b": 2, "d": 1}
    assert [images[n] for n in [3, 4, 5]] == [(b"new first", 1), (b"b0", 1), (b"d0", 2)]
    assert len(cached_indexes()) == 1


@pytest.mark.parametrize("threads", [1, 2, 3, 5])
def test_threads_that_share_a_large_tar_are_not_misled_by_what_its_members_hold(threads):
    decoy = tar_bytes({f"wrong/{n}.jpg": b"x" for n in range(1500)})[:-10240]
    rng = np.random.default_rng(threads)
    members = [(f"c/{'n' * rng.integers(150)}{n}.jpg", rng.bytes(9000)) for n in range(2000)]
    for at in rng.integers(2000, size=16):
        members[at] = members[at][0], decoy
    whole = tar_bytes([*members, ("c/link.jpg", members[0][0])])
    save("large.tar", whole)
    save("cut.tar", whole[:-30000])
    sb.set_threads(threads)
    try:
        table = sb.open("large.tar", sample_order="archive").to_arrow(columns=["key", "image"])
        with pytest.raises(ValueError, match="cut short"):
            sb.open("cut.tar")
    finally:
        sb.set_threads(None)
    found = [tuple(row.values()) for row in table.to_pylist()]
    assert found == [*members, ("c/link.jpg", members[0][1])]


def test_a_tar_that_changes_under_an_open_source():
    images = sb.open("d")
    save("d/a.tar", {"other.jpg": b"x"})
    with pytest.raises(sb.ChangedError, match=r"a\.tar"):
        images[0]


def test_a_damaged_or_foreign_index_is_rebuilt():
    save("other/x.tar", {"1.jpg": b"x"})
    sb.open("other").write_index("foreign")
    (foreign,) = cached_indexes()
    sb.open("d").close()
    (file,) = set(cached_indexes()) - {foreign}
    good = file.read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(0, len(good), 3)]
    for content in [b"", good[:-1], bytes(len(good)), Path("foreign").read_bytes(), *flipped]:
        file.write_bytes(content)
        assert list(sb.open("d")) == SAMPLES
        assert file.read_bytes() == good


def test_an_open_source_outlives_its_entry_in_the_cache():
    images = sb.open("d")
    shutil.rmtree(os.environ["SOURCEBOOK_CACHE_DIR"])
    assert list(images) == SAMPLES


def test_a_cache_that_cannot_be_written(monkeypatch):
    # Permissions would not stop root.
    Path("file").touch()
    monkeypatch.setenv("SOURCEBOOK_CACHE_DIR", "file/cache")
    with pytest.warns(match="cannot be kept in the cache"):
        assert list(sb.open("d")) == SAMPLES


def test_of_eight_ranks_one_builds_and_all_map_its_file():
    save("d/z.tar", {f"{n}.jpg": b"" for n in range(5000)})
    code = """import sourcebook as sb
print(flush=True); input()
images = sb.open("d")
(line,) = (line.split() for line in open("/proc/self/maps") if ".data" in line)
print(len(images), line[1], line[4], flush=True); input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    ranks = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(8)]
    assert [rank.stdout.readline() for rank in ranks] == ["\n"] * 8
    for rank in ranks:
        rank.stdin.write("\n")
    answers = {rank.stdout.readline() for rank in ranks}
    for rank in ranks:
        rank.communicate("\n")
    (file,) = cached_indexes()
    assert answers == {f"5009 r--s {file.stat().st_ino}\n"}


def test_a_sample_takes_at_most_24_bytes_besides_its_name():
    save("classes.tar", {f"{n % 3}/{n:04}.jpg": bytes(20_000) for n in range(600)})
    save(
        "shard.tar",
        {
            f"{n:06}.{it}": bytes(20_000) if it == "jpg" else b"%d" % (n % 3 * 400)
            for n in range(600)
            for it in ["cls", "jpg"]
        },
    )
    for path in ["classes.tar", "shard.tar"]:
        sb.open(path).write_index("index")
        assert Path("index").stat().st_size / 600 - len("0/0000.jpg") <= 24


@pytest.mark.filterwarnings("error")
def test_a_portable_index_serves_a_copy_without_a_scan(monkeypatch):
    sb.open("d").write_index("d/train.index")
    copy_to_another_machine(monkeypatch)
    assert list(sb.open("copy", index="train.index")) == SAMPLES
    assert sb.open("copy/[bc].tar", index="train.index", layout="classes")[0] == (b"b0", 0)
    # A scan would stop at this header.
    with Path("copy/a.tar").open("r+b") as file:
        file.seek(1024)
        file.write(b"damage")
    images = sb.open("copy", index="train.index")
    assert (len(images), images[2]) == (9, SAMPLES[2])
    for read in [lambda: images[1], images.read, lambda: images.__getitems__([0, 1])]:
        with pytest.raises(sb.ChangedError, match=r"a\.tar: '1\.jpg' is not as the index has it"):
            read()


def test_a_portable_index_of_other_tars_gives_no_wrong_value(monkeypatch):
    save("shards/0.tar", shard([1, 2, 3]))
    save("shards/1.tar", shard([1, 2, 3]))
    sb.open("shards").write_index("index")
    copy_to_another_machine(monkeypatch, "shards")
    save("copy/0.tar", shard([4, 2, 3]))
    save("copy/1.tar", shard([1, 5, 3]))
    with pytest.warns(match=r"1 of 2 tars were scanned, first 0\.tar"):
        images = sb.open("copy", index="index")
    assert images[0] == (b"s0", 4)
    with pytest.raises(sb.ChangedError):
        images[4]
    with pytest.warns(match="other arguments"):
        assert sb.open("shards", index="index", layout="classes").classes == ["0", "1"]


def test_a_damaged_portable_index_is_left_as_it_is_and_the_tars_are_scanned():
    sb.open("d").write_index("index")
    good = Path("index").read_bytes()
    for content, cause in [
        (b"a pickle", "no index"),
        (good[:8] + b"\2" + good[9:], "version 2"),
        (good[:40], "damaged or cut"),
        (good[:-1], "1 of 3 tars were scanned"),
    ]:
        Path("index").write_bytes(content)
        with pytest.warns(match=cause):
            assert list(sb.open("d", index="index")) == SAMPLES
        assert Path("index").read_bytes() == content


@pytest.mark.filterwarnings("ignore")
def test_nonsense_under_a_true_checksum_is_a_clean_error():
    sb.open("d").write_index("index")
    good = Path("index").read_bytes()
    rng = np.random.default_rng(0)
    end = 24 + int.from_bytes(good[12:20], "little")
    for _ in range(150):
        bad = bytearray(good)
        bad[rng.integers(24, end)] = rng.choice([0, 1, 2, 127, 255])
        bad[20:24] = zlib.crc32(bad[24:end]).to_bytes(4, "little")
        Path("index").write_bytes(bad)
        try:
            sb.open("d", index="index").to_arrow()
        except sb.Error as error:
            assert not isinstance(error, sb.InternalError)


def test_version_1_of_the_format_stays_as_it_is():
    save("shards/0.tar", {**shard([1, 20]), "s0.json": b"{}"})
    checksums = []
    for folder in ["d", "shards"]:
        for tar in Path(folder).iterdir():
            os.utime(tar, (0, 0))
        sb.open(folder).write_index("index")
        checksums.append(zlib.crc32(Path("index").read_bytes()))
    assert checksums == [1615758886, 3658634482]
