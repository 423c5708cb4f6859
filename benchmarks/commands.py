"""Whole commands, each in a fresh process, beside the scripts that they replace.

python -m benchmarks.commands
"""

import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import baserate as br
from baserate.datasets import card_transactions
from benchmarks import commands_peer
from benchmarks.harness import duration, print_table, run_process, seconds

OURS = [sys.executable, "-m", "baserate"]
PEER = [sys.executable, commands_peer.__file__]


def simulate(rows: int, folder: Path) -> Path:
    table = card_transactions(rows, seed=rows, fully_labelled=True).table
    table.select(*commands_peer.FEATURES, "rule_score", "fraud").write_csv(folder / f"{rows}.csv")
    return folder / f"{rows}.csv"


def line(
    task: str, ours: Callable[[], object], peer: Callable[[], object], repeats: int = 2
) -> list[str]:
    times = seconds(ours, repeats, 3), seconds(peer, repeats, 3)
    return [task, *map(duration, times), f"{times[1] / times[0]:.1f}×"]


def processes(task: str, ours: list[object], peer: list[object]) -> list[str]:
    return line(
        task, partial(run_process, [*OURS, *ours, "--quiet"]), partial(run_process, [*PEER, *peer])
    )


def measure(folder: Path) -> Iterator[list[str]]:
    files = {rows: simulate(rows, folder) for rows in (1_000, 5_000, 100_000, 1_000_000)}
    model, pickled, queue = folder / "model.baserate", folder / "peer.pickle", folder / "queue.csv"
    br.fit(files[5_000], "fraud").apply(files[100_000])  # Fills the cache of compiled kernels.
    for rows in (5_000, 100_000):
        ours = ["fit", files[rows], "--target", "fraud", "--ignore", "rule_score", "-o", folder]
        yield processes(f"`fit`, {rows:,} rows", ours, ["fit", files[rows], pickled])
    for rows in (1_000, 1_000_000):
        ours = ["score", model, files[rows], "-o", queue]
        yield processes(f"`score`, {rows:,} rows", ours, ["score", pickled, files[rows], queue])
    for rows in (5_000, 1_000_000):
        ours = ["evaluate", files[rows], "--target", "fraud", "--score", "rule_score", "-o", folder]
        yield processes(
            f"`evaluate`, {rows:,} rows", ours, ["evaluate", files[rows], folder / "p.svg"]
        )
    loaded, tuned = br.load(model), pickle.loads(pickled.read_bytes())
    row = card_transactions(1_000).table.select(commands_peer.FEATURES).head(1)
    peer = partial(commands_peer.with_scores, tuned, row.to_pandas())
    for name, frame in (("Polars", row), ("pandas", row.to_pandas())):
        yield line(f"`Model.apply`, one {name} row", partial(loaded.apply, frame), peer, 100)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table(["Task", "baserate", "The usual script", "Faster by"], measure(folder))
        alone = [
            (words[0], run_process([*OURS, *words])[0])
            for words in (["--help"], ["demo", "--quiet", "-o", folder / "demo"])
        ]
        print_table(
            ["Command", "Time"], [[f"`baserate {word}`", duration(time)] for word, time in alone]
        )


if __name__ == "__main__":
    main()
