"""PyTables' column indexes spare chunks, and never change an answer."""

import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import tables

import sourcebook as sb

KINDS = ["ultralight", "light", "medium", "full"]
# A superblock, a block, a slice and a chunk, small enough that a test has several of each.
SIZES = (4800, 1200, 400, 40)


def make_rows(count):
    rng = np.random.default_rng(count)
    rows = np.zeros(count, [("row", "i8"), ("n", "i4"), ("x", "f4"), ("s", "S4"), ("ok", "?")])
    rows["row"] = np.arange(count)
    rows["n"] = rng.integers(0, 2000, count)
    rows["ok"] = rng.random(count) < 0.002
    rows["x"] = np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count).round(2))
    rows["s"] = rng.integers(0, 999, count).astype("S4")
    return rows


def write(rows, columns, chunkshape=33, byteorder="little", **options):
    with tables.open_file("a.h5", "w") as file:
        table = file.create_table(
            "/",
            "t",
            rows,
            filters=tables.Filters(1, fletcher32=True),
            chunkshape=chunkshape,
            byteorder=byteorder,
        )
        for name in columns:
            table.colinstances[name].create_index(_blocksizes=SIZES, **options)


def matches(condition, **args):
    return sb.open("a.h5", **args).to_arrow(columns=["row"], where=condition)["row"].to_pylist()


def spoil_chunk(number, key="t"):
    with h5py.File("a.h5") as file:
        chunk = file[key].id.get_chunk_info(number)
    with Path("a.h5").open("r+b") as file:
        file.seek(chunk.byte_offset + 4)
        file.write(b"spoilt")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("optlevel", "count", "chunkshape"), [(0, 2800, 7), (3, 2999, 1), (6, 399, 33), (9, 2801, 100)]
)
def test_an_index_changes_no_answer(kind, optlevel, count, chunkshape):
    rows = make_rows(count)
    write(rows, rows.dtype.names, chunkshape, kind=kind, optlevel=optlevel)
    rng = np.random.default_rng(0)
    source = sb.open("a.h5")
    row, n, x, s, ok = (rows[name] for name in rows.dtype.names)
    cases = {
        "ok": ok,
        "n < 0": n < 0,
        f"n >= {n.max()}": n == n.max(),
        "x > 2.5": x > 2.5,
        "x != x": x != x,
    }
    cases |= {f"row == {at}": row == at for at in [0, 39, 40, 399, 400, 1199, 1200, count - 1]}
    for at in rng.integers(0, count, 12):
        cases[f"n == {n[at]}"] = n == n[at]
        cases[f"{n[at]} < n <= {n[at] + 9.5}"] = (n[at] < n) & (n <= n[at] + 9.5)
        cases[f"x == {float(x[at])}"] = x == x[at]
        cases[f"s in [{bytes(s[at])}, '7']"] = (s == s[at]) | (s == b"7")
        cases[f"(row < {at}) & (n < 20) | (s > '995')"] = (row < at) & (n < 20) | (s > b"995")
    for condition, kept in cases.items():
        assert (
            source.to_arrow(columns=["row"], where=condition)["row"].to_pylist()
            == row[kept].tolist()
        ), condition


@pytest.mark.parametrize("kind", KINDS)
def test_an_index_spares_chunks(kind):
    write(make_rows(3000), ["row"], byteorder="big" if kind == "light" else "little", kind=kind)
    spoil_chunk(30)
    assert matches("(row > 1500) & (row < 1504) & (x != 9)") == [1501, 1502, 1503]
    assert sb.open("a.h5", where="row in [7, 2999]").read().row.tolist() == [7, 2999]
    with pytest.raises(ValueError, match=r"chunk at \[990\]"):
        matches("row == 1500", use_index=False)


def test_times_and_nested_columns():
    columns = {"row": tables.Int64Col(), "at": tables.Time64Col(), "p": {"n": tables.Int16Col()}}
    with tables.open_file("a.h5", "w", filters=tables.Filters(1, fletcher32=True)) as file:
        table = file.create_table("/", "t", columns, chunkshape=50)
        table.append([(at / 10, (-at,), at) for at in range(3000)])
        for name in ["at", "p/n"]:
            table.colinstances[name].create_index(_blocksizes=SIZES)
    spoil_chunk(1)
    assert matches("at == '1970-01-01T00:03:20.1'") == matches("p.n == -2001") == [2001]
    assert matches("200.05 < at < 200.15") == [2001]


