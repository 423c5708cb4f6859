"""A state gives the features of one batch, however the rows come, and survives what runs do."""

import shutil
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from baserate.errors import BaserateWarning, InputError
from baserate.features.history import state as state_module
from baserate.features.history.codes import key_codes
from baserate.features.history.database import Database
from baserate.features.history.plan import Key
from baserate.features.history.records import ticks
from baserate.features.history.state import HistoryState
from baserate.tables import collect, role
from tests.features.history.streams import HISTORY, PLAN, in_one_batch, lazy, stream

ROWS = stream()
FEATURES = in_one_batch(ROWS)
RELEASED = Path(__file__).parent / "format_1"
time = pl.col(role.TIME)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


def run(path, rows, past=None, events=None, history=HISTORY, allow_gap=False):
    with closing(Database(path, history.plan)) as database, database.transaction():
        state = HistoryState(database, history)
        if events is not None:
            state.add_events(key_codes(events[role.ID]), ticks(events[role.KNOWN_AT]))
        featured = state.replay(lazy(rows), lazy(past), len(rows), allow_gap)
        return collect(featured).select(history.plan.names)


def days(first, last, rows=ROWS):
    return rows.filter(time.is_between(first, last))


def expected(first, last):
    return FEATURES.filter(ROWS[role.TIME].is_between(first, last))


def contents(path):
    with closing(sqlite3.connect(path)) as database:
        return list(database.iterdump())


@pytest.mark.parametrize("step", [7, 60, 300])
def test_batches_of_any_size_give_the_features_of_one(path, step):
    found = [run(path, part) for part in ROWS.iter_slices(step)]
    assert pl.concat(found).equals(FEATURES)


def test_single_rows_give_them_too_even_at_one_time(path):
    run(path, ROWS[:0], past=ROWS[:200])
    assert pl.concat(run(path, row) for row in ROWS[200:230].iter_slices(1)).equals(
        FEATURES[200:230]
    )


def test_a_large_run_is_taken_in_parts(path, monkeypatch):
    monkeypatch.setattr(state_module, "_ROWS_AT_ONCE", 41)
    assert run(path, ROWS[150:].reverse(), past=ROWS).equals(FEATURES[150:].reverse())


def test_labels_count_as_they_arrive(path):
    blind = ROWS.drop(role.LABEL, role.KNOWN_AT)
    known = pl.max_horizontal(time + 3, role.KNOWN_AT)
    for day in range(0, 100, 3):
        arrived = ROWS.filter(role.LABEL, known.is_between(day - 1, day + 2))
        assert run(path, days(day, day + 2, blind), events=arrived).equals(expected(day, day + 2))


def test_labels_may_come_with_their_rows_again(path):
    run(path, days(0, 46))
    run(path, days(47, 49).drop(role.LABEL))
    assert run(path, days(50, 60), past=days(0, 49)).equals(expected(50, 60))


def test_a_label_that_comes_long_after_it_was_known_still_counts_once(path):
    rows = pl.DataFrame({role.TIME: np.arange(20.0), "card": "a", "shop": 1, "amount": 5.0})
    rows = rows.with_columns(time.cast(pl.String).alias(role.ID))
    run(path, rows[:18])
    event = rows[1].with_columns((time + 3).alias(role.KNOWN_AT))
    found = [run(path, rows[at], events=event).row(0, named=True) for at in (18, 19)]
    assert [one["card_time_since_last_event"] for one in found] == [17, 18]
    assert 0 < found[1]["card_events_10"] < found[0]["card_events_10"] < 1


@pytest.mark.parametrize("with_id", [True, False])
def test_a_rerun_gives_the_same_and_counts_nothing_twice(path, with_id):
    rows = ROWS if with_id else ROWS.drop(role.ID)
    whole = in_one_batch(rows)
    for first, last in [(0, 200), (0, 200), (200, 220), (220, 240), (200, 220), (230, 300)]:
        assert run(path, rows[first:last]).equals(whole[first:last])


def test_a_rerun_is_the_same_after_late_rows_have_come(path):
    first = run(path, ROWS[:200:2], allow_gap=True)
    run(path, ROWS[195:200])
    assert run(path, ROWS[:200:2], allow_gap=True).equals(first)


def test_a_corrected_row_is_described_anew_and_counts_once(path):
    run(path, days(0, 50))
    corrected = run(path, days(50, 50).with_columns(pl.col("amount") * 2))
    ratio = "card_amount_ratio_to_usual"
    assert corrected[ratio].equals(2 * expected(50, 50)[ratio])
    assert run(path, days(51, 60)).equals(expected(51, 60))


