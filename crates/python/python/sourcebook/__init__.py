"""Sourcebook gives data a name: open a YAML catalog, and read its arrays, tables and images.

    import sourcebook as sb

    catalog = sb.open_catalog("catalog.yaml")
    scans = catalog.scans(year=2020).read()

NumPy, pandas, pyarrow, xarray and Dask are imported when they are first needed.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import _native
from . import _seeds as _seeds  # It notes the state of `random` before a program seeds it.
from ._batches import Batches
from ._builder import CatalogBuilder
from ._cache import Cache
from ._catalog import Catalog, open_catalog
from ._chunk_cache import chunk_cache_stats, set_chunk_cache_size
from ._comparison import plot
from ._datasets import open_dataset
from ._driver import ArraySchema, Driver, TableSchema
from ._errors import (
    AlreadyExistsError,
    ChangedError,
    Error,
    InternalError,
    InvalidArgumentError,
    InvalidDataError,
    MissingExtraError,
    NotFoundError,
    OutOfMemoryError,
    OutOfRangeError,
    PermissionDeniedError,
    StorageError,
    StorageWarning,
    UnknownNameError,
    UnsupportedError,
)
from ._open import open
from ._plot import Figure
from ._registry import drivers, register_driver, unregister_driver
from ._source import Source, check_conformance
from ._stores import register_store
from ._threads import set_threads, threads

if TYPE_CHECKING:
    from . import device as device
    from . import hdf5 as hdf5
    from . import series as series
    from . import vision as vision

_SUBMODULES = ("device", "hdf5", "series", "vision")

__version__ = _native.VERSION

__all__ = [
    "AlreadyExistsError",
    "ArraySchema",
    "Batches",
    "Cache",
    "Catalog",
    "CatalogBuilder",
    "ChangedError",
    "Driver",
    "Error",
    "Figure",
    "InternalError",
    "InvalidArgumentError",
    "InvalidDataError",
    "MissingExtraError",
    "NotFoundError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "Source",
    "StorageError",
    "StorageWarning",
    "TableSchema",
    "UnknownNameError",
    "UnsupportedError",
    "check_conformance",
    "chunk_cache_stats",
    "drivers",
    "open",
    "open_catalog",
    "open_dataset",
    "plot",
    "register_driver",
    "register_store",
    "set_chunk_cache_size",
    "set_threads",
    "threads",
    "unregister_driver",
]


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
