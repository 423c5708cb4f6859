"""New rows made by transforming real ones."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np

from baserate.errors import InputError
from baserate.sampling.base import OverSampler, SamplingProblem, parameters
from baserate.sampling.containers import CellKind
from baserate.sampling.containers.arithmetic import narrow
from baserate.sampling.over.smote import share_out
from baserate.sampling.plan import RowPlan, no_rows

Transform = Callable[..., Any]


@parameters
class Augmenter(OverSampler):
    """Add transformed copies of the smaller classes' rows. Rows are arrays of any shape.

    A transform takes one row and returns one of the same shape. If it has a parameter `rng`, it
    gets the sampler's random generator. Of several `transforms`, each new row goes through a
    random selection, at least one, in order. `shape` reshapes flat rows for them, such as (8, 8).

    >>> X = np.array([[1, 2], [3, 4], [5, 6]])
    >>> Augmenter(np.flip).fit_resample(X, [0, 0, 1])[0].tolist()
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
