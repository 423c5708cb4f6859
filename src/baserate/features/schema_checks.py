"""What the training columns looked like, so that scoring can tell when one has changed."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.formatting import number, percent
from baserate.errors import BaserateWarning, InputError
from baserate.features.encoding import Column
from baserate.stats import special

FEWEST_ROWS = 10
UNIT_FACTOR = 8
_CHANCE = 1e-6


@dataclass(frozen=True)
class Profile:
    """One column. `quartiles` are those of a number's nonzero sizes, which a unit multiplies."""

    blank: float
    unseen: float
    distinct: int
    quartiles: Sequence[float]
    limits: Sequence[float]

    @classmethod
    def of(cls, column: Column, values: NDArray[Any]) -> Self:
        present = values[~np.isnan(values)]
        numbers = present[np.isfinite(present)] if column.kind == "number" else present[:0]
        sizes = np.sort(np.abs(numbers[numbers != 0].astype(float)))
        unseen = (present == len(column.levels)).sum() if column.kind == "category" else 0
        return cls(
            blank=1 - len(present) / len(values),
            unseen=float(unseen / len(values)),
            distinct=int(np.count_nonzero(np.diff(sizes)) + bool(len(sizes))),
            quartiles=sizes[len(sizes) * np.arange(1, 4) // 4].tolist() if len(sizes) else [],
            limits=[float(numbers.min()), float(numbers.max())] if len(numbers) else [],
        )

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        quartiles, limits = ([float(x) for x in state[name]] for name in ("quartiles", "limits"))
        if len(quartiles) not in (0, 3) or len(limits) not in (0, 2) or 0 in quartiles:
            raise ValueError("a column's profile is malformed")
        shares = float(state["blank"]), float(state["unseen"])
        return cls(*shares, int(state["distinct"]), quartiles, limits)


def profile_columns(columns: Sequence[Column], frame: pl.DataFrame) -> dict[str, Profile]:
    return {column.name: Profile.of(column, _read(column, frame)) for column in columns}


def check_columns(
    columns: Sequence[Column],
    trained: Mapping[str, Profile],
    frame: pl.DataFrame,
    accepted: Collection[str],
) -> None:
    """Stop where a column no longer means what it did, and warn where it has only moved."""
    few = frame.height < FEWEST_ROWS
    for column in columns:
        closed = column.kind == "category" and not trained[column.name].unseen
        if column.name in accepted or (few and not closed):
            continue
        values = _read(column, frame)
        if closed and (new := values == len(column.levels)).any():
            first = frame[column.name].filter(new)[0]
            message = (
                f"Column {column.name!r} holds values not seen in training, such as {first!r}."
            )
            warnings.warn(message, BaserateWarning, stacklevel=2)
        if few:
            continue
        then, now = trained[column.name], Profile.of(column, values)
        if change := _rescaled(then, now, values) or _recoded(then, now, frame[column.name]):
            raise InputError(
                f"Column {column.name!r} {change}. Scores from it would be wrong. Correct the "
                f"column or, if the change is real, pass --accept-change {column.name!r}."
            )
        if change := _moved(then, now, values):
            warnings.warn(f"Column {column.name!r} {change}.", BaserateWarning, stacklevel=2)


def _read(column: Column, frame: pl.DataFrame) -> NDArray[np.float64]:
    return np.asarray(column.read(frame[column.name]), float)


def _beyond_chance(seen: float, rows: int, usual: float) -> bool:
    """Whether a share of `seen` is too high for rows that hit with probability `usual`."""
    return bool(special.bdtrc(round(seen * rows) - 1, rows, max(usual, 0.25)) < _CHANCE)


def _rescaled(then: Profile, now: Profile, values: NDArray[np.float64]) -> str | None:
    """A new unit moves every quartile by one factor. A different mix of rows does not."""
    if not (then.quartiles and now.quartiles) or now.distinct < min(then.distinct / 2, FEWEST_ROWS):
        return None
    factors = np.divide(now.quartiles, then.quartiles)
    factor = factors[1]
    if 1 / UNIT_FACTOR < factor < UNIT_FACTOR or np.abs(np.log(factors / factor)).max() > np.log(4):
        return None
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    beyond = sizes > then.quartiles[2] if factor > 1 else sizes < then.quartiles[0]
    if not _beyond_chance(beyond.mean(), len(sizes), 0.25):
        return None
    return (
        f"is about {number(max(factor, 1 / factor), 2)} times "
        f"{'larger' if factor > 1 else 'smaller'} "
        f"than in training (typically {number(now.quartiles[1])}, against "
        f"{number(then.quartiles[1])}), as after a change of unit"
    )


def _recoded(then: Profile, now: Profile, cells: pl.Series) -> str | None:
    if now.blank == 1 and then.blank < 0.1:
        return f"is blank in every row, against {percent(then.blank)} of rows in training"
    if then.limits and now.quartiles and then.limits[0] >= 0 >= now.limits[1]:
        return "is never above zero, and was never below it in training"
    # One new value throughout may be a new month or branch. Several mean a new coding.
    all_new = now.unseen > 0 and np.isclose(now.unseen + now.blank, 1)
    if all_new and then.unseen < 0.01 and (found := cells.drop_nulls()).n_unique() > 1:
        return f"holds none of the values seen in training (it begins with {found[0]!r})"
    return None


def _moved(then: Profile, now: Profile, values: NDArray[np.float64]) -> str | None:
    low, high = then.limits or (-np.inf, np.inf)
    shares = {
        "is blank": (now.blank, then.blank),
        "has a value that the model does not know": (now.unseen, then.unseen),
        "is outside the training range": (float(np.mean((values < low) | (values > high))), 0),
    }
    for change, (share, usual) in shares.items():
        if share > usual + 0.25 and _beyond_chance(share, len(values), usual):
            return f"{change} in {percent(share)} of rows, against {percent(usual)} in training"
    return None
