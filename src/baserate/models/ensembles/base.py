"""What the balanced ensembles share: their draws, their members and their calibration."""

from abc import abstractmethod
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import joblib  # type: ignore[import-untyped]
import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, check_array, get_tags

from baserate._utils.validation import check_whole
from baserate.errors import InputError
from baserate.features.inputs import is_frame, is_sparse
from baserate.models.ensembles.schemes import Draws, bag, out_of_bag
from baserate.models.ensembles.trainers import (
    EstimatorTrainer,
    Rescaling,
    Trainer,
    TreeShape,
    TreeTrainer,
)
from baserate.models.ensembles.votes import Vote
from baserate.models.remedies.base import HeldOut, RemedyClassifier
from baserate.models.training_data import TrainingData
from baserate.models.wrapping import check_classifier, checked_features, generator
from baserate.sampling.classes import Classes, rows_to_keep

# A rare row is in most draws, so its out-of-bag vote is noisier than the full one. With 4 voters
# that made the probabilities 8% too low, and with 37 it does not show.
_FEWEST_VOTERS = 25

GLOSSARY = {
    "n_estimators": "The number of members.",
    "sampling_strategy": """The class sizes in each member's draw, as for `RandomUnderSampler`:
        "auto" cuts every class to the smallest. Also a ratio, a dict of class: rows, and more.""",
    "replacement": "Whether a draw can take a row of a class that it cuts more than once.",
    "bootstrap": "Whether the rows of every class are drawn with replacement.",
    "oob_score": "Whether to score each training row by the members that never saw it.",
    "warm_start": "Whether `fit` keeps the members that it has, and adds up to `n_estimators`.",
    "calibration": """How `predict_proba` returns to the natural rate. "held-out" fits a map on
        rows that were not trained on, "prior" rescales the odds by the class shares, and None
        gives the vote shares.""",
    "cv": "The folds for the calibration: a number or a splitter.",
    "n_jobs": "Threads to use. By default one, and with -1 every core.",
}


class BalancedEnsemble(RemedyClassifier):
    """A vote among members that each train on a draw in which the classes are balanced."""

    n_estimators: int
    sampling_strategy: Any
    n_jobs: int | None
    estimator: Any = None
    _rescaling: Rescaling | None = None

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        return list(self.vote_.members)

    @property
    def estimator_weights_(self) -> np.ndarray:
        """Each member's share of the vote."""
        return self.vote_.weights

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the gain in purity."""
        importances = self.vote_.feature_importances_
        return importances / (importances.sum() or 1)

    @abstractmethod
    def _build(self, trainer: Trainer, draws: Draws, rng: np.random.Generator) -> Vote: ...

    def _tree_shape(self, width: int) -> TreeShape:
        return TreeShape()

    def _own_estimator(self) -> Any:
        """The classifier to copy for each member, or None for trees of our own."""
        return self.estimator

    def _read(self, X: Any, reset: bool) -> Any:
        if (estimator := self._own_estimator()) is not None:
            check_classifier(estimator)
            return checked_features(self, X, reset)
        cells = _numbers(checked_features(self, X, reset))
        if reset:
            self._sparse = is_sparse(cells)
            self._rescaling = None if self._sparse else Rescaling.needed(cells)
        cells = cells.toarray() if is_sparse(cells) and not self._sparse else cells
        cells = cells if self._rescaling is None else self._rescaling.apply(cells)
        form = {"order": "C" if reset else None, "ensure_all_finite": "allow-nan"}
        return check_array(cells, "csr", dtype=np.float32, input_name="X", **form)

    def _settle(self, data: TrainingData) -> None:
        check_whole(self.n_estimators, "n_estimators")
        self._binned = None
        if self._own_estimator() is None and not is_sparse(data.X):
            self._binned = TreeTrainer.on(data, self._tree_shape(data.X.shape[1]))

    def _assess(self, data: TrainingData) -> None:
        super()._assess(data)
        self._binned = None  # A fitted model keeps no training rows.

    def _train(self, data: TrainingData) -> None:
        draws = self._draws(data)
        self.tilt_ = draws.counts / data.totals
        if data.weights is not None:  # Weights act within a class; the draw sets the class sizes.
            data = data.reweighted(([*map(len, draws.pools)] / data.totals)[data.codes])
        self.vote_ = self._build(self._trainer(data), draws, generator(self.random_state))

    def _trainer(self, data: TrainingData) -> Trainer:
        if self._binned is not None:
            return self._binned.reading(data)
        if (estimator := self._own_estimator()) is None:
            estimator = DecisionTreeClassifier(**vars(self._tree_shape(data.X.shape[1])))
        return EstimatorTrainer(data, estimator)

    def _draws(self, data: TrainingData) -> Draws:
        counted = data.codes if data.weights is None else np.where(data.weights > 0, data.codes, -1)
        pools = [np.flatnonzero(counted == code) for code in range(len(data.classes))]
        sizes = np.array([*map(len, pools)])
        strategy, replace = self._draw_strategy(), bool(getattr(self, "replacement", False))
        strategy = strategy(data.y) if callable(strategy) else strategy
        kept = rows_to_keep(strategy, Classes(data.classes.tolist(), data.codes, sizes), replace)
        counts = [max(1, kept.get(code, size)) for code, size in enumerate(sizes.tolist())]
        return Draws(pools, counts, [replace and code in kept for code in range(len(pools))])

    def _draw_strategy(self) -> Any:
        return self.sampling_strategy

    def _scores(self, X: Any) -> np.ndarray:
        return self.vote_.predict_proba(X, self.n_jobs or 1)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), self._own_estimator()
        if inner is None:
            tags.input_tags.sparse = tags.input_tags.allow_nan = True
        else:
            taken = get_tags(inner).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = taken.sparse, taken.allow_nan
        return tags


class IndependentEnsemble(BalancedEnsemble):
    """Members do not learn from each other, so they train at once and more can be added."""

    warm_start: bool

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each member trained on."""
        return self._samples

    @property
    def estimators_features_(self) -> list[np.ndarray]:
        """The columns that each member could use."""
        own = (getattr(member, "columns", None) for member in self.vote_.members)
        return [np.arange(self.n_features_in_) if chosen is None else chosen for chosen in own]

    @property
    def _continues(self) -> bool:
        return self.warm_start and hasattr(self, "vote_")

    def _read(self, X: Any, reset: bool) -> Any:
        return super()._read(X, reset and not self._continues)

    def _settle(self, data: TrainingData) -> None:
        super()._settle(data)
        self._earlier: list[tuple[Any, np.ndarray]] = []
        rows = (
            joblib.hash((data.X, data.y)) if self.warm_start else None
        )  # None matches no later fit
        if not self._continues:
            self._first_fit: tuple[list[Any], str | None] = data.classes.tolist(), rows
            self._same_rows = True
            return
        self._same_rows &= rows == self._first_fit[1]
        if data.classes.tolist() != self._first_fit[0] or self.n_estimators < len(self._samples):
            raise InputError(
                f"With warm_start, y must hold the classes {self._first_fit[0]}, and n_estimators "
                f"must be {len(self._samples)} or more. To start afresh, pass warm_start=False."
            )
        self._earlier = list(zip(self.vote_.members, self._samples, strict=True))

    def _bag(self, train: Callable[..., Any], draws: Draws, rng: np.random.Generator) -> Vote:
        # Used once: the copies that train on folds must not start from members that saw all rows.
        earlier, self._earlier = self._earlier, []
        vote, self._samples = bag(train, draws, self.n_estimators, rng, self.n_jobs or 1, earlier)
        return vote

    def _fold_jobs(self) -> int:
        return 1


