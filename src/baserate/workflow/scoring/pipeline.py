"""What `fit` learns and `score` replays: read, prepare step by step, predict, and decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.fork import require_unforked
from baserate.challenge.fingerprints import Fingerprints
from baserate.decisions import Rule
from baserate.decisions.pacing import Pacing
from baserate.explain.reasons import Explainer
from baserate.features.encoding import Column
from baserate.features.profiles import Profile
from baserate.features.schema_checks import check_columns
from baserate.models.inference.predictor import PlainPredictor
from baserate.models.unlabelled.correction import event_probabilities
from baserate.options.commands import ScoreOptions
from baserate.options.history import Past
from baserate.tables import Rows, Table, collect, role, to_polars, with_uniform
from baserate.tables.engines.operations import in_order
from baserate.workflow.scoring.schema import Schema

if TYPE_CHECKING:
    from baserate.features.history.fitted import FittedHistory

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
    fingerprints: Fingerprints

    def replay(self, rows: Rows, table: Table, options: ScoreOptions) -> Rows:
        named = {table.column(name, "accept_change") for name in options.accept_change}
        accepted = {name for name in self.profiles if table.find(name) in named}
        if table.height and accepted != self.profiles.keys():
            share, drawn = _ROWS_CHECKED / table.height, rows.select(*self.profiles, role.ROW)
            if share < 1:
                drawn = with_uniform(drawn, _DRAW).filter(nw.col(_DRAW) < share)
            frame, known = collect(in_order(drawn)), self.fingerprints.content_share
            check_columns(self.columns, self.profiles, frame, accepted, known)
        return rows


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FittedPipeline:
    """All that scoring needs, in the order in which a row meets it."""

    fingerprints: Fingerprints
    schema: Schema
    profiles: dict[str, Profile]
    predictor: PlainPredictor
    label_frequency: float
    rule: Rule
    pacing: Pacing | None = None
    history: "FittedHistory | None" = None

    @property
    def features(self) -> list[str]:
        """The columns that the learner sees, with any history features."""
        return self.predictor.features.names

    @cached_property
    def columns(self) -> list[str]:
        """The columns that a table must have to be scored."""
        if self.history is None:
            return list(self.profiles)
        roles = filter(None, [self.schema.time, self.schema.id])
        return list(dict.fromkeys([*self.profiles, *self.history.plan.columns, *roles]))

    @cached_property
    def steps(self) -> list[Step]:
        """The stages between reading a table and predicting."""
        known = {column.name: column for column in self.predictor.features.columns}
        exposure = self.predictor.exposure  # It may be constant, or far from that of training.
        names = [name for name in self.profiles if not (exposure and name == exposure.name)]
        checked = [known.get(name) or Column(name, "number") for name in names]
        if self.history is None:
            return [InputCheck(checked, self.profiles, self.fingerprints)]
        from baserate.workflow.scoring.history_replay import HistoryReplay

        # The check comes first, so that a table which it refuses never enters a state.
        return [
            InputCheck(checked, self.profiles, self.fingerprints),
            HistoryReplay(self.schema, self.history, self.columns),
        ]

    @property
    def explainer(self) -> Explainer:
        """What gives the contributions and the reasons of typed rows."""
        plan = self.history.plan if self.history else None
        return Explainer(self.predictor, plan, self.label_frequency, self.schema.time or "time")

    def probabilities(self, frame: Any, jobs: int | None = None) -> NDArray[np.float64]:
        """Compute the probability of the event, with no reading, checks or decision.

        Parameters:
            frame: The `features`, typed and named as in training.
            jobs: Threads to use. By default, every core.

        Returns:
            One probability for each row.
        """
        require_unforked("Scoring a frame")
        return chances_of(self.predictor, self.label_frequency, jobs, to_polars(frame))

    def fill_state(self, state: str, earlier: Past) -> None:
        """Take earlier rows into a state, and score none.

        Parameters:
            state: The state's file.
            earlier: The options `past` and `allow_gap`.
        """
        options = ScoreOptions(state=state, past=earlier.past, allow_gap=earlier.allow_gap)
        nothing = pl.DataFrame(schema=dict.fromkeys(self.columns, pl.String))
        cases = self.schema.open(nothing, options, self.columns, (role.TIME, role.ID))
        self.steps[-1].replay(cases.rows, cases.table, options)


def chances_of(
    predictor: PlainPredictor, label_frequency: float, jobs: int | None, rows: pl.DataFrame
) -> NDArray[np.float64]:
    return event_probabilities(predictor.probabilities(rows, jobs), label_frequency)
