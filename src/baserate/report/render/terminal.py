"""The brief blocks of a report as a terminal summary."""

import io
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text as Styled

from baserate.report.blocks import Block, Bullets, Cell, Code, Facts, Grid, Section, Text, Verdict

_COLOURS = {"good": "green", "caution": "yellow", "bad": "red", "plain": ""}


def literal(text: str, style: str = "") -> Styled:
    """Text that a terminal shows as it is: no markup, and no control codes but the line break."""
    shown = (c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
    return Styled("".join(shown), style)


def print_summary(console: Console, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    console.print(literal(title, "bold"))
    console.print(literal(subtitle, "dim"))
    for section in sections:
        parts = [part for block in section.blocks if block.brief for part in _parts(block)]
        if parts:
            console.print()
            console.print(literal(section.title, "bold underline"))
        for part in parts:
            console.print(part, soft_wrap=isinstance(part, Styled) and part.no_wrap is True)


def summary_text(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    written = io.StringIO()
    console = Console(file=written, width=100, color_system=None, force_jupyter=False)
    print_summary(console, title, subtitle, sections)
    return "\n".join(line.rstrip() for line in written.getvalue().splitlines())


def _parts(block: Block) -> Iterator[RenderableType]:
    match block:
        case Text():
            yield literal(block.text)
        case Code():
            code = literal(block.text, "cyan")
            code.no_wrap = True  # A command must stay on one line to be copied.
            yield code
        case Verdict():
            yield literal(block.headline, f"bold {_COLOURS[block.tone]}")
            if block.text:
                yield literal(block.text)
        case Bullets() if block.lines:
            yield _aligned([("-", line) for line in block.lines], gap=1)
        case Facts():
            yield _aligned([(f"  {label}", value) for label, value in block.pairs], gap=2)
        case Grid():
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
            for index, header in enumerate(block.headers):
                left = index in block.words
                table.add_column(
                    literal(header), justify="left" if left else "right", overflow="fold"
                )
            for index, row in enumerate(block.rows):
                style = "bold" if index == block.highlight else ""
                table.add_row(*(_figure(cell, "\n") for cell in row), style=style)
            yield table


def _aligned(pairs: Sequence[tuple[str, Cell | str]], gap: int) -> Table:
    table = Table.grid(padding=(0, gap))
    table.add_column()
    table.add_column(overflow="fold")
    for label, value in pairs:
        table.add_row(literal(label), _figure(value, " "))
    return table


def _figure(cell: Cell | str, between: str) -> Styled:
    if isinstance(cell, str):
        return literal(cell)
    detail = f"{between}({cell.detail})" if cell.detail else ""
    return Styled.assemble(literal(cell.text, _COLOURS[cell.tone]), literal(detail, "dim"))
