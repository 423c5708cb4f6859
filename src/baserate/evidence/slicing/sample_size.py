"""How many more cases a slice needs before it can be shown acceptable."""

import numpy as np
import polars as pl

from baserate._utils.validation import Floats
from baserate.evidence.slicing.slices import Slices
from baserate.evidence.slicing.verdicts import ALPHA, INSUFFICIENT
from baserate.stats import special

_MOST_PLANNED = 1_000
_MOST_CASES = 1e13


def collection_plan(sliced: Slices, usable_rows: int) -> pl.DataFrame:
    """Plan for every critical slice or, with none, for the undecided values of single columns.

    `more_if_clean` supposes that no further event turns up, and `more_if_typical` that they come
    at the overall rate. Each is in usable rows, and null where no number would do.
    """
    table, overall = sliced.table, sliced.overall["rate"]
    undecided = pl.col("verdict") == INSUFFICIENT
    planned = table.filter(
        "critical" if table["critical"].any() else undecided & (pl.col("crossed") == 1)
    )
    planned = planned.head(_MOST_PLANNED)
    standard = sliced.standards[0]
    usual_limit = standard.limit or (standard.tolerance or 1) * overall.value
    limit = planned["limit"].fill_null(usual_limit).to_numpy()
    effect, events, size = (
        planned[n].to_numpy() for n in ("design_effect", "rate_count", "rate_total")
    )
    # Holm's first step, which any slice may have to pass.
    risk = ALPHA / max(table.height, 1)
    size_of_row = (overall.total or 1) / max(usable_rows, 1)

    def more_rows(rate: float) -> pl.Series:
        more = _more_needed(events / effect, size / effect, rate, limit, risk, sliced)
        return pl.Series(np.ceil(more * effect / size_of_row), nan_to_null=True).cast(pl.Int64)

    def if_undecided(more: pl.Series) -> pl.Expr:
        return pl.when(undecided).then(more).otherwise(0)

    return planned.select(
        "slice",
        "critical",
        "verdict",
        "usable_rows",
        "positives",
        limit=pl.Series(limit, nan_to_null=True),
        more_if_clean=if_undecided(more_rows(0.0)),
        more_if_typical=if_undecided(more_rows(overall.value)),
    )


def _more_needed(
    events: Floats, cases: Floats, rate: float, limit: Floats, risk: float, sliced: Slices
) -> Floats:
    """Bisect for the further cases, with events at `rate`, that put the upper limit in bounds."""

    def enough(more: Floats) -> Floats:
        k, n = events + rate * more, cases + more
        if sliced.per_exposure:
            chance = special.gammaincc(k + 1, n * limit)
        else:
            chance = special.betaincc(k + 1, np.maximum(n - k, 0), np.minimum(limit, 1))
        return (chance <= risk) & (n * limit >= sliced.min_evidence)

    low, high = np.zeros(len(events)), np.full(len(events), _MOST_CASES)
    reachable = enough(high)
    for _ in range(52):
        middle = (low + high) / 2
        done = enough(middle)
        low, high = np.where(done, low, middle), np.where(done, middle, high)
    return np.where(reachable, low, np.nan)
