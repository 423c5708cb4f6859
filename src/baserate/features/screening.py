"""Which columns cannot help on new rows, and would only let a model memorise the old ones."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.features.encoding import column_kind, words_of
from baserate.features.folds import TimeAxis
from baserate.features.inputs import as_frame, as_series

SAMPLE_ROWS = 50_000
FEWEST_TO_JUDGE = 20
ID_WORDS = {"id", "uuid", "guid", "key", "idx", "rownum", "rowid", "serial", "ref"}
TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "unix", "dt", "at"}
YEAR_2000, YEAR_2040 = 946_684_800, 2_208_988_800


def screen_columns(X: Any, *, times: Any = None, groups: Any = None) -> dict[str, str]:
    """Name the columns to leave out, each with its reason. The labels play no part.

    Date columns stay, as only their hour, weekday and gaps are ever used.

    >>> import polars as pl
    >>> screen_columns(pl.DataFrame({"n": range(40), "amount": [3.5, 8.0] * 20, "unit": "EUR"}))
    {'n': 'a row counter or id', 'unit': 'the same in every row'}
    """
    frame = as_frame(X)
    rows: NDArray[np.intp] = np.arange(frame.height)
    if frame.height > SAMPLE_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(frame.height, SAMPLE_ROWS, replace=False))
    ticks = None if times is None else TimeAxis.read(times, frame.height).ticks[rows]
    entity = None if groups is None else as_series(groups, frame.height, "groups")[rows]
    reasons = {}
    for column in frame:
        sample = column[rows] if len(rows) < len(column) else column
        if reason := _without_content(column, sample) or _memorable(sample, ticks, entity):
            reasons[column.name] = reason
    return reasons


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


def _memorable(
    column: pl.Series, ticks: NDArray[Any] | None, entity: pl.Series | None
) -> str | None:
    if len(column) - column.null_count() < FEWEST_TO_JUDGE:
        return None
    if entity is not None and column.equals(entity) and ticks is None:
        return "the entity, which new rows will not share"
    if column.dtype.is_numeric():
        return _memorable_numbers(column, ticks)
    return _memorable_text(column.drop_nulls()) if column_kind(column) == "category" else None


def _memorable_text(column: pl.Series) -> str | None:
    if column.n_unique() < 0.9 * len(column):
        return None
    spaces = column.head(1_000).cast(pl.String).str.strip_chars().str.count_matches(" ")
    return "free text" if spaces.sum() >= 3 * len(spaces) else "an id: nearly every row has its own"


def _memorable_numbers(column: pl.Series, ticks: NDArray[Any] | None) -> str | None:
    values = (column if column.dtype.is_integer() else column.cast(pl.Float64)).to_numpy()
    present = np.isfinite(values)
    values = values[present]
    distinct = np.unique(values)
    if len(distinct) < 5:
        return None
    if ticks is not None and _follows(values, ticks[present]):
        return "a raw time or counter: it only ever moves one way with time"
    if len(distinct) < FEWEST_TO_JUDGE:
        return None
    words = words_of(column.name)
    whole = bool(np.all(distinct == np.round(distinct)))
    named_time = not TIME_WORDS.isdisjoint(words)
    if _is_calendar(distinct, named_time, whole) or (named_time and _is_ordered(values)):
        return "a raw time, which new rows will lie beyond"
    if not whole:
        return None
    mostly_distinct = len(distinct) > 0.5 * len(values)
    if mostly_distinct and _is_named_id(words):
        return "an id, by its name and its many values"
    if _never_repeats(distinct, len(values)) or (
        mostly_distinct and _is_ordered(values) and _is_even(distinct)
    ):
        return "a row counter or id"
    return None


def _is_named_id(words: list[str]) -> bool:
    """A blank or "Unnamed: 0" header is what a saved frame's index leaves behind."""
    if not words or words == ["index"] or words[0] in ("id", "unnamed"):
        return True
    return words[-1] in ID_WORDS


def _is_ordered(values: NDArray[Any]) -> bool:
    return bool(np.all(values[1:] >= values[:-1]) or np.all(values[1:] <= values[:-1]))


def _follows(values: NDArray[Any], ticks: NDArray[Any]) -> bool:
    if len(np.unique(ticks)) < 5:
        return False
    return any(_is_ordered(values[np.lexsort((values, way * ticks))]) for way in (1, -1))


def _is_even(distinct: NDArray[Any]) -> bool:
    """Spread evenly over the range, as counters are and amounts are not."""
    place = (distinct.astype(float) - float(distinct[0])) / float(np.ptp(distinct))
    return bool(np.abs(place - np.linspace(0, 1, len(place))).max() < 0.1)


def _never_repeats(distinct: NDArray[Any], count: int) -> bool:
    """Whether many values are next-door neighbours and yet almost none coincide.

    Measured values coincide about half as often as they are neighbours. Issued ones never do, and
    this still shows after shuffling and sampling.
    """
    steps = np.diff(distinct)
    if steps.max() >= 2**63:
        return False
    neighbours = np.count_nonzero(steps == np.gcd.reduce(steps.astype(np.int64)))
    return bool(neighbours >= FEWEST_TO_JUDGE - 1 and count - len(distinct) <= 0.1 * neighbours)


def _is_calendar(distinct: NDArray[Any], named_time: bool, whole: bool) -> bool:
    """Seconds (or finer) since 1970, or dates written as 20240131."""
    low, high = float(distinct[0]), float(distinct[-1])
    for unit in (1, 1e3, 1e6, 1e9):
        if low >= YEAR_2000 * unit and high <= YEAR_2040 * unit:
            return named_time or high - low < 0.3 * low
    if whole and low >= 19_000_101 and high <= 21_001_231:
        month, day = np.divmod(distinct % 10_000, 100)
        return bool(np.all((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)))
    return False
