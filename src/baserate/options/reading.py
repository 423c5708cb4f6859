"""Options that settle how a file is read."""

from dataclasses import dataclass

from baserate.options.base import Options, option, switch


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """Reading the file"""

    encoding: str | None = option("Text encoding, if not UTF-8, UTF-16 or cp1252.", "NAME")
    no_header: bool = option(
        "The file has no header. Its columns are called 0, 1, 2 and so on.", "", switch, False
    )
