"""Simulated card transactions, with the truth that real tables never have."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from baserate._utils.docstrings import documented
from baserate.datasets.features import draw_features
from baserate.datasets.labelling import SOURCES, draw_labelling
from baserate.datasets.scenario import CHANNELS, COUNTRIES, Scenario
from baserate.datasets.traffic import draw_traffic
from baserate.errors import InputError


@dataclass(frozen=True)
class Simulation:
    """Hold a simulated table, beside the truth that a real one never has.

    Attributes:
        table: What an analyst would see on `as_of`.
        truth: For each row of `table`, its `id`, the true `fraud`, its `episode`, and when
            (`reported_at`) and how (`source`) the fraud is labelled in the end, if ever.
        scenario: The settings.

    Examples:
        >>> card_transactions(100).truth.columns
        ['id', 'fraud', 'episode', 'reported_at', 'source']
    """

    table: pl.DataFrame
    truth: pl.DataFrame
    scenario: Scenario

    @property
    def as_of(self) -> datetime:
        """The moment at which the labels were read."""
        return self.scenario.moment(self.scenario.read_at)

    @property
    def since(self) -> datetime:
        """The moment at which the scenario's changes begin."""
        return self.scenario.moment(self.scenario.change)


@documented()
def card_transactions(rows: int = 50_000, *, seed: int = 0, **settings: Any) -> Simulation:
    """Simulate card payments in time order, with labels that come late or never.

    Fraud comes in bursts on one customer. A rule sends the riskiest rows to review, beside a thin
    random audit. Other fraud is reported late or never, and until then reads as 0.

    Parameters:
        rows: The number of payments.
        **settings: The fields of `Scenario`.

    Returns:
        The table and its truth.

    Examples:
        >>> simulated = card_transactions(20_000, seed=1, rise=4, rise_in="FR")
        >>> simulated.table["fraud"].sum() < simulated.truth["fraud"].sum()
        True
    """
    if rows < 1:
        raise InputError(f"rows must be 1 or more, and got {rows}.")
    scenario, rng = Scenario(**settings), np.random.default_rng(seed)
    traffic = draw_traffic(rows, scenario, rng)
    features = draw_features(traffic, scenario, rng)
    labels = draw_labelling(traffic, features["rule_score"].to_numpy(), scenario, rng)
    fraud, known = traffic.episode >= 0, labels.known_at <= scenario.read_at
    ever_labelled = fraud & np.isfinite(labels.known_at)
    first = seed % 10**6 * 10**8 + 1  # Two seeds share no id and no customer.
    numbers = pl.Series(first + np.arange(traffic.customer.max() + 1))
    customers = "C" + numbers.cast(pl.String).str.zfill(6)
    table = {
        "id": first + np.arange(rows),
        "ts": _moments(traffic.time, scenario),
        "customer": customers.gather(traffic.customer),
        "country": pl.Series(list(COUNTRIES)).gather(traffic.country),
        "channel": pl.Series(list(CHANNELS)).gather(traffic.channel),
        **features.to_dict(),
        "reviewed": labels.reviewed,
        "review_probability": labels.review_probability,
        "known_at": _moments(np.where(known, labels.known_at, np.nan), scenario),
        "fraud": (fraud & known).astype(np.int8),
    }
    truth = {
        "id": table["id"],
        "fraud": fraud.astype(np.int8),
        "episode": _whole(np.where(fraud, traffic.episode, np.nan)),
        "reported_at": _moments(np.where(ever_labelled, labels.known_at, np.nan), scenario),
        "source": pl.Series(SOURCES).gather(_whole(np.where(ever_labelled, labels.source, np.nan))),
    }
    return Simulation(pl.DataFrame(table), pl.DataFrame(truth), scenario)


def _whole(values: np.ndarray) -> pl.Series:
    return pl.Series(values, nan_to_null=True).cast(pl.Int64)


def _moments(seconds: np.ndarray, scenario: Scenario) -> pl.Series:
    return (_whole(seconds) * 1_000_000).cast(pl.Duration("us")) + scenario.moment(0)
