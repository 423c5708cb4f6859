"""The columns that `score` adds beside a decision: the rate for one unit, and the reasons."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.validation import Floats
from baserate.errors import InputError
from baserate.explain.reasons import Explainer, reason_names
from baserate.options.commands import ScoreOptions
from baserate.workflow.scoring.pipeline import FittedPipeline

RATE = "rate"


@dataclass(frozen=True)
class Annotator:
    """Give up to `reasons` reasons for each flagged row, and any model with an exposure a rate."""

    explainer: Explainer
    reasons: int
    jobs: int | None

    @classmethod
    def of(cls, model: FittedPipeline, options: ScoreOptions) -> "Annotator":
        explainer, reasons = model.explainer, options.reasons
        if explainer.predictor.reference is None:
            if reasons and "reasons" in options.given():
                raise InputError("This model was saved without reasons. Fit it again to get them.")
            reasons = 0
        return cls(explainer, reasons, options.jobs)

    @property
    def types(self) -> dict[str, type[pl.DataType]]:
        rate = {} if self.explainer.predictor.exposure is None else {RATE: pl.Float64}
        return {**rate, **dict.fromkeys(reason_names(self.reasons), pl.String)}

    def __call__(
        self, rows: pl.DataFrame, chances: Floats, flags: NDArray[np.bool_]
    ) -> list[pl.Series]:
        added = []
        if (exposure := self.explainer.predictor.exposure) is not None:
            added.append(
                pl.Series(RATE, self._rates(rows, chances, exposure.name), nan_to_null=True)
            )
        if not (self.reasons and flags.any()):
            return added + [
                pl.Series(name, dtype=pl.String).clear(len(rows))
                for name in reason_names(self.reasons)
            ]
        found = self.explainer.reasons(rows.filter(flags), self.reasons, self.jobs)
        place = np.where(flags, flags.cumsum(), 0)
        for rank, name in enumerate(reason_names(self.reasons)):
            words = [None, *(own[rank] if rank < len(own) else None for own in found)]
            added.append(pl.Series(name, words, pl.String).gather(place))
        return added

    def _rates(self, rows: pl.DataFrame, chances: Floats, name: str) -> Floats:
        """Read the rate off the probability, and ask the model only where that is 0 or nearly 1."""
        with np.errstate(divide="ignore", invalid="ignore"):
            rates = -np.log1p(-chances) / rows[name].cast(pl.Float64).to_numpy()
        if (unread := ~np.isfinite(rates) | (chances > 1 - 1e-9)).any():
            of_labels = self.explainer.predictor.rates(rows.filter(unread), self.jobs)
            rates[unread] = of_labels / self.explainer.label_frequency
        return rates
