import csv
import re
from dataclasses import replace
from datetime import datetime
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from scipy.special import logit

import baserate as br
from baserate.errors import InputError
from baserate.explain.contributions import contributions, with_reference
from baserate.explain.reasons import Explainer
from baserate.models import restore
from baserate.models.candidates import build_candidate

WORDS = "my order card parcel arrived late again please help thanks today login slow app".split()  # noqa: SIM905
CAUSES = [
    r"amount is [\d,.]+ \(usually [\d.]+ to [\d.]+\)",
    r"=shop is 'Casino'",
    r"bmi is blank",
    r"the hour of ts is 03:00 to 03:59",
    r"note contains 'Refund'",
    r"abroad is true",
]


def planted(rows, seed):
    """Each event has one cause, and the rest of its row is ordinary."""
    rng = np.random.default_rng(seed)
    cause = np.where(rng.random(rows) < 0.15, rng.integers(len(CAUSES), size=rows), -1)
    hours = 24 * rng.integers(60, size=rows) + np.where(cause == 3, 3, rng.integers(8, 22, rows))
    last = np.where(cause == 4, "Refund!", rng.choice(WORDS, rows))
    table = {
        "amount": np.exp(rng.normal(3, 0.5, rows) + 3 * (cause == 0)).round(2),
        "=shop": np.where(cause == 1, "Casino", rng.choice(list("abcde"), rows)),
        "bmi": np.where(cause == 2, np.nan, rng.normal(25, 3, rows)),
        "ts": np.datetime64(datetime(2024, 1, 1)) + hours.astype("m8[h]"),
        "note": [" ".join([*rng.choice(WORDS, 6), word]) for word in last],
        "abroad": cause == 5,
        "event": rng.random(rows) < np.where(cause >= 0, 0.85, 0.003),
    }
    return pl.DataFrame(table), cause


@pytest.fixture(scope="module")
def model():
    return br.fit(planted(1_500, 0)[0], "event", learner="boosting", independent=True, jobs=1)


def test_the_first_reason_names_the_planted_cause_and_only_flagged_rows_have_one(model):
    table, cause = planted(1_500, 1)
    queue = model.apply(table).with_columns(cause=cause)
    assert_array_equal(queue["reason_1"].is_not_null(), queue["flag"] == 1)
    for code, words in enumerate(CAUSES):
        reasons = queue.filter(flag=1, cause=code)["reason_1"]
        assert len(reasons) > 15
        assert reasons.str.contains(f"^{words}$").mean() >= 0.97


def test_readings_far_from_zero_keep_the_digits_in_which_they_differ():
    speed = 2388 + np.tile(np.arange(20), 50) / 100
    table = pl.DataFrame({"speed": speed, "event": np.tile(np.arange(20) == 19, 50)})
    table = table.with_columns(pl.col("event") | (pl.int_range(1_000) % 100 == 0))
    model = br.fit(table, "event", learner="boosting", independent=True, keep="speed", jobs=1)
    reason = model.apply(table[19:20].drop("event"))["reason_1"].item()
    assert re.fullmatch(r"speed is 2,388\.19 \(usually 2,388\.0[45] to 2,388\.1[45]\)", reason)
    assert "2,388 to 2,388" not in model.report.to_html()


@pytest.mark.parametrize("learner", ["default", "logistic"])
def test_a_table_of_text_alone_is_fitted_and_explained(learner):
    table, cause = planted(1_000, 0)
    notes = table.select("note", event=cause == 4)
    model = br.fit(notes, "event", learner=learner, independent=True, jobs=1)
    assert "TF-IDF" in str(model.report.sections)
    queue = model.apply(pl.DataFrame({"note": ["my parcel is late, Refund!", None]}))
    assert queue["reason_1"].to_list() == ["note contains 'Refund'", None]


def test_a_row_is_explained_alike_whatever_comes_with_it(model):
    table, explainer = planted(300, 2)[0], model.explainer
    whole, reasons = model.explain(table), explainer.reasons(table, 3)
    for i in range(0, 300, 20):
        assert_frame_equal(explainer.table(table[i]), whole[i], check_exact=True)
        assert explainer.row_reasons(table.row(i, named=True), 3) == reasons[i]


