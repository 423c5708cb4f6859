"""How far held-out scores owe their ranking to exposure, and whether they hold along it."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.formatting import number
from baserate.features.levels import is_rare
from baserate.metrics.evaluation import Evaluation
from baserate.stats import Estimate

_BANDS, _MOST_LEVELS = 5, 12


@dataclass(frozen=True)
class ActualAgainstExpected:
    """Some rows' total `exposure`, their `actual` and `expected` events, and the ratio of those."""

    label: str
    rows: int
    exposure: float
    actual: float
    expected: float
    ratio: Estimate
    roc_auc: Estimate


@dataclass(frozen=True)
class ExposureFindings:
    """`power` is that of the exposure in proportion to which risk grew: 1 for an `offset`.

    `alone` is the ROC AUC of ranking by exposure, and `share` its part of the model's lead over
    chance. `by` has the groups of each column, the exposure's first.
    """

    column: str
    offset: bool
    power: Estimate | None
    roc_auc: Estimate
    alone: Estimate
    share: float | None
    by: dict[str, list[ActualAgainstExpected]]


def exposure_findings(
    ranking: Evaluation, columns: pl.DataFrame, offset: bool, power: Estimate
) -> ExposureFindings:
    """Measure the rows of `ranking`. The first of their `columns` is the exposure."""
    sizes = columns.to_series().cast(pl.Float64).to_numpy()
    alone, whole = ranking.rescored(sizes).roc_auc, ranking.roc_auc
    varies, share = bool(np.ptp(sizes)), None
    if varies and whole.low > 0.5:
        share = min(abs(alone.value - 0.5) / (whole.value - 0.5), 1)

    def measure(label: str, rows: NDArray[np.bool_]) -> ActualAgainstExpected:
        part = ranking.subset(rows)
        scored = part.scored
        terms = sizes[rows], scored.labels, scored.scores
        exposure, actual, expected = (float(scored.weigh(term).sum()) for term in terms)
        return ActualAgainstExpected(
            label, part.rows, exposure, actual, expected, part.observed_over_expected, part.roc_auc
        )

    weights = ranking.scored.weigh(1)
    by = {
        one.name: [measure(*pair) for pair in _groups(one, weights) if pair[1].any()]
        for one in columns
    }
    return ExposureFindings(
        columns.columns[0], offset, power if varies else None, whole, alone, share, by
    )


def _groups(column: pl.Series, weights: NDArray[np.float64]) -> list[tuple[str, NDArray[np.bool_]]]:
    """Cut many numbers into bands of equal weight, and list other columns' common levels."""
    blank = (column.fill_nan(None) if column.dtype.is_float() else column).is_null().to_numpy()
    groups = []
    if column.dtype.is_numeric() and not blank.all():
        values = column.cast(pl.Float64).to_numpy()
        edges = np.unique(values[~blank])
        if len(edges) > _MOST_LEVELS:
            shares = np.arange(1, _BANDS) / _BANDS
            edges = np.quantile(
                values[~blank], shares, weights=weights[~blank], method="inverted_cdf"
            )
        band = np.where(blank, -1, np.searchsorted(edges, values))
        for rows in (band == one for one in np.unique(band[~blank])):
            ends = dict.fromkeys(map(number, (values[rows].min(), values[rows].max())))
            groups.append((" to ".join(ends), rows))
    else:
        cells = column.cast(pl.String).alias("level")
        counts = cells.drop_nulls().value_counts().sort("count", "level", descending=[True, False])
        common = [
            name for name, n in counts.head(_MOST_LEVELS).rows() if not is_rare(n, len(cells))
        ]
        groups = [(name, cells.eq_missing(name).to_numpy()) for name in sorted(common)]
        groups.append(("(others)", ~blank & ~cells.is_in(common).fill_null(False).to_numpy()))
    return [*groups, ("(blank)", blank)]
