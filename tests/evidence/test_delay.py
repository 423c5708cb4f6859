import numpy as np
import pytest

from baserate.evidence import delay_curve, kaplan_meier


def test_kaplan_meier_matches_r(reference, reference_table):
    expected, table = reference["kaplan_meier"], reference_table("delay_censored.csv")
    found = kaplan_meier(table["days"], table["reported"])
    pairs = {"time": found.days, "at_risk": found.at_risk, "survival": found.unreported}
    for key, values in (pairs | {"lower": found.low, "upper": found.high}).items():
        np.testing.assert_allclose(values, expected[key], atol=expected["tolerance"])


def test_truncated_curve_matches_r(reference, reference_table):
    expected, table = reference["right_truncated_delay"], reference_table("delay_triangle.csv")
    event, report = (np.repeat(table[name], table["count"]) for name in table.columns[:2])
    curve = delay_curve(report - event, 6 - event)
    np.testing.assert_allclose(curve.reported, expected["cdf"], atol=1e-9)
    np.testing.assert_allclose(curve.naive, expected["naive_cdf"], atol=1e-9)
    nowcast = expected["observed"] / curve.share(6 - np.arange(1, 7))
    np.testing.assert_allclose(nowcast, expected["nowcast"], atol=1e-9)


@pytest.mark.parametrize("first_on_file", [0, 150])
def test_curve_recovers_the_truth_when_slow_or_quick_reports_are_cut_off(first_on_file):
    rng = np.random.default_rng(0)
    day, delay = rng.integers(0, 200, 40_000), rng.integers(0, 100, 40_000)
    seen = (day + delay < 200) & (day + delay >= first_on_file) & (day >= 100 * (not first_on_file))
    curve = delay_curve(
        delay[seen], 199 - day[seen], first_on_file - day[seen] - 100 * (not first_on_file)
    )
    assert curve.share(49) == pytest.approx(0.5, abs=0.04)
    if not first_on_file:
        assert curve.naive[49] > 0.7
        assert not curve.levelled


def test_one_old_straggler_does_not_flatten_the_curve():
    delay, age = [*[0, 1, 2, 3] * 20, 300], [*[50] * 80, 300]
    assert delay_curve(delay, age).reported.tolist() == pytest.approx([0.25, 0.5, 0.75, 1])
