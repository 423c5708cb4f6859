"""Train one member on chosen rows: a tree of our own, or a copy of any classifier."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from baserate._utils.estimators import unfitted_copy
from baserate._utils.jit import read_only
from baserate.models.ensembles import kernels
from baserate.models.ensembles.votes import ClassTrees, Hard, OnColumns
from baserate.models.inference.trees import Trees
from baserate.models.training_data import TrainingData
from baserate.models.wrapping import fit_clone, take_columns

_ROWS_FOR_EDGES, _ROWS_FOR_RESCALING = 5_000, 256
_BELOW_ANY_VALUE = -3e38


@dataclass(frozen=True)
class TreeShape:
    """How far a tree may grow. A fraction for the two sizes is a share of the tree's rows."""

    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    max_features: int | None = None


@dataclass(frozen=True)
class Rescaling:
    """A shift and a unit for each column, after which float32 tells its values apart."""

    centres: np.ndarray
    units: np.ndarray

    @classmethod
    def needed(cls, X: np.ndarray) -> Self | None:
        """Move only the columns, such as 20180129 to 20180134, whose values float32 would merge."""
        if X.dtype == np.float32:
            return None
        ordered = np.sort(X[:: len(X) // _ROWS_FOR_RESCALING + 1].T.astype(float, order="C"))
        with np.errstate(over="ignore"):
            narrow = ordered.astype(np.float32)
        exact, rough = ((cells[:, 1:] > cells[:, :-1]).sum(axis=1) for cells in (ordered, narrow))
        merged = (rough < 0.99 * exact) | np.isinf(narrow).any(axis=1)
        centres, units = np.zeros(len(ordered)), np.ones(len(ordered))
        for column in np.flatnonzero(merged):
            values = np.unique(ordered[column][~np.isnan(ordered[column])])
            centres[column] = values[len(values) // 2]
            units[column] = np.median(np.abs(values - centres[column])) or 1
        return cls(centres, units) if merged.any() else None

    def apply(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centres) / self.units

    def undo(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return values * self.units[columns] + self.centres[columns]


@dataclass(frozen=True)
class TreeTrainer:
    """Gini trees on a float32 table that is cut into 255 bins a column, once for all of them."""

    data: TrainingData
    shape: TreeShape
    edges: np.ndarray
    bins: np.ndarray

    @classmethod
    def on(cls, data: TrainingData, shape: TreeShape) -> Self:
        edges = bin_edges(data)
        return cls(data, shape, edges, kernels.bin_rows(read_only(data.X), edges))

    def reading(self, data: TrainingData) -> Self:
        """For the same rows with other weights, or for some taken from them."""
        bins = self.bins if data.taken is None else self.bins.take(data.taken, axis=1)
        return replace(self, data=data, bins=bins)

    def only(self, rows: np.ndarray) -> Self:
        return self.reading(self.data.take(rows))

    def train(
        self,
        rows: np.ndarray | None,
        rng: np.random.Generator,
        weights: np.ndarray | None = None,
        *,
        hard: bool = False,
        columns: np.ndarray | None = None,
    ) -> ClassTrees:
        """`rows` of None means all. `weights`, one for each of `rows`, replace the table's."""
        rows = np.arange(len(self.data.codes)) if rows is None else rows
        if weights is None:
            weights = np.ones(len(rows)) if self.data.weights is None else self.data.weights[rows]
        width, classes, shape = len(self.bins), len(self.data.classes), self.shape
        is_subset, columns = columns is not None, np.arange(width) if columns is None else columns
        sizes = [_rows_for(n, len(rows)) for n in (shape.min_samples_split, shape.min_samples_leaf)]
        rows, weights, bins = kernels.gather(self.bins, rows, weights, columns)
        feature, cut, child, shares, statistics, gains = kernels.grow(
            bins,
            self.data.codes[rows].astype(np.uint32),
            weights,
            classes,
            shape.max_depth or len(rows),
            *sizes,
            shape.max_features or width,
            int(rng.integers(2**31)),
        )
        feature, children = columns[feature], np.column_stack([child, child + 1])
        nodes = [0], feature, self.edges[feature, cut], np.zeros(len(cut)), children
        values = np.eye(classes)[shares.argmax(axis=1)] if hard else shares
        importances = np.bincount(columns, gains, width) / (gains.sum() or 1)
        trees = [Trees.of(*nodes, value.copy()) for value in values.T[1:]]
        return ClassTrees(trees, importances, statistics, columns if is_subset else None)

    def mistakes(self, member: ClassTrees) -> np.ndarray:
        """Which rows a hard member gets wrong. A stump is read straight off its column."""
        first = member.shares[0]
        if len(first.value) != 3:
            return _mistakes(member, self.data)
        votes = [trees.value[1:] for trees in member.shares]
        left, right = (np.arange(1, len(votes) + 1) @ votes).astype(int)
        column = first.feature[0]
        goes_right = self.bins[column] > int(self.edges[column].searchsorted(first.threshold[0]))
        return (goes_right & self._outside[right]) | (~goes_right & self._outside[left])

    @cached_property
    def _outside(self) -> np.ndarray:
        """For each class, which rows are not of it."""
        return self.data.codes != np.arange(len(self.data.classes))[:, None]


def _mistakes(member: Any, data: TrainingData) -> np.ndarray:
    return member.predict_proba(data.X).argmax(axis=1) != data.codes


def _rows_for(size: float, rows: int) -> int:
    return int(np.ceil(size * rows)) if isinstance(size, float) else int(size)


def bin_edges(data: TrainingData) -> np.ndarray:
    """Cut points that share out the rows evenly, as a balanced draw would see them."""
    pools = [np.flatnonzero(data.codes == code) for code in range(len(data.classes))]
    size = int(np.clip(min(map(len, pools)), _ROWS_FOR_EDGES // 2, _ROWS_FOR_EDGES))
    places = [np.linspace(0, len(pool) - 1, min(size, 8 * len(pool))).astype(int) for pool in pools]
    sample = data.X[np.concatenate([pool[at] for pool, at in zip(pools, places, strict=True)])]
    edges = np.full((sample.shape[1], kernels.BINS), np.inf, np.float32)
    edges[:, 0] = _BELOW_ANY_VALUE
    ordered = sample.T.copy()
    ordered.sort()  # blanks come last
    kernels.cut_columns(ordered, edges, np.empty(len(sample), np.intp), np.empty(len(sample)))
    return edges


@dataclass(frozen=True)
class EstimatorTrainer:
    """Copies of the caller's classifier, each with its own seed."""

    data: TrainingData
    estimator: Any

    def only(self, rows: np.ndarray) -> Self:
        return replace(self, data=self.data.take(rows))

    def train(
        self,
        rows: np.ndarray | None,
        rng: np.random.Generator,
        weights: np.ndarray | None = None,
        *,
        hard: bool = False,
        columns: np.ndarray | None = None,
    ) -> Any:
        """`rows` of None means all. `weights`, one for each of `rows`, replace the table's."""
        part = self.data if rows is None else self.data.take(rows)
        if weights is not None:
            part = replace(part, weights=weights)
        if columns is not None:
            part = replace(part, X=take_columns(part.X, columns))
        seeds = [name for name in self.estimator.get_params() if name.endswith("random_state")]
        seeded = unfitted_copy(self.estimator).set_params(
            **{n: int(rng.integers(2**31)) for n in seeds}
        )
        member = fit_clone(seeded, part)
        if hard or not hasattr(member, "predict_proba"):
            member = Hard(member)
        return member if columns is None else OnColumns(member, columns)

    def mistakes(self, member: Any) -> np.ndarray:
        return _mistakes(member, self.data)


Trainer = TreeTrainer | EstimatorTrainer
