"""How much of a change is traffic that moved between slices, and to which."""

import math

import numpy as np

from baserate.monitoring.aggregates import Events
from baserate.monitoring.cohorts import Cohorts
from baserate.monitoring.sequential_test import Contrast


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
    history, events, best = plain.history, plain.history.events, (-math.inf, "")
    later, earlier = history.sides(plain.exposure)
    positives = history.strata.by_cell(events.cell, events.weight * plain.keep)
    for grouping in history.strata.singles:
        after, before, count = map(grouping.sums, (later, earlier, positives))
        rate = count / np.maximum(after + before, 1e-300)
        excess = rate - positives.sum() / (later.sum() + earlier.sum())
        effect = direction * (after / after.sum() - before / before.sum()) * excess
        best = max(best, (float(effect.max()), grouping.names[int(effect.argmax())]))
    return best[1]
