"""The options of `Model.scorer` and `serve`."""

from dataclasses import dataclass

from baserate.options.base import number_where, option, whole_number
from baserate.options.history import Past

_port = number_where(lambda n: n.is_integer() and 0 < n < 2**16, "a whole number from 1 to 65535")


@dataclass(frozen=True, kw_only=True)
class ScorerOptions(Past):
    """Decisions"""

    state: str | None = option(
        "A SQLite file that keeps history, the used capacity and each id's answer.", "FILE"
    )
    reasons: int = option("The most reasons to give for a flagged row.", "N", whole_number(0), 3)


@dataclass(frozen=True, kw_only=True)
class Server(ScorerOptions):
    """Server"""

    host: str = option(
        "The address to listen on. Any but loopback needs a token.", "ADDRESS", default="127.0.0.1"
    )
    port: int = option("The port to listen on.", "N", lambda value: int(_port(value)), 8000)
    token: str | None = option(
        "The bearer token that requests must carry. Safer in the variable BASERATE_TOKEN.", "TEXT"
    )
    workers: int = option("Processes, which share the state.", "N", whole_number(1), 1)
    log: str | None = option("A CSV file to add each decision to, for monitor.", "FILE")


@dataclass(frozen=True, kw_only=True)
class ServeOptions(Server):
    pass
