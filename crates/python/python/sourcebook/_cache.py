import json
from typing import Any

from . import _native
from ._arguments import Path, file_name
from ._errors import own_errors


class Cache:
    """Downloads, unpacked archives and indexes: the usual cache, or the one in `folder`."""

    @own_errors
    def __init__(self, folder: Path | None = None) -> None:
        self._engine = _native.Cache(None if folder is None else file_name(folder))

    @property
    def folder(self) -> str:
        return str(self._engine.folder)

    def list(self) -> list[dict[str, Any]]:
        """Each entry's `kind`, `location`, `size`, `last_used` and `path`, the latest first."""
        return list(json.loads(self._engine.list()))

    def clear(self) -> int:
        """Removes every entry, and gives the bytes freed."""
        return self._engine.clear()

    def __repr__(self) -> str:
        return f"sourcebook.Cache({self.folder!r})"
