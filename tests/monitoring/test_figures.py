import json
from datetime import date

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import baserate as br
from baserate.datasets import card_transactions
from baserate.errors import InputError
from baserate.monitoring.causes import CauseAnalysis
from baserate.monitoring.sequential_test import UP, Contrast, dispersion
from baserate.options.monitoring import MonitorOptions
from baserate.stats import proportion
from baserate.workflow.monitor import read_aggregates
from benchmarks.monitoring import FULL, until
from tests.cli.program import app
from tests.monitoring.worlds import AFTER, SINCE, labelled, on_day, reviewing, watch, world

DRAW, DAY, AMOUNT = pl.col("draw"), pl.col("day"), pl.col("amount")


def test_the_e_value_seldom_reaches_its_threshold_however_often_it_is_read():
    rng = np.random.default_rng(0)
    weeks, runs = np.arange(1, 53), 600
    after, before = rng.poisson(6, (runs, 52)).cumsum(axis=1), rng.poisson(6 * 26, (runs, 1))
    looks = Contrast(after.ravel(), before.repeat(52), np.tile(weeks / (weeks + 26), runs))
    evidence = np.exp(looks.log_ratios(np.array([1.3, 2]))).mean(axis=0).reshape(runs, 52)
    assert 0 < (evidence.max(axis=1) >= 20).mean() <= 0.05


def test_the_smallest_rise_is_found_four_times_in_five():
    rng, half = np.random.default_rng(0), np.array([0.5])
    least = Contrast(np.array([150]), np.array([150]), half).smallest_rise(np.log(50))
    runs = (Contrast(rng.poisson([150 * least]), rng.poisson([150]), half) for _ in range(400))
    assert np.mean([run.log_evidence(UP) >= np.log(50) for run in runs]) == pytest.approx(
        0.8, abs=0.07
    )


def test_dispersion_sees_bursts_and_not_trends():
    rng, days = np.random.default_rng(0), np.ones(2_000)
    assert dispersion(3.0 * rng.poisson(2, 2_000), days) == pytest.approx(3, rel=0.15)
    assert dispersion(rng.poisson(np.linspace(2, 20, 2_000)), days) == pytest.approx(1, rel=0.15)


def test_the_benchmark_s_earlier_looks_match_real_ones():
    cards = card_transactions(20_000, rate=0.03, rise=2)

    def aggregates(**options):
        return read_aggregates(
            cards.table, MonitorOptions(**FULL, since=cards.since, **options)
        ).aggregates

    real = aggregates(as_of="2024-09-01")
    evidence = [
        CauseAnalysis(one).signal.log_evidence for one in (real, until(aggregates(), real.today))
    ]
    assert evidence[0] == pytest.approx(evidence[1])


def test_period_and_slice_figures_match_plain_counts():
    truth = reviewing(world(), pl.lit(0.2))
    found = watch(
        truth, reviewed="seen", score="score", cutoff=0.05, period="month", maturity="30d"
    )
    table, flagged = labelled(truth), pl.col("score") >= 0.05
    march = table.filter(pl.col("ts").dt.month() == 3)
    row = found.periods.filter(start=date(2025, 3, 1)).row(0, named=True)
    events, reviews = march.filter("label"), march["seen"].sum()
    assert (row["rows"], row["positives"], row["share_mature"]) == (march.height, events.height, 1)
    assert row["sources"] == {
        "review": events["seen"].sum(),
        "later report": (~events["seen"]).sum(),
    }
    assert row["review_rate_high"] == pytest.approx(proportion(reviews, march.height).high)
    assert row["precision"] == pytest.approx(march.filter(flagged)["label"].mean())
    assert row["recall"] == pytest.approx(events.select(flagged.mean()).item())
    assert row["expected"] == pytest.approx(march["score"].sum())
    west = table.filter(pl.col("ts") >= SINCE, region="west")
    row = found.slices.filter(slice="region=west", after=True).row(0, named=True)
    assert (row["rows"], row["alerts"]) == (west.height, west.filter(flagged).height)
    assert row["rate_low"] < west["label"].mean() == pytest.approx(row["rate"])


def test_eventual_counts_and_ages_match_the_truth():
    truth = world(delay=20)
    found = watch(truth, source="region", period="month")
    june = truth.filter("event", DAY.is_between(151, 181, "left"))
    row = found.periods.filter(start=date(2025, 6, 1)).row(0, named=True)
    assert row["positives"] < row["eventual_low"] <= june.height <= row["eventual_high"]
    assert sorted(row["sources"]) == ["east", "north", "south", "west"]
    ages = found.result.summaries.maturity.filter(start=date(2025, 6, 1))
    within_week = june.filter(pl.col("learned").floor() - DAY.floor() <= 7).height
    assert ages["age"].max() == 14 and ages.filter(age=7)["positives"].item() == within_week


