"""Every way in which images lie in tars."""

import bz2
import gzip
import lzma
import os
import pickle
import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import sourcebook as sb
from images import save, shard, tar_bytes
from support import write_tar


def column(source, name):
    return source.to_arrow(columns=name)[name].to_pylist()


def test_a_tars_stem_is_its_class_whatever_folders_it_holds():
    save("d/c2.TAR", {"./2.jpg": b"2", "x/y/3.JPEG": b"3"})
    save("d/c1.tar", {"./1.jpg": b"1"})
    for path in ["d", "d/c*", "d/{c1.tar,c2.TAR}", ["d/c2.TAR", "d/c1.tar"]]:
        images = sb.open(path)
        assert (images.classes, list(images)) == (["c1", "c2"], [(b"1", 0), (b"2", 1), (b"3", 1)])


def test_one_tar_with_class_folders():
    litter = ["._1.jpg", "2/._1.jpg", "__MACOSX/2/1.jpg", "2/.ipynb_checkpoints/1.jpg", "2/a.txt"]
    members = {f"./train/{name}.jpg": name.encode() for name in ["10/b", "2/a10", "10/a", "2/A9"]}
    save("a.tar", members | dict.fromkeys(litter, b"x"))
    images = sb.open("a.tar")
    assert list(images) == [(b"2/A9", 0), (b"2/a10", 0), (b"10/a", 1), (b"10/b", 1)]
    assert (images.npartitions, images.metadata["skipped_members"]) == (2, 5)
    other = images(class_order="text", sample_order="archive")
    assert other.classes == ["10", "2"]
    assert [image for image, _ in other] == [b"10/b", b"10/a", b"2/a10", b"2/A9"]


def test_doubtful_classes_are_told():
    save("a.tar", {"cat/images/1.jpg": b"x", "dog/images/1.jpg": b"x"})
    with pytest.warns(match="'cat/images' and 'dog/images' form one class"):
        assert sb.open("a.tar").classes == ["images"]
    save("b.tar", {"cat/1.jpg": b"x", "preview.jpg": b"x"})
    with pytest.warns(match="'preview.jpg' lie outside the classes"):
        assert sb.open("b.tar").classes == ["b", "cat"]


def test_a_tar_of_class_tars():
    inner = {
        f"n{n}": tar_bytes({f"x/{m}.JPEG": b"%d %d" % (n, m) for m in [10, 9]}) for n in [10, 2]
    }
    save("train.tar", {f"./{name}.tar": tar for name, tar in inner.items()} | {"._n2.tar": b"x"})
    images = sb.open("train.tar")
    assert images.classes == ["n2", "n10"]
    assert list(images) == [(b"2 9", 0), (b"2 10", 0), (b"10 9", 1), (b"10 10", 1)]
    with pytest.raises(ValueError, match=r"train\.tar, member 'n2\.tar/x/9\.JPEG'"):
        next(images.batches(1))

    save("cut.tar", {"a.tar": inner["n2"], "b.tar": inner["n2"][:1100]})
    with pytest.raises(ValueError, match=r"cut\.tar: in the inner tar 'b\.tar'.* at byte 12288"):
        sb.open("cut.tar")
    save("packed.tar", {"a.tar": inner["n2"], "b.tar.gz": gzip.compress(inner["n2"])})
    with pytest.raises(ValueError, match=r"'b\.tar\.gz' is a compressed tar"):
        sb.open("packed.tar")
    deep = inner["n2"]
    for _ in range(3):
        deep = tar_bytes({"a.tar": deep})
    save("deep.tar", deep)
    with pytest.raises(ValueError, match="more than two levels down"):
        sb.open("deep.tar")


@pytest.mark.parametrize(
    ("ending", "compress"),
    [("tar.gz", gzip), ("tgz", gzip), ("tar", gzip), ("tar.bz2", bz2), ("tar.xz", lzma)],
)
def test_a_compressed_tar_is_unpacked_once(ending, compress):
    save(f"d/g.{ending}", compress.compress(tar_bytes({"c/1.jpg": b"one"})))
    assert (sb.open("d").classes, sb.open(f"d/g.{ending}").classes) == (["g"], ["c"])
    cache = Path(os.environ["SOURCEBOOK_CACHE_DIR"])
    before = {file: file.stat().st_mtime_ns for file in cache.rglob("*.data")}
    assert list(sb.open(f"d/g.{ending}")) == [(b"one", 0)]
    assert {file: file.stat().st_mtime_ns for file in cache.rglob("*.data")} == before

    save(f"d/g.{ending}", Path(f"d/g.{ending}").read_bytes()[:-20])
    with pytest.raises(ValueError, match="damaged or cut short"):
        sb.open("d")


