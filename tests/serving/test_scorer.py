import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import baserate as br
from baserate.models.inference.base import Blend, Chance, Linear, Part
from baserate.models.inference.predictor import PlainPredictor
from baserate.models.inference.row_program import RowProgram
from tests.serving.streams import answers, answers_of, stream

FORMAT_1 = Path(__file__).parents[1] / "workflow/format_1"
ROW = {
    "size": 1.5,
    "count": 2,
    "shop": "web",
    "gift": True,
    "opened": datetime(2025, 3, 1, 12, tzinfo=UTC),
    "note": "please send the parcel to the usual door",
    "years": 0.5,
}
pytestmark = pytest.mark.filterwarnings("ignore::baserate.BaserateWarning")


@pytest.fixture(scope="module")
def table():
    rng, rows = np.random.default_rng(0), 1_200
    size, years, urgent = rng.normal(size=rows), rng.uniform(0.1, 1, rows), rng.random(rows) < 0.15
    shop = rng.choice(["web", "till", "café", "7"], rows)
    rate = np.exp(-2.5 + size + 1.5 * urgent + (shop == "café"))
    words = ["".join(rng.choice(list("abcdefghij"), 5)) for _ in range(300)]
    return pl.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.05, -999, size),
            "count": rng.poisson(2, rows),
            "shop": shop,
            "gift": rng.random(rows) < 0.3,
            "opened": [
                ROW["opened"] + timedelta(hours=h) for h in rng.integers(0, 999, rows).tolist()
            ],
            "note": [" ".join([*rng.choice(words, 7), "urgent" * int(u)]) for u in urgent],
            "years": years,
            "y": rng.random(rows) < -np.expm1(-rate * years),
        }
    )


@pytest.fixture(scope="module")
def model(table):
    """The default learner, with every kind of column and of fitted step."""
    costs = {"miss_cost": 10, "false_alarm_cost": "COUNT", "review_cost": 1}
    blanks = {"missing": ["size=-999", "Unknown"], "time_zone": "Europe/Paris"}
    return br.fit(
        table, "y", exposure="years", increasing="size", independent=True, jobs=1, **costs, **blanks
    )


@pytest.fixture(scope="module")
def scorer(model):
    return model.scorer()


def assert_as_in_a_batch(decisions, queue):
    assert [one.probability for one in decisions] == pytest.approx(
        queue["probability"].to_list(), rel=1e-12
    )
    assert answers(decisions) == answers_of(queue)
    if "expected_saving" in queue.columns:
        savings = [one.expected_saving for one in decisions]
        assert savings == pytest.approx(queue["expected_saving"].to_list())


def test_rows_are_decided_and_explained_as_in_a_batch(model, scorer, table):
    queue = model.apply(table[:300])
    assert set(model.features) == set(ROW)
    assert 10 < queue["flag"].sum() < 290
    assert_as_in_a_batch(list(map(scorer.decide, table[:300].to_dicts())), queue)


WORDS = [
    "",
    " ",
    "NA",
    "n/a",
    "unknown",
    " UNKNOWN",
    "-999",
    "-999.0",
    "abc",
    "true",
    "FALSE",
    "yes",
]
NUMBERS = st.floats() | st.integers(-(2**63), 2**63 - 1) | st.sampled_from([0, -0.0, 7, 7.0, -999])
WRITTEN = ["7", "007", "1.250", "1,234.50", " 2.5 ", "1e3", "$5", "5%", "+3", "inf", "1_000", "٣"]
ZONES = st.sampled_from([None, UTC, timezone(timedelta(hours=-7))])
TIMES = st.datetimes(datetime(1950, 1, 1), datetime(2035, 1, 1), timezones=ZONES)
TIMES_WRITTEN = [
    "2025-03-04 05:06",
    "2025-02-30T10:00",
    "4 March 2025 10:00",
    "2025-03-04T05:06:07Z",
]
AWKWARD = {
    "size": NUMBERS | st.sampled_from(WRITTEN),
    "count": NUMBERS | st.sampled_from(WRITTEN),
    "years": NUMBERS,
    "shop": NUMBERS | st.sampled_from([" WEB ", "cafe\u0301", "CAFÉ", "7.0", "07"]) | st.text(),
    "gift": st.sampled_from([0, 1, 1.0, 2, " true", "0"]),
    "opened": TIMES
    | TIMES.map(datetime.isoformat)
    | st.dates(date(1990, 1, 1), date(2030, 1, 1))
    | st.sampled_from(TIMES_WRITTEN),
    "note": st.text() | st.sampled_from(["URGENT!", 12]),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_value_is_read_as_score_reads_it_or_refused_by_both(model, scorer, name):
    @settings(max_examples=25, phases=[Phase.generate])
    @given(AWKWARD[name] | st.sampled_from([None, True, *WORDS]))
    def check(value):
        row = ROW | {name: value}
        try:
            queue = model.apply(pl.DataFrame([row]), jobs=1)
        except br.InputError:
            with pytest.raises(br.InputError, match=name) as refusal:
                scorer.decide(row)
            assert refusal.value.field == name
        else:
            assert_as_in_a_batch([scorer.decide(row)], queue)

    check()


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ({"size": np.float32(0.25), "count": np.int8(3)}, {"size": 0.25, "count": 3}),
        ({"size": Decimal("0.25"), "shop": np.str_("till")}, {"size": 0.25, "shop": "till"}),
        (
            {"size": pd.NA, "shop": np.nan, "opened": pd.NaT},
            dict.fromkeys(["size", "shop", "opened"]),
        ),
        ({"opened": pd.Timestamp(ROW["opened"]), "gift": np.True_, "other": [1]}, {}),
        ({"opened": np.datetime64("2025-03-01T13:00", "ns")}, {}),
    ],
)
def test_values_from_numpy_and_pandas_count_as_plain_ones(scorer, given, plain):
    assert scorer.decide(ROW | given) == scorer.decide(ROW | plain)


