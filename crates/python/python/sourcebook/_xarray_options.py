"""Divides a dataset's arguments between its driver and xarray."""

import json
from contextlib import suppress
from typing import Any

DECODING = (
    "mask_and_scale",
    "decode_times",
    "decode_timedelta",
    "use_cftime",
    "concat_characters",
    "decode_coords",
    "drop_variables",
)
"""The keywords that xarray passes on to a back end."""
_KEYWORDS = (
    *DECODING,
    "decode_cf",
    "chunks",
    "cache",
    "create_default_indexes",
    "inline_array",
    "chunked_array_type",
    "from_array_kwargs",
)
_NESTED = ("backend_kwargs", "xarray_kwargs")
FOR_XARRAY = {"_for_xarray": True}
"""Makes a driver give stored values, except where joined files store a variable differently."""


def for_xarray(args: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `xarray.open_dataset` among a driver's arguments. Outer ones win."""
    options: dict[str, Any] = {}
    for name in _NESTED:
        if isinstance(nested := _from_text(args.get(name)), dict):
            options |= for_xarray(nested)
    own = {name: _from_text(args[name]) for name in _KEYWORDS if args.get(name) is not None}
    return options | own


def for_driver(args: dict[str, Any]) -> dict[str, Any]:
    """The arguments without those that only xarray needs, which may be any Python object."""
    kept: dict[str, Any] = {}
    for name, value in args.items():
        if name in _NESTED and isinstance(value, dict):
            kept[name] = for_driver(value)
        elif name not in _KEYWORDS:
            kept[name] = value
        elif value is None:
            continue
        elif name == "drop_variables":
            kept[name] = value if isinstance(value, str) else list(value)
        elif name in ("decode_cf", "decode_times", "use_cftime"):
            # For a coder or a mapping, the driver joins times as numbers, which xarray decodes.
            kept[name] = value if isinstance(value, bool | str) else name == "use_cftime"
    return kept


def _from_text(value: Any) -> Any:
    """A template gives text, and the text `False` would count as true."""
    if not isinstance(value, str):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if value.startswith(("{", "[")) or value.lstrip("-").isdecimal():
        with suppress(ValueError):
            return json.loads(value)
    return value
