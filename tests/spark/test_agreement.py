"""Spark says what memory says."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import baserate as br
from baserate.errors import InputError
from baserate.tables import collect, open_table, role, with_uniform
from tests.scale import agreement
from tests.scale.agreement import assert_same, cards, figures, model, sampling_above
from tests.spark.frames import gathered, spread


@pytest.fixture(scope="module")
def table(spark):
    return spread(spark, cards())


def test_cells_and_draws(table):
    assert table.rdd.getNumPartitions() == 4
    there, here = (open_table(source) for source in (table, cards()))
    assert there.kinds == here.kinds
    rows = (collect(with_uniform(one.rows, "u", 7)).sort(role.ROW) for one in (there, here))
    assert_frame_equal(*rows, check_exact=True)


def test_cells_outside_the_sample_decide_too(spark, monkeypatch):
    monkeypatch.setattr("baserate.tables.engines.spark.conversion.SAMPLE_ROWS", 30)
    whole = [str(number) for number in range(900)]
    frame = pl.DataFrame({"a": [*whole, "1,5"], "b": [*whole, "word"], "c": ["x"] * 900 + ["x "]})
    there, here = open_table(spread(spark, frame, [0.5])), open_table(frame)
    assert there.parse_errors == here.parse_errors != {}
    assert_frame_equal(collect(there.rows).sort(role.ROW), collect(here.rows))


def test_audit(table):
    there, here = (agreement.audited(source) for source in (table, cards()))
    assert_same(figures(there), figures(here))
    assert there.review_sample()["id"].equals(here.review_sample()["id"])
    assert_frame_equal(gathered(there.row_states()).sort("row"), here.row_states().collect())


def test_evaluate_from_counts(table):
    with sampling_above(2_000):
        there, here = (figures(agreement.evaluated(source)) for source in (table, cards()))
    assert there["sampling"]["exact_areas"]
    assert_same(there, here)


def test_fit_from_a_sample(table):
    with sampling_above(2_000):
        there, here = (figures(agreement.fitted(source)) for source in (table, cards()))
    assert there["sampling"]["negatives_drawn"] < 2_000
    assert_same(there, here)


def test_monitor(table):
    assert_same(*(figures(agreement.monitored(source)) for source in (table, cards())))


def test_scores_and_the_cap_across_partitions(table):
    scored = model().apply(table)
    assert isinstance(scored, type(table))
    assert_frame_equal(gathered(scored), model().apply(cards()), rel_tol=1e-9)


@pytest.mark.parametrize("method", ["tomek", "smote"])
def test_samplers(table, method, monkeypatch):
    # Tomek links are those in memory. SMOTE draws its own random numbers, alike on both engines.
    monkeypatch.setattr("baserate.workflow.resample.command.STREAMED_CELLS", 0)
    local = cards().lazy() if method == "smote" else cards()
    there, here = (agreement.resampled(rows, method, scale="standard") for rows in (table, local))
    assert figures(there)["classes"] == figures(here)["classes"]
    assert_frame_equal(gathered(there.table), here.table.lazy().collect(), rel_tol=1e-9)


def test_other_samplers_are_refused(table):
    with pytest.raises(InputError, match=r"is on Spark\. These are exact"):
        br.resample(table, target="fraud", method="cnn")


def test_a_bad_cell_on_an_executor_is_a_message(spark):
    frame = cards().head(9).with_columns(pl.col("amount").shift())
    with pytest.raises(InputError, match="'amount' is blank in data row 1 "):
        model().apply(spread(spark, frame, []))


def test_too_many_positives_are_refused_before_they_are_fetched(table, monkeypatch):
    monkeypatch.setattr("baserate.tables.engines.memory.machine_bytes", lambda: 1e5)
    with pytest.raises(InputError, match="must fit in memory"):
        br.fit(table, target="fraud")
