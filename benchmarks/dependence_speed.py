"""The CPU time that the search for dependence adds to `fit`.

python -m benchmarks.dependence_speed FOLDER --rows 5000 5000000
"""

import argparse
import time
import warnings
from pathlib import Path
from unittest import mock

import baserate as br
from baserate.datasets import card_transactions
from baserate.features.dependence import find_dependence
from benchmarks.harness import duration, print_table
from benchmarks.scale_data import write_payments

MOST_CARD_ROWS = 200_000


def measure(name: str, table: object) -> list[str]:
    spent = []

    def timed(*arguments, **options):
        began = time.process_time()
        found = find_dependence(*arguments, **options)
        spent.append(time.process_time() - began)
        return found

    began = time.process_time()
    with mock.patch("baserate.workflow.training.columns.find_dependence", timed):
        model = br.fit(table, "fraud")
    rest = time.process_time() - began - sum(spent)
    found = ", ".join(finding.kind for finding in model.record.prepared.dependence.findings)
    return [
        name,
        found or "nothing",
        duration(sum(spent)),
        duration(rest),
        f"{sum(spent) / rest:.0%}",
    ]


def tables(folder: Path, sizes: list[int]):
    for rows in sizes:
        yield f"{rows:,} independent payments", write_payments(folder / f"{rows}.parquet", rows)
        if rows <= MOST_CARD_ROWS:
            cards = card_transactions(rows, rate=0.03, fully_labelled=True).table
            yield f"{rows:,} card transactions, with bursts", cards


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the tables are written")
    parser.add_argument("--rows", type=int, nargs="+", default=[5_000, 5_000_000])
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", br.BaserateWarning)
    br.fit(card_transactions(1_000, rate=0.05).table, "fraud")  # loads the compiled kernels
    print_table(
        ["Table", "Found", "Search", "The rest of `fit`", "Added"],
        (measure(*one) for one in tables(options.folder, options.rows)),
    )


if __name__ == "__main__":
    main()
