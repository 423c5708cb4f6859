"""The options of `audit`."""

from dataclasses import dataclass

from baserate.options.base import option, positive_number, whole_number
from baserate.options.columns import Columns
from baserate.options.labels import Labels, SecondFile, Slicing
from baserate.options.reading import Reading
from baserate.options.run import Run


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
