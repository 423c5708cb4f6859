"""Rows that users chose, beside rows shown at random.

The naive Bayes estimate of Schnabel, Swaminathan, Singh, Chandak and Joachims (2016):
P(seen | outcome) = P(outcome | seen) P(seen) / P(outcome), with P(outcome) from the random rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.evidence.labels.states import MATURE, USABLE, LabelStates
from baserate.evidence.slicing.slices import slices
from baserate.evidence.tallies import collect_sums, sum_by
from baserate.options.labels import Slicing
from baserate.stats import Estimate, proportion
from baserate.tables import role

_FIGURES = ("rate", "rate_low", "rate_high", "rate_count", "rate_total")


@dataclass(frozen=True)
class Propensities:
    """The rate in both kinds of row, and the chance that a positive or a negative gets seen.

    The chances need `share_seen`, from the rows that nobody saw or from `--population`.
    Their ratio does not.
    """

    chosen_rate: Estimate
    random_rate: Estimate
    share_seen: Estimate
    positive: Estimate
    negative: Estimate
    ratio: Estimate
    by_slice: pl.DataFrame


def propensities(
    states: LabelStates, by: Sequence[str], population: float | None = None
) -> Propensities | None:
    """Compare the usable rows on each side of `role.RANDOMIZED`, or None without that role."""
    if role.RANDOMIZED not in states.labelling.roles:
        return None
    at_random, rows = nw.col(role.RANDOMIZED), states.rows.drop(role.EXPOSURE, strict=False)
    chosen, random = (
        slices(rows.filter(side), by, Slicing(crossings=1)) for side in (~at_random, at_random)
    )
    seen, truth = chosen.overall["rate"], random.overall["rate"]
    share_seen = _share_seen(states, population)
    positive, negative = _ratio(seen, truth), _ratio(_rest(seen), _rest(truth))
    tables = [
        one.table.select("slice", *(pl.col(name).alias(f"{side}_{name}") for name in _FIGURES))
        for side, one in (("chosen", chosen), ("random", random))
    ]
    return Propensities(
        chosen_rate=seen,
        random_rate=truth,
        share_seen=share_seen,
        positive=_chance(positive, share_seen),
        negative=_chance(negative, share_seen),
        ratio=_ratio(_odds(seen), _odds(truth)),
        by_slice=tables[0].join(tables[1], "slice", "full", coalesce=True).sort("slice"),
    )


def _share_seen(states: LabelStates, population: float | None) -> Estimate:
    weight = nw.col(role.WEIGHT) if states.weighted else nw.lit(1.0)
    terms = {name: nw.col(name).cast(nw.Float64) * weight for name in (USABLE, MATURE)}
    sums = collect_sums(sum_by(states.rows.filter(~nw.col(role.RANDOMIZED)), {}, terms)).fill_null(
        0
    )
    seen, possible = sums[USABLE].item(), sums[MATURE].item()
    if population is None:
        unseen = Estimate.undefined("needs the unseen rows, or --population")
        return proportion(seen, possible) if seen < possible else unseen
    if population < seen:
        raise InputError(
            f"--population is {population:,.0f}, and {seen:,.0f} rows were seen. It counts every "
            "case that could have been, such as users times items."
        )
    return proportion(seen, population)


def _rest(share: Estimate) -> Estimate:
    return Estimate(1 - share.value, 1 - share.high, 1 - share.low, reason=share.reason)


def _odds(share: Estimate) -> Estimate:
    shares = share.value, share.low, share.high
    value, low, high = (p / (1 - p) if p != 1 else math.inf for p in shares)
    return Estimate(value, low, high)


def _ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """Join two independent intervals on the log scale (Zou and Donner 2008)."""
    if not all(one.low > 0 and one.high < math.inf for one in (top, bottom)):
        return Estimate.undefined("needs both outcomes among the chosen and the random rows")
    value = top.value / bottom.value
    down = math.hypot(math.log(top.value / top.low), math.log(bottom.high / bottom.value))
    up = math.hypot(math.log(top.high / top.value), math.log(bottom.value / bottom.low))
    return Estimate(value, value * math.exp(-down), value * math.exp(up), "mover")


def _chance(ratio: Estimate, share_seen: Estimate) -> Estimate:
    if not (share_seen.defined and ratio.defined):
        return ratio if share_seen.defined else share_seen
    chance = _ratio(ratio, Estimate(1 / share_seen.value, 1 / share_seen.high, 1 / share_seen.low))
    value, low, high = (min(one, 1.0) for one in (chance.value, chance.low, chance.high))
    return Estimate(value, low, high, "naive bayes")
