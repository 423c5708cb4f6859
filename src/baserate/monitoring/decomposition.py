"""The size of each cause, in positives. The five sizes add up to the change.

The count expected at the earlier pace is multiplied in turn by the factors for volume, mix, review
policy and incidence. Whatever else has arrived since the date is backfill."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from baserate.evidence.labels.delay import DelayCurve
from baserate.monitoring.aggregates import Aggregates, Events
from baserate.monitoring.cohorts import Cohorts
from baserate.monitoring.incidence import Subset
from baserate.monitoring.review_policy import ReviewPolicy
from baserate.monitoring.seasons import Season
from baserate.monitoring.sequential_test import DOWN, UP, Contrast, dispersion
from baserate.stats import Estimate

DRAWS, BUCKETS = 1_000, 1_024
VAGUE = 3
METHOD = "resampled episodes"


@dataclass(frozen=True)
class Breakdown:
    """`sizes` are in positives. `basis` names the positives that incidence is judged on."""

    observed: float
    expected: Estimate
    change: Estimate
    sizes: dict[str, Estimate]
    factors: dict[str, Estimate]
    basis: str | None


@cache
def _normals(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((DRAWS, BUCKETS), dtype=np.float32)


class MultiplierBootstrap:
    """Sums over the positives. Each is an array: its value, then what it might have been.

    All sums move together with the same episodes, so their ratios keep their correlation.
    """

    def __init__(self, aggregates: Aggregates, spread: float, seed: int) -> None:
        events, self._rng = aggregates.events, np.random.default_rng(seed)
        self._normals, self._bucket = _normals(seed), events.episode % BUCKETS
        signs = self._rng.choice([-1.0, 1.0], events.episode.max(initial=0) + 1)
        clustered = events.burst(events.weight) or 1
        self._scale = signs[events.episode] * math.sqrt(max(spread / clustered, 1))
        self._spread = spread

    def total(self, values: np.ndarray, unseen: float | None = None) -> np.ndarray:
        """Half of one `unseen` episode is added, so that a sum of few is not taken as certain."""
        unseen = (unseen or self._spread / 2) / 2
        noise = self._normals @ np.bincount(self._bucket, values * self._scale, BUCKETS).astype(
            np.float32
        )
        centre = values.sum() + unseen
        draws = centre * np.exp((noise + self.normal()[1:] * unseen * math.sqrt(2)) / centre)
        return np.append(values.sum(), draws)

    def ratio(self, contrast: Contrast) -> np.ndarray:
        _, _, exposure = contrast.pooled()
        share, (top, bottom) = exposure / (1 + exposure), contrast.odds_terms
        unit = contrast.dispersion
        return self.total(top, unit * (1 - share)) / self.total(bottom, unit * share)

    def normal(self) -> np.ndarray:
        return np.append(0, self._rng.standard_normal(DRAWS))


def traffic(aggregates: Aggregates) -> Contrast:
    """The volume on each side, counted in rows, against the time that each side lasts."""
    sums, (before, after) = aggregates.sums, aggregates.spans
    in_rows = sums["volume"] * sums["exposed"].sum() / (sums["volume"].sum() or 1)
    daily = aggregates.baseline(sums["tick"], in_rows)
    busy = np.flatnonzero(daily)
    lasts = np.zeros(len(daily))
    lasts[busy] = np.diff(busy, append=len(daily))
    # Over whole weeks, the rhythm of the weekdays cancels.
    widths = (7, 28) if after >= 28 and len(daily) >= 49 else (1, 7, 28)
    spread = dispersion(daily[1:], lasts[1:], widths=widths)
    later, earlier = (side.sum(keepdims=True) for side in aggregates.sides(in_rows))
    # Over part of a year, the baseline stands for the same weeks of it.
    season = Season.of(aggregates, daily * (lasts < 2), lasts * (lasts < 2))
    if season.cycle == "year":
        days = np.arange(aggregates.today + 1)
        like = season.matching(
            np.ones(len(daily)), (days >= aggregates.start) & (days < aggregates.start + after)
        )[: len(daily)]
        earlier, before = np.array([like @ daily]), like.sum()
        spread = season.dispersion(daily[1:], lasts[1:])
    return Contrast(later, earlier, np.array([after / (after + before)]), spread)


def break_down(
    readings: list[Cohorts],
    subsets: list[Subset],
    policy: ReviewPolicy | None,
    curve: DelayCurve | None,
    seed: int,
) -> Breakdown:
    plain, aggregates = readings[0], readings[0].aggregates
    events, rows = aggregates.events, traffic(aggregates)
    within = plain.contrast(events.weight)
    draw = MultiplierBootstrap(aggregates, within.dispersion, seed)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        expected = _expected(plain, curve, draw) / rows.ratio().value
        error = np.sqrt(rows.dispersion * (1 / rows.after + 1 / rows.before))
        volume = rows.ratio().value * np.exp(error * draw.normal())
        labelled = draw.ratio(within)
        mix = (
            draw.ratio(plain.crude(within)) / labelled
            if aggregates.strata.singles
            else np.ones(DRAWS + 1)
        )
        mix[0] = np.nan_to_num(mix[0], nan=1)
        low, high, basis = _incidence_limits(readings, subsets, draw)
        observed = draw.total(events.weight * events.arrived_after)
        review = _review_factors(policy, events.reviewed, labelled, low, high, draw)
        chains = [
            _chain(
                expected,
                observed,
                {"volume": volume, "mix": mix, "review_policy": r, "incidence": i},
            )
            for r, i in zip(review, (low, high), strict=True)
        ]
    sizes = {name: _estimate(*(chain[name] for chain in chains)) for name in chains[0]}
    factors = {
        "volume": _estimate(volume),
        "mix": _estimate(mix),
        "review_policy": _estimate(*review),
        "incidence": _estimate(low, high),
    }
    change = _estimate(observed - expected)
    return Breakdown(float(observed[0]), _estimate(expected), change, sizes, factors, basis)


def _expected(plain: Cohorts, curve: DelayCurve | None, draw: MultiplierBootstrap) -> np.ndarray:
    """Count the positives that the later rows would bring at the earlier rate for their season."""
    aggregates, events = plain.aggregates, plain.aggregates.events
    sums, after = aggregates.sums, aggregates.sums["after"]
    arrived = curve.share(aggregates.today - sums["tick"]) if curve else 1
    held = aggregates.by_tick(plain.exposure * arrived * ~after)
    like = plain.season.matching(held, aggregates.by_tick(sums["volume"] * after))
    rate = draw.total(events.weight * (plain.keep & ~events.after) * like[events.tick]) / (
        held @ like
    )
    return rate * (sums["volume"] @ after)


def _incidence_limits(
    readings: list[Cohorts], subsets: list[Subset], draw: MultiplierBootstrap
) -> tuple[np.ndarray, np.ndarray, str | None]:
    """The tightest floor and ceiling that any subset puts on the factor, under every reading.

    Where they differ, the value is the one nearest to no change.
    """
    limits: dict[int, list[tuple[np.ndarray, str | None]]] = {
        UP: [(np.zeros(DRAWS + 1), None)],
        DOWN: [(np.full(DRAWS + 1, np.inf), None)],
    }
    for subset in subsets:
        ratios = [draw.ratio(subset.contrast(one)) for one in readings]
        for way in subset.directions:
            limit = (np.min if way == UP else np.max)(ratios, axis=0)
            least, most = np.quantile(limit[1:], [0.025, 0.975])
            if len(subsets) > 1 and most > VAGUE * least:
                limit[0] = least if way == UP else most  # Its own value is mostly noise.
            limits[way].append((limit, subset.name))
    low, basis = max(limits[UP], key=lambda one: np.quantile(one[0][1:], 0.025))
    high, _ = min(limits[DOWN], key=lambda one: np.quantile(one[0][1:], 0.975, method="lower"))
    value = np.clip(1, np.minimum(low[0], high[0]), np.maximum(low[0], high[0]))
    return np.append(value, low[1:]), np.append(value, high[1:]), basis


def _review_factors(
    policy: ReviewPolicy | None,
    reviewed: np.ndarray,
    labelled: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    draw: MultiplierBootstrap,
) -> tuple[np.ndarray, np.ndarray]:
    if policy is None:
        return np.ones(DRAWS + 1), np.ones(DRAWS + 1)
    if policy.changed:
        return labelled / np.maximum(low, 1e-9), labelled / high
    # At most, the positives that reviews find moved in step with the review rate.
    shares = np.array([policy.ratio.low, policy.ratio.high]) - 1
    least, most = 1 + (reviewed.mean() if reviewed.any() else 1) * shares
    return np.append(1, np.full(DRAWS, least)), np.append(1, np.full(DRAWS, most))


def _chain(
    expected: np.ndarray, observed: np.ndarray, factors: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    sizes, level = {}, expected
    for name, factor in factors.items():
        sizes[name], level = level * (factor - 1), level * factor
    return sizes | {"backfill": observed - level}


def _estimate(*scenarios: np.ndarray) -> Estimate:
    value = float(scenarios[0][0])
    if not math.isfinite(value):
        return Estimate.undefined("too few positives to compare")
    known = [one[1:] for one in scenarios if not np.isnan(one[1:]).any()]
    ends = np.array([np.quantile(one, [0.025, 0.975], method="nearest") for one in known])
    return Estimate(value, float(ends.min(initial=value)), float(ends.max(initial=value)), METHOD)


def standardising_effect(crude: Contrast, within: Contrast, events: Events) -> tuple[float, float]:
    """The log of the crude ratio over the ratio within cells, and its standard error."""
    shift, influence = 0.0, np.zeros(len(events))
    for contrast, sign in ((crude, 1), (within, -1)):
        for terms, side in zip(contrast.odds_terms, (1, -1), strict=True):
            total = terms.sum() + contrast.dispersion / 4
            shift += sign * side * math.log(total)
            influence += sign * side * terms / total
    clustered = events.burst(crude.after + crude.before)
    variance = (np.bincount(events.episode, influence) ** 2).sum() * max(
        within.dispersion / clustered, 1
    )
    # A few positives can agree by luck, so one more is allowed to disagree.
    return shift, math.sqrt(variance + 1 / sum(crude.pooled()[:2]) ** 2 * 4)


def shifted_slice(plain: Cohorts, direction: int) -> str:
    """The slice whose growing share does most to move the rate in `direction`."""
    aggregates, events, best = plain.aggregates, plain.aggregates.events, (-math.inf, "")
    later, earlier = aggregates.sides(plain.exposure)
    positives = aggregates.strata.by_cell(events.cell, events.weight * plain.keep)
    for grouping in aggregates.strata.singles:
        after, before, count = map(grouping.sums, (later, earlier, positives))
        rate = count / np.maximum(after + before, 1e-300)
        excess = rate - positives.sum() / (later.sum() + earlier.sum())
        effect = direction * (after / after.sum() - before / before.sum()) * excess
        best = max(best, (float(effect.max()), grouping.names[int(effect.argmax())]))
    return best[1]
