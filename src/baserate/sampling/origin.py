"""Where each output row came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.sampling.containers import wrap
from baserate.sampling.plan import RowIndices, RowPlan


@dataclass(frozen=True)
class Origin:
    """One entry for each output row. Rows are named by their position in the input.

    `source` is the row itself or, for a synthetic row, its seed. An interpolated row lies a share
    `step` of the way from `source` to `partner`; other rows have partner -1 and step NaN.
    """

    input_rows: int
    source: RowIndices
    partner: RowIndices
    step: NDArray[np.float64]
    synthetic: NDArray[np.bool_]

    @classmethod
    def of(cls, plan: RowPlan, input_rows: int) -> "Origin":
        size, kept = len(plan), len(plan.kept)
        partner, step, synthetic = np.full(size, -1), np.full(size, np.nan), np.zeros(size, bool)
        synthetic[kept:] = True
        if plan.partners is not None:
            partner[kept:], step[kept:] = plan.partners, plan.steps
        return cls(input_rows, plan.source, partner, step, synthetic)

    @classmethod
    def unknown(cls, output_rows: int, input_rows: int) -> "Origin":
        return cls.of(RowPlan(np.full(output_rows, -1)), input_rows)

    @property
    def known(self) -> bool:
        """False if a `FunctionSampler` did not say which rows it chose. `source` is then -1."""
        return bool(self.source.min(initial=0) >= 0)

    @property
    def repeated(self) -> NDArray[np.bool_]:
        """Which output rows are copies of a real row that came earlier in the output."""
        real, first = np.flatnonzero(~self.synthetic), np.full(self.input_rows, len(self.source))
        np.minimum.at(first, self.source[real], real)
        return ~self.synthetic & (first[self.source] < np.arange(len(self.source)))

    @property
    def removed(self) -> RowIndices:
        """The input rows that are not in the output."""
        gone = np.ones(self.input_rows, bool)
        gone[self.source[~self.synthetic]] = False
        return np.flatnonzero(gone)

    def carry(self, values: Any) -> Any:
        """Make anything with one entry for each input row follow its rows. None stays None."""
        if values is None:
            return None
        if not self.known:
            raise InputError(
                "Weights, groups and times cannot follow rows that a function chose unseen. Have "
                "it return X, y and the position of each row in the input."
            )
        container = wrap(values)
        if len(container) != self.input_rows:
            raise InputError(
                f"Weights, groups and times need one entry for each of the {self.input_rows:,} "
                f"rows, and one of them has {len(container):,}."
            )
        return container.take(self.source, self.synthetic)

    def then(self, later: "Origin") -> "Origin":
        """Trace the output of a second sampler back to the input of the first.

        A row made from synthetic rows names its parents' seeds, and has no step.
        """
        if not later.known:
            return Origin.unknown(len(later.source), self.input_rows)
        paired = later.partner >= 0
        inherited = self.synthetic[later.source]
        partner = np.where(paired, self.source[later.partner], self.partner[later.source])
        step = np.where(later.synthetic, later.step, self.step[later.source])
        step[later.synthetic & (inherited | (paired & self.synthetic[later.partner]))] = np.nan
        synthetic = inherited | later.synthetic
        return Origin(self.input_rows, self.source[later.source], partner, step, synthetic)
