"""Metrics of predicted classes, with the parameters that scikit-learn users expect.

`average` is "binary" (the class `pos_label`, by default the event), None (one value for each of
`labels`), "macro", "weighted" or "micro". An undefined value is NaN, with a warning that says why;
averages leave it out.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from baserate.errors import InputError
from baserate.metrics.areas import undefined
from baserate.metrics.classes import ClassCounts, average_classes
from baserate.metrics.confusion import Confusion, ratio
from baserate.metrics.inputs import as_numbers, as_weights
from baserate.stats.checks import check_choice

_AVERAGES = ("binary", None, "macro", "weighted", "micro")
Figure = Callable[[Confusion], Any]


def averaged(
    name: str, figure: Figure, tally: ClassCounts, labels: Any, pos_label: Any, average: str | None
) -> Any:
    check_choice(average, _AVERAGES, "average")
    chosen = tally.select([tally.event(pos_label)] if average == "binary" else labels)
    counts = chosen.counts
    if average == "micro":
        counts = Confusion(*(cell.sum(keepdims=True) for cell in vars(counts).values()))
    values = figure(counts)
    if (unknown := np.isnan(values)).any():
        which = ", ".join(repr(chosen.classes[at]) for at in np.flatnonzero(unknown)[:5])
        undefined(name, f"its denominator holds no rows for the class {which}")
    return average_classes(values, counts.positives, average)


def _metric(name: str, figure: Figure, doc: str) -> Callable[..., Any]:
    def score(
        y_true: Any,
        y_pred: Any,
        *,
        labels: Any = None,
        pos_label: Any = None,
        average: str | None = "binary",
        sample_weight: Any = None,
    ) -> Any:
        tally = ClassCounts.of(y_true, y_pred, sample_weight)
        return averaged(name, figure, tally, labels, pos_label, average)

    score.__name__ = score.__qualname__ = name
    score.__doc__ = doc
    return score


sensitivity_score = _metric(
    "sensitivity_score", lambda c: c.recall, "Recall: the share of the positives that are flagged."
)
specificity_score = _metric(
    "specificity_score", lambda c: c.specificity, "The share of the negatives that are left alone."
)
precision_score = _metric(
    "precision_score", lambda c: c.precision, "The share of the flagged rows that are positive."
)
lift_score = _metric("lift_score", lambda c: c.lift, "Precision divided by the prevalence.")
f1_score = _metric("f1_score", Confusion.f_beta, "The harmonic mean of precision and recall.")


def fbeta_score(y_true: Any, y_pred: Any, *, beta: float, **options: Any) -> Any:
    """F1, with recall counting `beta` times as much. The options are those of `f1_score`."""
    return _metric("fbeta_score", lambda c: c.f_beta(beta), "")(y_true, y_pred, **options)


def index_balanced_accuracy(y_true: Any, y_pred: Any, *, alpha: float = 0.1, **options: Any) -> Any:
    """The squared G-mean, tilted toward recall by `alpha`. The options are those of `f1_score`."""
    figure = functools.partial(Confusion.index_balanced_accuracy, alpha=alpha)
    return _metric("index_balanced_accuracy", figure, "")(y_true, y_pred, **options)


def sensitivity_specificity_support(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = None,
    average: str | None = None,
    sample_weight: Any = None,
) -> tuple[Any, Any, Any]:
    """Both rates, and the weight of each class, which is None when the rates are averaged."""
    tally = ClassCounts.of(y_true, y_pred, sample_weight)
    options = tally, labels, pos_label, average
    return (
        averaged("sensitivity", lambda c: c.recall, *options),
        averaged("specificity", lambda c: c.specificity, *options),
        tally.select(labels).counts.positives if average is None else None,
    )


def geometric_mean_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = None,
    average: str | None = "multiclass",
    sample_weight: Any = None,
    correction: float = 0.0,
) -> Any:
    """The geometric mean of the classes' recalls, in which a recall of 0 counts as `correction`.

    Any other `average` takes the root of each class's recall times its specificity, then averages.

    >>> geometric_mean_score([0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 1, 0]) == 0.5**0.5
    True
    """
    check_choice(average, ("multiclass", *_AVERAGES), "average")
    tally, name = ClassCounts.of(y_true, y_pred, sample_weight), "geometric_mean_score"
    if average != "multiclass":
        return averaged(name, lambda c: c.geometric_mean, tally, labels, pos_label, average)
    recalls = averaged("sensitivity", lambda c: c.recall, tally, labels, None, None)
    recalls = np.where(recalls == 0, correction, recalls)[~np.isnan(recalls)]
    if len(recalls) < (2 if labels is None else 1):
        return undefined(name, "y_true holds one class only")
    return float(np.prod(recalls ** (1 / len(recalls))))


def matthews_corrcoef(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The correlation between the true and the predicted class, for any number of classes."""
    counts = ClassCounts.of(y_true, y_pred, sample_weight).counts
    cases = float(counts.positives.sum())
    true, predicted = counts.positives / cases, counts.flagged / cases
    if min(np.count_nonzero(true), np.count_nonzero(predicted)) < 2:
        return undefined("matthews_corrcoef", "the truth or the prediction is one class only")
    spread = (1 - true @ true) * (1 - predicted @ predicted)
    return float((counts.tp.sum() / cases - true @ predicted) / np.sqrt(spread))


def macro_averaged_mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None
) -> float:
    """For ordered classes: the mean absolute error within each true class, averaged."""
    true = as_numbers(y_true, "y_true")
    errors = np.abs(true - as_numbers(y_pred, "y_pred", len(true)))
    weights, classes = as_weights(sample_weight, len(true)), np.searchsorted(np.unique(true), true)
    totals = np.bincount(classes, errors if weights is None else errors * weights)
    return float(np.nanmean(ratio(totals, np.bincount(classes, weights))))


def make_index_balanced_accuracy(
    *, alpha: float = 0.1, squared: bool = True
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator: it multiplies a metric, or its square, by 1 + alpha × (recall − specificity)."""

    def decorate(metric: Callable[..., Any]) -> Callable[..., Any]:
        parameters = inspect.signature(metric).parameters
        if {"scores", "y_score", "y_prob", "y_proba"} & set(parameters):
            raise InputError(f"{metric.__name__} takes scores. Pass a metric of predicted classes.")
        shared = "labels", "pos_label", "average", "sample_weight"
        defaults = {name: parameters[name].default for name in shared if name in parameters}

        @functools.wraps(metric)
        def tilted(y_true: Any, y_pred: Any, **options: Any) -> Any:
            passed = (
                {"average": "binary"} | defaults | {n: options[n] for n in shared if n in options}
            )
            if passed["average"] == "multiclass":
                passed["average"] = "macro"
            recall, specificity, _ = sensitivity_specificity_support(y_true, y_pred, **passed)
            value = metric(y_true, y_pred, **options)
            return (1 + alpha * (recall - specificity)) * (value**2 if squared else value)

        return tilted

    return decorate
