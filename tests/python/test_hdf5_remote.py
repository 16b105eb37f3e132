"""A remote file takes round trips by the depth of its trees, and not by the number of its nodes."""

import threading
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import tables

import sourcebook as sb
from servers import Web
from support import assert_same, values


@pytest.fixture
def web():
    """Counts a round trip whenever a request comes in while no other is being answered."""
    lock = threading.Lock()
    waiting = 0

    def count(handler):
        nonlocal waiting
        with lock:
            server.round_trips += waiting == 0
            waiting += 1
        time.sleep(0.05)
        with lock:
            waiting -= 1

    with Web("site") as server:
        server.always = count
        server.round_trips = 0
        yield server


@pytest.mark.parametrize(
    ("libver", "maxshape"),
    [("earliest", None), ("latest", None), ("latest", (None, 64)), ("latest", (None, None))],
    ids=["B-tree", "fixed array", "extensible array", "version 2 B-tree"],
)
def test_ten_thousand_chunks_are_found_in_a_few_round_trips(web, libver, maxshape):
    data = values("i8", (10_000, 64))
    with h5py.File("site/a.h5", "w", libver=libver) as file:
        file.create_dataset("d", data=data, chunks=(1, 64), maxshape=maxshape)
    assert_same(sb.open(f"{web.url}/a.h5").read(), data)
    assert web.round_trips <= 14


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_a_thousand_nodes_are_listed_in_a_few_round_trips(web, libver):
    with h5py.File("site/a.h5", "w", libver=libver) as file:
        for number in range(1000):
            file.create_dataset(f"n{number}", data=np.full(500, number)).attrs["about"] = "text"
    catalog = sb.open_catalog(f"{web.url}/a.h5")
    assert len(catalog) == 1000 and web.round_trips <= 20
    assert catalog.n777.read()[0] == 777


def test_an_indexed_query_fetches_little(web):
    rows = values("i8, f8, S48", 200_000)
    rows["f0"] = np.arange(len(rows))
    with tables.open_file("site/a.h5", "w") as file:
        file.create_table("/", "t", rows).cols.f0.create_index()
    assert sb.open(f"{web.url}/a.h5").read(where="f0 == 123456").f1.tolist() == [
        rows["f1"][123_456]
    ]
    assert web.sent < Path("site/a.h5").stat().st_size / 4


def test_a_remote_link_reaches_no_local_file(web):
    for name in ["private.h5", "site/beside.h5"]:
        with h5py.File(name, "w") as file:
            file["d"] = [1]
    with h5py.File("site/a.h5", "w") as file:
        file["beside"] = h5py.ExternalLink("beside.h5", "/d")
        file["private"] = h5py.ExternalLink(str(Path("private.h5").resolve()), "/d")
    assert sb.open(f"{web.url}/a.h5", key="beside").read().tolist() == [1]
    with pytest.raises(FileNotFoundError, match=f"{web.url}/private.h5"):
        sb.open(f"{web.url}/a.h5", key="private")
