"""The output folder of a command that reports."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from baserate import progress
from baserate.cli.console import Terminal

if TYPE_CHECKING:
    from baserate.report import Report

_REPORTS = ("report.html", "report.json")


class Folder:
    """Checked before the work starts, and written all or not at all. `None` writes nothing."""

    def __init__(self, path: str | None, inputs: Sequence[object], files: Sequence[str] = ()):
        from baserate.tables import check_output

        names = (*_REPORTS, *files) if path is not None else ()
        self._paths = [check_output(Path(path or "") / name, inputs) for name in names]

    def deliver(
        self, terminal: Terminal, report: "Report", *writers: Callable[[Path], object]
    ) -> None:
        """Write the report, and each of `files` with its writer, then show the result."""
        from baserate.tables import atomic_path

        if self._paths:
            with progress.task("Writing the report"), atomic_path(*self._paths) as drafts:
                for draft in drafts[: len(_REPORTS)]:
                    draft.write_bytes(report.rendered_for(draft))
                for draft, write in zip(drafts[len(_REPORTS) :], writers, strict=True):
                    write(draft)
        terminal.show(report)
        if self._paths:
            terminal.note("Wrote " + ", ".join(map(str, self._paths)))
