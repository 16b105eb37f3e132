"""Dask collections, on threads and on a cluster of worker processes."""

import os
import pickle
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tables
from distributed import Client, LocalCluster, wait
from pandas.testing import assert_frame_equal

import sourcebook as sb
from support import DEMO, assert_same, values, write_tar


def save_all(whole):
    for index, array in enumerate(whole):
        np.save(f"{index + 1:03}.npy", array)
    return whole


@pytest.mark.parametrize("shape", [(3, 5, 2), (3,), (1, 4), (2, 0, 3)])
def test_an_array_has_exactly_the_schemas_chunks(shape):
    whole = save_all(values(">f4", shape))
    cases = [(sb.open("*.npy", chunks=2), whole), (sb.open("001.npy", chunks=2), whole[0, ...])]
    if whole.ndim > 1:
        cases.append((sb.open("*.npy", chunks=2, combine="concat"), np.concatenate(whole)))
    for source, expected in cases:
        array = source.to_dask()
        assert list(map(list, array.chunks)) == source.discover()["chunks"]
        assert (array.dtype, array.npartitions) == (source.dtype, source.npartitions)
        assert_same(np.asarray(array.compute()), expected)


def test_equal_sources_have_equal_names():
    save_all(np.zeros((2, 4)))
    names = [sb.open("*.npy", chunks=chunks).to_dask().name for chunks in [2, 2, 3]]
    save_all(np.ones((2, 5)))
    assert names[0] == names[1] != names[2]
    assert sb.open("*.npy", chunks=2).to_dask().name != names[0]


def test_a_frame_has_the_right_types_and_keeps_bytes():
    rows = values([("n", "i2"), ("ok", "?"), ("s", "S3"), ("z", "c8")], 100)
    rows["s"][0] = b"\xff"
    with tables.open_file("a.h5", "w") as file:
        file.create_table("/", "t", rows)
    frame = sb.open("a.h5", chunks=30).to_dask()
    assert frame.divisions == (0, 30, 60, 90, 99)
    assert frame.dtypes.equals(pd.DataFrame(rows).dtypes)
    assert_frame_equal(frame.compute(), pd.DataFrame(rows))
    assert_frame_equal(
        frame.loc[25:35, ["s", "n"]].compute(), pd.DataFrame(rows).loc[25:35, ["s", "n"]]
    )
    assert len(frame) == 100


def test_labels_are_those_of_the_whole_archive():
    write_tar("d/0.tar", {})
    for name in ["a", "b"]:
        write_tar(f"d/{name}.tar", {f"folder/{n}.jpg": b"\xff" for n in range(2)})
    for source in [sb.open("d"), sb.open_catalog(DEMO).shapes]:
        assert_frame_equal(source.to_dask().compute(), source.read())


def test_building_reads_no_data_and_columns_are_passed_down():
    with tables.open_file("a.h5", "w") as file:
        # Converting the first column fails, which shows whether it was asked for.
        file.create_table(
            "/", "t", np.array([(b"\xff", 1), (b"\xff", 2)], [("s", "S1"), ("n", "i4")])
        )
    frame = sb.open("a.h5", chunks=1, encoding="utf-8").to_dask()
    assert frame[frame.n > 0].n.sum().compute() == 3
    assert frame[["n"]].compute()["n"].tolist() == [1, 2]
    with pytest.raises(ValueError, match="is not UTF-8"):
        frame.compute()


def test_a_new_file_shifts_nothing_and_a_changed_one_fails():
    whole = save_all(np.arange(12).reshape(3, 4))
    array = sb.open("*.npy").to_dask()
    np.save("000.npy", np.full(4, -1))
    assert_same(array.compute(), whole)
    np.save("new.npy", whole[0])
    os.utime("new.npy", (1, 1))
    Path("new.npy").replace("002.npy")
    assert_same(array[2].compute(), whole[2])
    with pytest.raises(sb.ChangedError, match=r"002\.npy"):
        array.compute()
    Path("003.npy").unlink()
    with pytest.raises(FileNotFoundError, match=r"003\.npy"):
        array[2].compute()


def test_a_task_is_small_however_many_files_there_are():
    save_all(np.zeros((300, 1)))
    graph = dict(sb.open([f"{n + 1:03}.npy" for n in range(300)]).to_dask().dask)
    assert max(len(pickle.dumps(task)) for task in graph.values()) < 1000


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_a_cluster_of_processes_survives_a_killed_worker(client):
    whole = save_all(values("i4", (20, 6, 3)))
    array = sb.open("*.npy", chunks=2).to_dask()
    folder = Path.cwd()
    client.run(os.chdir, "/")

    def held(block):
        """Keeps the job from ending until the kill has happened."""
        (folder / f"busy-{os.getpid()}").touch()
        while not (folder / "killed").exists():
            time.sleep(0.01)
        return block

    first_half = array[:10].persist()
    wait(first_half)
    total = client.compute(first_half.sum() + array[10:].map_blocks(held, meta=array._meta).sum())
    while not (busy := list(folder.glob("busy-*"))):
        assert not total.done(), total.exception()
        time.sleep(0.01)
    victim = int(busy[0].name.removeprefix("busy-"))
    assert victim in client.run(os.getpid).values()
    os.kill(victim, signal.SIGKILL)
    (folder / "killed").touch()
    assert total.result(timeout=120) == whole.sum()

    weather = sb.open_catalog(DEMO).weather(chunks=1000)
    assert_frame_equal(weather.to_dask().compute(), weather.read())
    assert client.submit(len, weather).result() == 6480
    np.save("020.npy", whole[0, :1])
    with pytest.raises(sb.ChangedError):
        array[-1].compute()


def test_workers_need_not_register_a_python_driver(client):
    class Squares(sb.Driver):
        def schema(self):
            return sb.ArraySchema("i8", [3], [1, 1, 1])

        def read_partition(self, index):
            return np.array([index**2])

    sb.register_driver("squares", Squares)
    array = sb.open(driver="squares").to_dask()
    sb.unregister_driver("squares")
    assert array.compute().tolist() == [0, 1, 4]


def test_csv_and_parquet_workers_agree_with_the_whole_source():
    Path("north_1.csv").write_text("n,x\n" + "1,2\n" * 3000)
    Path("south_2.csv").write_text("x,n\n2.5,3\n")
    frame = pd.DataFrame({"n": range(9), "year": [2020, 2021, 2022] * 3})
    frame.to_parquet("hive", partition_cols=["year"], row_group_size=2)
    patterned = sb.open("{site}_{day:d}.csv", driver="csv", blocksize=4096)
    assert patterned.read().iloc[-1].tolist() == [3, 2.5, "south", 2]
    for source in [patterned, sb.open("hive")]:
        assert source.npartitions > 3
        assert_frame_equal(source.to_dask().compute().reset_index(drop=True), source.read())
        assert_frame_equal(pickle.loads(pickle.dumps(source)).read(), source.read())
        assert source.to_dask()["n"].sum().compute() == source["n"].sum()
