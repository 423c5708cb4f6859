"""Figures from a sample of the negatives, against those from all of them."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import baserate as br
from baserate.datasets import card_transactions
from baserate.features.encoding import Column
from baserate.metrics import average_precision
from baserate.options.commands import FitOptions
from baserate.workflow.training.preparation import prepare
from tests.scale.agreement import COSTS, assert_same, figures, sampling_above

REVIEW = {"reviewed": "reviewed", "review_probability": "review_probability"}
OPTIONS = {"target": "fraud", "id": "id", "by": "country", **REVIEW, **COSTS}


@cache
def cards():
    table = card_transactions(80_000, rate=0.005).table.drop("known_at")
    return table.with_columns(
        cases=pl.int_range(pl.len()) % 4, coarse=pl.col("amount").log().round()
    )


def both(run, **options):
    with sampling_above(16_000):
        sampled = run(cards(), **options)
    return sampled, run(cards(), **options)


@pytest.mark.parametrize(
    ("score", "extra"),
    [
        (["rule_score", "coarse"], {}),
        (["coarse", "rule_score"], {"weight": "cases"}),
        (["rule_score", "coarse"], {"prevalence": 0.001}),
    ],
)
def test_evaluate_has_exact_areas_and_intervals(score, extra):
    sampled, whole = both(br.evaluate, target="fraud", score=score, independent=True, **extra)
    assert len(sampled.ranking.scored) < 12_000
    assert sampled.rows == pytest.approx(whole.rows, rel=0.02 if "weight" in extra else 0)
    for name in ("average_precision", "roc_auc", "pr_integral"):
        assert_same(vars(getattr(sampled, name)), vars(getattr(whole, name)))
    for name in ("roc_auc_difference", "average_precision_difference"):
        found, true = (getattr(one.comparison, name) for one in (sampled, whole))
        assert found.value == pytest.approx(true.value, rel=1e-9)


def test_evaluate_counts_exactly_at_a_cutoff_and_prices_closely():
    options = OPTIONS | {"score": "rule_score"}
    sampled, whole = both(br.evaluate, **options, cutoff=0.0007)
    found, true = (one.outcome.point for one in (sampled, whole))
    assert true.counts.fp > 4_000
    assert_same(
        *(np.array(list(vars(p.row_counts).values()), float).tolist() for p in (found, true))
    )
    sampled, whole = both(br.evaluate, **options)
    assert sampled.outcome.cost.total.value == pytest.approx(whole.outcome.cost.total.value, 0.02)
    assert sampled.brier.value == pytest.approx(whole.brier.value, 0.002)


def test_the_training_sample_is_unbiased_and_keeps_the_tail():
    others, totals = cards().filter(fraud=0), []
    for seed in range(6):
        with sampling_above(16_000):
            sample = prepare(cards(), FitOptions(**OPTIONS, independent=True, seed=seed)).sample
        assert sample.y.sum() == cards()["fraud"].sum()
        assert sample.weights.sum() == pytest.approx(cards().height)
        totals.append((sample.weights * ~sample.y) @ sample.rows["rule_score", "amount"].to_numpy())
    true = others["rule_score", "amount"].sum().row(0)
    assert np.mean(totals, axis=0) == pytest.approx(true, rel=0.02)
    riskiest = others.top_k(200, by="rule_score")
    assert riskiest["id"].cast(pl.String).is_in(sample.rows["id"].implode()).mean() > 0.9


def test_known_levels_do_not_depend_on_the_labels():
    with sampling_above(16_000):
        known = prepare(cards(), FitOptions(**OPTIONS, independent=True)).known_columns["customer"]
    assert set(known.levels) == set(Column.learn(cards()["customer"]).levels)


def test_fit_on_a_sample_matches_fit_on_every_row():
    options = OPTIONS | {"time": "ts", "capacity": "2/day", "learner": "logistic", "jobs": 1}
    sampled, whole = both(br.fit, **options, ignore="customer", independent=True)
    found, true = figures(sampled), figures(whole)
    assert found["sampling"]["negatives_drawn"] < 10_000 and true["sampling"] is None
    assert "were sampled, beside every positive" in sampled.report.to_html()
    for key in ("rows", "positives", "states", "left_out", "suspicious"):
        assert found[key] == true[key]
    ours, theirs = sampled.record.measured, whole.record.measured
    exact = "slice", "rows", "positives", "rate", "rate_low"
    assert ours.slices.table.sort("slice")[exact].equals(theirs.slices.table.sort("slice")[exact])
    close = [
        lambda measured: measured.ranking.rows / 1e5,
        lambda measured: measured.ranking.roc_auc.value,
        lambda measured: measured.outcome.point.precision.value,
        lambda measured: measured.slices.overall["precision"].value,
        lambda measured: measured.review.precision.value,
        lambda measured: measured.review.recall.value,
    ]
    assert [f(ours) for f in close] == pytest.approx([f(theirs) for f in close], abs=0.03)
    # The two models differ by chance. For one and the same model, the sample must agree closely.
    area = theirs.ranking.average_precision
    assert area.low < ours.ranking.average_precision.value < area.high
    drawn = ours.sample
    on_all = average_precision(cards()["fraud"], sampled.probabilities(cards()))
    scores = sampled.probabilities(drawn.rows)
    on_drawn = average_precision(drawn.y, scores, sample_weight=drawn.weights)
    assert on_drawn == pytest.approx(on_all, abs=0.01)
    chances = [one.apply(cards())["probability"].mean() for one in (sampled, whole)]
    assert chances[0] == pytest.approx(chances[1], rel=0.05)
    usual = [one.profiles["rule_score"].quartiles for one in (sampled, whole)]
    assert usual[0] == pytest.approx(usual[1], rel=0.15)
    assert sampled.fingerprints.find(sampled.record.prepared.sample.rows).mask.all()
