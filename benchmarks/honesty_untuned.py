"""Structures that were written last. Nothing in the search was changed because of them."""

import numpy as np
import polars as pl

from benchmarks.honesty_tables import TARGET, World


def storms(world: World) -> pl.DataFrame:
    """Named customers come back all year, and share weekly shocks that no column explains."""
    moments = world.moments()
    week, count = (moments * 52).astype(int), world.rows // 8
    customer = world.rng.integers(count, size=world.size)
    shock = world.fixed(0).normal(size=70)[week]
    columns = world.measurements(world.size) | {"who": np.char.add("c", customer.astype(str))}
    columns["pressure"] = world.fixed(1).normal(size=70)[week].round(2)
    y = world.labels(columns, (0.3 + world.strength) * (shock - 0.4))
    world.options["entity"] = "who"
    return world.clocked(columns | {TARGET: y}, moments, "named")


def lots(world: World) -> pl.DataFrame:
    """Parts are made in lots with their own settings and defect rate. New parts are of new lots."""
    lot = world.owners(world.pick(0, 10, 25))
    count = lot.max() + 1
    settings = world.rng.normal(size=(2, count))[:, lot]
    columns = world.measurements(len(lot))
    columns |= {"heat": (200 + 5 * settings[0]).round(1), "speed": settings[1].round(2)}
    columns |= {"lot": world.key(lot)} if world.pick(1, True, False) else {}
    shift = (0.5 + 1.5 * world.strength) * (world.rng.normal(size=count)[lot] - 0.5)
    return world.in_any_order(columns | {TARGET: world.labels(columns, shift)})


def resubmissions(world: World) -> pl.DataFrame:
    """An application is often sent again later, with one answer changed and the same outcome."""
    first = world.measurements(world.size // 2) | world.traits(np.arange(world.size // 2))
    first[TARGET] = world.labels(first)
    sent = 1 + world.rng.poisson(0.3 + 1.5 * world.strength, world.size // 2)
    row = np.repeat(np.arange(len(sent)), sent)
    columns = {name: values[row] for name, values in first.items()}
    changed = world.rng.choice(["x1", "years", "height"], len(row))
    for name in ("x1", "years", "height"):
        is_changed = (changed == name) & (np.diff(row, prepend=-1) == 0)
        columns[name] = np.where(is_changed, world.rng.permutation(columns[name]), columns[name])
    return world.shuffled(pl.DataFrame(columns))


def two_keys(world: World) -> pl.DataFrame:
    """A case is known by its branch and its number there, and neither is a key alone."""
    case = world.owners(world.pick(0, 3, 6))
    count = case.max() + 1
    columns = world.measurements(len(case)) | world.traits(case)
    columns |= {"branch": np.char.add("b", (case % 12).astype(str)), "number": case // 12 % 400}
    prone = world.rng.random(count)[case] < 0.12
    y = world.labels(columns, (2 + 4 * world.strength) * (prone - 0.6))
    return world.in_any_order(columns | {TARGET: y})


UNTUNED = (storms, lots, resubmissions, two_keys)