@pytest.mark.parametrize("capacity", [None, "5%"])
def test_a_streamed_table_gets_the_same_reasons_and_they_stay_text(model, capacity, tmp_path):
    rule = replace(model.rule, objective=replace(model.rule.objective, capacity=capacity))
    capped, table = replace(model, rule=rule), planted(400, 3)[0]
    names = ["flag", "reason_1", "reason_2", "reason_3"]
    streamed = capped.apply(table.lazy()).collect()
    assert_frame_equal(streamed[names], capped.apply(table)[names])
    capped.scoring(table).write(tmp_path / "queue.csv")
    with (tmp_path / "queue.csv").open(encoding="utf-8-sig") as file:
        firsts = [row["reason_1"] for row in csv.DictReader(file) if "=shop" in row["reason_1"]]
    assert firsts and not any(words.startswith("=") for words in firsts)


def test_the_number_of_reasons_is_chosen(model):
    table = planted(50, 4)[0]
    for count in (0, 1, 8):
        assert sum("reason" in name for name in model.apply(table, reasons=count).columns) == count
    assert model.apply(table.clear()).schema["reason_3"] == pl.String


def test_a_model_saved_without_summaries_scores_as_before(model):
    old, table = (
        replace(model, predictor=replace(model.predictor, reference=None)),
        planted(50, 4)[0],
    )
    assert_frame_equal(old.apply(table), model.apply(table, reasons=0))
    with pytest.raises(InputError, match="Fit it again"):
        old.apply(table, reasons=2)


def test_damaged_summaries_are_refused(model):
    state = model.predictor.state()
    state["reference"]["sizes"] = state["reference"]["sizes"] + 1
    with pytest.raises(InputError, match="damaged"):
        restore(state)


def interacting(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    risk = 1.2 * X[:, 0] + 1.5 * X[:, 1] * X[:, 2] - 3.5
    return pl.DataFrame(X), rng.random(rows) < 1 / (1 + np.exp(-risk))


def explained(recipe, X, y, **options):
    learner, *remedies = recipe.split()
    trained = build_candidate(learner, remedies, jobs=1, **options).fit_probabilities(X, y)
    return with_reference(trained.predictor_, X, None)


@pytest.mark.parametrize("recipe", ["default", "logistic", "forest", "tree rusboost"])
@pytest.mark.parametrize("frequency", [1, 0.5])
def test_contributions_add_up_to_the_log_odds(recipe, frequency):
    X, y = interacting(400, 0)
    predictor = restore(explained(recipe, X, y).state())
    table = Explainer(predictor, label_frequency=frequency).table(X)
    chances = predictor.probabilities(X) / frequency
    assert table.columns == [*X.columns, "base"]
    assert_allclose(table.sum_horizontal().filter(chances < 1), logit(chances[chances < 1]))


def test_an_exposure_beyond_the_training_range_takes_its_own_share():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(rng.normal(size=(1_500, 8)))
    years = rng.uniform(0.9, 1, 1_500)
    y = rng.poisson(0.05 * years * np.exp(0.5 * X.sum_horizontal().to_numpy())) > 0
    predictor = explained("logistic", X.with_columns(years=years), y, exposure="years")
    usual, short = (Explainer(predictor).table(X[:50].with_columns(years=n)) for n in (1, 0.01))
    assert_allclose((short - usual)["years"].median(), np.log(0.01), atol=0.2)


def test_a_row_that_no_column_makes_risky_says_so():
    X, y = interacting(400, 0)
    explainer = Explainer(explained("logistic", X[:, :1], y))
    safe = {"column_0": -2.0}
    assert explainer.reasons(pl.DataFrame(safe), 3) == [["no column raises the risk"]]
    assert explainer.row_reasons(safe, 3) == ["no column raises the risk"]


def test_contributions_are_close_to_exact_shapley_values():
    X, y = interacting(3_000, 0)
    predictor = explained("boosting", X, y)
    matrix = predictor.features.encode(X)
    risky = matrix[np.argsort(-predictor.from_matrix(matrix))[:40]]
    exact, worth = np.zeros(risky.shape), {}
    for order in permutations(range(4)):
        for size, column in enumerate(order):
            for known in map(frozenset, (order[:size], order[: size + 1])):
                if known not in worth:
                    mixed = np.where(np.isin(range(4), list(known)), risky[:, None], matrix[:400])
                    scores = logit(predictor.from_matrix(mixed.reshape(-1, 4)))
                    worth[known] = scores.reshape(40, -1).mean(axis=1)
            exact[:, column] += (worth[known] - worth[known - {column}]) / 24
    ours = contributions(predictor, risky)
    assert np.abs(ours - exact).mean() < 0.1 * np.abs(exact).mean()
    # The two columns of a product have equal values, so either may rightly come first.
    assert np.mean(exact[range(40), ours.argmax(axis=1)] > 0.9 * exact.max(axis=1)) >= 0.95
