"""What is asked of PyTorch, and only if the user has imported it."""

import os
import sys
from contextlib import suppress
from typing import Any

# The seeds that PyTorch picks for itself and for its workers are far larger.
_MAX_CHOSEN_SEED = 2**32


def _torch() -> Any:
    return sys.modules.get("torch") if "torch.utils.data" in sys.modules else None


def num_workers() -> int:
    """How many workers the `DataLoader` has that this process works for, or else 0."""
    worker = (torch := _torch()) and torch.utils.data.get_worker_info()
    return int(worker.num_workers) if worker else 0


def is_seeded() -> bool:
    """Whether the user has seeded PyTorch's generator."""
    return bool((torch := _torch()) and torch.initial_seed() < _MAX_CHOSEN_SEED)


def draw() -> int:
    """A number from PyTorch's generator."""
    return int(_torch().randint(2**63 - 1, (), device="cpu"))


class SharedEpoch:
    """The latest `set_epoch`, where workers that outlive an epoch can see it."""

    def __init__(self) -> None:
        self._cell: Any = None
        self._owner = 0
        self.set(-1)

    def set(self, epoch: int) -> None:
        # A process that inherits the cell, such as a forked rank, must not write to its parent's.
        if self._owner != os.getpid() and (torch := _torch()):
            self._owner = os.getpid()
            self._cell = torch.zeros((), dtype=torch.int64, device="cpu")
            # Without shared memory, there can be no workers either.
            with suppress(RuntimeError):
                self._cell.share_memory_()
        if self._cell is not None:
            self._cell.numpy()[()] = epoch

    def get(self) -> int | None:
        epoch = -1 if self._cell is None else int(self._cell)
        return None if epoch < 0 else epoch
