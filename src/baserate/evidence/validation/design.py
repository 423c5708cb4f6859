"""The design of a test: its folds, and any sample of a large table that it rests on."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from baserate.stats import Estimate

_NEARLY_ALL_KNOWN = 0.9
"""With a smaller share of their events reported, the tested models score unlike the saved one."""


@dataclass(frozen=True)
class FoldSummary:
    train_rows: int
    train_positives: int
    test_rows: int
    test_positives: int
    average_precision: Estimate
    test_from: datetime | float | None
    test_to: datetime | float | None


@dataclass(frozen=True)
class Split:
    """`kind` is time, entity or rows. `unit` names what was kept on one side, if anything."""

    kind: str
    time: str | None
    unit: str | None
    gap: timedelta | float | None
    label_delay: timedelta | float | None
    labels_as_known: bool
    known_share: float
    folds: list[FoldSummary]

    @property
    def lacks_late_labels(self) -> bool:
        return self.known_share < _NEARLY_ALL_KNOWN


@dataclass(frozen=True)
class Sampling:
    """`largest_weight` is the most rows of the table that a drawn row stands for."""

    positives: int
    negatives: int
    negatives_drawn: int
    negatives_certain: int
    largest_weight: float
    exact_areas: bool
