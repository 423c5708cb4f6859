"""A fitted model as plain data. Restoring one runs no code and imports no training library."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.threads import map_threads
from baserate.decisions import Calibration
from baserate.errors import InputError
from baserate.features.encoding import Features, Matrix
from baserate.features.inputs import as_frame, blocks, is_frame, is_sparse
from baserate.metrics.inputs import as_weights
from baserate.models.inference.base import (
    Member,
    Scores,
    check_member,
    damaged,
    require,
    restore_part,
)
from baserate.tables import to_polars


class Predictor(Protocol):
    """What a model file needs of a fitted learner."""

    @property
    def features(self) -> Features: ...

    def probabilities(self, X: Any, jobs: int | None = None) -> Scores: ...

    def importance(self, X: Any, sample_weight: Any = None) -> dict[str, float]: ...

    def state(self) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False)
class PlainPredictor:
    """Raw columns to a matrix, the matrix to log-odds, and those to calibrated probabilities."""

    features: Features
    member: Member
    calibration: Calibration

    def probabilities(self, X: Any, jobs: int | None = None) -> Scores:
        """The probability of the event for each row. Columns are matched by name."""
        rows = to_polars(X) if is_frame(X) else X.tocsr() if is_sparse(X) else np.asarray(X)

        def score(block: slice) -> Scores:
            return self._from_matrix(self.features.encode_block(rows[block]))

        stretches = blocks(rows.shape[0], self.features.width)
        return np.concatenate(map_threads(score, stretches, jobs))

    def importance(self, X: Any, sample_weight: Any = None) -> dict[str, float]:
        """Each input column's share of the model's movement on these rows, largest first.

        Movement is how far the probabilities change when the column's values are swapped for
        those of other rows. It needs no labels, so it is not flattered on training rows. It says
        what the model relies on, not what causes the event.
        """
        matrix = self.features.encode(as_frame(X, self.features.names))
        rng = np.random.default_rng(0)
        weights = as_weights(sample_weight, len(matrix))
        if weights is None:
            weights = np.ones(len(matrix))
        pool = rng.permutation(len(matrix))[:20_000]
        before = self._from_matrix(matrix[pool])
        # Likely rows are few and move most, so they are drawn more often and then count less.
        chance = weights[pool] * (before + np.average(before, weights=weights[pool]))
        count = int(np.clip(40_000 // max(1, len(self.features.columns)), 100, 1_000))
        drawn = rng.choice(len(pool), count, p=chance / chance.sum())
        donors = matrix[rng.choice(len(matrix), count, p=weights / weights.sum())]
        movement = {}
        for position, name in enumerate(self.features.names):
            swapped = matrix[pool[drawn]]
            made = [i for i, (_, used) in enumerate(self.features.recipes) if position in used]
            swapped[:, made] = donors[:, made]
            change = np.abs(self._from_matrix(swapped) - before[drawn])
            movement[name] = float(change @ (weights[pool] / chance)[drawn])
        total = sum(movement.values()) or 1.0
        return {name: moved / total for name, moved in Counter(movement).most_common()}

    def state(self) -> dict[str, Any]:
        return {
            "features": self.features.state(),
            "member": self.member.state(),
            "calibration": self.calibration.state(),
        }

    def _from_matrix(self, matrix: Matrix) -> NDArray[np.float64]:
        return self.calibration.apply(self.member.scores(matrix))


def restore(state: Mapping[str, Any]) -> PlainPredictor:
    """Rebuild a predictor from its `state()`. A damaged state raises `InputError`."""
    try:
        features = Features.from_state(state["features"])
        member = restore_part(state["member"])
        check_member(member, features.width)
        one_row = np.zeros((1, features.width), np.float32)
        require(member.scores(one_row).shape == (1,), "a part is out of place")
        return PlainPredictor(features, member, Calibration.from_state(state["calibration"]))
    except InputError:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RecursionError,
        pl.exceptions.PolarsError,
    ):
        raise damaged("a part is missing or malformed") from None
