"""Move a model to another prevalence, known or estimated from unlabelled rows."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import brentq
from sklearn.utils.validation import check_is_fitted

from baserate._utils.docstrings import documented
from baserate._utils.validation import check_choice, check_open_share
from baserate.decisions import shift_prevalence
from baserate.decisions.calibration import check_probabilities
from baserate.errors import InputError
from baserate.metrics.inputs import as_numbers
from baserate.metrics.scored import ScoredRows
from baserate.models.glossary import GLOSSARY, ONE_THREAD
from baserate.models.remedies.base import HeldOut, TwoClasses
from baserate.models.remedies.cutoffs import UntouchedRemedy
from baserate.models.training_data import TrainingData
from baserate.models.wrapping import cv_folds, event_code
from baserate.stats import Estimate

_EDGE = 1e-9


@documented(GLOSSARY)
def estimate_prevalence(
    y: Any,
    probabilities: Any,
    new_probabilities: Any,
    method: str = "em",
    *,
    sample_weight: Any = None,
    positive: Any = None,
) -> Estimate:
    """Estimate the share of positives among unlabelled rows, from a model's probabilities.

    This assumes that each class looks as it did in the labelled rows (label shift).

    Parameters:
        y: The labels of rows that the model did not train on.
        probabilities: The model's probabilities for those rows.
        new_probabilities: Its probabilities for the unlabelled rows.
        method: "em" (Saerens et al. 2002) needs calibrated probabilities. "bbse" (Lipton et al.
            2018) reads only the share of rows above the old prevalence, and is noisier.

    Returns:
        The share, with a 95% interval that allows for the size of both samples. Its `reason` says
        so if the estimate stopped at 0 or 1.

    Examples:
        >>> from baserate.datasets import binormal_scores
        >>> y, chance = binormal_scores(50_000, rate=0.02, auc=0.95, seed=0)
        >>> new = np.r_[chance[y == 0][:9_000], np.resize(chance[y == 1], 1_000)]
        >>> round(estimate_prevalence(y, chance, new).value, 2)
        0.1
    """
    check_choice(method, ("em", "bbse"), "method")
    rows = ScoredRows.of(y, probabilities, sample_weight, positive=positive)
    new = as_numbers(new_probabilities, "new_probabilities")
    for chances in (rows.scores, new):
        check_probabilities(chances)
    if not (len(new) and all(rows.class_totals)):
        raise InputError("A prevalence needs labelled rows of both classes, and some new rows.")
    old = rows.class_totals[0] / sum(rows.class_totals)
    if method == "bbse":
        return _from_marks(rows, 1.0 * (rows.scores >= old), 1.0 * (new >= old), None, "BBSE")
    likeliest = _likeliest(new, old)
    at = float(np.clip(likeliest, 0.05, 0.95))  # Further out, a few rows would carry the mean.
    marks, new_marks = (shift_prevalence(chances, old, at) for chances in (rows.scores, new))
    return _from_marks(rows, marks, new_marks, likeliest, "EM")


def _likeliest(chances: np.ndarray, old: float) -> float:
    """EM creeps toward the prevalence that equals its own mean probability. Solve for it."""

    def excess(prevalence: float) -> float:
        return shift_prevalence(chances, old, prevalence).mean() - prevalence

    if excess(_EDGE) <= 0 or excess(1 - _EDGE) >= 0:
        return float(excess(_EDGE) > 0)
    return brentq(excess, _EDGE, 1 - _EDGE)


def _from_marks(
    rows: ScoredRows, marks: np.ndarray, new_marks: np.ndarray, value: float | None, method: str
) -> Estimate:
    """The new rows' mean mark is a mix of the two classes' means. The interval is Fieller's."""
    weights = rows.weigh(1)
    (high, high_noise), (low, low_noise) = (
        _mean(marks[side], weights[side]) for side in (rows.labels, ~rows.labels)
    )
    seen, seen_noise = _mean(new_marks, np.ones(len(new_marks)))
    if not high - low > 1.96 * np.sqrt(high_noise + low_noise):
        return Estimate.undefined("the model cannot be shown to tell the classes apart")
    mix = (seen - low) / (high - low)
    gap = np.polynomial.Polynomial([seen - low, low - high])
    noise = np.polynomial.Polynomial(
        [seen_noise + low_noise, -2 * low_noise, high_noise + low_noise]
    )
    value = mix if value is None else value
    # EM's estimate leans on the calibration, so its interval is stretched to hold it.
    ends = np.clip([*(gap**2 - 1.96**2 * noise).roots().real, value], 0, 1)
    reason = None if 0 < value < 1 else "it stopped at the edge of the range from 0 to 1"
    return Estimate(float(ends[-1]), float(ends.min()), float(ends.max()), method, reason=reason)


