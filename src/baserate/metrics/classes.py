"""Confusion counts for each class against the rest."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from baserate._utils.validation import Floats
from baserate.errors import InputError
from baserate.metrics.confusion import Confusion, ratio
from baserate.metrics.inputs import Codes, as_column, as_weights

_DENSE_CLASSES = 1024


def average_classes(values: Floats, support: Floats, average: str | None) -> Any:
    """The plain or "weighted" mean of the values that are defined, or with None all the values."""
    if average is None:
        return values
    weights = support if average == "weighted" else np.ones(len(values))
    return ratio(np.nansum(values * weights), weights[~np.isnan(values)].sum())


@dataclass(frozen=True)
class ClassCounts:
    """Hold the confusion counts of each class against the rest.

    Attributes:
        classes: The labels, sorted.
        counts: A `Confusion` of arrays, with an entry for each class.

    Examples:
        >>> ClassCounts.of(["a", "a", "b"], ["a", "b", "b"]).counts.recall.tolist()
        [0.5, 1.0]
    """

    classes: list[Any]
    counts: Confusion

    @classmethod
    def of(cls, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Self:
        """Count the right and wrong predictions.

        Parameters:
            y_true: The true class of each row.
            y_pred: The predicted class of each row.
            sample_weight: How many cases each row stands for. By default, one.

        Returns:
            The counts of every class that occurs on either side.
        """
        classes, true, predicted = encode_pair(y_true, y_pred)
        weights, size = as_weights(sample_weight, len(true)), len(classes)
        # One pass files each row under its true class, as right or wrong.
        wrong = true != predicted
        tp, fn = np.bincount(2 * true + wrong, weights, 2 * size).reshape(size, 2).T
        fp = np.bincount(predicted[wrong], None if weights is None else weights[wrong], size)
        others = (tp + fn).sum() - (tp + fn)
        return cls(classes, Confusion(tp, fp, fn, np.maximum(others - fp, 0)))

    def select(self, labels: Any) -> Self:
        """Choose some classes. One that never occurs has only true negatives.

        Parameters:
            labels: The classes, in the order wanted. None means all.

        Returns:
            Their counts.
        """
        if labels is None:
            return self
        wanted, place = list(labels), {label: at for at, label in enumerate(self.classes)}
        at = [place.get(label, -1) for label in wanted]
        absent = 0, 0, 0, self.counts.cases[0]
        cells = zip(vars(self.counts).values(), absent, strict=True)
        return type(self)(wanted, Confusion(*(np.r_[cell, end][at] for cell, end in cells)))

    def event(self, pos_label: Any) -> Any:
        """Find the event among two classes.

        Parameters:
            pos_label: The event. With None it is 1, true or yes, or else the rarer class.

        Returns:
            Its label.
        """
        from baserate.tables import binary_labels

        if len(self.classes) > 2:
            raise InputError(
                f"There are {len(self.classes)} classes, so average='binary' does not apply. "
                "Pass average='macro', 'weighted', 'micro' or None."
            )
        if pos_label is not None and (pos_label in self.classes or len(self.classes) == 1):
            return pos_label
        # A miniature of the labels, in which the rarer class is still the rarer.
        support: Floats = self.counts.positives
        sample = np.array([*self.classes, self.classes[int(support.argmax())]])
        is_event = binary_labels(sample, pos_label)[0][:-1]
        return self.classes[int(is_event.argmax())] if is_event.any() else "the event"


def encode_pair(y_true: Any, y_pred: Any) -> tuple[list[Any], Codes, Codes]:
    """The sorted classes, and each row's true and predicted class as a position among them."""
    true = as_column(y_true, "y_true")
    predicted = as_column(y_pred, "y_pred", len(true))
    (true_classes, true_codes), (seen, codes) = (
        encode_labels(true, "y_true"),
        encode_labels(predicted, "y_pred"),
    )
    try:
        classes = sorted({*true_classes, *seen})
    except TypeError:
        raise InputError(
            f"y_true holds labels like {true_classes[0]!r} and y_pred like {seen[0]!r}. "
            "Write both in the same way."
        ) from None

    def placed(own: list[Any], codes: Codes) -> Codes:
        return codes if own == classes else np.searchsorted(classes, own)[codes]

    return classes, placed(true_classes, true_codes), placed(seen, codes)


def encode_labels(labels: NDArray[Any], name: str) -> tuple[list[Any], Codes]:
    """The distinct labels, and each row's position among them."""
    if not len(labels):
        raise InputError(f"{name} has no rows. Pass at least one label.")
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all() or (labels != np.floor(labels)).any():
            raise InputError(
                f"{name} holds blanks or fractions, and must hold classes. Leave out the blanks, "
                "and turn scores into classes with a cutoff."
            )
        labels = labels.astype(np.int64)
    if labels.dtype.kind in "biu" and int(labels.max()) - int(labels.min()) < _DENSE_CLASSES:
        least = int(labels.min())
        codes = (
            labels.astype(np.intp, copy=False) - least
            if least
            else labels.astype(np.intp, copy=False)
        )
        present = np.bincount(codes) > 0
        classes = (np.flatnonzero(present) + least).astype(labels.dtype).tolist()
        return classes, codes if present.all() else (np.cumsum(present) - 1)[codes]
    values = labels.tolist()
    classes = list(set(values))
    if len({isinstance(value, str) for value in classes}) > 1 or any(v is None for v in classes):
        raise InputError(f"{name} holds blanks, or mixes text with numbers. Give each row a class.")
    place = {value: at for at, value in enumerate(classes)}
    return classes, np.fromiter(map(place.__getitem__, values), np.intp, len(values))
