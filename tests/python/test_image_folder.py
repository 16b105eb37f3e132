"""Folders of images, compared with the rules of torchvision's `ImageFolder`."""

import os
import pickle
import tempfile
import warnings
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import sourcebook as sb
from images import plain, save
from support import as_json, conforms, fails, output, run

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def write(*paths, root="d"):
    for path in paths:
        save(Path(root, path), os.fsencode(path))


def keys(source):
    return source.to_arrow(columns="key")["key"].to_pylist()


def by_torchvisions_rules(root):
    """The classes, and each sample's path and label."""
    classes = sorted(entry.name for entry in os.scandir(root) if entry.is_dir())
    return classes, [
        (Path(folder, name), label)
        for label, top in enumerate(classes)
        for folder, _, names in sorted(os.walk(Path(root, top), followlinks=True))
        for name in sorted(names)
        if name.lower().endswith(EXTENSIONS)
    ]


FOLDERS = st.lists(
    st.sampled_from(["a", "a b", "a-", "a0", "B", "10", "2", "é"]), min_size=1, max_size=3
)
NAMES = st.tuples(
    st.sampled_from(["1", "10", "2", "Z", "a.b", ".x", "ü"]),
    st.sampled_from([*EXTENSIONS, ".JPEG", ".Tif", ".txt", "jpg"]),
).map("".join)


@given(st.lists(st.tuples(FOLDERS, NAMES), max_size=25))
def test_classes_order_and_labels_are_torchvisions(files):
    root = tempfile.mkdtemp(dir=".")
    write("a/first.png", *("/".join([*folders, name]) for folders, name in files), root=root)
    classes, samples = by_torchvisions_rules(root)
    with warnings.catch_warnings(action="ignore"):
        images = sb.open(root, "image_folder")
    assert images.classes == classes
    assert list(images) == [(path.read_bytes(), label) for path, label in samples]
    assert images.targets.tolist() == [label for _, label in samples]
    assert keys(images) == [str(path.relative_to(root)) for path, _ in samples]


def test_it_is_detected_and_is_a_table_too():
    write("10/b10.gif", "10/b9.jpg", "2/x/a.png", "2/notes.txt")
    images = sb.open("d")
    assert images.metadata == {
        "layout": "classes",
        "classes": ["10", "2"],
        "class_counts": {"10": 2, "2": 1},
        "skipped_files": 1,
    }
    assert images.to_arrow([2]).to_pylist() == [
        {"key": "2/x/a.png", "class": "2", "label": 1, "image": b"2/x/a.png"}
    ]
    natural = images(class_order="natural", sample_order="natural")
    assert keys(natural) == ["2/x/a.png", "10/b9.jpg", "10/b10.gif"]
    assert images(class_folder="parent").classes == ["10", "x"]
    assert images(where="label == 1", columns=["key"]).read().key.tolist() == ["2/x/a.png"]
    assert images.npartitions == 2
    conforms("d")


def test_a_folder_of_other_data_with_a_figure_is_not_detected():
    write("a.dat", "b.dat", "c.dat", "figures/a.png")
    with pytest.raises(sb.UnsupportedError, match="no driver recognises"):
        sb.open("d")


def test_without_classes_the_images_have_no_labels():
    write("2.jpg", "10.jpg", "docs/README.md")
    for path in ["d", "d/*.jpg"]:
        images = sb.open(path)
        assert (images.classes, list(images)) == ([], [(b"10.jpg", -1), (b"2.jpg", -1)])
        assert images.to_arrow()["label"].null_count == 2


def test_globs_and_lists_select_below_their_common_folder():
    write("a/1.jpg", "a/2.png", "b/1.jpg", "c/1.jpg")
    assert keys(sb.open("d/*/*.jpg")) == ["a/1.jpg", "b/1.jpg", "c/1.jpg"]
    assert list(sb.open("d/{c,b}")) == [(b"b/1.jpg", 0), (b"c/1.jpg", 1)]
    with pytest.raises(FileNotFoundError, match="d/z"):
        sb.open("d/{a,z}")


def test_litter_is_left_out_and_doubts_are_told():
    write("a/1.jpg", "a/._1.jpg", "c/1.jpg", "__MACOSX/a/._1.jpg", ".git/config", ".DS_Store")
    assert keys(sb.open("d")) == ["a/1.jpg", "c/1.jpg"]
    Path("d/b").mkdir()
    with pytest.warns(match="'b' hold no image"):
        assert sb.open("d").targets.tolist() == [0, 2]
    assert sb.open("d", class_map=["c", "a"]).targets.tolist() == [0, 1]
    write("b/1.jpg", "loose.jpg")
    with pytest.warns(match="'loose.jpg' lie outside the class folders"):
        assert len(sb.open("d")) == 3
    assert keys(sb.open("d", layout="flat")) == ["loose.jpg"]
    write(".ipynb_checkpoints/1.jpg")
    with pytest.warns(match="hidden folders '.ipynb_checkpoints'"):
        assert sb.open("d", layout="classes").classes == ["a", "b", "c"]
    write("train/cat/1.jpg", "val/cat/1.jpg", root="splits")
    with pytest.warns(match="named like splits"):
        assert sb.open("splits").classes == ["train", "val"]


def test_a_class_map_selects_classes():
    write("a/1.jpg", "b/1.jpg")
    save("d/map.txt", b"b\n")
    with pytest.warns(match="leaves out 1 sample"):
        assert list(sb.open("d", class_map="map.txt")) == [(b"b/1.jpg", 0)]
    with pytest.raises(sb.InvalidArgumentError, match="leaves no sample"):
        sb.open("d", class_map=["z"])


