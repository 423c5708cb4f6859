import numpy as np
import polars as pl
import pytest

from baserate import compare
from baserate.datasets import card_transactions
from baserate.decisions import Costs
from baserate.errors import InputError
from baserate.metrics import roc_auc
from baserate.models import RareEventClassifier, restore
from baserate.models.candidates import Recipe, build_candidate
from baserate.models.candidates.catalogue import USUAL
from baserate.models.candidates.training import for_recipes, resample
from baserate.models.training_data import TrainingData

COSTS = Costs(miss="amount", review=5)
RECIPES = [
    *(
        Recipe("logistic", names)
        for names in [(), *USUAL]
        if not Recipe("logistic", names).mismatch()
    ),
    *(Recipe("tree", (name,)) for name in ("balanced-forest", "easy-ensemble", "rusboost")),
    Recipe("tree"),
    Recipe("tree", ("self-paced",)),
    Recipe("forest", ("smote",)),
    Recipe("boosting", ("expected-cost",)),
    Recipe("boosting", ("focal", "balanced-bagging")),
]


@pytest.fixture(scope="module")
def cards():
    table = card_transactions(1_500, rate=0.06, fully_labelled=True).table
    X = table.select("ts", "amount", "channel", "distance_km", "device_age_days", "attempts")
    return X, table["fraud"].to_numpy(), table["customer"]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.name)
def test_a_restored_predictor_gives_the_same_probabilities(recipe, cards):
    X, y, customer = cards
    model = build_candidate(recipe.learner, recipe.remedies, COSTS, jobs=1)
    model.fit(X, y, groups=customer)
    restored = restore(model.predictor_.state())
    assert (restored.probabilities(X) == model.predict_proba(X)[:, 1]).all()
    assert model.out_of_fold_.mean() == pytest.approx(y.mean(), rel=0.02)
    assert roc_auc(y, model.out_of_fold_) > 0.7
    assert model.rule_.ranks_by_saving


def test_a_missing_learner_is_the_strongest_that_suits():
    assert isinstance(build_candidate(), RareEventClassifier)
    suited = {name: Recipe.of(None, name).learner for name in ("SMOTE", "firth", "rusboost")}
    assert suited == {"SMOTE": "boosting", "firth": "logistic", "rusboost": "tree"}


@pytest.mark.parametrize(
    ("learner", "remedies", "message"),
    [
        ("logistc", [], "Did you mean 'logistic'"),
        ("tree", ["smoat"], "Did you mean 'smote'"),
        ("tree", ["firth"], "needs --learner logistic"),
        ("logistic", ["cost-weights"], "needs costs"),
        ("logistic", ["cost-weights", "expected-cost"], "Keep one"),
    ],
)
def test_names_that_cannot_work_are_refused_at_once(learner, remedies, message):
    with pytest.raises(InputError, match=message):
        build_candidate(learner, remedies)


def test_over_then_under_sampling_meet_in_the_middle_and_keep_categories_real():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=1_700), np.eye(3)[rng.integers(3, size=1_700)] * 1.0]
    X[:, 0] *= 100
    rows = for_recipes(TrainingData(X.astype(np.float32), np.arange(1_700) < 100))
    drawn = resample(rows, ("smote", "random-under"), seed=0, marks=3)
    assert drawn.totals.tolist() == [400, 400]
    assert (np.sort(drawn.X[:, 1:]) == [0, 0, 1]).all()


def bursts_on_their_own_devices(bursts):
    """Each positive customer has 8 rows on one device. Other devices are shared, or seen once."""
    customer = np.r_[np.repeat(np.arange(bursts), 8), np.arange(bursts, 600)]
    device = np.where(customer >= 300, "shared", np.char.add("d", customer.astype(str)))
    table = pl.DataFrame({"device": device, "x": np.sin(np.arange(len(device)) * 1.7)})
    return table, customer < bursts, customer


@pytest.mark.parametrize(("learner", "bursts"), [("logistic", 20), ("tree", 20), ("default", 4)])
def test_a_burst_is_no_likelier_than_the_devices_seen_once(learner, bursts):
    X, y, customer = bursts_on_their_own_devices(bursts)
    model = build_candidate(learner, jobs=1).fit_probabilities(X, y, groups=customer)
    own_device = customer < 300
    assert roc_auc(y[own_device], model.out_of_fold_[own_device]) < 0.7


def test_compare_does_not_reward_a_level_that_only_a_burst_repeats():
    X, y, customer = bursts_on_their_own_devices(20)
    table = X.with_columns(event=y, customer=customer)
    field = {"learner": ["logistic", "tree"], "remedy": "none", "repeats": 1}
    result = compare(table, "event", entity="customer", **field)
    assert result.table["average_precision"].max() < 0.55  # 160 of 440 own devices, at best
