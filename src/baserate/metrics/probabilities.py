"""How good scores are as probabilities."""

import math
from dataclasses import dataclass

import numpy as np

from baserate._utils.validation import Floats, tail_share
from baserate.metrics.operating import mapped
from baserate.metrics.scored import ScoredRows
from baserate.stats import special
from baserate.stats.estimate import Estimate
from baserate.stats.logistic import binned, fit_logistic
from baserate.stats.shares import ShareSums
from baserate.stats.totals import clustered_total, usual_size

_EVENTS_PER_BIN, _MOST_BINS = 15, 10
_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class CalibrationBin:
    """Hold one point of a calibration curve.

    Attributes:
        lowest: The lowest probability in the bin.
        highest: The highest probability in the bin.
        rows: The number of rows.
        predicted: Their mean probability.
        observed: The share of them that are events.

    Examples:
        >>> from baserate.metrics import Evaluation
        >>> (only,) = Evaluation([1, 0, 0, 0], [0.5] * 4).calibration_curve
        >>> only.predicted, only.observed.value
        (0.5, 0.25)
    """

    lowest: float
    highest: float
    rows: int
    predicted: float
    observed: Estimate


def squared_errors(rows: ScoredRows) -> Floats:
    return np.square(rows.scores - rows.labels)


def log_losses(rows: ScoredRows) -> Floats:
    """A probability of 0 for what happened counts as the machine epsilon."""
    return -np.log(np.maximum(np.where(rows.labels, rows.scores, 1 - rows.scores), _EPSILON))


def brier_estimate(rows: ScoredRows, level: float) -> Estimate:
    sums = ShareSums.of(rows.by_unit(squared_errors(rows)), rows.by_unit(1))
    unseen = max(rows.unseen_positive, rows.negative_sizes.largest * rows.scores.max() ** 2)
    return mapped(sums.estimate(level, (unseen, None)), float)


def log_loss_estimate(rows: ScoredRows, level: float) -> Estimate:
    losses, sizes = rows.by_unit(log_losses(rows)), rows.by_unit(1)
    # An unseen positive might have been given no more than the usual row.
    surprise = -math.log(max(float(np.median(rows.scores[:: 1 + len(rows) // 10_000])), 1e-6))
    unseen = max(surprise * rows.unseen_positive, losses.max())
    total, cases = clustered_total(losses, sizes, level, (0, unseen)), float(sizes.sum())
    return mapped(total, lambda loss: max(loss, 0.0) / cases)


def observed_over_expected(rows: ScoredRows, level: float) -> Estimate:
    seen, expected = rows.by_unit(rows.labels), rows.by_unit(rows.scores)
    if not (predicted := float(expected.sum())):
        return Estimate.undefined("every probability is 0")
    # One more high-scoring negative that stands for many cases would add much to what is expected.
    crowd = max(rows.negative_sizes.largest - usual_size(rows.events.weigh(1)), 0)
    down = crowd * rows.scores.max(where=~rows.labels, initial=0) * seen.sum() / predicted
    total = clustered_total(seen, expected, level, (down, rows.unseen_burst))
    return mapped(total, lambda events: max(events, 0.0) / predicted)


def _log_odds(chance: Floats) -> Floats:
    """An exact 0 or 1 is taken as half a step beyond the most extreme other value."""
    edge = np.minimum(chance, 1 - chance)
    least = max(float(edge.min(where=edge > 0, initial=0.5)) / 2, _EPSILON)
    return special.logit(np.clip(chance, least, 1 - least))


def slope_estimate(rows: ScoredRows, level: float) -> Estimate:
    """The slope of the outcome's log odds on the predicted log odds. Below 1 is overconfident."""
    rows = rows if rows.weights is None else rows.take(rows.weights > 0)
    if not all(rows.class_totals):
        return Estimate.undefined("one class only")
    predicted = _log_odds(rows.scores)
    events, others = predicted[rows.labels], predicted[~rows.labels]
    if events.min() >= others.max() or events.max() <= others.min():
        return Estimate.undefined("the scores are constant, or separate the classes completely")
    spread = predicted.std()
    standard = (predicted - events.mean()) / spread
    values, labels, weights = binned(standard, rows.labels, rows.weights)
    design = np.column_stack([np.ones_like(values), values])
    (intercept, slope), _ = fit_logistic(design, labels, weights, np.zeros((2, 2)))
    error, freedom = _slope_error(rows, standard, special.expit(intercept + slope * standard))
    units = min(rows.class_totals[0] / rows.positive_sizes.usual, len(others))
    half = -special.stdtrit(max(min(units - 1, freedom), 1), tail_share(level)) * error
    value, low, high = (float(limit / spread) for limit in (slope, slope - half, slope + half))
    return Estimate(value, low, high, "sandwich t", level)


def _slope_error(rows: ScoredRows, values: Floats, fitted: Floats) -> tuple[float, float]:
    """The sandwich error over units, or the model's own if larger, as with few events.

    Also its degrees of freedom (Satterthwaite), which are few where a few units dominate it.
    """
    curvature = fitted * (1 - fitted)
    centred = values - np.average(values, weights=rows.weigh(curvature))
    for_level, for_slope = rows.by_unit(curvature), rows.by_unit(curvature * centred**2)
    information = for_slope.sum()
    # A unit pulls the fit toward itself, which shrinks its residual by its leverage.
    leverage = np.minimum(for_level / for_level.sum() + for_slope / information, 0.75)
    squares = np.square(rows.by_unit((rows.labels - fitted) * centred) / (1 - leverage))
    modelled = information * usual_size(rows.events.weigh(1))
    # Half a unit of positives that look like the usual row, as for the areas.
    unseen = (rows.positive_sizes.usual * np.average(centred, weights=rows.weights)) ** 2 / 2
    variance = max(squares.sum(), modelled) + unseen
    return math.sqrt(variance) / information, 2 * variance**2 / (squares @ squares)


def calibration_bins(rows: ScoredRows, level: float) -> list[CalibrationBin]:
    """Bins expect about equal numbers of events: equal numbers of rows would hide the top."""
    count = int(np.clip(len(rows.events) // _EVENTS_PER_BIN, 3, _MOST_BINS))
    fine = ((np.clip(_log_odds(rows.scores), -25, 25) + 25) * 100).astype(np.intp)
    cases, expected = np.bincount(fine, rows.weigh(1)), np.bincount(fine, rows.weigh(rows.scores))
    mass = 0.15 * cases / cases.sum() + 0.85 * expected / (expected.sum() or 1)
    bins = ((np.cumsum(mass) - mass / 2) * count).astype(np.int8)[fine]
    members = (rows.take(np.flatnonzero((bins == at) & (rows.weigh(1) > 0))) for at in range(count))
    return [_describe_bin(inside, rows, level) for inside in members if len(inside)]


def _describe_bin(inside: ScoredRows, rows: ScoredRows, level: float) -> CalibrationBin:
    false_alarm = rows.unseen_false_alarm(inside.by_unit(~inside.labels).max())
    sums = ShareSums.of(inside.by_unit(inside.labels), inside.by_unit(1))
    observed = sums.estimate(level, (rows.unseen_positive, false_alarm))
    predicted = float(np.average(inside.scores, weights=inside.weights))
    lowest, highest = float(inside.scores.min()), float(inside.scores.max())
    return CalibrationBin(lowest, highest, inside.table_rows, predicted, observed)
