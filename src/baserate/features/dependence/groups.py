"""Groupings of rows, as a code for each row. A row that belongs to no group has the code ALONE."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.features.folds import BinaryLabels
from baserate.features.text.templates import components
from baserate.stats.totals import usual_size

Codes = NDArray[np.intp]

ALONE = -1
_FILLER_RATIO = 100
_MOST_IN_ONE_GROUP = 0.25


def codes_of(column: pl.Series) -> Codes:
    """Number the values in ascending order."""
    return codes_by_column(column.to_frame("values"))[0]


def codes_by_column(frame: pl.DataFrame) -> list[Codes]:
    """Do so for each column, in one call: on a wide table the calls cost more than the sorting."""
    ordered = pl.selectors.numeric() | pl.selectors.temporal()
    values = frame.lazy().with_columns(
        pl.selectors.float().fill_nan(None), (~ordered).cast(pl.String)
    )
    ranks = values.select(pl.all().rank("dense").fill_null(0)).collect(engine="in-memory")
    return [column.to_numpy().astype(np.intp) - 1 for column in ranks]


def crossed(parts: Sequence[Codes]) -> Codes:
    """Group the rows that agree in every part. Here a blank is a value like any other."""
    cells, room = np.zeros(len(parts[0]), np.int64), 1
    for codes in parts:
        size = int(codes.max()) + 2
        if room * size >= 2**62:
            cells, room = np.unique(cells, return_inverse=True)[1], len(cells)
        cells, room = cells * size + codes + 1, room * size
    return np.unique(cells, return_inverse=True)[1]


def sizes_of(groups: Codes) -> Codes:
    return np.bincount(groups + 1)[1:]


def without_fillers(groups: Codes, least_share: float = 0.05) -> Codes:
    """Break up any group that dwarfs the others, as that of `guest` or of 0 does."""
    sizes = sizes_of(groups)
    if not sizes.any():
        return groups
    dwarfing = sizes > max(least_share * len(groups), _FILLER_RATIO * np.median(sizes[sizes > 0]))
    return np.where(np.r_[dwarfing, False][groups], ALONE, groups)


def numbered(groups: Codes) -> Codes:
    """Give each lone row a group of its own, and leave no number unused."""
    lone = groups == ALONE
    groups = np.where(lone, groups.max() + np.cumsum(lone), groups)
    return (np.cumsum(np.bincount(groups) > 0) - 1)[groups]


def usual_rows(groups: Codes) -> float:
    """Count the rows in the group of an average row."""
    return usual_size(np.bincount(numbered(groups)).astype(float))


def sibling_pairs(groups: Codes) -> tuple[Codes, Codes]:
    """Pair each row with the next of its group."""
    rows = len(groups)
    order = np.sort(groups * rows + np.arange(rows)) % rows  # Quicker than a stable argsort.
    same = (np.diff(groups[order]) == 0) & (groups[order[1:]] != ALONE)
    return order[:-1][same], order[1:][same]


def merged(held: Codes | None, groups: Codes) -> Codes | None:
    """Find the smallest groups that keep both whole. None if they chain most rows together."""
    if held is None:
        return numbered(groups)
    both = components(np.hstack([sibling_pairs(held), sibling_pairs(groups)]), len(groups))
    largest = max(sizes_of(one).max(initial=1) for one in (held, groups))
    return (
        both
        if np.bincount(both).max() <= max(_MOST_IN_ONE_GROUP * len(both), 1.5 * largest)
        else None
    )


def one_of_each(held: Codes | None, cells: Codes) -> BinaryLabels:
    """Mark one row of each held group in each cell, which leaves only the agreement beyond them."""
    kept = np.full(len(cells), held is None)
    if held is not None:
        order = np.random.default_rng(0).permutation(len(cells))
        kept[order[np.unique(crossed([held, cells])[order], return_index=True)[1]]] = True
    return kept


def equal_rows(rows: pl.DataFrame) -> Codes:
    """Group the rows that are equal in every column."""
    return crossed([codes_of(column) for column in rows])
