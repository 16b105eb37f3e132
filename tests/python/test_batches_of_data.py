"""Batches of arrays and tables: their values, subsets, and sources that are stored in blocks."""

import datetime
import decimal
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tables
from hypothesis import given
from hypothesis import strategies as st

import sourcebook as sb
from support import python

COUNT = 203
RNG = np.random.default_rng(0)
IMAGES = RNG.integers(0, 256, (COUNT, 4, 5, 3), "u1")
LABELS = np.arange(COUNT) % 7
KINDS = ["shards", "chunked array", "group", "pytables", "parquet"]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for number, part in enumerate(np.split(IMAGES, [50, 51])):
        np.save(folder / f"{number}.npy", part)
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("chunked", data=IMAGES, chunks=(10, 2, 5, 3), compression="gzip")
        file.create_dataset("group/images", data=IMAGES, chunks=(1, 4, 5, 3), compression="gzip")
        file.create_dataset("group/labels", data=LABELS, chunks=(64,), compression="gzip")
    records = np.rec.fromarrays([IMAGES, LABELS], [("images", "u1", (4, 5, 3)), ("labels", "i8")])
    with tables.open_file(folder / "b.h5", "w") as file:
        file.create_table("/", "t", records, chunkshape=10, filters=tables.Filters(1))
    table = sb.open(folder / "a.h5", key="group").to_arrow()
    pq.write_table(table, folder / "a.parquet", row_group_size=10)
    opened = [
        sb.open(folder / "*.npy", combine="concat"),
        sb.open(folder / "a.h5", key="chunked"),
        sb.open(folder / "a.h5", key="group"),
        sb.open(folder / "b.h5", key="t"),
        sb.open(folder / "a.parquet"),
    ]
    return dict(zip(KINDS, opened, strict=True))


def checked_rows(batches):
    """The rows of each batch, whose values must be those of these rows."""
    found = []
    for batch in batches:
        images = batch["images"] if isinstance(batch, dict) else batch
        np.testing.assert_array_equal(images, IMAGES[batches.rows], strict=True)
        assert images.flags.writeable
        if isinstance(batch, dict):
            np.testing.assert_array_equal(batch["labels"], LABELS[batches.rows], strict=True)
        found.append(batches.rows)
    return found


def flat(batches):
    return [row for rows in checked_rows(batches) for row in rows]


def test_small_sources_share_one_shuffle_however_they_are_stored(sources):
    options = {"shuffle": True, "seed": 3, "rank": 1, "world_size": 2}
    first, *others = (flat(source.batches(32, **options)) for source in sources.values())
    assert len(set(first)) == 101 and first != sorted(first)
    assert others == [first] * 4
    for source in sources.values():
        assert flat(source.batches(64)) == list(range(COUNT))


@pytest.mark.parametrize("kind", ["chunked array", "group", "parquet"])
@given(
    batch_size=st.integers(8, 70),
    world_size=st.integers(1, 3),
    window=st.integers(5, 250),
    shuffle=st.booleans(),
    even=st.booleans(),
    rows=st.none() | st.lists(st.integers(0, COUNT - 1), max_size=90),
)
def test_ranks_and_resuming_are_exact(
    sources, kind, batch_size, world_size, window, shuffle, even, rows
):
    def share(rank, batch_size=batch_size, **more):
        options = {"window": window, "shuffle": shuffle, "even": even, "rows": rows, **more}
        return flat(sources[kind].batches(batch_size, rank=rank, world_size=world_size, **options))

    wanted = list(range(COUNT)) if rows is None else rows
    shares = [share(rank) for rank in range(world_size)]
    extra = 0 if even else len(wanted) % world_size
    assert list(map(len, shares)) == [
        len(wanted) // world_size + (rank < extra) for rank in range(world_size)
    ]
    counts = np.bincount(np.concatenate(shares).astype(int), minlength=COUNT)
    assert (counts <= np.bincount(np.array(wanted, int), minlength=COUNT)).all()
    if not shuffle:
        assert shares[0] == wanted[::world_size][: len(shares[0])]
    if len(shares[0]) > 20:
        assert share(0, 20, start_batch=1, threads=1, prefetch=0) == shares[0][20:]


