"""The `baserate` program: it sets up its process, and loads the one command that was asked for."""

import gc
import io
import os
import sys
from importlib import import_module

COMMANDS = (
    "demo", "fit", "score", "evaluate", "compare", "resample", "audit", "monitor", "challenge",
)  # fmt: skip
"""Each is a module that registers its command. The help lists them in this order."""
INTERRUPTED = 130


def main() -> None:
    # Imports make many objects and no garbage. At the usual pace, looking for it costs a tenth.
    gc.set_threshold(100_000)
    # Read when Polars loads: its allocator then returns freed memory at once, which lowers peaks.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "muzzy_decay_ms:0")
    # A terminal that cannot show a character must not cost the user the result.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    asked = "".join(sys.argv[1:2])
    try:
        import_module(f"baserate.cli.{asked if asked in COMMANDS else 'app'}")
        import_module("baserate.cli.command").app()
    except KeyboardInterrupt:  # While loading. A running command says so itself.
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()  # Spares the interpreter its last searches for garbage.
