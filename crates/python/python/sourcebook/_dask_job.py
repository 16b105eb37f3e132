"""What the tasks of one Dask collection share, and how a worker opens their files."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from . import _native, _registry
from ._driver import Driver


class Job(NamedTuple):
    token: str
    driver_name: str
    driver: type[Driver] | None
    threads: int
    columns: tuple[str, ...] | None
    where: str | None


@lru_cache(8)
def open_snapshot(job: Job, snapshot: str) -> _native.Source:
    """Kept open, since the next task likely reads the same file."""
    return _registry.for_driver(job.driver_name, job.driver).open_snapshot(snapshot)
