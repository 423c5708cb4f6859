"""`baserate demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from baserate.cli.command import command
from baserate.cli.console import Terminal
from baserate.options.config import choose
from baserate.options.data import Run


@command(Run)
def demo(
    terminal: Terminal,
    options: dict[str, Any],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="Folder for all that it makes.")
    ] = Path("demo"),
) -> None:
    """Run the whole job on simulated card transactions."""
    from baserate.workflow import demo as story

    chosen = choose(Run, options)
    terminal.show(story.demo(output, chosen.seed, chosen.jobs))
    terminal.note(f"Open {output / 'report.html'}")
