"""References, numbers of unusual widths, values without a label, and shared messages."""

import h5py
import numpy as np
import pytest

import sourcebook as sb
from libhdf5 import (
    file_with_shared_messages,
    float_type,
    integer_type,
    write_as,
    write_revised_references,
)
from support import assert_same, values


def read(key):
    return sb.open("a.h5", key=key).read()


def rows(key, **args):
    return sb.open("a.h5", key=key, **args).to_arrow().to_pylist()


def test_object_references_are_paths():
    with h5py.File("a.h5", "w") as file:
        deep = file.create_dataset("run/é/x", data=[1]).ref
        group = file["run"].ref
        null = h5py.Reference()
        file.create_dataset("cells", data=[[deep, null], [file.ref, group]], dtype=h5py.ref_dtype)
        file.create_dataset("one", data=group, dtype=h5py.ref_dtype)
        file["table"] = np.array([(1, deep), (2, null)], [("n", "i4"), ("to", h5py.ref_dtype)])
        file["grid"] = file["table"][...].reshape(1, 2)
        file["one"].attrs.update({"to": deep, "none": null})
        file["one"].attrs.create("both", [deep, group], dtype=h5py.ref_dtype)
    assert read("cells").tolist() == [["/run/é/x", ""], ["/", "/run"]]
    assert sb.open("a.h5", key="cells")[::-1, 1].tolist() == ["/run", ""]
    assert read("one") == "/run"
    assert rows("table") == [{"n": 1, "to": "/run/é/x"}, {"n": 2, "to": None}]
    assert rows("table", where="to == '/run/é/x'", columns=["n"]) == [{"n": 1}]
    assert read("grid").tolist() == [[(1, "/run/é/x"), (2, "")]]
    expected = {"to": "/run/é/x", "none": None, "both": ["/run/é/x", "/run"]}
    assert sb.open("a.h5", key="one").discover()["metadata"] == expected
    sb.check_conformance(sb.open("a.h5", key="cells"))


def test_references_of_joined_files_and_of_dimension_scales():
    for path, name in [("a.h5", "x"), ("b.h5", "longer")]:
        with h5py.File(path, "w") as file:
            scale = file.create_dataset(name, data=[0.5])
            scale.make_scale()
            file.create_dataset("d", data=[scale.ref], dtype=h5py.ref_dtype)
            file["d"].dims[0].attach_scale(scale)
    assert sb.open("?.h5", key="d").read().tolist() == ["/x", "/longer"]
    assert sb.open("a.h5", key="d").discover()["metadata"] == {"DIMENSION_LIST": [["/x"]]}


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_region_references_give_the_path_and_the_region(libver):
    with h5py.File("a.h5", "w", libver=libver) as file:
        dataset = file.create_dataset("x", (9, 9), "i1")

        def region(points=None, slabs=()):
            space = dataset.id.get_space()
            space.select_none()
            if points:
                space.select_elements(points)
            for slab in slabs:
                space.select_hyperslab(*slab, op=h5py.h5s.SELECT_OR)
            return h5py.h5r.create(file.id, b"x", h5py.h5r.DATASET_REGION, space)

        regions = {
            "/x[1:3, 0:9:2]": dataset.regionref[1:3, ::2],
            "/x[[1, 3], [2, 4]]": region([(1, 2), (3, 4)]),
            "/x[0:2|4:6, 1:2]": region(slabs=[((0, 1), (2, 1), (4, 1), (2, 1))]),
            "/x[0:1, 0:2]|[4:6, 5:6]": region(slabs=[((0, 0), (1, 2)), ((4, 5), (2, 1))]),
            "": h5py.RegionReference(),
        }
        file.create_dataset("r", data=list(regions.values()), dtype=h5py.regionref_dtype)
        file["r"].attrs["window"] = dataset.regionref[2:4, 5]
    assert read("r").tolist() == list(regions)
    assert sb.open("a.h5", key="r").discover()["metadata"] == {"window": "/x[2:4, 5:6]"}


def test_the_references_of_hdf5_1_12():
    with h5py.File("a.h5", "w") as file:
        space = file.create_dataset("g/x", (9,), "i1").id.get_space()
        space.select_hyperslab((2,), (3,))
        write_revised_references(file, "r", ["/g", None, ("/g/x", space)])
    assert read("r").tolist() == ["/g", "", "/g/x[2:5]"]


def test_a_dangling_reference_is_named():
    with h5py.File("a.h5", "w") as file:
        both = [file.ref, file.create_group("gone").ref]
        file.create_dataset("cells", data=both, dtype=h5py.ref_dtype)
        file["table"] = np.array([(1, both[1])], [("n", "i4"), ("to", h5py.ref_dtype)])
        file.create_dataset("noted", data=[1]).attrs.update({"to": both[1], "kept": 2})
        del file["gone"]
    for key in ["cells", "table"]:
        with pytest.raises(ValueError, match=rf"a\.h5, node /{key}.*dangling reference"):
            read(key)
    assert sb.open("a.h5", key="cells")[0] == "/"
    assert rows("table", columns=["n"]) == [{"n": 1}]
    with pytest.warns(match=r"a\.h5, node /noted: the attribute 'to' is left out: .*dangling"):
        assert sb.open("a.h5", key="noted").discover()["metadata"] == {"kept": 2}


