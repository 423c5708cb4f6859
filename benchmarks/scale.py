"""Time and peak memory of each command on large files, and `fit` beside a pandas script.

    python -m benchmarks.scale FOLDER [--rows 5000000 50000000] [--commands fit score peer]
                                      [--format csv] [--engine spark]

FOLDER receives the simulated files: about 3 GB for 50 million rows, and 4 GB for their scores.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import polars as pl

import baserate
from benchmarks.harness import duration, print_table, run_process
from benchmarks.scale_data import FALSE_ALARM, MISS, write_payments

HELD_OUT_ROWS = 5_000_000
COMMANDS = ("fit", "score", "evaluate", "audit", "monitor", "resample")
_ROLES = ("--target", "fraud", "--time", "ts", "--entity", "customer", "--id", "id")
_COSTS = ("--miss-cost", MISS, "--false-alarm-cost", FALSE_ALARM)


def command(name: str, folder: Path, rows: int, ending: str = "parquet") -> list[object]:
    file = write_payments(folder / f"payments_{rows}.{ending}", rows)
    model, by = folder / f"fit_{rows}" / "model.baserate", ("--by", "country")
    report, table = ("-o", folder / f"{name}_{rows}"), ("-o", folder / f"{name}_{rows}.{ending}")
    arguments = {
        "fit": [file, *_ROLES, *_COSTS, *report],
        "score": [model, file, *table],
        "evaluate": [file, *_ROLES, *_COSTS, *by, "--score", "rule_score", *report],
        "audit": [file, *_ROLES, *by, "--amount", "amount", *report],
        "monitor": [file, *_ROLES, *by, "--since", "2024-10-01", *report],
        "resample": [file, *_ROLES, "--method", "random-under", "--ratio", "0.1", *table],
    }
    return [sys.executable, "-m", "baserate", name, *arguments[name], "--quiet"]


def measure(name: str, folder: Path, sizes: list[int], ending: str, engine: str) -> list[str]:
    runs = [
        run_process([*command(name, folder, rows, ending), "--engine", engine]) for rows in sizes
    ]
    cells = [text for taken, peak in runs for text in (duration(taken), f"{peak:.2f} GiB")]
    return [name, *cells, f"{runs[-1][0] / runs[0][0]:.1f}"]


def against_peer(folder: Path, rows: int) -> None:
    """Both models then decide on rows that neither has seen, outside the timed runs."""
    from benchmarks.scale_peer import load_flags  # Late, or its memory would count in each run.

    file, saved = folder / f"payments_{rows}.parquet", folder / f"peer_{rows}.pickle"
    runs = [run_process(command("fit", folder, rows))]
    runs.append(run_process([sys.executable, "-m", "benchmarks.scale_peer", file, saved]))
    print(runs, file=sys.stderr, flush=True)
    fresh = write_payments(folder / "held_out.parquet", HELD_OUT_ROWS, seed=1)
    ours = baserate.load(folder / f"fit_{rows}" / "model.baserate").scoring(fresh).results["flag"]
    y = pl.read_parquet(fresh, columns=["fraud"])["fraud"].to_numpy() == 1
    costs = [
        MISS * np.sum(y & ~flags) + FALSE_ALARM * np.sum(flags & ~y)
        for flags in (ours.to_numpy() == 1, load_flags(saved, fresh))
    ]
    names = "baserate fit", "pandas, LightGBM and TunedThresholdClassifierCV"
    lines = [
        [name, duration(taken), f"{peak:.2f} GiB", f"{cost:,}"]
        for name, (taken, peak), cost in zip(names, runs, costs, strict=True)
    ]
    lines.append(["Flagging nothing", "", "", f"{MISS * y.sum():,}"])
    print_table([f"{rows:,} rows", "Time", "Peak memory", "Held-out cost"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[5_000_000, 50_000_000])
    everything = [*COMMANDS, "peer"]
    parser.add_argument("--commands", nargs="+", choices=everything, default=everything)
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--engine", choices=["polars", "spark"], default="polars")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    if names := [name for name in COMMANDS if name in given.commands]:
        headers = [text for rows in given.rows for text in (f"{rows:,} rows", "Peak memory")]
        lines = (
            measure(name, given.folder, given.rows, given.format, given.engine) for name in names
        )
        print_table(["Command", *headers, "Ratio of times"], lines)
    if "peer" in given.commands:
        against_peer(given.folder, given.rows[0])


if __name__ == "__main__":
    main()
