"""The loader: its order, its shares, its threads and its errors."""

import os
import pickle
import random
import zlib
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sourcebook as sb
from images import encode, mean_difference, pillow, save, scene
from support import DEMO, python

TRAIN = {"crop": 8, "train": True, "shuffle": True}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    path = tmp_path_factory.mktemp("images") / "a.tar"
    save(path, {f"{n // 10}/{n}.jpg": encode(scene(16 + n % 5, 18, n)) for n in range(23)})
    # Left unopened, so that it uses the cache of whichever test comes first.
    return sb.open_catalog(DEMO).shapes(path=path)


def rows_of(batches):
    return [batches.rows for _ in batches]


def pixels_by_row(batches):
    return {
        row: image.tobytes()
        for pixels, _ in batches
        for row, image in zip(batches.rows, pixels, strict=True)
    }


def test_batches_come_in_order(images):
    batches = images.batches(10, resize=14, crop=12)
    assert len(batches) == 3
    pixels, labels = zip(*batches, strict=True)
    assert [batch.shape for batch in pixels] == [(10, 12, 12, 3)] * 2 + [(3, 12, 12, 3)]
    assert (pixels[0].dtype, labels[0].dtype, pixels[0].flags.writeable) == ("u1", "i8", True)
    assert np.concatenate(labels).tolist() == images.targets.tolist()
    expected = np.stack([pillow(encoded, 14, 12) for encoded, _ in images])
    assert mean_difference(np.concatenate(pixels), expected) < 0.5
    normalised, _ = next(images.batches(10, resize=14, crop=12, normalize=([0, 0, 0], [1, 1, 1])))
    np.testing.assert_array_equal(normalised, pixels[0].transpose(0, 3, 1, 2).astype("f4") / 255)
    assert len(list(images.batches(10, crop=8, drop_last=True))) == 2


def test_only_seed_and_epoch_decide_the_order_and_the_crops(images):
    first = pixels_by_row(images.batches(4, **TRAIN, threads=1))
    assert sorted(first) == list(range(23)) != list(first)
    same = pixels_by_row(images.batches(7, **TRAIN, threads=5, prefetch=0))
    assert list(same.items()) == list(first.items())
    assert pixels_by_row(images.batches(4, **TRAIN, rank=1, world_size=2)).items() < first.items()
    for other in [{"seed": 1}, {"epoch": 1}]:
        changed = pixels_by_row(images.batches(4, **TRAIN, **other))
        assert list(changed) != list(first)
        assert sum(changed[row] == first[row] for row in first) <= 1


def test_an_order_stays_the_same_in_every_release(images):
    assert rows_of(images.batches(8, **TRAIN, seed=1, epoch=2))[0] == [21, 6, 12, 2, 3, 9, 20, 5]


@pytest.mark.parametrize(
    ("options", "first_rows", "checksum"),
    [
        ({}, [21, 31, 30, 29, 18], 2112057657),
        ({"seed": 7, "epoch": 3}, [0, 2, 35, 15, 12], 3991961780),
        (
            {"seed": 2**63 + 5, "epoch": 1, "rank": 2, "world_size": 5, "start_batch": 1},
            [14, 25],
            3052804653,
        ),
        (
            {"seed": -1, "normalize": True, "drop_last": True, "interpolation": "bicubic"},
            [22, 31, 21, 23, 27],
            960292327,
        ),
    ],
)
def test_a_seed_gives_the_same_pixels_in_every_release(options, first_rows, checksum):
    batches = sb.open_catalog(DEMO).shapes.batches(5, crop=12, train=True, shuffle=True, **options)
    assert zlib.crc32(b"".join(p.tobytes() + n.tobytes() for p, n in batches)) == checksum
    batches.set_epoch(options.get("epoch", 0))
    assert rows_of(batches)[0] == first_rows


def test_a_subset_has_the_crops_of_the_whole(images):
    whole = pixels_by_row(images.batches(4, **TRAIN))
    some = pixels_by_row(images.batches(4, **TRAIN, rows=slice(5, None), where="label != 1"))
    assert sorted(some) == [5, 6, 7, 8, 9, 20, 21, 22] and some.items() < whole.items()
    ((_, labels),) = batches = images.batches(4, crop=8, rows=[22, 0, 22, -11])
    assert (batches.rows, labels.tolist()) == ([22, 0, 22, 12], [2, 0, 2, 1])


def test_an_iterator_that_is_taken_in_parts_goes_on_and_ends(images):
    batches = images.batches(4, crop=8)
    assert iter(batches) is batches
    sizes = [(len(list(islice(batches, 4))), len(batches)) for _ in range(4)]
    assert sizes == [(4, 2), (2, 0), (0, 0), (0, 0)]
    assert (next(batches, None), batches.next_batch) == (None, 6)


