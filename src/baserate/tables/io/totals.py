"""A totals row is no case, and only the user can say whether the last row is one."""

import math
import re

import polars as pl

from baserate.errors import InputError
from baserate.tables.engines.operations import collect_all
from baserate.tables.io.source import Source

_LABEL = re.compile(
    r"\W*(grand |sub)?(totals?|sum|summe|gesamt|totaal|totale)\b.{0,12}", re.IGNORECASE
)


def refuse_totals(source: Source, typed: pl.LazyFrame) -> None:
    """Stop if the last row is unlike those above it, and is labelled as a total or is their sum."""
    start = 0
    for part in source.parts:
        refuse_totals(part, typed.slice(start, part.height))
        start += part.height
    if source.last_rows is None or len(source.last_rows) < 3:
        return
    new = [last for *above, last in zip(*source.last_rows, strict=True) if last not in above]
    labelled = any(isinstance(cell, str) and _LABEL.fullmatch(cell) for cell in new)
    gaps = None in new
    if (labelled and gaps) or ((labelled or gaps) and _ends_in_a_sum(typed)):
        raise InputError(
            f"The last row, at {source.place(source.height - 1)}, looks like totals. "
            "Pass --skip-footer 1 to leave it out, or --skip-footer 0 if it is a case."
        )


def _ends_in_a_sum(typed: pl.LazyFrame) -> bool:
    """Whether in some column the last value is the sum of at least three others."""
    numbers = typed.select(pl.selectors.numeric().cast(pl.Float64))
    if not numbers.collect_schema():
        return False
    each = pl.all()
    queries = [numbers.select(figure) for figure in (each.sum(), each.last(), (each != 0).sum())]
    sums, lasts, counts = (result.row(0) for result in collect_all(queries))
    return any(
        count > 3 and bool(last) and math.isclose(total, 2 * last, rel_tol=1e-5)
        for total, last, count in zip(sums, lasts, counts, strict=True)
    )
