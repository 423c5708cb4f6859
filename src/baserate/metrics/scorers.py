"""Scorers for scikit-learn's searches and cross-validation."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baserate.errors import InputError
from baserate.metrics import areas, predictions, score_functions
from baserate.metrics.multiclass import one_vs_rest
from baserate.options.base import suggestion

_OF_RANKINGS: dict[str, Callable[..., Any]] = {
    "average_precision": areas.average_precision,
    "roc_auc": areas.roc_auc,
    "pr_auc": areas.pr_auc,
    "precision_at_k": score_functions.precision_at_k,
    "recall_at_k": score_functions.recall_at_k,
    "sensitivity_at_specificity": score_functions.sensitivity_at_specificity,
    "recall_at_precision": score_functions.recall_at_precision,
}
_OF_PROBABILITIES: dict[str, Callable[..., Any]] = {
    "brier": score_functions.brier_score,
    "log_loss": score_functions.log_loss,
}
_OF_CLASSES: dict[str, Callable[..., Any]] = {
    "sensitivity": predictions.sensitivity_score,
    "specificity": predictions.specificity_score,
    "precision": predictions.precision_score,
    "lift": predictions.lift_score,
    "f1": predictions.f1_score,
    "f_beta": predictions.fbeta_score,
    "geometric_mean": predictions.geometric_mean_score,
    "index_balanced_accuracy": predictions.index_balanced_accuracy,
    "mcc": predictions.matthews_corrcoef,
}
_METRICS = _OF_RANKINGS | _OF_PROBABILITIES | _OF_CLASSES
_METRICS["expected_cost"] = score_functions.expected_cost


@dataclass(frozen=True)
class MetricScorer:
    """Called as `scorer(estimator, X, y)`. Higher is better, so losses and costs are negated."""

    name: str
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        from baserate.tables import binary_labels

        if self.name not in _OF_RANKINGS | _OF_PROBABILITIES:
            return self._of_predictions(y, estimator.predict(X), sample_weight, X)
        metric, options = _METRICS[self.name], {**self.options, "sample_weight": sample_weight}
        if len(classes := estimator.classes_) > 2:
            value = one_vs_rest(metric, y, self._scores(estimator, X), classes=classes, **options)
        else:
            # The event's own column: scikit-learn would take "legit", as it sorts after "fraud".
            labels, event = binary_labels(y, options.pop("positive", None))
            value = metric(
                labels, self._scores(estimator, X)[:, int(classes[0] != event)], **options
            )
        return -value if self.name in _OF_PROBABILITIES else value

    def _scores(self, estimator: Any, X: Any) -> Any:
        """A column for each class."""
        if hasattr(estimator, "predict_proba") or self.name in _OF_PROBABILITIES:
            return np.asarray(estimator.predict_proba(X))
        margins = np.asarray(estimator.decision_function(X))
        return margins if margins.ndim == 2 else np.column_stack([-margins, margins])

    # scikit-learn's searches and its threshold tuner read these four from any scorer.
    _sign = 1

    def _accept_sample_weight(self) -> bool:
        return True

    @property
    def _kwargs(self) -> dict[str, Any]:
        """The event, if it was named, so that a tuned threshold is on its probability."""
        event = self.options.get("pos_label", self.options.get("positive"))
        return {} if event is None else {"pos_label": event}

    def _score_func(
        self,
        y: ArrayLike,
        predicted: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **_: object,
    ) -> float:
        if self.name in _OF_RANKINGS | _OF_PROBABILITIES:
            raise InputError(
                f"The scorer {self.name!r} does not depend on a threshold, so it cannot tune one. "
                f"Choose from expected_cost, {', '.join(_OF_CLASSES)}."
            )
        return self._of_predictions(y, predicted, sample_weight, None)

    def _of_predictions(
        self, y: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None, X: object
    ) -> float:
        from baserate.tables import binary_labels

        metric, options = _METRICS[self.name], {**self.options, "sample_weight": sample_weight}
        if self.name in _OF_CLASSES:
            return metric(y, predicted, **options)
        labels, event = binary_labels(y, options.pop("positive", None))
        return -metric(labels, np.asarray(predicted) == event, **({"table": X} | options))

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=True)
        return request


def scorer(name: str, **options: Any) -> MetricScorer:
    """Make a `scoring=` argument for scikit-learn's searches and cross-validation.

    Parameters:
        name: average_precision, roc_auc, pr_auc, precision_at_k, recall_at_k,
            sensitivity_at_specificity, recall_at_precision, brier, log_loss, expected_cost,
            sensitivity, specificity, precision, lift, f1, f_beta, geometric_mean,
            index_balanced_accuracy or mcc.
        **options: Passed on to the metric.

    Returns:
        A scorer for which higher is better, so losses and costs are negated.

    Examples:
        >>> scorer("sensitivity_at_specificity", min_specificity=0.99).name
        'sensitivity_at_specificity'
    """
    if name not in _METRICS:
        known = sorted(_METRICS)
        raise InputError(
            f"There is no scorer {name!r}.{suggestion(name, known)} Choose from {', '.join(known)}."
        )
    try:
        inspect.signature(_METRICS[name]).bind(None, None, **options)
    except TypeError as error:
        raise InputError(f"The scorer {name!r} cannot be made: {error}.") from None
    return MetricScorer(name, options)
