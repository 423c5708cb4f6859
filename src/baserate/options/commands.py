"""The options of `fit`, `compare`, `score`, `evaluate` and `audit`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from baserate.errors import InputError
from baserate.options.base import (
    Options,
    as_given,
    number_where,
    option,
    positive_number,
    switch,
    texts,
    whole_number,
)
from baserate.options.data import Columns, Independence, Run, TrainingOptions
from baserate.options.decision import DecisionOptions
from baserate.options.history import History, StoredHistory
from baserate.options.labels import Labels, SecondFile, Slicing, Unlabelled
from baserate.options.reading import Reading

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
class DatasetOptions(Columns, DecisionOptions, Labels, SecondFile, Reading, Run):
    """What it takes to find a table's usable rows."""


@dataclass(frozen=True, kw_only=True)
class PreparationOptions(DatasetOptions, History, TrainingOptions, Reading, Run):
    """What it takes to choose a learner's columns and folds."""


@dataclass(frozen=True, kw_only=True)
class MeasurementOptions(DatasetOptions, Unlabelled, Slicing, Reading, Run):
    """What it takes to measure held-out scores."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prevalence and self.label_frequency:
            raise InputError("--prevalence and --label-frequency both set the true rate. Keep one.")


@dataclass(frozen=True, kw_only=True)
class ComparisonBudget(Options):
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
class CandidateOptions(Options):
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
class CompareOptions(
    PreparationOptions, CandidateOptions, ComparisonBudget, TrainingOptions, Reading, Run
):
    pass


@dataclass(frozen=True, kw_only=True)
class ModelChoice(Options):
    """Model"""

    learner: str | None = option("A learner other than the default, as `compare` names it.", "NAME")
    remedy: tuple[str, ...] = option("A remedy for imbalance. Repeats.", "NAME", texts, ())
    increasing: tuple[str, ...] = option(
        "A column with which the probability may only rise or stay. Repeats.", "COL", texts, ()
    )
    decreasing: tuple[str, ...] = option(
        "A column with which the probability may only fall or stay. Repeats.", "COL", texts, ()
    )
    compare: bool = option("Compare the remedies too, in the same report.", "", switch, False)


@dataclass(frozen=True, kw_only=True)
class FitOptions(
    MeasurementOptions,
    PreparationOptions,
    ModelChoice,
    TrainingOptions,
    ComparisonBudget,
    Reading,
    Run,
):
    pass


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(StoredHistory, Reading, Run):
    accept_change: tuple[str, ...] = option(
        "A column that may differ widely from the training data. Repeats.", "COL", texts, ()
    )
    reasons: int = option("Reasons to give for each flagged row.", "N", whole_number(0), 3)
    blocked: object = option(
        "A table of entities to leave out: their rows are scored, never flagged, and use no "
        "capacity.",
        "FILE",
        as_given,
    )
    by_entity: bool = option(
        "Write one line for each flagged entity: its top row, with flagged_rows and the summed "
        "saving, by rank.",
        "",
        switch,
        False,
    )


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(MeasurementOptions, Independence):
    score: tuple[str, ...] = option(
        "A model's scores, higher for the event. A second one compares two.", "COL", texts, ()
    )


@dataclass(frozen=True, kw_only=True)
class ArrayOptions(DecisionOptions, Run):
    """The keywords of `evaluate(y, scores)`."""

    positive: Any = option("The label of the event.", parse=as_given, shell=False)
    sample_weight: Any = option("How many cases each row stands for.", parse=as_given, shell=False)
    groups: Any = option("The entity of each row.", parse=as_given, shell=False)
    amounts: Any = option(
        'The money in each row. Costs can name it as "amount".', parse=as_given, shell=False
    )
    times: Any = option("When each row happened.", parse=as_given, shell=False)
    against: Any = option("A second model's scores for the same rows.", parse=as_given, shell=False)


@dataclass(frozen=True, kw_only=True)
class AuditOptions(Columns, Labels, SecondFile, Slicing, Reading, Run):
    """Audit"""

    score: str | None = option("A model's or rule's score, to show who gets reviewed.", "COL")
    randomized: str | None = option(
        "Whether the row was shown at random, where users chose the others.", "COL"
    )
    population: float | None = option(
        "How many cases users could have chosen, such as users times items.", "N", positive_number
    )
    review_size: int = option("Rows in the review sample.", "N", whole_number(1), 500)
