"""Optional packages, imported on use."""

from importlib import import_module
from typing import Any

from ._errors import MissingExtraError


def require(module: str, extra: str) -> Any:
    """Imports a module, or says which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        message = f"this needs {package}; install it with: pip install {package}"
        raise MissingExtraError(f"{message} (or 'sourcebook[{extra}]')") from error
