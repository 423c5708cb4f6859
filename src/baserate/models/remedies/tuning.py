"""Search parameters for the rare class's sake, and report a score that the search never saw."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from baserate import metrics
from baserate._utils.docstrings import documented
from baserate._utils.estimators import unfitted_copy
from baserate.decisions import Objective, Rule, choose_rule
from baserate.errors import InputError
from baserate.models.glossary import GLOSSARY
from baserate.models.measures import Measure, over_folds, within
from baserate.models.remedies.base import RemedyClassifier, TwoClasses
from baserate.models.remedies.cutoffs import RANKING_METRICS, CutoffClassifier, cost_table
from baserate.models.remedies.resampled import ResampledClassifier
from baserate.models.training_data import TrainingData
from baserate.models.wrapping import checked_data, cv_folds, event_code, indexable

_INNER = "estimator__"


@dataclass(frozen=True)
class _Aim:
    """A ranking metric, or else the objective's own measure. It is a scikit-learn scorer."""

    ranking: str | None
    objective: Objective
    event: Any

    @property
    def sign(self) -> int:
        return 1 if self.ranking else Measure.of(self.objective).sign

    def figure(self, model: Any, X: Any, y: Any, weights: Any, rule: Rule | None) -> float:
        """With no `rule`, the figure at the best cutoff for these rows."""
        events = np.asarray(y) == self.event
        scores = model.predict_proba(X)[:, model.classes_.tolist().index(self.event)]
        if self.ranking:
            return getattr(metrics, self.ranking)(events, scores, sample_weight=weights)
        stated = self.objective.costs
        costs = None if stated is None else stated.resolve(cost_table(X, self.objective))
        rule = rule or choose_rule(
            events, scores, self.objective, table=costs, sample_weight=weights, strict=False
        )
        # Parameters that cannot reach a floor must not profit from having ignored it.
        flagged = rule.apply(scores, costs, sample_weight=weights).share * rule.floors_met
        weights = np.ones(len(events)) if weights is None else weights
        return Measure.of(self.objective)(events, flagged, weights, costs)

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self.sign * self.figure(model, X, y, sample_weight, None)


