import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics as peer

from baserate import metrics
from baserate.errors import BaserateWarning, InputError
from baserate.metrics import Evaluation, Ranking, ScoreCounts, areas

ROWS = st.lists(st.tuples(st.booleans(), st.integers(-4, 4), st.integers(0, 3)), max_size=30).map(
    lambda rows: np.array([(1, 0, 1), (0, 1, 2), *rows], dtype=float).T
)


def check_areas(expected, y, scores, weights=None):
    assert metrics.roc_auc(y, scores, weights) == approx(expected["roc_auc"], abs=1e-9)
    for method in ("integral", "davis-goadrich"):
        if wanted := expected.get("pr_" + method.replace("-", "_")):
            assert metrics.pr_auc(y, scores, method, weights) == approx(wanted, abs=1e-9)


@pytest.mark.parametrize("score", ["score_a", "score_b"])
@pytest.mark.parametrize("weight", [None, "w_int", "w_real"])
def test_ties_and_weights_match_r(reference, reference_table, score, weight):
    table, key = reference_table("scores_ties.csv"), f"{score}_{weight}" if weight else score
    given = table["y"], table[score], weight and table[weight]
    check_areas(reference["pr_ties_weights"][key], *given)
    expected = reference["average_precision"]["pr_ties_weights"][key]["average_precision"]
    assert metrics.average_precision(*given) == approx(expected, abs=1e-9)


@pytest.mark.parametrize("score", ["score_1", "score_2", "block_1", "block_2"])
def test_constructed_curves_match_r(reference, reference_table, score):
    table = reference_table("roc_pr_disagree.csv")
    check_areas(reference["roc_pr_disagree"][score], table["y"], table[score])


def test_a_single_point_is_not_joined_by_a_straight_line(reference, reference_table):
    table, expected = reference_table("single_point_counts.csv"), reference["single_point"]["nine"]
    check_areas(expected, table["y"], table["score"], table["count"])
    counts = ScoreCounts.from_counts([1, 0], [9, 424], [0, 56_164])
    assert Ranking(counts).pr_davis_goadrich.value == approx(expected["pr_davis_goadrich"])
    curve = metrics.pr_points(counts)
    assert np.trapezoid(curve.precision, curve.recall) == approx(expected["pr_integral"], rel=0.01)


@pytest.mark.parametrize("method", ["average-precision", "integral", "davis-goadrich"])
def test_a_constant_score_has_the_prevalence_as_its_area(method):
    assert metrics.pr_auc(np.arange(1000) < 10, np.ones(1000), method) == approx(0.01)


@given(ROWS)
def test_areas_agree_with_scikit_learn(rows):
    y, scores, weights = rows
    for weight in (None, weights):
        expected = peer.average_precision_score(y, scores, sample_weight=weight)
        assert metrics.average_precision(y, scores, weight) == approx(expected)
        expected = peer.roc_auc_score(y, scores, sample_weight=weight)
        assert metrics.roc_auc(y, scores, weight) == approx(expected)


@given(ROWS)
def test_neither_order_nor_a_constant_weight_nor_lone_entities_change_an_interval(rows):
    y, scores, _ = rows
    plain = Evaluation(y, scores)
    others = (
        Evaluation(y[::-1], scores[::-1]),
        Evaluation(y, scores, sample_weight=np.full(len(y), 2.5)),
        Evaluation(y, scores, groups=np.arange(len(y))),
    )
    for name in ("roc_auc", "average_precision", "pr_integral", "pr_davis_goadrich"):
        wanted = getattr(plain, name)
        assert 0 <= wanted.low <= wanted.value <= wanted.high <= 1
        for found in (getattr(other, name) for other in others):
            assert (found.value, found.low, found.high) == approx(
                (wanted.value, wanted.low, wanted.high), abs=1e-7
            )


def test_many_positives_with_weights_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    y, weights = random.random(150_000) < 0.02, random.random(150_000)
    scores = (random.normal(size=len(y)) + y).round(3)
    expected = peer.average_precision_score(y, scores, sample_weight=weights)
    assert metrics.average_precision(y, scores, weights) == approx(expected)


def test_counts_from_a_query_equal_counts_from_rows():
    random = np.random.default_rng(1)
    table = pl.DataFrame({"y": random.random(3000) < 0.05, "score": random.random(3000).round(2)})
    grouped = table.group_by("score").agg(events=pl.col("y").sum(), others=(~pl.col("y")).sum())
    counts = ScoreCounts.from_counts(*grouped.get_columns())
    assert Ranking(counts).roc_auc == Evaluation(*table.get_columns()).roc_auc
    restated = Evaluation(*table.get_columns(), prevalence=0.001).average_precision
    found = Ranking(counts.restated(0.001)).average_precision
    assert (found.value, found.low) == approx((restated.value, restated.low))


@pytest.mark.parametrize("name", ["roc_gradient", "step_gradient", "integral_gradient"])
def test_gradients_match_finite_differences(name):
    area, random = getattr(areas, name), np.random.default_rng(2)
    events, others, single = random.random(7), 9 * random.random(7), random.random(7) < 0.5
    found = area(events, others, single)
    for cell, step in enumerate(1e-7 * np.eye(7)):
        moved = area(events + step, others, single), area(events, others + step, single)
        slopes = [(after.value - found.value) / 1e-7 for after in moved]
        assert slopes == approx([found.by_positive[cell], found.by_negative[cell]], abs=1e-5)


def test_perfect_separation_of_ten_positives_is_not_certainty():
    result = Evaluation(np.arange(1000) < 10, -np.arange(1000))
    assert result.roc_auc.high == 1 and 0.7 < result.roc_auc.low < 0.85
    assert result.average_precision.value == 1 and result.average_precision.low < 0.7


def test_the_rarer_label_is_the_event_in_any_container():
    labels, scores = ["legit", "fraud", "legit"], [0.1, 0.9, 0.2]
    for wrap in (list, np.array, pd.Series, pl.Series):
        assert metrics.roc_auc(wrap(labels), wrap(scores)) == 1
    assert metrics.roc_auc(labels, scores, positive="legit") == 0


def test_one_class_is_undefined_with_its_reason():
    with pytest.warns(BaserateWarning, match="no positives"):
        assert math.isnan(metrics.average_precision([0, 0], [1, 2]))
    assert Evaluation([1, 1], [1, 2]).roc_auc.reason == "no negatives"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [1, math.nan]), "blank at position 1"),
        (([0, 1], [1, math.inf]), "infinite"),
        (([0, 1], [1]), "1 values for 2 rows"),
        (([0, 1], [[0.9, 0.1], [0.2, 0.8]]), "predict_proba"),
        (([0, 1], ["a", "b"]), "must hold numbers"),
        (([0, 1], [1, 2], "integral", [1, -1]), "negative"),
        (([0, 1], [1, 2], "integral", [0, 0]), "zero"),
        (([0, 1, 1], [1, 2, 3], "davis-goadrich", [1, 1.5, 1]), "integral"),
        (([], []), "no rows"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        metrics.pr_auc(*arguments)
