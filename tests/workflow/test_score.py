import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import baserate as br
from tests.workflow.cards import QUICK, logistic_table

ADDED = ["probability", "flag", "expected_saving", "rank"]
REASONS = ["reason_1", "reason_2", "reason_3"]


def test_rows_come_back_in_order_with_the_results(model, fresh):
    queue = model.apply(fresh)
    assert queue.columns == [*fresh.columns, *ADDED, *REASONS]
    assert queue.drop(*ADDED, *REASONS).equals(fresh)
    assert queue.sort("rank")["expected_saving"].is_sorted(descending=True)


def test_each_day_gets_its_best_rows_up_to_the_capacity(model, fresh):
    queue = model.apply(fresh)
    place = pl.col("rank").rank().over(pl.col("ts").dt.date())
    expected = queue.select((place <= 6) & (pl.col("probability") * pl.col("amount") > 5))
    assert queue["flag"].to_list() == expected.to_series().cast(int).to_list()
    assert queue.group_by(pl.col("ts").dt.date()).agg(pl.sum("flag"))["flag"].max() == 6


def test_order_capitals_and_extra_columns_change_nothing(model, fresh):
    other = fresh.with_columns(pl.col("category", "channel").str.to_uppercase(), note=pl.lit("x"))
    other = other.select(other.columns[::-1]).drop("fraud").rename(str.title)
    assert model.apply(other).select(ADDED).equals(model.apply(fresh).select(ADDED))


def test_a_frame_comes_back_as_the_same_kind(model, fresh):
    expected = model.apply(fresh)["probability"].to_numpy()
    frame = fresh.to_pandas().set_index(np.arange(len(fresh))[::-1] // 2)
    scored = model.apply(frame)
    pd.testing.assert_frame_equal(scored[frame.columns], frame)
    assert np.array_equal(scored["probability"], expected)
    assert isinstance(model.apply(fresh.to_arrow()), pa.Table)


def test_one_row_scores_as_it_does_among_many(model, fresh):
    alone = model.apply(fresh[7])["probability"].item()
    assert alone == pytest.approx(model.apply(fresh)["probability"][7], rel=1e-5)


@pytest.mark.parametrize("rows", [30, 5_000])
@pytest.mark.parametrize("factor", [100, 1 / 1000])
def test_a_change_of_unit_stops_with_the_column_named(model, fresh, factor, rows):
    rescaled = fresh.head(rows).with_columns(pl.col("amount") * factor)
    with pytest.raises(br.InputError, match=r"'amount' is about .* times"):
        model.apply(rescaled)
    assert len(model.apply(rescaled, accept_change="amount")) == rows


@pytest.mark.filterwarnings("error")
def test_ordinary_batches_raise_no_alarm(model, fresh):
    inflated = fresh.with_columns((pl.col("amount") * 1.5 - 9).clip(0))
    for batch in [*inflated.head(600).iter_slices(12), fresh.filter(channel="online")]:
        assert len(model.apply(batch)) == len(batch)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.with_columns(-pl.col("amount")), "'amount' is never above zero"),
        (lambda rows: rows.drop("attempts"), "needs 'attempts'"),
        (lambda rows: rows.with_columns(attempts=None), "'attempts' is blank in every row"),
        (lambda rows: rows.with_columns(amount=0.0), "'amount' is 0 in every row"),
        (lambda rows: rows.with_columns(amount=pl.lit("lots")), "'amount'"),
    ],
)
def test_a_column_that_lost_its_meaning_is_named(model, fresh, change, message):
    with pytest.raises(br.InputError, match=message):
        model.apply(change(fresh))


@pytest.mark.filterwarnings("ignore::baserate.errors.BaserateWarning")
def test_a_feed_that_was_sometimes_blank_can_die_and_its_own_blank_rows_are_scored():
    rows = logistic_table(4_000)[0]
    rows = rows.with_columns(pl.when(pl.int_range(4_000) % 16 > 0).then("noise"))
    model = br.fit(rows, "y", **QUICK)
    assert len(model.apply(rows.filter(pl.col("noise").is_null()))) == 250
    with pytest.raises(br.InputError, match="'noise' is blank in every row"):
        model.apply(rows.head(200).with_columns(noise=None))


def test_new_levels_are_scored_with_a_note(model, fresh):
    with pytest.warns(br.BaserateWarning, match="'channel'"):
        assert len(model.apply(fresh.with_columns(pl.col("channel") + "2"))) == len(fresh)


