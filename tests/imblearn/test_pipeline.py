import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn import pipeline as peer
from sklearn import config_context
from sklearn import pipeline as stock_pipeline
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from baserate.errors import InputError
from baserate.imblearn import FunctionSampler
from baserate.imblearn.over_sampling import SMOTE, RandomOverSampler
from baserate.imblearn.pipeline import Pipeline, make_pipeline
from baserate.imblearn.under_sampling import RandomUnderSampler, TomekLinks


def steps():
    return [TomekLinks(), StandardScaler(), SMOTE(random_state=0), "passthrough", PCA(2)]


@pytest.mark.parametrize(
    ("last", "methods"),
    [
        ([LogisticRegression()], "predict predict_proba predict_log_proba decision_function"),
        ([LogisticRegression()], "score"),
        ([], "transform fit_transform score_samples"),
        ([KMeans(2, n_init=1, random_state=0)], "fit_predict"),
        ([RandomUnderSampler(random_state=0)], "fit_resample"),
    ],
)
def test_each_method_gives_what_imbalanced_learns_gives(blobs, last, methods):
    ours, theirs = (make(*steps(), *last) for make in (make_pipeline, peer.make_pipeline))
    ours, theirs = pickle.loads(pickle.dumps(clone(ours).fit(*blobs))), theirs.fit(*blobs)
    for method in methods.split():
        given = blobs if method.startswith("fit") or method == "score" else blobs[:1]
        np.testing.assert_equal(getattr(ours, method)(*given), getattr(theirs, method)(*given))
    for method in ("predict", "predict_proba", "fit_predict", "fit_resample", "score_samples"):
        assert hasattr(ours, method) == hasattr(theirs, method)


def test_it_keeps_scikit_learns_contract():
    model = make_pipeline(StandardScaler(), FunctionSampler(validate=False), LogisticRegression())
    stock = clone(model).set_params(functionsampler="passthrough")

    def failed(pipeline):
        results = check_estimator(pipeline, on_fail=None, legacy=False)
        return {result["check_name"] for result in results if result["status"] == "failed"}

    assert failed(model) == failed(stock_pipeline.Pipeline(stock.steps))
    with pytest.raises(NotFittedError):
        make_pipeline(StandardScaler(), SMOTE())[:].transform([[1]])


def test_frames_names_and_slices(blobs):
    X, y = pd.DataFrame(blobs[0], columns=["a", "b"]), pd.Series(blobs[1])
    model = make_pipeline(SMOTE(), StandardScaler(), TomekLinks(), LogisticRegression())
    model.set_output(transform="pandas").fit(X, y)
    assert model[:-1].get_feature_names_out().tolist() == model.feature_names_in_.tolist()
    scaled = model[:-1].transform(X)
    assert scaled.shape == X.shape and model[-1].feature_names_in_.tolist() == ["a", "b"]
    np.testing.assert_allclose(model[:-1].inverse_transform(scaled), X)
    assert "SMOTE" in model._repr_html_()


def test_a_search_tunes_and_swaps_samplers(blobs):
    model = Pipeline([("sampler", SMOTE(random_state=0)), ("model", LogisticRegression())])
    grid = [{"sampler__sampling_strategy": [0.3, 1.0]}, {"sampler": ["passthrough", None]}]
    search = GridSearchCV(model, grid, scoring="recall", cv=2, error_score="raise").fit(*blobs)
    assert search.best_params_ == {"sampler__sampling_strategy": 1.0}


class Witness(DummyClassifier):
    """Column 0 is twice the weight."""

    def fit(self, X, y, sample_weight=None, X_val=None):
        assert (2 * sample_weight == X[:, 0]).all()
        self.X_val_ = X_val
        return super().fit(X, y)


def witnessed(last, **settings):
    double = FunctionTransformer(lambda X: 2 * X)
    samplers = RandomOverSampler(sampling_strategy=0.5), double, RandomUnderSampler()
    return make_pipeline(*samplers, last, **settings), np.arange(60.0)[:, None], np.arange(60) < 10


def test_fit_parameters_follow_their_rows_and_validation_rows_do_not():
    model, X, y = witnessed(Witness())
    assert model.fit(X, y, witness__sample_weight=X[:, 0], witness__X_val=X)[-1].X_val_ is X
    with pytest.raises(InputError, match="as in witness__sample_weight"):
        model.fit(X, y, sample_weight=X[:, 0])


def test_metadata_routing_with_an_alias_groups_and_transformed_input():
    with config_context(enable_metadata_routing=True):
        last = Witness().set_fit_request(sample_weight="w", X_val=True)
        model, X, y = witnessed(last, transform_input=["X_val"])
        params = {"w": X[:, 0], "X_val": X[:3], "groups": np.arange(60) % 5}
        found = cross_validate(model, X, y, cv=GroupKFold(2), params=params, return_estimator=True)
        assert found["estimator"][0][-1].X_val_.tolist() == [[0], [2], [4]]
        with pytest.raises(UnsetMetadataPassedError):
            witnessed(Witness())[0].fit(X, y, sample_weight=X[:, 0])


CALLS = []


def counted(X, y=None):
    CALLS.append(y is not None)
    return X if y is None else (X[1:], y[1:])


def test_transformers_and_samplers_are_cached(blobs, tmp_path, capsys):
    parts = FunctionTransformer(counted), FunctionSampler(func=counted), DummyClassifier()
    model = make_pipeline(*parts, memory=str(tmp_path), verbose=True)
    CALLS.clear()
    first, second = (clone(model).fit(*blobs) for _ in range(2))
    assert sorted(CALLS) == [False, True] and second[1].n_features_in_ == 2
    assert (first[-1].class_prior_ == second[-1].class_prior_).all()
    assert "functionsampler (step 2 of 3)" in capsys.readouterr().out


def test_a_nested_pipeline_that_resamples_is_refused(blobs):
    with pytest.raises(TypeError, match="separate steps"):
        make_pipeline(make_pipeline(SMOTE(), PCA()), DummyClassifier()).fit(*blobs)
