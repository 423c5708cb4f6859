"""`baserate monitor`."""

from typing import Annotated, Any

import typer

from baserate.cli.command import File, ReportFolder, command
from baserate.cli.console import FAILED_GATE, Terminal
from baserate.cli.folder import Folder
from baserate.options.monitoring import MonitorOptions


@command(MonitorOptions)
def monitor(
    terminal: Terminal,
    options: dict[str, Any],
    file: File,
    output: ReportFolder = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 on an alarm.")] = False,
) -> None:
    """Check a model and its data since a date, and say why the positives changed."""
    from baserate.workflow import monitor

    folder = Folder(
        output, [file, options.get("labels"), options.get("model"), options.get("past")]
    )
    result = monitor.monitor(file, **options)
    folder.deliver(terminal, result)
    if check and result.alarms:
        raise typer.Exit(FAILED_GATE)
