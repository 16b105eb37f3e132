"""Opened data that another process can open again, exactly as it was.

It pickles as a snapshot. Unpickling opens nothing, since a Dask scheduler unpickles tasks too.
"""

from __future__ import annotations

import json
from functools import lru_cache
from hashlib import blake2b
from typing import Any, Self
from uuid import uuid4

from . import _native, _registry
from ._dask_job import Job, open_snapshot
from ._recipe import Configured


class PinnedDataset:
    """A dataset, with the files and versions that it had when it was opened."""

    def __init__(self, catalog: _native.Catalog | None, snapshot: str = "") -> None:
        self._catalog = catalog
        self._snapshot = snapshot
        self._sources: dict[str, _native.Source] = {}

    @property
    def catalog(self) -> _native.Catalog:
        return self._catalog or self._reopened().catalog

    def read(self, name: str, indices: _native.Indices) -> _native.Array:
        """Some of a variable's stored values."""
        catalog = self._catalog
        if catalog is None:
            return self._reopened().read(name, indices)
        if (source := self._sources.get(name)) is None:
            # No lock: one held during a fork would hang the child, and opening twice is harmless.
            source = self._sources[name] = catalog.open_variable(name)
        return source.read((None, indices, None, None, None), "array")

    def snapshot(self) -> str:
        if not self._snapshot:
            self._snapshot = self.catalog.snapshot()
        return self._snapshot

    def close(self) -> None:
        """Releases the files. A later read opens the same versions again."""
        self.snapshot()
        self._catalog = None
        self._sources = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return PinnedDataset, (None, self.snapshot())

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __dask_tokenize__(self) -> object:
        return _digest(self.snapshot())

    def _reopened(self) -> PinnedDataset:
        return _open_dataset(self._snapshot)


@lru_cache(8)
def _open_dataset(snapshot: str) -> PinnedDataset:
    """Kept open, so that a worker reads the files' headers once for all its tasks."""
    return PinnedDataset(_registry.BUILT_IN.open_dataset_snapshot(snapshot), snapshot)


class PinnedArray:
    """An array source of any driver."""

    def __init__(self, configured: Configured, source: _native.Source) -> None:
        self._source: _native.Source | None = source
        self._snapshot = source.snapshot()
        # A Python driver may read what no snapshot pins, so no two of its arrays are the same.
        token = uuid4().hex if configured.driver else _digest(self._snapshot)
        driver_name = json.loads(configured.config_json)["driver"]
        self._job = Job(token, driver_name, configured.driver, 0, None, None)

    def read(self, name: str, indices: _native.Indices) -> _native.Array:
        source = self._source or open_snapshot(self._job, self._snapshot)
        return source.read((None, indices, None, None, None), "array")

    def close(self) -> None:
        self._source = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_source": None}

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __dask_tokenize__(self) -> object:
        return self._job.token


def _digest(snapshot: str) -> str:
    return blake2b(snapshot.encode(), digest_size=16).hexdigest()
