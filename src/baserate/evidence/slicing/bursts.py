"""What joins the positives of one burst, in a table that names no entity.

A burst may show as a value that its rows share, as copies of a row, or as neighbours in the file.
Whichever grouping puts most positives together, beyond chance, stands in for the entity.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import narwhals as nw
import numpy as np
import polars as pl

from baserate.tables import Rows, collect, role, with_hash, with_uniform

COPIES, ORDER = "identical rows", "row order"
MOST_POSITIVES, MOST_NEGATIVES, MOST_CELLS = 100_000, 20_000, 3_000_000
FEWEST_POSITIVES, FEWEST_BLOCKS = 20, 40
BLOCK_POSITIVES = (1, 8, 64)
# The most positives that a group may hold by chance. A coarser grouping is itself a slice.
MOST_IN_VALUE, MOST_IN_COPY = 5, 0.5
# In standard errors: of independent rows, and of the groups, so that a few do not decide.
SHOWN, SPREAD_OUT = 4, 2
_DRAW = role.PREFIX + "draw"


@dataclass(frozen=True)
class Bursts:
    """Rows with equal `columns` belong together, or else each `block` of rows in the file."""

    source: str
    columns: Sequence[str] = ()
    block: int = 1

    def as_entity(self, rows: Rows) -> Rows:
        if self.source == ORDER:
            return rows.with_columns((nw.col(role.ROW) // self.block).alias(role.ENTITY))
        if self.source == COPIES:
            return with_hash(rows, role.ENTITY, self.columns)
        value = nw.col(name := self.columns[0])
        value = value.dt.date() if rows.collect_schema()[name].is_temporal() else value
        alone = nw.concat_str(nw.lit(role.PREFIX), nw.col(role.ROW).cast(nw.String))
        return rows.with_columns(nw.coalesce(value.cast(nw.String), alone).alias(role.ENTITY))


def find_bursts(usable: Rows, by: Sequence[str], rows: int, positives: int) -> Bursts | None:
    """None if the positives of the `usable` rows look independent."""
    schema, label = usable.collect_schema(), nw.col(role.LABEL)
    if positives < FEWEST_POSITIVES or positives == rows or role.ROW not in schema:
        return None
    columns = [n for n, t in schema.items() if not (n.startswith(role.PREFIX) or t.is_nested())]
    room = MOST_CELLS / (len(columns) + 1)
    shares = min(MOST_POSITIVES, room) / positives, min(MOST_NEGATIVES, room) / (rows - positives)
    share = nw.when(label).then(nw.lit(shares[0])).otherwise(nw.lit(shares[1]))
    drawn = with_uniform(usable, _DRAW).filter(nw.col(_DRAW) < share)
    sample = collect(drawn.select(*columns, role.ROW, role.LABEL)).sort(role.ROW)
    events, others = sample.filter(role.LABEL), sample.filter(~pl.col(role.LABEL))
    if others.height < FEWEST_POSITIVES:
        return None
    span = int(sample[role.ROW][-1]) + 1
    found = [*_by_content(events, others, columns, by), *_by_order(events, span, by)]
    excess, bursts = max(found, key=lambda one: one[0], default=(0, None))
    return bursts if excess > 0 else None


def _by_content(
    events: pl.DataFrame, others: pl.DataFrame, columns: list[str], by: Sequence[str]
) -> Iterator[tuple[float, Bursts]]:
    def chance(cells: pl.Series) -> float:
        """The other positives that would share a value, if they were spread like the negatives."""
        counts = cells.unique_counts().to_numpy().astype(float)
        return counts @ (counts - 1) / len(cells) / (len(cells) - 1) * (events.height - 1)

    if len(columns) > len(by):
        own, rest = (
            one.select(pl.selectors.by_name(columns)).hash_rows() for one in (events, others)
        )
        if (expected := chance(rest)) <= MOST_IN_COPY:
            yield _excess(own, expected, lift=2), Bursts(COPIES, columns)
    for name in (name for name in columns if name not in by):
        own, rest = events[name].drop_nulls(), others[name]
        is_date = own.dtype in (pl.Date, pl.Datetime)
        if is_date and (expected := chance(rest.dt.date())) <= BLOCK_POSITIVES[-1]:
            yield _excess(own.dt.epoch("d"), expected, step=7), Bursts(name, [name])
        is_key = own.dtype.is_integer() or own.dtype in (pl.String, pl.Categorical, pl.Enum)
        if is_key and (expected := chance(rest)) <= MOST_IN_VALUE:
            yield _excess(own, expected, int(own.dtype.is_integer()), 2), Bursts(name, [name])


def _by_order(events: pl.DataFrame, span: int, by: Sequence[str]) -> Iterator[tuple[float, Bursts]]:
    places = events[role.ROW]
    cells = events.select(pl.selectors.by_name(by), pl.col(role.LABEL))
    runs = (places.diff() > 1).fill_null(False).cum_sum()
    # One run of positives in each slice is a table that was sorted by its label.
    if cells.with_columns(runs).n_unique() == cells.n_unique():
        return
    for expected in BLOCK_POSITIVES:
        if len(places) >= FEWEST_BLOCKS * expected:
            block = max(round(expected * span / len(places)), 2)
            chance = len(places) * block / span
            yield _excess(places // block, chance, step=1), Bursts(ORDER, block=block)


def _excess(values: pl.Series, chance: float, step: int = 0, lift: float = 1) -> float:
    """A lower limit on the pairs of positives that share a value, beyond `lift` times chance.

    Values a `step` apart show what a smooth trend, such as that of a measurement, would give.
    """
    counted = values.alias("value").value_counts()
    sizes = counted["count"].to_numpy().astype(float)
    expected = chance * sizes
    if step:
        keys = counted["value"].cast(pl.Int64, wrap_numerical=True)
        above, below = (
            (keys + shift).replace_strict(keys, sizes, default=0.0).to_numpy()
            for shift in (step, -step)
        )
        expected = max(expected, sizes * (above + below) / 2, key=np.sum)
    extra = sizes * (sizes - 1) - expected
    if extra.sum() <= max(SHOWN * np.sqrt(3 * expected.sum() + 1), (lift - 1) * expected.sum()):
        return 0.0
    return float(extra.sum() - SPREAD_OUT * np.sqrt(extra @ extra))
