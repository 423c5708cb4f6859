"""Ranking, calibration and error rates within each group of a slicing column."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.evidence.slicing.bands import with_bands
from baserate.evidence.slicing.cells import as_text, respelled, slice_keys
from baserate.evidence.slicing.slices import Slices
from baserate.metrics.evaluation import Evaluation
from baserate.stats import Estimate
from baserate.tables import Rows, collect, role, with_local

MOST_GROUPS = 20


@dataclass(frozen=True)
class GroupFigures:
    """The rates at the end are the rule's, and None without one."""

    column: str
    value: str
    rows: int
    positives: int
    roc_auc: Estimate
    observed_over_expected: Estimate
    calibration_slope: Estimate
    recall: Estimate | None
    precision: Estimate | None
    specificity: Estimate | None
    flag_rate: Estimate | None


def group_figures(
    sliced: Slices,
    rows: Rows,
    tested: pl.Series,
    ranking: Evaluation,
    flags: NDArray[np.bool_] | None,
) -> list[GroupFigures]:
    """Measure the largest groups of each slicing column.

    `rows` holds the columns, and `tested` the `role.ROW` of each row of `ranking` and `flags`.
    """
    wanted, columns = tested.alias(role.ROW).to_frame(), sliced.columns
    rows = with_bands(rows.select(role.ROW, *columns), sliced.bands)
    keys = slice_keys(rows, columns)
    found = collect(with_local(rows.select(role.ROW, **keys), wanted, role.ROW))
    found = wanted.join(found, role.ROW, "left", maintain_order="left")
    groups = []
    for column, key in zip(columns, keys, strict=True):
        values = as_text(respelled(found[key], sliced.spellings[column]))
        for value in _in_order(sliced, column):
            if len(members := (values == value).arg_true().to_numpy()):
                own = None if flags is None else flags[members]
                groups.append(_measure(column, value, ranking.subset(members), own))
    return groups


def _in_order(sliced: Slices, column: str) -> list[str]:
    largest = as_text(sliced.levels[column].head(MOST_GROUPS).sort(nulls_last=True)).to_list()
    bands = sliced.bands[column].names if column in sliced.bands else []
    return list(dict.fromkeys([*bands, *largest]))


def _measure(
    column: str, value: str, group: Evaluation, flags: NDArray[np.bool_] | None
) -> GroupFigures:
    point = None if flags is None else group.operating_point(flags)
    return GroupFigures(
        column=column,
        value=value,
        rows=group.rows,
        positives=group.positives,
        roc_auc=group.roc_auc,
        observed_over_expected=group.observed_over_expected,
        calibration_slope=group.calibration_slope,
        recall=point.recall if point else None,
        precision=point.precision if point else None,
        specificity=point.specificity if point else None,
        flag_rate=point.flag_rate if point else None,
    )
