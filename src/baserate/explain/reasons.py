"""Why a row scores as it does: each input column's contribution, and the largest in words."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import time, timedelta
from functools import cached_property, partial
from itertools import chain
from math import isnan
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.formatting import Format, number, resolving
from baserate._utils.threads import map_threads
from baserate._utils.validation import Floats
from baserate.explain.contributions import contributions, log_odds, reference_of
from baserate.features.encoding import Matrix
from baserate.models.inference.predictor import PlainPredictor
from baserate.models.unlabelled.correction import event_probabilities
from baserate.stats import special

if TYPE_CHECKING:
    from baserate.features.history.plan import Feature, Plan

BASE = "base"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
_LEAST_SHARE = 0.05  # of the first reason's contribution, for another to be worth reading
_LONGEST_QUOTE, _ROWS_AT_ONCE = 40, 500
_UNMEASURED = bool, time, timedelta
# A rule may flag such a row for its cost, or to fill a queue.
_NO_REASON = "no column raises the risk"


def reason_names(count: int) -> list[str]:
    return [f"reason_{place + 1}" for place in range(count)]


@dataclass(frozen=True)
class Explainer:
    """Explain a predictor's rows, which are typed, and have any history features of `plan`.

    `clock` names the time column.
    """

    predictor: PlainPredictor
    plan: "Plan | None" = None
    label_frequency: float = 1.0
    clock: str = "time"

    def table(self, rows: pl.DataFrame, jobs: int | None = None) -> pl.DataFrame:
        """Give each input column's contribution and the `base`, which add up to the log-odds."""
        names = self.predictor.features.names
        shares = self._by_input(
            contributions(self.predictor, self.predictor.features.encode(rows, jobs), jobs)
        )
        base = np.full(len(rows), reference_of(self.predictor).base)
        if self.label_frequency < 1:  # The columns share the event's log-odds as they do a label's.
            total = shares.sum(axis=1)
            chances = special.expit(np.array([base, base + total]))
            base, own = log_odds(event_probabilities(chances, self.label_frequency))
            shares *= np.divide(own - base, total, out=np.ones(len(rows)), where=total != 0)[
                :, None
            ]
        named = dict(zip(names, shares.T, strict=True))
        if BASE in named:
            named[f"{BASE}_input"] = named.pop(BASE)
        return pl.DataFrame(named | {BASE: base})

    def reasons(self, rows: pl.DataFrame, count: int, jobs: int | None = 1) -> list[list[str]]:
        """Word the columns that raise each row's risk most: `count` of them, or fewer."""
        # While one thread puts its rows into words, the others can predict.
        parts = rows.iter_slices(_ROWS_AT_ONCE)
        return [*chain(*map_threads(partial(self._reasons, count=count), parts, jobs))]

    def _reasons(self, rows: pl.DataFrame, count: int) -> list[list[str]]:
        matrix = self.predictor.features.encode(rows)
        chosen = self._leading(matrix, count)
        sources = {j: self._sources(j) for j in np.unique(chosen[chosen >= 0]).tolist()}
        cells = {name: rows[name].to_list() for name in {*chain(*sources.values())}}
        return [
            [
                self._words(j, matrix.item(i, j), {name: cells[name][i] for name in sources[j]})
                for j in own
                if j >= 0
            ]
            or [_NO_REASON][:count]
            for i, own in enumerate(chosen.tolist())
        ]

    def row_reasons(self, values: Mapping[str, object], count: int) -> list[str]:
        """Give the same for one row of Python values."""
        matrix = self.predictor.features.encode_row(values)
        chosen = self._leading(matrix, count)[0].tolist()
        found = [self._words(j, float(matrix[0, j]), values) for j in chosen if j >= 0]
        return found or [_NO_REASON][:count]

    @cached_property
    def _owners(self) -> NDArray[np.intp]:
        """The input column of each column of the matrix. A gap belongs to its later date."""
        quartiles, recipes = reference_of(self.predictor).quartiles, self.predictor.features.recipes
        pairs = zip(recipes, quartiles.sum(axis=1), strict=True)
        return np.array([used[-1 if middle >= 0 else 0] for (_, used), middle in pairs], np.intp)

    def _by_input(self, shares: Floats) -> Floats:
        totals = np.zeros((len(shares), len(self.predictor.features.columns)))
        for owner, own in zip(self._owners, shares.T, strict=True):
            totals[:, owner] += own
        return totals

    def _leading(self, matrix: Matrix, count: int) -> NDArray[np.intp]:
        """Find the strongest term of each row's leading input columns, or -1 for no reason."""
        shares = contributions(self.predictor, matrix)
        totals = self._by_input(shares)
        for alike in self._time_scales:
            own = totals[:, alike]
            totals[:, alike] = own * (own.argmax(axis=1)[:, None] == np.arange(len(alike)))
        inputs = np.argsort(-totals, axis=1, kind="stable")[:, :count]
        sizes = np.take_along_axis(totals, inputs, axis=1)
        terms = np.where(self._owners == inputs[..., None], shares[:, None], -np.inf).argmax(axis=2)
        return np.where(sizes > _LEAST_SHARE * np.abs(sizes[:, :1]), terms, -1)

    @cached_property
    def _history(self) -> dict[str, "Feature"]:
        return {feature.name: feature for feature in self.plan.features} if self.plan else {}

    @cached_property
    def _time_scales(self) -> list[list[int]]:
        """The input columns that hold one fact at several time scales. One of them is a reason."""
        facts = defaultdict(list)
        for position, name in enumerate(self.predictor.features.names):
            if past := self._history.get(name):
                facts[past.key, past.kind, past.column].append(position)
        return [alike for alike in facts.values() if len(alike) > 1]

    def _sources(self, position: int) -> list[str]:
        features = self.predictor.features
        name = features.names[features.recipes[position][1][0]]
        past = self._history.get(name)
        return (
            [name, past.column]
            if past and past.kind in ("ratio", "z_score") and past.column
            else [name]
        )

    def _words(self, position: int, encoded: float, values: Mapping[str, object]) -> str:
        features = self.predictor.features
        what, used = features.recipes[position]
        column, other = features.columns[used[0]], features.names[used[-1]]
        name, value = column.name, values[column.name]
        if self.plan and (past := self._history.get(name)):
            own = _float(values.get(past.column or ""))
            return self.plan.reason(past, _float(value), own, self.clock)
        if isnan(encoded) or (what == "text" and not str(value or "").strip()):
            return f"{name} or {other} is blank" if what == "gap" else f"{name} is blank"
        if what == "text":
            word = column.text and column.text.strongest_word(str(value))
            return f"{name} contains {_quoted(word)}" if word else f"the wording of {name}"
        if what == "category":
            is_new = encoded == len(column.levels)
            return f"{name} is {_quoted(value)}" + ", which is new or rare" * is_new
        if what == "hour":
            return f"the hour of {name} is {encoded:02.0f}:00 to {encoded:02.0f}:59"
        if what == "weekday":
            return f"the weekday of {name} is {_WEEKDAYS[int(encoded)]}"
        if what == "gap":
            later, earlier = (other, name) if encoded >= 0 else (name, other)
            return f"{later} is {_duration(abs(encoded))} after {earlier}"
        if isinstance(value, _UNMEASURED):
            return f"{name} is {str(value).lower()}"
        size, (form, usual) = _float(value), self._usual[position]
        return f"{name} is {value if size is None else form(size)} (usually {usual})"

    @cached_property
    def _usual(self) -> list[tuple[Format, str]]:
        """How to write each column's numbers, and its quartiles so written."""
        quartiles = reference_of(self.predictor).quartiles.tolist()
        forms = ((resolving(pair, 4), pair) for pair in quartiles)
        return [(form, " to ".join(dict.fromkeys(map(form, pair)))) for form, pair in forms]


def _float(value: object) -> float | None:
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None


def _quoted(value: object) -> str:
    text = " ".join(str(value).split())
    return f"'{text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + '…'}'"


def _duration(days: float) -> str:
    units = (1, "day"), (24, "hour"), (1_440, "minute"), (86_400, "second")
    per_day, unit = next((pair for pair in units if days * pair[0] >= 1), units[-1])
    size = number(days * per_day, 2)
    return f"{size} {unit}{'s' * (size != '1')}"
