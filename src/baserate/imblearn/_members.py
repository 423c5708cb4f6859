"""The members of an ensemble as scikit-learn estimators, for plots, SHAP and importances."""

import copy
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from baserate.models.ensembles.trainers import Rescaling
from baserate.models.ensembles.votes import BoostedVote, ClassTrees, Hard, OnColumns, Vote

_LEAF, _UNDEFINED = -1, -2  # as scikit-learn's trees mark a leaf
_converted: WeakKeyDictionary[Vote, list[Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Converter:
    """What the members of one ensemble share. Each takes only the columns that it could use."""

    classes: np.ndarray
    width: int
    rescaling: Rescaling | None
    _blanks: dict[int, DecisionTreeClassifier] = field(default_factory=dict)

    def members(self, vote: Vote) -> list[Any]:
        if vote not in _converted:
            _converted[vote] = list(map(self._member, vote.members))
        return _converted[vote]

    def _member(self, member: Any) -> Any:
        match member:
            case OnColumns(inner) | Hard(inner):
                return self._member(inner)
            case BoostedVote():
                return self._boosted(member)
            case ClassTrees(columns=columns):
                blank = self._blank(self.width if columns is None else len(columns))
                return _tree(member, blank, self.rescaling)
        return member

    def _blank(self, width: int) -> DecisionTreeClassifier:
        if width not in self._blanks:
            labels = np.tile(self.classes, 2)
            self._blanks[width] = DecisionTreeClassifier().fit(
                np.zeros((len(labels), width)), labels
            )
        return copy.copy(self._blanks[width])

    def _boosted(self, vote: BoostedVote) -> AdaBoostClassifier:
        model = AdaBoostClassifier(n_estimators=len(vote.members))
        model.estimators_, model.n_features_in_ = self.members(vote), self.width
        model.estimator_weights_, model.estimator_errors_ = vote.says, vote.errors
        model.classes_, model.n_classes_ = self.classes, len(self.classes)
        return model


def _tree(
    member: ClassTrees, blank: DecisionTreeClassifier, rescaling: Rescaling | None
) -> DecisionTreeClassifier:
    """Put the nodes into a fitted tree, by the way that pickle would."""
    ours, (make, arguments, state) = member.shares[0], blank.tree_.__reduce__()
    count = len(ours.value)
    is_leaf, nodes = ours.children[:, 0] == np.arange(count), np.zeros(count, state["nodes"].dtype)
    feature = ours.feature if member.columns is None else member.columns.searchsorted(ours.feature)
    nodes["left_child"], nodes["right_child"] = np.where(is_leaf, _LEAF, ours.children.T)
    cuts = ours.threshold if rescaling is None else rescaling.undo(ours.threshold, ours.feature)
    nodes["feature"], nodes["threshold"] = np.where(is_leaf, _UNDEFINED, [feature, cuts])
    statistics = np.transpose(np.asarray(member.statistics))
    nodes["n_node_samples"], nodes["weighted_n_node_samples"], nodes["impurity"] = statistics
    nodes["missing_go_to_left"] = 1
    later = np.column_stack([trees.value for trees in member.shares])
    values = np.column_stack([(1 - later.sum(axis=1)).clip(0), later])[:, None].copy()
    depth, level = 0, np.flatnonzero(~is_leaf[:1])
    while len(level):
        below = ours.children[level].ravel()
        depth, level = depth + 1, below[~is_leaf[below]]
    blank.tree_ = make(*arguments)  # Only an empty one makes room for the nodes.
    blank.tree_.__setstate__(
        state | {"max_depth": depth, "node_count": count, "nodes": nodes, "values": values}
    )
    return blank
