import numpy as np
import pytest
from pytest import approx
from scipy import special

from baserate.decisions import Calibration, shift_prevalence
from baserate.errors import InputError
from baserate.metrics import log_loss
from tests.metrics.samples import calibrated

DISTORTIONS = {
    "none": lambda p: p,
    "rebalanced": lambda p: shift_prevalence(p, 0.04, 0.5),
    "margin": lambda p: 3 * special.logit(p) + 7,
    "odds": lambda p: 1e9 * p / (1 - p),
    "rank": special.ndtr,
    "points": lambda p: (600 + 20 * np.log2(p)).round(),
    "votes": lambda p: p.round(2),
}


@pytest.mark.parametrize("name", DISTORTIONS)
def test_any_increasing_distortion_is_undone(name):
    (y, chance), (new_y, new_chance) = calibrated(30_000), calibrated(30_000, seed=1)
    fitted = Calibration.fit(y, DISTORTIONS[name](chance))
    assert fitted.apply(DISTORTIONS[name](chance)).mean() == approx(y.mean(), rel=1e-3)
    found = fitted.apply(DISTORTIONS[name](new_chance))
    assert log_loss(new_y, found) < 1.015 * log_loss(new_y, new_chance)
    assert (np.diff(found[np.argsort(new_chance)]) >= -1e-15).all() and found.min() > 0


def test_weights_restore_the_natural_rate_and_their_scale_does_not_matter():
    y, chance = calibrated(40_000)
    kept = y | (np.arange(len(y)) % 20 == 0)
    weights = np.where(y[kept], 1, 20)
    found, scaled = (
        Calibration.fit(y[kept], chance[kept], scale * weights).apply(chance) for scale in (1, 1e-3)
    )
    assert found.mean() == approx(y.mean(), rel=0.08) and found == approx(scaled)


@pytest.mark.parametrize("scores", [np.zeros(500), np.full(500, 7.0), np.arange(500.0)])
def test_useless_or_reversed_scores_give_the_base_rate(scores):
    fitted = Calibration.fit(np.arange(500) < 10, scores)
    assert fitted.apply(scores) == approx(0.02, rel=0.01)
    assert Calibration.from_state(fitted.state()) == fitted


def test_separation_stays_short_of_certainty():
    found = Calibration.fit(np.arange(500) < 5, 1.0 * (np.arange(500) < 5)).apply([0, 1])
    assert 1e-6 < found[0] < 1e-3 and 0.9 < found[1] < 0.999


def test_the_prior_correction_matches_r(reference, reference_table):
    expected = reference["logistic_example"]["downsampled"]
    table = reference_table("logistic_example.csv").filter(split="test")
    intercept, *slopes = expected["coefficients"].values()
    chance = special.expit(intercept + table.select("x1", "x2", "x3").to_numpy() @ slopes)
    found = shift_prevalence(chance, 0.5, 0.11).mean()
    assert found == approx(expected["prior_corrected"]["mean_prediction"])
    assert shift_prevalence([0, 1], 0.5, 0.11).tolist() == [0, 1]


def test_one_class_cannot_be_calibrated():
    with pytest.raises(InputError, match="one class"):
        Calibration.fit([0, 0], [1, 2])


def test_rounding_noise_is_not_stretched_into_a_slope():
    y = np.arange(400) % 8 == 0
    fitted = Calibration.fit(y, 0.13 + 1e-6 * y)
    assert fitted.apply([0.12, 0.14]) == approx(0.125, abs=0.005)
