import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import baserate as br
from baserate.datasets import card_transactions
from baserate.options.commands import FitOptions
from baserate.options.config import choose
from baserate.workflow.training.preparation import prepare
from tests.workflow.cards import OPTIONS, QUICK, cards, logistic_table


def prepared(table, **options):
    return prepare(table, choose(FitOptions, options))


def test_reported_figures_hold_on_new_rows(model, fresh):
    figures, queue = model.report.to_dict(), model.apply(fresh)
    new = br.evaluate(queue["fraud"], queue["probability"])
    reported = figures["metrics"]["average_precision"]
    assert reported["low"] < new.average_precision.value < reported["high"]
    assert 0.7 < queue["fraud"].sum() / queue["probability"].sum() < 1.4
    assert (figures["rows"], figures["positives"]) == (len(cards()), cards()["fraud"].sum())


def test_the_report_is_in_the_order_of_a_review(model):
    assert ", ".join(section.title for section in model.report.sections) == (
        "Verdict, Labels, Split, Dependence between rows, Over time, Operating point, "
        "Ranking and calibration, Decision curve, One row at a time, By entity, History, "
        "Features, Effects, Rows by outcome, Sample size, Methods, Reproducing this run"
    )
    page = model.report.to_html()
    assert page.count("<svg") == 13
    assert "--miss-cost amount" in page
    assert cards()["customer"][0] not in page + model.report.to_json()
    assert "Verdict" in model._repr_html_()


def test_every_rate_in_the_json_has_counts_and_an_interval(model):
    point = json.loads(model.report.to_json())["operating_point"]
    for name in ("recall", "precision", "specificity", "flag_rate", "accuracy"):
        rate = point[name]
        assert rate["low"] <= rate["count"] / rate["total"] <= rate["high"]
        assert rate["value"] == pytest.approx(rate["count"] / rate["total"])


def test_ids_and_entities_are_left_out_and_listed(model):
    assert set(model.report.to_dict()["left_out"]) == {"id", "customer"}
    assert {"id", "customer", "fraud"}.isdisjoint(model.features)


def test_a_time_split_trains_only_on_the_past():
    found = prepared(cards(), **OPTIONS)
    times = found.sample.times
    for trial in found.trials(3):
        assert times[trial.fold.train].max() < times[trial.fold.test].min()


def test_an_entity_stays_on_one_side():
    found = prepared(cards(), target="fraud", entity="customer")
    customers = found.sample.rows["customer"]
    for trial in found.trials(5):
        assert set(customers[trial.fold.train]).isdisjoint(customers[trial.fold.test])


def test_a_backtest_knows_only_the_labels_that_had_arrived():
    table = card_transactions(8_000, rate=0.03).table
    found = prepared(table, target="fraud", time="ts", known_at="known_at")
    hidden = 0
    for trial in found.trials(3):
        rows = found.sample.rows[trial.fold.train]
        arrived = (rows["fraud"] == 1) & (rows["known_at"] < trial.fold.cut)
        assert trial.labels.tolist() == arrived.to_list()
        hidden += rows["fraud"].sum() - trial.labels.sum()
    assert hidden > 0


def test_late_labels_in_the_backtest_do_not_lower_the_saved_cutoff():
    table, _ = logistic_table(8_000, intercept=-3)
    day = pl.int_range(pl.len())
    # Four in five outcomes arrive together, after the last row.
    known = pl.when(day % 5 == 0).then(day).otherwise(8_000)
    dated = table.with_columns(day=day, known=known)
    model = br.fit(dated, "y", time="day", known_at="known", min_recall=0.5, **QUICK)
    assert model.apply(table).filter(y=1)["flag"].mean() == pytest.approx(0.5, abs=0.05)
    figures = model.report.to_dict()
    assert figures["rule"]["cutoff"] == model.rule.cutoff
    assert figures["split"]["known_share"] == pytest.approx(0.2, abs=0.07)


def test_immature_cohorts_go_whole():
    table = card_transactions(8_000, rate=0.03).table
    found = prepared(table, target="fraud", time="ts", maturity="60d", as_of="2024-10-01")
    assert found.sample.rows["ts"].max() < datetime(2024, 10, 1) - timedelta(days=60)


