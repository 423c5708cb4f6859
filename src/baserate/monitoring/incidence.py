"""Whether the event itself became more or less common, once all else is allowed for."""

import math
from dataclasses import dataclass, replace

import numpy as np

from baserate.monitoring.aggregates import WINDOW, Aggregates
from baserate.monitoring.cohorts import Cohorts
from baserate.monitoring.label_batches import low_discrepancy, steady_delays
from baserate.monitoring.review_policy import ReviewPolicy
from baserate.monitoring.seasons import Season
from baserate.monitoring.sequential_test import (
    ALPHA_OF_INCIDENCE,
    ALPHA_OF_PERFORMANCE,
    DOWN,
    UP,
    Contrast,
    decaying_weights,
    log_mean,
)
from baserate.tables import role

SHARE_OF_ALPHA = {UP: 0.85, DOWN: 0.15}
# How the stake is shared: among all rows, some slice and a later start; episodes and rows.
WHOLE, IN_SLICE, LATER = 0.45, 0.45, 0.1
EPISODES, ROWS = 0.85, 0.15
START_STEP = 28
UNREVIEWED = "unreviewed positives"


@dataclass(frozen=True, eq=False)
class Subset:
    """Positives whose count the review policy cannot have moved in `directions`."""

    name: str
    weight: np.ndarray
    directions: tuple[int, ...] = (UP, DOWN)
    drift: np.ndarray | float = 1.0
    heaviest: float | None = None

    def contrast(self, cohorts: Cohorts, *, episodes: bool = False) -> Contrast:
        if self.heaviest is None:
            return cohorts.contrast(self.weight, episodes=episodes)
        # A thin audit that found nothing must not look certain.
        events = cohorts.aggregates.events
        burst = events.burst(events.weight * (self.weight > 0))
        return cohorts.contrast(self.weight, least_dispersion=self.heaviest * burst)

    def counts_episodes(self, cohorts: Cohorts) -> bool:
        return cohorts.by_entity and self.heaviest is None

    def null(self, direction: int) -> np.ndarray | float:
        """The change that a slight drift in the review rate could explain."""
        return np.maximum(self.drift, 1) if direction == UP else np.minimum(self.drift, 1)


@dataclass(frozen=True)
class Signal:
    """The evidence for one direction. `start` is a later tick from which it is strongest."""

    direction: int
    log_evidence: float
    alpha: float
    slice: str | None = None
    start: int | None = None

    @property
    def shown(self) -> bool:
        return self.log_evidence >= math.log(1 / self.alpha)


def alpha_for(aggregates: Aggregates, direction: int) -> float:
    return (ALPHA_OF_INCIDENCE - ALPHA_OF_PERFORMANCE * aggregates.scored) * SHARE_OF_ALPHA[
        direction
    ]


def season_of(aggregates: Aggregates, exposure: np.ndarray, weight: np.ndarray) -> Season:
    """Find the cycle, if any, in the rate of the positives that have a `weight`."""
    events = aggregates.events
    series = (
        aggregates.baseline(events.tick, weight),
        aggregates.baseline(aggregates.sums["tick"], exposure),
    )
    return Season.of(aggregates, *series, events.burst(weight) or 1)


def plain_cohorts(aggregates: Aggregates, batch: np.ndarray) -> tuple[Cohorts, bool]:
    """The usual reading, and whether it is sure that no label is merely late."""
    events, sums = aggregates.events, aggregates.sums
    exposure, keep, complete = sums["volume"], ~batch, role.KNOWN_AT in aggregates.has
    # A day without one labelled negative is still waiting for its labels.
    open_days = (aggregates.by_tick(sums["labelled_negatives"]) == 0) & (
        aggregates.by_tick(sums["negatives"]) > 0
    )
    if sums["labelled_negatives"].any():
        exposure, keep = exposure * ~open_days[sums["tick"]], keep & ~open_days[events.tick]
    mature = sums["settled"] @ sums["after"] >= sums["labelled"] @ sums["after"] / 2
    if WINDOW in aggregates.has and mature and not complete:
        settled = np.divide(sums["mature"], sums["rows"])
        exposure, keep, complete = exposure * settled, keep & events.mature, True
    if aggregates.label_delay is not None and not complete:
        newest = aggregates.today - aggregates.label_delay
        exposure, keep = exposure * (sums["tick"] <= newest), keep & (events.tick <= newest)
        complete = True
    delay, idle = steady_delays(aggregates)
    season = season_of(aggregates, exposure, events.weight * keep)
    return Cohorts(aggregates, exposure, keep, delay + idle, season), complete


def batch_readings(plain: Cohorts, batch: np.ndarray) -> list[Cohorts]:
    """Read a batch both as extra finds and as ordinary labels that were held up."""
    events, found = plain.aggregates.events, [plain]
    usual = np.sort(plain.delay[~batch]) if not batch.all() else np.zeros(1, dtype=int)
    spread_evenly = usual[(low_discrepancy(len(batch)) * len(usual)).astype(int)]
    delay = np.where(batch, np.minimum(spread_evenly, plain.delay), plain.delay)
    for side in (batch & events.after, batch & ~events.after):
        if side.any():
            found.append(replace(plain, keep=plain.keep | side, delay=delay))
    return found


