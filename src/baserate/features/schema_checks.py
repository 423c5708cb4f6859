"""Check a batch against the profiles of the training columns.

One store, one ward or one month may look very unlike the whole table. So scoring stops only on
what no group of training rows could show: sizes beyond all of theirs, or more rows of one value.
"""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from baserate._utils.formatting import number, percent
from baserate.errors import BaserateWarning, InputError
from baserate.features.encoding import Column
from baserate.features.profiles import (
    FEWEST_ROWS,
    ORDINARY_SHARE,
    ROW_TESTS,
    TAIL_RANKS,
    USUAL_BATCH,
    Profile,
    Values,
    are_multiples,
    read_values,
    sizes_of,
)
from baserate.stats import special

SMALL_UNIT, LARGE_UNIT = 8, 30
"""The factor that counts as a change of unit: with most rows out of range, and with a few."""
_FEWEST_SIZES, _CHANCE = 3, 1e-6


def check_columns(
    columns: Sequence[Column],
    trained: Mapping[str, Profile],
    frame: pl.DataFrame,
    accepted: Collection[str],
    trained_share: Callable[[pl.DataFrame], float] = lambda frame: 1.0,
) -> None:
    """Stop where a column no longer means what it did, and warn where it has only moved.

    `trained_share` says how many of a frame's rows may be those that were trained on.
    """
    for column in (column for column in columns if column.name not in accepted):
        then = trained[column.name]
        if column.kind == "date" and _are_bare_dates(frame[column.name]):
            refuse_bare_dates(column.name, then)
        is_closed = column.kind == "category" and not then.unseen
        if frame.height < FEWEST_ROWS and not is_closed:
            continue
        values = read_values(column, frame)
        if is_closed and (new := values == len(column.levels)).any():
            first = frame[column.name].filter(new)[0]
            _warn(column, f"holds values not seen in training, such as {first!r}")
        if frame.height < FEWEST_ROWS:
            continue
        now = Profile.of(column, values)
        fault = _stuck(column, then, now, partial(trained_share, frame))
        fault = fault or _contradicted(then, now, columns, frame)
        if fault := fault or _rescaled(then, now, sizes_of(values)):
            raise _refusal(column.name, fault)
        if change := _moved(then, now, values):
            _warn(column, change)


def _are_bare_dates(cells: pl.Series) -> bool:
    return cells.dtype == pl.Date and cells.count() > 0


def refuse_bare_dates(name: str, trained: Profile) -> None:
    """Stop at a date without a time, which would be scored as midnight, if training had times."""
    if trained.rows and trained.zeros < (1 - trained.blank) * trained.rows / 2:
        raise _refusal(name, "holds dates without a time of day, and the model uses the hour")


def _refusal(name: str, fault: str) -> InputError:
    return InputError(
        f"Column {name!r} {fault}. Scores from it would be wrong. Correct the column or, if the "
        f"change is real, pass --accept-change {name!r}."
    )


def _warn(column: Column, change: str) -> None:
    warnings.warn(f"Column {column.name!r} {change}.", BaserateWarning, stacklevel=3)


def _stuck(
    column: Column, then: Profile, now: Profile, trained_share: Callable[[], float]
) -> str | None:
    """Find a column that is blank, or holds one value, in more rows than a group could supply.

    Another value than 0 counts only where rows seldom shared one: a month or a rate often does.
    """

    def is_too_many(rows: int, share: float, value: str = "") -> bool:
        if rows < FEWEST_ROWS or share >= ORDINARY_SHARE:
            return False
        if rows > 2 * share * then.rows * then.weight:
            return True
        # Only a filter on the column itself gathers scattered values, as from the training file.
        is_gathered = value in then.scattered and rows >= USUAL_BATCH
        return is_gathered and trained_share() * then.weight < 2 * ORDINARY_SHARE

    filled = round((1 - now.blank) * now.rows)
    if not filled:
        usual = f"against {percent(then.blank)} of rows in training"
        is_dead = is_too_many(now.rows, then.blank, "blank")
        return f"is blank in every row, {usual}" if is_dead else None
    if now.zeros == filled and then.zero is not None:
        if is_too_many(filled, then.zero, "zero") and then.zero < ORDINARY_SHARE * (1 - then.blank):
            value = "at midnight" if column.kind == "date" else "0"
            return f"is {value} in every row, against {percent(then.zero)} of rows in training"
    elif now.repeats == filled and now.limits[0] == now.limits[1]:
        is_personal = then.rows and 4 * then.distinct > then.rows
        if is_personal and is_too_many(filled, then.repeats / then.rows):
            return f"is {number(now.limits[0])} in every row, and seldom repeated in training"
    return None


