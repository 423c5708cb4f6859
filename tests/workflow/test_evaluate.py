import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import baserate as br
from baserate.datasets import binormal_scores, card_transactions
from baserate.decisions import choose_rule


def test_the_logistic_example(reference_table):
    table = reference_table("logistic_example.csv")
    (train, y_train), (test, y) = (
        (part.select("x1", "x2", "x3").to_numpy(), part["y"].to_numpy())
        for part in (table.filter(split="train"), table.filter(split="test"))
    )
    learner = LogisticRegression(C=np.inf, tol=1e-10).fit(train, y_train)
    result = br.evaluate(y, learner.predict_proba(test)[:, 1])
    point = result.at_cutoff(0.5)
    found = point.accuracy.value, point.recall.value, result.roc_auc.value
    assert found == pytest.approx((0.9211, 0.3059, 0.8907), abs=5e-5)
    rule = choose_rule(y_train, learner.predict_proba(train)[:, 1], "top-left")
    assert result.at_cutoff(rule.cutoff).recall.value == pytest.approx(0.82, abs=0.02)


def test_a_table_and_its_arrays_give_the_same_figures():
    table = card_transactions(6_000, rate=0.03).table
    costs = br.Costs(miss="amount", review=5)
    from_table = br.evaluate(
        table, target="fraud", score="rule_score", entity="customer", costs=costs
    )
    arrays = {"groups": table["customer"], "amounts": table["amount"]}
    from_arrays = br.evaluate(table["fraud"], table["rule_score"], costs=costs, **arrays)
    assert from_table.average_precision.low == pytest.approx(from_arrays.average_precision.low)
    assert from_table.outcome.rule.min_saving == pytest.approx(from_arrays.outcome.rule.min_saving)
    assert "Operating point" in from_arrays._repr_html_()


def test_a_disagreement_of_the_areas_is_said_and_shown(reference_table):
    table = reference_table("roc_pr_disagree.csv")
    report = br.evaluate(table, target="y", score=["score_1", "score_2"]).report
    compared = report.to_dict()["comparison"]
    assert (compared["areas_disagree"], compared["dominance"]) == (True, "cross")
    assert compared["roc_auc_difference"]["value"] == pytest.approx(0.813 - 0.875)
    page = report.to_html()
    assert "ROC AUC prefers score_2, and average precision prefers score_1" in page
    assert page.count(">score_2</text>") == 2


def test_reversed_scores_are_not_flipped():
    y, scores = binormal_scores(3_000, rate=0.03, auc=0.9)
    result = br.evaluate(y, -scores)
    assert result.roc_auc.value < 0.2
    assert "are they reversed" in " ".join(repr(result).split())


@pytest.mark.parametrize("positives", [0, 1, 2])
def test_very_few_positives_still_give_a_report(positives):
    result = br.evaluate(np.arange(50) < positives, np.linspace(1, 0, 50))
    assert result.roc_auc.defined == bool(positives)
    assert (result.outcome is None) == (positives < 2)
    assert "Verdict" in result.report.to_html()
    assert result.report.to_dict()["positives"] == positives


@pytest.mark.parametrize(
    ("scores", "message"), [(["0.1", None, "0.3"], "blank on"), (["0.1", "high", "0.3"], "'high'")]
)
def test_no_row_is_dropped_for_a_bad_score(scores, message):
    with pytest.raises(br.InputError, match=message):
        br.evaluate(pl.DataFrame({"y": [1, 0, 0], "s": scores}), target="y", score="s")


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({"miss_cost": 2, "cutoff": 0.001}, "The rule costs more than flagging nothing"),
        ({"miss_cost": 5_000, "cutoff": 0.3}, "The rule costs more than flagging everything"),
        ({"cutoff": 50}, "The rule flags no row"),
        ({"miss_cost": 30}, "The rule lowers the expected cost"),
    ],
)
def test_the_verdict_judges_the_rule_and_not_only_the_ranking(options, verdict):
    y, scores = binormal_scores(5_000, rate=0.03, auc=0.9)
    assert br.evaluate(y, scores, **options).report.to_dict()["verdict"] == verdict
