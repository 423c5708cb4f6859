"""Further structures, written after the search was tuned on those of `honesty_tables`."""

import numpy as np
import polars as pl

from benchmarks.honesty_tables import START, TARGET, YEAR, World


def unmarked_patients(world: World) -> pl.DataFrame:
    """No key, and traits that are measured again at each visit, with a small error."""
    owner = world.owners(world.pick(0, 4, 8))
    count, error = owner.max() + 1, world.pick(1, 0.0, 0.01, 0.05)
    traits = world.rng.normal(size=(4, count))[:, owner]
    traits += error * world.rng.normal(size=traits.shape)
    columns = world.measurements(len(owner)) | {
        f"trait{i}": t.round(2) for i, t in enumerate(traits)
    }
    prone = world.rng.random(count)[owner] < 0.15
    y = world.labels(columns, (2 + 4 * world.strength) * (prone - 0.6))
    return world.in_any_order(columns | {TARGET: y})


def households(world: World) -> pl.DataFrame:
    """Visits within people within households, which share a risk. The person is named."""
    person = world.owners(3)
    home = (world.rng.random(person.max() + 1) < 0.35).cumsum()[person]
    columns = world.measurements(len(person)) | world.traits(home)
    columns |= {"who": world.key(person), "home": np.char.add("h", world.key(home).astype(str))}
    prone = world.rng.random(home.max() + 1)[home] < 0.1
    world.options["entity"] = "who"
    y = world.labels(columns, (2 + 3 * world.strength) * (prone - 0.5))
    return world.in_any_order(columns | {TARGET: y})


def oversampled(world: World) -> pl.DataFrame:
    """Each positive was copied before the file was saved. So were the fresh ones."""
    columns = world.measurements(world.size)
    y = world.labels(columns, -1.0)
    cases = pl.DataFrame(columns | {TARGET: y})
    return world.in_any_order(
        pl.concat([cases, *[cases.filter(y)] * round(1 + 3 * world.strength)])
    )


def bad_days(world: World) -> pl.DataFrame:
    """A day's rows share its weather, and a shock to the rate that the weather does not cause."""
    day = np.sort(world.rng.integers(world.size // world.pick(0, 10, 40), size=world.size))
    weather, shock = world.rng.normal(size=(2, day.max() + 1)), world.rng.normal(size=day.max() + 1)
    columns = world.measurements(world.size)
    columns |= {"heat": weather[0, day].round(2), "wind": weather[1, day].round(1)}
    y = world.labels(columns, (0.5 + 1.5 * world.strength) * (shock[day] - 0.5))
    return world.clocked(columns | {TARGET: y}, world.fresh + day / 365)


def windows(world: World) -> pl.DataFrame:
    """Rolling means, and a label that says whether a failure comes within the next few readings."""
    size, length = world.size, round(3 + 17 * world.strength)
    columns = world.measurements(size)
    for name in ("mean0", "mean1", "mean2"):
        readings = world.rng.normal(size=size + 3 * length - 1)
        columns[name] = np.convolve(readings, np.ones(3 * length), "valid").round(2)
    failures = world.rng.random(size + length - 1) < world.rate / length
    y = np.convolve(failures, np.ones(length), "valid") > 0
    columns["x0"] = (columns["x0"] + world.signal * y).round(3)
    return world.clocked(columns | {TARGET: y}, world.fresh + np.arange(size) / world.rows)


def defaults(world: World) -> pl.DataFrame:
    """Loans that stay in default once they fall into it. Fresh rows are of loans not yet there."""
    months = 12
    count = world.size // months
    owner, month = np.tile(np.arange(count), months), np.repeat(np.arange(months), count)
    fixed = world.measurements(count)
    falls = world.rng.random((months, count)) < world.chances(fixed) / 2
    y = falls.cumsum(axis=0) > 0
    columns = {name: values[owner] for name, values in fixed.items()} | world.traits(owner)
    columns |= {"who": world.key(owner), "when": START + YEAR * (month / 12), TARGET: y.ravel()}
    world.options.update(time="when", entity="who")
    table = pl.DataFrame(columns)
    return table.filter(~y[6][owner] & (month > 6) & (month < 10)) if world.fresh else table


def sprees(world: World) -> pl.DataFrame:
    """A stolen card makes several like payments within the hour, among ordinary traffic."""
    size, length = world.size, round(2 + 5 * world.strength)
    columns, moments = world.measurements(size), world.moments()
    columns["card"] = np.char.add("c", world.rng.integers(size // 5, size=size).astype(str))
    y = world.labels(columns, -np.log(length))
    row = np.repeat(np.arange(size), np.where(y, length, 1))
    columns = {name: values[row] for name, values in columns.items()}
    for name in [name for name in columns if name.startswith("x")]:
        columns[name] = (columns[name] + 0.1 * world.rng.normal(size=len(row))).round(3)
    moments = moments[row] + world.rng.random(len(row)) / 8_760
    return world.clocked(columns | {TARGET: y[row]}, moments)


LATER = (unmarked_patients, households, oversampled, bad_days, windows, defaults, sprees)
