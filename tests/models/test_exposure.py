import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import baserate as br
from baserate.errors import InputError
from baserate.models import restore
from baserate.models.candidates import build_candidate


def policies(rows=6_000, seed=0):
    """The risky drivers stay for the least time, which hides their risk from a plain model."""
    rng = np.random.default_rng(seed)
    young = rng.random(rows) < 0.3
    years = np.where(young, rng.uniform(0.25, 0.5, rows), rng.uniform(0.5, 1, rows))
    rates = np.where(young, 0.8, 0.2)
    return pl.DataFrame({"young": young, "years": years}), rng.exponential(1 / rates), rates


def fit(X, y, learner=None, **arguments):
    model = build_candidate(learner, jobs=1, exposure="years")
    return model.fit_probabilities(X, y, **arguments)


@pytest.fixture(scope="module")
def predictor():
    X, waited, _ = policies(2_000)
    return fit(X, waited < X["years"].to_numpy(), "logistic").predictor_


@pytest.mark.parametrize("learner", ["default", "logistic", "boosting", "tree"])
def test_probabilities_follow_the_exposure_far_beyond_the_training_range(learner):
    X, waited, _ = policies()
    model = fit(X, waited < X["years"].to_numpy(), learner).predictor_
    new = pl.DataFrame({"young": [True, False] * 4, "years": np.repeat([0, 0.025, 1, 4], 2)})
    truth = -np.expm1(-np.array([0.8, 0.2] * 4) * new["years"].to_numpy())
    assert_allclose(model.probabilities(new), truth, rtol=0.1)
    assert_allclose(model.rates(new), [0.8, 0.2] * 4, rtol=0.1)
    assert abs(model.exposure.power - 1) < 2.5 * model.exposure.power_error


def test_training_holds_nothing_for_each_pair_of_rows(predictor):
    X, waited, _ = policies()
    tracemalloc.start()
    fit(X, waited < X["years"].to_numpy(), "logistic")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2


def test_the_unit_of_exposure_changes_only_the_rate(predictor):
    X, waited, _ = policies(2_000)
    days = X.with_columns(pl.col("years") * 365)
    other = fit(days, waited < X["years"].to_numpy(), "logistic").predictor_
    assert_allclose(other.probabilities(days), predictor.probabilities(X), rtol=1e-4)
    assert_allclose(other.rates(days) * 365, predictor.rates(X), rtol=1e-4)


def test_a_constant_exposure_alone_still_scales():
    y = np.arange(400) % 10 == 0
    model = fit(pl.DataFrame({"years": np.ones(400)}), y)
    chances = model.predict_proba(pl.DataFrame({"years": [1, 2]}))[:, 1]
    assert_allclose(chances, [0.1, 0.19], rtol=0.01)


def test_where_an_event_ends_the_exposure_the_model_is_the_plain_one():
    X, waited, _ = policies(2_000)
    y = waited < X["years"].to_numpy()
    X = X.with_columns(years=np.minimum(X["years"].to_numpy(), waited))
    model, plain = fit(X, y, "logistic"), build_candidate("logistic", jobs=1).fit(X, y)
    assert not model.predictor_.exposure.offset
    assert model.predictor_.exposure.power < 0
    assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=1e-4)
    longest = X["years"].max()
    beyond = pl.DataFrame({"young": False, "years": [0.0, longest, 3 * longest]})
    none, once, thrice = model.predictor_.probabilities(beyond)
    assert (none, thrice) == pytest.approx((0, 1 - (1 - once) ** 3), rel=1e-4)


def test_rows_without_exposure_teach_nothing_and_get_no_risk(predictor):
    X, waited, _ = policies(2_000)
    y = np.r_[waited < X["years"].to_numpy(), np.zeros(500, bool)]
    model = fit(pl.concat([X, X[:500].with_columns(years=0.0)]), y, "logistic")
    assert_array_equal(model.predictor_.probabilities(X), predictor.probabilities(X))
    assert not model.out_of_fold_[2_000:].any()


def test_a_stored_model_keeps_its_exposure(predictor):
    X, state = policies(50)[0], predictor.state()
    assert_array_equal(restore(state).probabilities(X), predictor.probabilities(X))
    state["exposure"]["position"] = 2
    with pytest.raises(InputError, match="damaged"):
        restore(state)


@pytest.mark.parametrize("years", [None, -1.0, np.inf])
def test_an_exposure_that_is_no_size_is_refused(predictor, years):
    with pytest.raises(InputError, match="'years' must be a number from 0 up"):
        predictor.probabilities(pl.DataFrame({"young": [True] * 2, "years": [1.0, years]}))


@pytest.mark.parametrize(
    ("name", "y", "message"),
    [
        ("months", [0, 1, 0, 1], "must name a column"),
        ("years", [1, 0, 0, 1], "is 0 for an event"),
        ("years", [0, 1, 2, 0], "pass y > 0 to model at least one"),
    ],
)
def test_bad_input_names_the_way_out(name, y, message):
    with pytest.raises(InputError, match=message):
        br.RareEventClassifier(exposure=name).fit(pl.DataFrame({"years": [0, 1, 2, 3]}), y)


def test_fit_reports_on_the_exposure_and_score_adds_the_rate():
    X, waited, _ = policies(2_000)
    table = X.with_columns(claim=waited < X["years"].to_numpy())
    model = br.fit(table, "claim", exposure="years", by="young", learner="logistic", jobs=1)
    found = model.report.to_dict()["exposure"]
    assert found["alone"]["value"] == pytest.approx(roc_auc_score(table["claim"], X["years"]))
    for name, groups in (("years", 5), ("young", 2)):
        totals = pl.DataFrame(found["by"][name]).select("rows", "actual", "exposure")
        assert len(totals) == groups
        assert totals.sum().row(0) == pytest.approx((2_000, table["claim"].sum(), X["years"].sum()))
    quotes = pl.DataFrame({"young": True, "years": [0.0, 0.1, 3.0, 1e4]})
    for queue in (model.apply(quotes), model.apply(quotes.lazy()).collect()):
        assert_allclose(queue["rate"], queue["rate"][1], rtol=1e-6)
        assert_allclose(queue["probability"], -np.expm1(-queue["rate"] * queue["years"]), rtol=1e-6)
