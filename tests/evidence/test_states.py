from datetime import date, datetime, time, timedelta

import narwhals as nw
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baserate import audit
from baserate.errors import InputError
from baserate.evidence import Labelling, State, Window
from baserate.evidence.labels.stray_dates import credible_span, credible_ticks
from baserate.tables import collect, open_with_roles, role
from tests.evidence.tables import Chosen, moments, state_names, states_of

OLD, NEW, LATER = "2024-01-10", "2024-06-20", "2024-08-01"
STORY = [
    # label, happened, known, reviewed, exposed, state on 30 June under a window of 60 days
    (1, OLD, OLD, True, False, "unexposed"),
    (None, OLD, None, True, True, "unknown"),
    (1, OLD, "2024-06-30 23:59", False, True, "positive"),
    (1, NEW, NEW, False, None, "positive"),
    (1, OLD, None, False, True, "positive"),
    (0, NEW, NEW, True, True, "confirmed_negative"),
    (0, OLD, None, True, True, "confirmed_negative"),
    (0, NEW, LATER, True, True, "pending"),
    (1, NEW, "2024-07-01", True, True, "pending"),
    (0, NEW, None, False, True, "pending"),
    (1, LATER, None, False, True, "pending"),
    (1, OLD, LATER, True, True, "presumed_negative"),
    (0, OLD, None, False, True, "presumed_negative"),
]


def story(**given):
    label, happened, known, reviewed, exposed, _ = zip(*STORY, strict=True)
    columns = {"y": label, "t": moments(*happened), "k": moments(*known)}
    roles = {"time": "t", "known_at": "k", "reviewed": "r", "exposed": "e"}
    return states_of(columns | {"r": reviewed, "e": exposed}, **roles, **given)


def test_first_matching_state_wins():
    states = story(as_of="2024-06-30", maturity="60d")
    assert state_names(states) == [row[-1] for row in STORY]
    assert sum(states.counts.values()) == len(STORY)
    assert states.counts["pending"] == 4


def test_immature_cohorts_go_whole_and_later_outcomes_do_not_exist():
    usable = collect(story(as_of="2024-06-30", maturity="60d").usable)
    assert usable[role.ROW].to_list() == [2, 4, 6, 11, 12]
    assert usable[role.LABEL].to_list() == [True, True, False, False, False]


def test_without_a_window_only_rows_yet_to_happen_are_pending():
    assert story(as_of="2024-06-30").counts["pending"] == 1


def test_a_fold_trains_on_what_was_known_at_its_cut():
    states = story(as_of="2024-12-31", maturity="60d")
    frame = collect(states.usable)
    usable, labels = states.at_cut(frame, datetime(2024, 6, 30))
    assert frame[role.ROW].filter(usable).to_list() == [2, 4, 6, 11, 12]
    assert labels[usable].tolist() == [False, True, False, False, False]


def test_a_label_delay_sets_no_row_aside_but_keeps_young_rows_from_a_fold():
    days = moments("2024-01-01", "2024-01-02 23:59", "2024-01-03", "2024-01-09")
    columns = {"y": [1, 1, 1, 0], "t": days, "k": moments("2024-01-20", "2024-01-04", None, None)}
    states = states_of(columns, time="t", known_at="k", label_delay="7d")
    frame = collect(states.usable)
    assert frame.height == 4
    usable, labels = states.at_cut(frame, datetime(2024, 1, 10))
    assert usable.tolist() == [True, True, False, False]
    assert labels[usable].tolist() == [False, True]
    known = collect(states.rows.select(states.labelling.known_from().alias("at")))["at"]
    expected = moments("2024-01-20", "2024-01-09 23:59", "2024-01-10", "2024-01-16")
    assert known.to_list() == expected.to_list()


def test_a_label_delay_counts_in_the_unit_of_numeric_times():
    states = states_of({"y": [0, 1, 0], "t": [1, 2, 3]}, time="t", label_delay=2)
    assert states.at_cut(collect(states.rows), 4.5)[0].tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("times", "written", "message"),
    [
        (moments(OLD, NEW), "7", "with its unit"),
        (moments(OLD, NEW), "999y", "100 years"),
        ([1, 2], "7d", "plain number"),
    ],
)
def test_a_label_delay_must_suit_the_times(times, written, message):
    with pytest.raises(InputError, match=message):
        states_of({"y": [0, 1], "t": times}, time="t", label_delay=written)


