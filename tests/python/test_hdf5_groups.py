"""A group as a table, AnnData's data frames, keys with wildcards, and stacks."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal

import sourcebook as sb
from support import as_json, assert_same, fails, output, run, survives_damage, values

UNKNOWN_FILTER = 65000


def write_episode(path="a.h5", rows=100):
    columns = {
        "action": values(">f4", (rows, 2, 3)),
        "done": values("?", rows),
        "name": np.array([f"é{row}" for row in range(rows)], object),
        "pose": values([("x", "f8"), ("n", "i2")], rows),
        "step": np.arange(rows),
    }
    with h5py.File(path, "w") as file:
        group = file.create_group("g")
        group.create_dataset("action", data=columns["action"], chunks=(7, 1, 2), compression="lzf")
        group.create_dataset("step", data=columns["step"], chunks=16, compression=1, shuffle=True)
        group.update({name: columns[name] for name in ["done", "name", "pose"]})
        group.update(rate=30, nothing=h5py.Empty("f4"), gone=h5py.SoftLink("/gone"))
        group["obs/joint"] = np.arange(rows) / 2
        group.attrs["robot"] = "arm"
    return columns


def test_the_datasets_of_a_group_are_its_columns():
    columns = write_episode()
    source = sb.open("a.h5", key="g", chunks=30)
    table = source.to_arrow()
    assert table.column_names == list(columns)
    assert table["action"].type == pa.list_(pa.list_(pa.float32(), 3), 2)
    for name in ["action", "done", "name", "step"]:
        assert table[name].to_pylist() == columns[name].tolist()
    assert [tuple(pose.values()) for pose in table["pose"].to_pylist()] == columns["pose"].tolist()
    assert source.metadata == {
        "robot": "arm",
        "left_out": {
            "gone": "it is a broken link",
            "nothing": "it has a null dataspace",
            "obs": "it is a group",
            "rate": "it is a scalar",
        },
    }
    sb.check_conformance(source)
    assert isinstance(sb.open_catalog("a.h5").g, sb.Catalog)


def test_a_group_has_all_that_tables_have():
    write_episode()
    source = sb.open("a.h5", key="g", chunks=30, columns=["step", "name", "obs/joint"])
    frame = source.read()
    assert frame["obs/joint"].tolist() == [row / 2 for row in range(100)]
    assert_frame_equal(source[[70, 3, 70]], frame.iloc[[70, 3, 70]])
    for row in range(40):
        assert_series_equal(source[row], frame.iloc[row])
    assert_frame_equal(pd.concat(source.stream()), frame)
    assert_frame_equal(source.to_dask().compute(scheduler="sync"), frame)
    assert source.export("a.parquet") == 100
    assert pq.read_table("a.parquet").to_pydict() == frame.to_dict("list")
    filtered = sb.open("a.h5", key="g", columns=["name"], where="step % 40 == 1")
    assert filtered.read()["name"].tolist() == ["é1", "é41", "é81"]
    assert as_json("head", "a.h5", "g", "--columns", "step", "-n", 1) == [{"step": 0}]
    assert as_json("inspect", "a.h5", "g")["shape"] == [100, 5]


@given(data=st.data())
def test_conditions_on_columns_with_chunks_of_their_own(data):
    rows = data.draw(st.integers(1, 20_000))
    dtypes = st.lists(st.sampled_from(["u1", ">i2", "i8", "S3"]), min_size=1, max_size=3)
    columns = {f"c{at}": values(dtype, rows, at) for at, dtype in enumerate(data.draw(dtypes))}
    columns["x"] = np.random.default_rng(0).random(rows)
    with h5py.File("a.h5", "w") as file:
        for name, column in columns.items():
            chunks = data.draw(st.none() | st.integers(1 + rows // 50, rows))
            filters = {"compression": 1, "shuffle": data.draw(st.booleans())} if chunks else {}
            file.create_dataset(name, data=column, chunks=chunks, **filters)
    limit = data.draw(st.sampled_from([0, 0.0003, 0.01, 0.5, 1]))
    start = data.draw(st.integers(0, rows))
    found = sb.open("a.h5", key="/").to_arrow(slice(start, None), where=f"x < {limit}")
    mask = columns["x"][start:] < limit
    assert found.to_pydict() == {name: it[start:][mask].tolist() for name, it in columns.items()}


def test_datasets_of_several_lengths_need_columns():
    with h5py.File("a.h5", "w") as file:
        file.update({"g/a": [1, 2], "g/b": [3, 4], "g/c": [5], "g/s": 0, "outer/inner/d": [1]})
        file["outer"].attrs["n"] = 1
    with pytest.raises(sb.InvalidArgumentError, match=r"node /g: .*2 in a, b; 1 in c.*`columns`"):
        sb.open("a.h5", key="g")
    source = sb.open("a.h5", key="g", columns=["b"], where="a > 1")
    assert source.read()["b"].tolist() == [4]
    assert source.metadata["left_out"] == {"s": "it is a scalar", "c": "its length is 1, not 2"}
    for columns, cause in [(["a", "c"], "differ in length"), (["s"], "scalar"), (["z"], "'z'")]:
        with pytest.raises(sb.Error, match=cause):
            sb.open("a.h5", key="g", columns=columns)
    assert as_json("head", "a.h5", "g", "--columns", "c") == [{"c": 5}]
    fails("head", "a.h5", "outer", saying=["/outer is a group", "/outer/inner"])
    assert as_json("inspect", "a.h5", "outer") == {
        "container": "catalog",
        "entries": [{"name": "inner", "kind": "group"}],
        "metadata": {"n": 1},
    }
    assert "catalog" in output("inspect", "a.h5", "g")
    fails("inspect", "a.h5", "g", "--arg", "where=a >", saying="differ in length")


def write_refused(group, name):
    options = {"chunks": 2, "compression": UNKNOWN_FILTER, "allow_unknown_filter": True}
    group.create_dataset(name, (2,), "i4", **options).id.write_direct_chunk((0,), b"12345678")


def test_only_a_read_that_takes_a_refused_column_fails():
    with h5py.File("a.h5", "w") as file:
        file.update(a=[1, 2], c=[3, 4])
        write_refused(file, "b")
    source = sb.open("a.h5", key="/")
    assert [column["type"] for column in source.discover()["columns"]] == ["int64", "null", "int64"]
    assert str(UNKNOWN_FILTER) in source.metadata["refused_columns"]["b"]
    assert source.read(columns=["c"], where="a > 1")["c"].tolist() == [4]
    assert source.to_dask()[["a"]].compute(scheduler="sync")["a"].tolist() == [1, 2]
    assert as_json("head", "a.h5", "--arg", "key=/", "--columns", "a") == [{"a": 1}, {"a": 2}]
    for read in [source.read, source.head, lambda: source[0], lambda: source(columns=["b"]).shape]:
        with pytest.raises(sb.UnsupportedError, match=r"a\.h5, node /: column 'b': .*leave it out"):
            read()


def test_a_remote_group_fetches_only_the_columns_that_are_read(web):
    with h5py.File("www/a.h5", "w") as file:
        file["step"] = np.arange(2000)
        file["image"] = np.ones((2000, 100, 100), "u1")
    ranges = []
    web.always = lambda handler: ranges.append(handler.headers.get("Range"))
    source = sb.open(f"{web.url}/a.h5", key="/")
    ranges.clear()
    assert source.read(columns=["step"])["step"].tolist() == list(range(2000))
    assert len(ranges) <= 1
    assert source.to_arrow(where="step == 7")["image"].to_pylist() == [[[1] * 100] * 100]
    bounds = [text.removeprefix("bytes=").split("-") for text in ranges]
    assert sum(int(end) - int(start) for start, end in bounds) < 1 << 20


def test_columns_in_other_files_are_pinned():
    with h5py.File("a.h5", "w") as file, h5py.File("b.h5", "w") as other:
        other["far"] = [3, 4]
        file.update(near=[1, 2], far=h5py.ExternalLink("b.h5", "far"))
    lazy = sb.open("a.h5", key="/").to_dask()
    assert lazy.compute(scheduler="sync").to_dict("list") == {"far": [3, 4], "near": [1, 2]}
    with h5py.File("b.h5", "w") as other:
        other["far"] = [5, 6, 7]
    with pytest.raises(sb.ChangedError):
        lazy.compute(scheduler="sync")


CELLS = pd.DataFrame(
    {
        "z": [0.5, 1.5, np.nan],
        "kind": pd.Categorical(["T", None, "B"], ["T", "B", "NK"], ordered=True),
        "batch": pd.Categorical([7, 3, 7]),
        "count": pd.array([1, None, 3], "UInt16"),
        "full": pd.array([1, 2, 3], "Int64"),
        "alive": pd.array([True, False, None], "boolean"),
        "note": pd.array(["é", None, ""], "string"),
        "a/b": ["p", "q", "r"],
    },
    ["c0", "c1", "c2"],
)


def write_anndata(frame, is_old=False):
    """Follows AnnData's specification of its files."""

    def stored(column):
        array = np.asarray(column)
        return array.astype(h5py.string_dtype()) if array.dtype == object else array

    with h5py.File("a.h5ad", "w") as file:
        group = file.create_group("obs")
        index = frame.index.name or "_index"
        group.attrs.update({"encoding-type": "dataframe", "_index": index})
        group.attrs["column-order"] = list(frame)
        for name, column in {index: frame.index, **frame}.items():
            array = column.array
            if isinstance(array, pd.Categorical) and is_old:
                group[name] = array.codes
                group[f"__categories/{name}"] = stored(array.categories)
                group[f"__categories/{name}"].attrs["ordered"] = array.ordered
                group[name].attrs["categories"] = group[f"__categories/{name}"].ref
            elif isinstance(array, pd.Categorical):
                group[f"{name}/codes"] = array.codes
                group[f"{name}/categories"] = stored(array.categories)
                group[name].attrs.update({"encoding-type": "categorical", "ordered": array.ordered})
            elif getattr(column.dtype, "na_value", None) is pd.NA:
                kinds = {"b": ("boolean", False), "O": ("string-array", "")}
                kind, fill = kinds.get(column.dtype.kind, ("integer", 0))
                group[f"{name}/values"] = stored(array.fillna(fill))
                group[f"{name}/mask"] = array.isna()
                group[name].attrs["encoding-type"] = f"nullable-{kind}"
            else:
                group[name] = stored(column)


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("index", [None, "barcode"])
def test_a_data_frame_of_anndata(index, is_old):
    frame = CELLS.rename_axis(index)
    write_anndata(frame, is_old)
    source = sb.open("a.h5ad", key="obs", chunks=2)
    assert_frame_equal(source.read(), frame)
    assert source.to_arrow().column_names == [index or "_index", *frame]
    assert "left_out" not in source.metadata
    assert_frame_equal(source.read(columns=["count"]), frame[["count"]])
    assert_frame_equal(source.read(where="(kind == 'B') | (count == 1)"), frame.iloc[[0, 2]])
    assert_frame_equal(source[[2, 1]], frame.iloc[[2, 1]])
    assert_frame_equal(source.to_dask().compute(scheduler="sync"), frame)
    assert_series_equal(source[1], frame.iloc[1])
    sb.check_conformance(source)


