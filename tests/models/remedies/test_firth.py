import numpy as np
import pytest

from baserate.errors import BaserateWarning
from baserate.models import FirthLogisticRegression


@pytest.fixture
def separated(reference_table):
    table = reference_table("firth_separated.csv")
    return table.select("x1", "x2"), table["y"].to_numpy()


def test_coefficients_limits_and_p_values_match_logistf(separated, reference):
    summary, expected = FirthLogisticRegression().fit(*separated).summary(), reference["firth"]
    assert summary["term"].to_list() == ["intercept", "x1", "x2"]
    names = {"coefficient": "coefficients", "low": "lower", "high": "upper", "p_value": "p"}
    for ours, theirs in names.items():
        assert summary[ours].to_list() == pytest.approx(expected[theirs], abs=1e-5)


def test_the_corrected_intercept_restores_the_rate(separated, reference):
    X, y = separated
    expected = reference["firth"]
    corrected = FirthLogisticRegression().fit(X, y)
    plain = FirthLogisticRegression(correct_intercept=False).fit(X, y)
    assert corrected.intercept_[0] == pytest.approx(expected["flic_intercept"], abs=1e-5)
    assert corrected.predict_proba(X)[:, 1].mean() == pytest.approx(expected["prevalence"])
    assert plain.predict_proba(X)[:, 1].mean() == pytest.approx(expected["mean_prediction"])


def test_one_binary_column_is_adding_half_to_each_cell(reference):
    model = FirthLogisticRegression(correct_intercept=False)
    model.fit([[0], [1], [1]], [0, 0, 1], sample_weight=[20, 7, 3])
    found = [*model.intercept_, *model.coef_[0]]
    assert found == pytest.approx(reference["firth"]["two_by_two"]["coefficients"], abs=1e-5)


def test_units_and_origins_do_not_matter(separated):
    X, y = separated
    moved = X.to_numpy() * [1e7, 1e-6] + [1.7e12, 0]
    plain, other = (FirthLogisticRegression().fit(x, y) for x in (X, moved))
    assert other.coef_[0] * [1e7, 1e-6] == pytest.approx(plain.coef_[0], abs=1e-4)
    assert other.summary()["high"][1] * 1e7 == pytest.approx(plain.summary()["high"][1], abs=1e-3)


def test_dependent_columns_are_named_and_left_out(separated):
    X, y = separated
    wider = X.with_columns(total=X["x1"] + X["x2"], one=0.1)
    with pytest.warns(BaserateWarning, match="total, one"):
        model = FirthLogisticRegression().fit(wider, y)
    expected = np.r_[FirthLogisticRegression().fit(X, y).coef_[0], 0, 0]
    assert model.coef_[0] == pytest.approx(expected)
