"""Who pays, when and how, and which payments are fraud."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from baserate.datasets.scenario import CHANNELS, COUNTRIES, Scenario
from baserate.errors import InputError

ROWS_PER_CUSTOMER, ROWS_WITH_HABITS = 12, 60
MEAN_GAP_IN_BURST = 3 * 3600
CHANNEL_SHARES = np.array(list(CHANNELS.values()))
_RISK = np.array([1, 1.5, 8, 2])
CHANNEL_RISK = _RISK / (_RISK @ CHANNEL_SHARES)


class Traffic(NamedTuple):
    """One entry per row, in time order. `episode` is -1 for an honest payment."""

    time: np.ndarray
    customer: np.ndarray
    country: np.ndarray
    channel: np.ndarray
    episode: np.ndarray


def draw_levels(shares: Collection[float], count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw level numbers in proportion to `shares`."""
    bounds = np.cumsum(list(shares), dtype=np.float32)
    chance = rng.random(count, dtype=np.float32) * bounds[-1]
    levels = np.zeros(count, dtype=np.int8)
    for bound in bounds[:-1]:
        levels += chance >= bound
    return levels


def draw_traffic(rows: int, scenario: Scenario, rng: np.random.Generator) -> Traffic:
    time = _times(rows, scenario, rng)
    each = ROWS_WITH_HABITS if scenario.habits else ROWS_PER_CUSTOMER
    homes = draw_levels(COUNTRIES.values(), rows // each + 1, rng)
    customer = rng.integers(len(homes), size=rows)
    earlier = int(np.searchsorted(time, scenario.change))
    shifted = [
        share * (scenario.mix if name == "online" else 1) for name, share in CHANNELS.items()
    ]
    channel = np.concatenate(
        [draw_levels(CHANNELS.values(), earlier, rng), draw_levels(shifted, rows - earlier, rng)]
    )
    traffic = Traffic(time, customer, homes[customer], channel, np.full(rows, -1, dtype=np.int32))
    _add_episodes(traffic, scenario, rng)
    order = np.argsort(traffic.time, kind="stable")
    return Traffic(*(column[order] for column in traffic))


def _times(rows: int, scenario: Scenario, rng: np.random.Generator) -> np.ndarray:
    busy = scenario.change + scenario.traffic * (scenario.end - scenario.change)
    clock = np.sort(rng.random(rows)) * busy
    time = np.interp(clock, [0, scenario.change, busy], [0, scenario.change, scenario.end])
    return time.astype(np.int64)


def _add_episodes(traffic: Traffic, scenario: Scenario, rng: np.random.Generator) -> None:
    """Start episodes at random rows. Their later rows take the places of honest ones."""
    risen = (traffic.time >= scenario.change) & _in_slice(traffic, scenario.rise_in)
    risk = scenario.rate * CHANNEL_RISK[traffic.channel] * np.where(risen, scenario.rise, 1)
    firsts = np.flatnonzero(rng.random(len(risk)) < risk / scenario.burst)
    traffic.episode[firsts] = np.arange(len(firsts))

    parents = np.repeat(firsts, rng.geometric(1 / scenario.burst, len(firsts)) - 1)
    times = traffic.time[parents] + rng.exponential(MEAN_GAP_IN_BURST, len(parents)).astype(int)
    parents, times = parents[times < scenario.end], times[times < scenario.end]
    honest = np.flatnonzero(traffic.episode < 0)
    if len(parents) > len(honest):
        raise InputError("The episodes need more rows than there are. Lower rate, rise or burst.")
    places = rng.choice(honest, len(parents), replace=False)
    for column in traffic:
        column[places] = column[parents]
    traffic.time[places] = times


def _in_slice(traffic: Traffic, name: str | None) -> np.ndarray | bool:
    if name is None:
        return True
    if name in COUNTRIES:
        return traffic.country == list(COUNTRIES).index(name)
    return traffic.channel == list(CHANNELS).index(name)
