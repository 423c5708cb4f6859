"""Samplers run one after another, and the well-known pairs.

Batista, Prati and Monard (2004), "A study of the behavior of several methods for balancing machine
learning training data".
"""

from collections.abc import Sequence
from dataclasses import field
from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import clone

from baserate.errors import InputError
from baserate.sampling.base import OverSampler, Resampled, Sampler, parameters
from baserate.sampling.condensed import CondensedNearestNeighbour
from baserate.sampling.containers.arrays import SpareArray
from baserate.sampling.edited import EditedNearestNeighbours
from baserate.sampling.origin import Origin
from baserate.sampling.smote import SMOTE
from baserate.sampling.space import DistanceSampler
from baserate.sampling.strategy import Strategy
from baserate.sampling.tomek import TomekLinks

IN_PLACE = (EditedNearestNeighbours, TomekLinks)


class InSequence(Sampler):
    def fit(self, X: Any, y: Any) -> Any:
        self._adopt(self._steps()[0].fit(X, y))
        return self

    def _resample(self, X: Any, y: Any) -> Resampled:
        self.samplers_ = self._steps()
        for before, sampler in zip([None, *self.samplers_], self.samplers_, strict=False):
            fresh = isinstance(before, OverSampler) and type(X) is np.ndarray
            if fresh and isinstance(sampler, IN_PLACE) and X.dtype.kind in "biuf":
                X = SpareArray(X)
            X, y = sampler.fit_resample(X, y)
        self._adopt(self.samplers_[0])
        return Resampled(X, y, reduce(Origin.then, [step.origin_ for step in self.samplers_]))

    def _adopt(self, first: Sampler) -> None:
        for name in ("sampling_strategy_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(first, name):
                setattr(self, name, getattr(first, name))

    def _steps(self) -> list[Sampler]:
        raise NotImplementedError


def _copy_of(sampler: Any) -> Sampler:
    if not isinstance(sampler, Sampler):
        raise InputError(
            f"{sampler!r} is not a sampler from baserate.sampling. Import it from there, or wrap "
            "its fit_resample in a FunctionSampler."
        )
    return clone(sampler)


@parameters
class Chain(InSequence):
    """Run any `samplers` in turn. `origin_` traces the last output back to the first input.

    A `random_state` seeds those of them that have none.

    >>> from baserate.sampling import RandomUnderSampler
    >>> chain = Chain([SMOTE(sampling_strategy=0.5, k_neighbors=1), RandomUnderSampler()])
    >>> chain.fit_resample([[x] for x in range(10)], [0] * 8 + [1] * 2)[1]
    [0, 0, 0, 0, 1, 1, 1, 1]
    """

    samplers: Sequence[Sampler] = field(kw_only=False)
    random_state: Any = None

    def _steps(self) -> list[Sampler]:
        if not isinstance(self.samplers, Sequence) or not self.samplers:
            raise InputError(f"Chain needs a list of samplers, and got {self.samplers!r}.")
        return [_seeded(_copy_of(sampler), self.random_state) for sampler in self.samplers]


def _seeded(sampler: Sampler, random_state: Any) -> Sampler:
    if getattr(sampler, "random_state", 0) is None:
        sampler.set_params(random_state=random_state)
    return sampler


@parameters
class Recipe(DistanceSampler, InSequence):
    sampling_strategy: Strategy = "auto"

    def _step(self, given: Any, default: type[Sampler], **settings: Any) -> Sampler:
        """The sampler that was given, or the default one with this recipe's settings."""
        if given is not None:
            return _seeded(_copy_of(given), getattr(self, "random_state", None))
        shared = {name: value for name, value in vars(self).items() if hasattr(default, name)}
        return default(**shared | settings)


@parameters
class SMOTEENN(Recipe):
    """SMOTE, and then edited nearest neighbours on every class. `smote` and `enn` replace them."""

    _sampling_type = "over-sampling"

    random_state: Any = None
    smote: Any = None
    enn: Any = None

    def _steps(self) -> list[Sampler]:
        self.smote_ = self._step(self.smote, SMOTE)
        self.enn_ = self._step(self.enn, EditedNearestNeighbours, sampling_strategy="all")
        return [self.smote_, self.enn_]


@parameters
class SMOTETomek(Recipe):
    """SMOTE, and then both ends of each Tomek link go. `smote` and `tomek` replace the steps."""

    _sampling_type = "over-sampling"

    random_state: Any = None
    smote: Any = None
    tomek: Any = None

    def _steps(self) -> list[Sampler]:
        self.smote_ = self._step(self.smote, SMOTE)
        self.tomek_ = self._step(self.tomek, TomekLinks, sampling_strategy="all")
        return [self.smote_, self.tomek_]


class ThenTomek(Recipe):
    """Both steps clean the same classes, even if the first leaves one of them the smallest."""

    def _resample(self, X: Any, y: Any) -> Resampled:
        self.fit(X, y)
        return super()._resample(X, y)

    def _tomek(self) -> Sampler:
        cleaned = list(getattr(self, "sampling_strategy_", ()))
        return self._step(None, TomekLinks, sampling_strategy=cleaned)


@parameters
class CNNTomek(ThenTomek):
    """Condensed nearest neighbours, then Tomek links: one-sided selection as textbooks give it."""

    random_state: Any = None
    n_neighbors: Any = None
    n_seeds_S: int = 1

    def _steps(self) -> list[Sampler]:
        return [self._step(None, CondensedNearestNeighbour), self._tomek()]


@parameters
class ENNTomek(ThenTomek):
    """Edited nearest neighbours, then Tomek links: neighbourhood cleaning as textbooks give it."""

    n_neighbors: Any = 3
    kind_sel: str = "all"

    def _steps(self) -> list[Sampler]:
        return [self._step(None, EditedNearestNeighbours), self._tomek()]
