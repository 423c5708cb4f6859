from collections import defaultdict

import numpy as np
import pytest

from baserate import InputError
from baserate.metrics import entity_outcomes, entity_precision_at_k

DAY = np.datetime64("2024-01-01")


def stream(seed, cards=150, rows=12, days=12):
    """A fifth of the cards are compromised for a while, and their frauds score higher."""
    rng = np.random.default_rng(seed)
    card, time = np.repeat(np.arange(cards), rows), rng.uniform(0, days, cards * rows)
    start = np.where(rng.random(cards) < 0.2, rng.uniform(0, days, cards), np.inf)[card]
    y = (start < time) & (time < start + 4)
    scores = y * rng.normal(1.5, 1, cards)[card] + rng.normal(size=len(y))
    return y, scores, card, DAY + (time * 86_400).astype("m8[s]"), rng.lognormal(3, 1, len(y))


def test_precision_at_k_follows_its_definition_day_by_day():
    y, scores, card, times, _ = stream(0)
    caught, daily = set(), []
    for day in np.unique(times.astype("M8[D]")):
        best, hit = defaultdict(lambda: -np.inf), set()
        for row in np.flatnonzero(times.astype("M8[D]") == day):
            if card[row] not in caught:
                best[card[row]] = max(best[card[row]], scores[row])
                hit |= {card[row]} if y[row] else set()
        found = hit & set(sorted(best, key=best.get)[-5:])
        caught |= found
        daily.append(len(found) / 5)
    assert entity_precision_at_k(y, scores, card, times, 5).value == pytest.approx(np.mean(daily))


def test_a_day_needs_dates():
    with pytest.raises(InputError, match="needs dates"):
        entity_precision_at_k([0, 1], [1, 2], ["a", "b"], [1, 2], k=1)


def test_a_flag_on_an_honest_row_catches_nobody_and_the_order_of_rows_is_nothing():
    y, flags, cards = [1, 1, 1, 0, 1, 0], [1, 0, 1, 1, 0, 1], list("aaabbc")
    found = entity_outcomes(y, flags, cards, times=[9, 1, 3, 1, 2, 1], amounts=[1, 2, 4, 8, 16, 32])
    assert (found.affected, found.caught.value, found.time_to_alert.value) == (2, 0.5, 2)
    assert (found.money_lost.count, found.money_lost.total) == (18, 23)


def test_warning_counts_from_the_unbroken_flags_to_each_failure():
    y, flags = (
        [int(digit) for digit in text.replace(" ", "")]
        for text in ("0000111 00111 00111", "1001110 11011 00000")
    )
    found = entity_outcomes(y, flags, ["a"] * 12 + ["b"] * 5, times=np.arange(17))
    assert found.warning_time.value == (3 + 1) / 2
    assert (found.run_length, found.caught.value) == (3, 0.5)


def figures(seed, scale=1):
    y, scores, card, times, amounts = stream(seed, 150 * scale)
    found = entity_outcomes(y, scores > 2, card, times=times, amounts=amounts)
    top = entity_precision_at_k(y, scores, card, times, 5 * scale)
    return found.caught, found.time_to_alert, found.money_lost, found.warning_time, top


def test_the_intervals_cover():
    truths = [figure.value for figure in figures(999, scale=150)]
    runs = [zip(figures(seed), truths, strict=True) for seed in range(100)]
    covered = [[found.low <= truth <= found.high for found, truth in run] for run in runs]
    assert np.mean(covered, axis=0).min() >= 0.93
