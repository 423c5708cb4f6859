"""Options that say which rows are worth flagging."""

import re
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from baserate.options.base import (
    Options,
    as_given,
    number,
    number_where,
    one_of,
    open_share,
    option,
    positive_number,
    share,
    switch,
)

if TYPE_CHECKING:
    from baserate.decisions import Capacity, Costs

_GOALS = ("f1", "f-beta", "youden", "top-left")
_fixed_cost = number_where(lambda n: 0 <= n < float("inf"), "a column, or a number from 0 up")


def cost(value: Any) -> float | str:
    """A number, or else the name of a column."""
    if isinstance(value, str) and value.strip():
        try:
            float(value)
        except ValueError:
            if re.fullmatch(r"[$€£¥ ]*\d[\d,. ]*[$€£¥ ]*", value):
                raise ValueError("a column, or a plain number such as 1200.5") from None
            return value
    return _fixed_cost(value)


def _goal(value: Any) -> str:
    if any(word in str(value).casefold() for word in ("auc", "average", "brier", "loss")):
        raise ValueError(f"a goal that depends on the cutoff ({', '.join(_GOALS)})")
    return one_of(*_GOALS)(value)


def _capacity(value: Any) -> Any:
    return str(value) if isinstance(value, Real) else value


@dataclass(frozen=True, kw_only=True)
class CostOptions(Options):
    """Costs"""

    miss_cost: float | str | None = option("Cost of an event that is not flagged.", "N|COL", cost)
    false_alarm_cost: float | str | None = option("Cost of a flag on a non-event.", "N|COL", cost)
    review_cost: float | str | None = option("Cost of any flag, right or wrong.", "N|COL", cost)


@dataclass(frozen=True, kw_only=True)
class DecisionOptions(CostOptions):
    """Decision"""

    costs: "Costs | None" = option(
        "The three costs as one Costs object.", parse=as_given, shell=False
    )
    capacity: "str | int | Capacity | None" = option(
        'Most flags allowed: 50/day, 300/week, 500, 2% or "100 entities/day".', "CAP", _capacity
    )
    min_recall: float | None = option("Catch at least this share of events.", "SHARE", share)
    min_precision: float | None = option("Least share of flags that are right.", "SHARE", share)
    min_specificity: float | None = option("Least share of non-events left alone.", "SHARE", share)
    confident: bool = option("Hold floors to the lower confidence limit.", "", switch, False)
    maximize: str | None = option(
        "Choose the cutoff by f1, f-beta, youden or top-left. Default: least cost, else f1.",
        "NAME",
        _goal,
    )
    beta: float | None = option("Maximise F-beta; 2 favours recall.", "N", positive_number)
    cutoff: float | None = option("Flag at this score or above; choose nothing.", "SCORE", number)
    prevalence: float | None = option(
        "The true event rate, if the file was made more balanced.", "SHARE", open_share
    )
