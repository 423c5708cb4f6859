"""Whether each slice is shown worse, shown acceptable, or neither."""

from dataclasses import dataclass

import numpy as np

from baserate._utils.validation import Floats
from baserate.evidence.tallies import Tally, ratio
from baserate.stats import special

WORSE, ACCEPTABLE, INSUFFICIENT = "shown worse", "shown acceptable", "insufficient evidence"
VERDICTS = (WORSE, ACCEPTABLE, INSUFFICIENT)
ALPHA = 0.05
_STEPS = np.linspace(-10, 10, 31)


@dataclass(frozen=True)
class Standard:
    """What one figure is held to: a `limit`, or else the rows outside the slice.

    Against other rows, a slice is acceptable within `tolerance` times their figure. With neither
    a limit nor a tolerance, the figure can count against a slice but is not asked to clear it.
    """

    figure: str
    higher_is_worse: bool
    limit: float | None = None
    tolerance: float | None = None


@dataclass(frozen=True)
class SliceVerdicts:
    """One-sided p-values for each slice, NaN where a test cannot be made."""

    worse: Floats
    acceptable: Floats | None
    evidence: Floats
    limit: Floats


def judge(tally: Tally, standard: Standard, min_evidence: int) -> SliceVerdicts:
    """Test each group of `tally` in both directions."""
    (events, cases), scale = tally.effective(), tally.trials or 1
    rest_events, rest_cases = tally.effective_rest()
    acceptable: Floats | None = None
    if standard.limit is not None:
        limit = np.full(len(events), min(standard.limit / scale, 1))
        above = np.where(events > 0, special.betainc(events, cases - events + 1, limit), 1)
        below = np.where(events < cases, special.betaincc(events + 1, cases - events, limit), 1)
        worse, acceptable = (above, below) if standard.higher_is_worse else (below, above)
        testable = cases > 0
    else:
        own, rest = np.array([events, cases]), np.array([rest_events, rest_cases])
        factor = standard.tolerance or 1
        limit = np.minimum(factor * ratio(rest_events, rest_cases, np.nan), 1)
        high, low = (own, rest) if standard.higher_is_worse else (rest, own)
        worse = p_exceeds(high, low, 1)
        if standard.tolerance:
            acceptable = p_exceeds(low, high, 1 / factor if standard.higher_is_worse else factor)
        testable = (cases > 0) & (rest_cases > 0)
    if standard.higher_is_worse:
        # Holm's family must not depend on the outcome, so thin slices stay in it, unflagged.
        evidence = np.fmax(events, cases * limit)
        worse = np.where(events >= min_evidence, worse, 1)
    else:
        evidence = cases
        testable &= cases >= min_evidence
    if acceptable is not None:
        acceptable = np.where(testable & (evidence >= min_evidence), acceptable, 1)
        acceptable = np.where(testable, acceptable, np.nan)
    return SliceVerdicts(np.where(testable, worse, np.nan), acceptable, evidence, limit * scale)


def p_exceeds(first: Floats, second: Floats, factor: float) -> Floats:
    """The p-value for the first share being above `factor` times the second.

    Each argument holds events and cases, which need not be whole. This melds the two exact
    intervals (Fay, Proschan and Brittain 2015), and is Fisher's exact test when `factor` is 1.
    Where the first share is not even observed to be above, it gives 1.
    """
    p_values = np.ones(first.shape[1])
    seen = (second[1] > 0) & (ratio(*first) > factor * ratio(*second)) & (second[0] < second[1])
    (k, n), (j, m) = first[:, seen], second[:, seen]
    low, high = np.array([k, n - k + 1]), np.array([j + 1, m - j])
    # Integrating over the narrower distribution keeps the other one smooth between the nodes.
    over_low = (1 / low).sum(axis=0) < (1 / high).sum(axis=0)
    nodes, weights = _beta_nodes(*np.where(over_low, low, high)[..., None])
    chance = np.empty_like(nodes)
    chance[over_low] = special.betainc(
        *high[::-1, over_low, None], np.maximum(1 - nodes[over_low] / factor, 0)
    )
    chance[~over_low] = special.betainc(
        *low[:, ~over_low, None], np.minimum(nodes[~over_low] * factor, 1)
    )
    p_values[seen] = np.clip((chance * weights).sum(axis=1), 0, 1)
    # A second share of 100% has no spread below 1 to integrate over.
    full = (second[1] > 0) & (second[0] >= second[1]) & (ratio(*first) > factor)
    p_values[full] = special.betainc(
        first[0, full], (first[1] - first[0] + 1)[full], min(factor, 1)
    )
    return p_values


def _beta_nodes(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Points and weights that integrate over Beta(a, b), evenly spaced in the log odds."""
    odds = np.log(a / b) + np.sqrt(1 / a + 1 / b) * _STEPS
    density = a * special.log_expit(odds) + b * special.log_expit(-odds)
    return special.expit(odds), special.softmax(density, axis=1)
