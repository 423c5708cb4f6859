"""Options of `compare`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from baserate.options.base import Options, as_given, number_where, option, positive_number, texts
from baserate.options.columns import Columns
from baserate.options.decision import Decision
from baserate.options.labels import Labels, SecondFile
from baserate.options.reading import Reading
from baserate.options.run import Run
from baserate.options.training import Training

_SECONDS = {"": 1, "s": 1, "min": 60, "m": 60, "h": 3_600}
_MOST = 100  # folds, or repeats. More would not narrow the intervals, and each holds its rows.


def _count_from(least: int) -> Callable[[Any], int]:
    wanted = f"a whole number from {least} to {_MOST}"
    parse = number_where(lambda n: n.is_integer() and least <= n <= _MOST, wanted)
    return lambda value: int(parse(value))


def seconds(value: Any) -> float:
    amount, unit = re.findall(r"(?s)(.*?)\s*(min|s|m|h|)\Z", str(value).strip().casefold())[0]
    try:
        return positive_number(amount) * _SECONDS[unit]
    except ValueError:
        raise ValueError("a time such as 90s, 10min or 1h") from None


@dataclass(frozen=True, kw_only=True)
class Effort(Options):
    """Comparison"""

    folds: int | None = option(
        "Folds to compare on. Default: 5, or 10 stretches of time.", "N", _count_from(2)
    )
    repeats: int | None = option(
        "Times to deal the folds anew. Default: 3, or 2 above 50,000 rows.",
        "N",
        _count_from(1),
    )
    budget: float = option(
        "Start nothing new after this long: seconds, or as in 10min.", "TIME", seconds, 600
    )


@dataclass(frozen=True, kw_only=True)
class Field(Options):
    """Candidates"""

    learner: tuple[str, ...] = option(
        "logistic, tree, forest, boosting or default. Repeats. Default: all but forest.",
        "NAME",
        texts,
        (),
    )
    remedy: tuple[str, ...] = option(
        "A remedy to try, such as smote, or a pair, such as smote+tomek. Repeats. "
        "Default: the usual 22.",
        "NAME",
        texts,
        (),
    )
    estimators: Any = option(
        "Your own classifiers: one, a list, or a dict by name.", parse=as_given, shell=False
    )


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Columns, Decision, Field, Effort, Labels, SecondFile, Training, Reading, Run):
    pass
