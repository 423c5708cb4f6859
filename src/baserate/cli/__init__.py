"""The command line: options in, one library call, result out."""

from baserate.cli.process import main

__all__ = ["main"]
