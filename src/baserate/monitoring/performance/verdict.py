"""Weigh the measures together, and say what would mend a model that has got worse."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from baserate.evidence.score_columns import SCORE
from baserate.monitoring.causes import CANNOT_TELL, NOT_SHOWN, SHOWN, CauseAnalysis
from baserate.monitoring.drift import Drift
from baserate.monitoring.performance import rates
from baserate.monitoring.performance.outcomes import (
    NAMED_FROM,
    BeforeAndAfter,
    Outcomes,
    TrainedModel,
)
from baserate.monitoring.performance.shares import ShareTest
from baserate.monitoring.sequential_test import ALPHA_OF_PERFORMANCE, e_value, log_mean
from baserate.stats import Estimate

STAKES = {
    "recall": 0.4, "money_recall": 0.05, "precision": 0.1, "saving": 0.05, "ranking": 0.3,
    "calibration": 0.1,
}  # fmt: skip
# The share of its lead over chance that a ranking may lose, and still be worth recalibrating.
RANKING_SLACK = 0.05
FEWEST_POSITIVES = 20
MEND_INPUTS, RECALIBRATE, RETRAIN = "mend the inputs", "recalibrate", "retrain"
BROKEN_FEEDS = ("unit", "constant", "zeros", "flipped", "recoded", "missing")


@dataclass(frozen=True)
class MonitoredMeasure:
    """One measure of a model, allowing for the labels that are still to come.

    Attributes:
        before: In the baseline, without the rows that the model was trained on.
        after: Since the date, or since `start`.
        promised: In the model's own report.
        worse: Whether it has got worse beyond noise.
        e_value: The evidence for that, or None where it could not be tested.
        slice: The slice that the figures are for, if the fall is confined to one.
        start: A later time from which the fall shows best.
    """

    before: Estimate
    after: Estimate
    promised: Estimate | None
    worse: bool
    e_value: float | None
    slice: str | None
    start: date | float | None

    @property
    def suspect(self) -> bool:
        """Whether it looks worse, on evidence that is short of an alarm."""
        return not self.worse and (self.e_value or 0) >= math.exp(NAMED_FROM)


@dataclass(frozen=True)
class Performance:
    """Whether a model has got worse.

    Attributes:
        verdict: "shown", "not shown" or "cannot tell".
        measures: Those that the table allows, of recall, money_recall, precision, saving (in
            each 1,000 rows), ranking (ROC AUC) and calibration (observed over expected).
        remedy: If it is worse: "mend the inputs", "recalibrate", "retrain" or "cannot tell".
        moved_inputs: The input columns that raised an alarm.
        positives: The labelled positives since the date that it was judged on.
        trained_until: The last day among these rows that the model was trained on.
    """

    verdict: str
    measures: dict[str, MonitoredMeasure]
    remedy: str | None
    moved_inputs: list[str]
    positives: int
    trained_until: date | float | None


def judge_performance(
    analysis: CauseAnalysis, training: TrainedModel, moved: Sequence[Drift]
) -> Performance | None:
    """None where the table has neither scores nor flags. `moved` are the changes in the inputs."""
    aggregates = analysis.aggregates
    if not aggregates.scored:
        return None
    outcomes = Outcomes(analysis, training)
    found = {} if aggregates.lacks_open_with_roles else _comparisons(outcomes)
    logs = {name: one.log_evidence for name, one in found.items() if one.log_evidence is not None}
    worse: list[str] = []
    if logs:
        stakes = np.array([STAKES[name] for name in logs])
        evidence = log_mean(np.array([*logs.values()]), stakes / stakes.sum())
        if evidence >= math.log(1 / ALPHA_OF_PERFORMANCE):
            worse = [name for name, own in logs.items() if own >= NAMED_FROM]
        elif analysis.incidence.verdict == SHOWN and logs.get("calibration", 0) >= NAMED_FROM:
            worse = ["calibration"]  # An alarm stands already, so this adds no false one.
    measures = {
        name: MonitoredMeasure(
            one.before,
            one.after,
            one.promised,
            name in worse,
            None if one.log_evidence is None else e_value(one.log_evidence),
            one.slice,
            None if one.start is None else aggregates.moment(one.start),
        )
        for name, one in found.items()
    }
    positives = int((outcomes.readings[0].keep & aggregates.events.after).sum())
    tested = positives >= FEWEST_POSITIVES and bool(logs.keys() & {"recall", "ranking"})
    # Evidence that is short of an alarm is no clean bill either.
    tested = tested and max(logs.values()) < NAMED_FROM
    return Performance(
        verdict=SHOWN if worse else NOT_SHOWN if tested else CANNOT_TELL,
        measures=measures,
        remedy=_remedy(measures, moved) if worse else None,
        moved_inputs=list(dict.fromkeys(one.column for one in moved if one.column)),
        positives=positives,
        trained_until=aggregates.moment(training.last_tick) if training.last_tick >= 0 else None,
    )


def _comparisons(outcomes: Outcomes) -> dict[str, BeforeAndAfter]:
    aggregates, promised = outcomes.analysis.aggregates, outcomes.training.promised
    events, found = aggregates.events, {}
    if "alerts" in aggregates.sums:
        caught = events.flagged.astype(float)
        found["recall"] = ShareTest(
            outcomes, caught, events.weight, promised.get("recall")
        ).compare()
        found["precision"] = rates.compare_precision(outcomes)
    if "fees" in aggregates.sums:
        if len(np.unique(events.stake)) > 1:
            money = ShareTest(
                outcomes, caught, events.weight * events.stake, promised.get("money_recall")
            )
            found["money_recall"] = money.compare()
        found["saving"] = rates.compare_saving(outcomes)
    if SCORE in aggregates.has:
        place, scored = (
            np.nan_to_num(events.percentile),
            events.weight * ~np.isnan(events.percentile),
        )
        ranking = ShareTest(outcomes, place, scored, promised.get("roc_auc"), 0.5, graded=True)
        found["ranking"] = ranking.compare()
    if "expected" in aggregates.sums and (calibration := rates.compare_calibration(outcomes)):
        found["calibration"] = calibration
    return found


def _remedy(measures: dict[str, MonitoredMeasure], moved: Sequence[Drift]) -> str:
    """New probabilities and a new cutoff are enough only while the order of the rows is sound."""
    if any(one.kind in BROKEN_FEEDS for one in moved):
        return MEND_INPUTS
    worse = {name: one for name, one in measures.items() if one.worse}
    fewer_flags = any(one.kind == "alert_rate" and one.after < one.before for one in moved)
    if "ranking" in worse or (worse.keys() & {"recall", "money_recall"} and not fewer_flags):
        return RETRAIN
    if any(one.slice for one in worse.values()):
        return RETRAIN  # One calibration serves every slice.
    if (ranking := measures.get("ranking")) is None:
        return CANNOT_TELL
    usual = ranking.before if ranking.before.defined else ranking.promised or ranking.before
    slack = RANKING_SLACK * (usual.value - 0.5)
    if ranking.after.high < usual.value - slack:
        return RETRAIN
    intact = ranking.after.value >= usual.value - 2 * slack
    return RECALIBRATE if intact and ranking.after.low >= usual.value - 4 * slack else CANNOT_TELL
