"""Elkan and Noto (2008), Learning classifiers from only positive and unlabeled data."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from baserate._utils.docstrings import documented
from baserate._utils.threads import map_threads
from baserate._utils.validation import Floats
from baserate.errors import InputError
from baserate.models.glossary import GLOSSARY, ONE_THREAD
from baserate.models.splitters import EntitySplit, PositiveSplit
from baserate.models.training_data import TrainingData, take_rows
from baserate.models.unlabelled.base import Marks, UnlabelledClassifier, positive_scores
from baserate.models.unlabelled.correction import as_weighted_rows
from baserate.models.wrapping import fit_clone


@documented(GLOSSARY, ONE_THREAD)
@dataclass(eq=False, repr=False)
class ElkanNotoClassifier(UnlabelledClassifier):
    """Learn from positive and unlabelled rows by rescaling (Elkan and Noto 2008).

    The probability of the event is the calibrated chance of a label, over the label frequency.

    Parameters:
        estimator: Any classifier. By default, logistic regression on standardised columns.
        cv: The number of folds for held-out scores. Their models' probabilities are averaged.

    Attributes:
        label_frequency_: An `Estimate`. From "top-bin" it is a lower bound.
        corrected_: The prevalence and the number of hidden positives in the training rows.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(4_000, 3, rate=0.2, auc=0.9999)
        >>> labelled = y * (np.arange(4_000) % 2)
        >>> round(ElkanNotoClassifier().fit(X, labelled).label_frequency_.value, 1)
        0.5
    """

    estimator: Any = None
    _: KW_ONLY
    label_frequency: Any = "top-bin"
    cv: int = 5
    positive: Any = None
    random_state: Any = 0
    n_jobs: int | None = None

    def _default_estimator(self) -> Any:
        return make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))

    def _fit_scorer(self, X: Any, labelled: Marks, groups: Any, seed: int) -> Floats:
        splitter = (PositiveSplit if groups is None else EntitySplit)(self.cv, random_state=seed)
        folds, scores = splitter.folds(labelled, groups), np.empty(len(labelled))

        def fit_fold(fold: Any) -> Any:
            learner = self._learner(seed).fit(take_rows(X, fold.train), labelled[fold.train])
            scores[fold.test] = positive_scores(learner, take_rows(X, fold.test))
            return learner

        self.estimators_ = map_threads(fit_fold, folds, self.n_jobs or 1)
        return scores

    def _scores(self, X: Any) -> list[Floats]:
        return [positive_scores(learner, X) for learner in self.estimators_]


@documented(GLOSSARY, ONE_THREAD)
class WeightedElkanNotoClassifier(ElkanNotoClassifier):
    """Learn from positive and unlabelled rows by reweighting (Elkan and Noto 2008).

    The estimator is refitted with each unlabelled row as part positive and part negative.

    Parameters:
        estimator: A classifier that takes `sample_weight` and gives probabilities. By default,
            logistic regression on standardised columns.
        cv: The number of folds for held-out scores.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(2_000, 3, rate=0.2, auc=0.9999)
        >>> labelled = y * (np.arange(2_000) % 2)
        >>> model = WeightedElkanNotoClassifier(label_frequency=0.5).fit(X, labelled)
        >>> round(float(model.predict_proba(X)[:, 1].mean()), 1)
        0.2
    """

    def _fit_scorer(self, X: Any, labelled: Marks, groups: Any, seed: int) -> Floats:
        learner = self._learner(seed)
        last = learner[-1] if isinstance(learner, Pipeline) else learner
        if not (has_fit_parameter(last, "sample_weight") and hasattr(last, "predict_proba")):
            raise InputError(
                f"{type(last).__name__} must take sample_weight and have predict_proba. "
                "Choose another estimator, or use ElkanNotoClassifier."
            )
        return super()._fit_scorer(X, labelled, groups, seed)

    def _refit(self, X: Any, seed: int) -> None:
        frequency = self.label_frequency_.value
        rows, y, weights = as_weighted_rows(self.labelled_, self.label_chances_, frequency)
        if y.all():
            rows, y, weights = np.append(rows, 0), np.append(y, False), np.append(weights, 1e-9)
        data = TrainingData(take_rows(X, rows), y, weights)
        self.estimator_ = fit_clone(self._learner(seed), data)

    def _event_probabilities(self, X: Any) -> Floats:
        return positive_scores(self.estimator_, X)
