"""What a running command prints: progress, notes, its result and its failure."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import TracebackType
from typing import TYPE_CHECKING, Self

import typer
from rich.console import Console

from baserate._utils import progress
from baserate.errors import INTERRUPTED, InputError

if TYPE_CHECKING:
    from rich.progress import Progress

    from baserate.report import Report

FAILED_GATE, BAD_INPUT = 1, 2


class Terminal:
    """The result goes to standard output, and all else to standard error."""

    def __init__(self, json: bool, quiet: bool) -> None:
        self._json, self._quiet = json, quiet
        self._errors = Console(stderr=True)
        self._stack = ExitStack()
        self._bars: Progress | None = None
        self._noted: set[str] = set()

    def show(self, report: "Report") -> None:
        from baserate.report.render.terminal import print_summary

        if self._json:
            sys.stdout.write(report.to_json())
        elif not self._quiet:
            console = Console(width=None if sys.stdout.isatty() else 120)
            print_summary(console, report.title, report.subtitle, report.sections)

    def note(self, message: str) -> None:
        if not self._quiet and message not in self._noted:
            self._noted.add(message)
            self._say(message, "dim")

    def _say(self, message: str, style: str) -> None:
        from baserate.report.render.terminal import literal

        self._errors.print(literal(message, style), soft_wrap=True)

    def __enter__(self) -> Self:
        self._stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: self.note(f"Note: {message}")
        if self._errors.is_terminal and not self._quiet:
            self._stack.enter_context(progress.listening(self._bar))
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stack.close()
        match error:
            case InputError():
                message, status = str(error), BAD_INPUT
            case BrokenPipeError():
                return
            case OSError():
                where = f": {error.filename}" if error.filename else ""
                message, status = f"{error.strerror or error}{where}.", BAD_INPUT
            case MemoryError():
                message, status = "Out of memory. Leave columns out with --ignore.", BAD_INPUT
            case KeyboardInterrupt():
                message, status = "Interrupted. No partial output was left.", INTERRUPTED
            case _:
                return
        self._say(f"Error: {message}", "red")
        raise typer.Exit(status)

    @contextmanager
    def _bar(self, description: str, total: int | None) -> Iterator[progress.Advance]:
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        if self._bars is None:
            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TimeElapsedColumn(),
            )
            self._bars = Progress(*columns, console=self._errors, transient=True)
        bars = self._bars
        task = bars.add_task(description, total=total)
        bars.start()
        try:
            yield lambda done: bars.advance(task, done)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
