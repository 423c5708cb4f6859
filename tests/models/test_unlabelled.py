import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from baserate.datasets import binormal_scores
from baserate.errors import BaserateWarning, InputError
from baserate.models import (
    ElkanNotoClassifier,
    PUBaggingClassifier,
    WeightedElkanNotoClassifier,
    audited_frequency,
    correct_figures,
    estimate_frequency,
)
from baserate.models.unlabelled.correction import as_weighted_rows, hidden_probabilities
from baserate.models.unlabelled.frequency import classic_frequency, given_frequency
from baserate.report.document import Report
from baserate.report.sections.unlabelled import unlabelled_section
from baserate.stats import proportion

CLASSIFIERS = [ElkanNotoClassifier, WeightedElkanNotoClassifier, PUBaggingClassifier]


def study(labelled=2_453, hidden=348, negatives=4_558, seed=0):
    rng = np.random.default_rng(seed)
    place = rng.permutation(labelled + hidden + negatives)
    truth = place < labelled + hidden
    return rng.normal(size=(len(place), 4)) + 3 * truth[:, None], place < labelled, truth


@parametrize_with_checks(
    [
        ElkanNotoClassifier(cv=2),
        WeightedElkanNotoClassifier(cv=2),
        PUBaggingClassifier(n_estimators=5),
    ]
)
@pytest.mark.filterwarnings("ignore:The label frequency cannot be estimated")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_hidden_positives_are_counted_and_found(kind):
    X, labelled, truth = study()
    fitted = kind(random_state=0).fit(X, labelled)
    assert fitted.corrected_.hidden_positives.value == pytest.approx(348, rel=0.15)
    rows, chances = fitted.likely_positives(300)
    assert not labelled[rows].any()
    assert truth[rows].mean() > 0.97
    assert (np.diff(chances) <= 0).all()


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_probabilities_are_for_the_event_when_few_are_labelled(kind):
    X, labelled, _ = study(300, 700, 3_000)
    new, _, truth = study(300, 700, 3_000, seed=1)
    fitted = kind(random_state=0).fit(X, np.where(labelled, "case", "unlabelled"))
    chances = fitted.predict_proba(new)
    assert chances.min() >= 0 and chances.max() <= 1
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert chances[:, 0].mean() == pytest.approx(0.25, abs=0.025)
    assert ((fitted.predict(new) == "case") == truth).mean() > 0.98
    assert (
        fitted.n_clipped_ == (fitted.label_chances_ / fitted.label_frequency_.value > 1).sum() > 0
    )


def test_overlap_breaks_the_classic_estimate_but_not_the_bound():
    y, scores = binormal_scores(200_000, rate=0.01, auc=0.92, seed=0)
    labelled = (y == 1) & (np.random.default_rng(0).random(len(y)) < 0.5)
    assert classic_frequency(labelled, scores / 2, "e1").value < 0.12
    bound = estimate_frequency(labelled, scores)
    assert 0.15 < bound.low < 0.5
    assert bound.high == 1
    corrected = correct_figures(bound, proportion(labelled.sum(), len(y)))
    assert corrected.prevalence.low < 0.01 < corrected.prevalence.high
    assert [row["label_frequency"] for row in corrected.over_range][::4] == [bound.low, 1]
    assert "at least" in repr(Report("", "", [unlabelled_section(corrected)], {}))


def test_corrected_figures_follow_their_definitions():
    recall = proportion(30, 40)
    found = correct_figures(
        given_frequency(0.4), proportion(40, 10_000), proportion(30, 100), recall
    )
    assert (found.prevalence.value, found.precision.value) == pytest.approx((0.01, 0.75))
    assert found.hidden_positives.value == pytest.approx(60)
    assert found.hidden_positives.low < 45 and found.hidden_positives.high > 75
    assert found.recall == recall
    assert found.precision.high == pytest.approx(proportion(30, 100).high / 0.4)


def test_unlabelled_rows_split_as_in_the_paper():
    chances, frequency = np.array([0.1, 0.2, 0.7, 0.3]), 0.5
    paper = np.minimum((1 - frequency) / frequency * chances / (1 - chances), 1)
    np.testing.assert_allclose(hidden_probabilities(chances, frequency), paper)
    rows, y, weights = as_weighted_rows(np.array([False, False, False, True]), chances, frequency)
    np.testing.assert_allclose(np.bincount(rows, weights), 1)
    np.testing.assert_allclose(np.bincount(rows, weights * y), [*paper[:3], 1])


def test_frequency_from_an_audit_frames_groups_and_any_scorer():
    X, labelled, truth = study(200, 200, 600)
    audit = audited_frequency(labelled[:400], truth[:400])
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(1_000)[::-1])
    fitted = ElkanNotoClassifier(LinearSVC(), label_frequency=audit, random_state=0)
    fitted.fit(frame, labelled, groups=np.arange(1_000) // 4)
    assert fitted.corrected_.prevalence.low < 0.4 < fitted.corrected_.prevalence.high
    assert (fitted.predict(frame) == truth).mean() > 0.97


def test_threads_do_not_change_the_result():
    X, labelled, _ = study(100, 100, 500)
    one, two = (PUBaggingClassifier(random_state=3, n_jobs=n).fit(X, labelled) for n in (1, 2))
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ElkanNotoClassifier(label_frequency=1.5), "up to 1"),
        (ElkanNotoClassifier(label_frequency="guess"), "top-bin"),
        (WeightedElkanNotoClassifier(KNeighborsClassifier()), "sample_weight"),
        (PUBaggingClassifier(n_estimators=2), "from 5 up"),
    ],
)
def test_bad_settings_are_named(estimator, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(*study(20, 20, 100)[:2])


def test_columns_that_tell_nothing_do_not_make_every_row_positive():
    X, labelled = np.random.default_rng(0).normal(size=(1_000, 2)), np.arange(1_000) < 100
    with pytest.warns(BaserateWarning, match="cannot be estimated"):
        model = ElkanNotoClassifier(random_state=0).fit(X, labelled)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.1, abs=0.01)
    assert model.corrected_.prevalence.high == 1
