"""A closed file is about as long as PyTables' for the same work."""

import io
import os
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import tables

import sourcebook as sb
import written
from written import ROW, after, check, create, perform, perform_with_pytables, pytables, rows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of readers")

SEEDS = int(os.environ.get("SOURCEBOOK_TEST_MIXES", 5))


def random_node(path, rng):
    """The step that makes a node, and a function that gives something to append to it."""
    kind = rng.choice(["table", "earray", "vlarray"])
    options = {"compression": rng.choice(["zlib", "zlib", "blosc:zstd", None])}
    most = int(rng.choice([1, 1, 40, 3000]))
    spread = int(rng.choice([1, 100, 1 << 62]))
    if kind == "vlarray":
        made = create(path, kind, np.zeros(0, "i8"))
        return made, lambda: rng.integers(0, spread, rng.integers(most + 1))
    if rng.random() < 0.3:
        options["chunk_shape"] = (int(rng.choice([30, 3000])),)
    dtype = np.dtype([("n", "i8")] if kind == "table" else "i8")
    made = create(path, kind, np.zeros(0, dtype), **options)
    return made, lambda: rng.integers(0, spread, rng.integers(most) + 1).view(dtype)


def length_ratio(sessions):
    """Does each list of steps in a session of its own, with both writers."""
    for steps in sessions:
        with sb.hdf5.File("f.h5", "a") as ours, pytables("theirs.h5", "a") as theirs:
            for step in steps:
                perform(ours, step)
                # Without a flush after each append, PyTables' file is at its shortest.
                if step[0] == "append":
                    theirs.get_node(step[1]).append(step[2])
                else:
                    perform_with_pytables(theirs, step)
    model = written.empty_model()
    for steps in sessions:
        for step in steps:
            model = after(model, step)
    check("f.h5", model)
    return Path("f.h5").stat().st_size / Path("theirs.h5").stat().st_size


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_mix_of_appends(seed):
    rng = np.random.default_rng(seed)
    nodes = [random_node(f"/n{at}", rng) for at in range(rng.choice([1, 2, 5, 20]))]
    steps = [made for made, _ in nodes]
    for at in rng.integers(0, len(nodes), rng.choice([10, 60, 250])):
        made, more = nodes[at]
        steps.append(("append", made[1], more()))
    each = -(-len(steps) // rng.choice([1, 1, 3, 12]))
    assert length_ratio([steps[at : at + each] for at in range(0, len(steps), each)]) <= 2


def test_many_compressed_tables_with_few_rows_beside_a_large_array():
    paths = [f"/t{at}" for at in range(30)]
    steps = [create(path, "table", rows(0, 0), compression="zlib") for path in paths]
    steps += [("append", path, rows(n, n + 1)) for n in range(3) for path in paths]
    steps.insert(-10, create("/a", "array", np.arange(100_000)))
    assert length_ratio([steps]) <= 1.1


@pytest.mark.parametrize("lengths", [[3], [1, 2, 7, 40], [300], [17_000], [1, 40_000]])
def test_rows_of_any_length_leave_little_of_the_heap_unused(lengths):
    lengths = lengths * min(4000 // len(lengths), 300_000 // sum(lengths))
    with sb.hdf5.File("f.h5", "w") as file:
        # This puts the heap's objects out of step with the pages.
        file.create_array("/a", [1] * 9)
        array = file.create_vlarray("/v", "i8", compression="zlib")
        for length in lengths:
            array.append(np.arange(length))
    with pytables("f.h5") as file:
        assert [row.sum() for row in file.root.v.read()] == [n * (n - 1) // 2 for n in lengths]
    assert Path("f.h5").stat().st_size < 1.4 * sum(16 + 8 * length for length in lengths)


@pytest.mark.parametrize("axes", [1, 5, 6, 12])
def test_tiny_chunks_whose_index_is_most_of_the_file(axes):
    row = np.ones((1,) * axes, "i1")
    steps = [create("/e", "earray", row[:0], chunk_shape=row.shape), *[("append", "/e", row)] * 500]
    assert length_ratio([steps]) <= 2


def test_short_vlarrays_share_the_heap():
    with sb.hdf5.File("f.h5", "w") as file:
        for at in range(50):
            file.create_vlarray(f"/v{at}", str, compression="zlib").append(f"row {at}")
    with pytables("f.h5") as file:
        assert all(node.read() == [f"row {node.name[1:]}"] for node in file.root)
    assert Path("f.h5").stat().st_size < 50 * 4096


@pytest.mark.parametrize(("sessions", "compression"), [(1, None), (1, "zlib"), (20, "zlib")])
def test_rebuilt_indexes(sessions, compression):
    rng = np.random.default_rng(sessions)
    dtype = np.dtype([("n", "i8")])
    parts = rng.integers(0, 10**9, (20, 1000)).view(dtype)
    with pytables("theirs.h5", "w") as file:
        filters = tables.Filters(1 if compression else 0)
        table = file.create_table("/", "t", parts.ravel(), filters=filters)
        table.cols.n.create_csindex()
    with sb.hdf5.File("f.h5", "w") as file:
        file.create_table("/t", dtype, compression=compression)
    for some in np.split(parts, sessions):
        with sb.hdf5.File("f.h5", "a") as file:
            for part in some:
                file["/t"].append(part)
                file["/t"].create_index("n")
    with pytables("f.h5") as file:
        assert np.array_equal(file.root.t.read_sorted("n"), np.sort(parts.ravel()))
    assert Path("f.h5").stat().st_size <= 3 * Path("theirs.h5").stat().st_size


def test_a_reader_keeps_the_index_that_it_opened():
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/t", ROW)
        table.append(rows(0, 3000))
        table.create_index("n")
        with pytables("f.h5") as reader:
            assert reader.root.t.cols.n.index.nelements == 3000
            for column in "nxn":
                table.create_index(column)
            assert np.array_equal(reader.root.t.read_sorted("n"), rows(0, 3000))


def test_the_list_of_holes_is_ignored_once_another_program_has_written():
    with sb.hdf5.File("f.h5", "w") as file:
        file.create_table("/t", ROW).append(rows(0, 3000))
        file["/t"].create_index("n")
        file["/t"].create_index("n")
    listed = Path("f.h5").read_bytes()
    assert listed.endswith(b"SbFree\x001")
    # The first has lost its mark, and the second has a damaged list.
    unused = [listed[:80] + bytes(16) + listed[96:], listed[:-20] + b"\1" + listed[-19:]]
    for content in [listed, *unused]:
        Path("f.h5").write_bytes(content)
        with sb.hdf5.File("f.h5", "a") as file:
            file.create_array("/a", np.arange(200))
        assert (Path("f.h5").stat().st_size >= len(listed) + 1600) == (content in unused)


@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("has_symbol_table", [False, True])
def test_holes_are_reused_safely_around_the_changes_of_libhdf5(has_symbol_table, adds):
    # Without a symbol table in the root, libhdf5 keeps the mark unless the file's length changes.
    with h5py.File("f.h5", "w") as file:
        if not has_symbol_table:
            file["link"] = h5py.ExternalLink("other.h5", "/")
    arrays = {}
    for turn in range(4):
        with sb.hdf5.File("f.h5", "a") as file:
            table = file["/t"] if turn else file.create_table("/t", ROW, compression="zlib")
            table.append(rows(1000 * turn, 1000 * turn + 1000))
            for name in (f"kept{turn}", "deleted"):
                arrays[name] = np.arange(500) + turn
                file.create_array(f"/g/{name}", arrays[name])
                table.create_index("n")
        with h5py.File("f.h5", "a") as file:
            del file["g/deleted"], arrays["deleted"]
            if adds:
                file[f"g/theirs{turn}"] = arrays[f"theirs{turn}"] = np.arange(300) - turn
    with pytables("f.h5") as file:
        assert np.array_equal(file.root.t.read_sorted("n"), rows(0, 4000))
        assert all(np.array_equal(file.root.g[name][:], arrays[name]) for name in arrays)


@pytest.mark.parametrize("compression", ["zlib", "blosc"])
@pytest.mark.parametrize("chunk_shape", [(600, 8), (20, 250), (50, 8)])
def test_a_carray_that_is_written_row_by_row_ends_up_compressed(compression, chunk_shape):
    values = np.random.default_rng(0).integers(0, 4, (600, 250)).astype("i4")
    values[25:] = 0
    options = {"compression": compression, "chunk_shape": chunk_shape}
    with sb.hdf5.File("whole.h5", "w") as file:
        file.create_carray("/c", values.shape, "i4", **options)[...] = values
    with sb.hdf5.File("f.h5", "w") as file:
        array = file.create_carray("/c", values.shape, "i4", **options)
        for at in range(25):
            array[at] = values[at]
        assert np.array_equal(sb.open("f.h5").read(), values)
    with pytables("f.h5") as file:
        assert np.array_equal(file.root.c[:], values)
    assert Path("f.h5").stat().st_size < 2 * Path("whole.h5").stat().st_size


def test_later_calls_leave_the_storage_of_a_synced_node_as_it_is():
    def storage(heap):
        data = Path("a.h5").read_bytes()
        with h5py.File(io.BytesIO(data)) as copy:
            chunk = copy["idle"].id.get_chunk_info(0)
        return data[heap : heap + 4096], chunk, data[chunk.byte_offset :][: chunk.size]

    noise = np.random.default_rng(0).random(1 << 18)
    with sb.hdf5.File("a.h5", "w") as file:
        idle = file.create_earray("/idle", (0,), "f8", compression="zlib")
        busy = file.create_earray("/busy", (0,), "f8", compression="blosc:lz4")
        lists = [file.create_vlarray(f"/list{at}", "i4") for at in range(2)]
        for node in [idle, idle, *lists]:
            node.append([1, 2, 3])
        file.sync()
        heap = Path("a.h5").read_bytes().index(b"GCOL")
        synced = storage(heap)
        assert synced[1].filter_mask, "the chunk is open"
        lists[1].append([4])
        for _ in range(8):
            busy.append(noise)
        assert storage(heap) == synced
    with h5py.File("a.h5") as file:
        assert file["idle"][:].tolist() == [1, 2, 3] * 2
        assert not file["idle"].id.get_chunk_info(0).filter_mask
