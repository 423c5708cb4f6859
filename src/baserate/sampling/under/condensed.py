"""Samplers that keep only the rows that a nearest-neighbour rule needs.

Hart (1968), "The condensed nearest neighbor rule"; Kubat and Matwin (1997), "Addressing the curse
of imbalanced training sets: one-sided selection".
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.validation import check_whole
from baserate.neighbors import Index, Points
from baserate.sampling.base import Cleaner, SamplingProblem, parameters
from baserate.sampling.distance import DistanceSampler
from baserate.sampling.glossary import described
from baserate.sampling.plan import RowIndices
from baserate.sampling.under.tomek import linked_rows, tomek_links

LEAST_BLOCK = 96


@dataclass
class CondensingState:
    """Squared distances from `rows` to the nearest stored rows of their class, and of others."""

    rows: RowIndices
    friends: NDArray[np.float64]
    foes: NDArray[np.float64]

    @property
    def wrong(self) -> NDArray[np.bool_]:
        """Not sure of most votes. A tie is wrong, unless copies of the row are stored already."""
        friend = self.friends[:, -1]
        return (friend >= self.foes[:, -1]) & (friend > 0)

    def __getitem__(self, chosen: Any) -> "CondensingState":
        return CondensingState(self.rows[chosen], self.friends[chosen], self.foes[chosen])


@dataclass
class PrototypeStore:
    """The rows kept so far, which classify the others by a vote of `k`."""

    points: Points
    codes: RowIndices
    rows: RowIndices
    k: int = 1
    jobs: int | None = None

    @property
    def _deciding(self) -> tuple[int, int]:
        """A row has most of the votes if this friend is closer than this foe."""
        return self.k // 2 + 1, self.k - self.k // 2

    def standing(self, rows: RowIndices) -> CondensingState:
        """Exact as far as it can matter: to a verdict now, or after more of `rows` are stored."""
        if not self._one_class(rows):
            return self._among_classes(rows)
        friends_needed, foes_needed = self._deciding
        friendly = self.codes[self.rows] == self.codes[rows[0]]
        foes = self._nearest(self.rows[~friendly], foes_needed, rows)
        friends = self._nearest(self.rows[friendly], friends_needed, rows, enough=foes[:, -1])
        return CondensingState(rows, friends, foes)

    def _among_classes(self, rows: RowIndices) -> CondensingState:
        """One search for rows of several classes. Only the k nearest and their ties can matter."""
        near = Index(self.points, self.rows, self.codes, self.jobs).nearest(self.k, rows=rows)
        gaps, friendly = near.squared_distances, self.codes[near.rows] == self.codes[rows, None]
        tied_friends = near.tied[np.arange(len(rows)), self.codes[rows]]
        ties = tied_friends, near.tied.sum(axis=1) - tied_friends
        sides = []
        for side, tied, count in zip((friendly, ~friendly), ties, self._deciding, strict=True):
            at_edge = np.where(np.arange(count) < tied[:, None], gaps[:, -1:], np.inf)
            sides.append(np.sort(np.hstack([np.where(side, gaps, np.inf), at_edge]))[:, :count])
        return CondensingState(rows, *sides)

    def condense(self, waiting: RowIndices) -> None:
        """Hart's rule: go through `waiting`, storing each row that is wrong, until none is."""
        if self._one_class(waiting):
            return self._condense_friends(self.standing(waiting))
        before = -1
        while before < len(self.rows):
            before, start = len(self.rows), 0
            while start < len(waiting):
                block = waiting[start : start + max(4 * LEAST_BLOCK, start // 4)]
                self._absorb(block)
                start += len(block)
            waiting = waiting[~np.isin(waiting, self.rows)]
        return None

    def _absorb(self, block: RowIndices) -> None:
        rest, added = self._among_classes(block), []
        while len(wrong := rest.wrong.nonzero()[0]):
            added.append(row := rest.rows[wrong[0]])
            rest = rest[wrong[0] + 1 :]
            gaps = self.points.squared_distances(
                rest.rows, self.points, np.full_like(rest.rows, row)
            )
            friendly = self.codes[rest.rows] == self.codes[row]
            _insert(rest.friends, np.where(friendly, gaps, np.inf))
            _insert(rest.foes, np.where(friendly, np.inf, gaps))
        self.rows = np.concatenate([self.rows, np.array(added, np.intp)])

    def _condense_friends(self, standing: CondensingState) -> None:
        """With one class waiting, every new row is a friend. So a row that is right stays right,
        and one that is wrong only lacks some more friends inside a fixed radius."""
        rows, radii = standing.rows, np.maximum(standing.foes[:, -1], np.nextafter(0, 1))
        lacking = (standing.friends >= radii[:, None]).sum(axis=1)
        while (wrong := lacking > 0).any():
            rows, radii, lacking = rows[wrong], radii[wrong], lacking[wrong]
            added = self._first_needed(rows[:LEAST_BLOCK], radii, lacking)
            self.rows = np.concatenate([self.rows, added])
            rows, radii, lacking = rows[LEAST_BLOCK:], radii[LEAST_BLOCK:], lacking[LEAST_BLOCK:]
            found = self._nearest(added, standing.friends.shape[1], rows, radii, radii)
            lacking = lacking - (found < radii[:, None]).sum(axis=1)

    def _first_needed(
        self, block: RowIndices, radii: NDArray[np.float64], lacking: RowIndices
    ) -> RowIndices:
        earlier, later = np.triu_indices(len(block), 1)
        gaps = self.points.squared_distances(block[earlier], self.points, block[later])
        helps = np.zeros((len(block), len(block)), np.intp)
        helps[earlier, later] = gaps < radii[later]
        lacking = lacking[: len(block)].copy()
        for place in range(len(block)):
            if lacking[place] > 0:
                lacking -= helps[place]
        return block[lacking > 0]

    def _one_class(self, rows: RowIndices) -> bool:
        return len(rows) > 0 and not np.ptp(self.codes[rows])

    def _nearest(
        self, stored: RowIndices, k: int, rows: RowIndices, enough: Any = 0.0, within: Any = np.inf
    ) -> NDArray[np.float64]:
        index = Index(self.points, stored, jobs=self.jobs)
        return index.nearest(k, rows=rows, enough=enough, within=within).squared_distances


def _insert(nearest: NDArray[np.float64], gaps: NDArray[np.float64]) -> None:
    """Put one more distance into each sorted line, and drop the largest."""
    for place in range(nearest.shape[1] - 1, -1, -1):
        moved = np.maximum(nearest[:, place - 1], gaps) if place else gaps
        np.minimum(nearest[:, place], moved, out=nearest[:, place])


@described
@parameters
class CondensedNearestNeighbour(DistanceSampler, Cleaner):
    """Keep the minority, and just enough other rows for nearest neighbours to classify the rest.

    Parameters:
        n_neighbors: How many kept rows vote on a row. By default, one.

    Examples:
        >>> X, y = [[0], [1], [4], [5], [6], [2]], [1, 1, 0, 0, 0, 0]
        >>> CondensedNearestNeighbour(n_seeds_S=0).fit_resample(X, y)[0]
        [[0], [1], [4], [2]]
    """

    random_state: Any = None
    n_neighbors: Any = None
    n_seeds_S: int = 1

    def _removed(self, problem: SamplingProblem) -> RowIndices:
        seeds, classes = check_whole(self.n_seeds_S, "n_seeds_S", 0), problem.classes
        k = 1 if self.n_neighbors is None else self._voters(problem.classes, "n_neighbors", False)
        drawn = [
            problem.rng.choice(classes.rows(code), min(seeds, size), replace=False)
            for code, size in problem.targets.items()
        ]
        store = PrototypeStore(
            self._points(problem), classes.codes, problem.with_only(drawn), k, self.n_jobs
        )
        kept = self._kept(problem, store, np.delete(problem.every_row, store.rows))
        return np.delete(problem.every_row, kept)

    def _kept(
        self, problem: SamplingProblem, store: PrototypeStore, waiting: RowIndices
    ) -> RowIndices:
        store.condense(waiting)
        return store.rows


@described
@parameters
class OneSidedSelection(CondensedNearestNeighbour):
    """Keep the minority, the seeds and the rows that those misclassify; then remove Tomek links.

    This is the rule of Kubat and Matwin. `CNNTomek` condenses fully before it removes the links.

    Parameters:
        n_neighbors: How many kept rows vote on a row. By default, one.

    Examples:
        >>> X, y = [[0], [1], [1.5], [8], [9], [10]], [1, 1, 0, 0, 0, 0]
        >>> [1.5] in OneSidedSelection(random_state=0).fit_resample(X, y)[0]
        False
    """

    def _kept(
        self, problem: SamplingProblem, store: PrototypeStore, waiting: RowIndices
    ) -> RowIndices:
        kept = np.ones(len(store.codes), bool)
        kept[waiting] = store.standing(waiting).wrong
        links = tomek_links(store.points, store.codes, np.flatnonzero(kept), self.n_jobs)
        kept[linked_rows(links, store.codes, problem.targets)] = False
        return np.flatnonzero(kept)
