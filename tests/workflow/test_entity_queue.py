import narwhals as nw
import numpy as np
import polars as pl
import pytest

from baserate import Capacity, InputError, Objective
from baserate.decisions import Rule, choose_rule, cross_fit_rule
from baserate.tables import collect, role
from baserate.workflow.scoring.entity_queue import cap_entities, entity_lines, read_blocked

RANDOM = np.random.default_rng(0)
SCORES, CARDS = RANDOM.integers(0, 40, 600) / 40, RANDOM.integers(0, 60, 600).astype(str)
DAYS = np.datetime64("2024-01-01") + RANDOM.integers(0, 5, 600)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("100 entities/day", Capacity(100, "day", entities=True)),
        ("1 entity per week", Capacity(1, "week", entities=True)),
        ("2% of the entities a day", Capacity(2, "day", percent=True, entities=True)),
        ("1,500 entities", Capacity(1_500, entities=True)),
        ("50 rows/day", Capacity(50, "day")),
    ],
)
def test_a_capacity_in_entities_is_read_shown_and_stored(written, expected):
    assert Capacity.parse(written) == Capacity.parse(str(expected)) == expected
    rule = Rule(Objective(capacity=written))
    assert Rule.from_state(rule.state()) == rule


def test_an_entity_takes_one_place_and_brings_its_rows_that_pass():
    rule = Rule(Objective(capacity="2 entities"), cutoff=0.5)
    scores, cards = [0.9, 0.8, 0.1, 0.7, 0.6], list("aaabc")
    assert rule.apply(scores, entities=cards).flag.tolist() == [True, True, False, True, False]
    unblocked = rule.cap(rule.assess(scores).without(np.array(cards) == "a"), entities=cards)
    assert (unblocked.flag.tolist(), unblocked.rank[3]) == ([False] * 3 + [True] * 2, 1)
    with pytest.raises(InputError, match="--entity"):
        rule.apply(scores)


def test_choosing_and_cross_fitting_hold_a_capacity_in_entities():
    y, objective = RANDOM.random(600) < SCORES**3, Objective(capacity="4 entities/day", beta=2)
    given = {"times": DAYS, "groups": CARDS}
    crossed = cross_fit_rule(y, SCORES, objective, **given)
    assert crossed.rule == choose_rule(y, SCORES, objective, **given)
    flagged = pl.DataFrame(given).filter(crossed.judged).filter(crossed.decisions.flag)
    assert flagged.unique()["times"].value_counts()["count"].max() == 4 < flagged.height


def on_engine(rule):
    assessed = rule.assess(SCORES)
    columns = {
        role.ROW: np.arange(600),
        role.ENTITY: CARDS,
        "flag": assessed.eligible,
        "rank": rule.cap(assessed, DAYS, entities=CARDS).rank,
        "period": rule.objective.capacity.periods(DAYS, 600),
        "saving": SCORES,
    }
    return nw.from_native(pl.LazyFrame(columns))


@pytest.mark.parametrize("capacity", ["7 entities/day", "20% of entities/day", "9 entities"])
def test_the_engine_keeps_the_same_entities_as_memory(capacity):
    rule = Rule(Objective(capacity=capacity), cutoff=0.6)
    names = {"flag": "flag", "rank": "rank", "period": "period"}
    capped = collect(cap_entities(on_engine(rule), rule.objective.capacity, 600, **names))
    expected = rule.apply(SCORES, times=DAYS, entities=CARDS).flag
    assert capped.sort(role.ROW)["flag"].to_list() == expected.tolist()


def test_the_grouped_queue_has_each_flagged_entitys_top_row():
    rows = on_engine(Rule(Objective(capacity=600), cutoff=0.9))
    lines = entity_lines(rows, flag="flag", rank="rank", saving="saving")
    assert sorted(CARDS[lines[role.ROW]]) == sorted(set(CARDS[SCORES >= 0.9]))
    assert lines["rank"].to_list() == list(range(1, lines.height + 1))
    for row, _, flagged, saving in lines.rows():
        own = SCORES[(CARDS[row] == CARDS) & (SCORES >= 0.9)]
        assert (SCORES[row], flagged, saving) == (own.max(), len(own), pytest.approx(own.sum()))


def test_blocked_entities_keep_their_spelling(tmp_path):
    (tmp_path / "blocked.csv").write_text("Card,why\n007,lost\n7,stolen\n007,again\n")
    assert sorted(read_blocked(tmp_path / "blocked.csv", "card")) == ["007", "7"]
    assert read_blocked(pl.DataFrame({"card": [7]}), "card").to_list() == ["7"]
    with pytest.raises(InputError, match="card"):
        read_blocked(pl.DataFrame({"other": [7]}), "card")
