import shutil
import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta
from pathlib import Path

import narwhals as nw
import polars as pl
import pytest

from baserate.challenge.database import decode_cells, encode_cells, stack_cells
from baserate.challenge.hashing import hash_rows
from baserate.challenge.holdout import challenge_rows
from baserate.errors import InputError
from baserate.workflow.challenge import ChallengeSet
from tests.challenge.sets import VERIFIED, answers, new_set, some_cases

ID = pl.col("id")


@pytest.mark.parametrize(
    ("spoiled", "options"),
    [
        ({"ok": ID != 3}, {"verified": "ok"}),
        ({"ok": pl.when(ID != 3).then(pl.lit("Yes"))}, {"verified": "OK"}),
        ({"y": pl.when(ID != 3).then("y")}, {}),
        ({"by": pl.when(ID != 3).then(pl.lit("audit")).otherwise(pl.lit(" "))}, {"source": "by"}),
        ({"on": pl.when(ID != 3).then(date.today())}, {"verified_on": "on"}),
    ],
)
def test_one_unverified_row_stops_the_add(tmp_path, spoiled, options):
    cases = some_cases(10).with_columns(**spoiled)
    with pytest.raises(InputError, match=r"1 of the rows .* row 4"):
        new_set(tmp_path, cases, **options)
    assert not list(tmp_path.iterdir())
    made = new_set(tmp_path, cases, skip_unverified=True, **options)
    assert made.cases()["id"].cast(int).to_list() == [0, 1, 2, 4, 5, 6, 7, 8, 9]


def test_the_event_is_not_guessed_from_an_enriched_file(tmp_path):
    cases = some_cases(10).with_columns(y=pl.Series(["fraud"] * 7 + ["fine"] * 3))
    with pytest.raises(InputError, match="--positive"):
        new_set(tmp_path, cases)
    assert new_set(tmp_path, cases, positive="fraud").status().standing.positives == 7


def test_flags_in_words_do_not_pass_for_no(tmp_path):
    words = answers(50, 5).with_columns(pl.col("flag").replace_strict({True: "alert", False: "ok"}))
    with pytest.raises(InputError, match=r"holds 'alert' .* --flag needs"):
        new_set(tmp_path).run(words)


@pytest.mark.parametrize("when", ["on", "2999-01-31"])
def test_a_check_cannot_lie_in_the_future(tmp_path, when):
    days = pl.when(ID == 3).then(date(2999, 1, 31)).otherwise(date.today())
    with pytest.raises(InputError, match=r"future .* 2999-01-31"):
        new_set(tmp_path, some_cases(10).with_columns(on=days), verified_on=when)


@pytest.mark.parametrize("lacking", ["verified", "source", "verified_on", "target"])
def test_provenance_is_required(tmp_path, lacking):
    with pytest.raises(InputError, match="--" + lacking.replace("_", "-")):
        new_set(tmp_path, **{lacking: None})


@pytest.mark.parametrize("key", ["id", None])
def test_repeats_are_counted_and_contradictions_refused(tmp_path, key):
    made = new_set(tmp_path, id=key)
    again = made.add(some_cases(20, first=190), **VERIFIED)
    assert (again.changes["added"], again.changes["already_there"]) == (10, 10)
    assert made.add(some_cases(4), **VERIFIED).standing.version == 2
    with pytest.raises(InputError, match="both positive and negative"):
        made.add(some_cases(4).with_columns(y=1 - pl.col("y")), **VERIFIED)


def test_a_retired_case_returns_only_as_a_correction(tmp_path):
    made = new_set(tmp_path)
    assert made.inspect([4, "005"])["baserate_outcome"].to_list() == [1, 0]
    assert made.add(some_cases(2, first=4), **VERIFIED).changes["added"] == 0
    corrected = made.add(some_cases(1, first=5).with_columns(y=1), **VERIFIED).standing
    assert (corrected.positives, corrected.negatives, corrected.states["retired"]) == (100, 99, 2)


def test_the_keys_and_the_budget_are_fixed(tmp_path):
    made = new_set(tmp_path, budget=5)
    for change in ({"budget": 50}, {"id": "x"}, {"entity": "region"}):
        with pytest.raises(InputError, match="This set was made"):
            made.add(some_cases(2, first=500), **VERIFIED, **change)


