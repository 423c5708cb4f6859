import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import baserate as br
from baserate.options.commands import FitOptions
from baserate.options.config import choose
from baserate.workflow.training.preparation import prepare
from tests.workflow.cards import cards

pytestmark = pytest.mark.filterwarnings("ignore::baserate.BaserateWarning")
START = np.datetime64("2024-01-01", "us")
TREES = {"learner": "boosting", "jobs": 1}


def prepared(table, target="y", **options):
    return prepare(table, choose(FitOptions, {"target": target, **options}))


def kinds(found):
    return [finding.kind for finding in found.dependence.findings]


def splits_apart(found, truth):
    """The share of tested positives with a sibling in training."""
    folds, y = [trial.fold for trial in found.trials(5)], found.sample.y
    return np.concatenate([np.isin(truth[f.test[y[f.test]]], truth[f.train]) for f in folds]).mean()


def cases(rows=2_000, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(3, rows)).round(4)
    y = rng.random(rows) < 1 / (1 + np.exp(3 - 0.8 * x[0] - shift))
    return pl.DataFrame({"a": x[0], "b": x[1], "c": x[2], "y": y})


def patients(count=300, share=1.0):
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(count), 2 + rng.poisson(4, count)))
    table = {
        "mrn": (rng.choice(9_000_000, count, replace=False) + 1_000_000)[who],
        "age": rng.integers(20, 90, count)[who],
        "height": rng.normal(170, 10, count).round()[who],
        "lab": rng.normal(size=len(who)),
        "y": (rng.random(count) < 0.1)[who] & (rng.random(len(who)) < share),
    }
    return pl.DataFrame(table), who


def outages(rows=3_000):
    rng = np.random.default_rng(0)
    sensors = lfilter([0.1], [1, -0.995], rng.normal(size=(3, rows))).round(3)
    y = np.convolve(rng.random(rows) < 0.005, np.ones(10))[:rows] > 0
    return pl.DataFrame({"a": sensors[0], "b": sensors[1], "c": sensors[2], "y": y})


