"""Monitoring a Parquet file with 1,000 slices, beside an audit of it with the same options.

python -m benchmarks.monitoring_speed FOLDER [--rows N]. The file is kept in FOLDER.
"""

import argparse
from pathlib import Path

import baserate as br
from benchmarks.audit_speed import BY, SETTINGS, block, write_cards
from benchmarks.harness import duration, print_table, seconds

EVERYTHING = [*SETTINGS.values()][-1] | {"by": BY}
OPTIONS = {"Only --target and --time": {"time": "ts"}, "Every role, 1,024 slices": EVERYTHING}


def both(source, given):
    audit = seconds(lambda: br.audit(source, target="fraud", **given).report.to_json(), 3, 4)
    monitor = seconds(
        lambda: br.monitor(source, target="fraud", since="2024-07-01", **given).report.to_json(),
        3,
        4,
    )
    return [duration(audit), duration(monitor), f"{monitor / audit:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=5_000_000)
    given = parser.parse_args()
    path = given.folder / f"cards_{given.rows}.parquet"
    if not path.exists():
        write_cards(path, given.rows)
    both(block(0, 2_000), {"time": "ts"})  # Imports are start-up, not work.
    rows = ([name, *both(path, options)] for name, options in OPTIONS.items())
    print_table(["Options", "Audit", "Monitor", "Ratio"], rows)


if __name__ == "__main__":
    main()
