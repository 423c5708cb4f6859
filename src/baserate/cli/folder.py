"""The output folder of a command that reports."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from baserate._utils import progress
from baserate.cli.console import Terminal
from baserate.options.labels import Unlabelled

Writer = Callable[[Any, Path], object]
"""Writes one file from a command's result."""


def listing(rows: Callable[[Any], Any]) -> Writer:
    """A writer for the table that `rows` takes from the result."""
    from baserate.tables import write_table

    return lambda result, path: write_table(rows(result), path)


def likely_positives(options: Unlabelled) -> dict[str, Writer]:
    """The file that `--label-frequency` adds, if it was given."""
    wanted = {"likely_positives.csv": listing(lambda result: result.likely_positives())}
    return wanted if options.label_frequency else {}


def _write_report(result: Any, path: Path) -> None:
    path.write_bytes(result.report.rendered_for(path))


class Folder:
    """Checked before the work starts, and written all or not at all. `None` writes nothing."""

    def __init__(
        self, path: str | None, inputs: Sequence[object], files: Mapping[str, Writer] | None = None
    ):
        from baserate.tables import check_output

        named = {"report.html": _write_report, "report.json": _write_report, **(files or {})}
        self._writers = {
            check_output(Path(path) / name, inputs): write
            for name, write in named.items()
            if path is not None
        }

    def deliver(self, terminal: Terminal, result: Any) -> None:
        """Write the result's report and the other files, then show the report."""
        from baserate.tables import atomic_path

        if self._writers:
            with progress.task("Writing the report"), atomic_path(*self._writers) as drafts:
                for draft, write in zip(drafts, self._writers.values(), strict=True):
                    write(result, draft)
        terminal.show(result.report)
        if self._writers:
            terminal.note("Wrote " + ", ".join(map(str, self._writers)))