def test_default_date_is_the_latest_in_the_table_and_ignores_placeholders():
    columns = {"y": [0, 1, 0], "t": moments(OLD, OLD, NEW), "k": moments(None, LATER, "9999-12-31")}
    states = states_of(columns, time="t", known_at="k", maturity="60d")
    assert (states.as_of.date(), states.as_of_given) == (date(2024, 8, 1), False)
    assert state_names(states) == ["presumed_negative", "positive", "pending"]


def test_without_options_labels_are_taken_as_they_are():
    states = states_of({"y": [0, 1, None]})
    assert states.as_of is None
    assert state_names(states) == ["presumed_negative", "positive", "unknown"]
    usable, labels = states.at_cut(collect(states.rows), 1.0)
    assert (usable.tolist(), labels.tolist()) == ([True, True, False], [False, True, False])


@pytest.mark.parametrize(("written", "key"), [("60d", "plus_60_days"), ("13m", "plus_13_months")])
def test_windows_match_the_reference_calendar(reference, written, key):
    window = Window.parse(written)
    for case in reference["calendar"]["cases"]:
        columns = {"y": [0], "t": moments(case["start"] + " 23:30")}
        closed = date.fromisoformat(case[key]) + timedelta(1)
        assert window.matures_on(date.fromisoformat(case["start"])) == closed
        for as_of, state in ((case[key], "pending"), (closed, "presumed_negative")):
            states = states_of(columns, time="t", maturity=written, as_of=as_of)
            assert state_names(states) == [state]
        assert collect(states.rows.select(states.labelling.matures_on())).item().date() == closed


def test_reg_e_counts_from_the_statement(reference):
    case = reference["calendar"]["statement_example"]
    columns = {"y": [0, 0], "t": moments(*[case["transaction"]] * 2)}
    columns["s"] = moments(case["statement_sent"], None)
    given = {"time": "t", "maturity": "reg-e", "statement_date": "s"}
    assert state_names(states_of(columns, as_of=case["last_day"], **given)) == ["pending"] * 2
    later = given | {"as_of": "2024-04-02"}
    assert state_names(states_of(columns, **later)) == ["presumed_negative", "pending"]
    assert state_names(states_of(columns, statement_lag=30, **later)) == ["presumed_negative"] * 2


@pytest.mark.parametrize("preset", ["reg-e", "uk-psr"])
def test_thirty_days_old_is_pending_under_both_presets(preset):
    columns = {"y": [0], "t": moments("2024-05-31")}
    states = states_of(columns, time="t", maturity=preset, statement_lag="0d", as_of="2024-06-30")
    assert state_names(states) == ["pending"]


@given(st.dates(date(2023, 1, 1), date(2025, 12, 31)), st.sampled_from(["0d", "45d", "1m", "13m"]))
def test_one_date_and_a_date_for_each_row_agree(day, written):
    as_of = datetime.combine(day, time.max)
    happened = pl.datetime_range(as_of - timedelta(420), as_of + timedelta(3), "7h", eager=True)
    rows = nw.from_native(pl.DataFrame({role.TIME: happened, role.LABEL: False, "own": as_of}))
    labelling = Labelling(frozenset([role.TIME]), Window.parse(written))
    both = rows.select(one=labelling.state(as_of), each=labelling.state(nw.col("own")))
    assert (both["one"] == both["each"]).all()
    assert set(both["one"]) == {State.PENDING, State.PRESUMED_NEGATIVE}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"maturity": "60d"}, "--time"),
        ({"maturity": "soon", "time": "t"}, "90d"),
        ({"maturity": "9999y", "time": "t"}, "100 years"),
        ({"maturity": "reg-e", "time": "t"}, "--statement-lag"),
        ({"maturity": "60d", "time": "n"}, "holds numbers"),
        ({"as_of": "2024-01-01"}, "--known-at"),
    ],
)
def test_options_that_cannot_work_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        states_of({"y": [0], "t": moments(OLD), "n": [3.5]}, **given)


