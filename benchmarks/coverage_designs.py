"""Simulated samples whose true figures are known, for `benchmarks.coverage`."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from baserate.metrics import Evaluation, RowCosts, ScoreCounts

# The scores of the positives. Negatives are standard normal.
SHAPES = {
    "no skill": lambda random, m: random.normal(0, 1, m),
    "weak": lambda random, m: random.normal(0.75, 1, m),
    "good": lambda random, m: random.normal(1.8, 1, m),
    "strong": lambda random, m: random.normal(3.3, 1, m),
    "nearly perfect": lambda random, m: random.normal(5, 1, m),
    "narrow": lambda random, m: random.normal(2.2, 0.3, m),
    "wide": lambda random, m: random.normal(3, 2.5, m),
    "heavy tails": lambda random, m: 3 + random.standard_t(2, m),
    "5% hidden": lambda random, m: random.normal(5 * (random.random(m) > 0.05), 1),
    "20% hidden": lambda random, m: random.normal(4 * (random.random(m) > 0.2), 1),
    "90% hidden": lambda random, m: random.normal(5 * (random.random(m) > 0.9), 1),
    "10% reversed": lambda random, m: random.normal(np.where(random.random(m) > 0.1, 4, -3), 1),
    "tied": lambda random, m: random.normal(2.5, 1, m).round(),
}


def population_counts(scores: np.ndarray, shape: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores, their positives, and the share of all negatives in each cell."""
    thresholds, events = np.unique(scores, return_counts=True)
    half = 0.5 if shape == "tied" else 0.0
    edges = np.column_stack([thresholds + half, thresholds - half])[::-1].ravel()
    positives = np.zeros(len(edges) + 1)
    positives[1::2] = events[::-1]
    return thresholds[::-1], positives, np.diff(special.ndtr(-edges), prepend=0, append=1).clip(0)


def true_areas(shape: str, prevalence: float) -> tuple[float, float]:
    """ROC AUC and average precision, from 400,000 positives and the exact law of the negatives."""
    scores = SHAPES[shape](np.random.default_rng(1), 400_000)
    _, positives, negatives = population_counts(scores, shape)
    positives = positives / positives.sum()
    recall, false_positive_rate = np.cumsum(positives)[1:], np.cumsum(negatives)[1:]
    precision = recall / (recall + false_positive_rate * (1 - prevalence) / prevalence)
    return positives[1:] @ (1 - false_positive_rate + negatives[1:] / 2), positives[1:] @ precision


def draw_counts(random: np.random.Generator, shape: str, m: int, n: int) -> ScoreCounts:
    """Drawing the negatives cell by cell is the same as drawing each row, and far faster."""
    thresholds, positives, shares = population_counts(SHAPES[shape](random, m), shape)
    negatives = random.multinomial(n, shares / shares.sum()).astype(float)
    return ScoreCounts(thresholds, positives, negatives, positives, negatives)


@dataclass(frozen=True)
class Design:
    """How rows are drawn. Each positive unit is matched by `odds` negative cases."""

    odds: int = 40
    burst: float = 1.0  # mean positives in a unit; above 1, rows share their entity's luck
    kept: float = 1.0  # share of the negatives that is sampled, and weighted up
    whole_tail: bool = False  # high-scoring negatives are all kept, with weight 1
    restated: bool = False  # the sample is unweighted, and the true prevalence is given
    uneven: bool = False  # every row has its own sampling weight

    @property
    def prevalence(self) -> float:
        return self.burst / (self.burst + self.odds)


DESIGNS = {
    "independent rows": Design(),
    "entities": Design(burst=4, odds=80),
    "uneven weights": Design(uneven=True),
    "1 in 20 negatives": Design(odds=400, kept=0.05),
    "whole tail, 1 in 50 below": Design(odds=400, kept=0.02, whole_tail=True),
    "restated prevalence": Design(odds=200, kept=0.05, restated=True),
}
_CUTOFF, _TAIL, _ENTITY_ROWS = 2.0, 1.9, 8


@dataclass(frozen=True)
class Sample:
    evaluation: Evaluation
    rival: np.ndarray
    flags: np.ndarray
    costs: RowCosts


def _shared(random: np.random.Generator, units: np.ndarray, clustered: bool) -> np.ndarray:
    """Standard normal noise, 70% of whose variance belongs to the entity."""
    own = random.normal(size=len(units))
    if not clustered or not len(units):
        return own
    return 0.7**0.5 * random.normal(size=units.max() + 1)[units] + 0.3**0.5 * own


def draw_sample(random: np.random.Generator, design: Design, units: float, skill=True) -> Sample:
    """A period that expects `units` positive units. One in seven looks like a negative."""
    clustered, bursts = design.burst > 1, max(random.poisson(units), 1)
    burst_of = np.repeat(np.arange(bursts), random.geometric(1 / design.burst, bursts))
    shift = 2.6 * skill * (random.random(bursts) > 1 / 7)[burst_of]
    if design.whole_tail:
        negatives, weights = _tail_and_sample(random, units * design.odds, design.kept)
    else:
        entity_of = np.arange(round(units * design.odds * design.kept)) // _ENTITY_ROWS
        negatives = _shared(random, entity_of, clustered)
        weights = np.full(len(negatives), 1 / design.kept)
    margin = np.r_[shift + _shared(random, burst_of, clustered), negatives]
    y, weights = np.arange(len(margin)) < len(burst_of), np.r_[np.ones(len(burst_of)), weights]
    if design.uneven:
        weights = random.lognormal(-0.32, 0.8, len(y))
    groups = np.r_[burst_of, np.arange(len(negatives)) // _ENTITY_ROWS]
    amounts = np.exp(4 + 1.25 * _shared(random, groups, clustered))
    evaluation = Evaluation(
        y,
        special.expit(special.logit(design.prevalence) - 2.2 + 2 * margin),
        sample_weight=None if design.restated or (weights == 1).all() else weights,
        groups=groups if clustered else None,
        amounts=amounts,
        prevalence=design.prevalence if design.restated else None,
    )
    rival = 0.9 * margin + 0.44 * _shared(random, groups, clustered)
    return Sample(evaluation, rival, margin >= _CUTOFF, RowCosts(amounts, 2, 3))


def _tail_and_sample(
    random: np.random.Generator, cases: float, kept: float
) -> tuple[np.ndarray, np.ndarray]:
    edge = special.ndtr(_TAIL)
    high, low = random.poisson([cases * (1 - edge), cases * edge * kept])
    scores = special.ndtri(np.r_[random.uniform(edge, 1, high), random.uniform(0, edge, low)])
    return scores, np.r_[np.ones(high), np.full(low, 1 / kept)]