def test_links_are_followed_and_names_need_not_be_text():
    write("a/1.jpg", os.fsdecode(b"\xe9/\xe8.jpg"))
    Path("d/b").symlink_to("a")
    Path("d/a/2.jpg").symlink_to("1.jpg")
    images = sb.open("d")
    assert list(images) == [(path.read_bytes(), n) for path, n in by_torchvisions_rules("d")[1]]
    assert keys(images)[-1] == r"\xe9/\xe8.jpg"


@pytest.mark.parametrize(
    ("link", "target", "cause", "count"),
    [
        ("a/2.jpg", "absent", "leads to no file", "broken_samples"),
        ("a/up", "..", "leads to a folder that holds it", "unreadable_folders"),
    ],
)
def test_a_broken_link_fails_unless_it_is_skipped(link, target, cause, count):
    write("a/1.jpg")
    Path("d", link).symlink_to(target)
    with pytest.raises(sb.InvalidDataError, match=f"{link}: the link {cause}"):
        sb.open("d")
    with pytest.warns(match=cause):
        images = sb.open("d", on_error="skip")
    assert (keys(images), images.metadata[count]) == (["a/1.jpg"], 1)


def test_batches_and_a_contact_sheet_name_or_skip_a_broken_image():
    save("d/a/1.png", plain(10))
    save("d/b/1.png", b"")
    save("d/b/2.png", plain(20))
    with pytest.raises(sb.InvalidDataError, match=r"b/1\.png"):
        next(sb.open("d").batches(3))
    with pytest.warns(match=r"b/1\.png"):
        sb.open("d", on_error="skip").plot("sheet.svg")
    with warnings.catch_warnings(action="ignore"):
        pixels, labels = next(sb.open("d", on_error="skip").batches(3))
    assert (pixels[:, 0, 0, 0].tolist(), labels.tolist()) == ([10, 20], [0, 1])


def test_a_changed_folder_is_read_as_it_is_now():
    write("a/1.jpg", "a/2.jpg")
    images = sb.open("d")
    images.write_index("index")
    assert keys(sb.open("d", index="index")) == keys(images)
    frame = images.to_dask()
    Path("d/a/1.jpg").rename("d/a/3.jpg")
    assert keys(sb.open("d")) == ["a/2.jpg", "a/3.jpg"]
    with pytest.warns(match="out of date"):
        assert keys(sb.open("d", index="index")) == ["a/2.jpg", "a/3.jpg"]
    with pytest.raises(sb.ChangedError, match=r"1\.jpg: the file is gone"):
        images[0]
    with pytest.raises(sb.ChangedError, match="folder has changed"):
        frame.compute()


@pytest.mark.parametrize("args", [{}, {"class_map": ["b", "a"]}, {"where": "label == 1"}])
def test_dask_and_pickles_give_the_same_rows(args):
    write("a/1.jpg", "b/1.jpg", "b/x/1.jpg")
    images = sb.open("d", **args)
    assert_frame_equal(images.to_dask().compute(), images.read())
    assert_frame_equal(pickle.loads(pickle.dumps(images)).read(), images.read())


def test_on_an_object_store_an_image_is_one_request(web):
    write("a/1.jpg", "a/x/2 %.jpg", "b/1.jpg", root="www/lab/d")
    images = sb.open("s3://lab/d", storage_options=web.s3)
    web.log = []
    assert list(images) == list(sb.open("www/lab/d"))
    assert len(web.log) == 3


def test_an_index_serves_a_server_that_cannot_be_listed(web):
    write("a/1.jpg", "b/2 %41#?.jpg", root="www/d")
    assert as_json("index", "www/d", "--to", "www/d.index")["samples"] == 2
    assert Path("www/d.index").read_bytes().startswith(b"SBDIRIDX\1\0\0\0")
    assert list(sb.open(f"{web.url}/d/", "image_folder", index="d.index")) == list(sb.open("www/d"))
    save("www/d.index", Path("www/d.index").read_bytes()[:-1])
    with pytest.raises(sb.InvalidDataError, match="damaged or cut"):
        sb.open(f"{web.url}/d/", "image_folder", index="d.index")


def test_init_finds_data_sets_and_a_lock_file_pins_every_image():
    write(*(f"pets/{split}/{name}/1.jpg" for split in ["train", "val"] for name in ["cat", "dog"]))
    write("seg/images/1.jpg", "seg/masks/1.png", "run/loss.png")
    for name in "ab":
        save(f"d/run/{name}.csv", b"x\n1\n")
    result = run("init", "d", "--to", "d/catalog.yaml")
    assert "run/loss.png" in result.stderr
    entries = yaml.safe_load(Path("d/catalog.yaml").read_text())["sources"]
    assert [name for name, entry in entries.items() if entry["driver"] == "image_folder"] == [
        "pets_train",
        "pets_val",
        "seg_images",
        "seg_masks",
    ]
    assert sb.open_catalog("d/catalog.yaml").pets_val.classes == ["cat", "dog"]
    output("check", "d/catalog.yaml", "--lock")
    save("d/pets/val/dog/1.jpg", b"another")
    assert "dog/1.jpg changed" in run("check", "d/catalog.yaml", "--locked").stdout
    fails("index", "d/pets/val", "--to", "d/pets/val/dog/1.jpg", saying="name of an image")