@pytest.mark.parametrize(
    "frame", [CELLS[[]], CELLS[["z"]].set_index("z", drop=False)], ids=["no columns", "index twice"]
)
def test_unusual_data_frames_of_anndata(frame):
    write_anndata(frame)
    assert_frame_equal(sb.open("a.h5ad", key="obs").read(), frame, check_column_type=False)


def test_a_damaged_column_of_anndata_is_named():
    write_anndata(CELLS)
    with h5py.File("a.h5ad", "a") as file:
        file["obs/kind/codes"][0] = 3
        del file["obs/z"]
        file["obs/z"] = [1.0]
    source = sb.open("a.h5ad", key="obs")
    for name, cause in {"kind": "no category", "z": "not as long as the index"}.items():
        with pytest.raises(sb.InvalidDataError, match=rf"node /obs.*column '{name}'.*{cause}"):
            source.read(columns=[name])


def test_damaged_groups_fail_cleanly():
    write_episode(rows=20)
    survives_damage("a.h5", "a.h5", "g", "--where", "step > 3", rounds=40)
    write_anndata(CELLS)
    survives_damage("a.h5ad", "a.h5ad", "obs", rounds=40)


def write_demos(path, numbers):
    with h5py.File(path, "w") as file:
        for number in numbers:
            demo = file.create_group(f"data/demo_{number}")
            actions = np.arange(12).reshape(4, 3) + 100 * number
            demo.create_dataset("actions", data=actions, chunks=(3, 2)).dims[1].label = "joint"
            demo.update(reward=np.full(4, number), seed=number)
        file["data/demo_notes"] = "none"
        file["data/up"] = h5py.SoftLink("/")
    return [np.arange(12).reshape(4, 3) + 100 * number for number in sorted(numbers)]


