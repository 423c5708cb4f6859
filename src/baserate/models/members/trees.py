"""Decision trees as plain arrays, and a kernel that walks many rows down a tree at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.models.features import Matrix
from baserate.models.members.base import Member, Scores, require, require_numbers, require_positions
from baserate.neighbors.compiled import kernel, read_only

_BATCH = 128


@dataclass(frozen=True, eq=False)
class Trees(Member, kind="trees"):
    """The sum over trees of the `value` of the leaf that a row reaches.

    A row moves to `children[node, 1]` if its `feature` is above the `threshold`, or is blank where
    `blank_right` is 1, and otherwise to `children[node, 0]`. Children come after their parent, and
    a leaf is its own child.
    """

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float32]
    blank_right: NDArray[np.int8]
    children: NDArray[np.int32]
    value: Scores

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

    def scores(self, matrix: Matrix) -> Scores:
        return _walk(read_only(np.ascontiguousarray(matrix, np.float32)), *self._tables)

    @cached_property
    def _tables(self) -> tuple[NDArray[Any], ...]:
        """Unsigned positions spare the kernel a test for negative indices at every step."""
        return (
            self.roots.astype(np.uint32),
            (2 * self.feature + self.blank_right).astype(np.uint32) * np.uint32(_BATCH),
            self.threshold.astype(np.float32),
            self.children.astype(np.uint32).ravel(),
            self.value.astype(float),
        )

    def check(self, width: int) -> None:
        require_numbers(self.value, None)
        count = len(self.value)
        require_numbers(self.threshold, count)
        require_positions(self.roots, count, None)
        require_positions(self.feature, width, count)
        require_positions(self.blank_right, 2, count)
        require_positions(self.children, count, count, 2)
        require(np.all(self.children >= np.arange(count)[:, None]), "a tree has a loop")


@kernel
def _walk(
    matrix: Matrix, roots: Any, column: Any, threshold: Any, children: Any, value: Any
) -> Scores:
    """Rows descend in step and without branches, so the processor can overlap their moves."""
    rows, width = matrix.shape
    total = np.zeros(rows)
    cells = np.empty(2 * width * _BATCH, np.float32)  # each column twice: blanks low, blanks high
    at = np.empty(_BATCH, np.uint32)
    for start in range(0, rows, _BATCH):
        size = min(_BATCH, rows - start)
        for i in range(size):
            for j in range(width):
                cell = matrix[start + i, j]
                cells[2 * j * _BATCH + i] = -np.inf if np.isnan(cell) else cell
                cells[(2 * j + 1) * _BATCH + i] = np.inf if np.isnan(cell) else cell
        for root in roots:
            at[:size] = root
            moved = np.uint32(1)
            while moved:
                moved = np.uint32(0)
                for i in range(size):
                    node = at[i]
                    right = cells[np.uint32(column[node] + i)] > threshold[node]
                    at[i] = children[np.uint32(2 * node + right)]
                    moved |= at[i] ^ node
            for i in range(size):
                total[start + i] += value[at[i]]
    return total
