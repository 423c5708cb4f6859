from datetime import date

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from baserate.evidence.outcome_table import rows_by_outcome, withheld
from baserate.features.columns import Column
from baserate.report import Report
from baserate.report.sections.outcome_table import outcome_section

Y = np.arange(1_000) < 60
ROWS = pl.DataFrame(
    {
        "bmi": [None] * 3 + list(range(997)),
        "ward": ["A"] * 40 + ["B"] * 16 + ["C"] * 4 + ["a ", "A", "B", "C"] * 234 + ["Zed"] * 4,
        "seen": [date(2024, 1, 1 + row % 3) for row in range(1_000)],
        "smoker": [row % 2 for row in range(1_000)],
        "empty": pl.Series([None] * 1_000, dtype=pl.String),
    }
)
KINDS = {"ward": "category", "seen": "date", "empty": "category"}
COLUMNS = [Column(name, KINDS.get(name, "number")) for name in ROWS.columns]


def test_each_column_is_described_and_small_cells_are_withheld():
    table = rows_by_outcome(ROWS, Y, COLUMNS)
    bmi, ward, seen, smoker, empty = table.columns
    assert (bmi.events.blank, bmi.others.blank, bmi.events.quartiles) == (None, 0, (14, 28, 42))
    assert ward.levels == ["A", "B", "C", None]
    assert (ward.events.counts, ward.others.counts) == ([40, None, None, 0], [468, None, 234, None])
    assert seen.events.quartiles[1] == date(2024, 1, 2)
    assert (smoker.levels, smoker.events.counts) == (["0", "1"], [30, 30])
    assert (empty.events.blank, empty.others.blank) == (60, 940)
    report = Report("", "", [outcome_section(table)], {"table": table})
    assert "Zed" not in report.to_html() + report.to_json()


def test_a_sample_counts_the_tables_rows_but_a_cell_is_small_by_the_rows_seen():
    table = rows_by_outcome(ROWS, Y, COLUMNS, np.where(Y, 1.0, 50))
    assert (table.others, table.columns[1].others.counts) == (47_000, [23_400, None, 11_700, None])


@given(st.lists(st.integers(0, 25), min_size=2, max_size=6))
def test_no_small_cell_follows_from_the_total(cells):
    counts = np.array(cells)
    hidden = withheld(counts)
    assert not ((counts > 0) & (counts < 10) & ~hidden).any()
    assert hidden.all() or not hidden.any() or (hidden.sum() > 1 and counts[hidden].sum() >= 10)
