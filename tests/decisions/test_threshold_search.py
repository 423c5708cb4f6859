import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from baserate.decisions import Costs, Objective, choose_rule, cross_fit_rule
from baserate.errors import InputError
from baserate.metrics import Confusion, Evaluation, expected_cost
from tests.metrics.samples import calibrated, logistic_example

ROWS = st.lists(st.tuples(st.booleans(), st.integers(-5, 5), st.integers(1, 3)), max_size=25).map(
    lambda rows: np.array([(1, 0, 1), (0, 1, 2), *rows], dtype=float).T
)
CELLS = (1, 1), (0, 1), (1, 0), (0, 0)
# Each objective, with its merit from the confusion counts. A broken floor has none.
GOALS = [
    (Objective(), lambda c: c.f_beta()),
    (Objective(beta=2), lambda c: c.f_beta(2)),
    (Objective(maximize="youden"), lambda c: c.recall + c.specificity),
    (Objective(maximize="top-left"), lambda c: -np.hypot(1 - c.recall, 1 - c.specificity)),
    (Objective(Costs(5, 1, 0.5)), lambda c: -5 * c.fn - c.fp - 0.5 * c.flagged),
    (Objective(min_recall=0.7), lambda c: c.tp / 1000 - c.fp if c.recall >= 0.7 else -np.inf),
    (Objective(min_specificity=0.7), lambda c: c.tp if c.specificity >= 0.7 - 1e-9 else -np.inf),
    (
        Objective(Costs(2), min_recall=0.9),
        lambda c: -2 * c.fn - c.fp if c.recall >= 0.9 else -np.inf,
    ),
]


@pytest.mark.parametrize(("objective", "merit"), GOALS)
@given(rows=ROWS)
def test_the_sweep_equals_trying_every_cutoff(objective, merit, rows):
    y, scores, weights = rows

    def merit_of(flags):
        return merit(Confusion(*(weights[(y == a) & (flags == b)].sum() for a, b in CELLS)))

    rule = choose_rule(y, scores, objective, sample_weight=weights)
    best = max(merit_of(scores >= cutoff) for cutoff in range(-5, 7))
    assert merit_of(rule.apply(scores).flag) == approx(best)


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize(("goal", "key"), [("youden", "youden"), ("top-left", "closest_topleft")])
def test_cutoffs_match_r(reference, reference_table, split, goal, key):
    expected = reference["logistic_example"][f"cutoff_chosen_on_{split}"][key]
    rule = choose_rule(*logistic_example(reference, reference_table, split), goal)
    assert rule.cutoff == approx(expected["threshold_midpoint"])
    point = Evaluation(*logistic_example(reference, reference_table, "test")).at_cutoff(rule.cutoff)
    assert (point.counts.tp, point.counts.fp) == (
        expected["on_test"]["tp"],
        expected["on_test"]["fp"],
    )


def test_an_optimum_between_the_points_of_any_grid_is_found():
    scores = np.linspace(0, 1, 100_000)
    y = (scores > 0.5) & (scores < 0.501)
    scores[scores >= 0.501] *= -1
    assert (choose_rule(y, scores).apply(scores).flag == y).all()


def test_a_ranking_metric_is_refused_as_the_goal():
    with pytest.raises(InputError, match="depends on the cutoff"):
        choose_rule([0, 1], [0, 1], "roc_auc")


def test_the_default_is_f1_and_says_so():
    assert "No costs were given" in str(choose_rule([0, 1], [0, 1]))


def test_a_rule_that_cannot_pay_says_so():
    rule = choose_rule([0, 1], [0, 1], Costs(2, review=5), calibrated=True)
    assert rule.describe().startswith("Flag nothing") and not rule.apply([1]).flag.any()


def test_calibrated_probabilities_decide_row_by_row():
    y, chance = calibrated(5000)
    table = {"amount": np.random.default_rng(1).lognormal(4, 1.5, len(y))}
    rule = choose_rule(y, chance, Costs("amount", 2, 5), calibrated=True, table=table)
    decisions, saving = rule.apply(chance, table), chance * table["amount"] - 5 - 2 * (1 - chance)
    assert decisions.expected_saving == approx(saving) and (decisions.flag == (saving > 0)).all()
    assert (np.diff(saving[np.argsort(decisions.rank)]) <= 0).all()
    assert "probability × amount is above 5 + (1 − probability) × 2" in rule.describe()


def test_costs_by_row_work_on_uncalibrated_scores():
    (y, chance), (new_y, new_chance) = calibrated(20_000), calibrated(20_000, seed=1)
    table, costs = {"amount": np.arange(len(y)) % 300}, Costs("amount", review=5)
    rule = choose_rule(y, 1e4 * chance**0.3, costs, table=table)
    found = expected_cost(new_y, rule.apply(1e4 * new_chance**0.3, table).flag, costs, table=table)
    assert found < 1.02 * expected_cost(new_y, new_chance * table["amount"] > 5, costs, table=table)


def test_a_floor_on_cases_is_met_when_the_money_points_elsewhere():
    y, chance = calibrated(10_000)
    table, costs = {"amount": 20 / chance**1.5}, Costs("amount", review=5)
    objective = Objective(costs, min_precision=0.4, min_recall=0.2)
    rule = choose_rule(y, chance, objective, calibrated=True, table=table)
    point = Evaluation(y, chance).operating_point(rule.apply(chance, table))
    assert point.precision.value >= 0.4 and point.recall.value >= 0.2


