"""The rows of a scored file that are most worth checking for a challenge set."""

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.evidence.challenge.hashing import key_text
from baserate.options.challenge import Scored
from baserate.tables import Cases, Rows, Table, collect, label_key, role

PICKED_AT = "baserate_picked_at"
"""The score that a row was proposed for. It identifies the model that the choice is unfair to."""
PROPOSED_AS = "baserate_proposed_as"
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


def propose(table: Cases, options: Scored, count: int, known: pl.Series) -> pl.DataFrame:
    """The highest-scoring negatives and the lowest-scoring unflagged positives, `count` of each.

    Rows whose key is `known` are passed over, and so is a second row of one entity.
    """
    rows = with_answers(table.table, table.rows, options).filter(~nw.col(SCORE).is_null())
    missed = nw.col(role.LABEL) & ~nw.col(FLAG).fill_null(False)
    kinds = {"hard negative": (~nw.col(role.LABEL), True), "missed positive": (missed, False)}
    parts = []
    for kind, (wanted, descending) in kinds.items():
        ranked = rows.filter(wanted).sort([SCORE, role.ROW], descending=[descending, False])
        best = collect(ranked.head(10 * count + len(known)))
        if table.has(role.ID):
            best = best.filter(~key_text(best[table.names[role.ID]]).is_in(known.implode()))
        if table.has(role.ENTITY):
            best = best.unique(role.ENTITY, keep="first", maintain_order=True)
        parts.append(best.head(count).with_columns(pl.lit(kind).alias(PROPOSED_AS)))
    chosen = pl.concat(parts).with_columns(pl.col(SCORE).alias(PICKED_AT))
    if chosen.is_empty():
        raise InputError("--propose found no new row with an outcome and a score. Pass --score.")
    columns = dict.fromkeys([*table.table.columns, PROPOSED_AS, PICKED_AT])
    return pl.DataFrame([chosen[name] for name in columns])
