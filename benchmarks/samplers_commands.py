"""Fresh processes: `baserate resample`, and a first call from Python, beside imbalanced-learn.

    python -m benchmarks.samplers_commands FOLDER [--rows 10000 5000000] [--methods smote tomek]

FOLDER receives the simulated files: 1.1 GB for 5 million rows, and as much for the outputs.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.harness import duration, print_table, run_process
from benchmarks.scale_data import write_payments

FIRST_CALL = """
import numpy as np
from {module} import {kind}
X = np.random.default_rng(0).normal(size=(1000, 10))
{kind}().fit_resample(X, np.arange(1000) < 50)
"""
# The peer's SMOTE takes numbers alone, so the other columns are not in its output.
SCRIPT = """
import sys
import pandas as pd
from imblearn import over_sampling, under_sampling
source, method, output = sys.argv[1:]
rows = pd.read_csv(source) if source.endswith("csv") else pd.read_parquet(source)
y = rows.pop("fraud")
if method == "smote":
    sampler, rows = over_sampling.SMOTE(sampling_strategy=0.1), rows.select_dtypes("number")
else:
    sampler = under_sampling.RandomUnderSampler(sampling_strategy=0.1)
rows, rows["fraud"] = sampler.fit_resample(rows, y)
rows.to_csv(output, index=False) if output.endswith("csv") else rows.to_parquet(output)
"""
SCRIPTED = ("random-under", "smote")
ROLES = ("--target", "fraud", "--time", "ts", "--entity", "customer", "--id", "id")


def cost(*command, repeats=3):
    """The best wall time, and the peak memory. A long command runs once."""
    runs = [run_process(command)]
    runs += [run_process(command) for _ in range(repeats - 1 if runs[0][0] < 5 else 0)]
    return min(runs)


def shown(seconds, peak):
    return f"{duration(seconds)}, {peak:.2f} GiB"


def first_calls():
    for kind, home in (("RandomUnderSampler", "under_sampling"), ("SMOTE", "over_sampling")):
        peer, ours = (
            (sys.executable, "-c", FIRST_CALL.format(module=module, kind=kind))
            for module in (f"imblearn.{home}", "baserate.sampling")
        )
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (cost("env", f"NUMBA_CACHE_DIR={cache}", *ours, repeats=n) for n in (1, 3))
        yield kind, *(duration(seconds) for seconds, _ in (cost(*peer), warm, cold))


def commands(folder, sizes, methods):
    for rows in sizes:
        parquet = write_payments(folder / f"payments_{rows}.parquet", rows)
        if not (csv := parquet.with_suffix(".csv")).exists():
            pl.scan_parquet(parquet).sink_csv(csv)
        for file, method in ((file, method) for file in (parquet, csv) for method in methods):
            output = file.with_stem("resampled")
            ratio = ("--ratio", "0.1") if method in SCRIPTED else ()
            options = (*ROLES, "--method", method, *ratio, "-o", output, "--quiet")
            ours = cost(sys.executable, "-m", "baserate", "resample", file, *options)
            peer = cost(sys.executable, "-c", SCRIPT, file, method, output) if ratio else None
            beside = (shown(*peer), f"{peer[0] / ours[0]:.1f}×") if peer else ("–", "–")
            yield f"{rows:,}", file.suffix, method, shown(*ours), *beside


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="*", default=[10_000, 500_000, 5_000_000])
    parser.add_argument("--methods", nargs="+", default=SCRIPTED)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    lines = commands(given.folder, given.rows, given.methods)
    print_table(["Rows", "File", "Method", "`baserate resample`", "Script", "Ratio"], lines)
    print_table(["First call", "imbalanced-learn", "baserate", "Empty cache"], first_calls())


if __name__ == "__main__":
    main()
