"""Decision trees as plain arrays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.features.encoding import Matrix
from baserate.models.inference.base import (
    Member,
    Scores,
    require,
    require_numbers,
    require_positions,
)
from baserate.models.inference.stacking import Runs, bounds_of, check_runs, sum_runs

_SWEPT_NODES = 128  # of each tree: beyond these, too few rows reach a node to repay a sweep
_CUTS_PER_SCALE = 127  # as many as a signed byte can count
_PAIRS_AT_ONCE = 1 << 15  # of a row and a tree


@dataclass(frozen=True, eq=False)
class Trees(Member, kind="trees"):
    """The sum over trees of the `value` of the leaf that a row reaches.

    A row moves to `children[node, 1]` if its `feature` is above the `threshold`, or is blank where
    `blank_right` is 1, and otherwise to `children[node, 0]`. A tree's nodes stand together,
    children come after their parent, and a leaf is its own child.
    """

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float32]
    blank_right: NDArray[np.int8]
    children: NDArray[np.int32]
    value: Scores
    runs: Runs = None

    @classmethod
    def of(
        cls, roots: Any, feature: Any, threshold: Any, blank_right: Any, children: Any, value: Any
    ) -> "Trees":
        """Build from arrays of any type. A leaf's children may be negative."""
        leaf = np.asarray(children)[:, 0] < 0
        exact = np.clip(threshold, np.finfo(np.float32).min, np.finfo(np.float32).max)
        rounded = exact.astype(np.float32)
        return cls(
            np.asarray(roots, np.int32),
            np.where(leaf, 0, feature).astype(np.int32),
            np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
            np.asarray(blank_right, np.int8),
            np.where(leaf[:, None], np.arange(len(leaf))[:, None], children).astype(np.int32, "C"),
            np.asarray(value, float),
        )

    @classmethod
    def from_lightgbm(cls, text: str) -> "Trees":
        """Read `Booster.model_to_string()`: one output, and no categorical splits.

        Where training saw no blanks, a blank follows the majority of rows.
        """

        def field(name: str, dtype: Any = np.int64) -> NDArray[Any]:
            return np.array(" ".join(re.findall(rf"\n{name}=(.*)", text)).split(), dtype)

        leaves, flags = field("num_leaves"), field("decision_type")
        if np.any(flags & 1):
            raise InputError("Categorical splits cannot be stored. Encode the categories first.")
        sizes = 2 * leaves - 1
        roots = np.cumsum(sizes) - sizes
        is_split = np.arange(sizes.sum()) < np.repeat(roots + leaves - 1, sizes)
        links = np.column_stack([field("left_child"), field("right_child")])
        tree = np.repeat(np.arange(len(leaves)), leaves - 1)[:, None]
        links = roots[tree] + np.where(links < 0, leaves[tree] - 1 + ~links, links)

        def nodes(at_splits: NDArray[Any], at_leaves: Any = 0) -> NDArray[Any]:
            merged = np.empty((len(is_split), *at_splits.shape[1:]), at_splits.dtype)
            merged[is_split], merged[~is_split] = at_splits, at_leaves
            return merged

        count = nodes(field("internal_count"), field("leaf_count"))[links]
        blank_right = np.where(flags >> 2 == 2, flags & 2 == 0, count[:, 1] > count[:, 0])
        return cls.of(
            roots,
            nodes(field("split_feature")),
            nodes(field("threshold", float)),
            nodes(blank_right),
            nodes(links, -1),
            nodes(np.zeros(len(links)), field("leaf_value", float)),
        )

    @classmethod
    def join(cls, parts: Sequence["Trees"], weights: Sequence[float]) -> "Trees":
        """The weighted sum of several sets of trees, as one."""
        starts = np.cumsum([0, *(len(part.value) for part in parts[:-1])], dtype=np.int32)
        return cls(
            np.concatenate([p.roots + start for p, start in zip(parts, starts, strict=True)]),
            np.concatenate([p.feature for p in parts]),
            np.concatenate([p.threshold for p in parts]),
            np.concatenate([p.blank_right for p in parts]),
            np.concatenate([p.children + start for p, start in zip(parts, starts, strict=True)]),
            np.concatenate([p.value * weight for p, weight in zip(parts, weights, strict=True)]),
        )

    @classmethod
    def side_by_side(cls, parts: Sequence["Trees"]) -> "Trees":
        """Trees that give a line of scores for each part."""
        runs = np.array([len(part.roots) for part in parts], np.int64)
        return replace(cls.join(parts, [1] * len(parts)), runs=runs)

    def scores(self, matrix: Matrix, compiled: bool = True) -> Scores:
        if matrix.shape[1] < self._width:
            raise InputError(f"X has {matrix.shape[1]} columns, and the trees read {self._width}.")
        if compiled:
            from baserate.models.inference import kernels

            sums = kernels.sum_trees(*kernels.flattened(matrix), self._bounds, *self.traversal)
        else:
            step = max(1, _PAIRS_AT_ONCE // len(self.roots))
            starts = range(0, max(1, len(matrix)), step)
            sums = np.hstack([self._walk(matrix[start : start + step]) for start in starts])
        return sums[0] if self.runs is None else sums

    def _walk(self, matrix: Matrix) -> Scores:
        """Take every row down every tree, a level at a time."""
        rows, cells = len(matrix), np.asarray(matrix, np.float32).ravel()
        blanks, children = np.isnan(cells).any(), self.children.ravel()
        at = nodes = np.repeat(self.roots.astype(np.intp), rows)
        going = np.arange(len(at))
        starts = going % max(1, rows) * matrix.shape[1]
        while len(going):
            for _ in range(4):
                cell = cells.take(starts + self.feature.take(nodes))
                right = cell > self.threshold.take(nodes)
                if blanks:
                    right |= np.isnan(cell) & (self.blank_right.take(nodes) == 1)
                nodes = children.take(2 * nodes + right).astype(np.intp)
            at[going] = nodes
            unfinished = np.flatnonzero(children.take(2 * nodes) != nodes)
            going, nodes, starts = going[unfinished], nodes[unfinished], starts[unfinished]
        return sum_runs(self.value.take(at).reshape(len(self.roots), rows), self._bounds)

    @property
    def numpy_seconds(self) -> float:
        return 1e-7 * len(self.roots)

    @cached_property
    def _width(self) -> int:
        return int(self.feature.max()) + 1

    @cached_property
    def _bounds(self) -> NDArray[np.int64]:
        return bounds_of(self.runs, len(self.roots))

    @cached_property
    def traversal(self) -> "TreeTraversal":
        return _plan_sweep(self)

    @property
    def _sizes(self) -> NDArray[Any]:
        return np.diff(self.roots, append=len(self.value))

    def check(self, width: int) -> None:
        require_numbers(self.value, None)
        count = len(self.value)
        require_numbers(self.threshold, count)
        require_positions(self.roots, count, None)
        require_positions(self.feature, width, count)
        require_positions(self.blank_right, 2, count)
        require_positions(self.children, count, count, 2)
        check_runs(self.runs, len(self.roots))
        require(self.roots[0] == 0 and self._sizes.min() > 0, "its trees overlap")
        ends = np.repeat(self.roots + self._sizes, self._sizes)
        left, right, own = *self.children.T, np.arange(count)
        onward = (np.minimum(left, right) > own) & (np.maximum(left, right) < ends)
        require(np.all(onward | (left == own) & (right == own)), "a tree has a loop")


class TreeTraversal(NamedTuple):
    """Trees laid out for `kernels.sum_trees`.

    A lane is a column whose blanks are filled with `blanks`, to go left or right. A scale is a run
    of one lane's sorted `cuts`, so a cell's rank on it fits a byte and settles each of its splits.
    """

    read: NDArray[np.intp]  # the column of each lane
    blanks: NDArray[np.float32]
    cuts: NDArray[np.float32]
    scales: NDArray[np.uint32]  # lane, first cut, end of cuts
    scale: NDArray[np.uint32]  # of each swept split
    splits: NDArray[np.uint8]  # rank of the cut, and node, left and right within the tree
    trees: NDArray[np.uint32]  # root, first split, end of splits, whether it has unswept nodes
    lane: NDArray[np.uint32]
    threshold: NDArray[np.float32]
    children: NDArray[np.uint32]
    value: Scores


def _plan_sweep(trees: Trees) -> TreeTraversal:
    sizes, threshold = trees._sizes, trees.threshold.astype(np.float32)
    kind = 2 * trees.feature.astype(np.intp) + trees.blank_right
    present = np.bincount(kind) > 0
    lanes, lane = np.flatnonzero(present), (np.cumsum(present) - 1)[kind]
    root = np.repeat(trees.roots, sizes)
    own, left, right = np.arange(len(root)) - root, *(trees.children.T - root)
    swept = np.flatnonzero((left != own) & (np.maximum(left, right) < _SWEPT_NODES))
    cuts, scales, scale, rank = _scales(lane[swept], threshold[swept])
    first, last = np.searchsorted(swept, [trees.roots, trees.roots + sizes])
    splits = np.column_stack([rank, own[swept], left[swept], right[swept]]).astype(np.uint8)
    spans = np.column_stack([trees.roots, first, last, sizes > _SWEPT_NODES])
    scales, scale, spans, lane = (part.astype(np.uint32) for part in (scales, scale, spans, lane))
    blanks = np.where(lanes % 2, np.inf, -np.inf).astype(np.float32)
    nodes = lane, threshold, trees.children.astype(np.uint32).ravel(), trees.value.astype(float)
    return TreeTraversal(lanes // 2, blanks, cuts, scales, scale, splits, spans, *nodes)


def _scales(lane: NDArray[Any], threshold: NDArray[np.float32]) -> tuple[NDArray[Any], ...]:
    """The cuts and the scales for these splits, and each split's scale and rank."""
    tests, test = np.unique(lane + 1j * threshold, return_inverse=True)  # sorts by lane, then cut
    rank = (np.arange(len(tests)) - np.searchsorted(tests.real, tests.real)) % _CUTS_PER_SCALE
    scale = np.cumsum(rank == 0) - 1
    lengths = 2 ** np.frexp(np.bincount(scale))[1]  # the next power of two
    ends = np.cumsum(lengths)
    cuts = np.full(lengths.sum(), np.inf, np.float32)
    cuts[(ends - lengths)[scale] + rank] = tests.imag
    scales = np.column_stack([tests.real[rank == 0], ends - lengths, ends])
    return cuts, scales, scale[test], rank[test]