@pytest.mark.parametrize(
    ("changed", "alarm"),
    [
        ({"amount": pl.when(AFTER).then(AMOUNT * 100).otherwise(AMOUNT)}, ("unit", "amount")),
        ({"amount": pl.when(DAY > 196).then(AMOUNT / 100).otherwise(AMOUNT)}, ("unit", "amount")),
        ({"amount": pl.when(AFTER).then(AMOUNT + 15).otherwise(AMOUNT)}, ("size", "amount")),
        ({"amount": pl.when(~AFTER | (DRAW > 0.1)).then(AMOUNT)}, ("missing", "amount")),
        (
            {"region": pl.when(AFTER & (DRAW < 0.1)).then(pl.lit("N")).otherwise("region")},
            ("new_levels", "region"),
        ),
        (
            {
                "region": pl.when(AFTER)
                .then(pl.col("region").replace("west", "east"))
                .otherwise("region")
            },
            ("lost_levels", "region"),
        ),
        ({"serial": pl.int_range(pl.len()), "month": pl.format("m{}", DAY // 30)}, None),
        ({"amount": pl.when(AFTER).then(AMOUNT * 1.1).otherwise(AMOUNT)}, None),
    ],
)
def test_inputs_are_watched_before_any_label_arrives(changed, alarm):
    found = watch(world(delay=0).with_columns(**changed, blank=AFTER))
    assert [(one.kind, one.column) for one in found.alarms] == [alarm] * bool(alarm)
    assert found.causes == [] and found.breakdown["incidence"].verdict == "cannot tell"
    assert alarm is None or alarm[1] in repr(found)


def test_columns_that_record_the_outcome_raise_no_alarm():
    seen = pl.col("event") & (pl.col("learned") < 200)
    truth = world(rise=3).with_columns(
        refund=pl.when(seen).then(AMOUNT + 50 * AFTER),
        closed_in=pl.when(seen).then(pl.col("learned") // 30 + 50),
        amount=pl.when(AFTER).then(AMOUNT * 100).otherwise(AMOUNT),
    )
    found = watch(truth)
    assert [(one.kind, one.column) for one in found.alarms] == [
        ("incidence", None),
        ("unit", "amount"),
    ]
    assert found.result.outcome_columns == ["refund"]


def test_a_model_s_scores_and_alerts_are_watched(tmp_path):
    truth = world(delay=0).with_columns(signal=pl.col("score")).drop("score")
    table = labelled(truth)
    br.fit(table.filter(pl.col("ts") < on_day(30)).select("signal", "label"), target="label").save(
        tmp_path / "m"
    )
    broken = truth.with_columns(signal=pl.col("signal") * pl.when(DAY > 150).then(100).otherwise(1))
    found = {alarm.kind: alarm for alarm in watch(broken, model=tmp_path / "m").alarms}
    assert found.keys() == {"performance", "unit", "scores", "alert_rate"}
    assert found["unit"].factor == pytest.approx(100, rel=0.1)
    assert found["alert_rate"].start == on_day(150).date()
    assert not watch(truth, model=tmp_path / "m").alarms


@pytest.mark.parametrize(
    "rows",
    [
        pl.col("event").not_(),
        ~(pl.col("event") & AFTER),
        ~pl.col("event") | AFTER,
        DRAW < 0.0004,
        DAY.is_between(99.5, 100.5),
    ],
)
def test_thin_tables_get_a_report(rows):
    found = watch(
        reviewing(world(rows=8_000).filter(rows), pl.lit(0.1)),
        reviewed="seen",
        score="score",
        cutoff=0.1,
        positive=True,
    )
    assert set(json.loads(found.report.to_json())["causes"]) <= {"incidence"}
    assert "Verdict" in repr(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": None}, "Pass --since"),
        ({"since": "soon"}, "--since must be a date"),
        ({"since": "2020-01-01"}, "no rows before"),
        ({"as_of": "2025-02-01"}, "no rows after"),
        ({"cutoff": 0.5}, "--score"),
        ({"score": "region"}, "region"),
        ({"source": "nothing"}, "--source"),
        ({"exposure": "none"}, "exposure of 0"),
        ({"by": "amount"}, "too many slices"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        watch(world(rows=25_000 if "by" in options else 500).with_columns(none=0), **options)


def test_check_exits_with_1_on_an_alarm(tmp_path):
    def monitor(rise, *words):
        table = labelled(world(rows=8_000, rise=rise)).with_columns(
            pl.col("region").replace("west", "<i>$x$")
        )
        table.write_csv(tmp_path / "rows.csv")
        options = [
            "--target",
            "label",
            "--time",
            "ts",
            "--since",
            "2025-04-11",
            "--known-at",
            "known_at",
        ]
        return CliRunner().invoke(app, ["monitor", str(tmp_path / "rows.csv"), *options, *words])

    assert [monitor(1, "--check").exit_code, monitor(3).exit_code] == [0, 0]
    alarmed = monitor(3, "--check", "--json", "-o", str(tmp_path / "out"))
    assert alarmed.exit_code == 1 and json.loads(alarmed.stdout)["causes"] == ["incidence"]
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.count("<svg") >= 5 and "Rate known at each age" in page and "<i>" not in page
