"""Samplers that keep only the rows that a nearest-neighbour rule needs.

Hart (1968), "The condensed nearest neighbor rule"; Kubat and Matwin (1997), "Addressing the curse
of imbalanced training sets: one-sided selection".
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.neighbors import Index, Points
from baserate.sampling import checks
from baserate.sampling.base import Cleaner, Problem, parameters
from baserate.sampling.plan import Rows, no_rows
from baserate.sampling.space import DistanceSampler
from baserate.sampling.tomek import linked_rows, tomek_links

LEAST_BLOCK = 512


@dataclass
class Standing:
    """Squared distances from `rows` to the nearest stored rows of their class, and of others."""

    rows: Rows
    friends: NDArray[np.float64]
    foes: NDArray[np.float64]

    @property
    def wrong(self) -> NDArray[np.bool_]:
        """Not sure of most votes. A tie is wrong, unless copies of the row are stored already."""
        friend = self.friends[:, -1]
        return (friend >= self.foes[:, -1]) & (friend > 0)

    def __getitem__(self, chosen: Any) -> "Standing":
        return Standing(self.rows[chosen], self.friends[chosen], self.foes[chosen])


@dataclass
class Store:
    """The rows kept so far, which classify the others by a vote of `k`."""

    points: Points
    codes: Rows
    rows: Rows
    k: int = 1
    jobs: int | None = None

    def standing(self, rows: Rows, one_class: bool) -> Standing:
        """Exact as far as it can matter: to a verdict now, or after more of `rows` are stored."""
        needed = self.k // 2 + 1
        counts = needed, self.k - needed + 1
        if not one_class:
            return self._among_classes(rows, counts)
        friendly = self.codes[self.rows] == self.codes[rows[0]]
        foes = self._index(~friendly).nearest(counts[1], rows=rows).squared_distances
        friends = self._index(friendly).nearest(needed, rows=rows, enough=foes[:, -1])
        return Standing(rows, friends.squared_distances, foes)

    def _among_classes(self, rows: Rows, counts: tuple[int, int]) -> Standing:
        """One search for rows of several classes. Only the k nearest and their ties can matter."""
        near = Index(self.points, self.rows, self.codes, self.jobs).nearest(self.k, rows=rows)
        gaps, friendly = near.squared_distances, self.codes[near.rows] == self.codes[rows, None]
        tied_friends = near.tied[np.arange(len(rows)), self.codes[rows]]
        ties = tied_friends, near.tied.sum(axis=1) - tied_friends
        sides = []
        for side, tied, count in zip((friendly, ~friendly), ties, counts, strict=True):
            at_edge = np.where(np.arange(count) < tied[:, None], gaps[:, -1:], np.inf)
            sides.append(np.sort(np.hstack([np.where(side, gaps, np.inf), at_edge]))[:, :count])
        return Standing(rows, *sides)

    def one_class(self, rows: Rows) -> bool:
        return len(np.bincount(self.codes[rows]).nonzero()[0]) == 1

    def condense(self, waiting: Rows) -> None:
        """Hart's rule: go through `waiting`, storing each row that is wrong, until none is."""
        # With one class waiting, each new row is a friend, so a row that is right stays right.
        one_class = self.one_class(waiting)
        while len(waiting):
            before, start = len(self.rows), 0
            while start < len(waiting):
                block = waiting[start : start + max(LEAST_BLOCK, start // 4)]
                self._absorb(self.standing(block, one_class), one_class)
                start += len(block)
            settled = one_class or len(self.rows) == before
            waiting = no_rows() if settled else waiting[~np.isin(waiting, self.rows)]

    def _absorb(self, rest: Standing, one_class: bool) -> None:
        added = []
        while len(wrong := rest.wrong.nonzero()[0]):
            added.append(row := rest.rows[wrong[0]])
            rest = rest[wrong[1:] if one_class else slice(wrong[0] + 1, None)]
            gaps = self.points.squared_distances(
                rest.rows, self.points, np.full(len(rest.rows), row)
            )
            if one_class:
                _insert(rest.friends, gaps)
            else:
                friendly = self.codes[rest.rows] == self.codes[row]
                _insert(rest.friends, np.where(friendly, gaps, np.inf))
                _insert(rest.foes, np.where(friendly, np.inf, gaps))
        self.rows = np.concatenate([self.rows, np.array(added, np.intp)])

    def _index(self, chosen: NDArray[np.bool_]) -> Index:
        return Index(self.points, self.rows[chosen], jobs=self.jobs)


def _insert(nearest: NDArray[np.float64], gaps: NDArray[np.float64]) -> None:
    """Put one more distance into each sorted line, and drop the largest."""
    for place in range(nearest.shape[1] - 1, -1, -1):
        moved = np.maximum(nearest[:, place - 1], gaps) if place else gaps
        np.minimum(nearest[:, place], moved, out=nearest[:, place])


@parameters
class CondensedNearestNeighbour(DistanceSampler, Cleaner):
    """Keep the minority, and just enough other rows for `n_neighbors` (1) to classify the rest.

    The store starts with `n_seeds_S` random rows of each class to be reduced. With 0, it starts
    from the minority rows alone, and nothing is random.

    >>> X, y = [[0], [1], [4], [5], [6], [2]], [1, 1, 0, 0, 0, 0]
    >>> CondensedNearestNeighbour(n_seeds_S=0).fit_resample(X, y)[0]
    [[0], [1], [4], [2]]
    """

    random_state: Any = None
    n_neighbors: Any = None
    n_seeds_S: int = 1

    def _removed(self, problem: Problem) -> Rows:
        seeds, classes = checks.whole("n_seeds_S", self.n_seeds_S, 0), problem.classes
        k = 1 if self.n_neighbors is None else self._voters(problem, "n_neighbors", False)
        drawn = [
            problem.rng.choice(classes.rows(code), min(seeds, size), replace=False)
            for code, size in problem.targets.items()
        ]
        store = Store(
            self._points(problem), classes.codes, problem.with_only(drawn), k, self.n_jobs
        )
        kept = self._kept(problem, store, np.delete(problem.every_row, store.rows))
        return np.delete(problem.every_row, kept)

    def _kept(self, problem: Problem, store: Store, waiting: Rows) -> Rows:
        store.condense(waiting)
        return store.rows


@parameters
class OneSidedSelection(CondensedNearestNeighbour):
    """Keep the minority, the seeds and all rows that those misclassify; then remove Tomek links.

    This is the rule of Kubat and Matwin. `CNNTomek` condenses fully before removing the links.
    """

    def _kept(self, problem: Problem, store: Store, waiting: Rows) -> Rows:
        kept = np.ones(len(store.codes), bool)
        kept[waiting] = store.standing(waiting, store.one_class(waiting)).wrong
        links = tomek_links(store.points, store.codes, np.flatnonzero(kept), self.n_jobs)
        kept[linked_rows(links, store.codes, problem.targets)] = False
        return np.flatnonzero(kept)
