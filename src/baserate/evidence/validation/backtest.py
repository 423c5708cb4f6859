"""Performance by period and by a model's age, and whether either differs beyond chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from baserate.metrics.comparison import compare_evaluations
from baserate.metrics.evaluation import Evaluation
from baserate.stats import Estimate
from baserate.stats.estimate import paired_margin

Moment = datetime | float
Age = timedelta | float
Trend = Literal["steady", "uneven", "better", "worse", "gone"]

_HALVINGS, _POSITIVES_IN_A_BAND = 5, 20
_SKILL_KEPT = 0.8
"""A model is due for retraining once its average precision is under this share of a new one's."""


@dataclass(frozen=True)
class WindowFigures:
    """The figures of the rows between two moments, or between two ages of a model."""

    start: Moment | Age
    end: Moment | Age
    rows: int
    positives: int
    base_rate: Estimate
    average_precision: Estimate
    roc_auc: Estimate

    @classmethod
    def of(cls, ranking: Evaluation, start: Any, end: Any) -> "WindowFigures":
        figures = ranking.prevalence, ranking.average_precision, ranking.roc_auc
        return cls(_python(start), _python(end), ranking.rows, ranking.positives, *figures)


@dataclass(frozen=True)
class Periods:
    """Figures for each period. The last `recent` of them are alike, and `latest` pools those.

    `trend` compares those with the period before. It is `steady` if all periods are alike, and
    `uneven` if the latest are better with no steady rise: that is luck, so all are pooled.
    """

    windows: list[WindowFigures]
    recent: int
    latest: WindowFigures
    trend: Trend


@dataclass(frozen=True)
class Ageing:
    """Figures by the time from training to scoring. `retrain_within` is set if skill decays."""

    windows: list[WindowFigures]
    headline_age: Age
    retrain_within: Age | None


def by_period(ranking: Evaluation, times: NDArray[Any], period: NDArray[np.intp]) -> Periods:
    """Measure each period, and pool the latest ones for as long as they agree."""
    count = int(period.max()) + 1
    parts = [ranking.subset(period == number) for number in range(count)]
    first, latest = count - 1, parts[-1]
    trend: Trend = "steady"
    while first and (trend := _trend(parts[first - 1], latest)) == "steady":
        first -= 1
        latest = ranking.subset(period >= first) if first else ranking
    areas = [part.average_precision.value for part in (*parts[:first], latest)]
    if trend == "better" and areas != sorted(areas) and areas[-1] > ranking.average_precision.value:
        first, latest, trend = 0, ranking, "uneven"
    windows = [_during(part, times[period == number]) for number, part in enumerate(parts)]
    return Periods(windows, count - first, _during(latest, times[period >= first]), trend)


def by_age(
    ranking: Evaluation,
    times: NDArray[Any],
    period: NDArray[np.intp],
    cuts: Sequence[Moment],
    scores: NDArray[np.float64],
    recent: int,
) -> Ageing:
    """Follow each model through its own period and all later ones.

    Model k was trained at `cuts[k]`, and `scores[k]` holds its scores from period k on.
    """
    ages = times - np.array(cuts, "M8[us]" if times.dtype.kind == "M" else float)[:, None]
    own_age = ages[period, np.arange(len(times))]
    scored = np.arange(len(cuts))[:, None] <= period
    edges = _band_edges(ages[scored], np.broadcast_to(ranking.scored.labels, ages.shape)[scored])
    bands = []
    for start, end in pairwise(edges):
        inside = scored & (ages >= start) & ((ages < end) | (end == edges[-1]))
        # A row counts once in a band, with the score of the latest model that was that old.
        rows = np.flatnonzero(inside.any(axis=0))
        latest = len(cuts) - 1 - inside[::-1, rows].argmax(axis=0)
        bands.append(ranking.subset(rows).rescored(scores[latest, rows]))
    windows = [
        WindowFigures.of(band, *span) for band, span in zip(bands, pairwise(edges), strict=True)
    ]
    headline_age = _python(own_age[period >= len(cuts) - recent].max())
    if not any(_decays(ranking, scores[0], period, own_age <= own_age.max() / n) for n in (3, 1)):
        return Ageing(windows, headline_age, None)
    worn = (start for start, band in zip(edges, bands, strict=False) if _is_worn(bands[0], band))
    return Ageing(windows, headline_age, _python(next(worn, edges[max(len(bands) - 1, 1)])))


