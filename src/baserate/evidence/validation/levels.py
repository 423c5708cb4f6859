"""Figures for the rows whose level of a category a fold had trained on, and for the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.features.dependence import Areas, Category
from baserate.features.folds import Numbers
from baserate.metrics.evaluation import Evaluation
from baserate.stats import Estimate


@dataclass(frozen=True)
class LevelFigures:
    rows: int
    positives: int
    roc_auc: Estimate
    average_precision: Estimate


@dataclass(frozen=True)
class SeenAndUnseen:
    """A part with no rows is None. `held_out` is a quick model's, with every level new."""

    column: str
    seen: LevelFigures | None
    unseen: LevelFigures | None
    held_out: Areas | None


def seen_and_unseen(
    category: Category,
    values: pl.Series,
    folds: Sequence[tuple[Numbers, Numbers]],
    tested: Numbers,
    ranking: Evaluation,
) -> SeenAndUnseen:
    """Split `ranking`, which is of the rows `tested`. `folds` have training rows and test rows."""
    seen = np.zeros(len(values), bool)
    for train, test in folds:
        seen[test] = values[test].is_in(values[train].implode(), nulls_equal=True).to_numpy()
    parts = (_figures(ranking, rows) for rows in (seen[tested], ~seen[tested]))
    return SeenAndUnseen(category.column, next(parts), next(parts), category.held_out)


def _figures(ranking: Evaluation, rows: NDArray[np.bool_]) -> LevelFigures | None:
    if not rows.any():
        return None
    part = ranking.subset(rows)
    return LevelFigures(part.rows, part.positives, part.roc_auc, part.average_precision)
