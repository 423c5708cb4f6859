"""What should stop a scheduled check. The causes that only explain a change do not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from baserate.monitoring.aggregates import Aggregates
from baserate.monitoring.causes import SHOWN, CauseAnalysis
from baserate.monitoring.drift import Drift, TrackedShare, drifts
from baserate.monitoring.performance.verdict import Performance
from baserate.monitoring.sequential_test import UP, e_value
from baserate.monitoring.tracked_shares import size_factor, stuck_value

# A fault that explains the others in its column is reported alone.
_EXPLAINS = {
    "constant": ("zeros", "flipped", "size", "unit", "recoded", "new_levels", "lost_levels"),
    "unit": ("recoded",),
    "flipped": ("size", "unit", "lost_levels"),
}


@dataclass(frozen=True)
class Alarm:
    """One reason to look at the model or its data.

    Attributes:
        kind: What changed, such as "performance", "incidence" or "constant". The manual lists them.
        e_value: The evidence for it.
        rising: Whether the figure went up.
        start: A later time than the date, if the change shows best from then.
        slice: The slice in which it sits, if one stands out.
        column: The input that changed.
        measure: The measure of performance, or a description of the rows that were counted.
        before: That measure, or the share of those rows, in the baseline. For labels that
            stopped, the number that was expected.
        after: The same since the date, or since `start`.
        factor: For "unit", what the column was multiplied by.
    """

    kind: str
    e_value: float
    rising: bool
    start: date | float | None = None
    slice: str | None = None
    column: str | None = None
    measure: str | None = None
    before: float | None = None
    after: float | None = None
    factor: float | None = None


def input_changes(aggregates: Aggregates, tracked: Sequence[TrackedShare]) -> list[Drift]:
    """Find the changes that need no labels, each under its most telling name."""
    found = []
    for drift in drifts(tracked, aggregates):
        if drift.kind == "constant":
            drift = stuck_value(aggregates, drift)
        elif drift.kind == "size" and size_factor(aggregates, drift):
            drift = replace(drift, kind="unit")
        found.append(drift)
    told = {(kind, one.column) for one in found for kind in _EXPLAINS.get(one.kind, ())}
    return [one for one in found if (one.kind, one.column) not in told]


def alarms(
    analysis: CauseAnalysis, performance: Performance | None, changes: Sequence[Drift]
) -> list[Alarm]:
    aggregates = analysis.aggregates
    found = [*_of_performance(performance), *_of_labels(analysis)]
    for drift in changes:
        alarm = Alarm(
            kind=drift.kind,
            e_value=e_value(drift.log_evidence),
            rising=drift.after > drift.before,
            start=_later(aggregates, drift.start),
            column=drift.column,
            measure=drift.measure,
            before=drift.before,
            after=drift.after,
            factor=size_factor(aggregates, drift) if drift.kind == "unit" else None,
        )
        found.append(alarm)
    return found


def _of_performance(performance: Performance | None) -> list[Alarm]:
    found = []
    for name, one in performance.measures.items() if performance else ():
        if one.worse:
            # Where the baseline is short or was poor too, the fall is from the promise.
            standards = [each.value for each in (one.before, one.promised) if each and each.defined]
            before, after = max(standards, default=None), one.after.value
            rising = before is not None and after > before
            alarm = Alarm("performance", one.e_value or 0, rising, one.start, one.slice)
            found.append(replace(alarm, measure=name, before=before, after=after))
    return found


def _of_labels(analysis: CauseAnalysis) -> list[Alarm]:
    aggregates = analysis.aggregates
    if outage := analysis.outage:
        began, evidence = aggregates.moment(outage.start), e_value(outage.log_evidence)
        alarm = Alarm("arrivals", evidence, False, began, measure=outage.kind)
        stopped = [replace(alarm, before=outage.expected, after=0)]
    else:
        stopped = []
    shown, signal = analysis.incidence.verdict == SHOWN, analysis.signal
    # What may be the start of a rise must not wait until the pace of labels is known.
    if not (shown or (analysis.unexplained_arrivals and not stopped)):
        return stopped
    kind, start = "incidence" if shown else "arrivals", _later(aggregates, signal.start)
    rising = signal.direction == UP
    return [*stopped, Alarm(kind, e_value(signal.log_evidence), rising, start, signal.slice)]


def _later(aggregates: Aggregates, tick: int | None) -> date | float | None:
    return aggregates.moment(tick) if tick is not None and tick > aggregates.start else None
