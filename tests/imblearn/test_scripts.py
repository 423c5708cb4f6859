"""Scripts in the style of imbalanced-learn's users, run before and after the search and replace."""

import builtins

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore")

DATA = """
from collections import Counter
import numpy as np, pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score
from sklearn.model_selection import TunedThresholdClassifierCV, cross_validate, train_test_split
X, y = make_classification(900, 5, n_clusters_per_class=1, weights=[0.88], random_state=4)
df = pd.DataFrame(X, columns=list("abcde")).assign(Class=y)
X_train, X_test, y_train, y_test = train_test_split(
    df.drop(columns="Class"), df["Class"], test_size=0.5, stratify=y, random_state=0
)
"""
SCRIPTS = {
    "scale after SMOTE, and attach the labels": """
from imblearn.over_sampling import SMOTE
from sklearn.preprocessing import StandardScaler
X_res, y_res = SMOTE(random_state=42).fit_resample(X_train, y_train)
table = pd.DataFrame(StandardScaler().fit_transform(X_res), columns=X_res.columns)
table["Class"] = y_res
result = [*Counter(y_res).values(), *table.groupby("Class").mean().to_numpy().ravel() / 4]
""",
    "join the sampled parts side by side": """
from imblearn.over_sampling import RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler, TomekLinks
result = []
for sampler in RandomOverSampler(), RandomUnderSampler(), TomekLinks():
    both = pd.concat(sampler.fit_resample(X_train, y_train), axis=1)
    result += [len(both), both.Class.sum(), both.isna().sum().sum(), both.index.is_unique]
""",
    "over-sample, under-sample and cross-validate": """
from imblearn.metrics import geometric_mean_score
from imblearn.over_sampling import BorderlineSMOTE
from imblearn.pipeline import Pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.metrics import make_scorer
over = BorderlineSMOTE(sampling_strategy=0.3, random_state=0)
under = RandomUnderSampler(sampling_strategy=0.5, random_state=0)
pipeline = Pipeline(steps=[("o", over), ("u", under), ("m", LogisticRegression())])
scoring = {"auc": "roc_auc", "g": make_scorer(geometric_mean_score)}
scores = cross_validate(pipeline, X, y, scoring=scoring, cv=3)
result = scores["test_auc"].mean(), scores["test_g"].mean()
""",
    "categories, an encoder and a tuned cutoff": """
from imblearn.over_sampling import SMOTENC
from imblearn.pipeline import make_pipeline
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder
for part in X_train, X_test:
    part["kind"] = pd.Categorical(np.where(part.a > 0, "web", "shop"))
encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
model = make_pipeline(SMOTENC("auto", random_state=0), encode, LogisticRegression())
tuned = TunedThresholdClassifierCV(model, cv=2, thresholds=9).fit(X_train, y_train)
result = balanced_accuracy_score(y_test, tuned.predict(X_test))
""",
    "text": """
from imblearn.combine import SMOTETomek
from imblearn.pipeline import make_pipeline
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
texts = [" ".join(f"w{j}v{int(2 * v + 20)}" for j, v in enumerate(row)) for row in X]
model = make_pipeline(TfidfVectorizer(), SMOTETomek(random_state=0), MultinomialNB())
result = roc_auc_score(y[450:], model.fit(texts[:450], y[:450]).predict_proba(texts[450:])[:, 1])
""",
    "a forest's cutoff and importances": """
import imblearn.ensemble as ensemble
forest = ensemble.BalancedRandomForestClassifier(
    n_estimators=25, sampling_strategy="all", replacement=True, bootstrap=False, verbose=0,
    class_weight="balanced_subsample", random_state=1,
).fit(X_train, y_train)
flags = forest.predict_proba(X_test)[:, 1] >= 0.5
total = np.mean([tree.feature_importances_ for tree in forest.estimators_], axis=0).sum()
result = recall_score(y_test, flags), flags.mean(), total, forest.n_classes_
""",
    "bag with a function for a sampler": """
from imblearn import FunctionSampler
from imblearn.ensemble import BalancedBaggingClassifier
def equal_parts(X, y):
    rare = np.flatnonzero(y == 1)
    rows = np.r_[rare, np.flatnonzero(y == 0)[: len(rare)]]
    return X[rows], y[rows]
bag = BalancedBaggingClassifier(sampler=FunctionSampler(func=equal_parts), random_state=0)
bag.fit(X_train, y_train)
total = np.mean([member.steps[1][1].feature_importances_ for member in bag.estimators_], 0).sum()
result = balanced_accuracy_score(y_test, bag.predict(X_test)), total
""",
    "a subclass with its own _fit_resample, alone and in a combination": """
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import SMOTE
class Shifted(SMOTE):
    def _fit_resample(self, X, y):
        return super()._fit_resample(X + 100, y)
result = []
for sampler in Shifted(random_state=0), SMOTETomek(smote=Shifted(random_state=0)):
    X_res, y_res = sampler.fit_resample(X_train, y_train)
    result += [X_res.a.mean() / 100, y_res.mean()]
""",
    "importances of boosted trees of one's own": """
from imblearn.ensemble import RUSBoostClassifier
from sklearn.tree import DecisionTreeClassifier
tree = DecisionTreeClassifier(max_depth=2)
model = RUSBoostClassifier(tree, n_estimators=3, random_state=0).fit(X_train, y_train)
result = model.feature_importances_.sum(), len(model.feature_importances_)
""",
    "three classes and a report": """
from imblearn.datasets import make_imbalance
from imblearn.metrics import classification_report_imbalanced
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import NearMiss
from sklearn.datasets import load_wine
from sklearn.preprocessing import StandardScaler
wine = load_wine(as_frame=True)
X, y = make_imbalance(wine.data, wine.target, sampling_strategy={0: 20, 1: 70}, random_state=0)
model = make_pipeline(StandardScaler(), NearMiss(version=2), LogisticRegression()).fit(X, y)
report = classification_report_imbalanced(
    wine.target, model.predict(wine.data), target_names=wine.target_names, output_dict=True
)
result = len(y), report["class_0"]["rec"], report["avg_geo"], report["total_support"]
""",
}


def without_the_peer(name, *args, **keywords):
    assert name.partition(".")[0] != "imblearn"
    return builtins.__import__(name, *args, **keywords)


@pytest.mark.parametrize("title", SCRIPTS)
def test_a_script_gives_about_the_same_result(title):
    before, after = {}, {"__builtins__": vars(builtins) | {"__import__": without_the_peer}}
    exec(DATA + SCRIPTS[title], before)
    exec(DATA + SCRIPTS[title].replace("imblearn", "baserate.imblearn"), after)
    np.testing.assert_allclose(after["result"], before["result"], atol=0.05)
