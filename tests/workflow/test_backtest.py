from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import baserate as br
from tests.workflow.cards import QUICK

START = datetime(2025, 1, 1)


def stream(signal, rows=9_000, days=180, seed=0, rate=lambda day: -3.2):
    """`signal(day, x, z)` is the part of the log-odds that the columns explain."""
    rng = np.random.default_rng(seed)
    day = np.sort(rng.uniform(0, days, rows))
    x, z = rng.normal(size=(2, rows))
    y = rng.random(rows) < 1 / (1 + np.exp(-(rate(day) + signal(day, x, z))))
    ts = np.datetime64(START) + (day * 86_400).astype("m8[s]")
    return pl.DataFrame({"ts": ts.astype("M8[us]"), "x": x, "z": z, "y": y.astype(int)})


def figures(table, **options):
    return br.fit(table, "y", time="ts", **QUICK, **options).report.to_dict()


def test_a_steady_stream_is_pooled_and_names_the_age_of_its_figures():
    report = br.fit(stream(lambda day, x, z: 1.5 * x), "y", time="ts", **QUICK).report
    found = report.to_dict()
    assert (found["periods"]["trend"], found["ageing"]["retrain_within"]) == ("steady", None)
    windows = found["periods"]["windows"]
    assert sum(one["positives"] for one in windows) == found["measured_on"]["positives"]
    for one in windows:
        assert one["base_rate"]["value"] == pytest.approx(one["positives"] / one["rows"])
    assert found["ageing"]["headline_age"] / 86_400 == pytest.approx(0.2 * 180, rel=0.3)
    assert "for a model up to" in report.sections[0].blocks[0].text


def test_skill_that_is_gone_is_not_pooled_with_the_past():
    table = stream(lambda day, x, z: np.where(day < 60, 3 * x, 0))
    found = figures(table, miss_cost=50, review_cost=1)
    assert found["verdict"] == "The skill is gone"
    assert found["metrics"]["roc_auc"]["low"] < 0.5
    assert found["periods"]["windows"][0]["roc_auc"]["low"] > 0.6


def test_the_headline_follows_a_falling_rate():
    def make(seed, rate, rows=20_000):
        return stream(lambda day, x, z: 1.5 * x, rows, seed=seed, rate=rate)

    model = br.fit(make(0, lambda day: np.where(day < 60, -2, -4)), "y", time="ts", **QUICK)
    later = model.apply(make(1, lambda day: -4, 200_000))
    reported = model.report.to_dict()["metrics"]["average_precision"]
    fresh = br.evaluate(later["y"], later["probability"]).average_precision.value
    assert model.report.to_dict()["periods"]["trend"] == "worse"
    assert reported["low"] < fresh < model.record.validation.pooled.ranking.average_precision.low


def test_decay_is_named_with_a_time_to_retrain():
    found = figures(stream(lambda day, x, z: 2.5 * (np.cos(day / 90) * x + np.sin(day / 90) * z)))
    young, *_, old = found["ageing"]["windows"]
    assert young["average_precision"]["low"] > old["average_precision"]["high"]
    assert young["end"] <= found["ageing"]["retrain_within"] <= old["start"]
    assert found["verdict"].startswith("The skill decays: retrain within")


def test_a_lucky_last_period_does_not_make_the_headline():
    strength = lambda day: np.select([day < 115, day < 145], [1.5, 0.5], 2)  # noqa: E731
    table = stream(lambda day, x, z: strength(day) * x - strength(day) ** 2 / 3, 20_000)
    found = figures(table)
    assert found["periods"]["trend"] == "uneven"
    assert found["measured_on"]["rows"] == sum(one["rows"] for one in found["periods"]["windows"])


def test_a_delay_is_kept_in_every_fold():
    table = stream(lambda day, x, z: 1.5 * x, 3_000)
    for days in (10, 80):
        model = br.fit(table, "y", time="ts", label_delay=f"{days}d", **QUICK)
        trials, times = model.record.validation.trials, table["ts"]
        assert len(trials) == 3
        for trial in trials:
            wait = times[trial.fold.test].min() - times[trial.fold.train].max()
            assert timedelta(days) <= wait < timedelta(days + 2)
        assert model.report.to_dict()["rows"] == model.figures["rows"] == 3_000


@pytest.mark.parametrize("late", [{"label_delay": "7d"}, {"maturity": "7d", "as_of": "2025-01-15"}])
def test_a_window_too_short_for_the_delay_still_gives_a_model(late):
    found = figures(stream(lambda day, x, z: 1.5 * x, 3_000, days=7), **late)
    assert found["verdict"] == "The table is too short to test with late labels"
    assert found["split"]["labels_as_known"] is False


def test_evaluate_shows_each_period_and_keeps_the_figures_of_the_file():
    table = stream(lambda day, x, z: np.where(day < 60, 3 * x, 0))
    whole = br.evaluate(table["y"], table["x"]).roc_auc
    for result in (
        br.evaluate(table, target="y", score="x", time="ts"),
        br.evaluate(table["y"], table["x"], times=table["ts"]),
    ):
        assert result.roc_auc.value == whole.value
        assert sum(one.rows for one in result.periods.windows) == len(table)
        assert result.report.to_dict()["verdict"] == "The skill is gone"


def test_no_skill_beside_an_interval_that_excludes_chance_is_explained():
    rng = np.random.default_rng(0)
    y, noise = np.arange(1_000) < 40, rng.normal(size=1_000)
    results = (br.evaluate(y, noise + shift * y) for shift in np.arange(0, 1, 0.005))
    result = next(one for one in results if one.roc_auc.low > 0.5)
    result.ranking.out_of_fold = True
    verdict = result.report.sections[0].blocks[0]
    assert verdict.headline == "No evidence of skill"
    assert "The interval for ROC AUC excludes chance" in verdict.text


def test_a_drifting_file_without_a_time_is_given_no_age():
    table = stream(lambda day, x, z: 1.5 * x, 3_000, rate=lambda day: day / 90 - 4).drop("ts")
    with pytest.warns(br.BaserateWarning, match="order of the file"):
        report = br.fit(table, "y", **QUICK).report
    assert report.to_dict()["split"]["kind"] == "time"
    assert "rows old" not in report.sections[0].blocks[0].text


def test_a_base_rate_that_fell_is_not_pooled_although_the_areas_are_too_vague_to_differ():
    table = stream(lambda day, x, z: 1.5 * x, 3_000, rate=lambda day: -2 - day / 110)
    periods = figures(table)["periods"]
    assert periods["trend"] == "worse"
    assert periods["latest"]["base_rate"]["high"] < periods["windows"][0]["base_rate"]["value"]
