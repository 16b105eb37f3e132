"""Metadata crosses from the engine as JSON, which has no NaN and no infinity."""

import json
from typing import Any


def with_floats(text: str, non_finite: list[str]) -> dict[str, Any]:
    """Parses metadata, and turns the strings at these JSON pointers back into floats."""
    metadata: dict[str, Any] = json.loads(text)
    for pointer in non_finite:
        *parents, last = pointer.split("/")[1:]
        holder: Any = metadata
        for token in parents:
            holder = holder[_key(holder, token)]
        key = _key(holder, last)
        holder[key] = float(holder[key])
    return metadata


def _key(holder: object, token: str) -> int | str:
    return int(token) if isinstance(holder, list) else token.replace("~1", "/").replace("~0", "~")
