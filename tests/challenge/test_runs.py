import itertools
import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from typer.testing import CliRunner

import baserate as br
from baserate.challenge.comparison import sign_flip_p
from baserate.datasets import card_transactions
from baserate.errors import InputError
from baserate.stats import proportion
from benchmarks.challenge import claims
from tests.challenge.sets import VERIFIED, answers, new_set, some_cases
from tests.cli.program import app

ID = pl.col("id")


def test_a_run_gives_recall_and_false_alarms_and_no_precision(tmp_path):
    run = new_set(tmp_path, by="region", critical="region=east").run(answers(70, 20))
    for found, k in ((run.judgement.recall, 70), (run.judgement.false_alarm_rate, 20)):
        exact = proportion(k, 100)
        assert (found.value, found.low, found.high) == pytest.approx(
            (exact.value, exact.low, exact.high)
        )
    slices = {one.slice: (one.recall.count, one.recall.total) for one in run.judgement.slices}
    assert slices == {"region=east": (0, 0), "region=north": (7, 10), "region=south": (63, 90)}
    assert not any(word in run.report.to_json() for word in ("precision", "prevalence"))


@pytest.mark.parametrize(
    ("gate", "passed"),
    [
        ({"min_recall": 0.7, "max_false_alarm_rate": 0.2}, True),
        ({"min_recall": 0.71}, False),
        ({"max_false_alarm_rate": "19%"}, False),
        ({"min_recall": 0.65, "confident": True}, False),
    ],
)
def test_the_gate(tmp_path, gate, passed):
    assert new_set(tmp_path).run(answers(70, 20), **gate).passed == passed


def test_a_failing_slice_fails_a_model_that_is_good_overall(tmp_path):
    made = new_set(tmp_path, critical="region=north")
    blind = answers(100, 0).with_columns(flag=pl.col("flag") & (ID % 20 > 1))
    assert made.run(blind, min_recall=0.8).judgement.failures == ["region=north misses the gate."]


@pytest.mark.parametrize(
    ("caught", "false_alarms", "verdict", "passed"),
    [
        (80, 20, "within noise", True),  # 10 gains to none: p = 0.001, above 0.05 / 80.
        (81, 20, "improved", True),
        (70, 5, "improved", True),
        (60, 20, "worse", False),
        (100, 100, "trade-off", False),
    ],
)
def test_an_improvement_counts_only_beyond_noise(tmp_path, caught, false_alarms, verdict, passed):
    made = new_set(tmp_path)
    made.run(answers(70, 20), name="old")
    run = made.run(answers(caught, false_alarms), name="new")
    assert (run.verdict, run.passed) == (verdict, passed)
    next_rival = made.run(answers(1, 1)).judgement.comparison.model
    assert next_rival == ("new" if verdict == "improved" else "old")


def test_the_paired_test_is_exact():
    assert sign_flip_p(np.array([1] * 9 + [-1] * 3)) == pytest.approx(
        binomtest(9, 12, alternative="greater").pvalue
    )
    gains = np.array([3, -1, 2, 2, -4, 1])
    totals = [np.dot(signs, np.abs(gains)) for signs in itertools.product([1, -1], repeat=6)]
    assert sign_flip_p(gains) == np.mean(np.array(totals) >= gains.sum())


def test_a_burst_on_one_entity_is_one_gain(tmp_path):
    cases = some_cases().with_columns(who=pl.when(ID >= 140).then(-1).otherwise(ID))
    made = new_set(tmp_path, cases, entity="who")
    assert made.run(answers(100, 20), against=answers(70, 20)).verdict == "within noise"


def test_equally_good_models_seldom_yield_a_claim():
    honest, naive = np.mean([claims(seed, cases=50) for seed in range(40)], axis=0)
    assert honest <= 0.05 and naive > 0.5


def test_cases_picked_from_a_model_s_errors_do_not_flatter_its_rival(tmp_path):
    rng = np.random.default_rng(0)
    old, new = (
        some_cases(1_000).with_columns(s=pl.col("y") + rng.normal(size=1_000)) for _ in "ab"
    )
    made = new_set(tmp_path, old.drop("s").head(60))
    made.add(made.propose(old, 60, target="y", score="s", cutoff=0.5).drop("s"), **VERIFIED)
    first, second = (made.run(scores, score="s", cutoff=0.5) for scores in (old, new))
    assert second.judgement.recall.value > first.judgement.recall.value + 0.3
    assert second.verdict == "within noise" and second.judgement.comparison.picked == 120


