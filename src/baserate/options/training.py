"""Options that say what a learner may see."""

from dataclasses import dataclass

from baserate.options.base import Options, option, switch, texts


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """Training"""

    keep: tuple[str, ...] = option(
        "A column to learn from although it looks like an id or an outcome. Repeats.",
        "COL",
        texts,
        (),
    )
    independent: bool = option(
        "Do not look for a time or an entity in which the events come in bursts.", "", switch, False
    )
    challenge: str | None = option("A challenge set whose cases must not be trained on.", "FILE")
