"""Any index of any array, with NumPy as the oracle."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st

import sourcebook as sb
from support import assert_same, python, sparse_npy, values

SHAPES = np_st.array_shapes(max_dims=4, max_side=7)
DTYPES = st.sampled_from(["u1", ">i2", "f4", "f8", "S3", "c16"])


def write_hdf5(array, path="a.h5", libver="earliest", **options):
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("x", data=array, **options)
    return sb.open(path, key="x")


def open_npy(array, draw):
    np.save("a.npy", draw(st.sampled_from([np.ascontiguousarray, np.asfortranarray]))(array))
    return sb.open("a.npy", chunks=draw(st.integers(1, 8)))


def open_stack(array, draw):
    paths = [f"{number}.npy" for number in range(len(array))]
    for number, path in enumerate(paths):
        np.save(path, np.array(array[number, ...], order=draw(st.sampled_from("CF"))))
    return sb.open(paths)


def split(array, draw):
    return np.split(array, sorted(draw(st.lists(st.integers(0, len(array)), max_size=3))))


def open_joined_npy(array, draw):
    parts = split(array, draw)
    for number, part in enumerate(parts):
        np.save(f"{number}.npy", part)
    return sb.open([f"{number}.npy" for number in range(len(parts))], combine="concat")


def hdf5_options(shape, draw):
    if draw(st.integers(0, 4)) == 0 or 0 in shape:
        return {}
    return {
        "libver": draw(st.sampled_from(["earliest", "latest"])),
        "chunks": tuple(draw(st.integers(1, length)) for length in shape),
        "maxshape": tuple(draw(st.sampled_from([length, None])) for length in shape),
        "compression": draw(st.sampled_from([None, "gzip", "lzf"])),
        "shuffle": draw(st.booleans()),
    }


def open_hdf5(array, draw):
    return write_hdf5(array, **hdf5_options(array.shape, draw))


def open_joined_hdf5(array, draw):
    parts = split(array, draw)
    for number, part in enumerate(parts):
        write_hdf5(part, f"{number}.h5", **hdf5_options(part.shape, draw))
    return sb.open([f"{number}.h5" for number in range(len(parts))], key="x", chunks=2)


def open_plugin(array, draw):
    parts = split(array, draw)

    class Parts(sb.Driver):
        def schema(self):
            return sb.ArraySchema(array.dtype, array.shape, [len(part) for part in parts])

        def read_partition(self, index):
            return parts[index]

    sb.register_driver("parts", Parts)
    try:
        return sb.open(driver="parts")
    finally:
        sb.unregister_driver("parts")


OPENERS = [open_npy, open_stack, open_joined_npy, open_hdf5, open_joined_hdf5, open_plugin]


def positions(length, max_size=5):
    return st.lists(st.integers(-length, length - 1), max_size=max_size)


@st.composite
def mixed_keys(draw, shape):
    """Integers, slices, lists, masks, new axes and an ellipsis in any mixture."""
    count = draw(st.integers(0, 3))
    parts = []
    for length in shape:
        numbers = st.integers(-length, length - 1)
        part = st.one_of(
            numbers,
            st.slices(length),
            st.lists(numbers, min_size=count, max_size=count),
            np_st.arrays("i2", st.sampled_from([(2, 1), (1, count), ()]), elements=numbers),
            np_st.arrays(bool, length),
        )
        parts.append(draw(part))
    start, end = sorted(draw(st.integers(0, len(parts))) for _ in range(2))
    if draw(st.booleans()):
        parts[start:end] = [...]
    for extra in draw(st.lists(st.sampled_from([None, None, True, False]), max_size=2)):
        parts.insert(draw(st.integers(0, len(parts))), extra)
    return tuple(parts)


def any_keys(shape):
    return st.one_of(
        np_st.basic_indices(shape, allow_newaxis=True),
        np_st.integer_array_indices(shape),
        np_st.arrays(bool, st.sampled_from([shape, shape[:1], shape[:2]])),
        st.tuples(*map(positions, shape)).map(lambda lists: np.ix_(*lists)),
        mixed_keys(shape),
        mixed_keys(shape),
    )


@pytest.mark.parametrize("opener", OPENERS)
@given(data=st.data())
def test_any_index_gives_what_numpy_does(opener, data):
    array = values(data.draw(DTYPES), data.draw(SHAPES))
    source = opener(array, data.draw)
    for key in data.draw(st.lists(any_keys(array.shape), min_size=10, max_size=10)):
        try:
            expected = array[key]
        except IndexError:
            with pytest.raises(IndexError):
                source[key]
            continue
        found = source[key]
        assert type(found) is type(expected)
        assert_same(np.asarray(found), np.asarray(expected))


@pytest.mark.parametrize("opener", OPENERS)
@given(data=st.data())
def test_every_layout_conforms(opener, data):
    source = opener(values("i4", data.draw(SHAPES)), data.draw)
    source._engine.check_conformance()


@st.composite
def outer_keys(draw, shape):
    def part(length):
        numbers = st.integers(-length, length - 1)
        return numbers | st.slices(length) | positions(length) | np_st.arrays(bool, length)

    return tuple(draw(part(length)) for length in shape)


def outer(array, key):
    for axis, part in reversed(list(enumerate(key))):
        array = array[(slice(None),) * axis + (part, ...)]
    return array


@pytest.mark.parametrize("opener", [open_npy, open_stack, open_hdf5])
@given(data=st.data())
def test_oindex_selects_along_each_axis_on_its_own(opener, data):
    array = values("i4", data.draw(SHAPES))
    source = opener(array, data.draw)
    for key in data.draw(st.lists(outer_keys(array.shape), min_size=6, max_size=6)):
        assert_same(np.asarray(source.oindex[key]), outer(array, key))
    rows = data.draw(positions(len(array)))
    assert_same(source.read(rows=rows), array[rows])
    assert_same(np.concatenate(list(source.stream(rows=rows))), array[rows])


@pytest.mark.parametrize("key", [np.s_[1:, [3, 0, 3], ::-2], "1:,[3,0,3],::-2"])
def test_a_slice_is_streamed_and_exported(key):
    array = values("i4", (4, 5, 6))
    source = write_hdf5(array, chunks=(4, 2, 2), compression="gzip")
    expected = array[1:, [3, 0, 3], ::-2]
    assert_same(np.concatenate(list(source.stream(slice=key))), expected)
    assert source.export("part.npy", slice=key) == 3
    assert_same(np.load("part.npy"), expected)
    with pytest.raises(ValueError, match="cannot be combined"):
        source.export("both.npy", rows=slice(2), slice=key)
    with pytest.raises(ValueError, match="'1:x'"):
        source.export("bad.npy", slice="1:x")


@given(data=st.data())
def test_each_touched_chunk_is_decoded_once_and_no_other(data):
    shape = data.draw(np_st.array_shapes(max_dims=3, min_side=2, max_side=12))
    chunks = tuple(data.draw(st.integers(1, length)) for length in shape)
    write_hdf5(values("i4", shape), chunks=chunks, compression="gzip")
    places = [at // length for at, length in zip(np.indices(shape), chunks, strict=True)]
    numbers = np.ravel_multi_index(places, shape)
    keys = np_st.basic_indices(shape) | np_st.integer_array_indices(shape) | st.just(...)
    for key in data.draw(st.lists(keys, min_size=6, max_size=6)):
        before = sb.chunk_cache_stats()["decoded"]
        sb.open("a.h5")[key]
        assert sb.chunk_cache_stats()["decoded"] - before == len(np.unique(numbers[key]))


def bytes_read(work):
    def counter():
        return int(Path("/proc/self/io").read_text().split()[1])

    before = counter()
    work()
    return counter() - before


@pytest.mark.parametrize("layout", ["C", "F", "contiguous", "raw chunks", "gzip"])
@given(data=st.data())
def test_a_slice_reads_little_more_than_its_runs_or_chunks(layout, data):
    shape = (40, 64, 2048)
    chunks = (8, 8, 256)
    array = np.random.default_rng(0).integers(0, 256, shape, "u1")
    path = f"{layout}.{'npy' if layout in 'CF' else 'h5'}"
    if not Path(path).exists():
        if layout in "CF":
            np.save(path, np.array(array, order=layout))
        else:
            chunked = {} if layout == "contiguous" else {"chunks": chunks}
            write_hdf5(array, path, compression="gzip" if layout == "gzip" else None, **chunked)
    key = tuple(data.draw(st.integers(0, length - 1) | st.slices(length)) for length in shape)
    taken = np.zeros(shape, bool, order="F" if layout == "F" else "C")
    taken[key] = True
    if layout in ("raw chunks", "gzip"):
        units = taken.reshape(5, 8, 8, 8, 8, 256).any(axis=(1, 3, 5)).sum()
        allowed = units * (np.prod(chunks) + 4096) + (64 << 10)
    else:
        # Gaps of up to a page are read through.
        allowed = 2 * 4096 * taken.ravel("K").reshape(-1, 4096).any(axis=1).sum() + 4096
    source = sb.open(path)
    assert bytes_read(lambda: assert_same(np.asarray(source[key]), array[key])) <= allowed


def test_only_the_files_that_are_touched_are_read():
    array = values("f4", (6, 5, 4))
    for number, layer in enumerate(array):
        np.save(f"{number}.npy", layer)
        write_hdf5(layer, f"{number}.h5", chunks=(2, 2))
    stack = sb.open("*.npy")
    joined = sb.open("*.h5")
    for number in (0, 2, 4):
        np.save(f"{number}.npy", [0])
        write_hdf5([0], f"{number}.h5")
    assert_same(stack[[5, 1, 5], :, 2], array[[5, 1, 5], :, 2])
    assert_same(joined[6::10, ::-1], np.concatenate(array)[6::10, ::-1])
    with pytest.raises(sb.ChangedError):
        stack[:, 0, 0]


@pytest.mark.parametrize(
    "options",
    [
        {"libver": "earliest"},
        {"libver": "latest"},
        {"libver": "latest", "maxshape": (150, None, 45)},
        {"libver": "latest", "maxshape": (None, None, 40)},
    ],
    ids=["B-tree 1", "fixed array", "extensible array", "B-tree 2"],
)
def test_a_few_chunks_of_a_large_index_are_searched_for(options):
    array = values("i2", (120, 100, 40))
    array[:, 30:60] = 7
    with h5py.File("a.h5", "w", libver=options["libver"]) as file:
        dataset = file.create_dataset(
            "x", array.shape, "i2", chunks=(2, 2, 2), fillvalue=7, maxshape=options.get("maxshape")
        )
        dataset[:, 60:] = array[:, 60:]
        dataset[:, :30] = array[:, :30]
    listing = bytes_read(lambda: sb.open("a.h5")[::2, ::2, ::2]) - array.nbytes
    rng = np.random.default_rng(0)
    points = [(0, 0, 0), (-1, -1, -1), *rng.integers(0, array.shape, (150, 3)).tolist()]
    for i, j, k in points:
        assert sb.open("a.h5")[i, j, k] == array[i, j, k]
    for i, j, k in points[:10]:
        assert_same(sb.open("a.h5")[::-1, j, k], array[::-1, j, k])
        assert_same(sb.open("a.h5")[i, :, k], array[i, :, k])
    assert bytes_read(lambda: sb.open("a.h5")[50, 70, 3]) < listing / 4


def test_fill_values_compact_data_and_array_types():
    cell = np.arange(6, dtype="i2").reshape(2, 3)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("unwritten", (4, 5), "f4", fillvalue=2.5)
        file.create_dataset("holes", (9, 9), "i2", chunks=(4, 4), fillvalue=-1)[5:, :3] = 3
        file.create_dataset("cells", (7,), ("i2", (2, 3)), chunks=(2,))[2:5] = np.stack([cell] * 3)
        layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        layout.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=values("i4", (5, 6)), dcpl=layout)
    with h5py.File("a.h5") as file:
        for name in file:
            source = sb.open("a.h5", key=name)
            for key in [np.s_[::-1, 1], np.s_[[1, 0, 1]], np.s_[1:, ::2], np.s_[..., [0, 1], 1]]:
                assert_same(source[key], file[name][...][key])


def test_many_points_and_a_dense_mask():
    array = values("u1", (300, 400, 3))
    source = write_hdf5(array, chunks=(64, 64, 3), compression="gzip")
    mask = array[..., 0] > 60
    rows, columns = mask.nonzero()
    for key in [mask, (mask, 1), (mask, None, slice(None, None, -1)), (rows, columns - 400, -1)]:
        assert_same(source[key], array[key])
    with pytest.raises(IndexError, match="index 400 is out of bounds for axis 1"):
        source[rows, columns + 1]


def test_a_step_or_a_bound_of_any_size_works():
    array = values("i4", (5, 4))
    source = write_hdf5(array, chunks=(2, 2))
    for size in [4, 2**31, 2**63 - 1, 2**63, 10**30]:
        for part in [np.s_[::size], np.s_[::-size], np.s_[-size:size], np.s_[size:-size:-size]]:
            assert_same(source[part, part], array[part, part])
            assert_same(source.read(rows=part), array[part])
    assert_same(source[np.int8(1), np.uint64(2) :], array[1, 2:])


@pytest.mark.parametrize(
    ("key", "kind", "message"),
    [
        (np.s_[:, 4], IndexError, "index 4 is out of bounds for axis 1, which has length 4"),
        (np.s_[-6], IndexError, "index -6 is out of bounds for axis 0, which has length 5"),
        (np.s_[0, [1, 9]], IndexError, "index 9 is out of bounds for axis 1, which has length 4"),
        (np.s_[[], 4], IndexError, "index 4 is out of bounds for axis 1"),
        (10**30, IndexError, "axis 0, which has length 5"),
        (np.array([2**64 - 1], "u8"), IndexError, "axis 0, which has length 5"),
        (np.s_[0, 0, 0], IndexError, "too many indices"),
        (np.s_[..., 0, ...], IndexError, "only one"),
        (np.s_[::0], ValueError, "step cannot be zero"),
        (np.s_[1.5:], TypeError, "float"),
        (1.5, IndexError, "not float"),
        ([0.5], IndexError, "not float64"),
        ([True, False], IndexError, r"mask of shape \(2,\) does not fit axis 0"),
        (np.s_[[0, 1], [0, 1, 2]], IndexError, "do not broadcast"),
    ],
)
def test_a_bad_index_says_what_is_wrong(key, kind, message):
    source = write_hdf5(values("i4", (5, 4)))
    with pytest.raises(kind, match=message) as raised:
        source[key]
    assert isinstance(raised.value, sb.OutOfRangeError)


def test_a_result_holds_only_its_own_memory():
    source = write_hdf5(values("f4", (50, 60, 70)), chunks=(50, 10, 10), compression="gzip")
    for key in [np.s_[:, 5, 5], np.s_[::-7, 3], np.s_[[4, 2], :, 1], np.ix_([1, 2], [3], [4, 5])]:
        result = owner = source[key]
        while isinstance(owner, np.ndarray) and owner.base is not None:
            owner = owner.base
        assert memoryview(owner).nbytes == result.nbytes
        assert result.flags.writeable


def test_a_slice_too_large_for_memory_is_refused_with_advice():
    sparse_npy("a.npy", "u1", (1 << 20, 1 << 21))
    with pytest.raises(MemoryError, match=r"1024\.0 GiB of memory.*smaller slice"):
        sb.open("a.npy")[:, ::2]


def test_too_many_points_or_combinations_are_refused_with_advice():
    sparse_npy("a.npy", "u1", (1 << 14, 1 << 14, 1 << 14))
    source = sb.open("a.npy")
    many = np.zeros(3_000_000, int)
    with pytest.raises(sb.OutOfMemoryError, match="smaller slice"):
        source[many[:, None], many, many[:, None]]
    with pytest.raises(sb.OutOfMemoryError, match="smaller slice"):
        source.oindex[many, many, many]


@pytest.mark.parametrize("key", [np.s_[1:-1], np.s_[::-2], np.s_[4::3], np.s_[-2::-4]])
def test_a_range_across_very_many_chunks(key):
    array = np.zeros(300_001, "i4")
    with h5py.File("a.h5", "w") as file:
        dataset = file.create_dataset("x", array.shape, "i4", chunks=(3,))
        for start in [0, 150_000, 299_980]:
            dataset[start : start + 21] = array[start : start + 21] = range(start, start + 21)
    assert_same(sb.open("a.h5")[key], array[key])


def test_a_series_of_a_sparse_terabyte_takes_little_memory():
    with h5py.File("a.h5", "w") as file:
        shape = (250_000, 1000, 1000)
        dataset = file.create_dataset("x", shape, "f4", chunks=(1000, 10, 10), compression="gzip")
        dataset[5000:5003, 500, 500] = [1, 2, 3]
    code = """
        import sourcebook as sb
        print(sb.open("a.h5")[:, 500, 500].sum())
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    total, peak_kib = python(code).split()
    assert total == "6.0" and int(peak_kib) < 128 << 10


def test_the_schema_tells_how_the_data_is_stored():
    with h5py.File("a.h5", "w") as file:
        options = {"chunks": (2, 3), "compression": "gzip", "shuffle": True}
        file.create_dataset("x", (4, 6), "f4", **options).dims[1].label = "lon"
        file["plain"] = np.zeros(3)
        file.create_dataset("rows", (9,), [("n", "i4")], chunks=(4,), compression="lzf")
    for key, chunks, codecs, dims in [
        ("x", (2, 3), ["shuffle", "gzip"], ("", "lon")),
        ("plain", None, [], None),
        ("rows", (4,), ["lzf"], None),
    ]:
        source = sb.open("a.h5", key=key)
        assert (source.stored_chunks, source.discover()["codecs"]) == (chunks, codecs)
        assert source.dims == dims
