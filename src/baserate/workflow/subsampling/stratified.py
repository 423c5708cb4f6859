"""From a large scored table, a weighted sample whose counts at every positive's score are exact.

The engine counts the negatives in strata that never straddle a positive's score. Each stratum gives
at least one row, and its rows are weighted up to its count.
"""

from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils import progress
from baserate.decisions import Calibration, Rule
from baserate.metrics.counts import ScoreCounts, find_cells
from baserate.tables import Rows, collect, role, with_local, with_uniform
from baserate.tables.engines.operations import with_computed
from baserate.workflow.subsampling.uniform import (
    DRAW,
    SAMPLING_WEIGHT,
    Reduction,
    Sample,
    negatives_wanted,
)

_STRATUM, _WEIGHT, _REACH = (role.PREFIX + name for name in ("stratum", "given", "reach"))
_QUANTILES = 200
# A stratum's number is its cell of scores times _TIERS, plus those of these marks that apply.
_CERTAIN, _REVIEWED, _WEIGHTLESS, _TIERS = 1, 2, 4, 8


@dataclass(frozen=True, eq=False)
class _Strata:
    """`rivals` are further rankings, each with the priority above which every row is kept."""

    score: str
    thresholds: NDArray[np.float64]
    rivals: tuple[tuple[str, Rule | None, float], ...] = ()

    def numbers(self, rows: pl.DataFrame) -> pl.DataFrame:
        certain = np.zeros(rows.height, bool)
        for score, rule, edge in self.rivals:
            certain |= _priority(rows, score, rule) > edge
        marks = _CERTAIN * certain + _WEIGHTLESS * (rows[_WEIGHT] == 0).to_numpy()
        if role.REVIEWED in rows.columns:
            marks += _REVIEWED * rows[role.REVIEWED].to_numpy()
        cells = find_cells(self.thresholds, _priority(rows, self.score, None))
        return pl.DataFrame({_STRATUM: _TIERS * cells + marks})


def _priority(rows: pl.DataFrame, score: str, rule: Rule | None) -> NDArray[np.float64]:
    scores = rows[score].cast(pl.Float64).to_numpy()
    return scores if rule is None else rule.assess(scores, rows).priority


def score_sample(even: Sample, scores: list[str], seed: int) -> Sample:
    """The sample, with exact counts for each of `scores`. `even` is the sample to plan from."""
    given = nw.lit(1.0) if even.given_weight is None else even.given_weight
    negatives = even.usable.filter(~nw.col(role.LABEL)).with_columns(given.alias(_WEIGHT))
    negatives = with_uniform(negatives, DRAW, seed + 2)
    inputs = [
        *scores,
        *even.cost_columns,
        _WEIGHT,
        *[role.REVIEWED] * even.role_table.has(role.REVIEWED),
    ]
    plans = [_Strata(name, _thresholds(even, name)) for name in scores]
    plans[0] = replace(plans[0], rivals=_rivals(even, scores))
    with progress.task("Counting the scores", (len(scores) + 1) * even.negatives) as advance:
        named, added = list(dict.fromkeys(inputs)), {_STRATUM: pl.Int64}
        placed = [with_computed(negatives, named, p.numbers, added, advance) for p in plans]
        sums = [_sums(rows, name) for rows, name in zip(placed, scores, strict=True)]
        drawn = _draw(placed[0], sums[0], negatives_wanted(even) / 3)
    reduction = Reduction(drawn.height, int((drawn[SAMPLING_WEIGHT] == 1).sum()), even.typical)
    sample = even.with_negatives(drawn, reduction)
    counts = tuple(_counts(sample, *pair) for pair in zip(scores, sums, strict=True))
    return replace(sample, reduction=replace(reduction, counts=counts))


def _thresholds(even: Sample, name: str) -> NDArray[np.float64]:
    """The positives' scores, and enough others that the rows of a stratum are alike."""
    scores = _priority(even.rows, name, None)
    spread = np.quantile(scores[~even.y], np.linspace(0, 1, _QUANTILES), method="lower")
    cutoff = [] if even.objective.cutoff is None else [even.objective.cutoff]
    return np.unique(np.r_[scores[even.y], spread, cutoff])[::-1]


def _rivals(even: Sample, scores: list[str]) -> tuple[tuple[str, Rule | None, float], ...]:
    """The second model's ranking, and that by expected saving, also have a top to measure well."""
    rankings: list[tuple[str, Rule | None]] = [(name, None) for name in scores[1:]]
    if even.objective.columns:
        calibration = Calibration.fit(even.y, _priority(even.rows, scores[0], None), even.weights)
        rankings.append((scores[0], Rule(even.objective, calibration=calibration)))
    below, others = 1 - negatives_wanted(even) / 3 / even.negatives, even.rows.filter(~even.y)
    return tuple(
        (name, rule, float(np.quantile(_priority(others, name, rule), below, method="higher")))
        for name, rule in rankings
    )


def _sums(rows: Rows, score: str) -> pl.DataFrame:
    weight = nw.col(_WEIGHT)
    terms = rows.select(_STRATUM, DRAW, weight=weight, squares=weight * weight, score=nw.col(score))
    figures = nw.len(), nw.col("weight", "squares").sum(), nw.col("score", DRAW).min()
    return collect(terms.group_by(_STRATUM).agg(*figures)).sort(_STRATUM)


def _draw(rows: Rows, sums: pl.DataFrame, part: float) -> pl.DataFrame:
    """The top `part` rows are certain. As many are spread by the inverse of rank, and evenly."""
    sizes, marks = sums["len"].to_numpy(), sums[_STRATUM].to_numpy() % _TIERS
    ranks, reviewed = np.cumsum(sizes, dtype=float), marks & _REVIEWED > 0
    chance = part / ranks[-1] + part / ranks / np.log(ranks[-1] / part)
    chance += reviewed * part / max(sizes[reviewed].sum(), 1)
    chance[(ranks <= part) | (marks & _CERTAIN > 0)] = 1
    reach = sums.select(_STRATUM, pl.max_horizontal(DRAW, pl.Series(chance)).alias(_REACH))
    near = with_local(rows, reach, _STRATUM, "inner").filter(nw.col(DRAW) <= nw.col(_REACH))
    drawn = collect(near.drop(DRAW, _REACH)).sort(role.ROW)
    totals = sums[np.searchsorted(sums[_STRATUM], drawn[_STRATUM])]
    by_rows = totals["len"] / pl.len().over(_STRATUM)
    by_weight = totals["weight"] / pl.col(_WEIGHT).sum().over(_STRATUM)
    sampling_weight = (
        pl.when((by_rows == 1) | (pl.col(_WEIGHT) == 0)).then(by_rows).otherwise(by_weight)
    )
    return drawn.with_columns(sampling_weight.alias(SAMPLING_WEIGHT)).drop(_STRATUM, _WEIGHT)


def _counts(sample: Sample, score: str, sums: pl.DataFrame) -> ScoreCounts:
    assert sample.weights is not None
    events, factor = sample.weights[sample.y], sample.restating_factor
    no_events, no_others = np.zeros(sums.height), np.zeros(len(events))
    return ScoreCounts.from_counts(
        np.r_[_priority(sample.rows, score, None)[sample.y], sums["score"].to_numpy()],
        np.r_[events, no_events],
        np.r_[no_others, factor * sums["weight"].to_numpy()],
        np.r_[events**2, no_events],
        np.r_[no_others, factor**2 * sums["squares"].to_numpy()],
    )