@pytest.mark.parametrize("key", ["data/demo_*/actions", "*/demo_[0-9]*/act?ons", "**/actions"])
def test_a_key_with_wildcards_joins_in_natural_order(key):
    parts = write_demos("a.h5", [10, 2, 1]) + write_demos("b.h5", [3])
    source = sb.open("*.h5", key=key)
    assert_same(source.read(), np.concatenate(parts))
    assert_same(source.to_dask().compute(scheduler="sync"), np.concatenate(parts))
    sb.check_conformance(source)


def test_keys_with_wildcards_on_groups_and_scalars():
    write_demos("a.h5", [10, 2])
    source = sb.open("a.h5", key="data/demo_[0-9]*")
    assert source.to_dask().compute(scheduler="sync")["reward"].tolist() == [2] * 4 + [10] * 4
    assert sb.open("a.h5", key="data/*/seed").read().tolist() == [2, 10]
    for key, cause in [("data/run_*", "unknown key"), ("data/[", "no valid glob")]:
        with pytest.raises(sb.Error, match=cause):
            sb.open("a.h5", key=key)
    with pytest.raises(sb.InvalidArgumentError, match="needs arrays"):
        source(combine="stack").read()
    with h5py.File("b.h5", "w") as file:
        file.update({"x[1]": [1], "x1": [2], "y": h5py.ExternalLink("gone.h5", "/")})
    assert sb.open("b.h5", key="x[1]").read().tolist() == [1]
    with pytest.raises(sb.NotFoundError, match="node /y"):
        sb.open("b.h5", key="*")


