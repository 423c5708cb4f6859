"""An audit of a Parquet file with 1,000 slices, beside a plain Polars read and group-by.

Run: python -m benchmarks.audit_speed FOLDER [--rows N]. The file is kept in FOLDER.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import polars as pl

import baserate as br
from baserate.datasets import card_transactions
from benchmarks.harness import duration, print_table, run_process, seconds

BLOCK = 2_500_000
BY = ["region", "till"]
DATES = {"time": "ts", "known_at": "known_at", "maturity": "60d"}
REVIEW = {"reviewed": "reviewed", "review_probability": "review_probability"}
SETTINGS = {
    "Target and slices": {},
    "With dates and a window": DATES,
    "With entity, id, amount and reviews too": DATES | REVIEW
    | {"entity": "customer", "id": "id", "amount": "amount"},
}  # fmt: skip


def block(number, rows):
    """Simulated cards of their own customers, with 40 regions and 24 tills: 1,024 slices."""
    rng = np.random.default_rng(number)
    return card_transactions(rows, seed=number, rate=0.002).table.with_columns(
        id=pl.col("id") + number * BLOCK,
        customer=pl.col("customer") + f"-{number}",
        region=pl.Series([f"R{region}" for region in range(40)]).gather(
            rng.integers(40, size=rows)
        ),
        till=rng.integers(24, size=rows),
    )


def write_cards(path, rows):
    sizes = [min(BLOCK, rows - start) for start in range(0, rows, BLOCK)]
    parts = [path.with_suffix(f".{number}.part") for number in range(len(sizes))]
    for number, (size, part) in enumerate(zip(sizes, parts, strict=True)):
        block(number, size).write_parquet(part)
    pl.scan_parquet(parts).sink_parquet(path)
    for part in parts:
        part.unlink()


def time_audit(path, given):
    return seconds(lambda: br.audit(path, target="fraud", by=BY, **given).report.to_json(), 3, 4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--memory", action="store_true", help="Only the command's time and peak.")
    given = parser.parse_args()
    path = given.folder / f"cards_{given.rows}.parquet"
    if not path.exists():
        write_cards(path, given.rows)
    if given.memory:
        options = {"target": "fraud", **[*SETTINGS.values()][-1]}
        words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        command = [
            sys.executable,
            "-m",
            "baserate",
            "audit",
            path,
            *words,
            *(f"--by={c}" for c in BY),
        ]
        elapsed, peak = run_process([*command, "-o", given.folder / "audit", "--quiet"])
        print_table(
            ["Rows", "Time", "Peak memory"],
            [[f"{given.rows:,}", duration(elapsed), f"{peak:.2f} GiB"]],
        )
        return
    br.audit(block(0, 2_000), target="fraud").report.to_json()
    plain = seconds(
        lambda: pl.read_parquet(path).group_by(BY).agg(pl.len(), pl.col("fraud").sum()), 5, 6
    )
    times = {"Polars read and group-by": plain}
    times |= {name: time_audit(path, settings) for name, settings in SETTINGS.items()}
    lines = [[name, duration(elapsed), f"{elapsed / plain:.1f}"] for name, elapsed in times.items()]
    print_table(["Work", "Time", "Times Polars"], lines)


if __name__ == "__main__":
    main()
