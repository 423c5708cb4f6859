"""Ensembles that learn from their own mistakes: EasyEnsemble, RUSBoost and the self-paced one."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, cast

import numpy as np

from baserate._utils.docstrings import documented
from baserate._utils.validation import check_whole
from baserate.errors import InputError
from baserate.models.ensembles.base import GLOSSARY, BalancedEnsemble, IndependentEnsemble
from baserate.models.ensembles.schemes import Draws, boost, self_pace
from baserate.models.ensembles.trainers import Trainer, TreeShape
from baserate.models.ensembles.votes import BoostedVote, Vote
from baserate.models.training_data import TrainingData

_EASY_ROUNDS = 50


class _BoostedStumps(BalancedEnsemble):
    def _tree_shape(self, width: int) -> TreeShape:
        return TreeShape(max_depth=1)

    def _calibrate(self, data: TrainingData, rows: np.ndarray, scores: np.ndarray) -> None:
        """The level of a boosted vote varies from fit to fit, so the final fit sets it.

        Stumps cannot memorise rows, so the training rows will do for one number a class.
        """
        super()._calibrate(data, rows, scores)
        if self.estimator is None:
            final = self._scores(data.X)
            self.calibration_ = self.calibration_.levelled(final, data.totals, data.weights)


@documented(GLOSSARY)
@dataclass(eq=False, repr=False)
class EasyEnsembleClassifier(_BoostedStumps, IndependentEnsemble):
    """Take a vote among boosted models, each trained on all rare rows and as many others.

    Liu, Wu and Zhou (2009). `predict` is the balanced vote, and `predict_proba` is at the natural
    rate.

    Parameters:
        estimator: The classifier to copy for each member. By default, 50 rounds of AdaBoost on
            stumps.

    Attributes:
        classes_: The class labels.
        estimators_: The fitted members.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(1000, 3, rate=0.05, auc=0.95, seed=0)
        >>> flags = EasyEnsembleClassifier(2, random_state=0).fit(X, y).predict(X)
        >>> bool(flags[y == 1].mean() > 0.8)
        True
    """

    n_estimators: int = 10
    estimator: Any = None
    _: KW_ONLY
    warm_start: bool = False
    sampling_strategy: Any = "auto"
    replacement: bool = False
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = None

    def _build(self, trainer: Trainer, draws: Draws, rng: np.random.Generator) -> Vote:
        def boosted(rows: np.ndarray, own: np.random.Generator) -> Vote:
            return boost(trainer.only(rows), None, _EASY_ROUNDS, 1.0, own)

        train = boosted if self.estimator is None else trainer.train
        return self._bag(train, draws, rng)


@documented(GLOSSARY)
@dataclass(eq=False, repr=False)
class RUSBoostClassifier(_BoostedStumps):
    """Boost by AdaBoost, and train every round on a fresh balanced draw.

    Seiffert and others (2010). A round that does no better than chance is drawn again, and errors
    are weighed as the draws weigh the classes, so boosting runs for all its rounds. `predict` is
    the balanced vote, and `predict_proba` is at the natural rate.

    Parameters:
        estimator: The classifier to copy for each round. By default, a stump.
        learning_rate: A factor on each member's weight. Lower rates need more members.

    Attributes:
        classes_: The class labels.
        estimators_: The fitted members.
        estimator_weights_: Each member's share of the vote.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(1000, 3, rate=0.05, auc=0.95, seed=0)
        >>> flags = RUSBoostClassifier(n_estimators=10, random_state=0).fit(X, y).predict(X)
        >>> bool(flags[y == 1].mean() > 0.8)
        True
    """

    estimator: Any = None
    _: KW_ONLY
    n_estimators: int = 50
    learning_rate: float = 1.0
    sampling_strategy: Any = "auto"
    replacement: bool = False
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = None

    @property
    def _rounds(self) -> BoostedVote:
        return cast(BoostedVote, self.vote_)

    @property
    def estimator_errors_(self) -> np.ndarray:
        """Each member's weighted share of mistakes, in its round."""
        return self._rounds.errors

    def _build(self, trainer: Trainer, draws: Draws, rng: np.random.Generator) -> Vote:
        if not (isinstance(self.learning_rate, Real) and float(self.learning_rate) > 0):
            raise InputError(f"learning_rate must be above 0, and is {self.learning_rate!r}.")
        return boost(trainer, draws, self.n_estimators, self.learning_rate, rng)


@documented(GLOSSARY)
@dataclass(eq=False, repr=False)
class SelfPacedEnsembleClassifier(BalancedEnsemble):
    """Train members in turn, on balanced draws that lean toward the rows found hard so far.

    Liu and others (2020). Early draws favour easy rows, and later ones take from all levels of
    hardness alike, so a few mislabelled rows never take over. `predict` is the balanced vote, and
    `predict_proba` is at the natural rate.

    Parameters:
        estimator: The classifier to copy for each member. By default, a full tree.
        k_bins: The number of levels of hardness.

    Attributes:
        classes_: The class labels.
        estimators_: The fitted members.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(1000, 3, rate=0.05, auc=0.95, seed=0)
        >>> flags = SelfPacedEnsembleClassifier(n_estimators=5, random_state=0).fit(X, y).predict(X)
        >>> bool(flags[y == 1].mean() > 0.8)
        True
    """

    estimator: Any = None
    n_estimators: int = 50
    _: KW_ONLY
    k_bins: int = 10
    sampling_strategy: Any = "auto"
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = None

    def _build(self, trainer: Trainer, draws: Draws, rng: np.random.Generator) -> Vote:
        check_whole(self.k_bins, "k_bins")
        return self_pace(trainer, draws, self.n_estimators, self.k_bins, rng)
