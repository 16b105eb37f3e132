"""`Source.batches`, and the checks of its arguments."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, Unpack

from . import _native
from ._arguments import Columns, column_names, condition, integer, row_range, whole_number
from ._batches import Batches
from ._errors import (
    InvalidArgumentError,
    UnknownAttributeError,
    own_errors_in_methods,
)

if TYPE_CHECKING:
    from .vision import TransformOptions


@own_errors_in_methods
class BatchMethods:
    if TYPE_CHECKING:

        @property
        def _engine(self) -> _native.Source: ...

    def batches(
        self,
        batch_size: SupportsIndex,
        *,
        columns: Columns = None,
        images: Columns = None,
        masks: Columns = None,
        rows: slice | Iterable[SupportsIndex] | None = None,
        where: str | None = None,
        shuffle: bool = False,
        window: SupportsIndex | None = None,
        seed: SupportsIndex = 0,
        epoch: SupportsIndex = 0,
        rank: SupportsIndex = 0,
        world_size: SupportsIndex = 1,
        even: bool = True,
        start_batch: SupportsIndex = 0,
        drop_last: bool = False,
        on_error: Literal["raise", "skip"] | None = None,
        prefetch: SupportsIndex | None = None,
        threads: SupportsIndex | None = None,
        **transform: Unpack[TransformOptions],
    ) -> Batches:
        """Batches for training, which are read ahead on all cores.

        An array gives arrays, and a table gives dicts of its `columns`. A source of images gives
        `(pixels, labels)`, or with `columns` a dict in which `images` and `masks` are decoded.
        Other keywords, such as `crop` and `train`, are those of `sourcebook.vision.Transform`.

        `rows` (a slice, a mask, or indices in a sampler's order) and `where` choose a subset. The
        order and the random crops depend on `seed` and `epoch`. A source that is stored in blocks
        is shuffled by blocks, and within a `window` of rows. Ranks get equal, disjoint shares,
        which leave `len % world_size` rows out unless `even` is false. `start_batch` resumes an
        epoch without reading what it skips.
        """
        from .vision import Transform

        shape = self._engine.shape
        if not shape or shape[0] is None:
            raise UnknownAttributeError(_NO_LENGTH)
        if on_error not in ("raise", "skip", None):
            raise InvalidArgumentError(f"on_error must be 'raise' or 'skip', not {on_error!r}")
        options = {
            "batch_size": whole_number(batch_size, "batch_size", least=1),
            "columns": column_names(columns),
            "images": column_names(images),
            "masks": column_names(masks),
            **_subset(rows, shape[0]),
            "condition": condition(where),
            "shuffle": bool(shuffle),
            "window": None if window is None else whole_number(window, "window", least=1),
            "seed": integer(seed, "seed") % 2**64,
            "rank": whole_number(rank, "rank"),
            "world_size": whole_number(world_size, "world_size", least=1),
            "even": bool(even),
            "drop_last": bool(drop_last),
            "skip_broken": on_error and on_error == "skip",
            "prefetch": None if prefetch is None else whole_number(prefetch, "prefetch"),
            "transform": Transform(**transform)._options if transform else None,
        }
        return Batches(
            self,
            options,
            whole_number(epoch, "epoch"),
            whole_number(start_batch, "start_batch"),
            0 if threads is None else whole_number(threads, "threads", least=1),
        )


_NO_LENGTH = (
    "only a source that knows its number of rows has batches. Export a CSV file to Parquet first, "
    "and give `where` to batches and not to the source"
)


def _subset(rows: Any, count: int) -> dict[str, Any]:
    import numpy as np

    from ._indexing import row_positions

    if rows is None:
        return {"range": None, "rows": None}
    if isinstance(rows, slice):
        taken = row_range(rows, count)
        if taken.step == 1:
            return {"range": (taken.start, taken.start + len(taken)), "rows": None}
        rows = np.arange(taken.start, taken.stop, taken.step)
    elif hasattr(rows, "__array__"):
        rows = np.asarray(rows)
    elif isinstance(rows, Iterable) and not isinstance(rows, str | bytes):
        # A sampler can only be iterated.
        rows = list(rows)
    return {"range": None, "rows": row_positions(rows, count).astype(np.uint64).tobytes()}
