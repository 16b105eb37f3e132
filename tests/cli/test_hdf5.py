"""The hdf5 driver gives what PyTables and h5py give."""

from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
import tables
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st

from support import (
    as_json,
    assert_same,
    conforms,
    fails,
    flags,
    read_array,
    read_table,
    survives_damage,
    values,
)

CODES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16", "S6"]
ROW = np.dtype([(f"c{index}", code) for index, code in enumerate(CODES)])
FILTERS = [
    tables.Filters(),
    tables.Filters(5, "zlib", shuffle=True),
    tables.Filters(1, "zlib", shuffle=False),
    tables.Filters(1, "zlib", shuffle=True, fletcher32=True),
]


def write_table(rows, **options):
    with tables.open_file("a.h5", "w") as file:
        file.create_table("/", "t", rows, **options)


@pytest.mark.parametrize("filters", FILTERS, ids=range(len(FILTERS)))
@pytest.mark.parametrize("byteorder", ["little", "big"])
def test_tables_of_every_scalar_type(filters, byteorder):
    rows = values(ROW, 1000)
    write_table(rows.astype(ROW.newbyteorder(byteorder)), filters=filters, chunkshape=7)
    assert_same(read_array("a.h5"), rows)
    assert_same(
        read_array("a.h5", "--rows", "13:500", "--columns", "c14,c0"), rows[["c14", "c0"]][13:500]
    )
    conforms("a.h5", chunks=300)


def test_a_table_is_arrow_columns():
    write_table(np.array([(1, True, b"ab"), (2, False, b"")], "i4, ?, S3"), title="Two rows")
    schema = as_json("inspect", "a.h5")
    assert (schema["container"], schema["shape"]) == ("dataframe", [2, 3])
    assert [column["type"] for column in schema["columns"]] == ["int32", "bool", "binary"]
    assert schema["metadata"] == {"title": "Two rows"}
    assert read_table("a.h5").to_pydict() == {"f0": [1, 2], "f1": [True, False], "f2": [b"ab", b""]}
    assert as_json("head", "a.h5", *flags(columns="f2,f0"))[0] == {"f2": "ab", "f0": 1}


def test_times_and_labels():
    colours = tables.Enum({"red": 4, "green": 2})
    columns = {
        "day": tables.Time32Col(pos=0),
        "moment": tables.Time64Col(pos=1),
        "colour": tables.EnumCol(colours, "red", "uint8", pos=2),
    }
    with tables.open_file("a.h5", "w") as file:
        file.create_table("/", "t", columns).append([(86400, 1.25, 2), (-1, -1.5, 4)])
    assert as_json("head", "a.h5") == [
        {"day": "1970-01-02T00:00:00", "moment": "1970-01-01T00:00:01.250000", "colour": "green"},
        {"day": "1969-12-31T23:59:59", "moment": "1969-12-31T23:59:58.500000", "colour": "red"},
    ]
    assert read_array("a.h5")["colour"].tolist() == ["green", "red"]
    assert read_table("a.h5")["colour"].to_pylist() == ["green", "red"]


def test_nested_fields_and_array_members():
    rows = values([("p", [("x", "f4"), ("s", "S2", (2,))]), ("m", "i2", (2, 3))], 9)
    write_table(rows, chunkshape=4)
    assert_same(read_array("a.h5"), rows)


def test_padding_at_the_end_of_a_row():
    dtype = {"names": ["id", "v"], "formats": ["i2", "i4"], "offsets": [0, 4], "itemsize": 12}
    with h5py.File("a.h5", "w", userblock_size=512) as file:
        file["t"] = np.array([(1, 10), (2, 20), (3, 30)], dtype)
    assert read_table("a.h5").to_pydict() == {"id": [1, 2, 3], "v": [10, 20, 30]}


def test_an_empty_table_has_its_columns():
    write_table(np.zeros(0, [("n", "i4")]))
    assert read_table("a.h5").to_pydict() == {"n": []}
    conforms("a.h5")


def test_chunks_sets_the_rows_of_a_partition():
    write_table(np.arange(7).astype([("n", "i4")]))
    parts = [read_table("a.h5", *flags(chunks=3), "--partition", index) for index in range(3)]
    assert [part["n"].to_pylist() for part in parts] == [[0, 1, 2], [3, 4, 5], [6]]


def test_partitions_end_on_chunk_borders_by_default():
    with tables.open_file("a.h5", "w") as file:
        file.create_carray("/", "c", tables.Float64Atom(), (3_000_000, 10), chunkshape=(777, 5))
    *full, last = as_json("inspect", "a.h5")["chunks"][0]
    assert len(full) > 1 and all(rows % 777 == 0 for rows in full)
    assert sum(full) + last == 3_000_000


def test_a_table_and_an_array_of_many_pieces():
    rows = values("i8, f8, S8", 800_000)
    array = values("i4", (2500, 1900))
    with tables.open_file("a.h5", "w", filters=FILTERS[2]) as file:
        file.create_table("/", "t", rows)
        file.create_carray("/", "c", obj=array, chunkshape=(300, 200))
    assert_same(read_array("a.h5", "t"), rows)
    assert_same(read_array("a.h5", "c"), array)


@pytest.mark.parametrize("shape", [(), (0, 2), (6,), (4, 3, 2)])
def test_plain_arrays(shape):
    array = values(">f4", shape)
    with tables.open_file("a.h5", "w") as file:
        file.create_array("/", "a", array)
    assert_same(read_array("a.h5"), array)
    conforms("a.h5", chunks=3)


