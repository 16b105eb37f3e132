from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import _datasets, _native, _registry
from ._arguments import Path, to_json
from ._dataset_source import source_for
from ._errors import (
    Error,
    InvalidArgumentError,
    UnknownAttributeError,
    UnknownNameError,
    WrongTypeError,
    own_errors,
    own_errors_in_methods,
    printable,
)
from ._metadata import with_floats
from ._recipe import Entry

_MAX_SHOWN = 200


class _UnlessEntry:
    """A method that gives way to an entry of its name, which `catalog.name` has always found."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, catalog: Catalog | None, owner: type) -> Any:
        name = self._method.__name__
        if catalog is not None and name in catalog:
            return catalog[name]
        return self._method.__get__(catalog, owner)


@own_errors_in_methods
class Catalog(Mapping[str, Any]):
    """Named sources, from `open_catalog`.

    `catalog["name"]` and `catalog.name` give a `Source`, or a nested `Catalog`, and open no data.
    In a name, `.` or `/` descends.
    """

    def __init__(
        self,
        native: _native.Catalog,
        hits: dict[str, str] | None = None,
        entry: Entry | None = None,
    ) -> None:
        self._engine = native
        self._hits = hits
        """The name and the path of each entry that a search found, or `None` for all entries."""
        self._paths = None if hits is None else set(hits.values())
        self._entry = entry
        """The entry that this catalog was opened from."""

    def __call__(self, **values: Any) -> Catalog:
        """The same catalog with some of its parameters set, or of the entry that it comes from."""
        if self._entry is not None:
            return _nested(self._entry.with_values(values))
        return _open(_native.configure(self._engine.config(), to_json(values)))

    @property
    def name(self) -> str:
        return self._engine.name

    @property
    def description(self) -> str:
        """What the catalog says about itself."""
        return self._engine.description

    @property
    def metadata(self) -> dict[str, Any]:
        """The catalog's own metadata."""
        return with_floats(*self._engine.metadata())

    def walk(self) -> list[str]:
        """The names of all entries, nested ones too, as `list --recursive`.

        Of a search's results, it gives the hits and whatever is nested in them.
        """
        return self._engine.walk(self._paths)

    def check(self, *, lock: bool = False, locked: bool = False) -> list[dict[str, Any]]:
        """Opens every entry, and gives each one's `name`, `ok` and `error`.

        `lock` writes the lock file if all are in order, and `locked` compares them with it.
        """
        if lock and locked:
            raise InvalidArgumentError("give lock or locked, not both")
        engine = _registry.with_all().open_catalog(self._engine.config())
        return list(json.loads(engine.check(bool(lock), bool(locked))))

    def search(self, text: str, depth: int | None = 2) -> Catalog:
        """The entries with any word of `text` in their name, description or metadata.

        Nested catalogs are searched down to `depth` levels, or all of them if it is `None`. A
        warning tells of those that lie deeper or fail to open.
        """
        levels = sys.maxsize if depth is None else int(min(max(depth, 1), sys.maxsize))
        own = set(self._engine.names())
        hits: dict[str, str] = {}
        for names in self._engine.search(text, levels):
            path = "/".join(names)
            name = ".".join(names)
            if self._chosen_path(path, "/") is not None:
                # The name with dots may be that of another entry.
                hits[path if name in hits or name in own else name] = path
        return Catalog(self._engine, hits)

    @_UnlessEntry
    @own_errors
    def to_xarray(self, **options: Any) -> Any:
        """A Zarr group or a netCDF file as a lazy, decoded `xarray.Dataset`.

        The keywords are those of `xarray.open_dataset`.
        """
        if not self._engine.is_dataset:
            raise InvalidArgumentError(
                "this catalog is not a dataset; open a netCDF-4 file with driver='netcdf'"
            )
        config = self._engine.config()
        catalog = _datasets.for_xarray_from(self._engine, options)
        return _datasets.to_dataset(catalog, _datasets.without_dask(config, options))

    @own_errors
    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise WrongTypeError(f"an entry's name is text, not {type(name).__name__}")
        path = self._chosen_path(name)
        driver, _, _, is_catalog = self._engine.entry(name if path is None else path)
        if path is None:
            raise UnknownNameError(f"the entry '{name}' is not among the search's results")
        return (
            self._child(path) if is_catalog else source_for(Entry(self._engine, path, {}), driver)
        )

    def __getattr__(self, name: str) -> Any:
        # Python and notebooks probe for underscore names, and `_engine` is unset while unpickling.
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except UnknownNameError as error:
            raise UnknownAttributeError(*error.args) from None

    def __contains__(self, name: object) -> bool:
        path = self._chosen_path(name) if isinstance(name, str) else None
        try:
            return path is not None and bool(self._engine.entry(path))
        except Error:
            return False

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(str.isidentifier, self)]

    def _ipython_key_completions_(self) -> list[str]:
        return self._names()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Catalog) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash(self._engine.config())

    def __reduce__(self) -> tuple[Any, ...]:
        return _open, (self._engine.config(), self._hits)

    def __repr__(self) -> str:
        return printable(f"<sourcebook.Catalog {self._title()}>")

    def _repr_html_(self) -> str:
        from ._html import table

        rows = []
        for name in self._names()[:_MAX_SHOWN]:
            driver, description, parameters, _ = self._engine.entry(name)
            rows.append((name, driver, ", ".join(parameters), description))
        if len(self) > _MAX_SHOWN:
            rows.append((f"… and {len(self) - _MAX_SHOWN} more", "", "", ""))
        title = f"Catalog {self._title()}. {self.description}"
        return table(title, rows, ("name", "driver", "parameters", "description"))

    def _child(self, name: str) -> Catalog:
        return _nested(Entry(self._engine, name, {}))

    def _title(self) -> str:
        args = json.loads(_native.shown_args(self._engine.config()))
        return (
            f"{args.get('path') or args.get('urlpath')}{args.get('key', '')}: {len(self)} entries"
        )

    def _names(self) -> list[str]:
        return self._engine.names() if self._hits is None else list(self._hits)

    def _chosen_path(self, name: str, separators: str = "./") -> str | None:
        """The path of a hit or of something within one, or `None` if the name is neither.

        A slash follows the hit in it, so that it cannot name a neighbour such as `hit.old`.
        """
        if self._hits is None or self._paths is None:
            return name
        ends = [at for at, letter in enumerate(name) if letter in separators]
        for end in [len(name), *reversed(ends)]:
            start = name[:end]
            if start in self._paths or ("." in separators and start in self._hits):
                path = self._hits.get(start, start)
                return path if end == len(name) else f"{path}/{name[end + 1 :]}"
        return None


@own_errors
def open_catalog(
    path: Path | Sequence[Path], *, driver: str | None = None, trust: bool = False, **args: Any
) -> Catalog:
    """Opens a YAML catalog, a glob or list of them, a folder, an `.npz` or an HDF5 file.

    No data is read. With `trust`, a remote catalog may read the environment, and choose endpoints
    and the cache's folder. Other keywords set `storage_options`, `flatten`, `getenv`, or the
    catalog's own parameters.
    """
    if not isinstance(trust, bool):
        raise WrongTypeError("trust must be True or False")
    config = to_json({"driver": driver, "args": {"path": path, **args}})
    return _open(_native.trusted(config) if trust else config)


def _open(config_json: str, hits: dict[str, str] | list[str] | None = None) -> Catalog:
    # A stored pickle may have only the names.
    if isinstance(hits, list):
        hits = {name: name for name in hits}
    return Catalog(_registry.with_registered().open_catalog(config_json), hits)


def _nested(entry: Entry) -> Catalog:
    config_json = entry.configured().config_json
    registry = _registry.with_registered().for_entries_of(entry.catalog)
    return Catalog(registry.open_catalog(config_json), entry=entry)