def test_names_and_attributes_that_are_no_text():
    with_attribute = tarfile.TarInfo()
    with_attribute.pax_headers = {"SCHILY.xattr.com.apple.provenance": "\1\n30 path=wrong.txt\n"}
    write_tar("mac.tar", {"é" * 80 + "/1.jpg": with_attribute})
    assert sb.open("mac.tar").classes == ["é" * 80]
    latin = {"format": tarfile.GNU_FORMAT, "encoding": "latin-1"}
    save("latin.tar", tar_bytes({"é/1.jpg": b"x", "è/1.jpg": b"x"}, **latin))
    assert sb.open("latin.tar").classes == [r"\xe8", r"\xe9"]


def test_shards_keep_their_order_and_fields_are_columns():
    for number in [8, 9, 10]:
        save(f"d/{number:02}.tar", shard([number, 0], prefix=f"z{number}-"))
    save(
        "d/09.tar",
        {"b.PNG": b"b", "b.cls": b" 3\r\n", "b.Label": b"L", "b.json": b"", "README.md": b"x"},
    )
    images = sb.open("d/{10..08}.tar")
    assert images.targets.tolist() == [10, 0, 3, 8, 0]
    assert images.classes == [str(n) for n in range(11)]
    assert images.metadata["class_counts"] == {"0": 2, "3": 1, "8": 1, "10": 1}
    assert images.metadata["skipped_members"] == 1
    assert images.to_arrow(slice(1, 3)).to_pylist() == [
        {"key": "z10-1", "class": "0", "label": 0, "image": b"z10-1", "json": None, ".label": None},
        {"key": "b", "class": "3", "label": 3, "image": b"b", "json": b"", ".label": b"L"},
    ]
    with pytest.raises(FileNotFoundError, match=r"11\.tar"):
        sb.open("d/{08..11}.tar")


def test_a_dot_in_a_name_starts_the_field():
    names = ["a.b.jpg", "v1.0/a.jpg", "v1.0/a.seg.PNG", "v1.0/._a.jpg", "__meta__/x.jpg", "nodot"]
    save("a.tar", {name: name.encode() for name in names})
    images = sb.open("a.tar", layout="webdataset")
    assert column(images, "key") == ["a", "v1.0/a"]
    assert list(images) == [(b"a.b.jpg", -1), (b"v1.0/a.jpg", -1)]
    assert column(images, "seg.png") == [None, b"v1.0/a.seg.PNG"]
    assert (column(images, "label"), images.classes) == ([None, None], [])


@given(st.permutations([f"{key}.{field}" for key in "abc" for field in ["jpg", "cls", "txt"]]))
def test_members_are_grouped_by_key_wherever_they_lie(names):
    save(
        "a.tar", {name: b"%d" % ord(name[0]) if "cls" in name else name.encode() for name in names}
    )
    keys = list(dict.fromkeys(name[0] for name in names))
    images = sb.open("a.tar")
    assert list(images) == [(f"{key}.jpg".encode(), ord(key)) for key in keys]
    assert column(images, "txt") == [f"{key}.txt".encode() for key in keys]
    assert column(images(sample_order="natural"), "key") == ["a", "b", "c"]


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_keys_and_links_in_shards(form):
    stem = "k" * 120
    members = {
        f"{stem}.jpg": b"1",
        f"{stem}.cls": b"7",
        "b.jpg": f"{stem}.jpg",
        "b.cls": f"{stem}.cls",
    }
    save("a.tar", tar_bytes(members, format=form))
    assert column(sb.open("a.tar"), "key") == [stem, "b"]
    assert list(sb.open("a.tar")) == [(b"1", 7), (b"1", 7)]


def test_equal_names_in_different_shards_are_two_samples():
    save("k0.tar", {"a.jpg": b"0"})
    save("k1.tar", {"a.jpg": b"1"})
    assert list(sb.open("k{0..1}.tar", layout="webdataset")) == [(b"0", -1), (b"1", -1)]
    assert list(sb.open("k{0..1}.tar")) == [(b"0", 0), (b"1", 1)]


