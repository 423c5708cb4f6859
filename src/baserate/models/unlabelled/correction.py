"""From figures about labels to figures about the event, given the label frequency."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.validation import Floats
from baserate.models.unlabelled.frequency import GIVEN
from baserate.stats import Estimate

_STEPS = 5


def event_probabilities(label_chances: Any, frequency: float) -> Floats:
    """The chance of the event, from the calibrated chance of a label. The order is kept.

    >>> event_probabilities([0.03, 0.4], frequency=0.3).round(2).tolist()
    [0.1, 1.0]
    """
    return np.minimum(np.asarray(label_chances, dtype=np.float64) / frequency, 1)


def hidden_probabilities(label_chances: Any, frequency: float) -> Floats:
    """The chance that a row is positive, now that it is known to have no label."""
    event = event_probabilities(label_chances, frequency)
    return event * (1 - frequency) / np.maximum(1 - event * frequency, 1e-300)


def as_weighted_rows(
    labelled: NDArray[np.bool_], label_chances: Any, frequency: float
) -> tuple[NDArray[np.intp], NDArray[np.bool_], Floats]:
    """Row positions, labels and weights in which each unlabelled row is part positive.

    The weights of a row add up to 1, so any weighted learner or cutoff search can use them.
    """
    hidden = np.where(labelled, 1.0, hidden_probabilities(label_chances, frequency))
    positives, negatives = np.flatnonzero(hidden > 0), np.flatnonzero(hidden < 1)
    rows = np.concatenate([positives, negatives])
    weights = np.concatenate([hidden[positives], 1 - hidden[negatives]])
    return rows, np.arange(len(rows)) < len(positives), weights


def likely_positives(
    labelled: Any, label_chances: Any, frequency: float, most: int = 1_000
) -> tuple[NDArray[np.intp], Floats]:
    """The positions of the unlabelled rows most likely to be positive, and their chances."""
    chances = np.asarray(label_chances, dtype=np.float64)
    unlabelled = np.flatnonzero(~np.asarray(labelled, dtype=bool))
    rows = unlabelled[np.argsort(-chances[unlabelled], kind="stable")[:most]]
    return rows, hidden_probabilities(chances[rows], frequency)


@dataclass(frozen=True)
class Corrected:
    """Figures for the event itself. `over_range` restates them across the possible frequencies.

    Recall needs no correction: the labelled positives are a fair sample of all positives.
    """

    label_frequency: Estimate
    prevalence: Estimate
    hidden_positives: Estimate
    precision: Estimate | None
    recall: Estimate | None
    over_range: list[dict[str, float | None]]


def correct_figures(
    frequency: Estimate,
    labelled_rate: Estimate,
    precision: Estimate | None = None,
    recall: Estimate | None = None,
) -> Corrected:
    """Correct figures that were measured with every unlabelled row taken as negative.

    Parameters:
        frequency: The share of all positives that carry a label.
        labelled_rate: The share of rows that carry a label.
        precision: The precision against the labels.
        recall: The recall of the labelled rows.

    Returns:
        The prevalence, hidden positives, precision and recall of the event itself.

    Examples:
        >>> from baserate.stats import proportion
        >>> half = Estimate(0.5, 0.5, 0.5)
        >>> print(correct_figures(half, proportion(100, 10_000)).prevalence)
        0.02 (0.01629 to 0.0243)
    """
    labelled = labelled_rate.count or 0
    # Not even all rows being positive could make the frequency lower than the labelled rate.
    least = max(np.fmin(frequency.low, frequency.value), labelled_rate.value)
    most = max(np.fmax(frequency.high, frequency.value), least)
    usual = min(max(frequency.value, least), most)
    bounded = Estimate(usual, float(least), float(most))
    shares = np.linspace(least, 1 if frequency.method == GIVEN else most, _STEPS)
    over_range = [
        {
            "label_frequency": share,
            "prevalence": min(labelled_rate.value / share, 1),
            "hidden_positives": labelled * (1 - share) / share,
            "precision": precision and min(precision.value / share, 1),
        }
        for share in np.unique(shares).tolist()
    ]
    return Corrected(
        frequency,
        _divided(labelled_rate, bounded),
        _hidden(labelled_rate, bounded),
        precision and _divided(precision, bounded),
        recall,
        over_range,
    )


def _divided(share: Estimate, frequency: Estimate) -> Estimate:
    """Both errors count in full, as the frequency's limits may be bounds and not chance."""
    if not share.defined:
        return share
    ratios = share.value / frequency.value, share.low / frequency.high, share.high / frequency.low
    value, low, high = (min(ratio, 1.0) for ratio in ratios)
    return Estimate(value, low, high, "divided by the label frequency")


def _hidden(labelled_rate: Estimate, frequency: Estimate) -> Estimate:
    """The count among these rows, which varies by chance even when the frequency is known."""
    labelled, rows = labelled_rate.count or 0, labelled_rate.total or 0
    if not labelled:
        return Estimate.undefined("no labelled positives")
    spread = (labelled_rate.high - labelled_rate.value) / labelled_rate.value

    def count(share: float, side: int) -> float:
        expected = labelled * (1 - share) / share
        noise = spread * labelled * math.sqrt(1 - share) / share
        return min(max(expected + side * noise, 0.0), rows - labelled)

    limits = count(frequency.high, -1), count(frequency.low, 1)
    return Estimate(count(frequency.value, 0), *limits, "from the label frequency")
