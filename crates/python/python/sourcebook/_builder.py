import json
from collections.abc import Mapping
from typing import Any, Self

from . import _native, _registry
from ._arguments import Path, file_name, to_json
from ._catalog import Catalog, open_catalog
from ._errors import WrongTypeError, own_errors, own_errors_in_methods, warn_caller
from ._source import Source


@own_errors_in_methods
class CatalogBuilder:
    """Builds a catalog, and saves it as YAML."""

    @own_errors
    def __init__(self, description: str = "", metadata: Mapping[str, Any] | None = None) -> None:
        self._engine = _native.Builder()
        self._engine.describe(str(description), to_json(dict(metadata or {})))

    @classmethod
    @own_errors
    def from_folder(cls, folder: Path, storage_options: Mapping[str, Any] | None = None) -> Self:
        """A catalog of the data in a folder, as `sourcebook init` finds it."""
        builder = cls()
        config = to_json({"args": {"path": file_name(folder), "storage_options": storage_options}})
        builder._engine = _native.Builder.from_folder(config, _registry.BUILT_IN)
        for reason in builder._engine.skipped() + builder._engine.passed_over():
            warn_caller(f"left out: {reason}")
        return builder

    def add_source(
        self,
        name: str,
        source: Source,
        description: str = "",
        metadata: Mapping[str, Any] | None = None,
    ) -> Self:
        """Adds a source exactly as it is configured: no text in it is taken for a template."""
        if not isinstance(source, Source):
            raise WrongTypeError(f"expected a Source, not {type(source).__name__}")
        config = json.loads(source._configured().config_json)
        config["metadata"] |= metadata or {}
        self._engine.add_source(str(name), to_json(config), str(description))
        return self

    def add_entry(self, name: str, driver: str, **keys: Any) -> Self:
        """Adds an entry as a catalog writes it, with `args`, `parameters` and templates."""
        self._engine.add_entry(str(name), to_json({"driver": driver, **keys}))
        return self

    def to_yaml(self) -> str:
        """The catalog's text, with absolute paths."""
        return self._engine.to_yaml()

    def save(self, path: Path) -> Catalog:
        """Writes the catalog and opens it. Paths within its folder start with `CATALOG_DIR`.

        An old file that holds anything the new one lacks is kept as `NAME.bak`, with a warning.
        """
        self._engine.save(file_name(path))
        return open_catalog(path)

    def add_to(self, path: Path) -> Catalog:
        """Adds the entries to a catalog's file, and opens it. The rest of its text stays as it is.

        If there is no such file, this is `save`.
        """
        self._engine.add_to(file_name(path))
        return open_catalog(path)
