"""Labelled, scored rows, with the weights and entities that say how much evidence they hold."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, check_open_share
from baserate.errors import InputError
from baserate.metrics.inputs import GLOSSARY, Codes, Flags, as_numbers, as_units, as_weights, sum_by
from baserate.stats.totals import next_record, usual_size

_TOP_NEGATIVES = 10
_BY_ROW = ("labels", "scores", "weights", "units", "copies")


@dataclass(frozen=True)
class UnitSizes:
    usual: float
    largest: float

    @classmethod
    def of(cls, sizes: Floats) -> Self:
        return cls(usual_size(sizes), float(sizes.max(initial=0)))


@dataclass(frozen=True)
class ScoredRows:
    """Checked arrays. No `weights` means 1 each, and no `units` means independent rows.

    In a sample of a table, `copies` says how many of its rows each stands for. `weights` has that
    factor already.
    """

    labels: Flags
    scores: Floats
    weights: Floats | None = None
    units: Codes | None = None
    positive: Any = True
    fixed_prevalence: bool = False
    copies: Floats | None = None

    @classmethod
    def of(
        cls,
        y: ArrayLike,
        scores: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        positive: object = None,
    ) -> Self:
        from baserate.tables import binary_labels

        labels, event = binary_labels(y, positive)
        if not (rows := len(labels)):
            raise InputError("There are no rows. Pass at least one label and its score.")
        numbers = as_numbers(scores, "scores", rows)
        return cls(labels, numbers, as_weights(sample_weight, rows), as_units(groups, rows), event)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Any) -> Self:
        arrays = {name: getattr(self, name) for name in _BY_ROW}
        if getattr(rows, "dtype", None) == np.bool_:
            rows = np.flatnonzero(rows)  # A mask is slow to apply, and would be applied to each.
        return replace(self, **{n: kept[rows] for n, kept in arrays.items() if kept is not None})

    @property
    def table_rows(self) -> int:
        return len(self) if self.copies is None else round(self.copies.sum())

    def restated(self, prevalence: float | None) -> Self:
        """Reweight the negatives so that the positives are this share of all cases."""
        if prevalence is None:
            return self
        factor = restating_factor(*self.class_totals, prevalence)
        weights = self.weigh(np.where(self.labels, 1.0, factor))
        return replace(self, weights=weights, fixed_prevalence=True)

    def weigh(self, values: Any) -> Floats:
        """Each row's value times its weight."""
        spread = np.broadcast_to(np.asarray(values, dtype=np.float64), len(self))
        return spread if self.weights is None else spread * self.weights

    def by_unit(self, values: Any) -> Floats:
        """The weighted sum of the values in each independent unit."""
        weighted = self.weigh(values)
        return weighted if self.units is None else sum_by(self.units, weighted)

    @cached_property
    def events(self) -> Self:
        """The positive rows."""
        return self.take(np.flatnonzero(self.labels))

    @cached_property
    def class_totals(self) -> tuple[float, float]:
        """The weight of the positives and of the negatives."""
        if self.weights is None:
            positives = int(np.count_nonzero(self.labels))
            return positives, len(self) - positives
        return float(self.events.weigh(1).sum()), float((self.weights * ~self.labels).sum())

    @cached_property
    def positive_sizes(self) -> UnitSizes:
        """The weight of positives in the units that hold any."""
        return UnitSizes.of(self.events.by_unit(1))

    @cached_property
    def negative_sizes(self) -> UnitSizes:
        """The same for the highest-scoring negatives, which sampling may give their own weight."""
        if self.weights is None and self.units is None:
            return UnitSizes(1.0, 1.0)
        present = ~self.labels if self.weights is None else ~self.labels & (self.weights > 0)
        scores = self.scores[present]
        if not (top := min(_TOP_NEGATIVES, len(scores))):
            return self.positive_sizes
        scores.partition(-top)
        highest = np.flatnonzero(present & (self.scores >= scores[-top]))
        # Among many tied rows, an even spread keeps one entity from filling the list.
        return UnitSizes.of(self.take(highest[:: len(highest) // top]).by_unit(1))

    @property
    def unseen_positive(self) -> float:
        """How much one more unit of positives could weigh. With none seen, any unit will do."""
        return self.positive_sizes.largest or self.negative_sizes.largest

    @cached_property
    def unseen_burst(self) -> float:
        """The same for a count of positives, which one record burst can change the most."""
        return next_record(self.events.by_unit(1)) or self.unseen_positive

    def unseen_false_alarm(self, largest_seen: Any) -> Any:
        """How much one more unit of false alarms could weigh."""
        top = self.negative_sizes
        return np.maximum(largest_seen, top.largest) + (top.largest - top.usual)


def restating_factor(positives: float, negatives: float, prevalence: float) -> float:
    """What to multiply the negatives by, so that the positives are the share `prevalence`."""
    prevalence = check_open_share(prevalence, "prevalence")
    if not positives or not negatives:
        raise InputError("Restating to another prevalence needs rows of both classes.")
    return positives / negatives * (1 - prevalence) / prevalence


@documented(GLOSSARY)
def restated_weights(
    y: ArrayLike, prevalence: float, sample_weight: ArrayLike | None = None, positive: object = None
) -> Floats:
    """Compute the weights that move the rows to another event rate. Only the negatives change.

    Parameters:
        prevalence: The share of all cases that the positives should be.

    Returns:
        A weight for each row.

    Examples:
        >>> restated_weights([1, 0, 0], prevalence=0.2).tolist()
        [1.0, 2.0, 2.0]
    """
    rows = ScoredRows.of(y, np.zeros(np.size(y)), sample_weight, positive=positive)
    return rows.restated(prevalence).weigh(1)
