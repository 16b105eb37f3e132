"""Mode `a` on files that PyTables, pandas and h5py wrote."""

import contextlib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import tables

import sourcebook as sb
from written import ROW, pytables, rows


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": "big"},
        {"filters": tables.Filters(5)},
        {"filters": tables.Filters(1, fletcher32=True)},
        {"filters": tables.Filters(5, "blosc")},
        {"filters": tables.Filters(5, "blosc:lz4hc", bitshuffle=True)},
    ],
)
def test_rows_are_added_to_a_pytables_table(options):
    with pytables("f.h5", "w") as file:
        file.create_table("/g", "t", ROW, createparents=True, **options).append(rows(0, 5000))
    with sb.hdf5.File("f.h5", "a") as file:
        file["/g/t"].append(rows(5000, 5001))
        file["/g/t"].append(rows(5001, 20_000))
        assert np.array_equal(file["/g/t"].read(slice(4990, 5010)), rows(4990, 5010))
    with pytables("f.h5", "a") as file:
        assert file.root.g.t.attrs.NROWS == 20_000
        file.root.g.t.append(rows(20_000, 20_010))
    with pytables("f.h5") as file:
        assert np.array_equal(file.root.g.t.read(), rows(0, 20_010))


def test_times_enumerations_defaults_and_array_atoms():
    colors = tables.Enum({"red": 1, "blue": 5})
    with pytables("f.h5", "w") as file:
        columns = {
            "at": tables.Time64Col(pos=0),
            "day": tables.Time32Col(pos=1),
            "color": tables.EnumCol(colors, "red", "uint8", pos=2),
        }
        file.create_table("/", "t", columns)
        file.create_carray("/", "c", tables.Int32Atom(dflt=7), (4,))
        file.create_earray("/", "e", tables.Int16Atom(shape=(2,)), (0,))
        file.create_vlarray(
            "/", "v", tables.Int16Atom(shape=(2,)), filters=tables.Filters(1), chunkshape=2
        )
    with sb.hdf5.File("f.h5", "a") as file:
        file["/t"].append([(1614816000.25, 9, 5), (-1.5, -9, 1)])
        with pytest.raises(ValueError, match="enumeration"):
            file["/t"].append((0.0, 0, 2))
        file["/c"][1] = 1
        file["/e"].append([[1, 2]])
        for _ in range(3):
            file["/v"].append([[1, 2], [3, 4]])
    with pytables("f.h5") as file:
        assert file.root.t.read().tolist() == [(1614816000.25, 9, 5), (-1.5, -9, 1)]
        assert (list(file.root.c), file.root.e.read().tolist()) == ([7, 1, 7, 7], [[1, 2]])
        assert [row.tolist() for row in file.root.v] == [[[1, 2], [3, 4]]] * 3


def test_libhdf5_rewrites_our_small_chunks_rightly_at_any_size():
    """With some of these lengths, its chunk comes out as long as one that is stored as it is."""
    noise = np.random.default_rng(0).integers(0, 256, 100, "u1")
    with sb.hdf5.File("f.h5", "w") as file:
        for count in range(60, 100):
            array = file.create_earray(
                f"/e{count}", (0,), "u1", compression="zlib", chunk_shape=100
            )
            array.append(noise[:1])
            array.append(noise[1:2])
    with pytables("f.h5", "a") as file:
        for array in file.root:
            array.append(noise[2 : int(array.name[1:])])
    with pytables("f.h5") as file:
        assert 100 in [array.size_on_disk for array in file.root]
        assert all(np.array_equal(array, noise[: int(array.name[1:])]) for array in file.root)


def test_padding_at_the_end_of_a_row_is_kept():
    dtype = np.dtype(
        {"names": ["id", "v"], "formats": ["i2", "i4"], "offsets": [0, 4], "itemsize": 12}
    )
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("t", data=np.array([(1, 10)], dtype), maxshape=(None,))
    with sb.hdf5.File("f.h5", "a") as file:
        file["/t"].append((2, 20))
        file["/t"].append(np.array([(3, 30)], [("id", "i2"), ("v", "i4")]))
    with h5py.File("f.h5") as file:
        assert file["t"][...].tolist() == [(1, 10), (2, 20), (3, 30)]


def test_a_pandas_store_and_links_stay_as_they_are():
    frame = pd.DataFrame({"w": ["nan", None, "tea"]})
    frame.to_hdf("f.h5", key="frame", format="table")
    with pytables("f.h5", "a") as file:
        file.create_soft_link("/", "soft", "/frame")
        file.create_external_link("/", "outside", "other.h5:/x")
    with sb.hdf5.File("f.h5", "a") as file:
        file.create_table("/log/t", ROW).append(rows(0, 3))
        with pytest.raises(ValueError, match="exists"):
            file.create_group("/outside")
    with pytables("f.h5", "a") as file:
        file.create_group("/", "more")
        assert (file.root.log.t.nrows, file.root.soft.target) == (3, "/frame")
        file.remove_node("/outside")
    pd.testing.assert_frame_equal(pd.read_hdf("f.h5", "frame"), frame)


