"""Metrics of predicted classes, with the parameters that scikit-learn users expect.

An undefined value is NaN, with a warning that says why. Averages leave it out.
"""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from baserate._utils.docstrings import documented
from baserate._utils.validation import check_choice
from baserate.errors import InputError
from baserate.metrics.areas import undefined
from baserate.metrics.classes import ClassCounts, average_classes
from baserate.metrics.confusion import Confusion, ratio
from baserate.metrics.inputs import as_numbers, as_weights

_AVERAGES = ("binary", None, "macro", "weighted", "micro")
Figure = Callable[[Confusion], Any]
GLOSSARY = {
    "y_true": "The true class of each row.",
    "y_pred": "The predicted class of each row.",
    "labels": "The classes to include, in order. By default all, sorted.",
    "pos_label": "The event, for a binary average. By default 1, true or yes, or the rarer class.",
    "average": """Use "binary" for the class `pos_label`, None for a value for each class,
        "macro" for their mean, "weighted" for their mean by rows, or "micro" for the value of the
        pooled counts.""",
    "alpha": "How far the index leans toward recall.",
    "options": "`labels`, `pos_label`, `average` and `sample_weight`, as for `f1_score`.",
}
_RESULT = "One number, or with `average=None` an array. It is NaN where it is undefined."


def averaged(
    name: str,
    figure: Figure,
    tally: ClassCounts,
    labels: Any,
    pos_label: Any,
    average: str | None,
    warn: bool = True,
) -> Any:
    check_choice(average, _AVERAGES, "average")
    chosen = tally.select([tally.event(pos_label)] if average == "binary" else labels)
    counts = chosen.counts
    if average == "micro":
        counts = Confusion(*(cell.sum(keepdims=True) for cell in vars(counts).values()))
    values = figure(counts)
    if warn and (unknown := np.isnan(values)).any():
        which = ", ".join(repr(chosen.classes[at]) for at in np.flatnonzero(unknown)[:5])
        undefined(name, f"its denominator holds no rows for the class {which}")
    return average_classes(values, counts.positives, average)


def _metric(name: str, figure: Figure) -> Callable[..., Any]:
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
    return score


def _public(name: str, figure: Figure, summary: str, example: float) -> Callable[..., Any]:
    score = _metric(name, figure)
    score.__doc__ = (
        f"{summary}\n\nReturns:\n    {_RESULT}\n\nExamples:\n"
        f"    >>> float({name}([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0]))\n    {example}\n"
    )
    return documented(GLOSSARY)(score)


sensitivity_score = _public(
    "sensitivity_score", lambda c: c.recall, "Compute recall: the share of positives flagged.", 0.5
)
specificity_score = _public(
    "specificity_score",
    lambda c: c.specificity,
    "Compute the share of negatives not flagged.",
    0.75,
)
precision_score = _public(
    "precision_score", lambda c: c.precision, "Compute the share of flags that are positive.", 0.5
)
lift_score = _public("lift_score", lambda c: c.lift, "Divide precision by the prevalence.", 1.5)
f1_score = _public(
    "f1_score", Confusion.f_beta, "Compute the harmonic mean of precision and recall.", 0.5
)


@documented(GLOSSARY)
def fbeta_score(y_true: Any, y_pred: Any, *, beta: float, **options: Any) -> Any:
    """Compute a weighted harmonic mean of precision and recall.

    Parameters:
        beta: How many times as much recall counts.

    Returns:
        One number, or with `average=None` an array. It is NaN where it is undefined.

    Examples:
        >>> float(fbeta_score([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0], beta=2))
        0.5
    """
    return _metric("fbeta_score", lambda c: c.f_beta(beta))(y_true, y_pred, **options)


