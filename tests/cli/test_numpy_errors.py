"""Bad .npy input gets a message that names the file and the cause."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from support import fails, flags, sparse_npy, survives_damage, values


def write_header(text, data=b""):
    text = text.encode()
    Path("a.npy").write_bytes(b"\x93NUMPY\2\0" + len(text).to_bytes(4, "little") + text + data)


def test_a_cut_file_gives_both_sizes():
    np.save("a.npy", np.arange(6, dtype="i4"))
    whole = Path("a.npy").read_bytes()
    Path("a.npy").write_bytes(whole[:-4])
    fails("inspect", "a.npy", saying=["a.npy", "expected 152 bytes, found 148"])
    for size in [0, 3, 9, 11, 60]:
        Path("a.npy").write_bytes(whole[:size])
        fails("inspect", "a.npy", saying=["a.npy", "cut short", f"found {size}"])


@pytest.mark.parametrize("dtype", ["O", [("n", "i4"), ("o", "O")]])
def test_an_object_array(dtype):
    np.save("a.npy", np.zeros(2, dtype), allow_pickle=True)
    fails("head", "a.npy", saying=["a.npy", "object array"])


def test_files_that_do_not_fit_together_are_named():
    np.save("a.npy", np.zeros((4, 3)))
    np.save("b.npy", np.zeros((5, 3)))
    np.save("c.npy", np.zeros((4, 3), "f4"))
    np.save("d.npy", np.zeros((4, 2)))
    np.save("e.npy", np.zeros(()))
    concat = flags(combine="concat")
    fails("inspect", "[ab].npy", saying=["b.npy: its shape is (5, 3)", "(4, 3)", "concat"])
    fails("inspect", "[ac].npy", saying=["c.npy: its type is float32", "a.npy has float64"])
    fails("inspect", "[ad].npy", *concat, saying="d.npy: its shape is (4, 2)")
    fails("inspect", "[e].npy", *concat, saying="e.npy: an array with no axes")
    fails("inspect", "[ac].npy", *flags(dtype="f8"), saying=["c.npy", "`dtype` says float64"])
    fails("inspect", "[ab].npy", *flags(shape="[4, 3]"), saying=["b.npy", "`shape` says (4, 3)"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (flags(chunk=2), "unknown argument 'chunk'; did you mean 'chunks'?"),
        (flags(chunks=0), "argument 'chunks': expected 1 row or more"),
        (flags(chunks="many"), "argument 'chunks'"),
        (flags(combine="concta"), "did you mean 'concat'?"),
        (flags(dtype="floot"), "argument 'dtype': 'floot' is not an element type"),
        (flags(key="x"), "not an .npz archive"),
        (["--driver", "nunpy"], "unknown driver 'nunpy'; did you mean 'numpy'?"),
        (["--partition", 1], "a.npy: partition 1 is out of range"),
        (["--columns", "lvel"], "unknown column 'lvel'; did you mean 'level'?"),
        (["--columns", "level,level"], "selected twice"),
    ],
)
def test_wrong_arguments(arguments, message):
    np.save("a.npy", np.zeros(3, [("level", "f4")]))
    fails("head", "a.npy", *arguments, saying=message)


def test_missing_and_foreign_files():
    Path("text.npy").write_text("this is plain text")
    Path("notes.txt").write_text("this is plain text")
    fails("head", "gone.npy", saying="gone.npy: no such file")
    fails("head", "gone-*.npy", saying="gone-*.npy: no file matches")
    fails("head", "text.npy", saying="text.npy: not a .npy file")
    fails("head", "notes.txt", saying=["notes.txt: no driver recognises", "numpy"])


@pytest.mark.parametrize(
    ("descr", "shape", "message"),
    [
        ("'<f8'", "(1000000000000,)", "expected 8000000000"),
        ("'<f8'", "(4294967296, 4294967296, 4294967296)", "cut short"),
        ("'<f8'", "(0, 4294967296, 4294967296)", "too large"),
        ("'<f8'", "(-1,)", "whole numbers"),
        ("'<U9999999999'", "(0,)", "not an element type"),
        ("[('a', '<i4', (4294967296, 4294967296))]", "(0,)", "too large"),
        ("[('a', '<i4'), ('a', '<i4')]", "(0,)", "occurs twice"),
        ("[('a', " * 9000 + "'<i4'" + ")]" * 9000, "(0,)", "nested too deeply"),
        ("__import__('os')", "(0,)", "malformed"),
    ],
    ids=range(9),
)
def test_sizes_in_a_header_are_not_trusted(descr, shape, message):
    write_header(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}")
    fails("head", "a.npy", saying=["a.npy", message])


def test_too_many_rows_to_print_point_to_partitions():
    sparse_npy("a.npy", "u1", (1 << 20, 1 << 21))
    fails("head", "a.npy", "--rows", ":", "--json", saying=["too large", "partition"])


def test_the_key_of_an_archive():
    np.savez("a.npz", train=[1], test=[2])
    fails("head", "a.npz", saying=["a.npz", "set `key` to one of: train, test"])
    fails("head", "a.npz", *flags(key="trian"), saying="did you mean 'train'?")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("count", [100, 700_000])
def test_a_damaged_member_is_never_a_wrong_value(save, count):
    save("a.npz", x=values("u8", count))
    damaged = bytearray(Path("a.npz").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    Path("a.npz").write_bytes(damaged)
    fails("export", "a.npz", "--to", "b.npy", saying="a.npz, member 'x.npy'")
    Path("a.npz").write_bytes(damaged[:-30])
    fails("inspect", "a.npz", saying=["a.npz", "cut short"])


def test_a_member_of_another_compression():
    np.save("x.npy", [1])
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.write("x.npy")
    fails("head", "a.npz", saying="neither stored nor deflated")


def test_random_damage():
    array = np.asfortranarray(values([("a", ">i2", (2,)), ("b", "U2")], (3, 2)))
    np.save("a.npy", array)
    np.savez_compressed("a.npz", array)
    survives_damage("a.npy", "a.npy")
    survives_damage("a.npz", "a.npz")
