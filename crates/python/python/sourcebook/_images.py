"""What a source offers if it is an image archive."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, Unpack

from . import _native
from ._arguments import Path, file_name, integer, position, whole_number
from ._errors import InvalidArgumentError, UnknownAttributeError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .vision import Batches, Dataset, TransformOptions


class ImageMethods:
    _targets: tuple[_native.Source, NDArray[np.int64]] | None = None

    if TYPE_CHECKING:

        @property
        def _engine(self) -> _native.Source: ...
        def __getitem__(self, key: Any) -> Any: ...

    @property
    def classes(self) -> list[str]:
        """An image archive's class names, in the order of their labels."""
        return self._samples().classes()

    @property
    def targets(self) -> NDArray[np.int64]:
        """The label of every sample in an image archive, read-only. No image is read."""
        from ._arrays import to_numpy

        engine = self._samples()
        if self._targets is None or self._targets[0] is not engine:
            self._targets = engine, to_numpy(engine.labels())
            self._targets[1].flags.writeable = False
        return self._targets[1]

    def batches(
        self,
        batch_size: SupportsIndex,
        *,
        shuffle: bool = False,
        seed: SupportsIndex = 0,
        epoch: SupportsIndex = 0,
        rank: SupportsIndex = 0,
        world_size: SupportsIndex = 1,
        start_batch: SupportsIndex = 0,
        drop_last: bool = False,
        on_error: Literal["raise", "skip"] | None = None,
        prefetch: SupportsIndex | None = None,
        threads: SupportsIndex | None = None,
        **transform: Unpack[TransformOptions],
    ) -> Batches:
        """Yields `(pixels, labels)` for one epoch of an image archive, decoded on all cores.

        Other keywords, such as `resize`, `crop`, `train` and `normalize`, are those of
        `sourcebook.vision.Transform`. The order and the random crops depend on `seed` and `epoch`
        alone. Ranks get equal, disjoint shares, and the last `len % world_size` samples of the
        order go to none. `start_batch` resumes an epoch without reading what it skips.
        """
        from .vision import Batches, Transform

        if on_error not in ("raise", "skip", None):
            raise InvalidArgumentError(f"on_error must be 'raise' or 'skip', not {on_error!r}")
        options = {
            "batch_size": whole_number(batch_size, "batch_size", least=1),
            "shuffle": bool(shuffle),
            "seed": integer(seed, "seed") % 2**64,
            "epoch": whole_number(epoch, "epoch"),
            "rank": whole_number(rank, "rank"),
            "world_size": whole_number(world_size, "world_size", least=1),
            "start_batch": whole_number(start_batch, "start_batch"),
            "drop_last": bool(drop_last),
            "skip_broken": on_error and on_error == "skip",
            "prefetch": None if prefetch is None else whole_number(prefetch, "prefetch"),
            "threads": 0 if threads is None else whole_number(threads, "threads", least=1),
        }
        return Batches(_native.Batches(self._samples(), Transform(**transform)._options, options))

    def with_transform(self, transform: Callable[[bytes], Any]) -> Dataset:
        """A map-style dataset, as PyTorch takes it, of `(transform(encoded bytes), label)`."""
        from .vision import Dataset

        return Dataset(self, transform)

    def write_index(self, path: Path) -> None:
        """Writes an image archive's portable index, which the `index` argument loads."""
        self._samples().write_index(file_name(path))

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[Any]:
        """A `DataLoader` asks for a batch through this, so that its requests run together."""
        engine = self._engine
        if not engine.is_sample_archive:
            return [self[index] for index in indices]
        count = engine.shape[0] or 0
        return engine.samples([position(index, count, "sample") for index in indices])

    def _samples(self) -> _native.Source:
        if not self._engine.has_samples:
            raise UnknownAttributeError(
                "only an image archive has classes, targets and batches, "
                "and only without the argument `where`"
            )
        return self._engine
