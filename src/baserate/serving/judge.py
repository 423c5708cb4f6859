"""What a model says of one typed row, before any capacity."""

import math
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from baserate.errors import InputError
from baserate.explain.reasons import Explainer
from baserate.metrics.inputs import LARGEST_SIZE
from baserate.metrics.row_costs import expected_saving
from baserate.models.inference.row_program import RowProgram
from baserate.serving.values import FieldError, Values
from baserate.tables.names import match_names

if TYPE_CHECKING:
    from baserate.workflow.pipeline import FittedPipeline


class Judge:
    """Assess and explain rows that have their history. Every kernel is loaded when it is made."""

    def __init__(self, model: "FittedPipeline", reasons: int) -> None:
        predictor = model.predictor.for_rows(sys.maxsize)
        self._encode, self._program = predictor.features.encode_row, RowProgram(predictor)
        self._rule = model.pacing.rule if model.pacing else model.rule
        self._frequency, self._reasons = model.label_frequency, reasons
        self._exposure = predictor.exposure and predictor.exposure.name
        self._explainer = Explainer(
            predictor, model.history and model.history.plan, self._frequency
        )
        self.gives_reasons = bool(reasons and predictor.reference)
        costs, named = (
            self._rule.objective.costs,
            match_names(self._rule.objective.columns, model.columns),
        )
        if costs:  # The options may spell a column in another letter case than the table does.
            costs = replace(
                costs, **{k: named.get(v, v) for k, v in vars(costs).items() if k in _COSTS}
            )
        self._costs = costs
        self.example: Values = dict.fromkeys(predictor.features.names)
        self.example |= dict.fromkeys(predictor.features.positions("text"), "some words")
        self.example |= dict.fromkeys(filter(None, [self._exposure, *named.values()]), 1.0)
        self.assess(self.example)
        self.reasons(self.example)

    def assess(self, values: Values) -> tuple[float, bool, float | None]:
        """Give the probability, whether the row passes the rule, and the expected saving."""
        chance, costs = self._probability(values), self._costs
        if costs is None:
            return chance, self._rule.passes(chance), None
        saving = expected_saving(
            chance,
            _cost(costs.miss, values, may_be_negative=True),
            _cost(costs.false_alarm, values),
            _cost(costs.review, values),
        )
        return chance, self._rule.passes(chance, saving + self._rule.bonus * chance), saving

    def _probability(self, values: Values) -> float:
        row = self._encode(values)
        try:
            chance = self._program(row) / self._frequency
        except InputError as error:
            raise FieldError(str(error), self._exposure) from None
        return chance if chance < 1 else 1.0

    def gives(self, values: Values, probability: float) -> bool:
        try:
            return self._probability(values) == probability
        except FieldError:
            return False

    def reasons(self, values: Values) -> list[str]:
        return self._explainer.row_reasons(values, self._reasons) if self.gives_reasons else []


_COSTS = "miss", "false_alarm", "review"


def _cost(cost: float | str | None, values: Values, may_be_negative: bool = False) -> float:
    if not isinstance(cost, str):
        return cost or 0.0
    value = values[cost]
    if (
        isinstance(value, float | int)
        and -math.inf < value <= LARGEST_SIZE
        and (may_be_negative or value >= 0)
    ):
        return value if value > 0 else 0.0
    raise FieldError(
        f"{cost!r} is a cost, so it must be a number from 0 to {LARGEST_SIZE:g}.", cost
    )
