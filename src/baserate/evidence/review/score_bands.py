"""Who gets reviewed, by the score that a row had."""

import narwhals as nw
import numpy as np
import polars as pl

from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import STATE, LabelStates
from baserate.evidence.tallies import ROWS, sum_by
from baserate.stats import proportion_limits
from baserate.tables import Rows, collect, role, with_uniform

_DRAW = role.PREFIX + "draw"
_SAMPLE = 200_000
_CUTS = (0.5, 0.8, 0.9, 0.95, 0.99, 0.999)


def score_quantiles(rows: Rows, score: str, height: int, shares: tuple[float, ...]) -> list[float]:
    """Quantiles of the score, from a sample that is the same on every engine."""
    sample = with_uniform(rows, _DRAW).filter(nw.col(_DRAW) < _SAMPLE / height)
    scores = (
        collect(sample.select(nw.col(score).cast(nw.Float64))).to_series().drop_nulls().drop_nans()
    )
    return np.quantile(scores, shares, method="lower").tolist() if len(scores) else []


def review_by_score(states: LabelStates, score: str) -> pl.DataFrame:
    """For bands of rising score: the review rate, and the positives with and without review."""
    rows = states.rows.filter(nw.col(STATE) != State.UNEXPOSED.value)
    edges = sorted(set(score_quantiles(rows, score, sum(states.counts.values()), _CUTS)))
    value = nw.col(score).cast(nw.Float64).fill_nan(None)
    band = sum(((value > edge).cast(nw.Int8) for edge in edges), value.is_null().cast(nw.Int8))
    positive = nw.col(STATE) == State.POSITIVE.value
    if role.REVIEWED in states.labelling.roles:
        reviewed = nw.col(role.REVIEWED)
    else:
        reviewed = nw.col(STATE) != State.UNKNOWN.value
    terms = {"reviewed": reviewed, "positives": positive, "found_by_review": reviewed & positive}
    table = collect(sum_by(rows, {"band": band}, terms)).sort("band", nulls_last=True)
    low, high = proportion_limits(table["reviewed"], table[ROWS])
    ends = pl.Series([None, *edges, None], dtype=pl.Float64)
    return table.select(
        ends.gather(table["band"]).alias("above"),
        ends.gather(table["band"] + 1).alias("up_to"),
        pl.col("band").is_not_null().alias("scored"),
        pl.exclude("band"),
        review_rate=pl.col("reviewed") / pl.col(ROWS),
        review_rate_low=low,
        review_rate_high=high,
    )
