"""The numpy driver gives what NumPy gives."""

import json
import os
import resource
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st

from support import BINARY, as_json, assert_same, conforms, flags, output, read_array, values

SCALARS = [
    "?",
    "i1",
    "u1",
    "i2",
    "u2",
    "i4",
    "u4",
    "i8",
    "u8",
    "f2",
    "f4",
    "f8",
    "c8",
    "c16",
    "M8[ns]",
    "M8[D]",
    "M8[15m]",
    "m8[s]",
    "m8[Y]",
    "S5",
    "U4",
    "V3",
]
RECORDS = [
    np.dtype([("a", "u1"), ("b", "f8"), ("c", "u1")], align=True),
    np.dtype([("big", ">i4"), ("little", "<f4"), ("text", ">U3"), ("flag", "?")]),
    np.dtype([("outer", [("x", ">f4", (2, 3)), ("in", [("t", "M8[s]")])]), ("n", "i2")]),
    np.dtype([("points", [("x", ">i2"), ("y", "S3")], (2,))]),
    np.dtype([("nested", (">i2", (2,)), (3,))]),
    np.dtype([("café", "i4"), ('it\'s "x"\n', "i1"), (("Title", "titled"), "f4")]),
    np.dtype({"names": ["a"], "formats": ["i2"], "offsets": [3], "itemsize": 9}),
]


@pytest.mark.parametrize("code", SCALARS)
@pytest.mark.parametrize("order", "<>")
def test_every_type_in_both_byte_orders_and_layouts(code, order):
    array = values(np.dtype(code).newbyteorder(order), (5, 3, 2))
    for stored in [array, np.asfortranarray(array)]:
        np.save("a.npy", stored)
        assert_same(read_array("a.npy"), array)
    assert np.dtype(as_json("inspect", "a.npy")["dtype"]) == array.dtype.newbyteorder("=")


@pytest.mark.parametrize("dtype", RECORDS, ids=range(len(RECORDS)))
def test_records(dtype):
    array = values(dtype, (4, 3))
    np.save("a.npy", np.asfortranarray(array))
    found = read_array("a.npy")
    assert_same(found, array)
    assert found.itemsize == dtype.itemsize
    conforms("a.npy", chunks=3)


def test_the_json_type_of_a_padded_record_is_one_that_numpy_accepts():
    dtype = np.dtype([("a", "u1"), ("b", "f8", (2, 3)), ("c", [("d", "U2")])], align=True)
    np.save("a.npy", np.zeros(2, dtype))
    assert np.dtype(as_json("inspect", "a.npy")["dtype"]) == dtype


@pytest.mark.parametrize("dtype", [np.longdouble, np.clongdouble])
def test_long_doubles_are_carried(dtype):
    array = np.arange(4, dtype=dtype) / 3
    np.save("a.npy", array)
    np.testing.assert_array_equal(read_array("a.npy"), array, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_format_versions(version):
    array = values([("日本" if version == (3, 0) else "café", "i4")], 3)
    with Path("a.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    assert_same(read_array("a.npy"), array)


def test_numpy_reads_any_field_name_that_is_exported():
    names = [f"a{chr(code)}" for code in range(256)] + ["\0\0", "\\x00", "日本", "😀"]
    array = values([(name, "u1") for name in names], 2)
    with warnings.catch_warnings(action="ignore"):
        np.save("a.npy", array)
    assert_same(read_array("a.npy"), array)


def test_a_header_too_long_for_version_1():
    array = values([(f"field_{n}", "u1") for n in range(4000)], 2)
    with warnings.catch_warnings(action="ignore"):
        np.save("a.npy", array)
    assert read_array("a.npy").tolist() == array.tolist()


def test_python_2_integers_in_the_shape():
    header = b"{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 1L), }\n"
    Path("a.npy").write_bytes(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header + b"\5\0\6\0")
    assert as_json("head", "a.npy") == [[5], [6]]


@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (3, 0), (2, 0, 2), (1,), (1, 1)])
def test_arrays_with_no_axes_or_no_elements(shape):
    array = values("i4", shape)
    np.save("a.npy", array)
    assert_same(read_array("a.npy"), array)
    assert_same(read_array("*.npy"), array[None])
    assert as_json("head", "a.npy") == array.tolist()
    conforms("a.npy", chunks=2)
    conforms(["a.npy", "a.npy"], chunks=2)


def test_any_byte_but_zero_is_true():
    np.save("a.npy", np.array([0, 1, 2, 255], "u1").view("?"))
    assert read_array("a.npy").view("u1").tolist() == [0, 1, 1, 1]


def test_a_glob_stacks_in_text_order_with_layouts_and_byte_orders_mixed():
    arrays = {name: values("f4", (4, 3), seed) for seed, name in enumerate(["n1", "n10", "n2"])}
    np.save("n1.npy", arrays["n1"])
    np.save("n10.npy", np.asfortranarray(arrays["n10"]))
    np.save("n2.npy", arrays["n2"].astype(">f4"))
    assert_same(read_array("n*.npy"), np.stack(list(arrays.values())))
    assert_same(read_array("n*.npy", "--rows", "1:2"), arrays["n10"][None])
    assert_same(read_array("n2*.npy"), arrays["n2"][None])


def test_a_list_keeps_its_order():
    np.save("a.npy", [1])
    np.save("b.npy", [2])
    entry = {"driver": "numpy", "args": {"urlpath": ["b.npy", "a.npy", "b.npy"]}}
    Path("c.yaml").write_text(json.dumps({"sources": {"x": entry}}))
    assert as_json("head", "c.yaml", "x") == [[2], [1], [2]]