def test_an_iterator_that_one_loop_used_up_stays_empty_and_says_so(images):
    batches = images.batches(4, crop=8)
    assert len(list(islice(batches, 100))) == 6 and len(batches) == 0
    with pytest.warns(match="call set_epoch"):
        assert list(islice(batches, 100)) == []


def test_each_repeat_of_a_row_has_its_own_crop(images):
    def crops(batch_size, **options):
        batches = images.batches(batch_size, **TRAIN, rows=[3, 5, 3, 3], **options)
        return [image.tobytes() for pixels, _ in batches for image in pixels]

    whole = crops(4)
    assert len(set(whole)) == 4 and crops(1) == whole
    assert crops(2, rank=1, world_size=2) == whole[1::2]
    assert next(images.batches(1, **TRAIN, rows=[3]))[0].tobytes() in whole


def test_a_loader_is_iterated_again_for_each_epoch(images):
    expected = [pixels_by_row(images.batches(4, **TRAIN, epoch=epoch)) for epoch in range(3)]
    loader = images.batches(4, **TRAIN)
    assert pixels_by_row(loader) == expected[0]
    for epoch in [2, 1]:
        loader.set_epoch(epoch)
        next(iter(loader))
        assert [len(loader) for _ in loader] == [6] * 6
        assert list(pixels_by_row(loader).items()) == list(expected[epoch].items())
    assert pixels_by_row(pickle.loads(pickle.dumps(loader))) == expected[1]


def test_start_batch_applies_to_its_own_epoch(images):
    loader = images.batches(4, **TRAIN, epoch=1, start_batch=4)
    for epoch, count in [(1, 2), (2, 6)]:
        loader.set_epoch(epoch)
        assert len(loader) == count
        assert rows_of(loader) == rows_of(images.batches(4, **TRAIN, epoch=epoch))[-count:]


def test_an_index_gives_a_batch_and_leaves_the_iterator_alone(images):
    batches = images.batches(4, **TRAIN)
    expected = list(images.batches(4, **TRAIN))
    for index in [0, 2, 4, 5, 1, 1, -1]:
        np.testing.assert_array_equal(batches[index][0], expected[index][0])
    with pytest.raises(IndexError):
        batches[6]
    np.testing.assert_array_equal(next(batches)[0], expected[0][0])


def test_a_transform_checks_its_options_and_takes_one_mean():
    with pytest.raises(sb.InvalidArgumentError, match="train needs crop"):
        sb.vision.Transform(train=True)
    encoded = encode(scene(9, 7))
    expected = sb.vision.Transform(normalize=([0.5] * 3, [0.25] * 3))(encoded)
    for short in [(0.5, 0.25), ([0.5], (0.25,)), (0.5, [0.25] * 3)]:
        np.testing.assert_array_equal(sb.vision.Transform(normalize=short)(encoded), expected)


def test_without_pytorch_crops_follow_the_random_module():
    transform = sb.vision.Transform(crop=4, train=True)
    encoded = encode(scene(30, 30))
    random.seed(5)
    expected = transform(encoded, random.getrandbits(64))
    random.seed(5)
    np.testing.assert_array_equal(transform(encoded), expected)


@given(batch_size=st.integers(1, 25), world_size=st.integers(1, 25), shuffle=st.booleans())
def test_ranks_get_disjoint_shares_and_as_many_batches(images, batch_size, world_size, shuffle):
    options = {"crop": 1, "shuffle": shuffle, "world_size": world_size}
    ranks = [rows_of(images.batches(batch_size, rank=n, **options)) for n in range(world_size)]
    assert len({tuple(map(len, batches)) for batches in ranks}) == 1
    rows = [row for batches in ranks for batch in batches for row in batch]
    assert len(set(rows)) == len(rows) == 23 - 23 % world_size


def test_start_batch_resumes_exactly(images):
    options = {**TRAIN, "epoch": 3, "rank": 1, "world_size": 2}
    batches = images.batches(3, **options)
    next(batches), next(batches)
    resumed = images.batches(3, **options, start_batch=batches.next_batch)
    assert len(resumed) == 2
    assert list(pixels_by_row(resumed).items()) == list(pixels_by_row(batches).items())
    assert list(images.batches(3, **options, start_batch=4)) == []


def test_what_start_batch_skips_is_not_read():
    for name in "ab":
        save(f"d/{name}.tar", {f"{n}.png": encode(scene(4, 4), "PNG") for n in range(2)})
    images = sb.open("d")
    Path("d/a.tar").unlink()
    assert rows_of(images.batches(2, start_batch=1)) == [[2, 3]]
    with pytest.raises(sb.ChangedError):
        next(images.batches(2, on_error="skip"))


