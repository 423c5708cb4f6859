"""Every public name of the installed imbalanced-learn is ours too, or the manual says why not."""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import imblearn
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

from baserate import sampling
from baserate.imblearn.over_sampling import SMOTE

pytestmark = pytest.mark.filterwarnings("ignore")

PAGE = (Path(__file__).parents[2] / "docs/imbalanced-learn.md").read_text()
ROWS = re.findall(
    r"^\| (`.*?) \| (.+) \|$", PAGE.partition("## What is left out")[2].partition("\n## ")[0], re.M
)
LEFT_OUT = {name for names, _ in ROWS for name in re.findall(r"`([\w.]+)`", names)}
MODULES = ["imblearn"] + [
    found.name
    for found in pkgutil.walk_packages(imblearn.__path__, "imblearn.", onerror=lambda _: None)
    if not re.search(r"\._|tests|conftest", found.name)
]
SETTINGS = {
    "SMOTENC": {"categorical_features": [0]},
    "Pipeline": {"steps": [("smote", SMOTE()), ("bayes", GaussianNB())]},
    "InstanceHardnessCV": {"estimator": GaussianNB()},
    "EasyEnsembleClassifier": {"n_estimators": 1},
    "RUSBoostClassifier": {"n_estimators": 2},
    "BalancedBaggingClassifier": {"n_estimators": 2, "oob_score": True},
    "BalancedRandomForestClassifier": {"n_estimators": 2, "oob_score": True},
    "InstanceHardnessThreshold": {"cv": 2},
    "NearMiss": {"version": 3},
}


def public(module):
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    return getattr(module, "__all__", [name for name in own if not name.startswith("_")])


def documented_attributes(kind):
    section = re.search(r"Attributes\n-+\n(.*?)(\n[\w ]+\n---|\Z)", inspect.getdoc(kind), re.S)
    return re.findall(r"^(\w+) ?:", section[1], re.M) if section else []


def lacking_parameters(theirs, ours):
    """Each must have the same default, and the same place if it can go by position."""
    taken = inspect.signature(ours).parameters
    for place, (name, parameter) in enumerate(inspect.signature(theirs).parameters.items()):
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            if parameter.kind not in [own.kind for own in taken.values()]:
                yield name
        elif (
            name not in taken
            or taken[name].default != parameter.default
            or (
                parameter.kind is parameter.POSITIONAL_OR_KEYWORD
                and (list(taken).index(name), taken[name].kind) != (place, parameter.kind)
            )
        ):
            yield name


def lacking_members(theirs, ours):
    for name, method in inspect.getmembers(theirs, inspect.isfunction):
        if name.startswith("_") or name.endswith("_request") or hasattr(BaseEstimator, name):
            continue
        if hasattr(ours, name):
            yield from (f"{name}.{gap}" for gap in lacking_parameters(method, getattr(ours, name)))
        else:
            yield name
    if attributes := documented_attributes(theirs):
        X, y = make_classification(60, 4, weights=[0.7], random_state=0)
        X = pd.DataFrame(abs(3 * X).round(), columns=list("abcd"))
        fitted = ours(**SETTINGS.get(ours.__name__, {}))
        getattr(fitted, "fit_resample", fitted.fit)(X, y)
        yield from (name for name in attributes if not hasattr(fitted, name))


def gaps(path):
    """For each thing that we lack, the names under which the manual could list it."""
    peer, short = importlib.import_module(path), path.removeprefix("imblearn.")
    try:
        module = importlib.import_module(f"baserate.{path}")
    except ModuleNotFoundError:
        yield (short,)
        return
    for name in public(peer):
        if not hasattr(module, name):
            yield (f"{short}.{name}".removeprefix("imblearn."),)
        elif callable(theirs := getattr(peer, name)):
            ours = getattr(module, name)
            yield from ((f"{name}.{gap}",) for gap in lacking_parameters(theirs, ours))
            if inspect.isclass(theirs):
                yield from ((f"{name}.{gap}", gap) for gap in lacking_members(theirs, ours))


@pytest.fixture(scope="module")
def lacking():
    return [names for path in MODULES for names in gaps(path)]


def test_the_walk_sees_the_whole_peer():
    assert {"imblearn.pipeline", "imblearn.metrics.pairwise", "imblearn.keras"} < set(MODULES)
    assert "estimator_errors_" in documented_attributes(imblearn.ensemble.RUSBoostClassifier)


def test_all_that_we_lack_is_listed_with_its_reason(lacking):
    assert [names[0] for names in lacking if not LEFT_OUT.intersection(names)] == []


def test_all_that_is_listed_is_lacking(lacking):
    assert LEFT_OUT - {name for names in lacking for name in names} == set()


@pytest.mark.parametrize("path", ["over_sampling", "under_sampling", "combine"])
def test_the_samplers_are_those_of_baserate(path):
    module = importlib.import_module(f"baserate.imblearn.{path}")
    assert all(getattr(module, name) is getattr(sampling, name) for name in module.__all__)