def test_a_floor_that_least_cost_already_meets_changes_nothing():
    y, chance = calibrated(5000)
    rule = choose_rule(y, chance, Objective(Costs(19), min_recall=0.1), calibrated=True)
    assert (rule.apply(chance).flag == (chance > 0.05)).all()


@pytest.mark.parametrize(
    ("name", "floor"), [("recall", 0.8), ("precision", 0.2), ("specificity", 0.97)]
)
@pytest.mark.parametrize("design", ["plain", "groups", "sample_weight"])
def test_a_confident_floor_holds_for_the_reported_limit_and_only_just(name, floor, design):
    y, scores = calibrated(4000)
    extra = {"groups": np.argsort(scores).argsort() // 3, "sample_weight": np.where(y, 1, 1.5)}
    options = {design: extra[design]} if design in extra else {}
    rule = choose_rule(y, scores, Objective(confident=True, **{f"min_{name}": floor}), **options)
    result, events = Evaluation(y, scores, **options), np.sort(scores[y])
    edge = np.searchsorted(events, rule.cutoff)
    beyond = events[edge + 1 if name == "recall" else edge - 1]
    held, broken = (getattr(result.at_cutoff(at), name).low for at in (rule.cutoff, beyond))
    assert held >= floor > broken


def test_an_impossible_floor_says_what_is_possible():
    y, scores = calibrated(2000)
    objective = Objective(min_recall=0.9, capacity=10)
    with pytest.raises(InputError, match=r"capacity of 10 a file. The nearest gives recall \d"):
        choose_rule(y, scores, objective)
    nearest = choose_rule(y, scores, objective, strict=False)
    assert not nearest.floors_met and "came nearest" in nearest.describe()
    with pytest.raises(InputError, match="drop --confident"):
        choose_rule(y, scores, Objective(min_recall=0.999, confident=True))


def test_a_prevalence_restates_a_precision_floor():
    y, scores = calibrated(30_000)
    rule = choose_rule(y, scores, Objective(min_precision=0.2), prevalence=0.005)
    found = Evaluation(y, scores, prevalence=0.005).at_cutoff(rule.cutoff).precision.value
    assert 0.2 <= found < 0.21


@pytest.mark.parametrize(
    ("y", "scores", "options", "message"),
    [
        ([0, 0], [1, 2], {}, "both classes"),
        ([0, 1], [1, 2], {"objective": Costs(5), "calibrated": True}, "between 0 and 1"),
        ([0, 1], [1, 2], {"objective": Costs("x", 1), "table": {"x": [-3, -4]}}, "reverse"),
        ([0, 1], [1, 2], {"objective": Costs("x", 1), "table": {"x": [3]}}, "1 values for 2"),
    ],
)
def test_bad_input_is_named(y, scores, options, message):
    with pytest.raises(InputError, match=message):
        choose_rule(y, scores, **options)


def test_cross_fitting_removes_the_flattery_of_choosing():
    random, own, held_out = np.random.default_rng(0), [], []
    for _ in range(60):
        y, scores = np.arange(200) < 15, random.random(200)
        found = cross_fit_rule(y, scores, "youden")
        for gains, flags in (
            (own, found.rule.apply(scores).flag),
            (held_out, found.decisions.flag),
        ):
            gains.append(flags[y].mean() - flags[~y].mean())
    assert np.mean(own) > 0.1 and abs(np.mean(held_out)) < 0.04


def test_a_period_is_decided_without_its_own_or_later_labels():
    y, scores = calibrated(4000)
    times, changed = np.arange(4000), y.copy()
    changed[-300:] = y[-300:][::-1]
    first, second = (cross_fit_rule(labels, scores, times=times) for labels in (y, changed))
    assert (first.decisions.flag == second.decisions.flag).all()
    assert not first.judged[:300].any() and first.judged[-2500:].all()


def test_an_entity_is_decided_without_its_own_labels():
    y, scores = np.arange(40) < 20, np.r_[np.full(10, 9), np.full(10, 5), np.zeros(20)]
    groups = np.r_[np.zeros(10), np.ones(10), 2 + np.arange(20)]
    assert cross_fit_rule(y, scores).decisions.flag.sum() == 20
    assert cross_fit_rule(y, scores, groups=groups, seed=1).decisions.flag.sum() == 20
    scores[10:20] = 4
    assert cross_fit_rule(y, scores, groups=groups).decisions.flag.sum() == 10


@pytest.mark.parametrize("capacity", ["40", "2/day"])
def test_a_capacity_caps_the_whole_and_not_each_fold(capacity):
    y, scores = calibrated(4000)
    days = np.arange(4000) // 200
    times = np.datetime64("2024-01-01") + days if "day" in capacity else None
    found = cross_fit_rule(y, scores, Objective(Costs(500), capacity=capacity), times=times)
    by_day = np.bincount(days[found.judged], found.decisions.flag)
    assert 30 <= by_day.sum() <= 40 and (times is None or by_day.max() == 2)


def test_one_positive_cannot_both_choose_and_judge():
    with pytest.raises(InputError, match="at least 2 rows of each class"):
        cross_fit_rule([1, 0, 0, 0], [4, 3, 2, 1])
    assert cross_fit_rule([1, 0, 0], [4, 3, 2], Objective(cutoff=3)).decisions.flag.sum() == 2
