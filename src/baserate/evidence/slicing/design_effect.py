"""How many positives act as one, judged by how they bunch in time, where no entity is named.

Each day's positives should fall among the slices as its rows and the slices' usual rates say.
A burst puts several in one slice. A trend or a bad day that all slices share does not count.
"""

from collections.abc import Sequence

import narwhals as nw
import numpy as np
import polars as pl

from baserate._utils.validation import Floats
from baserate.evidence.labels.timeline import Clock
from baserate.evidence.tallies import collect_sums, ratio, roll_up, sum_by
from baserate.tables import Rows, role, with_uniform

WIDTHS = (1, 7)
FEWEST_BINS = 6
# In standard errors, so that independent rows keep their exact intervals.
SHOWN_OVERALL, SHOWN_ALONE = 3, 5
# Where more positives than this are expected in a bin, a slice's own trend looks like bursts.
SPARSE = 2
_LEAST_SAMPLE, _ROWS_FOR_POSITIVE = 200_000, 20
_TICK, _DRAW = "key_tick", role.PREFIX + "draw"


def tick_cells(usable: Rows, keys: dict[str, nw.Expr], rows: int, positives: int) -> pl.DataFrame:
    """The `hits` and the `size` of each cell on each tick.

    Where negatives are many they are sampled, which gives `size` the variance `blur`.
    """
    label, present = nw.col(role.LABEL), usable.collect_schema().names()
    keys, size = keys | {_TICK: Clock.of(usable).tick()}, nw.lit(1.0)
    wanted = max(_LEAST_SAMPLE, _ROWS_FOR_POSITIVE * positives)
    share = min(wanted / rows, 1) if role.ROW in present else 1
    if share < 1:
        usable = with_uniform(usable, _DRAW, 0).filter(label | (nw.col(_DRAW) < share))
        size = nw.when(label).then(1.0).otherwise(1 / share)
    if role.EXPOSURE in present:
        size = size * nw.col(role.EXPOSURE)
    blur = (~label).cast(nw.Float64) * size * size * (1 - share)
    cells = collect_sums(sum_by(usable, keys, {"hits": label, "size": size, "blur": blur}), keys)
    return cells.drop_nulls(_TICK).cast({_TICK: pl.Int64})


def with_bunching(groups: pl.DataFrame, ticks: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Add each group's `bunching`, and the `usual_bunching` that stands in for a thin group's."""
    numbered = groups.select(keys).with_row_index("key_group")
    daily = roll_up(ticks, [*keys, _TICK]).join(
        numbered, keys, nulls_equal=True, maintain_order="left"
    )
    own, usual = np.ones(groups.height), 1.0
    for width in WIDTHS:
        bins = roll_up(daily.with_columns(pl.col(_TICK) // width), ["key_group", _TICK])
        if bins[_TICK].n_unique() >= FEWEST_BINS:
            found = _effects(bins, groups.height)
            own, usual = np.maximum(own, found[0]), max(usual, found[1])
    return groups.with_columns(bunching=np.maximum(own, usual), usual_bunching=usual)


def _effects(bins: pl.DataFrame, groups: int) -> tuple[Floats, float]:
    """Each group's design effect, and the one pooled over the bins that expect few positives."""
    group, tick = bins["key_group"].to_numpy(), bins[_TICK].rank("dense").to_numpy()
    hits, size, blur = (bins[name].to_numpy() for name in ("hits", "size", "blur"))

    def by_group(values: Floats) -> Floats:
        return np.bincount(group, values, groups).astype(float)

    # A group's rate comes from its other bins, or one burst would explain itself.
    plain = size * ratio(hits.sum(), size.sum())
    lift = (by_group(hits)[group] - hits + 1) / (by_group(plain)[group] - plain + 1)
    share = ratio(plain * lift, np.bincount(tick, plain * lift)[tick])
    total = np.bincount(tick, hits)[tick]
    apart = hits * (1 - share) ** 2 + (total - hits) * share**2
    expected = total * share * (1 - share)
    pairs = total * (total - 1) * (share * (1 - share)) ** 2
    # Only pairs of positives add to the excess, and independent pairs add nothing on average.
    excess = (hits - total * share) ** 2 - apart - pairs * ratio(blur, size**2)
    noise = 2 * pairs

    def shown(among: np.ndarray) -> bool:
        # What one group gains the others lose, which up to doubles the variance of the sum.
        return bool(excess @ among > SHOWN_OVERALL * np.sqrt(2 * noise @ among) + 1e-6)

    own = 1 + ratio(by_group(excess), np.maximum(by_group(apart), by_group(expected)))
    if not shown(np.ones(len(hits))):
        alone = by_group(excess) > SHOWN_ALONE * np.sqrt(by_group(noise)) + 1e-6
        return np.where(alone, own, 1), 1.0
    sparse = plain <= SPARSE
    return own, 1 + float(ratio(excess @ sparse, apart @ sparse)) * shown(sparse)
