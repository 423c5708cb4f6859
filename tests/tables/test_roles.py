from datetime import datetime

import polars as pl
import pytest

from baserate.errors import InputError
from baserate.tables import SYNTHETIC, open_table, refuse_synthetic, role
from tests.tables.helpers import cases_of, role_of


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        ("0", "1"),
        ("0.0", "1.0"),
        ("no", "YES"),
        ("FALSE", "TRUE"),
        ("'-1'", "'1'"),
        ("N", "y"),
        ("legit", "fraud"),
        ("2", "4"),
    ],
)
def test_labels(no, yes, saved, either_way):
    path = saved(f"x,Y \n1,{no}\n2, {yes}\n3,\n4,{no.upper()} \n5,{no}\n6,N/A\n")
    cases = cases_of(path, target="y")
    assert role_of(cases, role.LABEL) == [False, True, None, False, False, None]
    assert (cases.positives, cases.blanks, cases.names) == (1, 2, {role.LABEL: "Y"})


def test_the_positive_value_can_be_named():
    frame = pl.DataFrame({"y": ["a", "B", "b", "c"]}).cast(pl.Categorical)
    cases = cases_of(frame, target="y", positive="b")
    assert role_of(cases, role.LABEL) == [False, True, True, False]
    assert "all count as negative" in cases.table.notes[0]


@pytest.mark.parametrize(
    ("labels", "positive", "events"),
    [
        ([0, 0], None, 0),
        ([1, 1], None, 2),
        (["legit"] * 2, "fraud", 0),
        (["legit"] * 2, None, 0),
        ([None, None], None, 0),
        (["?", "?"], None, 0),
    ],
)
def test_one_class_or_none_still_opens(labels, positive, events):
    cases = cases_of({"y": labels}, target="y", positive=positive)
    assert cases.positives == sum(map(bool, role_of(cases, role.LABEL))) == events


def test_every_role(saved, either_way):
    path = saved(
        "id,who,ts,known,amount,w,seen,p,y\n"
        "007,12345678901234567891,2025-01-31,2025-02-01T12:00:00+01:00,-5,2,Yes,50%,1\n"
        "8,,2025-01-31 10:00,,,0,,,0\n"
        "8,,2025-02-01,,1,1,no,1,0\n"
    )
    cases = cases_of(
        path,
        target="y",
        id="id",
        entity="who",
        time="TS",
        known_at="known",
        amount="amount",
        weight="w",
        exposure="w",
        reviewed="seen",
        exposed="seen",
        review_probability="p",
        by=["WHO"],
        ignore=["P"],
    )
    assert role_of(cases, role.ID) == ["007", "8", "8"]
    entities = role_of(cases, role.ENTITY)
    assert (entities[0], len(set(entities))) == ("12345678901234567891", 3)
    assert role_of(cases, role.TIME)[1] == datetime(2025, 1, 31, 10)
    assert role_of(cases, role.KNOWN_AT) == [datetime(2025, 2, 1, 12), None, None]
    assert role_of(cases, role.AMOUNT) == [-5, None, 1]
    assert role_of(cases, role.REVIEWED) == [True, False, False]
    assert role_of(cases, role.EXPOSED) == [True, None, False]
    assert role_of(cases, role.REVIEW_PROBABILITY) == [0.5, None, 1]
    assert (cases.by, cases.ignore) == (("who",), ("p",))
    assert cases.has(role.WEIGHT)
    assert not cases.has(role.STATEMENT_DATE)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        ([20250131, 20250201], datetime(2025, 1, 31)),
        (["2025-01", "2025-02"], datetime(2025, 1, 1)),
        ([" 20250131", "20250201 "], datetime(2025, 1, 31)),
        (["2025-01 ", "2025-02"], datetime(2025, 1, 1)),
        ([20250099, 20250100, 20250101], 20250099.0),
        ([5, 86400], 5.0),
        ([0.5, 1.0], 0.5),
    ],
)
def test_times_may_be_short_dates_or_numbers(cells, first):
    cases = cases_of({"t": cells, "k": [None] * len(cells)}, time="t", known_at="k")
    assert role_of(cases, role.TIME)[0] == first
    assert role_of(cases, role.KNOWN_AT) == [None] * len(cells)


@pytest.mark.parametrize("above", [1, 1200])
@pytest.mark.parametrize(
    ("usual", "odd"), [("20250131", "20251340"), ("20250131", "2025111"), ("2025-01", "2025-13")]
)
def test_one_bad_short_date_is_named(usual, odd, above, saved, either_way):
    path = saved("t,n\n" + "".join(f"{t},1\n" for t in [usual] * above + [odd] + [usual] * 600))
    with pytest.raises(InputError, match=f"'{odd}' at line {above + 2:,} .* no date"):
        cases_of(path, time="t")


