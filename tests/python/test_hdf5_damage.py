"""A damaged file gives an error that names the place: no crash, hang or giant allocation."""

import zlib
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pytest
import tables

import sourcebook as sb
from libhdf5 import file_with_shared_messages, float_type, integer_type, write_as, write_virtual
from support import python, values

ROWS = values("i4, ?, S3, f8", 60)

READ_DAMAGED_COPIES = """
    import os, random, resource, sys
    import sourcebook as sb

    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    good, rng, errors = open("a.h5", "rb").read(), random.Random(int(sys.argv[2])), 0
    used = [at for at in range(len(good) - 4) if any(good[at : at + 4])]

    def attempt(work):
        global errors
        try:
            return work()
        except sb.Error as error:
            assert "panic" not in str(error) and "bad.h5" in str(error), error
            errors += 1

    def read(name):
        source = sb.open("bad.h5", key=name)
        engine, rows = source._engine, (0, 200) if source.ndim else None
        if source.container == "dataframe" or max(source.shape, default=0) < 10_000:
            engine.read((None, rows, None, "f0 < -2e9" if name == "indexed" else None, None))

    names = sb.open_catalog("a.h5").walk()
    for _ in range(int(sys.argv[1])):
        bad = bytearray(good)
        for at in rng.choices(used, k=rng.randint(1, 8)):
            bad[at] = rng.choice([0, 1, 0x7F, 0xFF, bad[at] ^ 1 << rng.randrange(8)])
        with open("new.h5", "wb") as file:
            file.write(bad)
        os.replace("new.h5", "bad.h5")
        attempt(lambda: sb.open_catalog("bad.h5").walk())
        for name in names:
            attempt(lambda: read(name))
    print(errors)
"""


def pytables_file():
    with tables.open_file("a.h5", "w") as file:
        for number, library in enumerate(["blosc", "blosc:lz4", "blosc2:zstd", "bzip2"]):
            filters = tables.Filters(1, library, bitshuffle=number == 1, shuffle=number != 1)
            file.create_table(
                "/", f"t{number}", np.tile(ROWS[:9], 20), filters=filters, chunkshape=100
            )
        grid = np.arange(600).reshape(20, 30)
        file.create_carray(
            "/", "boxes", obj=grid, chunkshape=(16, 20), filters=tables.Filters(1, "blosc2")
        )
        file.create_vlarray("/", "v", tables.Int16Atom()).append([1, 2])
        file.root.v.attrs.pickled = {"a": [1, np.float32(2)]}


def indexed_file():
    with tables.open_file("a.h5", "w") as file:
        table = file.create_table("/", "indexed", ROWS, chunkshape=4)
        table.cols.f0.create_index(
            kind="light", filters=tables.Filters(), _blocksizes=(32, 32, 16, 4)
        )


def h5py_file(libver):
    with h5py.File("a.h5", "w", libver=libver) as file:
        grid = np.arange(40, dtype="i2").reshape(5, 8) // 9
        file.create_dataset("lzf", data=grid, chunks=(5, 4), compression="lzf", maxshape=(None, 8))
        file.create_dataset(
            "lz4", data=grid, chunks=(5, 4), maxshape=(None, None), **hdf5plugin.LZ4()
        )
        file.create_dataset("raw", data=grid, chunks=(2, 4), fillvalue=3)
        file["g/text"] = np.array([(b"a", "b")], [("e", "S1"), ("s", h5py.string_dtype())])
        file["labels"] = np.array([1], h5py.enum_dtype({"a": 1}, "u1"))
        file["labels"].attrs.update({f"a{number}": ["x", "y"] for number in range(10)})
        file["soft"] = h5py.SoftLink("/g/text")


def filters_file():
    grid = np.arange(320, dtype="i2").reshape(5, 64) // 9
    with h5py.File("a.h5", "w") as file:
        for name in ["lz4", "zstd", "none"]:
            file.create_dataset(name, data=grid[:1], **hdf5plugin.Bitshuffle(16, name))
        file.create_dataset("integers", data=grid, scaleoffset=0)
        file.create_dataset("floats", data=grid[:1] / 3, scaleoffset=2)
        file.create_dataset("szip", data=grid, compression="szip")
        write_as(file, "nbit", integer_type(h5py.h5t.STD_I16BE, 7, 2), grid, nbit=True)
        write_as(file, "narrow", float_type(h5py.h5t.IEEE_F32LE, 5, 8, 2, 31), grid[0])


