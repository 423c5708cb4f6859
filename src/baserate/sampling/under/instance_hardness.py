"""Keep the rows that a classifier finds easiest.

Smith, Martinez and Giraud-Carrier (2014), "An instance level analysis of data complexity".
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.estimators import unfitted_copy
from baserate._utils.threads import map_threads
from baserate._utils.validation import check_whole
from baserate.errors import InputError
from baserate.sampling import checks
from baserate.sampling.base import SamplingProblem, UnderSampler, parameters
from baserate.sampling.distance import DistanceSampler
from baserate.sampling.glossary import described
from baserate.sampling.plan import RowIndices, RowPlan
from baserate.sampling.under.near_miss import lowest

CELLS_WORTH_THREADS = 20_000
TREES = 100


def forest_shares(train: Any, codes: RowIndices, test: Any, seed: int) -> NDArray[np.float64]:
    """The probabilities of a `RandomForestClassifier()`, without its checks around every tree.

    Squared error on indicators of the classes is the Gini impurity, and needs no checks of labels.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    train, test = _for_trees(train, "csc"), _for_trees(test, "csr")
    rows, classes, state = len(codes), codes.max() + 1, np.random.RandomState(seed)
    marks = (codes[:, None] == np.arange(classes == 2, classes)).astype(float)
    tree, total = DecisionTreeRegressor(max_features="sqrt", random_state=state), 0.0
    with config_context(skip_parameter_validation=True):
        for _ in range(TREES):
            draws = np.bincount(state.randint(rows, size=rows), minlength=rows).astype(float)
            total += tree.fit(train, marks, draws, check_input=False).predict(test, False)
    shares = np.asarray(total) / TREES
    return np.column_stack([1 - shares, shares]) if classes == 2 else shares


def _for_trees(features: Any, layout: str) -> Any:
    from sklearn.utils import check_array

    cells = check_array(features, layout, accept_large_sparse=False, dtype=np.float32)
    return cells if isinstance(cells, np.ndarray) else cells.sorted_indices()


@described
@parameters
class InstanceHardnessThreshold(DistanceSampler, UnderSampler):
    """Keep the rows to whose own class a classifier gives the highest out-of-fold probability.

    Ties are broken at random, so that the classes get exactly the sizes asked for.

    Parameters:
        estimator: A classifier with `predict_proba`. By default, a random forest.
        cv: The number of folds.

    Attributes:
        estimator_: A seeded copy of `estimator`, if one was given.

    Examples:
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = [[x] for x in range(12)], [0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 1, 1]
        >>> InstanceHardnessThreshold(estimator=GaussianNB(), cv=4).fit_resample(X, y)[1].count(0)
        4
    """

    estimator: Any = None
    random_state: Any = None
    cv: int = 5

    def _plan(self, problem: SamplingProblem) -> RowPlan:
        classes = problem.classes
        if self.estimator is not None:
            if not hasattr(self.estimator, "predict_proba"):
                raise InputError(f"estimator needs predict_proba, and {self.estimator!r} has none.")
            self.estimator_ = problem.seeded(self.estimator)
        if all(size == classes.counts[code] for code, size in problem.targets.items()):
            return RowPlan(problem.every_row)
        ease, chosen = self._own_class_probabilities(problem), []
        for code, size in problem.targets.items():
            rows = problem.rng.permutation(classes.rows(code))
            chosen.append(rows[lowest(-ease[rows], size)])
        return RowPlan(problem.with_only(chosen))

    def _own_class_probabilities(self, problem: SamplingProblem) -> NDArray[np.float64]:
        classes, cv = problem.classes, check_whole(self.cv, "cv", 2)
        if classes.counts.min() < 2:
            raise checks.SamplerError(
                f"InstanceHardnessThreshold needs 2 rows of class "
                f"{classes.labels[classes.minority]!r}, and found 1.",
                "Use RandomUnderSampler.",
                "Use --method random-under.",
            )
        features, labels = self._points(problem).features(), classes.by_row()
        folds, order = np.empty(len(labels), np.intp), problem.rng.permutation(len(labels))
        for code in range(len(classes.labels)):
            folds[order[classes.codes[order] == code]] = np.arange(classes.counts[code]) % cv
        ease, seed = np.empty(len(labels)), int(problem.rng.integers(2**31))

        def predict(fold: int) -> None:
            test, train = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            if self.estimator is None:
                codes = classes.codes[train]
                probabilities = forest_shares(features[train], codes, features[test], seed + fold)
            else:
                model = unfitted_copy(self.estimator_).fit(features[train], labels[train])
                probabilities = model.predict_proba(features[test])
            ease[test] = probabilities[np.arange(len(test)), classes.codes[test]]

        jobs = self.n_jobs if features.size > CELLS_WORTH_THREADS else 1
        map_threads(predict, range(folds.max() + 1), jobs)
        return ease.round(12)  # the order of the classes must not show in the last bit
