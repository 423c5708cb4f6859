"""`baserate evaluate`."""

from typing import Any

from baserate.cli.command import File, ReportFolder, command
from baserate.cli.console import Terminal
from baserate.cli.folder import Folder, likely_positives, listing
from baserate.options.config import choose
from baserate.options.monitoring import EvaluateTableOptions


@command(EvaluateTableOptions)
def evaluate(
    terminal: Terminal, options: dict[str, Any], file: File, output: ReportFolder = None
) -> None:
    """Report on a model or its scores, or compare two in money."""
    from baserate.workflow.evaluate.table import evaluate_table

    chosen = choose(EvaluateTableOptions, options)
    files = likely_positives(chosen)
    if len(chosen.score) + len(chosen.model) == 2:
        files["disagreements.csv"] = listing(lambda result: result.disagreements())
    folder = Folder(output, [file, chosen.labels, chosen.config, chosen.past, *chosen.model], files)
    folder.deliver(terminal, evaluate_table(file, chosen))