def pointers_file():
    with h5py.File("a.h5", "w") as file:
        grid = file.create_dataset("g/x", data=np.arange(12, dtype="i2").reshape(3, 4))
        file.create_dataset("nodes", data=[grid.ref, file.ref], dtype=h5py.ref_dtype)
        file.create_dataset("regions", data=[grid.regionref[::2, 1:]], dtype=h5py.regionref_dtype)
        file["table"] = np.array([(1, grid.ref)], [("n", "i1"), ("to", h5py.ref_dtype)])
        file["table"].attrs.update({"to": grid.ref, "long": np.longdouble(2)})
        file.create_dataset("raw", data=[1, 2], external=[("0.bin", 0, 5), ("1.bin", 3, 11)])
        every_other = [((0, 0), (3, 4), (2, 1))]
        write_virtual(file, "strided", (6, 4), [(every_other, ".", "g/x", (3, 4), None)])
        write_virtual(file, "reshaped", (2, 6), [(None, ".", "g/x", (3, 4), None)], "f4")


def shared_messages_file():
    with file_with_shared_messages("a.h5", 0x182A) as file:
        for name in "ab":
            dataset = file.create_dataset(name, data=ROWS[:4], compression="gzip")
            dataset.attrs.update({f"a{number}": number for number in range(9)})


def pandas_file(layout):
    times = pd.date_range("2024", periods=3, tz="UTC")
    frame = pd.DataFrame({"a": 1.5, "b": 2.5, "s": ["x", None, "z"], "t": times})
    if layout == "table":
        frame.assign(c=pd.Categorical(list("aba"))).to_hdf(
            "a.h5", key="k", format=layout, index=False
        )
    else:
        frame.set_index(["b", "a"]).assign(o=[1, "a", None]).to_hdf("a.h5", key="k")


FILES = {
    "pytables": pytables_file,
    "indexed": indexed_file,
    "earliest": lambda: h5py_file("earliest"),
    "latest": lambda: h5py_file("latest"),
    "filters": filters_file,
    "pointers": pointers_file,
    "shared messages": shared_messages_file,
    "table": lambda: pandas_file("table"),
    "fixed": lambda: pandas_file("fixed"),
}


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("make", FILES.values(), ids=FILES)
def test_seeded_damage(make):
    make()
    assert int(python(READ_DAMAGED_COPIES, 250, 0)) > 25


def test_what_lies_before_a_cut_still_reads():
    with h5py.File("a.h5", "w") as file:
        file["early"] = [1, 2]
        file.create_dataset("late", data=np.arange(9000), chunks=(1000,))
    whole = Path("a.h5").read_bytes()
    Path("a.h5").write_bytes(whole[:-5000])
    catalog = sb.open_catalog("a.h5")
    assert (list(catalog), catalog.early.read().tolist()) == (["early", "late"], [1, 2])
    with pytest.raises(
        ValueError, match=rf"a\.h5, node /late: the file is cut short: .* {len(whole)} "
    ):
        catalog.late.discover()


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_a_damaged_header_spoils_only_its_node(libver):
    with h5py.File("a.h5", "w", libver=libver) as file:
        file["bad"] = [1]
        file["good"] = [2]
        address = h5py.h5o.get_info(file["bad"].id).addr
    with Path("a.h5").open("r+b") as file:
        file.seek(address + 8)
        file.write(b"\xff" * 12)
    catalog = sb.open_catalog("a.h5")
    assert (list(catalog), catalog.good.read().tolist()) == (["bad", "good"], [2])
    with pytest.raises(ValueError, match=r"node /bad: .*object header"):
        catalog.bad.read()


@pytest.mark.parametrize(
    ("len_", "saying"),
    [(10**7, "inflates past its size of 80 bytes"), (79, "expected 80 bytes, found 79")],
)
def test_a_chunk_of_the_wrong_size(len_, saying):
    with h5py.File("a.h5", "w") as file:
        dataset = file.create_dataset("d", (20,), "i8", chunks=(10,), compression="gzip")
        dataset.id.write_direct_chunk((10,), zlib.compress(bytes(len_)))
    with pytest.raises(ValueError, match=rf"node /d, chunk at \[10\]: .*{saying}"):
        sb.open("a.h5").read()
    assert sb.open("a.h5")[:10].tolist() == [0] * 10


def test_a_table_that_claims_far_more_rows_than_it_holds():
    with tables.open_file("a.h5", "w") as file:
        file.create_table("/", "t", ROWS)
    with h5py.File("a.h5", "a") as file:
        file["t"].resize((1 << 40,))
    with pytest.raises(ValueError, match="claims 1099511627776 rows, and holds 60"):
        sb.open("a.h5")
