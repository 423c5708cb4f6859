"""Random tables whose rows depend on one another in known ways, each with fresh rows to judge by.

A structure is a function that draws rows. It is called twice with the same `World`: for the table
that is fitted, and for the new rows that the model would meet.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit, logit

TARGET = "y"
FRESH_ROWS = 30_000
START = np.datetime64("2024-01-01", "us")
YEAR = np.timedelta64(365, "D").astype("timedelta64[us]")
NAMES = """account age amount batch card code customer date day device grade key level loan lot
    machine member mrn number patient policy ref serial session shift site ticket time timestamp
    unit user value vehicle visit""".split()  # noqa: SIM905


@dataclass
class World:
    """What a table and its fresh rows share. `strength` is that of the structure, from 0 to 1."""

    seed: tuple[int, ...]
    rows: int
    rate: float
    signal: float
    strength: float
    rng: np.random.Generator
    fresh: bool = False
    options: dict[str, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return FRESH_ROWS if self.fresh else self.rows

    def fixed(self, stream: int) -> np.random.Generator:
        """Draws that are the same for the table and for its fresh rows."""
        return np.random.default_rng([*self.seed, stream])

    def pick(self, stream: int, *choices):
        return choices[self.fixed(stream).integers(len(choices))]

    def measurements(self, size: int) -> dict[str, np.ndarray]:
        """Columns that are drawn anew for each case. Only `x0` and `x1` carry the signal."""
        count = self.pick(100, 2, 3, 5)
        columns = {f"x{i}": self.rng.normal(size=size).round(3) for i in range(count)}
        return columns | {"kind": self.rng.choice(list("abcd"), size)}

    def chances(self, columns: dict, shift: np.ndarray | float = 0.0) -> np.ndarray:
        effect = self.signal * (columns["x0"] + 0.6 * np.abs(columns["x1"]) - 0.5)
        return expit(logit(self.rate) - self.signal**2 / 3 + effect + shift)

    def labels(self, columns: dict, shift: np.ndarray | float = 0.0) -> np.ndarray:
        return self.rng.random(len(columns["x0"])) < self.chances(columns, shift)

    def owners(self, usual: int) -> np.ndarray:
        """Number each row's owner, in order. Owners are of equal, Poisson or geometric sizes."""
        count = self.size // usual
        sizes = {
            "equal": np.full(count, usual),
            "poisson": 1 + self.rng.poisson(usual - 1, count),
            "geometric": self.rng.geometric(1 / usual, count),
        }
        return np.repeat(np.arange(count), sizes[self.pick(101, *sizes)])

    def traits(self, owner: np.ndarray) -> dict[str, np.ndarray]:
        """Columns that describe the owner, and say nothing about the label."""
        count = owner.max() + 1
        traits = {
            "years": self.rng.integers(18, 90, count),
            "height": self.rng.normal(170, 10, count).round(1),
            "income": self.rng.lognormal(10, 0.5, count).round(),
        }
        return {name: traits[name][owner] for name in [*traits][: self.pick(102, 2, 3)]}

    def key(self, owner: np.ndarray) -> np.ndarray:
        """New codes for the owners: as text, large integers, floats, or counted off."""
        codes = self.rng.choice(9 * 10**6, owner.max() + 1, replace=False)[owner] + 10**6
        counted = owner + 10**5 * self.fresh
        return self.pick(103, np.char.add("K", codes.astype(str)), codes, codes + 0.5, counted)

    def moments(self, size: int | None = None) -> np.ndarray:
        """Times in years, in order. The table covers one, and the fresh rows the next fifth."""
        moments = np.sort(self.rng.random(size or self.size))
        return 1 + moments / 5 if self.fresh else moments

    def clocked(self, columns: dict, moments: np.ndarray, *forms: str) -> pl.DataFrame:
        """Show the time as a date, as a number, or only as the order of the file."""
        form = self.pick(104, *forms or ("order", "epoch", "day", "date", "shuffled", "named"))
        dates = START + YEAR * moments
        seconds, days = dates.astype("M8[s]").astype(int), (moments * 365).astype(int)
        clock = {"epoch": seconds, "day": days}.get(form, dates)
        table = pl.DataFrame(columns if form == "order" else columns | {"when": clock})
        if form == "named":
            self.options["time"] = "when"
        return self.shuffled(table) if form == "shuffled" else table

    def shuffled(self, table: pl.DataFrame) -> pl.DataFrame:
        return table[self.rng.permutation(table.height)]

    def in_any_order(self, columns: dict | pl.DataFrame) -> pl.DataFrame:
        table = pl.DataFrame(columns)
        return self.shuffled(table) if self.pick(105, True, True, False) else table

    def slow_sensors(self, size: int) -> dict[str, np.ndarray]:
        memory = self.pick(106, 0.95, 0.99, 0.997)
        series = lfilter([1], [1, -memory], self.rng.normal(size=(3, size + 1_000)))[:, 1_000:]
        return {f"sensor{i}": values.round(2) for i, values in enumerate(series)}


