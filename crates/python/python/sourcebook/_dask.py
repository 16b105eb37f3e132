"""Dask collections, whose tasks are pinned to the files and versions that the source opened."""

from __future__ import annotations

import json
from hashlib import blake2b
from typing import Any
from uuid import uuid4

from . import _frames, _hints, _native, _registry
from ._dask_job import Job, open_snapshot
from ._errors import InvalidArgumentError
from ._extras import require
from ._recipe import Configured
from ._source import to_python


class _Task:
    """One partition, pinned to the file and version that it had when the source was opened.

    It is no tuple, since Dask would search a tuple for keys and calls.
    """

    def __init__(self, job: Job, snapshot: str, index: int, origin: list[int]) -> None:
        self.job = job
        self.snapshot = snapshot
        self.index = index
        self.origin = origin

    def __dask_tokenize__(self) -> object:
        return self.job.token, self.snapshot, self.index, self.origin

    def read(self, columns: list[str] | None = None) -> Any:
        source = open_snapshot(self.job, self.snapshot)
        _registry.BUILT_IN.verify_snapshot(self.snapshot)
        if columns is None and self.job.columns is not None:
            columns = list(self.job.columns)
        part = (self.index, None, _hints.with_index(source, columns), self.job.where, None)
        origin = self.origin if self.job.where is None else [0]
        return to_python(source.read(part, None, self.job.threads), origin)


def _read_frame(task: _Task, columns: list[str] | None = None) -> Any:
    """Dask passes down a selection of columns to a function that has this parameter."""
    return task.read(None if columns is None else list(columns))


def _read_whole(task: _Task) -> Any:
    return task.read()


def to_dask(
    configured: Configured,
    source: _native.Source,
    threads: int,
    columns: list[str] | None,
    where: str | None,
    chunks: Any,
) -> Any:
    require("dask", "dask")
    is_table = source.container == "dataframe"
    if is_table and chunks is not None:
        raise InvalidArgumentError("to_dask takes chunks for an array, and this is a table")
    if not is_table and (where is not None or columns is not None):
        raise InvalidArgumentError(
            "to_dask takes columns and where for a table, and this is an array"
        )
    snapshots = source.snapshots()
    # A Python driver may read what no snapshot pins, so no two of its collections are the same.
    identity = uuid4().hex if configured.driver else repr((snapshots, threads, columns, where))
    token = blake2b(identity.encode(), digest_size=16).hexdigest()
    job = Job(
        token,
        json.loads(configured.config_json)["driver"],
        configured.driver,
        threads,
        None if columns is None else tuple(columns),
        where,
    )
    if not is_table:
        from ._dask_blocks import in_blocks

        return in_blocks(source, job, snapshots, chunks)
    tasks: list[_Task] = []
    for snapshot, count in snapshots:
        for index in range(count):
            place = source.partition(len(tasks))
            tasks.append(_Task(job, snapshot, index, place[0] if place else [0]))
    return _frame(source, tasks, (None, (0, 0), columns, where, None))


def _frame(source: _native.Source, tasks: list[_Task], no_rows: _native.Part) -> Any:
    _frames.require_pandas()
    dask = require("dask", "dask")
    dataframe = require("dask.dataframe", "dask")
    # The categories come with the rows.
    meta = dataframe.utils.clear_known_categories(to_python(source.read(no_rows), [0]))
    counts_rows = no_rows[3] is None and not _hints.with_index(source, [])
    firsts = [task.origin[0] for task in tasks]
    rows = source.shape[0]
    has_no_empty_partition = rows is not None and len({*firsts, rows}) == len(tasks) + 1
    divisions = (*firsts, rows - 1) if rows and has_no_empty_partition and counts_rows else None
    # Dask would take every column of objects for text, and decode the bytes in it.
    with dask.config.set({"dataframe.convert-string": False}):
        if not tasks:
            return dataframe.from_pandas(meta)
        return dataframe.from_map(
            # Only a label that is text is also the column's name.
            _read_frame if all(isinstance(label, str) for label in meta.columns) else _read_whole,
            tasks,
            meta=meta,
            divisions=divisions,
            label="sourcebook",
            enforce_metadata=False,
        )
