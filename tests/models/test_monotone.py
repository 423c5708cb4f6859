import numpy as np
import polars as pl
import pytest

import baserate as br
from baserate.errors import InputError
from baserate.models.candidates import build_candidate

RNG = np.random.default_rng(0)
DEBT, INCOME = RNG.normal(size=(2, 1_500))
RISK = 1.2 * DEBT + 1.5 * np.sin(3 * DEBT) - INCOME + np.sin(4 * INCOME) - 3
Y = RNG.random(1_500) < 1 / (1 + np.exp(-RISK))
X = pl.DataFrame(
    {
        "shop": RNG.choice(list("abcdefghij"), 1_500),
        "debt": np.where(RNG.random(1_500) < 0.05, np.nan, DEBT),
        "income": INCOME,
    }
)


def steps(probabilities, name):
    """How some rows' probabilities change as one column climbs."""
    grid = pl.DataFrame({name: np.r_[-np.inf, np.linspace(-4, 4, 200), np.inf]})
    rows = X.drop(name).head(30).join(grid, how="cross", maintain_order="left_right")
    return np.diff(probabilities(rows).reshape(30, -1))


@pytest.mark.parametrize("recipe", ["default", "boosting", "logistic", "logistic focal"])
def test_probabilities_obey_the_directions_exactly_and_still_learn(recipe):
    learner, *remedies = recipe.split()
    model = build_candidate(learner, remedies, jobs=1, increasing=["debt"], decreasing=["income"])
    predictor = model.fit_probabilities(X, Y).predictor_
    debt, income = (steps(predictor.probabilities, name) for name in ("debt", "income"))
    assert debt.min() >= 0 >= income.max()
    assert debt.sum(axis=1).mean() > 0.2 and income.sum(axis=1).mean() < -0.2


@pytest.mark.parametrize("learner", [None, "logistic"])
def test_a_direction_holds_against_the_data(learner):
    model = build_candidate(learner, jobs=1, decreasing=["debt"]).fit_probabilities(X, Y)
    assert steps(model.predictor_.probabilities, "debt").max() <= 0


def test_fit_takes_the_directions_as_options():
    model = br.fit(X.with_columns(y=Y), "y", learner="logistic", increasing="INCOME", jobs=1)
    assert steps(model.probabilities, "income").min() >= 0


def test_history_leaves_a_monotone_column_alone():
    table = X.with_columns(y=Y, time=np.arange(len(Y)), card=np.arange(len(Y)) % 90)
    options = {"time": "time", "history": "card", "learner": "logistic", "jobs": 1}
    model = br.fit(table, "y", **options, increasing="debt")
    assert {name for name in model.features if "debt" in name} == {"debt"}
    assert any(name.startswith("card_income") for name in model.features)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"increasing": ["shop"]}, "holds no numbers"),
        ({"increasing": ["age"]}, "no such column"),
        ({"increasing": ["debt"], "decreasing": ["debt"]}, "both directions"),
        ({"increasing": ["debt"], "learner": "forest"}, "forest cannot keep"),
    ],
)
def test_a_direction_that_cannot_hold_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        build_candidate(**arguments).fit(X, Y)
