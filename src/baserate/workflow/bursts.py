"""The entity or the time of a table, where no option names it and the events show it.

Events come in bursts, and a shuffled test rewards a model for remembering a burst. Only bunching
that chance cannot explain counts, and the labels decide nothing here but how the rows are split.
"""

import re
from collections.abc import Collection, Sequence

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.features.encoding import words_of
from baserate.stats import special
from baserate.stats.totals import usual_size
from baserate.tables import Table, collect, role
from baserate.tables.names import quoted
from baserate.workflow.subsampling.uniform import Sample

_KEY = "(code|hash|id|key|name|nbr|no|nr|num|number|ref|token|uuid)"
_ENTITY_NAME = re.compile(
    r"\b(account|acct|applicant|borrower|buyer|card|claimant|client|cust|customer|device|driver"
    r"|employee|entity|\w*holder|household|machine|member|participant|patient|person|player|policy"
    r"|serial|session|student|subject|subscriber|uid|user|vehicle)"
    rf"( ?{_KEY})*$"
)
"""It matches `customer` and `card no`, and not `customer age`."""
_KEY_NAME = re.compile(rf"\b{_KEY}$")
"""Numbers under a name such as `engine id` are labels, as text is."""
_FEWEST_BURSTS, _LEAST_SHARE = 5, 0.2
_CHANCE = 1e-4
_SEGMENT = 0.02
"""A value with this share of the traffic, such as a country, has a rate of its own."""
_MANY_ENTITIES, _MOST_OF_ONE_ENTITY = 20, 0.4
"""Beyond this share of the rows, its fold differs so much from the rest that skill is hidden."""
_TEXT = pl.String, pl.Categorical, pl.Enum

Flags = NDArray[np.bool_]


def unnamed_role(sample: Sample, outcomes: Collection[str]) -> dict[str, str]:
    """The option that keeps the bursts whole, with its column. `outcomes` are not their times."""
    cases, rows = sample.cases, sample.rows
    if cases.has(role.ENTITY):
        return {}
    taken = {*cases.names.values(), *cases.table.parse_errors, *sample.cost_columns}
    free = [rows[name] for name in sorted(cases.table.columns) if name not in taken]
    dates = [
        column
        for column in free
        if isinstance(column.dtype, pl.Date | pl.Datetime)
        and column.name not in cases.ignore
        and column.name.casefold() not in outcomes
    ]
    keys = [c for c in free if c.dtype.is_numeric() or isinstance(c.dtype, _TEXT)]
    timed = cases.has(role.TIME)
    entity = _find_entity(keys, [rows[role.TIME]] if timed else dates, sample.y)
    filler = _filler(rows[entity]) if entity and not timed else None
    if entity and filler is None:
        return {"entity": entity}
    if not timed and (time := _find_time(dates, sample.y, cases.table)):
        return {"time": time}
    if entity:
        bunched = f"The events bunch in {entity!r}, which a test must not split, but"
        raise InputError(f"{bunched} {_too_common(filler)}, or --independent.")
    return {}


def refuse_filler(sample: Sample) -> None:
    """Folds by entity need entities of like size. A few large sites may be as they are."""
    cases = sample.cases
    if not cases.has(role.ENTITY) or cases.has(role.TIME):
        return
    entities = sample.rows[role.ENTITY]
    if (filler := _filler(entities)) is not None and entities.n_unique() >= _MANY_ENTITIES:
        raise InputError(f"In {cases.names[role.ENTITY]!r}, {_too_common(filler)}.")


def _too_common(filler: object) -> str:
    return (
        f"{quoted(filler)} fills too many rows to be one entity. If it stands for none, "
        "leave those cells blank or name it with --missing. Otherwise pass --time"
    )


def _filler(column: pl.Series) -> object:
    """A value such as `guest` or 0, which is too common to be one entity. None if there is none."""
    value = column.drop_nulls().mode()[0]
    return value if (column == value).sum() > _MOST_OF_ONE_ENTITY * len(column) else None