def readings(of_batches: list[Cohorts], policy: ReviewPolicy | None) -> list[Cohorts]:
    """List each way to read the labels that the table allows. A change must show in all.

    A blank is either no event or a row like the labelled ones, unless a change of review accounts
    for it.
    """
    found, plain = list(of_batches), of_batches[0]
    sums = plain.aggregates.sums
    exposure = plain.exposure * np.divide(sums["labelled"], np.maximum(sums["volume"], 1e-300))
    blanks = exposure.sum() < 0.999 * plain.exposure.sum() and sums["labelled_negatives"].any()
    if blanks and not (policy and policy.changed):
        found += [replace(one, exposure=exposure) for one in found]
    return found


def subsets(aggregates: Aggregates, policy: ReviewPolicy | None) -> list[Subset]:
    """Wider review adds labels and takes some from the later reports. Narrower does the reverse."""
    events = aggregates.events
    if policy is None or not policy.changed:
        return [Subset("all positives", events.weight)]
    found = []
    if policy.wider != policy.narrower or policy.retargeted:
        way = DOWN if policy.narrower else UP
        found.append(Subset("all positives", events.weight, (-way,)))
        if role.REVIEWED in aggregates.has and not events.reviewed.all():
            found.append(Subset(UNREVIEWED, events.weight * ~events.reviewed, (way,)))
    if (stable := ~np.isnan(policy.drift)).any():
        drift = np.where(stable, policy.drift, 1)
        found.append(Subset("strata with unchanged review", events.weight * stable, drift=drift))
    if role.REVIEWED in aggregates.has and (thinnest := aggregates.least_review_probability):
        weight = events.weight * events.reviewed / np.fmax(events.review_probability, thinnest)
        found.append(Subset("reviews weighted by their chance", weight, heaviest=1 / thinnest))
    return found


def signal(
    all_readings: list[Cohorts],
    all_subsets: list[Subset],
    direction: int,
    alpha: float | None = None,
) -> Signal:
    """Any one subset may show a change, as long as every reading agrees."""
    usable = [subset for subset in all_subsets if direction in subset.directions]
    alpha = alpha or alpha_for(all_readings[0].aggregates, direction)
    if not usable:
        return Signal(direction, 0.0, alpha)
    weakest, best_subset, start = math.inf, usable[0], None
    for cohorts in all_readings:
        logs, starts = zip(
            *(_evidence(cohorts, subset, direction) for subset in usable), strict=True
        )
        if (combined := float(log_mean(np.array(logs)))) < weakest:
            weakest, best_subset, start = combined, usable[np.argmax(logs)], starts[np.argmax(logs)]
    if not Signal(direction, weakest, alpha).shown:
        return Signal(direction, weakest, alpha)
    plain, aggregates = all_readings[0], all_readings[0].aggregates
    contrast = best_subset.contrast(plain, episodes=best_subset.counts_episodes(plain))
    contrast = contrast if start is None else plain.starting(contrast, start)
    where = aggregates.strata.locate(contrast, aggregates.events.cell, direction)
    return Signal(direction, weakest, alpha, where, start)


def _evidence(cohorts: Cohorts, subset: Subset, direction: int) -> tuple[float, int | None]:
    aggregates, null = cohorts.aggregates, subset.null(direction)
    countings = {True: EPISODES, False: ROWS} if subset.counts_episodes(cohorts) else {False: 1.0}
    contrasts = {episodes: subset.contrast(cohorts, episodes=episodes) for episodes in countings}
    logs, stakes = [], []
    for episodes, stake in countings.items():
        contrast = contrasts[episodes].beyond(null)
        logs.append(contrast.log_evidence(direction))
        logs.append(aggregates.strata.log_evidence(contrast, aggregates.events.cell, direction))
        stakes += [stake * WHOLE, stake * IN_SLICE]
    # A rise long after the date would drown in the quiet months before it.
    starts = np.arange(aggregates.start + START_STEP, aggregates.sums["tick"].max() + 1, START_STEP)
    main = next(iter(contrasts.values()))
    later = [cohorts.starting(main, tick).beyond(null).log_evidence(direction) for tick in starts]
    weights = np.append(stakes, LATER * decaying_weights(np.arange(len(starts)), 6))
    clearly_later = later and max(later) > max(logs) + math.log(100)
    start = int(starts[np.argmax(later)]) if clearly_later else None
    return float(log_mean(np.array(logs + later), weights)), start


def smallest_rise(plain: Cohorts, all_subsets: list[Subset]) -> float:
    """The least factor on the whole rate that would have been shown four times in five."""
    usable = [subset for subset in all_subsets if UP in subset.directions]
    least = math.inf
    for subset in usable:
        contrast = subset.contrast(plain, episodes=subset.counts_episodes(plain))
        factor = contrast.smallest_rise(
            math.log(len(usable) / (alpha_for(plain.aggregates, UP) * WHOLE * EPISODES))
        )
        if subset.name == UNREVIEWED:
            # Wider review leaves fewer positives to be reported, and a rise must make up for that.
            labelled = plain.contrast(plain.aggregates.events.weight).ratio().value
            left = contrast.ratio().value / labelled if labelled else 0
            factor = factor / min(left, 1) if left > 0 else math.inf
        least = min(least, factor)
    return least
