from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, TypeAlias

from . import _datasets, _frames, _hints, _native
from ._arguments import (
    Columns,
    Path,
    column_names,
    condition,
    file_name,
    integer,
    position,
    row_range,
    whole_number,
)
from ._batch_options import BatchMethods
from ._errors import (
    Error,
    InvalidArgumentError,
    WrongTypeError,
    own_errors,
    own_errors_in_methods,
    printable,
    warn_caller,
)
from ._extras import require
from ._images import ImageMethods
from ._metadata import with_floats
from ._plot import Figure, draw
from ._recipe import Configured, Entry

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray

    from .device import Device

Rows: TypeAlias = "slice | Sequence[int] | NDArray[Any] | None"
"""A slice, a list of rows in any order, or a mask."""
Labels: TypeAlias = "range | NDArray[Any]"
"""The place of each selected row in the whole."""

_COUNTED = range(sys.maxsize)


@own_errors_in_methods
class Source(BatchMethods, ImageMethods):
    """A data set, from a catalog or from `open`: an array, or a table.

    It is opened on first use, and again after `close`. Any number of threads may read it at once.
    """

    def __init__(self, recipe: Configured | Entry) -> None:
        self._recipe = recipe
        self._state: tuple[Configured | None, _native.Source] | None = None
        """Once it is open: the configuration, if that has been needed, and the engine."""
        self._indexer: tuple[_native.Source, Callable[[Any], Any]] | None = None
        """What `source[key]` calls, and the engine that it reads."""

    def __call__(self, **values: Any) -> Source:
        """The same entry with some parameters or arguments set."""
        return type(self)(self._recipe.with_values(values))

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
    def stored_chunks(self) -> tuple[int, ...] | None:
        """The shape of a chunk in the file, if the data is stored in chunks."""
        chunk_shape = self._engine.stored_chunks
        return None if chunk_shape is None else tuple(chunk_shape)

    @property
    def dims(self) -> tuple[str, ...] | None:
        """The names of the axes, if the file has any."""
        names = self._engine.dims
        return None if names is None else tuple(names)

    @property
    def oindex(self) -> OuterIndexer:
        """Indexes each axis on its own: `oindex[[1, 5], :, [0, 2]]` has the shape `(2, n, 2)`."""
        return OuterIndexer(self)

    @property
    def npartitions(self) -> int:
        return self._engine.npartitions

    @property
    def metadata(self) -> dict[str, Any]:
        """What the file and the catalog say about the data."""
        return with_floats(*self._engine.metadata())

    def read(self, rows: Rows = None, columns: Columns = None, where: str | None = None) -> Any:
        """Reads on all cores, into a writable `numpy.ndarray` or a `pandas.DataFrame`.

        `rows` is a slice, a list in any order, or a mask. `where` keeps those of a table's `rows`
        that meet a condition, such as `"a > 1"`.
        """
        if rows is None and columns is None and where is None:
            return self._read(_ALL)
        return self._read(*self._select(None, rows, self._with_index(columns), where))

    def read_partition(
        self,
        index: SupportsIndex,
        rows: Rows = None,
        columns: Columns = None,
        where: str | None = None,
    ) -> Any:
        """Reads one partition. `rows` counts within it."""
        return self._read(*self._select(index, rows, self._with_index(columns), where))

    def read_chunked(self, columns: Columns = None, where: str | None = None) -> Iterator[Any]:
        """Yields the partitions in order, also those in which no row meets the condition."""
        if columns is None and where is None:
            return (to_python(values, origin) for origin, values in self._engine.partitions())
        part = self._part(None, slice(0) if self.ndim else None, self._with_index(columns), where)
        self._engine.read(part)
        return _partitions(self._engine, part[2], where)

    def stream(
        self,
        rows: Rows = None,
        columns: Columns = None,
        where: str | None = None,
        *,
        slice: Any = None,
    ) -> Iterator[Any]:
        """Yields whole rows in blocks of about 16 MiB, however large the partitions are.

        Instead of `rows`, an array takes a `slice` along any axes, as `plot` does.
        """
        part, labels = self._select(None, rows, self._with_index(columns), where)
        blocks = self._engine.stream(self._with_slice(part, slice))
        return (
            _frames.to_pandas(values, labels[origin[0] :])
            if isinstance(values, _native.Table)
            else _to_numpy()(values)
            for origin, values in blocks
        )

    def head(self, n: SupportsIndex = 10, columns: Columns = None, where: str | None = None) -> Any:
        """The first rows, or the first that meet a condition."""
        return self._read(
            (*self._part(None, None, self._with_index(columns), where)[:4], whole_number(n, "n"))
        )

    def to_arrow(
        self,
        rows: Rows = None,
        columns: Columns = None,
        where: str | None = None,
        *,
        partition: SupportsIndex | None = None,
    ) -> Any:
        """Reads into a `pyarrow.Table`. An array gives a column for each field, or `value`."""
        require("pyarrow", "arrow")
        part = self._part(partition, rows, columns, where)
        return _frames.to_arrow(self._engine.read(part, "table"))

    def to_polars(self) -> Any:
        """A `polars.LazyFrame`, whose queries read only the columns and rows that they need."""
        from ._polars import lazy_frame

        return lazy_frame(self)

    def to_dask(
        self,
        *,
        chunks: Any = None,
        columns: Columns = None,
        where: str | None = None,
        threads: int | None = 1,
    ) -> Any:
        """A `dask.array` or `dask.dataframe` with a task for each partition. No data is read.

        `chunks` cuts an array along every axis instead. It is `"auto"`, which follows the stored
        chunks, or anything else that `dask.array.from_array` takes.

        Dask runs many tasks at once, so each uses one thread unless `threads` says otherwise.
        `None` means `sourcebook.threads()` of the worker.
        """
        from ._dask import to_dask

        count = 0 if threads is None else whole_number(threads, "threads", 1)
        return to_dask(*self._opened(), count, self._with_index(columns), condition(where), chunks)

    def to_xarray(self, *, chunks: Any = None) -> Any:
        """An array as a lazy `xarray.DataArray`. With xarray's `chunks`, it holds a Dask array."""
        return _datasets.to_data_array(*self._opened(), chunks)

    def plot(
        self,
        path: Path | None = None,
        rows: slice | None = None,
        columns: Columns = None,
        where: str | None = None,
        *,
        partition: SupportsIndex | None = None,
        slice: Any = None,
        x: str | None = None,
        by: str | None = None,
        smooth: SupportsIndex | None = None,
        log: bool = False,
        overlay: bool = False,
        heat_map: bool | None = None,
        images: SupportsIndex | None = None,
        title: str | None = None,
        size: tuple[int, int] | None = None,
    ) -> Figure:
        """Draws curves, a heat map or a contact sheet, and saves it if there is a `path`.

        `x` is a column or `"row"`; by default it is the table's index. `size` is in pixels, and
        `images` is how many a contact sheet shows. `slice` is a key as `oindex` takes it, or text
        such as `"5,100:200"`. A 2-D slice of an array with more axes is a heat map by default.
        `by` is a column for each of whose values a curve is drawn, and `smooth` is the number of
        rows in a running mean.
        """
        options = {"x": x, "images": images, "title": title, "size": size, "heat_map": heat_map}
        options |= {"by": by, "smooth": smooth}
        indices = None if slice is None else self._indices(slice)
        part = self._part(partition, rows, columns, where)
        if isinstance(part[1], list):
            raise InvalidArgumentError("the rows of a plot must be consecutive; use `slice`")
        flags = {"log": bool(log), "overlay": bool(overlay)}
        return draw(self._engine, part, path, {**options, **flags, "slice": indices})

    def to_device(self, device: Device | None = None, *, columns: Columns = None) -> Iterator[Any]:
        """Streams the partitions into OpenCL memory, reading one while the last is sent.

        An array gives `DeviceArray`s. A table gives `DeviceTable`s of its numeric columns.
        """
        from .device import to_device

        return to_device(self, device, columns=columns)

    def export(
        self,
        path: Path,
        rows: Rows = None,
        columns: Columns = None,
        where: str | None = None,
        *,
        partition: SupportsIndex | None = None,
        slice: Any = None,
        raw_text: bool = False,
    ) -> int:
        """Streams into a `.npy`, `.arrow`, `.parquet`, `.csv` or `.jsonl` file, and gives the rows.

        Instead of `rows` or `partition`, an array takes a `slice` along any axes, as `plot` does.
        In CSV, text that a spreadsheet would run as a formula is guarded, unless `raw_text` is set.
        """
        part = self._with_slice(self._part(partition, rows, columns, where), slice)
        written, guarded = self._engine.export(part, file_name(path), bool(raw_text))
        if guarded:
            message = (
                f"put ' before {guarded} text cell(s) that a spreadsheet would run as a formula"
            )
            warn_caller(f"{message}; raw_text=True keeps them as they are")
        return written

    def close(self) -> None:
        """Releases the files. The next use opens the source anew, and finds what has changed."""
        state = self._state
        self._state = None
        self._indexer = None
        if state is not None:
            state[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        shape = self._engine.shape
        if not shape or shape[0] is None:
            raise WrongTypeError(_NO_LENGTH)
        return shape[0]

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> Any:
        """Indexes an array as NumPy does, reading only the chunks that the key touches.

        A table takes a row's number, a slice, a list of rows, a mask, or names of columns. In an
        image archive a number gives `(bytes, label)`.
        """
        engine = (self._state or self._open())[1]
        # First, since reading a small sample takes only a few times as long as these lines.
        if sample := engine.sample_at(key):
            return sample
        if isinstance(key, str):
            return _hints.only_column(self.read(columns=key), key)
        if isinstance(key, list) and key and isinstance(key[0], str):
            return self.read(columns=key)
        indexer = self._indexer
        if indexer is None or indexer[0] is not engine:
            self._indexer = indexer = engine, _new_indexer(engine)
        found = indexer[1](key)
        return self.read(key) if found is NotImplemented else found

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """The whole array, or a table as records. It is always newly read."""
        from ._arrays import to_numpy

        array = to_numpy(self._engine.read(_ALL, "array"))
        return array if dtype is None else array.astype(dtype, copy=False)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new stream from the first row, which reads as its consumer asks."""
        return self._engine.arrow_stream()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._configured(),)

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
        self, partition: SupportsIndex | None, rows: Rows, columns: Columns, where: str | None
    ) -> _native.Part:
        return self._select(partition, rows, columns, where)[0]

    def _select(
        self, partition: SupportsIndex | None, rows: Rows, columns: Columns, where: str | None
    ) -> tuple[_native.Part, Labels]:
        """The engine's form of a selection, and the index that a frame of it gets."""
        index = None if partition is None else min(integer(partition, "partition"), sys.maxsize)
        if index is not None and index < 0:
            index = position(index, self.npartitions, "partition")
        place = None if index is None else self._engine.partition(index)
        first = place[0][0] if place and place[0] else 0
        taken: tuple[int, int] | _native.Indices | None = None
        labels: Labels = range(first, sys.maxsize)
        if rows is not None:
            shape = self.shape if place is None else place[1]
            taken, labels = _selected_rows(rows, shape[0] if shape else 1, first)
        part = index, taken, column_names(columns), condition(where), None
        return part, labels if where is None else _COUNTED

    def _with_slice(self, part: _native.Part, key: Any) -> _native.Part:
        if key is None:
            return part
        if self.container != "ndarray":
            raise InvalidArgumentError("`slice` needs an array; a table takes `rows`")
        if part[:2] != (None, None):
            raise InvalidArgumentError("`slice` cannot be combined with `rows` or `partition`")
        return None, self._indices(key), *part[2:]

    def _indices(self, key: Any) -> _native.Indices | _native.ParsedSlice:
        """The engine's form of a `slice` argument."""
        if isinstance(key, str):
            return _native.ParsedSlice(key)
        from ._indexing import outer_indices

        shape = self.shape if self.container == "ndarray" else self.shape[:1]
        return outer_indices(key, tuple(length or 0 for length in shape))

    def _with_index(self, columns: Columns) -> list[str] | None:
        return _hints.with_index(self._engine, column_names(columns))

    def _read(self, part: _native.Part, labels: Labels = _COUNTED) -> Any:
        engine = self._engine
        if engine.container == "ndarray":
            return to_python(engine.read(part), ())
        _frames.require_pandas()
        return _frames.to_pandas(engine.read(part, "table"), labels)


class OuterIndexer:
    """What `Source.oindex` gives."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def __getitem__(self, key: Any) -> Any:
        from ._indexing import ArrayIndexer

        if self._source.container != "ndarray":
            return self._source[key]
        return ArrayIndexer(self._source._engine).read_outer(key)


_ALL = (None, None, None, None, None)
_SCALAR_KEY = "sourcebook.scalar"
_NO_LENGTH = "this source has no axes, or only reading tells its length"
_BRIEF = {"name", "driver", "args.path", "args.urlpath", "args.key", "error"}
_BRIEF |= {"shape", "dtype", "dimensions", "variables"}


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


def _new_indexer(engine: _native.Source) -> Callable[[Any], Any]:
    """A function for `source[key]`. For several rows of a table, it gives `NotImplemented`."""
    if engine.container == "ndarray":
        from ._indexing import ArrayIndexer

        return ArrayIndexer(engine).__call__
    count = engine.shape[0]
    is_scalar = count == 1 and bool(engine.column_metadata(_SCALAR_KEY))
    read_row: Callable[[int], Any] | None = None

    def index_table(key: Any) -> Any:
        nonlocal read_row
        if type(key) is int and read_row and count and 0 <= key < count:
            return read_row(key)
        if is_scalar and (key is Ellipsis or (isinstance(key, tuple) and not key)):
            return _only_value(engine, as_array=key is Ellipsis)
        if isinstance(key, slice | list | range) or getattr(key, "ndim", 0) > 0:
            return NotImplemented
        if count is None:
            raise WrongTypeError(_NO_LENGTH)
        if engine.is_sample_archive:
            return engine.sample(position(key, count, "sample"))
        row = position(key, count, "row")
        _frames.require_pandas()
        from ._rows import RowReader

        read_row = read_row or RowReader(engine).__call__
        return read_row(row)

    return index_table


def _only_value(engine: _native.Source, as_array: bool) -> Any:
    """The value of a dataset that has no axes, and is a table because its length varies."""
    cells = engine.row(0)[1]
    if cells and isinstance(cells[0], str | bytes):
        value = cells[0]
    else:
        value = _frames.to_pandas(engine.read(_ALL, "table"), 0).iloc[0, 0]
    if not as_array:
        return value
    import numpy as np

    array = np.empty((), object)
    array[()] = value
    return array


def _selected_rows(
    rows: Rows, count: int | None, first: int
) -> tuple[tuple[int, int] | _native.Indices, Labels]:
    """Some of `count` rows in the engine's form, and their places if the first is at `first`."""
    if isinstance(rows, slice):
        taken = row_range(rows, count)
        labels = range(first + taken.start, first + taken.stop, taken.step)
        if taken.step == 1:
            return (taken.start, taken.stop), labels
        if len(taken) < 2:
            start = max(taken.start, 0)
            return (start, start + len(taken)), range(first + start, sys.maxsize)
        return [slice(taken.start, None if taken.stop < 0 else taken.stop, taken.step)], labels
    from ._indexing import row_positions, to_indices

    if count is None:
        raise WrongTypeError("rows must be a slice, since only reading tells this table's length")
    positions = row_positions(rows, count)
    return to_indices([positions]), positions + first


@own_errors
def check_conformance(source: Source) -> None:
    """Reads a small source in every way there is, and raises at the first two that disagree."""
    source()._engine.check_conformance()
