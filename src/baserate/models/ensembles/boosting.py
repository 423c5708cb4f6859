"""Ensembles that learn from their own mistakes: EasyEnsemble, RUSBoost and the self-paced one."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np

from baserate.errors import InputError
from baserate.models.data import Examples, check_whole
from baserate.models.ensembles.base import BalancedEnsemble
from baserate.models.ensembles.schemes import Draws, bag, boost, self_pace
from baserate.models.ensembles.trainers import Trainer, TreeShape
from baserate.models.ensembles.votes import Vote

_EASY_ROUNDS = 50


class _BoostedStumps(BalancedEnsemble):
    def _tree_shape(self, width: int) -> TreeShape:
        return TreeShape(max_depth=1)

    def _calibrate(self, data: Examples, rows: np.ndarray, scores: np.ndarray) -> None:
        """The level of a boosted vote varies from fit to fit, so the final fit sets it.

        Stumps cannot memorise rows, so the training rows will do for one number a class.
        """
        super()._calibrate(data, rows, scores)
        if self.estimator is None:
            final = self._scores(data.X)
            self.calibration_ = self.calibration_.levelled(final, data.totals, data.weights)


@dataclass(eq=False, repr=False)
class EasyEnsembleClassifier(_BoostedStumps):
    """A vote among boosted models, each on all rare rows and as many others (Liu et al. 2009).

    Each member is 50 rounds of AdaBoost on stumps, or else a copy of `estimator`.

    >>> from baserate.datasets import gaussian_classes
    >>> X, y = gaussian_classes(2000, 3, rate=0.05, auc=0.95, seed=0)
    >>> flags = EasyEnsembleClassifier(3, random_state=0).fit(X, y).predict(X)
    >>> bool(flags[y == 1].mean() > 0.8)
    True
    """

    n_estimators: int = 10
    estimator: Any = None
    _: KW_ONLY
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
        return bag(train, draws, self.n_estimators, rng, self.n_jobs or 1)[0]

    def _fold_jobs(self) -> int:
        return 1


@dataclass(eq=False, repr=False)
class RUSBoostClassifier(_BoostedStumps):
    """AdaBoost in which every round trains on a fresh balanced draw (Seiffert et al. 2010).

    `estimator` defaults to a stump. A round that does no better than chance is drawn again, and
    errors are weighed as the draws weigh the classes, so boosting runs for all `n_estimators`.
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

    def _build(self, trainer: Trainer, draws: Draws, rng: np.random.Generator) -> Vote:
        if not (isinstance(self.learning_rate, Real) and float(self.learning_rate) > 0):
            raise InputError(f"learning_rate must be above 0, and is {self.learning_rate!r}.")
        return boost(trainer, draws, self.n_estimators, self.learning_rate, rng)


@dataclass(eq=False, repr=False)
class SelfPacedEnsembleClassifier(BalancedEnsemble):
    """Balanced draws that lean toward the rows that the vote so far finds hard (Liu et al. 2020).

    Rows are sorted into `k_bins` by hardness. Early draws favour easy bins, and later ones take
    from all bins alike, so a few mislabelled rows never take over. `estimator` defaults to a tree.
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