def _is_worn(new: Evaluation, old: Evaluation) -> bool:
    new = _at_base_rate(new, old.prevalence.value)
    lost_much = old.average_precision.value < _SKILL_KEPT * new.average_precision.value
    return lost_much and _is_above(new, old)


def _trend(before: Evaluation, after: Evaluation) -> Trend:
    is_lower = after.average_precision.value < before.average_precision.value
    # Average precision falls with the base rate, whose fall shows on fewer rows than its own.
    if is_lower and after.skill.shown and _exceeds(before.prevalence, after.prevalence):
        return "worse"
    if not (_is_above(before, after) or _is_above(after, before)):
        return "steady"
    if _is_above(before, after) and before.skill.shown and not after.skill.shown:
        return "gone"
    return "worse" if is_lower else "better"


def _is_above(first: Evaluation, second: Evaluation) -> bool:
    """Whether either area is higher beyond chance. The two sets of rows are independent."""
    pairs = (first.average_precision, second.average_precision), (first.roc_auc, second.roc_auc)
    return any(_exceeds(*pair) for pair in pairs)


def _exceeds(one: Estimate, other: Estimate) -> bool:
    return one.value - other.value > paired_margin(one.value - one.low, other.high - other.value, 0)


def _decays(
    ranking: Evaluation,
    oldest: NDArray[np.float64],
    period: NDArray[np.intp],
    young: NDArray[np.bool_],
) -> bool:
    """Whether the first model lost skill, and newly trained ones did better on the same rows.

    The first alone could be a harder period, and the second alone more rows to learn from.
    """
    early, late = young & (period == 0), young & (period > 0)
    if not (early.any() and late.any()):
        return False
    new, retrained = ranking.subset(early), ranking.subset(late)
    if new.counts.lacking or retrained.counts.lacking:
        return False
    old = retrained.rescored(oldest[late])
    if not _is_above(_at_base_rate(new, old.prevalence.value), old):
        return False
    gain = compare_evaluations(retrained, old)
    return gain.average_precision_difference.low > 0 or gain.roc_auc_difference.low > 0


def _at_base_rate(ranking: Evaluation, rate: float) -> Evaluation:
    """Restate the rows, as average precision moves with the base rate by itself."""
    rows = ranking.scored
    if ranking.counts.lacking or not 0 < rate < 1:
        return ranking
    return Evaluation(
        rows.labels, rows.scores, sample_weight=rows.weights, groups=rows.units, prevalence=rate
    )


def _band_edges(ages: NDArray[Any], labels: NDArray[np.bool_]) -> list[Any]:
    """Bands that double in length, joined where they hold few positives."""
    of_events, oldest = np.sort(ages[labels]), ages.max()
    edges, before = [oldest * 0], 0
    for halvings in range(_HALVINGS, 0, -1):
        below = int(np.searchsorted(of_events, edge := oldest / 2**halvings))
        if min(below - before, len(of_events) - below) >= _POSITIVES_IN_A_BAND:
            edges, before = [*edges, edge], below
    return [*edges, oldest]


def _during(ranking: Evaluation, times: NDArray[Any]) -> WindowFigures:
    return WindowFigures.of(ranking, times.min(), times.max())


def _python(value: Any) -> Any:
    kind = value.dtype.kind
    return value.astype(f"{kind}8[us]").item() if kind in "mM" else float(value)
