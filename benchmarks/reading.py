"""Reading against plain Polars, and memory while streaming.

python -m benchmarks.reading speed
python -m benchmarks.reading memory --rows 50000000
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from baserate.tables import binary_labels, open_table, type_columns
from benchmarks.harness import duration, print_table, run_process, seconds

BLOCK = 250_000
STREAMED = """
import sys
import narwhals as nw
from baserate.options.data import Columns
from baserate.tables import collect, open_with_roles, role, write_table

cases = open_with_roles(sys.argv[1], Columns("fraud", time="ts", entity="id", amount="x0"))
collect(cases.rows.group_by("c0", role.LABEL).agg(nw.len(), nw.col(role.AMOUNT).sum()))
write_table(cases.table.as_written(), sys.argv[2], non_text_columns=cases.table.non_text_columns)
"""


def simulated() -> pl.DataFrame:
    """20 columns: an id, a time, 11 reals, 3 counts, 3 categories and a label."""
    random = np.random.default_rng(0)
    start = np.datetime64("2025-01-01", "ms")
    return pl.DataFrame(
        {"id": np.arange(BLOCK), "ts": start + 1000 * random.integers(30_000_000, size=BLOCK)}
        | {f"x{i}": random.normal(size=BLOCK).round(4) for i in range(11)}
        | {f"n{i}": random.poisson(20, BLOCK) for i in range(3)}
        | {f"c{i}": random.choice(["web", "shop", "cash machine"], BLOCK) for i in range(3)}
        | {"fraud": (random.random(BLOCK) < 0.001).astype(int)}
    )


def save(frame: pl.DataFrame, rows: int, path: Path, **style: Any) -> Path:
    style.setdefault("datetime_format", "%Y-%m-%d %H:%M:%S")
    header, body = frame.write_csv(**style).encode().split(b"\n", 1)
    with path.open("wb") as file:
        file.writelines([header + b"\n", *[body] * max(rows // frame.height, 1)])
    return path


def reading_times(folder: Path) -> Iterator[list[str]]:
    frame = simulated()
    reals = pl.DataFrame(np.random.default_rng(0).normal(size=(500, 2000)).round(4))
    counts = pl.DataFrame(np.random.default_rng(0).poisson([0.2, 20, 3000, 5] * 10, (BLOCK, 40)))
    american = {"datetime_format": "%m/%d/%Y %H:%M"}
    european = {"separator": ";", "decimal_comma": True}
    files = [
        ("1 million rows", frame, 1_000_000, {}, {}),
        ("1 million rows, 11 reals only", frame.select("^x.*$"), 1_000_000, {}, {}),
        ("2 million rows, streamed", frame, 2_000_000, {}, {}),
        ("1 million rows, text in quotes", frame, 1_000_000, {"quote_style": "non_numeric"}, {}),
        ("1 million rows, decimal commas", frame, 1_000_000, european, european),
        ("1 million rows, month-first times", frame.sort("ts"), 1_000_000, american, {}),
        ("500,000 rows of 40 counts", counts, 500_000, {}, {}),
        ("5,000 rows of 2,000 reals", reals, 5000, {}, {}),
    ]
    for name, block, rows, style, told in files:
        path = save(block, rows, folder / "table.csv", **style)
        plain = partial(pl.read_csv, path, **told)
        # Taking turns spreads the machine's slow moments over both.
        turns = [
            [seconds(work, 1) for work in (partial(open_table, path), plain)] for _ in range(5)
        ]
        ours, theirs = np.min(turns, axis=0)
        yield [name, duration(ours), duration(theirs), f"{ours / theirs:.2f}"]


def small_times() -> Iterator[list[str]]:
    row = simulated().head(1)
    kinds = open_table(row).kinds
    for name, frame in [("Polars", row), ("pandas", row.to_pandas())]:
        elapsed = seconds(partial(open_table, frame, kinds=kinds), 100)
        yield [f"Open one {name} row of 20 columns, with known kinds", duration(elapsed)]
    elapsed = seconds(partial(type_columns, row, kinds), 100)
    yield ["Replay known kinds on one Polars row with `type_columns`", duration(elapsed)]
    labels = np.random.default_rng(0).random(10_000_000) < 0.001
    for dtype in ("int8", "int64", "float64"):
        elapsed = seconds(partial(binary_labels, labels.astype(dtype)))
        yield [f"Check 10 million {dtype} labels", duration(elapsed)]


def folder_times(folder: Path) -> Iterator[list[str]]:
    frame = simulated().head(20_000)
    for files in (250, 2500):
        (parts := folder / str(files)).mkdir()
        for number, part in enumerate(frame.iter_slices(frame.height // files)):
            part.write_csv(parts / f"{number:05}.csv")
        elapsed = seconds(partial(open_table, parts), 1)
        yield [f"Open 20,000 rows in {files:,} CSV files", duration(elapsed)]


def peak_memory(folder: Path, rows: int) -> Iterator[list[str]]:
    path = save(simulated(), rows, folder / "table.csv")
    elapsed, peak = run_process([sys.executable, "-c", STREAMED, path, folder / "copy.csv"])
    yield [
        f"{rows:,}",
        f"{path.stat().st_size / 2**30:.1f} GiB",
        duration(elapsed),
        f"{peak:.2f} GiB",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "memory"])
    parser.add_argument("--rows", type=int, default=5_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if arguments.part == "memory":
            print_table(["Rows", "File", "Time", "Peak"], peak_memory(Path(name), arguments.rows))
            return
        print_table(["CSV file", "baserate", "Polars", "Ratio"], reading_times(Path(name)))
        print_table(["Task", "Time"], [*small_times(), *folder_times(Path(name))])


if __name__ == "__main__":
    main()
