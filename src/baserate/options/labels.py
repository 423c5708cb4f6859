"""Options that say what the labels mean."""

from dataclasses import dataclass

from baserate.options.base import Options, option


@dataclass(frozen=True, kw_only=True)
class Labels(Options):
    """Labels"""

    as_of: str | None = option("Use only what was known on this date.", "DATE")
    maturity: str | None = option(
        "How long an event may take to be reported: 90d, 13m, reg-e or uk-psr.", "WINDOW"
    )
    known_at: str | None = option("When each outcome became known.", "COL")
    reviewed: str | None = option("Whether someone checked the row.", "COL")
    review_probability: str | None = option("The chance that the row was sent to review.", "COL")
    exposed: str | None = option("Whether the row had a chance to show the event.", "COL")
    statement_date: str | None = option("When the statement was sent, for reg-e.", "COL")
