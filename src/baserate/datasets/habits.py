"""Customers' habits and compromised terminals, which only the past of a key can show."""

from typing import NamedTuple

import numpy as np

from baserate.datasets.scenario import DAY
from baserate.datasets.traffic import Traffic

CUSTOMERS_PER_TERMINAL, USUAL_TERMINALS = 2, 4
AWAY = 0.08
"""The share of honest payments that go to any terminal, and not to a usual one."""
AT_COMPROMISED = 0.35
"""The share of episodes that happen at the terminal which is compromised at the time."""
COMPROMISED_DAYS = 45
# In standard deviations of the log amount: between customers, within one, and on a fraud's shift.
BETWEEN, WITHIN, FRAUD = 1.1, 0.45, 1.4


class Habits(NamedTuple):
    """One entry per row. `level` is the customer's usual log amount."""

    terminal: np.ndarray
    level: np.ndarray
    at_compromised: np.ndarray

    def shape(self, traits: np.ndarray, fraud: np.ndarray, rng: np.random.Generator) -> None:
        """Make amounts follow each card's level, and fraud at a terminal look like any payment."""
        disguised = self.at_compromised
        traits[:, disguised] = rng.standard_normal((len(traits), int(disguised.sum())))
        traits[0] = self.level + traits[0] * np.where(fraud & ~disguised, FRAUD, WITHIN)


def draw_habits(traffic: Traffic, rng: np.random.Generator) -> Habits:
    """Draw each row's terminal. A thief pays where the card has not been, as a rule."""
    rows, customers = len(traffic.time), int(traffic.customer.max()) + 1
    terminals, fraud = customers // CUSTOMERS_PER_TERMINAL + 1, traffic.episode >= 0
    usual = rng.integers(terminals, size=(customers, USUAL_TERMINALS))
    terminal = usual[traffic.customer, rng.integers(USUAL_TERMINALS, size=rows)]
    away = fraud | (rng.random(rows) < AWAY)
    terminal[away] = rng.integers(terminals, size=int(away.sum()))
    spell = traffic.time // (COMPROMISED_DAYS * DAY)
    compromised = rng.integers(terminals, size=spell.max() + 1)[spell]
    there = fraud & (rng.random(traffic.episode.max() + 2) < AT_COMPROMISED)[traffic.episode]
    level = rng.normal(0, BETWEEN, customers)[traffic.customer]
    return Habits(np.where(there, compromised, terminal), level, there)
