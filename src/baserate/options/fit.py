"""Options of `fit`."""

from dataclasses import dataclass

from baserate.options.base import Options, option, switch, texts
from baserate.options.columns import Columns
from baserate.options.compare import Effort
from baserate.options.decision import Decision
from baserate.options.labels import Labels, SecondFile, Slicing, Unlabelled
from baserate.options.reading import Reading
from baserate.options.run import Run
from baserate.options.training import Training


@dataclass(frozen=True, kw_only=True)
class Shipping(Options):
    """Model"""

    learner: str | None = option("A learner other than the default, as `compare` names it.", "NAME")
    remedy: tuple[str, ...] = option("A remedy for imbalance. Repeats.", "NAME", texts, ())
    compare: bool = option("Compare the remedies too, in the same report.", "", switch, False)


@dataclass(frozen=True, kw_only=True)
class FitOptions(
    Columns,
    Decision,
    Labels,
    SecondFile,
    Unlabelled,
    Slicing,
    Shipping,
    Training,
    Effort,
    Reading,
    Run,
):
    pass
