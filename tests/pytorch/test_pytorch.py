"""With the real PyTorch, in an environment of its own; `.ci/test-pytorch` runs these."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torch.utils.data import DataLoader, DistributedSampler

import sourcebook as sb
from images import encode, pillow, save, scene, shard
from sourcebook.vision import Transform

STARTS = ["fork", "spawn"]


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SOURCEBOOK_CACHE_DIR", str(tmp_path / "cache"))
    for label in range(3):
        save(f"d/{label}.tar", {f"{n}.jpg": encode(scene(20, 16, 4 * label + n)) for n in range(4)})
    return sb.open("d")


def in_workers(dataset, start, **options):
    return DataLoader(
        dataset, 5, num_workers=2, multiprocessing_context=start, timeout=100, **options
    )


@pytest.mark.parametrize("start", STARTS)
def test_workers_give_the_transformed_samples_in_order(images, start):
    # The parent's own threads are at work when the children start.
    busy = images.batches(1, prefetch=8)
    next(busy)
    pixels, labels = zip(*in_workers(images.with_transform(Transform(crop=12)), start), strict=True)
    np.testing.assert_array_equal(torch.cat(pixels), [pillow(data, crop=12) for data, _ in images])
    assert torch.cat(labels).tolist() == images.targets.tolist()


@pytest.mark.parametrize("start", STARTS)
def test_a_source_is_a_dataset_as_it_is(start):
    save("shards/0.tar", shard([3, 1, 2, 0, 1, 1]))
    shards = sb.open("shards")
    sampler = DistributedSampler(shards, num_replicas=2, rank=1, shuffle=False)
    ((encoded, labels),) = in_workers(shards, start, sampler=sampler)
    assert (list(encoded), labels.tolist()) == ([b"s1", b"s3", b"s5"], [1, 0, 1])


def test_random_crops_follow_pytorchs_seed(images):
    def epoch():
        dataset = images.with_transform(Transform(crop=8, train=True, normalize=True))
        return torch.cat([pixels for pixels, _ in in_workers(dataset, "fork")])

    torch.manual_seed(0)
    first = epoch()
    second = epoch()
    torch.manual_seed(0)
    assert first.shape == (12, 3, 8, 8)
    assert torch.equal(epoch(), first) and not torch.equal(second, first)


def test_a_workers_error_names_the_member():
    save("d/1.tar", {"empty.jpg": b""})
    with pytest.raises(sb.InvalidDataError, match=r"1\.tar, member 'empty\.jpg'"):
        list(in_workers(sb.open("d").with_transform(Transform(crop=8)), "fork"))


SEEDED_EPOCHS = """
import random, torch, sourcebook as sb
dataset = sb.open("d").with_transform(sb.vision.Transform(crop=8, train=True))
def epoch():
    random.shuffle(list(range(5000)))
    return torch.cat([pixels for pixels, _ in torch.utils.data.DataLoader(dataset, 5)])
torch.manual_seed(0)
first = epoch()
second = epoch()
torch.manual_seed(0)
assert torch.equal(epoch(), first) and not torch.equal(second, first)
"""


def test_random_crops_follow_pytorchs_seed_without_workers(images):
    # Other tests seed `random`, which would then go first.
    subprocess.run([sys.executable, "-c", SEEDED_EPOCHS], check=True)


def test_crops_follow_the_random_module_if_that_is_seeded_too(images):
    transform = Transform(crop=8, train=True)
    torch.manual_seed(1)
    random.seed(1)
    expected = transform(images[0][0], random.getrandbits(64))
    random.seed(1)
    np.testing.assert_array_equal(transform(images[0][0]), expected)


@pytest.mark.parametrize(
    ("start", "persistent"), [(None, False), ("fork", False), ("fork", True), ("spawn", True)]
)
def test_a_data_loader_gives_each_batch_once_and_follows_set_epoch(images, start, persistent):
    options = {"columns": ["image", "label", "key"], "crop": 8, "train": True, "shuffle": True}
    batches = images.batches(5, **options)
    workers = {"num_workers": 2, "multiprocessing_context": start, "timeout": 100} if start else {}
    loader = DataLoader(batches, batch_size=None, persistent_workers=persistent, **workers)
    next(iter(loader))
    for epoch in range(3):
        if epoch:
            batches.set_epoch(epoch)
        assert len(loader) == 3
        for found, expected in zip(loader, images.batches(5, **options, epoch=epoch), strict=True):
            assert torch.equal(found["image"], torch.from_numpy(expected["image"]))
            assert found["label"].tolist() == expected["label"].tolist()
            assert found["key"] == expected["key"]


def test_a_sampler_gives_the_rows(images):
    sampler = DistributedSampler(images, num_replicas=2, rank=1, seed=3)
    batches = images.batches(6, rows=sampler)
    next(batches)
    assert batches.rows == list(sampler)
    ((_, labels),) = images.batches(3, rows=torch.tensor([11, 0, 11]))
    assert labels.tolist() == [2, 0, 2]


def test_batches_do_not_import_pytorch():
    code = "import sys, sourcebook as sb; b = sb.open('d').batches(2); b.set_epoch(1); b[0]; "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)


def run_example(name, *arguments):
    """Its first line, the first and last loss, and the final score."""
    example = Path(__file__).parents[2] / "examples" / name
    lines = subprocess.check_output([sys.executable, example, *arguments], text=True).splitlines()
    return lines[0], *(float(lines[at].split()[-1]) for at in [1, -2, -1])


def drawing(seed, label):
    """A noisy image with a red or a blue square somewhere, and the square's mask."""
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.integers(60, 160, (40, 48, 3), "u1"))
    mask = Image.new("L", image.size)
    left, top = rng.integers(4, 22, 2).tolist()
    box = (left, top, left + 14, top + 14)
    ImageDraw.Draw(image).rectangle(box, ["red", "blue"][label])
    ImageDraw.Draw(mask).rectangle(box, label + 1)
    return image, mask


def test_the_example_learns():
    title, first_loss, last_loss, accuracy = run_example("train.py")
    assert title == "36 images of 3 classes"
    assert last_loss < first_loss / 3 and accuracy > 0.9


def test_the_example_learns_from_a_folder():
    for n in range(60):
        save(f"folder/{['red', 'blue'][n % 2]}/{n}.jpg", encode(drawing(n, n % 2)[0]))
    arguments = ["--folder", "folder", "--hold-out", "12", "--epochs", "6"]
    title, first_loss, last_loss, accuracy = run_example("train.py", *arguments)
    assert title == "60 images of 2 classes"
    assert last_loss < first_loss / 3 and accuracy > 0.9


def test_the_example_learns_masks():
    members = {}
    for n in range(50):
        image, mask = drawing(n, n % 2)
        members |= {f"{n}.jpg": encode(image), f"{n}.mask.png": encode(mask, "PNG")}
    save("shards/00.tar", members)
    title, first_loss, last_loss, iou = run_example("train_masks.py", "shards", "--classes", "3")
    assert title.startswith("40 samples")
    assert last_loss < first_loss / 3 and iou > 0.85
