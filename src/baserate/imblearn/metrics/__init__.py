"""Metrics of predicted classes. As in scikit-learn, the event is the label 1 unless it is named."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from baserate.metrics import predictions
from baserate.metrics.class_report import classification_report_imbalanced
from baserate.metrics.predictions import (
    macro_averaged_mean_absolute_error,
    make_index_balanced_accuracy,
)

__all__ = [
    "classification_report_imbalanced",
    "geometric_mean_score",
    "macro_averaged_mean_absolute_error",
    "make_index_balanced_accuracy",
    "sensitivity_score",
    "sensitivity_specificity_support",
    "specificity_score",
]
_POS_LABEL = "pos_label: The event, for a binary average.\n"


def _event_is_1(metric: Callable[..., Any]) -> Callable[..., Any]:
    preset = functools.partial(metric, pos_label=1)

    @functools.wraps(metric)
    def score(y_true: Any, y_pred: Any, **options: Any) -> Any:
        return preset(y_true, y_pred, **options)

    score.__module__ = __name__  # where pickle looks for it
    score.__signature__ = inspect.signature(preset)  # type: ignore[attr-defined]
    if metric.__doc__ is not None:
        score.__doc__ = re.sub(r"pos_label: .*\n(?: {8}.*\n)*", _POS_LABEL, metric.__doc__)
    return score


geometric_mean_score = _event_is_1(predictions.geometric_mean_score)
sensitivity_score = _event_is_1(predictions.sensitivity_score)
sensitivity_specificity_support = _event_is_1(predictions.sensitivity_specificity_support)
specificity_score = _event_is_1(predictions.specificity_score)
