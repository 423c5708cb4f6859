"""The balanced ensembles as imbalanced-learn's scripts expect them.

They train exactly as those of `baserate.models` do. Here `predict_proba` gives the shares of the
balanced vote, there is a `decision_function`, and the members are scikit-learn estimators.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.metrics import accuracy_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from baserate._utils.docstrings import documented
from baserate._utils.estimators import unfitted_copy
from baserate.imblearn._members import Converter
from baserate.imblearn.pipeline import Pipeline
from baserate.models.ensembles import bagging, boosting
from baserate.models.ensembles.base import BalancedEnsemble, IndependentEnsemble
from baserate.models.remedies.resampled import ResampledClassifier
from baserate.models.training_data import TrainingData
from baserate.models.wrapping import take_columns
from baserate.sampling import Origin, RandomUnderSampler, RowPlan

__all__ = [
    "BalancedBaggingClassifier",
    "BalancedRandomForestClassifier",
    "EasyEnsembleClassifier",
    "RUSBoostClassifier",
]

_GLOSSARY = {
    "calibration": """By default `predict_proba` gives the vote shares, which overstate a rare
        class. "held-out" or "prior" brings them to the natural rate, as in `baserate.models`.""",
    "verbose": "Unused: nothing is printed.",
    "algorithm": "Unused: the boosting is always SAMME.",
    "X": "Rows with the columns of `fit`.",
    "y": "Their classes.",
}


def _texts(parent: type) -> dict[str, str]:
    """Read the descriptions of a parent's parameters."""
    return dict(re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", parent.__doc__ or "", re.MULTILINE))


def _margins(shares: np.ndarray) -> np.ndarray:
    """Scale vote shares as AdaBoost does. Of two classes, the second wins above 0."""
    margins = shares - (1 - shares) / (shares.shape[1] - 1)
    return margins[:, 1] - margins[:, 0] if shares.shape[1] == 2 else margins


class _VoteShares(BalancedEnsemble):
    replacement: bool

    @property
    def estimators_(self) -> list[Any]:
        """The members, as scikit-learn estimators."""
        return self._members

    @property
    def estimator_(self) -> Any:
        """What each member is before it is fitted."""
        return self._unfitted()

    @property
    def base_sampler_(self) -> Any:
        """A sampler with the settings of the draws."""
        check_is_fitted(self)
        strategy = self.sampling_strategy
        return RandomUnderSampler(sampling_strategy=strategy, replacement=self.replacement)

    @property
    def samplers_(self) -> list[Any]:
        """For each member, a sampler whose `sample_indices_` are the rows that it drew."""
        samplers = [self.base_sampler_ for _ in self._drawn]
        for sampler, rows in zip(samplers, self._drawn, strict=True):
            sampler.origin_ = Origin.of(RowPlan(rows), self._rows)
        return samplers

    @property
    def pipelines_(self) -> list[Pipeline]:
        """Each member behind its sampler."""
        return list(map(_pipeline, self.samplers_, self._members))

    @documented(_GLOSSARY)
    def decision_function(self, X: Any) -> np.ndarray:
        """Give each row's margin in the vote.

        Returns:
            For two classes, one number a row: above 0, the second class wins. Otherwise a column
            for each class.
        """
        return _margins(self.trained_proba(X))

    @property
    def _members(self) -> list[Any]:
        return Converter(self.classes_, self.n_features_in_, self._rescaling).members(self.vote_)

    @property
    def _drawn(self) -> Sequence[np.ndarray]:
        return self.estimators_samples_

    def _unfitted(self) -> Any:
        check_is_fitted(self)
        if (given := self._own_estimator()) is not None:
            return unfitted_copy(given)
        return DecisionTreeClassifier(**vars(self._tree_shape(self.n_features_in_)))

    def _settle(self, data: TrainingData) -> None:
        super()._settle(data)
        self._rows = len(data)


class _BagOfPipelines(_VoteShares, IndependentEnsemble):
    @property
    def estimators_(self) -> list[Any]:
        """Each member, as a pipeline of its "sampler" and its "classifier"."""
        return self.pipelines_

    @property
    def estimator_(self) -> Pipeline:
        """What each member is before it is fitted."""
        return _pipeline(self.base_sampler_, self._unfitted())

    @documented(_GLOSSARY)
    def decision_function(self, X: Any) -> np.ndarray:
        """Average the margins of `estimator`, if it has any, or else give the margin in the vote.

        Returns:
            For two classes, one number a row: above 0 favours the second class. Otherwise a column
            for each class.
        """
        if not hasattr(self.estimator, "decision_function"):
            return super().decision_function(X)
        check_is_fitted(self)
        X = self._read(X, reset=False)
        pairs = zip(self.estimators_, self.estimators_features_, strict=True)
        return np.mean([m[-1].decision_function(take_columns(X, used)) for m, used in pairs], 0)


def _pipeline(sampler: Any, member: Any) -> Pipeline:
    if isinstance(member, ResampledClassifier):  # Bagging was given a sampler.
        is_fitted = hasattr(member, "estimator_")
        sampler = member.sampler_ if is_fitted else member.sampler
        member = member.estimator_ if is_fitted else member.estimator
    return Pipeline([("sampler", sampler), ("classifier", member)])


@documented(_GLOSSARY, _texts(bagging.BalancedBaggingClassifier))
@dataclass(kw_only=True, eq=False, repr=False)
class BalancedBaggingClassifier(_BagOfPipelines, bagging.BalancedBaggingClassifier):
    """Bag any classifier on balanced bootstrap samples, and give the shares of their vote.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(500, 3, rate=0.1, auc=0.95, seed=0)
        >>> shares = BalancedBaggingClassifier(random_state=0).fit(X, y).predict_proba(X)
        >>> bool((shares[y == 1, 1] >= 0.5).mean() > 0.8)
        True
    """

    calibration: str | None = None
    verbose: int = 0

    @property
    def sampler_(self) -> Any:
        """The sampler that balances each sample, before it is fitted."""
        return self.estimator_[0]


@documented(_GLOSSARY, _texts(boosting.EasyEnsembleClassifier))
@dataclass(kw_only=True, eq=False, repr=False)
class EasyEnsembleClassifier(_BagOfPipelines, boosting.EasyEnsembleClassifier):
    """Boost a model on each of several balanced draws, and give the shares of their vote.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(500, 3, rate=0.1, auc=0.95, seed=0)
        >>> shares = EasyEnsembleClassifier(2, random_state=0).fit(X, y).predict_proba(X)
        >>> bool((shares[y == 1, 1] >= 0.5).mean() > 0.8)
        True
    """

    calibration: str | None = None
    verbose: int = 0

    def _unfitted(self) -> Any:
        return AdaBoostClassifier() if self.estimator is None else super()._unfitted()


@documented(_GLOSSARY, _texts(bagging.BalancedRandomForestClassifier))
@dataclass(kw_only=True, eq=False, repr=False)
class BalancedRandomForestClassifier(
    _VoteShares, bagging.BalancedRandomForestClassifier, RandomForestClassifier
):
    """Grow a forest on balanced draws, and give the shares of its vote.

    It is a scikit-learn `RandomForestClassifier`, so `shap.TreeExplainer` and `plot_tree` take it.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(500, 3, rate=0.1, auc=0.95, seed=0)
        >>> shares = BalancedRandomForestClassifier(20, random_state=0).fit(X, y).predict_proba(X)
        >>> bool((shares[y == 1, 1] >= 0.5).mean() > 0.8)
        True
    """

    calibration: str | None = None
    verbose: int = 0

    estimator = DecisionTreeClassifier()  # scikit-learn's forest reads its tags from this

    @property
    def n_outputs_(self) -> int:
        """The number of targets, which is one."""
        check_is_fitted(self)
        return 1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = False
        return tags


@documented(_GLOSSARY, _texts(boosting.RUSBoostClassifier))
@dataclass(kw_only=True, eq=False, repr=False)
class RUSBoostClassifier(_VoteShares, boosting.RUSBoostClassifier):
    """Boost on a fresh balanced draw in each round, and give the shares of the vote.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(500, 3, rate=0.1, auc=0.95, seed=0)
        >>> shares = RUSBoostClassifier(n_estimators=10, random_state=0).fit(X, y).predict_proba(X)
        >>> bool((shares[y == 1, 1] >= 0.5).mean() > 0.8)
        True
    """

    calibration: str | None = None
    algorithm: str = "deprecated"

    @property
    def estimator_weights_(self) -> np.ndarray:
        """Each member's weight, as AdaBoost gives it."""
        return self._rounds.says

    @documented(_GLOSSARY)
    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Take the vote after each round.

        Returns:
            The vote shares of the first member, then of the first two, and so on.
        """
        check_is_fitted(self)
        X, votes, total = self._read(X, reset=False), 0.0, 0.0
        for member, say in zip(self.vote_.members, self._rounds.says, strict=True):
            votes, total = votes + say * member.predict_proba(X), total + say
            yield np.round(votes / total, 12)

    @documented(_GLOSSARY)
    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Give the margins after each round.

        Returns:
            What `decision_function` would give, for each round.
        """
        return map(_margins, self.staged_predict_proba(X))

    @documented(_GLOSSARY)
    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Predict the classes after each round.

        Returns:
            What `predict` would give, for each round.
        """
        return (self.classes_[shares.argmax(axis=1)] for shares in self.staged_predict_proba(X))

    @documented(_GLOSSARY)
    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Measure the accuracy after each round.

        Returns:
            What `score` would give, for each round.
        """
        stages = self.staged_predict(X)
        return (accuracy_score(y, labels, sample_weight=sample_weight) for labels in stages)

    @property
    def _drawn(self) -> Sequence[np.ndarray]:
        return self._rounds.samples
