"""Columns that may give the answer away."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.metrics import roc_auc
from baserate.report.formats import decimal, percent, plural

FEWEST_OF_A_CLASS = 10
SUSPICIOUS_AUC = 0.98
_BINS = 32

Weights = NDArray[np.float64] | None


@dataclass(frozen=True)
class Leaks:
    """`outcomes` record the result itself. `suspects` predict it well, and only the user knows
    whether they exist before the decision. Each column comes with its evidence."""

    outcomes: dict[str, str]
    suspects: dict[str, str]


def find_leaks(frame: pl.DataFrame, y: NDArray[np.bool_], stands_for: Weights = None) -> Leaks:
    """`stands_for` undoes any sampling of the rows."""
    leaks = Leaks({}, {})
    if min(y.sum(), (~y).sum()) < FEWEST_OF_A_CLASS:
        return leaks
    rng = np.random.default_rng(0)
    events, others = (
        frame[np.sort(rng.permutation(np.flatnonzero(rows))[:most])]
        for rows, most in ((y, 2_000), (~y, 6_000))
    )
    for name in frame.columns:
        positives, negatives = _comparable(events[name]), _comparable(others[name])
        if evidence := _filled_by_outcome(positives, negatives) or _restates(positives, negatives):
            leaks.outcomes[name] = evidence
        elif evidence := _separates(positives, negatives) or _marks(frame[name], y, stands_for):
            leaks.suspects[name] = evidence
    return leaks


def _comparable(column: pl.Series) -> pl.Series:
    return column.fill_nan(None) if column.dtype.is_float() else column


def _filled_by_outcome(positives: pl.Series, negatives: pl.Series) -> str | None:
    """Whether a cell is blank follows from the paperwork, never from a measurement."""
    for_events, for_others = (1 - side.null_count() / len(side) for side in (positives, negatives))
    if abs(for_events - for_others) < 0.9:
        return None
    return (
        f"filled in for {percent(for_events)} of positives and {percent(for_others)} of negatives"
    )


def _restates(positives: pl.Series, negatives: pl.Series) -> str | None:
    for name, side, rest in (
        ("negative", negatives, positives),
        ("positive", positives, negatives),
    ):
        if side.eq_missing(side.head(1)).all() and not rest.eq_missing(side.head(1)).any():
            return f"every {name} has one value that no other row has"
    return None


def _separates(positives: pl.Series, negatives: pl.Series) -> str | None:
    """Learn the event rate of each bin on half of the rows, and rank the other half by it."""
    column = pl.concat([positives, negatives])
    y = np.arange(len(column)) < len(positives)
    if column.dtype.is_numeric():
        ranks = column.rank("min").fill_null(0).to_numpy().astype(np.intp)
        bins = np.where(ranks > 0, 1 + ranks * _BINS // len(column), 0)
    else:
        ranks = bins = column.cast(pl.String).rank("dense").fill_null(0).to_numpy().astype(np.intp)
    half = np.arange(len(column)) % 2
    cells, size = 2 * bins + half, 2 * bins.max() + 2
    rates = (np.bincount(cells, y, size) + y.mean()) / (np.bincount(cells, minlength=size) + 1)
    area = roc_auc(y, rates[cells ^ 1])
    if column.dtype.is_numeric():
        area = max(area, 0.5 + abs(roc_auc(y, ranks) - 0.5))
    return f"alone, it has a ROC AUC of {decimal(area)}" if area >= SUSPICIOUS_AUC else None


def _marks(column: pl.Series, y: NDArray[np.bool_], stands_for: Weights) -> str | None:
    """A value that only positives hold, such as the flag for one kind of failure."""
    weights = np.ones(len(y)) if stands_for is None else stands_for
    counted = _comparable(column.filter(y)).drop_nulls().alias("value").value_counts()
    common = counted.filter(pl.col("count") >= max(FEWEST_OF_A_CLASS, 0.1 * y.sum()))
    for value in common["value"].sort():
        holds = (column == value).fill_null(False).to_numpy()
        share = np.average(y[holds], weights=weights[holds])
        if share >= 0.99 and np.average(y, weights=weights) < 0.5:
            rows = plural(weights[holds].sum(), "row")
            return f"{percent(share)} of the {rows} with one of its values are positive"
    return None
