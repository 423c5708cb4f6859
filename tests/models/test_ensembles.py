import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from baserate import models
from baserate.datasets import gaussian_classes
from baserate.errors import BaserateWarning, InputError
from baserate.metrics import roc_auc
from baserate.models.ensembles.schemes import boost
from baserate.models.ensembles.trainers import TreeShape, TreeTrainer
from baserate.models.wrapping import checked_data
from baserate.sampling import SMOTE

EVERY_KIND = [
    models.BalancedBaggingClassifier(random_state=0),
    models.BalancedRandomForestClassifier(20, random_state=0),
    models.EasyEnsembleClassifier(2, random_state=0),
    models.RUSBoostClassifier(n_estimators=20, random_state=0),
    models.SelfPacedEnsembleClassifier(n_estimators=10, random_state=0),
]


def whole_numbers(classes):
    """Few distinct values, so that binning loses nothing."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=800)
    return (8 * rng.normal(size=(800, 4)) + 3 * y[:, None]).round().astype(np.float32), y


@pytest.mark.parametrize("classes", [2, 3])
def test_our_tree_is_scikit_learns_tree(classes):
    X, y = whole_numbers(classes)
    weights, shape = np.random.default_rng(1).random(800) + 0.1, TreeShape(5, 2, 7)
    ours = TreeTrainer.on(checked_data(X, y, weights), shape).train(None, np.random.default_rng(0))
    theirs = DecisionTreeClassifier(**vars(shape)).fit(X, y, weights)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X))
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)


@pytest.mark.parametrize("classes", [2, 3])
def test_our_boosting_is_scikit_learns_adaboost(classes):
    X, y = whole_numbers(classes)
    trainer = TreeTrainer.on(checked_data(X, y), TreeShape(max_depth=1))
    ours = boost(trainer, None, 15, 1.0, np.random.default_rng(0))
    says = AdaBoostClassifier(n_estimators=15).fit(X, y).estimator_weights_
    assert ours.weights == pytest.approx(says / says.sum())


def test_a_stumps_mistakes_are_those_of_its_predictions():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 3)).astype(np.float32), rng.integers(3, size=900)
    X[(y == 1) & (X[:, 1] > 1), 0] = np.nan
    trainer = TreeTrainer.on(checked_data(X, y), TreeShape(max_depth=1))
    for _ in range(30):
        stump = trainer.train(np.sort(rng.choice(900, 60)), rng, hard=True)
        assert (trainer.mistakes(stump) == (stump.predict_proba(X).argmax(axis=1) != y)).all()


def test_the_out_of_bag_score_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3_000, 5)), rng.random(3_000) < 0.05
    forest = models.BalancedRandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    assert forest.oob_score_ == pytest.approx(0.5, abs=0.06)
    assert roc_auc(y, forest.oob_decision_function_[:, 1]) == pytest.approx(0.5, abs=0.07)
    assert forest.predict_proba(X)[:, 1].max() < 0.15


def test_rusboost_goes_on_for_all_its_rounds():
    for seed in range(3):
        X, y = gaussian_classes(1_000, 5, rate=0.05, auc=0.8, seed=seed)
        model = models.RUSBoostClassifier(calibration=None, random_state=seed).fit(X, y)
        assert len(model.estimators_) == 50


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [({}, [20, 20]), ({"sampling_strategy": 0.25}, [80, 20]), ({"max_samples": 0.5}, [10, 10])],
)
def test_each_member_gets_a_balanced_draw(settings, sizes):
    X, y = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) < 20
    model = models.BalancedBaggingClassifier(**settings).fit(X, y)
    assert all(np.bincount(y[rows]).tolist() == sizes for rows in model.estimators_samples_)


def test_a_count_in_max_samples_is_the_rows_of_each_tree():
    X, y = np.random.default_rng(0).normal(size=(5_000, 2)), np.arange(5_000) < 100
    forest = models.BalancedRandomForestClassifier(10, max_samples=60, bootstrap=True).fit(X, y)
    assert all(np.bincount(y[rows]).tolist() == [30, 30] for rows in forest.estimators_samples_)


@pytest.mark.parametrize(
    ("own", "outer", "sizes"),
    [("auto", 0.5, [280, 140]), ("auto", {True: 70}, [280, 70]), (0.25, "auto", [280, 70])],
)
def test_the_sampling_strategy_reaches_the_sampler(own, outer, sizes):
    X, y = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) < 20
    settings = {"sampler": SMOTE(sampling_strategy=own), "sampling_strategy": outer}
    model = models.BalancedBaggingClassifier(GaussianNB(), 2, **settings).fit(X, y)
    assert all(member.estimator_.class_count_.tolist() == sizes for member in model.estimators_)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (models.BalancedBaggingClassifier(20), "estimator"),
        (models.RUSBoostClassifier(DecisionTreeClassifier), "estimator"),
        (models.BalancedBaggingClassifier(LinearRegression()), "estimator"),
        (models.RUSBoostClassifier(learning_rate="fast"), "learning_rate"),
        (models.ResampledClassifier(SMOTE), "sampler"),
        (models.ResampledClassifier("smote"), "sampler"),
        (models.ResampledClassifier(SMOTE(), LogisticRegression), "estimator"),
    ],
)
def test_a_mistaken_parameter_is_named(model, named):
    with pytest.raises(InputError, match=f"{named} must"):
        model.fit(*gaussian_classes(200, 2, rate=0.2, seed=0))


@pytest.mark.parametrize("model", EVERY_KIND, ids=lambda model: type(model).__name__)
def test_three_classes_blanks_and_any_number_of_threads(model):
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 3_000, p=[0.88, 0.08, 0.04])
    X, y = rng.normal(size=(3_000, 3)), np.array(["a", "b", "c"])[codes]
    X[:, 0] += 3 * (codes == 1)
    X[codes == 2, 1] = np.nan
    one, two = (clone(model).set_params(n_jobs=n).fit(X[::2], y[::2]) for n in (1, 2))
    assert balanced_accuracy_score(y[1::2], one.predict(X[1::2])) > 0.85
    assert one.predict_proba(X).mean(axis=0) == pytest.approx([0.88, 0.08, 0.04], abs=0.02)
    assert np.exp(one.predict_log_proba(X[:9])) == pytest.approx(one.predict_proba(X[:9]))
    assert (one.predict_proba(X) == two.predict_proba(X)).all()
    assert one.feature_importances_.argmin() == 2


@pytest.mark.parametrize(
    ("model", "container"),
    [
        (models.BalancedBaggingClassifier(LogisticRegression(), max_features=0.7), np.asarray),
        (models.BalancedBaggingClassifier(max_features=3, bootstrap_features=True), np.asarray),
        (models.BalancedBaggingClassifier(RidgeClassifier()), np.asarray),
        (models.BalancedBaggingClassifier(LogisticRegression(), sampler=SMOTE()), np.asarray),
        (models.BalancedRandomForestClassifier(20, criterion="entropy"), np.asarray),
        (models.BalancedRandomForestClassifier(20, class_weight="balanced"), sparse.csr_array),
        (models.RUSBoostClassifier(LogisticRegression(), n_estimators=3), np.asarray),
    ],
)
def test_other_members_and_inputs(model, container):
    X, y = gaussian_classes(4_000, 4, rate=0.06, auc=0.95, seed=0)
    model.set_params(random_state=0).fit(container(X[::2]), y[::2])
    assert balanced_accuracy_score(y[1::2], model.predict(container(X[1::2]))) > 0.75
    assert model.predict_proba(X[1::2])[:, 1].mean() == pytest.approx(y[::2].mean(), rel=0.3)


def test_bursts_do_not_flatter_the_calibration():
    rng = np.random.default_rng(0)
    entity = np.repeat(np.arange(400), 8)
    X, y = rng.normal(size=(400, 5))[entity], (rng.random(400) < 0.1)[entity]
    forest = models.BalancedRandomForestClassifier(30, random_state=0).fit(X, y, groups=entity)
    assert forest.predict_proba(rng.normal(size=(2_000, 5)))[:, 1].mean() == pytest.approx(
        y.mean(), rel=0.3
    )


def test_out_of_bag_is_refused_where_no_rare_row_is_left_out():
    model = models.BalancedRandomForestClassifier(replacement=False, oob_score=True)
    with pytest.raises(InputError, match="bootstrap=True"):
        model.fit(*gaussian_classes(200, 2, rate=0.2, seed=0))


def test_a_unanimous_vote_on_one_positive_is_no_certainty():
    X, y = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) < 1
    with pytest.warns(BaserateWarning, match="class shares alone"):
        model = models.EasyEnsembleClassifier(1, random_state=0).fit(X, y)
    assert model.trained_proba(X)[:, 1].max() == 1
    assert model.predict_proba(X)[:, 1].max() == pytest.approx(3 / 302)  # three times the odds


@pytest.mark.parametrize(("members", "fits"), [(10, 4), (70, 1)])
def test_only_many_out_of_bag_voters_stand_in_for_folds(members, fits):
    class Counted(GaussianNB):
        calls = 0

        def fit(self, X, y):
            Counted.calls += 1
            return super().fit(X, y)

    X, y = gaussian_classes(500, 2, rate=0.2, seed=0)
    models.BalancedBaggingClassifier(Counted(), members).fit(X, y)
    assert Counted.calls == members * fits


@pytest.mark.parametrize("model", EVERY_KIND, ids=lambda model: type(model).__name__)
def test_shifting_or_scaling_a_column_changes_nothing(model):
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(600, 2)).astype(float)
    y = rng.random(600) < np.where(X[:, 0] % 3 == 1, 0.5, 0.02)
    model = clone(model).set_params(n_estimators=2, calibration=None)
    plain = model.fit(X, y).predict_proba(X)
    for moved in (X + 20_180_129, X * 1e-49, X * 1e200):
        assert model.fit(moved, y).predict_proba(moved) == pytest.approx(plain)


@pytest.mark.parametrize("inner", [None, GaussianNB()])
def test_columns_are_checked_at_scoring(inner):
    X, y = gaussian_classes(200, 4, rate=0.2, seed=0)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = models.BalancedBaggingClassifier(inner, 2, max_features=2, calibration=None)
    with pytest.raises(ValueError, match="same order"):
        model.fit(frame, y).predict(frame[list("badc")])
    with pytest.raises(ValueError, match="expecting 4 features"):
        model.fit(X, y).predict_proba(np.c_[X, X])


def test_the_configuration_reaches_the_threads():
    X, y = gaussian_classes(300, 2, rate=0.2, seed=0)
    by_name = make_column_transformer(("passthrough", ["x1"]))
    member = make_pipeline(StandardScaler(), by_name, GaussianNB())
    with config_context(transform_output="pandas"):
        for model in (
            models.BalancedBaggingClassifier(member, 2, random_state=0),
            models.ResampledClassifier(estimator=member),
        ):
            one, two = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 2))
            assert two.calibration_ is not None
            assert (one.predict_proba(X) == two.predict_proba(X)).all()


@pytest.mark.parametrize("model", EVERY_KIND[:3], ids=lambda model: type(model).__name__)
def test_a_warm_start_gives_what_one_fit_gives(model):
    X, y = gaussian_classes(400, 3, rate=0.1, seed=0)
    grown = clone(model).set_params(n_estimators=1, warm_start=True).fit(X, y)
    first = grown.estimators_[0]
    grown.set_params(n_estimators=2).fit(X, y)
    at_once = clone(model).set_params(n_estimators=2).fit(X, y)
    assert grown.estimators_[0] is first
    assert (grown.predict_proba(X) == at_once.predict_proba(X)).all()
    with pytest.raises(InputError, match="must be 2 or more"):
        grown.set_params(n_estimators=1).fit(X, y)


def test_out_of_bag_is_refused_after_a_warm_start_on_other_rows():
    X, y = gaussian_classes(400, 3, rate=0.1, seed=0)
    forest = models.BalancedRandomForestClassifier(70, warm_start=True, oob_score=True).fit(X, y)
    with pytest.raises(InputError, match="same rows"):
        forest.set_params(n_estimators=71).fit(X[:300], y[:300])
    assert len(forest.set_params(oob_score=False).fit(X[:300], y[:300]).estimators_) == 71
