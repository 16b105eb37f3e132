"""File systems that the caller hands in."""

from collections.abc import Mapping
from typing import Any

from . import _registry
from ._errors import WrongTypeError

_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")


def register_store(url: str, filesystem: Any, root: str | None = None) -> None:
    """Serves the URLs of one scheme and bucket, such as `sftp://lab`, from an fsspec file system.

    A URL's path is looked for below `root`, which is the bucket's name unless it is given. This
    holds for the sources and catalogs that this process opens from now on.
    """
    if not isinstance(url, str) or not hasattr(filesystem, "cat_file"):
        raise WrongTypeError("register_store takes a URL and an fsspec file system")
    root = url.partition("://")[2] if root is None else root
    name = f"{getattr(filesystem, '_fs_token', type(filesystem).__name__)} {root}"
    adapter = _Adapter(filesystem, str(root).rstrip("/") + "/")
    _registry.BUILT_IN = _registry.BUILT_IN.with_store(url, name, adapter)


class _Adapter:
    def __init__(self, filesystem: Any, root: str) -> None:
        self._filesystem = filesystem
        self._root = root

    def read(self, key: str, start: int, end: int) -> tuple[bytes, int, str]:
        path = self._root + key
        info = self._filesystem.info(path)
        if info["type"] == "directory":
            raise FileNotFoundError(path)
        end = min(end, info["size"])
        data = bytes(self._filesystem.cat_file(path, start, end)) if start < end else b""
        # Asked again, so that a change during the read is noticed.
        after = _version(self._filesystem.info(path))
        return data, info["size"], after if after == _version(info) else f"changing to {after}"

    def list(self, folder: str, deep: bool) -> list[tuple[str, int | None, str]]:
        path = self._root + folder
        try:
            found = (
                self._filesystem.find(path, detail=True).values()
                if deep
                else self._filesystem.ls(path, detail=True)
            )
        except FileNotFoundError:
            return []
        top = self._filesystem._strip_protocol(self._root).rstrip("/") + "/"
        return [
            (
                info["name"].removeprefix(top).strip("/"),
                None if info["type"] == "directory" else info["size"],
                _version(info),
            )
            for info in found
        ]


def _version(info: Mapping[str, Any]) -> str:
    value = next((info[key] for key in _VERSION_KEYS if info.get(key) is not None), "")
    return f"{info['size']} {value.timestamp() if hasattr(value, 'timestamp') else value}"
