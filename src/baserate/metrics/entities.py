"""Figures that count entities, such as cards or machines, where the others count rows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, check_choice, check_whole
from baserate.errors import InputError
from baserate.metrics.inputs import (
    GLOSSARY,
    PERIOD_UNITS,
    Codes,
    Flags,
    as_numbers,
    as_shares,
    as_times,
    as_units,
    calendar_periods,
    sum_by,
)
from baserate.metrics.operating import mapped
from baserate.metrics.scored import ScoredRows
from baserate.metrics.top import EntityPeriods, fill
from baserate.stats.estimate import Estimate
from baserate.stats.shares import clustered_share
from baserate.stats.totals import clustered_total

_WIDER_GROUPS = {"groups": "Each row's independent unit, if that is wider than its entity."}


@documented(_WIDER_GROUPS, GLOSSARY)
def entity_precision_at_k(
    y: ArrayLike,
    scores: ArrayLike,
    entities: ArrayLike,
    times: ArrayLike,
    k: int,
    *,
    per: str = "day",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    positive: object = None,
    level: float = 0.95,
) -> Estimate:
    """Estimate the precision of reviewing the top k entities of each day (card precision at k).

    An entity ranks by its highest score of the day, and is a hit if it has an event that day. Once
    it is caught, it is left out of the later days.

    Parameters:
        times: Each row's date and time.
        k: How many entities are reviewed in each period.
        per: "hour", "day", "week" or "month".

    Returns:
        The share of the reviews that are hits.

    Examples:
        >>> days = ["2024-05-01"] * 3 + ["2024-05-02"] * 2
        >>> entity_precision_at_k([1, 1, 0, 1, 0], [9, 8, 1, 9, 2], list("aabab"), days, k=1).value
        0.5
    """
    check_choice(per, PERIOD_UNITS, "per")
    rows, codes = _rows_and_entities(y, scores, entities, sample_weight, groups, positive)
    if (moments := as_times(times, len(rows))).dtype.kind != "M":
        raise InputError(f"Reviewing k entities each {per} needs dates, and the times are numbers.")
    reviews = EntityReviews(rows, codes, calendar_periods(moments, per))
    return reviews.precision(check_whole(k, "k"), level)


def _rows_and_entities(
    y: ArrayLike,
    scores: ArrayLike,
    entities: ArrayLike,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
    positive: object,
) -> tuple[ScoredRows, Codes]:
    rows = ScoredRows.of(y, scores, sample_weight, groups, positive)
    if (codes := as_units(entities, len(rows))) is None:
        raise InputError("These figures count entities. Pass the entity of each row.")
    return (replace(rows, units=codes) if rows.units is None else rows), codes


class EntityReviews:
    """Each entity in each period as one case, in the order of the periods."""

    def __init__(self, rows: ScoredRows, entities: Codes, periods: Codes):
        cases = EntityPeriods.of(entities, periods, rows.scores)
        top, order = cases.top, np.argsort(periods[cases.top], kind="stable")
        self.entity, self.score, self.weight = (
            entities[top],
            rows.scores[top],
            cases.weights(rows.weights),
        )
        self.unit = self.entity if rows.units is None else rows.units[top]
        self.hit = np.bincount(cases.case, rows.labels) > 0
        self.periods = np.split(order, np.flatnonzero(np.diff(periods[top][order])) + 1)

    def precision(self, k: int, level: float) -> Estimate:
        caught, reviewed = np.zeros(self.entity.max() + 1, bool), np.zeros(len(self.entity))
        for period in self.periods:
            cases = period[~caught[self.entity[period]]]
            whole, share = fill(self.score[cases], self.weight[cases], k)
            reviewed[cases] = share * self.weight[cases]
            caught[self.entity[cases[whole & self.hit[cases]]]] = True
        parts, wholes = sum_by(self.unit, reviewed * self.hit), sum_by(self.unit, reviewed)
        return clustered_share(parts, wholes, level)


@dataclass(frozen=True)
class EntityOutcomes:
    """Hold what a set of flags does for the entities that have an event.

    An entity's first alert is the first of its events that is flagged. Times are in days, or in the
    unit of the times if they are numbers.

    Attributes:
        affected: The number of entities with an event.
        caught: The share of them that get an alert.
        time_to_alert: For those, the mean time from the first event to the first alert.
        money_lost: The share of the events' money that comes before its entity's first alert, or
            with no alert at all. Its `count` is that money.
        warning_time: For a run of consecutive events that gets an alert, such as a machine's last
            cycles, the mean time from the start of the unbroken flags to the end of the run.
        run_length: The median number of rows in a run of consecutive events.
        dated: Whether the times are in days.

    Examples:
        >>> entity_outcomes([1, 1, 1, 0], [0, 1, 0, 0], list("aabc")).affected
        2
    """

    affected: int
    caught: Estimate
    time_to_alert: Estimate | None = None
    money_lost: Estimate | None = None
    warning_time: Estimate | None = None
    run_length: float = 0.0
    dated: bool = False


@documented(_WIDER_GROUPS, GLOSSARY)
def entity_outcomes(
    y: ArrayLike,
    flags: ArrayLike,
    entities: ArrayLike,
    *,
    times: ArrayLike | None = None,
    amounts: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    positive: object = None,
    level: float = 0.95,
) -> EntityOutcomes:
    """Measure how many of the affected entities are caught, and how soon.

    Parameters:
        flags: Whether each row is flagged.
        times: Each row's time, as dates or numbers. Without it, only `caught` is measured.

    Returns:
        The figures, each with its interval.

    Examples:
        >>> y, flags, cards = [1, 1, 1, 1], [0, 1, 1, 0], list("aaab")
        >>> found = entity_outcomes(y, flags, cards, times=[1, 4, 5, 2], amounts=[10, 20, 30, 40])
        >>> found.caught.value, found.time_to_alert.value, found.money_lost.count
        (0.5, 3.0, 50)
    """
    rows, codes = _rows_and_entities(y, flags, entities, sample_weight, groups, positive)
    rows = replace(rows, scores=as_shares(rows.scores, len(rows)))
    if not rows.labels.any():
        return EntityOutcomes(0, Estimate.undefined("no positives", 0, 0))
    moments = np.zeros(len(rows)) if times is None else as_times(times, len(rows))
    dated = moments.dtype.kind == "M"
    clock = (moments - moments.min()) / (np.timedelta64(1, "D") if dated else 1)
    kept = np.flatnonzero(np.isin(codes, codes[rows.labels]))
    kept = kept[np.lexsort((clock[kept], codes[kept]))]
    histories = _Histories(rows.take(kept), codes[kept], clock[kept], level)
    found = EntityOutcomes(len(histories.first_event), histories.caught())
    if times is None:
        return found
    money = None if amounts is None else as_numbers(amounts, "amounts", len(rows), blanks=True)
    warning_time, run_length = histories.warning_time()
    return replace(
        found,
        time_to_alert=histories.time_to_alert(),
        money_lost=None if money is None else histories.money_lost(np.fmax(money[kept], 0)),
        warning_time=warning_time,
        run_length=run_length,
        dated=dated,
    )


class _Histories:
    """The rows of the affected entities, by entity and then by time."""

    def __init__(self, rows: ScoredRows, entities: Codes, clock: Floats, level: float):
        self.rows, self.clock, self.level = rows, clock, level
        self.flagged, self.opens = rows.scores >= 0.5, np.diff(entities, prepend=-1) != 0
        self.entity = np.cumsum(self.opens) - 1
        self.first_event = _first(self.entity, rows.labels)
        self.first_alert = _first(self.entity, rows.labels & self.flagged)
        self.alerted = self.first_alert < len(rows)

    def caught(self) -> Estimate:
        firsts = self.rows.take(self.first_event)
        return clustered_share(firsts.by_unit(self.alerted), firsts.by_unit(1), self.level)

    def time_to_alert(self) -> Estimate:
        starts, alerts = self.first_event[self.alerted], self.first_alert[self.alerted]
        ages = self.clock - self.clock[self.first_event][self.entity]
        longest = float(ages[self.rows.labels].max())
        return self._mean(ages[alerts], starts, longest)

    def money_lost(self, amounts: Floats) -> Estimate:
        at_stake = amounts * self.rows.labels
        early = np.arange(len(amounts)) < self.first_alert[self.entity]
        wholes = self.rows.by_unit(at_stake)
        unseen = wholes.max(), wholes.max()
        return clustered_share(self.rows.by_unit(at_stake * early), wholes, self.level, unseen)

    def warning_time(self) -> tuple[Estimate, float]:
        """Give the mean warning for the runs that get an alert, and the median length of a run."""
        labels, place = self.rows.labels, np.arange(len(self.rows))
        after_event = np.r_[False, labels[:-1]] & ~self.opens
        run = np.maximum(np.cumsum(labels & ~after_event) - 1, 0)
        lengths = np.bincount(run[labels])
        ends, alerts = _first(run, labels) + lengths - 1, _first(run, labels & self.flagged)
        if self.rows.weights is not None and np.ptp(self.rows.weights):
            return Estimate.undefined("the rows are a sample"), float(np.median(lengths))
        # Flags that began before an earlier run ended were no warning of this one.
        fresh = self.opens | ~np.r_[False, self.flagged[:-1]] | (after_event & ~labels)
        since = np.maximum.accumulate(place * fresh)
        ends, alerts = ends[alerts < len(place)], alerts[alerts < len(place)]
        warnings = self.clock[ends] - self.clock[since[alerts]]
        return self._mean(warnings, ends, warnings.max(initial=0)), float(np.median(lengths))

    def _mean(self, values: Floats, at: Codes, longest: float) -> Estimate:
        """Average one time for each of the rows `at`. An unseen one may be 0, or `longest`."""
        cases = self.rows.take(at)
        if not (count := float(cases.weigh(1).sum())):
            return Estimate.undefined("no alerts")
        totals, sizes = cases.by_unit(values), cases.by_unit(1)
        unseen = totals.sum() / count * sizes.max(), longest * sizes.max()
        total = clustered_total(totals, sizes, self.level, unseen)
        return mapped(total, lambda time: max(time, 0.0) / count)


def _first(group: Codes, among: Flags) -> NDArray[np.intp]:
    """Find each group's first row `among` some, or give the number of rows if it has none."""
    first, at = np.full(group.max() + 1, len(group)), np.flatnonzero(among)
    np.minimum.at(first, group[at], at)
    return first
