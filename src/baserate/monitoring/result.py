"""Everything that monitoring finds, as plain results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from baserate.monitoring.aggregates import Aggregates
from baserate.monitoring.alarms import Alarm, alarms, input_changes
from baserate.monitoring.causes import CANNOT_TELL, MARGIN, NOT_SHOWN, SHOWN, CauseAnalysis
from baserate.monitoring.drift import Drift, TrackedShare
from baserate.monitoring.performance.outcomes import TrainedModel
from baserate.monitoring.performance.verdict import Performance, judge_performance
from baserate.monitoring.sequential_test import e_value
from baserate.monitoring.summaries import Summaries, summarise
from baserate.stats import Estimate
from baserate.tables import role

USUAL_LAG, SMALL, UNCONFIRMED = "usual lag", "small", "unconfirmed"
NOTABLE_BURST = 1.3


@dataclass(frozen=True)
class Cause:
    """One cause of the change in the number of positives.

    Attributes:
        verdict: "shown", "not shown" or "cannot tell".
        size: The positives that it added, with a 95% interval.
        factor: What it multiplied their count by. Backfill has none.
        direction: 1 if it raised the count and -1 if it lowered it.
        slice: The slice in which it sits, if one stands out.
        e_value: The evidence for it.
        needs: The data that would settle a "cannot tell".
        despite: Why it is not shown, if its interval leaves out zero.
    """

    verdict: str
    size: Estimate
    factor: Estimate | None
    direction: int | None
    slice: str | None
    e_value: float | None
    needs: str | None
    despite: str | None


@dataclass(frozen=True)
class BatchArrival:
    first: date | float
    last: date | float
    positives: int


@dataclass(frozen=True, eq=False)
class MonitoringResult:
    """`observed` positives have come in since the date, where the earlier pace gives `expected`.

    `smallest_rise` is the least factor on the rate that these data could have shown. `pace` is
    what a new pace of labels does to the count. `outcome_columns` moved, and raise no alarm.
    `season` is the cycle, "year" or "week", within which the event's rate was compared.
    """

    since: datetime | float
    as_of: date | float
    observed: float
    expected: Estimate
    change: Estimate
    breakdown: dict[str, Cause]
    alarms: list[Alarm]
    performance: Performance | None
    season: str | None
    smallest_rise: float
    incidence_from: str | None
    review_ratio: Estimate | None
    batches: list[BatchArrival]
    pace: float | None
    by: tuple[str, ...]
    watched: list[str]
    outcome_columns: list[str]
    burst: float
    by_entity: bool
    dated_labels: bool
    per_exposure: bool
    summaries: Summaries

    @property
    def causes(self) -> list[str]:
        return [name for name, cause in self.breakdown.items() if cause.verdict == SHOWN]

    @property
    def unnamed_bursts(self) -> bool:
        """Whether the positives come in bursts that no entity column accounts for."""
        return not self.by_entity and self.burst > NOTABLE_BURST


def analyse(
    aggregates: Aggregates,
    watched: Sequence[TrackedShare],
    training: TrainedModel,
    follows_outcome: Callable[[Drift], bool],
    period: str | None,
    seed: int,
) -> MonitoringResult:
    found, changes = CauseAnalysis(aggregates, seed), input_changes(aggregates, watched)
    excused = [change for change in changes if follows_outcome(change)]
    changes = [change for change in changes if change not in excused]
    performance = judge_performance(found, training, changes)
    sizes, burst = found.breakdown, found.within_cells.dispersion
    batches = [
        BatchArrival(
            aggregates.moment(one.first), aggregates.moment(one.last), int(one.members.sum())
        )
        for one in sorted(found.batches, key=lambda one: one.first)
    ]
    return MonitoringResult(
        since=aggregates.since,
        as_of=aggregates.moment(aggregates.today),
        observed=sizes.observed,
        expected=sizes.expected,
        change=sizes.change,
        breakdown={name: _cause(found, name) for name in found.findings},
        alarms=alarms(found, performance, changes),
        performance=performance,
        season=found.plain.season.cycle,
        smallest_rise=found.smallest_rise,
        incidence_from=sizes.basis,
        review_ratio=found.policy.ratio if found.policy else None,
        batches=batches,
        pace=found.pace.factor(found.new_pace) if found.pace and found.new_pace else None,
        by=aggregates.strata.columns,
        watched=list(dict.fromkeys(one.column for one in watched if one.column)),
        outcome_columns=list(dict.fromkeys(str(change.column) for change in excused)),
        burst=burst,
        by_entity=role.ENTITY in aggregates.has,
        dated_labels=role.KNOWN_AT in aggregates.has,
        per_exposure=role.EXPOSURE in aggregates.has,
        summaries=summarise(aggregates, found.curve, burst, period, seed),
    )


def _cause(found: CauseAnalysis, name: str) -> Cause:
    finding, sizes = found.findings[name], found.breakdown
    size, factor = sizes.sizes[name], sizes.factors.get(name)
    # Such a cause counts as nothing in the sum, and an interval would claim to know that.
    unmeasured = finding.verdict == CANNOT_TELL and name != "incidence" and abs(size.value) < 1e-6
    if unmeasured or found.aggregates.lacks_open_with_roles:
        size, factor = Estimate.undefined("not measured"), None
    evidence = None if finding.log_evidence is None else e_value(finding.log_evidence)
    despite = _despite(name, size, factor) if finding.verdict == NOT_SHOWN else None
    verdict, way, where = finding.verdict, finding.direction, finding.slice
    return Cause(verdict, size, factor, way, where, evidence, finding.needs, despite)


def _despite(name: str, size: Estimate, factor: Estimate | None) -> str | None:
    if not (size.low > 0.5 or size.high < -0.5):
        return None
    if factor is None:
        return USUAL_LAG
    return SMALL if name != "incidence" and 1 / MARGIN < factor.value < MARGIN else UNCONFIRMED
