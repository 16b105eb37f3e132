"""A source of the `zarr` or `netcdf` driver. Only opening tells if it is a dataset or an array."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from . import _datasets, _native, _registry
from ._arguments import Columns
from ._errors import (
    Error,
    InvalidArgumentError,
    UnknownAttributeError,
    UnknownNameError,
    WrongTypeError,
    own_errors,
    own_errors_in_methods,
)
from ._metadata import with_floats
from ._recipe import Configured, Entry
from ._source import Rows, Source
from ._xarray_options import for_driver

_MAX_SHOWN = 200
# A catalog of version 2 lists these classes, and only an entry's configuration names our driver.
_INTAKE_2_CLASSES = ("XArrayDatasetReader", "XArrayPatternReader", ":Zarr", ":NetCDF3")


@own_errors_in_methods
class DatasetSource(Source):
    """A dataset, which holds a source for each variable and group; or one of its arrays."""

    _catalog: _native.Catalog | None = None
    _xarray_catalog: _native.Catalog | None = None
    """The same dataset as xarray takes it. Each of the two is opened only when it is needed."""

    def to_xarray(self, **options: Any) -> Any:
        """A lazy, decoded `xarray.Dataset`, or for a variable a `DataArray` with its coordinates.

        The keywords are those of `xarray.open_dataset`, and replace the entry's own.
        """
        if (catalog := self._xarray_dataset(options)) is None:
            return self._variable_to_xarray(options)
        config = self._configured().config_json
        return _datasets.to_dataset(catalog, _datasets.without_dask(config, options))

    def read(self, rows: Rows = None, columns: Columns = None, where: str | None = None) -> Any:
        """An array's values. For a dataset it is `to_xarray()`, as in intake-xarray."""
        if self._xarray_dataset({}) is None:
            return super().read(rows, columns, where)
        _refuse(rows=rows, columns=columns, where=where)
        return self.to_xarray()

    def read_chunked(self, columns: Columns = None, where: str | None = None) -> Any:
        """An array's partitions. For a dataset it is `to_dask()`, as in intake-xarray."""
        if self._xarray_dataset({}) is None:
            return super().read_chunked(columns, where)
        return self.to_dask(columns=columns, where=where)

    def to_dask(
        self,
        *,
        chunks: Any = None,
        columns: Columns = None,
        where: str | None = None,
        threads: int | None = 1,
    ) -> Any:
        """A `dask.array`, or for a dataset an `xarray.Dataset` of them.

        A dataset's `chunks` are xarray's. They default to the entry's, or else to the stored ones.
        """
        if self._xarray_dataset({}) is None:
            return super().to_dask(chunks=chunks, columns=columns, where=where, threads=threads)
        _refuse(columns=columns, where=where, threads=None if threads == 1 else threads)
        if chunks is None:
            chunks = _datasets.stated_options(self._configured().config_json).get("chunks", {})
        return self.to_xarray(chunks=chunks)

    def discover(self) -> dict[str, Any]:
        """An array's schema, or a dataset's dimensions and variables, as `inspect --json`."""
        catalog = self._dataset()
        return super().discover() if catalog is None else dict(json.loads(catalog.schema()))

    @property
    def container(self) -> str:
        """`ndarray`, or `xarray` for a dataset."""
        return super().container if self._dataset() is None else "xarray"

    @property
    def metadata(self) -> dict[str, Any]:
        """What the file and the catalog say about the data."""
        catalog = self._dataset()
        return super().metadata if catalog is None else with_floats(*catalog.metadata())

    def close(self) -> None:
        """Releases the files. The next use opens the source anew, and finds what has changed."""
        self._catalog = None
        self._xarray_catalog = None
        super().close()

    @own_errors
    def __getitem__(self, key: Any) -> Any:
        """A dataset's variable or group as a source, or some of an array's values."""
        if (catalog := self._dataset()) is None:
            return super().__getitem__(key)
        if not isinstance(key, str):
            raise WrongTypeError(f"a variable's name is text, not {type(key).__name__}")
        catalog.entry(key)
        return DatasetSource(Entry(catalog, key, {}))

    def __getattr__(self, name: str) -> Any:
        # Python and notebooks probe for underscore names, which must open nothing.
        if name.startswith("_") or hasattr(Source, name) or self._dataset() is None:
            return object.__getattribute__(self, name)
        try:
            return self[name]
        except UnknownNameError as error:
            raise UnknownAttributeError(*error.args) from None

    def __iter__(self) -> Iterator[Any]:
        if (catalog := self._dataset()) is None:
            return map(self.__getitem__, range(len(self)))
        return iter(catalog.names())

    def __len__(self) -> int:
        catalog = self._dataset()
        return super().__len__() if catalog is None else len(catalog.names())

    def __contains__(self, name: object) -> bool:
        if (catalog := self._dataset()) is None:
            return name in iter(self)
        try:
            return isinstance(name, str) and bool(catalog.entry(name))
        except Error:
            return False

    def _ipython_key_completions_(self) -> list[str]:
        return self._catalog.names() if self._catalog else []

    def _facts(self) -> list[tuple[str, object]]:
        facts = super()._facts()
        if self._catalog is None:
            return facts
        dataset = self._catalog.dataset()
        variables = dataset["variables"]
        facts.append(("dimensions", {name: length for name, length, _ in dataset["dimensions"]}))
        facts.append(("variables", len(variables)))
        for variable in variables[:_MAX_SHOWN]:
            summary = variable["unreadable"] or f"({', '.join(variable['dims'])})"
            facts.append((f"variable {variable['name']}", summary))
        facts += [("group", name) for name in self._catalog.groups()[:_MAX_SHOWN]]
        shown = dict(facts)
        attributes = ((f"metadata.{key}", value) for key, value in self.metadata.items())
        return facts + [fact for fact in attributes if fact[0] not in shown]

    def _dataset(self) -> _native.Catalog | None:
        """Opens the source, and gives its dataset unless it is an array."""
        if self._catalog is None and self._state is None:
            configured = self._settled()
            opened = configured.registry().open_if_dataset(configured.config_json)
            if isinstance(opened, _native.Catalog):
                self._catalog = opened
            elif opened is None:
                self._open()
            else:
                self._state = configured._replace(config_json=opened.config()), opened
        return self._catalog

    def _xarray_dataset(self, options: dict[str, Any]) -> _native.Catalog | None:
        if self._state is not None:
            return None
        if for_driver(options):
            return self._open_for_xarray(options)
        if self._xarray_catalog is None:
            self._xarray_catalog = self._open_for_xarray({})
        return self._xarray_catalog

    def _open_for_xarray(self, options: dict[str, Any]) -> _native.Catalog | None:
        """A variable stays unopened, since its files may only join once they are decoded."""
        if self._catalog is not None:
            return _datasets.for_xarray_from(self._catalog, options)
        configured = self._settled()
        config = _datasets.with_options(configured.config_json, options)
        opened = configured.registry().open_if_dataset(config)
        if isinstance(opened, _native.Source):
            self._open()
        return opened if isinstance(opened, _native.Catalog) else None

    def _settled(self) -> Configured:
        """The configuration, which keeps its files if the working directory changes."""
        configured = self._configured()
        if isinstance(self._recipe, Configured):
            self._recipe = configured
        return configured

    def _variable_to_xarray(self, options: dict[str, Any]) -> Any:
        configured = self._configured()
        args = json.loads(configured.config_json)["args"]
        path = "/".join(str(args.get(name) or "") for name in ("group", "key")).strip("/")
        if not path or configured.driver is not None:
            return super().to_xarray(**options)
        group, _, name = path.rpartition("/")
        config = configured.config_json
        catalog = _datasets.open_for_xarray(config, {**options, "group": group, "key": None})
        dataset = _datasets.to_dataset(catalog, _datasets.without_dask(config, options))
        if name not in dataset.variables:
            # Opening tells why, unless the variable was dropped.
            self._open()
            raise InvalidArgumentError(f"the variable '{name}' is in `drop_variables`")
        return dataset[name]


def source_for(recipe: Entry, driver: str) -> Source:
    """A source of the class that suits its driver. No data is opened."""
    if recipe.catalog.is_dataset:
        return DatasetSource(recipe)
    if _registry.BUILT_IN.own_name(driver) == "alias" or driver.endswith(_INTAKE_2_CLASSES):
        # Using the source reports a broken entry.
        with suppress(Error):
            driver = json.loads(recipe.configured().config_json)["driver"]
    return DatasetSource(recipe) if _registry.is_dataset_driver(driver) else Source(recipe)


def _refuse(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InvalidArgumentError(
                f"a dataset takes no `{name}`; choose one of its variables, as in source['name']"
            )
