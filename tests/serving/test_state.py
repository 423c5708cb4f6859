import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta

import polars as pl
import pytest

import baserate as br
from baserate.serving import scorer as scorer_module
from tests.serving.streams import DAY, ROLES, answers, answers_of, stream

pytestmark = pytest.mark.filterwarnings("ignore::baserate.BaserateWarning")


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state.db"


def query(state, text):
    with closing(sqlite3.connect(state)) as connection:
        return connection.execute(text).fetchall()


def flags_of(scorer, rows):
    return rows.with_columns(flag=pl.Series([scorer.decide(row).flag for row in rows.to_dicts()]))


def test_single_rows_and_labels_give_the_history_of_a_batch(remembering, state):
    past, new = stream()
    blank = pl.int_range(pl.len()) % 37 == 0
    new = new[:700].with_columns(terminal=pl.when(~blank).then("terminal"))
    queue, decisions = remembering.apply(new, past=past), []
    for part, options in ((new[:350], {"past": past}), (new[350:], {})):
        with remembering.scorer(state=state, **options) as scorer:
            for row in part.to_dicts():
                decisions.append(scorer.decide(row))
                assert scorer.add_label(row["id"], row["fraud"])
    assert [one.probability for one in decisions] == pytest.approx(
        queue["probability"].to_list(), rel=1e-12
    )
    assert answers(decisions) == answers_of(queue)
    assert not remembering.apply(new.drop("fraud"), past=past)["probability"].equals(
        queue["probability"]
    )
    assert not scorer.add_label("never seen")


@pytest.mark.parametrize("with_ids", [True, False])
def test_batches_and_single_rows_take_turns_in_one_state(remembering, state, with_ids):
    past, new = stream()
    new = new[:90].drop("fraud").with_columns(id=pl.when(with_ids).then("id"))
    expected = remembering.apply(new, past=past)["probability"].to_list()
    remembering.apply(new[:30], past=past, state=state)
    with remembering.scorer(state=state) as scorer:
        singly = [one.probability for one in scorer.decide_all(new[20:60].to_dicts())]
    assert singly == pytest.approx(expected[20:60], rel=1e-12)
    assert remembering.apply(new[50:], state=state)["probability"].to_list() == expected[50:]
    assert query(state, "SELECT rows FROM progress") == [(len(past) + 90,)]


def test_history_needs_a_past_and_can_do_without_a_file(remembering, capped):
    past, new = stream()
    with pytest.raises(br.InputError, match="--state FILE"):
        remembering.scorer()
    with pytest.raises(br.InputError, match="no use for --past"):
        capped.scorer(past=past)
    expected = remembering.apply(new[:1], past=past)["probability"].item()
    assert remembering.scorer(past=past).decide(
        new.row(0, named=True)
    ).probability == pytest.approx(expected)


def test_a_repeated_id_gets_its_first_answer_and_counts_once(remembering, state):
    row = stream()[1].row(0, named=True) | {"amount": 9_000.0}
    with remembering.scorer(state=state, allow_gap=True) as scorer:
        first = scorer.decide(row)
        assert first.reasons
    with remembering.scorer(state=state) as scorer:
        again = scorer.decide(row | {"id": str(row["id"]), "amount": 1.0})
        assert (again, again.reasons, again.repeated) == (first, first.reasons, True)
    assert query(state, "SELECT rows FROM progress") == [(1,)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ts": None}, "needs a time"),
        ({"ts": "2001-01-01T10:00"}, "late"),
        ({"ts": datetime.now() + timedelta(400)}, "in the future"),
        ({"amount": None}, "is a cost"),
    ],
)
def test_a_refused_row_or_list_leaves_the_state_as_it_was(remembering, state, change, message):
    first, second, third = stream()[1][:3].to_dicts()
    with remembering.scorer(state=state, allow_gap=True) as scorer:
        scorer.decide(first)
        before = [query(state, f"SELECT * FROM {name}") for name in ("key_0", "progress")]
        with pytest.raises(br.InputError, match=f"Row 2: .*{message}") as refusal:
            scorer.decide_all([second, third | change])
        assert [refusal.value.field] == list(change)
        assert [query(state, f"SELECT * FROM {name}") for name in ("key_0", "progress")] == before
        assert not scorer.decide(second).repeated


