"""Options of `score`."""

from dataclasses import dataclass

from baserate.options.base import option, texts
from baserate.options.reading import Reading
from baserate.options.run import Run


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(Reading, Run):
    accept_change: tuple[str, ...] = option(
        "A column that may differ widely from the training data. Repeats.", "COL", texts, ()
    )
