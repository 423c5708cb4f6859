"""The `baserate` program: it sets up its process, and loads the one command that was asked for."""

import gc
import io
import os
import signal
import sys

from baserate.errors import INTERRUPTED


def main() -> None:
    # Imports make many objects and no garbage. At the usual pace, looking for it costs a tenth.
    gc.set_threshold(500_000)
    # Read when Polars loads: its allocator then returns freed memory at once, which lowers peaks.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "muzzy_decay_ms:0")
    # A terminal that cannot show a character must not cost the user the result.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A scheduler ends a job this way. Unwinding removes the drafts of its outputs.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from baserate.cli.command import COMMANDS, with_commands

        with_commands([name for name in COMMANDS if [name] == sys.argv[1:2]] or COMMANDS)()
    except KeyboardInterrupt:  # While loading. A running command says so itself.
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()  # Spares the interpreter its last searches for garbage.
