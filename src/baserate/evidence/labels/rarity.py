"""The event's rate by each unit, and which of five reasons for few positives a table shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import narwhals as nw
import polars as pl

from baserate.evidence.labels.distinct_counts import count_distinct
from baserate.evidence.labels.gaps import Gap
from baserate.evidence.labels.late import LateLabels
from baserate.evidence.labels.states import USABLE, LabelStates
from baserate.evidence.review.weighting import ReviewWeighted
from baserate.evidence.slicing.slices import Slices, slices
from baserate.evidence.slicing.verdicts import INSUFFICIENT
from baserate.evidence.tallies import collect_sums
from baserate.stats import Estimate, ShareSums, proportion
from baserate.tables import collect, role


def rates_by_unit(
    states: LabelStates, sliced: Slices, positives: pl.DataFrame
) -> dict[str, Estimate]:
    """Each rate that the roles allow, over the usable rows. `positives` has the role columns."""
    roles, positives = states.labelling.roles, positives.filter(USABLE)
    by_rows = slices(states.rows.drop(role.EXPOSURE), []) if sliced.per_exposure else sliced
    rates = {"rows": by_rows.overall["rate"]}
    if role.ENTITY in roles:
        rates["entities"] = _by_entity(states, positives)
    if role.AMOUNT in roles:
        rates["amount"] = _by_amount(states, positives)
    if sliced.per_exposure:
        rates["exposure"] = sliced.overall["rate"]
    return rates


def _by_entity(states: LabelStates, positives: pl.DataFrame) -> Estimate:
    if role.WEIGHT in positives:
        return Estimate.undefined("weights on rows do not say how many entities there are")
    entities = count_distinct(states.usable, role.ENTITY, sum(states.usable_counts.values()))
    return proportion(positives[role.ENTITY].n_unique(), entities)


def _by_amount(states: LabelStates, positives: pl.DataFrame) -> Estimate:
    """A refund counts for its size, so that the share stays between 0 and 1."""
    size = nw.col(role.AMOUNT).abs().fill_null(0)
    if role.WEIGHT in positives:
        size = size * nw.col(role.WEIGHT)
    others = states.usable.filter(~nw.col(role.LABEL)).select(size=size)
    sums = collect_sums(others.select(nw.col("size").sum(), squares=(nw.col("size") ** 2).sum()))
    misses, miss_squares = sums.fill_null(0).row(0)
    unit = nw.col(role.ENTITY if role.ENTITY in positives else role.ROW)
    events = nw.from_native(positives).select(unit=unit, size=size).to_native()
    hits = events.group_by("unit", maintain_order=True).sum()["size"]
    shares = ShareSums.of_rows(hits.sum(), misses, (hits * hits).sum(), miss_squares)
    return shares.estimate(empty="no amounts")


RARE = 0.05
"""An outcome is rare below this rate."""
NOTABLE = 0.1
"""The share of the labels that must be missing before that counts."""
_TWICE = 2.0


@dataclass(frozen=True)
class Rarity:
    """Whether one kind is `shown`, or None if the table cannot tell, and the figures why."""

    shown: bool | None
    signs: Mapping[str, float]


def outcome_rarity(labelled: Estimate, review: ReviewWeighted | None) -> Rarity:
    """The event is rare even among mature, exposed rows: by the reviews, if they can tell."""
    by_reviews = review is not None and review.weighted and not review.unreachable
    rate = review.prevalence if review and by_reviews else labelled
    if not rate.defined:
        return Rarity(None, {})
    shown = True if rate.high < RARE else False if rate.low >= RARE else None
    signs = {"rate": rate.value, "low": rate.low, "high": rate.high}
    return Rarity(shown, signs | ({"reviewed": review.reviewed} if review and by_reviews else {}))


def exposure_rarity(states: LabelStates) -> Rarity:
    """Most rows had no chance to show the event, or little of one."""
    roles, signs = states.labelling.roles, {}
    if role.EXPOSED in roles:
        signs["unexposed"] = states.counts["unexposed"] / sum(states.counts.values())
    if role.EXPOSURE in roles:
        exposure = nw.col(role.EXPOSURE)
        sums = states.rows.select(total=exposure.sum(), squares=(exposure * exposure).sum())
        total, squares = collect(sums).row(0)
        # The exposure of the row that a typical event comes from.
        typical = squares / total if total else 0.0
        brief = states.rows.filter(exposure <= NOTABLE * typical).select(nw.len())
        signs["barely_exposed"] = collect(brief).item() / sum(states.counts.values())
    return Rarity(max(signs.values()) >= 0.5 if signs else None, signs)


def measurement_rarity(
    states: LabelStates, review: ReviewWeighted | None, late: LateLabels | None, gaps: list[Gap]
) -> Rarity:
    """Positives go without a label."""
    counts, signs = states.counts, {}
    exposed = max(sum(counts.values()) - counts["unexposed"], 1)
    frequency = review.label_frequency if review else Estimate.undefined("no reviews")
    if frequency.high < 1 - 1e-9:
        signs["label_frequency"] = frequency.value
    if late and late.still_to_come >= NOTABLE * counts["positive"]:
        signs["still_to_come"] = late.still_to_come
    if late and late.curve.levelled and (late.window_catches or 1) < 1 - NOTABLE:
        signs["window_catches"] = late.window_catches or 1
    for state in ("pending", "unknown"):
        if counts[state] >= NOTABLE * exposed:
            signs[state] = counts[state] / exposed
    if gaps:
        signs["gaps"] = len(gaps)
    if signs:
        return Rarity(True, signs)
    # Only a review that every row could have had can show that nothing is hidden.
    complete = review is not None and not review.unreachable and frequency.low >= 1 - NOTABLE
    known = (
        {"label_frequency": frequency.value}
        if review and review.weighted and frequency.defined
        else {}
    )
    return Rarity(False if complete else None, known)


def slice_rarity(sliced: Slices) -> Rarity:
    """There are too few cases in the critical slices or, with none, in values of single columns."""
    table = sliced.table
    matter = table.filter("critical" if table["critical"].any() else pl.col("crossed") == 1)
    if matter.is_empty():
        return Rarity(None, {})
    thin = matter.filter(
        pl.col("verdict") == INSUFFICIENT,
        pl.col("rate_count") < sliced.min_evidence * pl.col("design_effect"),
    )
    signs = {
        "thin": thin.height,
        "slices": matter.height,
        "critical": int(matter["critical"].sum()),
    }
    return Rarity(thin.height > 0, signs)


def definition_rarity(rates: dict[str, Estimate]) -> Rarity:
    """The rate doubles, beyond chance, from one unit to another.

    Events for each unit of exposure are no share, so they take no part.
    """
    shares = {unit: rate for unit, rate in rates.items() if unit != "exposure" and rate.defined}
    ordered = sorted(shares.items(), key=lambda item: item[1].value)
    pairs = sorted(combinations(ordered, 2), key=lambda pair: pair[0][1].value - pair[1][1].value)
    for (lower, least), (higher, most) in pairs:
        if most.value >= _TWICE * least.value and most.low > least.high:
            return Rarity(True, {lower: least.value, higher: most.value})
    return Rarity(False if pairs else None, {})