def test_cells_come_back_as_they_went_in():
    moments = pl.Series([datetime(2024, 3, 31, 0, 30, 0, 5), None])
    frame = pl.DataFrame(
        {
            "'); DROP TABLE cases; --": ["=1+1", None],
            "big": [2**62 + 1, -1],
            "real": [float("inf"), 0.1],
            "yes": [True, None],
            "day": [date(2024, 2, 29), None],
            "naive": moments,
            "zoned": moments.dt.replace_time_zone("Europe/Oslo"),
            "wait": [timedelta(hours=3), None],
        }
    )
    assert decode_cells(*encode_cells(frame)).equals(frame)
    other = encode_cells(pl.DataFrame({"big": ["x"], "real": [1], "new": [2]}))
    both = stack_cells([decode_cells(*encode_cells(frame)), decode_cells(*other)])
    assert both.select("big", "real", "new").row(-1) == ("x", 1.0, 2)


def test_a_full_set_takes_critical_and_new_cases_first(tmp_path):
    dated = some_cases().with_columns(on=date.today() - pl.duration(days=200 - ID))
    made = new_set(tmp_path, dated, verified_on="on", size=10, critical="region=North")
    used = made.cases()
    assert used.filter(region="north").height == 10
    assert used.filter(region="south")["id"].cast(int).to_list() == list(range(190, 200))
    assert made.status().standing.states["waiting"] == 180


def test_refresh_swaps_worn_cases_and_holds_those_that_cover_a_slice(tmp_path):
    made = new_set(tmp_path, size=100, budget=2, critical="region=north")
    made.run(answers(50, 10)), made.run(answers(51, 10))
    with pytest.raises(InputError, match="no fresh positive"):
        made.refresh()
    made.add(some_cases(100, first=200).filter(region="south"), **VERIFIED)
    after = made.refresh()
    assert after.changes == {"worn": 190, "old": 0, "rotated_in": 90, "kept_for_coverage": 10}
    assert after.standing.looks_left == 2 and after.standing.coverage["covered"].all()
    assert made.refresh().standing.version == after.standing.version
    made.add(some_cases(100, first=300).filter(region="north"), **VERIFIED)
    assert made.refresh().standing.states["held"] == 0


def test_old_cases_leave_on_the_day_after_their_window(tmp_path):
    made = new_set(tmp_path, verified_on="2024-01-31", max_age="1m")
    made.add(some_cases(10, first=200), **VERIFIED | {"verified_on": "2024-02-20"})
    assert made.refresh(as_of="2024-02-29").changes["old"] == 0
    assert made.status(as_of="2024-03-01").standing.too_old == 200
    after = made.refresh(as_of="2024-03-01")
    assert after.changes["old"] == 200 and after.standing.age_days["oldest"] == 10


def test_every_version_can_be_rebuilt_and_nothing_can_be_deleted(tmp_path):
    made = new_set(tmp_path, some_cases(10))
    first = made.cases()
    made.inspect([0])
    made.add(some_cases(2, first=10), **VERIFIED)
    assert [made.cases(version).height for version in (1, 2, 3)] == [10, 9, 11]
    assert made.cases(1).select("id", "region", "x").equals(first.select("id", "region", "x"))
    assert made.cases(1)["baserate_outcome"].to_list() == [1] + [None] * 9
    with pytest.raises(InputError, match="versions 1 to 3"):
        made.cases(4)
    with closing(sqlite3.connect(made.path)) as database:
        for statement in ("DELETE FROM cases", "UPDATE moves SET state = 'active'"):
            with pytest.raises(sqlite3.IntegrityError, match="only grows"):
                database.execute(statement)


def test_proposals_are_the_model_s_worst_cases_and_add_nothing(tmp_path):
    scored = some_cases().with_columns(probability=ID / 200, flag=(ID > 100).cast(int))
    made = new_set(tmp_path, some_cases(2))
    proposed = made.propose(scored, 3, target="y")
    assert proposed["id"].cast(int).to_list() == [199, 197, 195, 2, 4, 6]
    assert made.status().standing.version == 1
    made.add(proposed, **VERIFIED)
    assert "probability" not in made.cases().columns


