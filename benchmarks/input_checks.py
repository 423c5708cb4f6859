"""How often `score` refuses an ordinary batch, and how often it stops at a broken one.

python -m benchmarks.input_checks DATA_FOLDER
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from baserate.challenge.fingerprints import Fingerprints
from baserate.errors import BaserateWarning, InputError
from baserate.features.encoding import Column, Features
from baserate.features.profiles import FEWEST_ROWS, Profile, profile_columns
from baserate.features.schema_checks import check_columns
from baserate.tables import to_polars
from benchmarks.harness import print_table
from benchmarks.real_data import load_sets

FAULTS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "times 100": lambda cell: cell * 100.0,
    "times 1000": lambda cell: cell * 1000.0,
    "all zero": lambda cell: pl.lit(0.0),
    "all blank": lambda cell: pl.lit(None, pl.Float64),
}
BATCHES, MOST_LEVELS, MOST_SLICES = (200, 1000), 30, 150
RANDOM = np.random.default_rng(0)


def slices(frame: pl.DataFrame) -> list[pl.DataFrame]:
    """The rows with each common value of a column, or in each tenth of its range of ranks."""
    found = []
    for cells in frame:
        common = cells.alias("value").value_counts().sort("count", "value", descending=True)
        masks = [cells.eq_missing(value) for value in common["value"].head(MOST_LEVELS)]
        if cells.dtype.is_numeric() and len(common) > MOST_LEVELS:
            tenths = (cells.rank("min") - 1) * 10 // cells.count()
            masks = masks[:1] + [cells.is_null()] + [tenths == tenth for tenth in range(10)]
        found += [mask for mask in masks if mask.sum() >= FEWEST_ROWS]
    return [frame.filter(found[int(i)]) for i in RANDOM.permutation(len(found))[:MOST_SLICES]]


def outcome(
    columns: list[Column],
    profiles: Mapping[str, Profile],
    fingerprints: Fingerprints,
    batch: pl.DataFrame,
    others: Collection[str] = (),
) -> str:
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", BaserateWarning)
        try:
            check_columns(columns, profiles, batch, others, fingerprints.content_share)
        except InputError:
            return "refused"
    return "noted" if notes else "silent"


def trials(frame: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """Profile a random two thirds of a table, and check batches of them and of the rest."""
    frame = frame[RANDOM.permutation(frame.height)]
    training, later = frame[: 2 * frame.height // 3], frame[2 * frame.height // 3 :]
    columns = list(Features.learn(training).columns)
    profiles = profile_columns(columns, training)
    check = partial(outcome, columns, profiles, Fingerprints.of(training, features=frame.columns))
    for name, rows in {
        "Slices of the training rows": training,
        "Slices of new rows": later,
    }.items():
        for batch in slices(rows):
            yield name, check(batch)
    for column in (c for c in columns if c.kind == "number" and training[c.name].n_unique() > 1):
        is_varied = profiles[column.name].zeros < 0.01 * training.height
        for batch in (later.head(size) for size in BATCHES):
            for fault, plant in FAULTS.items():
                broken = batch.with_columns(plant(pl.col(column.name)).alias(column.name))
                if not broken[column.name].eq_missing(batch[column.name]).all():
                    found = check(broken, set(profiles) - {column.name})
                    yield f"Planted: {fault}", found
                    yield "All planted faults", found
                    if is_varied:
                        yield "All planted faults, in columns that are 0 in under 1% of rows", found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--use", default="quality", help="the sets, by their use in index.json")
    arguments = parser.parse_args()
    counts: dict[str, Counter[str]] = {}
    for real in load_sets(arguments.folder, arguments.use):
        for name, found in trials(to_polars(real.X)):
            counts.setdefault(name, Counter())[found] += 1
    rows = (
        [
            name,
            f"{c.total():,}",
            *(f"{c[k]:,} ({c[k] / c.total():.1%})" for k in ("refused", "noted")),
        ]
        for name, c in sorted(counts.items(), reverse=True)
    )
    print_table(["Batches", "Number", "Refused", "Scored with a note"], rows)


if __name__ == "__main__":
    main()
