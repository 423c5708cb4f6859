import numpy as np
import polars as pl
import pytest

from baserate.errors import InputError
from baserate.features.leakage import find_leaks, refuse_costs_from_outcome

ROWS = 3_000
rng = np.random.default_rng(0)
noise, draw = rng.normal(size=ROWS), rng.random(ROWS)
Y = np.arange(ROWS) % 20 == 0


def leaks(y=Y, **columns):
    return find_leaks(pl.DataFrame(columns), y)


@pytest.mark.parametrize("events", [3, 9, 150])
def test_a_copy_of_the_target_is_caught_from_three_events(events):
    y = np.arange(ROWS) < events
    found = leaks(y, copy=y, settled=np.where(y, noise, np.nan), later=noise + 9 * y, x=noise)
    assert (set(found.outcomes), found.decisive) == ({"copy", "settled"}, ["later"])


@pytest.mark.parametrize("events", [3, 6])
def test_few_events_convict_none_of_many_innocent_columns(events):
    random = np.random.default_rng(events)
    numbers = random.normal(size=(90, 400))
    columns = [*numbers[:30], *(numbers[30:60] > 1.4), *np.where(numbers > 1.4, 1, np.nan)[60:]]
    found = leaks(np.arange(400) < events, **{f"c{i}": one for i, one in enumerate(columns)})
    assert not found.outcomes
    assert not found.suspects


@pytest.mark.parametrize(
    "values",
    [
        Y & (draw < 0.3),
        noise + 3.1 * Y,
        np.where(Y | (draw < 0.05), noise, np.nan),
        np.where(Y | (draw < 0.2), np.where(noise > 0, "fail", "warn"), "pass"),
    ],
    ids=[
        "an alarm with no false positive",
        "a strong test",
        "a follow-up",
        "a level without events",
    ],
)
def test_a_strong_predictor_is_a_suspect_that_stays_and_does_not_lead(values):
    found = leaks(column=values)
    assert (found.outcomes, list(found.suspects), found.decisive) == ({}, ["column"], [])


def test_causes_that_between_them_cover_the_positives_restate_the_target():
    found = leaks(heat=Y & (draw < 0.4), wear=Y & (draw > 0.4), x=noise)
    assert (set(found.outcomes), found.suspects) == ({"heat", "wear"}, {})


def test_a_cost_that_only_some_positives_have_is_refused():
    with pytest.raises(InputError, match="known only after the outcome"):
        refuse_costs_from_outcome(pl.DataFrame({"fee": 5.0 + Y * (draw < 0.3)}), Y, None)
