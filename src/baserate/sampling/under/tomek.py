"""Tomek links: two rows of different classes, each nearer to the other than to any third row.

Tomek (1976), "Two modifications of CNN".
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baserate.neighbors import Index, Points
from baserate.sampling.base import Cleaner, SamplingProblem, parameters
from baserate.sampling.distance import DistanceSampler
from baserate.sampling.glossary import described
from baserate.sampling.plan import RowIndices

PROBES = 16
ROWS_WORTH_PROBING = 2000


def tomek_links(
    points: Points, codes: RowIndices, rows: RowIndices | None = None, jobs: int | None = None
) -> RowIndices:
    """The links among `rows`, or among all rows, as pairs. A tie for nearest makes no link.

    Every link has an end outside any one class, so the search leaves out the costliest class.
    """
    counts = np.bincount(codes if rows is None else codes[rows])
    index = Index(points, rows, codes, jobs, searches=int(counts.sum() - counts.max()))
    starts = index.distinct[codes[index.distinct] != _costliest(index, codes)]
    near = index.nearest(2, rows=starts, count_ties=False)
    (gaps, second), ends = near.squared_distances.T, near.rows[:, 0]
    possible = (gaps < second) & (codes[ends] != codes[starts])
    starts, ends, gaps = starts[possible], ends[possible], gaps[possible]
    back = index.nearest(2, rows=ends, within=gaps, enough=gaps, count_ties=False).rows
    links = np.sort(np.column_stack([starts, ends])[back[:, 1] < 0], axis=1)
    return links[np.unique(links[:, 0], return_index=True)[1]]


def linked_rows(links: RowIndices, codes: RowIndices, targets: Collection[int]) -> RowIndices:
    """The ends of the links that belong to the target classes."""
    return links[np.isin(codes[links], list(targets))]


def _costliest(index: Index, codes: RowIndices) -> int:
    """The largest class, unless one nearly as large has far more distant neighbours.

    After SMOTE the classes are equal, and the close neighbours of new rows are quick to find.
    """
    present = codes[index.distinct]
    counts = np.bincount(present)
    rivals = np.flatnonzero(4 * counts > counts.max())
    if len(rivals) != 2 or counts.max() < ROWS_WORTH_PROBING:
        return int(counts.argmax())
    probes = [index.distinct[present == code][:: counts[code] // PROBES] for code in rivals]
    reach = [np.median(index.nearest(2, rows=rows).squared_distances) for rows in probes]
    return int(rivals[np.argmax(counts[rivals] * (np.array(reach) + 1e-300))])


@described
@parameters
class TomekLinks(DistanceSampler, Cleaner):
    """Remove Tomek links: two rows of different classes that are each other's nearest neighbour.

    By default only the larger class's end of a link goes. With `sampling_strategy="all"`, both do.

    Examples:
        >>> X, y = [[0], [0], [5], [6], [7], [20]], [1, 0, 0, 0, 0, 1]
        >>> TomekLinks().fit_resample(X, y)
        ([[0], [5], [6], [7], [20]], [1, 0, 0, 0, 1])
    """

    _streams_as = "tomek"

    @staticmethod
    def is_tomek(
        y: ArrayLike, nn_index: ArrayLike, class_type: Collection[object]
    ) -> NDArray[np.bool_]:
        """Mark the ends of Tomek links, given each row's nearest neighbour.

        Parameters:
            y: The class of each row.
            nn_index: The position of each row's nearest other row.
            class_type: The classes whose rows can be marked.

        Returns:
            For each row, whether it is of those classes and in a link.
        """
        labels, nearest = np.asarray(y), np.asarray(nn_index)
        linked = (nearest[nearest] == np.arange(len(labels))) & (labels[nearest] != labels)
        return linked & np.isin(labels, np.array(list(class_type)))

    def _removed(self, problem: SamplingProblem) -> RowIndices:
        codes = problem.classes.codes
        links = tomek_links(self._points(problem), codes, jobs=self.n_jobs)
        return linked_rows(links, codes, problem.targets)
