"""Balanced bagging and the balanced random forest."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_class_weight

from baserate._utils.docstrings import documented
from baserate._utils.estimators import unfitted_copy
from baserate._utils.validation import check_whole
from baserate.errors import InputError
from baserate.models.ensembles.base import GLOSSARY, BaggedEnsemble, share_of
from baserate.models.ensembles.schemes import Draws
from baserate.models.ensembles.trainers import Trainer, TreeShape
from baserate.models.ensembles.votes import Vote
from baserate.models.remedies.resampled import ResampledClassifier
from baserate.models.training_data import TrainingData


@documented(GLOSSARY)
@dataclass(eq=False, repr=False)
class BalancedBaggingClassifier(BaggedEnsemble):
    """Bag any classifier on bootstrap samples in which the classes are balanced.

    Wang and Yao (2009). `predict` is the balanced vote, and `predict_proba` is at the natural
    rate.

    Parameters:
        estimator: The classifier to copy for each member. By default, a full tree.
        max_samples: The rows to draw before balancing, as a count or a share of the table.
        max_features: The columns of each member, as a count or a share.
        bootstrap_features: Whether a member can get a column more than once.
        sampler: A sampler, such as `SMOTE()`, to balance each sample in place of under-sampling.
            It is given any `sampling_strategy` other than "auto".

    Attributes:
        classes_: The class labels.
        estimators_: The fitted members.
        estimators_samples_: The rows that each member trained on.
        oob_score_: With `oob_score`, the balanced accuracy of the out-of-bag votes.
        oob_decision_function_: With `oob_score`, those votes for each training row.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(1000, 3, rate=0.05, auc=0.95, seed=0)
        >>> flags = BalancedBaggingClassifier(random_state=0).fit(X, y).predict(X)
        >>> bool(flags[y == 1].mean() > 0.8)
        True
    """

    estimator: Any = None
    n_estimators: int = 10
    _: KW_ONLY
    max_samples: float = 1.0
    max_features: float = 1.0
    bootstrap: bool = True
    bootstrap_features: bool = False
    oob_score: bool = False
    warm_start: bool = False
    sampling_strategy: Any = "auto"
    replacement: bool = False
    sampler: Any = None
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = None

    def _own_estimator(self) -> Any:
        if self.sampler is None:
            return self.estimator
        inner = DecisionTreeClassifier() if self.estimator is None else self.estimator
        return ResampledClassifier(self._sampler(), inner, calibration=None)

    def _sampler(self) -> Any:
        if self.sampling_strategy == "auto":
            return self.sampler
        if not hasattr(self.sampler, "sampling_strategy"):
            raise InputError(f"{self.sampler!r} takes no sampling_strategy. Leave it at 'auto'.")
        return unfitted_copy(self.sampler).set_params(sampling_strategy=self.sampling_strategy)

    def _draw_strategy(self) -> Any:
        """A sampler does the balancing itself, so the draw cuts no class."""
        return self.sampling_strategy if self.sampler is None else ()

    def _build(self, trainer: Trainer, draws: Draws, rng: np.random.Generator) -> Vote:
        width = getattr(self, "n_features_in_", 1)
        wanted = max(1, int(share_of(self.max_features, width, "max_features") * width + 1e-9))

        def train(rows: np.ndarray, own: np.random.Generator) -> Any:
            if wanted == width and not self.bootstrap_features:
                return trainer.train(rows, own)
            columns = np.sort(own.choice(width, wanted, self.bootstrap_features))
            return trainer.train(rows, own, columns=columns)

        vote = self._bag(train, draws, rng)
        if self.sampler is not None:
            first = vote.members[0]
            self.tilt_ = self.tilt_ * getattr(first, "member", first).tilt_
        return vote


@documented(GLOSSARY)
@dataclass(eq=False, repr=False)
class BalancedRandomForestClassifier(BaggedEnsemble):
    """Grow a random forest whose trees each get equally many rows of every class.

    Chen, Liaw and Breiman (2004). `predict` is the balanced vote, and `predict_proba` is at the
    natural rate. Trees grow on binned columns and take blanks. For sparse input, or if a parameter
    from `criterion` on is changed, they are scikit-learn's trees.

    Parameters:
        max_depth: The most levels of a tree. By default, no limit.
        min_samples_split: The fewest rows in a node that is split, as a count or a share.
        min_samples_leaf: The fewest rows in a leaf, as a count or a share.
        max_features: The columns tried at a split: "sqrt", "log2", a count, a share, or None.
        max_samples: The rows of each tree, as a count or a share of the balanced draw.
        class_weight: A dict of class: weight, which applies on top of the balanced draw.
        criterion: The measure of impurity: "gini", "entropy" or "log_loss".
        min_weight_fraction_leaf: The least share of the weight in a leaf.
        max_leaf_nodes: The most leaves of a tree.
        min_impurity_decrease: The least gain for which a node is split.
        ccp_alpha: The strength of cost-complexity pruning.
        monotonic_cst: For each column, 1 if the probability may only rise with it, -1 if it may
            only fall, or 0.

    Attributes:
        classes_: The class labels.
        estimators_: The fitted members.
        feature_importances_: Each column's share of the gain in purity.
        estimators_samples_: The rows that each member trained on.
        oob_score_: With `oob_score`, the balanced accuracy of the out-of-bag votes.
        oob_decision_function_: With `oob_score`, those votes for each training row.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(1000, 3, rate=0.05, auc=0.95, seed=0)
        >>> forest = BalancedRandomForestClassifier(random_state=0).fit(X, y)
        >>> bool(forest.trained_proba(X)[:, 1].mean() > 0.15 > forest.predict_proba(X)[:, 1].mean())
        True
    """

    n_estimators: int = 100
    _: KW_ONLY
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    max_features: Any = "sqrt"
    max_samples: float | None = None
    bootstrap: bool = False
    oob_score: bool = False
    warm_start: bool = False
    sampling_strategy: Any = "all"
    replacement: bool = True
    class_weight: Any = None
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = None
    criterion: str = "gini"
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None

    def _own_estimator(self) -> Any:
        limits = (
            "min_weight_fraction_leaf",
            "max_leaf_nodes",
            "min_impurity_decrease",
            "ccp_alpha",
        )
        tree, usual = DecisionTreeClassifier(), self.criterion == "gini"
        if usual and self.monotonic_cst is None and not any(getattr(self, n) for n in limits):
            return None
        shared = tree.get_params().keys() - {"splitter", "class_weight", "random_state"}
        return tree.set_params(**{name: getattr(self, name) for name in shared})

    def _rows_to_sample(self, data: TrainingData, draws: Draws) -> int:
        return sum(draws.counts)

    def _tree_shape(self, width: int) -> TreeShape:
        if self.max_depth is not None:
            check_whole(self.max_depth, "max_depth")
        for name in ("min_samples_split", "min_samples_leaf"):
            share_of(getattr(self, name), 1, name)
        named = {"sqrt": math.sqrt(width), "log2": math.log2(width), None: width}
        tried = named.get(self.max_features)
        if tried is None:
            tried = share_of(self.max_features, width, "max_features") * width + 1e-9
        sizes = self.min_samples_split, self.min_samples_leaf
        return TreeShape(self.max_depth, *sizes, max(1, int(tried)))

    def _build(self, trainer: Trainer, draws: Draws, rng: np.random.Generator) -> Vote:
        if self.class_weight is not None:
            factors = self._class_weights(trainer.data, draws)
            self.tilt_ = self.tilt_ * factors
            trainer = replace(trainer, data=trainer.data.reweighted(factors[trainer.data.codes]))
        return self._bag(trainer.train, draws, rng)

    def _class_weights(self, data: TrainingData, draws: Draws) -> np.ndarray:
        if self.class_weight in ("balanced", "balanced_subsample"):
            return 1 / np.array(draws.counts)  # Of the draw, or the classes are balanced twice.
        return compute_class_weight(self.class_weight, classes=data.classes, y=data.y)
