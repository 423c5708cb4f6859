"""What a model says of one typed row, before any capacity."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from baserate.errors import InputError
from baserate.features.encoding import Matrix
from baserate.features.row_encoding import RowEncoder
from baserate.metrics.inputs import LARGEST_SIZE
from baserate.metrics.row_costs import expected_saving
from baserate.models.inference.row_program import RowProgram
from baserate.serving.values import FieldError, Values
from baserate.tables.kinds import BOOLEAN, NUMBER
from baserate.tables.names import match_names

if TYPE_CHECKING:
    from baserate.workflow.scoring.pipeline import FittedPipeline

_NUMBERS = float, int


class Judge:
    """Assess and explain a row's values and history. Every kernel is loaded when it is made."""

    def __init__(self, model: "FittedPipeline", reasons: int) -> None:
        predictor = RowProgram.of(model.predictor)
        features, kinds = predictor.features, model.schema.kinds
        self._past = model.history.plan.names if model.history else []
        numbers = [name for name, kind in kinds.items() if kind.get("type") in (NUMBER, BOOLEAN)]
        self._encode = RowEncoder(features, numbers, self._past).encode
        self._program, self._frequency = predictor.probability, model.label_frequency
        self._exposure = predictor.exposure.name if predictor.exposure else None
        self._rule = model.pacing.rule if model.pacing else model.rule
        self._explainer, self._reasons = replace(model.explainer, predictor=predictor), reasons
        self.gives_reasons = bool(reasons and predictor.reference)
        # The options may spell a column in another letter case than the table does.
        costs = self._rule.objective.costs
        named = match_names(self._rule.objective.columns, model.columns)
        stated = [costs.miss, costs.false_alarm, costs.review] if costs else []
        self._costs = [named[cost] if isinstance(cost, str) else cost or 0.0 for cost in stated]
        self.example: Values = dict.fromkeys(model.columns)
        self.example |= dict.fromkeys(features.positions("text"), "some words")
        self.example |= dict.fromkeys(filter(None, [self._exposure, *named.values()]), 1.0)
        history = np.zeros((len(self._past), 1), np.float32)
        self.assess(self.example, history)
        self.reasons(self.example, history)

    def assess(self, values: Values, history: Matrix) -> tuple[float, bool, float | None]:
        """Give the probability, whether the row passes the rule, and the expected saving."""
        row, rule = self._encode(values, history), self._rule
        try:
            chance = self._program(row) / self._frequency
        except InputError as error:
            raise FieldError(str(error), self._exposure) from None
        chance = 1.0 if chance > 1 else chance
        if not self._costs:
            return chance, rule.passes(chance), None
        miss, alarm, review = self._costs
        saving = expected_saving(
            chance,
            _cost(miss, values, may_be_negative=True) if isinstance(miss, str) else miss,
            _cost(alarm, values) if isinstance(alarm, str) else alarm,
            _cost(review, values) if isinstance(review, str) else review,
        )
        return chance, rule.passes(chance, saving + rule.bonus * chance), saving

    def gives(self, values: Values, history: Matrix, probability: float) -> bool:
        try:
            return self.assess(values, history)[0] == probability
        except FieldError:
            return False

    def reasons(self, values: Values, history: Matrix) -> list[str]:
        if not self.gives_reasons:
            return []
        past = dict(zip(self._past, history.ravel().tolist(), strict=True))
        return self._explainer.row_reasons(values | past, self._reasons)


def _cost(cost: str, values: Values, may_be_negative: bool = False) -> float:
    value = values[cost]
    if (
        isinstance(value, _NUMBERS)
        and -math.inf < value <= LARGEST_SIZE
        and (may_be_negative or value >= 0)
    ):
        return value if value > 0 else 0.0
    raise FieldError(
        f"{cost!r} is a cost, so it must be a number from 0 to {LARGEST_SIZE:g}.", cost
    )
