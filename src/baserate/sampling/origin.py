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
    """Where each output row of a sampler came from. Rows go by their position in the input.

    Attributes:
        input_rows: The number of input rows.
        source: For each output row, the row itself or, for a synthetic row, its seed.
        partner: The other parent of an interpolated row, and otherwise -1.
        step: The share of the way from `source` to `partner`, and otherwise NaN.
        synthetic: Whether the row was made, and is no copy.

    Examples:
        >>> from baserate.sampling import RandomOverSampler
        >>> origin = RandomOverSampler().resample([[1], [2], [9]], [0, 0, 1]).origin
        >>> origin.source.tolist(), origin.repeated.tolist()
        ([0, 1, 2, 2], [False, False, False, True])
    """

    input_rows: int
    source: RowIndices
    partner: RowIndices
    step: NDArray[np.float64]
    synthetic: NDArray[np.bool_]

    @classmethod
    def of(cls, plan: RowPlan, input_rows: int) -> "Origin":
        """Trace the output of a plan.

        Parameters:
            plan: The rows to keep and to make.
            input_rows: The number of input rows.

        Returns:
            The origin of each output row.
        """
        size, kept = len(plan), len(plan.kept)
        partner, step, synthetic = np.full(size, -1), np.full(size, np.nan), np.zeros(size, bool)
        synthetic[kept:] = True
        if plan.partners is not None:
            partner[kept:], step[kept:] = plan.partners, plan.steps
        return cls(input_rows, plan.source, partner, step, synthetic)

    @classmethod
    def unknown(cls, output_rows: int, input_rows: int) -> "Origin":
        """Stand for rows that cannot be traced.

        Parameters:
            output_rows: The number of output rows.
            input_rows: The number of input rows.

        Returns:
            An origin that is not `known`.
        """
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
        """Make anything with one entry for each input row follow its rows.

        Parameters:
            values: An array, a list, a series or a frame. None stays None.

        Returns:
            The same kind of container, with an entry for each output row.
        """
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

        Parameters:
            later: The origin from the second sampler.

        Returns:
            The joint origin. A row made from synthetic rows names their seeds, and has no step.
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
