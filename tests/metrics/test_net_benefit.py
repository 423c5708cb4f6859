import numpy as np
import pytest

from baserate import InputError, evaluate
from baserate.datasets import binormal_scores
from baserate.metrics import Evaluation, decision_curve
from baserate.metrics.net_benefit import analyse_decisions

ROW = np.arange(200)
SCORES = (((ROW * 37 % 100) / 100) ** 3).round(2)
Y = (ROW * 61 % 97) / 97 < SCORES
THRESHOLDS = [0, 0.01, 0.1, 0.25, 0.5, 0.9]
# From dcurves 1.1.7: the model and treating all, as observed and at a prevalence of 5%.
DCURVES = {
    None: (
        [0.275, 0.269494949, 0.245555556, 0.223333333, 0.02, -0.12],
        [0.275, 0.267676768, 0.194444444, 0.033333333, -0.45, -6.25],
    ),
    0.05: (
        [0.05, 0.042786486, 0.011417625, -0.00077325, -0.097931034, -0.174169279],
        [0.05, 0.04040404, -0.055555556, -0.266666667, -0.9, -8.5],
    ),
}


@pytest.mark.parametrize("prevalence", DCURVES)
def test_the_curve_equals_that_of_dcurves(prevalence):
    curve = decision_curve(Y, SCORES, THRESHOLDS, prevalence=prevalence)
    assert np.allclose([curve.net_benefit, curve.treat_all], DCURVES[prevalence], 0, 1e-9)


def test_a_weight_is_that_many_rows_and_thresholds_keep_their_order():
    copies = 1 + ROW % 3
    repeated = decision_curve(Y.repeat(copies), SCORES.repeat(copies), THRESHOLDS)
    weighted = decision_curve(Y, SCORES, THRESHOLDS[::-1], copies)
    assert weighted.net_benefit[::-1] == pytest.approx(repeated.net_benefit)


def test_only_probabilities_have_a_curve():
    assert analyse_decisions(Evaluation(Y, 10 * SCORES)) is None
    with pytest.raises(InputError, match="below 1"):
        decision_curve(Y, SCORES, [1])


def test_evaluate_reports_the_curve_for_arrays_and_tables():
    for result in (evaluate(Y, SCORES), evaluate({"y": Y, "p": SCORES}, target="y", score="p")):
        points = result.report.to_dict()["decision_curve"]["points"]
        found = {point["threshold"]: point["model"]["value"] for point in points}
        assert found[0.5] == pytest.approx(DCURVES[None][0][4])
        assert "Decision curve" in [section.title for section in result.report.sections]


def test_the_intervals_cover_the_true_net_benefit():
    truth, covered = binormal_scores(300_000, rate=0.03, auc=0.8, seed=999), []
    grid = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.8]
    true = dict(zip(grid, decision_curve(*truth, grid).net_benefit, strict=True))
    for seed in range(60):
        drawn = np.random.default_rng(seed).integers(300_000, size=1_500)
        for point in analyse_decisions(Evaluation(truth[0][drawn], truth[1][drawn])).points:
            covered.append(point.model.low <= true[point.threshold] <= point.model.high)
            assert point.gain.value == pytest.approx(point.model.value - max(point.treat_all, 0))
    assert np.mean(covered) >= 0.93