def merchants(rows=3_000, seed=0, spells=1):
    shop = np.random.default_rng(seed + 9).integers(100, size=rows)
    risky = (shop + np.arange(rows) * spells // rows) % 10 == 0
    return cases(rows, seed, 3 * risky - 0.7).with_columns(shop=np.char.add("s", shop.astype(str)))


def shuffled(table):
    return table.sample(fraction=1, shuffle=True, seed=0)


@pytest.mark.parametrize("share", [1, 0.6])
@pytest.mark.parametrize("key", [pl.col("mrn"), "L" + pl.col("mrn").cast(str), pl.col("mrn") / 7])
def test_a_key_of_any_type_is_kept_whole(key, share):
    table, who = patients(share=share)
    found = prepared(table.with_columns(mrn=key))
    assert [(one.kind, one.columns) for one in found.dependence.findings] == [("key", ("mrn",))]
    assert splits_apart(found, who) == 0
    assert {"age", "height", "lab"} <= set(found.features)


def test_patients_that_no_key_marks_are_told_by_their_traits():
    table, who = patients()
    assert splits_apart(prepared(table.drop("mrn")), who) == 0


def test_traits_that_are_measured_again_show_a_weak_risk_of_each_patient():
    rng, who = np.random.default_rng(3), np.arange(1_600) // 4
    traits = rng.normal(size=(4, 400))[:, who] + 0.02 * rng.normal(size=(4, 1_600))
    table = cases(1_600, shift=2.6 * (rng.random(400) < 0.15)[who] - 0.8)
    order = rng.permutation(1_600)
    found = prepared(table.with_columns(**dict(zip("pqrs", traits, strict=True)))[order])
    assert kinds(found) == ["near copies"]
    assert splits_apart(found, who[order]) <= 0.05


def test_the_report_sets_the_shuffled_figure_beside_the_honest_one():
    with pytest.warns(br.BaserateWarning, match="same 'mrn'.*--independent"):
        report = br.fit(patients()[0], "y", **TREES).report
    figures = report.to_dict()
    assert figures["verdict"] == "No evidence of skill"
    assert figures["dependence"]["shuffled"]["roc_auc"] > 0.85
    assert figures["dependence"]["blocked"]["roc_auc"] < 0.62
    assert "On shuffled folds" in repr(report)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_copies_that_differ_in_a_column_stay_together(noise):
    case, rng = np.tile(np.arange(700), 3), np.random.default_rng(1)
    table = cases(700)[case].with_columns(price=rng.lognormal(size=len(case)))
    table = table.with_columns(table[c] + noise * rng.normal(size=len(case)) for c in "abc")
    found = prepared(table)
    assert splits_apart(found, case) <= 0.05
    assert found.features == ["a", "b", "c", "price"]


def test_exact_copies_are_called_copies():
    assert kinds(prepared(cases(700)[np.tile(np.arange(700), 3)])) == ["copies"]


def test_copies_with_much_noise_in_two_columns_mostly_stay_together():
    case, rng = np.tile(np.arange(500), 3), np.random.default_rng(1)
    table = cases(500, shift=0.5).drop("c")[case]
    table = table.with_columns(table[c] + 0.015 * rng.normal(size=len(case)) for c in "ab")
    assert splits_apart(prepared(table), case) <= 0.05


def test_an_id_and_a_mostly_blank_entity_both_hold():
    order = np.repeat(np.arange(600), 3)
    customer = pl.when(pl.col("id") % 5 == 0).then(pl.col("id") // 20)
    table = cases(600).with_row_index("id").with_columns(customer=customer)[order]
    found = prepared(table, id="id", entity="customer", independent=True)
    assert splits_apart(found, order) == 0
    assert splits_apart(found, np.where(order % 5 == 0, order // 20, 1_000 + order)) == 0


def test_a_found_key_that_cuts_across_the_entity_holds_with_it():
    table, who = patients()
    site = np.random.default_rng(1).integers(12, size=len(who))
    found = prepared(table.with_columns(site=site), entity="site")
    assert splits_apart(found, who) == splits_apart(found, site) == 0


MINUTES = np.arange(3_000) * 10
CLOCKS = {
    "date": START + MINUTES.astype("m8[m]"),
    "epoch": 1_700_000_000 + 60 * MINUTES,
    "day": MINUTES // 300,
    "hours": MINUTES / 60,
}


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("clock", CLOCKS)
def test_runs_are_tested_forward_along_any_clock(clock, mixed):
    table = outages().with_columns(t=CLOCKS[clock])
    table = shuffled(table) if mixed else table
    found = prepared(table)
    assert found.dependence.clock == "t"
    for trial in found.trials(3):
        assert table["t"][trial.fold.train].max() < table["t"][trial.fold.test].min()


def test_runs_down_the_file_show_no_skill():
    figures = br.fit(outages(), "y", **TREES).report.to_dict()
    assert (figures["verdict"], figures["split"]["kind"]) == ("No evidence of skill", "time")


def test_drift_down_the_file_is_tested_in_file_order():
    found = prepared(cases(3_000, shift=np.linspace(-1, 1, 3_000)))
    assert kinds(found) == ["drift"]
    assert all(trial.fold.train.max() < trial.fold.test.min() for trial in found.trials(3))


def test_a_named_entity_holds_when_drift_is_found():
    who = np.random.default_rng(1).integers(400, size=3_000)
    table = cases(3_000, shift=np.linspace(-1, 1, 3_000)).with_columns(who=who)
    found = prepared(table, entity="who")
    assert kinds(found) == ["drift"]
    assert splits_apart(found, who) == 0


def test_a_panel_label_is_judged_on_new_entities():
    table, who = patients()
    table = table.with_columns(month=pl.int_range(pl.len()).over("mrn"))
    assert splits_apart(prepared(table, time="month", entity="mrn"), who) == 0
    assert splits_apart(prepared(table, time="month"), who) == 0


def test_a_lasting_risk_is_learned_and_reported_for_seen_and_unseen_levels():
    lone = cases(200, 5).with_columns(shop=pl.format("new{}", pl.int_range(200)))
    model, fresh = br.fit(shuffled(pl.concat([merchants(), lone])), "y", **TREES), merchants(seed=1)
    figures = model.report.to_dict()["dependence"]
    (shop,) = figures["categories"]
    assert (figures["findings"], shop["column"], shop["unseen"]["rows"]) == ([], "shop", 200)
    assert shop["seen"]["roc_auc"]["low"] > shop["held_out"]["roc_auc"]
    assert roc_auc_score(fresh["y"], model.probabilities(fresh)) > shop["seen"]["roc_auc"]["low"]


def test_a_passing_risk_is_tested_forward_and_stays_a_feature():
    found = prepared(merchants(spells=4))
    assert kinds(found) == ["passing risk"]
    assert "shop" in found.features


def test_keep_overrules_a_found_key():
    found = prepared(patients(share=0.6)[0].drop("age", "height"), keep="mrn")
    assert (kinds(found), "mrn" in found.features) == ([], True)


@pytest.mark.parametrize("order", ["a", "y", "response_time", ("kind", "y"), ("kind", "a")])
def test_independent_rows_show_nothing_however_they_are_sorted(order):
    table = cases(shift=0.5).with_columns(response_time=pl.col("a").exp(), kind=pl.col("a") > 1)
    found = prepared(table.with_columns(age=(40 + 9 * pl.col("a")).cast(int)).sort(order))
    assert (found.sample.groups, found.sample.times, found.left_out) == (None, None, {})


TABLES = [patients()[0], merchants(), outages().with_columns(t=CLOCKS["day"])]
NOUNS = ["patient", "vehicle", "device", "policy", "card_no", "time", "created_at", "serial", "z"]


@settings(max_examples=5)
@given(st.sampled_from(TABLES), st.permutations(NOUNS))
def test_renaming_changes_neither_the_split_nor_the_features(table, nouns):
    names = dict(zip(table.drop("y").columns, nouns, strict=False))
    first, second = prepared(table), prepared(table.rename(names))
    assert {names[name] for name in first.features} == set(second.features)
    for one, other in zip(first.trials(3), second.trials(3), strict=True):
        assert one.fold.train.tolist() == other.fold.train.tolist()
        assert one.fold.test.tolist() == other.fold.test.tolist()


@pytest.mark.parametrize("harmless", [["No failure"], list("klmnopqrs")])
def test_a_kind_of_outcome_is_a_leak_and_no_entity(harmless):
    table, rng = cases(), np.random.default_rng(1)
    kind = np.where(table["y"], rng.choice(list("abcdef"), 2_000), rng.choice(harmless, 2_000))
    found = prepared(table.with_columns(kind=kind))
    assert kinds(found) == []
    assert "kind" in found.decisive or found.left_out["kind"].startswith("an outcome")


def test_one_large_site_is_one_entity_and_a_filler_is_none():
    rng = np.random.default_rng(1)
    for others, largest in ((25, 900), (800, 10)):
        site = np.r_[np.zeros(900, int), 1 + rng.integers(others, size=1_100)]
        groups = prepared(cases().with_columns(site=site), entity="site").sample.groups
        assert np.bincount(groups).max() == pytest.approx(largest, abs=6)


def test_an_address_stands_in_for_the_entity():
    table = patients()[0].with_columns(address=pl.format("{} High St", "mrn"))
    assert prepared(table, entity="mrn").left_out["address"] == "stands in for mrn"


def test_the_default_reports_what_new_rows_give(fresh):
    model = br.fit(cards(), target="fraud", learner="logistic")
    reported = model.report.to_dict()["metrics"]["average_precision"]
    new = br.evaluate(fresh["fraud"], model.probabilities(fresh)).average_precision
    assert reported["low"] < new.value < reported["high"]


def test_evaluate_counts_a_key_that_no_option_names():
    rng, who = np.random.default_rng(0), np.arange(4_000) // 8
    y = (rng.random(500) < 0.04)[who]
    scores = 1.5 * y + 0.9 * rng.normal(size=500)[who] + 0.436 * rng.normal(size=4_000)
    table = shuffled(pl.DataFrame({"y": y, "s": scores, "k": who}))
    found, named, plain = (
        br.evaluate(table, target="y", score="s", **options).roc_auc
        for options in ({}, {"entity": "k"}, {"independent": True})
    )
    assert (found.low, found.high) == pytest.approx((named.low, named.high))
    assert found.low < norm.cdf(1.5 / 2**0.5) < found.high
    assert found.high - found.low > 2 * (plain.high - plain.low)


def test_messages_from_one_template_stay_together_and_are_still_read():
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghijkl"), (300, 5))]
    template = rng.integers(200, size=800)
    texts = [" ".join(line) for line in rng.choice(words, (200, 9))]
    notes = [f"{texts[one]} {number}" for number, one in enumerate(template)]
    found = prepared(pl.DataFrame({"note": notes, "y": template < 20}))
    assert (kinds(found), found.features) == (["templates"], ["note"])
    assert splits_apart(found, template) == 0


def test_a_category_that_crosses_a_key_is_judged_on_new_levels_and_new_entities():
    table, rng = patients(500, 0.6)[0], np.random.default_rng(1)
    clinic = rng.integers(60, size=table.height)
    y = table["y"].to_numpy() | ((clinic < 6) & (rng.random(table.height) < 0.5))
    found = prepared(table.with_columns(y=y, clinic=np.char.add("c", clinic.astype(str))))
    (category,) = found.dependence.categories
    assert (kinds(found), category.column) == (["key"], "clinic")
    assert category.held_out.roc_auc == pytest.approx(0.5, abs=0.07)


def test_an_attack_that_fills_the_first_days_is_a_step_and_no_run():
    rng, rows = np.random.default_rng(0), 20_000
    hours = np.sort(rng.uniform(0, 24 * 200, rows))
    chance = np.where(hours < 24 * 11, 0.93, np.where(hours // 24 % 7 < 2, 0.08, 0.03))
    table = cases(rows).with_columns(y=rng.random(rows) < chance, t=START + hours.astype("m8[h]"))
    assert kinds(prepared(table, time="t")) == []


def test_bursts_in_one_period_are_no_passing_risk_of_every_category():
    table, rng = cases(8_000).with_row_index("who"), np.random.default_rng(1)
    table = table.with_columns(t=rng.uniform(0, 100, 8_000), source=rng.choice(list("abc"), 8_000))
    attack = table.head(200).with_columns(y=True, t=pl.col("t") / 50, who=pl.col("who") + 8_000)
    assert kinds(prepared(pl.concat([table, *[attack] * 4]), time="t", entity="who")) == []


def test_a_card_with_one_burst_has_no_risk_that_lasts():
    stream = br.datasets.card_transactions(20_000, rate=0.02, fully_labelled=True).table
    found = prepared(stream, "fraud", time="ts")
    assert (kinds(found), found.dependence.categories) == (["runs"], ())
    assert kinds(prepared(stream, "fraud", time="ts", entity="customer")) == []


def test_bad_days_widen_the_intervals_although_customers_outlive_them():
    rng, day = np.random.default_rng(1), np.arange(6_000) // 40
    table = cases(6_000, shift=1.5 * rng.normal(size=150)[day] - 0.5)
    table = table.with_columns(day=day, who=rng.integers(600, size=6_000))
    named = {"target": "y", "score": "a", "time": "day", "entity": "who"}
    found, plain = (br.evaluate(table, **named, independent=no).prevalence for no in (False, True))
    by_day = table.group_by("day").agg(pl.col("y").mean())["y"]
    assert plain.high - plain.low < 3 * by_day.std() / 150**0.5 < found.high - found.low


@pytest.mark.parametrize("name", ["vehicle", "device", "policy"])
def test_a_risk_factor_is_learned_whatever_it_is_called(name):
    found = prepared(merchants().rename({"shop": name}))
    assert (name in found.features, found.sample.groups) == (True, None)


@pytest.mark.parametrize("options", [{}, {"history": "auto"}, {"independent": True}])
def test_a_time_that_is_each_entitys_age_is_tested_on_new_entities(options):
    rng = np.random.default_rng(0)
    lives = rng.integers(40, 120, 30)
    unit, age = np.repeat(np.arange(30), lives), np.concatenate([*map(np.arange, lives)])
    wear = np.exp((age - lives[unit]) / 15) + rng.normal(0, 0.2, len(age))
    table = pl.DataFrame({"unit": unit, "age": age, "wear": wear, "y": lives[unit] - age <= 5})
    found = prepared(table, time="age", entity="unit", **options)
    assert (kinds(found), found.sample.times, splits_apart(found, unit)) == ([], None, 0)
    assert sum(len(trial.fold.test) for trial in found.trials(5)) == table.height
    assert ("age" in found.features) != ("history" in options)
