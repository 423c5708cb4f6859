"""A sampler from any function."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from baserate.errors import InputError
from baserate.sampling.base import Resampled, Sampler, parameters
from baserate.sampling.containers import wrap
from baserate.sampling.glossary import described
from baserate.sampling.origin import Origin
from baserate.sampling.plan import RowPlan


@described
@parameters
class FunctionSampler(Sampler):
    """Resample with any function.

    Parameters:
        func: A function of `X` and `y` that returns the new `X` and `y`. If it also returns the
            input position of each row, then weights, groups and the index can follow their rows.
        accept_sparse: Whether a sparse `X` is allowed.
        kw_args: Further keywords for `func`.
        validate: Whether to check the labels, hand `func` arrays, and rebuild frames from its
            result. Otherwise it gets `X` and `y` as they are.

    Examples:
        >>> sampler = FunctionSampler(func=lambda X, y: (X[1:], y[1:]), validate=False)
        >>> sampler.fit_resample([[1], [2], [3]], [0, 0, 1])
        ([[2], [3]], [0, 1])
    """

    func: Callable[..., Any] | None = None
    accept_sparse: bool = True
    kw_args: Mapping[str, Any] | None = None
    validate: bool = True

    def fit(self, X: Any, y: Any) -> Self:
        if not self.accept_sparse and hasattr(X, "tocsr"):
            raise InputError("X is sparse, and accept_sparse is False. Pass X.toarray().")
        return super().fit(X, y) if self.validate else self

    def _indexer(self, new: Resampled) -> Callable[[Any], Any]:
        return super()._indexer(new) if self.validate else lambda part: part

    def _resample(self, X: Any, y: Any) -> Resampled:
        self.fit(X, y)
        count = np.shape(X)[0] if hasattr(X, "shape") else len(X)
        if self.func is None:
            return Resampled(X, y, Origin.of(RowPlan(np.arange(count)), count))
        if not callable(self.func):
            raise InputError(f"func must be a function of X and y, and is {self.func!r}.")
        given = (wrap(X).as_array(), wrap(y).as_array()) if self.validate else (X, y)
        result = self.func(*given, **(self.kw_args or {}))
        if not isinstance(result, tuple | list) or len(result) not in (2, 3):
            raise InputError("func must return X and y, and may add each row's input position.")
        origin = _origin(result, count)
        if not self.validate:
            return Resampled(result[0], result[1], origin)
        if len(wrap(result[0])) != len(origin.source):
            raise InputError("func returned X and y of different lengths.")
        return Resampled(_restored(X, result[0], origin), _restored(y, result[1], origin), origin)


def _origin(result: Any, count: int) -> Origin:
    if len(result) == 2:
        return Origin.unknown(len(result[1]), count)
    rows = np.asarray(result[2])
    valid = rows.dtype.kind in "iu" and rows.shape == (len(result[1]),)
    if not valid or not ((rows >= 0) & (rows < count)).all():
        raise InputError(f"func must give one position from 0 to {count - 1} for each output row.")
    return Origin.of(RowPlan(rows.astype(np.intp)), count)


def _restored(given: Any, array: Any, origin: Origin) -> Any:
    container = wrap(given)
    if not isinstance(array, np.ndarray) or array.shape[1:] != container.shape[1:]:
        return array
    rebuilt = container.rebuild(array)
    if origin.known and hasattr(rebuilt, "iloc"):
        rebuilt.index = given.index[origin.source]
    return rebuilt
