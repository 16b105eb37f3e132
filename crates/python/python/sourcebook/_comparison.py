from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import SupportsIndex

from . import _native
from ._arguments import Columns, Path, integer
from ._errors import (
    InvalidArgumentError,
    WrongTypeError,
    own_errors,
)
from ._plot import Figure, draw
from ._source import Source


@own_errors
def plot(
    sources: Source | Iterable[Source] | Mapping[str, Source],
    path: Path | None = None,
    rows: slice | None = None,
    columns: Columns = None,
    where: str | None = None,
    *,
    x: str | None = None,
    by: str | None = None,
    smooth: SupportsIndex | None = None,
    log: bool = False,
    overlay: bool = False,
    title: str | None = None,
    size: tuple[int, int] | None = None,
) -> Figure:
    """Compares the curves of several sources, and saves the figure if there is a `path`.

    Columns of the same name share a panel. The keys of a mapping name the sources in the legend.
    The other arguments are those of `Source.plot`, and apply to each source.
    """
    labels = [str(label) for label in sources] if isinstance(sources, Mapping) else None
    first, *others = _as_list(sources)
    options = {
        "others": [other._engine for other in others],
        "labels": labels,
        "slice": None if rows is None else _as_slice(rows),
        "x": x,
        "by": by,
        "smooth": smooth,
        "log": bool(log),
        "overlay": bool(overlay),
        "title": title,
        "size": size,
        "heat_map": False,
        "images": None,
    }
    return draw(first._engine, first._part(None, None, columns, where), path, options)


def _as_list(sources: Source | Iterable[Source] | Mapping[str, Source]) -> list[Source]:
    if isinstance(sources, Source):
        return [sources]
    given = sources.values() if isinstance(sources, Mapping) else sources
    found = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(source, Source) for source in found):
        raise WrongTypeError("sources must be a list or a dict of sources")
    if not found:
        raise InvalidArgumentError("there is no source to plot")
    return found


def _as_slice(rows: slice) -> _native.ParsedSlice:
    """A slice that the engine resolves against the length of each source."""
    if not isinstance(rows, slice):
        raise WrongTypeError(f"rows must be a slice, not {type(rows).__name__}")
    bounds = (rows.start, rows.stop, rows.step)
    parts = ("" if bound is None else str(integer(bound, "a slice's bound")) for bound in bounds)
    return _native.ParsedSlice(":".join(parts))