def independent(world: World) -> pl.DataFrame:
    """Fine and coarse columns, a category without effect, an id and a date that means nothing."""
    size, rng = world.size, world.rng
    columns = world.measurements(size) | world.traits(np.arange(size))
    columns["shop"] = np.char.add("s", rng.integers(world.pick(0, 30, 300), size=size).astype(str))
    columns["row"] = np.arange(size) + 10**5 * world.fresh
    columns["wait"] = np.exp(columns["x0"] / 2 + rng.normal(size=size) / 2).round(2)
    columns[TARGET] = world.labels(columns, world.signal * (columns["years"] - 54) / 40)
    table = world.clocked(columns, world.moments(), "order", "date", "shuffled")
    order = world.pick(1, None, None, None, "wait", TARGET, "kind")
    return table if order is None else table.drop("row").sort(order, maintain_order=True)


def keys(world: World) -> pl.DataFrame:
    """Patients with several rows each, and a risk of their own. Fresh rows are of new patients."""
    owner = world.owners(world.pick(0, 3, 6, 15))
    columns = world.measurements(len(owner)) | world.traits(owner) | {"who": world.key(owner)}
    shared = world.rng.random(owner.max() + 1)[owner]
    own = world.rng.random(len(owner))
    draw = np.where(world.rng.random(len(owner)) < 0.3 + 0.8 * world.strength, shared, own)
    return world.in_any_order(columns | {TARGET: draw < world.chances(columns)})


def runs(world: World) -> pl.DataFrame:
    """Outages that last for several readings, beside sensors that change slowly."""
    length = round(2 + 14 * world.strength)
    columns = world.measurements(world.size) | world.slow_sensors(world.size)
    starts = world.rng.random(world.size) < world.rate / length
    y = np.convolve(starts, np.ones(length))[: world.size] > 0
    columns["x0"] = (columns["x0"] + world.signal * y).round(3)
    moments = world.fresh + np.arange(world.size) / world.rows
    return world.clocked(columns | {TARGET: y}, moments)


def panels(world: World) -> pl.DataFrame:
    """Snapshots that all carry their customer's final outcome. Fresh rows are of new customers."""
    months = round(3 + 7 * world.strength)
    count = world.size // months
    owner, month = np.tile(np.arange(count), months), np.repeat(np.arange(months), count)
    fixed = world.measurements(count)
    columns = {name: values[owner] for name, values in fixed.items()} | world.traits(owner)
    columns |= {"balance": world.rng.normal(size=len(owner)).round(2), "who": world.key(owner)}
    columns |= {"when": START + YEAR * (month / 12), TARGET: world.labels(fixed)[owner]}
    named = world.pick(0, {}, {"time": "when"}, {"time": "when", "entity": "who"})
    world.options.update(named)
    return pl.DataFrame(columns)


def joins(world: World) -> pl.DataFrame:
    """Each order is repeated for its items, and no key marks it."""
    owner = world.owners(round(2 + 3 * world.strength))
    orders = world.measurements(owner.max() + 1)
    orders[TARGET] = world.labels(orders)
    if world.pick(0, False, True):
        orders |= {name: orders[name].round(1) for name in orders if name.startswith("x")}
    items = {"price": world.rng.lognormal(3, 1, len(owner)).round(2)}
    items["count"] = world.rng.integers(1, 5, len(owner))
    return world.in_any_order({name: values[owner] for name, values in orders.items()} | items)


