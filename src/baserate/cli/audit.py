"""`baserate audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from baserate.cli.command import File, command
from baserate.cli.console import Terminal
from baserate.cli.folder import Folder, listing
from baserate.options.commands import AuditOptions

_FOLDER = "Folder for report.html, report.json, review_sample.csv and problem_rows.csv."
_STATES = "Also write states.parquet: each row's state, and the date on which it matures."


@command(AuditOptions)
def audit(
    terminal: Terminal,
    options: dict[str, Any],
    file: File,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="DIR", help=_FOLDER)
    ] = None,
    states: Annotated[bool, typer.Option("--states", help=_STATES)] = False,
) -> None:
    """Show what the labels mean: states, late labels, review coverage, slices and faults."""
    from baserate.errors import InputError
    from baserate.evidence.review.sheet import SHEET, ReviewSheet
    from baserate.workflow import audit

    if states and output is None:
        raise InputError("--states writes a file, so it needs a folder. Pass -o DIR.")
    sheet = ReviewSheet(Path(output or ".").expanduser())
    name = sheet.free_name() if output else SHEET
    lists = {
        name: audit.Audit.review_sample,
        "problem_rows.csv": audit.Audit.problem_rows,
    } | ({"states.parquet": audit.Audit.row_states} if states else {})
    files = {listed: listing(rows) for listed, rows in lists.items()}
    folder = Folder(output, [file, options.get("labels")], files)
    folder.deliver(terminal, audit.audit(file, **options))
    if output:
        sheet.remember(name)
    if name != SHEET:
        terminal.note(f"{SHEET} may hold a reviewer's work, so it is kept. The new one is {name}.")
