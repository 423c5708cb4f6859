"""`baserate fit` and `baserate score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from baserate.cli.command import File, command
from baserate.cli.console import Terminal
from baserate.cli.folder import Folder
from baserate.options.base import choose
from baserate.options.fit import FitOptions, ScoreOptions

LIKELY_POSITIVES = "likely_positives.csv"


@command(FitOptions)
def fit(
    terminal: Terminal,
    options: dict[str, Any],
    file: File,
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="DIR", help="Folder for the model and its report."),
    ] = "out",
) -> None:
    """Train and test a model, choose its decision rule, and write a report."""
    from baserate.tables import write_table
    from baserate.workflow import fitting

    chosen = choose(FitOptions, options)
    unlabelled = [LIKELY_POSITIVES] if chosen.label_frequency else []
    inputs = file, chosen.labels, chosen.challenge, chosen.config
    folder = Folder(output, inputs, ["model.baserate", *unlabelled])
    model = fitting.fit(file, **options)
    listing = [lambda path: write_table(model.likely_positives(), path)] * len(unlabelled)
    folder.deliver(terminal, model.report, model.save, *listing)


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
    from baserate.tables.paths import table_format
    from baserate.workflow.model import load

    table_format(check_output(output, [model, file, options.get("config")]))
    scoring = load(model).scoring(file, **options)
    scoring.write(output)
    terminal.show(scoring.report)
    terminal.note(f"Wrote {output}")