@documented(GLOSSARY)
def index_balanced_accuracy(y_true: Any, y_pred: Any, *, alpha: float = 0.1, **options: Any) -> Any:
    """Compute the squared geometric mean of recall and specificity, tilted toward recall.

    Returns:
        One number, or with `average=None` an array. It is NaN where it is undefined.

    Examples:
        >>> round(float(index_balanced_accuracy([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])), 3)
        0.366
    """
    figure = functools.partial(Confusion.index_balanced_accuracy, alpha=alpha)
    return _metric("index_balanced_accuracy", figure)(y_true, y_pred, **options)


@documented(GLOSSARY)
def sensitivity_specificity_support(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = None,
    average: str | None = None,
    warn_for: Collection[str] = ("sensitivity", "specificity"),
    sample_weight: Any = None,
) -> tuple[Any, Any, Any]:
    """Compute recall, specificity and the size of each class.

    Parameters:
        warn_for: The rates that give a warning where they are undefined.

    Returns:
        The two rates, and the total weight of each class, which is None if the rates are averaged.

    Examples:
        >>> found = sensitivity_specificity_support([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
        >>> [values.tolist() for values in found]
        [[0.75, 0.5], [0.5, 0.75], [4, 2]]
    """
    tally = ClassCounts.of(y_true, y_pred, sample_weight)
    options = tally, labels, pos_label, average
    return (
        averaged("sensitivity", lambda c: c.recall, *options, "sensitivity" in warn_for),
        averaged("specificity", lambda c: c.specificity, *options, "specificity" in warn_for),
        tally.select(labels).counts.positives if average is None else None,
    )


@documented(GLOSSARY)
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
    """Compute the geometric mean of the classes' recalls.

    Parameters:
        average: "multiclass" for that mean. Any average of `f1_score` instead takes the root of
            each class's recall times its specificity, and averages those.
        correction: What a recall of 0 counts as, under "multiclass".

    Returns:
        One number, or with `average=None` an array. It is NaN where it is undefined.

    Examples:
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


@documented(GLOSSARY)
def matthews_corrcoef(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute the correlation between the true and the predicted class, for any number of classes.

    Returns:
        A number from -1 to 1, or NaN if either side holds one class only.

    Examples:
        >>> round(matthews_corrcoef([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0]), 2)
        0.25
    """
    counts = ClassCounts.of(y_true, y_pred, sample_weight).counts
    cases = float(counts.positives.sum())
    true, predicted = counts.positives / cases, counts.flagged / cases
    if min(np.count_nonzero(true), np.count_nonzero(predicted)) < 2:
        return undefined("matthews_corrcoef", "the truth or the prediction is one class only")
    spread = (1 - true @ true) * (1 - predicted @ predicted)
    return float((counts.tp.sum() / cases - true @ predicted) / np.sqrt(spread))


@documented(GLOSSARY)
def macro_averaged_mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None
) -> float:
    """Average the mean absolute error within each true class, for classes that are ordered numbers.

    Returns:
        The error, in which a rare class counts as much as a common one.

    Examples:
        >>> macro_averaged_mean_absolute_error([1, 1, 1, 3], [1, 1, 1, 1])
        1.0
    """
    true = as_numbers(y_true, "y_true")
    errors = np.abs(true - as_numbers(y_pred, "y_pred", len(true)))
    weights, classes = as_weights(sample_weight, len(true)), np.searchsorted(np.unique(true), true)
    totals = np.bincount(classes, errors if weights is None else errors * weights)
    return float(np.nanmean(ratio(totals, np.bincount(classes, weights))))


@documented(GLOSSARY)
def make_index_balanced_accuracy(
    *, alpha: float = 0.1, squared: bool = True
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a decorator that multiplies a metric by 1 + alpha × (recall − specificity).

    Parameters:
        squared: Whether to square the metric first.

    Returns:
        A decorator for any metric of predicted classes.

    Examples:
        >>> score = make_index_balanced_accuracy()(geometric_mean_score)
        >>> round(float(score([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0], average="binary")), 3)
        0.366
    """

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
