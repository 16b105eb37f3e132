"""Where a `Transform` gets a seed if it is given none."""

import os
import random
from typing import Any

from . import _torch

_STATE_BITS = 624 * 32
"""After so many bits, the Mersenne Twister replaces all the words of its state."""
_MAX_STATES = 1000


class _SeedingWatch:
    """Tells whether `random` has been seeded since this was made.

    Python does not record that. But unless it has, its state follows from the one that it had then.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._unseeded: tuple[Any, ...] | None = random.getstate()

    def is_seeded(self) -> bool:
        if (unseeded := self._unseeded) is None:
            return True
        words = _words(random.getstate())
        replica = random.Random(0)
        replica.setstate(unseeded)
        for _ in range(_MAX_STATES):
            if _words(state := replica.getstate()) == words:
                self._unseeded = state
                return False
            replica.getrandbits(_STATE_BITS)
        self._unseeded = None
        return True


def _words(state: tuple[Any, ...]) -> tuple[int, ...]:
    """The generator's state without its position in it."""
    return tuple(state[1][:-1])


_WATCH = _SeedingWatch()
# Python gives a forked child a new state.
os.register_at_fork(after_in_child=_WATCH.reset)


def draw_seed() -> int:
    """It comes from `random`, unless only PyTorch is seeded. PyTorch seeds `random` in a worker."""
    if _torch.is_seeded() and not _WATCH.is_seeded():
        return _torch.draw()
    return random.getrandbits(64)
