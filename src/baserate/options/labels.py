"""Options that say what the labels mean, and how slices are judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

from baserate.errors import InputError
from baserate.options.base import (
    Options,
    as_given,
    one_of,
    open_share,
    option,
    positive_number,
    share,
    text,
    texts,
    whole_number,
)


@dataclass(frozen=True, kw_only=True)
class Labels(Options):
    """Labels"""

    as_of: str | None = option(
        "Use only what was known on this date. Default: the latest date in the table.",
        "DATE",
        # pandas writes a plain date as midnight.
        lambda value: text(value.date() if _is_midnight(value) else value),
    )
    maturity: str | None = option(
        "How long an event may take to be reported: 90d, 13m, reg-e or uk-psr.", "WINDOW"
    )
    known_at: str | None = option("When each outcome became known.", "COL")
    label_delay: str | None = option(
        "How long after a row its label can be used, such as 7d. It sets no row aside.", "TIME"
    )
    reviewed: str | None = option("Whether someone checked the row.", "COL")
    review_probability: str | None = option("The chance that the row was sent to review.", "COL")
    exposed: str | None = option("Whether the row had a chance to show the event.", "COL")
    statement_date: str | None = option("When the statement was sent, for reg-e.", "COL")
    statement_lag: int | None = option(
        "Most days from a row to its statement, for reg-e without statement dates.",
        "DAYS",
        lambda value: whole_number(0)(str(value).removesuffix("d")),
    )


@dataclass(frozen=True, kw_only=True)
class SecondFile(Options):
    """Labels in a second file"""

    labels: Any = option("A table that holds the target, joined by --id.", "FILE", as_given)
    unlisted: str | None = option(
        "What a row absent from it is: negative or unknown. "
        "Default: negative if it lists only events, else unknown.",
        "WORD",
        one_of("negative", "unknown"),
    )


@dataclass(frozen=True, kw_only=True)
class Unlabelled(Options):
    """Unlabelled positives"""

    label_frequency: float | str | None = option(
        "The share of events that get a label, when the rest read as negative: "
        "a share, audit (from --review-probability) or estimate (from the scores).",
        "SHARE",
        lambda value: _label_frequency(value),
    )


def _is_midnight(value: Any) -> bool:
    return isinstance(value, datetime) and value.timetz() == time()


def _label_frequency(value: Any) -> float | str:
    if (word := str(value).casefold()) in ("audit", "estimate"):
        return word
    try:
        return share(value)
    except ValueError as wanted:
        raise ValueError(f"audit, estimate or {wanted}") from None


@dataclass(frozen=True, kw_only=True)
class Slicing(Options):
    """Slices"""

    critical: tuple[str, ...] = option(
        "A slice that is always listed, such as country=NO,channel=atm. Repeats.",
        "COL=VALUE",
        texts,
        (),
    )
    crossings: int = option("Most --by columns to cross in one slice.", "N", whole_number(1), 3)
    min_evidence: int = option(
        "Independent positives that a slice needs for a verdict.", "N", whole_number(1), 5
    )
    max_rate: float | None = option(
        "The highest acceptable rate in a slice. Default: judge against the other rows.",
        "RATE",
        positive_number,
    )
    slice_recall: float | None = option(
        "The lowest acceptable recall in a slice. Default: judge against the other rows.",
        "SHARE",
        open_share,
    )
    slice_precision: float | None = option(
        "The lowest acceptable precision in a slice.", "SHARE", open_share
    )

    def __post_init__(self) -> None:
        # A config file or Python may give a slice as a table of column and value.
        given: Any = self.critical or ()
        slices = given if isinstance(given, list | tuple) else [given]
        object.__setattr__(self, "critical", [_as_text(one) for one in slices])
        super().__post_init__()
        self.critical_slices()

    def critical_slices(self) -> list[dict[str, str]]:
        """Each critical slice as the value that it asks of each column."""
        return [_read_slice(written) for written in self.critical]

    def critical_columns(self) -> list[str]:
        return list(dict.fromkeys(name for one in self.critical_slices() for name in one))


def _as_text(one: Any) -> Any:
    if isinstance(one, Mapping):
        return ",".join(f"{text(column)}={value}" for column, value in one.items())
    return one


def _read_slice(written: str) -> dict[str, str]:
    pairs: list[list[str]] = []
    for piece in written.split(","):
        if "=" in piece:
            pairs.append(piece.split("=", 1))
        elif pairs:
            pairs[-1][1] += "," + piece
    wanted = {column.strip(): value.strip() for column, value in pairs}
    if "=" not in written.split(",")[0] or "" in wanted or len(wanted) < len(pairs):
        raise InputError(
            f"--critical must give one value for each column, as in country=NO,channel=atm, "
            f"and got {written!r}."
        )
    return wanted
