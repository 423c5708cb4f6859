from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from baserate.errors import InputError
from baserate.features.folds import partition
from baserate.models import EntitySplit, ForwardSplit, PositiveSplit, choose_splitter

START = np.datetime64("2024-01-01T00:00")


def bursty(seed=0, rows=6_000):
    """Labels, entities and times. Each of 150 entities has 8 positives within two days."""
    rng = np.random.default_rng(seed)
    entity = np.r_[np.repeat(np.arange(150), 8), rng.integers(3_000, size=rows - 1_200)]
    y = np.arange(rows) < 1_200
    days = np.where(
        y, rng.random(3_000)[entity] * 98 + rng.random(rows) * 2, rng.random(rows) * 100
    )
    return y, entity, START + (days * 1_440).astype("timedelta64[m]")


@given(st.integers(2, 60), st.integers(2, 8))
def test_positive_split_tests_each_row_once_and_shares_the_positives(positives, splits):
    y = np.arange(200) < positives
    splitter = PositiveSplit(splits)
    folds = splitter.folds(y)
    counts = [y[fold.test].sum() for fold in folds]
    assert len(folds) == splitter.get_n_splits(None, y) == max(2, min(splits, positives // 2))
    assert max(counts) - min(counts) <= 1
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(200))
    assert all(sorted([*fold.train, *fold.test]) == list(range(200)) for fold in folds)


def test_repeats_differ_and_a_seed_fixes_them():
    y = ["fraud"] * 10 + ["legit"] * 50
    first, again = (PositiveSplit(2, n_repeats=2).folds(y) for _ in range(2))
    assert not np.array_equal(first[0].test, first[2].test)
    assert all(np.array_equal(a.test, b.test) for a, b in zip(first, again, strict=True))


def test_entity_split_keeps_entities_whole_and_folds_even():
    y, entity, _ = bursty()
    for fold in EntitySplit(5).folds(y, entity.astype(str)):
        assert not set(entity[fold.train]) & set(entity[fold.test])
        assert y[fold.test].sum() == 240
        assert len(fold.test) == pytest.approx(1_200, abs=10)


def test_rows_without_an_entity_are_not_one_entity():
    y = np.arange(40) < 8
    assert [y[fold.test].sum() for fold in EntitySplit(4).folds(y, [None] * 40)] == [2] * 4


@given(st.lists(st.integers(0, 30), min_size=3, max_size=20, unique=True), st.integers(1, 6))
def test_forward_split_trains_on_the_past_and_tests_on_positives(event_days, splits):
    days = np.random.default_rng(0).permutation(np.r_[event_days, np.arange(93) // 3])
    y = np.zeros(len(days), bool)
    y[[np.argmax(days == day) for day in event_days]] = True
    folds = ForwardSplit(splits, times=days).folds(y)
    for fold in folds:
        assert days[fold.train].max() < fold.cut <= days[fold.test].min()
        assert y[fold.train].any()
        assert y[fold.test].any()
    assert sorted(np.concatenate([f.test for f in folds])) == list(
        *np.nonzero(days >= folds[0].cut)
    )


def test_no_burst_straddles_a_cut():
    y, entity, times = bursty()

    def straddling(folds):
        return sum(
            len(set(entity[f.train[y[f.train]]]) & set(entity[f.test[y[f.test]]])) for f in folds
        )

    folds = ForwardSplit(times=times).folds(y, entity)
    assert straddling(ForwardSplit(times=times).folds(y)) > 0
    assert (
        straddling(folds)
        == straddling(ForwardSplit(times=times, gap=timedelta()).folds(y, entity))
        == 0
    )
    assert timedelta(days=1) < folds[0].gap < timedelta(days=2)
    assert isinstance(folds[0].cut, datetime)
    assert all(times[fold.train].max() < fold.cut - fold.gap for fold in folds)


@pytest.mark.parametrize("splitter", [PositiveSplit(3), EntitySplit(3), ForwardSplit(times="day")])
def test_works_in_a_search(splitter):
    y, entity, times = bursty()
    X = pd.DataFrame({"x": y + np.sin(entity), "day": (times - START).astype(int) / 1e5})
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=splitter, scoring="roc_auc")
    assert search.fit(X, y, groups=entity).best_score_ > 0.7
    assert search.n_splits_ == 3


def test_time_decides_then_entity():
    kinds = [{}, {"groups": [1]}, {"groups": [1], "times": [1]}]
    assert [type(choose_splitter(**k)) for k in kinds] == [PositiveSplit, EntitySplit, ForwardSplit]


def test_partition_by_time_keeps_bursts_whole():
    y, entity, times = bursty()
    fold = partition(y, 5, groups=entity, times=times)
    assert len(set(zip(entity[y], fold[y], strict=True))) == 150
    assert np.corrcoef(fold, times.astype(int))[0, 1] > 0.95
    assert np.bincount(fold[y]) == pytest.approx([240] * 5, rel=0.4)


def test_partition_by_time_alone_cuts_between_bursts():
    burst = np.repeat(np.arange(31), 6)
    fold = partition(np.arange(186) % 6 > 0, 4, times=burst + np.arange(186) % 6 / 100)
    assert len(set(zip(burst, fold, strict=True))) == 31


def test_partition_goes_by_entity_when_positives_recur_throughout():
    rng = np.random.default_rng(0)
    entity = rng.integers(100, size=2_000)
    fold = partition(entity < 20, 5, groups=entity, times=rng.random(2_000))
    assert len(set(zip(entity, fold, strict=True))) == 100


@pytest.mark.parametrize(
    ("splitter", "groups", "message"),
    [
        (PositiveSplit(1), None, "n_splits must be 2 or more"),
        (EntitySplit(), None, "Pass groups="),
        (EntitySplit(), [0, 1, 0, 1, 0, 1], "one entity"),
        (ForwardSplit(times=[1, 2] * 3), None, "share one time"),
        (ForwardSplit(times=[1, 2, None, 4, 5, 6]), None, "position 2 is blank"),
        (ForwardSplit(times=START + np.arange(6), gap=2), None, "must be a timedelta"),
        (ForwardSplit(gap=50), None, "shorter gap"),
        (ForwardSplit(times="day"), None, "no column 'day'"),
    ],
)
def test_impossible_splits_say_why(splitter, groups, message):
    with pytest.raises(InputError, match=message):
        splitter.folds([0, 1] * 3, groups)


def test_one_positive_cannot_be_split():
    with pytest.raises(InputError, match="found 1"):
        PositiveSplit().folds([0, 0, 0, 1])


def snapshots(turns):
    """Ten rows for each of 300 entities. One in five is positive from the month `turns` gives."""
    entity, month = np.tile(np.arange(300), 10), np.repeat(np.arange(10), 300)
    return (entity % 5 == 0) & (month >= turns(entity)), entity, month


def test_a_constant_label_is_tested_on_later_rows_of_other_entities():
    y, entity, month = snapshots(lambda entity: 0)
    folds = ForwardSplit(times=month).folds(y, entity)
    for fold in folds:
        assert month[fold.train].max() < month[fold.test].min()
        assert not set(entity[fold.train]) & set(entity[fold.test])
    assert len(set(entity[np.concatenate([fold.test for fold in folds])])) == 300


def test_entities_that_have_turned_positive_for_good_are_set_apart():
    y, entity, month = snapshots(lambda entity: 1 + entity // 5 % 9)
    for fold in ForwardSplit(times=month).folds(y, entity):
        turned = set(entity[fold.train[y[fold.train]]])
        assert set(entity[fold.test]) == set(range(300)) - turned
        assert fold.set_apart == len(turned) * len(set(month[fold.test]))


def test_on_noise_the_other_folds_say_nothing_about_a_row():
    rng = np.random.default_rng(0)
    entity, times, y = (
        rng.integers(9_000, size=20_000),
        rng.random(20_000),
        rng.random(20_000) < 0.12,
    )
    fold = partition(y, 8, groups=entity, times=times)
    events = np.zeros((9_000, 8))
    np.add.at(events, (entity, fold), y)
    elsewhere = events.sum(axis=1)[entity] > events[entity, fold]
    assert y[elsewhere].mean() == pytest.approx(0.12, abs=0.015)


def test_training_rows_do_not_depend_on_later_labels():
    y, entity, times = bursty()
    for fold in ForwardSplit(times=times).folds(y, entity):
        assert fold.train.tolist() == np.flatnonzero(times < fold.cut - fold.gap).tolist()
