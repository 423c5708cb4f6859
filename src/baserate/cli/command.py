"""Turn a function and its option groups into a command."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from baserate import __version__
from baserate.cli.console import Terminal
from baserate.options.base import Options, flag, switch, texts

COMMANDS = (
    "demo", "fit", "score", "serve", "evaluate", "compare", "resample", "audit", "monitor",
    "challenge", "backtest",
)  # fmt: skip
"""Each is a module that registers its command. The help lists them in this order."""

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="CSV, TSV, gzip, Parquet or xlsx; or a glob or folder of them."
    ),
]
ReportFolder = Annotated[
    str | None,
    typer.Option("-o", "--output", metavar="DIR", help="Folder for report.html and report.json."),
]

Body = Callable[..., None]


class _Command(TyperCommand):
    """Refuse a second value for an option that takes one: the last would win in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(args=list(args))
        switches = {one.name for one in self.params if isinstance(one, TyperOption) and one.is_flag}
        for parameter, count in Counter(given).items():
            if count > 1 and not parameter.multiple and parameter.name not in switches:
                way_out = " To learn from the past of another key, name it with --history."
                ctx.fail(
                    f"{max(parameter.opts, key=len)} was given {count} times, and takes one value. "
                    "Keep one." + way_out * (parameter.name == "entity")
                )
        return super().parse_args(ctx, args)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"baserate {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """Classification where the event is rare. Start with: baserate demo"""


def with_commands(names: Sequence[str] = COMMANDS) -> typer.Typer:
    """Load these commands, and return the program."""
    for name in names:
        import_module(f"baserate.cli.{name}")
    return app


def command(kind: type[Options], group: typer.Typer = app) -> Callable[[Body], Body]:
    """Register `body(terminal, options, ...)` as the command of that name.

    `options` holds the options of `kind` that the user gave, as keywords for the workflow.
    Further parameters are Typer's own, such as the input file.
    """

    def register(body: Body) -> Body:
        own = list(inspect.signature(body).parameters.values())[2:]

        def run(**given: Any) -> None:
            terminal = Terminal(json=given.pop("json"), quiet=given.pop("quiet"))
            arguments = {parameter.name: given.pop(parameter.name) for parameter in own}
            options = {
                name: value for name, value in given.items() if value not in (None, False, [])
            }
            with terminal:
                body(terminal, options, **arguments)

        run.__signature__ = inspect.Signature([*own, *_parameters(kind)])  # type: ignore[attr-defined]
        group.command(body.__name__, help=inspect.getdoc(body), cls=_Command)(run)
        return body

    return register


def _parameters(kind: type[Options]) -> Iterator[inspect.Parameter]:
    """One parameter for each option, in a help panel named by its group's docstring."""
    declared = {option.name: option for option in fields(kind)}
    for group in kind.__mro__:
        panel = None if group is kind else "Run" if group is Options else _first_line(group)
        for name in inspect.get_annotations(group):
            option = declared.pop(name, None)
            if option is None or not option.metadata["shell"]:
                continue
            about = option.metadata
            shape = {switch: bool, texts: list[str]}.get(about["parse"], str)
            shows_default = shape is str and option.default is not None
            default = f" Default: {option.default}." if shows_default else ""
            yield _parameter(name, shape, about["help"] + default, about["metavar"], panel)
    yield _parameter("json", bool, "Print one JSON document instead of the summary.", "", "Run")
    yield _parameter("quiet", bool, "Print no progress, notes or summary.", "", "Run")


def _first_line(group: type) -> str:
    return (group.__doc__ or "").partition("\n")[0].rstrip(".")


def _parameter(
    name: str, shape: Any, help: str, metavar: str, panel: str | None
) -> inspect.Parameter:
    option = typer.Option(flag(name), help=help, metavar=metavar or " ", rich_help_panel=panel)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if shape is bool else None,
        annotation=Annotated[shape, option],
    )
