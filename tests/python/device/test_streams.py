from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tables
from hypothesis import given
from hypothesis import strategies as st

import sourcebook as sb
from support import DEMO, assert_same, sparse_npy, values


def assert_streams(source, device, expected):
    parts = list(source.to_device(device))
    assert len(parts) == len(expected)
    for part, array in zip(parts, expected, strict=True):
        assert (part.shape, part.dtype) == (array.shape, array.dtype.newbyteorder("="))
        assert_same(part.numpy(), array)


@given(
    lengths=st.lists(st.integers(0, 30), min_size=1, max_size=4),
    row=st.sampled_from([(), (0,), (3,), (2, 5)]),
    dtype=st.sampled_from(["u1", ">i2", "f8", "c8", "M8[ms]", "S3", "u1,f4"]),
    chunks=st.integers(1, 40),
)
def test_each_partition_arrives_with_its_shape_and_type(pocl, lengths, row, dtype, chunks):
    arrays = [values(dtype, (length, *row), seed) for seed, length in enumerate(lengths)]
    paths = [f"{index}.npy" for index in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, array)
    expected = [a[at : at + chunks] for a in arrays for at in range(0, max(len(a), 1), chunks)]
    assert_streams(sb.open(paths, combine="concat", chunks=chunks), pocl[0], expected)


def test_partitions_larger_than_the_staging_memory(device):
    array = np.arange(11_000_000, dtype="i4").reshape(-1, 11)
    np.save("a.npy", array)
    assert_streams(sb.open("a.npy"), device, [array])
    assert_streams(sb.open("a.npy", chunks=700_000), device, np.split(array, [700_000]))
    # A chunk is decoded whole, and this one does not fit a slot.
    with tables.open_file("a.h5", "w") as file:
        file.create_carray("/", "a", obj=array, chunkshape=(600_000, 11))
    assert_streams(sb.open("a.h5", chunks=700_000), device, np.split(array, [700_000]))


def test_arrays_with_no_axes_and_thousands_of_partitions(device):
    np.save("one.npy", np.float32(2.5))
    assert_streams(sb.open("one.npy"), device, [np.array(2.5, "f4")])
    np.save("rows.npy", np.arange(2500))
    assert_streams(sb.open("rows.npy", chunks=1), device, list(np.arange(2500).reshape(-1, 1)))


def test_a_long_stream_reuses_a_few_buffers(device):
    sparse_npy("a.npy", "u1", (12, 16 << 20))
    assert sum(1 for _ in sb.open("a.npy", chunks=1).to_device(device)) == 12
    assert device.pool.allocations <= 3 and device.pool.in_use == 0
    stream = sb.open("a.npy", chunks=1).to_device(device)
    next(stream)
    del stream
    assert device.pool.in_use == 0


def test_a_partition_past_the_limit_says_how_to_cut_it(device):
    sparse_npy("a.npy", "u1", (device.max_buffer_size + 1,))
    with pytest.raises(sb.Error, match=r"partition 0: .*past the device's limit.*`chunks`"):
        next(sb.open("a.npy").to_device(device))


def test_a_failed_read_follows_the_good_partitions_and_frees_its_memory(device):
    for name in "ab":
        np.save(f"{name}.npy", np.ones(16 << 20, "u1"))
    stream = sb.open("*.npy").to_device(device)
    Path("b.npy").write_bytes(b"cut")
    assert next(stream).numpy().all()
    with pytest.raises(sb.Error, match=r"b\.npy"):
        next(stream)
    assert list(stream) == [] and device.pool.in_use == 0


def test_a_table_sends_its_numeric_columns(device):
    numeric = [("a", "i2"), ("b", "f4", (2, 3)), ("c", "?"), ("z", "c16")]
    rows = values([("name", "S4"), *numeric], 700)
    with tables.open_file("t.h5", "w") as file:
        file.create_table("/", "t", rows)
    source = sb.open("t.h5", chunks=300)
    expected = np.split(rows[["a", "b", "c", "z"]], [300, 600])
    for part, piece in zip(source.to_device(device), expected, strict=True):
        assert list(part) == ["a", "b", "c", "z"] and part.shape == piece.shape
        assert_same(part["b"].numpy(), piece["b"])
        assert_same(part.numpy(), piece)
    with pytest.raises(KeyError, match="valid: a, b"):
        part["name"]
    with pytest.raises(ValueError, match=r"column 'name' holds .* only numbers"):
        source.to_device(device, columns=["a", "name"])
    np.save("t.npy", rows)
    (part,) = sb.open("t.npy").to_device(device, columns=["z", "a"])
    assert_same(part.numpy(), rows[["z", "a"]])


def test_a_long_table_and_one_of_unknown_length(device):
    table = pa.table({"n": np.arange(3_000_000), "flag": np.arange(3_000_000) % 3 == 0})
    pq.write_table(table, "t.parquet", row_group_size=3_000_000)
    (part,) = sb.open("t.parquet").to_device(device)
    assert all(np.array_equal(part[name].numpy(), table[name]) for name in ("n", "flag"))
    Path("t.csv").write_text("n,word,x\n1,a,0.5\n2,b,\n")
    (part,) = sb.open("t.csv").to_device(device)
    assert part["n"].numpy().tolist() == [1, 2]
    np.testing.assert_array_equal(part["x"].numpy(), [0.5, np.nan])


def test_a_missing_float_is_nan_and_a_missing_integer_an_error(device):
    pq.write_table(pa.table({"x": [1.5, None], "n": [1, None], "s": ["a", "b"]}), "t.parquet")
    (part,) = sb.open("t.parquet").to_device(device, columns="x")
    np.testing.assert_array_equal(part["x"].numpy(), [1.5, np.nan])
    with pytest.raises(sb.Error, match="column 'n': a value is missing"):
        list(sb.open("t.parquet").to_device(device))
    with pytest.raises(ValueError, match="no numeric column"):
        sb.open("t.parquet", columns=["s"]).to_device(device)


def test_any_iterable_keeps_its_form_and_may_reuse_its_array(device):
    def items():
        scratch = np.empty((3, 2), ">i4")
        for number in range(3):
            scratch[...] = number
            yield {"pair": (scratch.T, [number, 7])}
        raise LookupError("no more")

    stream = sb.device.to_device(items(), device)
    for number in range(3):
        grid, pair = next(stream)["pair"]
        assert_same(grid.numpy(), np.full((2, 3), number, "i4"))
        assert pair.numpy().tolist() == [number, 7]
    with pytest.raises(LookupError, match="no more"):
        next(stream)


@pytest.mark.parametrize("options", [{}, {"crop": 16, "train": True, "normalize": True}])
def test_image_batches_arrive_as_pixels_and_labels(device, options):
    shapes = sb.open_catalog(DEMO).shapes
    sent = list(shapes.batches(10, **options).to_device(device))
    for (pixels, labels), expected in zip(sent, shapes.batches(10, **options), strict=True):
        assert_same(pixels.numpy(), expected[0])
        assert_same(labels.numpy(), expected[1])
    with pytest.raises(ValueError, match="send its `batches`"):
        shapes.to_device(device)


def test_a_part_is_a_pyopencl_array(device):
    scans = sb.open_catalog(DEMO).scans
    arrays = [part.to_pyopencl() for part in scans.to_device(device.queue)]
    assert_same(np.concatenate([array.get() for array in arrays]), scans.read().reshape(-1, 4))
