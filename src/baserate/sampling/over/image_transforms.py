"""Transforms for `Augmenter`. An image is (height, width) or (height, width, channels)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.sampling import checks
from baserate.sampling.containers.arithmetic import narrow

Image = NDArray[Any]


@dataclass(frozen=True)
class Flip:
    """Mirror left to right, or with `vertical` top to bottom."""

    vertical: bool = False

    def __call__(self, image: Image) -> Image:
        return np.flip(_checked(image), 0 if self.vertical else 1)


@dataclass(frozen=True)
class Rotate:
    """Turn about the centre by up to `degrees`, either way. Edge pixels fill the corners."""

    degrees: float = 15

    def __call__(self, image: Image, rng: np.random.Generator) -> Image:
        angle = np.radians(rng.uniform(-1, 1) * checks.amount("degrees", self.degrees))
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        centre = (np.array(_checked(image).shape[:2]) - 1) / 2
        return _warped(image, turn, centre - turn @ centre)


@dataclass(frozen=True)
class Shift:
    """Move by up to `pixels` along each axis, and by one at least. Edge pixels fill the gap."""

    pixels: int = 1

    def __call__(self, image: Image, rng: np.random.Generator) -> Image:
        most, moves = checks.whole("pixels", self.pixels), np.zeros(2, int)
        while not moves.any():
            moves = rng.integers(-most, most + 1, 2)
        for axis, move in enumerate(moves):
            image = _checked(image).take(np.arange(image.shape[axis]) + move, axis, mode="clip")
        return image


@dataclass(frozen=True)
class Recolour:
    """Brighten or dim each channel by up to `strength`, as a share of its values.

    Integers stop at the ends of their dtype. Floats stop at 1, or at the image's brightest value.
    """

    strength: float = 0.2

    def __call__(self, image: Image, rng: np.random.Generator) -> Image:
        change = rng.uniform(-1, 1, _checked(image).shape[2:])
        tinted = image * (1 + change * checks.amount("strength", self.strength)).clip(0)
        if image.dtype.kind == "f":
            tinted = np.minimum(tinted, np.nanmax(image, initial=1))
        return narrow(tinted, image.dtype)


def _checked(image: Image) -> Image:
    if image.ndim not in (2, 3):
        raise InputError(
            f"An image is (height, width) or (height, width, channels), and this row's shape is "
            f"{image.shape}. For flat rows, pass the Augmenter a shape, such as shape=(8, 8)."
        )
    return image


def _warped(image: Image, matrix: NDArray[np.float64], offset: NDArray[np.float64]) -> Image:
    from scipy.ndimage import affine_transform

    planes = [
        affine_transform(plane, matrix, offset, order=1, mode="nearest")
        for plane in np.moveaxis(np.atleast_3d(image).astype(float), 2, 0)
    ]
    return narrow(np.stack(planes, axis=2).reshape(image.shape), image.dtype)
