"""Cleaners that remove the rows that their neighbours outvote.

Wilson (1972), "Asymptotic properties of nearest neighbor rules using edited data"; Tomek (1976),
"An experiment with the edited nearest-neighbor rule"; Laurikkala (2001), "Improving identification
of difficult small classes by balancing class distribution".
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from baserate._utils.validation import check_choice, check_whole
from baserate.errors import BaserateWarning, InputError
from baserate.neighbors import Index, Points
from baserate.sampling import checks
from baserate.sampling.base import Cleaner, SamplingProblem, parameters
from baserate.sampling.classes import Classes
from baserate.sampling.distance import DistanceSampler
from baserate.sampling.glossary import described
from baserate.sampling.plan import RowIndices
from baserate.sampling.under._enn_search import Editor, VoteRule


@described
@parameters
class EditedNearestNeighbours(DistanceSampler, Cleaner):
    """Remove the rows whose nearest neighbours are of other classes.

    Examples:
        >>> X, y = [[0], [1], [2], [4], [9], [10], [11], [12]], [1, 1, 1, 0, 0, 0, 0, 0]
        >>> EditedNearestNeighbours().fit_resample(X, y)[0]
        [[0], [1], [2], [9], [10], [11], [12]]
    """

    _streams_as = "enn"

    n_neighbors: Any = 3
    kind_sel: str = "all"

    def _removed(self, problem: SamplingProblem) -> RowIndices:
        rule = self._rule(problem.classes)
        return self._editor(problem).outvoted(rule)

    def _rule(self, classes: Classes) -> VoteRule:
        check_choice(self.kind_sel, ("all", "mode"), "kind_sel")
        return VoteRule(self._voters(classes, "n_neighbors"), self.kind_sel == "all")

    def _editor(self, problem: SamplingProblem, repeats: bool = False) -> Editor:
        points, codes = self._points(problem), problem.classes.codes
        return Editor(points, codes, problem.targets, self.n_jobs, repeats)

    def _in_rounds(
        self, problem: SamplingProblem, editor: Editor, rules: Iterator[VoteRule], keep_order: bool
    ) -> RowIndices:
        """Edit by each rule in turn, until a rule that has removed nothing comes up again.

        A round that would empty a class ends the editing and is discarded. With `keep_order`, so
        is one that would leave another class smaller than the minority. A first round that does
        so still stands, unless it would make the minority the largest class.
        """
        classes = problem.classes
        counts, spent, self.n_iter_ = classes.counts, None, 0
        for rule in rules:
            if rule == spent:
                break
            losers = editor.outvoted(rule)
            counts = counts - np.bincount(classes.codes[losers], minlength=len(counts))
            least, others = (
                max(1, counts[classes.minority] * keep_order),
                np.delete(counts, classes.minority),
            )
            stands_anyway = not self.n_iter_ and counts.all() and others.max() >= least
            if (is_last := counts.min() < least) and not stands_anyway:
                if editor.alive.all():
                    warnings.warn(
                        f"{type(self).__name__} removed nothing: a first round would leave only "
                        f"{counts.min():,} rows of class {classes.labels[counts.argmin()]!r}. "
                        "Try kind_sel='mode', or EditedNearestNeighbours.",
                        BaserateWarning,
                        stacklevel=2,
                    )
                break
            editor.alive[losers] = False
            spent, self.n_iter_ = None if len(losers) else rule, self.n_iter_ + 1
            if is_last:
                break
        return np.flatnonzero(~editor.alive)


@described
@parameters
class RepeatedEditedNearestNeighbours(EditedNearestNeighbours):
    """Apply edited nearest neighbours again and again, until no row goes.

    It stops before a round that would leave another class smaller than the minority. The first
    round always stands, unless it would make the minority the largest class.

    Parameters:
        max_iter: The most rounds.

    Attributes:
        n_iter_: The rounds that were carried out.

    Examples:
        >>> X, y = [[0], [1], [2], [4], [9], [10], [11], [12]], [1, 1, 1, 0, 0, 0, 0, 0]
        >>> RepeatedEditedNearestNeighbours().fit_resample(X, y)[0]
        [[0], [1], [2], [9], [10], [11], [12]]
    """

    max_iter: int = 100

    def _removed(self, problem: SamplingProblem) -> RowIndices:
        rule = self._rule(problem.classes)
        rules = (rule for _ in range(check_whole(self.max_iter, "max_iter")))
        return self._in_rounds(problem, self._editor(problem, repeats=True), rules, keep_order=True)


@described
@parameters
class AllKNN(EditedNearestNeighbours):
    """Apply edited nearest neighbours with 1 neighbour, then 2, and so on.

    It stops before a round that would leave another class smaller than the minority. The first
    round always stands, unless it would make the minority the largest class.

    Parameters:
        n_neighbors: The neighbours in the last round.
        allow_minority: Whether to go on although a class becomes smaller than the minority.

    Attributes:
        n_iter_: The rounds that were carried out.

    Examples:
        >>> X, y = [[0], [1], [2], [4], [9], [10], [11], [12]], [1, 1, 1, 0, 0, 0, 0, 0]
        >>> AllKNN().fit_resample(X, y)[0]
        [[0], [1], [2], [9], [10], [11], [12]]
    """

    allow_minority: bool = False

    def _removed(self, problem: SamplingProblem) -> RowIndices:
        last = self._rule(problem.classes)
        rules = (VoteRule(k, last.unanimous) for k in range(1, last.k + 1))
        check_choice(self.allow_minority, (False, True), "allow_minority")
        return self._in_rounds(problem, self._editor(problem), rules, not self.allow_minority)


def misleading_neighbours(
    points: Points, codes: RowIndices, rows: RowIndices, k: int, jobs: int | None
) -> RowIndices:
    """The rows that hold more than half a vote on one of `rows` that loses its vote."""
    index = Index(points, labels=codes, jobs=jobs, searches=len(rows))
    near = index.nearest(k, rows=rows)
    lost = VoteRule(k, unanimous=False).loses(near.votes(codes), codes[rows])
    at_edge = near.at_edge
    shared = lost & near.tied.any(axis=1)
    voters = [near.rows[lost[:, None] & ~(shared[:, None] & at_edge)]]
    shared &= near.tied.sum(axis=1) < at_edge.sum(axis=1)  # so each holds more than half
    radius = near.squared_distances[shared, -1]
    voters.append(index.nearest(2 * k, rows=rows[shared], within=radius).rows.ravel())
    found = np.concatenate(voters)
    return found[found >= 0]


@described
@parameters
class NeighbourhoodCleaningRule(DistanceSampler, Cleaner):
    """Remove the rows that their neighbours outvote, and those that outvote a minority row.

    Parameters:
        edited_nearest_neighbours: Any sampler that only removes rows, to use as the first step.
        threshold_cleaning: The second step spares classes of up to this many times the minority's
            size.

    Attributes:
        classes_to_clean_: The classes that can lose rows in the second step.

    Examples:
        >>> X, y = [[0.0], [0.1], [1], [1.2], [1.4], [1.6], [1.8]], [1, 1, 0, 0, 0, 0, 0]
        >>> NeighbourhoodCleaningRule().fit_resample(X, y)[0]
        [[0.0], [0.1], [1.4], [1.6], [1.8]]
    """

    edited_nearest_neighbours: Any = None
    n_neighbors: Any = 3
    threshold_cleaning: float = 0.5

    def _removed(self, problem: SamplingProblem) -> RowIndices:
        classes, points = problem.classes, self._points(problem)
        k = self._voters(classes, "n_neighbors")
        least = checks.amount("threshold_cleaning", self.threshold_cleaning) * classes.counts.min()
        large = [c for c in problem.targets if c != classes.minority and classes.counts[c] > least]
        self.classes_to_clean_ = [classes.labels[code] for code in large]
        rare = classes.rows(classes.minority)
        voters = misleading_neighbours(points, classes.codes, rare, k, self.n_jobs)
        misleading = voters[np.isin(classes.codes[voters], large)]
        return np.concatenate([self._edited(problem, points, k), misleading])

    def _edited(self, problem: SamplingProblem, points: Points, k: int) -> RowIndices:
        if self.edited_nearest_neighbours is None:
            editor = Editor(points, problem.classes.codes, problem.targets, self.n_jobs)
            return editor.outvoted(VoteRule(k, unanimous=False))
        sampler = self.edited_nearest_neighbours_ = self._step(self.edited_nearest_neighbours)
        sampler.fit_resample(*problem.given)
        kept = getattr(sampler, "sample_indices_", None)
        if kept is None or len(np.unique(kept)) < len(kept):
            raise InputError(
                f"edited_nearest_neighbours must only remove rows, unlike {sampler!r}."
            )
        return np.setdiff1d(problem.every_row, kept)