def copies(world: World) -> pl.DataFrame:
    """Overlapping exports, whose copies are exact or differ by a little noise."""
    columns = world.measurements(world.size if world.fresh else world.size // 2)
    cases = pl.DataFrame(columns | {TARGET: world.labels(columns)})
    exports = [cases]
    for _ in range(0 if world.fresh else 2):
        again = cases.filter(world.rng.random(cases.height) < 0.1 + 0.9 * world.strength)
        noise = world.pick(0, 0, 0, 0.003, 0.03)
        exports.append(
            again.with_columns(
                again[name] + noise * world.rng.normal(size=again.height)
                for name in columns
                if name.startswith("x")
            )
        )
    stacked = [one.with_columns(export=pl.lit("abc"[i])) for i, one in enumerate(exports)]
    return world.in_any_order(pl.concat(stacked))


def drift(world: World) -> pl.DataFrame:
    """The rate moves with time, as a price does, or the signal passes from a column to another."""
    moments, columns = world.moments(), world.measurements(world.size)
    columns["price"] = (3 * moments + world.rng.normal(size=world.size)).round(2)
    shift = world.pick(0, 1, -1) * 2.5 * world.strength * (np.minimum(moments, 1) - 0.5)
    if world.pick(1, False, True):
        shift = world.signal * world.strength * np.minimum(moments, 1) * -columns["x0"]
    return world.clocked(columns | {TARGET: world.labels(columns, shift)}, moments)


def seasons(world: World) -> pl.DataFrame:
    """The rate has several cycles a year, which no column shows, beside slow sensors."""
    moments = world.fresh + np.arange(world.size) / world.rows
    columns = world.measurements(world.size) | world.slow_sensors(world.size)
    phase = 2 * np.pi * (world.pick(0, 4, 12, 26) * moments + world.fixed(1).random())
    y = world.labels(columns, 2 * world.strength * np.sin(phase) - world.strength)
    return world.clocked(columns | {TARGET: y}, moments)


def _merchants(world: World) -> tuple[np.ndarray, dict]:
    count = world.pick(0, 25, 80, 250)
    traffic = world.fixed(1).lognormal(0, 0.8, count)
    merchant = world.rng.choice(count, world.size, p=traffic / traffic.sum())
    shown = world.pick(2, np.char.add("m", merchant.astype(str)), merchant)
    return merchant, world.measurements(world.size) | {"merchant": shown}


def lasting_risk(world: World) -> pl.DataFrame:
    """Some merchants are risky for good, and the fresh rows come from the same merchants."""
    merchant, columns = _merchants(world)
    risky = world.fixed(3).random(1_000)[merchant] < 0.15
    y = world.labels(columns, (1 + 3 * world.strength) * (risky - 0.4))
    return world.clocked(columns | {TARGET: y}, world.moments(), "order", "date", "shuffled")


def passing_risk(world: World) -> pl.DataFrame:
    """Merchants are risky for a spell, and then others are."""
    merchant, columns = _merchants(world)
    moments = world.moments()
    spell = (moments * world.pick(3, 6, 12) + world.fixed(4).random(1_000)[merchant]).astype(int)
    risky = world.fixed(5).random((1_000, 20))[merchant, spell] < 0.08
    y = world.labels(columns, (2 + 3 * world.strength) * (risky - 0.3))
    return world.clocked(columns | {TARGET: y}, moments)


Structure = Callable[[World], pl.DataFrame]
FIRST = independent, keys, runs, panels, joins, copies, drift, seasons, lasting_risk, passing_risk
SKILL_WITHOUT_SIGNAL = lasting_risk, passing_risk


@dataclass(frozen=True)
class Draw:
    table: pl.DataFrame
    fresh: pl.DataFrame
    options: dict[str, str]
    has_skill: bool


def draw(structure: Structure, number: int) -> Draw:
    """Draw table `number` of a structure, with random names for its columns."""
    seed = (number, *structure.__name__.encode())
    rng = np.random.default_rng(seed)
    rows, rate = int(rng.choice([1_200, 2_000, 4_000])), rng.uniform(0.03, 0.1)
    signal = float(rng.choice([0, 0, 0.6, 1.2, 2]))
    world = World(seed, rows, rate, signal, rng.random(), rng)
    table = structure(world)
    world.fresh = True
    fresh = structure(world)
    columns = [name for name in table.columns if name != TARGET]
    names = dict(zip(columns, rng.permutation(NAMES).tolist(), strict=False))
    options = {option: names[column] for option, column in world.options.items()}
    has_skill = signal > 0 or structure in SKILL_WITHOUT_SIGNAL
    return Draw(table.rename(names), fresh.rename(names), options, has_skill)
