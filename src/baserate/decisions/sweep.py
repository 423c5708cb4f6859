"""What each candidate threshold would catch and cost."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from baserate._utils.validation import Floats
from baserate.decisions.objective import Objective
from baserate.metrics.counts import find_cells
from baserate.metrics.inputs import Codes, Flags, sum_by
from baserate.metrics.scored import ScoredRows
from baserate.stats.shares import ShareSums


@dataclass(frozen=True)
class Sweep:
    """`rows.scores` are priorities, `thresholds` descend, and `room` is the share within capacity.

    A capacity keeps the same rows whatever the threshold, so it is applied once, beforehand.
    """

    rows: ScoredRows
    room: Floats | float
    thresholds: Floats

    @cached_property
    def _steps(self) -> Codes:
        """The first threshold that flags each row; one past the last if none does."""
        return find_cells(self.thresholds, self.rows.scores) // 2

    def _running(self, steps: Codes, values: Floats) -> Floats:
        return np.cumsum(sum_by(steps, values, len(self.thresholds) + 1))[:-1]

    def flagged_sum(self, values: Any) -> Floats:
        """At each threshold, the weighted sum of the values of the flagged rows."""
        return self._running(self._steps, self.rows.weigh(values * self.room))

    def _flagged_among(self, members: Flags) -> Floats:
        if self.rows.weights is not None or np.ndim(self.room):
            return self.flagged_sum(members)
        ordered = np.sort(self.rows.scores[members])
        return len(ordered) - np.searchsorted(ordered, self.thresholds).astype(np.float64)

    @cached_property
    def caught(self) -> Floats:
        return self._flagged_among(self.rows.labels)

    @cached_property
    def false_alarms(self) -> Floats:
        return self._flagged_among(~self.rows.labels)

    def rate(self, name: str) -> Floats:
        """Recall, specificity or precision, which counts as 0 when nothing is flagged."""
        positives, negatives = self.rows.class_totals
        if name == "recall":
            return self.caught / positives
        if name == "specificity":
            return 1 - self.false_alarms / negatives
        return self.caught / np.maximum(self.caught + self.false_alarms, 1e-300)

    def lower_limit(self, name: str) -> Floats:
        """The lower 95% limit of `rate`, as `Evaluation` would report it at each threshold."""
        rows, events = self.rows, self.rows.labels
        hits, false_alarms = events * self.room, ~events * self.room
        if name == "recall":
            caught, _ = self._sums(events, hits, 0, events)
            return caught.lower_limit(unseen_miss=rows.positive_sizes.usual)
        wrong, largest = self._sums(~events, false_alarms, 0, ~events)
        unseen = rows.unseen_false_alarm(largest)
        if name == "specificity":
            return 1 - wrong.upper_limit(unseen_hit=unseen)
        return self._sums(hits + false_alarms, hits, self.room, 0)[0].lower_limit(
            unseen_miss=unseen
        )

    def _sums(self, used: Any, part: Any, whole: Any, fixed_whole: Any) -> tuple[ShareSums, Floats]:
        """At each threshold, the sums over units and the largest part of any unit.

        A row adds `part` and `whole` once it is flagged, and `fixed_whole` from the start.
        """
        rows, at = self.rows, np.flatnonzero(used)
        if rows.units is not None:
            at = at[np.argsort(rows.units[at] * (len(self.thresholds) + 1) + self._steps[at])]
        units, steps = at if rows.units is None else rows.units[at], self._steps[at]
        part, whole, fixed = (
            rows.weigh(part)[at],
            rows.weigh(whole)[at],
            rows.by_unit(fixed_whole),
        )
        first = np.maximum.accumulate(np.arange(len(at)) * (np.diff(units, prepend=-1) > 0))
        part_before, whole_before = (_sum_before(added, first) for added in (part, whole))
        whole_before += fixed[units]
        growth = (
            part,
            whole,
            part * (2 * part_before + part),
            part * whole_before + whole * (part_before + part),
            whole * (2 * whole_before + whole),
        )
        largest = np.zeros(len(self.thresholds) + 1)
        np.maximum.at(largest, steps, part_before + part)
        starts = 0, fixed.sum(), 0, 0, np.square(fixed).sum()
        running = (self._running(steps, added) for added in growth)
        sums = ShareSums(*(start + added for start, added in zip(starts, running, strict=True)))
        return sums, np.maximum.accumulate(largest)[:-1]

    def merit(self, objective: Objective) -> Floats:
        """How well each threshold serves the goal; higher is better. Costs must be numbers."""
        if objective.costs is not None and objective.goal == "cost":
            gain, loss = objective.costs.resolve().saving(np.array([1.0, 0.0]))
            return gain * self.caught + loss * self.false_alarms
        recall, specificity = self.rate("recall"), self.rate("specificity")
        if objective.goal == "f-beta":
            weighted_events = (objective.beta or 1) ** 2 * self.rows.class_totals[0]
            return self.caught / (weighted_events + self.caught + self.false_alarms)
        if objective.goal == "youden":
            return recall + specificity
        if objective.goal == "top-left":
            return -np.hypot(1 - recall, 1 - specificity)
        if objective.goal == "recall":
            return recall
        # Of thresholds with the same false alarms, the last catches the most.
        return np.where(np.diff(self.false_alarms, append=np.inf) > 0, specificity, specificity - 2)


def _sum_before(values: Floats, first: Codes) -> Floats:
    """The sum of the earlier values in the same run, where `first` is the run's start."""
    before = np.cumsum(values) - values
    return before - before[first]
