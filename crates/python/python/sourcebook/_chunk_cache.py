"""The process's cache of decoded chunks."""

from . import _native
from ._arguments import whole_number


def set_chunk_cache_size(size: int | None) -> None:
    """Sets how many bytes of decoded chunks this process may keep. Zero turns the cache off.

    `None` restores the default: the variable `SOURCEBOOK_CHUNK_CACHE_SIZE`, or else 256 MiB.
    """
    _native.set_chunk_cache_size(None if size is None else whole_number(size, "size"))


def chunk_cache_stats() -> dict[str, int]:
    """The cache's `size` and `used` bytes, its `hits`, and the chunks of arrays `decoded`."""
    names = ("size", "used", "hits", "decoded")
    return dict(zip(names, _native.chunk_cache_stats(), strict=True))
