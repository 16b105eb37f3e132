"""How shards are told from class tars, and which of their fields are the image and the label."""

import zlib
from pathlib import Path

import pytest

import sourcebook as sb
from images import save

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def members(*fields, keys="abc"):
    return {f"{key}.{field}": field.encode() for key in keys for field in fields}


def shards(*fields, name="train-%06d"):
    for number in range(2):
        save(f"d/{name % number}.tar", members(*fields))


@pytest.mark.parametrize("name", ["train-%06d", "shard_%d", "train-%05d-of-00002"])
@pytest.mark.parametrize("other", ["npy", "caption.txt", "meta.json", "xml"])
def test_members_that_share_keys_are_shards(name, other):
    shards("jpg", other, name=name)
    assert list(sb.open("d")) == [(b"jpg", -1)] * 6


def test_small_numbers_alone_are_classes_without_a_notice():
    shards("jpg", name="%d")
    assert sb.open("d").classes == ["0", "1"]


def test_class_tars_with_xml_annotations_stay_classes():
    shards("jpg", "xml", name="%d")
    assert sb.open("d").targets.tolist() == [0, 0, 0, 1, 1, 1]
    save("cat.tar", members("jpg", "xml"))
    assert sb.open("cat.tar").classes == ["cat"]


def test_one_tar_of_captions_is_a_shard_and_dotted_names_share_no_key():
    save("captions.tar", members("jpg", "txt"))
    assert list(sb.open("captions.tar")) == [(b"jpg", -1)] * 3
    save("pets.tar", {f"{pet}/{pet}.{n}.jpg": b"x" for pet in ["cat", "dog"] for n in range(3)})
    assert sb.open("pets.tar").metadata["class_counts"] == {"cat": 3, "dog": 3}


@pytest.mark.parametrize(
    ("fields", "name", "layout"),
    [(["jpg"], "train-%06d", "classes"), (["jpg", "txt"], "%d", "webdataset")],
)
def test_numbered_tars_that_could_be_either_are_told(fields, name, layout):
    shards(*fields, name=name)
    with pytest.warns(match="numbered tar.*`layout: "):
        assert sb.open("d").metadata["layout"] == layout
    assert len(sb.open("d", layout=layout)) == 6


@pytest.mark.parametrize(
    ("image", "other"),
    [
        ("jpg", "mask.png"),
        ("jpg", "png"),
        ("rgb.jpg", "depth.png"),
        ("rgb.jpg", "png"),
        ("image.png", "annotation.png"),
        ("view.tif", "depth.jpg"),
    ],
)
def test_among_several_images_the_photograph_is_taken_and_told(image, other):
    shards(image, other, name="part%d")
    with pytest.warns(match=f"'{image}' is taken as the image, rather than '{other}'.*`image`"):
        assert list(sb.open("d")) == [(image.encode(), -1)] * 6
    chosen = sb.open("d", image=other)
    assert list(chosen) == [(other.encode(), -1)] * 6
    assert chosen.to_dask().compute()[image].tolist() == [image.encode()] * 6


def test_a_mask_never_stands_in_for_a_missing_image():
    save("000.tar", members("jpg", "png") | {"z.png": b"mask"})
    with pytest.raises(sb.InvalidDataError, match="'z' has no image but 'png'"):
        sb.open("000.tar")
    with pytest.warns(match="left out 1 broken"):
        assert len(sb.open("000.tar", image="jpg", on_error="skip")) == 3
    with pytest.raises(sb.InvalidDataError, match=r"no field 'jpeg'.*fields are: jpg, png"):
        sb.open("000.tar", image="jpeg")
    with pytest.raises(sb.InvalidArgumentError, match="layout: classes"):
        sb.open("000.tar", image="jpg", layout="classes")


def test_any_field_can_be_the_label():
    save("a.tar", {"a.jpg": b"x", "a.label.cls": b"7", "a.txt": b"cat\n"})
    assert list(sb.open("a.tar")) == [(b"x", 7)]
    assert sb.open("a.tar", label="txt").classes == ["cat"]
    save("b.tar", {"a.jpg": b"x", "a.cls": b"1", "a.coarse.cls": b"2"})
    with pytest.warns(match="'cls' is taken as the label, rather than 'coarse.cls'"):
        assert list(sb.open("b.tar")) == [(b"x", 1)]
    coarse = sb.open("b.tar", label="coarse.cls")
    assert (list(coarse), coarse.read()["cls"].tolist()) == ([(b"x", 2)], [b"1"])


def test_listed_rows_tell_a_missing_field_from_an_empty_one():
    save("d/000.tar", members("jpg", "txt") | {"b.txt": b""})
    save("d/001.tar", members("jpg", "txt") | {"z.jpg": b"z"})
    assert sb.open("d").to_arrow([6, 1, 3, 1], ["txt"])["txt"].to_pylist() == [
        None,
        b"",
        b"txt",
        b"",
    ]


def test_every_format_of_torchvision_and_gif_is_an_image():
    endings = ["bmp", "gif", "jpeg", "jpg", "pgm", "png", "ppm", "tif", "tiff", "webp"]
    save("a.tar", {f"{ending}/1.{ending.upper()}": b"x" for ending in endings})
    assert sb.open("a.tar").classes == endings


def test_class_folders_with_subfolders():
    names = ["cat/10.jpg", "cat/2.jpg", "cat/0/1.jpg", "dog/1.jpg"]
    save("a.tar", {f"train/{name}": name.encode() for name in reversed(names)})
    with pytest.warns(match="class '0', not 'cat'.*`class_folder: top`"):
        assert sb.open("a.tar").classes == ["0", "cat", "dog"]
    assert sb.open("a.tar", class_folder="parent").classes == ["0", "cat", "dog"]
    images = sb.open("a.tar", class_folder="top", class_order="text", sample_order="text")
    assert list(images) == [(name.encode(), int("dog" in name)) for name in names]


def without_rules(index):
    """The index as the first release would have written it, which recorded no rules."""
    content = Path(index).read_bytes()
    end = 24 + int.from_bytes(content[12:20], "little")
    assert content[end - 4 : end] == b"\2\0\0\0"
    directory = content[24 : end - 4]
    header = len(directory).to_bytes(8, "little") + zlib.crc32(directory).to_bytes(4, "little")
    Path(index).write_bytes(content[:12] + header + directory + content[end:])


def test_an_index_is_not_used_where_other_rules_or_choices_made_it():
    save("a.tar", {"ant/1.jpg": b"x", "bee/README": b"perhaps a TIFF"})
    sb.open("a.tar").write_index("index")
    assert len(sb.open("a.tar", index="index")) == 1
    without_rules("index")
    with pytest.warns(match="earlier release, so 1 of 1 tars were scanned"):
        sb.open("a.tar", index="index")

    shards("jpg", "png")
    sb.open("d", image="png").write_index("index")
    assert sb.open("d", image="png", index="index")[0] == (b"png", -1)
    with pytest.warns(match="other arguments"):
        assert sb.open("d", image="jpg", index="index")[0] == (b"jpg", -1)
