"""Single figures of scores, as plain numbers. `Evaluation` gives them with intervals."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import check_counts
from baserate.errors import InputError
from baserate.metrics.areas import undefined
from baserate.metrics.confusion import ratio
from baserate.metrics.counts import ScoreCounts
from baserate.metrics.inputs import GLOSSARY, as_shares, check_probabilities
from baserate.metrics.probabilities import log_losses, squared_errors
from baserate.metrics.row_costs import RowCosts
from baserate.metrics.scored import ScoredRows


def _caught_in_top(counts: ScoreCounts, k: float) -> tuple[float, float]:
    """The positives among the top k cases, with ties in proportion, and the cases flagged."""
    caught, wrong = counts.corners
    flagged = min(float(check_counts(k, "k")), sum(counts.totals))
    return float(np.interp(flagged, caught + wrong, caught)), flagged


@documented(GLOSSARY)
def precision_at_k(
    y: ArrayLike,
    scores: ArrayLike,
    k: float,
    sample_weight: ArrayLike | None = None,
    *,
    positive: object = None,
) -> float:
    """Compute the precision among the k cases of highest score.

    Returns:
        The share of those cases that are events.

    Examples:
        >>> precision_at_k([1, 0, 1, 0], [9, 5, 5, 1], k=2)  # one of the two tied rows
        0.75
    """
    caught, flagged = _caught_in_top(ScoreCounts.of(y, scores, sample_weight, positive), k)
    return caught / flagged if flagged else undefined("Precision", "nothing is flagged")


@documented(GLOSSARY)
def recall_at_k(
    y: ArrayLike,
    scores: ArrayLike,
    k: float,
    sample_weight: ArrayLike | None = None,
    *,
    positive: object = None,
) -> float:
    """Compute the recall among the k cases of highest score.

    Returns:
        The share of the events that are among those cases.

    Examples:
        >>> recall_at_k([1, 0, 1, 0], [9, 7, 5, 1], k=2)
        0.5
    """
    counts = ScoreCounts.of(y, scores, sample_weight, positive)
    if not counts.totals[0]:
        return undefined("Recall", "no positives")
    return _caught_in_top(counts, k)[0] / counts.totals[0]


def _best_recall(counts: ScoreCounts, floor: float, name: str) -> float:
    if not 0 <= floor <= 1:
        raise InputError(f"The least {name} must be between 0 and 1, and got {floor!r}.")
    if counts.lacking:
        return undefined(f"Recall at a {name}", counts.lacking)
    caught, wrong = counts.corners
    reached = 1 - wrong / wrong[-1] if name == "specificity" else ratio(caught, caught + wrong)
    return float(caught.max(where=reached >= floor - 1e-12, initial=0) / caught[-1])


@documented(GLOSSARY)
def sensitivity_at_specificity(
    y: ArrayLike,
    scores: ArrayLike,
    min_specificity: float,
    sample_weight: ArrayLike | None = None,
    *,
    positive: object = None,
) -> float:
    """Find the highest recall of any cutoff that keeps a given specificity.

    Parameters:
        min_specificity: The least share of non-events to leave unflagged.

    Returns:
        That recall.

    Examples:
        >>> sensitivity_at_specificity([1, 0, 1, 0], [9, 7, 5, 1], min_specificity=0.9)
        0.5
    """
    counts = ScoreCounts.of(y, scores, sample_weight, positive)
    return _best_recall(counts, min_specificity, "specificity")


@documented(GLOSSARY)
def recall_at_precision(
    y: ArrayLike,
    scores: ArrayLike,
    min_precision: float,
    sample_weight: ArrayLike | None = None,
    *,
    positive: object = None,
) -> float:
    """Find the highest recall of any cutoff that keeps a given precision.

    Parameters:
        min_precision: The least share of flags that must be right.

    Returns:
        That recall, or 0 if no cutoff is so precise.

    Examples:
        >>> recall_at_precision([1, 0, 1, 0], [9, 7, 5, 1], min_precision=0.6)
        1.0
    """
    counts = ScoreCounts.of(y, scores, sample_weight, positive)
    return _best_recall(counts, min_precision, "precision")


def _probabilities(
    y: ArrayLike, scores: ArrayLike, sample_weight: ArrayLike | None, positive: object
) -> ScoredRows:
    rows = ScoredRows.of(y, scores, sample_weight, positive=positive)
    check_probabilities(rows.scores)
    return rows


@documented(GLOSSARY)
def brier_score(
    y: ArrayLike,
    scores: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    positive: object = None,
) -> float:
    """Compute the Brier score. Lower is better.

    Parameters:
        scores: Each row's probability of the event.

    Returns:
        The mean squared error of the probabilities.

    Examples:
        >>> brier_score([1, 0], [0.5, 0.0])
        0.125
    """
    rows = _probabilities(y, scores, sample_weight, positive)
    return float(np.average(squared_errors(rows), weights=rows.weights))


@documented(GLOSSARY)
def log_loss(
    y: ArrayLike,
    scores: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    positive: object = None,
) -> float:
    """Compute the log loss (cross-entropy). Lower is better.

    Parameters:
        scores: Each row's probability of the event.

    Returns:
        The mean of minus the log of the probability given to what happened.

    Examples:
        >>> round(log_loss([1, 0], [0.5, 0.5]), 4)
        0.6931
    """
    rows = _probabilities(y, scores, sample_weight, positive)
    return float(np.average(log_losses(rows), weights=rows.weights))


@documented(GLOSSARY)
def expected_cost(
    y: ArrayLike,
    flags: Any,
    costs: Any,
    sample_weight: ArrayLike | None = None,
    *,
    table: Any = None,
    positive: object = None,
) -> float:
    """Compute what a set of flags costs.

    Parameters:
        flags: Whether each row is flagged.

    Returns:
        The mean cost of a case.

    Examples:
        >>> expected_cost([1, 1, 0, 0], [True, False, True, False], RowCosts(miss=10, review=1))
        3.0
    """
    rows = ScoredRows.of(y, flags, sample_weight, positive=positive)
    shares = as_shares(rows.scores, len(rows))
    loss, fee = RowCosts.of(costs, table).stakes(rows.labels)
    return float(np.average(loss * (1 - shares) + fee * shares, weights=rows.weights))
