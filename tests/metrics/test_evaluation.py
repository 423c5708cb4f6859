import subprocess
import sys
import warnings
from functools import cached_property

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import special
from sklearn import metrics as peer
from sklearn.linear_model import LogisticRegression

from baserate import metrics
from baserate.decisions import Costs
from baserate.errors import InputError
from baserate.metrics import Evaluation, RowCosts, compare_scores
from baserate.stats import Estimate, proportion
from tests.metrics.samples import calibrated, logistic_example


def limits(estimate):
    return estimate.value, estimate.low, estimate.high


def test_the_logistic_example(reference, reference_table):
    expected = reference["logistic_example"]
    result = Evaluation(*logistic_example(reference, reference_table, "test"))
    point, at_half = result.at_cutoff(0.5), expected["at_0.5"]
    assert vars(point.counts) == {cell: at_half[cell] for cell in ("tp", "fp", "fn", "tn")}
    for name in ("accuracy", "recall", "precision", "specificity"):
        assert getattr(point, name).value == approx(at_half[name])
    assert point.always_negative_accuracy.value == approx(expected["always_negative_accuracy"])
    assert result.brier.value == approx(expected["brier"])
    for name in ("roc_auc", "pr_integral", "pr_davis_goadrich"):
        assert getattr(result, name).value == approx(expected["areas"][name])


def test_independent_rows_get_exact_intervals_with_their_counts():
    point = Evaluation(*calibrated(3000)).at_cutoff(0.2)
    rates = [rate for rate in vars(point).values() if getattr(rate, "count", None) is not None]
    assert len(rates) == 8
    for rate in rates:
        assert limits(rate) == approx(limits(proportion(rate.count, rate.total)))


def figures(result, flags):
    names = "prevalence", "brier", "log_loss", "calibration_slope", "observed_over_expected"
    found = [*vars(result.operating_point(flags)).values(), *(getattr(result, n) for n in names)]
    found += [cell.observed for cell in result.calibration_curve]
    return np.array([limits(figure) for figure in found if isinstance(figure, Estimate)])


def test_a_constant_weight_changes_nothing():
    y, scores = calibrated(2000)
    plain, weighted = (
        Evaluation(y, scores, sample_weight=weight, amounts=scores + 1)
        for weight in (None, np.full(len(y), 50))
    )
    assert figures(weighted, scores > 0.2) == approx(figures(plain, scores > 0.2))


@pytest.mark.parametrize("wrap", [np.array, list, pd.Series, pl.Series])
def test_copies_within_an_entity_add_no_evidence(wrap):
    y, scores = calibrated(1000)
    entities = wrap([f"c{row}" for row in range(len(y))] * 4)
    plain, copied = (
        Evaluation(y, scores),
        Evaluation(np.tile(y, 4), np.tile(scores, 4), groups=entities),
    )
    assert copied.effective_positives == approx(plain.positives)
    assert limits(copied.roc_auc) == approx(limits(plain.roc_auc), abs=2e-3)
    assert limits(copied.at_cutoff(0.2).recall) == approx(limits(plain.at_cutoff(0.2).recall))
    assert limits(copied.prevalence) == approx(limits(plain.prevalence))


@pytest.mark.parametrize(
    "groups",
    [
        [None, None, "a", "a"],
        np.array([np.nan, np.nan, 1, 1]),
        pd.Series([None, None, "a", "a"], dtype="string"),
        pl.Series([None, None, "a", "a"]),
        np.array([-100, 100, 5, 5], np.int8),
        np.array([2**63 + 1, 2**63, 2**63 + 2, 2**63 + 2], np.uint64),
    ],
)
def test_rows_without_an_entity_stand_alone(groups):
    assert Evaluation([1] * 4, [1] * 4, groups=groups).effective_positives == approx(16 / 6)


