"""Choose a plan from the training rows: the keys, the time scales, and what to follow."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial

import narwhals as nw
import numpy as np
import polars as pl

from baserate.errors import InputError
from baserate.features.history.codes import hashed, key_codes
from baserate.features.history.kernels import Cells, Floats
from baserate.features.history.keys import (
    CandidateColumns,
    find_candidates,
    has_own_clock,
    varies_within,
)
from baserate.features.history.pilot import HistoryPilot
from baserate.features.history.plan import DAY, MOST_PARTNERS, Key, Plan
from baserate.features.history.records import ticks
from baserate.features.history.scales import choose_scales
from baserate.features.history.stream import TEACHES, Stream
from baserate.features.history.summary import Gain
from baserate.features.leakage import find_leaks
from baserate.features.screening import screen_typed
from baserate.tables import Rows, collect, role, with_uniform
from baserate.tables.engines.operations import time_literal, with_computed

MOST_ROWS, MOST_CELLS = 1_000_000, 20_000_000
"""Beyond either, the plan is made on all the rows of some entities."""
MOST_FOUND_KEYS, MOST_MEASURES, MOST_PAIRS = 4, 12, 4
SPARE_MEASURES, SPARE_PAIRS = 6, 3
"""So many are kept without proof where few events could hide a gain, unless the table is large."""
_AMPLE_EVENTS, _MOST_ROWS_FOR_SPARES = 150, 2_000_000
_SIGNIFICANT = 35.0  # a chi-square of `Pilot.unexplained` that noise seldom reaches
_AT_ONCE, _MOST_TRIED_KEYS, _MOST_TRIED_PARTNERS, _FEWEST_SAMPLED_KEYS = 8, 2, 8, 30
_DRAW = role.PREFIX + "draw"


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asked for.

    Attributes:
        columns: The columns that history may use.
        keys: The keys that were named, with any entity first.
        auto: Whether to find more keys.
        amounts: Columns that are known to be measurements.
        trusted: Columns that the user vouches for, although they look like outcomes.
        taken: Names that no feature may have.
        delay: The label delay, in the unit of `Plan`.
        known_at: The column that says when labels became known.
    """

    columns: list[str]
    keys: list[str]
    auto: bool
    amounts: Collection[str] = ()
    trusted: Collection[str] = ()
    taken: Collection[str] = ()
    delay: float | None = None
    known_at: str | None = None


class NoKeyError(InputError):
    """Nothing in the table has a history."""


