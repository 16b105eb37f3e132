"""PyTables' column indexes spare chunks, and never change an answer."""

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
