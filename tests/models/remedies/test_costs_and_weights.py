import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from baserate import models
from baserate.datasets import gaussian_classes
from baserate.decisions import Costs, Objective
from baserate.errors import InputError
from baserate.models.remedies.losses import ExpectedCost, FocalLoss

pytestmark = pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
EXACT = LogisticRegression(C=np.inf, tol=1e-12)


def test_weight_two_equals_a_duplicated_row():
    X, y = gaussian_classes(400, 3, rate=0.1, seed=0)
    twice = EXACT.fit(np.r_[X, X[y == 1]], np.r_[y, y[y == 1]])
    by_class = models.WeightedClassifier(EXACT, {1: 2}).fit(X, y)
    by_row = models.WeightedClassifier(EXACT, {1: 1}).fit(X, y, sample_weight=1 + y)
    for model in (by_class, by_row):
        assert model.trained_proba(X) == pytest.approx(twice.predict_proba(X), abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "ratio"),
    [({}, 9), ({"weights": "effective", "beta": 0.99}, (1 - 0.99**180) / (1 - 0.99**20))],
)
def test_class_weights_follow_their_definitions(settings, ratio):
    X, y = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) < 20
    tilt = models.WeightedClassifier(**settings).fit(X, y).tilt_
    assert tilt[1] / tilt[0] == pytest.approx(ratio)


@pytest.mark.parametrize("loss", [FocalLoss(0.0), FocalLoss(0.5), FocalLoss(2.0), ExpectedCost()])
@pytest.mark.parametrize("y", [True, False])
def test_slopes_are_the_derivatives_of_the_losses(loss, y):
    logits, step = np.linspace(-8, 8, 33), 1e-6
    _, slopes, bends = loss(logits, y)
    numeric = (loss(logits + step, y)[0] - loss(logits - step, y)[0]) / (2 * step)
    assert slopes == pytest.approx(numeric, abs=1e-7)
    assert (bends > 0).all()


def test_focal_loss_with_gamma_zero_is_logistic_regression():
    X, y = gaussian_classes(500, 3, rate=0.1, seed=0)
    ours = models.FocalLossClassifier("linear", gamma=0).fit(scale(X), y)
    assert ours.coef_ == pytest.approx(
        LogisticRegression(tol=1e-9).fit(scale(X), y).coef_, abs=1e-3
    )


def claims(rows, seed):
    """The chance of fraud depends on `risk` alone, so any effect of `amount` is the costs'."""
    rng = np.random.default_rng(seed)
    risk, size = rng.normal(size=(2, rows))
    chance = expit(1.5 * risk - 3.5)
    table = pl.DataFrame({"risk": risk, "size": size, "amount": 60 * np.exp(size)})
    return table, rng.random(rows) < chance, chance


BY_ROW = Costs(miss="amount", review=5)


@pytest.mark.parametrize(
    "model",
    [
        models.CostWeightedClassifier(costs=BY_ROW),
        models.ExpectedCostClassifier(BY_ROW),
        models.ExpectedCostClassifier(BY_ROW, "boosting", n_jobs=1),
        models.CutoffClassifier(models.CostWeightedClassifier(costs=BY_ROW), BY_ROW, cv=2),
    ],
    ids=["weights", "linear", "boosting", "weights, then a cutoff"],
)
def test_costs_by_row_act_once(model):
    (X, y, _), (new, _, chance) = claims(8_000, 0), claims(20_000, 1)
    saving = chance * new["amount"].to_numpy() - 5
    assert saving @ model.fit(X, y).predict(new) > 0.9 * saving.clip(0).sum()
    estimated, size = model.predict_proba(new)[:, 1], new["size"].to_numpy()
    for rows in (size > 0.5, size < -0.5):
        assert estimated[rows].mean() == pytest.approx(chance[rows].mean(), rel=0.3)


def test_class_costs_act_once_whichever_way_they_come():
    (X, y, _), (new, _, chance) = claims(8_000, 0), claims(20_000, 1)
    weighted = LogisticRegression(class_weight={True: 19, False: 1})
    for model in (
        models.CutoffClassifier(weighted, Costs(miss=19)),
        models.LeastRiskClassifier(weighted, [[0, 1], [19, 0]]),
        models.CostWeightedClassifier(costs=Costs(miss=19)),
    ):
        assert (model.fit(X, y).predict(new) == (chance > 0.05)).mean() > 0.95


def test_least_risk_among_three_classes():
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 6_000, p=[0.85, 0.1, 0.05])
    X, labels = rng.normal(size=(6_000, 2)) + 1.5 * np.eye(3)[codes, 1:], np.array(["a", "b", "c"])
    costs = np.array([[0, 1, 2], [8, 0, 3], [30, 10, 0]])
    truth = [0.85, 0.1, 0.05] * np.exp(np.c_[np.zeros(6_000), 1.5 * X - 1.125])
    model = models.LeastRiskClassifier(cost_matrix=costs).fit(X, labels[codes])
    assert (model.predict(X) == labels[(truth @ costs).argmin(axis=1)]).mean() > 0.93


def test_the_cutoff_is_exact_where_a_grid_would_miss_it():
    y = np.arange(20_000) >= 19_980
    X = np.linspace(0, 1, 20_000)[:, None]
    scorer = FrozenEstimator(LogisticRegression().fit(X, y))
    assert (models.CutoffClassifier(scorer).fit(X, y).predict(X) == y).all()


def test_a_floor_holds_on_new_rows_and_the_rarer_word_is_the_event():
    X, y = gaussian_classes(30_000, 3, rate=0.05, seed=0)
    words = np.where(y, "fraud", "legit")
    model = models.CutoffClassifier(objective=Objective(min_recall=0.8)).fit(X[::2], words[::2])
    recall = (model.predict(X[1::2]) == "fraud")[y[1::2] == 1].mean()
    assert recall == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (models.CutoffClassifier(objective="roc_auc"), "same at every cutoff"),
        (models.WeightedClassifier(weights={"fraud": 2}), "names the class 'fraud'"),
        (models.PriorClassifier(priors=[1, 0]), "a number above 0 for each"),
        (models.LeastRiskClassifier(cost_matrix=[1, 2]), "a row for each true class"),
        (models.CostWeightedClassifier(costs=BY_ROW), "need a data frame"),
        (models.ExpectedCostClassifier(Costs(miss=2, review=5)), "nothing to learn"),
        (models.WeightedClassifier(calibration="isotonic"), "held-out"),
    ],
)
def test_bad_settings_are_explained(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*gaussian_classes(200, 2, rate=0.2, seed=0))