@documented(GLOSSARY)
@dataclass(eq=False, repr=False)
class TunedClassifier(TwoClasses, ClassifierMixin, BaseEstimator):
    """Search an estimator's parameters, then calibrate the best and give it a decision rule.

    To tune a sampler, pass a `ResampledClassifier` as the estimator.

    Parameters:
        parameters: The values to try, as for `GridSearchCV`.
        objective: "average_precision" or "roc_auc" (the rule then maximises F1), `Costs`, or an
            `Objective` such as `Objective(min_specificity=0.95)`.
        search_sampler: A sampler for the search's training rows only. The best parameters are
            refitted on untouched rows.
        n_iter: Try this many random candidates, as `RandomizedSearchCV` does. By default, all.
        cv: The folds of the search: a number or a splitter.
        outer_cv: The folds of the nested cross-validation that gives `score_`. None skips it.
        n_jobs: Processes for the search. By default one, and with -1 every core.

    Attributes:
        best_params_: The chosen parameters.
        best_estimator_: A `CutoffClassifier` around the estimator with those parameters.
        score_: The score on the outer folds, with its interval.
        search_: The fitted search. Its own best score is flattered by having been chosen.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(1000, 3, rate=0.1, auc=0.9, seed=0)
        >>> tuned = TunedClassifier(LogisticRegression(), {"C": [0.01, 1]}, outer_cv=3).fit(X, y)
        >>> bool(0.4 < tuned.score_.value < 0.8)
        True
    """

    estimator: Any = None
    parameters: Any = None
    objective: Any = "average_precision"
    _: KW_ONLY
    search_sampler: Any = None
    n_iter: int | None = None
    cv: Any = 3
    outer_cv: Any = 5
    positive: Any = None
    n_jobs: int | None = None
    random_state: Any = 0

    @documented(GLOSSARY)
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Search, and then repeat the search within each outer fold to score it.

        Returns:
            This estimator, fitted.
        """
        X = validate_data(self, indexable(X), skip_check_array=True)
        data = checked_data(X, y, sample_weight, groups, times)
        self.classes_, aim = data.classes, self._aim(data)
        self.search_, self.best_params_, self.best_estimator_ = self._tune(data, aim)
        if self.outer_cv is None:
            return self
        folds, figures = cv_folds(data, self.outer_cv, self.random_state), []
        for train, test in folds:
            model, rows = self._tune(data.take(train), aim)[2], data.take(test)
            figures.append(aim.figure(model, rows.X, rows.y, rows.weights, model.rule_))
        self.fold_scores_ = np.array(figures)
        ratio = np.mean([len(test) / len(train) for train, test in folds])
        score = over_folds(self.fold_scores_, float(ratio))
        self.score_ = within(score, min(score.value, 0), 1 if aim.sign > 0 else np.inf)
        return self

    @documented(GLOSSARY)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the calibrated probability of each class.

        Returns:
            A row for each row of X, and a column for each of `classes_`.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X)

    @documented(GLOSSARY)
    def predict(self, X: Any) -> np.ndarray:
        """Predict the positive class where the best estimator's rule flags the row.

        Returns:
            One of `classes_` for each row.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    def _estimator(self) -> Any:
        return LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator

    def _aim(self, data: TrainingData) -> _Aim:
        ranks = isinstance(self.objective, str) and self.objective in RANKING_METRICS
        objective = Objective.of(None if ranks else self.objective)
        if objective.capacity is not None and (
            not objective.capacity.percent or objective.needs_entities
        ):
            raise InputError(
                "A fold holds only part of the rows, so give the capacity as a share, such as 2%."
            )
        event = data.classes.tolist()[event_code(data, self.positive)]
        return _Aim(self.objective if ranks else None, objective, event)

    def _tune(self, data: TrainingData, aim: _Aim) -> tuple[Any, dict[str, Any], CutoffClassifier]:
        search = self._search(data, aim)
        extras = {"sample_weight": data.weights, "groups": data.groups, "times": data.times}
        with config_context(enable_metadata_routing=False):  # The wrapper takes them, unasked.
            search.fit(data.X, data.y, **{k: v for k, v in extras.items() if v is not None})
        best = {name.removeprefix(_INNER): value for name, value in search.best_params_.items()}
        model = CutoffClassifier(
            unfitted_copy(self._estimator()).set_params(**clone(best, safe=False)),
            aim.objective,
            positive=aim.event,
            cv=self.cv,
            random_state=self.random_state,
        )
        return search, best, model.fit(data.X, data.y, data.weights, data.groups, data.times)

    def _search(self, data: TrainingData, aim: _Aim) -> Any:
        estimator = unfitted_copy(self._estimator())
        recalibrates = isinstance(estimator, RemedyClassifier) and "calibration" in vars(estimator)
        if recalibrates and not aim.objective.columns:
            estimator.set_params(
                calibration=None
            )  # It keeps the ranking, so cannot move the score.
        samplers = [] if self.search_sampler is None else self.search_sampler
        searched = ResampledClassifier(samplers, estimator, calibration=None)
        grids = self.parameters if isinstance(self.parameters, list) else [self.parameters or {}]
        grids = [{_INNER + name: values for name, values in grid.items()} for grid in grids]
        folds = cv_folds(data, self.cv, self.random_state)
        shared = {"scoring": aim, "cv": folds, "refit": False, "n_jobs": self.n_jobs}
        if self.n_iter is None:
            return GridSearchCV(searched, grids, **shared)
        return RandomizedSearchCV(
            searched, grids, n_iter=self.n_iter, random_state=self.random_state, **shared
        )

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self._estimator()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags
