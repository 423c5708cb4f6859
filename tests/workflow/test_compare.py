import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

import baserate as br
from baserate.datasets import card_transactions, gaussian_classes
from baserate.errors import InputError
from baserate.models.candidates import Recipe
from baserate.models.comparison.experiment import Experiment
from baserate.models.comparison.fold_metrics import tuning_splits
from baserate.models.comparison.leaderboard import rank
from baserate.models.comparison.runner import OUT_OF_TIME, CandidateRun
from baserate.models.measures import Measure, over_folds
from baserate.models.training_data import TrainingData
from tests.cli.program import app

QUICK = {"learner": "logistic", "remedy": "class-weights", "repeats": 1, "jobs": 1}


def blobs(rows=1_500, auc=0.9, seed=0, columns=4):
    X, y = gaussian_classes(rows, columns, rate=0.08, auc=auc, seed=seed)
    return pl.DataFrame(X).with_columns(event=y)


def test_the_interval_is_nadeau_and_bengios_with_bonferronis_level():
    values = np.random.default_rng(0).normal(size=15)
    reach = stats.t.ppf(1 - 0.025 / 20, 14) * values.std(ddof=1) * np.sqrt(1 / 15 + 1 / 4)
    found = over_folds(values, 1 / 4, comparisons=20)
    assert (found.low, found.high) == pytest.approx((values.mean() - reach, values.mean() + reach))


def leaderboard(costs, area=0.9, folds=15):
    """Candidates whose cost on each fold is the given one, plus noise."""
    rng, record = np.random.default_rng(0), CandidateRun(test_to_train=[0.25] * folds, repeats=3)
    fixed = dict.fromkeys(["events", "caught", "flagged", "scored", "positives", "log_loss"], 10.0)
    for name, cost in costs.items():
        recipe = Recipe.of(name.split()[0], name.split()[1:])
        record.seconds[recipe] = [1.0]
        record.tuned[recipe] = record.at_half[recipe] = [
            fixed
            | {"objective": cost + noise, "roc_auc": area + noise / 100}
            | {"grain": 0.0, "negatives": 100.0, "average_precision": 0.5}
            for noise in rng.normal(size=folds)
        ]
    return rank(record, Measure("cost"), {})


@pytest.mark.parametrize(
    ("costs", "recommended", "winners"),
    [
        ({"tree": 50, "tree smote": 49.5}, "tree", 0),
        ({"tree": 50, "tree rusboost": 39.5, "tree class-weights": 40}, "tree + class-weights", 2),
        ({"tree": 50, "tree rusboost": 30, "tree class-weights": 40}, "tree + rusboost", 2),
        ({"tree": 50, "tree smote": 40, "logistic": 41.5, "boosting": 40.5}, "boosting", 1),
    ],
)
def test_the_simplest_unbeaten_candidate_is_recommended(costs, recommended, winners):
    found = leaderboard(costs)
    assert (found.recommended.recipe.name, len(found.winners)) == (recommended, winners)


def test_without_skill_there_is_no_winner():
    found = leaderboard({"tree": 50, "tree smote": 30}, area=0.5)
    assert (found.skill, found.winners, found.recommended.recipe.name) == (False, [], "tree")


@pytest.mark.parametrize(("area", "skill"), [(0.68, False), (0.7, True)])
def test_two_folds_can_show_skill_against_the_spread_of_a_chance_ranking(area, skill):
    # t(9) × √((1/10 + 1/100) / 12 × (1/2 + 1/4)) = 0.188, and the folds' own t(1) needs 0.39.
    assert leaderboard({"tree": 50}, area, folds=2).skill == skill


def test_noise_shows_no_skill_although_rows_are_over_sampled():
    table = blobs(600).with_columns(pl.col("event").shuffle(0))
    result = br.compare(table, "event", learner="tree", remedy=["smote", "random-over"], repeats=2)
    assert not result.winners
    assert "No evidence of skill" in repr(result)
    assert result.table["average_precision"].max() < 0.2


def test_a_real_gain_is_found_and_the_cutoff_of_a_half_is_shown_to_lose():
    result = br.compare(
        blobs(4_000, columns=12), "event", miss_cost=10, learner="tree", remedy="balanced-forest"
    )
    assert result.table["verdict"].to_list() == ["baseline", "worse", "better"]
    assert result.recommended.recipe.name == "tree + balanced-forest"
    assert result.table["overstatement"][2] > 2.5
    assert "--learner tree --remedy balanced-forest" in repr(result)


