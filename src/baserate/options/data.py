"""Options that give columns their roles, and say how a run is carried out."""

from dataclasses import KW_ONLY, dataclass

from baserate.errors import InputError
from baserate.options.base import (
    Options,
    as_given,
    number,
    one_of,
    option,
    switch,
    texts,
    whole_number,
)


@dataclass(frozen=True)
class Columns(Options):
    """Columns"""

    target: str | None = option("The outcome. Blank means unknown.", "COL")
    _: KW_ONLY
    positive: object = option(
        "The target's value for the event. Default: 1, true or yes, else the rarer value.",
        "VALUE",
        as_given,
    )
    time: str | None = option("When each row happened.", "COL")
    entity: str | None = option("The customer, patient or device that rows share.", "COL")
    id: str | None = option("The key of each row.", "COL")
    amount: str | None = option("The money at stake in each row.", "COL")
    exposure: str | None = option("The time or volume at risk in each row.", "COL")
    weight: str | None = option("How many cases each row stands for.", "COL")
    ignore: tuple[str, ...] = option("A column to leave out. Repeats.", "COL", texts, ())
    by: tuple[str, ...] = option("A column to slice the results by. Repeats.", "COL", texts, ())


@dataclass(frozen=True, kw_only=True)
class Engine(Options):
    """Large tables"""

    engine: str = option(
        "polars streams a file on this machine, and spark leaves it on a cluster.",
        "NAME",
        one_of("polars", "spark"),
        "polars",
    )
    master: str | None = option(
        "The Spark cluster, such as spark://host:7077, yarn, local[4] or sc://host for Connect.",
        "URL",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.master is not None and self.engine != "spark":
            raise InputError("--master names a Spark cluster. Pass --engine spark with it.")


@dataclass(frozen=True, kw_only=True)
class ScoreColumns(Options):
    """Scores in a file"""

    score: str | None = option("The model's score. Higher means more likely.", "COL")
    cutoff: float | None = option("Scores from this value up are flagged.", "X", number)
    flag: str | None = option("Whether the model flagged the row.", "COL")


@dataclass(frozen=True, kw_only=True)
class Independence(Options):
    """Columns"""

    independent: bool = option(
        "Take the rows as independent: do not look for keys, copies or an order in time.",
        "",
        switch,
        False,
    )


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(Independence):
    """Training"""

    keep: tuple[str, ...] = option(
        "A column to learn from although it looks like an id or an outcome. Repeats.",
        "COL",
        texts,
        (),
    )
    challenge: str | None = option("A challenge set whose cases must not be trained on.", "FILE")


@dataclass(frozen=True, kw_only=True)
class Run(Options):
    """Run"""

    seed: int = option("Seed for every random choice.", "N", whole_number(0), 0)
    jobs: int | None = option("Cores to use. Default: all.", "N", whole_number(-1))
