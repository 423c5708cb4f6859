"""Options that give columns their roles."""

from dataclasses import KW_ONLY, dataclass

from baserate.options.base import Options, as_given, option, texts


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