def _mean(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """A mean of values from 0 to 1, and its variance, allowing for one extreme row not yet seen."""
    share = weights / weights.sum()
    mean = float(share @ values)
    return mean, float(share**2 @ (values - mean) ** 2 + (share @ share) ** 2)


@documented(GLOSSARY, ONE_THREAD)
@dataclass(eq=False, repr=False)
class PrevalenceClassifier(TwoClasses, UntouchedRemedy):
    """Move a classifier's probabilities to another prevalence than that of its training rows.

    For a model that is already fitted, pass `FrozenEstimator(model)` and fit on rows that it has
    not seen.

    Parameters:
        prevalence: The share of positives where the model will be used. If it is not known, call
            `adapt` with unlabelled rows.

    Attributes:
        prevalence_: The prevalence at which `predict_proba` holds.
        trained_prevalence_: That of the training rows.
        estimate_: After `adapt`, the estimated prevalence with its interval.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(2000, 3, rate=0.5, auc=0.95, seed=0)
        >>> model = PrevalenceClassifier(prevalence=0.01).fit(X, y)
        >>> bool(model.predict_proba(X[y == 0])[:, 1].mean() < 0.01)
        True
    """

    calibration = "held-out"

    estimator: Any = None
    prevalence: float | None = None
    _: KW_ONLY
    positive: Any = None
    cv: Any = 5
    n_jobs: int | None = None
    random_state: Any = 0

    @documented(GLOSSARY)
    def adapt(self, X: Any, method: str = "em") -> Self:
        """Move to the estimated prevalence of unlabelled rows, but never to under half a row.

        Parameters:
            method: "em" or "bbse", as for `estimate_prevalence`.

        Returns:
            This estimator.
        """
        check_is_fitted(self)
        new = self.calibration_.apply(self.trained_proba(X))[:, self._event]
        events, chances, weights = self._labelled
        estimate = estimate_prevalence(events, chances, new, method, sample_weight=weights)
        if not estimate.defined:
            raise InputError(f"Cannot estimate the prevalence: {estimate.reason}. Give it instead.")
        self.estimate_ = estimate
        self.prevalence_ = float(np.clip(estimate.value, 0.5 / len(new), 1 - 0.5 / len(new)))
        return self

    @documented(GLOSSARY)
    def predict(self, X: Any) -> np.ndarray:
        """Predict the likelier class at `prevalence_`.

        Returns:
            One of `classes_` for each row.
        """
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _settle(self, data: TrainingData) -> None:
        self._event = event_code(data, self.positive)
        if self.prevalence is not None:
            check_open_share(self.prevalence, "prevalence")

    def _held_out(self, data: TrainingData) -> HeldOut:
        return self._cross_fit(data, cv_folds(data, self.cv, self.random_state))

    def _calibrate(self, data: TrainingData, rows: np.ndarray, scores: np.ndarray) -> None:
        super()._calibrate(data, rows, scores)
        events = data.codes[rows] == self._event
        weights = None if data.weights is None else data.weights[rows]
        self._labelled = events, self.calibration_.apply(scores)[:, self._event], weights
        self.trained_prevalence_ = float(np.average(events, weights=weights))
        self.prevalence_ = self.prevalence or self.trained_prevalence_

    def _natural(self, scores: np.ndarray, X: Any) -> np.ndarray:
        chance = super()._natural(scores, X)[:, self._event]
        moved = shift_prevalence(chance, self.trained_prevalence_, self.prevalence_)
        return np.column_stack([1 - moved, moved] if self._event else [moved, 1 - moved])
