"""The tar_images driver, on tars that Python's tarfile wrote."""

import gzip
import re
import resource
import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import as_json, conforms, fails, flags, picture, read_table, survives_damage, write_tar


def test_each_tar_is_a_class_and_a_partition():
    for name in ["10", "2", "1"]:
        write_tar(f"d/{name}.tar", {f"./any/{n}.png": picture(n * int(name)) for n in [10, 9]})
    schema = as_json("inspect", "d")
    assert (schema["shape"], schema["npartitions"]) == ([6, 4], 3)
    assert schema["metadata"]["classes"] == ["1", "2", "10"]
    assert read_table("d").to_pylist() == [
        {"key": f"any/{n}.png", "class": name, "label": label, "image": picture(n * int(name))}
        for label, name in enumerate(["1", "2", "10"])
        for n in [9, 10]
    ]
    other = read_table("d", *flags(class_order="text", sample_order="archive"), "--partition", 1)
    assert other["class"].to_pylist() == ["10", "10"]
    assert other["key"].to_pylist() == ["any/10.png", "any/9.png"]
    conforms("d")


@given(
    st.lists(st.text("aAb-_ 0129é", min_size=1, max_size=5), min_size=1, max_size=12, unique=True)
)
def test_natural_order_compares_runs_of_digits_by_value(stems):
    def natural(name):
        runs = re.split(r"(\d+)", name.lower())
        return [int(run) if index % 2 else run for index, run in enumerate(runs)], name

    names = [f"{stem}.jpg" for stem in stems]
    write_tar("d/c.tar", dict.fromkeys(names, b"x"))
    assert read_table("d")["key"].to_pylist() == sorted(names, key=natural)


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_long_names_links_and_files_that_are_no_samples(form):
    long_name = "f" * 90 + "/" + "é" * 40 + ".JPEG"
    link, folder = tarfile.TarInfo(), tarfile.TarInfo()
    link.type, link.linkname, folder.type = tarfile.LNKTYPE, "a.png", tarfile.DIRTYPE
    members = {"a.png": picture(1), "._a.png": b"x", "notes.txt": b"x", "dir.jpg": folder}
    write_tar("d/c.tar", {**members, long_name: picture(2, "JPEG"), "z.png": link}, format=form)
    write_tar("d/empty.tar", {})
    Path("d/._c.tar").write_text("from macOS")
    table = read_table("d")
    assert table["key"].to_pylist() == ["a.png", long_name, "z.png"]
    assert table["image"].to_pylist() == [picture(1), picture(2, "JPEG"), picture(1)]
    assert as_json("inspect", "d")["metadata"] == {"classes": ["c"], "skipped_members": 2}


def test_more_tars_than_descriptors():
    for index in range(100):
        write_tar(f"d/{index}.tar", {"a.jpg": str(index).encode()})
    rows = as_json("head", "d", "-n", 100, limits={resource.RLIMIT_NOFILE: 64})
    assert [(row["label"], row["image"]) for row in rows] == [(n, str(n)) for n in range(100)]


def test_images_larger_than_a_piece_of_work():
    members = {f"{n}.jpg": bytes([n]) * size for n, size in enumerate([3 << 20, 0, 17 << 20, 9])}
    write_tar("d/c.tar", members)
    assert read_table("d")["image"].to_pylist() == list(members.values())


@pytest.mark.parametrize("size", [2236, 1636, 1536, 100, 0])
def test_a_tar_cut_anywhere_is_an_error(size):
    write_tar("d/c.tar", {f"{n}.jpg": bytes(600) for n in range(3)}, format=tarfile.USTAR_FORMAT)
    Path("d/c.tar").write_bytes(Path("d/c.tar").read_bytes()[:size])
    fails("inspect", "d", saying=["c.tar", "cut short", f"found {size}"])


def test_other_layouts_are_refused_and_not_mislabelled():
    write_tar("shards/0.tar", {"a.jpg": b"x", "a.cls": b"3"})
    write_tar("folders.tar", {"cat/1.jpg": b"x", "dog/1.jpg": b"x"})
    write_tar("packed/a.tar", {"1.jpg": b"x"})
    Path("packed/b.tar.gz").write_bytes(gzip.compress(Path("packed/a.tar").read_bytes()))
    write_tar("text/a.tar", {"1.txt": b"x"})
    Path("none").mkdir()
    fails("inspect", "shards", saying=["0.tar", "WebDataset"])
    fails("inspect", "folders.tar", saying="class folders")
    fails("inspect", "packed", saying=["b.tar.gz", "decompress"])
    fails("inspect", "text", saying="no tar holds a member that ends in .jpg")
    fails("inspect", "none", "--driver", "tar_images", saying="holds no .tar file")


def test_random_damage():
    write_tar("d/c.tar", {f"{'n' * 120}{n}.png": picture(n) for n in range(4)})
    survives_damage("d/c.tar", "d")


def test_members_are_never_lost_or_changed_without_a_word():
    write_tar("d/c.tar", {f"{n}.jpg": b"x" * 600 for n in range(5)}, format=tarfile.USTAR_FORMAT)
    whole = Path("d/c.tar").read_bytes()
    for damaged in [whole[:3072] + bytes(512) + whole[3584:], whole + whole]:
        Path("d/c.tar").write_bytes(damaged)
        fails("inspect", "d", saying=["c.tar", "but data follows"])
    sparse = tarfile.TarInfo()
    sparse.pax_headers = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0"}
    write_tar("d/c.tar", {"a.jpg": sparse})
    fails("inspect", "d", saying="sparse file")
    write_tar("d/c.tar", {"n" * (2 << 20) + ".jpg": b"x"}, format=tarfile.GNU_FORMAT)
    fails("inspect", "d", saying="no valid tar header at byte 0")
