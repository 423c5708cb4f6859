"""Columns that may give the answer away."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.formatting import decimal, percent, plural
from baserate.errors import InputError
from baserate.metrics import roc_auc

FEWEST_OF_A_CLASS = 10
SUSPICIOUS_AUC = 0.98
_BINS = 32

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Leaks:
    """`outcomes` record the result itself. `suspects` predict it well, and only the user knows
    whether they exist before the decision. Each column comes with its evidence."""

    outcomes: dict[str, str]
    suspects: dict[str, str]


def find_leaks(frame: pl.DataFrame, y: Flags, sampling_weight: Floats | None = None) -> Leaks:
    """`sampling_weight` undoes any sampling of the rows."""
    leaks = Leaks({}, {})
    if min(y.sum(), (~y).sum()) < FEWEST_OF_A_CLASS:
        return leaks
    rng = np.random.default_rng(0)
    events, others = (
        frame[np.sort(rng.permutation(np.flatnonzero(rows))[:most])]
        for rows, most in ((y, 2_000), (~y, 6_000))
    )
    weights = np.ones(len(y)) if sampling_weight is None else sampling_weight
    for name in frame.columns:
        column, positives, negatives = (_comparable(rows[name]) for rows in (frame, events, others))
        unusual = _unusual(column, negatives)
        if evidence := (
            _filled_by_outcome(positives, negatives)
            or _restates(positives, negatives)
            or _set_by_outcome(unusual, y)
        ):
            leaks.outcomes[name] = evidence
        elif evidence := _separates(positives, negatives) or _marks(column, unusual, y, weights):
            leaks.suspects[name] = evidence
    return leaks


def refuse_costs_from_outcome(
    costs: pl.DataFrame, y: Flags, sampling_weight: Floats | None
) -> None:
    """The rule reads the cost columns, so an outcome among them would tell it what to flag."""
    for name, evidence in find_leaks(costs, y, sampling_weight).outcomes.items():
        raise _known_afterwards(name, evidence)
    if min(y.sum(), (~y).sum()) >= FEWEST_OF_A_CLASS:
        for column in costs:
            free = (column == 0).to_numpy()
            if shares := _only_in_one_class("zero", free[y].mean(), free[~y].mean()):
                raise _known_afterwards(column.name, shares)


def _known_afterwards(name: str, evidence: str) -> InputError:
    return InputError(
        f"The cost {name!r} seems to be known only after the outcome ({evidence}). Name what is at "
        "stake beforehand, or give one number for all rows."
    )


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype.is_temporal():
        return column.to_physical()
    return column.fill_nan(None) if column.dtype.is_float() else column


def _unusual(column: pl.Series, negatives: pl.Series) -> Flags | None:
    """The rows that lack the value, or the blank, that nearly every negative has."""
    usual = negatives.head(101).mode().sort().head(1)
    if negatives.eq_missing(usual).sum() < 0.9 * len(negatives):
        return None
    return column.ne_missing(usual).to_numpy()


def _enough(y: Flags) -> float:
    return max(FEWEST_OF_A_CLASS, 0.1 * np.count_nonzero(y))


def _set_by_outcome(unusual: Flags | None, y: Flags) -> str | None:
    """A refund or a cause of failure is there for some positives, and for no negative at all."""
    if unusual is None or (unusual & ~y).any() or unusual.sum() < _enough(y) or y.mean() > 0.5:
        return None
    return (
        f"the same for every negative, and different for {percent(unusual[y].mean())} of positives"
    )


def _filled_by_outcome(positives: pl.Series, negatives: pl.Series) -> str | None:
    """Whether a cell is blank follows from the paperwork, never from a measurement."""
    filled = (1 - side.null_count() / len(side) for side in (positives, negatives))
    return _only_in_one_class("filled in", *filled)


def _only_in_one_class(trait: str, of_events: float, of_others: float) -> str | None:
    if abs(of_events - of_others) < 0.9:
        return None
    return f"{trait} for {percent(of_events)} of positives and {percent(of_others)} of negatives"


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


def _marks(column: pl.Series, unusual: Flags | None, y: Flags, weights: Floats) -> str | None:
    """Values that hardly any negative holds."""
    counted = column.filter(y).drop_nulls().alias("value").value_counts()
    common = counted.filter(pl.col("count") >= _enough(y))["value"].sort()
    sets = [(column == value).fill_null(False).to_numpy() for value in common]
    if unusual is not None and unusual.sum() >= _enough(y):
        sets.append(unusual)
    for holds in sets:
        share = np.average(y[holds], weights=weights[holds])
        if share >= 0.98 and np.average(y, weights=weights) < 0.5:
            rows = plural(weights[holds].sum(), "row")
            return f"it singles out {rows}, of which {percent(share)} are positive"
    return None
