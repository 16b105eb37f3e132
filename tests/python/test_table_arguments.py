"""The arguments that every table driver takes, and folders that open as their files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tables
from pandas.testing import assert_frame_equal

import sourcebook as sb
from support import as_json, assert_same, picture, write_tar

RUNS = [("adam", 1), ("adam", 20), ("sgd", 3)]


def write_hdf5(frame, path):
    with tables.open_file(path, "w") as file:
        file.create_table("/", "t", frame.to_records(index=False))


WRITERS = {
    "h5": write_hdf5,
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.fixture(params=WRITERS)
def runs(request):
    """The pattern of three files, and the table that they make."""
    Path("runs").mkdir()
    frames = []
    for at, (optimizer, seed) in enumerate(RUNS):
        frame = pd.DataFrame({"step": np.arange(4 + at), "loss": np.arange(4 + at) / 2 + seed})
        path = Path(f"runs/{optimizer}-{seed}.{request.param}").resolve()
        WRITERS[request.param](frame, path)
        frames.append(frame.assign(optimizer=optimizer, seed=seed, path=str(path)))
    return f"runs/{{optimizer}}-{{seed:d}}.{request.param}", pd.concat(frames, ignore_index=True)


def assert_rows(found, expected):
    assert_frame_equal(found.reset_index(drop=True), expected.reset_index(drop=True))


def test_a_pattern_and_the_path_give_columns(runs):
    pattern, whole = runs
    source = sb.open(pattern, include_path_column=True)
    assert_rows(source.read(), whole)
    assert_rows(source.read(slice(3, 11), ["seed", "loss"]), whole[["seed", "loss"]][3:11])
    assert_rows(source.read(columns=["optimizer"]), whole[["optimizer"]])
    assert_rows(sb.open(pattern).read(), whole.drop(columns="path"))
    sb.check_conformance(source)
    assert as_json("head", pattern, "-n", 1) == [whole.drop(columns="path").iloc[0].to_dict()]


def test_a_glob_takes_its_pattern_and_the_name_of_the_file_column_from_arguments(runs):
    pattern, whole = runs
    source = sb.open("runs/*", path_as_pattern=pattern, include_path_column="file")
    assert_rows(source.read(), whole.rename(columns={"path": "file"}))
    with pytest.raises(sb.InvalidArgumentError, match="'loss' comes from the path"):
        sb.open("runs/*", include_path_column="loss").read()


@pytest.mark.parametrize(
    "where",
    [
        "seed > 1",
        "optimizer != 'sgd' and step > 1",
        "step > seed",
        "seed == 3 or loss < 2",
        "step < 1",
    ],
)
def test_conditions_and_columns_may_name_the_path(runs, where):
    pattern, whole = runs
    expected = whole.query(where)[["seed", "loss"]]
    assert_rows(sb.open(pattern).read(columns=["seed", "loss"], where=where), expected)
    assert_rows(sb.open(pattern, columns=["seed", "loss"], where=where).read(), expected)


@pytest.mark.parametrize(
    "args", [{}, {"columns": ["path", "loss"]}, {"columns": ["seed"], "where": "step > seed"}]
)
def test_dask_workers_get_the_columns_of_their_files(runs, args):
    pattern, whole = runs
    source = sb.open(pattern, include_path_column=True, **args)
    expected = whole.query(args.get("where", "step >= 0"))[args.get("columns", whole.columns)]
    assert_rows(source.to_dask().compute(scheduler="synchronous"), expected)


def test_a_folder_opens_as_its_files(runs):
    _, whole = runs
    source = sb.open("runs", include_path_column=True)
    assert_rows(source.read(), whole[["step", "loss", "path"]])
    assert_rows(source.to_dask().compute(scheduler="synchronous"), source.read())


def test_a_glob_key_gives_each_node_the_fields_of_its_file():
    for site, count in [("a", 2), ("b", 1), ("c", 3)]:
        with tables.open_file(f"{site}.h5", "w") as file:
            for node in range(count):
                file.create_table("/", f"t{node}", np.full(node * 2, node, [("n", "i8")]))
    source = sb.open("{site}.h5", key="t*", chunks=3)
    assert source.read().to_dict("list") == {
        "n": [1, 1, 1, 1, 2, 2, 2, 2],
        "site": list("aacccccc"),
    }
    assert source[[7, 0, 2]]["site"].tolist() == ["c", "a", "c"]
    assert_rows(source.to_dask().compute(scheduler="synchronous"), source.read())
    sb.check_conformance(source)


def test_a_condition_on_the_path_leaves_the_other_files_unread():
    for site in "ab":
        with tables.open_file(f"{site}.h5", "w") as file:
            rows = np.zeros(100, [("n", "i8")])
            table = file.create_table("/", "t", rows, filters=tables.Filters(1))
            chunk = table.chunk_info((0,))
    with Path("b.h5").open("r+b") as file:
        file.seek(chunk.offset)
        file.write(bytes(chunk.size))
    source = sb.open("{site}.h5")
    assert len(source.read(where="site != 'b' and n == 0")) == 100
    with pytest.raises(sb.InvalidDataError):
        source.read()


def test_a_pandas_store_keeps_its_index_beside_the_path():
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4]}, pd.Index([10, 20], name="id"))
    frame.to_hdf("x.h5", key="t", format="table")
    source = sb.open("{site}.h5", columns=["b", "site"], where="a > 1")
    assert_frame_equal(source.read(), frame[["b"]][1:].assign(site="x"))


def test_image_shards_take_a_pattern():
    for split, count in [("test", 1), ("train", 2)]:
        members = {f"{at}.png": picture(5 * at) for at in range(count)}
        members |= {f"{at}.cls": b"0" for at in range(count)}
        write_tar(f"{split}.tar", dict(sorted(members.items())))
    source = sb.open("{split}.tar", driver="tar_images")
    assert source.read(columns=["split"])["split"].tolist() == ["test", "train", "train"]
    assert sum(len(labels) for _, labels in source.batches(2, where="split == 'train'")) == 2


def test_a_catalog_entry_takes_the_arguments_from_its_caller():
    write_hdf5(pd.DataFrame({"n": [1]}), "a.h5")
    entry = {"driver": "hdf5", "args": {"path": "{site}.h5"}}
    Path("catalog.yaml").write_text(json.dumps({"sources": {"t": entry}}))
    frame = sb.open_catalog("catalog.yaml").t(include_path_column="file").read()
    assert list(frame.columns) == ["n", "site", "file"]


def test_an_array_has_no_place_for_fields():
    np.save("a.npy", np.arange(3))
    with pytest.raises(sb.InvalidArgumentError, match="need a table, and this is an array"):
        sb.open("{name}.npy").read()
    with pytest.raises(sb.NotFoundError):
        sb.open("{name}.h5", driver="hdf5").read()


def test_a_folder_of_arrays_is_stacked_and_tells_what_it_leaves_out():
    Path("scans/old").mkdir(parents=True)
    arrays = np.arange(6).reshape(2, 3)
    np.save("scans/a.npy", arrays[0])
    np.save("scans/b.npy", arrays[1])
    for name in ("notes.txt", ".DS_Store"):
        Path("scans", name).write_text("-")
    with pytest.warns(sb.StorageWarning, match=r"leaves out notes\.txt, old;"):
        assert_same(sb.open("scans").read(), arrays)
    assert as_json("head", "scans") == arrays.tolist()


@pytest.mark.filterwarnings("ignore:.*leaves out")
def test_a_folder_of_two_formats_needs_a_driver():
    Path("mixed").mkdir()
    np.save("mixed/a.npy", np.arange(3))
    Path("mixed/b.csv").write_text("n\n1\n")
    with pytest.raises(sb.UnsupportedError, match="name one of"):
        sb.open("mixed").read()
    assert sb.open("mixed", driver="csv").read()["n"].tolist() == [1]


def test_a_remote_folder_and_pattern_open(web):
    Path("www/lab/runs").mkdir(parents=True)
    for seed in (1, 2):
        Path(f"www/lab/runs/{seed}.csv").write_text(f"n\n{seed}\n")
        write_hdf5(pd.DataFrame({"n": [0]}), f"www/lab/{seed}.h5")
    for driver in (None, "csv"):
        source = sb.open("s3://lab/runs", driver=driver, storage_options=web.s3)
        assert source.read()["n"].tolist() == [1, 2]
    source = sb.open("s3://lab/{seed:d}.h5", storage_options=web.s3)
    assert source.read()["seed"].tolist() == [1, 2]
