"""Options of `monitor`."""

from dataclasses import dataclass

from baserate.options.base import as_given, one_of, option
from baserate.options.columns import Columns
from baserate.options.labels import Labels, SecondFile
from baserate.options.reading import Reading
from baserate.options.run import Run
from baserate.options.scored import Scored


def _moment(value: object) -> str:
    if isinstance(value, bool):
        raise ValueError("a date, or a number if the times are numbers")
    return str(value)


@dataclass(frozen=True, kw_only=True)
class MonitorOptions(Columns, Labels, Scored, SecondFile, Reading, Run):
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
