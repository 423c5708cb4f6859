"""What a payment looks like, honest or not, and what an old rule makes of it."""

import numpy as np
import polars as pl

from baserate.datasets.habits import draw_habits
from baserate.datasets.scenario import Scenario
from baserate.datasets.traffic import CHANNEL_RISK, Traffic, draw_levels

# Share of honest rows, share of fraud, typical amount.
CATEGORIES = {
    "grocery": (0.3, 0.1, 32),
    "restaurants": (0.2, 0.07, 26),
    "fuel": (0.14, 0.1, 45),
    "clothing": (0.14, 0.14, 60),
    "electronics": (0.08, 0.27, 130),
    "travel": (0.08, 0.14, 170),
    "gift cards": (0.06, 0.18, 50),
}
# How far each kind of episode moves amount, distance, device age and attempts, in standard
# deviations: a stolen card, a taken-over account, card testing, and fraud that looks honest.
KIND_SHARES = (0.35, 0.33, 0.14, 0.18)
KIND_SHIFTS = np.array(
    [[1.5, 2.5, -0.6, 0.5], [1.4, 0.8, -2.3, 1.2], [-2.0, 1.0, -1.2, 2.2], [0.3, 0.2, -0.2, 0.1]],
    dtype=np.float32,
)
RULE_WEIGHTS = np.array([0.5, 0.9, -0.5, 0.0], dtype=np.float32)
SHARED_IN_EPISODE = 0.3


def draw_features(traffic: Traffic, scenario: Scenario, rng: np.random.Generator) -> pl.DataFrame:
    rows, fraud = len(traffic.time), traffic.episode >= 0
    honest_shares, fraud_shares, typical = zip(*CATEGORIES.values(), strict=True)
    category = draw_levels(honest_shares, rows, rng)
    category[fraud] = draw_levels(fraud_shares, int(fraud.sum()), rng)
    traits = _traits(traffic.episode, rng)
    places = {}
    if scenario.habits:
        habits = draw_habits(traffic, rng)
        habits.shape(traits, fraud, rng)
        places["terminal"] = "T" + pl.Series(habits.terminal).cast(pl.String).str.zfill(5)
    amount, distance, device, attempts = traits.astype(np.float64)

    def with_gaps(values: np.ndarray) -> pl.Series:
        gaps = np.flatnonzero(rng.random(rows, dtype=np.float32) < scenario.missing)
        return pl.Series(values).scatter(gaps, None)

    return pl.DataFrame(
        {
            **places,
            "amount": (np.array(typical)[category] * np.exp(0.8 * amount)).round(2),
            "category": pl.Series(list(CATEGORIES)).gather(category),
            "distance_km": with_gaps(np.exp(2 + 1.2 * distance).round(1)),
            "device_age_days": with_gaps(np.exp(5 + device).clip(0, 3650).astype(np.int64)),
            "attempts": (1.2 * attempts + 0.5).clip(1).astype(np.int64),
            "rule_score": _rule_score(traits, traffic.channel, scenario.rate),
        }
    )


def _traits(episode: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Standard normal for honest rows. The rows of an episode resemble each other."""
    traits = rng.standard_normal((KIND_SHIFTS.shape[1], len(episode)), dtype=np.float32)
    fraud = np.flatnonzero(episode >= 0)
    centres = KIND_SHIFTS[draw_levels(KIND_SHARES, episode.max() + 1, rng)]
    centres = centres + np.sqrt(SHARED_IN_EPISODE) * rng.standard_normal(centres.shape)
    own = np.sqrt(1 - SHARED_IN_EPISODE) * traits[:, fraud]
    traits[:, fraud] = centres[episode[fraud]].T + own
    return traits


def _rule_score(traits: np.ndarray, channel: np.ndarray, rate: float) -> np.ndarray:
    """A linear rule, roughly a probability, that is blind to card testing."""
    evidence = RULE_WEIGHTS @ traits - RULE_WEIGHTS @ RULE_WEIGHTS / 2
    odds = rate * CHANNEL_RISK[channel] * np.exp(evidence)
    return (odds / (1 + odds)).round(6)