@pytest.mark.parametrize(
    ("base", "bits", "offset", "size", "dtype"),
    [
        ("STD_I16LE", 12, 0, 2, "i2"),
        ("STD_U16BE", 9, 5, 2, "u2"),
        ("STD_I8LE", 3, 2, 1, "i1"),
        ("STD_I32BE", 24, 0, 3, "i4"),
        ("STD_U64LE", 40, 0, 5, "u8"),
        ("STD_I64BE", 128, 0, 16, "i8"),
    ],
)
def test_integers_of_unusual_widths(base, bits, offset, size, dtype):
    kind = integer_type(getattr(h5py.h5t, base), bits, offset, size)
    data = values(dtype, 50) >> max(0, 8 * np.dtype(dtype).itemsize - bits)
    record = h5py.h5t.create(h5py.h5t.COMPOUND, size)
    record.insert(b"n", 0, kind)
    with h5py.File("a.h5", "w") as file:
        dataset = write_as(file, "d", kind, data)
        write_as(file, "t", record, data.view([("n", dtype)]))
        h5py.h5a.create(dataset, b"a", kind, dataset.get_space()).write(data)
    assert_same(read("d"), data)
    assert_same(sb.open("a.h5", key="d")[[7, 3]], data[[7, 3]])
    assert_same(read("t")["n"].to_numpy(), data)
    assert sb.open("a.h5", key="d").discover()["metadata"] == {"a": data.tolist()}


def test_an_integer_of_more_than_64_bits_is_never_cut():
    with h5py.File("a.h5", "w") as file:
        write_as(file, "d", integer_type(h5py.h5t.STD_U64LE, 128, size=16), [2.0**70])
    with pytest.raises(sb.Error, match=r"node /d: .*more than 64 bits"):
        read("d")


@pytest.mark.parametrize(
    ("base", "exponent", "mantissa", "size", "bias"),
    [("LE", 5, 8, 2, 31), ("BE", 8, 7, 2, 127), ("LE", 4, 3, 1, 7), ("BE", 8, 7, 2, 140)],
    ids=["14 bits", "bfloat16", "8 bits", "a large bias"],
)
def test_every_value_of_a_narrow_float(base, exponent, mantissa, size, bias):
    kind = float_type(getattr(h5py.h5t, f"IEEE_F32{base}"), exponent, mantissa, size, bias)
    patterns = np.arange(2 << (exponent + mantissa), dtype=f"{'<>'[base == 'BE']}u{size}")
    expected = np.zeros(len(patterns))
    with h5py.File("a.h5", "w") as file:
        dataset = write_as(file, "d", kind, expected)
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, patterns, kind)
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, expected)
        dtype = file["d"].dtype
    assert read("d").dtype == dtype.newbyteorder("=")
    np.testing.assert_array_equal(read("d"), expected)


def test_long_doubles():
    thirds = np.arange(1, 4, dtype=np.longdouble) / 3
    with h5py.File("a.h5", "w") as file:
        file["real"] = thirds
        file["complex"] = thirds * (1 - 2j)
        file["real"].attrs.update({"all": -thirds, "z": thirds[2] * 2j, "tiny": thirds[2] / 1e300})
    assert read("real").dtype == np.longdouble and (read("real") == thirds).all()
    assert (read("complex") == thirds * (1 - 2j)).all()
    expected = {"all": [-1 / 3, -2 / 3, -1], "z": [0, 2], "tiny": float(thirds[2] / 1e300)}
    assert sb.open("a.h5", key="real").discover()["metadata"] == expected


def test_a_value_without_a_label_is_its_number():
    colour = h5py.enum_dtype({"r": 1, "g": 2}, "i2")
    with h5py.File("a.h5", "w") as file:
        file["array"] = np.array([1, -32768, 0], colour)
        file["array"].attrs["a"] = np.array(9, colour)
        file["table"] = np.array([(2,), (7,), (0,), (7,)], [("c", colour)])
        file["numeric"] = np.array([1, 5], h5py.enum_dtype({"5": 1}, "u1"))
    assert read("array").tolist() == ["r", "-32768", "0"]
    assert sb.open("a.h5", key="array").discover()["metadata"] == {"a": "9"}
    assert read("numeric").tolist() == ["5", "#5"]
    table = sb.open("a.h5", key="table", chunks=2)
    assert table.read()["c"].tolist() == ["g", "7", "0", "7"]
    assert table.to_dask().compute()["c"].tolist() == ["g", "7", "0", "7"]
    assert rows("table", where="c > 2") == [{"c": "7"}] * 2
    assert rows("table", where="c == 0") == [{"c": "0"}]


@pytest.mark.parametrize("indexes", [[0x182A], [0x0002, 0x0828, 0x1000]], ids=["one", "three"])
def test_tables_of_shared_messages(indexes):
    data = values("i4, f8", 30)
    few = {"unit": "m", "long": list(range(2000))}
    many = {f"a{number}": number for number in range(20)}
    with file_with_shared_messages("a.h5", *indexes) as file:
        for number in range(4):
            file.create_dataset(f"t{number}", data=data, compression="gzip").attrs.update(few)
            file.create_dataset(f"f{number}", (3,), "i2", fillvalue=4).attrs.update(many)
    for number in range(4):
        table, filled = (sb.open("a.h5", key=f"{name}{number}") for name in "tf")
        assert_same(np.asarray(table), data)
        assert (table.discover()["metadata"], filled.discover()["metadata"]) == (few, many)
        assert filled.read().tolist() == [4, 4, 4]