def test_dates_in_options_are_read_like_the_times():
    cases = cases_of({"t": ["13/01/2025"]}, time="t", time_zone="Europe/Berlin")
    assert cases.moment("03/04/2025", "as_of") == datetime(2025, 4, 3)
    assert cases.moment("2025-01-01T00:00:00Z", "as_of") == datetime(2025, 1, 1, 1)
    assert cases_of({"t": [1]}, time="t").moment("7", "as_of") == 7
    with pytest.raises(InputError, match="--since must be a date"):
        cases.moment("soon", "since")


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["2025-01-01", ""], {"time": "x"}, "'x' is blank at line 3 .*--time"),
        (["2025-01-01", "soon"], {"time": "x"}, "'soon' at line 3"),
        (["1", "inf"], {"time": "x"}, "'inf' at line 3"),
        (["1", "-2"], {"weight": "x"}, "'-2' at line 3 .*--weight"),
        (["1", ""], {"exposure": "x"}, "blank at line 3 .*--exposure"),
        (["low", "high"], {"amount": "x"}, "'low' at line 2"),
        (["0.5", "1.5"], {"review_probability": "x"}, "'1.5' at line 3 .*0 to 1"),
        (["yes", "maybe"], {"reviewed": "x"}, "'maybe' at line 3 .*--reviewed"),
        (["a", "a", "b", "b", "c"], {"target": "x"}, "two classes.*--positive.*'c' at line 6"),
        (["yes", "no", "pending"], {"target": "x", "positive": "yes"}, "two classes.*--missing"),
        (list("0000112"), {"target": "x"}, "holds counts.*--exposure"),
        (["0", "1", "x", "0"], {"target": "x"}, "See 'x' at line 4"),
        (["a", "b"], {"target": "x", "positive": "c"}, "never holds 'c'.*'a' .*'b'"),
        (list(map(str, range(2000))), {"target": "x"}, "more than 1,000"),
        (["0", "1"], {"target": "x", "weight": "X"}, "both --target and --weight"),
        (["0", "1"], {"target": "x", "by": "x"}, "both --target and --by"),
        (["2025-01-01"], {"time": "x", "known_at": "n"}, "cannot be compared"),
        (["0"], {"ignore": "z"}, "'z' for --ignore"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_name_the_column_and_the_row(cells, options, message, saved, either_way):
    with pytest.raises(InputError, match=message):
        cases_of(saved("x,n\n" + "".join(f"{cell},1\n" for cell in cells)), **options)


def test_an_open_table_can_be_given_roles():
    cases = cases_of(open_table({"id": [7.0, None], "y": [0, 1]}), target="y", id="id")
    assert role_of(cases, role.ID) == ["7", None]


def test_rows_that_a_sampler_made_are_refused():
    refuse_synthetic(open_table({SYNTHETIC: [0, 0]}))
    with pytest.raises(InputError, match="resampling"):
        refuse_synthetic(open_table({SYNTHETIC: [False, True]}))


def test_keys_that_differ_in_letter_case_stay_apart_with_a_note(saved, either_way):
    path = saved("who,where,y\nab,web,0\n ab,shop,1\nc,web ,0\nAB,Web,0\n")
    cases = cases_of(path, target="y", entity="who", by=["where"])
    assert role_of(cases, role.ENTITY) == ["ab", "ab", "c", "AB"]
    on_slices, on_entities = cases.table.notes
    assert "'web' and 'Web'" in on_slices
    assert f"line 2 of {path} and line 5 of" in on_entities
    assert not cases_of(path, target="y").table.notes
    spaced = {"where": ["San José", "San\u00a0José"], "y": [0, 1]}
    assert "letter case or spaces" in cases_of(spaced, target="y", by=["where"]).table.notes[0]


def test_serial_dates_get_a_note():
    (note,) = cases_of({"t": [45658.5, 45700]}, time="t").table.notes
    assert "45658.5 is a spreadsheet's way to write 2025-01-01" in note
    assert not cases_of({"t": [0, 45658]}, time="t").table.notes


def test_a_time_that_is_blank_throughout(saved):
    with pytest.raises(InputError, match=r"'t' is blank at line 2 .*a time in every row"):
        cases_of(saved("t,y\n,0\n,1\n"), time="t")


@pytest.mark.parametrize("twin", [">50K.", "> 50K", ">50K\u200b", ">50K*", "(>50K)", "b'>50K'"])
def test_labels_that_differ_by_a_mark_stop_the_run(twin):
    frame = {"y": [">50K", twin, "<=50K", "<=50K.", "<=50K"]}
    with pytest.raises(InputError, match="differ only by a mark"):
        cases_of(frame, target="y", positive=">50K")
    assert cases_of(frame, target="y", positive=f">50K|{twin}").positives == 2


@pytest.mark.parametrize(
    "labels", [["A+", "A-", "A", "A"], ["-1", "1", "1", "2"], ["1.5", "15", "15"]]
)
def test_classes_that_differ_by_a_sign_are_no_lookalikes(labels):
    assert cases_of({"y": labels}, target="y", positive=labels[0]).positives == 1


@pytest.mark.parametrize("rare", [2, -1, "fraud"])
def test_a_common_1_is_the_event_only_beside_0(rare):
    with pytest.raises(InputError, match=f"--positive '?{rare}"):
        cases_of({"y": ["1", "1", str(rare)]}, target="y")
    assert cases_of({"y": [1, 1, 0]}, target="y").positives == 2


@pytest.mark.parametrize(
    ("labels", "filler", "blanks"),
    [([0, 0, 1], "0", 0), ([-1, -1, 1], "-1", 0), ([0, -1, 1], "-1", 1), ([0, 0, 1], "y=0", 2)],
)
def test_a_filler_blanks_no_class_unless_the_target_is_named(labels, filler, blanks):
    cases = cases_of({"y": labels, "who": [0, -1, 7]}, target="y", missing=filler)
    assert (cases.positives, cases.blanks) == (1, blanks)
