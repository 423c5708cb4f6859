"""How far the labels agree within groups, beyond what independent rows would show.

Evidence is a log likelihood ratio. On independent rows it exceeds t with a chance below exp(-t).
"""

import math

import numpy as np

from baserate._utils.validation import Floats
from baserate.features.dependence.groups import ALONE, Codes, crossed
from baserate.features.folds import BinaryLabels
from baserate.stats import special

SOME_EVIDENCE = 1.0
"""Enough for groups that the values alone show, since keeping them whole costs next to nothing."""
_CORRELATIONS = np.array([0.004, 0.025, 0.12, 0.4, 0.85])
_FALSE_FINDINGS = 0.025
_LEAST_CHANCE = 1e-9


def needed(tests: int) -> float:
    """Give the evidence that the best of so many tests must reach."""
    return math.log(max(tests, 1) / _FALSE_FINDINGS)


def agreement(y: BinaryLabels, groups: Codes, chance: Floats | None = None) -> float:
    """Weigh a beta-binomial law for each group's positives against a binomial one.

    `chance` is each row's chance of being positive. By default it is the rate of the grouped rows.
    """
    slots = groups - ALONE
    n, k = np.bincount(slots)[1:], np.bincount(slots, y)[1:]
    if not (shared := n > 1).any():
        return 0.0
    counts = np.ones(shared.sum())
    if chance is None:
        rate, base = k.sum() / n.sum(), n.max() + 1
        kinds, counts = np.unique(n[shared] * base + k[shared].astype(int), return_counts=True)
        (n, k), p = np.divmod(kinds, base), np.full(len(kinds), rate)
    else:
        n, k, p = n[shared], k[shared], np.bincount(slots, chance)[1:][shared] / n[shared]
    p = p.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    weight = 1 / _CORRELATIONS[:, None] - 1
    a, b = weight * p, weight * (1 - p)
    mixed = special.betaln(a + k, b + n - k) - special.betaln(a, b)
    ratios = (mixed - k * np.log(p) - (n - k) * np.log1p(-p)) @ counts
    return float(np.logaddexp.reduce(ratios) - math.log(len(ratios)))


def group_rates(y: BinaryLabels, groups: Codes, chance: Floats | None = None) -> Floats:
    """Move `chance` so that each group expects about the positives that it has.

    The odds are scaled. A scaled chance could reach 1, and one negative would then prove anything.
    """
    slots = groups - ALONE
    sizes = np.maximum(np.bincount(slots), 1)
    rates = np.bincount(slots, y) / sizes
    if chance is None:
        return rates[slots]
    for _ in range(2):
        expected = (np.bincount(slots, chance) / sizes).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        events = chance * (rates / expected)[slots]
        others = (1 - chance) * ((1 - rates) / (1 - expected))[slots]
        chance = events / np.maximum(events + others, _LEAST_CHANCE)
    return chance


def agreement_beyond(
    y: BinaryLabels, groups: Codes, held: Codes | None, chance: Floats | None = None
) -> float:
    """Weigh the agreement between rows of `groups` that are in different `held` groups."""
    rows, chance = collapsed(y, groups, held, chance)
    return agreement(y[rows], groups[rows], chance)


def collapsed(
    y: BinaryLabels, groups: Codes, held: Codes | None, chance: Floats | None
) -> tuple[Codes | slice, Floats | None]:
    """Let one row stand for each held group in each of `groups`: a positive, if it has any.

    A larger unit is likelier to hold a positive, which the chances that come back allow for.
    """
    if held is None:
        return slice(None), chance
    units, order = crossed([held, groups]), np.argsort(~y, kind="stable")
    rows = order[np.unique(units[order], return_index=True)[1]]
    size_class = (2 * np.log2(np.bincount(units))).astype(np.intp)
    size_class[groups[rows] == ALONE] = ALONE
    return rows, group_rates(y[rows], size_class, None if chance is None else chance[rows])


def concordance(y: BinaryLabels, groups: Codes, negative_weight: float) -> float:
    """Give the chance that another row of a positive's group is positive too."""
    k, others = (np.bincount(groups - ALONE, side)[1:] for side in (y, ~y))
    together = k @ (k - 1)
    return float(together / max(together + negative_weight * (k @ others), 1))


def trend(residuals: Floats, position: Floats, columns: Floats) -> float:
    """Weigh whether the effect of any of `columns` moves with `position`, which runs from 0 to 1.

    It is a score test against a slope and a bend, with the variance taken from the scores.
    """
    scores = residuals[:, None] * columns
    scores -= scores.mean(axis=0)
    waves = np.cos(np.pi * np.outer([1, 2], position))
    waves -= waves.mean(axis=1, keepdims=True)
    z_squared = (waves @ scores) ** 2 / np.maximum(waves**2 @ scores**2, _LEAST_CHANCE)
    return float(z_squared.max(initial=0) / 2 - math.log(max(z_squared.size, 1)))
