"""The options of `monitor`, `challenge` and `backtest`, and of `evaluate` on a table."""

from dataclasses import dataclass

from baserate.options.base import (
    Options,
    as_given,
    number_where,
    one_of,
    option,
    share,
    switch,
    texts,
    whole_number,
)
from baserate.options.commands import EvaluateOptions, PreparationOptions
from baserate.options.data import Columns, Run, ScoreColumns
from baserate.options.decision import CostOptions
from baserate.options.history import Past
from baserate.options.labels import Labels, SecondFile
from baserate.options.reading import Reading


def _moment(value: object) -> str:
    if isinstance(value, bool):
        raise ValueError("a date, or a number if the times are numbers")
    return str(value)


@dataclass(frozen=True, kw_only=True)
class MonitorOptions(Columns, Labels, ScoreColumns, CostOptions, Past, SecondFile, Reading, Run):
    since: str | None = option(
        "Compare the rows from this date with those before.", "DATE", _moment
    )
    baseline_from: str | None = option("Leave out the rows before this date.", "DATE", _moment)
    period: str | None = option(
        "The timeline's unit: day, week, month, quarter or year. Default: by the positives.",
        "UNIT",
        one_of("day", "week", "month", "quarter", "year"),
    )
    source: str | None = option("How each positive came to be known.", "COL")
    model: object = option("A model to score the rows with, in place of --score.", "FILE", as_given)


@dataclass(frozen=True, kw_only=True)
class EvaluateTableOptions(EvaluateOptions, Past):
    model: tuple[str, ...] = option(
        "A model file to score the rows with, in place of a --score. A second compares two.",
        "FILE",
        texts,
        (),
    )


@dataclass(frozen=True, kw_only=True)
class BacktestOptions(PreparationOptions):
    window: tuple[str, ...] = option(
        "How much of the past to train on, such as 30d or all. Repeats. Default: three.",
        "TIME",
        texts,
        (),
    )
    every: tuple[str, ...] = option(
        "How often to retrain, such as 7d or never. Repeats. Default: four.", "TIME", texts, ()
    )
    learner: str | None = option("A learner other than the default, as `compare` names it.", "NAME")
    remedy: tuple[str, ...] = option("A remedy for imbalance. Repeats.", "NAME", texts, ())


@dataclass(frozen=True, kw_only=True)
class SetOptions(Options):
    """Settings of the set, which it remembers"""

    by: tuple[str, ...] = option("A column to slice the results by. Repeats.", "COL", texts, ())
    critical: tuple[str, ...] = option(
        "A slice to keep covered, such as country=NO,channel=atm. Repeats.", "COL=VALUE", texts, ()
    )
    min_evidence: int | None = option(
        "Positives that cover a critical slice. At first 5.", "N", whole_number(1)
    )
    size: int | None = option(
        "Cases of each class in use at once. More wait their turn. At first 500.",
        "N",
        whole_number(1),
    )
    max_age: str | None = option(
        "How long a case stays in use after it was verified. At first 12m.", "WINDOW"
    )


@dataclass(frozen=True, kw_only=True)
class AsOfOptions(Run):
    """Ages"""

    as_of: str | None = option("Count ages up to this date. Default: today.", "DATE")


@dataclass(frozen=True, kw_only=True)
class CaseColumns(Columns, Reading):
    """The part of the options that opens a table."""


@dataclass(frozen=True, kw_only=True)
class ChallengeAddOptions(ScoreColumns, SetOptions, Reading, Run):
    target: str | None = option("The outcome.", "COL")
    positive: object = option("The target's value for the event.", "VALUE", as_given)
    id: str | None = option("The key of each case. The set remembers it.", "COL")
    entity: str | None = option("The customer that cases share. The set remembers it.", "COL")
    verified: str | None = option(
        "Whether someone checked the outcome, or 'all' to vouch for every row.", "COL"
    )
    verified_on: str | None = option("When it was checked: a column, a date or 'today'.", "WHEN")
    source: str | None = option("Where the cases come from: a column, or any text.", "TEXT")
    skip_unverified: bool = option(
        "Add the verified rows, instead of refusing a file that has others.", "", switch, False
    )
    budget: int | None = option(
        "Runs that a case may serve in. Fixed when the set is made. Default: 20.",
        "N",
        whole_number(1),
    )
    propose: int | None = option(
        "Add nothing. Write this many hard negatives and missed positives to -o, for checking.",
        "N",
        whole_number(1),
    )


@dataclass(frozen=True, kw_only=True)
class ChallengeRunOptions(ScoreColumns, Past, Reading, Run):
    name: str | None = option("What to call the model in the log. Default: its path.", "TEXT")
    min_recall: float | None = option("Fail below this recall.", "SHARE", share)
    max_false_alarm_rate: float | None = option(
        "Fail if more of the hard negatives are flagged.",
        "SHARE",
        number_where(lambda n: 0 <= n <= 1, "a share from 0 to 1, such as 0.2 or 20%"),
    )
    confident: bool = option(
        "Hold the confidence limits to the gate, not the estimates.", "", switch, False
    )
    against: object = option(
        "A model or score file to compare with. Default: the last one accepted.", "MODEL", as_given
    )
    accept: bool = option(
        "Compare later runs with this model, whatever its result.", "", switch, False
    )
    trained_on: object = option(
        "The table behind a score file, so that its cases can be left out.", "FILE", as_given
    )
    target: str | None = option("The outcome in --trained-on, to find its bursts by.", "COL")
    positive: object = option("That column's value for the event.", "VALUE", as_given)
    time: str | None = option("The time in --trained-on. Default: the cases' one date.", "COL")
    by: tuple[str, ...] = option("A further column to slice by. Repeats.", "COL", texts, ())


@dataclass(frozen=True, kw_only=True)
class ChallengeRefreshOptions(SetOptions, AsOfOptions):
    worn_after: int | None = option(
        "Rotate out cases that served in this many runs. Default: the budget.", "N", whole_number(1)
    )
