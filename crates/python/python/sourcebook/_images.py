"""What a source offers if it is an image archive."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, SupportsIndex

from . import _native
from ._arguments import Path, file_name, position
from ._errors import UnknownAttributeError, own_errors_in_methods

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .vision import Dataset


@own_errors_in_methods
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
                "only an image archive has classes, targets and samples, "
                "and only without the argument `where`"
            )
        return self._engine
