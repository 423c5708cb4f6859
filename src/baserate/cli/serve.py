"""`baserate serve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from baserate.cli.command import command
from baserate.cli.console import Terminal
from baserate.options.config import choose
from baserate.options.serving import ServeOptions


@command(ServeOptions)
def serve(
    terminal: Terminal,
    options: dict[str, Any],
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The file that fit wrote.")],
) -> None:
    """Decide rows over HTTP, as they come."""
    from baserate.workflow.serve import serve as run

    run(model, choose(ServeOptions, options), terminal.note)
