from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

from . import _frames, _hints, _native
from ._arguments import (
    Columns,
    Path,
    column_names,
    condition,
    file_name,
    integer,
    position,
    row_range,
    to_json,
    whole_number,
)
from ._errors import Error, InvalidArgumentError, WrongTypeError, printable
from ._extras import require
from ._images import ImageMethods
from ._plot import Figure, draw
from ._recipe import Configured, Entry

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray

    from .device import Device


class Source(ImageMethods):
    """A data set, from a catalog or from `open`: an array, or a table.

    It is opened on first use, and again after `close`. Any number of threads may read it at once.
    """

    def __init__(self, recipe: Configured | Entry) -> None:
        self._recipe = recipe
        self._state: tuple[Configured | None, _native.Source] | None = None
        """Once it is open: the configuration, if that has been needed, and the engine."""

    def __call__(self, **values: Any) -> Source:
        """The same entry with some parameters or arguments set."""
        return Source(self._recipe.with_values(values))

    def describe(self) -> dict[str, Any]:
        """The driver and its rendered arguments, as `describe --json`. No data is opened."""
        return self._recipe.describe()

    def discover(self) -> dict[str, Any]:
        """The schema and partitions, as `inspect --json`."""
        return dict(json.loads(self._engine.schema()))

    @property
    def container(self) -> str:
        """`ndarray` or `dataframe`."""
        return self._engine.container

    @property
    def shape(self) -> tuple[Any, ...]:
        """An array's shape, or a table's rows and columns. Rows are `None` if unknown."""
        return tuple(self._engine.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """An array's element type."""
        if (text := self._engine.dtype) is None:
            return None
        from ._arrays import dtype_from_json

        return dtype_from_json(text)

    @property
    def npartitions(self) -> int:
        return self._engine.npartitions

    @property
    def metadata(self) -> dict[str, Any]:
        """What the file and the catalog say about the data."""
        return dict(self.discover()["metadata"])

    def read(
        self, rows: slice | None = None, columns: Columns = None, where: str | None = None
    ) -> Any:
        """Reads on all cores, into a writable `numpy.ndarray` or a `pandas.DataFrame`.

        `where` keeps those of a table's `rows` that meet a condition, such as `"a > 1"`.
        """
        if rows is None and columns is None and where is None:
            return self._read(_ALL)
        return self._read(self._part(None, rows, self._with_index(columns), where))

    def read_partition(
        self,
        index: SupportsIndex,
        rows: slice | None = None,
        columns: Columns = None,
        where: str | None = None,
    ) -> Any:
        """Reads one partition. `rows` counts within it."""
        return self._read(self._part(index, rows, self._with_index(columns), where))

    def read_chunked(self, columns: Columns = None, where: str | None = None) -> Iterator[Any]:
        """Yields the partitions in order, also those in which no row meets the condition."""
        if columns is None and where is None:
            return (to_python(values, origin) for origin, values in self._engine.partitions())
        part = self._part(None, slice(0) if self.ndim else None, self._with_index(columns), where)
        self._engine.read(part)
        return _partitions(self._engine, part[2], where)

    def stream(
        self, rows: slice | None = None, columns: Columns = None, where: str | None = None
    ) -> Iterator[Any]:
        """Yields whole rows in blocks of about 16 MiB, however large the partitions are."""
        part = self._part(None, rows, self._with_index(columns), where)
        first = self._first_row(part)
        blocks = self._engine.stream(part)
        return (to_python(values, [first + at for at in origin]) for origin, values in blocks)

    def head(self, n: SupportsIndex = 10, columns: Columns = None, where: str | None = None) -> Any:
        """The first rows, or the first that meet a condition."""
        return self._read(
            (*self._part(None, None, self._with_index(columns), where)[:4], whole_number(n, "n"))
        )

    def to_arrow(
        self,
        rows: slice | None = None,
        columns: Columns = None,
        where: str | None = None,
        *,
        partition: SupportsIndex | None = None,
    ) -> Any:
        """Reads into a `pyarrow.Table`. An array gives a column for each field, or `value`."""
        pyarrow = require("pyarrow", "arrow")
        return pyarrow.table(
            self._engine.read(self._part(partition, rows, columns, where), "table")
        )

    def to_dask(
        self, *, columns: Columns = None, where: str | None = None, threads: int | None = 1
    ) -> Any:
        """A `dask.array` or `dask.dataframe` with a task for each partition. No data is read.

        Dask runs many tasks at once, so each uses one thread unless `threads` says otherwise.
        `None` means `sourcebook.threads()` of the worker.
        """
        from ._dask import to_dask

        count = 0 if threads is None else whole_number(threads, "threads", 1)
        return to_dask(*self._opened(), count, self._with_index(columns), condition(where))

    def plot(
        self,
        path: Path | None = None,
        rows: slice | None = None,
        columns: Columns = None,
        where: str | None = None,
        *,
        partition: SupportsIndex | None = None,
        x: str | None = None,
        log: bool = False,
        overlay: bool = False,
        heat_map: bool | None = None,
        images: SupportsIndex | None = None,
        title: str | None = None,
        size: tuple[int, int] | None = None,
    ) -> Figure:
        """Draws curves, a heat map or a contact sheet, and saves it if there is a `path`.

        `x` is a column or `"row"`; by default it is the table's index. `size` is in pixels, and
        `images` is how many a contact sheet shows.
        """
        options = {"x": x, "images": images, "title": title, "size": size, "heat_map": heat_map}
        flags = {"log": bool(log), "overlay": bool(overlay)}
        return draw(
            self._engine, self._part(partition, rows, columns, where), path, options | flags
        )

    def to_device(self, device: Device | None = None, *, columns: Columns = None) -> Iterator[Any]:
        """Streams the partitions into OpenCL memory, reading one while the last is sent.

        An array gives `DeviceArray`s. A table gives `DeviceTable`s of its numeric columns.
        """
        from .device import to_device

        return to_device(self, device, columns=columns)

    def export(
        self,
        path: Path,
        rows: slice | None = None,
        columns: Columns = None,
        where: str | None = None,
        *,
        partition: SupportsIndex | None = None,
        raw_text: bool = False,
    ) -> int:
        """Streams into a `.npy`, `.arrow`, `.parquet`, `.csv` or `.jsonl` file, and gives the rows.

        In CSV, text that a spreadsheet would run as a formula is guarded, unless `raw_text` is set.
        """
        part = self._part(partition, rows, columns, where)
        written, guarded = self._engine.export(part, file_name(path), bool(raw_text))
        if guarded:
            message = (
                f"put ' before {guarded} text cell(s) that a spreadsheet would run as a formula"
            )
            warnings.warn(f"{message}; raw_text=True keeps them as they are", stacklevel=2)
        return written

    def close(self) -> None:
        """Releases the files. The next use opens the source anew, and finds what has changed."""
        state = self._state
        self._state = None
        if state is not None:
            state[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        shape = self._engine.shape
        if not shape or shape[0] is None:
            raise WrongTypeError("this source has no axes, or only reading tells its length")
        return shape[0]

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> Any:
        """Indexes an array as NumPy does, reading only the rows named.

        A table takes a slice of rows, a row's number, or names of columns. In an image archive a
        number gives `(bytes, label)`.
        """
        # First, since reading a small sample takes only a few times as long as these lines.
        if sample := (self._state or self._open())[1].sample_at(key):
            return sample
        if isinstance(key, str):
            return _hints.only_column(self.read(columns=key), key)
        if isinstance(key, list) and key and isinstance(key[0], str):
            return self.read(columns=key)
        if (dtype := self.dtype) is not None:
            from ._arrays import index

            return index(partial(_read_rows, self._engine), self.shape, dtype, key)
        if isinstance(key, slice):
            rows = row_range(key, self.shape[0])
            low, high = sorted((rows[0], rows[-1])) if rows else (0, -1)
            return self.read(slice(low, high + 1)).iloc[:: rows.step]
        if self._engine.has_samples:
            return self._engine.sample(position(key, len(self), "sample"))
        row = position(key, len(self), "row")
        return self.read(slice(row, row + 1)).iloc[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """The whole array, or a table as records. It is always newly read."""
        from ._arrays import to_numpy

        array = to_numpy(self._engine.read(_ALL, "array"))
        return array if dtype is None else array.astype(dtype, copy=False)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new stream from the first row, which reads as its consumer asks."""
        return self._engine.arrow_stream()

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self._configured(),)

    def __repr__(self) -> str:
        facts = ", ".join(f"{name}={value}" for name, value in self._facts() if name in _BRIEF)
        return printable(f"<sourcebook.Source {facts}>")

    def _repr_html_(self) -> str:
        from ._html import table

        return table("Source", self._facts())

    def _facts(self) -> list[tuple[str, object]]:
        """What is known without opening anything; once the source is open, its schema too."""
        try:
            described = self.describe()
        except Error as error:
            return [("error", error)]
        facts = [(key, described[key]) for key in ("name", "driver", "description")]
        facts += [(f"args.{key}", value) for key, value in described["args"].items()]
        facts += [
            (f"parameter {p['name']}", f"{p['type']}, default {p['default']}")
            for p in described["parameters"]
        ]
        metadata = described["metadata"]
        if self._state is not None:
            schema = self.discover()
            facts += [
                ("shape", self.shape),
                ("dtype", self.dtype),
                ("npartitions", self.npartitions),
            ]
            facts += [(f"column {c['name']}", c["type"]) for c in schema.get("columns", [])]
            metadata = schema["metadata"]
        facts += [(f"metadata.{key}", value) for key, value in metadata.items()]
        return [(name, value) for name, value in facts if value is not None and str(value)]

    @property
    def _engine(self) -> _native.Source:
        return (self._state or self._open())[1]

    def _open(self) -> tuple[Configured | None, _native.Source]:
        # No lock: one held during a fork would hang the child, and opening twice is harmless.
        recipe = self._recipe
        configured = None
        native = recipe.open_built_in() if isinstance(recipe, Entry) else None
        if native is None:
            configured = recipe.configured()
            native = configured.registry().open(configured.config_json)
            configured = configured._replace(config_json=native.config())
            if isinstance(recipe, Configured):
                self._recipe = configured
        self._state = state = configured, native
        return state

    def _opened(self) -> tuple[Configured, _native.Source]:
        configured, native = self._state or self._open()
        return configured or Configured(native.config()), native

    def _configured(self) -> Configured:
        # Setting no argument still makes the locations absolute, as opening does.
        return self._opened()[0] if self._state else self._recipe.configured().with_values({})

    def _part(
        self,
        partition: SupportsIndex | None,
        rows: slice | None,
        columns: Columns,
        where: str | None,
    ) -> _native.Part:
        index = None if partition is None else min(integer(partition, "partition"), sys.maxsize)
        if index is not None and index < 0:
            index = position(index, self.npartitions, "partition")
        if rows is None:
            return index, None, column_names(columns), condition(where), None
        place = None if index is None else self._engine.partition(index)
        shape = self.shape if place is None else place[1]
        taken = row_range(rows, shape[0] if shape else 1)
        if taken.step != 1:
            raise InvalidArgumentError("rows must be consecutive; source[a:b:step] takes a step")
        return index, (taken.start, taken.stop), column_names(columns), condition(where), None

    def _with_index(self, columns: Columns) -> list[str] | None:
        return _hints.with_index(self._engine, column_names(columns))

    def _first_row(self, part: _native.Part) -> int:
        partition, rows, _, where, _ = part
        if where is not None:
            return 0
        place = None if partition is None else self._engine.partition(partition)
        return (place[0][0] if place and place[0] else 0) + (rows[0] if rows else 0)

    def _read(self, part: _native.Part) -> Any:
        engine = self._engine
        if engine.container == "ndarray":
            return to_python(engine.read(part), ())
        _frames.require_pandas()
        return to_python(engine.read(part), [self._first_row(part)])


_ALL = (None, None, None, None, None)
_BRIEF = ("name", "driver", "args.path", "args.urlpath", "args.key", "shape", "dtype", "error")


def to_python(values: _native.Array | _native.Table, origin: Sequence[int]) -> Any:
    if isinstance(values, _native.Table):
        return _frames.to_pandas(values, origin[0])
    return _to_numpy()(values)


@cache
def _to_numpy() -> Callable[[_native.Array], Any]:
    """Imported once, since an import statement takes a tenth of the time of a small read."""
    from ._arrays import to_numpy

    return to_numpy


def _partitions(
    source: _native.Source, columns: list[str] | None, where: str | None
) -> Iterator[Any]:
    row = 0
    for index in range(source.npartitions):
        values = to_python(source.read((index, None, columns, where, None)), [row])
        row += len(values) if values.ndim else 1
        yield values


def _read_rows(source: _native.Source, rows: range | None) -> Any:
    return to_python(
        source.read((None, rows if rows is None else (rows.start, rows.stop), None, None, None)), []
    )


def open(
    path: Path | Sequence[Path] | None = None, driver: str | None = None, **args: Any
) -> Source:
    """Opens a file, a folder, a glob or a list of files. The driver is detected when left out.

    Other keywords are the driver's arguments.
    """
    given = args if path is None else {"path": path, **args}
    source = Source(Configured.of(to_json({"driver": driver, "args": given})))
    source._opened()
    return source


def check_conformance(source: Source) -> None:
    """Reads a small source in every way there is, and raises at the first two that disagree."""
    source()._engine.check_conformance()