@pytest.mark.parametrize("name", ROW)
def test_a_missing_field_or_a_bad_value_is_named(scorer, name):
    without = {other: value for other, value in ROW.items() if other != name}
    for row in (
        without,
        *(ROW | {name: bad} for bad in ([1], {}, b"x", object(), 10**5000, "\ud800")),
    ):
        with pytest.raises(br.InputError, match=name):
            scorer.decide(row)
    assert scorer.decide(without | {name.upper(): ROW[name]}) == scorer.decide(ROW)


def test_a_list_names_its_bad_row(scorer):
    with pytest.raises(br.InputError, match=r"Row 2: .*'years'"):
        scorer.decide_all([ROW, ROW | {"years": -1}])
    with pytest.raises(br.InputError, match="Row 1: A row must map"):
        scorer.decide_all([[1, 2]])


def kinds_in(state):
    if isinstance(state, dict):
        return {state["kind"]}.union(*map(kinds_in, state.values()))
    return set().union(*map(kinds_in, state)) if isinstance(state, list) else set()


def test_every_kind_of_stored_part_runs_on_one_row(model, table):
    rows = pl.read_csv(FORMAT_1 / "rows.csv", try_parse_dates=True)
    cases = [(br.load(path).predictor, rows) for path in sorted(FORMAT_1.glob("*.baserate"))]
    own = model.predictor
    line = Linear(np.ones(own.features.width) / 50)
    votes = Blend((Chance(line), Blend((), np.zeros(0), 0.5)), np.array([2.0, -1.0]))
    plain = table.filter(pl.col("size") > -999)[:50]
    cases += [(own, plain), (PlainPredictor(own.features, votes, own.calibration), plain)]
    for predictor, frame in cases:
        program, matrix = RowProgram.of(predictor).probability, predictor.features.encode(frame)
        singly = [program(matrix[[i]]) for i in range(len(matrix))]
        assert singly == pytest.approx(predictor.from_matrix(matrix), rel=1e-11)
    assert kinds_in([predictor.member.state() for predictor, _ in cases]) == set(Part.kinds)


def test_a_model_without_reasons_and_one_of_unlabelled_events_decide_too(table):
    old, row = br.load(FORMAT_1 / "logistic.baserate"), pl.read_csv(FORMAT_1 / "rows.csv")[:1]
    decision = old.scorer().decide(row.row(0, named=True))
    assert decision.probability == pytest.approx(old.apply(row)["probability"].item())
    few = table["size", "shop", "y"]
    hidden = br.fit(few, "y", learner="logistic", label_frequency=0.3, independent=True, jobs=1)
    assert_as_in_a_batch(hidden.scorer().decide_all(few[:99].to_dicts()), hidden.apply(few[:99]))


def test_threads_get_the_same_answers(scorer, table):
    rows = table.to_dicts()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scorer.decide, rows)) == scorer.decide_all(rows)


def test_a_decision_can_be_sent_to_another_process(scorer):
    decision = scorer.decide(ROW | {"size": 3.0, "years": 1.0})
    sent = pickle.dumps(decision)
    assert pickle.loads(sent).reasons == decision.reasons != []
    assert len(sent) < 500


def in_a_fork(work):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(False)

    def run():
        try:
            sender.send(work())
        except br.InputError as error:
            sender.send(str(error))

    worker = context.Process(target=run, daemon=True)
    worker.start()
    try:
        assert receiver.poll(60), "The worker hangs."
        return receiver.recv()
    finally:
        worker.kill()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_decides_rows_and_refuses_tables_at_once(model, scorer, table):
    rows = table[:40].to_dicts()
    assert answers(in_a_fork(lambda: scorer.decide_all(rows))) == answers(scorer.decide_all(rows))
    assert in_a_fork(lambda: model.scorer().decide(ROW)) == scorer.decide(ROW)
    assert "'size' must be a number" in in_a_fork(lambda: scorer.decide(ROW | {"size": "much"}))
    assert "forked" in in_a_fork(lambda: model.apply(table))
    assert "forked" in in_a_fork(lambda: model.probabilities(table))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_shares_the_state(capped, tmp_path):
    first, second, third = stream()[1][:3].to_dicts()
    with capped.scorer(state=tmp_path / "state.db") as scorer:
        scorer.decide(first)
        decided = in_a_fork(lambda: scorer.decide_all([first, second]))
        assert [one.repeated for one in decided] == [True, False]
        assert [one.repeated for one in scorer.decide_all([second, third])] == [True, False]


READY = """
import pickle, sys, baserate as br
from numba.core.dispatcher import Dispatcher

def loaded():
    found = (one for module in list(sys.modules.values()) for one in vars(module).values())
    kernels = (one for one in found if issubclass(type(one), Dispatcher))
    return set(sys.modules), {repr(one): one.signatures for one in kernels}

for model, options, rows in pickle.load(sys.stdin.buffer):
    scorer = model.scorer(**options)
    before = loaded()
    decisions = [scorer.decide(row) for row in rows]
    assert any([one.reasons for one in decisions])
    if options:
        assert all(scorer.add_label(row["id"]) for row in rows[:20])
    after = loaded()
    assert after == before, (after[0] - before[0], after[1])
"""


def test_no_call_loads_or_compiles_anything(model, table, remembering, tmp_path):
    options = {"state": tmp_path / "state.db", "allow_gap": True}
    cases = [
        (model, {}, table[:200].to_dicts()),
        (remembering, options, stream()[1][:600].to_dicts()),
    ]
    subprocess.run([sys.executable, "-c", READY], input=pickle.dumps(cases), check=True)
