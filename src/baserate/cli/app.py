"""The program with all of its commands, as the help shows it."""

from importlib import import_module

from baserate.cli.command import app
from baserate.cli.process import COMMANDS

__all__ = ["app"]

for _name in COMMANDS:
    import_module(f"baserate.cli.{_name}")
