"""Who gets reviewed, by score, and a stratified sample of the unverified rows to review next."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import STATE, LabelStates
from baserate.evidence.slicing.cells import as_text
from baserate.evidence.slicing.slices import Slices
from baserate.evidence.tallies import ROWS, sum_by
from baserate.stats import proportion_limits
from baserate.tables import Rows, Table, collect, role, with_local, with_uniform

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


_STRATUM, _DRAW = role.PREFIX + "stratum", role.PREFIX + "draw"
_UNVERIFIED = [State.PRESUMED_NEGATIVE.value, State.PENDING.value, State.UNKNOWN.value]
_MOST_LEVELS = 12
_HIGH_SCORE = 0.95
OTHERS = "all other rows"


@dataclass(frozen=True)
class ReviewSample:
    """The design: each of the `strata` has its rows, draws and review probability."""

    strata: pl.DataFrame
    candidates: Rows
    seed: int

    def draw(self, table: Table) -> pl.DataFrame:
        """The sampled rows as written, with `review_stratum` and `review_probability`.

        Each stratum gives the rows with its smallest random numbers, so only a few more than
        those leave the engine.
        """
        drawn = pl.col("sampled")
        reach = (drawn + 8 * drawn.sqrt() + 20) / pl.col(ROWS)
        cutoffs = self.strata.select(_STRATUM, reach.alias(role.PREFIX + "reach"))
        numbered = with_uniform(self.candidates.select(role.ROW, _STRATUM), _DRAW, self.seed)
        near = with_local(numbered, cutoffs, _STRATUM, "inner")
        near = near.filter(nw.col(_DRAW) < nw.col(role.PREFIX + "reach"))
        chosen = collect(near).join(self.strata, _STRATUM)
        chosen = chosen.filter(pl.col(_DRAW).rank("ordinal").over(_STRATUM) <= drawn)
        added = chosen.select(role.ROW, "review_probability", review_stratum="stratum")
        rows = collect(with_local(table.as_written(), added[[role.ROW]], role.ROW))
        clashes = {name: _free(name, rows.columns) for name in added.columns[1:] if name in rows}
        return rows.rename(clashes).join(added, role.ROW).sort(role.ROW).drop(role.ROW)


def _free(name: str, taken: list[str]) -> str:
    while name in taken:
        name = "earlier_" + name
    return name


def design_review(
    states: LabelStates, sliced: Slices, score: str | None, size: int, seed: int
) -> ReviewSample:
    """Stratify by critical slice, then high score, then the first slicing column.

    Half of the sample is spread evenly over the strata and half by their size, so thin slices are
    covered and no row weighs more than about twice what it would in a plain random sample.
    """
    unverified = nw.col(STATE).is_in(_UNVERIFIED) & states.labelling.happened(states.as_of)
    rows = states.rows.filter(unverified)
    rules = _critical_rules(rows, sliced)
    if score is not None:
        for edge in score_quantiles(rows, score, sum(states.counts.values()), (_HIGH_SCORE,)):
            rules[f"{score} above {edge:.3g}"] = nw.col(score).fill_nan(None) > edge
    rules |= _level_rules(rows, sliced)
    stratum = nw.lit(len(rules), nw.Int32)
    for index, rule in reversed(list(enumerate(rules.values()))):
        stratum = nw.when(rule).then(nw.lit(index, nw.Int32)).otherwise(stratum)
    rows = rows.with_columns(stratum.alias(_STRATUM))
    strata = collect(sum_by(rows, {_STRATUM: nw.col(_STRATUM)}, {})).sort(_STRATUM)
    strata = strata.with_columns(
        stratum=pl.Series([*rules, OTHERS]).gather(strata[_STRATUM]),
        sampled=allocate(strata[ROWS].to_numpy(), size),
    )
    return ReviewSample(
        strata.with_columns(review_probability=pl.col("sampled") / pl.col(ROWS)), rows, seed
    )


def _holds(rows: Rows, sliced: Slices, column: str, value: Any) -> nw.Expr:
    key = sliced.key(rows, column)
    if strays := [stray for stray, usual in sliced.spellings[column].items() if usual == value]:
        return key.cast(nw.String).is_in([value, *strays])
    return key.is_null() if value is None else key == value


def _critical_rules(rows: Rows, sliced: Slices) -> dict[str, nw.Expr]:
    """The smallest slice comes first, so that a larger one does not swallow it."""
    critical = sliced.table.filter("critical", pl.col(ROWS) > 0).sort(ROWS, maintain_order=True)
    rules = {}
    for name, shown in critical.select("slice", "values").rows():
        tests = [
            _holds(rows, sliced, column, levels.filter(as_text(levels) == shown[column])[0])
            for column, levels in sliced.levels.items()
            if shown[column] is not None
        ]
        rules[name] = nw.all_horizontal(*tests, ignore_nulls=False)
    return rules


def _level_rules(rows: Rows, sliced: Slices) -> dict[str, nw.Expr]:
    if sliced.table["critical"].any() or not sliced.columns:
        return {}
    column = sliced.columns[0]
    levels = sliced.levels[column].head(_MOST_LEVELS)
    named = zip(as_text(levels), levels, strict=True)
    return {f"{column}={shown}": _holds(rows, sliced, column, value) for shown, value in named}


def allocate(rows: np.ndarray, size: int) -> np.ndarray:
    """Whole draws that add up to `size`, with at least one and at most all of each stratum."""
    rows = rows.astype(np.int64)
    drawn = np.minimum(rows, 1)
    wish = 1 / max(len(rows), 1) + rows / max(rows.sum(), 1)
    while (left := min(size, rows.sum()) - drawn.sum()) > 0:
        room = rows - drawn
        quota = left * wish * (room > 0) / wish[room > 0].sum()
        step = np.minimum(np.floor(quota).astype(np.int64), room)
        if not step.any():
            step[np.argsort(-quota, kind="stable")[:left]] = 1
        drawn += step
    return drawn
