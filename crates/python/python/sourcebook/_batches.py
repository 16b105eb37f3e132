"""The result of `Source.batches`."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol, Self, SupportsIndex

from . import _native, _torch
from ._arguments import position, whole_number
from ._errors import ChangedError, own_errors_in_methods
from ._extras import require

if TYPE_CHECKING:
    from .device import Device

_USED_UP = "an earlier loop took all these batches; call set_epoch to go through them again"


class Opener(Protocol):
    """A source, which opens itself when it is used."""

    @property
    def _engine(self) -> _native.Source: ...


@own_errors_in_methods
class Batches:
    """The batches of a source: an iterator over one epoch, and a loader for many.

    At first it is an iterator. A loop goes on from where the last one stopped, and `len` counts
    what is left. Once `set_epoch` has been called, each loop starts from the beginning. Indexing
    gives a batch by its number, which is how PyTorch's `DataLoader(batches, batch_size=None)`
    reads it. Dropping it ends its threads.
    """

    def __init__(
        self, source: Opener, options: dict[str, Any], epoch: int, start_batch: int, threads: int
    ) -> None:
        self._source = source
        self._options = options
        self._threads = threads
        self._epoch = epoch
        self._start_batches = {epoch: start_batch}
        self._num_rows = source._engine.shape[0]
        self._shared_epoch = _torch.SharedEpoch()
        self._is_loader = False
        """Whether `set_epoch` has been called."""
        self._loader: tuple[_native.Source, _native.Loader] | None = None
        self._own: Pass | None = None
        """The pass that `next` takes from."""
        self._latest: Pass | None = None
        """The pass that was last used, in any way."""
        self._indexed: Pass | None = None
        self._resume_at = start_batch
        """Where its own pass starts, if it has none yet."""
        self._pass()

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """Chooses the order and the crops of later loops, and makes each start from the beginning.

        `start_batch` applies only to the epoch that `batches` was given.
        """
        self._go_to(whole_number(epoch, "epoch"))
        self._shared_epoch.set(self._epoch)

    def __iter__(self) -> Iterator[Any]:
        if self._is_loader:
            self._rewind()
        own = self._latest = self._pass()
        if own.was_one_loop:
            warnings.warn(_USED_UP, stacklevel=2)
        own.note_loop()
        return own if self._is_loader else self

    def __next__(self) -> Any:
        self._latest = self._pass()
        return next(self._latest)

    def __len__(self) -> int:
        """How many batches a loop would give."""
        return len(self._numbers())

    def __getitem__(self, index: SupportsIndex) -> Any:
        """One of the batches that a loop would give. Indices at even steps are read ahead."""
        workers = _torch.num_workers()
        epoch = self._shared_epoch.get() if workers else None
        if epoch is not None and (epoch != self._epoch or not self._is_loader):
            self._go_to(epoch)
        numbers = self._numbers()
        number = numbers[position(index, len(numbers), "batch")]
        known = self._indexed
        if known is None or known.next_batch != number:
            # A DataLoader deals the indices out to its workers in turn.
            step = max(workers, 1)
            threads = self._threads or max(_native.threads() // step, 1)
            if known is not None and known.last_batch < number:
                step = number - known.last_batch
            known = self._indexed = self._start(number, step, threads)
        self._latest = known
        return next(known)

    @property
    def rows(self) -> list[int]:
        """The row in the source of each sample in the latest batch."""
        return (self._latest or self._pass()).rows

    @property
    def next_batch(self) -> int:
        """The `start_batch` that resumes here."""
        return (self._latest or self._pass()).next_batch

    @property
    def skipped(self) -> int:
        """How many broken samples were left out of this epoch's batches so far."""
        return (self._latest or self._pass()).skipped

    def to_device(self, device: Device | None = None) -> Iterator[Any]:
        """Streams the batches into OpenCL memory.

        The stream reads one ahead, so `rows` and `next_batch` are then a batch further on.
        """
        from .device import to_device

        return to_device(self, device)

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker opens the source anew."""
        dropped = dict.fromkeys(["_loader", "_own", "_latest", "_indexed"])
        return {**vars(self), **dropped, "_resume_at": self._numbers().start}

    def _go_to(self, epoch: int) -> None:
        self._epoch = epoch
        self._is_loader = True
        self._indexed = None
        self._rewind()

    def _rewind(self) -> None:
        self._resume_at = self._start_batches.get(self._epoch, 0)
        self._own = None
        self._latest = None

    def _pass(self) -> Pass:
        if self._own is None:
            self._own = self._start(self._resume_at, 1, self._threads)
        return self._own

    def _numbers(self) -> range:
        """The batches that a loop would give."""
        own = self._pass()
        first = self._start_batches.get(self._epoch, 0) if self._is_loader else own.next_batch
        return range(first, own.next_batch + len(own))

    def _start(self, batch: int, step: int, threads: int) -> Pass:
        engine = self._source._engine
        if self._loader is None or self._loader[0] is not engine:
            if engine.shape[0] != self._num_rows:
                raise ChangedError("the number of rows has changed since the batches were made")
            self._loader = engine, _native.Loader(engine, self._options)
        return Pass(self._loader[1].batches(self._epoch, batch, step, threads))


class Pass:
    """An iterator that goes through an epoch once."""

    def __init__(self, engine: _native.Batches) -> None:
        self._engine = engine
        self._first_batch = self.next_batch
        self._is_one_loop = False
        self._has_ended = False
        self.last_batch = self._first_batch
        self.rows: list[int] = []

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        self.last_batch = self.next_batch
        if (batch := self._engine.next()) is None:
            self._has_ended = True
            raise StopIteration
        contents, self.rows = batch
        return _to_python(contents)

    def __len__(self) -> int:
        return self._engine.progress()[1]

    def __bool__(self) -> bool:
        return True

    @property
    def next_batch(self) -> int:
        return self._engine.progress()[0]

    @property
    def skipped(self) -> int:
        return self._engine.progress()[2]

    def note_loop(self) -> None:
        self._is_one_loop = self.next_batch == self._first_batch and len(self) > 0

    @property
    def was_one_loop(self) -> bool:
        """Whether one loop took it all. Code that takes it in parts expects it to run out."""
        return self._is_one_loop and self._has_ended


def _to_python(contents: Any) -> Any:
    from ._arrays import to_numpy

    def column(is_json: bool, cells: Any) -> Any:
        if isinstance(cells, _native.Array):
            return to_numpy(cells)
        if isinstance(cells, _native.Table):
            return require("pyarrow", "arrow").table(cells).column(0).to_pylist()
        if is_json:
            return list(map(json.loads, cells))
        return [to_numpy(cell) if isinstance(cell, _native.Array) else cell for cell in cells]

    if isinstance(contents, list):
        return {name: column(is_json, cells) for name, is_json, cells in contents}
    return tuple(map(to_numpy, contents)) if isinstance(contents, tuple) else to_numpy(contents)
