"""The command line: options in, one library call, result out."""

from baserate.cli.app import main

__all__ = ["main"]
