"""The program with all of its commands, as the help shows it."""

from baserate.cli.command import with_commands

app = with_commands()