def test_looks_run_out_and_repeats_are_free(tmp_path):
    made = new_set(tmp_path, budget=2)
    looks = [made.run(answers(caught, 5)).looks_left for caught in (50, 50, 51, 51)]
    assert looks == [1, 1, 0, 0]
    with pytest.raises(InputError, match="used its 2 looks"):
        made.run(answers(52, 5))
    assert made.status().standing.runs["charged"].to_list() == [True, False, True, False]


def test_after_a_refresh_the_accepted_model_answers_the_new_cases(tmp_path):
    made = new_set(tmp_path, size=100)
    made.run(answers(120, 0), name="live")
    made.add(some_cases(200, first=200), **VERIFIED)
    made.refresh(worn_after=1)
    assert made.run(answers(200, 0), name="rival").verdict == "cannot tell"
    made.run(answers(120, 0), name="live")
    assert made.run(answers(200, 0), name="rival").verdict == "improved"


def test_cases_cannot_be_seen_without_retiring_them(tmp_path):
    made = new_set(tmp_path)
    made.run(answers(98, 1))
    with pytest.raises(InputError, match="fewer values"):
        made.run(answers(98, 1), by="x")
    assert made.inspect(mistakes=5)["id"].cast(int).to_list() == [1, 196, 198]
    assert made.run(answers(98, 1)).judgement.recall.total == 98


def test_a_score_file_must_answer_every_case_once(tmp_path):
    made = new_set(tmp_path)
    for scores, message in (
        (answers(70, 20, count=150), "no answer for 50"),
        (pl.concat([answers(70, 20), answers(71, 20)]), "both flags and passes case '140'"),
        (answers(70, 20).rename({"flag": "s"}), "no flags"),
    ):
        with pytest.raises(InputError, match=message):
            made.run(scores)
    assert made.status().standing.runs.is_empty()


def test_a_score_file_s_training_cases_are_left_out(tmp_path):
    made = new_set(tmp_path)
    renumbered = some_cases(20, first=20).with_columns(id=ID + 5_000)
    run = made.run(answers(70, 20), trained_on=pl.concat([some_cases(10), renumbered]))
    assert run.left_out == {"id": 10, "entity": 0, "content": 20}
    assert run.judgement.recall.total == 85
    assert not made.run(answers(70, 20), trained_on=some_cases()).passed


def test_a_fitted_model_knows_its_training_cases_unless_they_were_kept_out(tmp_path):
    seen, fresh = (card_transactions(3_000, seed=n, rate=0.04).table for n in (1, 2))
    reviewed = pl.concat([seen, fresh]).filter("reviewed")
    made = new_set(tmp_path, reviewed, target="fraud", entity="customer")
    training = seen.select("id", "customer", "amount", "distance_km", "channel", "fraud")
    roles = {"target": "fraud", "id": "id", "entity": "customer"}
    br.fit(training, **roles, capacity="2%").save(tmp_path / "leaky.baserate")
    leaky = made.run(tmp_path / "leaky.baserate")
    assert leaky.left_out == {"id": seen["reviewed"].sum(), "entity": 0, "content": 0}
    assert 0.2 < leaky.judgement.recall.value < 1
    made.add(
        fresh.filter(~pl.col("reviewed")).head(7).drop("channel"),
        **VERIFIED | {"target": "fraud", "positive": 1},
    )
    assert made.run(tmp_path / "leaky.baserate").report.to_dict()["incomplete"] == 7
    assert not any(made.run(br.fit(training, **roles, challenge=made.path)).left_out.values())


@pytest.mark.parametrize(
    ("cases", "options", "gate"),
    [
        (some_cases(2), {}, {"min_recall": 0.9}),
        (some_cases(38), {}, {"min_recall": 0.9}),
        (some_cases().filter(ID % 20 < 2, y=0), {"positive": 1}, {"max_false_alarm_rate": 0.1}),
        (some_cases().with_columns(who=ID % 6), {"entity": "who"}, {"min_recall": 0.9}),
        (some_cases(), {}, {"min_recall": 0.9, "trained_on": some_cases(120)}),
        (some_cases(20), {}, {"against": answers(100, 0)}),
    ],
)
def test_too_few_cases_never_pass_even_a_perfect_model(tmp_path, cases, options, gate):
    run = new_set(tmp_path, cases, **options).run(answers(100, 0), **gate)
    assert (run.passed, run.outcome, run.verdict) == (False, "cannot tell", "cannot tell")
    assert "Cannot tell" in repr(run) and not run.report.to_dict()["accepted"]


