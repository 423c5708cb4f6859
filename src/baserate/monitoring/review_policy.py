"""Whether the review policy changed, judged on review rates, which need no labels."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import STATE
from baserate.evidence.score_columns import SCORE
from baserate.monitoring.aggregates import AFTER, TICK, Aggregates
from baserate.monitoring.cohorts import Cohorts
from baserate.monitoring.seasons import Season
from baserate.monitoring.sequential_test import DOWN, UP, Contrast, log_mean, share_of
from baserate.stats import Estimate
from baserate.tables import role

ALPHA = 0.005
MARGIN = 1.03
STABLE_WITHIN, FEWEST_REVIEWS = 1.2, 25
BAND_EDGES = (0.5, 0.8, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995)


@dataclass(frozen=True, eq=False)
class ReviewPolicy:
    """`ratio` compares review rates within cells. `retargeted` means other rows at the same rate.

    `drift` holds, for each positive in a stratum whose review rate held still, that stratum's
    ratio. It is NaN for the others.
    """

    ratio: Estimate
    wider: bool
    narrower: bool
    retargeted: bool
    log_evidence: float
    slice: str | None
    drift: np.ndarray

    @property
    def changed(self) -> bool:
        return self.wider or self.narrower or self.retargeted


def review_policy(aggregates: Aggregates, cohorts: Cohorts) -> ReviewPolicy | None:
    """None if the table does not say.

    More events alone move the review rate of all rows under a fixed cutoff, and that of the
    negatives under a fixed capacity. A change of policy moves both.
    """
    if "checked" not in aggregates.sums:
        return None
    settled = _reviews_done(aggregates)
    reviews = _review_rates(aggregates, "checked", "negatives", settled)
    if not (ratio := reviews.ratio()).defined:
        return None
    evidence = {way: _log_evidence(aggregates, reviews, way) for way in (UP, DOWN)}
    for way in [way for way in evidence if evidence[way] > 0]:
        of_all_rows = _review_rates(aggregates, "reviewed", "rows", settled)
        evidence[way] = min(evidence[way], _log_evidence(aggregates, of_all_rows, way))
    wider, narrower = (evidence[way] >= math.log(1 / ALPHA) for way in (UP, DOWN))
    way = max(evidence, key=evidence.__getitem__)
    if not (wider or narrower):
        none = np.full(len(aggregates.events), np.nan)
        return ReviewPolicy(ratio, False, False, _retargeted(cohorts), evidence[way], None, none)
    where = aggregates.strata.locate(reviews, np.arange(aggregates.strata.cells), way, lead=8)
    drift = _stable_drift(aggregates, reviews, settled)
    return ReviewPolicy(ratio, wider, narrower, False, evidence[way], where, drift)


def _review_rates(aggregates: Aggregates, part: str, whole: str, settled: int) -> Contrast:
    tick = aggregates.sums["tick"]
    reviews, rows = (aggregates.sums[name] * (tick <= settled) for name in (part, whole))
    daily = aggregates.baseline(tick, reviews), aggregates.baseline(tick, rows)
    season, since = Season.of(aggregates, *daily), aggregates.sums["after"]
    like = season.matching(daily[1], aggregates.by_tick(rows * since))
    reviews, rows = (one * np.where(since, 1, like[tick]) for one in (reviews, rows))
    later, earlier = aggregates.sides(rows)
    after, before = (side * ((later > 0) & (earlier > 0)) for side in aggregates.sides(reviews))
    return Contrast(after, before, share_of(later, earlier), season.dispersion(*daily))


def _log_evidence(aggregates: Aggregates, reviews: Contrast, direction: int) -> float:
    """For a change overall or in some slice. Each direction has half of the stake."""
    beyond, cells = reviews.beyond(MARGIN**direction), np.arange(aggregates.strata.cells)
    parts = [
        beyond.log_evidence(direction),
        aggregates.strata.log_evidence(beyond, cells, direction),
    ]
    return float(log_mean(np.array(parts))) - math.log(2)


def _reviews_done(aggregates: Aggregates) -> int:
    """The last tick whose reviews are nearly all in. Later rows would seem less reviewed."""
    events = aggregates.events
    delays = events.delay[events.reviewed & ~events.after]
    if not len(delays):
        return aggregates.today
    lag = int(np.quantile(delays, 0.9))
    # A flag that was set when the row was chosen does not wait for the outcome.
    recent = aggregates.sums["tick"] > aggregates.today - lag
    checked, rows = aggregates.sums["checked"], aggregates.sums["negatives"]
    earlier = ~aggregates.sums["after"]
    lagging = (
        checked[recent].sum() * rows[earlier].sum() < checked[earlier].sum() * rows[recent].sum()
    )
    return aggregates.today - lag * bool(lagging)


def _retargeted(cohorts: Cohorts) -> bool:
    """Whether reviews now find what used to be reported later."""
    events = cohorts.aggregates.events
    if not events.reviewed.any():
        return False
    return all(
        cohorts.contrast(events.weight * route, episodes=cohorts.by_entity).log_evidence(way)
        > math.log(20)
        for route, way in ((~events.reviewed, DOWN), (events.reviewed, UP))
    )


def _stable_drift(aggregates: Aggregates, reviews: Contrast, settled: int) -> np.ndarray:
    events, drift = aggregates.events, _band_drift(aggregates, settled)
    for grouping in aggregates.strata.singles:
        terms = (*reviews.odds_terms, reviews.after, reviews.before)
        top, bottom, after, before = map(grouping.sums, terms)
        ratios = _stable(top, bottom, after, before, reviews.dispersion)
        drift = np.where(np.isnan(drift), ratios[grouping.of_cell[events.cell]], drift)
    return drift


def _band_drift(aggregates: Aggregates, settled: int) -> np.ndarray:
    """A moved cutoff leaves the scores well above and well below it as they were."""
    score = aggregates.events.score
    if SCORE not in aggregates.has:
        return np.full(len(score), np.nan)
    negatives = pl.col(STATE).is_in([State.POSITIVE, State.UNEXPOSED]).not_()
    rows = aggregates.sample.filter(negatives, pl.col(TICK) <= settled).drop_nulls(SCORE)
    after, scores = rows[AFTER].to_numpy(), rows[SCORE].to_numpy()
    if after.all() or not after.any():
        return np.full(len(score), np.nan)
    marker = role.REVIEWED if role.REVIEWED in rows else role.REVIEW_PROBABILITY
    checked = rows[marker].cast(pl.Float64).fill_null(0).to_numpy()
    edges = np.quantile(scores[~after], BAND_EDGES)
    band = np.searchsorted(edges, scores)
    later, earlier, hits, base = (
        np.bincount(band, values, len(edges) + 1)
        for values in (after, ~after, checked * after, checked * ~after)
    )
    ratios = _stable(*Contrast(hits, base, share_of(later, earlier)).odds_terms, hits, base, 1.0)
    return np.where(np.isnan(score), np.nan, ratios[np.searchsorted(edges, score)])


def _stable(
    top: np.ndarray, bottom: np.ndarray, after: np.ndarray, before: np.ndarray, spread: float
) -> np.ndarray:
    """The review-rate ratio of each stratum that held still or is never reviewed, else NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = top / bottom
        allowed = np.minimum(2 * np.sqrt(spread / after + spread / before), math.log(STABLE_WITHIN))
        still = np.abs(np.log(ratio)) <= np.maximum(allowed, math.log(MARGIN))
    enough = np.minimum(after, before) >= FEWEST_REVIEWS
    return np.select([after + before == 0, still & enough], [1.0, ratio], np.nan)