def test_restating_moves_precision_and_keeps_the_real_evidence():
    y, scores = np.arange(1000) < 500, np.r_[np.arange(500) < 400, np.arange(500) < 5]
    result = Evaluation(y, scores, prevalence=0.001)
    point = result.at_cutoff(1)
    assert point.precision.value == approx(metrics.precision_at_prevalence(0.8, 0.99, 0.001))
    assert limits(point.false_positive_rate) == approx(limits(proportion(5, 500)))
    assert point.lift.value == approx(point.precision.value / 0.001)
    assert (result.prevalence.value, result.observed_prevalence.value) == approx((0.001, 0.5))
    assert point.row_counts.fp == 5
    no_false_alarm = result.operating_point(y).precision
    assert no_false_alarm.value == 1 and no_false_alarm.low < 0.25


def test_probability_figures_agree_with_scikit_learn():
    y, scores = calibrated(30_000)
    result, weights = Evaluation(y, scores**2), np.arange(len(y)) % 3
    assert result.log_loss.value == approx(peer.log_loss(y, scores**2))
    expected = peer.brier_score_loss(y, scores, sample_weight=weights)
    assert metrics.brier_score(y, scores, weights) == approx(expected)
    assert metrics.log_loss(y, scores) == approx(peer.log_loss(y, scores))
    fitted = LogisticRegression(C=np.inf, tol=1e-9).fit(special.logit(scores**2)[:, None], y)
    assert result.calibration_slope.value == approx(fitted.coef_[0, 0], rel=1e-4)
    assert result.observed_over_expected.value == approx(y.sum() / (scores**2).sum())


def test_calibration_bins_hold_every_row_and_follow_the_truth():
    bins = Evaluation(*calibrated(30_000)).calibration_curve
    assert len(bins) == 10 and sum(cell.rows for cell in bins) == 30_000
    assert sum(cell.observed.low <= cell.predicted <= cell.observed.high for cell in bins) >= 8


def test_other_scores_have_no_probability_figures():
    result = Evaluation([0, 1, 0], [-2, 5, 1])
    assert result.brier.reason == "the scores are not probabilities"
    assert result.calibration_curve == []


def test_money_and_costs_by_hand():
    y, flags, amounts = [1, 1, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0], np.array([90, 10, -5, 7, np.nan, 1])
    result = Evaluation(y, flags, amounts=amounts)
    assert result.operating_point(flags).money_recall.value == approx(0.9)
    cost = result.cost(flags, RowCosts(np.fmax(amounts, 0), false_alarm=3, review=2))
    assert (cost.missed, cost.spent, cost.total.value) == (10, 7, 17)
    assert (cost.flag_nothing.value, cost.flag_everything.value) == (100, 21)
    assert (cost.saving_over_nothing.value, cost.saving_over_everything.value) == (83, 4)
    assert limits(result.cost(flags, Costs(9, review=5)).flag_everything) == (30, 30, 30)
    assert limits(result.cost([0] * 6, Costs(5)).saving_over_nothing) == (0, 0, 0)


def test_the_cost_curve_runs_between_the_baselines_through_the_exact_minimum():
    y, scores = calibrated(20_000)
    curve = Evaluation(y, scores).cost_curve(Costs(miss=20, review=1))
    by_rank = 20 * y.sum() + np.cumsum(1 - 20 * y[np.argsort(-scores)])
    assert (curve.cost[0], curve.cost.min(), curve.cost[-1]) == (
        20 * y.sum(),
        by_rank.min(),
        len(y),
    )
    assert len(curve.cost) <= 502 and curve.flag_rate[[0, -1]].tolist() == [0, 1]


def test_thinned_curves_keep_their_areas():
    result = Evaluation(*calibrated(100_000))
    roc, pr = result.roc_curve, result.pr_curve
    assert max(len(roc.recall), len(pr.recall)) <= 500
    assert np.trapezoid(roc.recall, roc.false_positive_rate) == approx(
        result.roc_auc.value, abs=1e-3
    )
    assert np.trapezoid(pr.precision, pr.recall) == approx(result.pr_integral.value, abs=2e-3)


def test_top_k_shares_ties_and_the_trade_off_reaches_its_recalls():
    y, scores = calibrated(5000)
    tied = scores.round(1)
    point = Evaluation(y, tied).at_top(100)
    assert point.counts.flagged == approx(100)
    assert point.precision.value == approx(metrics.precision_at_k(y[::-1], tied[::-1], 100))
    assert point.recall.value == approx(metrics.recall_at_k(y, tied, 100))
    lines = Evaluation(y, scores).trade_off(costs=Costs(10))
    recalls = [line.point.recall.value for line in lines]
    assert recalls == approx([0.1, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95], abs=0.01)
    assert all(x.cost.total.value == 10 * x.point.counts.fn + x.point.counts.fp for x in lines)


