"""History through the commands."""

import zipfile
from datetime import timedelta

import polars as pl
import pytest
from typer.testing import CliRunner

import baserate as br
from baserate.metrics import average_precision
from tests.cli.program import app

ROLES = {"target": "fraud", "time": "ts", "entity": "customer", "id": "id"}
QUICK = {"learner": "boosting", "jobs": 1}
simulated = br.datasets.card_transactions(9_000, rate=0.03, habits=True, fully_labelled=True)
STREAM = simulated.table.select("id", "ts", "customer", "terminal", "amount", "fraud")
DAYS = STREAM.with_columns(day=pl.col("ts").dt.date()).partition_by("day", include_key=False)
TRAINING, LATER = pl.concat(DAYS[:-40]), pl.concat(DAYS[-40:])


@pytest.fixture(scope="module")
def model():
    return br.fit(TRAINING, **ROLES, history="auto", label_delay="2d", **QUICK)


@pytest.fixture(scope="module")
def queue(model):
    return model.apply(LATER, past=TRAINING)


@pytest.fixture(scope="module")
def plain():
    return br.fit(TRAINING, **ROLES, **QUICK, independent=True)


def brief(model):
    return " ".join(str(model.report).split())


def test_history_beats_the_raw_table_on_later_rows(model, queue, plain):
    with_it, without = (
        average_precision(scored["fraud"], scored["probability"])
        for scored in (queue, plain.apply(LATER))
    )
    assert with_it > without + 0.1
    assert queue.columns[:-3] == [*LATER.columns, "probability", "flag", "rank"]
    assert model.report.to_dict()["history"]["found_keys"] == ["terminal"]
    assert "terminal" not in model.features


def test_reasons_tell_of_the_history_and_give_no_fact_at_two_time_scales(queue):
    reasons = queue.filter(flag=1).select(pl.col("^reason_.$").str.replace(r" in about .*", ""))
    assert reasons["reason_1"].str.contains("customer|terminal").mean() > 0.5
    for row in reasons.select(pl.all().str.replace_all(r"[\d.,]+|s\b", "")).rows():
        facts = [*filter(None, row)]
        assert len(set(facts)) == len(facts)


def test_a_fit_without_history_says_what_it_would_add(plain):
    assert "History would add much" in brief(plain)
    assert plain.history is None
    with pytest.raises(br.InputError, match="fitted without --history"):
        plain.apply(LATER, past=TRAINING)


def test_without_a_delay_no_label_is_used_and_the_report_says_so():
    keys = ["customer", "terminal"]
    model = br.fit(TRAINING.drop("amount"), **ROLES | {"entity": None}, history=keys, **QUICK)
    assert "No label is used in history" in brief(model)
    scored = [model.apply(LATER, past=past) for past in (TRAINING, TRAINING.drop("fraud"))]
    assert scored[0].equals(scored[1])


def test_scoring_gives_the_features_of_training(model):
    inputs = model.scoring(TRAINING, allow_gap=True).inputs
    assert inputs.select(model.features).equals(model.record.prepared.X)


def test_the_past_feeds_history_and_is_not_trained_on():
    past, recent = TRAINING[:2_000], TRAINING[2_000:]
    model = br.fit(recent, **ROLES, history="auto", label_delay="2d", past=past, **QUICK)
    assert model.figures["rows"] == len(recent)
    assert model.scoring(recent, past=past).inputs[model.features].equals(model.record.prepared.X)
    assert model.figures["run"]["options"]["past"] == "PAST"


def test_day_by_day_with_arriving_labels_equals_one_batch(model, queue, tmp_path):
    state, found = tmp_path / "state.db", []
    for number, day in enumerate(DAYS[-40:-34]):
        due = pl.col("ts") < day["ts"].max() - timedelta(2)
        labels = LATER.filter(due, fraud=1).select("id")
        past = None if number else TRAINING
        found.append(model.apply(day.drop("fraud"), state=state, past=past, labels=labels))
    assert (chances := pl.concat(found)["probability"]).equals(queue["probability"][: len(chances)])


