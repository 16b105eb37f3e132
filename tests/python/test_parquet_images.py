"""Images in Parquet, as Hugging Face's `datasets` stores them."""

import json
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import sourcebook as sb
from images import plain
from support import as_json, conforms, output

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def images(shades):
    cells = [{"bytes": plain(it), "path": None} if isinstance(it, int) else it for it in shades]
    return pa.array(cells, IMAGE)


def write(path, names=("cat", "dog"), **columns):
    """With `names`, the footer describes each column as images or as labels of those classes."""
    table = pa.table(columns)
    if names:
        labels = {"names": names, "_type": "ClassLabel"}
        features = {f.name: {"_type": "Image"} if f.type == IMAGE else labels for f in table.schema}
        footer = json.dumps({"info": {"features": features}})
        table = table.replace_schema_metadata({"huggingface": footer})
    Path(path).parent.mkdir(exist_ok=True)
    pq.write_table(table, path, row_group_size=4)


def epoch(source, **options):
    with warnings.catch_warnings(action="ignore"):
        batches = list(source.batches(3, **options))
    return [
        (int(image[0, 0, 0]), int(label))
        for pixels, labels in batches
        for image, label in zip(pixels, labels, strict=True)
    ]


def test_it_has_samples_and_stays_a_table():
    labels = [0, 1, -1, None, 1] * 2
    for part in range(2):
        write(f"d/{part}.parquet", img=images(range(10 * part, 10 * part + 10)), label=labels)
    source = sb.open("d")
    targets = [0, 1, -1, -1, 1] * 4
    assert (source.classes, source.targets.tolist()) == (["cat", "dog"], targets)
    assert epoch(source) == sorted(epoch(source, shuffle=True)) == list(enumerate(targets))
    dataset = source.with_transform(bytes)
    assert dataset[11] == (plain(11), 1)
    assert dataset.__getitems__([19, 0, 19]) == [(plain(n), targets[n]) for n in [19, 0, 19]]
    source.plot("sheet.svg")
    assert ">dog<" in Path("sheet.svg").read_text()

    assert source[11]["img"] == {"bytes": plain(11), "path": None}
    assert next(iter(source))["label"] == source.__getitems__([0])[0]["label"] == 0
    assert list(source.metadata) == ["huggingface"]
    assert "Table of 20 rows" in output("init", "d")
    assert_frame_equal(source.to_dask().compute(), source.read())
    conforms("d")


def test_a_shuffled_epoch_reads_each_row_group_once(web):
    noise = np.random.default_rng(0).bytes
    cells = [{"bytes": plain(n) + noise(20_000), "path": None} for n in range(40)]
    write("www/a.parquet", image=images(cells), label=[0] * 40)
    source = sb.open(f"{web.url}/a.parquet")
    assert sorted(epoch(source, shuffle=True)) == [(n, 0) for n in range(40)]
    assert web.sent < 1.2 * Path("www/a.parquet").stat().st_size


def test_several_candidates_are_told_when_the_samples_are_used():
    write("a.parquet", mask=images([9]), image=images([1]), fine=[1], coarse=[0])
    source = sb.open("a.parquet")
    source.read()
    with pytest.warns() as notices:
        assert source.targets.tolist() == [1]
    assert "'image' is taken as the image, rather than 'mask'" in str(notices[0].message)
    assert "'fine' is taken as the label, rather than 'coarse'" in str(notices[1].message)
    assert epoch(sb.open("a.parquet", image="mask", label="coarse")) == [(9, 0)]


def test_arguments_name_columns_that_the_footer_does_not_describe():
    write("a.parquet", None, png=[plain(1), plain(2)], kind=["k10", "k2"], n=[2, 0])
    assert not hasattr(sb.open("a.parquet"), "classes")
    words = sb.open("a.parquet", image="png", label="kind")
    assert (words.classes, epoch(words)) == (["k2", "k10"], [(1, 1), (2, 0)])
    assert words(label="n").classes == ["0", "1", "2"]
    assert epoch(words(label=None)) == [(1, -1), (2, -1)]
    with pytest.raises(sb.InvalidArgumentError, match=r"'image'.*'n' is Int64"):
        sb.open("a.parquet", image="n")
    with pytest.raises(sb.Error, match=r"'label'.*'kind'"):
        sb.open("a.parquet", image="png", label="knid")


@pytest.mark.parametrize(
    ("image", "label", "cause"),
    [
        (None, 0, "its image is null"),
        ({"bytes": None, "path": "x.png"}, 0, "its image is not in the file.*'x.png'"),
        (5, 2, "its label is 2, but the footer names 2 classes"),
        ({"bytes": b"text", "path": None}, 0, ""),
    ],
)
def test_a_broken_sample_is_named_or_skipped(image, label, cause):
    write("d/0.parquet", image=images([1]), label=[0])
    write("d/1.parquet", image=images([2, image]), label=[1, label])
    with pytest.raises(sb.InvalidDataError, match=rf"1\.parquet, row 1: {cause}"):
        epoch(sb.open("d"))
    with pytest.warns(match="row 1"):
        sb.open("d", on_error="skip").plot("sheet.svg")
    assert epoch(sb.open("d", on_error="skip")) == [(1, 0), (2, 1)]


@pytest.mark.parametrize("flags", [["--log"], ["--overlay"], ["--columns", "label"]])
def test_a_flag_for_curves_draws_curves(flags):
    write("a.parquet", image=images([1, 2]), label=[1, 1])
    assert [curve["name"] for curve in as_json("plot", "a.parquet", *flags)["curves"]] == ["label"]


def test_files_that_name_other_classes_are_a_table_but_give_no_labels():
    write("d/0.parquet", image=images([1]), label=[0])
    write("d/1.parquet", ["dog", "cat"], image=images([2]), label=[0])
    assert len(sb.open("d").read()) == 2
    with pytest.raises(
        sb.InvalidArgumentError, match=r"1\.parquet: its footer names other classes"
    ):
        epoch(sb.open("d"))
