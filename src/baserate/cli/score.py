"""`baserate score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from baserate.cli.command import File, command
from baserate.cli.console import Terminal
from baserate.options.commands import ScoreOptions
from baserate.options.config import choose


@command(ScoreOptions)
def score(
    terminal: Terminal,
    options: dict[str, Any],
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The file that fit wrote.")],
    file: File,
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="OUT", help="A .csv, .gz, .parquet or .xlsx file."),
    ],
) -> None:
    """Add a probability and a flag to each row of a file."""
    from baserate.tables import check_output
    from baserate.tables.io.paths import table_format
    from baserate.workflow.model import load

    chosen = choose(ScoreOptions, options)
    inputs = [model, file, chosen.config, chosen.past, chosen.labels, chosen.state, chosen.blocked]
    table_format(check_output(output, inputs))
    scoring = load(model).scoring(file, **options)
    scoring.write(output)
    terminal.show(scoring.report)
    terminal.note(f"Wrote {output}")
