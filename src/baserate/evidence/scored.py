"""The scores and flags that a table already holds."""

import narwhals as nw

from baserate.errors import InputError
from baserate.options.scored import Scored
from baserate.tables import Rows, Table, collect, label_key, role

SCORE, FLAG = role.PREFIX + "score", role.PREFIX + "flag"


def says_yes(table: Table, column: str) -> nw.Expr:
    """True where the cell reads as yes, null where it is blank, and false otherwise."""
    written = nw.col(column).cast(nw.String)
    spellings = collect(table.rows.select(written).unique().head(100)).to_series()
    yes = [word for word in spellings if label_key(word) in ("1", "y", "t")]
    return nw.when(~written.is_null()).then(written.is_in(yes) if yes else nw.lit(False))


def with_answers(table: Table, rows: Rows, options: Scored) -> Rows:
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
        flagged = says_yes(table, columns["flag"])
    return rows.with_columns(**{SCORE: score, FLAG: flagged})
