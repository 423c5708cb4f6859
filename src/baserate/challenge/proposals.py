"""The rows of a scored file that are most worth checking for a challenge set."""

import narwhals as nw
import polars as pl

from baserate.challenge.hashing import key_text
from baserate.errors import InputError
from baserate.evidence.score_columns import FLAG, SCORE, with_answers
from baserate.options.data import ScoreColumns
from baserate.tables import Cases, collect, role

PICKED_AT = "baserate_picked_at"
"""The score that a row was proposed for. It identifies the model that the choice is unfair to."""
PROPOSED_AS = "baserate_proposed_as"


def propose(table: Cases, options: ScoreColumns, count: int, known: pl.Series) -> pl.DataFrame:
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
