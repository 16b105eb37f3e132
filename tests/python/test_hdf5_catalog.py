"""An HDF5 file as a catalog: groups, links, names and attributes."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import tables

import sourcebook as sb
from support import as_json

LIBVERS = pytest.mark.parametrize("libver", ["earliest", "latest"])


@pytest.mark.parametrize("options", [{}, {"libver": "latest"}, {"track_order": True}], ids=str)
def test_a_group_of_many_links(options):
    # Long names, so that a heap of them outgrows its first tier of blocks.
    names = [f"{number:04}{'x' * 250}" for number in range(2500)]
    with h5py.File("a.h5", "w", **options) as file:
        for number, name in enumerate(names):
            file[name] = file[names[number % 5]] if number >= 5 else number
    assert [sb.open("a.h5", key=name).read() for name in names[::61]] == [
        n % 5 for n in range(0, 2500, 61)
    ]
    catalog = sb.open_catalog("a.h5")
    assert list(catalog) == names
    assert [catalog[name].read() for name in names[::499]] == [n % 5 for n in range(0, 2500, 499)]


@LIBVERS
def test_names_with_dots_spaces_and_other_encodings(libver):
    with h5py.File("a.h5", "w", libver=libver) as file:
        file["run 1.5/a.b c"] = 1
        file["run 1/5"] = 2
        file[b"caf\xe9"] = 3
        file["日"] = 4
    catalog = sb.open_catalog("a.h5")
    names = ["run 1.5/a.b c", "run 1.5.a.b c", "café", "日"]
    assert [catalog[name].read() for name in names] == [1, 1, 3, 4]
    assert as_json("head", "a.h5", "run 1/5") == 2


@LIBVERS
def test_links(libver):
    Path("data").mkdir()
    with h5py.File("data/b.h5", "w", libver=libver) as file:
        file["g/far"] = [7]
        file["g/back"] = h5py.ExternalLink("../data/a.h5", "/")
    with h5py.File("data/a.h5", "w", libver=libver) as file:
        file["g/d"] = [1]
        file["g/near"] = h5py.SoftLink("d")
        file["soft"] = h5py.SoftLink("/g/near")
        file["g/up"] = h5py.SoftLink("/")
        file["g/hard"] = file["g"]
        file["outer"] = h5py.ExternalLink("b.h5", "/g")
        file["moved"] = h5py.ExternalLink("/gone/b.h5", "/g/far")
        file["dangling"] = h5py.SoftLink("/none")
        file["loop"] = h5py.SoftLink("/loop")
        file["missing"] = h5py.ExternalLink("c.h5", "/x")
    catalog = sb.open_catalog("data/a.h5")
    assert " ".join(catalog.walk()) == (
        "dangling g g/d g/hard g/near g/up loop missing moved outer outer/back outer/far soft"
    )
    for name, value in {
        "soft": 1,
        "g/up/g/hard/d": 1,
        "outer/far": 7,
        "moved": 7,
        "outer/back/soft": 1,
    }.items():
        assert catalog[name].read().tolist() == [value]
    for name, cause in {
        "dangling": "a link to /none",
        "loop": "cycle",
        "missing": r"c\.h5: no such",
    }.items():
        with pytest.raises(sb.Error, match=rf"a\.h5, node /{name}: .*{cause}"):
            catalog[name].read()


def test_two_links_to_the_only_node_need_no_key():
    with h5py.File("a.h5", "w") as file:
        file["d"] = [1]
        file["same"] = h5py.SoftLink("/d")
        file["broken"] = h5py.SoftLink("/x")
    assert sb.open("a.h5").read().tolist() == [1]


@LIBVERS
def test_attributes_of_h5py(libver):
    attributes = {
        "text": "é. Done.",
        "texts": ["a", "b"],
        "flag": True,
        "grid": [[1, 2], [3, 4]],
        "long": list(range(2000)),
        "largest": 2**64 - 1,
        **{f"n{number}": number / 2 for number in range(40)},
    }
    with h5py.File("a.h5", "w", libver=libver) as file:
        file["d"] = 0
        file["d"].attrs.update(attributes, pointer=file.ref, fixed=np.bytes_("Results."))
        file["d"].attrs["record"] = np.array((1, 0.5), [("n", ">i2"), ("x", "f2")])
    expected = {**attributes, "fixed": "Results.", "record": {"n": 1, "x": 0.5}}
    assert sb.open("a.h5").metadata == expected | {"pointer": "/"}


def test_pickled_attributes_are_parsed_and_never_run():
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    plain = {"none": None, "list": [1, "é\n\\", 2.5, True], "dict": {"a": {"b": []}}, "empty": ""}
    with tables.open_file("a.h5", "w", title="All") as file:
        attrs = file.create_array("/", "a", [1]).attrs
        for name, value in plain.items():
            attrs[name] = value
        attrs.trap = Trap()
        attrs.numpy = (np.float32(0.5), np.arange(2), np.str_("x"))
    assert sb.open("a.h5").metadata == {**plain, "numpy": [0.5, [0, 1], "x"]}
    assert sb.open_catalog("a.h5").description == "All"
    assert not Path("ran").exists()


def test_an_open_catalog_does_not_hide_a_new_version():
    for value in [1, 2]:
        with h5py.File("a.h5", "w") as file:
            file[f"d{value}"] = np.arange(value)
        if value == 1:
            catalog = sb.open_catalog("a.h5")
    assert (list(catalog), list(sb.open_catalog("a.h5"))) == (["d1"], ["d2"])
    assert sb.open("a.h5").read().tolist() == [0, 1]
