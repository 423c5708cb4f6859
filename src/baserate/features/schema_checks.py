"""What the training columns looked like, so that scoring can tell a broken feed from a new batch.

One store, one ward or one month may look very unlike the whole table. So scoring stops only on
what no group of training rows could show: sizes beyond all of theirs, or more rows of one value.
"""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.formatting import number, percent
from baserate.errors import BaserateWarning, InputError
from baserate.features.encoding import Column
from baserate.stats import special
from baserate.tables import role
from baserate.tables.kinds import BOOLEAN, DATE, NUMBER, TEXT, type_of

Values = NDArray[np.float64]

FEWEST_ROWS = 10
ORDINARY_SHARE = 0.1
"""A zero or a blank that this share of the training rows has may well fill a batch."""
SMALL_UNIT, LARGE_UNIT = 8, 30
"""The factor that counts as a change of unit: with most rows out of range, and with a few."""
_FEWEST_SIZES, _MOST_DECIMALS, _CHANCE = 3, 6, 1e-6
_RANKS = (0, 10, 30)
_USUAL_BATCH = 200
_MOST_PAIRED, _MOST_KEYS, _MOST_CELLS = 300, 20, 2_000_000  # These bound the cost of a profile.
_TESTS: dict[str, Callable[[Values, float], NDArray[np.bool_]]] = {
    "blank": lambda values, _: np.isnan(values),
    "zero": lambda values, _: values == 0,
    "filled": lambda values, _: ~np.isnan(values),
    "above": lambda values, edge: values > edge,
    "up to": lambda values, edge: values <= edge,
}


class Witness(NamedTuple):
    """Rows, told by another column, in which a column that is often 0 or blank seldom is.

    Of the training rows where `column` passed `test` at `edge`, only `rows` had that value.
    """

    column: str
    test: str
    edge: float
    rows: int


