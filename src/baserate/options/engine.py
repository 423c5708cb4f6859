"""Options that say where a file is worked on."""

from dataclasses import dataclass

from baserate.errors import InputError
from baserate.options.base import Options, one_of, option


@dataclass(frozen=True, kw_only=True)
class Engine(Options):
    """Large tables"""

    engine: str = option(
        "polars streams a file on this machine, and spark leaves it on a cluster.",
        "NAME",
        one_of("polars", "spark"),
        "polars",
    )
    master: str | None = option(
        "The Spark cluster, such as spark://host:7077, yarn, local[4] or sc://host for Connect.",
        "URL",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.master is not None and self.engine != "spark":
            raise InputError("--master names a Spark cluster. Pass --engine spark with it.")