@pytest.mark.parametrize("by", ["key", "file"])
def test_a_stack_is_as_that_of_npy_files(by):
    parts = write_demos("all.hdf5", range(3))
    for number, part in enumerate(parts):
        np.save(f"{number}.npy", part)
        with h5py.File(f"{number}.h5", "w") as file, h5py.File("all.hdf5") as whole:
            whole.copy(f"data/demo_{number}/actions", file)
    where = {"path": "all.hdf5", "key": "data/*/actions"} if by == "key" else {"path": "*.h5"}
    source = sb.open(**where, combine="stack", chunks=3)
    stack = np.stack(parts)
    assert source.discover()["chunks"] == sb.open("*.npy", chunks=3).discover()["chunks"]
    assert (source.stored_chunks, source.dims) == ((1, 3, 2), ("", "", "joint"))
    assert_same(source.read(), stack)
    assert_same(source.read_partition(3), stack[1, 3:])
    assert_same(source[[2, 0], 1:, 1], stack[[2, 0], 1:, 1])
    for chunks in [None, "auto", (2, 2, 2)]:
        assert_same(source.to_dask(chunks=chunks).compute(scheduler="sync"), stack)
    sb.check_conformance(source)


def test_what_stacks():
    for number in range(2):
        with h5py.File(f"{number}.h5", "w") as file:
            file.update(scalar=number, ragged=np.zeros(number + 1))
    scalars = sb.open("*.h5", key="scalar", combine="stack")
    assert scalars.to_dask().compute(scheduler="sync").tolist() == [0, 1]
    sb.check_conformance(scalars)
    assert sb.open("1.h5", key="ragged", combine="stack").shape == (2,)
    assert sb.open([Path("1.h5")], key="ragged", combine="stack").shape == (1, 2)
    with pytest.raises(sb.InvalidDataError, match=r"1\.h5.*0\.h5.*`combine: concat`"):
        sb.open("*.h5", key="ragged", combine="stack")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("categories", "is_ordered"), [(["lo", "mid", "hi"], True), (["lo", "hi"], False)]
)
def test_joined_categories_are_ordered_only_if_they_agree(categories, is_ordered):
    def write(path, *args):
        write_anndata(pd.DataFrame({"level": pd.Categorical(["hi", "lo"], *args)}, ["a", "b"]))
        Path("a.h5ad").rename(path)

    write("0.h5ad", ["lo", "hi"], True)
    write("1.h5ad", ["lo", "hi"], True)
    write("2.h5ad", categories, is_ordered)
    assert sb.open("[01].h5ad", key="obs").read()["level"].cat.ordered
    with pytest.warns(match=r"'level' is not ordered.*0\.h5ad.* with .*2\.h5ad"):
        source = sb.open("*.h5ad", key="obs")
        frames = [source.read(), source.to_dask().partitions[0].compute(scheduler="sync")]
    assert frames[0]["level"].tolist() == ["hi", "lo"] * 3
    assert not any(frame["level"].cat.ordered for frame in frames)


