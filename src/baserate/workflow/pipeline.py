"""What `fit` learns and `score` replays: read, prepare step by step, predict, and decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from baserate.decisions import Rule
from baserate.features.encoding import Column
from baserate.features.schema_checks import Profile, check_columns
from baserate.models.inference.predictor import Predictor
from baserate.models.unlabelled.correction import event_probabilities
from baserate.options.commands import ScoreOptions
from baserate.tables import Rows, Table, collect, role, to_polars, with_uniform
from baserate.tables.engines.operations import in_order

_ROWS_CHECKED = 100_000
_DRAW = role.PREFIX + "draw"


class Step(Protocol):
    """One fitted stage of preparation. It sees every row of a table, on the table's engine."""

    def replay(self, rows: Rows, table: Table, options: ScoreOptions) -> Rows:
        """Prepare `rows`, which hold the columns of `table` under their training names."""


@dataclass(frozen=True)
class InputCheck:
    """Stop where a column no longer means what it did in training."""

    columns: Sequence[Column]
    profiles: dict[str, Profile]

    def replay(self, rows: Rows, table: Table, options: ScoreOptions) -> Rows:
        named = {table.column(name, "accept_change") for name in options.accept_change}
        accepted = {name for name in self.profiles if table.find(name) in named}
        if table.height and accepted != self.profiles.keys():
            share, drawn = _ROWS_CHECKED / table.height, rows
            if share < 1:
                drawn = with_uniform(rows, _DRAW).filter(nw.col(_DRAW) < share)
            check_columns(self.columns, self.profiles, collect(in_order(drawn)), accepted)
        return rows


@dataclass(frozen=True)
class Schema:
    """The training table's roles, and what it takes to read the next table in the same way."""

    target: str
    positive: Any
    time: str | None
    entity: str | None
    id: str | None
    kinds: dict[str, dict[str, str]]
    time_zone: str | None
    missing: list[str]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FittedPipeline:
    """All that scoring needs, in the order in which a row meets it."""

    schema: Schema
    profiles: dict[str, Profile]
    predictor: Predictor
    label_frequency: float
    rule: Rule

    @property
    def features(self) -> list[str]:
        return self.predictor.features.names

    @cached_property
    def steps(self) -> list[Step]:
        """The stages between reading a table and predicting."""
        features = set(self.features)
        costs = [Column(name, "number") for name in self.profiles if name not in features]
        return [InputCheck([*self.predictor.features.columns, *costs], self.profiles)]

    def probabilities(self, frame: Any, jobs: int | None = None) -> NDArray[np.float64]:
        """The probability of the event, for a frame that is typed and named as in training."""
        labelled = self.predictor.probabilities(to_polars(frame), jobs)
        return event_probabilities(labelled, self.label_frequency)
