"""A fitted model as plain data. Restoring one runs no code and imports no training library."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import polars as pl

from baserate._utils.docstrings import documented
from baserate._utils.threads import map_threads
from baserate.decisions import Calibration
from baserate.errors import InputError
from baserate.features.encoding import Features, Matrix
from baserate.features.inputs import as_frame, blocks, is_frame, is_sparse
from baserate.metrics.inputs import as_weights
from baserate.models.glossary import GLOSSARY
from baserate.models.inference.base import (
    Member,
    Scores,
    check_member,
    damaged,
    require,
    restore_part,
)
from baserate.models.inference.exposure import Exposure
from baserate.models.inference.reference import Reference
from baserate.tables import to_polars

LOADING_SECONDS = 0.5  # to import Numba and read its cache


class Predictor(Protocol):
    """Name what a model file needs of a fitted learner. `PlainPredictor` provides it.

    Examples:
        >>> def most_relied_on(predictor: Predictor, X: pl.DataFrame) -> str:
        ...     return next(iter(predictor.importance(X)))
    """

    @property
    def features(self) -> Features:
        """The input columns, and how they are encoded."""

    @documented(GLOSSARY)
    def probabilities(self, X: Any, jobs: int | None = None) -> Scores:
        """Predict the probability of the event.

        Returns:
            One number a row.
        """

    @documented(GLOSSARY)
    def importance(self, X: Any, sample_weight: Any = None) -> dict[str, float]:
        """Measure how far the model relies on each input column.

        Returns:
            Each column's share, largest first.
        """

    def state(self) -> dict[str, Any]:
        """Describe the model in dicts, lists and arrays.

        Returns:
            What `restore` takes.
        """


@dataclass(frozen=True, eq=False)
class PlainPredictor:
    """Score raw rows with a fitted model that is held as plain arrays.

    Attributes:
        features: How raw columns become a matrix.
        member: What gives each row of the matrix a score.
        calibration: The map from scores to probabilities.
        exposure: How risk grows with each row's exposure, if the model has one.
        reference: Summaries of the training rows, against which a row is explained.
        compiled: Whether every call uses the compiled kernels, as after training. Otherwise only
            a call that is large enough to repay loading them does. The scores are the same.

    Examples:
        >>> from baserate import RareEventClassifier
        >>> X = pl.DataFrame({"amount": [5.0, 8.0, 6.0, 90.0] * 20})
        >>> predictor = RareEventClassifier().fit(X, X["amount"] > 50).predictor_
        >>> predictor.probabilities(X[2:4]).round().tolist()
        [0.0, 1.0]
    """

    features: Features
    member: Member
    calibration: Calibration
    exposure: Exposure | None = None
    reference: Reference | None = None
    compiled: bool = True

    def for_rows(self, rows: int) -> Self:
        """Prepare to score a table piece by piece.

        Parameters:
            rows: The number of rows in all the pieces.

        Returns:
            A predictor that is `compiled` if so many rows repay loading the kernels.
        """
        if self.compiled or rows * self.member.numpy_seconds < LOADING_SECONDS:
            return self
        return replace(self, compiled=True)

    @documented(GLOSSARY)
    def probabilities(self, X: Any, jobs: int | None = None) -> Scores:
        """Predict the probability of the event. Columns are matched by name.

        Returns:
            One number a row.
        """
        return self._by_block(PlainPredictor.from_matrix, X, jobs)

    @documented(GLOSSARY)
    def rates(self, X: Any, jobs: int | None = None) -> Scores:
        """Predict the events for one unit of exposure, if the model has an exposure.

        Returns:
            For each row, the rate for which its probability is 1 − exp(−rate × exposure).
        """
        if (exposure := self.exposure) is None:
            raise InputError("This model has no exposure, so it gives no rate. Fit it with one.")

        def rate(predictor: PlainPredictor, matrix: Matrix) -> Scores:
            return exposure.rates(predictor._calibrated(matrix), matrix[:, exposure.position])

        return self._by_block(rate, X, jobs)

    def _by_block(
        self, score: Callable[["PlainPredictor", Matrix], Scores], X: Any, jobs: int | None
    ) -> Scores:
        rows = to_polars(X) if is_frame(X) else X.tocsr() if is_sparse(X) else np.asarray(X)
        predictor = self.for_rows(rows.shape[0])

        def encode_and_score(block: slice) -> Scores:
            return score(predictor, self.features.encode_block(rows[block]))

        stretches = blocks(rows.shape[0], self.features.width)
        return np.concatenate(map_threads(encode_and_score, stretches, jobs))

    def _calibrated(self, matrix: Matrix) -> Scores:
        scores = self.member.scores(matrix, self.for_rows(len(matrix)).compiled)
        return self.calibration.apply(scores)

    def from_matrix(self, matrix: Matrix) -> Scores:
        """Predict the probability of the event from encoded rows.

        Parameters:
            matrix: What `features.encode` gives.

        Returns:
            One number a row.
        """
        calibrated = self._calibrated(matrix)
        if self.exposure is None:
            return calibrated
        return self.exposure.probabilities(calibrated, matrix[:, self.exposure.position])

    @documented(GLOSSARY)
    def importance(
        self,
        X: Any,
        sample_weight: Any = None,
        *,
        columns: Collection[str] | None = None,
        rows: int | None = None,
    ) -> dict[str, float]:
        """Measure how far the probabilities move when a column's values are swapped between rows.

        This permutation importance needs no labels, so it is not flattered on training rows. It
        says what the model relies on, not what causes the event.

        Parameters:
            columns: Measure only these, and give the shares among them.
            rows: The swaps for each column. By default 100 to 1,000, fewer on a wide table.

        Returns:
            Each input column's share of the movement, largest first.
        """
        matrix = self.features.encode(as_frame(X, self.features.names))
        rng = np.random.default_rng(0)
        weights = as_weights(sample_weight, len(matrix))
        if weights is None:
            weights = np.ones(len(matrix))
        pool = rng.permutation(len(matrix))[: 5 * rows if rows else 20_000]
        before = self.from_matrix(matrix[pool])
        # Likely rows are few and move most, so they are drawn more often and then count less.
        chance = weights[pool] * (before + np.average(before, weights=weights[pool]))
        count = rows or int(np.clip(40_000 // max(1, len(self.features.columns)), 100, 1_000))
        drawn = rng.choice(len(pool), count, p=chance / chance.sum())
        donors = matrix[rng.choice(len(matrix), count, p=weights / weights.sum())]
        movement = {}
        for position, name in enumerate(self.features.names):
            if columns is not None and name not in columns:
                continue
            swapped = matrix[pool[drawn]]
            made = [i for i, (_, used) in enumerate(self.features.recipes) if position in used]
            swapped[:, made] = donors[:, made]
            change = np.abs(self.from_matrix(swapped) - before[drawn])
            movement[name] = float(change @ (weights[pool] / chance)[drawn])
        total = sum(movement.values()) or 1.0
        return {name: moved / total for name, moved in Counter(movement).most_common()}

    def state(self) -> dict[str, Any]:
        """Describe the model in dicts, lists and arrays.

        Returns:
            What `restore` takes.
        """
        return {
            "features": self.features.state(),
            "member": self.member.state(),
            "calibration": self.calibration.state(),
            "exposure": self.exposure and asdict(self.exposure),
            "reference": self.reference and self.reference.state(),
        }


def restore(state: Mapping[str, Any]) -> PlainPredictor:
    """Rebuild a predictor, checking every shape and index, and running no stored code.

    Parameters:
        state: What a predictor's `state()` gave. A damaged one raises `InputError`.

    Returns:
        A predictor that gives the same probabilities.

    Examples:
        >>> from baserate import RareEventClassifier
        >>> X = pl.DataFrame({"amount": [5.0, 8.0, 6.0, 90.0] * 20})
        >>> predictor = RareEventClassifier().fit(X, X["amount"] > 50).predictor_
        >>> restore(predictor.state()).features.names
        ['amount']
    """
    try:
        features = Features.from_state(state["features"])
        member = restore_part(state["member"])
        check_member(member, features.width)
        one_row = np.zeros((1, features.width), np.float32)
        require(member.scores(one_row, compiled=False).shape == (1,), "a part is out of place")
        stored = state.get("exposure")
        exposure = None if stored is None else Exposure.from_state(stored, features.width)
        calibration = Calibration.from_state(state["calibration"])
        stored = state.get("reference")
        reference = None if stored is None else Reference.from_state(stored, features.width)
        return PlainPredictor(features, member, calibration, exposure, reference, compiled=False)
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
