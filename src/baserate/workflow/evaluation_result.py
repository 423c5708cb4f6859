"""The result of `evaluate`."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from baserate._utils.formatting import plural
from baserate.decisions import Objective
from baserate.decisions.rule_evaluation import RuleOutcome, can_evaluate_rule, evaluate_rule
from baserate.evidence.validation.backtest import Periods, by_period
from baserate.evidence.validation.verdict import Findings
from baserate.metrics.comparison import ScoreComparison, compare_evaluations
from baserate.metrics.evaluation import Evaluation
from baserate.options.commands import ArrayOptions
from baserate.report.blocks import Section
from baserate.report.document import Report, Reported
from baserate.report.sections import performance
from baserate.report.sections.backtest import backtest_section
from baserate.report.sections.paired import paired_figures, paired_section
from baserate.report.sections.verdict import describe_verdict, verdict_section
from baserate.stats import Estimate

_MOST_PERIODS, _POSITIVES_IN_A_PERIOD = 4, 10


class Evaluated(Reported, ABC):
    """Has every figure of `baserate.metrics.Evaluation`, which it holds as `ranking`."""

    def __init__(
        self, ranking: Evaluation, against: Any, names: tuple[str, str], times: Any
    ) -> None:
        self.ranking, self._times = ranking, times
        self._second = None if against is None else ranking.rescored(against)
        self._names = names

    @property
    def average_precision(self) -> Estimate:
        return self.ranking.average_precision

    @property
    def roc_auc(self) -> Estimate:
        return self.ranking.roc_auc

    def __getattr__(self, name: str) -> Any:
        # A property of ours that raised AttributeError must not be looked for in `ranking`.
        if name.startswith("_") or not hasattr(Evaluation, name) or name == "ranking":
            return object.__getattribute__(self, name)
        return getattr(self.ranking, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(n for n in dir(Evaluation) if n[0] != "_")})

    @cached_property
    def comparison(self) -> ScoreComparison | None:
        """The paired differences from the second model, if one was given."""
        return compare_evaluations(self.ranking, self._second) if self._second else None

    @cached_property
    def periods(self) -> Periods | None:
        """The figures for up to four periods with equally many positives, if rows have times."""
        if self._times is None:
            return None
        from baserate.features.folds import TimeAxis, time_cuts

        labels = self.ranking.scored.labels
        axis = TimeAxis.read(self._times, len(labels))
        count = min(_MOST_PERIODS, self.ranking.positives // _POSITIVES_IN_A_PERIOD)
        if count < 2 or not len(cuts := time_cuts(axis.ticks[labels], np.arange(1, count) / count)):
            return None
        times = axis.ticks.astype("M8[us]") if axis.dated else axis.ticks
        return by_period(self.ranking, times, np.searchsorted(cuts, axis.ticks, "right"))

    @property
    @abstractmethod
    def outcome(self) -> RuleOutcome | None:
        """The best rule, and its figures corrected for optimism. None if too few."""

    def _report(
        self,
        subtitle: str,
        labels: list[Section],
        closing: list[Section],
        figures: dict[str, Any],
        time: str | None = None,
    ) -> Report:
        ranking, outcome, compared = self.ranking, self.outcome, self.comparison
        periods = self.periods
        verdict = describe_verdict(Findings(ranking, outcome, periods=periods, pooled=True), time)
        sections = [
            *([paired_section(compared, self._names)] if compared else []),
            verdict_section(verdict, ranking, outcome),
            *labels,
            *([backtest_section(periods, None, time)] if periods else []),
            *([performance.operating_section(outcome)] if outcome else []),
            *([] if ranking.counts.lacking else [performance.curves_section(ranking, outcome)]),
            *closing,
        ]
        figures = {
            "verdict": verdict.headline,
            **figures,
            **performance.performance_figures(ranking, outcome),
            "periods": periods,
            "comparison": compared and paired_figures(compared, self._names),
        }
        judged = " and ".join(self._names[: 2 if compared else 1])
        return Report(f"Evaluation of {judged}", subtitle, sections, figures)


class EvaluatedArrays(Evaluated):
    def __init__(self, ranking: Evaluation, options: ArrayOptions) -> None:
        first = "the scores" if options.against is None else "the first model"
        super().__init__(ranking, options.against, (first, "the second model"), options.times)
        self._options, self._objective = options, Objective.from_options(options)

    @cached_property
    def outcome(self) -> RuleOutcome | None:
        options, objective = self._options, self._objective
        if not can_evaluate_rule(self.ranking, objective):
            return None
        columns = None if options.amounts is None else {"amount": options.amounts}
        costs = objective.costs.resolve(columns) if objective.costs else None
        settings: Any = {"calibrated": False, "seed": options.seed}
        return evaluate_rule(self.ranking, objective, costs, options.times, **settings).outcome

    @cached_property
    def report(self) -> Report:  # type: ignore[override]
        ranking = self.ranking
        sizes = f"{plural(ranking.rows, 'row')}, {plural(ranking.positives, 'positive')}"
        figures = {
            "rows": ranking.rows,
            "positives": ranking.positives,
            "positive": ranking.positive,
        }
        return self._report(f"{sizes} (label {ranking.positive})", [], [], figures, "time")
