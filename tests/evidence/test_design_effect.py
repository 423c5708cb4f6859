import numpy as np
import polars as pl
import pytest

from baserate.evidence import slices
from baserate.evidence.slicing import design_effect
from baserate.tables import role


def dated(seed, rows=20_000, burst=1, lift=1, trend=1):
    """Eight slices over 120 days. A burst repeats a positive in its slice within hours."""
    rng = np.random.default_rng(seed)
    day, group = rng.random(rows) * 120, rng.integers(8, size=rows)
    risk = 0.02 / burst * np.where(group == 0, lift, 1) * np.where(day > 60, trend, 1)
    label = rng.random(rows) < risk
    again = np.repeat(np.flatnonzero(label), rng.geometric(1 / burst, label.sum()) - 1)
    day = np.append(day, day[again] + rng.exponential(0.1, len(again)))
    columns = {
        "g": np.append(group, group[again]),
        role.LABEL: np.append(label, label[again]),
        role.TIME: (day * 86_400_000).astype(int).astype("datetime64[ms]"),
    }
    return pl.DataFrame(columns).with_row_index(role.ROW)


def worse(rows):
    return slices(rows, ["g"]).table.filter(verdict="shown worse")["slice"].to_list()


def test_bursts_flag_no_slice_when_only_their_times_are_known():
    tables = [dated(seed, burst=5) for seed in range(20)]
    assert sum(bool(worse(rows.drop(role.TIME, role.ROW))) for rows in tables) >= 12
    assert sum(bool(worse(rows)) for rows in tables) <= 1


def test_the_design_effect_is_that_of_the_bursts():
    # Geometric bursts of mean b have E[size^2] / E[size] = 2b - 1.
    effect = slices(dated(0, rows=100_000, burst=3), ["g"]).table["design_effect"]
    assert effect.median() == pytest.approx(5, rel=0.25)


def test_a_slice_that_is_worse_shows_through_bursts():
    assert worse(dated(0, burst=3, lift=4)) == ["g=0"]


@pytest.mark.parametrize("sampled", [False, True])
def test_independent_rows_keep_exact_intervals_whatever_the_trend(sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(design_effect, "_LEAST_SAMPLE", 0)
        monkeypatch.setattr(design_effect, "_ROWS_FOR_POSITIVE", 2)
    rows = dated(1, lift=3, trend=3)
    assert slices(rows, ["g"]).table.equals(slices(rows.drop(role.TIME), ["g"]).table)