@pytest.mark.parametrize("seed", range(3))
def test_noise_shows_no_skill(seed):
    table, _ = logistic_table(1_500, intercept=-3, slope=0, seed=seed)
    assert br.fit(table, "y", **QUICK).report.to_dict()["verdict"] == "No evidence of skill"


@pytest.mark.parametrize("repeated", [pl.col("y") == 1, pl.lit(True), pl.col("x") > 0.5])
def test_copies_of_rows_do_not_pass_for_skill(repeated):
    table, _ = logistic_table(1_500, intercept=-3.5, slope=0)
    copied = pl.concat([table, *[table.filter(repeated)] * 2])
    figures = br.fit(copied, "y", learner="boosting", jobs=1).report.to_dict()
    assert figures["verdict"] == "No evidence of skill"


def test_equal_rows_in_coarse_columns_are_separate_cases():
    table = logistic_table(intercept=-3, slope=6)[0].with_columns(pl.col("x", "noise").round())
    assert prepared(table, target="y").sample.groups is None


def test_a_cap_on_the_file_is_measured_at_the_size_of_the_file():
    table, _ = logistic_table(6_000, intercept=-3)
    model = br.fit(table.with_row_index("t"), "y", time="t", capacity=120, **QUICK)
    assert model.report.to_dict()["operating_point"]["flag_rate"]["value"] == pytest.approx(
        0.02, rel=0.02
    )
    assert model.apply(table)["flag"].sum() == 120


def test_blank_targets_are_unknown_and_never_negative():
    table, truth = logistic_table(8_000, intercept=-3)
    blanked = table.with_columns(y=pl.when(pl.int_range(pl.len()) % 2 == 0).then("y"))
    model = br.fit(blanked, "y", **QUICK)
    assert model.report.to_dict()["states"]["unknown"] == 4_000
    assert model.apply(table)["probability"].mean() == pytest.approx(truth.mean(), rel=0.15)


def test_prevalence_restates_a_balanced_file():
    table, truth = logistic_table(40_000)
    balanced = pl.concat([table.filter(y=1), table.filter(y=0).head(2_000)])
    model = br.fit(balanced, "y", prevalence=truth.mean(), miss_cost=10, **QUICK)
    queue = model.apply(table)
    assert queue["probability"].mean() == pytest.approx(truth.mean(), rel=0.1)
    precision = model.report.to_dict()["operating_point"]["precision"]
    assert precision["low"] < queue.filter(flag=1)["y"].mean() < precision["high"]


def test_labels_from_selective_review_are_weighted_back():
    table, truth = logistic_table(30_000, intercept=-3)
    rng = np.random.default_rng(1)
    # The reviewers go by something that the model never sees.
    hunch = rng.random(len(table)) < np.where(table["y"], 0.6, 0.05)
    chance = np.where(hunch, 1, 0.15)
    seen = pl.Series(rng.random(len(table)) < chance)
    reviewed = table.with_columns(y=pl.when(seen).then("y"), chance=chance)
    model = br.fit(reviewed, "y", review_probability="chance", **QUICK)
    assert model.apply(table)["probability"].mean() == pytest.approx(truth.mean(), rel=0.12)


def test_a_label_frequency_gives_probabilities_of_the_event():
    table, truth = logistic_table(30_000)
    labelled = np.random.default_rng(1).random(len(table)) < 0.4
    partial = table.with_columns(y=pl.col("y") * labelled)
    model = br.fit(partial, "y", label_frequency=0.4, miss_cost=10, **QUICK)
    queue, figures = model.apply(table), model.report.to_dict()
    assert queue["probability"].mean() == pytest.approx(truth.mean(), rel=0.12)
    precision = figures["operating_point"]["precision"]
    assert precision["low"] < queue.filter(flag=1)["y"].mean() < precision["high"]
    listed = model.likely_positives(50)["row"] - 1
    assert partial["y"][listed].sum() == 0
    assert table["y"][listed].mean() > 5 * truth.mean()


