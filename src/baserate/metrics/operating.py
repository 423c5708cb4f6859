"""What a set of flags achieves: every rate with its counts and interval."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from baserate.metrics.confusion import Confusion
from baserate.metrics.scored import Scored
from baserate.stats.checks import Floats, plain_count
from baserate.stats.estimate import Estimate
from baserate.stats.shares import ShareSums
from baserate.stats.totals import usual_size

# Each confusion count as a combination of a unit's caught, false alarms, positives and negatives.
_TP, _FP, _POSITIVES, _NEGATIVES = np.eye(4)
_FN, _TN, _ALL = _POSITIVES - _TP, _NEGATIVES - _FP, _POSITIVES + _NEGATIVES


@dataclass(frozen=True)
class OperatingPoint:
    """`counts` are weighted and restated, as the rates are; `row_counts` are rows as they stand."""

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


class Tally:
    """Counts flags on one set of rows. After the first, each count reads only the flagged rows."""

    def __init__(self, rows: Scored, level: float, amounts: Floats | None = None):
        self.rows, self.level, self.amounts = rows, level, amounts

    @cached_property
    def _classes(self) -> Floats:
        """The positives and the negatives of each unit."""
        return np.array([self.rows.by_unit(self.rows.labels), self.rows.by_unit(~self.rows.labels)])

    @cached_property
    def _class_products(self) -> Floats:
        plain = self.rows.weights is None and self.rows.units is None
        return np.diag(self.rows.class_totals) if plain else self._classes @ self._classes.T

    def _sums(self, shares: Floats) -> tuple[Floats, Floats]:
        """The totals over units of the four counts, and of their products in pairs."""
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
        return np.r_[np.minimum(units[:2].sum(axis=1), totals), totals], products

    def rates(self, shares: Floats) -> "_Rates":
        return _Rates(self.rows, self.level, *self._sums(shares))

    def event_rate(self) -> Estimate:
        """The share of positives among all the rows."""
        rates = self.rates(np.zeros(0))
        return rates.share(_POSITIVES, _ALL, self.rows.unseen_positive or None, None)

    def point(self, shares: Floats) -> OperatingPoint:
        rates, labels = self.rates(shares), self.rows.labels
        event, other = self.rows.unseen_positive, rates.unseen_false_alarm
        precision, (positives, negatives) = rates.precision(), self.rows.class_totals
        jaccard = rates.share(
            _TP, _POSITIVES + _FP, event, max(event, other), "no positives or flags"
        )
        caught, events = shares[labels].sum(), len(self.rows.events)
        lift = Estimate.undefined("no positives")
        if positives:
            lift = mapped(precision, lambda share: share * (positives + negatives) / positives)
        return OperatingPoint(
            counts=_confusion(rates.totals),
            row_counts=_confusion(
                np.r_[caught, shares[~labels].sum(), events, len(labels) - events]
            ),
            recall=rates.share(_TP, _POSITIVES, event, event, "no positives"),
            precision=precision,
            specificity=rates.share(_TN, _NEGATIVES, None, other, "no negatives"),
            false_positive_rate=rates.share(_FP, _NEGATIVES, other, None, "no negatives"),
            negative_predictive_value=rates.share(_TN, _TN + _FN, None, event, "all are flagged"),
            flag_rate=rates.share(_TP + _FP, _ALL, max(event, other), None),
            lift=lift,
            f1=mapped(jaccard, lambda share: 2 * share / (1 + share)),
            accuracy=rates.share(_TP + _TN, _ALL, None, max(event, other)),
            always_negative_accuracy=rates.share(_NEGATIVES, _ALL, None, event),
            money_recall=None if self.amounts is None else self._money_recall(shares, self.amounts),
        )

    def _money_recall(self, shares: Floats, amounts: Floats) -> Estimate:
        """A blank amount or a refund puts no money at stake."""
        events, at_stake = self.rows.events, np.fmax(amounts[self.rows.labels], 0)
        wholes = events.by_unit(at_stake)
        sums = ShareSums.of(events.by_unit(at_stake * shares[self.rows.labels]), wholes)
        size = usual_size(wholes)
        return sums.estimate(self.level, (size, size), "no money at stake in the positives")


def _confusion(totals: Floats) -> Confusion:
    return Confusion(*(plain_count(cell @ totals) for cell in (_TP, _FP, _FN, _TN)))


@dataclass(frozen=True)
class _Rates:
    rows: Scored
    level: float
    totals: Floats
    products: Floats

    @property
    def unseen_false_alarm(self) -> float:
        return self.rows.unseen_false_alarm(self.totals[1], self.products[1, 1])

    def share(
        self, part: Floats, whole: Floats, hit: float | None, miss: float | None, empty: str = ""
    ) -> Estimate:
        pairs = (part, part), (part, whole), (whole, whole)
        squares = (left @ self.products @ right for left, right in pairs)
        total = whole @ self.totals
        total = total if total > 1e-12 * (np.abs(whole) @ self.totals) else 0.0
        sums = ShareSums(min(max(part @ self.totals, 0), total), total, *squares)
        estimate = sums.estimate(self.level, (hit, miss), empty)
        if self.rows.units is None or not estimate.defined:
            return estimate
        return replace(estimate, method="clopper-pearson over entities")

    def precision(self) -> Estimate:
        sizes = self.rows.unseen_positive or self.unseen_false_alarm, self.unseen_false_alarm
        return self.share(_TP, _TP + _FP, *sizes, "nothing is flagged")
