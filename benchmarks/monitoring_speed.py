"""`monitor` beside `audit` with the same options, and `challenge run`, on large and awkward tables.

python -m benchmarks.monitoring_speed FOLDER [parquet] [csv] [shapes] [challenge] [--rows N].
The files are kept in FOLDER.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import polars as pl

import baserate as br
from benchmarks.audit_speed import BY, SETTINGS, block, write_cards
from benchmarks.harness import duration, print_table, run_process, seconds

BARE, EVERYTHING = {"time": "ts"}, [*SETTINGS.values()][-1] | {"by": BY}
SINCE = "2024-07-01"
VERIFIED = {"target": "fraud", "verified": "all", "source": "reviews", "verified_on": "today"}


def both(name, source, given):
    audit = seconds(lambda: br.audit(source, target="fraud", **given).report.to_json(), 3, 4)
    monitor = seconds(
        lambda: br.monitor(source, target="fraud", since=SINCE, **given).report.to_json(), 3, 4
    )
    return [name, duration(audit), duration(monitor), f"{monitor / audit:.2f}"]


def large(path):
    kind = "CSV" if path.suffix == ".csv" else "Parquet"
    yield both(f"{kind}, only `--target` and `--time`", path, BARE)
    yield both(f"{kind}, every role, 1,024 slices", path, EVERYTHING)


def shapes(folder):
    rng = np.random.default_rng(0)
    inputs = {f"measure_{n}": rng.normal(size=50_000) for n in range(500)}
    inputs |= {f"code_{n}": rng.integers(8, size=50_000) for n in range(500)}
    yield both("50,000 rows of 1,000 inputs", block(0, 50_000).with_columns(**inputs), BARE)
    shops = block(0, 1_000_000).with_columns(shop=rng.integers(10_000, size=1_000_000))
    yield both("1 million rows, `--by` 10,000 values", shops, BARE | {"by": "shop"})
    block(0, 5_000).write_csv(small := folder / "small.csv")
    words = [small, "--target=fraud", "--time=ts", "--quiet"]
    audit, monitor = (
        min(run_process([sys.executable, "-m", "baserate", *command])[0] for _ in range(3))
        for command in (["audit", *words], ["monitor", *words, f"--since={SINCE}"])
    )
    name = "The whole command on 5,000 rows"
    yield [name, duration(audit), duration(monitor), f"{monitor / audit:.2f}"]


def challenge(parquet, csv):
    """The set has 1,000 cases in use. A repeat of a run costs no look."""
    (path := parquet.with_name("set.db")).unlink(missing_ok=True)
    cases, reviewed = br.ChallengeSet(path), pl.scan_parquet(parquet).filter("reviewed")
    cases.add(reviewed.head(10_000).collect(), **VERIFIED, id="id", entity="customer")
    runs = {
        "The cases alone": (cases.cases(), {}),
        "Scores of all rows, Parquet": (parquet, {}),
        "Scores of all rows, CSV": (csv, {}),
        "The cases alone, `--trained-on` all rows": (cases.cases(), {"trained_on": parquet}),
    }
    for name, (scores, given) in runs.items():
        given |= {"score": "rule_score", "cutoff": 0.1}
        yield [name, duration(seconds(lambda s=scores, g=given: cases.run(s, **g), 3, 4))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["parquet", "csv", "shapes", "challenge"])
    parser.add_argument("--rows", type=int, default=5_000_000)
    given = parser.parse_args()
    parquet = given.folder / f"cards_{given.rows}.parquet"
    csv = parquet.with_suffix(".csv")
    if not parquet.exists():
        write_cards(parquet, given.rows)
    if not csv.exists():
        pl.scan_parquet(parquet).sink_csv(csv)
    both("", block(0, 2_000), BARE)  # Imports are start-up, not work.
    parts = {"parquet": large(parquet), "csv": large(csv), "shapes": shapes(given.folder)}
    rows = (row for name, part in parts.items() if name in given.parts for row in part)
    print_table(["Table and options", "Audit", "Monitor", "Ratio"], rows)
    if "challenge" in given.parts:
        print_table(["`challenge run` on", "Time"], challenge(parquet, csv))


if __name__ == "__main__":
    main()