def test_the_flags_choose_the_columns_of_a_group():
    with h5py.File("a.h5", "w") as file:
        file.update({"g/a": [1, 2], "g/b": [2, 3], "g/obs/j": [7, 8], "g/obs/short": [0]})
        file["g/pose"] = np.array([(0,), (1,)], [("x", "i4")])
    head = ["head", "a.h5", "g", "--columns"]
    fails(*head, "a,obs/short", saying="differ in length")
    fails(*head, "a,obs/none", saying="unknown column 'obs/none'")
    for _ in ["of one length", "of two lengths"]:
        assert as_json(*head, "a,obs/j") == [{"a": 1, "obs/j": 7}, {"a": 2, "obs/j": 8}]
        for condition in ["b > 2", "`obs/j` == 8", "(pose.x > 0) & (abs(b) < inf)"]:
            assert as_json(*head, "a", "--where", condition) == [{"a": 2}]
        fails(*head, "a", "--where", "z > 2", saying="unknown column 'z'")
        with h5py.File("a.h5", "a") as file:
            file.require_dataset("g/c", (1,), "i4")


def test_the_flag_keeps_an_index_only_by_name():
    write_anndata(CELLS)
    head = ["head", "a.h5ad", "obs", "-n", 1]
    assert as_json(*head, "--columns", "z") == [{"z": 0.5}]
    assert as_json(*head, "--columns", "_index,z") == [{"_index": "c0", "z": 0.5}]
    assert sb.open("a.h5ad", key="obs", columns=["z"]).to_arrow().column_names == ["_index", "z"]


def test_any_number_of_groups_passes_over_a_broken_link():
    parts = write_demos("a.h5", [1, 2])
    with h5py.File("a.h5", "a") as file:
        file["data/latest"] = h5py.SoftLink("/gone")
    with pytest.warns(match="broken link: .*node /data/latest"):
        assert_same(sb.open("a.h5", key="**/actions").read(), np.concatenate(parts))


def test_joined_groups_name_what_differs():
    with h5py.File("a.h5", "w") as file:
        file.update({"g0/a": [1], "g0/seed": 0, "g1/a": [2], "g1/rate": 0})
        file.update({"g2/a": [3], "g2/b": [4], "g3/a": [5]})
    assert list(sb.open("a.h5", key="g[01]").metadata["left_out"]) == ["seed", "rate"]
    for key, cause in [("g[12]", "also has 'b'"), ("g[23]", "lacks 'b'")]:
        with pytest.raises(sb.InvalidDataError, match=f"{cause}.*`columns`"):
            sb.open("a.h5", key=key).read()


def test_inspect_shows_a_file_of_several_nodes_as_a_group():
    with h5py.File("a.h5", "w") as file:
        file.update({"a": [1], "g/b": [1, 2]})
    entries = as_json("inspect", "a.h5")["entries"]
    assert entries == [{"name": "a", "kind": "data"}, {"name": "g", "kind": "group"}]


def test_an_unreadable_attribute_is_reported_once_when_its_node_is_opened():
    with h5py.File("a.h5", "w") as file:
        file.update({"plain": [1], "noted": [2], "gone": [3], "g/in/x": [4]})
        for name in ["noted", "g", "/"]:
            file[name].attrs["to"] = file["gone"].ref
        del file["gone"]
    assert run("list", "a.h5", "-r").stderr == run("head", "a.h5", "plain").stderr == ""
    for name in ["noted", "g"]:
        assert run("inspect", "a.h5", name).stderr.count("the attribute 'to' is left out") == 1