def test_the_indexes_of_a_pandas_store():
    times = pd.date_range("2024", periods=40_000, freq="min", tz="Asia/Tokyo").where(
        np.arange(40_000) != 5
    )
    frame = pd.DataFrame({"row": range(40_000), "s": [f"é{at:05}" for at in range(40_000)]}, times)
    frame.iloc[::1000, 1] = None
    frame.to_hdf("a.h5", key="k", format="table", data_columns=["s"], complevel=1)
    spoil_chunk(10, "k/table")
    assert matches("index < '2024-01-01 00:07'") == [0, 1, 2, 3, 4, 6]
    assert matches("s == 'é39001'") == [39_001]


def pytables_without_updates(rows):
    with tables.open_file("a.h5", "a") as file:
        file.root.t.autoindex = False
        file.root.t.modify_column(5, 6, column=[-1], colname="n")


def pytables_appending(rows):
    with tables.open_file("a.h5", "a") as file:
        file.root.t.append(np.array([(3000, -1, 0, b"", False)] * 500, rows.dtype))


def h5py_appending(rows):
    with h5py.File("a.h5", "a") as file:
        file["t"].resize((3001,))
        file["t"][3000, "n"] = -1


def h5py_rewriting(rows):
    with h5py.File("a.h5", "a") as file:
        file["t"][:, "n"] = rows["n"][::-1] - 3


def damaging_the_index(rows):
    for number in range(10):
        spoil_chunk(number, "_i_t/n/indices")


@pytest.mark.parametrize(
    "change",
    [
        pytables_without_updates,
        pytables_appending,
        h5py_appending,
        h5py_rewriting,
        damaging_the_index,
    ],
)
def test_an_index_that_is_out_of_date(change):
    rows = make_rows(3000)
    write(rows, ["n"])
    before = Path("a.h5").read_bytes()
    change(rows)
    assert Path("a.h5").read_bytes() != before
    with h5py.File("a.h5") as file:
        now = file["t"][:]
    assert matches("n < 3") == now["row"][now["n"] < 3].tolist() != []


@pytest.mark.parametrize(
    ("kind", "optlevel"), [("ultralight", 3), ("light", 6), ("medium", 9), ("full", 9)]
)
@pytest.mark.filterwarnings("ignore:OPSI was not able")
def test_strings_with_zero_bytes_inside(kind, optlevel):
    rows = make_rows(2900)
    letters = np.frombuffer(b"\0\0\1abcdefg\xff", "u1")
    rng = np.random.default_rng(0)
    rows["s"] = s = rng.choice(letters, (len(rows), 4)).view("S4").ravel()
    write(rows, ["s"], 3, kind=kind, optlevel=optlevel)
    source = sb.open("a.h5", encoding="bytes")
    for text in [b"", b"a", b"a\0a", b"\xff", b"\xff\0\1", *s[:15].tolist()]:
        start = text[:1].rstrip(b"\0")
        cases = {
            f"s == {text}": s == text,
            f"{start} < s < {text}": (s > start) & (s < text),
            f"{start} <= s <= {text}": (s >= start) & (s <= text),
            f"{text} < s < {start + b'b'}": (s > text) & (s < start + b"b"),
        }
        for condition, kept in cases.items():
            found = source.to_arrow(columns=["row"], where=condition)["row"].to_pylist()
            assert found == rows["row"][kept].tolist(), condition


@pytest.mark.parametrize("kind", ["light", "full"])
def test_damage_to_an_index_changes_no_answer(kind):
    rows = np.zeros(1000, [("row", "i8"), ("n", "i4")])
    rows["row"] = np.arange(len(rows))
    rows["n"] = n = np.random.default_rng(0).permutation(len(rows))
    write(rows, [], 5)
    before = Path("a.h5").stat().st_size
    with tables.open_file("a.h5", "a") as file:
        file.root.t.cols.n.create_index(kind=kind, _blocksizes=SIZES)
    good = Path("a.h5").read_bytes()
    # The filters' settings, the keys of the chunks and the index's sizes have no checksum.
    marks = re.finditer(rb"shuffle\0|TREE\x01|blocksize\0|chunksize\0", good)
    near_marks = [at for mark in marks for at in range(mark.start() - 8, mark.end() + 90)]
    rng = np.random.default_rng(0)
    places = [mark.end() for mark in re.finditer(b"shuffle\0", good)]
    places += [*rng.choice(near_marks, 70), *rng.integers(before, len(good), 20)]
    expected = rows["row"][(n >= 700) & (n < 720)].tolist()
    for at in (at for at in places if at >= before):
        bad = bytearray(good)
        bad[at] ^= 1 << rng.integers(4)
        Path("a.h5").write_bytes(bad)
        assert matches("700 <= n < 720", key="t") == expected, at