def test_broken_images_are_errors_or_are_skipped_and_counted():
    good = encode(scene(40, 30))
    png = encode(scene(40, 30, 1), "PNG")
    save(
        "d/c.tar",
        {"1.jpg": b"", "2.jpg": good, "3.jpg": good[:900], "4.JPEG": png, "5.png": b"GIF8"},
    )
    batches = sb.open("d").batches(1)
    with pytest.raises(sb.InvalidDataError, match=r"c\.tar, member '1\.jpg': the image is empty"):
        next(batches)
    assert next(batches)[0].shape == (1, 30, 40, 3)
    with pytest.raises(sb.InvalidDataError, match=r"c\.tar, member '3\.jpg': .* cut short"):
        next(batches)

    for batches in [
        sb.open("d", on_error="skip").batches(4),
        sb.open("d").batches(4, on_error="skip"),
    ]:
        with pytest.warns(match=r"skipped .*c\.tar, member"):
            (pixels, labels), (none, _) = batches
        np.testing.assert_array_equal(pixels, [pillow(good), pillow(png)])
        assert (labels.tolist(), len(none), batches.skipped) == ([0, 0], 0, 3)


def test_a_size_mismatch_is_an_error_even_when_skipping(images):
    with pytest.raises(
        ValueError, match=r"'0/1\.jpg': the image is 17 wide and 18 high, but the first"
    ):
        next(images.batches(2, on_error="skip"))
    with pytest.raises(ValueError, match=r"'0/0\.jpg': .* too small for a crop"):
        next(images.batches(2, crop=17))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be 1 or more"),
        ({"rank": 2, "world_size": 2}, "below world_size"),
        ({"start_batch": 7}, "the epoch has 6 batches"),
        ({"train": True}, "train needs crop"),
        ({"resize": 8, "crop": 9}, "crop is larger than resize"),
        ({"crop": 10**12}, "past the limit"),
        ({"crop": 2.5}, "crop must be an integer"),
        ({"interpolation": "bicubc"}, "did you mean 'bicubic'"),
        ({"normalize": ([0.5, 0.5], [1, 1])}, "one or three numbers each"),
        ({"normalize": ([0, 0, 0], [1, 0, 1])}, "not 0"),
        ({"scale": (1, 0.5)}, "scale must rise"),
        ({"prefetch": 1000}, "at most 64"),
        ({"on_error": "ignore"}, "'raise' or 'skip'"),
        ({"size": 8}, "unknown argument 'size'"),
    ],
)
def test_wrong_arguments_fail_at_the_call(images, options, message):
    with pytest.raises(sb.InvalidArgumentError, match=message):
        images.batches(**{"batch_size": 4} | options)


def test_prefetch_is_bounded_and_threads_end_with_the_iterator():
    save("a.tar", {f"{n}.png": encode(scene(4, 4), "PNG").ljust(100_000, b"\0") for n in range(50)})
    code = """
        import os, time, numpy, sourcebook.vision, sourcebook as sb
        read = lambda: int(open("/proc/self/io").readline().split()[1])
        threads = lambda: len(os.listdir("/proc/self/task"))
        batches = sb.open("a.tar").batches(2, prefetch=3)
        bytes_before, threads_before = read(), threads()
        next(batches), time.sleep(0.5)
        print((read() - bytes_before) // 200_000)
        next(batches)
        del batches
        time.sleep(0.1)
        print(threads() - threads_before)
    """
    assert python(code).split() == ["4", "0"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_goes_on_with_an_iterator(images):
    expected = rows_of(images.batches(4, **TRAIN))
    batches = images.batches(4, **TRAIN)
    next(batches)
    if (child := os.fork()) == 0:
        os._exit(int(rows_of(batches) != expected[1:]))
    assert rows_of(batches) == expected[1:]
    assert os.waitpid(child, 0)[1] == 0


def test_ctrl_c_stops_a_batch():
    save(
        "a.tar", {"0.jpg": encode(scene(600, 600))} | {f"{n}.jpg": "0.jpg" for n in range(1, 3000)}
    )
    code = """
        import signal, sourcebook as sb
        batches = sb.open("a.tar").batches(3000, resize=8, crop=8, threads=1)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            next(batches)
        except KeyboardInterrupt:
            print(batches.next_batch)
    """
    assert python(code) == "0\n"


def test_a_dataset_applies_its_transform_and_names_a_broken_image():
    good = encode(scene(20, 20))
    save("d/c.tar", {"1.jpg": good, "2.jpg": b"text"})
    dataset = pickle.loads(pickle.dumps(sb.open("d").with_transform(sb.vision.Transform(crop=8))))
    assert (len(dataset), dataset.classes, dataset.targets.tolist()) == (2, ["c"], [0, 0])
    np.testing.assert_array_equal(dataset[-2][0], pillow(good, crop=8))
    with pytest.raises(sb.InvalidDataError, match=r"c\.tar, member '2\.jpg': not a JPEG"):
        dataset[1]
    with pytest.raises(OSError, match=r"c\.tar, member '2\.jpg'"):
        sb.open("d").with_transform(pillow).__getitems__([0, 1])

    pickled = pickle.dumps(dataset)
    save("d/a.tar", {"1.jpg": good})
    with pytest.raises(sb.ChangedError):
        pickle.loads(pickled)[0]