def with_h5py(make, **options):
    def write():
        with h5py.File("f.h5", "w", **options) as file:
            make(file)

    return write


def with_pytables(make):
    def write():
        with pytables("f.h5", "w") as file:
            make(file)

    return write


def growing(file, name="t", **options):
    return file.create_dataset(name, data=rows(0, 2), **{"maxshape": (None,), **options})


def cut_short():
    with_h5py(growing)()
    Path("f.h5").write_bytes(Path("f.h5").read_bytes()[:-4])


@pytest.mark.parametrize(
    ("write", "saying"),
    [
        (lambda: Path("f.h5").write_text("notes\n"), "not an HDF5 file"),
        (cut_short, "cut short"),
        (with_h5py(growing, libver="latest"), "superblock is of version 3"),
        (with_h5py(growing, userblock_size=512), "user block"),
        (with_h5py(lambda f: growing(f, track_order=True)), "header is of version 2"),
        (with_h5py(lambda f: growing(f, maxshape=None)), "not stored in chunks"),
        (with_h5py(lambda f: growing(f, maxshape=(3,))), "greatest length"),
        (with_h5py(lambda f: growing(f, compression="lzf")), "lzf"),
        (with_h5py(lambda f: growing(f, shuffle=True)), "shuffled, but not compressed"),
        (with_h5py(lambda f: f.update(t=growing(f, "first"))), "another name"),
        (with_h5py(lambda f: f.update(t=h5py.SoftLink(growing(f, "real").name))), "is a link"),
        (
            with_h5py(
                lambda f: f.create_dataset(
                    "t", (0,), [("n", h5py.string_dtype())], maxshape=(None,)
                )
            ),
            "a type that the writer lacks",
        ),
        (
            with_pytables(
                lambda f: f.create_table(
                    "/", "t", rows(0, 2), filters=tables.Filters(1, "blosc2")
                ).cols.n.create_index()
            ),
            "blosc2",
        ),
        (with_pytables(lambda f: f.create_vlarray("/", "t", tables.ObjectAtom())), "pickles"),
    ],
)
def test_what_cannot_be_extended_is_refused_before_a_byte_changes(write, saying):
    write()
    before = Path("f.h5").read_bytes()
    with pytest.raises(sb.Error, match=rf"f\.h5.*{saying}"), sb.hdf5.File("f.h5", "a") as file:
        file["/t"].append(rows(2, 4))
    assert Path("f.h5").read_bytes() == before


def test_a_damaged_file_gives_errors_and_no_panic():
    with pytables("good.h5", "w") as file:
        table = file.create_table(
            "/g", "t", rows(0, 50), createparents=True, filters=tables.Filters(1), chunkshape=20
        )
        table.attrs.unit = "m"
        file.create_vlarray("/", "v", tables.Int32Atom(), chunkshape=4).append([1])
        file.create_carray("/", "c", obj=np.ones((4, 4)), chunkshape=(2, 2))
    good = Path("good.h5").read_bytes()
    rng = np.random.default_rng(0)
    failures = 0
    used = np.flatnonzero(np.frombuffer(good, "u1"))
    steps = [
        lambda f: f["/g/t"].append(rows(0, 30)),
        lambda f: f["/g/t"].create_index("n"),
        lambda f: (dict(f["/g/t"].attrs), f["/g/t"].attrs.update(a=1)),
        lambda f: f["/v"].append([2]),
        lambda f: f["/c"].__setitem__((1, slice(1, 3)), 2),
        lambda f: f.create_group("/g/new"),
    ]
    for _ in range(300):
        bad = bytearray(good)
        for at in rng.choice(used, 4) + rng.integers(0, 3, 4):
            bad[at % len(bad)] = rng.choice([0, 1, 0x7F, 0xFF, rng.integers(256)])
        Path("f.h5").write_bytes(bad)
        with (
            contextlib.suppress(sb.InvalidDataError, sb.UnsupportedError, sb.InvalidArgumentError),
            sb.hdf5.File("f.h5", "a") as file,
        ):
            for step in steps:
                try:
                    step(file)
                except AttributeError:
                    # The node has turned into another kind.
                    failures += 1
                except sb.Error as error:
                    assert not isinstance(error, sb.InternalError), error
                    failures += 1
    assert failures > 50