def test_a_late_row_takes_its_true_place(path):
    is_late = ROWS[role.TIME].is_between(46, 49) & (pl.int_range(300, eager=True) % 2 == 0)
    run(path, days(0, 50, ROWS.filter(~is_late)), allow_gap=True)
    wanted = is_late | (ROWS[role.TIME] > 50)
    assert run(path, ROWS.filter(wanted)).equals(FEATURES.filter(wanted))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (days(30, 30).with_columns(pl.col(role.ID) + "x"), "more than 5 late"),
        (days(60, 70), "no row between 50 and 60"),
        (pl.concat([days(50, 50), days(60, 70)]), "no row between 50 and 60"),
        (pl.concat([days(51, 52), days(53, 53).with_columns(time + 1e5)]), "mistyped time"),
    ],
    ids=["too late", "hole", "hole behind a repeat", "stray time"],
)
def test_what_would_be_misread_is_refused_and_changes_nothing(path, rows, message):
    run(path, days(0, 50))
    before = contents(path)
    with pytest.raises(InputError, match=message):
        run(path, rows)
    assert contents(path) == before


def test_a_hole_is_mended_by_the_missing_rows_or_declared_quiet(path, tmp_path):
    run(path, days(0, 50))
    quiet = run(shutil.copy(path, tmp_path / "copy"), days(60, 70), allow_gap=True)
    assert quiet.equals(in_one_batch(pl.concat([days(0, 50), days(60, 70)])).tail(len(quiet)))
    assert run(path, days(60, 70), past=days(45, 59)).equals(expected(60, 70))


def test_a_new_state_does_not_start_in_the_middle_of_a_stream(path):
    with pytest.raises(InputError, match="holds no row from before 50"):
        run(path, days(50, 60))
    with pytest.warns(BaserateWarning, match="goes back only 4"):
        run(path, days(50, 60), past=days(46, 49))


def test_a_state_says_when_labels_have_stopped(path):
    history = replace(HISTORY, cadence=replace(HISTORY.cadence, event_gap=0.5))
    run(path, days(0, 50), history=history)
    with pytest.warns(BaserateWarning, match="knows of no event since"):
        run(path, days(51, 70).drop(role.LABEL), history=history)


def test_old_entries_expire_and_the_file_shrinks(path):
    sizes = []
    for month in range(8):
        rows = stream(3_000 if month == 1 else 100, month, days=30).with_columns(
            time + 30 * month,
            pl.col(role.ID, "card") + f" of month {month}",
            pl.col(role.KNOWN_AT) + 30 * month,
        )
        run(path, rows)
        sizes.append(path.stat().st_size)
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM key_0").fetchone()[0] <= 2 * 25
    assert max(sizes[4:]) < sizes[1] / 5


def test_machines_with_their_own_clocks_join_at_any_time(path):
    plan = replace(PLAN, keys=(Key("card", ("amount",)),), own_clock=True)
    history = replace(HISTORY, plan=plan, cadence=replace(HISTORY.cadence, silences=(1.0,)))
    life = ROWS.unique(role.TIME, maintain_order=True)
    old, new = (life.with_columns(pl.col(role.ID) + n, card=pl.lit(n)) for n in ("old", "new"))
    run(path, old[:80], history=history)
    both = pl.concat([old[80:], new[:20]])
    whole = in_one_batch(pl.concat([old, new]), plan)
    assert run(path, both, history=history).equals(whole[80:120])
    with pytest.raises(InputError, match="card 'new' lacks the rows just before its time 21"):
        run(path, new[21:], history=history)


def test_a_run_that_is_killed_leaves_the_state_whole(path, tmp_path):
    """The files as they stand in the middle of a run are what a kill would leave."""
    run(path, days(0, 50))
    before = contents(path)
    with closing(Database(path, PLAN)) as database, database.transaction():
        database.execute("PRAGMA cache_size = 1")
        HistoryState(database, HISTORY).replay(lazy(days(51, 99)), None, 150, False)
        for suffix in ("", "-wal"):
            shutil.copy(f"{path}{suffix}", f"{tmp_path}/killed{suffix}")
    assert (tmp_path / "killed-wal").stat().st_size > 0
    assert contents(tmp_path / "killed") == before
    assert run(tmp_path / "killed", days(51, 99)).equals(expected(51, 99))


def test_runs_take_turns(path):
    found = []
    runs = [threading.Thread(target=lambda: found.append(run(path, days(0, 50)))) for _ in range(3)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, runs))
    assert [features.equals(expected(0, 50)) for features in found] == [True] * 3
    assert run(path, days(51, 99)).equals(expected(51, 99))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 2", "Upgrade baserate"),
        ("PRAGMA application_id = 7", "not a baserate state"),
        ("UPDATE plan SET plan = replace(plan, 'amount', 'fee')", "other history features"),
        ("UPDATE key_0 SET entry = substr(entry, 9)", "damaged"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(path, change, message):
    run(path, days(0, 50))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(change)
    with pytest.raises(InputError, match=message):
        run(path, days(51, 60))


def test_a_file_that_is_no_database_is_left_alone(path):
    path.write_text("id,amount\n" * 100)
    with pytest.raises(InputError, match="not a database"):
        run(path, ROWS)
    assert path.read_text() == "id,amount\n" * 100
