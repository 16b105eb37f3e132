from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

from . import _native
from ._arguments import Path, file_name, whole_number
from ._errors import WrongTypeError, own_errors_in_methods, warn_caller

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_MAX_SIDE = 2**32 - 1


class HeatMap(NamedTuple):
    """The cells of a heat map. Each is the mean of the values that it covers, leaving out NaN."""

    values: NDArray[np.float64]
    #: The names of the first and the second axis.
    y: str
    x: str
    #: For each row and each column of cells, the first index of the source that it covers.
    rows: list[int]
    columns: list[int]
    #: The coordinates at those indices, if a dataset gives them. A time is in seconds since 1970.
    y_coordinates: list[float] | None = None
    x_coordinates: list[float] | None = None


@own_errors_in_methods
class Figure:
    """What `Source.plot` drew. A notebook shows it as a picture, and a terminal as text."""

    def __init__(self, native: _native.Figure) -> None:
        self._native = native

    @property
    def x(self) -> str | None:
        """The name of the x axis, unless this is a contact sheet."""
        return self._native.x_name()

    @property
    def curves(self) -> dict[str, NDArray[np.float64]]:
        """Each curve's points after thinning, as rows of x and y. A y of NaN is a gap.

        The keys are the names in the legend, such as `"loss"` or `"loss (run1.h5)"`.
        """
        import numpy as np

        return {name: np.array(points).reshape(-1, 2) for name, points in self._native.curves()}

    @property
    def heat_map(self) -> HeatMap | None:
        """The cells and axes, if this is a heat map."""
        import numpy as np

        if (found := self._native.heat_map()) is None:
            return None
        values, (y, rows, y_coordinates), (x, columns, x_coordinates) = found
        return HeatMap(np.array(values), y, x, rows, columns, y_coordinates, x_coordinates)

    @property
    def images(self) -> list[tuple[int, str]]:
        """The row and class of each image on a contact sheet."""
        return self._native.images()

    def save(self, path: Path) -> None:
        """Writes an `.svg` or a `.png` file."""
        self._native.save(file_name(path))

    def to_svg(self) -> str:
        return self._native.svg()

    def to_png(self) -> bytes:
        return self._native.png()

    def to_text(
        self, width: SupportsIndex = 80, height: SupportsIndex = 24, *, color: bool = False
    ) -> str:
        """Lines for a terminal of this size, with ANSI colours if `color` is set."""
        size = whole_number(width, "width"), whole_number(height, "height")
        return self._native.text(*size, bool(color))

    def __repr__(self) -> str:
        from shutil import get_terminal_size

        return self.to_text(*get_terminal_size())

    def _repr_png_(self) -> bytes:
        return self.to_png()


def draw(
    source: _native.Source, part: _native.Part, path: Path | None, options: dict[str, Any]
) -> Figure:
    for name in ("x", "by", "title"):
        if not isinstance(options[name], str | None):
            raise WrongTypeError(f"{name} must be text, not {type(options[name]).__name__}")
    if (heat_map := options["heat_map"]) is not None:
        options["heat_map"] = bool(heat_map)
    for name in ("images", "smooth"):
        if options[name] is not None:
            options[name] = whole_number(options[name], name)
    if (size := options["size"]) is not None:
        if not isinstance(size, tuple | list) or len(size) != 2:
            raise WrongTypeError("size must be a width and a height")
        options["size"] = tuple(min(whole_number(side, "size"), _MAX_SIDE) for side in size)
    options = {"others": [], "labels": None, **options}
    native = _native.Figure(source, part, None if path is None else file_name(path), options)
    for note in native.notes():
        warn_caller(note)
    return Figure(native)
