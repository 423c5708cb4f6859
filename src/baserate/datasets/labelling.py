"""How the truth becomes labels: reviews, customers' reports and a batch of late findings."""

from typing import NamedTuple

import numpy as np

from baserate.datasets.scenario import DAY, Scenario
from baserate.datasets.traffic import Traffic

SOURCES = ("review", "report", "batch")
LONGEST_REVIEW = DAY // 2


class SimulatedLabels(NamedTuple):
    """One entry per row. `known_at` is infinite for an outcome that nobody ever learns."""

    known_at: np.ndarray
    source: np.ndarray
    reviewed: np.ndarray
    review_probability: np.ndarray


def draw_labelling(
    traffic: Traffic, rule_score: np.ndarray, scenario: Scenario, rng: np.random.Generator
) -> SimulatedLabels:
    probability = np.where(_alerts(traffic.time, rule_score, scenario), 1.0, scenario.audit_rate)
    reviewed = rng.random(len(probability)) < probability
    known_at = np.full(len(probability), np.inf)
    finished = traffic.time[reviewed] + rng.integers(60, LONGEST_REVIEW, reviewed.sum())
    known_at[reviewed] = np.minimum(finished, scenario.read_at)
    source = np.zeros(len(probability), dtype=np.int8)

    missed = np.flatnonzero((traffic.episode >= 0) & ~reviewed)
    learned_at, how = _reports(traffic, scenario, rng)
    known_at[missed] = np.maximum(learned_at[traffic.episode[missed]], traffic.time[missed])
    source[missed] = how[traffic.episode[missed]]
    if scenario.fully_labelled:
        known_at = np.where(reviewed | (traffic.episode >= 0), traffic.time, np.inf)
    return SimulatedLabels(known_at, source, reviewed, probability)


def _alerts(time: np.ndarray, rule_score: np.ndarray, scenario: Scenario) -> np.ndarray:
    """The cutoffs are set on the traffic before the change, so a new mix moves the alert rate."""
    earlier = time < scenario.change
    shares = np.minimum(1, [scenario.alert_rate, scenario.alert_rate * scenario.review])
    cutoffs = np.quantile(rule_score[earlier] if earlier.any() else rule_score, 1 - shares)
    return rule_score >= np.where(earlier, *np.where(shares > 0, cutoffs, np.inf))


def _reports(
    traffic: Traffic, scenario: Scenario, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """When and how each episode comes to light, other than by review. It does so as a whole."""
    fraud = traffic.episode >= 0
    began = traffic.time[fraud][np.unique(traffic.episode[fraud], return_index=True)[1]]
    delay = scenario.delay * rng.lognormal(0, 0.8, len(began))
    too_long = delay > scenario.longest_delay
    delay[too_long] = rng.uniform(0, scenario.longest_delay, too_long.sum())
    delay[began >= scenario.change] /= scenario.pace
    reported = rng.random(len(began)) < scenario.report_rate
    landing = (scenario.change + scenario.end) // 2 // DAY * DAY + DAY // 2
    in_batch = (rng.random(len(began)) < scenario.late_batch) & (began < landing - DAY)
    learned_at = np.select([reported, in_batch], [began + np.floor(delay * DAY), landing], np.inf)
    return learned_at, np.where(reported, SOURCES.index("report"), SOURCES.index("batch"))
