"""What a set of flags achieves: every rate with its counts and interval."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from baserate._utils.validation import Floats, plain_count
from baserate.metrics.confusion import Confusion
from baserate.metrics.scored import ScoredRows
from baserate.stats.estimate import Estimate, paired_margin
from baserate.stats.shares import ShareSums

# Each confusion count as a combination of a unit's caught, false alarms, positives and negatives.
_TP, _FP, _POSITIVES, _NEGATIVES = np.eye(4)
_FN, _TN, _ALL = _POSITIVES - _TP, _NEGATIVES - _FP, _POSITIVES + _NEGATIVES


@dataclass(frozen=True)
class OperatingPoint:
    """Hold the rates that a set of flags achieves, each with its counts and interval.

    Attributes:
        counts: The confusion matrix, weighted and restated as the rates are.
        row_counts: The confusion matrix in rows as they stand.
        recall: The share of events that are flagged (sensitivity).
        precision: The share of flags that are right (positive predictive value).
        specificity: The share of non-events that are not flagged.
        false_positive_rate: The share of non-events that are flagged.
        negative_predictive_value: The share of unflagged cases that are non-events.
        flag_rate: The share of cases that are flagged.
        lift: Precision divided by the event rate.
        f1: The harmonic mean of precision and recall.
        accuracy: The share of cases that are decided rightly.
        always_negative_accuracy: The accuracy of flagging nothing.
        money_recall: The share of the events' money that is flagged, if amounts were given.

    Examples:
        >>> from baserate.metrics import Evaluation
        >>> print(Evaluation([1, 0, 1, 0], [4, 3, 2, 1]).at_cutoff(2).precision)
        0.6667 (0.0943 to 0.9916)
    """

    counts: Confusion
    row_counts: Confusion
    recall: Estimate
    precision: Estimate
    specificity: Estimate
    false_positive_rate: Estimate
    negative_predictive_value: Estimate
    flag_rate: Estimate
    lift: Estimate
    f1: Estimate
    accuracy: Estimate
    always_negative_accuracy: Estimate
    money_recall: Estimate | None


def mapped(estimate: Estimate, rising: Callable[[float], float]) -> Estimate:
    """The estimate of an increasing function of a figure. It no longer has counts."""
    if not estimate.defined:
        return estimate
    value, low, high = map(rising, (estimate.value, estimate.low, estimate.high))
    return Estimate(value, low, high, estimate.method, estimate.level)


class FlagCounts:
    """Counts flags on one set of rows. After the first, each count reads only the flagged rows."""

    def __init__(self, rows: ScoredRows, level: float, amounts: Floats | None = None):
        self.rows, self.level, self.amounts = rows, level, amounts

    @cached_property
    def _classes(self) -> Floats:
        """The positives and the negatives of each unit."""
        return np.array([self.rows.by_unit(self.rows.labels), self.rows.by_unit(~self.rows.labels)])

    @cached_property
    def _class_products(self) -> Floats:
        plain = self.rows.weights is None and self.rows.units is None
        return np.diag(self.rows.class_totals) if plain else self._classes @ self._classes.T

    def _rates(self, shares: Floats) -> "_Rates":
        at = np.flatnonzero(shares)
        flagged, share = self.rows.take(at), shares[at]
        by_unit = [
            flagged.by_unit(share * flagged.labels),
            flagged.by_unit(share * ~flagged.labels),
        ]
        if flagged.units is None:
            by_unit += [flagged.weigh(flagged.labels), flagged.weigh(~flagged.labels)]
        else:
            by_unit += list(self._classes[:, : len(by_unit[0])])
        units = np.array(by_unit)
        products = units @ units.T
        products[2:, 2:] = self._class_products
        totals = np.array(self.rows.class_totals, dtype=np.float64)
        totals = np.r_[np.minimum(units[:2].sum(axis=1), totals), totals]
        false_alarm = float(self.rows.unseen_false_alarm(units[1].max(initial=0)))
        return _Rates(self.rows, self.level, totals, products, false_alarm)

    def event_rate(self) -> Estimate:
        """The share of positives among all the rows."""
        return self._rates(np.zeros(0)).prevalence()

    def point(self, shares: Floats) -> OperatingPoint:
        rates, labels = self._rates(shares), self.rows.labels
        event, other = self.rows.unseen_positive, rates.unseen_false_alarm
        usual_event = self.rows.positive_sizes.usual
        precision = rates.share(_TP, _TP + _FP, event, other, "nothing is flagged")
        jaccard = rates.share(
            _TP, _POSITIVES + _FP, event, max(event, other), "no positives or flags"
        )
        caught, events = shares[labels].sum(), len(self.rows.events)
        alarms = shares if self.rows.copies is None else shares * self.rows.copies
        return OperatingPoint(
            counts=_confusion(rates.totals),
            row_counts=_confusion(
                np.r_[caught, alarms[~labels].sum(), events, self.rows.table_rows - events]
            ),
            recall=rates.share(_TP, _POSITIVES, usual_event, usual_event, "no positives"),
            precision=precision,
            specificity=rates.share(_TN, _NEGATIVES, None, other, "no negatives"),
            false_positive_rate=rates.share(_FP, _NEGATIVES, other, None, "no negatives"),
            negative_predictive_value=rates.share(_TN, _TN + _FN, None, event, "all are flagged"),
            flag_rate=rates.share(_TP + _FP, _ALL, max(event, other), None),
            lift=rates.lift(precision),
            f1=mapped(jaccard, lambda share: 2 * share / (1 + share)),
            accuracy=rates.share(_TP + _TN, _ALL, None, max(event, other)),
            always_negative_accuracy=rates.share(_NEGATIVES, _ALL, None, self.rows.unseen_burst),
            money_recall=None if self.amounts is None else self._money_recall(shares, self.amounts),
        )

    def _money_recall(self, shares: Floats, amounts: Floats) -> Estimate:
        """A blank amount or a refund puts no money at stake."""
        events, at_stake = self.rows.events, np.fmax(amounts[self.rows.labels], 0)
        wholes = events.by_unit(at_stake)
        sums = ShareSums.of(events.by_unit(at_stake * shares[self.rows.labels]), wholes)
        size = wholes.max(initial=0)
        return sums.estimate(self.level, (size, size), "no money at stake in the positives")


def _confusion(totals: Floats) -> Confusion:
    return Confusion(*(plain_count(cell @ totals) for cell in (_TP, _FP, _FN, _TN)))


@dataclass(frozen=True)
class _Rates:
    """The totals over units of the four counts, and of their products in pairs."""

    rows: ScoredRows
    level: float
    totals: Floats
    products: Floats
    unseen_false_alarm: float

    def share(
        self, part: Floats, whole: Floats, hit: float | None, miss: float | None, empty: str = ""
    ) -> Estimate:
        pairs = (part, part), (part, whole), (whole, whole)
        squares = (left @ self.products @ right for left, right in pairs)
        total = float(whole @ self.totals)
        total = total if total > 1e-12 * (np.abs(whole) @ self.totals) else 0.0
        sums = ShareSums(min(max(part @ self.totals, 0), total), total, *squares)
        estimate = sums.estimate(self.level, (hit, miss), empty)
        if self.rows.units is None or not estimate.defined:
            return estimate
        return replace(estimate, method="clopper-pearson over entities")

    def prevalence(self) -> Estimate:
        return self.share(_POSITIVES, _ALL, self.rows.unseen_burst, None)

    def lift(self, precision: Estimate) -> Estimate:
        """Precision over prevalence. Both have error, and they share the positives caught."""
        base = self.prevalence()
        if not base.value:
            return Estimate.undefined("no positives")
        lift = mapped(precision, lambda share: share / base.value)
        if self.rows.fixed_prevalence or not min(precision.low, base.low) > 0:
            return lift
        a, b = (
            part - estimate.value * whole
            for part, whole, estimate in ((_TP, _TP + _FP, precision), (_POSITIVES, _ALL, base))
        )
        spread = (a @ self.products @ a) * (b @ self.products @ b)
        correlation = float(a @ self.products @ b) / math.sqrt(spread) if spread > 0 else 0.0
        down, up = (
            paired_margin(math.log(top), math.log(bottom), correlation)
            for top, bottom in (
                (precision.value / precision.low, base.high / base.value),
                (precision.high / precision.value, base.value / base.low),
            )
        )
        return replace(lift, low=lift.value * math.exp(-down), high=lift.value * math.exp(up))