def test_with_no_limit_and_no_earlier_model_there_is_no_gate_to_pass(tmp_path):
    made = new_set(tmp_path)
    first, second = (made.run(answers(caught, 5), name=str(caught)) for caught in (70, 71))
    assert (first.passed, first.outcome) == (False, "no gate")
    assert second.passed and second.judgement.comparison.model == "70"


def test_a_model_earns_no_pass_by_matching_itself(tmp_path):
    made = new_set(tmp_path)
    assert [made.run(answers(10, 5), name="poor").outcome for _ in range(2)] == ["no gate"] * 2
    better, retried = (made.run(answers(70, 5), name="good") for _ in range(2))
    assert better.passed and retried.passed
    assert "no worse than that of poor" in " ".join(repr(better).split())


def test_later_cases_of_known_customers_count_unless_they_continue_a_burst(tmp_path):
    cards = card_transactions(6_000, rate=0.08, burst=4, days=120, fully_labelled=True)
    table = cards.table.select("id", "ts", "customer", "amount", "distance_km", "fraud")
    table = table.with_columns(cards.truth["episode"])
    # Half of the positives of the first bursts become cases, and so does a later month.
    split = (pl.col("episode") < 10).fill_null(False) & (ID % 2 == 0)
    early, late = pl.col("ts") < cards.scenario.moment(80 * 86_400), pl.col("ts").dt.month() == 4
    cases, training = table.filter((split & early) | late), table.filter(early, ~split)
    continued = cases.filter(pl.col("episode").is_in(training["episode"].implode()))
    cases, episodes, training = cases.drop("episode"), training["episode"], training.drop("episode")
    made = new_set(tmp_path, cases, target="fraud", entity="customer", size=5_000)
    roles = {"target": "fraud", "id": "id", "time": "ts", "entity": "customer"}
    br.fit(training, **roles, learner="logistic").save(tmp_path / "model")
    scores = {"model": cases.with_columns(flag=True), "trained_on": training, "target": "fraud"}
    for run in (made.run(tmp_path / "model", min_recall=0.01), made.run(**scores)):
        assert 0 < continued.height <= run.left_out["entity"] <= continued.height + 4
        assert run.judgement.false_alarm_rate.total == (cases["fraud"] == 0).sum()
    careful = br.fit(training, **roles, learner="logistic", challenge=made.path)
    in_bursts = episodes.is_in(continued["episode"].implode()).sum()
    assert in_bursts <= careful.report.to_dict()["challenge_rows"] <= in_bursts + 8
    assert not any(made.run(careful).left_out.values())


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    some_cases().with_columns(region=pl.lit("<b>=x")).write_csv("cases.csv")

    def challenge(words, status=0):
        result = CliRunner().invoke(app, ["challenge", *words.split(), "--json"])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout or "null")

    provenance = "--target y --verified all --source audit --verified-on today --by region"
    assert challenge(f"add set.db cases.csv {provenance}")["added"] == 200
    challenge("export set.db -o out.csv")
    pl.read_csv("out.csv").with_columns(s=-pl.col("x")).write_csv("scores.csv")
    failed = challenge("run set.db scores.csv --score s --cutoff -10 --min-recall 0.9 -o run", 1)
    assert failed["recall"]["value"] == 0.5
    assert "<b>=x" not in (tmp_path / "run" / "report.html").read_text()
    assert challenge("run set.db scores.csv --score s --cutoff -9", 1)["outcome"] == "no gate"
    challenge("inspect set.db --mistakes 3 -o set.db", 2)
    challenge("inspect set.db --mistakes 3 -o seen.what", 2)
    assert challenge("inspect set.db --mistakes 3 -o seen.csv")["cases"] == 3
    assert challenge("refresh set.db")["rotated_in"] == 0
    assert challenge("status set.db")["states"]["retired"] == 3
