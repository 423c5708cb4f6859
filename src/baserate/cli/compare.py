"""`baserate compare`."""

from typing import Any

from baserate.cli.command import File, ReportFolder, command
from baserate.cli.console import Terminal
from baserate.cli.folder import Folder
from baserate.options.commands import CompareOptions


@command(CompareOptions)
def compare(
    terminal: Terminal, options: dict[str, Any], file: File, output: ReportFolder = None
) -> None:
    """Find out which remedy for imbalance helps on this table, if any."""
    from baserate.workflow import compare

    others = filter(None, map(options.get, ("labels", "challenge", "past", "config")))
    folder = Folder(output, [file, *others])
    folder.deliver(terminal, compare.compare(file, **options))
