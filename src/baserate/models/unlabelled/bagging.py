"""Mordelet and Vert (2014), A bagging SVM to learn from positive and unlabeled examples."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from baserate._utils.docstrings import documented
from baserate._utils.threads import map_threads
from baserate._utils.validation import Floats, check_whole
from baserate.models.glossary import GLOSSARY, ONE_THREAD
from baserate.models.splitters import EntitySplit, PositiveSplit
from baserate.models.training_data import take_rows
from baserate.models.unlabelled.base import Marks, UnlabelledClassifier, positive_scores

_HELD_OUT_ONE_IN = 5


@documented(GLOSSARY, ONE_THREAD)
@dataclass(eq=False, repr=False)
class PUBaggingClassifier(UnlabelledClassifier):
    """Learn from positive and unlabelled rows by bagging (Mordelet and Vert 2014).

    Each learner is fitted on the positives and a small draw of unlabelled rows, which holds few
    hidden positives, and different ones each time. Each also sits out a fifth of the rows, so that
    every row has a held-out score to calibrate on.

    Parameters:
        estimator: Any classifier. By default, a decision tree with 5 rows or more in a leaf.
        n_estimators: The number of learners, 5 or more.
        max_samples: Unlabelled rows in each draw. By default, as many as there are labelled.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(2_000, 3, rate=0.2, auc=0.9999)
        >>> labelled = y * (np.arange(2_000) % 2)
        >>> model = PUBaggingClassifier(n_estimators=10, label_frequency=0.5).fit(X, labelled)
        >>> round(float(model.predict_proba(X)[:, 1].mean()), 1)
        0.2
    """

    estimator: Any = None
    _: KW_ONLY
    n_estimators: int = 50
    max_samples: int | None = None
    label_frequency: Any = "top-bin"
    positive: Any = None
    random_state: Any = 0
    n_jobs: int | None = None

    def _default_estimator(self) -> Any:
        return DecisionTreeClassifier(min_samples_leaf=5, max_features="sqrt")

    def _fit_scorer(self, X: Any, labelled: Marks, groups: Any, seed: int) -> Floats:
        check_whole(self.n_estimators, "n_estimators", _HELD_OUT_ONE_IN)
        if self.max_samples is not None:
            check_whole(self.max_samples, "max_samples")
        kind = PositiveSplit if groups is None else EntitySplit
        folds = kind(_HELD_OUT_ONE_IN, random_state=seed).folds(labelled, groups)
        sums, votes = np.zeros((2, len(labelled)))

        def fit_fold(number: int) -> list[Any]:
            fold, members = folds[number], []
            positives, others = (fold.train[labelled[fold.train] == side] for side in (True, False))
            held_out = take_rows(X, fold.test)
            for member in range(number, self.n_estimators, len(folds)):
                rng = np.random.default_rng([seed, member])
                drawn = rng.choice(others, self.max_samples or len(positives))
                rows = np.concatenate([positives, drawn])
                learner = self._learner(int(rng.integers(2**31)))
                members.append(learner.fit(take_rows(X, rows), labelled[rows]))
                sums[fold.test] += positive_scores(learner, held_out)
                votes[fold.test] += 1
            return members

        self._by_fold = map_threads(fit_fold, range(len(folds)), self.n_jobs or 1)
        self.estimators_ = [member for members in self._by_fold for member in members]
        return sums / votes

    def _scores(self, X: Any) -> list[Floats]:
        return [
            np.mean([positive_scores(member, X) for member in members], axis=0)
            for members in self._by_fold
        ]
