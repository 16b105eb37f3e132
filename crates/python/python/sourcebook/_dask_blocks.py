"""A Dask array that is cut along every axis, and whose slices read only what they need.

Dask's own slice of an array computes whole blocks and then takes a part of each. Here a slice is a
new array with read tasks of its own, so the engine sees exactly the positions that are wanted.
"""

from __future__ import annotations

import operator
from bisect import bisect_right
from itertools import accumulate, pairwise, product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native, _registry
from ._arrays import dtype_from_json
from ._dask_job import Job, open_snapshot
from ._errors import InvalidArgumentError
from ._extras import require
from ._indexing import ArrayIndexer

dask = require("dask", "dask")
da = require("dask.array", "dask")

Positions: TypeAlias = int | range | NDArray[np.int64]
"""What is taken on one axis of the source. An integer drops the axis."""
Chunks: TypeAlias = tuple[tuple[int, ...], ...]


class _Files:
    """The whole source, since a block may cross files."""

    def __init__(self, job: Job, whole: str, parts: list[tuple[int, str]]) -> None:
        """`parts` has the first row and the snapshot of each file."""
        self.job = job
        self.whole = whole
        self.first_rows = [row for row, _ in parts]
        self.snapshots = [snapshot for _, snapshot in parts]

    def __dask_tokenize__(self) -> object:
        return self.job.token, self.whole

    def read(self, box: _Box) -> NDArray[Any]:
        source = open_snapshot(self.job, self.whole)
        for snapshot in self._holding(box.axes[0] if box.axes else 0):
            _registry.BUILT_IN.verify_snapshot(snapshot)
        key = tuple(_as_slice(axis) if isinstance(axis, range) else axis for axis in box.axes)
        values = ArrayIndexer(source, self.job.threads).read_outer(key)
        return np.asarray(values, dtype_from_json(source.dtype or ""))

    def _holding(self, rows: Positions) -> list[str]:
        """The snapshots of the files from the lowest of these rows to the highest."""
        ends = np.ravel([*rows[:1], *rows[-1:]] if isinstance(rows, range) else rows)
        if not ends.size:
            return []
        first = bisect_right(self.first_rows, ends.min()) - 1
        return self.snapshots[first : bisect_right(self.first_rows, ends.max())]


class _Box:
    """The positions of one block. It is no tuple, since Dask would search a tuple for keys."""

    def __init__(self, axes: tuple[Positions, ...]) -> None:
        self.axes = axes

    def __dask_tokenize__(self) -> object:
        return dask.base.tokenize(self.axes)


class BlockArray(da.Array):  # type: ignore[misc, name-defined]
    """What `Source.to_dask(chunks=…)` gives. Only its slices are of this class too."""

    _files: _Files
    _axes: list[Positions]
    _read_name: str
    """The name that it has while its graph only reads. Assigning to the array changes both."""

    def __getitem__(self, key: Any) -> Any:
        # Dask checks the key, and decides the shape of the result's blocks.
        plain = super().__getitem__(key)
        if plain is self or self.name != self._read_name:
            return plain
        axes = _narrowed(self._axes, key, self.shape)
        if axes is None:
            return plain
        return _reading(self._files, axes, plain.chunks, self.dtype)


def in_blocks(
    source: _native.Source, job: Job, snapshots: list[tuple[str, int]], chunks: Any
) -> BlockArray:
    """`snapshots` are the source's, each with its number of partitions."""
    parts = []
    partition = 0
    for snapshot, count in snapshots:
        if count:
            place = source.partition(partition)
            parts.append((place[0][0] if place and place[0] else 0, snapshot))
        partition += count
    files = _Files(job, source.snapshot(), parts)
    dtype = dtype_from_json(source.dtype or "")
    shape = tuple(length or 0 for length in source.shape)
    lengths = _block_lengths(chunks, shape, dtype, source.stored_chunks, files.first_rows)
    return _reading(files, [range(length) for length in shape], lengths, dtype)


def _reading(files: _Files, axes: list[Positions], chunks: Chunks, dtype: Any) -> BlockArray:
    """The array of these positions, with one task that reads each block."""
    kept_lengths = iter(chunks)
    pieces = [[axis] if isinstance(axis, int) else _cut(axis, next(kept_lengths)) for axis in axes]
    files_key = "files-" + dask.base.tokenize(files)
    name = "sourcebook-" + dask.base.tokenize(files, axes, chunks)
    graph: dict[Any, Any] = {files_key: files}
    for number, box in zip(np.ndindex(*map(len, chunks)), product(*pieces), strict=True):
        graph[name, *number] = (_Files.read, files_key, _Box(box))
    array = BlockArray(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))
    array._files = files
    array._axes = axes
    array._read_name = name
    return array


def _cut(positions: range | NDArray[np.int64], lengths: tuple[int, ...]) -> list[Positions]:
    return [positions[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def _narrowed(axes: list[Positions], key: Any, shape: tuple[int, ...]) -> list[Positions] | None:
    """The positions that a key leaves, or `None` if it has a field, a new axis or a Dask array."""
    parts = key if isinstance(key, tuple) else (key,)
    if any(part is None or dask.is_dask_collection(part) or _names_fields(part) for part in parts):
        return None
    indices = iter(da.slicing.normalize_index(parts, shape))
    return [axis if isinstance(axis, int) else _pick(axis, next(indices)) for axis in axes]


def _names_fields(part: Any) -> bool:
    first = part[0] if isinstance(part, list) and part else part
    return isinstance(first, str)


def _pick(positions: range | NDArray[np.int64], index: Any) -> Positions:
    if isinstance(index, slice):
        return positions[index]
    if not np.ndim(index):
        return int(positions[operator.index(index)])
    listed = np.asarray(index, np.int64)
    if isinstance(positions, range):
        return positions.start + listed * positions.step
    return positions[listed]


def _as_slice(positions: range) -> slice:
    if not positions:
        return slice(0)
    return slice(positions.start, positions.stop if positions.stop >= 0 else None, positions.step)


def _block_lengths(
    chunks: Any, shape: tuple[int, ...], dtype: Any, stored: list[int] | None, first_rows: list[int]
) -> Chunks:
    """Dask's form of `chunks`. Automatic blocks are whole stored chunks, or else whole rows."""
    units = stored or [1, *shape[1:]][: len(shape)]
    units = [max(1, min(unit, length)) for unit, length in zip(units, shape, strict=True)]
    try:
        lengths: Chunks = da.core.normalize_chunks(
            chunks, shape, dtype=dtype, previous_chunks=tuple(units)
        )
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise InvalidArgumentError(f"chunks={chunks!r} does not fit {shape}: {error}") from None
    if not (stored and isinstance(chunks, str) and all(shape)):
        return lengths
    # Dask cuts a chunk that is over its limit, and does not know that each file has its own grid.
    starts = [first_rows] + [[0]] * (len(shape) - 1)
    return tuple(map(_in_whole_chunks, map(max, lengths), units, starts, shape))


def _in_whole_chunks(wanted: int, unit: int, starts: list[int], length: int) -> tuple[int, ...]:
    """Blocks of up to `wanted` positions, or of one chunk. A grid begins at each of `starts`."""
    borders = [0]
    while (start := borders[-1]) < length:
        end = start + wanted
        if end < length:
            end -= (end - starts[bisect_right(starts, end) - 1]) % unit
        if end <= start:
            end = min([start + unit, *starts[bisect_right(starts, start) :][:1]])
        borders.append(min(end, length))
    return tuple(end - start for start, end in pairwise(borders))
