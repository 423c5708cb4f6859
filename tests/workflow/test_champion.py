import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import baserate as br
from baserate.decisions.rule_comparison import paired_saving
from baserate.metrics import Evaluation
from baserate.metrics.row_costs import RowCosts
from tests.cli.program import app

COSTS = {"miss_cost": "amount", "review_cost": 4}


def table(seed, rows=3_000):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.06
    columns = {
        "sharp": rng.normal(2.5 * y),
        "blunt": rng.normal(0.6 * y),
        "noise": rng.random(rows),
    }
    return pl.DataFrame(
        columns
        | {"y": y, "amount": rng.lognormal(3.5, 0.5, rows), "key": np.arange(rows) + seed * rows}
    )


def saving(rows, flags):
    return (rows["amount"] * rows["y"] - 4).filter(flags).sum()


def test_two_scores_are_each_priced_and_the_difference_is_paired():
    rows = table(0)
    found = br.evaluate(rows, target="y", score=["blunt", "sharp"], id="key", cutoff=1.5, **COSTS)
    blunt, sharp = rows["blunt"] >= 1.5, rows["sharp"] >= 1.5
    rules, compared = found.rules, found.report.to_dict()["comparison"]
    assert rules.saving_difference.value == pytest.approx(saving(rows, blunt) - saving(rows, sharp))
    assert rules.saving_difference.high < 0 and compared["saves_more"] == "sharp"
    priced = compared["models"]["sharp"]["cost"]["saving_over_nothing"]["value"]
    assert priced == pytest.approx(saving(rows, sharp))
    assert (rules.only_second.rows, rules.only_second.positives) == (
        (sharp & ~blunt).sum(),
        (sharp & ~blunt & rows["y"]).sum(),
    )
    listed = found.disagreements().filter(flagged_by="sharp")
    assert listed["id"].cast(int).to_list() == rows["key"].filter(sharp & ~blunt).to_list()
    assert "sharp saves more" in repr(found) and "Verdict: blunt" in repr(found)


def test_each_score_gets_the_rule_that_it_would_get_alone():
    rows = table(0)
    given = {"amounts": rows["amount"], **COSTS}
    both = br.evaluate(rows["y"], rows["blunt"], against=rows["sharp"], **given).rules
    alone = br.evaluate(rows["y"], rows["sharp"], **given).outcome
    assert both.second.cost == alone.cost and both.winner == "second"
    same = br.evaluate(rows["y"], rows["sharp"], against=rows["sharp"], **given)
    assert same.rules.saving_difference.value == 0 and same.disagreements().is_empty()


def test_the_interval_of_the_difference_holds_the_truth_with_bursts():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        y, first, second = ((rng.random(600) < chance).repeat(3) for chance in (0.08, 0.7, 0.4))
        costs = RowCosts(rng.lognormal(3, 1, 600).repeat(3), review=0.5)
        rows = Evaluation(y, y, groups=np.arange(600).repeat(3)).scored
        found = paired_saving(rows, costs, 1.0 * first, 1.0 * second)
        covered.append(found.low <= 1_800 * 0.3 * (0.08 * np.exp(3.5) - 0.5) <= found.high)
    assert np.mean(covered) >= 0.93


def test_two_model_files_keep_their_own_rules_and_skip_their_training_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new, models = table(1), table(2), {}
    for name in ("blunt", "sharp"):
        columns = old.select("y", "amount", "noise", name)
        models[name] = br.fit(columns, "y", learner="logistic", **COSTS)
        models[name].save(f"{name}.baserate")
    pl.concat([old.head(500), new]).write_csv("rows.csv")
    words = "evaluate rows.csv --model blunt.baserate --model sharp.baserate --json -o out"
    figures = json.loads(CliRunner().invoke(app, words.split(), catch_exceptions=False).stdout)
    flags = {name: model.apply(new)["flag"] == 1 for name, model in models.items()}
    expected = saving(new, flags["blunt"]) - saving(new, flags["sharp"])
    assert figures["comparison"]["saving_difference"]["value"] == pytest.approx(expected)
    assert figures["notes"] == ["Left out 500 rows that a model was trained on."]
    assert figures["measured_on"]["rows"] == new.height and figures["model"] == "blunt.baserate"
    assert pl.read_csv("out/disagreements.csv").height == (flags["blunt"] != flags["sharp"]).sum()
    capped = br.evaluate(new, model=list(models.values()), capacity=50).rules
    assert capped.second.point.counts.flagged <= 50 < flags["sharp"].sum()
    with pytest.raises(br.InputError, match="were trained on"):
        br.evaluate(old, model=models["sharp"])


def test_arrays_with_groups_are_measured_by_entity():
    rows = table(0)
    found = br.evaluate(rows["y"], rows["sharp"], groups=rows["key"] // 3)
    assert "By entity" in repr(found) and found.report.to_dict()["by_entity"]
