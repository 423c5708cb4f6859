"""Rows that are the same case twice. Split apart, they test a model on what it was trained on."""

import numpy as np
import polars as pl

from baserate.tables import role

_FEWEST_CASES = 3
_LARGEST_NEGATIVE_SET = 10


def copy_groups(rows: pl.DataFrame, features: list[str]) -> pl.Series | None:
    """A value that the copies of a case share, or None if the table shows no copying.

    Copies share an id, or else all their features, as after over-sampling or a faulty join.
    """
    if role.ID in rows.columns and rows[role.ID].is_duplicated().any():
        return rows[role.ID]
    cells = rows.select(pl.selectors.by_name(features))
    label, content = pl.col("label"), cells.hash_rows()
    if content.filter(rows[role.LABEL]).is_unique().mean() > 0.95:  # type: ignore[operator]
        return None
    sets = pl.DataFrame({"label": rows[role.LABEL], "row": rows[role.ROW], "content": content})
    sets = sets.with_columns(
        size=pl.len().over("content"),
        positives=label.sum().over("content"),
        first=pl.min("row").over("content"),
    )
    if not _are_copies(sets, cells):
        return None
    # A very common kind of negative is ordinary traffic, and would fill a fold by itself.
    together = (pl.col("positives") > 0) | (pl.col("size") <= _LARGEST_NEGATIVE_SET)
    return sets.select(pl.when(together).then("first").otherwise("row")).to_series()


def _are_copies(sets: pl.DataFrame, cells: pl.DataFrame) -> bool:
    """Separate cases can be equal too, but only in coarse columns, and then their labels differ."""
    repeated = sets["label"] & (sets["positives"] > 1)
    if sets.filter("label")["content"].n_unique() < _FEWEST_CASES:
        return False
    unanimous = (sets["positives"] == sets["size"]).filter(repeated).to_numpy()
    shares = cells.select(
        (pl.len().over(pl.nth(i)) / pl.len()).alias(str(i)) for i in range(cells.width)
    )
    twins_by_chance = cells.height * shares.filter(repeated).to_numpy().prod(axis=1)
    sizes = sets["size"].filter(repeated).to_numpy()
    return bool(unanimous.mean() > 0.8 and np.median(twins_by_chance / sizes) < 0.1)