def _find_time(dates: Sequence[pl.Series], y: Flags, table: Table) -> str | None:
    """The date column, filled in every row, in which the events come most in bursts."""
    shares = {column.name: _burst_share(column, y) for column in dates if not column.has_nulls()}
    for name in sorted(filter(shares.__getitem__, shares), key=shares.__getitem__, reverse=True):
        # A time is also needed in the rows that have no label, or that were not drawn.
        if not collect(table.rows.select(nw.col(name).null_count())).item():
            return name
    return None


def _burst_share(times: pl.Series, y: Flags) -> float:
    """The share of events whose gaps before and after differ ninefold, or 0 if chance explains it.

    Counted in rows, one pair of gaps in five does so by chance, however the rate drifts.
    """
    random = np.random.default_rng(0)
    ranks = times.rank("random", seed=0).to_numpy()[y]
    gaps = np.diff(np.sort(ranks + random.random(len(ranks))))
    before, after = gaps[:-1], gaps[1:]
    uneven = np.count_nonzero(np.maximum(before, after) > 9 * np.minimum(before, after))
    if uneven <= 0.3 * len(before) or special.bdtrc(uneven - 1, len(before), 0.2) > _CHANCE:
        return 0.0
    return uneven / len(before)


def _find_entity(keys: Sequence[pl.Series], clocks: Sequence[pl.Series], y: Flags) -> str | None:
    """The column in whose values the events bunch most, if it is an entity and not a risk factor.

    A merchant can be risky for good, and new rows share it. What marks an entity is its name, that
    the events of one value come at one time, or that its rows all have one label.
    """
    shares = {}
    for column in keys:
        words = " ".join(words_of(column.name))
        named = bool(_ENTITY_NAME.search(words))
        is_key = named or _KEY_NAME.search(words) or not column.dtype.is_numeric()
        share = _bunched_share(column, y) if is_key else 0
        if share and (
            named
            or _has_one_label(column, y)
            or any(_at_one_time(column, clock, y) for clock in clocks)
        ):
            shares[column.name] = named, share
    return max(shares, key=shares.__getitem__, default=None)


def _bunched_share(column: pl.Series, y: Flags) -> float:
    """The share of events that have more fellows than the traffic of their value explains."""
    values = column.alias("value")
    events = values.filter(y).drop_nulls().value_counts().filter(pl.col("count") > 1)
    if events.height < _FEWEST_BURSTS:
        return 0.0
    others = values.filter(~y).value_counts(name="others")
    counts = events.join(others, "value", "left").fill_null(strategy="zero")
    sizes, expected = counts["count"].to_numpy(), (counts["others"].to_numpy() + 1) * y.sum()
    expected = expected / (~y).sum()
    bunched = (special.pdtrc(sizes - 2, expected) < 0.05) & (expected < _SEGMENT * y.sum() + 1)
    share = sizes[bunched].sum() / y.sum()
    return float(share) if bunched.sum() >= _FEWEST_BURSTS and share >= _LEAST_SHARE else 0.0


def _has_one_label(column: pl.Series, y: Flags) -> bool:
    """Whether events hardly share a value with the other rows, though those share theirs.

    A kind of failure does so too, but there the other rows crowd into a few values.
    """
    events, others = column.filter(y).drop_nulls(), column.filter(~y).drop_nulls()
    mixed = events.is_in(others.implode()).sum()
    if mixed >= 0.05 * len(events) or others.is_duplicated().sum() <= 0.8 * len(others):
        return False
    of_events, of_others = (
        usual_size(side.unique_counts().to_numpy().astype(float)) for side in (events, others)
    )
    return of_others < max(3 * of_events, _SEGMENT * len(others))


def _at_one_time(column: pl.Series, clock: pl.Series, y: Flags) -> bool:
    """Whether the events of one value follow each other five times as closely as chance has it."""
    rows = pl.DataFrame({"value": column, "time": clock})
    others = rows.filter(~y).drop_nulls()
    if others.n_unique() < 1.2 * others["value"].n_unique():
        return False  # The date describes the value, as an opening date does.
    place = pl.col("time").rank("random", seed=0) / pl.len()
    events = rows.filter(y).drop_nulls().with_columns(time=place).sort("time")
    gaps = pl.col("time").diff().over("value") * (pl.len().over("value") + 1)
    return (events.select(gaps.median()).item() or 1) < 0.15
