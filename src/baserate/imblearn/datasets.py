"""Make a balanced data set imbalanced."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from baserate._utils.docstrings import documented
from baserate.errors import InputError
from baserate.imblearn.utils import check_target_type
from baserate.sampling import RandomUnderSampler
from baserate.sampling.glossary import GLOSSARY

__all__ = ["make_imbalance"]


@documented(GLOSSARY)
def make_imbalance(
    X: Any,
    y: Any,
    *,
    sampling_strategy: Any = None,
    random_state: Any = None,
    verbose: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """Cut classes down at random to chosen sizes.

    Parameters:
        sampling_strategy: A dict of class: rows, or a function of `y` that returns one.
        random_state: A seed for the draw.
        verbose: Whether to print the sizes before and after.
        **kwargs: Further keywords for that function.

    Returns:
        The rows and labels that stay.

    Examples:
        >>> make_imbalance([[1], [2], [3], [4]], [0, 0, 1, 1], sampling_strategy={1: 1})[1]
        [0, 0, 1]
    """
    sizes = sampling_strategy(y, **kwargs) if callable(sampling_strategy) else sampling_strategy
    if not isinstance(sizes, Mapping):
        raise InputError(
            "sampling_strategy must be a dict of class: rows, or a function that returns one, and "
            f"got {sizes!r}."
        )
    sampler = RandomUnderSampler(sampling_strategy=sizes, random_state=random_state)
    X_new, y_new = sampler.fit_resample(X, y)
    for moment, labels in (("before", y), ("after", y_new)) if verbose else ():
        print(f"Rows of each class {moment}: {dict(Counter(check_target_type(labels).tolist()))}")
    return X_new, y_new
