"""New rows made by transforming real ones, and the built-in transforms of images."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.validation import check_whole
from baserate.errors import InputError
from baserate.sampling import checks
from baserate.sampling.base import OverSampler, SamplingProblem, parameters
from baserate.sampling.containers import CellKind
from baserate.sampling.containers.arithmetic import narrow
from baserate.sampling.glossary import described
from baserate.sampling.over.smote import share_out
from baserate.sampling.plan import RowPlan, no_rows

Transform = Callable[..., Any]
Image = NDArray[Any]  # (height, width) or (height, width, channels)


@described
@parameters
class Augmenter(OverSampler):
    """Add transformed copies of the smaller classes' rows, which are arrays of any shape.

    Parameters:
        transforms: A function from a row to a row of the same shape, or a list of them. One that
            has a parameter `rng` gets the sampler's random generator. Each new row goes through a
            random selection of the list, at least one, in order.
        shape: The shape to give flat rows for the transforms, such as (8, 8).

    Examples:
        >>> Augmenter(lambda row: row[::-1]).fit_resample([[1, 2], [3, 4], [5, 6]], [0, 0, 1])[0]
        [[1, 2], [3, 4], [5, 6], [6, 5]]
    """

    transforms: Transform | Sequence[Transform] = field(kw_only=False)
    shape: tuple[int, ...] | None = None

    def _grow(self, problem: SamplingProblem, code: int, size: int) -> RowPlan:
        rng, rows = problem.rng, problem.classes.rows(code)
        transforms = self._bound(rng)
        originals = self._originals(problem, rows)
        which = np.repeat(np.arange(len(rows)), share_out(size, np.ones(len(rows)), rng))
        applied = rng.random((size, len(transforms))) < 0.5
        applied[np.arange(size), rng.integers(len(transforms), size=size)] = True
        values = originals[which]
        for row, chosen in enumerate(applied):
            for step in np.flatnonzero(chosen):
                result = np.asarray(transforms[step](values[row].copy()))
                if result.shape != originals.shape[1:]:
                    raise InputError(
                        f"A transform turned a row of shape {originals.shape[1:]} into one of "
                        f"shape {result.shape}. It must keep the shape."
                    )
                values[row] = narrow(result, values.dtype)
        return RowPlan(no_rows(), rows[which], values=values.reshape(size, -1))

    def _bound(self, rng: np.random.Generator) -> list[Transform]:
        given = self.transforms if isinstance(self.transforms, Sequence) else [self.transforms]
        if not given or not all(map(callable, given)):
            raise InputError(f"transforms must be a function or a list of them, not {given!r}.")
        return [partial(step, rng=rng) if _takes_rng(step) else step for step in given]

    def _originals(self, problem: SamplingProblem, rows: Any) -> Any:
        X = problem.X
        if any(kind is not CellKind.NUMBER for kind in X.kinds):
            raise InputError("Augmenter transforms numbers, and X has text or dates. Drop those.")
        shape = X.shape[1:] if self.shape is None else self.shape
        if np.prod(shape) != X.width:
            raise InputError(f"Rows of {X.width} cells cannot take the shape {shape}.")
        given = problem.given[0]
        numeric = isinstance(given, np.ndarray) and given.dtype != object
        cells = given[rows] if numeric else X.matrix(range(X.width), rows)
        cells = cells if isinstance(cells, np.ndarray) else cells.toarray()
        return cells.reshape(len(rows), *shape)


def _takes_rng(transform: Transform) -> bool:
    try:
        return "rng" in inspect.signature(transform).parameters
    except ValueError:  # some built-in functions have no signature
        return False


@dataclass(frozen=True)
class Flip:
    """Mirror an image, for `Augmenter`.

    Parameters:
        vertical: Whether to mirror top to bottom, and not left to right.

    Examples:
        >>> Flip()(np.array([[1, 2], [3, 4]])).tolist()
        [[2, 1], [4, 3]]
    """

    vertical: bool = False

    def __call__(self, image: Image) -> Image:
        return np.flip(_checked(image), 0 if self.vertical else 1)


@dataclass(frozen=True)
class Rotate:
    """Turn an image about its centre by a random angle, for `Augmenter`. Edges fill the corners.

    Parameters:
        degrees: The largest angle, either way.

    Examples:
        >>> Rotate(15)(np.eye(8), np.random.default_rng(0)).shape
        (8, 8)
    """

    degrees: float = 15

    def __call__(self, image: Image, rng: np.random.Generator) -> Image:
        angle = np.radians(rng.uniform(-1, 1) * checks.amount("degrees", self.degrees))
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        centre = (np.array(_checked(image).shape[:2]) - 1) / 2
        return _warped(image, turn, centre - turn @ centre)


@dataclass(frozen=True)
class Shift:
    """Move an image at random by one pixel or more, for `Augmenter`. Edge pixels fill the gap.

    Parameters:
        pixels: The longest move along each axis.

    Examples:
        >>> Shift(1)(np.eye(8), np.random.default_rng(0)).shape
        (8, 8)
    """

    pixels: int = 1

    def __call__(self, image: Image, rng: np.random.Generator) -> Image:
        most, moves = check_whole(self.pixels, "pixels"), np.zeros(2, int)
        while not moves.any():
            moves = rng.integers(-most, most + 1, 2)
        for axis, move in enumerate(moves):
            image = _checked(image).take(np.arange(image.shape[axis]) + move, axis, mode="clip")
        return image


@dataclass(frozen=True)
class Recolour:
    """Brighten or dim each channel of an image at random, for `Augmenter`.

    Integers stop at the ends of their dtype. Floats stop at 1, or at the image's brightest value.

    Parameters:
        strength: The largest change, as a share of the channel's values.

    Examples:
        >>> Recolour(0.2)(np.full((1, 1, 3), 100), np.random.default_rng(0)).tolist()
        [[[105, 91, 82]]]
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
