"""`baserate evaluate`."""

from typing import Any

from baserate.cli.command import File, ReportFolder, command
from baserate.cli.console import Terminal
from baserate.cli.folder import Folder, likely_positives
from baserate.options.commands import EvaluateOptions
from baserate.options.config import choose


@command(EvaluateOptions)
def evaluate(
    terminal: Terminal, options: dict[str, Any], file: File, output: ReportFolder = None
) -> None:
    """Report on an existing model's scores, or compare two."""
    from baserate.workflow.evaluate_table import evaluate_table

    chosen = choose(EvaluateOptions, options)
    folder = Folder(output, [file, chosen.labels, chosen.config], likely_positives(chosen))
    folder.deliver(terminal, evaluate_table(file, chosen))
