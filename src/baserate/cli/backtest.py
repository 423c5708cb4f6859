"""`baserate backtest`."""

from typing import Any

from baserate.cli.command import File, ReportFolder, command
from baserate.cli.console import Terminal
from baserate.cli.folder import Folder
from baserate.options.monitoring import BacktestOptions


@command(BacktestOptions)
def backtest(
    terminal: Terminal, options: dict[str, Any], file: File, output: ReportFolder = None
) -> None:
    """Compare habits of retraining: how often, and on how much of the past."""
    from baserate.workflow import backtest

    folder = Folder(output, [file, *map(options.get, ("labels", "challenge", "past", "config"))])
    folder.deliver(terminal, backtest.backtest(file, **options))
