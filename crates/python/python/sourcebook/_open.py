"""Opening a source without a catalog."""

from collections.abc import Sequence
from typing import Any

from . import _native, _registry
from ._arguments import Path, to_json
from ._dataset_source import DatasetSource
from ._errors import own_errors
from ._recipe import Configured
from ._source import Source


@own_errors
def open(
    path: Path | Sequence[Path] | None = None, driver: str | None = None, **args: Any
) -> Source:
    """Opens a file, a folder, a glob or a list of files. The driver is detected when left out.

    Other keywords are the driver's arguments.
    """
    given = args if path is None else {"path": path, **args}
    recipe = Configured.of(to_json({"driver": driver, "args": given}))
    opened = recipe.registry().open_either(recipe.config_json)
    configured = recipe._replace(config_json=opened.config())
    if isinstance(opened, _native.Catalog):
        dataset = DatasetSource(configured)
        dataset._catalog = opened
        return dataset
    is_labelled = recipe.driver is None and opened.driver in _registry.DATASET_DRIVERS
    source = DatasetSource(configured) if is_labelled else Source(configured)
    source._state = configured, opened
    return source