def sample_for_planning(
    rows: Rows, height: int, request: Request, most: int = MOST_ROWS
) -> pl.DataFrame:
    """Collect the table, or all the rows of some entities. Every engine takes the same ones."""
    most = max(20_000, min(most, MOST_CELLS // len(rows.columns)))
    if height <= most:
        return collect(rows)
    rate, numbered = most / height / 2, rows.with_columns(nw.col(role.ROW).abs())
    drawn = _in_order(
        collect(with_uniform(numbered, _DRAW).filter(nw.col(_DRAW) < rate).drop(_DRAW))
    )
    lead = _lead_key(request, find_candidates(drawn, request.columns))
    share = max(most / height, _FEWEST_SAMPLED_KEYS / drawn[lead].n_unique())
    times = drawn.filter(_is_drawn(share, drawn[[lead]])[_DRAW])[role.TIME]
    rows = with_computed(rows, [lead], partial(_is_drawn, share), {_DRAW: pl.Boolean})
    if len(times) > (enough := int(2 * most * rate)):  # A few entities hold most of the rows.
        rows = rows.filter(nw.col(role.TIME) <= time_literal(times[enough]))
    return collect(rows.filter(nw.col(_DRAW)).drop(_DRAW))


def _is_drawn(share: float, keys: pl.DataFrame) -> pl.DataFrame:
    drawn = hashed(key_codes(keys.to_series())) < share * 2**52
    return pl.DataFrame({_DRAW: drawn & keys.to_series().is_not_null().to_numpy()})


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort by time, and then by content, so that the order of the file changes no choice."""
    content = rows.select(sorted(set(rows.columns) - {role.ROW})).hash_rows()
    return rows.sort(role.TIME, pl.lit(content))


def _lead_key(request: Request, found: CandidateColumns) -> str:
    for name in [*request.keys, *found.keys, *found.categories]:
        if name in request.keys or name not in request.amounts:
            return name
    raise NoKeyError(
        "No column looks like a key: text or a whole number whose values come back, such as a "
        "card or a machine. Name one with --entity or --history COL."
    )


class HistoryPlanner:
    """Study a sample of the stream. `height` is the size of the whole."""

    def __init__(self, sample: pl.DataFrame, height: int, request: Request) -> None:
        self.rows, self.height, self.request = _in_order(sample), height, request
        self.times = ticks(self.rows[role.TIME])
        labels = self.rows[role.LABEL]
        self.y = labels.fill_null(False).to_numpy()
        self.usable = (self.rows[TEACHES] & labels.is_not_null()).fill_null(False).to_numpy()
        # The history of a column that records the outcome would be labels, before they are known.
        teaching = self.rows.select(request.columns).filter(self.usable)
        leaks = find_leaks(teaching, self.y[self.usable])
        outcomes = {*leaks.outcomes, *leaks.one_sided} - set(request.trusted)
        # Ties go to the finer column, so that neither the names nor the file's order decide them.
        self.order = sorted(request.columns, key=lambda name: (-self.rows[name].n_unique(), name))
        columns = [name for name in self.order if name not in {*outcomes, *request.keys}]
        self.found = find_candidates(self.rows, [n for n in columns if n not in request.amounts])
        self.lead = _lead_key(request, self.found)
        screened = screen_typed(self.rows.select(columns), times=self.times) if columns else {}
        self.raw = [name for name in columns if name not in screened or name in request.trusted]

    @cached_property
    def plan(self) -> Plan:
        plan = self._followed(self._keys)
        taken = {name.casefold() for name in self.request.taken}
        while not taken.isdisjoint(name.casefold() for name in plan.names):
            plan = replace(plan, suffix=plan.suffix + "_history")
        return plan

    @cached_property
    def _outline(self) -> Plan:
        """The plan, with its times settled and its keys still to come."""
        rows, request, lead = self.rows, self.request, self.lead
        dated, own_clock = rows[role.TIME].dtype.is_temporal(), has_own_clock(rows, lead, role.TIME)
        series = pl.DataFrame({"key": rows[lead], "time": self.times}).drop_nulls()
        gaps = series.select(pl.col("time").diff().over("key")).to_series().drop_nulls().to_numpy()
        span = float(np.ptp(self.times))
        if own_clock:
            lives = series.group_by("key").agg(pl.col("time").max() - pl.col("time").min())
            span = float(np.median(lives["time"].to_numpy()))
        if not span:
            raise NoKeyError("History needs rows at different times. Check --time.")
        scales, steps = choose_scales(gaps, span, dated), np.diff(np.unique(self.times))
        lateness = max(min(scales[-1] / 4, 7 * DAY if dated else np.inf), 3 * float(steps.min()))
        wait, longest = request.delay, request.delay or 0.0
        if request.known_at is not None and role.KNOWN_AT in rows.columns:
            lags = (ticks(rows[role.KNOWN_AT]) - self.times)[self.y]
            if len(lags := np.maximum(lags[~np.isnan(lags)], 0)):
                usual, late = np.quantile(lags, [0.5, 0.99], method="lower").tolist()
                wait, longest = usual if wait is None else wait, max(longest, late)
        return Plan(
            keys=(),
            scales=scales,
            dated=dated,
            own_clock=own_clock,
            delay=request.delay,
            known_at=request.known_at,
            wait=wait,
            label_reach=max(2 * longest, 4 * lateness),
            lateness=lateness,
        )

    @cached_property
    def pilot(self) -> HistoryPilot | None:
        """Times order no two keys that have their own clocks, so there it tests on other keys."""
        if self._outline.own_clock:
            order = hashed(key_codes(self.rows[self.lead])).astype(np.float64)
            return HistoryPilot.draw(self.usable, self.y, order, 0)
        return HistoryPilot.draw(self.usable, self.y, self.times, self._outline.wait or 0)

    @cached_property
    def _keys(self) -> list[str]:
        keys = list(dict.fromkeys([self.lead, *self.request.keys]))
        if self._outline.own_clock and keys[1:]:
            raise InputError(
                f"The time counts each {self.lead}'s own age, so it does not say which rows of one "
                f"{keys[1]} came first. Drop --history {keys[1]}, or use a shared clock."
            )
        if not self.request.auto or self._outline.own_clock:
            return keys
        most = len(keys) + MOST_FOUND_KEYS
        for name in self.found.keys:
            if name not in keys and all(self._differ(name, key) for key in keys):
                keys.append(name)
        if self.pilot is None:
            return keys[:most]
        if len(keys) > most:
            named = most - MOST_FOUND_KEYS
            keys[named:] = self._ranked(self.pilot, keys[named:])[:MOST_FOUND_KEYS]
        doubtful = [n for n in self.found.doubtful if all(self._differ(n, key) for key in keys)]
        for name in self._ranked(self.pilot, doubtful)[:_MOST_TRIED_KEYS]:
            if len(keys) < most and self._proves_key(self.pilot, name, keys):
                keys.append(name)
        return keys

    def _differ(self, one: str, other: str) -> bool:
        """Whether two columns are more than two names for the same things."""
        return varies_within(self.rows, one, other) or varies_within(self.rows, other, one)

    def _ranked(self, pilot: HistoryPilot, keys: list[str]) -> list[str]:
        worth = {k: pilot.unexplained(self._cells(pilot, Key(k)), self._raw_odds) for k in keys}
        return sorted(keys, key=lambda name: -worth[name])

    def _proves_key(self, pilot: HistoryPilot, name: str, keys: list[str]) -> bool:
        """Whether a number's history adds clearly to its value and to the other keys' history."""
        own = self._cells(pilot, Key(name))
        if pilot.unexplained(own, self._raw_odds) < _SIGNIFICANT:
            return False
        raw, categories = pilot.encode(self.rows, self.raw)
        without = np.vstack([raw, self._cells(pilot, *map(Key, keys))])
        better = pilot.log_odds(np.vstack([without, own]), categories, pilot.early)
        worse = pilot.log_odds(without, categories, pilot.early)
        return pilot.evidence(better, worse, key_codes(self.rows[name])[pilot.rows]) > 3

    def _followed(self, keys: list[str]) -> Plan:
        """Give each key the measurements and partners that explain most beyond the raw columns."""
        rows, found = self.rows, self.found
        numbers = [
            name
            for name in sorted(self.raw, key=lambda name: name not in self.request.amounts)
            if rows[name].dtype.is_numeric() and name not in (*keys, *found.keys)
        ]
        others = list(dict.fromkeys([*keys, *found.keys, *found.categories]))[:_MOST_TRIED_PARTNERS]
        measures = [Key(k, (n,)) for n in numbers for k in keys if varies_within(rows, k, n)]
        pairs = [
            Key(key, (), (name,), self._remembered(key, name))
            for key in keys
            for name in others
            if name != key and varies_within(rows, key, name)
        ]
        spares = self._early_events < _AMPLE_EVENTS and self.height <= _MOST_ROWS_FOR_SPARES
        measures = self._best(measures, SPARE_MEASURES if spares else 1, MOST_MEASURES)
        pairs = self._best(pairs, SPARE_PAIRS if spares else 0, MOST_PAIRS)
        paired = {(one.column, *one.partners) for one in pairs}
        followed = tuple(
            Key(
                key,
                tuple(name for name in self.order if Key(key, (name,)) in measures),
                tuple(name for name in self.order if (key, name) in paired),
                max((one.remembered for one in pairs if one.column == key), default=0),
            )
            for key in keys
        )
        sizes = [
            *(n for n in numbers if n in self.request.amounts),
            *(m.measures[0] for m in measures),
        ]
        size = sizes[0] if sizes and self._outline.uses_labels else None
        return replace(self._outline, keys=followed, event_size=size)

    @property
    def _early_events(self) -> int:
        """Count each entity once: the last ten rows of one machine are one failure."""
        if (pilot := self.pilot) is None:
            return 0
        return self.rows[self.lead].gather(pilot.rows[pilot.y & pilot.early]).n_unique()

    def _remembered(self, key: str, partner: str) -> int:
        """Leave room for twice the partners that most keys had, as they go on meeting more."""
        counts = self.rows.drop_nulls(key).group_by(key).agg(pl.col(partner).n_unique())[partner]
        room = min(2 * np.quantile(counts.to_numpy(), 0.95), self.rows[partner].n_unique() + 2)
        return int(np.clip(2 ** np.ceil(np.log2(room)), 8, MOST_PARTNERS))

    def _best(self, parts: list[Key], spare: int, most: int) -> list[Key]:
        """Keep the `spare` best, and up to `most` of those that beat chance."""
        if len(parts) <= spare or (pilot := self.pilot) is None:
            return parts[: max(spare, min(most, 1))]
        plan, worth = replace(self._outline, wait=None), []
        for start in range(0, len(parts), _AT_ONCE):
            batch = replace(plan, keys=tuple(parts[start : start + _AT_ONCE]))
            cells = self._features(pilot, batch)
            ends = np.cumsum([len(batch.features_of(part)) for part in batch.keys])
            common = len(plan.features_of(Key("")))
            for own in np.split(cells, ends[:-1]):
                worth.append(pilot.unexplained(own[common:], self._raw_odds))
        ranked = np.argsort(-np.array(worth), kind="stable")[:most]
        return [
            parts[i] for place, i in enumerate(ranked) if place < spare or worth[i] > _SIGNIFICANT
        ]

    @cached_property
    def _raw_odds(self) -> Floats:
        assert self.pilot is not None
        raw = [name for name in self.raw if name not in self.found.keys]
        return self.pilot.log_odds(*self.pilot.encode(self.rows, raw), self.pilot.early)

    def _cells(self, pilot: HistoryPilot, *keys: Key) -> Cells:
        return self._features(pilot, replace(self._outline, keys=keys))

    def _features(self, pilot: HistoryPilot, plan: Plan) -> Cells:
        """Describe the pilot's rows, with all the others as their past."""
        numbers = np.full(self.rows.height, -1)
        numbers[pilot.rows] = 0
        return Stream(plan).matrix(self.rows.with_columns(pl.Series(role.ROW, numbers)))

    def _without_keys(self, pilot: HistoryPilot, plan: Plan) -> tuple[Cells, list[int]]:
        """Encode what a model with `plan` would see, if it saw no key."""
        raw, categories = pilot.encode(self.rows, [n for n in self.raw if n not in self._keys])
        return np.vstack([raw, self._features(pilot, plan)]), categories

    def winning_keys(self) -> list[str]:
        """Name the keys whose raw values beat their history alone, forward in time."""
        tried = [name for name in self._keys if name in self.raw or name in self.request.keys[1:]]
        if not tried or (pilot := self.pilot) is None or not pilot.can_wait:
            return []
        cells, categories = self._without_keys(pilot, self.plan)
        without, winners = pilot.log_odds(cells, categories, pilot.settled), []
        for name in tried:
            own, coded = pilot.encode(self.rows, [name])
            more = [*categories, *(len(cells) + at for at in coded)]
            odds = pilot.log_odds(np.vstack([cells, own]), more, pilot.settled)
            if pilot.evidence(odds, without, key_codes(self.rows[name])[pilot.rows]) > 1.5:
                winners.append(name)
        return winners

    def gain(self) -> Gain | None:
        """Measure what the plan adds on later rows and, if it uses no label, what labels would."""
        if (pilot := self.pilot) is None:
            return None
        groups, plan = key_codes(self.rows[self.lead])[pilot.rows], self.plan
        taught = pilot.settled if pilot.can_wait else pilot.early
        choices = [[name for name in self.raw if name not in self._keys]]
        if choices[0] != self.raw and (pilot.can_wait or not plan.wait):
            choices.append(self.raw)
        raw = [pilot.log_odds(*pilot.encode(self.rows, names), taught) for names in choices]
        without = max(raw, key=pilot.average_precision)
        odds = pilot.log_odds(*self._without_keys(pilot, plan), taught)
        figures = pilot.average_precision(without), pilot.average_precision(odds)
        gain = Gain(*figures, pilot.is_clearly_better(odds, without, groups))
        if plan.uses_labels or plan.own_clock:
            return gain
        supposed = replace(plan, delay=plan.lateness, wait=plan.lateness)
        labelled = pilot.log_odds(*self._without_keys(pilot, supposed), taught)
        return replace(
            gain,
            with_labels=pilot.average_precision(labelled),
            labels_matter=all(
                pilot.is_clearly_better(labelled, o, groups) for o in (odds, without)
            ),
            supposed_delay=plan.lateness,
        )
