"""Which columns cannot help on new rows, and would only let a model memorise the old ones.

The values decide. Of a column's name only the suffix `id` counts: such an integer is a category.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.docstrings import documented
from baserate.features.columns import column_kind
from baserate.features.folds import TimeAxis
from baserate.features.inputs import as_frame, as_series, type_text_columns

SAMPLE_ROWS = 50_000
FEWEST_TO_JUDGE = 20
YEAR_2000, YEAR_2040 = 946_684_800, 2_208_988_800
_NEARLY_ALL = 0.9
_CODE_DIGITS = 9  # More than a date such as 20240131 has.


@documented()
def screen_columns(X: Any, *, times: Any = None, groups: Any = None) -> dict[str, str]:
    """Name the columns to leave out of a model, judging by their values and never by labels.

    Date columns stay, as only their hour, weekday and gaps are ever used.

    Parameters:
        X: A pandas, Polars or Arrow frame, or an array.

    Returns:
        The reason for each column that should be left out.

    Examples:
        >>> table = pl.DataFrame({"n": range(40), "amount": [3.5, 8.0] * 20, "unit": "EUR"})
        >>> screen_columns(table)
        {'n': 'a row counter or id', 'unit': 'the same in every row'}
    """
    return screen_typed(type_text_columns(as_frame(X)).frame, times=times, groups=groups)


def screen_typed(frame: pl.DataFrame, *, times: Any = None, groups: Any = None) -> dict[str, str]:
    """Screen a frame whose text has been typed already."""
    if not frame.width:
        return {}
    rows = _sample(frame.height)
    ticks = None if times is None else TimeAxis.read(times, frame.height).ticks[rows]
    # Forward in time an entity comes back, and what it did before may be worth learning.
    entity = (
        None if groups is None or times is not None else as_series(groups, len(frame), "groups")
    )
    reasons = {}
    for column in frame:
        sample = column[rows] if len(rows) < len(column) else column
        if reason := _without_content(column, sample) or _memorable(sample, ticks):
            reasons[column.name] = reason
        elif entity is not None and (column.equals(entity) or stands_in_for(column, entity)):
            reasons[column.name] = "the entity, which new rows will not share"
    return reasons


def stands_in_for(column: pl.Series, entity: pl.Series) -> bool:
    """Tell whether a category only names the entities, as an address or a phone number does."""
    if (kind := column_kind(column)) not in ("category", "text") and not _is_long_code(column):
        return False
    rows = pl.DataFrame({"level": column, "entity": entity}).drop_nulls()
    levels = rows.group_by("level").agg(rows=pl.len(), owners=pl.col("entity").n_unique())
    if not FEWEST_TO_JUDGE <= levels.height <= 2 * rows["entity"].n_unique():
        return False
    if kind == "text" and levels.height > _NEARLY_ALL * rows.height:
        return False  # With one message for each entity, nothing shows that it names the entity.
    return bool(levels.filter(pl.col("owners") <= 2)["rows"].sum() >= _NEARLY_ALL * rows.height)


def _is_long_code(column: pl.Series) -> bool:
    """Tell a phone or card number from a measurement: it is whole, long, and all of one length."""
    values = _finite(column) if column.dtype.is_numeric() else np.empty(0)
    if not len(values) or values.min() < 10 ** (_CODE_DIGITS - 1) or not _is_whole(values):
        return False
    return len(str(int(values.min()))) == len(str(int(values.max())))


def is_calendar(column: pl.Series) -> bool:
    """Tell whether numbers are seconds (or finer) since 1970, or dates written as 20240131."""
    distinct = np.unique(_finite(column))
    if len(distinct) < FEWEST_TO_JUDGE:
        return False
    low, high = float(distinct[0]), float(distinct[-1])
    if any(low >= YEAR_2000 * unit and high <= YEAR_2040 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return True
    if _is_whole(distinct) and low >= 19_000_101 and high <= 21_001_231:
        month, day = np.divmod(distinct % 10_000, 100)
        return bool(np.all((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)))
    return False


def is_counter(column: pl.Series) -> bool:
    """Tell whether whole numbers were issued one after another, and not measured."""
    distinct = np.unique(values := _finite(column))
    if len(distinct) < FEWEST_TO_JUDGE or not _is_whole(distinct):
        return False
    in_order = len(distinct) > 0.5 * len(values) and _is_ordered(values)
    return _never_repeats(distinct, len(values)) or (in_order and is_even(column))


def is_even(column: pl.Series) -> bool:
    """Tell whether numbers are spread evenly over their range, as counters are and amounts not."""
    values = np.sort(_finite(column)).astype(float)
    if not len(values) or values[0] == values[-1]:
        return False
    place = (values - values[0]) / (values[-1] - values[0])
    return bool(np.abs(place - np.linspace(0, 1, len(place))).max() < 0.13)


def _sample(rows: int) -> NDArray[np.intp]:
    if rows <= SAMPLE_ROWS:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, SAMPLE_ROWS, replace=False))


def _without_content(column: pl.Series, sample: pl.Series) -> str | None:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        return "lists or objects, not single values"
    if column.dtype.is_float():
        column = column.fill_nan(None) if np.isnan(sample.to_numpy()).all() else column
    if column.null_count() == len(column):
        return "blank in every row"
    if sample.head(64).n_unique() == 1 and column.eq_missing(column.head(1)).all():
        return "the same in every row"
    return None


def _memorable(column: pl.Series, ticks: NDArray[Any] | None) -> str | None:
    if len(column) - column.null_count() < FEWEST_TO_JUDGE:
        return None
    if column.dtype.is_numeric():
        if ticks is not None and _follows(column, ticks):
            return "a raw time or counter: it only ever moves one way with time"
        if is_calendar(column):
            return "a raw time, which new rows will lie beyond"
        if is_counter(column):
            return "a row counter or id"
    filled = column.drop_nulls()
    if column_kind(column) == "category" and filled.n_unique() >= _NEARLY_ALL * len(filled):
        return "an id: nearly every row has its own"
    return None


def _numbers(column: pl.Series) -> NDArray[Any]:
    return (column if column.dtype.is_integer() else column.cast(pl.Float64)).to_numpy()


def _finite(column: pl.Series) -> NDArray[Any]:
    return (values := _numbers(column))[np.isfinite(values)]


def _is_whole(values: NDArray[Any]) -> bool:
    return bool(np.all(values == np.round(values)))


def _is_ordered(values: NDArray[Any]) -> bool:
    return bool(np.all(values[1:] >= values[:-1]) or np.all(values[1:] <= values[:-1]))


def _follows(column: pl.Series, ticks: NDArray[Any]) -> bool:
    present = np.isfinite(values := _numbers(column))
    values, ticks = values[present], ticks[present]
    if min(len(np.unique(values)), len(np.unique(ticks))) < 5:
        return False
    return any(_is_ordered(values[np.lexsort((values, way * ticks))]) for way in (1, -1))


def _never_repeats(distinct: NDArray[Any], count: int) -> bool:
    """Tell whether many values are next-door neighbours and yet almost none coincide.

    Measured values coincide about half as often as they are neighbours. Issued ones never do, and
    this still shows after shuffling and sampling.
    """
    steps = np.diff(distinct)
    if steps.max() >= 2**63:
        return False
    neighbours = np.count_nonzero(steps == np.gcd.reduce(steps.astype(np.int64)))
    return bool(neighbours >= FEWEST_TO_JUDGE - 1 and count - len(distinct) <= 0.1 * neighbours)
