"""A streamed table gives what the same rows give in memory."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import baserate as br
from baserate.errors import InputError
from baserate.tables import collect, open_table, role
from baserate.tables.engines import polars, selection
from baserate.tables.io import read
from tests.scale import agreement
from tests.scale.agreement import assert_same, cards, figures, model, sampling_above


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Uneven files, one of them empty, which are streamed and ranked in small pieces."""
    monkeypatch.setattr(read, "MEMORY_BYTES", 0)
    monkeypatch.setattr(polars, "ROWS_SORTED_AT_ONCE", 1_500)
    monkeypatch.setattr(selection, "MOST_COUNTS", 0)
    (tmp_path / "cards").mkdir()
    for name, rows in {"a": slice(700), "b": slice(0), "c": slice(700, None)}.items():
        cards()[rows].write_parquet(tmp_path / "cards" / f"{name}.parquet", row_group_size=1_000)
    return tmp_path / "cards"


@pytest.mark.parametrize("run", ["audited", "evaluated", "fitted", "monitored"])
def test_reports_agree(run, folder):
    model()
    with sampling_above(2_000):
        streamed, held = (figures(getattr(agreement, run)(table)) for table in (folder, cards()))
    assert_same(streamed, held)


@pytest.mark.parametrize("capacity", ["1/week", "25", "0.9%/month", None])
def test_scores_ranks_and_caps_agree(capacity, folder):
    fitted = agreement.with_capacity(capacity)
    held = fitted.apply(cards())
    lazy = fitted.apply(pl.scan_parquet(folder))
    assert isinstance(lazy, pl.LazyFrame)
    assert_frame_equal(lazy.collect(), held, rel_tol=1e-9)
    assert held["expected_saving"].is_duplicated().any()
    assert (held["flag"].sum() < (held["expected_saving"] > 0).sum()) == (capacity is not None)


def test_a_streamed_file_is_written_as_a_held_one(folder, tmp_path):
    streamed, held = model().scoring(folder), model().scoring(cards())
    streamed.write(tmp_path / "out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert_frame_equal(written, model().apply(cards()), rel_tol=1e-9)
    assert_same(figures(streamed), figures(held))


def test_a_query_that_shuffles_keeps_each_score_with_its_row():
    shuffled = cards().lazy().select(pl.struct(pl.all()).shuffle().struct.unnest())
    scored = model().apply(shuffled).collect()
    again = model().apply(scored.select(cards().columns))
    assert np.allclose(scored["probability"], again["probability"])


def test_a_change_of_unit_is_found_in_a_sample(monkeypatch):
    monkeypatch.setattr("baserate.workflow.scoring.pipeline._ROWS_CHECKED", 500)
    with pytest.raises(InputError, match=r"'amount' is about \d+ times larger"):
        model().apply(cards().lazy().with_columns(pl.col("amount") * 100))


def test_a_failure_halfway_leaves_the_earlier_output(folder, tmp_path):
    last = pl.when(pl.int_range(pl.len()) < pl.len() - 1).then("amount")
    cards().with_columns(last).write_parquet(folder / "d.parquet")
    (out := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(
        InputError, match=rf"blank in data row {2 * cards().height:,} .*all rows\.$"
    ):
        model().scoring(folder).write(out)
    assert out.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cards", "out.csv"]


def test_a_rare_class_that_would_not_fit_is_refused(folder, monkeypatch):
    monkeypatch.setattr("baserate.tables.engines.memory.machine_bytes", lambda: 1e5)
    with pytest.raises(InputError, match=r"Every positive.* must fit in memory"):
        br.fit(folder, target="fraud")


@pytest.mark.parametrize("room", [0, 1, 17, 399, 5_000])
def test_last_keys_keep_exactly_the_smallest(room, monkeypatch):
    monkeypatch.setattr(selection, "MOST_COUNTS", 0)
    rng = np.random.default_rng(room)
    frame = pl.DataFrame({"key": rng.permutation(3_000)[:1_200], "group": np.arange(1_200) % 3})
    rooms = pl.DataFrame({"group": [0, 1, 2], selection.ROOM: [room, room + 1, 2 * room]})
    rows = open_table(frame).rows.drop(role.ROW)
    lasts = selection.last_keys(rows, "key", "group", rooms, 3_000)
    both = collect(rows).join(lasts, "group").join(rooms, "group")
    by_definition = pl.col("key").rank().over("group") <= pl.col(selection.ROOM)
    assert both.select(((pl.col("key") <= pl.col(selection.LAST)) == by_definition).all()).item()
