"""Variants of SMOTE that seed from the rows near other classes.

Han, Wang and Mao (2005), "Borderline-SMOTE"; He, Bai, Garcia and Li (2008), "ADASYN"; Nguyen,
Cooper and Kamei (2011), "Borderline over-sampling for imbalanced data classification".
"""

from dataclasses import replace
from typing import Any

import numpy as np

from baserate._utils.validation import check_choice
from baserate.errors import InputError
from baserate.neighbors import Index
from baserate.sampling import checks
from baserate.sampling.base import SamplingProblem, parameters
from baserate.sampling.glossary import described
from baserate.sampling.over.smote import SMOTE, Interpolator
from baserate.sampling.plan import RowIndices, RowPlan

COLUMNS_WORTH_A_KERNEL_TABLE = 100
MOST_ROWS_IN_A_KERNEL_TABLE = 5000  # 200 MB, as much as SVC's own cache


@parameters
class BorderInterpolator(Interpolator):
    def _surroundings(
        self, problem: SamplingProblem, rows: RowIndices, parameter: str
    ) -> tuple[Any, RowIndices]:
        """The share of each row's neighbours, among all rows, that are of its class; and those."""
        k, codes = self._voters(problem.classes, parameter), problem.classes.codes
        index = Index(self._points(problem), None, codes, self.n_jobs, len(rows))
        near = index.nearest(k, rows=rows)
        votes = near.votes(codes)
        cast = np.rint(votes.sum(axis=1))
        return np.where(cast > 0, votes[:, codes[rows[0]]] / np.maximum(cast, 1), 1), near.rows


@described
@parameters
class ADASYN(BorderInterpolator):
    """Apply SMOTE most to the rows that have the most neighbours of other classes.

    Parameters:
        n_neighbors: How many nearest rows set a row's share, and how many in its own class can be
            its partner.

    Examples:
        >>> X, y = [[x] for x in range(12)], [0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 1, 1]
        >>> ADASYN(n_neighbors=2).fit_resample(X, y)[1].count(1)
        8
    """

    n_neighbors: Any = 5

    def _grow(self, problem: SamplingProblem, code: int, size: int) -> RowPlan:
        k, rows = (
            self._class_neighbours(problem.classes, code, "n_neighbors"),
            problem.classes.rows(code),
        )
        hardness = 1 - self._surroundings(problem, rows, "n_neighbors")[0]
        shares = self._shares(problem, code, size, hardness, "row with neighbours of another class")
        return self._seeds(problem, code, k, shares).interpolate(problem.rng)


@described
@parameters
class BorderlineSMOTE(BorderInterpolator, SMOTE):
    """Apply SMOTE to the rows in danger: half or more of their neighbours, not all, are foreign.

    Parameters:
        kind: With "borderline-1", partners are of the seed's class. With "borderline-2", the
            nearest row of another class is one too, and new rows go at most half of the way to it.

    Attributes:
        in_danger_indices: For each class that gained rows, the positions of its rows in danger.

    Examples:
        >>> X, y = [[x] for x in range(12)], [0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 1, 1]
        >>> BorderlineSMOTE(k_neighbors=2, m_neighbors=4).fit_resample(X, y)[1].count(1)
        8
    """

    m_neighbors: Any = 10
    kind: str = "borderline-1"

    def _plan(self, problem: SamplingProblem) -> RowPlan:
        self.in_danger_indices: dict[Any, RowIndices] = {}
        return super()._plan(problem)

    def _grow(self, problem: SamplingProblem, code: int, size: int) -> RowPlan:
        check_choice(self.kind, ("borderline-1", "borderline-2"), "kind")
        k, rows = (
            self._class_neighbours(problem.classes, code, "k_neighbors"),
            problem.classes.rows(code),
        )
        own, around = self._surroundings(problem, rows, "m_neighbors")
        in_danger = (own > 0) & (own <= 0.5)
        self.in_danger_indices[problem.classes.labels[code]] = rows[in_danger]
        shares = self._shares(problem, code, size, in_danger, "borderline row")
        seeds, foreign = self._seeds(problem, code, k, shares), problem.classes.codes != code
        if self.kind == "borderline-1":
            return seeds.interpolate(problem.rng)
        foes = self._nearest_foes(problem, foreign, seeds.rows, around[shares > 0])
        seeds = seeds._replace(neighbours=np.column_stack([seeds.neighbours, foes]))
        plan = seeds.interpolate(problem.rng)
        return replace(plan, steps=np.where(foreign[plan.partners], 0.5, 1) * plan.steps)

    def _nearest_foes(
        self, problem: SamplingProblem, foreign: Any, rows: RowIndices, around: RowIndices
    ) -> RowIndices:
        """A row in danger has its nearest foe `around` it already, unless a tie hid it."""
        seen = foreign[around] & (around >= 0)
        foes, unseen = around[np.arange(len(rows)), seen.argmax(axis=1)], ~seen.any(axis=1)
        if unseen.any():
            others = np.flatnonzero(foreign)
            index = Index(self._points(problem), others, None, self.n_jobs, unseen.sum())
            foes[unseen] = index.nearest(1, rows=rows[unseen]).rows[:, 0]
        return np.where(foes >= 0, foes, rows)


