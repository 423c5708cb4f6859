"""A plan with the checks that guard it: what a model keeps of history."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np

from baserate.errors import BaserateWarning
from baserate.features.history.gaps import Cadence, since_last
from baserate.features.history.plan import Plan
from baserate.features.history.stream import with_features
from baserate.tables import Rows, collect


@dataclass(frozen=True)
class FittedHistory:
    """How a model makes its history features. It holds no one's history."""

    plan: Plan
    cadence: Cadence

    @classmethod
    def learn(
        cls, plan: Plan, rows: Rows, past: Rows | None, height: int, allow_gap: bool
    ) -> tuple[Self, Rows]:
        """Measure the stream's pace, and add the features to the training rows."""
        history = cls(plan, Cadence.learn(plan, [rows] if past is None else [past, rows]))
        if not plan.own_clock:
            return history, history.replay(rows, past, height, allow_gap or past is None)
        rows = with_features(plan, rows, past, height)
        longest = collect(rows.select(nw.col(since_last(plan)).max())).item() or 0.0
        return cls(plan, replace(history.cadence, silences=(longest,))), rows

    def replay(self, rows: Rows, past: Rows | None, height: int, allow_gap: bool) -> Rows:
        """Add the features to `rows`. With the `past`, they come to `height` rows."""
        plan, cadence = self.plan, self.cadence
        if not (allow_gap or plan.own_clock):
            earlier = np.empty((0, 2)) if past is None else cadence.spans(past)
            for note in cadence.check(plan, earlier, cadence.spans(rows), "The past"):
                warnings.warn(note, BaserateWarning, stacklevel=2)
        rows = with_features(plan, rows, past, height)
        if plan.own_clock and not allow_gap:
            cadence.check_own_clocks(plan, rows)
        return rows

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(Plan.from_state(state["plan"]), Cadence.from_state(state["cadence"]))
