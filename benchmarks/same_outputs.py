"""Check that two versions of baserate write the same models, reports and queues.

    PYTHONPATH=../earlier/src python -m benchmarks.same_outputs record before
    python -m benchmarks.same_outputs record after
    python -m benchmarks.same_outputs compare before after

Use it around a change that should alter nothing. It calls documented names only.
"""

import argparse
import json
import warnings
import zipfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

import baserate as br
from baserate.datasets import card_transactions

COSTS = {"miss_cost": "amount", "review_cost": 5}
STREAM = {"time": "ts", "entity": "customer"}


def mixed(rows, seed, rate=-3.5, width=4):
    """Numbers with blanks, categories, a date, money as text and a weight."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, width))
    shop = rng.integers(0, 40, rows)
    y = rng.random(rows) < 1 / (1 + np.exp(-(rate + x[:, 0] + x[:, 1] * x[:, 2] + (shop < 5))))
    x[rng.random(rows) < 0.1, 1] = np.nan
    return pl.DataFrame(x).with_columns(
        shop=pl.Series([f"shop {level}" for level in shop]),
        price=pl.Series([f"{price:,.2f}" for price in rng.lognormal(6, 1, rows)]),
        opened=pl.Series(np.datetime64("2024-01-01") + rng.integers(0, 400, rows)),
        cases=pl.Series(rng.integers(1, 4, rows)),
        fraud=pl.Series(np.where(y, "yes", "no")),
    )


def cards(rows, seed, **settings):
    return card_transactions(rows, seed=seed, rate=0.02, **settings).table


def tables():
    """Each table's name, its format, how to make it from a seed, and the options of `fit`."""
    late = STREAM | {"known_at": "known_at", "maturity": "30d", "id": "id"}
    yield "stream", "csv", lambda s: cards(6_000, s), STREAM | COSTS | {"capacity": "5/day"}
    yield "late", "parquet", lambda s: cards(9_000, s), late | {"by": "country"}
    yield "entity", "csv", lambda s: cards(4_000, s), COSTS | {"entity": "customer"}
    yield "unnamed", "csv", lambda s: cards(4_000, s), {}
    yield "mixed", "csv", lambda s: mixed(3_000, s), {}
    yield "sheet", "xlsx", lambda s: mixed(800, s), {"learner": "logistic", "min_recall": 0.8}
    yield "few", "csv", lambda s: mixed(300, s, rate=-4), {}
    yield "wide", "parquet", lambda s: mixed(1_000, s, width=80), {"prevalence": 0.005}
    yield "weighted", "csv", lambda s: mixed(2_000, s), {"weight": "cases", "capacity": "2%"}
    yield "smote", "csv", lambda s: mixed(2_000, s), {"learner": "boosting", "remedy": "smote"}
    yield "hidden", "csv", lambda s: mixed(2_000, s), {"label_frequency": 0.6}
    yield "large", "parquet", lambda s: mixed(1_050_000, s, rate=-8), {"learner": "logistic"}


def record(folder, only):
    warnings.simplefilter("ignore")
    for name, extension, make, options in tables():
        if only and name not in only:
            continue
        (folder / name).mkdir(parents=True, exist_ok=True)
        with chdir(folder / name):
            train, new = f"train.{extension}", f"new.{extension}"
            br.tables.write_table(make(0), train)
            br.tables.write_table(make(1).head(3_000), new)
            model = br.fit(train, target="fraud", **options)
            model.save("model.baserate")
            model.report.save("fit.json")
            br.load("model.baserate").scoring(new).write("queue.csv")
            br.evaluate("queue.csv", target="fraud", score="probability").report.save("eval.json")


def contents(path):
    if path.suffix == ".baserate":
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        return members | json.loads(members.pop("model.json"))
    if path.suffix == ".json":
        return json.loads(path.read_text()) | {"run": None}
    return path.read_bytes()


def differences(before, after, place):
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            yield from differences(before.get(key), after.get(key), f"{place}/{key}")
    elif before != after:
        yield f"{place}: {before!r:.80} became {after!r:.80}"


def compare(before, after):
    names = ("model.baserate", "fit.json", "queue.csv", "eval.json")
    paths = [table.relative_to(after) / name for table in after.iterdir() for name in names]
    found = [
        line
        for path in sorted(paths)
        for line in differences(contents(before / path), contents(after / path), path)
    ]
    print(*found, f"{len(paths)} outputs, {len(found)} differences", sep="\n")
    return bool(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", help="the names of the tables to record")
    arguments = parser.parse_args()
    if arguments.action == "record":
        record(arguments.folders[0], arguments.only)
    else:
        raise SystemExit(compare(*arguments.folders))