def test_labels_may_come_in_a_file_of_their_own(model, queue):
    blind = model.apply(
        LATER.drop("fraud"), past=TRAINING.drop("fraud"), labels=STREAM["id", "fraud"]
    )
    assert blind["probability"].equals(queue["probability"])


def test_a_label_for_no_stored_row_is_reported(model, tmp_path):
    with pytest.warns(br.BaserateWarning, match="holds no row for 1 label"):
        model.apply(DAYS[-40], past=TRAINING, state=tmp_path / "state", labels={"id": ["nobody"]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--past FILE .* with --state FILE"),
        ({"past": pl.concat(DAYS[:-45])}, "no row between"),
        ({"past": TRAINING.drop("fraud")}, "lacks 'fraud'"),
        ({"past": TRAINING.drop("terminal")}, "History needs 'terminal'"),
        ({"past": TRAINING[:0]}, "holds no row from before"),
    ],
)
def test_scoring_refuses_a_history_that_is_not_whole(model, options, message):
    with pytest.raises(br.InputError, match=message):
        model.apply(LATER, **options)


def test_a_table_that_fails_its_checks_does_not_enter_the_state(model, tmp_path):
    in_cents = LATER.with_columns(pl.col("amount") * 100)
    with pytest.raises(br.InputError, match="amount"):
        model.apply(in_cents, past=TRAINING, state=tmp_path / "state.db")
    assert not (tmp_path / "state.db").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"history": "auto", "time": None}, "Name that with --time"),
        ({"past": TRAINING}, "Pass --history"),
        ({"history": "fraud"}, "cannot be a key"),
        ({"history": "terminl"}, "Did you mean 'terminal'"),
        ({"history": "auto", "past": pl.concat(DAYS[:-45])}, "no row between"),
    ],
)
def test_fit_names_what_is_wrong(options, message):
    with pytest.raises(br.InputError, match=message):
        br.fit(LATER, **ROLES | options)


def test_the_command_scores_files_and_the_model_holds_no_history(
    model, queue, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    TRAINING.write_parquet("past.parquet")
    LATER.write_csv("later.csv")
    for options in ("--past past.parquet --state state.db", "--state state.db"):
        result = CliRunner().invoke(app, f"score model later.csv -o queue.csv {options}".split())
        assert result.exit_code == 0, result.output
        assert pl.read_csv("queue.csv")["probability"].equals(queue["probability"])
    document = zipfile.ZipFile("model").read("model.json").decode()
    assert not [key for key in STREAM["customer"].unique() if key in document]


def test_compare_uses_history():
    options = {"learner": "logistic", "remedy": "none", "folds": 2, "jobs": 1}
    compared = br.compare(TRAINING, **ROLES, history="auto", label_delay="2d", **options)
    assert "terminal_events_in_a_row" in compared.prepared.features


def test_monitor_scores_with_the_past(model, queue):
    options = ROLES | {"since": LATER["ts"][len(LATER) // 2].date()}
    by_model = br.monitor(LATER, model=model, past=TRAINING, **options).report.to_dict()
    by_file = br.monitor(queue, score="probability", flag="flag", **options).report.to_dict()
    assert by_model["periods"] == by_file["periods"]
    with pytest.raises(br.InputError, match="--past"):
        br.monitor(LATER, model=model, **options)


def test_a_challenge_case_gets_the_history_that_it_had(model, queue, tmp_path):
    cases = br.ChallengeSet(tmp_path / "cases.db")
    cases.add(
        LATER[::3], target="fraud", id="id", source="review", verified="all", verified_on="today"
    )
    caught = queue[::3].filter(fraud=1)["flag"]
    recall = cases.run(model, past=STREAM).report.to_dict()["recall"]
    assert (recall["count"], recall["total"]) == (caught.sum(), len(caught))