@dataclass(frozen=True)
class Profile:
    """One column. A size is the absolute value of a number other than 0, which a unit multiplies.

    A date counts by its time of day. Profiles of format 1 end with `limits`.
    """

    blank: float
    unseen: float
    distinct: int
    quartiles: Sequence[float]
    """Of the sizes."""
    limits: Sequence[float]
    rows: int = 0
    zeros: int = 0
    repeats: int = 0
    """The rows that share the commonest size."""
    smallest: Sequence[float] = ()
    """The sizes at `_RANKS` from the bottom."""
    largest: Sequence[float] = ()
    step: float = 0.0
    """The power of ten of which all sizes are multiples, such as 0.01 for money. 0 if none."""
    round_sizes: int = 0
    """The sizes that are multiples of 100 steps, as all are once euros turn into cents."""
    witnesses: Mapping[str, Witness] = field(default_factory=dict)
    """For "zero" and for "blank", where the column has a witness."""
    scattered: Sequence[str] = ()
    """Those of "zero" and "blank" that are seldom, and fill no group of any other column."""
    group_sizes: Sequence[float] = ()
    """The lowest and the highest median size among stores, wards and other such groups."""
    weight: float = 1.0
    """The rows of the training file that each of `rows` stands for."""

    @classmethod
    def of(cls, column: Column, values: Values) -> Self:
        present = values[~np.isnan(values)]
        numbers = present[np.isfinite(present)] if column.kind == "number" else present[:0]
        sizes = np.sort(_sizes(numbers))
        counts, step = np.unique_counts(sizes).counts, _step(sizes)
        ranks = [rank for rank in _RANKS if rank < len(sizes) / 4]
        unseen = (present == len(column.levels)).sum() if column.kind == "category" else 0
        return cls(
            blank=1 - len(present) / len(values),
            unseen=float(unseen / len(values)),
            distinct=len(counts),
            quartiles=sizes[len(sizes) * np.arange(1, 4) // 4].tolist() if len(sizes) else [],
            limits=[float(numbers.min()), float(numbers.max())] if len(numbers) else [],
            rows=len(values),
            zeros=int((present == 0).sum()) if column.kind in ("number", "date") else 0,
            repeats=int(counts.max(initial=0)),
            smallest=sizes[ranks].tolist(),
            largest=sizes[::-1][ranks].tolist(),
            step=step,
            round_sizes=int(_are_multiples(sizes, 100 * step).sum()) if step else 0,
        )

    @property
    def zero(self) -> float | None:
        """The share of rows that are 0, or at midnight. None where format 1 does not tell."""
        if self.rows:
            return self.zeros / self.rows
        return 0.0 if self.limits and not self.limits[0] <= 0 <= self.limits[1] else None

    def state(self) -> dict[str, Any]:
        return asdict(self) | {"witnesses": {key: list(w) for key, w in self.witnesses.items()}}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        quartiles, limits = ([float(x) for x in state[name]] for name in ("quartiles", "limits"))
        shapes = len(quartiles), len(limits)
        if shapes not in ((0, 0), (0, 2), (3, 2)) or 0 in quartiles:
            raise ValueError("a column's profile is malformed")
        shares = float(state["blank"]), float(state["unseen"])
        profile = cls(*shares, int(state["distinct"]), quartiles, limits)
        if "rows" not in state:
            return profile
        witnesses = {
            key: Witness(str(column), test, float(edge), int(rows))
            for key, (column, test, edge, rows) in state["witnesses"].items()
            if test in _TESTS
        }
        lists = ("smallest", "largest", "group_sizes")
        later: dict[str, Any] = {name: [float(x) for x in state[name]] for name in lists}
        later |= {name: int(state[name]) for name in ("rows", "zeros", "repeats", "round_sizes")}
        later |= {name: float(state[name]) for name in ("step", "weight")}
        scattered = [str(value) for value in state["scattered"]]
        return replace(profile, witnesses=witnesses, scattered=scattered, **later)


def _sizes(values: Values) -> Values:
    return np.abs(values[np.isfinite(values) & (values != 0)])


def _are_multiples(sizes: Values, step: float) -> NDArray[np.bool_]:
    steps = np.minimum(sizes, 1e15) / step
    return np.asarray((np.abs(steps - steps.round()) < 1e-6) & (steps > 0.5))


def _step(sizes: Values) -> float:
    steps = (10.0**-decimals for decimals in range(_MOST_DECIMALS + 1))
    # The first few rule out most steps at no cost.
    fits = (s for s in steps if all(_are_multiples(x, s).all() for x in (sizes[:20], sizes)))
    return next(fits, 0.0)


def profile_columns(
    columns: Sequence[Column], frame: pl.DataFrame, height: int = 0
) -> dict[str, Profile]:
    """Describe each column of `frame`, which is an even sample of a file of `height` rows."""
    profiles, weight = _with_witnesses(columns, frame), max(height / frame.height, 1.0)
    thinned = frame.gather_every(1 + frame.height * frame.width // _MOST_CELLS)
    paired = columns if len(columns) <= _MOST_PAIRED else ()
    scattered, sizes = _scattered(paired, profiles, thinned), _group_sizes(paired, thinned)
    return {
        name: replace(
            profile,
            scattered=[value for column, value in scattered if column == name],
            group_sizes=sizes.get(name, []),
            weight=weight,
        )
        for name, profile in profiles.items()
    }


def _group_sizes(columns: Sequence[Column], frame: pl.DataFrame) -> dict[str, list[float]]:
    """Find the range of each number's median size over the levels of any text or whole number."""
    numbers = {c.name: np.abs(_read(c, frame)) for c in columns if c.kind == "number"}
    keys = [c for c in frame if type_of(c.dtype) == TEXT or c.dtype.is_integer()]
    keys = sorted(keys, key=lambda cells: cells.dtype.is_integer())[:_MOST_KEYS]
    if not (numbers and keys):
        return {}
    size, key = pl.all(), pl.col(role.ROW)
    sizes = pl.DataFrame(numbers).select(pl.when(size.is_finite() & (size > 0)).then(size))
    medians = pl.concat(
        sizes.with_columns(cells.alias(role.ROW))
        .filter(pl.len().over(key) >= _RANKS[-1])
        .group_by(key)
        .agg(pl.when(size.count() >= _RANKS[-1]).then(size.median()))
        .drop(role.ROW)
        for cells in keys
    )
    return {c.name: [*map(float, np.nanquantile(c, [0, 1]))] for c in medians if c.count()}


def _scattered(
    columns: Sequence[Column], profiles: Mapping[str, Profile], frame: pl.DataFrame
) -> list[tuple[str, str]]:
    """Find the columns whose few zeros or blanks belong to no store, month or other group."""
    places = {
        (column.name, value): np.flatnonzero(_TESTS[value](_read(column, frame), 0))
        for column in columns
        for value, share in (
            ("zero", profiles[column.name].zero),
            ("blank", profiles[column.name].blank),
        )
        if share and share < ORDINARY_SHARE
    }
    for cells in frame:
        if places and type_of(cells.dtype) in (NUMBER, TEXT, DATE, BOOLEAN):
            # Equal values share a group, and so do neighbours among those that seldom repeat.
            groups = (cells.rank("min") // FEWEST_ROWS + 1).fill_null(0).to_numpy()
            room = np.maximum((1 - ORDINARY_SHARE) * np.bincount(groups), FEWEST_ROWS)
            places = {
                key: rows
                for key, rows in places.items()
                if key[0] == cells.name
                or (np.bincount(groups[rows], minlength=len(room)) < room).all()
            }
    return list(places)


def _with_witnesses(columns: Sequence[Column], frame: pl.DataFrame) -> dict[str, Profile]:
    """Describe each column, and find witnesses for those that are often 0 or blank."""
    profiles: dict[str, Profile] = {}
    marks: dict[tuple[str, str, float], NDArray[np.uint8]] = {}
    for column in columns:
        profiles[column.name] = Profile.of(column, values := _read(column, frame))
        if len(columns) <= _MOST_PAIRED and column.kind != "date":
            tests = [("blank", 0.0), ("filled", 0.0)]
            if column.kind == "number":
                glance = np.sort(values[:: len(values) // 1000 + 1])
                edges = np.unique(np.nan_to_num(glance[len(glance) * np.arange(1, 4) // 4]))
                tests += [("zero", 0.0), *product(("above", "up to"), edges.tolist())]
            for test, edge in tests:
                marks[column.name, test, edge] = np.packbits(_TESTS[test](values, edge))
    if not marks:
        return profiles
    keys, bits = list(marks), np.stack(list(marks.values()))
    bits = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64)
    sizes = np.bitwise_count(bits).sum(axis=1, dtype=np.int64)
    for at, (name, value, _) in enumerate(keys):
        if value in ("zero", "blank") and sizes[at] >= FEWEST_ROWS:
            both = np.bitwise_count(bits & bits[at]).sum(axis=1, dtype=np.int64)
            is_fit = (both < ORDINARY_SHARE * sizes) & [key[0] != name for key in keys]
            # By how many rows a broken batch of the usual size would exceed what training had.
            best = int(
                np.where(is_fit, _USUAL_BATCH * sizes / frame.height - 2 * both, -np.inf).argmax()
            )
            if is_fit[best]:
                found = {**profiles[name].witnesses, value: Witness(*keys[best], int(both[best]))}
                profiles[name] = replace(profiles[name], witnesses=found)
    return profiles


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
        values = _read(column, frame)
        if is_closed and (new := values == len(column.levels)).any():
            first = frame[column.name].filter(new)[0]
            _warn(column, f"holds values not seen in training, such as {first!r}")
        if frame.height < FEWEST_ROWS:
            continue
        now = Profile.of(column, values)
        fault = _stuck(column, then, now, partial(trained_share, frame))
        fault = fault or _contradicted(then, now, columns, frame)
        if fault := fault or _rescaled(then, now, _sizes(values)):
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


def _read(column: Column, frame: pl.DataFrame) -> Values:
    values = np.asarray(column.read(frame[column.name]), float)
    return values % 1 if column.kind == "date" else values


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
        is_gathered = value in then.scattered and rows >= _USUAL_BATCH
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
        rows = _TESTS[witness.test](_read(other, frame), witness.edge).sum()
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
    is_round = is_round and _are_multiples(sizes, 100 * then.step).all()
    keeps_shape = np.abs(np.log(factors / factors[1])).max() < np.log(4)
    is_crowded = any(n >= 2 * rank + _FEWEST_SIZES for n, rank in zip(beyond, _RANKS, strict=False))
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