def test_partitions_count_file_by_file_and_the_last_is_shorter():
    whole = values("i8", (2, 5, 3))
    np.save("0.npy", whole[0])
    np.save("1.npy", np.asfortranarray(whole[1]))
    schema = as_json("inspect", "?.npy", *flags(chunks=2))
    assert (schema["shape"], schema["npartitions"]) == ([2, 5, 3], 6)
    assert schema["chunks"] == [[1, 1], [2, 2, 1], [3]]
    for index in range(6):
        expected = whole[index // 3, index % 3 * 2 :][:2]
        assert_same(read_array("?.npy", *flags(chunks=2), "--partition", index), expected)
    assert_same(read_array("?.npy", "--partition", 1, "--rows", "-2:"), whole[1, -2:])


def test_concat_joins_files_of_different_lengths():
    parts = [values("u2", (rows, 2), rows) for rows in [3, 0, 1]]
    for index, part in enumerate(parts):
        np.save(f"{index}.npy", part)
    what = ["?.npy", *flags(combine="concat", chunks=2)]
    assert as_json("inspect", *what)["chunks"] == [[2, 1, 0, 1], [2]]
    assert_same(read_array(*what, "--rows", "2:9"), np.concatenate(parts)[2:])
    conforms("?.npy", combine="concat", chunks=2)


def test_columns_select_fields():
    array = values(RECORDS[1], 5)
    np.save("a.npy", array)
    assert_same(read_array("a.npy", "--columns", "text,big"), array[["text", "big"]])


def test_dtype_and_shape_that_match_are_accepted():
    np.save("a.npy", np.zeros((4, 3), "f4"))
    np.save("r.npy", np.zeros(2, RECORDS[0]))
    assert as_json("inspect", "a*.npy", *flags(dtype="<f4", shape="4,3"))["shape"] == [1, 4, 3]
    assert output("inspect", "r.npy", *flags(dtype=[("a", "u1"), ("b", "f8"), ("c", "uint8")]))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_members(save):
    arrays = {"x": values(">f8", (300, 70)), "a b.c": np.asfortranarray(values("i2", (9, 4)))}
    save("two.npz", **arrays)
    save("one.npz", arrays["x"])
    assert [entry["name"] for entry in as_json("list", "two.npz")] == list(arrays)
    for key, array in arrays.items():
        assert_same(read_array("two.npz", *flags(key=key)), array)
        assert_same(read_array("two.npz", key), array)
        conforms("two.npz", key=key, chunks=70)
    assert_same(read_array("one.npz"), arrays["x"])
    assert_same(read_array("t*.npz", *flags(key="x.npy")), arrays["x"][None])


@pytest.mark.parametrize("shape", [(3000, 1500), (3, 1_500_000), (1_500_000, 3), (700, 90, 70)])
def test_files_of_many_pieces(shape):
    array = np.arange(np.prod(shape), dtype="i4").reshape(shape)
    np.save("f.npy", np.asfortranarray(array))
    np.save("c.npy", array.astype(">i4"))
    assert_same(read_array("?.npy"), np.stack([array, array]))
    assert_same(read_array("f.npy", "--rows", "1:-1"), array[1:-1])


def test_a_deflated_member_larger_than_its_spool_in_memory():
    array = np.arange(3_000_000).reshape(-1, 100) % 1000
    np.savez_compressed("a.npz", array)
    assert_same(read_array("a.npz"), array)
    assert_same(read_array("a.npz", *flags(chunks=1000), "--partition", 29), array[-1000:])


def test_more_files_than_descriptors():
    for index in range(300):
        np.save(f"{index:03}.npy", [index])
    found = as_json("head", "*.npy", "-n", 300, limits={resource.RLIMIT_NOFILE: 64})
    assert found == [[index] for index in range(300)]


@given(data=st.data())
def test_random_arrays(data):
    scalars = st.sampled_from([order + code for code in SCALARS for order in "<>"]).map(np.dtype)
    dtype = data.draw(scalars | np_st.array_dtypes(scalars, allow_subarrays=True))
    shape = data.draw(np_st.array_shapes(min_dims=1, max_dims=4, min_side=0, max_side=6))
    count = data.draw(st.integers(1, 3))
    chunks = data.draw(st.integers(1, 7))
    combine = data.draw(st.sampled_from(["stack", "concat"]))
    whole = values(dtype, (count, *shape))
    for index, array in enumerate(whole):
        with warnings.catch_warnings(action="ignore"):
            np.save(f"{count}-{index}.npy", array.copy(data.draw(st.sampled_from("CF"))))
    whole = whole if combine == "stack" else whole.reshape(count * shape[0], *shape[1:])
    start = data.draw(st.integers(-8, 8))
    end = data.draw(st.integers(-8, 20))
    what = [f"{count}-*.npy", *flags(combine=combine, chunks=chunks)]
    assert_same(read_array(*what, "--rows", f"{start}:{end}"), whole[start:end])
    conforms(what[0], combine=combine, chunks=chunks)


def bytes_read(*args):
    with subprocess.Popen([BINARY, *args], stdout=subprocess.DEVNULL) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        counters = Path(f"/proc/{process.pid}/io").read_text().split()
    assert process.returncode == 0
    return int(counters[counters.index("rchar:") + 1])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts a process's reads")
def test_discovery_reads_no_data_and_a_partition_only_its_own_bytes():
    np.save("a.npy", np.ones((64, 1 << 14)))
    start_up = bytes_read("drivers") + 8192
    assert bytes_read("inspect", "a.npy") < start_up
    partition = [*flags(chunks=8), "--partition", "3", "--to", "b.npy"]
    assert 1 << 20 < bytes_read("export", "a.npy", *partition) < (1 << 20) + start_up
