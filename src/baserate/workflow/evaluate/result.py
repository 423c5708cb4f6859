"""The result of `evaluate`."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from baserate._utils.formatting import plural
from baserate.decisions import Objective
from baserate.decisions.entity_evaluation import evaluate_entities
from baserate.decisions.rule_comparison import RuleComparison, compare_rules
from baserate.decisions.rule_evaluation import (
    RuleEvaluation,
    RuleOutcome,
    can_evaluate_rule,
    evaluate_rule,
)
from baserate.errors import InputError
from baserate.evidence.validation.backtest import Periods, by_period
from baserate.evidence.validation.verdict import Findings
from baserate.metrics.comparison import ScoreComparison, compare_evaluations
from baserate.metrics.evaluation import Evaluation
from baserate.metrics.net_benefit import analyse_decisions
from baserate.metrics.row_costs import RowCosts
from baserate.options.commands import ArrayOptions
from baserate.report.blocks import Section
from baserate.report.document import Report, Reported
from baserate.report.sections import performance
from baserate.report.sections.backtest import backtest_section
from baserate.report.sections.decision_curve import decision_curve_section
from baserate.report.sections.entities import entities_section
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
    def outcome(self) -> RuleOutcome | None:
        """The rule, and its figures corrected for optimism. None if there are too few positives."""
        evaluated = self._evaluated_rule(0)
        return evaluated.outcome if evaluated else None

    @cached_property
    def rules(self) -> RuleComparison | None:
        """With a second model: each one's rule, and the paired difference in saving."""
        if not (
            self._second
            and (first := self._evaluated_rule(0))
            and (second := self._evaluated_rule(1))
        ):
            return None
        return compare_rules(
            self.ranking, self._costs, (first, second), (self._flags(0), self._flags(1))
        )

    def disagreements(self) -> pl.DataFrame:
        """List the rows that only one of two models flags, with `flagged_by` naming it."""
        if self._second is None:
            raise InputError("There is only one model. Give a second to compare it with.")
        rows = self.ranking.scored
        first, second = (
            self._flags(n) if self.rules else np.zeros(len(rows), bool) for n in (0, 1)
        )
        listed = self._keys.with_columns(
            flagged_by=pl.Series(self._names).gather(second.astype(int)),
            positive=rows.labels.astype(np.int8),
            first_score=rows.scores,
            second_score=self._second.scored.scores,
        )
        if (costs := self._costs) is not None:
            listed = listed.with_columns(saving=costs.saving(1.0 * rows.labels))
        return listed.filter(first != second)

    @abstractmethod
    def _evaluated_rule(self, number: int) -> RuleEvaluation | None:
        """Choose and measure the rule of the first model (0) or of the second (1)."""

    @property
    @abstractmethod
    def _costs(self) -> RowCosts | None: ...

    @property
    @abstractmethod
    def _entities(self) -> ArrayLike | None: ...

    @property
    def _keys(self) -> pl.DataFrame:
        return pl.DataFrame({"row": np.arange(1, len(self.ranking.scored) + 1)})

    def _flags(self, number: int) -> NDArray[np.bool_]:
        """Apply a model's rule as it is, with no correction for optimism."""
        evaluated, ranking = self._evaluated_rule(number), (self.ranking, self._second)[number]
        assert evaluated and ranking
        rows, rule = ranking.scored, evaluated.outcome.rule
        given = {"times": self._times, "sample_weight": rows.weights, "entities": self._entities}
        return rule.apply(rows.scores, self._costs, **given).flag

    def _report(
        self,
        subtitle: str,
        labels: list[Section],
        closing: list[Section],
        figures: dict[str, Any],
        time: str | None = None,
    ) -> Report:
        ranking, outcome, compared = self.ranking, self.outcome, self.comparison
        periods, curve = self.periods, analyse_decisions(ranking)
        verdict = describe_verdict(Findings(ranking, outcome, periods=periods, pooled=True), time)
        sections = [
            *([paired_section(compared, self.rules, self._names)] if compared else []),
            *self._named([verdict_section(verdict, ranking, outcome)]),
            *labels,
            *self._named([backtest_section(periods, None, time)] if periods else []),
            *self._named([performance.operating_section(outcome)] if outcome else []),
            *self._named(
                [] if ranking.counts.lacking else [performance.curves_section(ranking, outcome)]
            ),
            *self._named([decision_curve_section(curve)] if curve else []),
            *closing,
        ]
        figures = {
            "verdict": verdict.headline,
            "model": self._names[0],
            **figures,
            **performance.performance_figures(ranking, outcome),
            "periods": periods,
            "decision_curve": curve,
            "comparison": compared and paired_figures(compared, self.rules, self._names),
        }
        judged = " and ".join(self._names[: 2 if compared else 1])
        return Report(f"Evaluation of {judged}", subtitle, sections, figures)

    def _named(self, sections: list[Section]) -> list[Section]:
        """Say whose figures these are, where there are two models."""
        if self._second is None:
            return sections
        return [replace(one, title=f"{one.title}: {self._names[0]}") for one in sections]


class EvaluatedArrays(Evaluated):
    def __init__(self, ranking: Evaluation, options: ArrayOptions) -> None:
        first = "the scores" if options.against is None else "the first model"
        super().__init__(ranking, options.against, (first, "the second model"), options.times)
        self._options, self._objective = options, Objective.from_options(options)
        self._rules: dict[int, RuleEvaluation] = {}

    @cached_property
    def _costs(self) -> RowCosts | None:
        amounts, costs = self._options.amounts, self._objective.costs
        return costs.resolve(None if amounts is None else {"amount": amounts}) if costs else None

    @property
    def _entities(self) -> ArrayLike | None:
        return self.ranking.scored.units

    def _evaluated_rule(self, number: int) -> RuleEvaluation | None:
        ranking, objective = (self.ranking, self._second)[number], self._objective
        if number not in self._rules and ranking and can_evaluate_rule(ranking, objective):
            self._rules[number] = evaluate_rule(
                ranking,
                objective,
                self._costs,
                self._times,
                calibrated=False,
                seed=self._options.seed,
            )
        return self._rules.get(number)

    @cached_property
    def report(self) -> Report:  # type: ignore[override]
        ranking = self.ranking
        sizes = f"{plural(ranking.rows, 'row')}, {plural(ranking.positives, 'positive')}"
        figures = {
            "rows": ranking.rows,
            "positives": ranking.positives,
            "positive": ranking.positive,
        }
        by_entity = evaluate_entities(
            ranking, self._evaluated_rule(0), self._entities, self._times, self._costs
        )
        closing = self._named([entities_section(by_entity, "groups")] if by_entity else [])
        subtitle = f"{sizes} (label {ranking.positive})"
        return self._report(subtitle, [], closing, figures | {"by_entity": by_entity}, "time")