def test_the_users_own_flag_column_is_kept(model, fresh):
    with pytest.warns(br.BaserateWarning, match="flag_input"):
        queue = model.apply(fresh.with_columns(flag=pl.lit("mine")))
    assert queue["flag_input"].unique().to_list() == ["mine"]
    assert set(queue["flag"]) == {0, 1}


def test_a_file_keeps_its_cells_as_written(model, fresh, tmp_path):
    rows = fresh.head(50).with_columns(id=pl.format("00{}", pl.int_range(50)), fee=pl.lit("1.50"))
    rows.write_csv(tmp_path / "next.csv")
    model.scoring(tmp_path / "next.csv").write(tmp_path / "queue.csv")
    given, written = (
        pl.read_csv(tmp_path / f"{n}.csv", infer_schema=False) for n in ("next", "queue")
    )
    assert written.drop(*ADDED, *REASONS).equals(given)
    assert np.allclose(written["probability"].cast(float), model.apply(rows)["probability"])


def test_the_case_rule_flags_about_as_many_as_the_capacity_allows(model, fresh):
    queue = model.apply(fresh)
    uncapped, by_case = (
        rule.assess(queue["probability"], queue).eligible.sum()
        for rule in (model.rule, model.case_rule)
    )
    assert by_case == pytest.approx(queue["flag"].sum(), rel=0.25)
    assert by_case < uncapped


@pytest.mark.filterwarnings("error")
def test_a_category_that_a_spreadsheet_respelled_scores_the_same():
    x, noise = pl.col("x"), pl.col("noise")
    table = logistic_table(1_000, intercept=-2)[0].select(
        "y",
        vip=pl.when(x > 0).then(pl.lit("yes")).otherwise(pl.lit("no")),
        code=pl.when(x + noise > 1).then(pl.lit("007")).otherwise(pl.lit("A1")),
    )
    model = br.fit(table, "y", independent=True, **QUICK)
    rows = {"vip": ["yes", "TRUE", "1", "no"], "code": ["007", "7", "7.0", "A1"]}
    chances = model.apply(pl.DataFrame(rows))["probability"]
    assert chances[0] == chances[1] == chances[2] > chances[3]


def test_a_day_without_rows_replaces_the_queue_with_an_empty_one(model, fresh, tmp_path):
    fresh.clear().write_csv(tmp_path / "next.csv")
    model.scoring(tmp_path / "next.csv").write(tmp_path / "queue.csv")
    added = ["probability", "flag", "expected_saving", "rank", *REASONS]
    assert (tmp_path / "queue.csv").read_text() == ",".join([*fresh.columns, *added]) + "\n"
    assert model.apply(fresh.clear().to_pandas()).shape == (0, fresh.width + 7)


def test_a_queue_without_costs_is_ranked_by_probability():
    rows = logistic_table(1_000)[0]
    queue = br.fit(rows, "y", **QUICK).apply(rows)
    assert queue.sort("rank")["probability"].is_sorted(descending=True)


def test_blocked_entities_are_scored_and_leave_their_room_to_others(model, fresh):
    before = model.apply(fresh)
    blocked = before.filter(flag=1)["customer"].unique().sort()[::2]
    after = model.apply(fresh, blocked=blocked.to_frame())
    is_blocked = fresh["customer"].is_in(blocked.implode())
    assert after["probability"].equals(before["probability"])
    assert after["flag"].filter(is_blocked).sum() == 0
    assert after["flag"].sum() > before["flag"].filter(~is_blocked).sum()


def test_a_queue_by_entity_has_a_line_for_each_entity_and_day(model, fresh, tmp_path):
    flagged = model.apply(fresh).filter(flag=1).sort("rank")
    cases = flagged.group_by("customer", pl.col("ts").dt.date(), maintain_order=True)
    expected = cases.agg(pl.first("id"), pl.len(), pl.sum("expected_saving"))
    model.scoring(fresh, by_entity=True).write(tmp_path / "lines.parquet")
    for lines in (model.apply(fresh, by_entity=True), pl.read_parquet(tmp_path / "lines.parquet")):
        assert lines["id", "flagged_rows"].rows() == expected["id", "len"].rows()
        assert lines["rank"].to_list() == list(range(1, len(expected) + 1))
        assert np.allclose(lines["expected_saving"], expected["expected_saving"])
