"""Writes HDF5 files that PyTables takes for its own, and that are whole at every instant.

    with sb.hdf5.File("run.h5", "w") as f:
        table = f.create_table("/train", [("epoch", "i8"), ("loss", "f4")], compression="zlib")
        table.append((0, 0.31))

When a call returns, what it wrote survives a kill, and other processes can read it.
"""

from collections.abc import Iterable
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, TypedDict, Unpack

from numpy.typing import DTypeLike

from . import _native
from ._arguments import Path, file_name, one_or_several, text, whole_number
from ._attributes import Attributes
from ._casting import as_dtype, described, parts
from ._errors import UnsupportedError, WrongTypeError, own_errors, own_errors_in_methods
from ._nodes import Array, CArray, EArray, Group, Node, Table, VLArray, wrap

__all__ = ["Array", "Attributes", "CArray", "EArray", "File", "Group", "Node", "Table", "VLArray"]

Shape: TypeAlias = SupportsIndex | Iterable[SupportsIndex]


class Chunking(TypedDict, total=False):
    """How a chunked node is stored."""

    compression: str | None
    """`zlib`, `blosc`, `blosc:lz4`, `blosc:zstd` or `blosc:zlib`. The default is none."""
    level: int
    """From 1, the fastest and the default, to 9."""
    shuffle: bool
    """Whether bytes are grouped by their position before compression, which is the default."""
    chunk_shape: Shape | None
    """The default is whole rows of about 64 KiB."""


@own_errors_in_methods
class File:
    """An HDF5 file that is open to write, and locked against other writers.

    Mode `w` starts a new file in place of any other, `x` fails if there is one, and `a` adds to it.
    A new file gets `title`. Every `create_` method makes missing groups above the node.
    """

    @own_errors
    def __init__(self, path: Path, mode: Literal["w", "a", "x"] = "a", *, title: str = "") -> None:
        self.path = file_name(path)
        self.mode = mode
        self._native = _native.Hdf5File(self.path, text(mode, "the mode"), text(title, "the title"))

    def __getitem__(self, path: str) -> Any:
        """The node at a path: a `Group`, `Array`, `CArray`, `EArray`, `VLArray` or `Table`."""
        return wrap(self._native.node(text(path, "the path")))

    def __contains__(self, path: str) -> bool:
        return self._native.has(text(path, "the path"))

    @property
    def attrs(self) -> Attributes:
        """The attributes of the root group."""
        return Attributes(self._native.node("/"))

    def create_group(self, path: str, *, title: str = "") -> Group:
        return Group(self._native.create_group(text(path, "the path"), text(title, "the title")))

    def create_array(self, path: str, data: Any, *, title: str = "") -> Array:
        """Writes an array whole, in one piece and uncompressed."""
        path = text(path, "the path")
        title = text(title, "the title")
        return Array(self._native.create_array(path, title, *parts(data)))

    def create_carray(
        self,
        path: str,
        shape: Shape,
        dtype: DTypeLike,
        *,
        title: str = "",
        **chunking: Unpack[Chunking],
    ) -> CArray:
        """Makes an array of zeros, to be written by slices."""
        return CArray(self._create("CArray", path, _shape(shape), dtype, title, chunking))

    def create_earray(
        self,
        path: str,
        shape: Shape,
        dtype: DTypeLike,
        *,
        title: str = "",
        **chunking: Unpack[Chunking],
    ) -> EArray:
        """Makes an array that grows along the one axis whose length is 0."""
        return EArray(self._create("EArray", path, _shape(shape), dtype, title, chunking))

    def create_vlarray(
        self, path: str, dtype: DTypeLike, *, title: str = "", **chunking: Unpack[Chunking]
    ) -> VLArray:
        """Makes a list of rows of any length. With the type `bytes` or `str`, each is a string."""
        return VLArray(self._create("VLArray", path, [], dtype, title, chunking))

    def create_table(
        self, path: str, dtype: DTypeLike, *, title: str = "", **chunking: Unpack[Chunking]
    ) -> Table:
        """Makes a table whose rows are of a record type."""
        return Table(self._create("Table", path, [], dtype, title, chunking))

    def _create(
        self,
        kind: str,
        path: str,
        shape: list[int],
        given: DTypeLike,
        title: str,
        chunking: Chunking,
    ) -> _native.Hdf5Node:
        dtype = as_dtype(given)
        if dtype.shape and not shape:
            raise UnsupportedError(f"a {kind} cannot be of the array type {dtype}")
        compress = chunk_shape = None
        if chunking:
            if unknown := chunking.keys() - Chunking.__annotations__.keys():
                valid = ", ".join(["title", *Chunking.__annotations__])
                raise WrongTypeError(f"unknown option '{min(unknown)}' (valid: {valid})")
            compress = _compress(
                chunking.get("compression"), chunking.get("level"), chunking.get("shuffle", True)
            )
            wanted = chunking.get("chunk_shape")
            chunk_shape = None if wanted is None else _shape(wanted)
        options = (text(title, "the title"), compress, chunk_shape)
        return self._native.create_chunked(
            kind, text(path, "the path"), described(dtype.base), [*shape, *dtype.shape], options
        )

    def sync(self) -> None:
        """Waits until all that was written has reached the disk, and so survives a power cut."""
        self._native.sync()

    def close(self) -> None:
        """Syncs and unlocks. Later calls do nothing."""
        self._native.close()

    @property
    def closed(self) -> bool:
        return self._native.is_closed()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise WrongTypeError("a file that is open to write cannot go to another process")

    def __repr__(self) -> str:
        return f"<File {self.path!r}, mode {self.mode!r}>"


def _shape(shape: Shape) -> list[int]:
    return [whole_number(length, "a length") for length in one_or_several(shape)]


def _compress(
    name: str | None, level: int | None = None, shuffle: bool = True
) -> tuple[str, int | None, bool] | None:
    if name is None:
        if level:
            raise WrongTypeError("a level needs a compression, such as 'zlib'")
        return None
    level = None if level is None else min(whole_number(level, "the level"), 1 << 16)
    return text(name, "the compression"), level, bool(shuffle)
