"""The `baserate` program."""

import pkgutil
from importlib import import_module
from typing import Annotated

import typer

import baserate
from baserate.cli.command import app

for _module in pkgutil.iter_modules([f"{baserate.__path__[0]}/cli"], "baserate.cli."):
    import_module(_module.name)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"baserate {baserate.__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """Classification where the event is rare. Start with: baserate demo"""


def main() -> None:
    app()