@pytest.mark.parametrize("y", [[0, 0, 0], [1, 1, 1], [0, 1, 0], [1]])
@pytest.mark.parametrize("score", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("extra", [None, "sample_weight", "groups"])
def test_degenerate_samples_give_ordered_limits_or_a_reason(y, score, extra):
    options = {extra: [2, 2, 0][: len(y)]} if extra else {}
    with warnings.catch_warnings(action="error"):
        result = Evaluation(y, [score] * len(y), amounts=[1] * len(y), **options)
        lazy = property | cached_property
        found = [getattr(result, n) for n, v in vars(Evaluation).items() if isinstance(v, lazy)]
        for flags in (np.zeros(len(y)), np.ones(len(y))):
            found += vars(result.operating_point(flags)).values()
            found += vars(result.cost(flags, Costs(5))).values()
        found += vars(metrics.compare_evaluations(result, result)).values()
        result.trade_off(), result.cost_curve(Costs(5)), result.at_top(0), repr(result)
    for figure in (figure for figure in found if isinstance(figure, Estimate)):
        assert figure.reason or figure.low <= figure.value <= figure.high
    assert not result.skill.shown


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("operating_point", [0, 2], "true or false"),
        ("at_cutoff", np.nan, "a number"),
        ("at_top", -1, "0 or more"),
        ("subset", [True], "mask or positions"),
        ("subset", [False, False], "no rows"),
    ],
)
def test_bad_arguments_are_refused(method, argument, message):
    with pytest.raises(InputError, match=message):
        getattr(Evaluation([0, 1], [0, 1]), method)(argument)


def test_paired_delong_matches_r(reference, reference_table):
    table, expected = reference_table("scores_ties.csv"), reference["delong_ties"]["paired"]
    test = compare_scores(table["y"], table["score_a"], table["score_b"]).delong
    assert (test.z, test.p_value) == approx((expected["z"], expected["p_two_sided"]), rel=1e-9)
    assert [test.difference.low, test.difference.high] == approx(expected["difference_95"])


def test_crossing_curves_and_disagreeing_areas_are_reported(reference_table):
    table = reference_table("roc_pr_disagree.csv")
    found = compare_scores(table["y"], table["score_1"], table["score_2"])
    assert found.dominance == "cross" and found.areas_disagree
    assert found.roc_auc_difference.value == approx(0.813 - 0.875)


def test_a_model_ties_with_itself_and_beats_noise():
    y, scores = calibrated(5000)
    same = compare_scores(y, scores, 10 * scores)
    assert (same.dominance, same.winner, same.areas_disagree) == ("identical", None, False)
    assert np.isnan(same.delong.p_value)
    beaten = compare_scores(y, np.zeros(len(y)), scores + 0.05 * y)
    assert (beaten.dominance, beaten.winner) == ("second", "second")
    assert beaten.second.skill.shown and not beaten.first.skill.shown


def test_evaluating_imports_no_heavy_library():
    code = (
        "import sys; from baserate.metrics import Evaluation; repr(Evaluation([0, 1], [0, 1]));"
        "assert not {'numba', 'sklearn', 'scipy.stats', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_sizes_are_usable_up_to_their_limit_and_refused_beyond():
    y, scores = [1, 0, 1, 0, 0], [0.9, 0.8, 0.7, 0.3, 0.2]
    largest = np.full(5, 1e30)
    result = Evaluation(y, scores, sample_weight=largest, amounts=largest)
    total = result.cost([1, 0, 0, 0, 0], RowCosts(largest, 1)).total
    assert total.low <= total.value == pytest.approx(1e60) and total.high < np.inf
    for name in ("sample_weight", "amounts"):
        with pytest.raises(InputError, match="stands for a missing value"):
            Evaluation(y, scores, **{name: 1e10 * largest})
    with pytest.raises(InputError, match="The cost 'miss' reaches 1e"):
        RowCosts(1e10 * largest)
