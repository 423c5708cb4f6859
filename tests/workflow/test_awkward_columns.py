"""Columns with a time zone, with the name of a result, or that give the outcome away."""

import polars as pl
import pytest

import baserate as br
from tests.workflow.cards import OPTIONS, QUICK, cards


@pytest.mark.filterwarnings("ignore:The table's own column")
def test_a_feature_named_like_a_result_is_not_replaced_by_it():
    table = cards(4_000).rename({"attempts": "flag", "distance_km": "Rank"})
    model = br.fit(table, **OPTIONS, **QUICK)
    once = model.apply(table)
    twice = model.apply(once)
    assert once["probability"].equals(twice["probability"])
    assert once["probability"].equals(model.apply(twice)["probability"])


def test_times_with_a_zone_keep_their_own_days_and_hours():
    zone, ts = "America/Los_Angeles", pl.col("ts")
    table = cards(4_000).with_columns(ts.dt.replace_time_zone("UTC").dt.convert_time_zone(zone))
    model = br.fit(table, target="fraud", time="ts", cutoff=1e-9, capacity="5/day", **QUICK)
    queue = model.apply(table)
    assert model.schema.time_zone == zone
    assert queue.group_by(ts.dt.date()).agg(pl.sum("flag"))["flag"].max() == 5
    for saved in (ts.dt.replace_time_zone(None), ts.dt.convert_time_zone("Asia/Tokyo")):
        again = model.apply(table.with_columns(saved))
        assert again["probability", "flag"].equals(queue["probability", "flag"])


def test_a_model_of_times_with_offsets_reads_later_zones_in_utc():
    utc = pl.col("ts").dt.replace_time_zone("UTC")
    written = cards(4_000).with_columns(utc.dt.to_string("%Y-%m-%d %H:%M:%S%z"))
    model = br.fit(written, **OPTIONS, **QUICK)
    aware = cards(4_000).with_columns(utc.dt.convert_time_zone("Asia/Tokyo"))
    assert model.apply(aware)["probability"].equals(model.apply(written)["probability"])


def test_evaluate_does_not_claim_to_restate_the_scores():
    table = {"y": [0, 0, 0, 1] * 10, "p": [0.1, 0.2, 0.6, 0.5] * 10}
    page = br.evaluate(table, target="y", score="p", prevalence=0.01).report.to_html()
    assert "Precision and costs are restated" in page


@pytest.mark.parametrize("flags", [[False, True], ["FALSE", "TRUE"]])
def test_a_flag_is_a_score_of_0_or_1(flags):
    table = {"y": [0, 0, 0, 1] * 10, "flag": flags * 20}
    assert br.evaluate(table, target="y", score="flag").roc_auc.value == pytest.approx(5 / 6)


def test_a_cost_that_gives_the_outcome_away_is_refused():
    disputed = (pl.col("fraud") == 1) | (pl.int_range(pl.len()) % 500 == 0)
    table = cards(4_000).with_columns(loss=pl.col("amount") * disputed)
    with pytest.raises(br.InputError, match=r"'loss' .*known only after the outcome"):
        br.evaluate(table, target="fraud", score="attempts", miss_cost="loss", review_cost=5)


def test_a_blank_entity_column_is_refused():
    with pytest.raises(br.InputError, match="'who' is blank in every row"):
        br.audit({"y": [0, 0, 1], "who": [None] * 3}, target="y", entity="who")
