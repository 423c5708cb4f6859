"""SMOTE inside the clusters that a class dominates.

Douzas, Bacao and Last (2018), "Improving imbalanced learning through a heuristic oversampling
method based on k-means and SMOTE".
"""

from typing import Any

import numpy as np

from baserate._utils.validation import check_whole
from baserate.neighbors import Clusters, Points, k_means
from baserate.sampling import checks
from baserate.sampling.base import SamplingProblem, parameters
from baserate.sampling.glossary import described
from baserate.sampling.over.smote import SMOTE, Seeds, share_out
from baserate.sampling.plan import RowIndices, RowPlan, no_rows

DEFAULT_CLUSTERS = 8
ROWS_PER_CLUSTER = 128
MOST_PAIRS = 4096


def log_sparsity(points: Points, exponent: float, rng: np.random.Generator) -> float:
    """The log of (mean distance ** exponent / rows). Many rows are measured on random pairs."""
    count = len(points)
    every = count * (count - 1)
    pairs = np.arange(every) if every <= MOST_PAIRS else rng.integers(every, size=MOST_PAIRS)
    first, offset = np.divmod(pairs, count - 1)
    gaps = np.sqrt(points.squared_distances(first, points, (first + offset + 1) % count))
    mean = gaps[np.isfinite(gaps)].sum() / max(1, np.isfinite(gaps).sum())
    return exponent * np.log(max(mean, np.finfo(float).tiny)) - np.log(count)


@described
@parameters
class KMeansSMOTE(SMOTE):
    """Cluster all rows, and apply SMOTE inside the clusters where the class has a large share.

    Sparser clusters get more rows, in proportion to a power of their mean distance over their size.

    Parameters:
        kmeans_estimator: A number of clusters, by default 8, or a scikit-learn clusterer.
        cluster_balance_threshold: The least share of a cluster that the class must hold. "auto" is
            a half.
        density_exponent: The power of the mean distance. "auto" is the number of columns.

    Attributes:
        kmeans_estimator_: The fitted clusterer, if one was given.
        cluster_balance_threshold_: The share that was used.

    Examples:
        >>> X, y = [[x] for x in range(12)], [0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 1, 1]
        >>> KMeansSMOTE(kmeans_estimator=2, random_state=0).fit_resample(X, y)[1].count(1)
        8
    """

    k_neighbors: Any = 2
    kmeans_estimator: Any = None
    cluster_balance_threshold: float | str = "auto"
    density_exponent: float | str = "auto"

    def _grow(self, problem: SamplingProblem, code: int, size: int) -> RowPlan:
        k, rng = self._class_neighbours(problem.classes, code, "k_neighbors"), problem.rng
        points, rows = self._points(problem), problem.classes.rows(code)
        least = self._setting("cluster_balance_threshold", 0.5)
        exponent = self._setting("density_exponent", points.width)
        self.cluster_balance_threshold_ = least
        labels = self._cluster(problem, points)
        totals = np.bincount(labels)
        own = np.bincount(labels[rows], minlength=len(totals))
        chosen = np.flatnonzero((own > k) & (own >= least * totals))
        members = [rows[labels[rows] == cluster] for cluster in chosen]
        logs = np.array([log_sparsity(points.take(inside), exponent, rng) for inside in members])
        if not members:
            wanted = "cluster with a large enough share"
            shares = self._shares(problem, code, size, np.zeros(len(rows)), wanted)
            return self._seeds(problem, code, k, shares).interpolate(rng)
        parts, quotas = [], share_out(size, np.exp(logs - logs.max()), rng)
        for inside, quota in zip(members, quotas, strict=True):
            if quota:
                shares = share_out(quota, np.ones(len(inside)), rng)
                seeds = Seeds.among(inside, points.take(inside), k, shares, rng, self.n_jobs)
                parts.append(seeds.interpolate(rng))
        return RowPlan.join(no_rows(), parts)

    def _setting(self, name: str, auto: float) -> float:
        value = getattr(self, name)
        return auto if value == "auto" else checks.amount(name, value)

    def _cluster(self, problem: SamplingProblem, points: Points) -> RowIndices:
        chosen = DEFAULT_CLUSTERS if self.kmeans_estimator is None else self.kmeans_estimator
        if hasattr(chosen, "fit_predict"):
            self.kmeans_estimator_ = problem.seeded(chosen)
            labels = self.kmeans_estimator_.fit_predict(points.features())
            return np.unique(labels, return_inverse=True)[1]
        k = min(check_whole(chosen, "kmeans_estimator"), len(points))
        if len(points) <= k * ROWS_PER_CLUSTER:
            return k_means(points, k, problem.rng, self.n_jobs).labels
        sample = points.take(problem.rng.choice(len(points), k * ROWS_PER_CLUSTER, replace=False))
        centres = k_means(sample, k, problem.rng, self.n_jobs).centres
        return Clusters.around(centres, points, self.n_jobs).labels
