from . import _native
from ._arguments import whole_number


def threads() -> int:
    """How many threads a read uses."""
    return _native.threads()


def set_threads(count: int | None) -> None:
    """Sets how many threads a read uses in this process.

    `None` restores the default: the variable `SOURCEBOOK_THREADS`, or else one for each core.
    """
    _native.set_threads(0 if count is None else whole_number(count, "count", least=1))
