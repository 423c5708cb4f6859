"""Whole commands, each in a fresh process, beside the scripts that they replace.

python -m benchmarks.commands [TABLE ...]
"""

import compileall
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import baserate as br
from baserate.datasets import card_transactions
from benchmarks import commands_peer
from benchmarks.harness import duration, print_table, run_process, seconds

OURS = [sys.executable, "-m", "baserate"]
PEER = [sys.executable, commands_peer.__file__]
COLUMNS = ["amount", "attempts", "category", "channel", "country", "device_age_days"]
COLUMNS += ["distance_km", "rule_score", "fraud"]


def cards(rows: int, **settings: float) -> pl.DataFrame:
    return card_transactions(rows, seed=rows, fully_labelled=True, **settings).table[COLUMNS]


def ten_positives() -> pl.DataFrame:
    return cards(5_000, rate=0.01).filter(
        (pl.col("fraud").cum_sum() <= 10) | (pl.col("fraud") == 0)
    )


def many_levels() -> pl.DataFrame:
    merchants = np.random.default_rng(0).integers(0, 10_000, 100_000)
    return cards(100_000).with_columns(merchant="m" + pl.Series(merchants).cast(pl.String))


def wide() -> pl.DataFrame:
    noise = np.random.default_rng(0).normal(size=(5_000, 300)).round(3)
    return cards(5_000, rate=0.02).hstack(pl.DataFrame(noise, [f"x{n}" for n in range(300)]))


TABLES = {
    "small": ("5,000 rows", partial(cards, 5_000)),
    "few": ("5,000 rows, 10 positives", ten_positives),
    "wide": ("5,000 rows, 300 more columns", wide),
    "medium": ("100,000 rows", partial(cards, 100_000)),
    "levels": ("100,000 rows, 10,000 levels", many_levels),
    "large": ("1,000,000 rows, 100,000 positives", partial(cards, 1_000_000, rate=0.1)),
}


def race(ours: Callable[[], object], peer: Callable[[], object], repeats: int = 3) -> str:
    times = seconds(ours, repeats, 4), seconds(peer, repeats, 4)
    return f"{duration(times[0])} / {duration(times[1])}: {times[1] / times[0]:.1f}×"


def processes(ours: list[object], peer: list[object]) -> str:
    return race(
        partial(run_process, [*OURS, *ours, "--quiet"]), partial(run_process, [*PEER, *peer])
    )


def measure(table: pl.DataFrame, folder: Path) -> Iterator[str]:
    file, queue, target = folder / "table.csv", folder / "queue.csv", ("--target", "fraud")
    model, pickled = folder / "model.baserate", folder / "peer.pickle"
    table.write_csv(file)
    yield processes(
        ["fit", file, *target, "--ignore", "rule_score", "-o", folder], ["fit", file, pickled]
    )
    yield processes(["score", model, file, "-o", queue], ["score", pickled, file, queue])
    yield processes(
        ["evaluate", file, *target, "--score", "rule_score", "-o", folder],
        ["evaluate", file, folder / "page.svg"],
    )
    loaded, tuned = br.load(model), pickle.loads(pickled.read_bytes())
    row = table.head(1).to_pandas()
    yield race(partial(loaded.apply, row), partial(commands_peer.with_scores, tuned, row), 100)
    yield race(
        partial(loaded.probabilities, row),
        lambda: tuned.predict_proba(commands_peer.features(row)),
        100,
    )


def main() -> None:
    compileall.compile_dir(Path(br.__file__).parent, quiet=1)  # As an install does.
    br.fit(cards(5_000), "fraud").apply(cards(100_000))  # Fills the cache of compiled kernels.
    with tempfile.TemporaryDirectory() as name:
        folder, tables = Path(name), map(TABLES.__getitem__, sys.argv[1:] or TABLES)
        print_table(
            ["Table", "`fit`", "`score`", "`evaluate`", "One row, `apply`", "`probabilities`"],
            ([title, *measure(make(), folder)] for title, make in tables),
        )
        alone = [
            (words[0], run_process([*OURS, *words])[0])
            for words in (["--help"], ["demo", "--quiet", "-o", folder / "demo"])
        ]
        print_table(
            ["Command", "Time"], [[f"`baserate {word}`", duration(time)] for word, time in alone]
        )


if __name__ == "__main__":
    main()
