"""The drivers of this process: built in, registered, or offered by installed packages."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from . import _native
from ._driver import Adapter, Driver
from ._errors import (
    InternalError,
    InvalidArgumentError,
    UnknownNameError,
    WrongTypeError,
    own_errors,
)

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

BUILT_IN = _native.Registry()
DATASET_DRIVERS = ("netcdf", "zarr")
_registered: dict[str, type[Driver]] = {}


def register_driver(name: str, driver: type[Driver], *, clobber: bool = False) -> None:
    """Lets catalogs and `open` use a subclass of `Driver` under this name.

    A name that another driver has is an error, unless `clobber` is true.
    """
    if not isinstance(name, str) or not (isinstance(driver, type) and issubclass(driver, Driver)):
        raise WrongTypeError("register_driver takes a name and a subclass of sourcebook.Driver")
    # A notebook cell that is run again defines its class anew.
    other = _registered.get(name)
    is_taken = _is_reserved(name) if other is None else repr(other) != repr(driver)
    if is_taken and not clobber:
        raise InvalidArgumentError(f"the driver '{name}' exists; pass clobber=True to replace it")
    _registered[name] = driver


@own_errors
def unregister_driver(name: str) -> None:
    """Undoes `register_driver`."""
    if _registered.pop(name, None) is None:
        raise UnknownNameError(f"no driver is registered as '{name}'")


def drivers() -> dict[str, str]:
    """Each driver's name and description."""
    return dict(sorted(with_all().drivers()))


def replaceable() -> list[str]:
    """The names that a driver in Python has or may have, without a look through the packages."""
    return [*_registered, *DATASET_DRIVERS]


def is_dataset_driver(name: str) -> bool:
    """Whether a name stands for the built-in `zarr` or `netcdf`. No package is imported."""
    is_built_in = BUILT_IN.own_name(name) in DATASET_DRIVERS
    return is_built_in and name not in _registered and name not in _entry_points()


def python_driver(name: str | None) -> type[Driver] | None:
    """The class behind a name, unless the driver is built in or missing."""
    if name in _registered:
        return _registered[name]
    if name is None or _is_reserved(name) or name not in _entry_points():
        return None
    entry_point = _entry_points()[name]
    try:
        driver: type[Driver] = entry_point.load()
    except Exception as error:
        raise InternalError(
            f"the driver '{name}' ({entry_point.value}) fails to load: {error}"
        ) from error
    return driver


def for_driver(name: str | None, driver: type[Driver] | None) -> _native.Registry:
    """A registry that has this driver, or else all, so that the error lists them."""
    if name is not None and driver is not None:
        return BUILT_IN.with_driver(name, "", partial(Adapter, driver))
    return BUILT_IN if name is None or BUILT_IN.has(name) else with_all()


def with_all() -> _native.Registry:
    """Every driver. A package's own is imported only when a source uses it."""
    registry = BUILT_IN
    for name, entry_point in _entry_points().items():
        if not _is_reserved(name):
            registry = registry.with_driver(name, f"From {entry_point.module}", _opener(name))
    return with_registered(registry)


def with_registered(registry: _native.Registry | None = None) -> _native.Registry:
    """The drivers that are known without a look through the installed packages."""
    registry = registry or BUILT_IN
    for name, driver in _registered.items():
        summary = (driver.__doc__ or "").strip().partition("\n")[0]
        registry = registry.with_driver(name, summary, _opener(name))
    return registry


def _is_reserved(name: str) -> bool:
    """Programs and packages had their own `zarr` and `netcdf` before those were built in."""
    return BUILT_IN.own_name(name) not in (None, *DATASET_DRIVERS)


def _opener(name: str) -> Callable[[list[str] | None, str], Adapter]:
    def open_source(paths: list[str] | None, args: str) -> Adapter:
        driver = python_driver(name)
        if driver is None:
            raise UnknownNameError(f"the driver '{name}' is no longer registered")
        return Adapter(driver, paths, args)

    return open_source


@cache
def _entry_points() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group="sourcebook.drivers")}
