"""xarray's objects in pickles, in forked children and on a cluster of processes."""

import os
import pickle
from pathlib import Path

import pytest
import xarray as xr
from dask.base import tokenize
from distributed import Client, LocalCluster

import sourcebook as sb
from labelled_peers import open_joined, save, save_days, weather
from support import python

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")


def repacked():
    dataset = weather(7)
    dataset.t2m.encoding["scale_factor"] = 0.02
    return dataset


@pytest.mark.parametrize("form", ["NETCDF3_64BIT", "NETCDF4", "zarr2", "zarr3"])
def test_a_changed_file_is_an_error(form):
    path, engine = save(weather(), form)
    expected = xr.load_dataset(path, engine=engine)
    opened = sb.open_dataset(path, cache=False)
    sent = pickle.dumps(opened)
    used = pickle.loads(sent)
    xr.testing.assert_identical(used, expected)
    unused = pickle.dumps(sb.open_dataset(path, drop_variables="rain"))
    save(repacked(), form)
    for dataset in [opened, used, pickle.loads(sent), pickle.loads(unused)]:
        with pytest.raises(sb.ChangedError):
            dataset.t2m.load()


def test_a_closed_dataset_reads_the_same_files_again():
    paths = save_days(2)
    with sb.open_dataset("day*.nc") as dataset:
        save(weather(-1), "NETCDF4", "day-earlier")
    with open_joined(paths) as expected:
        xr.testing.assert_identical(dataset, expected.compute())


def test_tokens_are_deterministic_and_tell_versions_apart():
    def tokens():
        lazy = sb.open_dataset("day*.nc")
        return tokenize(lazy), sb.open_dataset("day*.nc", chunks={}).t2m.data.name

    save_days(2)
    first = tokens()
    assert tokens() == first
    assert sb.open_dataset("day*.nc", chunks={}, mask_and_scale=False).t2m.data.name != first[1]
    save(weather(1).assign(rain=lambda day: day.rain * 2), "NETCDF4", "day001")
    assert not set(tokens()) & set(first)


def test_a_child_forked_while_other_threads_read():
    save_days(3)
    code = """
        import os, signal, threading, sourcebook as sb
        dataset = sb.open_dataset("day*.nc", cache=False)
        expected = dataset.rain.values
        done = threading.Event()

        def read():
            while not done.is_set():
                dataset.t2m.values

        reader = threading.Thread(target=read)
        reader.start()
        for _ in range(4):
            if os.fork() == 0:
                signal.alarm(60)
                found = [dataset.rain.values, sb.open_dataset("day*.nc").rain.values]
                os._exit(0 if all((values == expected).all() for values in found) else 1)
            print(os.wait()[1], end="")
        done.set()
    """
    assert python(code) == "0000"


def test_a_cluster_opens_the_files_once_in_each_worker(web):
    Path("www/lab").mkdir()
    os.chdir("www/lab")
    paths = save_days(8)
    with open_joined(paths) as joined:
        expected = joined.t2m.mean("time").compute(scheduler="synchronous")
    dataset = sb.open_dataset("s3://lab/day*.nc", storage_options=web.s3, chunks={})
    opening = len(web.log)
    local = sb.open_dataset("day*.nc", chunks={})
    save(weather(-1), "NETCDF4", "day-earlier")
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        client.run(os.chdir, "/")
        xr.testing.assert_allclose(dataset.t2m.mean("time").compute(), expected)
        # Each of the three processes opens and checks the files, and a task reads one of them.
        assert len(web.log) <= 3 * (opening + len(paths)) + 3 * len(paths)
        xr.testing.assert_allclose(local.t2m.mean("time").compute(), expected)
        save(repacked(), "NETCDF4", "day007")
        with pytest.raises(sb.ChangedError, match="day007"):
            local.t2m.compute()
