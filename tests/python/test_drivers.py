"""Drivers written in Python."""

import json
import os
import pickle
import subprocess
import sys
import threading
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import sourcebook as sb
from support import ROOT, assert_same, python, values

WHOLE = values([("a", ">i2"), ("b", "f4", (2,)), ("c", [("d", "U2")], (2,))], (5, 2))


class Records(sb.Driver):
    """Records from memory."""

    def __init__(self, fault=None):
        self.fault = fault

    def schema(self):
        return sb.ArraySchema(WHOLE.dtype, WHOLE.shape, [2, 0, 3], {"made": np.int8(1)})

    def read_partition(self, index):
        if self.fault == "missing":
            raise FileNotFoundError("no such thing")
        if self.fault == "exit":
            raise SystemExit(3)
        part = np.asfortranarray([WHOLE[:2], WHOLE[:0], WHOLE[2:]][index])
        return {"short": part[:1], "floats": np.zeros(part.shape)}.get(self.fault, part)


class Frames(sb.Driver):
    closed = 0

    def schema(self):
        return sb.TableSchema({"n": "int64", "thread": "int64"}, npartitions=6)

    def read_partition(self, index):
        time.sleep(0.02)
        numbers = pd.array([2**60 + index, None], "Int64")
        return pd.DataFrame({"thread": threading.get_native_id(), "n": numbers})

    def close(self):
        Frames.closed += 1


@pytest.fixture(autouse=True)
def registered():
    sb.register_driver("records", Records)
    sb.register_driver("frames", Frames)
    yield
    sb.unregister_driver("records")
    sb.unregister_driver("frames")


def test_an_array_driver_gains_everything():
    Path("c.yaml").write_text("sources: {x: {driver: records}}")
    source = sb.open_catalog("c.yaml").x
    assert source.metadata == {"made": 1} and sb.drivers()["records"] == "Records from memory."
    assert_same(source.read(), WHOLE)
    assert_same(source[1:4], WHOLE[1:4])
    assert_same(source.to_dask().compute(), WHOLE)
    assert_same(pickle.loads(pickle.dumps(source)).read(), WHOLE)
    sb.check_conformance(source)


def test_a_table_driver_of_unknown_length():
    expected = [n for index in range(6) for n in (2**60 + index, None)]
    closed = Frames.closed
    with sb.open(driver="frames") as source:
        assert source.shape == (None, 2)
        assert source.read()["n"].tolist() == [pd.NA if n is None else n for n in expected]
        assert pl.DataFrame(source)["n"].to_list() == expected
        assert duckdb.sql("select n from source").fetchall() == [(n,) for n in expected]
        assert len(source.to_dask().compute()) == 12
        with pytest.raises(TypeError):
            len(source)
    assert Frames.closed == closed + 1


@pytest.mark.parametrize("count", [1, 3])
def test_reads_use_as_many_threads_as_were_set(count):
    sb.set_threads(count)
    try:
        used = set(sb.open(driver="frames").read(slice(6))["thread"])
    finally:
        sb.set_threads(None)
    assert used == {threading.get_native_id()} if count == 1 else 1 < len(used) <= count


def test_a_drivers_faults():
    with pytest.raises(FileNotFoundError, match=r"partition 0: .*no such thing") as caught:
        sb.open(driver="records", fault="missing").read()
    assert isinstance(caught.value, sb.Error) and type(caught.value.__cause__) is FileNotFoundError
    with pytest.raises(SystemExit):
        sb.open(driver="records", fault="exit").read()
    with pytest.raises(sb.Error, match="disagrees with its schema"):
        sb.open(driver="records", fault="short").read()
    with pytest.raises(sb.Error, match="Cannot cast"):
        sb.open(driver="records", fault="floats").read()
    with pytest.raises(ValueError, match="falut"):
        sb.open(driver="records", falut=1)
    with pytest.raises(ValueError, match="did you mean 'records'"):
        sb.open(driver="recrods")


def test_a_name_is_not_taken_by_accident():
    sb.register_driver("records", Records)
    for name in ["records", "numpy"]:
        with pytest.raises(ValueError, match="clobber"):
            sb.register_driver(name, Frames)
    sb.register_driver("records", Frames, clobber=True)
    assert sb.open(driver="records").container == "dataframe"


def test_the_example_runs():
    printed = subprocess.check_output(
        [sys.executable, ROOT / "examples/python_driver.py"], text=True
    )
    assert printed.split()[:5] == ["file", "number", "0", "async_stream.rs", "1"]


def with_package(entry_points):
    """The environment of a process that finds a package with these drivers."""
    Path("lines-1.dist-info").mkdir()
    Path("lines-1.dist-info/METADATA").write_text("Name: lines\nVersion: 1\n")
    Path("lines-1.dist-info/entry_points.txt").write_text(f"[sourcebook.drivers]\n{entry_points}")
    folders = [Path.cwd(), ROOT / "examples", *sys.path]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders))}


def test_a_package_may_keep_its_own_netcdf_driver():
    environment = with_package("netcdf = python_driver:Lines\ncsv = no_such_module:Driver\n")
    Path("a.txt").write_text("one\ntwo\n")
    Path("own.yaml").write_text(
        "sources:\n"
        "  own: {driver: netcdf, args: {urlpath: a.txt}}\n"
        "  table: {driver: csv, args: {urlpath: a.txt}}\n"
    )
    code = f"""
        import sourcebook as sb
        catalog = sb.open_catalog("own.yaml")
        assert catalog.table.shape and sb.open("a.txt", driver="csv").shape
        assert sb._registry._entry_points.cache_info().misses == 0
        for source in [catalog.own, sb.open("a.txt", driver="netcdf")]:
            print(type(source).__name__, source["text"].tolist())
        print(sb.open({str(ROOT / "catalogs/data/climate/*.nc")!r})["lat"].shape)
    """
    assert python(code, env=environment) == "Source ['one', 'two']\n" * 2 + "(7,)\n"
    command = [sys.executable, "-m", "sourcebook", "head", "own.yaml", "own", "--json"]
    assert json.loads(subprocess.check_output(command, env=environment))[1]["text"] == "two"


def test_a_package_offers_a_driver_through_an_entry_point():
    environment = with_package("lines = python_driver:Lines\nbroken = no_such_module:Driver\n")
    Path("a.txt").write_text("one\ntwo\n")
    code = """
        import sourcebook as sb
        print(sb.open("*.txt", driver="lines")["text"].tolist(), "broken" in sb.drivers())
    """
    assert python(code, env=environment) == "['one', 'two'] True\n"
    command = [sys.executable, "-m", "sourcebook", "head", "a.txt", "--json", "--driver"]
    rows = json.loads(subprocess.check_output([*command, "lines"], env=environment))
    assert rows[1] == {"file": "a.txt", "number": 2, "text": "two"}
    failed = subprocess.run([*command, "broken"], env=environment, capture_output=True, text=True)
    assert failed.returncode == 1 and "no_such_module" in failed.stderr
