"""What a rule does for whole entities, which is how its flags are reviewed."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from baserate.decisions.capacity import Capacity
from baserate.decisions.rule_evaluation import RuleEvaluation
from baserate.metrics.entities import EntityOutcomes, EntityReviews, entity_outcomes
from baserate.metrics.evaluation import Evaluation
from baserate.metrics.inputs import as_times, as_units, calendar_periods
from baserate.metrics.row_costs import RowCosts
from baserate.stats.estimate import Estimate

_USUAL_REVIEWS = np.array([1, 5, 10, 25, 50, 100, 250, 500, 1_000])
_SHORTEST_RUN = 3


@dataclass(frozen=True)
class EntityEvaluation:
    """`precision_at` maps a number of entities reviewed `per` period to their precision."""

    entities_caught: int
    events_caught: int
    outcomes: EntityOutcomes
    precision_at: dict[int, Estimate]
    per: str

    @property
    def events_are_countdowns(self) -> bool:
        """Whether events are runs of rows with no money, as a machine's cycles before it fails."""
        return self.outcomes.money_lost is None and self.outcomes.run_length >= _SHORTEST_RUN


def evaluate_entities(
    ranking: Evaluation,
    evaluated: RuleEvaluation | None,
    entities: ArrayLike | None,
    times: ArrayLike | None,
    costs: RowCosts | None,
) -> EntityEvaluation | None:
    """Measure a rule by entity, or give None if there is no rule or no entity has two rows."""
    rows = ranking.scored
    codes = as_units(entities, len(rows))
    if evaluated is None or codes is None or np.bincount(codes).max() < 2:
        return None
    money, flags = ranking.amounts, evaluated.flags
    if money is None and costs is not None and np.ndim(costs.miss):
        money = costs.miss
    outcomes = entity_outcomes(
        rows.labels,
        flags,
        codes,
        times=times,
        amounts=money,
        sample_weight=rows.weights,
        groups=rows.units,
        level=ranking.level,
    )
    capacity, precision = evaluated.outcome.rule.objective.capacity, {}
    per = capacity.per if capacity and capacity.needs_times else "day"
    if times is not None and outcomes.dated:
        periods = calendar_periods(as_times(times, len(rows)), per)
        reviews = EntityReviews(replace(rows, scores=evaluated.priority), codes, periods)
        precision = {k: reviews.precision(k, ranking.level) for k in _sizes(reviews, capacity)}
    caught = flags & rows.labels
    return EntityEvaluation(
        len(np.unique(codes[caught])), int(caught.sum()), outcomes, precision, per
    )


def _sizes(reviews: EntityReviews, capacity: Capacity | None) -> list[int]:
    """Choose round numbers of reviews near the affected entities of a period, and the capacity."""
    present, affected = (
        reviews.weight[among].sum() / len(reviews.periods) for among in (slice(None), reviews.hit)
    )
    sizes = _USUAL_REVIEWS[min(max(5 * affected, 5), present / 2) >= _USUAL_REVIEWS][-3:].tolist()
    if capacity and capacity.entities and capacity.needs_times and not capacity.percent:
        sizes.append(int(capacity.limit))
    return sorted(set(sizes))
