"""Turn what callers pass into checked arrays."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baserate._utils.validation import Floats
from baserate.errors import InputError

Flags = NDArray[np.bool_]
Codes = NDArray[np.intp]

GLOSSARY = {
    "y": "Each row's true label.",
    "scores": "Each row's score. Higher means that the event is more likely.",
    "flags": "Whether each row is flagged, or the `Decisions` of a rule.",
    "costs": "`Costs`, or the `RowCosts` that they resolve to.",
    "table": "A data frame, or a mapping of names to arrays, with the columns that the costs name.",
    "entities": "Each row's entity, such as a card or a machine. A blank one stands alone.",
    "amounts": "The money at stake in each row.",
    "k": "How many cases are flagged. Rows that tie at the edge count in proportion.",
    "counts": "The `ScoreCounts` of the rows.",
    "points": "About how many points to keep.",
    "classes": "The class of each column of `scores`. By default, the labels in sorted order.",
    "options": "The keywords of `Evaluation`.",
    "state": "What `state()` gave. One that is damaged raises `InputError`.",
}

PERIOD_UNITS = {"hour": "h", "day": "D", "week": "D", "month": "M"}
LARGEST_SIZE = 1e30
"""Intervals cube the product of a weight and a cost, which must stay a finite number."""


def sum_by(codes: Codes, values: Floats, size: int = 0) -> Floats:
    """The sum of the values for each code, for at least `size` codes."""
    return np.bincount(codes, values, size).astype(np.float64, copy=False)


def as_column(values: Any, name: str, rows: int | None = None) -> NDArray[Any]:
    column = np.asarray(values)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        hint = " From predict_proba, pass the event's column: [:, 1]." * (column.ndim == 2)
        raise InputError(f"{name} must be one column, and has the shape {column.shape}.{hint}")
    check_length(column, name, rows)
    return column


def check_length(column: Any, name: str, rows: int | None) -> None:
    if rows is not None and len(column) != rows:
        raise InputError(f"{name} has {len(column):,} values for {rows:,} rows. Give one a row.")


def as_numbers(values: Any, name: str, rows: int | None = None, *, blanks: bool = False) -> Floats:
    """One finite number for each row. With `blanks`, NaN is allowed too."""
    column = as_column(values, name, rows)
    try:
        numbers = column.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    unusable = np.isinf(numbers) if blanks else ~np.isfinite(numbers)
    if unusable.any():
        first = int(unusable.argmax())
        kind = "blank" if np.isnan(numbers[first]) else "infinite"
        raise InputError(
            f"{name} is {kind} at position {first}. Fill in or leave out the "
            f"{np.count_nonzero(unusable):,} rows without a finite value."
        )
    return numbers


def check_sizes(sizes: Floats, name: str) -> Floats:
    """For weights, costs and amounts."""
    if (sizes > LARGEST_SIZE).any():
        raise InputError(
            f"{name} reaches {np.nanmax(sizes):g}, and the limit is {LARGEST_SIZE:g}. If that "
            "stands for a missing value, replace it; otherwise use a larger unit."
        )
    return sizes


def check_probabilities(scores: Floats) -> None:
    if scores.size and not (scores.min() >= 0 and scores.max() <= 1):
        raise InputError(
            f"Probabilities lie between 0 and 1, and these run from {scores.min():g} to "
            f"{scores.max():g}. Calibrate the scores first."
        )


def as_shares(flags: Any, rows: int) -> Floats:
    """The flagged share of each row, from booleans, shares or the Decisions of a rule."""
    shares = as_numbers(getattr(flags, "share", flags), "flags", rows)
    if shares.min() < 0 or shares.max() > 1:
        raise InputError("flags must be true or false, or the flagged share of each row.")
    return shares


def as_weights(sample_weight: ArrayLike | None, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight", rows)
    if rows and weights.min() < 0:
        raise InputError(
            f"sample_weight is negative at position {weights.argmin()}. A weight says how many "
            "cases a row stands for, so it must be 0 or more."
        )
    if rows and not weights.any():
        raise InputError("Every sample_weight is zero. Give some rows a weight above zero.")
    return check_sizes(weights, "A weight")


def as_units(groups: ArrayLike | None, rows: int) -> Codes | None:
    """Give the rows of one entity one code, below 2 × rows. A row without an entity is its own."""
    if groups is None:
        return None
    if hasattr(groups, "is_null") and hasattr(groups, "to_frame"):
        check_length(groups, "groups", rows)
        return _series_codes(groups)
    values = as_column(groups, "groups", rows)
    if values.dtype.kind in "iu" and rows and int(values.max()) - int(values.min()) < 2 * rows:
        return np.subtract(values, values.min(), dtype=np.intp, casting="unsafe")
    if values.dtype.kind in "OUST":
        codes, blank = _object_codes(values)
    else:
        codes, blank = np.unique(values, return_inverse=True)[1], values != values
    return np.where(blank, rows + np.arange(rows), codes)


def _series_codes(groups: Any) -> Codes:
    import narwhals as nw

    frame = nw.from_native(groups, series_only=True).alias("entity").to_frame().with_row_index("at")
    first = nw.col("at").min().over("entity")
    own = nw.when(nw.col("entity").is_null()).then(nw.col("at")).otherwise(first)
    return frame.select(own.alias("code"))["code"].to_numpy().astype(np.intp)


def _object_codes(values: NDArray[Any]) -> tuple[Codes, Flags]:
    first: dict[Any, int] = {}
    codes = np.fromiter(map(first.setdefault, values.tolist(), itertools.count()), np.intp)
    # NaN differs from itself, and pandas' NA gives NA for any comparison.
    blanks = [at for value, at in first.items() if value is None or str(value == value) != "True"]
    return codes, np.isin(codes, blanks)


def as_times(times: Any, rows: int) -> NDArray[Any]:
    """An array of datetime64, or of numbers if that is what was given."""
    if getattr(times, "tz", None) is not None:
        times = times.tz_localize(None)
    elif not isinstance(times, np.ndarray | list | tuple | range):
        times = _without_zone(times)
    moments = as_column(times, "times", rows)
    if moments.dtype.kind not in "Miuf":
        local = [t.replace(tzinfo=None) if getattr(t, "tzinfo", None) else t for t in moments]
        try:
            moments = np.array(local, dtype="datetime64[us]")
        except (TypeError, ValueError) as error:
            raise InputError(f"times must hold dates or numbers: {error}.") from None
    if (blank := moments != moments).any():
        raise InputError(f"times is blank at position {blank.argmax()}. Give every row its time.")
    return moments


def _without_zone(times: Any) -> Any:
    import narwhals as nw

    series = nw.from_native(times, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and getattr(series.dtype, "time_zone", None):
        return series.dt.replace_time_zone(None).to_numpy()
    return times


def calendar_periods(moments: NDArray[np.datetime64], per: str) -> Codes:
    """Number the hour, day, week (from Monday) or month of each moment."""
    periods = moments.astype(f"datetime64[{PERIOD_UNITS[per]}]").astype(np.intp)
    return (periods + 3) // 7 if per == "week" else periods  # Day 0 was a Thursday.
