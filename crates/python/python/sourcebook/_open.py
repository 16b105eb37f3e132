"""Opening a source without a catalog."""

from collections.abc import Sequence
from typing import Any

from . import _registry
from ._arguments import Path, to_json
from ._dataset_source import DatasetSource, source_for
from ._errors import InvalidArgumentError
from ._recipe import Configured
from ._source import Source


def open(
    path: Path | Sequence[Path] | None = None, driver: str | None = None, **args: Any
) -> Source:
    """Opens a file, a folder, a glob or a list of files. The driver is detected when left out.

    Other keywords are the driver's arguments.
    """
    given = args if path is None else {"path": path, **args}
    recipe = Configured.of(to_json({"driver": driver, "args": given}))
    source = source_for(recipe, driver or "")
    if isinstance(source, DatasetSource):
        source._dataset()
        return source
    try:
        configured, engine = source._opened()
    except InvalidArgumentError:
        # A dataset is no array. Asking only now spares every other format a second detection.
        detected = None if driver else _registry.BUILT_IN.detect(recipe.config_json)
        if detected not in _registry.DATASET_DRIVERS:
            raise
    else:
        if engine.driver in _registry.DATASET_DRIVERS:
            source = DatasetSource(configured)
            source._state = configured, engine
        return source
    return open(path, detected, **args)
