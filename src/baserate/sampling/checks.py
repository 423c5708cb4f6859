"""Checks on the parameters of samplers."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from baserate._utils.estimators import is_estimator, unfitted_copy
from baserate._utils.validation import check_whole
from baserate.errors import InputError
from baserate.options.base import suggestion
from baserate.sampling.containers import Container


class SamplerError(InputError):
    """A refusal whose way out is worded twice: for Python, and for `baserate resample`."""

    def __init__(self, cause: str, in_python: str, in_command: str) -> None:
        super().__init__(cause, in_python, in_command)
        self.cause, self.command_message = cause, f"{cause} {in_command}"

    def __str__(self) -> str:
        return " ".join(self.args[:2])


def amount(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"{name} must be a number from 0 up, and is {value!r}.")
    return float(value)


def neighbour_count(name: str, value: Any, counts_itself: bool = True) -> int:
    """A number, or a scikit-learn neighbours estimator, of which only the number is used."""
    if not hasattr(value, "n_neighbors"):
        return check_whole(value, name)
    metric = getattr(value, "metric", None)
    euclidean = metric in ("euclidean", "l2") or (metric == "minkowski" and value.p == 2)
    if not euclidean or getattr(value, "weights", "uniform") != "uniform":
        raise InputError(
            f"{name} is an estimator with its own metric or weights, and samplers use Euclidean "
            "distance and equal votes. Pass a number, and shape the distance with `scale` and "
            "`distance_columns`."
        )
    return check_whole(value.n_neighbors, f"{name}.n_neighbors", 1 + counts_itself) - counts_itself


def positions(name: str, chosen: Any, X: Container) -> list[int]:
    """Resolve column names, positions or a mask."""
    chosen = [chosen] if isinstance(chosen, str | Integral) else chosen
    if not isinstance(chosen, Iterable):
        raise InputError(f"{name} must list columns by name, position or mask, and is {chosen!r}.")
    chosen = list(chosen)
    if chosen and all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != X.width:
            raise InputError(f"{name} is a mask of {len(chosen)} for {X.width} columns.")
        return np.flatnonzero(chosen).tolist()
    return sorted({_position(name, item, X) for item in chosen})


def _position(name: str, item: Any, X: Container) -> int:
    if isinstance(item, Integral) and -X.width <= int(item) < X.width:
        return int(item) % X.width
    if X.names is not None and item in X.names:
        return X.names.index(item)
    if X.names is None:
        raise InputError(f"{name} holds {item!r}, and X has columns 0 to {X.width - 1}.")
    hint = suggestion(str(item), list(map(str, X.names)))
    raise InputError(f"{name} holds {item!r}, and X has the columns {X.names[:50]}.{hint}")


def copy_of(estimator: Any) -> Any:
    if not is_estimator(estimator):
        raise InputError(f"Expected an estimator, such as SVC() or SMOTE(), and got {estimator!r}.")
    return unfitted_copy(estimator)


def generator(random_state: Any) -> np.random.Generator:
    """As in scikit-learn, None draws from NumPy's global state."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng((random_state or np.random).randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_whole(random_state, "random_state", 0))
