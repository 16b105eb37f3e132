"""Every failure is an `Error`, and also the built-in that a Python user would catch."""


class Error(Exception):
    """The base of all of Sourcebook's errors. Its attributes say where it arose, if known."""

    catalog: str | None = None
    entry: str | None = None
    file: str | None = None
    is_network: bool = False

    def __str__(self) -> str:
        # Names from files reach a terminal in tracebacks, and KeyError would add quotes.
        return printable(str(self.args[0])) if self.args else ""


class NotFoundError(Error, FileNotFoundError):
    """A file is missing, or a glob matches nothing."""


class AlreadyExistsError(Error, FileExistsError):
    """A file exists that was to be new."""


class PermissionDeniedError(Error, PermissionError):
    """A file may not be read or written."""


class ChangedError(Error, OSError):
    """A file changed after it was opened."""


class StorageError(Error, OSError):
    """The operating system or the network reported another failure."""


class UnknownNameError(Error, KeyError):
    """No entry, column or node has that name."""


class UnknownAttributeError(UnknownNameError, AttributeError):
    """A name that was used as an attribute is unknown."""


class InvalidArgumentError(Error, ValueError):
    """An argument, a parameter or a selection is wrong."""


class WrongTypeError(InvalidArgumentError, TypeError):
    """An argument is of the wrong type."""


class InvalidDataError(Error, ValueError):
    """A file or a catalog is malformed, cut short, damaged or past a limit."""


class UnsupportedError(Error, ValueError):
    """The input needs a driver, a codec or a type that Sourcebook lacks."""


class OutOfRangeError(Error, IndexError):
    """An index, or a partition, row or sample number, is past the end."""


class InvalidIndexError(OutOfRangeError, WrongTypeError):
    """A key cannot index an array. NumPy raises an IndexError, a TypeError or a ValueError."""


class OutOfMemoryError(Error, MemoryError):
    """The result would not fit in memory."""


class MissingExtraError(Error, ImportError):
    """An optional package is not installed."""


class InternalError(Error, RuntimeError):
    """A driver failed or broke its contract, or Sourcebook has a bug."""


class StorageWarning(UserWarning):
    """Something to know that is no error, such as that a cached copy stood in for a server."""


def printable(text: str) -> str:
    """The text with its control characters escaped."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
