import numpy as np
import pytest

import baserate as br
from baserate.datasets import binormal_scores
from benchmarks.rule_coverage import OBJECTIVES, one_run


def test_the_recall_under_a_rule_is_that_rules_own():
    runs = [one_run(OBJECTIVES["F1 (default)"], True, False, seed)["recall"] for seed in range(60)]
    assert np.mean([found.low <= truth <= found.high for found, truth in runs]) >= 0.93
    assert abs(np.mean([found.value - truth for found, truth in runs])) < 0.03


def test_a_cutoff_chosen_on_noise_shows_no_gain():
    own, reported = [], []
    for seed in range(30):
        y, scores = binormal_scores(600, rate=0.04, auc=0.5001, seed=seed)
        result = br.evaluate(y, scores, maximize="youden")
        for gains, point in (
            (own, result.at_cutoff(result.outcome.rule.cutoff)),
            (reported, result.outcome.point),
        ):
            gains.append(point.recall.value + point.specificity.value - 1)
    assert np.mean(own) > 0.1
    assert abs(np.mean(reported)) < 0.05


def test_the_interval_holds_the_rules_plain_count_and_the_method_gives_the_difference():
    y, scores = binormal_scores(1_500, rate=0.04, auc=0.8, seed=3)
    result = br.evaluate(y, scores, maximize="youden")
    own, reported = result.at_cutoff(result.outcome.rule.cutoff).recall, result.outcome.point.recall
    assert reported.low < own.low < own.high == reported.high
    assert f"count {own.count - reported.count} of the events just above" in result.outcome.method


@pytest.mark.parametrize("options", [{"cutoff": 0.1}, {"capacity": 30}])
def test_a_rule_that_no_label_chose_is_not_corrected(options):
    y, scores = binormal_scores(1_500, rate=0.04, auc=0.8)
    result = br.evaluate(y, scores, **options)
    assert result.outcome.point == result.operating_point(result.outcome.rule.apply(scores))
