"""Column indexes, as PyTables uses them."""

import numpy as np
import pytest

import sourcebook as sb
from written import pytables

SLICE = 262_144


def column(dtype, count, seed=0):
    numbers = np.random.default_rng(seed).integers(0, 120, count)
    if np.dtype(dtype).kind == "S":
        return np.char.add(b"a long start " * (dtype == "S20"), numbers.astype("S3")).astype(dtype)
    return (numbers % 2 if dtype == "?" else numbers - 60 * (np.dtype(dtype).kind != "u")).astype(
        dtype
    )


def assert_queries_match(table, values, is_used=True):
    known = np.unique(values[values == values])
    for low in known[:: max(len(known) // 2, 1)] if len(known) else [values.dtype.type()]:
        wanted = {"v == low": values == low}
        if values.dtype == "f4":
            # With one bound, PyTables overflows on its own indexes too.
            wanted["(v > low) & (v < 1000)"] = values > low
        elif values.dtype.kind != "b":
            wanted |= {"v > low": values > low, "v <= low": values <= low}
        for condition, mask in wanted.items():
            assert (
                bool(table.will_query_use_indexing(condition, {"v": table.cols.v, "low": low}))
                == is_used
            )
            found = table.read_where(condition, {"v": table.cols.v, "low": low}, field="row")
            assert np.array_equal(found, np.flatnonzero(mask))


def write(values, **options):
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/g/t", [("row", "i4"), ("v", values.dtype)], **options)
        table.append({"row": np.arange(len(values)), "v": values})
        table.create_index("v")


@pytest.mark.parametrize("count", [0, 1, 2, 1023, 1024, 1025, SLICE - 1, SLICE, 2 * SLICE + 1])
def test_any_length_is_indexed_and_pytables_extends_it(count):
    values = np.random.default_rng(0).integers(0, 1 << 30, count + 3, "i4")
    write(values[:count])
    with pytables("f.h5", "a") as file:
        table = file.root.g.t
        index = table.cols.v.index
        assert (index.kind, index.nelements, bool(index.dirty), bool(index.is_csi)) == (
            "full",
            count,
            False,
            count > 0,
        )
        assert np.array_equal(index.read_sorted(), np.sort(values[:count]))
        assert np.array_equal(index.read_indices(), np.argsort(values[:count], kind="stable"))
        if count:
            assert_queries_match(table, values[:count])
        table.append([(count + n, values[count + n]) for n in range(3)])
        table.flush()
        assert_queries_match(table, values)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "u4", "i8", "f4", "f8", "S3", "S20"]
)
def test_every_type_is_indexed(dtype):
    values = column(dtype, 105_000 if dtype == "S20" else 3000)
    write(values, compression="zlib", chunk_shape=16 if len(values) < 9999 else None)
    with pytables("f.h5") as file:
        assert np.array_equal(file.root.g.t.read_sorted("v", checkCSI=True)["v"], np.sort(values))
        assert_queries_match(file.root.g.t, values)


def test_nan_hides_no_row():
    values = np.arange(SLICE + 5000, dtype="f8")
    values[::3] = np.nan
    values[1] = np.inf
    values[2] = -np.inf
    write(values, chunk_shape=256)
    with pytables("f.h5") as file:
        assert_queries_match(file.root.g.t, values)
        assert np.array_equal(file.root.g.t.read_sorted("v")["v"], np.sort(values), equal_nan=True)


def test_our_queries_give_the_same_rows_with_our_index_also_while_the_file_is_live():
    values = np.random.default_rng(0).permutation(SLICE + 5000).astype("f8")
    values[::9] = np.nan
    values[1] = np.inf
    conditions = {"v < 5": values < 5, "v > 1e9": values > 1e9, "~(v >= 0)": ~(values >= 0)}
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/t", [("row", "i4"), ("v", "f8")], chunk_shape=256)
        table.append({"row": np.arange(len(values)), "v": values})
        table.create_index("v")
        source = sb.open("f.h5")
        for _ in range(2):
            for condition, mask in conditions.items():
                assert np.array_equal(source.to_arrow(where=condition)["row"], np.flatnonzero(mask))
            table.append((-1, 0.5))
            table.create_index("v")
        assert sb.open("f.h5").to_arrow(where="v == 0.5")["row"].to_pylist() == [-1, -1]


def test_an_append_marks_every_index_dirty_until_it_is_made_again():
    values = column("i4", 2000)
    with pytables("f.h5", "w") as file:
        table = file.create_table(
            "/", "t", np.dtype([("row", "i4"), ("v", "i4"), ("inner", [("w", "f8")])])
        )
        table.append([(row, value, (row,)) for row, value in enumerate(values[:1000])])
        table.cols.v.create_index()
    for remade, start in [(False, 1000), (True, 1500)]:
        with sb.hdf5.File("f.h5", "a") as file:
            file["/t"].create_index("inner/w")
            file["/t"].append([(row, values[row], (row,)) for row in range(start, start + 500)])
            if remade:
                file["/t"].create_index("v")
        with pytables("f.h5") as file:
            assert file.root.t.cols.inner.w.index.dirty
            assert_queries_match(file.root.t, values[: start + 500], is_used=remade)
    with pytables("f.h5", "a") as file:
        file.root.t.reindex_dirty()
        assert list(file.root.t.get_where_list("w > 1998", {"w": file.root.t.cols.inner.w})) == [
            1999
        ]
    assert list(sb.open_catalog("f.h5")) == ["t"]


def test_columns_that_pytables_cannot_index_are_refused():
    with sb.hdf5.File("f.h5", "w") as file:
        table = file.create_table("/t", [("big", "u8"), ("z", "c8"), ("pair", "f4", 2)])
        for name in table.dtype.names:
            with pytest.raises(sb.UnsupportedError, match=f"column '{name}'.* cannot be indexed"):
                table.create_index(name)
        with pytest.raises(KeyError, match="did you mean 'pair'"):
            table.create_index("pairs")