def test_unwritten_chunks_give_the_fill_value():
    with tables.open_file("a.h5", "w") as file:
        array = file.create_carray("/", "c", tables.Int16Atom(dflt=-7), (9, 5), chunkshape=(2, 2))
        array[3:5, 1:3] = 1
        expected = array.read()
    assert_same(read_array("a.h5"), expected)
    conforms("a.h5", chunks=4)


@given(data=st.data())
def test_random_chunked_arrays(data):
    shape = data.draw(np_st.array_shapes(max_dims=4, max_side=9))
    chunk = [data.draw(st.integers(1, side + 2)) for side in shape]
    array = values(data.draw(st.sampled_from(CODES)), shape)
    options = {
        "filters": data.draw(st.sampled_from(FILTERS)),
        "byteorder": data.draw(st.sampled_from(["little", "big"])),
        "chunkshape": [chunk[0], *np.minimum(chunk, shape)[1:]],
    }
    with tables.open_file("a.h5", "w") as file:
        file.create_earray("/", "e", obj=array, **options)
    start = data.draw(st.integers(0, shape[0]))
    assert_same(read_array("a.h5", "--rows", f"{start}:"), array[start:])
    conforms("a.h5", chunks=data.draw(st.integers(1, 5)))


def test_a_file_is_a_catalog_without_its_hidden_nodes():
    with tables.open_file("a.h5", "w") as file:
        table = file.create_table("/run", "loss", values("i4, f4", 5), "Loss", createparents=True)
        table.cols.f0.create_index()
        table.attrs.unit = "m"
        table.attrs.rate = 0.5
        table.attrs.pickled = [1, 2]
    listed = [(entry["name"], entry["description"]) for entry in as_json("list", "a.h5", "-r")]
    assert listed == [("run", ""), ("run/loss", "Loss")]
    for what in [["a.h5"], ["a.h5", "run.loss"], ["a.h5", "/run/loss"]]:
        assert as_json("inspect", *what)["metadata"] == {
            "title": "Loss",
            "unit": "m",
            "rate": 0.5,
            "pickled": [1, 2],
        }


def test_wrong_keys():
    with tables.open_file("a.h5", "w") as file:
        file.create_array("/run", "train", [1], createparents=True)
        file.create_array("/run", "test", [2])
    fails("head", "a.h5", saying=["a.h5", "set `key` to one of: /run/test, /run/train"])
    fails("head", "a.h5", *flags(key="run/trian"), saying="did you mean '/run/train'?")
    fails("head", "a.h5", *flags(key="/"), saying=["/ is a group", "/run"])
    assert as_json("head", "a.h5", *flags(key="run")) == [{"test": 2, "train": 1}]


def test_what_cannot_be_read_is_named_and_spoils_nothing_else():
    with h5py.File("a.h5", "w") as file:
        file["mixed"] = np.array([(1, 2)], [("n", "i4"), ("x", np.longdouble)])
        file.create_dataset("packed", (64,), "f4", **hdf5plugin.Zfp())
    causes = {"mixed": "column 'x': long double", "packed": "ZFP (filter 32013)"}
    assert [entry["name"] for entry in as_json("list", "a.h5")] == list(causes)
    for name, cause in causes.items():
        fails("head", "a.h5", name, saying=[f"a.h5, node /{name}", cause])
    assert as_json("head", "a.h5", "mixed", *flags(columns="n")) == [{"n": 1}]


def test_a_cut_file_gives_both_sizes():
    write_table(values("i4, f4", 5000))
    whole = Path("a.h5").read_bytes()
    Path("a.h5").write_bytes(whole[:-100])
    fails("inspect", "a.h5", saying=["a.h5", f"{len(whole)} bytes, found {len(whole) - 100}"])


@pytest.mark.parametrize("options", [{"compression": "gzip"}, {"fletcher32": True}])
def test_a_damaged_chunk_is_never_a_wrong_value(options):
    with h5py.File("a.h5", "w") as file:
        dataset = file.create_dataset("d", data=np.arange(1000), chunks=(100,), **options)
        chunk = dataset.id.get_chunk_info(3)
    damaged = bytearray(Path("a.h5").read_bytes())
    damaged[chunk.byte_offset + chunk.size // 2] ^= 4
    Path("a.h5").write_bytes(damaged)
    fails("export", "a.h5", "--to", "b.npy", saying="a.h5, node /d, chunk at [300]")


def test_random_damage():
    write_table(values("i4, ?, S3", 40), filters=FILTERS[1], chunkshape=8)
    survives_damage("a.h5", "a.h5", rounds=300)


def test_a_c_string_ends_at_its_zero():
    with h5py.File("a.h5", "w") as file:
        text = h5py.h5t.C_S1.copy()
        text.set_size(8)
        dataset = h5py.h5d.create(file.id, b"s", text, h5py.h5s.create_simple((1,)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([b"ab\0junk"], "S8"), text)
        assert file["s"][0] == b"ab"
    assert as_json("head", "a.h5") == ["ab"]


def test_a_table_of_r_and_i_is_not_complex():
    write_table(np.array([(1, 2)], [("r", "f8"), ("i", "f8")]))
    assert as_json("head", "a.h5") == [{"r": 1, "i": 2}]
