"""A Dask array whose slices read only what they need.

Dask's own slice of an array computes whole blocks and then takes a part of each. Here a slice is a
new array with read tasks of its own, so the engine sees exactly the positions that are wanted.
"""

from __future__ import annotations

import json
import operator
from bisect import bisect_right
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native, _registry
from ._arrays import dtype_from_json, to_numpy
from ._dask_job import Job, open_snapshot
from ._errors import InvalidArgumentError
from ._extras import require
from ._indexing import to_indices

dask = require("dask", "dask")
da = require("dask.array", "dask")

Positions: TypeAlias = int | range | NDArray[np.int64]
"""What is taken on one axis of the source. An integer drops the axis."""
Chunks: TypeAlias = tuple[tuple[int, ...], ...]


class _Box:
    """Some positions of a snapshot. It is no tuple, since Dask would search a tuple for keys."""

    def __init__(self, job: Job, checked: list[str], axes: tuple[Positions, ...]) -> None:
        """`checked` are the snapshots of the files that hold the positions."""
        self.job = job
        self.checked = checked
        self.axes = axes

    def __dask_tokenize__(self) -> object:
        return self.job.token, self.checked, dask.base.tokenize(self.axes)


def _read(box: _Box, whole: str | None = None) -> NDArray[Any]:
    """Reads a box of the whole source, or else of the one file that it names."""
    source = open_snapshot(box.job, whole or box.checked[0])
    for snapshot in box.checked:
        _registry.BUILT_IN.verify_snapshot(snapshot)
    key = tuple(_as_slice(axis) if isinstance(axis, range) else axis for axis in box.axes)
    # One file of a stack lacks the first axis.
    is_layer = len(source.shape) < len(key)
    part = (None, to_indices(list(key[is_layer:])), None, None, None)
    values = to_numpy(source.read(part, "array", box.job.threads))
    if not is_layer or isinstance(rows := box.axes[0], int):
        return values
    return values[None] if len(rows) == 1 else values[None].repeat(len(rows), 0)


class _Files(NamedTuple):
    """The snapshot of the whole source, and the first row and the snapshot of each of its files."""

    job: Job
    whole: str
    first_rows: list[int]
    snapshots: list[str]

    def task(self, axes: tuple[Positions, ...], whole_key: str) -> tuple[Any, ...]:
        """A block that lies in one file opens only that file."""
        rows = axes[0] if axes else 0
        ends = np.ravel([*rows[:1], *rows[-1:]] if isinstance(rows, range) else rows).tolist()
        first = bisect_right(self.first_rows, min(ends, default=0)) - 1
        touched = self.snapshots[first : bisect_right(self.first_rows, max(ends, default=0))]
        if len(touched) > 1:
            return _read, _Box(self.job, touched, axes), whole_key
        shifted = (_shifted(rows, self.first_rows[first]), *axes[1:]) if axes else ()
        return _read, _Box(self.job, touched, shifted)


def _shifted(positions: Positions, origin: int) -> Positions:
    if isinstance(positions, range):
        return range(positions.start - origin, positions.stop - origin, positions.step)
    return positions - origin


class BlockArray(da.Array):  # type: ignore[misc, name-defined]
    """What `Source.to_dask` gives. Only its slices are of this class too."""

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
) -> Any:
    """`snapshots` are the source's, each with its number of partitions."""
    dtype = dtype_from_json(source.dtype or "")
    shape = tuple(length or 0 for length in source.shape)
    if not source.npartitions:
        return da.empty(shape, dtype=dtype)
    files = _Files(job, source.snapshot(), [], [])
    partition = 0
    for snapshot, count in snapshots:
        if count:
            place = source.partition(partition)
            files.first_rows.append(place[0][0] if place and place[0] else 0)
            files.snapshots.append(snapshot)
        partition += count
    if chunks is None:
        lengths = tuple(map(tuple, json.loads(source.schema())["chunks"]))
    else:
        lengths = _block_lengths(chunks, shape, dtype, source.stored_chunks, files.first_rows)
    return _reading(files, [range(length) for length in shape], lengths, dtype)


def _reading(files: _Files, axes: list[Positions], chunks: Chunks, dtype: Any) -> BlockArray:
    """The array of these positions, with one task that reads each block."""
    kept_lengths = iter(chunks)
    pieces = [[axis] if isinstance(axis, int) else _cut(axis, next(kept_lengths)) for axis in axes]
    whole_key = "snapshot-" + dask.base.tokenize(files.job.token, files.whole)
    name = "sourcebook-" + dask.base.tokenize(whole_key, axes, chunks)
    graph: dict[Any, Any] = {}
    for number, box in zip(np.ndindex(*map(len, chunks)), product(*pieces), strict=True):
        graph[name, *number] = files.task(box, whole_key)
    if any(len(task) > 2 for task in graph.values()):
        graph[whole_key] = files.whole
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
