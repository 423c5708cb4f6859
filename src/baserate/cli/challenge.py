"""baserate challenge"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from baserate.cli.command import File, ReportFolder, app, command
from baserate.cli.console import FAILED_GATE, Terminal
from baserate.cli.folder import Folder
from baserate.errors import InputError
from baserate.options.data import Run
from baserate.options.monitoring import (
    AsOfOptions,
    ChallengeAddOptions,
    ChallengeRefreshOptions,
    ChallengeRunOptions,
)

if TYPE_CHECKING:
    import polars as pl

    from baserate.workflow.challenge import ChallengeSet

group = typer.Typer(
    no_args_is_help=True, help="Keep a set of verified hard cases to test models on."
)
app.add_typer(group, name="challenge")

SetFile = Annotated[str, typer.Argument(metavar="SET", help="The set's SQLite file.")]
Output = Annotated[str, typer.Option("-o", "--output", metavar="OUT", help="The table to write.")]


@command(ChallengeAddOptions, group)
def add(
    terminal: Terminal, options: dict[str, Any], path: SetFile, file: File, output: Output = ""
) -> None:
    """Add verified cases, or propose some from a scored file."""
    if bool(output) != ("propose" in options):
        raise InputError("--propose N writes its cases to -o OUT. Give both, or neither.")
    if output:
        _check(output, path, file)
        _write(terminal, _open(path).propose(file, options.pop("propose"), **options), output)
    else:
        terminal.show(_open(path).add(file, **options).report)


@command(ChallengeRunOptions, group)
def run(
    terminal: Terminal,
    options: dict[str, Any],
    path: SetFile,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file or a score file.")],
    output: ReportFolder = None,
) -> None:
    """Test a model against a gate and the previous model. Exits with 1 unless it passes."""
    folder = Folder(output, [path, model, *map(options.get, ("against", "trained_on", "past"))])
    result = _open(path).run(model, **options)
    folder.deliver(terminal, result)
    if not (result.passed or (result.outcome == "no gate" and options.get("accept"))):
        raise typer.Exit(FAILED_GATE)


@command(ChallengeRefreshOptions, group)
def refresh(terminal: Terminal, options: dict[str, Any], path: SetFile) -> None:
    """Rotate worn and old cases out, and waiting ones in."""
    terminal.show(_open(path).refresh(**options).report)


@command(AsOfOptions, group)
def status(
    terminal: Terminal, options: dict[str, Any], path: SetFile, output: ReportFolder = None
) -> None:
    """Show age, coverage, the looks left and the log."""
    Folder(output, [path]).deliver(terminal, _open(path).status(**options))


@command(Run, group)
def inspect(
    terminal: Terminal,
    options: dict[str, Any],
    path: SetFile,
    output: Output,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="The cases.")] = None,
    mistakes: Annotated[int, typer.Option(metavar="N", help="N of the latest run's errors.")] = 0,
) -> None:
    """Write out cases with their outcomes, which retires them."""
    _check(output, path)
    _write(terminal, _open(path).inspect(ids or (), mistakes=mistakes), output)


@command(Run, group)
def export(
    terminal: Terminal,
    options: dict[str, Any],
    path: SetFile,
    output: Output,
    version: Annotated[int | None, typer.Option(metavar="N", help="Default: the latest.")] = None,
) -> None:
    """Write out the cases of any version, without outcomes, for another model to score."""
    _check(output, path)
    _write(terminal, _open(path).cases(version), output)


def _open(path: str) -> "ChallengeSet":
    from baserate.workflow.challenge import ChallengeSet

    return ChallengeSet(path)


def _check(output: str, *inputs: str) -> None:
    from baserate.tables import check_output
    from baserate.tables.io.paths import table_format

    table_format(check_output(output, inputs))


def _write(terminal: Terminal, cases: "pl.DataFrame", output: str) -> None:
    from baserate.report.sections.challenge import written_report
    from baserate.tables import write_table

    write_table(cases, output)
    terminal.show(written_report(output, cases.height))
