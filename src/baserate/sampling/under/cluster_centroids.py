"""Prototype generation: replace a class by the centres of its k-means clusters."""

from typing import Any

import numpy as np

from baserate._utils.validation import check_choice
from baserate.errors import InputError
from baserate.neighbors import Clusters, Points, cluster_means, k_means
from baserate.sampling.base import SamplingProblem, UnderSampler, parameters
from baserate.sampling.distance import DistanceSampler
from baserate.sampling.glossary import described
from baserate.sampling.plan import RowIndices, RowPlan, no_rows


def representatives(clusters: Clusters, k: int) -> tuple[RowIndices, RowIndices]:
    """The row nearest the centre of each of `k` clusters, and the cluster of each row.

    Identical rows can leave clusters empty. Each of those gets a far row to itself.
    """
    order = np.argsort(clusters.squared_distances, kind="stable")
    chosen, labels = np.full(k, -1), clusters.labels.copy()
    filled, first = np.unique(labels[order], return_index=True)
    chosen[filled] = order[first]
    empty = np.flatnonzero(chosen < 0)
    chosen[empty] = np.delete(order, first)[::-1][: len(empty)]
    labels[chosen] = np.arange(k)
    return chosen, labels


@described
@parameters
class ClusterCentroids(DistanceSampler, UnderSampler):
    """Replace each larger class by the centres of its k-means clusters.

    A centre has the means of its cluster, and the categories of the cluster's most central row.

    Parameters:
        estimator: A scikit-learn clusterer with `n_clusters` and `cluster_centers_`, to use in
            place of the built-in k-means.
        voting: "soft" gives the centres, and "hard" the rows nearest to them. "auto" is "hard" for
            sparse input, and otherwise "soft".

    Attributes:
        estimator_: The fitted clusterer, if one was given.
        voting_: "soft" or "hard".

    Examples:
        >>> X, y = [[0.0], [2.0], [10.0], [14.0], [5.0], [6.0]], [0, 0, 0, 0, 1, 1]
        >>> sorted(ClusterCentroids(random_state=0).fit_resample(X, y)[0])
        [[1.0], [5.0], [6.0], [12.0]]
    """

    random_state: Any = None
    estimator: Any = None
    voting: str = "auto"

    def _plan(self, problem: SamplingProblem) -> RowPlan:
        X, kept, new = problem.X, [], []
        check_choice(self.voting, ("auto", "hard", "soft"), "voting")
        self.voting_ = self.voting
        if self.voting == "auto":
            self.voting_ = "hard" if hasattr(problem.given[0], "tocsr") else "soft"
        for code, size in problem.targets.items():
            rows = problem.classes.rows(code)
            if size in (0, len(rows)):
                kept.append(rows[:size])
                continue
            clusters = self._clusters(problem, self._points(problem, rows), size)
            central, labels = representatives(clusters, size)
            if self.voting_ == "hard":
                kept.append(rows[central])
            else:
                means = cluster_means(X.matrix(range(X.width), rows), labels, size)
                new.append(RowPlan(no_rows(), rows[central], values=means))
        return RowPlan.join(problem.with_only(kept), new)

    def _clusters(self, problem: SamplingProblem, points: Points, k: int) -> Clusters:
        if self.estimator is None:
            return k_means(points, k, problem.rng, self.n_jobs)
        self.estimator_ = problem.seeded(self.estimator)
        if "n_clusters" not in self.estimator_.get_params():
            raise InputError(f"estimator needs n_clusters, and {self.estimator!r} has none.")
        features = points.features()
        self.estimator_.set_params(n_clusters=k).fit(features)
        if not hasattr(self.estimator_, "cluster_centers_"):
            raise InputError(f"estimator must give cluster_centers_; {self.estimator!r} does not.")
        centres = Points.of(self.estimator_.cluster_centers_)
        return Clusters.around(centres, Points.of(features), self.n_jobs)
