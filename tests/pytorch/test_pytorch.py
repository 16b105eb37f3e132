"""With the real PyTorch, in an environment of its own; `.ci/test-pytorch` runs these."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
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


def test_the_example_learns():
    example = Path(__file__).parents[2] / "examples" / "train.py"
    lines = subprocess.check_output([sys.executable, example], text=True).splitlines()
    first_loss, last_loss, accuracy = (float(lines[at].split()[-1]) for at in [1, -2, -1])
    assert lines[0] == "36 images of 3 classes"
    assert last_loss < first_loss / 3 and accuracy > 0.9
