"""Counts after a date against counts before it, with evidence that survives repeated looks.

Given that an event happened, the chance that it lies after the date depends only on the exposure
on each side and on the ratio of the two rates. Averaging the likelihood ratio over some larger
rates gives an e-value, which is unlikely ever to reach 1/α while nothing has changed
(Grünwald, de Heide and Koolen 2024). The unknown base rate drops out.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from baserate.stats import Estimate, rate_ratio, special

RISES = np.array([1.05, 1.15, 1.3, 1.6, 2, 3, 4, 8])
RISES_IN_SLICE = np.array([1.25, 2, 3, 4, 6, 12])
UP, DOWN = 1, -1
BIN_WIDTHS = (1, 7, 28)
FEWEST_BINS = 6
POWER = 0.8
ODDS_RISES = np.array([1.25, 1.8, 2.6, 4, 7, 25])
# The 5% chance of a false alarm. With a model, incidence gives up the share of performance.
ALPHA_OF_INCIDENCE, ALPHA_OF_PERFORMANCE = 0.04, 0.025
ALPHA_OF_DRIFT, ALPHA_OF_OUTAGE = 0.005, 0.005


@dataclass(frozen=True, eq=False)
class Contrast:
    """For each entry: the count `after` and `before`, and the later `share` of the exposure.

    `dispersion` is how many of the counted events act as one.
    """

    after: np.ndarray
    before: np.ndarray
    share: np.ndarray
    dispersion: float = 1.0

    def beyond(self, factor: float | np.ndarray) -> Self:
        """The contrast whose null hypothesis is that the rate changed by `factor`."""
        return replace(self, share=self.share * factor / (1 - self.share + self.share * factor))

    def log_ratios(self, factors: np.ndarray) -> np.ndarray:
        """The log likelihood ratio of each factor (rows) from each entry (columns)."""
        factor = factors[:, None]
        growth = np.log1p(self.share * (factor - 1))
        return (self.after * np.log(factor) - (self.after + self.before) * growth) / self.dispersion

    def log_evidence(self, direction: int) -> float:
        """The log e-value for a change in `direction`, with all entries taken together."""
        return float(log_mean(self.log_ratios(RISES**direction).sum(axis=1)))

    def may_show(self, direction: int, least_log: float) -> bool:
        """A quick test of whether any one entry could reach a log ratio: Pearson's bounds it."""
        expected = (self.after + self.before) * self.share
        excess = np.maximum(direction * (self.after - expected), 0)
        return bool((excess**2 > least_log * self.dispersion * expected * (1 - self.share)).any())

    @property
    def odds_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The terms above and below the line in Mantel and Haenszel's rate ratio."""
        return self.after * (1 - self.share), self.before * self.share

    def pooled(self) -> tuple[float, float, float]:
        """Independent events after and before, and the exposure ratio, that say as much."""
        top, bottom = (float(terms.sum()) for terms in self.odds_terms)
        telling = (self.after + self.before) * self.share * (1 - self.share)
        if not telling.sum():
            return 0.0, 0.0, 1.0
        share = float(telling @ self.share / telling.sum())
        after, before = top / (1 - share), bottom / share
        return after / self.dispersion, before / self.dispersion, share / (1 - share)

    def ratio(self) -> Estimate:
        after, before, exposure = self.pooled()
        return rate_ratio(after, exposure, before, 1)

    def smallest_rise(self, log_threshold: float) -> float:
        """The least factor whose evidence would reach the threshold four times in five."""
        _, before, exposure = self.pooled()
        if not before:
            return math.inf
        factors = np.geomspace(1.01, 100, 400)
        expected = factors * exposure * before
        after = expected - special.ndtri(POWER) * np.sqrt(expected * (1 + expected / before))
        shares = np.full(len(factors), exposure / (1 + exposure))
        trial = Contrast(np.maximum(after, 0), np.full(len(factors), before), shares)
        return float(
            factors[log_mean(trial.log_ratios(RISES)) >= log_threshold].min(initial=math.inf)
        )


def odds_log_evidence(after: np.ndarray, before: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Give the log e-value that the odds of a miss have risen by more than the factor `null`.

    Each column of `after` and `before` holds the hits and the misses of one table. The unknown
    earlier odds are profiled out.
    """
    odds = null * np.append(1, ODDS_RISES)[:, None]
    later, earlier, misses = after.sum(axis=0), before.sum(axis=0), after[1] + before[1]
    # The later misses that fit both the table's margins and these odds.
    middle, last = earlier - misses + odds * (later + misses), odds * later * misses
    root = np.sqrt(np.maximum(middle**2 + 4 * (1 - odds) * last, 0))
    fitted = 2 * last / np.maximum(middle + root, 1e-300)
    cells = later - fitted, fitted, earlier - misses + fitted, misses - fitted
    logs = np.sum(
        [
            seen * np.log(np.maximum(cell, 1e-300))
            for seen, cell in zip((*after, *before), cells, strict=True)
        ],
        axis=0,
    )
    return log_mean(logs[1:] - logs[0])


def log_mean(logs: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The log of the mean, or of the weighted sum, down the first axis. E-values average."""
    shares = np.full(len(logs), 1 / len(logs)) if weights is None else weights
    highest = logs.max(axis=0)
    return highest + np.log(shares @ np.exp(logs - highest))


def e_value(log_evidence: float) -> float:
    """Capped where a float would overflow."""
    return math.exp(min(log_evidence, 690))


def share_of(after: np.ndarray, before: np.ndarray) -> np.ndarray:
    both = after + before
    return after / np.where(both > 0, both, 1)


def decaying_weights(steps: np.ndarray, half: float) -> np.ndarray:
    """Weights for steps 0, 1, 2, ... that add up to 1 however many there will be."""
    return half / ((steps + half) * (steps + half + 1))


def start_weights(ticks: int) -> np.ndarray:
    """Share a stake among the ticks on which a change may begin. Half is on the date itself."""
    return (decaying_weights(np.arange(ticks), 60) + (np.arange(ticks) == 0)) / 2


def binned(series: np.ndarray, width: int) -> np.ndarray:
    """Sums over whole bins, counted back from the end."""
    return series[len(series) % width :].reshape(-1, width).sum(axis=1)


def dispersion(
    counts: np.ndarray,
    exposure: np.ndarray,
    least: float = 1.0,
    *,
    bursty: bool = True,
    widths: tuple[int, ...] = BIN_WIDTHS,
) -> float:
    """The variance of a series' counts over their mean, at least `least`.

    Neighbouring bins are compared, so a slow trend is not taken for noise. Wider bins catch longer
    bursts but are fewer, so they count only where they show clearly more. If the counts are not
    `bursty`, the narrowest bins must show that too.
    """
    found, rate = least, counts.sum() / (exposure.sum() or 1)
    for width in widths if rate else ():
        hits, size = binned(counts, width), binned(exposure, width)
        hits, size = hits[size > 0], size[size > 0]
        if len(size) < FEWEST_BINS:
            break
        precision = 1 / (1 / size[1:] + 1 / size[:-1])
        spread = float(np.mean(np.diff(hits / size) ** 2 * precision) / rate)
        freedom = (len(size) - 1) / 1.5
        trusted = bursty and width == widths[0]
        if spread > found * (1 if trusted else special.chdtri(freedom, 0.01) / freedom):
            found = spread
    return found