def test_a_repeated_member_is_reported_and_loses_no_other():
    save("k.tar", [("a.JPG", b"1"), ("b.jpg", b"2"), ("a.JPG", b"3"), ("c.jpg", b"4")])
    with pytest.raises(ValueError, match=r"k\.tar: the member 'a\.JPG' repeats the field 'jpg'"):
        sb.open("k.tar", layout="webdataset")
    with pytest.warns(match="left out 1 broken sample"):
        assert column(sb.open("k.tar", layout="webdataset", on_error="skip"), "key") == ["b", "c"]
    for order, images in {"natural": b"1324", "archive": b"1234"}.items():
        with pytest.warns(match=r"'a\.JPG' is stored twice"):
            assert b"".join(column(sb.open("k.tar", sample_order=order), "image")) == images


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({**shard([5]), "x.jpg": b"", "x.json": b""}, "'x' has no label.*: jpg, json"),
        ({**shard([5]), "x.cls": b"1", "x.npy": b""}, "'x' has no image.*: cls, npy"),
        ({**shard([5]), "x.jpg": b"", "x.cls": b"cat"}, "'x.cls' holds 'cat', not a whole number"),
        ({**shard([5]), "x.jpg": b"", "x.cls": b"\n"}, "'x.cls' holds no label"),
        ({"x.jpg": b"", "x.json": b""}, "'x' has no label.*: jpg, json"),
    ],
)
def test_a_sample_that_lacks_a_part(members, message):
    save("d/0.tar", shard([5]))
    save("d/1.tar", members)
    with pytest.raises(sb.InvalidDataError, match=rf"1\.tar: .*{message}"):
        sb.open("d")
    with pytest.warns(match=message):
        images = sb.open("d", on_error="skip")
    assert (set(images), images.metadata["broken_samples"]) == ({(b"s0", 5)}, 1)
    assert_frame_equal(images.to_dask().compute(), images.read())


@pytest.mark.parametrize("size", [2236, 1636])
def test_a_damaged_shard_fails_unless_it_is_skipped_and_counted(size):
    whole = tar_bytes({f"{n}.jpg": bytes([n]) * 600 for n in range(3)}, format=tarfile.USTAR_FORMAT)
    save("a.tar", whole[:size])
    with pytest.warns(match="1 damaged tar"):
        images = sb.open("a.tar", layout="webdataset", on_error="skip")
    assert (list(images), images.metadata["damaged_tars"]) == ([(bytes(600), -1)], 1)
    with pytest.raises(ValueError, match=rf"a\.tar: .*cut short.* byte 1536.* found {size}"):
        sb.open("a.tar", layout="webdataset")


def test_detection_of_shards_without_numbers_for_labels():
    captioned = {"a.jpg": b"x", "a.txt": b"a caption"}
    save("laion/00001.tar", captioned)
    save("annotated/n01440764.tar", captioned)
    save("words/0.tar", shard(["dog", "cat"]))
    assert column(sb.open("laion"), "txt") == [b"a caption"]
    assert sb.open("annotated").classes == ["n01440764"]
    assert (sb.open("words").classes, column(sb.open("words"), "label")) == (["cat", "dog"], [1, 0])
    assert sb.open("words", layout="classes").classes == ["0"]


@pytest.mark.filterwarnings("ignore:.*class map")
@pytest.mark.parametrize(
    ("path", "args"),
    [
        ("folders.tar", {}),
        ("folders.tar", {"class_map": "map.txt"}),
        (["folders.tar"], {}),
        ("nested/0.tar", {"class_map": ["c", "", "a"]}),
        ("nested", {}),
        ("nested", {"class_map": ["b", "a", "c"]}),
        ("shards/{0..2}.tar", {}),
        ("shards", {"class_map": {"7": 0, "2": 1}}),
        ("shards", {"class_map": ["zero", "one", "two"]}),
    ],
)
def test_dask_and_pickles_give_the_same_rows_in_every_layout(path, args, monkeypatch):
    inner = tar_bytes({"1.jpg": b"1", "2.jpg": b"2"})
    save("folders.tar", {f"{name}/{n}.jpg": name.encode() for name in "bac" for n in range(2)})
    save("map.txt", b"c\na\n")
    save("nested/0.tar", {"a.tar": inner, "c.tar": inner})
    save("nested/1.tar", {"b.tar": inner})
    save("shards/0.tar", {**shard([2, 1, 7]), "s0.json": b"{}"})
    save("shards/1.tar", {})
    save("shards/2.tar", {**shard([1, 1]), "s1.txt": b"text"})
    images = sb.open(path, **args)
    rows = images.read()
    pickled = pickle.dumps(images)
    monkeypatch.chdir("/")
    assert_frame_equal(images.to_dask().compute(), rows)
    assert_frame_equal(pickle.loads(pickled).read(), rows)
