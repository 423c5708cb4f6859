"""The one figure by which decisions are judged, and its interval over overlapping folds."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from baserate.decisions import Objective
from baserate.metrics import Confusion, RowCosts
from baserate.stats import Estimate

PER_ROWS = 1_000
_NAMES = {
    "cost": f"cost per {PER_ROWS:,} rows",
    "youden": "Youden's index",
    "top-left": "distance from the ROC corner",
    "recall": "recall",
    "specificity": "specificity",
}


@dataclass(frozen=True)
class Measure:
    """What an objective asks to be made best. `goal` is one of Objective's goals."""

    goal: str
    beta: float = 1.0

    @classmethod
    def of(cls, objective: Objective) -> "Measure":
        fixed_cutoff = "f-beta" if objective.costs is None else "cost"
        goal = {"capacity": "recall", "cutoff": fixed_cutoff}.get(objective.goal, objective.goal)
        return cls(goal, objective.beta or 1.0)

    @property
    def name(self) -> str:
        return _NAMES.get(self.goal, f"F{self.beta:g}")

    @property
    def sign(self) -> int:
        """1 if more is better, and -1 if less is."""
        return -1 if self.goal in ("cost", "top-left") else 1

    def __call__(
        self, y: np.ndarray, flagged: np.ndarray, weights: np.ndarray, costs: RowCosts | None
    ) -> float:
        """`flagged` is the share of each row that was flagged."""
        if self.goal == "cost" and costs is not None:
            loss, fee = costs.stakes(y)
            return float(PER_ROWS * np.average(loss + flagged * (fee - loss), weights=weights))
        counts = Confusion(*(weights @ (t * f) for f in (flagged, 1 - flagged) for t in (y, ~y)))
        recall, specificity = counts.recall, counts.specificity
        figures = {
            "f-beta": counts.f_beta(self.beta),
            "youden": recall + specificity - 1,
            "top-left": np.hypot(1 - recall, 1 - specificity),
            "recall": recall,
            "specificity": specificity,
        }
        return float(figures[self.goal])

    def grain(self, y: np.ndarray, weights: np.ndarray, costs: RowCosts | None) -> float:
        """About how far one more catch would move the figure."""
        if self.goal == "cost" and costs is not None:
            return float(PER_ROWS * abs(weights @ (y * costs.saving(y))) / y.sum() / weights.sum())
        return 1 / np.count_nonzero(~y if self.goal == "specificity" else y)


def over_folds(
    values: np.ndarray, test_to_train: float, comparisons: int = 1, grain: float = 0.0
) -> Estimate:
    """The mean of a figure over folds, with the corrected t interval of Nadeau and Bengio (2003).

    Folds share training rows, so more of them cannot shrink the variance below `test_to_train`
    times that of one. The 95% level holds for all `comparisons` at once (Bonferroni). `grain`, the
    effect of one positive, is added to one fold, so that agreement by luck is not taken as proof.
    """
    count, mean = len(values), float(np.mean(values))
    variance = np.var(values, ddof=1) + grain**2 / count
    half = reach(variance * (1 / count + test_to_train), count, comparisons)
    return Estimate(mean, mean - half, mean + half, "corrected resampled t")


def reach(variance: float, folds: int, comparisons: int) -> float:
    """Half the width of a t interval that holds at 95% for all `comparisons` at once."""
    return float(stdtrit(folds - 1, 1 - 0.025 / comparisons) * np.sqrt(variance))


def within(estimate: Estimate, least: float, most: float) -> Estimate:
    """Cut an interval down to the values that the figure can take."""
    return replace(estimate, low=max(estimate.low, least), high=min(estimate.high, most))
