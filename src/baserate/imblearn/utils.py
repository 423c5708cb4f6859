"""The checks that a sampler of your own can call."""

from numbers import Integral
from typing import Any

import numpy as np

from baserate._utils.estimators import unfitted_copy
from baserate._utils.validation import check_choice, check_whole
from baserate.errors import InputError
from baserate.sampling.classes import Classes, classes_to_clean, rows_to_add, rows_to_keep
from baserate.sampling.containers import wrap

__all__ = ["check_neighbors_object", "check_sampling_strategy", "check_target_type"]

_RULES: dict[str, Any] = {
    "over-sampling": rows_to_add,
    "under-sampling": rows_to_keep,
    "clean-sampling": classes_to_clean,
}


def check_sampling_strategy(
    sampling_strategy: Any, y: Any, sampling_type: str, **kwargs: Any
) -> Any:
    """Work out the rows that a `sampling_strategy` asks of each class.

    Parameters:
        sampling_strategy: Any form that the samplers take.
        y: The class of each row.
        sampling_type: "over-sampling", "under-sampling" or "clean-sampling". With "ensemble" or
            "bypass", the strategy comes back as it is.
        **kwargs: Further keywords for a strategy that is a function.

    Returns:
        For each class that is resampled, the rows to add or to keep.

    Examples:
        >>> check_sampling_strategy("auto", [0, 0, 0, 1], "over-sampling")
        {1: 2}
    """
    check_choice(sampling_type, (*_RULES, "ensemble", "bypass"), "sampling_type")
    classes = Classes.of(wrap(y))
    if sampling_type not in _RULES:
        return sampling_strategy
    strategy = sampling_strategy
    if callable(sampling_strategy):
        strategy = sampling_strategy(y, **kwargs)
        strategy = list(strategy) if sampling_type == "clean-sampling" else strategy
    sizes = _RULES[sampling_type](strategy, classes)
    return {classes.labels[code]: size for code, size in sizes.items()}


def check_target_type(y: Any, indicate_one_vs_all: bool = False) -> Any:
    """Turn labels, in one column or one-hot, into a flat array.

    Parameters:
        y: The class of each row.
        indicate_one_vs_all: Whether to say, too, if `y` was one-hot.

    Returns:
        The labels, or with `indicate_one_vs_all` a pair of those and that answer.

    Examples:
        >>> check_target_type([[0, 1], [1, 0]], indicate_one_vs_all=True)
        (array([1, 0]), True)
    """
    given = wrap(y)
    is_one_hot = given.width > 1
    labels = Classes.of(given).by_row() if is_one_hot else np.ravel(given.as_array())
    return (labels, is_one_hot) if indicate_one_vs_all else labels


def check_neighbors_object(nn_name: str, nn_object: Any, additional_neighbor: int = 0) -> Any:
    """Turn a number of neighbours, or a neighbours estimator, into a fresh estimator.

    Parameters:
        nn_name: The parameter's name, for an error.
        nn_object: A number, or an estimator that has `kneighbors`.
        additional_neighbor: What to add to a number, such as 1 for the row itself.

    Returns:
        An estimator that is not fitted.

    Examples:
        >>> check_neighbors_object("k_neighbors", 3, additional_neighbor=1)
        NearestNeighbors(n_neighbors=4)
    """
    from sklearn.neighbors import NearestNeighbors

    if isinstance(nn_object, Integral):
        return NearestNeighbors(n_neighbors=check_whole(nn_object, nn_name) + additional_neighbor)
    if not hasattr(nn_object, "kneighbors"):
        raise InputError(
            f"{nn_name} must be a number or a neighbours estimator, not {nn_object!r}."
        )
    return unfitted_copy(nn_object)