def test_cost_is_that_of_the_flags_and_jobs_change_nothing():
    table = blobs()
    one, two = (
        br.compare(table, "event", miss_cost=10, **QUICK | {"jobs": n}).table for n in (1, 2)
    )
    assert one.drop("seconds").equals(two.drop("seconds"))
    events, row = table["event"].sum(), one.row(0, named=True)
    caught = row["recall"] * events
    cost = 10 * (events - caught) + caught / row["precision"] - caught
    assert row["objective"] == pytest.approx(1_000 * cost / len(table))


def test_a_capacity_is_for_the_whole_file():
    table = blobs()
    row = br.compare(table, "event", capacity=100, **QUICK).table.row(0, named=True)
    assert row["recall"] * table["event"].sum() / row["precision"] == pytest.approx(100)


def test_a_forward_comparison_tunes_only_on_labels_known_by_then():
    table = card_transactions(6_000, rate=0.04).table
    roles = {"time": "ts", "entity": "customer", "known_at": "known_at", "maturity": "60d"}
    costs = {"miss_cost": "amount", "review_cost": 5, "capacity": "2/day"}
    result = br.compare(table, "fraud", **roles, **costs, **QUICK)
    assert result.leaderboard.skill
    assert {"reviewed", "known_at"} <= set(result.report.to_dict()["left_out"])
    prepared, trials = result.prepared, result.prepared.trials(10)
    sample = prepared.sample
    experiment = Experiment(TrainingData(prepared.X, sample.y), sample.objective, [trials])
    folds = list(tuning_splits(experiment, trials))
    assert 2 <= len(folds) < result.leaderboard.folds == len(trials)  # Thanks to the warm-up.
    for fold in folds:
        wait = sample.times[fold.test].min() - sample.times[fold.tuning].max()
        assert wait >= np.timedelta64(60, "D")


def test_own_estimators_run_and_what_cannot_is_listed_with_its_reason():
    table = blobs().with_columns(shop=pl.Series(np.resize(["a", "b", "c"], 1_500))).to_pandas()
    encode = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    own = {
        "<b>mine</b>": make_pipeline(encode, LogisticRegression()),
        "neighbours": KNeighborsClassifier(),
        "broken": DecisionTreeClassifier(max_depth=-1),
    }
    remedies = ["smote", "class-weights", "cost-weights", "firth"]
    result = br.compare(table, "event", estimators=own, remedy=remedies, folds=3, repeats=1)
    assert result.table.filter(remedy="smote")["learner"].to_list() == ["<b>mine</b>", "neighbours"]
    assert "cannot be trained with weights" in result.not_run["neighbours + class-weights"]
    assert "needs costs" in result.not_run["neighbours + cost-weights"]
    assert "max_depth" in result.not_run["broken"]
    assert "own learners" in result.not_run["<b>mine</b> + firth"]
    assert "<b>mine" not in result.report.to_html()


def test_the_verdict_says_how_many_candidates_the_budget_left_untried():
    result = br.compare(blobs(), "event", **QUICK)
    assert "untried" not in repr(result)
    result.leaderboard.not_run[Recipe("logistic", ("smote",))] = OUT_OF_TIME
    assert "left 1 candidate untried" in result.sections[0].blocks[0].text


def test_a_spent_budget_leaves_the_baseline_and_says_what_is_missing():
    result = br.compare(blobs(), "event", learner="logistic", budget="0.000001s")
    assert result.table["remedy"].to_list() == ["none", "none"]
    assert "--budget" in result.not_run["logistic + smote"]
    assert "1 of 3 repeats" in repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"remedy": "smoat"}, "Did you mean 'smote'"),
        ({"repeats": 10**6}, "from 1 to 100"),
        ({"budget": "soon"}, "such as 90s"),
        ({"estimators": LogisticRegression}, "Pass an instance"),
    ],
)
def test_bad_options_are_refused_before_the_table_is_read(options, message):
    with pytest.raises(InputError, match=message):
        br.compare("no such file.csv", "event", **options)


def test_the_command_writes_its_report(tmp_path):
    blobs().write_csv(tmp_path / "blobs.csv")
    words = [
        "--target",
        "event",
        "--learner",
        "logistic",
        "--remedy",
        "smote+tomek",
        "--json",
        "-o",
    ]
    run = CliRunner().invoke(
        app, ["compare", str(tmp_path / "blobs.csv"), *words, str(tmp_path / "out")]
    )
    figures = json.loads(run.stdout)
    assert figures["recommended"] == {"learner": "logistic", "remedies": []}
    assert [row["remedy"] for row in figures["candidates"]] == ["none", "none", "smote+tomek"]
    assert "<svg" in (tmp_path / "out" / "report.html").read_text()
