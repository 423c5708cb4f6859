"""Rows grouped by their chance of review, and by whether they were flagged."""

import math

import narwhals as nw
import polars as pl

from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import MATURE, STATE
from baserate.evidence.tallies import collect_sums
from baserate.tables import Rows, role

CELL = ["band", "flag"]
# A band's weights are scaled to its known size once it has this many reviews.
_ENOUGH_TO_SCALE = 20
# A band that should have had this many reviews and had none was never really open to review.
_SURELY_MISSING = 10


def review_rows(rows: Rows, present: list[str], flag: str | None) -> Rows:
    """The mature, exposed rows. A band holds chances within a factor of two."""
    state = nw.col(STATE)
    rows = rows.filter(nw.col(MATURE) & (state != State.UNEXPOSED.value))
    if flag is not None:
        rows = rows.filter(~nw.col(flag).is_null())
    positive = state == State.POSITIVE.value
    if role.REVIEWED in present:
        checked = nw.col(role.REVIEWED) & (positive | (state == State.CONFIRMED_NEGATIVE.value))
    else:
        checked = state != State.UNKNOWN.value
    stated = role.REVIEW_PROBABILITY in present
    chance = nw.col(role.REVIEW_PROBABILITY) if stated else checked.cast(nw.Float64)
    weight = nw.col(role.WEIGHT) if role.WEIGHT in present else nw.lit(1.0)
    open_chance = nw.when(chance > 0).then(chance)
    return rows.select(
        band=(open_chance.log(2) + 1e-9).floor().cast(nw.Int32),
        flag=nw.col(flag) if flag else nw.lit(False),
        unit=nw.col(role.ENTITY if role.ENTITY in present else role.ROW),
        weight=weight,
        chance=chance,
        inverse=weight / open_chance,
        checked=checked,
        positive=positive,
        reviewing=nw.col(role.REVIEWED) if role.REVIEWED in present else checked,
    )


def collect_cells(rows: Rows) -> pl.DataFrame:
    weight, inverse = nw.col("weight"), nw.col("inverse")
    checked, positive = nw.col("checked"), nw.col("positive")
    sums = {
        "size": weight,
        "expected": nw.col("chance"),
        "unstated": nw.when(nw.col("chance").is_null()).then(weight),
        "passed_over": (~nw.col("reviewing")).cast(nw.Int64),
        "reviews": checked.cast(nw.Int64),
        "found": (checked & positive).cast(nw.Int64),
        "labelled": nw.when(positive).then(weight),
        "cleared": nw.when(checked & ~positive).then(weight),
        "represented": nw.when(checked).then(inverse),
        "miss_squares": nw.when(checked & ~positive).then(inverse * inverse),
    }
    cells = (
        rows.with_columns(**sums)
        .group_by(CELL)
        .agg(nw.len().alias("rows"), nw.col(*sums).sum(), heaviest=inverse.max())
    )
    return collect_sums(cells, CELL).with_columns(pl.exclude(CELL).fill_null(0))


def sort_out(cells: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split the cells into those that reviews speak for, with their `scale`, and the others."""
    never = (pl.col("expected") >= _SURELY_MISSING) & (pl.col("reviews") == 0)
    closed = pl.col("band").is_null() | never
    inside, outside = cells.filter(~closed), cells.filter(closed)
    if inside["passed_over"].sum() > 0 or inside["band"].min() in (0, None):
        enough = (pl.col("reviews") >= _ENOUGH_TO_SCALE) & (pl.col("represented") > 0)
        scale = pl.when(enough).then(pl.col("size") / pl.col("represented")).otherwise(1.0)
        heaviest = pl.min_horizontal(pl.col("heaviest") * scale, "size")
        return inside.with_columns(scale=scale, heaviest=heaviest), outside
    # Only the reviewed rows state their chance, so their weights say how many they stand for.
    beyond = float((inside["represented"] - inside["size"]).sum())
    unstated = float(outside["unstated"].sum())
    noise = 3 * math.sqrt(inside["miss_squares"].sum())
    left = 0.0 if unstated <= beyond + noise else 1 - beyond / unstated
    blank_share = pl.col("unstated") / pl.col("size")
    kept = (1 - blank_share * (1 - left)).fill_nan(0)
    outside = outside.with_columns(pl.col("size", "labelled", "cleared") * kept)
    return inside.with_columns(scale=1.0, size="represented"), outside
