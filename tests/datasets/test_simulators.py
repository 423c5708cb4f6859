from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from baserate.datasets import binormal_scores, card_transactions, gaussian_classes
from baserate.errors import InputError


def simulate(**settings):
    simulated = card_transactions(100_000, rate=0.03, **settings)
    truth = simulated.truth.rename({"fraud": "true"}).drop("id")
    return simulated.table.hstack(truth).with_columns(after=pl.col("ts") >= simulated.since)


def after_over_before(rows, figure):
    before, after = rows.group_by("after").agg(figure=figure).sort("after")["figure"]
    return after / before


def test_a_seed_fixes_the_table():
    first, again, other = (card_transactions(3_000, seed=seed).table for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    assert first.height == 3_000 and first["ts"].is_sorted() and first["id"].is_unique().all()


def test_fraud_has_the_stated_rate_and_comes_in_bursts():
    rows = simulate(burst=4)
    episodes = rows.drop_nulls("episode").group_by("episode")
    sizes = episodes.agg(pl.len(), pl.col("customer").n_unique())
    assert rows["true"].mean() == pytest.approx(0.03, rel=0.15)
    assert sizes["len"].mean() == pytest.approx(4, rel=0.1)
    assert sizes["customer"].max() == 1


def test_labels_are_what_was_known_when_they_were_read():
    rows = simulate()
    known = (rows["reported_at"] <= rows["ts"].max() + timedelta(hours=1)).fill_null(False)
    assert (rows["fraud"] == known).mean() > 0.9999
    assert (rows["known_at"] >= rows["ts"]).all()
    assert rows.filter("reviewed").select((pl.col("fraud") == pl.col("true")).all()).item()
    assert rows["fraud"].sum() < rows["reported_at"].count() < rows["true"].sum()


def test_waiting_and_full_labels_complete_the_table():
    waited, full = simulate(wait=61), simulate(fully_labelled=True)
    assert waited["fraud"].sum() == waited["reported_at"].count()
    assert (full["fraud"] == full["true"]).all()


def test_reviews_follow_their_probabilities():
    rates = simulate().group_by("review_probability").agg(pl.col("reviewed").mean())
    assert dict(rates.rows()) == pytest.approx({0.01: 0.01, 1.0: 1.0}, rel=0.1)


@pytest.mark.parametrize(
    ("change", "figure", "factor"),
    [
        ({"traffic": 2}, pl.len(), 2),
        ({"traffic": 2}, pl.col("true").mean(), 1),
        ({"rise": 2}, pl.col("true").mean(), 2),
        ({"mix": 4}, (pl.col("channel") == "online").mean(), 2.5),
        ({"review": 3}, (pl.col("review_probability") == 1).mean(), 3),
        ({"rise": 4, "rise_in": "US"}, pl.col("true").filter(country="US").mean(), 4),
        ({"rise": 4, "rise_in": "FR"}, pl.col("true").filter(country="US").mean(), 1),
    ],
)
def test_each_change_has_its_stated_size(change, figure, factor):
    assert after_over_before(simulate(burst=1, **change), figure) == pytest.approx(factor, rel=0.15)


def test_a_late_batch_lands_at_once():
    batch = simulate(late_batch=0.8).filter(source="batch")
    assert batch.height > 100 and batch["known_at"].dt.date().n_unique() == 1


def test_arrays_have_the_stated_auc_and_calibrated_scores():
    y, scores = binormal_scores(40_000, rate=0.05, auc=0.8)
    wins = np.searchsorted(np.sort(scores[y == 0]), scores[y == 1]) / (y == 0).sum()
    assert wins.mean() == pytest.approx(0.8, abs=0.015)
    assert scores.mean() == pytest.approx(0.05, rel=0.05)


@pytest.mark.parametrize("settings", [{"rate": 2}, {"rise_in": "XX"}, {"change_day": 999}])
def test_impossible_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        card_transactions(100, **settings)
    with pytest.raises(InputError, match="rate"):
        gaussian_classes(rate=0)


def test_habits_give_fraud_a_history_that_one_row_does_not_show():
    cards = card_transactions(40_000, habits=True, fully_labelled=True).table
    amount = pl.col("amount").log()
    signs = cards.select(
        "fraud",
        raw=(amount - amount.mean()).abs(),
        unusual=(amount - amount.mean().over("customer")).abs(),
        new=pl.struct("customer", "terminal").is_first_distinct(),
        after_fraud=pl.col("fraud").shift(fill_value=0).over("terminal"),
    )
    honest, fraud = signs.group_by("fraud").mean().sort("fraud").rows(named=True)
    assert fraud["unusual"] / honest["unusual"] > 1.3 * fraud["raw"] / honest["raw"]
    assert fraud["new"] > 4 * honest["new"]
    assert fraud["after_fraud"] > 10 * honest["after_fraud"]
    assert cards["fraud"].mean() == pytest.approx(0.009, rel=0.25)
