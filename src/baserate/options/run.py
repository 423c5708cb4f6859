"""Options that every command takes."""

from dataclasses import dataclass

from baserate.options.base import Options, option, whole_number


@dataclass(frozen=True, kw_only=True)
class Run(Options):
    """Run"""

    seed: int = option("Seed for every random choice.", "N", whole_number(0), 0)
    jobs: int | None = option("Cores to use. Default: all.", "N", whole_number(-1))
