import unicodedata
from pathlib import Path

import pytest

import sourcebook as sb
from images import save, shard


@pytest.fixture(autouse=True)
def classes(in_scratch_folder):
    # macOS stores an accent apart from its letter.
    for count, name in enumerate(["ant", unicodedata.normalize("NFD", "café"), "sea lion"], 1):
        save(f"data/train/{name}.tar", {f"{n}.jpg": name[0].encode() for n in range(count)})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content",
    [
        "sea lion\ncafé\nant".encode(),
        "sea lion\r\ncafé\r\nant\r\n\r\n".encode("utf-8-sig"),
        "sea lion\rcafé\rant\r".encode(),
        "sea lion\r\ncafé\r\nant\r\n".encode("utf-16"),
        "\ufeffsea lion\ncafé\nant\n".encode("utf-16-be"),
        "sea lion\r\ncafé\r\nant\r\n\x1a".encode("cp1252"),
        " sea lion\t\ncafé\xa0\nant  \n \n".encode(),
    ],
)
def test_a_file_as_any_editor_saves_it(content):
    save("map.txt", content)
    images = sb.open("data/train", class_map="map.txt")
    assert images.classes == ["sea lion", "café", "ant"]
    assert list(images) == [(b"s", 0)] * 3 + [(b"c", 1)] * 2 + [(b"a", 2)]


@pytest.mark.parametrize("content", [b"\xef\xbb\xbfcaf\xe9", "ant\n".encode("utf-16") + b"x"])
def test_text_that_contradicts_its_byte_order_mark_is_refused(content):
    save("map.txt", content)
    with pytest.raises(ValueError, match=r"map\.txt.*byte order mark"):
        sb.open("data/train", class_map="map.txt")


def test_an_archive_with_a_condition_is_a_table_without_counts():
    filtered = sb.open("data/train", where="label == 1")
    assert len(filtered.read()) == 2
    assert "class_counts" not in filtered.metadata
    with pytest.raises(AttributeError, match="`where`"):
        filtered.batches(2)


def test_a_json_file():
    save("map.json", '{"ant": 2.0, "café": "1", "sea lion": 0}'.encode("utf-8-sig"))
    assert sb.open("data/train", class_map="map.json").classes == ["sea lion", "café", "ant"]
    save("map.json", b'["ant",]')
    with pytest.raises(ValueError, match=r"map\.json: it is not valid JSON: .* line 1"):
        sb.open("data/train", class_map="map.json")


@pytest.mark.filterwarnings("ignore")
def test_it_is_looked_for_as_given_and_then_beside_the_data():
    for place, name in [("data", "ant"), ("data/train", "café"), (".", "sea lion")]:
        save(f"{place}/map.txt", name.encode())
        assert sb.open("data/train", class_map="map.txt").classes == [name]
    with pytest.raises(FileNotFoundError, match=r"other\.txt.*beside the data"):
        sb.open("data/train", class_map=Path("other.txt"))


def test_what_it_leaves_out_and_what_has_no_data_are_reported():
    save("map.txt", b"owl\n\nant\n")
    with pytest.warns() as caught:
        images = sb.open("data/train", class_map="map.txt")
    assert (images.classes, list(images)) == (["owl", "", "ant"], [(b"a", 2)])
    assert images.metadata["unmapped_samples"] == 5
    assert images.metadata["classes_without_data"] == ["owl"]
    told = " ".join(str(warning.message) for warning in caught)
    for part in ["line 2 is blank", "leaves out 5 sample", "no data: 'owl'"]:
        assert part in told


@pytest.mark.filterwarnings("ignore")
def test_lists_and_mappings_in_a_catalog():
    for name in ["1", "2", "10"]:
        save(f"numbers/{name}.tar", {"a.jpg": name.encode()})
    save("val/10.tar", {"a.jpg": b"10"})
    Path("c.yaml").write_text("""sources:
      listed: {driver: tar_images, args: {path: numbers, class_map: [10, 1]}}
      merged: {driver: tar_images, args: {path: numbers, class_map: {10: 0, 2: 3, 1: 3}}}""")
    catalog = sb.open_catalog("c.yaml")
    assert list(catalog.listed) == [(b"10", 0), (b"1", 1)]
    assert list(catalog.merged) == [(b"10", 0), (b"1", 3), (b"2", 3)]
    assert catalog.merged.classes == ["10", "", "", "2"]
    assert list(sb.open("val", class_map=sb.open("numbers").classes)) == [(b"10", 2)]


@pytest.mark.filterwarnings("ignore")
def test_in_shards_numbers_get_new_labels_and_words_name_them():
    save("a.tar", shard(["07", 1, 0, 7]))
    assert list(sb.open("a.tar", class_map=[7, 0])) == [(b"s0", 0), (b"s2", 1), (b"s3", 0)]
    named = sb.open("a.tar", class_map=["cat", "dog"])
    assert named.read()[["class", "label"]].values.tolist() == [["dog", 1], ["cat", 0]]
    assert named.metadata["unmapped_samples"] == 2


@pytest.mark.parametrize(
    ("class_map", "message"),
    [
        (["owl"], "leaves no sample: it lists 'owl', and the data has 'ant', "),
        (["ant", "owl", "ant"], "'ant' is listed twice, for the labels 0 and 2"),
        ([], "lists no class"),
        ([True], "true is no name"),
        ({"ant": -1}, "labels go from 0"),
        ({"ant": 10**12}, "labels go from 0"),
        ({"0": "ant"}, "maps names to whole numbers"),
        (3, "expected a file's path"),
        ("data/train/ant.tar", "not text"),
    ],
)
def test_a_wrong_map(class_map, message):
    with pytest.raises(ValueError, match=message):
        sb.open("data/train", class_map=class_map)