def test_a_hole_in_the_stream_is_refused(remembering, state):
    past, new = stream()
    with pytest.raises(br.InputError, match="--allow-gap"):
        remembering.scorer(state=state, past=past).decide(new.row(-1, named=True))


@pytest.mark.parametrize("label", ["banana", None, [1], "pending"])
def test_a_label_that_is_neither_class_is_refused(capped, state, label):
    with pytest.raises(br.InputError, match="true, false or a value"):
        capped.scorer(state=state).add_label(1, label)


def test_the_cap_holds_across_calls_restarts_and_threads(capped, state):
    new = stream()[1]
    passing = flags_of(capped.scorer(), new)
    assert passing.group_by(DAY).agg(pl.sum("flag"))["flag"].max() > 3
    parts = []
    for part in new.iter_slices(130):
        with capped.scorer(state=state, reasons=0) as scorer:
            parts.append(flags_of(scorer, part))
    first_three = passing.select(pl.col("flag") & (pl.col("flag").cum_sum().over(DAY) <= 3))
    assert pl.concat(parts)["flag"].equals(first_three["flag"])
    risky = passing.filter("flag").row(0, named=True)
    rows = [risky | {"id": f"r{n}", "ts": risky["ts"] + timedelta(700)} for n in range(60)]
    scorers = [capped.scorer(state=state) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda n: scorers[n % 2].decide(rows[n]).flag, range(60))) == 3


def test_an_entity_takes_one_place_for_all_its_rows(state):
    past, new = stream()
    model = br.fit(past, **ROLES, capacity="2 entities/day")
    passing = flags_of(model.scorer(), new).filter("flag")
    assert 0.5 < passing.select(DAY, "customer").n_unique() / (2 * 20) < 1.6
    risky, cards = passing.row(0, named=True), ["a", "a", "b", "c", "a", None]
    rows = [risky | {"id": n, "customer": card} for n, card in enumerate(cards)]
    flags = [one.flag for one in model.scorer(state=state).decide_all(rows)]
    assert flags == [True, True, True, False, True, False]
    batch = pl.DataFrame(rows)[2:4]
    assert model.apply(batch, state=state)["flag"].to_list() == [1, 0]


def test_a_percentage_is_a_cap_on_the_rows_so_far(state):
    past, new = stream()
    model = br.fit(past, **ROLES, capacity="5%/day")
    flagged = flags_of(model.scorer(state=state), new)
    so_far = pl.col("flag").cum_sum().over(DAY) / (pl.int_range(pl.len()).over(DAY) + 1)
    assert flagged.select(so_far.max()).item() == 0.05
    assert flagged["flag"].mean() > 0.02
    other = state.with_name("batches.db")
    runs = [
        [model.apply(part, state=other)["flag"].sum() for part in new[:240].iter_slices(40)]
        for _ in range(2)
    ]
    assert 0 < sum(runs[0]) <= sum(runs[1]) <= 12
    assert query(other, "SELECT sum(cases) FROM periods") == [(240,)]


def test_old_entries_go_as_rows_come_and_a_full_day_stays_full(capped, state, monkeypatch):
    monkeypatch.setattr(scorer_module, "_CALLS_PER_SWEEP", 10)
    risky = flags_of(capped.scorer(), stream()[1]).filter("flag").row(0, named=True)
    with capped.scorer(state=state) as scorer:
        scorer.decide_all([risky | {"id": n} for n in range(50)])
        later = time.time() + 100 * 86_400
        monkeypatch.setattr(time, "time", lambda: later)
        assert not any(scorer.decide(risky | {"id": n}).flag for n in range(50, 150))
    assert query(state, "SELECT min(id), count(*) FROM answers") == [(50, 100)]
    assert query(state, "SELECT * FROM places") == []