def test_training_rows_are_found_by_id_entity_and_content(tmp_path):
    made = new_set(tmp_path, some_cases(10).with_columns(who=ID + 900), entity="who")
    made.inspect([9])
    training = some_cases(40).with_columns(
        id=pl.when(ID.is_in([1, 2])).then(ID + 500).otherwise(ID),
        who=pl.when(ID == 30).then(903).otherwise(ID),
    )
    found = challenge_rows(made.path, training, features=["x", "region"])
    assert found.counts == {"id": 7, "entity": 1, "content": 2}
    assert found.mask.nonzero()[0].tolist() == [*range(9), 30]
    whole = nw.from_native(training.lazy())
    sampled = challenge_rows(made.path, training[::2], features=["x", "region"], drawn_from=whole)
    assert sampled.counts == found.counts and (sampled.mask == found.mask[::2]).all()
    with pytest.raises(InputError, match="share no id"):
        challenge_rows(made.path, training.select("region"), features=["region"])


def test_other_damaged_and_newer_files_are_refused_and_left_alone(tmp_path):
    made = new_set(tmp_path)
    whole = Path(made.path).read_bytes()
    with closing(sqlite3.connect(made.path)) as database:
        database.execute("PRAGMA user_version = 2")
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE mine (x)")
    (tmp_path / "cut.db").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.csv").write_text("id,y\n" * 100)
    messages = {"set.sqlite": "format 2", "other.db": "not a challenge set", "cut.db": "malformed"}
    for name, message in (messages | {"text.csv": "not a database"}).items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match=message):
            ChallengeSet(tmp_path / name).add(some_cases(2), **VERIFIED)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(InputError, match="no challenge set"):
        ChallengeSet(tmp_path / "absent.db").status()


def test_a_set_of_format_1_still_opens(tmp_path):
    kept = ChallengeSet(shutil.copy(Path(__file__).parent / "format_1.sqlite", tmp_path))
    now = kept.status(as_of="2025-02-01").standing
    assert (now.version, now.positives, now.negatives, now.looks_left) == (3, 21, 22, 18)
    assert now.runs.select("caught", "false_alarms").rows() == [(10, 2), (12, 2)]
    assert kept.cases(1).row(1)[:4] == ("1", "north", 3**0.5, datetime(2024, 6, 1, 1))
    assert kept.run(answers(22, 2)).judgement.comparison.recall.gained == 22 - 10


def test_all_that_an_add_lacks_is_named_at_once(tmp_path):
    with pytest.raises(InputError, match=r"--verified .*--source .*--verified-on "):
        ChallengeSet(tmp_path / "set.sqlite").add(some_cases(), target="y")


def test_the_options_of_every_command_are_taken(tmp_path):
    made = new_set(tmp_path, seed=1, jobs=1)
    assert made.run(answers(90, 5), flag="flag", min_recall=0.5, seed=1, jobs=1).passed
    assert (
        made.refresh(seed=1, jobs=1).standing.looks_left == made.status(seed=1).standing.looks_left
    )


def test_scores_for_a_set_without_ids_point_to_export(tmp_path):
    with pytest.raises(InputError, match=r"made without --id.*challenge export"):
        new_set(tmp_path, id=None).run(answers(90, 5), flag="flag")


@pytest.mark.parametrize(
    "close",
    [
        900_000_001 + ID,
        2**60 + ID,
        1_234_567 + ID / 100,
        (900_000_001 + ID).cast(pl.String),
        datetime(2024, 5, 1) + pl.duration(milliseconds=ID),
    ],
)
def test_rows_that_differ_only_in_close_values_are_different_cases(tmp_path, close):
    cases = some_cases(20).select("y", close=close)
    made = new_set(tmp_path, cases.head(12), id=None)
    again = made.add(cases.reverse(), **VERIFIED).changes
    assert (again["added"], again["already_there"]) == (8, 12)
    cases.write_csv(tmp_path / "same.csv")
    assert made.add(tmp_path / "same.csv", **VERIFIED).changes["already_there"] == 20
    exported = made.cases()
    assert exported["baserate_case"].n_unique() == exported["close"].n_unique() == 20
    assert made.run(exported.with_columns(flag=True)).judgement.recall.total == 10


def test_a_case_without_a_lookalike_keeps_its_format_1_key(tmp_path):
    cases = some_cases(10).drop("id")
    made = new_set(tmp_path, cases, id=None)
    keys = [f"{key:016x}" for key in hash_rows(cases, ["region", "x"])]
    assert made.cases()["baserate_case"].to_list() == keys
    assert made.add(cases.cast({"x": pl.Float32}), **VERIFIED).changes["added"] == 0