class BaggedEnsemble(IndependentEnsemble):
    """The rows that members left out calibrate the vote for free."""

    bootstrap: bool
    max_samples: float | None
    oob_score: bool

    def _draws(self, data: TrainingData) -> Draws:
        draws = super()._draws(data)
        share = 1.0 if self.max_samples is None else self.max_samples
        share = share_of(share, self._rows_to_sample(data, draws), "max_samples")
        counts = [max(1, round(count * share)) for count in draws.counts]
        draws = Draws(draws.pools, counts, [self.bootstrap or again for again in draws.replace])
        self._left_out = draws.share_left_out
        if self.oob_score and not self._left_out:
            raise InputError(
                "Every member sees all the rows of one class, so none of them is out of bag. "
                "Pass bootstrap=True, or oob_score=False."
            )
        return draws

    def _rows_to_sample(self, data: TrainingData, draws: Draws) -> int:
        """What a count in `max_samples` is out of."""
        return len(data.codes)

    def _assess(self, data: TrainingData) -> None:
        if self.oob_score and not self._same_rows:
            raise InputError(
                "oob_score needs every fit to be on the same rows, with warm_start from the first. "
                "Pass oob_score=False."
            )
        if self.oob_score:
            votes = out_of_bag(self.vote_, self.estimators_samples_, data.X, self.n_jobs or 1)
            self.oob_decision_function_ = votes
            rows = np.flatnonzero(~np.isnan(votes[:, 0]))
            weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
            codes = data.codes[rows]
            right = np.bincount(codes, weights * (votes[rows].argmax(axis=1) == codes))
            self.oob_score_ = float(np.mean(right / np.bincount(codes, weights)))
        super()._assess(data)

    def _held_out(self, data: TrainingData) -> HeldOut | None:
        related = data.groups is not None or data.times is not None
        voters = self._left_out * self.n_estimators * self._same_rows
        if not related and isinstance(self.cv, Integral) and voters >= _FEWEST_VOTERS:
            votes = out_of_bag(self.vote_, self.estimators_samples_, data.X, self.n_jobs or 1)
            rows = np.flatnonzero(~np.isnan(votes[:, 0]))
            if np.bincount(data.codes[rows], minlength=len(data.classes)).all():
                return rows, votes[rows]
        return super()._held_out(data)


def _numbers(X: Any) -> Any:
    """Give a matrix. A frame of plain numbers is spared scikit-learn's check of each column."""
    cells = np.asarray(X) if is_frame(X) else X
    if cells.dtype.kind in "biuf" and cells.ndim == 2 and min(cells.shape):
        return cells
    return check_array(X, "csr", dtype=np.float64, ensure_all_finite=False, input_name="X")


def share_of(value: Any, whole: int, name: str) -> float:
    """Read a count, or a fraction, as a share of `whole`."""
    share = int(value) / whole if isinstance(value, Integral) else value
    if (
        not isinstance(share, Real)
        or not float(share) > 0
        or (isinstance(value, float) and value > 1)
    ):
        raise InputError(
            f"{name} must be a count, or a fraction above 0 up to 1, and is {value!r}."
        )
    return min(float(share), 1.0)
