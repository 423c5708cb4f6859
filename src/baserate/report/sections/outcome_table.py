"""The section that describes the rows by outcome."""

from collections.abc import Iterator, Sequence
from datetime import date

from baserate._utils.formatting import count, moment, percent, plural, resolving
from baserate.evidence.outcome_table import SMALLEST_CELL, ColumnSummary, OutcomeTable
from baserate.report.blocks import Cell, Grid, Section

_WITHHELD = "withheld"


def outcome_section(table: OutcomeTable) -> Section:
    sizes = table.events, table.others
    rows: list[list[Cell | str]] = []
    for column in table.columns:
        sides = column.events, column.others
        lines = [
            [
                ("all other values" if at else "any (each is rare)") if level is None else level,
                *(_share(s.counts[at], n) for s, n in zip(sides, sizes, strict=True)),
            ]
            for at, level in enumerate(column.levels)
        ] or [["median (quartiles)", *_medians(sides)]]
        if any(side.blank != 0 for side in sides):
            blanks = (_share(s.blank, n) for s, n in zip(sides, sizes, strict=True))
            lines.append(["blank (missing)", *blanks])
        rows += [["" if at else column.name, *line] for at, line in enumerate(lines)]
    caption = (
        f"A count from 1 to {SMALLEST_CELL - 1} is withheld, and so is any other that would give "
        "it away. Rare values are not named. A column with no line for blanks has none."
    )
    if table.unlisted:
        caption += f" The table leaves out {plural(table.unlisted, 'less important column')}."
    headers = ["Column", "Value", f"Events ({count(sizes[0])})", f"Non-events ({count(sizes[1])})"]
    return Section("Rows by outcome", [Grid(headers, rows, caption, words=(0, 1))], folded=True)


def _share(rows: int | None, total: int) -> Cell | str:
    if not rows:
        return _WITHHELD if rows is None else "0"
    return f"{count(rows)} ({percent(rows / total)})"


def _medians(sides: Sequence[ColumnSummary]) -> Iterator[Cell | str]:
    form = resolving(q for side in sides for q in side.quartiles or () if not isinstance(q, date))
    for side in sides:
        if side.quartiles is None:
            yield _WITHHELD
        else:
            low, median, high = (
                moment(q) if isinstance(q, date) else form(q) for q in side.quartiles
            )
            yield Cell(median, f"{low} to {high}")
