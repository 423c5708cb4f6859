"""The smaller parts of `baserate.imblearn`, beside the installed peer."""

import pickle
import warnings

import imblearn
import numpy as np
import pandas as pd
import pytest
from imblearn.metrics.pairwise import ValueDifferenceMetric as PeerMetric
from scipy import sparse
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

import baserate.imblearn as ours
from baserate.errors import InputError
from baserate.imblearn.metrics.pairwise import ValueDifferenceMetric
from baserate.imblearn.under_sampling.base import BaseUnderSampler


@pytest.mark.parametrize("settings", [{}, {"k": 2, "r": 1}, {"n_categories": [5, 4, 6]}])
def test_the_value_difference_metric(settings):
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(80, 3)), rng.choice(["a", "b", "c"], 80)
    mine, theirs = (kind(**settings).fit(X, y) for kind in (ValueDifferenceMetric, PeerMetric))
    np.testing.assert_allclose(mine.proba_per_class_[0], theirs.proba_per_class_[0])
    np.testing.assert_allclose(mine.pairwise(X[:9], X), theirs.pairwise(X[:9], X), atol=1e-12)
    with pytest.raises(InputError, match="holds the category 9"):
        mine.pairwise([[9, 0, 0]])


@pytest.mark.parametrize("event", [None, 0])
def test_folds_of_equal_hardness(blobs, event):
    mine, theirs = (
        list(home.model_selection.InstanceHardnessCV(GaussianNB(), pos_label=event).split(*blobs))
        for home in (ours, imblearn)
    )
    np.testing.assert_equal(mine, theirs)


@pytest.mark.parametrize("labels", [[0, 1], [2, 1], [-1, 1]])
@pytest.mark.parametrize("name", ours.metrics.__all__)
def test_metrics_take_1_as_the_event_even_where_it_is_common(name, labels):
    rng = np.random.default_rng(0)
    true, predicted = rng.choice(labels, (2, 200), p=[0.2, 0.8])

    def value(metrics):
        metric = pickle.loads(pickle.dumps(getattr(metrics, name)))
        if name.startswith("make"):
            return metric()(metrics.sensitivity_score)(true, predicted)
        if name.startswith("classification"):
            found = metric(true, predicted, output_dict=True)
            return [*found["1"].values(), found["avg_rec"], found["avg_iba"]]
        return metric(true, predicted)

    np.testing.assert_allclose(value(ours.metrics), value(imblearn.metrics))


def test_warn_for_chooses_the_warnings():
    rates = ours.metrics.sensitivity_specificity_support
    with warnings.catch_warnings(action="error"):
        assert np.isnan(rates([0, 0], [0, 1], average="binary", warn_for=["specificity"])[0])
    with pytest.warns(UserWarning, match="sensitivity"):
        rates([0, 0], [0, 1], average="binary")


def test_make_imbalance(blobs, capsys):
    def share(y, of):
        return {1: int(of * (y == 1).sum())}

    _, y = ours.datasets.make_imbalance(*blobs, sampling_strategy=share, of=0.25, verbose=True)
    assert np.bincount(y).tolist() == [100, 5] and "1: 5" in capsys.readouterr().out
    with pytest.raises(InputError, match="must be a dict"):
        ours.datasets.make_imbalance(*blobs)


def test_a_pass_of_batches_holds_each_resampled_row_once(blobs):
    X, y = sparse.csr_array(np.arange(120.0)[:, None]), np.eye(2)[blobs[1]]
    batches, steps = ours.keras.balanced_batch_generator(
        X, y, sample_weight=np.arange(120), batch_size=10, random_state=0
    )
    for _ in range(2):
        rows, labels, weights = map(
            np.concatenate, zip(*(next(batches) for _ in range(steps)), strict=True)
        )
        assert labels.sum(axis=0).tolist() == [20, 20] and len(set(weights)) == 40
        assert (rows[:, 0] == weights).all() and (labels == y[weights]).all()


@pytest.mark.parametrize(
    ("strategy", "kind"),
    [("auto", "over-sampling"), (0.5, "under-sampling"), ({1: 30}, "over-sampling"), (3, "bypass")],
)
def test_check_sampling_strategy(blobs, strategy, kind):
    given = strategy, blobs[1], kind
    assert ours.utils.check_sampling_strategy(*given) == imblearn.utils.check_sampling_strategy(
        *given
    )


class FirstRows(BaseUnderSampler):
    def _fit_resample(self, X, y):
        sizes = [self.sampling_strategy_.get(label) for label in (0, 1)]
        rows = np.concatenate([np.flatnonzero(y == k)[:size] for k, size in enumerate(sizes)])
        return X[rows], y[rows]


def test_a_sampler_of_ones_own(blobs):
    X, y = pd.DataFrame(blobs[0], columns=["a", "b"]), pd.Series(blobs[1], name="event")
    sampler = clone(FirstRows(sampling_strategy=0.5))
    X_new, y_new = sampler.fit_resample(X, y)
    assert y_new.value_counts().to_dict() == {0: 40, 1: 20} and y_new.name == "event"
    assert list(X_new) == sampler.get_feature_names_out().tolist() == ["a", "b"]
    assert sampler.fit_resample(blobs[0], np.eye(2)[y])[1].sum(axis=0).tolist() == [40, 20]
    model = ours.pipeline.make_pipeline(sampler, GaussianNB()).fit(X, y)
    assert model[-1].class_count_.tolist() == [40, 20]
