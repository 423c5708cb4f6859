"""What the training columns looked like, for scoring to tell a broken feed from a new batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.features.encoding import Column
from baserate.tables import role
from baserate.tables.kinds import BOOLEAN, DATE, NUMBER, TEXT, type_of

Values = NDArray[np.float64]

FEWEST_ROWS = 10
ORDINARY_SHARE = 0.1
"""A zero or a blank that this share of the training rows has may well fill a batch."""
_MOST_DECIMALS = 6
TAIL_RANKS = (0, 10, 30)
USUAL_BATCH = 200
_MOST_PAIRED, _MOST_KEYS, _MOST_CELLS = 300, 20, 2_000_000  # These bound the cost of a profile.
ROW_TESTS: dict[str, Callable[[Values, float], NDArray[np.bool_]]] = {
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
    """The sizes at `TAIL_RANKS` from the bottom."""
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
        sizes = np.sort(sizes_of(numbers))
        counts, step = np.unique_counts(sizes).counts, _step(sizes)
        ranks = [rank for rank in TAIL_RANKS if rank < len(sizes) / 4]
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
            round_sizes=int(are_multiples(sizes, 100 * step).sum()) if step else 0,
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
            if test in ROW_TESTS
        }
        lists = ("smallest", "largest", "group_sizes")
        later: dict[str, Any] = {name: [float(x) for x in state[name]] for name in lists}
        later |= {name: int(state[name]) for name in ("rows", "zeros", "repeats", "round_sizes")}
        later |= {name: float(state[name]) for name in ("step", "weight")}
        scattered = [str(value) for value in state["scattered"]]
        return replace(profile, witnesses=witnesses, scattered=scattered, **later)


def read_values(column: Column, frame: pl.DataFrame) -> Values:
    values = np.asarray(column.read(frame[column.name]), float)
    return values % 1 if column.kind == "date" else values


def sizes_of(values: Values) -> Values:
    return np.abs(values[np.isfinite(values) & (values != 0)])


def are_multiples(sizes: Values, step: float) -> NDArray[np.bool_]:
    steps = np.minimum(sizes, 1e15) / step
    return np.asarray((np.abs(steps - steps.round()) < 1e-6) & (steps > 0.5))


def _step(sizes: Values) -> float:
    steps = (10.0**-decimals for decimals in range(_MOST_DECIMALS + 1))
    # The first few rule out most steps at no cost.
    fits = (s for s in steps if all(are_multiples(x, s).all() for x in (sizes[:20], sizes)))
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
    numbers = {c.name: np.abs(read_values(c, frame)) for c in columns if c.kind == "number"}
    keys = [c for c in frame if type_of(c.dtype) == TEXT or c.dtype.is_integer()]
    keys = sorted(keys, key=lambda cells: cells.dtype.is_integer())[:_MOST_KEYS]
    if not (numbers and keys):
        return {}
    size, key = pl.all(), pl.col(role.ROW)
    sizes = pl.DataFrame(numbers).select(pl.when(size.is_finite() & (size > 0)).then(size))
    medians = pl.concat(
        sizes.with_columns(cells.alias(role.ROW))
        .filter(pl.len().over(key) >= TAIL_RANKS[-1])
        .group_by(key)
        .agg(pl.when(size.count() >= TAIL_RANKS[-1]).then(size.median()))
        .drop(role.ROW)
        for cells in keys
    )
    return {c.name: [*map(float, np.nanquantile(c, [0, 1]))] for c in medians if c.count()}


def _scattered(
    columns: Sequence[Column], profiles: Mapping[str, Profile], frame: pl.DataFrame
) -> list[tuple[str, str]]:
    """Find the columns whose few zeros or blanks belong to no store, month or other group."""
    places = {
        (column.name, value): np.flatnonzero(ROW_TESTS[value](read_values(column, frame), 0))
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
        profiles[column.name] = Profile.of(column, values := read_values(column, frame))
        if len(columns) <= _MOST_PAIRED and column.kind != "date":
            tests = [("blank", 0.0), ("filled", 0.0)]
            if column.kind == "number":
                glance = np.sort(values[:: len(values) // 1000 + 1])
                edges = np.unique(np.nan_to_num(glance[len(glance) * np.arange(1, 4) // 4]))
                tests += [("zero", 0.0), *product(("above", "up to"), edges.tolist())]
            for test, edge in tests:
                marks[column.name, test, edge] = np.packbits(ROW_TESTS[test](values, edge))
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
                np.where(is_fit, USUAL_BATCH * sizes / frame.height - 2 * both, -np.inf).argmax()
            )
            if is_fit[best]:
                found = {**profiles[name].witnesses, value: Witness(*keys[best], int(both[best]))}
                profiles[name] = replace(profiles[name], witnesses=found)
    return profiles
