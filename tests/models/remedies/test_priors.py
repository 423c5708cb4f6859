import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from baserate.datasets import gaussian_classes
from baserate.decisions import shift_prevalence
from baserate.models import PrevalenceClassifier, PriorClassifier, estimate_prevalence


@pytest.mark.parametrize(
    ("plain", "with_priors"),
    [
        (GaussianNB(), GaussianNB(priors=[0.6, 0.4])),
        (GaussianNB(priors=[0.5, 0.5]), GaussianNB(priors=[0.6, 0.4])),
        (BernoulliNB(fit_prior=False), BernoulliNB(class_prior=[0.6, 0.4])),
        (LinearDiscriminantAnalysis(), LinearDiscriminantAnalysis(priors=[0.6, 0.4])),
        (QuadraticDiscriminantAnalysis(), QuadraticDiscriminantAnalysis(priors=[0.6, 0.4])),
    ],
)
def test_priors_equal_the_estimators_own(plain, with_priors):
    X, y = gaussian_classes(1_000, 3, rate=0.05, seed=0)
    ours = PriorClassifier(plain, {0: 6, 1: 4}, calibration="prior").fit(X, y)
    assert ours.trained_proba(X) == pytest.approx(with_priors.fit(X, y).predict_proba(X))
    assert ours.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.2)


def scores(rng, rows, rate, calibrated_at=0.05, gap=2.0):
    y = rng.random(rows) < rate
    return y, expit(gap * (rng.normal(size=rows) + gap * y) - gap**2 / 2 + logit(calibrated_at))


def test_em_is_the_limit_of_saerens_iteration():
    rng = np.random.default_rng(0)
    (y, chance), (_, new) = scores(rng, 4_000, 0.05), scores(rng, 2_000, 0.15)
    share = y.mean()
    for _ in range(300):
        share = shift_prevalence(new, y.mean(), share).mean()
    assert estimate_prevalence(y, chance, new).value == pytest.approx(share)


@pytest.mark.parametrize("method", ["em", "bbse"])
@pytest.mark.parametrize("rate", [0.005, 0.2])
def test_intervals_cover_the_true_prevalence(method, rate):
    rng, covered, widths = np.random.default_rng(1), 0, []
    for _ in range(100):
        (y, chance), (_, new) = scores(rng, 2_000, 0.05), scores(rng, 2_000, rate)
        found = estimate_prevalence(y, chance, new, method)
        covered += found.low <= rate <= found.high
        widths.append(found.high - found.low)
    assert covered >= 92
    assert np.mean(widths) < 0.12


def test_a_clipped_or_impossible_estimate_says_so():
    y, chance = scores(np.random.default_rng(0), 2_000, 0.05)
    clipped = estimate_prevalence(y, chance, np.full(100, 0.001), "bbse")
    assert clipped.value == 0
    assert "edge" in clipped.reason
    assert not estimate_prevalence(y, np.full(2_000, 0.05), chance).defined


def test_a_model_moves_to_a_known_or_an_estimated_prevalence():
    X, y = gaussian_classes(40_000, 3, rate=0.5, auc=0.95, seed=0)
    new = np.r_[X[4_000:][y[4_000:] == 0][:9_700], X[4_000:][y[4_000:] == 1][:300]]
    known = PrevalenceClassifier(prevalence=0.03).fit(X[:4_000], y[:4_000])
    adapted = PrevalenceClassifier().fit(X[:4_000], y[:4_000]).adapt(new)
    assert adapted.estimate_.low < 0.03 < adapted.estimate_.high
    for model in (known, adapted):
        assert model.predict_proba(new)[:, 1].mean() == pytest.approx(0.03, abs=0.007)
