"""Columns that may give the answer away."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.formatting import decimal, listed, percent, plural
from baserate._utils.validation import Floats
from baserate.errors import InputError
from baserate.metrics import average_precision, roc_auc

FEWEST_OF_A_CLASS = 3
SUSPICIOUS_AUC = 0.98
NEARLY_ALL = 0.9
_BY_CHANCE = 0.002
"""How often any column of a table may show a pattern by luck alone."""
_DECISIVE_PRECISION = 0.95
_BINS, _LARGE_LEVEL = 32, 1 / 3

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Leaks:
    """`outcomes` restate the target, and `suspects` predict it unusually well, each with evidence.

    Only the user knows whether a suspect exists before the decision. `decisive` are those that
    alone find nearly all positives and little else, which an honest column seldom does.
    `one_sided` are all the columns that are set for one class only, as a refund is.
    """

    outcomes: dict[str, str] = field(default_factory=dict)
    suspects: dict[str, str] = field(default_factory=dict)
    decisive: list[str] = field(default_factory=list)
    one_sided: list[str] = field(default_factory=list)


def find_leaks(frame: pl.DataFrame, y: Flags, sampling_weight: Floats | None = None) -> Leaks:
    """Check each column against the labels. `sampling_weight` undoes any sampling of the rows."""
    leaks, marked = Leaks(), {}
    for check in _checks(frame, y, sampling_weight):
        name, one_sided = check.column.name, check.set_for_positives or check.filled_for_one_class
        leaks.one_sided.extend([name] * bool(one_sided))
        if evidence := check.restates:
            leaks.outcomes[name] = evidence
        elif evidence := one_sided or check.separates or check.marks or check.rules_out:
            leaks.suspects[name] = evidence
            leaks.decisive.extend([name] * check.is_decisive)
            if check.set_for_positives and check.unusual is not None:
                marked[name] = check.unusual[y]
    # Causes of failure, one to a column, restate the target between them.
    if len(marked) > 1 and np.any([*marked.values()], axis=0).mean() >= NEARLY_ALL:
        for name in marked:
            others = listed([other for other in marked if other != name])
            leaks.outcomes[name] = f"{leaks.suspects.pop(name)}; with {others}, for nearly all"
    return leaks


def refuse_costs_from_outcome(
    costs: pl.DataFrame, y: Flags, sampling_weight: Floats | None
) -> None:
    """Raise if a cost tells the class, since the rule reads it and would know what to flag."""
    for check in _checks(costs, y, sampling_weight):
        free = check.only_in_one_class("zero", (check.column == 0).fill_null(False).to_numpy())
        if why := check.filled_for_one_class or check.restates or check.set_for_positives or free:
            raise InputError(
                f"The cost {check.column.name!r} seems to be known only after the outcome ({why}). "
                "Name what is at stake beforehand, or give one number for all rows."
            )


@dataclass(frozen=True, eq=False)
class _Check:
    """One column, with a sample of its `positives` and `negatives`. Each finding is its evidence.

    A pattern counts only if luck would give it less often than `luck`, so that three events can
    convict a copy of the target, and cannot convict one column among hundreds.
    """

    column: pl.Series
    positives: pl.Series
    negatives: pl.Series
    y: Flags
    weights: Floats
    luck: float

    @cached_property
    def events(self) -> int:
        return int(np.count_nonzero(self.y))

    @cached_property
    def blank(self) -> Flags:
        return self.column.is_null().to_numpy()

    @cached_property
    def unusual(self) -> Flags | None:
        """The rows that lack the value, or the blank, that nearly every negative has."""
        usual = self.negatives.head(101).mode().sort().head(1)
        if self.negatives.eq_missing(usual).mean() < NEARLY_ALL:  # type: ignore[operator]
            return None
        return self.column.ne_missing(usual).to_numpy()

    def _precision(self, rows: Flags) -> float:
        return float(np.average(self.y[rows], weights=self.weights[rows])) if rows.any() else 0.0

    def _is_no_luck(self, rows: Flags, tries: int = 1) -> bool:
        """Tell whether chance would seldom put this many of the positives among `rows`."""
        hits, size = int(np.count_nonzero(rows & self.y)), int(np.count_nonzero(rows))
        ways = _log_choose(self.events, hits) + _log_choose(size, hits)
        return ways - _log_choose(len(rows), hits) + math.log(tries) < math.log(self.luck)

    @property
    def restates(self) -> str | None:
        for filled in (self.blank, ~self.blank) if self.blank.any() else ():
            nearly = min(filled[self.y].mean(), self._precision(filled)) >= NEARLY_ALL
            if nearly and self.filled_for_one_class:
                return self.filled_for_one_class
        sides = {"negative": self.negatives, "positive": self.positives}
        for (name, side), rest in zip(sides.items(), (self.y, ~self.y), strict=True):
            alike = side.eq_missing(side.head(1)).all() and self._is_no_luck(self.y)
            if alike and np.array_equal(self.column.ne_missing(side.head(1)).to_numpy(), rest):
                return f"every {name} has one value that no other row has"
        return None

    def only_in_one_class(self, trait: str, rows: Flags) -> str | None:
        of_events, of_others = rows[self.y].mean(), rows[~self.y].mean()
        if abs(of_events - of_others) < NEARLY_ALL:
            return None
        if not self._is_no_luck(rows if of_events > of_others else ~rows):
            return None
        return (
            f"{trait} for {percent(of_events)} of positives and {percent(of_others)} of negatives"
        )

    @cached_property
    def filled_for_one_class(self) -> str | None:
        return self.only_in_one_class("filled in", ~self.blank) if self.blank.any() else None

    @cached_property
    def set_for_positives(self) -> str | None:
        unusual, y = self.unusual, self.y
        if unusual is None or (unusual & ~y).any() or not self._singles_out(unusual):
            return None
        share = percent(unusual[y].mean())
        return f"the same for every negative, and different for {share} of positives"

    def _singles_out(self, rows: Flags, tries: int = 1) -> bool:
        enough = np.count_nonzero(rows) >= max(FEWEST_OF_A_CLASS, 0.1 * self.events)
        is_rare = enough and np.average(self.y, weights=self.weights) < 0.5
        return bool(is_rare and self._precision(rows) >= 0.98 and self._is_no_luck(rows, tries))

    @cached_property
    def _ranking(self) -> tuple[Flags, Floats]:
        """Rank the sample by the value, or by its bin's rate in the other half if better."""
        column = pl.concat([self.positives, self.negatives])
        y = np.arange(len(column)) < len(self.positives)
        if is_number := column.dtype.is_numeric():
            ranks = column.rank("min").fill_null(0).to_numpy().astype(np.intp)
            bins = np.where(ranks > 0, 1 + ranks * _BINS // len(column), 0)
        else:
            text = column.cast(pl.String)
            ranks = bins = text.rank("dense").fill_null(0).to_numpy().astype(np.intp)
        half = np.arange(len(column)) % 2
        cells, size = 2 * bins + half, 2 * bins.max() + 2
        rates = (np.bincount(cells, y, size) + y.mean()) / (np.bincount(cells, minlength=size) + 1)
        by_value = ranks * (1.0 if ranks[y].mean() > ranks.mean() else -1.0)
        options = [rates[cells ^ 1], *[by_value] * is_number]
        return y, max(options, key=lambda scores: roc_auc(y, scores))

    @property
    def separates(self) -> str | None:
        area, k = roc_auc(*self._ranking), self.events
        # The positives' places are uniform by chance, and here they add up to k × (1 − area).
        luck = k * math.log(k * (1 - area + 1 / len(self.negatives))) - math.lgamma(k + 1)
        if area < SUSPICIOUS_AUC or luck > math.log(self.luck / 2):
            return None
        return f"alone, it has a ROC AUC of {decimal(area)}"

    @property
    def marks(self) -> str | None:
        """Values that hardly any negative holds."""
        counted = self.positives.drop_nulls().alias("value").value_counts()
        often = max(FEWEST_OF_A_CLASS, 0.1 * len(self.positives))
        common = counted.filter(pl.col("count") >= often)["value"].sort()
        sets = [(self.column == value).fill_null(False).to_numpy() for value in common]
        for rows in sets + ([] if self.unusual is None else [self.unusual]):
            if self._singles_out(rows, self.negatives.n_unique()):
                size, share = (
                    plural(self.weights[rows].sum(), "row"),
                    percent(self._precision(rows)),
                )
                return f"it singles out {size}, of which {share} are positive"
        return None

    @property
    def rules_out(self) -> str | None:
        """A common value that no positive has."""
        counted = self.negatives.alias("value").value_counts().sort("count", "value").tail(2)
        for value, count in zip(counted["value"][::-1], counted["count"][::-1], strict=True):
            if count >= _LARGE_LEVEL * len(self.negatives):
                rows = self.column.eq_missing(value).to_numpy()
                if not (rows & self.y).any() and self._is_no_luck(~rows):
                    share = percent(np.average(rows, weights=self.weights))
                    return f"one value holds {share} of the rows, and no positive"
        return None

    @property
    def is_decisive(self) -> bool:
        rate = float(np.average(self.y, weights=self.weights))
        return average_precision(*self._ranking, prevalence=rate) >= _DECISIVE_PRECISION


def _checks(frame: pl.DataFrame, y: Flags, sampling_weight: Floats | None) -> list[_Check]:
    if min(y.sum(), (~y).sum()) < FEWEST_OF_A_CLASS:
        return []
    rng = np.random.default_rng(0)
    events, others = (
        np.sort(rng.permutation(np.flatnonzero(rows))[:most])
        for rows, most in ((y, 2_000), (~y, 6_000))
    )
    weights = np.ones(len(y)) if sampling_weight is None else sampling_weight
    return [
        _Check(column, column[events], column[others], y, weights, _BY_CHANCE / frame.width)
        for column in map(_comparable, frame)
    ]


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype.is_temporal():
        return column.to_physical()
    return column.fill_nan(None) if column.dtype.is_float() else column


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
