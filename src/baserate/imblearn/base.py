"""The bases of a sampler of your own, which implements `_fit_resample` on arrays."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from baserate._utils.docstrings import documented
from baserate.imblearn.utils import check_sampling_strategy, check_target_type
from baserate.sampling import FunctionSampler, Sampler
from baserate.sampling.base import Cleaner, OverSampler, UnderSampler
from baserate.sampling.glossary import GLOSSARY
from baserate.sampling.random import RandomUnderSampler

__all__ = [
    "BaseCleaningSampler",
    "BaseOverSampler",
    "BaseSampler",
    "BaseUnderSampler",
    "FunctionSampler",
    "SamplerMixin",
    "is_sampler",
]
_PARAMS = {"params": "Passed on to `_fit_resample`."}


def is_sampler(estimator: object) -> bool:
    """Say whether an object resamples.

    Parameters:
        estimator: Any object.

    Returns:
        Whether it has `fit_resample`.

    Examples:
        >>> is_sampler(FunctionSampler())
        True
    """
    return hasattr(estimator, "fit_resample")


class SamplerMixin(ABC):
    """Give `fit` and `fit_resample` to a class that has `_fit_resample(X, y)`.

    That method gets arrays, reads `sampling_strategy_`, and returns the new arrays. Frames and
    one-hot labels are rebuilt from those. baserate's own samplers count as instances.

    Examples:
        >>> isinstance(FunctionSampler(), SamplerMixin)
        True
    """

    _sampling_type = "bypass"
    sampling_strategy: Any = "auto"

    @documented(GLOSSARY, {"params": "Unused."})
    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Check the input and work out `sampling_strategy_`, without resampling.

        Returns:
            The sampler.
        """
        validate_data(self, X, y, skip_check_array=True)
        strategy, kind = self.sampling_strategy, self._sampling_type
        self.sampling_strategy_ = check_sampling_strategy(strategy, check_target_type(y), kind)
        return self

    @documented(GLOSSARY, _PARAMS)
    def fit_resample(self, X: Any, y: Any, **params: Any) -> tuple[Any, ...]:
        """Resample the rows.

        Returns:
            The new `X` and `y`, in the kinds of container that were given.
        """
        self.fit(X, y)
        return FunctionSampler(func=partial(self._on_arrays, **params)).fit_resample(X, y)

    def _on_arrays(self, X: Any, y: Any, **params: Any) -> tuple[Any, Any]:
        labels, is_one_hot = check_target_type(y, indicate_one_vs_all=True)
        rows, new = self._fit_resample(X, labels, **params)[:2]
        if is_one_hot:
            return rows, np.eye(y.shape[1], dtype=y.dtype)[new]
        return rows, np.reshape(new, (-1, *y.shape[1:]))

    @abstractmethod
    def _fit_resample(self, X: Any, y: Any, **params: Any) -> tuple[Any, ...]: ...


class BaseSampler(SamplerMixin, OneToOneFeatureMixin, BaseEstimator):
    """Build a sampler as a scikit-learn estimator.

    Parameters:
        sampling_strategy: The classes to resample, and how far.

    Examples:
        >>> class FirstRows(BaseSampler):
        ...     def _fit_resample(self, X, y):
        ...         return X[:2], y[:2]
        >>> FirstRows().fit_resample(np.eye(3), np.array([0, 1, 1]))[1]
        array([0, 1])
    """

    def __init__(self, sampling_strategy: Any = "auto") -> None:
        self.sampling_strategy = sampling_strategy

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "sampler"
        return tags


@documented({"sampling_strategy": "The classes to raise, and how far."})
class BaseOverSampler(BaseSampler):
    """Build a sampler that adds rows. `sampling_strategy_` gives the rows to add to each class.

    Examples:
        >>> from baserate.sampling import SMOTE
        >>> isinstance(SMOTE(), BaseOverSampler)
        True
    """

    _sampling_type = "over-sampling"


@documented({"sampling_strategy": "The classes to cut, and how far."})
class BaseUnderSampler(BaseSampler):
    """Build a sampler that cuts classes. `sampling_strategy_` gives the rows to keep of each.

    Examples:
        >>> from baserate.sampling import NearMiss
        >>> isinstance(NearMiss(), BaseUnderSampler)
        True
    """

    _sampling_type = "under-sampling"


@documented({"sampling_strategy": "The classes to clean."})
class BaseCleaningSampler(BaseSampler):
    """Build a sampler that removes rows by a rule. `sampling_strategy_` gives the classes to clean.

    Examples:
        >>> from baserate.sampling import TomekLinks
        >>> isinstance(TomekLinks(), BaseCleaningSampler)
        True
    """

    _sampling_type = "clean-sampling"


BaseSampler.register(Sampler)
BaseOverSampler.register(OverSampler)
BaseUnderSampler.register(UnderSampler)
BaseUnderSampler.register(RandomUnderSampler)
BaseCleaningSampler.register(Cleaner)
