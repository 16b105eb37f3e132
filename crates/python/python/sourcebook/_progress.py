"""Shows the engine's progress and notices. The native module calls this."""

import sys
import time

from ._errors import StorageWarning, warn_caller

_DELAY = 0.5
_since: float | None = None
_width = 0


def draw(text: str) -> None:
    """One line that rewrites itself, at a terminal or in a notebook, once the work has lasted."""
    global _since, _width
    _since = _since or time.monotonic()
    is_watched = sys.stderr is not None and ("ipykernel" in sys.modules or sys.stderr.isatty())
    if is_watched and time.monotonic() - _since >= _DELAY:
        _width = max(_width, len(text))
        print(f"\r{text:{_width}}", end="", file=sys.stderr, flush=True)


def erase() -> None:
    global _since, _width
    if _width:
        print(f"\r{'':{_width}}\r", end="", file=sys.stderr, flush=True)
    _since = None
    _width = 0


def warn(notices: list[str]) -> None:
    for text in notices:
        warn_caller(text, StorageWarning)
