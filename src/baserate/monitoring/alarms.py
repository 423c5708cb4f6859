"""What should stop a scheduled check. The causes that only explain a change do not."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from baserate.monitoring.causes import SHOWN, CauseAnalysis
from baserate.monitoring.drift import TrackedShare, drifts, size_factor
from baserate.monitoring.sequential_test import UP, e_value


@dataclass(frozen=True)
class Alarm:
    """`kind` is incidence, arrivals, alert_rate, scores, unit, size, missing or *_levels.

    For all but the first two, `before` and `after` are the shares of rows that `measure` describes.
    `start` is given where the change shows best from a later time than the date.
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


def alarms(analysis: CauseAnalysis, watched: Sequence[TrackedShare]) -> list[Alarm]:
    aggregates, found = analysis.aggregates, []

    def moment(tick: int | None) -> date | float | None:
        return aggregates.moment(tick) if tick is not None and tick > aggregates.start else None

    shown = analysis.incidence.verdict == SHOWN
    # What may be the start of a rise must not wait until the pace of labels is known.
    if shown or analysis.unexplained_arrivals:
        signal = analysis.signal
        rising = signal.direction == UP
        found.append(
            Alarm(
                "incidence" if shown else "arrivals",
                e_value(signal.log_evidence),
                rising,
                moment(signal.start),
                signal.slice,
            )
        )
    for drift in drifts(watched, aggregates.start, aggregates.today):
        factor = size_factor(aggregates, drift) if drift.kind == "size" else None
        alarm = Alarm(
            kind="unit" if factor else drift.kind,
            e_value=e_value(drift.log_evidence),
            rising=drift.after > drift.before,
            start=moment(drift.start),
            column=drift.column,
            measure=drift.measure,
            before=drift.before,
            after=drift.after,
            factor=factor,
        )
        found.append(alarm)
    return found
