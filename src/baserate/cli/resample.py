"""`baserate resample`."""

from typing import Annotated, Any

import typer

from baserate.cli.command import File, command
from baserate.cli.console import Terminal
from baserate.options.resample import ResampleOptions

_OUTPUT = "A .csv, .gz, .parquet or .xlsx file."
_REPORT = "Also write a report, with a plot of what was removed and added: .html or .json."


@command(ResampleOptions)
def resample(
    terminal: Terminal,
    options: dict[str, Any],
    file: File,
    output: Annotated[str, typer.Option("-o", "--output", metavar="OUT", help=_OUTPUT)],
    report: Annotated[str | None, typer.Option("--report", metavar="FILE", help=_REPORT)] = None,
) -> None:
    """Remove or add rows to change the balance of the classes, and mark the rows that are new."""
    from baserate.tables import atomic_path, check_output, table_format
    from baserate.workflow.resample import command

    paths = [output] if report is None else [output, report]
    for path in paths:
        check_output(path, [file, options.get("config")])
    table_format(output)
    result = command.resample(file, **options)
    if report is None:
        result.write(output)
    else:
        page = result.report.rendered_for(report)
        with atomic_path(output, report) as (rows, draft):
            draft.write_bytes(page)
            result.write(rows)
    terminal.show(result.report)
    terminal.note("Wrote " + ", ".join(paths))
