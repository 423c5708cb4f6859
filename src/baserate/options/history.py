"""Options for learning from what each card, device or machine did before."""

from dataclasses import dataclass

from baserate.options.base import Options, as_given, option, switch, texts

AUTO = "auto"


@dataclass(frozen=True, kw_only=True)
class Past(Options):
    """History"""

    past: object = option(
        "Earlier rows, with labels where known. They feed history, and are not trained on or "
        "scored.",
        "FILE",
        as_given,
    )
    allow_gap: bool = option(
        "Nothing happened between the earlier rows and these: take the gap as quiet time.",
        "",
        switch,
        False,
    )


@dataclass(frozen=True, kw_only=True)
class History(Past):
    """History"""

    history: tuple[str, ...] = option(
        "A key, such as a card or a machine, whose earlier rows to learn from. Repeats. "
        "auto finds the keys.",
        "COL",
        texts,
        (),
    )


@dataclass(frozen=True, kw_only=True)
class StoredHistory(Past):
    """History"""

    state: str | None = option(
        "A SQLite file that carries history and the used capacity from run to run. --past fills a "
        "new one.",
        "FILE",
    )
    labels: object = option(
        "Labels that have arrived for earlier rows: their ids, with or without the target.",
        "FILE",
        as_given,
    )
