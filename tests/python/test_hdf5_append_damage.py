"""Mode `a` refuses a damaged file before a byte changes, and never crashes."""

import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
import tables

import sourcebook as sb
from support import python
from written import ROW, pytables, rows

WRITE_TO_DAMAGED_COPIES = """
    import os, random, resource, sys
    from pathlib import Path
    import numpy as np, sourcebook as sb

    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    good, rng, errors = Path("a.h5").read_bytes(), random.Random(int(sys.argv[2])), 0
    used = [at for at in range(len(good) - 4) if any(good[at : at + 4])]
    steps = [
        ("Table", "/g/t", lambda node: node.append([(1, 0.5, b"a")] * 30)),
        ("Table", "/g/t", lambda node: node.create_index("n")),
        ("Table", "/plain", lambda node: node.append([(1, 0.5, b"a")] * 9)),
        ("Table", "/plain", lambda node: node.truncate(3)),
        ("Table", "/plain", lambda node: node.attrs.update(a=1)),
        ("EArray", "/e", lambda node: node.append(np.ones((3, 4)))),
        ("VLArray", "/v", lambda node: node.append([2])),
        ("CArray", "/c", lambda node: node.__setitem__((1, slice(1, 3)), 2)),
        ("Group", "/g", lambda node: file.create_group("/g/new")),
    ]

    def state():
        return os.path.getsize("bad.h5"), open("bad.h5", "rb").read(4 * len(good))

    for _ in range(int(sys.argv[1])):
        bad = bytearray(good)
        for at in rng.choices(used, k=rng.randint(1, 8)):
            bad[at] = rng.choice([0, 1, 0x7F, 0xFF, bad[at] ^ 1 << rng.randrange(8)])
        Path("new.h5").write_bytes(bad)
        os.replace("new.h5", "bad.h5")
        file = None
        for kind, path, step in rng.sample(steps, len(steps)):
            before = state()
            try:
                file = file or sb.hdf5.File("bad.h5", "a")
                if type(node := file[path]).__name__ == kind:
                    step(node)
            except sb.Error as error:
                assert not isinstance(error, sb.InternalError), error
                assert state() == before, error
                errors += 1
                if not file:
                    break
        if file:
            file.close()
    print(errors)
"""


def pytables_file():
    with pytables("a.h5", "w") as file:
        packed = {"filters": tables.Filters(1)}
        table = file.create_table(
            "/g", "t", rows(0, 50), createparents=True, chunkshape=20, **packed
        )
        table.cols.n.create_index(_blocksizes=(32, 32, 16, 4))
        file.create_table("/", "plain", rows(0, 30), chunkshape=8)
        file.create_earray("/", "e", obj=np.ones((3, 4)), chunkshape=(2, 2), **packed)
        file.create_vlarray("/", "v", tables.Int32Atom(), chunkshape=4).append([1])
        file.create_carray("/", "c", obj=np.ones((4, 4)), chunkshape=(2, 2), **packed)


def our_file():
    with sb.hdf5.File("a.h5", "w") as file:
        file.create_table("/g/t", ROW, chunk_shape=20, compression="zlib").append(rows(0, 50))
        file["/g/t"].create_index("n")
        file["/g/t"].create_index("n")
        file.create_table("/plain", ROW).append(rows(0, 30))
        file.create_earray("/e", (0, 4), "f8", chunk_shape=(2, 2), compression="blosc")
        file["/e"].append(np.ones((3, 4)))
        file.create_vlarray("/v", "i4", chunk_shape=4, compression="zlib").append([1])
        file.create_carray("/c", (4, 4), "f8", chunk_shape=(2, 2), compression="zlib")[...] = 1


@pytest.mark.parametrize("make", [pytables_file, our_file])
def test_seeded_damage(make):
    make()
    assert int(python(WRITE_TO_DAMAGED_COPIES, 80, 0)) > 25


def overwrite(old, new):
    content = Path("a.h5").read_bytes()
    assert content.count(old) == 1
    Path("a.h5").write_bytes(content.replace(old, new))


def last_chunk(name):
    with h5py.File("a.h5") as file:
        return file[name].id.get_chunk_info(file[name].id.get_num_chunks() - 1)


def huge_rows():
    with h5py.File("a.h5") as file:
        header = h5py.h5o.get_info(file["plain"].id).addr
    content = bytearray(Path("a.h5").read_bytes())
    content[content.index(struct.pack("<HxxI", 0x0316, ROW.itemsize), header) + 7] = 139
    Path("a.h5").write_bytes(content)


def huge_length():
    with h5py.File("a.h5", "a") as file:
        file["plain"].resize((1 << 40,))


def chunk_within_another_node():
    addresses = [struct.pack("<Q", last_chunk(name).byte_offset) for name in ("plain", "g/t")]
    overwrite(*addresses)


def chunk_that_does_not_inflate():
    chunk = last_chunk("g/t")
    stored = Path("a.h5").read_bytes()[chunk.byte_offset :][: chunk.size]
    overwrite(stored, stored[:9] + bytes(chunk.size - 9))


@pytest.mark.parametrize(
    ("damage", "path", "saying"),
    [
        (huge_rows, "/plain", "a layout that does not fit its type"),
        (huge_length, "/plain", "claims 1099511627776 rows, and holds 30"),
        (chunk_within_another_node, "/plain", "two parts that both claim byte"),
        (chunk_that_does_not_inflate, "/g/t", r"chunk at \[40\]"),
    ],
)
def test_damage_is_named(damage, path, saying):
    pytables_file()
    damage()
    before = Path("a.h5").read_bytes()
    with (
        pytest.raises(sb.InvalidDataError, match=rf"a\.h5.*{saying}"),
        sb.hdf5.File("a.h5", "a") as file,
    ):
        file[path].append([(1, 0.5, b"a")] * 9)
    assert Path("a.h5").read_bytes() == before
