"""The scores and flags that a table already holds."""

import narwhals as nw

from baserate.errors import InputError
from baserate.options.data import ScoreColumns
from baserate.tables import Rows, Table, collect, role
from baserate.tables.value_counts import COUNT, FIRST, ValueCounts, refuse_many_values

SCORE, FLAG = role.PREFIX + "score", role.PREFIX + "flag"


def _flags(table: Table, column: str) -> nw.Expr:
    """A word such as "alert" is refused, as it would pass for a row that was not flagged."""
    refuse_many_values(table, [column])
    counts = nw.len().alias(COUNT), nw.col(role.ROW).min().alias(FIRST)
    tally = ValueCounts.of(collect(table.rows.group_by(column).agg(*counts)), column, table)
    return nw.when(~nw.col(column).is_null()).then(tally.flags(FLAG))


def with_answers(table: Table, rows: Rows, options: ScoreColumns) -> Rows:
    """Add a file's `SCORE` and `FLAG`, each null where the options do not give it.

    The columns that `baserate score` writes are found without options.
    """
    names = {"score": options.score, "flag": options.flag}
    if not any(names.values()):
        usual = {"score": "probability", "flag": "flag"}
        names = {option: name if name in table.columns else None for option, name in usual.items()}
    columns = {option: table.column(name, option) for option, name in names.items() if name}
    table.require(columns.values())
    score, flagged = nw.lit(None, nw.Float64), nw.lit(None, nw.Boolean)
    if "score" in columns:
        if not rows.collect_schema()[columns["score"]].is_numeric():
            raise InputError(f"--score needs numbers, and column {columns['score']!r} has none.")
        score = nw.col(columns["score"]).cast(nw.Float64).fill_nan(None)
    if "score" in columns and options.cutoff is not None:
        flagged = score >= options.cutoff
    elif "flag" in columns:
        flagged = _flags(table, columns["flag"])
    return rows.with_columns(**{SCORE: score, FLAG: flagged})