@described
@parameters
class SVMSMOTE(BorderInterpolator, SMOTE):
    """Apply SMOTE to the support vectors of a support vector machine.

    Those in danger interpolate. Those among their own class step away from their partner. Those
    whose neighbours are all of other classes are noise, and are left out.

    Parameters:
        svm_estimator: A classifier that gives `support_`. By default, `SVC()`.
        out_step: The longest step away from a partner, as a share of the distance to it.

    Attributes:
        svm_estimator_: The fitted classifier.

    Examples:
        >>> X, y = [[x] for x in range(12)], [0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 1, 1]
        >>> SVMSMOTE(k_neighbors=2, m_neighbors=4).fit_resample(X, y)[1].count(1)
        8
    """

    m_neighbors: Any = 10
    svm_estimator: Any = None
    out_step: float = 0.5

    def _plan(self, problem: SamplingProblem) -> RowPlan:
        if any(problem.targets.values()):
            self.svm_estimator_ = self._fitted(problem)
        return super()._plan(problem)

    def _grow(self, problem: SamplingProblem, code: int, size: int) -> RowPlan:
        out_step = checks.amount("out_step", self.out_step)
        k, rows = (
            self._class_neighbours(problem.classes, code, "k_neighbors"),
            problem.classes.rows(code),
        )
        own = self._surroundings(problem, rows, "m_neighbors")[0]
        seeding = np.isin(rows, self.svm_estimator_.support_) & (own > 0)
        shares = self._shares(problem, code, size, seeding, "support vector that is not noise")
        plan = self._seeds(problem, code, k, shares).interpolate(problem.rng)
        stretch = np.where(seeding & (own > 0.5), -out_step, 1)
        return replace(plan, steps=np.repeat(stretch, shares) * plan.steps)

    def _fitted(self, problem: SamplingProblem) -> Any:
        features, labels = self._points(problem).features(), problem.classes.by_row()
        if self.svm_estimator is None:
            return _default_machine(features, labels)
        machine = problem.seeded(self.svm_estimator).fit(features, labels)
        if not hasattr(machine, "support_"):
            raise InputError(f"svm_estimator must give support_; {self.svm_estimator!r} does not.")
        return machine


def _default_machine(features: Any, labels: Any) -> Any:
    """`SVC()` compares rows a pair at a time, so for wide ones it is handed all pairs at once."""
    from sklearn.svm import SVC

    rows, width = features.shape
    if width < COLUMNS_WORTH_A_KERNEL_TABLE or rows > MOST_ROWS_IN_A_KERNEL_TABLE:
        return SVC().fit(features, labels)
    return SVC(kernel="precomputed").fit(_gaussian_kernel(features), labels)


def _gaussian_kernel(features: Any) -> Any:
    """Between all rows, with scikit-learn's `gamma="scale"`."""
    if isinstance(features, np.ndarray):
        centred = features - features.mean(axis=0, dtype=float)
        table, variance = centred @ centred.T, features.var(dtype=float)
    else:
        table = (features @ features.T).toarray()
        variance = features.power(2).mean() - features.mean() ** 2
    halves = table.diagonal() / 2
    table -= halves
    table -= halves[:, None]
    table *= 2 / (features.shape[1] * (variance or 1))
    return np.exp(table, out=table)
