import numpy as np
import polars as pl
import pytest

import baserate as br
from baserate.decisions import Costs, Objective, Rule
from baserate.decisions.pacing import Pacing, learn_pacing
from baserate.metrics.scored import ScoredRows
from tests.serving.streams import DAY, ROLES, stream

pytestmark = pytest.mark.filterwarnings("ignore::baserate.BaserateWarning")


def in_batches(model, rows, size, **options):
    return pl.concat(model.apply(part, jobs=1, **options) for part in rows.iter_slices(size))


def by_day(queue):
    return queue.group_by(DAY).agg(pl.sum("flag")).sort("ts")["flag"]


@pytest.mark.parametrize("capacity", ["3/day", "3%"])
def test_small_batches_are_paced_by_the_scorers_threshold(capped, capacity):
    past, new = stream()
    model = capped if capacity == "3/day" else br.fit(past, **ROLES, capacity=capacity)
    passing = [one.flag for one in model.scorer().decide_all(new.to_dicts())]
    assert 0.6 < sum(passing) / model.apply(new)["flag"].sum() < 1.6
    first = passing.index(True)
    assert in_batches(model, new[first : first + 10], 1)["flag"].to_list() == passing[first:][:10]
    flags = in_batches(model, new[:600], 30, reasons=0)["flag"].to_numpy()
    assert (flags <= passing[:600]).all()
    assert flags.sum() >= 0.7 * sum(passing[:600]) > 0
    assert model.scoring(new[:30]).report.to_dict()["paced_rows"] == 30


def test_whole_days_are_ranked_and_the_ends_of_a_batch_are_paced(capped):
    days = stream()[1].with_columns(day=DAY).partition_by("day", include_key=False)
    assert capped.apply(days[0])["flag"].sum() == 3
    safe = [day.filter(capped.apply(day)["rank"] > 30) for day in days[:5]]
    batch = pl.concat([safe[0].tail(9), safe[1], safe[2].head(20), safe[3], safe[4].head(9)])
    assert by_day(capped.apply(batch)).to_list() == [0, 3, 3, 3, 0]
    scattered = pl.concat(day[::9] for day in safe)
    assert capped.apply(scattered)["flag"].sum() == 0


def test_a_state_holds_the_cap_across_runs_and_a_rerun_gets_the_same_queue(capped, tmp_path):
    rows, state = stream()[1][:500], tmp_path / "state.db"
    rows = rows.with_columns(pl.col("amount") * 3, attempts=3)
    free = in_batches(capped, rows, 40, accept_change=capped.features)
    held = in_batches(capped, rows, 40, state=state, accept_change=capped.features)
    assert by_day(free).max() > 3 == by_day(held).max()
    assert held["reason_1"].is_not_null().cast(int).equals(held["flag"])
    assert in_batches(capped, rows, 40, state=state, accept_change=capped.features).equals(held)
    late = free.filter(flag=1).row(0, named=True) | {"id": "late"}
    assert not capped.scorer(state=state).decide(late).flag


def test_the_report_gives_what_pacing_costs(capped):
    cost = capped.report.to_dict()["pacing"]
    assert 0 < cost["flags"][1] < cost["flags"][0]
    assert "One row at a time" in capped._repr_html_()
    assert br.Model.from_state(capped.state()).pacing == capped.pacing


@pytest.mark.parametrize(
    ("capacity", "flags", "recall"), [("1/day", (2, 1), (1, 0)), ("25%/day", (2, 1), (1, 0.5))]
)
def test_the_cost_of_pacing_on_two_days_worked_by_hand(capacity, flags, recall):
    """Rows 1 and 3 pass. A count takes the first, and a percentage has room only for the second."""
    scores, labels = [0.1, 0.8, 0.1, 0.9, 0.1, 0.4, 0.1, 0.1], [0, 0, 0, 1, 0, 1, 0, 0]
    times = np.datetime64("2026-01-01T00") + 6 * np.arange(8)
    costs = Costs(miss=10, review=1)
    rule = Rule(Objective(costs, capacity=capacity), calibrated=True)
    rows = ScoredRows.of(labels, scores)
    _, cost = learn_pacing(rule, rule.with_threshold(0.8), rows, costs.resolve(), times, None)
    assert (cost.flags, cost.recall) == (flags, recall)
    assert cost.saving == (18, 20 * recall[1] - 1)


def test_a_model_from_before_pacing_does_not_flag_every_single_row():
    pacing = Pacing.of(Rule(Objective(capacity="3/day"), cutoff=0.5))
    assert [pacing.partial(np.array([size])).item() for size in (1, 3, 4)] == [True, True, False]