@pytest.mark.parametrize(
    ("zone", "state"), [("America/New_York", "presumed_negative"), ("UTC", "pending")]
)
def test_days_are_those_of_the_chosen_time_zone(zone, state):
    columns = {"y": [0], "t": ["2024-03-01T23:30:00-05:00"]}
    states = states_of(columns, time="t", maturity="30d", as_of="2024-04-01", time_zone=zone)
    assert state_names(states) == [state]


def test_the_ends_of_the_calendar_are_dates_too():
    assert story(as_of="9999-12-31", maturity="13m").counts["pending"] == 0
    assert story(as_of="0001-01-01", maturity="13m").counts["pending"] == len(STORY) - 2


def test_a_table_with_nothing_mature_says_so():
    states = states_of({"y": [0, 1], "t": moments(OLD, NEW)}, time="t", maturity="13m")
    with pytest.raises(InputError, match="1 positive, 1 pending"):
        states.require_usable()


@pytest.mark.parametrize(
    ("as_of", "known"),
    [("2024-02-01", 1), ("2024-02-01T00:00:00", 0), ("2024-02-01T01:00:00+01:00", 0)],
)
def test_an_as_of_at_midnight_is_not_the_whole_day(as_of, known):
    columns = {"y": [1, 0], "k": moments("2024-02-01 10:00", None)}
    assert states_of(columns, known_at="k", as_of=as_of).counts["positive"] == known


def daily(rows=600, days=200):
    times = [datetime(2024, 1, 1) + timedelta(days * row / rows) for row in range(rows)]
    return {"y": [row % 10 == 0 for row in range(rows)], "t": times, "k": list(times)}


@pytest.mark.parametrize("column", ["t", "k"])
@pytest.mark.parametrize("stray", [datetime(2025, 7, 18), datetime(2024, 9, 18)])
def test_one_stray_date_moves_no_window(column, stray):
    roles = {"time": "t", "known_at": "k", "maturity": "60d"}
    clean, mistyped = daily(), daily()
    mistyped[column][599 if column == "t" else 0] = stray
    expected, found = states_of(clean, **roles), states_of(mistyped, **roles)
    assert (found.as_of, found.counts) == (expected.as_of, expected.counts)


def test_an_audit_names_stray_dates_and_keeps_its_periods():
    table = daily()
    table["t"][10], table["t"][599] = datetime(1970, 1, 1), datetime(2042, 7, 18)
    roles = {"time": "t", "known_at": "k", "maturity": "60d"}
    clean, found = (audit(pl.DataFrame(rows), "y", **roles) for rows in (daily(), table))
    assert (found.timeline.period, found.late.curve.span) == ("week", clean.late.curve.span)
    (note,) = found.report.to_dict()["notes"]
    assert "2 rows far outside" in note and "row 599" in note


def test_sparse_slow_and_seasonal_tables_have_no_strays():
    rng = np.random.default_rng(0)
    shapes = {
        "sparse": lambda: rng.uniform(0, 3_000, 60),
        "growing": lambda: 2_000 * rng.random(2_000) ** 0.5,
        "summers": lambda: 365 * rng.integers(0, 4, 500) + rng.uniform(0, 90, 500),
        "monthly": lambda: 30.5 * rng.integers(0, 24, 300),
    }
    for name, draw in shapes.items():
        days = [np.unique(draw().astype(int), return_counts=True) for _ in range(100)]
        cut = [credible_ticks(*one) != slice(0, len(one[0])) for one in days]
        assert np.mean(cut) <= (0.1 if name == "growing" else 0), name


def test_a_stray_number_is_outside_the_span():
    options = Chosen(target="y", time="t")
    cases = open_with_roles(pl.DataFrame({"y": [0, 1] * 100, "t": [*range(199), 10**9]}), options)
    span = credible_span(cases)
    assert (span.first, span.last) == (0, 198)