def _contradicted(
    then: Profile, now: Profile, columns: Sequence[Column], frame: pl.DataFrame
) -> str | None:
    """Find a column that is 0 or blank throughout, even in the rows of its witness."""
    value = "blank" if now.blank == 1 else "zero" if now.zeros and not now.quartiles else ""
    if (witness := then.witnesses.get(value)) is None or (value == "zero" and now.blank):
        return None
    for other in (column for column in columns if column.name == witness.column):
        rows = ROW_TESTS[witness.test](read_values(other, frame), witness.edge).sum()
        if rows >= 2 * witness.rows * then.weight + FEWEST_ROWS:
            return (
                f"is {value.replace('zero', '0')} in every row, even where {other.name!r} shows "
                "that it seldom was in training"
            )
    return None


def _rescaled(then: Profile, now: Profile, sizes: Values) -> str | None:
    """Find a new unit or sign: every quartile moves by one factor, and rows leave the range."""
    # One odd size is an outlier, unless the column has only ever held a few values.
    fewest = 1 if then.distinct <= FEWEST_ROWS else _FEWEST_SIZES
    if not then.quartiles or len(sizes) < fewest:
        return None
    factors = np.divide(now.quartiles, then.quartiles)
    factor, is_larger = max(factors[1], 1 / factors[1]), factors[1] > 1
    is_flipped = (
        then.limits[0] >= 0 > now.limits[0] and now.limits[1] <= 0 and len(sizes) >= FEWEST_ROWS
    )
    if is_flipped and np.abs(np.log(factors)).max() < np.log(1.3):
        return "is never above zero, and its sizes are those that were never below it in training"
    # Format 1 has only the limits.
    largest = then.largest or [max(map(abs, then.limits))]
    smallest = then.smallest or [then.limits[0] if then.limits[0] > 0 else then.quartiles[0] / 300]
    beyond = [
        (sizes > e if is_larger else sizes < e).sum() for e in (largest if is_larger else smallest)
    ]
    is_round = bool(then.step) and len(sizes) > 2 * then.round_sizes and is_larger
    is_round = is_round and are_multiples(sizes, 100 * then.step).all()
    keeps_shape = np.abs(np.log(factors / factors[1])).max() < np.log(4)
    is_crowded = any(
        n >= 2 * rank + _FEWEST_SIZES for n, rank in zip(beyond, TAIL_RANKS, strict=False)
    )
    low, high = then.group_sizes or (np.inf, 0)
    is_usual_somewhere = low / 2 <= now.quartiles[1] <= 2 * high
    if is_round:
        is_new_unit = factor >= SMALL_UNIT
    elif 2 * beyond[0] > len(sizes) >= _FEWEST_SIZES:
        is_varied = now.distinct >= min(then.distinct / 2, FEWEST_ROWS)
        is_new_unit = factor >= (SMALL_UNIT if is_varied and keeps_shape else LARGE_UNIT)
    else:
        is_new_unit = factor >= LARGE_UNIT and keeps_shape and is_crowded and not is_usual_somewhere
    if not is_new_unit:
        return None
    return (
        f"is about {number(factor, 2)} times {'larger' if is_larger else 'smaller'} than in "
        f"training (typically {number(now.quartiles[1])}, against {number(then.quartiles[1])}), "
        "as after a change of unit"
    )


def _moved(then: Profile, now: Profile, values: Values) -> str | None:
    low, high = then.limits or (-np.inf, np.inf)
    shares = {
        "is blank": (now.blank, then.blank),
        "has a value that the model does not know": (now.unseen, then.unseen),
        "is outside the training range": (float(np.mean((values < low) | (values > high))), 0),
        "is 0" if then.limits else "is at midnight": (now.zeros / now.rows, then.zero),
    }
    for change, (share, usual) in shares.items():
        if usual is not None and share > usual + 0.25 and _beyond_chance(share, now.rows, usual):
            return f"{change} in {percent(share)} of rows, against {percent(usual)} in training"
    if now.quartiles and then.quartiles and now.distinct >= FEWEST_ROWS:
        typical, usual = now.quartiles[1], then.quartiles[1]
        if max(typical / usual, usual / typical) >= SMALL_UNIT:
            return f"is typically {number(typical)}, against {number(usual)} in training"
    return None


def _beyond_chance(seen: float, rows: int, usual: float) -> bool:
    """Test whether a share of `seen` is too high for rows that hit with probability `usual`."""
    return bool(special.bdtrc(round(seen * rows) - 1, rows, max(usual, 0.25)) < _CHANCE)
