"""Single figures of scores, as plain numbers. `Evaluation` gives them with intervals."""

from typing import Any

import numpy as np

from baserate._utils.validation import check_counts
from baserate.errors import InputError
from baserate.metrics.areas import undefined
from baserate.metrics.confusion import ratio
from baserate.metrics.counts import ScoreCounts
from baserate.metrics.inputs import as_shares, check_probabilities
from baserate.metrics.probabilities import log_losses, squared_errors
from baserate.metrics.row_costs import RowCosts
from baserate.metrics.scored import ScoredRows


def _caught_in_top(counts: ScoreCounts, k: float) -> tuple[float, float]:
    """The positives among the top k cases, with ties in proportion, and the cases flagged."""
    caught, wrong = counts.corners
    flagged = min(float(check_counts(k, "k")), sum(counts.totals))
    return float(np.interp(flagged, caught + wrong, caught)), flagged


def precision_at_k(
    y: Any, scores: Any, k: float, sample_weight: Any = None, *, positive: Any = None
) -> float:
    """The share of positives among the k cases of highest score.

    >>> precision_at_k([1, 0, 1, 0], [9, 5, 5, 1], k=2)  # one of the two tied rows
    0.75
    """
    caught, flagged = _caught_in_top(ScoreCounts.of(y, scores, sample_weight, positive), k)
    return caught / flagged if flagged else undefined("Precision", "nothing is flagged")


def recall_at_k(
    y: Any, scores: Any, k: float, sample_weight: Any = None, *, positive: Any = None
) -> float:
    """The share of the positives that are among the k cases of highest score."""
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


def sensitivity_at_specificity(
    y: Any, scores: Any, min_specificity: float, sample_weight: Any = None, *, positive: Any = None
) -> float:
    """The highest recall of any cutoff with at least this specificity."""
    counts = ScoreCounts.of(y, scores, sample_weight, positive)
    return _best_recall(counts, min_specificity, "specificity")


def recall_at_precision(
    y: Any, scores: Any, min_precision: float, sample_weight: Any = None, *, positive: Any = None
) -> float:
    """The highest recall of any cutoff with at least this precision."""
    counts = ScoreCounts.of(y, scores, sample_weight, positive)
    return _best_recall(counts, min_precision, "precision")


def _probabilities(y: Any, scores: Any, sample_weight: Any, positive: Any) -> ScoredRows:
    rows = ScoredRows.of(y, scores, sample_weight, positive=positive)
    check_probabilities(rows.scores)
    return rows


def brier_score(y: Any, scores: Any, sample_weight: Any = None, *, positive: Any = None) -> float:
    """The mean squared error of probabilities."""
    rows = _probabilities(y, scores, sample_weight, positive)
    return float(np.average(squared_errors(rows), weights=rows.weights))


def log_loss(y: Any, scores: Any, sample_weight: Any = None, *, positive: Any = None) -> float:
    """The mean of minus the log of the probability given to what happened."""
    rows = _probabilities(y, scores, sample_weight, positive)
    return float(np.average(log_losses(rows), weights=rows.weights))


def expected_cost(
    y: Any,
    flags: Any,
    costs: Any,
    sample_weight: Any = None,
    *,
    table: Any = None,
    positive: Any = None,
) -> float:
    """The mean cost for each case of these flags. `table` holds any columns that the costs name.

    >>> expected_cost([1, 1, 0, 0], [True, False, True, False], RowCosts(miss=10, review=1))
    3.0
    """
    rows = ScoredRows.of(y, flags, sample_weight, positive=positive)
    shares = as_shares(rows.scores, len(rows))
    loss, fee = RowCosts.of(costs, table).stakes(rows.labels)
    return float(np.average(loss * (1 - shares) + fee * shares, weights=rows.weights))
