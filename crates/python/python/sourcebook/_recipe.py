"""How a source is opened: from a catalog's entry, or from a configuration alone."""

import json
from typing import Any, NamedTuple

from . import _native, _registry
from ._arguments import to_json
from ._driver import Driver


class Configured(NamedTuple):
    """A driver's name and arguments. This is what a source pickles as."""

    config_json: str
    driver: type[Driver] | None = None
    """The class, if the driver is written in Python, so that no other process need register it."""

    @classmethod
    def of(cls, config_json: str) -> "Configured":
        return cls(config_json, _registry.python_driver(json.loads(config_json)["driver"]))

    def registry(self) -> _native.Registry:
        return _registry.for_driver(json.loads(self.config_json)["driver"], self.driver)

    def configured(self) -> "Configured":
        return self

    def with_values(self, args: dict[str, Any]) -> "Configured":
        return self._replace(config_json=_native.configure(self.config_json, to_json(args)))

    def describe(self) -> dict[str, Any]:
        config = json.loads(self.config_json)
        args = json.loads(_native.shown_args(self.config_json))
        known = {"driver": config["driver"], "args": args, "metadata": config["metadata"]}
        return {"name": None, "description": "", **known, "parameters": []}


class Entry(NamedTuple):
    """An entry and its parameters. Templates render on use, since a default may be invalid."""

    catalog: _native.Catalog
    name: str
    parameters: dict[str, Any]

    def configured(self) -> Configured:
        config_json = self.catalog.configure(self.name, to_json(self.parameters))
        # A dataset's variables belong to the driver that described them.
        return Configured(config_json) if self.catalog.is_dataset else Configured.of(config_json)

    def open_built_in(self) -> _native.Source | None:
        """Opens it in one call, unless its driver may be written in Python."""
        parameters = to_json(self.parameters) if self.parameters else "{}"
        replaced = [] if self.catalog.is_dataset else _registry.replaceable()
        return _registry.BUILT_IN.open_entry(self.catalog, self.name, parameters, replaced)

    def with_values(self, parameters: dict[str, Any]) -> "Entry":
        entry = self._replace(parameters=self.parameters | parameters)
        entry.describe()
        return entry

    def describe(self) -> dict[str, Any]:
        described: dict[str, Any] = json.loads(
            self.catalog.describe(self.name, to_json(self.parameters))
        )
        return described
