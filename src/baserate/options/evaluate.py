"""Options of `evaluate`."""

from dataclasses import dataclass
from typing import Any

from baserate.options.base import as_given, option, texts
from baserate.options.columns import Columns
from baserate.options.decision import Decision
from baserate.options.labels import Labels, SecondFile, Slicing, Unlabelled
from baserate.options.reading import Reading
from baserate.options.run import Run


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(Columns, Decision, Labels, SecondFile, Unlabelled, Slicing, Reading, Run):
    score: tuple[str, ...] = option(
        "A model's scores, higher for the event. A second one compares two.", "COL", texts, ()
    )


@dataclass(frozen=True, kw_only=True)
class ArrayOptions(Decision, Run):
    """The keywords of `evaluate(y, scores)`."""

    positive: Any = option("The label of the event.", parse=as_given, shell=False)
    sample_weight: Any = option("How many cases each row stands for.", parse=as_given, shell=False)
    groups: Any = option("The entity of each row.", parse=as_given, shell=False)
    amounts: Any = option(
        'The money in each row. Costs can name it as "amount".', parse=as_given, shell=False
    )
    times: Any = option("When each row happened.", parse=as_given, shell=False)
    against: Any = option("A second model's scores for the same rows.", parse=as_given, shell=False)
