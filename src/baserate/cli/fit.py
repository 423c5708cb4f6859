"""`baserate fit`."""

from typing import Annotated, Any

import typer

from baserate.cli.command import File, command
from baserate.cli.console import Terminal
from baserate.cli.folder import Folder, likely_positives
from baserate.options.commands import FitOptions
from baserate.options.config import choose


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
    from baserate.workflow import fit
    from baserate.workflow.model import Model

    chosen = choose(FitOptions, options)
    inputs = file, chosen.labels, chosen.past, chosen.challenge, chosen.config
    folder = Folder(output, inputs, {"model.baserate": Model.save, **likely_positives(chosen)})
    folder.deliver(terminal, fit.fit(file, **options))