def test_outcome_columns_are_left_out_and_suspects_are_named():
    table, _ = logistic_table(intercept=-3)
    y, noise = pl.col("y"), pl.col("noise")
    leaky = table.with_columns(
        status=pl.when(y == 1).then(pl.lit("charged off")).otherwise(pl.lit("paid")),
        recovered=pl.when(y == 1).then(noise),
        loss=y * noise.exp(),
        hindsight=6 * y + noise,
        cause=y * (noise > 0.5),
        refund=pl.when(y == 1, noise < 0).then(noise),
        desk=pl.when(y == 1, noise > 0).then(2).otherwise(noise < 0),
        waited=pl.duration(seconds=pl.col("x").abs() * 1000),
    )
    figures = br.fit(leaky, "y", **QUICK).report.to_dict()
    assert set(figures["left_out"]) == {"status", "recovered", "loss"}
    assert set(figures["suspicious"]) == {"hindsight", "desk", "cause", "refund"}
    assert figures["verdict"] == "Check hindsight before you trust these figures"
    assert "status" in prepared(leaky, target="y", keep="status").suspects


def test_a_cost_known_only_afterwards_is_refused():
    table, _ = logistic_table()
    with pytest.raises(br.InputError, match="known only after the outcome"):
        br.fit(table.with_columns(loss=100 * pl.col("y")), "y", miss_cost="loss", review_cost=1)


def test_an_ignored_column_can_still_be_a_cost(fresh):
    model = br.fit(cards(), **OPTIONS, ignore="amount", **QUICK)
    queue = model.apply(fresh)
    assert "amount" not in model.features
    assert np.allclose(queue["expected_saving"], queue["probability"] * queue["amount"] - 5)


def test_column_order_and_letter_case_change_nothing():
    table = cards(4_000)
    other = table.select(table.columns[::-1]).rename(str.upper)
    first, second = (br.fit(one, **OPTIONS, **QUICK).report.to_dict() for one in (table, other))
    assert first["metrics"] == second["metrics"]


def test_slices_are_judged_on_held_out_flags():
    figures = br.fit(
        cards(), **OPTIONS, by="channel", critical="country=XX", **QUICK
    ).report.to_dict()
    slices = {one["slice"]: one for one in figures["slices"]}
    assert slices.pop("country=XX")["rows"] == 0
    caught = sum(one["recall_count"] or 0 for one in slices.values())
    assert caught == figures["operating_point"]["recall"]["count"]


@pytest.mark.parametrize("positives", [3, 10])
def test_few_positives_give_a_sane_model(positives):
    table, _ = logistic_table(600, intercept=-3)
    few = pl.concat([table.filter(y=1).head(positives), table.filter(y=0)])
    model = br.fit(few, "y")
    assert model.apply(few)["probability"].mean() == pytest.approx(few["y"].mean(), rel=0.6)
    assert "Verdict" in model.report.to_html()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "z"}, "no column 'z' for --target"),
        ({}, {"target": None}, "--target"),
        ({"y": 0}, {}, "found 0"),
        ({"y": pl.int_range(pl.len()) < 2}, {}, "at least 3 positive rows"),
        ({"x": 1, "noise": None}, {}, "No column is left"),
        ({}, {"capacity": "5/day"}, "--time"),
        ({}, {"miss_cost": "price", "review_cost": 1}, "no column 'price'"),
        ({}, {"cutoff": 50}, "between 0 and 1"),
        ({}, {"min_recal": 0.5}, "Did you mean 'min_recall'"),
        ({}, {"min_recall": 80}, "--min-recall must be a share"),
        ({"baserate_synthetic": True}, {}, "made by resampling"),
    ],
)
def test_bad_input_names_its_cause(change, options, message):
    table = logistic_table(300, intercept=-2)[0].with_columns(**change)
    with pytest.raises(br.InputError, match=message):
        br.fit(table, **{"target": "y"} | options)


def test_a_remedy_ships_through_the_model_file_beside_its_comparison(tmp_path):
    table, truth = logistic_table(1_000, intercept=-3)
    effort = {"compare": True, "folds": 2, "repeats": 1, "budget": 0.01}
    model = br.fit(table, "y", remedy=["smote", "tomek"], **effort, **QUICK)
    model.save(tmp_path / "model")
    chances = br.load(tmp_path / "model").apply(table)["probability"]
    assert chances.mean() == pytest.approx(truth.mean(), rel=0.3)
    figures = model.report.to_dict()
    assert figures["learner"] == "logistic + smote + tomek"
    assert figures["comparison"]["recommended"]


def test_a_label_frequency_is_not_estimated_from_noise():
    table = logistic_table()[0].drop("x")
    with pytest.raises(br.InputError, match="cannot be estimated here: the scores do not single"):
        br.fit(table, "y", label_frequency="estimate", **QUICK)
