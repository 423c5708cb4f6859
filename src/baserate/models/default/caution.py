"""Calibration that claims no more than the held-out rows have shown."""

from dataclasses import replace

import numpy as np
from scipy import special

from baserate.decisions import Calibration
from baserate.models.frame_classifier import Training
from baserate.models.members.base import Scores
from baserate.models.partitions import entity_numbers

# Three standard errors. On noise, about 1 fit in 100 gains more deviance than this.
CHANCE_GAIN = 9.0
LEAST_TRUST = 0.01
LARGEST_BURST = 25


def cautious_calibration(training: Training, held_out: Scores) -> Calibration:
    """Calibrate, and draw the curve toward the base rate unless it clearly beats that rate."""
    y, weights = training.y, training.weights
    curve = Calibration.fit(y, held_out, weights)
    chance, rate = curve.apply(held_out), float(np.average(y, weights=weights))
    gained = np.log(np.where(y, chance / rate, (1 - chance) / (1 - rate)))
    evidence = 2 * (weights * gained).sum() / _weight_per_case(training, rate)
    trust = max(LEAST_TRUST, 1 - (CHANCE_GAIN / max(evidence, CHANCE_GAIN)) ** 2)
    if trust > 0.999:
        return curve
    # Flatter log-odds have a lower mean probability, so the level is found again.
    flatter, level = trust * special.logit(chance), (1 - trust) * special.logit(rate)
    for _ in range(4):
        mean = np.average(special.expit(flatter + level), weights=weights)
        level += special.logit(rate) - special.logit(mean)
    return replace(curve, log_odds=tuple(float(trust * odds + level) for odds in curve.log_odds))


def _weight_per_case(training: Training, rate: float) -> float:
    """How much weight amounts to one independent row. A burst counts about once."""
    y, weights = training.y, training.weights
    squares = (weights * (y - rate)) ** 2
    burst = 1.0
    if training.groups is not None:
        counts = np.bincount(entity_numbers(training.groups, len(y))[y])
        burst = min(LARGEST_BURST, (counts**2).sum() / counts.sum())
    return (burst * squares[y].sum() + squares[~y].sum()) / (weights.sum() * rate * (1 - rate))
