"""Dask collections, with a task for each partition."""

import json
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple
from uuid import uuid4

from . import _frames, _native, _registry
from ._driver import Driver
from ._extras import require
from ._recipe import Configured
from ._source import to_python


class _Job(NamedTuple):
    """What the tasks of one collection share."""

    token: str
    driver_name: str
    driver: type[Driver] | None
    threads: int


class _Task:
    """One partition, pinned to the file and version that it had when the source was opened.

    It is no tuple, since Dask would search a tuple for keys and calls.
    """

    def __init__(self, job: _Job, snapshot: str, index: int, origin: list[int]) -> None:
        self.job, self.snapshot, self.index, self.origin = job, snapshot, index, origin

    def __dask_tokenize__(self) -> object:
        return self.job.token, self.snapshot, self.index, self.origin

    def read(self, columns: list[str] | None = None) -> Any:
        source = _open(self.job, self.snapshot)
        _registry.BUILT_IN.verify_snapshot(self.snapshot)
        return to_python(
            source.read((self.index, None, columns), None, self.job.threads), self.origin
        )


@lru_cache(8)
def _open(job: _Job, snapshot: str) -> _native.Source:
    """Kept open, since the next task likely reads the same file."""
    return _registry.for_driver(job.driver_name, job.driver).open_snapshot(snapshot)


def _read_block(task: _Task) -> Any:
    """A stack's partitions lack the file axis, which Dask's blocks must have."""
    array = task.read()
    return array[None] if array.ndim < len(task.origin) else array


def _read_frame(task: _Task, columns: list[str] | None = None) -> Any:
    """Dask passes down a selection of columns to a function that has this parameter."""
    return task.read(None if columns is None else list(columns))


def to_dask(configured: Configured, source: _native.Source, threads: int) -> Any:
    require("dask", "dask")
    snapshots = source.snapshots()
    # A Python driver may read what no snapshot pins, so no two of its collections are the same.
    identity = uuid4().hex if configured.driver else repr((snapshots, threads))
    token = blake2b(identity.encode(), digest_size=16).hexdigest()
    job = _Job(token, json.loads(configured.config_json)["driver"], configured.driver, threads)
    tasks: list[_Task] = []
    for snapshot, count in snapshots:
        for index in range(count):
            place = source.partition(len(tasks))
            tasks.append(_Task(job, snapshot, index, place[0] if place else [0]))
    return _array(source, tasks, token) if source.container == "ndarray" else _frame(source, tasks)


def _array(source: _native.Source, tasks: list[_Task], token: str) -> Any:
    import numpy as np

    from ._arrays import dtype_from_json

    array = require("dask.array", "dask")
    # A glob of one file has that file's snapshot, but one more axis.
    name, dtype = f"sourcebook-{len(source.shape)}d-{token}", dtype_from_json(source.dtype or "")
    if not tasks:
        return array.empty(source.shape, dtype=dtype)
    chunks = tuple(map(tuple, json.loads(source.schema())["chunks"]))
    blocks = np.ndindex(*map(len, chunks))
    graph = {(name, *block): (_read_block, task) for block, task in zip(blocks, tasks, strict=True)}
    return array.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def _frame(source: _native.Source, tasks: list[_Task]) -> Any:
    _frames.require_pandas()
    dask, dataframe = require("dask", "dask"), require("dask.dataframe", "dask")
    meta = to_python(source.read((None, (0, 0), None)), [0])
    firsts, rows = [task.origin[0] for task in tasks], source.shape[0]
    has_no_empty_partition = rows is not None and len({*firsts, rows}) == len(tasks) + 1
    divisions = (*firsts, rows - 1) if rows and has_no_empty_partition else None
    # Dask would take every column of objects for text, and decode the bytes in it.
    with dask.config.set({"dataframe.convert-string": False}):
        if not tasks:
            return dataframe.from_pandas(meta)
        return dataframe.from_map(
            _read_frame,
            tasks,
            meta=meta,
            divisions=divisions,
            label="sourcebook",
            enforce_metadata=False,
        )
