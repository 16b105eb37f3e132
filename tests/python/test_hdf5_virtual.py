"""Virtual datasets and external raw files give the values that libhdf5 gives."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import sourcebook as sb
from libhdf5 import write_virtual
from servers import Web
from support import assert_same, fails, output, python, values

UNLIMITED = h5py.h5s.UNLIMITED
LIBVERS = pytest.mark.parametrize("libver", ["earliest", "latest"])


def write_source(path, data, name="x", **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "a") as file:
        return h5py.VirtualSource(file.create_dataset(name, data=data, **options))


def write_layout(layout, path="a.h5", libver="earliest", **options):
    with h5py.File(path, "a", libver=libver) as file:
        file.create_virtual_dataset("v", layout, **options)


def write_whole(path, source_path, shape=(2,), dtype="i8"):
    layout = h5py.VirtualLayout(shape, dtype)
    layout[...] = h5py.VirtualSource(source_path, "x", shape)
    write_layout(layout, path, fillvalue=-1)


def random_index(rng, shape):
    """Slices, positions and lists, which NumPy pairs if there are several."""

    def on_axis(len_):
        start, stop = sorted(rng.integers(0, len_ + 1, 2))
        stepped = slice(None, None, int(rng.choice([-2, -1, 2, 3])))
        listed = rng.integers(0, len_, 4).tolist()
        return [slice(None), slice(start, stop), stepped, listed[0], listed][rng.integers(5)]

    return tuple(map(on_axis, shape))


def assert_as_h5py(key="v"):
    with h5py.File("a.h5") as file:
        expected = file[key][...]
    source = sb.open("a.h5", key=key)
    assert_same(source.read(), expected)
    rng = np.random.default_rng(0)
    for _ in range(60):
        index = random_index(rng, expected.shape)
        assert_same(np.asarray(source[index]), np.asarray(expected[index]))
    sb.check_conformance(source(chunks=3))
    return expected


@LIBVERS
def test_frames_tiles_and_strides(libver):
    layout = h5py.VirtualLayout((12, 6, 8), "i4")
    for number in range(3):
        data = values("i4", (3, 6, 8), number)
        layout[number:9:3] = write_source(f"raw/{number}.h5", data, chunks=(2, 3, 8), compression=1)
    layout[9] = write_source("raw/0.h5", values("i4", (6, 8)), "frame")
    layout[10:, 1:3, ::2] = write_source("a.h5", values("i4", (5, 9, 4)))[::3, 4:6]
    write_source("100%.h5", values("i4", (3, 4)))
    layout[11, 4, [0, 1, 5]] = h5py.VirtualSource("100%%.h5", "x", (3, 4))[:, 2]
    write_layout(layout, libver=libver, fillvalue=-7)
    assert (assert_as_h5py() == -7).any()


@LIBVERS
def test_reshaped_irregular_and_overlapping_mappings(libver):
    write_source("s.h5", values("i4", (12, 5)))
    corner = [((0, 0, 0), (1, 2, 3)), ((2, 1, 1), (1, 2, 2))]
    scattered = [((0, 0), (1, 4)), ((3, 1), (2, 3))]
    with h5py.File("a.h5", "w", libver=libver) as file:
        write_virtual(file, "scan", (3, 4, 5), [(None, "s.h5", "x", (12, 5), None)])
        write_virtual(file, "flat", (60,), [(None, "s.h5", "x", (12, 5), None)])
        write_virtual(file, "odd", (3, 4, 5), [(corner, "s.h5", "x", (12, 5), scattered)])
        blocks = [((1, 0), (3, 1), (4, 1), (2, 5))]
        first = [((0, 0), (6, 5))]
        overlapping = [(None, "s.h5", "x", (12, 5), None), (blocks, "s.h5", "x", (12, 5), first)]
        write_virtual(file, "over", (12, 5), overlapping)
    for key in ["scan", "flat", "odd", "over"]:
        assert_as_h5py(key)


@LIBVERS
def test_patterns_and_unlimited_mappings_follow_their_sources(libver):
    for number in [0, 1, 2, 4]:
        write_source(f"p{number}.h5", values("i4", (2, 3), number))
    write_source("even.h5", values("i4", (5, 3)))
    write_source("odd.h5", values("i4", (3, 3), 1))
    endless = [((0, 0), (1, 1), (1, 1), (UNLIMITED, 3))]
    with h5py.File("a.h5", "w", libver=libver) as file:
        blocks = [((1, 0), (UNLIMITED, 1), (3, 1), (2, 3))]
        write_virtual(file, "pattern", (0, 3), [(blocks, "p%b.h5", "x", (2, 3), None)])
        mappings = [
            ([((start, 0), (UNLIMITED, 1), (4, 1), (2, 3))], name, "x", (0, 3), endless)
            for start, name in [(0, "even.h5"), (2, "odd.h5")]
        ]
        write_virtual(file, "growing", (0, 3), mappings)
    assert assert_as_h5py("pattern").shape == (9, 3)
    assert assert_as_h5py("growing").shape == (9, 3)


@pytest.mark.parametrize("dtype", ["i2", ">i4", "u1", "f4", ">f8"])
def test_sources_are_converted(dtype):
    layout = h5py.VirtualLayout((4, 4), dtype)
    for row, stored in enumerate(["i8", ">i2", "f8", dtype]):
        data = np.array([-3.5, 0, 7.9, 300]).astype(stored if stored != "u1" else "i2")
        layout[row] = write_source(f"{row}.h5", data)
    write_layout(layout)
    assert_as_h5py()


def test_tables_and_virtual_sources():
    rows = values([("n", "i4"), ("s", "S3")], 6)
    layout = h5py.VirtualLayout((12,), rows.dtype)
    layout[:6] = write_source("0.h5", rows)
    layout[6:] = write_source("1.h5", rows[["s", "n"]].astype([("s", "S5"), ("n", ">i8")]))
    write_layout(layout, "inner.h5")
    outer = h5py.VirtualLayout((6,), rows.dtype)
    outer[:] = h5py.VirtualSource("inner.h5", "v", (12,))[::2]
    write_layout(outer)
    expected = np.tile(rows, 2)[::2]
    assert_same(np.asarray(sb.open("a.h5")), expected)
    assert sb.open("a.h5", where="n > 0").read()["n"].tolist() == [
        n for n in expected["n"] if n > 0
    ]


def test_strings_of_variable_length_must_be_in_the_same_file():
    words = np.array(["a", "bc"], h5py.string_dtype())
    for path in ["a.h5", "b.h5"]:
        layout = h5py.VirtualLayout((2,), words.dtype)
        layout[:] = write_source("a.h5", words, f"for {path}")
        write_layout(layout, path)
    assert sb.open("a.h5", key="v").read()["value"].tolist() == ["a", "bc"]
    with pytest.raises(sb.Error, match=r"b\.h5, node /v.*cannot be mapped from another file"):
        sb.open("b.h5").read()


def test_a_missing_source_is_the_fill_value_with_a_notice():
    layout = h5py.VirtualLayout((3, 2), "i8")
    layout[0] = write_source("s.h5", [1, 2])
    layout[1] = h5py.VirtualSource("gone.h5", "x", (2,))
    layout[2] = h5py.VirtualSource("s.h5", "gone", (2,))
    write_layout(layout, fillvalue=-1)
    with pytest.warns(match=r"a\.h5, node /v: its source .* is missing \(as is one other\)"):
        assert sb.open("a.h5").read().tolist() == [[1, 2], [-1, -1], [-1, -1]]


def test_a_bad_source_fails_only_the_reads_that_need_it():
    layout = h5py.VirtualLayout((3, 2), "i8")
    layout[0] = write_source("s.h5", [1, 2])
    layout[1] = h5py.VirtualSource("text.h5", "x", (2,))
    layout[2] = h5py.VirtualSource("s.h5", "short", (2,))
    write_source("s.h5", [1], "short")
    Path("text.h5").write_text("no HDF5")
    write_layout(layout)
    source = sb.open("a.h5")
    assert source[0].tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"a\.h5, node /v: its source: .*text\.h5: not an HDF5"):
        source[1]
    with pytest.raises(ValueError, match=r"node /short: its shape is \[1\], .* past its end"):
        source[2]


@pytest.mark.parametrize("other", [".", "b.h5"])
def test_a_cycle_is_an_error(other):
    for path, target in [("a.h5", other), ("b.h5", "a.h5")]:
        with h5py.File(path, "w") as file:
            write_virtual(file, "v", (2,), [(None, target, "v", (2,), None)])
    with pytest.raises(ValueError, match=r"a\.h5, node /v: .*form a cycle"):
        sb.open("a.h5").read()


def test_sources_are_found_as_the_targets_of_links_are():
    write_source("site/s.h5", [1, 2])
    write_source("private.h5", [3, 4])
    write_whole("site/moved.h5", "/where/it/was/s.h5")
    write_whole("site/outside.h5", str(Path("private.h5").resolve()))
    assert sb.open("site/moved.h5").read().tolist() == [1, 2]
    assert sb.open("site/outside.h5").read().tolist() == [3, 4]
    with Web("site") as web:
        assert sb.open(f"{web.url}/moved.h5").read().tolist() == [1, 2]
        with pytest.warns(match="is missing"):
            assert sb.open(f"{web.url}/outside.h5").read().tolist() == [-1, -1]


def test_sources_that_differ_only_in_their_folder_are_never_confused():
    layout = h5py.VirtualLayout((2, 1), "i8")
    for number in range(2):
        layout[number] = write_source(f"run{number}/s.h5", [number + 1])
    write_layout(layout)
    write_source("s.h5", [9])
    shutil.rmtree("run1")
    with pytest.warns(match="run1/s.h5 is missing"):
        assert sb.open("a.h5").read().tolist() == [[1], [0]]


def test_an_export_does_not_overwrite_a_source():
    write_source("s.h5", [1, 2])
    write_whole("a.h5", "s.h5")
    fails("export", "a.h5", "--to", "s.h5", saying="s.h5")
    assert sb.open("a.h5").read().tolist() == [1, 2]


def test_a_lock_file_pins_sources_and_raw_files():
    write_source("s.h5", [1, 2], external=[("raw.bin", 0, 16)])
    write_whole("a.h5", "s.h5")
    Path("c.yaml").write_text("sources: {v: {driver: hdf5, args: {path: a.h5}}}")
    output("check", "c.yaml", "--lock")
    assert all(name in Path("c.yaml.lock").read_text() for name in ["a.h5", "s.h5", "raw.bin"])


def test_external_raw_files():
    data = values(">i4", (9, 5))
    segments = [("0.bin", 7, 50), ("1.bin", 0, 30), ("0.bin", 100, h5py.h5f.UNLIMITED)]
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("v", data=data, external=segments)
    assert_same(assert_as_h5py().astype("i4"), data)
    Path("1.bin").write_bytes(Path("1.bin").read_bytes()[:10])
    with pytest.warns(match=r"node /v: .*1\.bin ends early"), h5py.File("a.h5") as file:
        assert_same(sb.open("a.h5").read(), file["v"][...])
    Path("1.bin").unlink()
    with pytest.raises(FileNotFoundError, match=r"a\.h5, node /v: its external data: .*1\.bin"):
        sb.open("a.h5").read()


def test_a_remote_file_reaches_no_raw_file_outside_its_folder():
    Path("site").mkdir()
    with h5py.File("site/a.h5", "w") as file:
        file.create_dataset("v", data=[1], external=[(Path("private.bin").resolve(), 0, 8)])
    with Web("site") as web:
        with pytest.raises(FileNotFoundError):
            sb.open(f"{web.url}/a.h5").read()
        shutil.move("private.bin", "site")
        assert sb.open(f"{web.url}/a.h5").read().tolist() == [1]


def test_a_relative_name_is_not_looked_for_beside_the_file():
    write_source("s.h5", [9, 9])
    write_whole("a.h5", "run2/s.h5")
    with pytest.warns(match="run2/s.h5 is missing"):
        assert assert_as_h5py().tolist() == [-1, -1]
    Path("raw.bin").write_bytes(bytes(8))
    with h5py.File("b.h5", "w") as file:
        file.create_dataset("v", (1,), "i8", external=[("run2/raw.bin", 0, 8)])
    with pytest.raises(FileNotFoundError, match=r"run2/raw\.bin"):
        sb.open("b.h5").read()


def test_raw_files_that_differ_only_in_their_folder_are_never_confused(web):
    Path("www/raw.bin").write_bytes(bytes(8))
    segments = [(Path(folder, "raw.bin").resolve(), 0, 8) for folder in "AB"]
    with h5py.File("www/a.h5", "w") as file:
        file.create_dataset("v", (2,), "i8", external=segments)
    for path in ["www/a.h5", f"{web.url}/a.h5"]:
        with pytest.raises(FileNotFoundError, match=r"A/raw\.bin"):
            sb.open(path).read()


def test_a_folder_is_no_source_or_raw_file():
    write_whole("a.h5", "..")
    with h5py.File("a.h5", "a") as file:
        file.create_dataset("raw", (1,), "i8", external=[("/old/..", 0, 8)])
    for key in ["v", "raw"]:
        with pytest.raises(sb.InvalidDataError, match=r"\.\.' is not the name of a file"):
            sb.open("a.h5", key=key).read()


def test_a_missing_source_of_an_unlimited_mapping_gives_a_notice():
    write_source("even.h5", np.array([1, 2], "i4"))
    endless = [((0,), (1,), (1,), (UNLIMITED,))]
    even, odd = ([((start,), (UNLIMITED,), (2,), (1,))] for start in range(2))
    with h5py.File("a.h5", "w", libver="latest") as file:
        mappings = [(even, "even.h5", "x", (0,), endless), (odd, "odd.h5", "x", (0,), endless)]
        write_virtual(file, "growing", (0,), mappings)
        write_virtual(file, "pattern", (0,), [(even, "p%b.h5", "x", (1,), None)])
    for key, name, expected in [("growing", "odd", [1, -1, 2]), ("pattern", "p0", [])]:
        with pytest.warns(match=rf"node /{key}: its source /x in {name}\.h5 is missing"):
            assert sb.open("a.h5", key=key).read().tolist() == expected


@pytest.mark.parametrize("taken", [None, [((0, 0), (6, 4))]], ids=["all", "slice"])
def test_a_short_source_fails_only_the_reads_past_its_end(taken):
    data = values("i4", (3, 4))
    write_source("s.h5", data)
    write_source("s.h5", data[:, :3], "narrow")
    with h5py.File("a.h5", "w") as file:
        for key in ["x", "narrow"]:
            write_virtual(file, key, (6, 4), [(None, "s.h5", key, (6, 4), taken)])
    source = sb.open("a.h5", key="x")
    for index in [np.s_[:3], 0, [2, 0, 1], np.s_[2::-1, 1]]:
        assert_same(source[index], data[index])
    for index in [np.s_[:], 3, [0, 5, 1], np.s_[::-2]]:
        with pytest.raises(sb.InvalidDataError, match=r"s\.h5, node /x: .*past its end"):
            source[index]
    with pytest.raises(sb.InvalidDataError, match="node /narrow"):
        sb.open("a.h5", key="narrow")[0]


def test_nesting_that_multiplies_the_mappings_is_refused():
    with h5py.File("a.h5", "w") as file:
        file["0"] = np.arange(4, dtype="i4")
        for level in range(1, 16):
            write_virtual(file, str(level), (4,), [(None, ".", str(level - 1), (4,), None)] * 6)
    assert sb.open("a.h5", key="3").read().tolist() == [0, 1, 2, 3]
    with pytest.raises(sb.Error, match=rf"node /15: .*more than {2**24} mappings"):
        sb.open("a.h5", key="15").discover()


GROWTH_OF_A_READ = """
import re, pathlib, numpy, sourcebook as sb
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
source = sb.open("a.h5")
source[0, :9]
before = peak()
numpy.save("read.npy", source.read())
print(peak() - before)
"""


def test_a_large_reshaped_source_is_read_in_bounded_memory():
    data = values("u1", (3, 1001, 999))
    layout = h5py.VirtualLayout((3, 1001 * 999), "u1")
    layout[...] = write_source("s.h5", data)
    write_layout(layout)
    assert int(python(GROWTH_OF_A_READ)) < 60 << 10
    assert_same(np.load("read.npy"), data.reshape(3, -1))
