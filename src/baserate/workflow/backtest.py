"""`backtest`: how often to retrain, and on how much of the past, judged in cost."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from baserate._utils import progress
from baserate.decisions import Rule, choose_rule
from baserate.decisions.rule import Assessment
from baserate.errors import InputError
from baserate.evidence.provenance import Provenance, provenance
from baserate.metrics.evaluation import Evaluation
from baserate.metrics.row_costs import take
from baserate.models.candidates import build_candidate
from baserate.models.frame_classifier import FrameClassifier
from baserate.models.splitters import Fold
from baserate.monitoring.retraining import Habit, Length, Retraining, Schedule, compare_habits
from baserate.options.config import takes
from baserate.options.monitoring import BacktestOptions
from baserate.report.document import Report, Reported
from baserate.report.sections.retraining import retraining_report
from baserate.tables import role
from baserate.workflow.training.preparation import Prepared, prepare
from baserate.workflow.training.trials import Trial

FEWEST_OF_A_CLASS = 5


@dataclass(frozen=True, repr=False)
class Backtest(Reported):
    """What `backtest` found.

    Attributes:
        result: Every figure. The properties below are its main parts.
        name: What the table is called.
        notes: Remarks on the table, and on habits that could not be tried.
    """

    result: Retraining
    name: str
    notes: list[str]
    run: Provenance

    @property
    def recommended(self) -> Habit:
        """The habit with the fewest retrainings that is not clearly beaten."""
        return self.result.recommended

    @property
    def habits(self) -> list[Habit]:
        """Every habit that was tried, from the lowest cost up."""
        return self.result.habits

    @cached_property
    def report(self) -> Report:  # type: ignore[override]
        """The report, to print or to save as HTML or JSON."""
        return retraining_report(self.result, self.name, self.notes, self.run)


@takes(BacktestOptions)
def backtest(table: Any, options: BacktestOptions) -> Backtest:
    """Compare training windows and retraining intervals on the same later rows, in cost.

    Each model is trained as `fit` would, on the labels that were known at the time. `target`,
    `time` and `miss_cost` are required.

    Returns:
        The cost of each habit, the one that is recommended, and the report.

    Examples:
        >>> from baserate.datasets import card_transactions
        >>> cards = card_transactions(3_000, rate=0.05, fully_labelled=True).table
        >>> found = backtest(cards, "fraud", time="ts", entity="customer", miss_cost=50,
        ...                  learner="logistic", window="all", every=["90d", "never"])
        >>> print(found.recommended.every)
        None
    """
    if options.time is None or (options.miss_cost is None and options.costs is None):
        raise InputError(
            "A backtest compares costs over time. Pass --time, and --miss-cost with --review-cost "
            "or --false-alarm-cost."
        )
    prepared = prepare(table, options)
    sample, notes = prepared.sample, list[str]()
    if (cap := sample.objective.capacity) and not (cap.needs_times or cap.percent):
        raise InputError(
            "A backtest needs a capacity such as 50/day or 2%, and not one for a file."
        )
    times = sample.rows[role.TIME].to_numpy()
    schedule = Schedule.of(times, sample.y, options.window, options.every)
    tested = np.flatnonzero(times >= schedule.start)
    flags: dict[tuple[Length | None, Length | None], np.ndarray] = {}
    fits = len(schedule.windows) * len(schedule.cuts)
    with progress.task("Retraining", fits) as advance:
        for window in schedule.windows:
            models = _Models(prepared, options, schedule, window)
            if models.replay(tested, advance):
                flags |= {
                    (window, every): models.shares(every, tested) for every in schedule.intervals
                }
            else:
                notes.append(
                    f"A window of {schedule.named(window)} held too few positives to train on."
                )
    if not flags:
        raise InputError(
            f"The first half of the table has under {FEWEST_OF_A_CLASS} known positives to train "
            "on. Add earlier rows, or pass a longer --window."
        )
    weights, groups = take(sample.weights, tested), take(sample.groups, tested)
    rows = Evaluation(sample.y[tested], sample.y[tested], sample_weight=weights, groups=groups)
    result = compare_habits(rows, take(sample.costs, tested), times[tested], schedule, flags)
    return Backtest(
        result,
        sample.table.name,
        notes + sample.table.notes,
        provenance("backtest", table, sample.table, options),
    )


class _Models:
    """The models of one window. Each is trained once, for every interval that has its cut."""

    def __init__(
        self,
        prepared: Prepared,
        options: BacktestOptions,
        schedule: Schedule,
        window: Length | None,
    ) -> None:
        self._prepared, self._options, self._schedule, self._window = (
            prepared,
            options,
            schedule,
            window,
        )
        self._times = prepared.sample.rows[role.TIME].to_numpy()
        size = len(self._times)
        self._assessed = {
            every: Assessment(np.zeros(size), np.zeros(size, dtype=bool), None)
            for every in schedule.intervals
        }

    def replay(self, tested: np.ndarray, advance: progress.Advance) -> bool:
        """Go through the cuts. A model stays until it can be retrained. False if there is none."""
        prepared, schedule, latest = self._prepared, self._schedule, None
        for cut in schedule.cuts:
            latest = self._train(cut) or latest
            advance(1)
            if latest is None:
                return False
            learner, rule = latest
            serves = schedule.served_by(cut, self._times[tested])
            rows = tested[np.any(list(serves.values()), axis=0)]
            if not len(rows):
                continue
            scores = learner.predictor_.probabilities(prepared.X[rows], self._options.jobs)
            assessed = rule.assess(scores, take(prepared.sample.costs, rows))
            for every, own in serves.items():
                at = np.searchsorted(rows, tested[own])
                self._assessed[every].priority[tested[own]] = assessed.priority[at]
                self._assessed[every].eligible[tested[own]] = assessed.eligible[at]
        return True

    def shares(self, every: Length | None, tested: np.ndarray) -> np.ndarray:
        """Hold one habit's flags to the capacity, as a queue would, whichever model raised them."""
        sample, assessed = self._prepared.sample, self._assessed[every]
        own = Assessment(assessed.priority[tested], assessed.eligible[tested], None)
        weights, entities = take(sample.weights, tested), self._entities(tested)
        return Rule(sample.objective).cap(own, self._times[tested], weights, entities).share

    def _train(self, cut: datetime | float) -> tuple[FrameClassifier, Rule] | None:
        sample, options = self._prepared.sample, self._options
        earlier = np.flatnonzero(self._times < self._schedule.on_axis(cut))
        roles = sample.rows.select(pl.selectors.starts_with(role.PREFIX))
        usable, labels = sample.states.at_cut(roles[earlier], cut)
        train, labels = earlier[usable], labels[usable]
        if self._window is not None and len(train):
            # The window ends with the latest rows whose labels could be used.
            recent = self._times[train] > self._times[train].max() - self._schedule.on_axis(
                self._window
            )
            train, labels = train[recent], labels[recent]
        if min(labels.sum(), (~labels).sum()) < FEWEST_OF_A_CLASS:
            return None
        learner = build_candidate(
            options.learner, options.remedy, sample.objective, options.seed, options.jobs
        )
        trial = Trial(Fold(train, train[:0], cut), labels)
        self._prepared.train(learner.set_params(screen=False), trial)
        held_out = ~np.isnan(learner.out_of_fold_)
        rows = train[held_out]
        rule = choose_rule(
            labels[held_out],
            learner.out_of_fold_[held_out],
            sample.objective,
            calibrated=True,
            table=take(sample.costs, rows),
            times=self._times[rows],
            sample_weight=take(sample.weights, rows),
            groups=self._entities(rows),
            strict=False,
        )
        return learner, rule

    def _entities(self, rows: np.ndarray) -> np.ndarray | None:
        frame = self._prepared.sample.rows
        return (
            frame[role.ENTITY].gather(rows).rank("dense").to_numpy()
            if role.ENTITY in frame
            else None
        )
