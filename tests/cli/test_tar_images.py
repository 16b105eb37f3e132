"""The tar_images driver, on tars that Python's tarfile wrote."""

import re
import resource
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from images import save, shard, tar_bytes, wipe
from support import (
    DEMO,
    as_json,
    conforms,
    fails,
    flags,
    output,
    picture,
    read_table,
    survives_damage,
    write_tar,
)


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
    link = tarfile.TarInfo()
    folder = tarfile.TarInfo()
    link.type = tarfile.LNKTYPE
    link.linkname = "a.png"
    folder.type = tarfile.DIRTYPE
    members = {"a.png": picture(1), "._a.png": b"x", "notes.txt": b"x", "dir.jpg": folder}
    write_tar("d/c.tar", {**members, long_name: picture(2, "JPEG"), "z.png": link}, format=form)
    write_tar("d/empty.tar", {})
    Path("d/._c.tar").write_text("from macOS")
    table = read_table("d")
    assert table["key"].to_pylist() == ["a.png", long_name, "z.png"]
    assert table["image"].to_pylist() == [picture(1), picture(2, "JPEG"), picture(1)]
    assert as_json("inspect", "d")["metadata"] == {
        "layout": "classes",
        "classes": ["c"],
        "class_counts": {"c": 3},
        "skipped_members": 2,
    }


def test_more_tars_than_descriptors():
    for index in range(100):
        write_tar(f"d/{index}.tar", {f"{n}.jpg": str(index).encode() for n in range(5)})
    for _ in ["scanned", "from the index"]:
        rows = as_json("head", "d", "-n", 500, limits={resource.RLIMIT_NOFILE: 64})
        assert [(row["label"], row["image"]) for row in rows] == [
            (n // 5, str(n // 5)) for n in range(500)
        ]


def test_images_larger_than_a_piece_of_work():
    members = {f"{n}.jpg": bytes([n]) * size for n, size in enumerate([3 << 20, 0, 17 << 20, 9])}
    write_tar("d/c.tar", members)
    assert read_table("d")["image"].to_pylist() == list(members.values())


@pytest.mark.parametrize("size", [2236, 1636, 1536, 100, 0])
def test_a_tar_cut_anywhere_is_an_error(size):
    write_tar("d/c.tar", {f"{n}.jpg": bytes(600) for n in range(3)}, format=tarfile.USTAR_FORMAT)
    Path("d/c.tar").write_bytes(Path("d/c.tar").read_bytes()[:size])
    header = 1536 if size >= 1536 else 0
    fails("inspect", "d", saying=["c.tar", "cut short", f"at byte {header}", f"found {size}"])


def test_nothing_to_read():
    write_tar("text/a.tar", {"1.txt": b"x"})
    Path("none").mkdir()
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


@pytest.mark.parametrize("form", ["gnu", "posix", "ustar", "v7"])
def test_class_folders_as_the_tar_program_packs_them(form):
    for name, content in {"cat/1.jpg": b"1", "dog/10.JPG": b"3", "dog/9.png": b"2"}.items():
        save(f"pets/{name}", content)
    Path("pets/dog/same.jpg").hardlink_to("pets/cat/1.jpg")
    subprocess.run(["tar", "--format", form, "-cf", "pets.tar", "-C", "pets", "."], check=True)
    assert [tuple(row.values()) for row in read_table("pets.tar").to_pylist()] == [
        ("cat/1.jpg", "cat", 0, b"1"),
        ("dog/9.png", "dog", 1, b"2"),
        ("dog/10.JPG", "dog", 1, b"3"),
        ("dog/same.jpg", "dog", 1, b"1"),
    ]


def test_every_layout_conforms_and_survives_damage():
    save("nested.tar", {f"{name}.tar": tar_bytes({"1.jpg": b"x", "2.jpg": b""}) for name in "ba"})
    save("shards/0.tar", {**shard([2, 0, 1]), "s1.json": b"{}"})
    save("shards/1.tar", {**shard([1, 1]), "s0.txt": b"a caption"})
    conforms("nested.tar")
    conforms("shards")
    conforms("shards", class_map=[1, 0])
    survives_damage("nested.tar", "nested.tar", rounds=40)


def test_inspect_shows_class_counts():
    assert re.search(
        r"samples by class\n +circle +12\n +square +12\n", output("inspect", DEMO, "shapes")
    )
    save("many.tar", {f"{c}/{n}.jpg": b"x" for c in range(40) for n in range(c + 1)})
    assert re.search(r"29 +30\n +… 10 more +31 to 40 each\n", output("inspect", "many.tar"))
    assert as_json("inspect", "many.tar")["metadata"]["class_counts"]["39"] == 40


def test_the_index_command_spares_another_machine_the_scan(monkeypatch, tmp_path):
    for name in ["10", "2"]:
        save(f"train/{name}.tar", {"a.jpg": b"x", "b.jpg": b"y"})
    assert output("index", "train") == "4 sample(s) of 2 class(es) in 2 tar(s)\n"
    entry = "{driver: tar_images, args: {path: train, index: train.index}}"
    Path("catalog.yaml").write_text(f"sources: {{train: {entry}}}")
    fails("inspect", "catalog.yaml", "train", saying=["'index'", "train.index", "no such file"])
    report = as_json(
        "index", "catalog.yaml", "train", "--to", "train.index", "--classes-to", "c.txt"
    )
    assert report == {"samples": 4, "classes": 2, "tars": 2, "path": "train.index"}
    assert Path("c.txt").read_text() == "2\n10\n"

    monkeypatch.setenv("SOURCEBOOK_CACHE_DIR", str(tmp_path / "other-cache"))
    shutil.move("train", "moved")
    wipe("moved/2.tar")
    assert as_json("inspect", "moved", *flags(index="train.index"))["shape"] == [4, 4]
    fails("index", DEMO, "scans", saying="only an image archive")
    fails("index", "moved", "--to", "moved/10.tar", saying="name of a tar")


def test_init_names_a_lone_tar_by_itself():
    save("lab/pets.tar", {"cat/1.jpg": b"x", "dog/1.jpg": b"x"})
    output("init", "lab", "--to", "lab/catalog.yaml")
    assert read_table("lab/catalog.yaml", "pets")["class"].to_pylist() == ["cat", "dog"]
