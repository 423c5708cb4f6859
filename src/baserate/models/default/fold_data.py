"""The rows that the members learn from, fold by fold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from baserate.features.encoding import Directions, Matrix
from baserate.features.folds import BinaryLabels, Numbers
from baserate.models.inference.base import Member, Scores


@dataclass(frozen=True)
class FoldData:
    """`matrices[k]` holds every row, made without the labels of fold `k`.

    `directions` has 1 for each column with which risk may only rise, and -1 if it may only fall.
    """

    matrices: list[Matrix]
    y: BinaryLabels
    weights: Scores
    fold: Numbers
    seed: int
    jobs: int | None
    directions: Directions | None = None

    @property
    def folds(self) -> range:
        return range(len(self.matrices))

    @cached_property
    def rarer_count(self) -> int:
        return int(min(self.y.sum(), (~self.y).sum()))

    def training_rows(self, fold: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.fold != fold)

    def held_out_rows(self, fold: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.fold == fold)

    def base_log_odds(self, rows: NDArray[np.intp] | slice = slice(None)) -> float:
        return float(special.logit(np.average(self.y[rows], weights=self.weights[rows])))

    def random(self, *stream: int) -> np.random.Generator:
        """Each piece of work has its own stream, so that the order of threads does not matter."""
        return np.random.default_rng([self.seed, *stream])


@dataclass(frozen=True)
class FittedMember:
    """One kind of member: for each fold the one that did not see it, and all side by side.

    Scores are log-odds above the base rate of the rows trained on. Otherwise a fold with many
    positives would be scored low, merely because it left few to the others.
    """

    by_fold: list[Member]
    together: Member

    def held_out(self, folded: FoldData) -> Scores:
        scores = np.empty(len(folded.y))
        for fold, member in enumerate(self.by_fold):
            rows = folded.held_out_rows(fold)
            scores[rows] = member.scores(folded.matrices[fold][rows])
        return scores


def improves(loss: float, least: float) -> bool:
    """Whether a total held-out loss has fallen by enough to be worth more training."""
    return loss < least * (1 - 2e-4) - 0.1


def log_loss(log_odds: NDArray, y: BinaryLabels, weights: Scores) -> float:
    return float((weights * np.logaddexp(0, np.where(y, -log_odds, log_odds))).sum())
