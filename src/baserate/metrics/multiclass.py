"""Figures of scores for several classes, each against the rest."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import check_choice
from baserate.errors import InputError
from baserate.metrics.classes import average_classes, encode_labels
from baserate.metrics.evaluation import Evaluation
from baserate.metrics.inputs import GLOSSARY, Flags, as_column, as_weights


def _each_class(
    y: ArrayLike, scores: ArrayLike, classes: ArrayLike | None
) -> Iterator[tuple[Any, Flags, Any]]:
    seen, codes = encode_labels(as_column(y, "y"), "y")
    order, columns = (
        sorted(seen) if classes is None else np.asarray(classes).tolist(),
        np.asarray(scores),
    )
    if columns.ndim != 2 or columns.shape[1] != len(order) or not set(seen) <= set(order):
        raise InputError(
            f"scores needs a column for each class, and has the shape {columns.shape} for "
            f"{len({*seen, *order})} classes. Name the columns with classes=model.classes_."
        )
    for label, column in zip(order, columns.T, strict=True):
        yield label, codes == (seen.index(label) if label in seen else -1), column


@documented(GLOSSARY)
def evaluate_classes(
    y: ArrayLike, scores: ArrayLike, classes: ArrayLike | None = None, **options: Any
) -> dict[Any, Evaluation]:
    """Evaluate each class against the rest.

    Parameters:
        scores: A column of scores for each class, as `predict_proba` gives.

    Returns:
        An `Evaluation` for each class.

    Examples:
        >>> evaluate_classes(["a", "b", "c"], np.eye(3))["b"].roc_auc.value
        1.0
    """
    return {
        label: Evaluation(is_class, column, **options)
        for label, is_class, column in _each_class(y, scores, classes)
    }


@documented(GLOSSARY)
def one_vs_rest(
    metric: Callable[..., float],
    y: ArrayLike,
    scores: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    average: str | None = "macro",
    sample_weight: ArrayLike | None = None,
    **options: Any,
) -> Any:
    """Apply a two-class metric to each class against the rest.

    Parameters:
        metric: A function of labels and scores, such as `roc_auc`.
        scores: A column of scores for each class, as `predict_proba` gives.
        average: "macro", "weighted" by the size of each class, or None.
        **options: Passed on to the metric.

    Returns:
        The mean over the classes, or with `average=None` an array with a figure for each.

    Examples:
        >>> from baserate.metrics import roc_auc
        >>> one_vs_rest(roc_auc, ["a", "b", "c"], np.eye(3))
        1.0
    """
    check_choice(average, (None, "macro", "weighted"), "average")
    weights, values, support = as_weights(sample_weight, np.size(y)), [], []
    for _, is_class, column in _each_class(y, scores, classes):
        values.append(metric(is_class, column, sample_weight=weights, **options))
        support.append(np.average(is_class, weights=weights))
    return average_classes(np.array(values), np.array(support), average)
