"""What a fitted model relies on, and whether the table was large enough for it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from baserate.evidence.outcome_table import OutcomeTable, rows_by_outcome
from baserate.evidence.validation.adequacy import Adequacy, adequacy
from baserate.explain.effects import Effect, partial_dependence
from baserate.explain.equation import Equation, logistic_equation
from baserate.metrics.evaluation import Evaluation
from baserate.models.candidates import Recipe
from baserate.models.inference.predictor import PlainPredictor
from baserate.models.learning_curve import LearningCurve, learning_curve
from baserate.models.training_data import TrainingData
from baserate.options.data import Run
from baserate.workflow.training.validation import Validation

_EFFECTS, _COLUMNS_BY_FOLD, _SWAPS_BY_FOLD, _FOLDS_FOR_CURVE = 4, 8, 100, 3
_POOL = 20_000
_RIDGES = {Recipe("logistic"): 1.0, Recipe("logistic", ("firth",)): 0.0}


@dataclass(frozen=True)
class Inspection:
    """Each result is computed when a report first asks for it."""

    validation: Validation
    predictor: PlainPredictor
    recipe: Recipe
    run: Run

    @cached_property
    def _data(self) -> TrainingData:
        return self.validation.prepared.data

    @cached_property
    def importance(self) -> dict[str, float]:
        return self.predictor.importance(self._data.X, self._data.weights)

    @property
    def _reads_text(self) -> bool:
        return any(column.text is not None for column in self.predictor.features.columns)

    def _leading(self, most: int) -> list[str]:
        return [name for name, share in self.importance.items() if share > 0][:most]

    @cached_property
    def importance_by_fold(self) -> list[dict[str, float]]:
        """How each fold's model divides the leading columns' share among them."""
        if len(leading := self._leading(_COLUMNS_BY_FOLD)) < 2:
            return []
        data = self._data.take(np.random.default_rng(0).permutation(len(self._data))[:_POOL])
        total = sum(self.importance[name] for name in leading)
        found = [
            predictor.importance(data.X, data.weights, columns=leading, rows=_SWAPS_BY_FOLD)
            for predictor in self.validation.predictors
        ]
        return [{name: total * one[name] for name in leading} for one in found if any(one.values())]

    @cached_property
    def effects(self) -> list[Effect]:
        data, typical = self._data, self.validation.prepared.sample.typical
        return partial_dependence(
            self.predictor, data.X, data.weights, typical, self._leading(_EFFECTS)
        )

    @cached_property
    def rows_by_outcome(self) -> OutcomeTable:
        sample, columns = self.validation.prepared.sample, self.predictor.features.columns
        leading = sorted(columns, key=lambda column: -self.importance[column.name])
        return rows_by_outcome(sample.rows, sample.y, leading, sample.sampling_weight)

    @cached_property
    def equation(self) -> Equation | None:
        """Other remedies change the rows or the loss, so the usual intervals would not hold."""
        if self.recipe not in _RIDGES or self._reads_text or self.predictor.exposure:
            return None
        frequency = self.validation.headline.frequency
        return logistic_equation(
            self.predictor, self._data, _RIDGES[self.recipe], frequency.value if frequency else 1.0
        )

    @cached_property
    def adequacy(self) -> Adequacy:
        """A category has a parameter for each level but one. Its last code is for unseen ones."""
        data, counts = self._data, self.predictor.features.level_counts
        labels = Evaluation(data.y, data.y, sample_weight=data.weights, groups=data.groups)
        parameters = int(np.maximum(counts - 2, 1).sum())
        return adequacy(self.validation.headline.ranking, labels.effective_positives, parameters)

    @property
    def curve_has_trees(self) -> bool:
        return self.recipe.learner != "logistic"

    @cached_property
    def learning_curve(self) -> LearningCurve | None:
        """The stand-in learns no text, which is where more events would help most."""
        if self._reads_text or not self._leading(1):
            return None
        features, run = self.predictor.features, self.run
        data = replace(self._data, X=features.encode(self._data.X, run.jobs))
        folds = [trial.fold for trial in self.validation.trials][-_FOLDS_FOR_CURVE:]
        return learning_curve(
            data,
            features.level_counts,
            folds,
            trees=self.curve_has_trees,
            seed=run.seed,
            jobs=run.jobs,
        )
