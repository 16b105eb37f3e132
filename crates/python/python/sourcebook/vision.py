"""Decoded images: one at a time, in batches, and as a PyTorch dataset."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal, SupportsIndex, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import integer, one_or_several, position, whole_number
from ._arrays import to_numpy
from ._batches import Batches
from ._errors import (
    ChangedError,
    Error,
    InvalidArgumentError,
    WrongTypeError,
    own_errors,
    printable,
)
from ._images import ImageMethods
from ._seeds import draw_seed

__all__ = ["Batches", "Dataset", "Transform", "TransformOptions"]

_MAX_SIDE = 2**32 - 1


class TransformOptions(TypedDict, total=False):
    """The keywords of a `Transform`. Each may be left out."""

    resize: SupportsIndex | Sequence[SupportsIndex] | None
    """The length of the shorter side, or a height and a width."""
    crop: SupportsIndex | Sequence[SupportsIndex] | None
    """The side of a square from the centre, or a height and a width."""
    train: bool
    """Takes a random part instead, resized to `crop` and flipped at random."""
    scale: Sequence[float] | None
    """The least and greatest share of the area that `train` takes: 0.08 and 1."""
    ratio: Sequence[float] | None
    """The least and greatest width by height that `train` takes: 3/4 and 4/3."""
    flip: float | None
    """The chance that `train` swaps left and right: 0.5."""
    interpolation: Literal["bilinear", "bicubic"]
    draft: bool
    """Decodes a large JPEG in part or reduced, which is faster and may change the pixels."""
    normalize: bool | Sequence[ArrayLike]
    """Gives `float32` with the channels first: by ImageNet's figures, or by `(mean, std)`.

    Each of the two is one number, or one for each channel.
    """
    max_pixels: SupportsIndex | None
    """A larger image is refused before it is decoded: 2**27."""


class Transform:
    """Turns an encoded image into an array: `uint8` of `(H, W, 3)`, unless normalised.

    Its keywords are the `TransformOptions`.
    """

    @own_errors
    def __init__(self, **options: Unpack[TransformOptions]) -> None:
        for name in options.keys() - TransformOptions.__annotations__.keys():
            valid = ", ".join(TransformOptions.__annotations__)
            raise WrongTypeError(f"unknown argument '{name}' (a transform takes: {valid})")
        normalize = options.get("normalize")
        limit = options.get("max_pixels")
        self._options = {
            "resize": _size(options.get("resize"), "resize"),
            "crop": _size(options.get("crop"), "crop"),
            "train": bool(options.get("train")),
            "scale": _numbers(options.get("scale"), "scale", (2,), "two numbers"),
            "ratio": _numbers(options.get("ratio"), "ratio", (2,), "two numbers"),
            "flip": _numbers(options.get("flip"), "flip", (), "a number"),
            "interpolation": str(options.get("interpolation", "bilinear")),
            "draft": bool(options.get("draft")),
            "normalize": bool(normalize)
            if isinstance(normalize, bool | np.bool_ | None)
            else _mean_and_std(normalize),
            "max_pixels": None if limit is None else whole_number(limit, "max_pixels", least=1),
        }
        _native.check_transform(self._options)

    def __call__(self, encoded: bytes, seed: SupportsIndex | None = None) -> NDArray[Any]:
        """Without a seed, `train` draws one from `random`, or PyTorch if only that is seeded."""
        if not isinstance(encoded, bytes | bytearray | memoryview):
            raise WrongTypeError(f"an encoded image is bytes, not {type(encoded).__name__}")
        if seed is None:
            seed = draw_seed() if self._options["train"] else 0
        seed = integer(seed, "seed") % 2**64
        return to_numpy(_native.transform_image(bytes(encoded), self._options, seed))

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._options.items() if value)
        return f"Transform({', '.join(given)})"


def _mean_and_std(value: Any) -> Any:
    """One number stands for all three channels."""
    with suppress(TypeError, ValueError):
        mean, std = value
        value = [np.broadcast_to(np.asarray(it, float).ravel(), 3) for it in (mean, std)]
    return _numbers(value, "normalize", (2, 3), "(mean, std), of one or three numbers each")


def _size(value: Any, name: str) -> int | tuple[int, ...] | None:
    def side(length: SupportsIndex) -> int:
        return min(whole_number(length, name, least=1), _MAX_SIDE)

    if not isinstance(value, tuple | list):
        return None if value is None else side(value)
    if len(value) != 2:
        raise InvalidArgumentError(f"{name} must be one number, or a height and a width")
    return tuple(map(side, value))


def _numbers(value: Any, name: str, shape: tuple[int, ...], expected: str) -> Any:
    try:
        return None if value is None else np.asarray(value, float).reshape(shape).tolist()
    except (TypeError, ValueError):
        raise InvalidArgumentError(f"{name} must be {expected}, not {value!r}") from None


class Dataset:
    """A map-style dataset of `(transform(encoded bytes), label)`, from `Source.with_transform`."""

    def __init__(self, source: ImageMethods, transform: Callable[[bytes], Any]) -> None:
        if not hasattr(source, "_samples"):
            raise WrongTypeError(f"expected a source of images, not {type(source).__name__}")
        if not callable(transform):
            raise WrongTypeError(f"a transform must be callable, not {type(transform).__name__}")
        self._source = source
        self.transform = transform
        self._identity = _identity(source)
        self._is_checked = True

    @property
    def classes(self) -> list[str]:
        return self._checked().classes

    @property
    def targets(self) -> NDArray[np.int64]:
        return self._checked().targets

    def __len__(self) -> int:
        return self._identity[0]

    def __getitem__(self, index: SupportsIndex) -> tuple[Any, int]:
        row = position(index, len(self), "sample")
        return self._apply(row, *self._checked()._samples().sample(row))

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[tuple[Any, int]]:
        rows = [position(index, len(self), "sample") for index in one_or_several(indices)]
        samples = self._checked()._samples().samples(rows)
        return [self._apply(row, *sample) for row, sample in zip(rows, samples, strict=True)]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_is_checked": False}

    def _checked(self) -> ImageMethods:
        """A spawned worker opens the source anew, and must find the same rows and labels."""
        if not self._is_checked and _identity(self._source) != self._identity:
            raise ChangedError("the samples or classes have changed since the dataset was made")
        self._is_checked = True
        return self._source

    def _apply(self, row: int, encoded: bytes, label: int) -> tuple[Any, int]:
        try:
            return self.transform(encoded), label
        except Exception as error:
            place = self._source._samples().sample_place(row)
            if isinstance(error, Error):
                raise type(error)(f"{place}: {error}") from None
            error.add_note(printable(f"in {place}"))
            raise


def _identity(source: ImageMethods) -> tuple[int, int]:
    return source._samples().shape[0] or 0, zlib.crc32(repr(source.classes).encode())
