"""All that `fit` and `evaluate` measure about held-out scores for a table's rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.formatting import percent
from baserate.decisions import Calibration, Rule, choose_rule
from baserate.decisions.entity_evaluation import EntityEvaluation, evaluate_entities
from baserate.decisions.optimism import Figures, _widened
from baserate.decisions.pacing import Pacing, PacingCost, learn_pacing
from baserate.decisions.rule_evaluation import (
    RuleEvaluation,
    RuleOutcome,
    can_evaluate_rule,
    case_rule,
    evaluate_rule,
)
from baserate.errors import InputError
from baserate.evidence.review.weighting import ReviewWeighted, review_weighted
from baserate.evidence.slicing.groups import GroupFigures, group_figures
from baserate.evidence.slicing.slices import Slices, slices
from baserate.evidence.validation.design import Sampling
from baserate.metrics.evaluation import Evaluation
from baserate.metrics.row_costs import RowCosts, take
from baserate.models.unlabelled import correction
from baserate.options.commands import MeasurementOptions
from baserate.stats import Estimate, special
from baserate.tables import Rows, role
from baserate.tables.engines.operations import with_local
from baserate.workflow.label_frequency import label_frequency
from baserate.workflow.subsampling.uniform import SAMPLING_WEIGHT, Sample

_FLAG = role.PREFIX + "flag"


@dataclass(frozen=True)
class Measurement:
    """`scores` belong to the rows of `sample` at `tested`. Each figure is computed on demand.

    `cross_validated` says that they are our own out-of-fold probabilities of a label.
    `rule_scores` are the same on the scale of the model that the rule will be used with, as
    its inner folds show it. On new rows that model's log-odds are only `rule_spread` as spread out.
    """

    sample: Sample
    tested: NDArray[np.intp]
    scores: NDArray[np.float64]
    options: MeasurementOptions
    cross_validated: bool
    rule_scores: NDArray[np.float64] | None = None
    rule_spread: float = 1.0

    @cached_property
    def ranking(self) -> Evaluation:
        """With a label frequency, rows are weighted so that the figures are about the event."""
        if self.frequency is None:
            return self._of_labels
        share, labelled = self.frequency.value, self.sample.y[self.tested]
        hidden = correction.hidden_probabilities(self._label_chances, share)
        weights = self._of_labels.scored.weigh(np.where(labelled, 1 / share, 1 - hidden))
        return self._evaluate(self.as_event_scores(self.scores), weights)

    def as_event_scores(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn our probabilities of a label into those of the event. Others' scores stay."""
        if self.frequency is None or not self.cross_validated:
            return scores
        return correction.event_probabilities(scores, self.frequency.value)

    def subset(self, rows: NDArray[np.bool_]) -> Self:
        """Measure only some of the tested rows."""
        scores, rule_scores = self.scores[rows], take(self.rule_scores, rows)
        return replace(self, tested=self.tested[rows], scores=scores, rule_scores=rule_scores)

    @cached_property
    def _for_rule(self) -> Evaluation:
        if self.rule_scores is None:
            return self.ranking
        return self.ranking.rescored(self.as_event_scores(self.rule_scores))

    @cached_property
    def _of_labels(self) -> Evaluation:
        return self._evaluate(self.scores, take(self.sample.weights, self.tested))

    def _evaluate(self, scores: Any, weights: Any) -> Evaluation:
        sample, tested = self.sample, self.tested
        found = Evaluation(
            sample.y[tested],
            scores,
            sample_weight=weights,
            groups=take(sample.layout.units, tested),
            amounts=take(sample.amounts, tested),
            out_of_fold=self.cross_validated,
        )
        return self.for_table(found)

    def for_table(self, ranking: Evaluation, score: int = 0) -> Evaluation:
        """Where negatives were sampled, have the figures count the rows of the table."""
        if (reduction := self.sample.reduction) is None:
            return ranking
        counts = reduction.counts[score] if self._has_exact_areas else None
        return ranking.standing_for(take(self.sample.sampling_weight, self.tested), counts)

    @property
    def _has_exact_areas(self) -> bool:
        reduction = self.sample.reduction
        return bool(reduction and reduction.counts) and self.options.label_frequency is None

    @property
    def costs(self) -> RowCosts | None:
        return take(self.sample.costs, self.tested)

    @property
    def times(self) -> NDArray[Any] | None:
        """The times that a capacity and a warning are counted in, which may be entities' ages."""
        named = self.sample.column(role.TIME)
        return take(self.sample.times if named is None else named, self.tested)

    @cached_property
    def entities(self) -> NDArray[np.uint32] | None:
        """A number for the entity that the user named. Dependence can join several in a group."""
        if not self.sample.role_table.has(role.ENTITY):
            return None
        return self.sample.rows[role.ENTITY].gather(self.tested).rank("dense").to_numpy()

    @cached_property
    def rule_evaluation(self) -> RuleEvaluation | None:
        sample = self.sample
        if not can_evaluate_rule(self.ranking, sample.objective):
            return None
        return evaluate_rule(
            self._for_rule,
            sample.objective,
            self.costs,
            self.times,
            calibrated=self.cross_validated,
            seed=self.options.seed,
            cases=sample.size,
            entities=self.entities,
        )

    @cached_property
    def rule(self) -> Rule:
        """With too few positives to test a rule, one is still chosen, and the report says so."""
        if self.outcome is not None:
            return self.outcome.rule
        rows = self._for_rule.scored
        return choose_rule(
            rows.labels,
            rows.scores,
            self.sample.objective,
            calibrated=self.cross_validated,
            table=self.costs,
            times=self.times,
            sample_weight=rows.weights,
            groups=self.entities,
            strict=False,
        )

    @cached_property
    def by_entity(self) -> EntityEvaluation | None:
        """What the rule achieves for a team that reviews entities, and not rows."""
        return evaluate_entities(
            self.ranking, self.rule_evaluation, self.entities, self.times, self.costs
        )

    @cached_property
    def case_rule(self) -> Rule:
        """The rule with any capacity turned into a threshold, for a row that is judged alone."""
        return case_rule(
            self.rule,
            self._for_rule,
            self.costs,
            self.times,
            cases=self.sample.size,
            entities=self.entities,
        )

    @cached_property
    def pacing(self) -> tuple[Pacing | None, PacingCost | None]:
        """How a capacity is held for rows that come one at a time, and what that costs."""
        if self.rule.objective.capacity is None:
            return None, None
        rows = self._for_rule.scored
        return learn_pacing(self.rule, self.case_rule, rows, self.costs, self.times, self.entities)

    @cached_property
    def outcome(self) -> RuleOutcome | None:
        """The rule's figures, with intervals that span from no loss of spread to twice as much."""
        if self.rule_evaluation is None:
            return None
        outcome = self.rule_evaluation.outcome
        if self.rule_spread == 1 or outcome.rule.objective.capacity is not None:
            return outcome
        rows = self._for_rule.scored
        flags = outcome.rule.apply(
            _flattened(rows.scores, self.rule_spread**2, rows.weights), self.costs
        )
        point, cost = _spanning(outcome.point, self.ranking.operating_point(flags)), outcome.cost
        if cost is not None:
            cost = _spanning(cost, self.ranking.cost(flags, self.costs))
        return replace(outcome, point=point, cost=cost)

    @cached_property
    def _label_chances(self) -> NDArray[np.float64]:
        if self.cross_validated:
            return self.scores
        rows = self._of_labels.scored
        return Calibration.of_rows(rows).apply(rows.scores)

    @cached_property
    def frequency(self) -> Estimate | None:
        """The share of events that get a label, if the user says that some do not."""
        chosen, rows = self.options.label_frequency, self._of_labels.scored
        if chosen is None:
            return None
        review = review_weighted(self.sample.states.rows) if chosen == "audit" else None
        found = label_frequency(
            chosen,
            rows.labels,
            self.scores,
            groups=rows.units,
            review=review,
            seed=self.options.seed,
        )
        if not found.value > self._of_labels.prevalence.value:
            raise InputError(
                f"A label frequency of {percent(found.value)} would make every row an event, as "
                f"{percent(self._of_labels.prevalence.value)} have a label. Pass a higher share."
            )
        return found

    @cached_property
    def corrected(self) -> correction.Corrected | None:
        if self.frequency is None:
            return None
        sample, judged = self.sample, self.rule_evaluation
        units = sample.layout.units
        labels = Evaluation(sample.y, sample.y, sample_weight=sample.weights, groups=units)
        if judged is None:
            return correction.correct_figures(self.frequency, labels.prevalence, None, None)
        point = self._of_labels.operating_point(judged.flags)
        rates = point.precision, point.recall
        return correction.correct_figures(self.frequency, labels.prevalence, *rates)

    def likely_positives(self, most: int = 1_000) -> pl.DataFrame:
        """The tested rows without a label that are most likely to be events."""
        if self.frequency is None:
            raise InputError("Finding unlabelled events needs a label_frequency. Pass one.")
        labelled, share = self.sample.y[self.tested], self.frequency.value
        rows, chances = correction.likely_positives(labelled, self._label_chances, share, most)
        found = self.sample.rows[self.tested[rows]]
        keys = {"id": found[role.ID]} if role.ID in found.columns else {}
        return pl.DataFrame({"row": found[role.ROW] + 1, **keys, "probability": chances})

    @cached_property
    def _flagged_rows(self) -> Rows:
        """Every row of the table, with the rule's flag where the rule was tested."""
        return with_local(self.sample.states.rows, self._flags, role.ROW, "left")

    @cached_property
    def _flags(self) -> pl.DataFrame:
        judged = self.rule_evaluation
        rows = self.tested if judged else self.tested[:0]
        flags = judged.flags if judged else np.zeros(0, bool)
        keys = self.sample.rows.select(
            pl.selectors.by_name(role.ROW, SAMPLING_WEIGHT, require_all=False)
        )
        return keys[rows].with_columns(pl.Series(_FLAG, flags, pl.Boolean))

    @cached_property
    def slices(self) -> Slices | None:
        sample = self.sample
        if not (sample.role_table.by or self.options.critical):
            return None
        rows, weight = self._flagged_rows, sample.case_weight
        if weight is not None:
            rows = rows.with_columns(weight.alias(role.WEIGHT))
        scored: Any = {
            "flag": self.rule_evaluation and _FLAG,
            "sampling_weight": sample.reduction and SAMPLING_WEIGHT,
        }
        return slices(rows, sample.role_table.by, self.options, **scored)

    @cached_property
    def groups(self) -> list[GroupFigures] | None:
        """Ranking, calibration and the rule's rates in each `--by` group."""
        if self.slices is None:
            return None
        sample, flags = self.sample, self.rule_evaluation.flags if self.rule_evaluation else None
        tested = sample.rows[role.ROW].gather(self.tested)
        return group_figures(self.slices, sample.states.rows, tested, self.ranking, flags)

    @cached_property
    def review(self) -> ReviewWeighted | None:
        """Where negatives were sampled, only the model's figures have to rest on the sample."""
        sample = self.sample
        if not {role.REVIEWED, role.REVIEW_PROBABILITY} & {*sample.rows.columns}:
            return None
        if sample.reviewed_only or self.rule_evaluation is None:
            return review_weighted(sample.states.rows)
        rows = sample.rows.join(self._flags[role.ROW, _FLAG], role.ROW, maintain_order="left")
        if sample.reduction is None:
            return review_weighted(rows, flag=_FLAG)
        given = pl.col(role.WEIGHT) if sample.role_table.has(role.WEIGHT) else 1
        rows = rows.with_columns((pl.col(SAMPLING_WEIGHT) * given).alias(role.WEIGHT))
        whole, model = review_weighted(sample.states.rows), review_weighted(rows, flag=_FLAG)
        if whole is None or model is None:
            return whole
        figures = ("recall", "precision", "recall_bounds")
        return replace(whole, **{name: getattr(model, name) for name in figures})

    @property
    def sampling(self) -> Sampling | None:
        """What was drawn from a large table."""
        sample, reduction = self.sample, self.sample.reduction
        if reduction is None or sample.sampling_weight is None:
            return None
        return Sampling(
            positives=sample.positives,
            negatives=sample.negatives,
            negatives_drawn=reduction.drawn,
            negatives_certain=reduction.certain,
            largest_weight=float(sample.sampling_weight.max()),
            exact_areas=self._has_exact_areas,
        )


def _flattened(
    chances: NDArray[np.float64], spread: float, weights: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """Draw the log-odds together, and keep the mean probability."""
    rate = float(np.average(chances, weights=weights))
    log_odds = spread * special.logit(chances.clip(1e-12, 1 - 1e-12))
    for _ in range(4):
        mean = np.average(special.expit(log_odds), weights=weights)
        log_odds += special.logit(rate) - special.logit(mean)
    return special.expit(log_odds)


def _spanning(own: Figures, other: Figures) -> Figures:
    return replace(own, **_widened(vars(own), [vars(other)]))
