"""Options that name the scores and flags in a table."""

from dataclasses import dataclass

from baserate.options.base import Options, number, option


@dataclass(frozen=True, kw_only=True)
class Scored(Options):
    """Scores in a file"""

    score: str | None = option("The model's score. Higher means more likely.", "COL")
    cutoff: float | None = option("Scores from this value up are flagged.", "X", number)
    flag: str | None = option("Whether the model flagged the row.", "COL")
