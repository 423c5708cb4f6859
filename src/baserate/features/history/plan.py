"""Which history is kept, and the features that are read from it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, Self

from baserate._utils.formatting import number, percent, plural

SECOND = 1e6
"""Dates are counted in microseconds since 1970, which a float holds exactly."""
MINUTE, HOUR, DAY = 60 * SECOND, 3_600 * SECOND, 86_400 * SECOND
_UNITS = (
    (365 * DAY, "y", "year"),
    (DAY, "d", "day"),
    (HOUR, "h", "hour"),
    (MINUTE, "min", "minute"),
    (SECOND, "s", "second"),
    (SECOND / 1_000, "ms", "millisecond"),
)
MOST_SCALES, MOST_PARTNERS = 5, 32
LABEL_SCALES = 3
"""Events are too rare for the shortest time scales, so their rates use this many of the longest."""

_LACKING = {"since_event": "known event", "event_size": "known event", "run_age": "run of events"}

Kind = Literal[
    "rows", "since_last", "age", "total", "mean", "ratio", "z_score", "trend", "new", "distinct",
    "event_rate", "events", "since_event", "run", "run_age", "event_size",
]  # fmt: skip


@dataclass(frozen=True)
class Key:
    """A column whose values each have a history.

    Attributes:
        column: The key's column, such as the card.
        measures: The numeric columns whose level is followed for each value.
        partners: The columns whose recent values are remembered, such as the merchant.
        remembered: How many distinct values of each partner are remembered.
    """

    column: str
    measures: tuple[str, ...] = ()
    partners: tuple[str, ...] = ()
    remembered: int = 0


@dataclass(frozen=True)
class Feature:
    """One column of history: its `kind`, for `key`, about `column`, at the time `scale`."""

    name: str
    key: str
    kind: Kind
    column: str | None = None
    scale: float | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that decides the features. It holds nothing about any card or machine.

    Lengths of time are in microseconds if the times are `dated`, and otherwise in their own unit.

    Attributes:
        keys: The keys, led by the entity.
        scales: The time constants of the decayed counts and means, shortest first.
        dated: Whether the times are dates.
        own_clock: Whether each value of the one key counts time from its own start.
        delay: The least time from a row until its label is used.
        known_at: The column that says when each label became known.
        wait: The age at which a row with no known event counts as a non-event. None if no label
            is used.
        event_size: The measurement that is remembered of each key's last event. A large amount
            points to the card rather than to the terminal.
        label_reach: An event that is known longer than this after its row is not used.
        lateness: How long a state keeps rows open, so that a late one can join them.
        suffix: Ends every feature's name, where the table has a column of that name already.
    """

    keys: tuple[Key, ...]
    scales: tuple[float, ...]
    dated: bool
    own_clock: bool = False
    delay: float | None = None
    known_at: str | None = None
    wait: float | None = None
    event_size: str | None = None
    label_reach: float = 0.0
    lateness: float = 0.0
    suffix: str = ""

    @property
    def uses_labels(self) -> bool:
        return self.wait is not None

    @property
    def horizon(self) -> float:
        """A key that is silent for longer than this starts afresh, in training as in a state."""
        return max(3 * self.scales[-1], self.label_reach + self.scales[-1])

    @cached_property
    def code_columns(self) -> list[str]:
        """The columns that are compared by identity: keys and partners."""
        return list(dict.fromkeys(n for key in self.keys for n in (key.column, *key.partners)))

    @cached_property
    def measures(self) -> list[str]:
        followed = (name for key in self.keys for name in key.measures)
        return list(dict.fromkeys([*followed, *filter(None, [self.event_size])]))

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.code_columns, *self.measures]))

    @cached_property
    def unit(self) -> tuple[float, str]:
        """The length and name of the unit in which features give times."""
        if not self.dated:
            return 1.0, "time"
        length, _, name = next((u for u in _UNITS[1:] if u[0] <= self.scales[-1]), _UNITS[-1])
        return length, name + "s"

    @cached_property
    def features(self) -> list[Feature]:
        return [feature for key in self.keys for feature in self.features_of(key)]

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def features_of(self, key: Key) -> list[Feature]:
        """List one key's features, in the order in which the kernel writes them."""
        return [
            Feature(f"{key.column}_{words}{self.suffix}", key.column, kind, column, scale)
            for words, kind, column, scale in self._parts(key)
        ]

    def _parts(self, key: Key) -> Iterator[tuple[str, Kind, str | None, float | None]]:
        scales, unit, short = self.scales, self.unit[1], self.short_name
        recent, longest = scales[min(1, len(scales) - 2)], scales[-1]
        for scale in scales:
            yield f"rows_{short(scale)}", "rows", None, scale
        yield f"{unit}_since_last_row", "since_last", None, None
        if self.own_clock:
            yield f"{unit}_since_first_row", "age", None, None
        for name in key.measures:
            yield f"{name}_total_{short(recent)}", "total", name, recent
            for scale in scales[1:]:
                yield f"{name}_mean_{short(scale)}", "mean", name, scale
            yield f"{name}_ratio_to_usual", "ratio", name, longest
            yield f"{name}_sd_from_usual", "z_score", name, longest
            yield f"{name}_trend", "trend", name, recent
        for name in key.partners:
            yield f"new_{name}", "new", name, None
            for scale in (recent, longest):
                yield f"distinct_{name}_{short(scale)}", "distinct", name, scale
        if self.uses_labels:
            for scale in scales[-LABEL_SCALES:]:
                yield f"event_rate_{short(scale)}", "event_rate", None, scale
            yield f"events_{short(longest)}", "events", None, longest
            yield f"{unit}_since_last_event", "since_event", None, None
            yield "events_in_a_row", "run", None, None
            yield f"{unit}_since_run_began", "run_age", None, None
            if self.event_size is not None:
                yield f"last_event_{self.event_size}", "event_size", self.event_size, None

    def short_name(self, length: float) -> str:
        """Write a time scale as in a feature's name: `7d`."""
        if not self.dated:
            return f"{length:g}"
        size, letter, _ = _unit_of(length)
        return f"{length / size:g}{letter}"

    def length(self, length: float) -> str:
        """Write a length of time for a reader: `7 days`."""
        if not self.dated:
            return number(length)
        size, _, name = _unit_of(length)
        amount = number(length / size, 2)
        return f"{amount} {name}{'s' * (amount != '1')}"

    def reason(
        self, feature: Feature, value: float | None, own: float | None = None, clock: str = "time"
    ) -> str:
        """Say what a feature's `value` means. `own` is the row's value of `feature.column`.

        `clock` names the time column, for times that are plain numbers.

        >>> plan = Plan(keys=(Key("card", ("amount",)),), scales=(DAY, 30 * DAY), dated=True)
        >>> ratio = plan.features[plan.names.index("card_amount_ratio_to_usual")]
        >>> plan.reason(ratio, 7.42, own=912)
        "amount 912 is 7.4 times this card's usual"
        """
        key, column, kind = feature.key, feature.column, feature.kind
        if value is None or math.isnan(value):
            lacking = _LACKING.get(kind)
            return f"{key} has no {lacking or ('usual ' + column if column else 'earlier row')}"
        size, whole = number(abs(value), 2), round(value)
        units = "" if self.dated else f" {clock} units"
        window = "" if feature.scale is None else f"in about {self.length(feature.scale)}{units}"
        ago = self.length(value * self.unit[0]) + units
        rows = f"{key} had {plural(whole, 'row') if whole else 'no earlier row'} {window}"
        cell = column if own is None else f"{column} {number(own)}"
        side = "above" if value >= 0 else "below"
        return {
            "rows": rows,
            "since_last": f"{key} had its last row {ago} ago",
            "age": f"{key} had its first row {ago} ago",
            "total": f"this {key}'s {column} adds up to {number(value)} {window}",
            "mean": f"this {key}'s {column} averages {number(value)} {window}",
            "ratio": f"{cell} is {size} times this {key}'s usual",
            "z_score": f"{cell} is {size} standard deviations {side} this {key}'s usual",
            "trend": f"this {key}'s recent {column} is {size} standard deviations {side} its usual",
            "new": f"{column} is {'new' if value else 'familiar'} for this {key}",
            "distinct": f"{key} had {plural(whole, 'distinct value')} of {column} {window}"
            if whole
            else f"{key} was seen with no {column} {window}",
            "event_rate": f"{key} had an event rate of {percent(value)} {window}",
            "events": f"{key} had {plural(whole, 'known event')} {window}",
            "since_event": f"{key} had a known event {ago} ago",
            "run": f"{key} had {plural(whole, 'known event')} in a row",
            "run_age": f"this {key}'s run of events began {ago} ago",
            "event_size": f"this {key}'s last known event had {column} {number(value)}",
        }[kind]

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Restore a plan. The kernel checks no index, so every size is checked here."""
        keys = tuple(
            Key(key["column"], tuple(key["measures"]), tuple(key["partners"]), key["remembered"])
            for key in state["keys"]
        )
        plan = replace(cls(**state), keys=keys, scales=tuple(map(float, state["scales"])))
        lengths = [plan.delay or 0, plan.wait or 0, plan.label_reach, plan.lateness, *plan.scales]
        if not (
            keys
            and 2 <= len(plan.scales) <= MOST_SCALES
            and min(plan.scales) > 0
            and all(0 <= length < math.inf for length in lengths)
            and all(isinstance(n, str) for n in (*plan.columns, plan.known_at or "", plan.suffix))
            and all(key.remembered in range(bool(key.partners), MOST_PARTNERS + 1) for key in keys)
            and plan.event_size != ""
            and isinstance(plan.dated, bool)
            and isinstance(plan.own_clock, bool)
        ):
            raise ValueError("its plan for history is not valid")
        return plan


def in_ticks(length: timedelta | float) -> float:
    """Give a length of time in the unit of a plan."""
    return length / timedelta(microseconds=1) if isinstance(length, timedelta) else length


def _unit_of(length: float) -> tuple[float, str, str]:
    return next((unit for unit in _UNITS if unit[0] <= length), _UNITS[-1])
