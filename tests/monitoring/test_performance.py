import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import baserate as br
from baserate.monitoring.sequential_test import odds_log_evidence
from benchmarks.alarms import ROLES, SCORED, SINCE, stream

AFTER = pl.col("ts") >= SINCE
FLAGGED = pl.col("score") >= SCORED["cutoff"]


def rows(change=None, **settings):
    made = stream(1, **{"before": 100, "after": 100, "per_day": 250} | settings, change=change)
    return made.drop("merchant", "chip")


def worse(found):
    return {alarm.measure for alarm in found.alarms if alarm.kind == "performance"}


def test_the_odds_test_seldom_errs_however_often_it_is_read():
    rng, runs, weeks = np.random.default_rng(0), 400, np.arange(1, 53)
    misses, earlier = rng.binomial(10, 0.4, (runs, 52)).cumsum(axis=1), rng.binomial(150, 0.4, runs)
    after = np.array([(10 * weeks - misses).ravel(), misses.ravel()])
    logs = odds_log_evidence(after, np.array([150 - earlier, earlier]).repeat(52, 1), np.ones(1))
    assert 0 < (logs.reshape(runs, 52).max(axis=1) >= np.log(20)).mean() <= 0.05


def test_without_delays_the_measures_are_plain_arithmetic():
    table = rows(delay=0)
    found = br.monitor(table, **SCORED)
    later = table.filter(AFTER).with_columns(flag=FLAGGED)
    events, flags = later.filter("y"), later.filter("flag")
    money = events.filter("flag")["amount"].sum()
    expected = {
        "recall": events["flag"].mean(),
        "money_recall": money / events["amount"].sum(),
        "precision": flags["y"].mean(),
        "saving": 1_000 * (money - 2 * flags.height) / later.height,
        "ranking": roc_auc_score(later["y"], later["score"]),
        "calibration": events.height / later["score"].sum(),
    }
    measured = {name: one.after.value for name, one in found.performance.measures.items()}
    assert measured == pytest.approx(expected, rel=0.005)
    assert not found.alarms and found.performance.verdict == "not shown"


def test_young_cohorts_do_not_overstate_recall():
    young, complete = (
        rows(after=12, per_day=1_200, before=45),
        rows(after=42, per_day=1_200, before=45),
    )
    recall = br.monitor(young, **SCORED).performance.measures["recall"].after
    so_far = young.filter(AFTER, "y").select(FLAGGED.mean()).item()
    eventual = complete.filter(~AFTER, "y").select(FLAGGED.mean()).item()
    assert recall.low < eventual < recall.high < so_far


@pytest.mark.parametrize(
    ("change", "measure", "remedy"),
    [
        ("half look honest", "recall", "retrain"),
        ("all look fainter", "ranking", "retrain"),
        ("scores sink", "recall", "recalibrate"),
        ("scores swell", "precision", "recalibrate"),
        ("rate ×4", "calibration", "recalibrate"),
    ],
)
def test_a_model_that_gets_worse_raises_the_alarm_first_and_names_a_remedy(change, measure, remedy):
    found = br.monitor(rows(change), **SCORED)
    assert measure in worse(found) and found.alarms[0].kind == "performance"
    assert found.performance.remedy == remedy
    assert repr(found).splitlines()[4] == "Alarm: the model has got worse."


def test_a_fall_in_one_slice_or_from_a_later_day_is_placed():
    west = br.monitor(rows("blind in the west"), **SCORED).performance.measures["recall"]
    assert west.worse and west.slice == "region=west" and west.after.value < 0.15
    late = br.monitor(rows("half look honest", after=260, start=196, delay=0), **SCORED)
    assert abs((late.alarms[0].start - SINCE.date()).days - 196) <= 14


@pytest.mark.parametrize(
    "change", ["audit ×10", "review goes deeper", "half the flags reviewed", "reports 3× sooner"]
)
def test_a_change_in_the_labelling_alone_is_no_fall(change):
    table = rows(change, per_day=800, before=60, after=25)
    assert not worse(br.monitor(table, **SCORED))


def test_a_wider_audit_is_no_fall_where_only_reviews_give_labels():
    table = rows("audit ×10", per_day=600, delay=0).with_columns(
        y=pl.when("reviewed").then("y"), known_at=pl.when("reviewed").then("known_at")
    )
    for lacking in (
        {},
        {"review_probability": None},
        {"review_probability": None, "reviewed": None},
    ):
        assert not worse(br.monitor(table, **SCORED | lacking, ignore=["reviewed", "chance"]))


def test_a_fall_shows_through_a_wider_review_and_without_label_dates():
    table = rows("half look honest")
    extra = AFTER & (pl.int_range(pl.len()) % 10 == 0)
    widened = table.with_columns(reviewed=pl.col("reviewed") | extra)
    assert "recall" in worse(br.monitor(widened, **SCORED | {"review_probability": None}))
    bare = {name: SCORED[name] for name in ("target", "time", "since", "score", "cutoff")}
    assert "recall" in worse(br.monitor(table.select("ts", "y", "score"), **bare))
    assert not br.monitor(rows().select("ts", "y", "score"), **bare).alarms


def test_a_model_is_held_to_its_report_and_not_flattered_by_its_training_rows(tmp_path):
    def columns(table):
        return table.select("ts", "y", "amount", z=(pl.col("score") / (1 - pl.col("score"))).log())

    steady, decayed = (columns(rows(one, burst=1, delay=0)) for one in (None, "half look honest"))
    costs = {"miss_cost": "amount", "review_cost": 2}
    model = br.fit(steady.filter(~AFTER), target="y", time="ts", learner="logistic", **costs)
    model.save(tmp_path / "model")
    given = {"since": SINCE, "model": tmp_path / "model"}
    quiet = br.monitor(steady, **given)
    assert not quiet.alarms and "Positives added" not in repr(quiet)
    found = br.monitor(pl.concat([steady.filter(~AFTER), decayed.filter(AFTER)]), **given)
    recall = found.performance.measures["recall"]
    assert found.performance.trained_until == (SINCE - timedelta(1)).date()
    assert recall.worse and not recall.before.defined
    assert recall.promised.value == model.figures["operating_point"]["recall"]["value"]
    assert "in its report" in " ".join(repr(found).split())
    assert json.loads(found.report.to_json())["performance"]["remedy"] == "retrain"


def test_a_broken_input_is_named_before_any_retraining():
    table = rows("scores sink").with_columns(amount=pl.when(AFTER).then(0).otherwise("amount"))
    found = br.monitor(table, **SCORED).performance
    assert (found.remedy, found.moved_inputs) == ("mend the inputs", ["amount"])


def test_with_no_later_label_it_cannot_tell():
    table = rows().with_columns(y=pl.when(~AFTER).then("y"))
    assert br.monitor(table, **SCORED).performance.verdict == "cannot tell"
    assert br.monitor(table, **ROLES).performance is None


def test_scores_that_die_raise_the_alarm_although_the_same_rows_are_still_reviewed():
    table = rows(before=60, after=40, per_day=100)
    table = table.with_columns(score=pl.when(AFTER).then(0).otherwise("score"))
    assert "recall" in worse(br.monitor(table, **SCORED))
