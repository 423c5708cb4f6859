"""What a fit has to report about history."""

from dataclasses import dataclass

from baserate.features.history.plan import Plan


@dataclass(frozen=True)
class Gain:
    """A quick model's average precision on later rows, without history and with it.

    Attributes:
        without: From the row's own columns.
        with_history: With the plan's features too.
        is_clear: Whether the gain is large, and beyond chance.
        with_labels: Where the plan uses no label: with labels known after `supposed_delay`.
        labels_matter: Whether that is clearly above `with_history`.
        supposed_delay: The label delay behind `with_labels`.
    """

    without: float
    with_history: float
    is_clear: bool
    with_labels: float | None = None
    labels_matter: bool = False
    supposed_delay: float = 0.0


@dataclass(frozen=True)
class HistorySummary:
    """A plan and how it came about.

    Attributes:
        plan: The keys, measurements and time scales.
        used: False if history was not asked for, and `plan` is only what it would be.
        found: The keys that no option named.
        raw_keys: The keys whose own values stay as features.
        past_rows: How many earlier rows fed the history.
        gain: What history adds, if there are enough events to tell.
    """

    plan: Plan
    used: bool
    found: list[str]
    raw_keys: list[str]
    past_rows: int
    gain: Gain | None