@pytest.mark.parametrize("kind", ["chunked array", "pytables", "parquet"])
def test_blocks_are_shuffled_and_then_the_rows_of_each_window(sources, kind):
    order = flat(sources[kind].batches(50, shuffle=True, window=41))
    windows = [order[start : start + 41] for start in range(0, COUNT, 41)]
    blocks = [[row // 10 for row in window] for window in windows]
    assert all(4 <= len(set(window)) <= 6 for window in blocks)
    assert all(np.count_nonzero(np.diff(window)) > 20 for window in blocks)
    assert max(blocks[0]) > 5
    other = flat(sources[kind].batches(50, shuffle=True, window=41, epoch=1))
    assert {row // 10 for row in other[:41]} != set(blocks[0])


def test_an_order_by_blocks_stays_the_same_in_every_release(sources):
    order = flat(sources["parquet"].batches(50, shuffle=True, window=41, seed=1))
    assert order[:8] == [180, 70, 74, 73, 52, 181, 51, 161]


def test_rows_that_are_cheap_alone_are_all_shuffled(sources):
    for kind in ["shards", "group"]:
        batches = sources[kind].batches
        assert flat(batches(64, shuffle=True, window=5)) == flat(batches(64, shuffle=True))


def test_a_shuffled_epoch_reads_each_row_group_about_once(web):
    blobs = [RNG.bytes(4000) for _ in range(2000)]
    pq.write_table(pa.table({"blob": blobs}), "www/a.parquet", row_group_size=50)
    source = sb.open(f"{web.url}/a.parquet")
    for options, most in [
        ({}, 1.1),
        ({"window": 400}, 1.2),
        ({"window": 400, "world_size": 4}, 0.35),
        ({"window": 400, "start_batch": 32}, 0.25),
    ]:
        web.log.clear()
        batches = source.batches(50, shuffle=True, **options)
        assert all(batch["blob"] == [blobs[row] for row in batches.rows] for batch in batches)
        assert 0 < web.sent < most * Path("www/a.parquet").stat().st_size


def test_a_remote_group_fetches_only_the_images_of_a_batch(web):
    images = RNG.integers(0, 256, (30, 1 << 20), "u1")
    with h5py.File("www/a.h5", "w") as file:
        file.create_dataset("g/images", data=images, chunks=(1, 1 << 20))
        file.create_dataset("g/labels", data=np.arange(30), chunks=(30,))
    source = sb.open(f"{web.url}/a.h5", key="g")
    web.log.clear()
    (batch,) = source.batches(3, rows=[25, 2, 14])
    np.testing.assert_array_equal(batch["images"], images[[25, 2, 14]])
    assert web.sent < 6 << 20


def test_memory_stays_flat_over_an_epoch():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", 16384, "V32768", chunks=16)
    code = """
        import sourcebook as sb
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
        batches = sb.open("a.h5", key="x").batches(64, shuffle=True, window=256)
        next(batches)
        before = peak()
        print(sum(map(len, batches)), peak() - before)
    """
    rows, grown_mib = map(int, python(code).split())
    assert rows == 16384 - 64 and grown_mib < 100


@pytest.mark.parametrize("kind", ["group", "pytables", "parquet"])
def test_rows_and_where_choose_a_subset(sources, kind):
    def chosen(**options):
        return flat(sources[kind].batches(40, **options))

    everything = np.arange(COUNT)
    for rows in [slice(-9, 900), slice(None, 3, -7), slice(9, 2), [], LABELS == 2, [5, -1, 5]]:
        assert chosen(rows=rows) == everything[rows].tolist()
    assert chosen(rows=iter([8, 1])) == [8, 1]
    assert chosen(where="labels == 3", rows=slice(20, None)) == list(range(24, COUNT, 7))
    assert chosen(where="labels < 2", rows=[15, 2, 7, 15]) == [15, 7, 15]
    assert chosen(where="labels > 9") == []
    (batch,) = sources[kind].batches(COUNT, columns="images", where="labels == 0")
    assert list(batch) == ["images"]


def test_each_type_of_column_has_its_form():
    time = datetime.datetime(2020, 1, 2)
    columns = {
        "flag": [True, False, True],
        "half": np.array([1, 2, np.nan], "f2"),
        "time": pa.array([time, None, time], pa.timestamp("ms")),
        "text": ["é", None, ""],
        "kind": pa.array(["a", "b", None]).dictionary_encode(),
        "json": [b"{", None, b"\0"],
        "embedding": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32())),
        "tokens": pa.array([[1, 2], None, []], pa.list_(pa.int32())),
        "record": [{"a": 1}, {"a": None}, None],
        "words": [["a"], [], None],
        "price": [decimal.Decimal("1.5"), None, decimal.Decimal("2.5")],
    }
    table = pa.table(columns)
    pq.write_table(table, "a.parquet", row_group_size=2)
    (batch,) = sb.open("a.parquet").batches(3, rows=[2, 0, 1])
    expected = table.take([2, 0, 1]).to_pydict()
    assert list(batch) == list(columns)
    for name, dtype in {"flag": "?", "half": "f2", "time": "M8[ms]", "embedding": "f4"}.items():
        np.testing.assert_array_equal(batch[name], np.array(expected[name], dtype), strict=True)
    for name in ["text", "kind", "json", "record", "words", "price"]:
        assert batch[name] == expected[name]
    assert [it if it is None else it.tolist() for it in batch["tokens"]] == [[], [1, 2], None]


def test_complex_columns_and_record_arrays_keep_their_types():
    records = np.array([(1 + 2j, 3), (4j, 5)], [("z", "c8"), ("n", "u2")])
    np.save("a.npy", records)
    np.testing.assert_array_equal(next(sb.open("a.npy").batches(2, rows=[1, 0])), records[::-1])
    with h5py.File("a.h5", "w") as file:
        file["t"] = records
    batch = next(sb.open("a.h5", key="t").batches(2))
    np.testing.assert_array_equal(batch["z"], records["z"], strict=True)


@pytest.mark.parametrize(
    "values",
    [
        pa.array([1, None, 3]),
        pa.array([True, None, False]),
        pa.array([[1], [None], [3]]),
        pa.array([[1, 1], [2, None], [3, 3]], pa.list_(pa.int8(), 2)),
    ],
)
def test_a_null_never_becomes_an_integer_or_a_boolean(values):
    pq.write_table(pa.table({"name": list("abc"), "x": values}), "a.parquet")
    with pytest.raises(sb.InvalidDataError, match=r"a\.parquet: row 1: column 'x': .* missing"):
        next(sb.open("a.parquet").batches(3))
    batches = sb.open("a.parquet").batches(3, on_error="skip")
    with pytest.warns(match="skipped .*row 1"):
        (batch,) = batches
    assert (batch["name"], batches.rows, batches.skipped) == (["a", "c"], [0, 2], 1)
    assert batch["x"].tolist() == values.take([0, 2]).to_pylist()


def test_the_nan_that_pandas_wrote_is_nan():
    values = np.array([1, np.nan, 3], "f4")
    pd.DataFrame({"x": values, "list": [values] * 3}).to_parquet("a.parquet")
    assert pq.read_table("a.parquet")["x"].null_count == 1
    (batch,) = sb.open("a.parquet").batches(3)
    np.testing.assert_array_equal(batch["x"], values, strict=True)
    np.testing.assert_array_equal(batch["list"], np.stack([values] * 3), strict=True)


def test_wide_rows_that_are_read_on_several_threads_keep_their_places():
    images = RNG.integers(0, 256, (40, 1 << 19), "u1")
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("g/images", data=images, chunks=(1, 1 << 19))
        file["g/labels"] = np.arange(40)
    batch = next(sb.open("a.h5", key="g").batches(20, shuffle=True))
    np.testing.assert_array_equal(batch["images"], images[batch["labels"]])


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("chunk_rows", [1, 10])
def test_a_damaged_chunk_fails_or_loses_only_its_own_rows(chunk_rows):
    with h5py.File("a.h5", "w") as file:
        x = file.create_dataset("x", data=IMAGES, chunks=(chunk_rows, 4, 5, 3), compression="gzip")
        x.id.write_direct_chunk((20, 0, 0, 0), b"not gzip")
    source = sb.open("a.h5", key="x")
    batches = source.batches(20)
    next(batches)
    with pytest.raises(sb.InvalidDataError, match=r"a\.h5"):
        next(batches)
    assert flat(batches) == list(range(40, COUNT))
    batches = source.batches(32, shuffle=True, on_error="skip")
    assert set(range(COUNT)) - set(flat(batches)) == set(range(20, 20 + chunk_rows))
    assert batches.skipped == chunk_rows
    (empty,) = source.batches(1, rows=[20], on_error="skip")
    assert empty.shape == (0, 4, 5, 3)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("shards", {"rows": [COUNT]}, "out of bounds"),
        ("shards", {"rows": [0.5]}, "integer|numbers"),
        ("shards", {"where": "a > 1"}, "needs a table"),
        ("shards", {"crop": 3}, "no images"),
        ("group", {"columns": ["label"]}, "did you mean 'labels'"),
        ("group", {"columns": []}, "at least one"),
        ("group", {"masks": "labels"}, "does not hold bytes"),
        ("group", {"where": "label > 1"}, "did you mean 'labels'"),
        ("parquet", {"window": 0}, "window must be 1 or more"),
    ],
)
def test_wrong_arguments_fail_at_the_call(sources, kind, options, message):
    with pytest.raises(sb.Error, match=message):
        sources[kind].batches(4, **options)


def test_a_source_without_a_length_says_what_to_do():
    Path("a.csv").write_text("a\n1\n")
    with pytest.raises(sb.Error, match="Export a CSV file to Parquet"):
        sb.open("a.csv").batches(1)
