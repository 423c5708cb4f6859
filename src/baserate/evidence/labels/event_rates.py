"""The rate of the event by rows, entities, amount and exposure."""

import narwhals as nw
import polars as pl

from baserate.evidence.labels.distinct_counts import count_distinct
from baserate.evidence.labels.states import USABLE, LabelStates
from baserate.evidence.slicing.slices import Slices, slices
from baserate.evidence.tallies import collect_sums
from baserate.stats import Estimate, ShareSums, proportion
from baserate.tables import role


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
