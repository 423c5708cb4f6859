"""The `baserate` program."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

import baserate
from baserate.cli.command import app

# Each module registers its commands, and the help lists them in this order.
for _name in ("demo", "fit", "evaluate", "compare", "resample", "audit", "monitor", "challenge"):
    import_module(f"baserate.cli.{_name}")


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
    # Read when Polars loads: its allocator then returns freed memory at once, which lowers peaks.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "muzzy_decay_ms:0")
    # A terminal that cannot show a character must not cost the user the result.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app()
