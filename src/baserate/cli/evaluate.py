"""`baserate evaluate`."""

from typing import Any

from baserate.cli.command import File, ReportFolder, command
from baserate.cli.console import Terminal
from baserate.cli.fit import LIKELY_POSITIVES
from baserate.cli.folder import Folder
from baserate.options.base import choose
from baserate.options.evaluate import EvaluateOptions


@command(EvaluateOptions)
def evaluate(
    terminal: Terminal, options: dict[str, Any], file: File, output: ReportFolder = None
) -> None:
    """Report on an existing model's scores, or compare two."""
    from baserate.tables import write_table
    from baserate.workflow.evaluated_table import evaluate_table

    chosen = choose(EvaluateOptions, options)
    unlabelled = [LIKELY_POSITIVES] if chosen.label_frequency else []
    folder = Folder(output, [file, chosen.labels, chosen.config], unlabelled)
    result = evaluate_table(file, chosen)
    listing = [lambda path: write_table(result.likely_positives(), path)] * len(unlabelled)
    folder.deliver(terminal, result.report, *listing)
