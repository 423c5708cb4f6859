"""Variants of SMOTE that seed from the rows near other classes.

Han, Wang and Mao (2005), "Borderline-SMOTE"; He, Bai, Garcia and Li (2008), "ADASYN"; Nguyen,
Cooper and Kamei (2011), "Borderline over-sampling for imbalanced data classification".
"""

from dataclasses import replace
from typing import Any

import numpy as np

from baserate.errors import InputError
from baserate.neighbors import Index
from baserate.sampling import checks
from baserate.sampling.base import Problem, parameters
from baserate.sampling.plan import RowPlan, Rows
from baserate.sampling.smote import SMOTE, Interpolator, interpolate


@parameters
class BorderInterpolator(Interpolator):
    def _surroundings(self, problem: Problem, rows: Rows, parameter: str) -> tuple[Any, Rows]:
        """The share of each row's neighbours, among all rows, that are of its class; and those."""
        k, codes = self._voters(problem, parameter), problem.classes.codes
        index = Index(self._points(problem), None, codes, self.n_jobs, len(rows))
        near = index.nearest(k, rows=rows)
        votes = near.votes(codes)
        cast = np.rint(votes.sum(axis=1))
        return np.where(cast > 0, votes[:, codes[rows[0]]] / np.maximum(cast, 1), 1), near.rows


@parameters
class ADASYN(BorderInterpolator):
    """SMOTE in which a row seeds in proportion to the other classes among its `n_neighbors`."""

    n_neighbors: Any = 5

    def _grow(self, problem: Problem, code: int, size: int) -> RowPlan:
        rows, neighbours = self._neighbourhoods(problem, code, "n_neighbors")
        hardness = 1 - self._surroundings(problem, rows, "n_neighbors")[0]
        shares = self._shares(problem, code, size, hardness, "row with neighbours of another class")
        return interpolate(rows, neighbours, shares, problem.rng)


@parameters
class BorderlineSMOTE(BorderInterpolator, SMOTE):
    """SMOTE from the rows in danger: half or more of their `m_neighbors`, but not all, are foreign.

    With `kind="borderline-2"`, the nearest row of another class is a partner too, and new rows go
    at most half of the way to it.
    """

    m_neighbors: Any = 10
    kind: str = "borderline-1"

    def _grow(self, problem: Problem, code: int, size: int) -> RowPlan:
        checks.choice("kind", self.kind, ("borderline-1", "borderline-2"))
        rows, neighbours = self._neighbourhoods(problem, code)
        own, around = self._surroundings(problem, rows, "m_neighbors")
        shares = self._shares(problem, code, size, (own > 0) & (own <= 0.5), "borderline row")
        if self.kind == "borderline-1":
            return interpolate(rows, neighbours, shares, problem.rng)
        seeding, foreign = shares > 0, problem.classes.codes != code
        foes = self._nearest_foes(problem, foreign, rows[seeding], around[seeding])
        partners = np.column_stack([neighbours[seeding], foes])
        plan = interpolate(rows[seeding], partners, shares[seeding], problem.rng)
        return replace(plan, steps=np.where(foreign[plan.partners], 0.5, 1) * plan.steps)

    def _nearest_foes(self, problem: Problem, foreign: Any, rows: Rows, around: Rows) -> Rows:
        """A row in danger has its nearest foe `around` it already, unless a tie hid it."""
        seen = foreign[around] & (around >= 0)
        foes, unseen = around[np.arange(len(rows)), seen.argmax(axis=1)], ~seen.any(axis=1)
        if unseen.any():
            others = np.flatnonzero(foreign)
            index = Index(self._points(problem), others, None, self.n_jobs, unseen.sum())
            foes[unseen] = index.nearest(1, rows=rows[unseen]).rows[:, 0]
        return np.where(foes >= 0, foes, rows)


@parameters
class SVMSMOTE(BorderInterpolator, SMOTE):
    """SMOTE from the support vectors of `svm_estimator`, by default `SVC()`.

    Those in danger interpolate. Those among their own class step away from their partner, by up
    to `out_step` of the distance. Those with only foreign `m_neighbors` are noise, and left out.
    """

    m_neighbors: Any = 10
    svm_estimator: Any = None
    out_step: float = 0.5

    def _plan(self, problem: Problem) -> RowPlan:
        self.__dict__.pop("svm_estimator_", None)
        return super()._plan(problem)

    def _grow(self, problem: Problem, code: int, size: int) -> RowPlan:
        out_step = checks.amount("out_step", self.out_step)
        rows, neighbours = self._neighbourhoods(problem, code)
        own = self._surroundings(problem, rows, "m_neighbors")[0]
        seeding = np.isin(rows, self._support(problem)) & (own > 0)
        shares = self._shares(problem, code, size, seeding, "support vector that is not noise")
        plan = interpolate(rows, neighbours, shares, problem.rng)
        stretch = np.where(seeding & (own > 0.5), -out_step, 1)
        return replace(plan, steps=np.repeat(stretch, shares) * plan.steps)

    def _support(self, problem: Problem) -> Rows:
        if not hasattr(self, "svm_estimator_"):
            from sklearn.svm import SVC

            chosen = SVC() if self.svm_estimator is None else self.svm_estimator
            labels = np.array(problem.classes.labels)[problem.classes.codes]
            features = self._points(problem).features()
            self.svm_estimator_ = checks.seeded(chosen, problem.rng).fit(features, labels)
        if not hasattr(self.svm_estimator_, "support_"):
            raise InputError(f"svm_estimator must give support_; {self.svm_estimator!r} does not.")
        return self.svm_estimator_.support_
