"""Calibration that claims no more than the held-out rows have shown."""

from dataclasses import replace

import numpy as np
from scipy import special

from baserate.decisions import Calibration
from baserate.features.folds import entity_numbers
from baserate.models.inference.base import Scores
from baserate.models.training_data import TrainingData

# Three standard errors. On noise, about 1 fit in 100 gains more deviance than this.
CHANCE_GAIN = 9.0
LEAST_TRUST = 0.01


def cautious_calibration(data: TrainingData, held_out: Scores) -> Calibration:
    """Calibrate, and draw the curve toward the base rate unless it clearly beats that rate."""
    y, weights = data.y, data.weights_or_ones
    curve = Calibration.fit(y, held_out, weights)
    chance, rate = curve.apply(held_out), float(np.average(y, weights=weights))
    evidence = evidence_of_skill(data, chance)
    trust = max(LEAST_TRUST, 1 - (CHANCE_GAIN / max(evidence, CHANCE_GAIN)) ** 2)
    if trust > 0.999:
        return curve
    # Flatter log-odds have a lower mean probability, so the level is found again.
    flatter, level = trust * special.logit(chance), (1 - trust) * special.logit(rate)
    for _ in range(4):
        mean = np.average(special.expit(flatter + level), weights=weights)
        level += special.logit(rate) - special.logit(mean)
    return replace(curve, log_odds=tuple(float(trust * odds + level) for odds in curve.log_odds))


def evidence_of_skill(data: TrainingData, chance: Scores) -> float:
    """Measure the deviance that probabilities gain over the base rate, per design effect."""
    rate = float(np.average(data.y, weights=data.weights_or_ones))
    gained = np.log(np.where(data.y, chance / rate, (1 - chance) / (1 - rate)))
    return 2 * (data.weights_or_ones * gained).sum() / _weight_per_case(data, chance, rate)


def _weight_per_case(data: TrainingData, chance: Scores, rate: float) -> float:
    """How much weight amounts to one independent row: more if an entity's errors go together."""
    y, weights = data.y, data.weights_or_ones
    alone = ((weights * (y - rate)) ** 2).sum() / (weights.sum() * rate * (1 - rate))
    if data.groups is None:
        return alone
    information, log_odds = weights * chance * (1 - chance), special.logit(chance)
    spread = log_odds - np.average(log_odds, weights=information)
    pulls = np.bincount(entity_numbers(data.groups, len(y)), weights * (y - chance) * spread)
    return max(alone, (pulls**2).sum() / max((information * spread**2).sum(), 1e-300))
