"""Whether one model's answers beat another's by more than noise, on the same cases."""

from dataclasses import dataclass

import numpy as np

from baserate.stats import Estimate, clustered_total

ALPHA = 0.05
FEWEST_CASES, FEWEST_ENTITIES, FEWEST_TO_RULE_OUT_HARM = 20, 10, 10
IMPROVED, WORSE, TRADE_OFF = "improved", "worse", "trade-off"
WITHIN_NOISE, CANNOT_TELL = "within noise", "cannot tell"


@dataclass(frozen=True)
class FlagRateChange:
    """The new model's flag rate minus the old one's, in one class, and the cases that differ."""

    difference: Estimate
    cases: int
    gained: int
    lost: int
    p_better: float
    p_worse: float


@dataclass(frozen=True)
class PairedComparison:
    """`needed` is the p-value that an improvement must reach, given the set's budget of looks."""

    model: str
    verdict: str
    recall: FlagRateChange
    false_alarm_rate: FlagRateChange
    needed: float
    worse_in: tuple[str, ...]
    picked: int = 0


def enough_cases(units: np.ndarray) -> bool:
    """Whether cases of one class, given by their entities, are enough to pass a model on."""
    return len(units) >= FEWEST_CASES and len(np.unique(units)) >= FEWEST_ENTITIES


def change(
    new: np.ndarray, old: np.ndarray, units: np.ndarray, *, flag_is_right: bool
) -> FlagRateChange:
    """Compare flags on cases of one class. Cases that share a unit count as one."""
    steps = new.astype(int) - old
    members = np.unique(units, return_inverse=True)[1]
    moved, sizes = np.bincount(members, steps), np.bincount(members)
    gains, net = (steps, moved) if flag_is_right else (-steps, -moved)
    total, cases = clustered_total(moved, sizes, unseen=(1, 1)), len(steps)
    if cases:
        low, high = max(total.low / cases, -1), min(total.high / cases, 1)
        total = Estimate(total.value / cases, low, high, total.method)
    counts = int((gains > 0).sum()), int((gains < 0).sum())
    return FlagRateChange(total, cases, *counts, sign_flip_p(net), sign_flip_p(-net))


def sign_flip_p(gains: np.ndarray) -> float:
    """The exact chance of so large a total if each unit's whole gain were as likely a loss.

    With one case to a unit this is McNemar's exact test.

    >>> sign_flip_p(np.array([1, 1, 1, 0])), sign_flip_p(np.array([3, 0]))
    (0.125, 0.5)
    """
    sizes = np.abs(gains[gains != 0]).astype(int)
    chances = np.zeros(sizes.sum() + 1)
    chances[0] = 1
    for size in sizes:
        chances[size:] += chances[:-size].copy()
        chances /= 2
    return min(1.0, float(chances[int(gains[gains > 0].sum()) :].sum()))


def compare(
    model: str,
    new: np.ndarray,
    old: np.ndarray,
    positive: np.ndarray,
    units: np.ndarray,
    budget: int,
) -> PairedComparison:
    """An improvement is better on one measure beyond noise, and no worse on the other.

    A case serves in `budget` runs of two two-sided tests each, which share a 5% chance of error.
    """
    recall, alarms = (
        change(new[side], old[side], units[side], flag_is_right=right)
        for side, right in ((positive, True), (~positive, False))
    )
    needed = ALPHA / (4 * budget)
    measures = {"recall": recall, "false_alarm_rate": alarms}
    better = any(one.p_better <= needed for one in measures.values())
    # Less proof is asked of harm when it would spoil a claim.
    doubt = ALPHA if better else ALPHA / 2
    worse_in = tuple(name for name, one in measures.items() if one.p_worse <= doubt)
    fewest = min(recall.cases, alarms.cases)
    judged_on = units[positive] if positive.any() else units
    if worse_in:
        verdict = TRADE_OFF if better else WORSE
    elif (better and fewest < FEWEST_TO_RULE_OUT_HARM) or not enough_cases(judged_on):
        verdict = CANNOT_TELL
    else:
        verdict = IMPROVED if better else WITHIN_NOISE
    return PairedComparison(model, verdict, recall, alarms, needed, worse_in)
