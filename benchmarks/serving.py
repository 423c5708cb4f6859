"""Time one decision, in a process and over HTTP, beside LightGBM.

python -m benchmarks.serving prepare FOLDER    fit the models once
python -m benchmarks.serving latency FOLDER
python -m benchmarks.serving http FOLDER       needs wrk; loads only its own servers, on loopback
python -m benchmarks.serving memory FOLDER     Linux
python -m benchmarks.serving pacing
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import polars as pl

import baserate as br
from benchmarks.harness import print_table

TRAINED, CALLS, TURN = 50_000, 100_000, 1_000
SECONDS, CONNECTIONS, ROUNDS = 5, 16, 2
CATEGORIES = ["category", "channel", "country"]
NUMBERS = ["amount", "distance_km", "device_age_days", "attempts", "x0", "x1", "x2", "x3", "x4"]
ROLES = {"target": "fraud", "id": "id", "time": "ts", "entity": "customer"}
COSTS = {"miss_cost": "amount", "review_cost": 5}


def payments() -> pl.DataFrame:
    """Simulate payments with a dozen columns to learn from, five of which are weak signals."""
    table = br.datasets.card_transactions(
        TRAINED + CALLS, rate=0.01, habits=True, fully_labelled=True
    ).table
    weak = np.random.default_rng(0).normal(0.3 * table["fraud"].to_numpy(), size=(5, len(table)))
    table = table.with_columns(**{f"x{i}": cells for i, cells in enumerate(weak)})
    return table.select(*ROLES.values(), "terminal", *CATEGORIES, *NUMBERS)


def as_matrix(rows: pl.DataFrame) -> np.ndarray:
    return rows.select(pl.col(CATEGORIES).rank("dense") - 1, *NUMBERS).to_numpy(order="c")


def prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    table = payments()
    past = table[:TRAINED]
    table[TRAINED:].write_parquet(folder / "new.parquet")
    dozen = past.select(*CATEGORIES, *NUMBERS, "fraud")
    br.fit(dozen, "fraud", **COSTS).save(folder / "plain.baserate")
    model = br.fit(past, **ROLES, **COSTS, history=["customer", "terminal"], label_delay="7d")
    model.save(folder / "history.baserate")
    (folder / "filled.db").unlink(missing_ok=True)
    model.scorer(state=folder / "filled.db", past=past).close()
    data = lightgbm.Dataset(as_matrix(past), past["fraud"].to_numpy())
    lightgbm.train({"objective": "binary", "verbose": -1}, data).save_model(folder / "booster.txt")


def new_rows(folder: Path) -> list[dict[str, Any]]:
    """Give the later rows as they would come from JSON, with the time as text."""
    rows = pl.read_parquet(folder / "new.parquet")
    return rows.with_columns(pl.col("ts").dt.to_string("iso:strict")).to_dicts()


def fresh_state(folder: Path) -> Path:
    for old in folder.glob("state.db*"):
        old.unlink()
    return Path(shutil.copy(folder / "filled.db", folder / "state.db"))


def latency(folder: Path) -> None:
    """Time every call. The contenders take turns, so that a slow minute slows them alike."""
    rows, booster = new_rows(folder), lightgbm.Booster(model_file=folder / "booster.txt")
    ready = list(as_matrix(pl.read_parquet(folder / "new.parquet"))[:, None])
    plain = br.load(folder / "plain.baserate").scorer()
    stateful = br.load(folder / "history.baserate").scorer(state=fresh_state(folder))
    flagged = [row for row in rows if plain.decide(row).flag]
    cases: dict[str, tuple[Callable[[Any], object], Sequence[Any]]] = {
        "`Booster.predict`, one thread": (lambda row: booster.predict(row, num_threads=1), ready),
        "`Booster.predict`, as it comes": (booster.predict, ready),
        "`scorer.decide`": (plain.decide, rows),
        "With history and a state": (stateful.decide, rows),
        "A flagged row with its reasons": (lambda row: plain.decide(row).reasons, flagged),
    }
    times: dict[str, list[float]] = {name: [] for name in cases}
    for start in range(0, CALLS, TURN):
        for name, (work, inputs) in cases.items():
            for one in inputs[start : start + TURN]:
                began = time.perf_counter()
                work(one)
                times[name].append(time.perf_counter() - began)
        for row in rows[start : start + TURN]:
            if row["fraud"]:
                stateful.add_label(row["id"])

    def figures(own: list[float]) -> list[str]:
        median, tail, slowest = np.quantile(own, [0.5, 0.99, 1]) * 1e6
        return [f"{len(own):,}", f"{median:.1f} µs", f"{tail:.1f} µs", f"{slowest / 1e3:.1f} ms"]

    headers = ["", "Calls", "Median", "99th percentile", "Slowest"]
    print_table(headers, ([name, *figures(own)] for name, own in times.items()))


def memory(folder: Path) -> None:
    """Decide a million rows: the new ones ten times over, each time later and with new ids."""
    table = pl.read_parquet(folder / "new.parquet")
    span = table["ts"].max() - table["ts"].min() + timedelta(seconds=1)
    rows = table.to_dicts()

    def resident() -> str:
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return f"{pages * os.sysconf('SC_PAGE_SIZE') / 2**20:.1f} MiB"

    def course(name: str, scorer: br.Scorer) -> list[str]:
        sizes = []
        for lap in range(10):
            for row in rows:
                moved = {"id": row["id"] + lap * 10**6, "ts": row["ts"] + lap * span}
                scorer.decide(row | moved)
            sizes.append(resident())
        return [name, sizes[0], sizes[4], sizes[-1]]

    state = fresh_state(folder)
    scorers = {
        "`scorer.decide`": br.load(folder / "plain.baserate").scorer(),
        "With history and a state": br.load(folder / "history.baserate").scorer(state=state),
    }
    headers = ["After", "100,000 calls", "500,000", "1,000,000"]
    print_table(headers, (course(*pair) for pair in scorers.items()))
    print(f"The state has {state.stat().st_size / 2**20:.0f} MiB.")


def peer(folder: Path, port: int) -> None:
    """Serve the booster as tutorials do: a Pydantic row, a pandas frame, and `predict`."""
    import pandas as pd
    import pydantic
    import uvicorn
    from fastapi import FastAPI

    booster, app = lightgbm.Booster(model_file=folder / "booster.txt"), FastAPI()
    table = pl.read_parquet(folder / "new.parquet")
    codes = {name: {v: i for i, v in enumerate(table[name].unique().sort())} for name in CATEGORIES}
    fields = dict.fromkeys(CATEGORIES, (str | None, ...)) | dict.fromkeys(
        NUMBERS, (float | None, ...)
    )
    Row = pydantic.create_model("Row", **fields)

    @app.post("/score")
    async def score(row: Row) -> dict[str, float | bool]:
        values = row.model_dump()
        frame = pd.DataFrame(
            [values | {name: codes[name].get(values[name]) for name in codes}], dtype=float
        )
        chance = float(booster.predict(frame, num_threads=1)[0])
        return {"probability": chance, "flag": chance * values["amount"] > 5}

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning", access_log=False)


@contextmanager
def running(*arguments: object) -> Iterator[str]:
    """Start a server, whose last argument is a free port of loopback, and give its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments), str(port)]) as server:
        try:
            for _ in range(600):
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/score"
        finally:
            server.terminate()


_SCRIPT = """
local bodies, at = {}, 0
for line in io.lines("%s") do bodies[#bodies + 1] = line end
request = function()
  at = at %% #bodies + 1
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, bodies[at])
end
"""


def http(folder: Path) -> None:
    """Send single rows from one wrk thread to one worker, for a few seconds at a time."""
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, new_rows(folder))))
    (script := folder / "rows.lua").write_text(_SCRIPT % (folder / "rows.jsonl").absolute())
    ours, log = ["baserate", "serve", "--quiet"], folder / "log.csv"
    kept = ["--state", folder / "state.db", "--log", log]
    servers = {
        "FastAPI, pandas and LightGBM": ["benchmarks.serving", "peer", folder],
        "`baserate serve --reasons 0`": [
            *ours,
            folder / "plain.baserate",
            "--reasons",
            0,
            "--port",
        ],
        "`baserate serve`": [*ours, folder / "plain.baserate", "--port"],
        "With history, a state and a log": [*ours, folder / "history.baserate", *kept, "--port"],
    }
    rates: dict[str, list[float]] = {name: [] for name in servers}
    for _ in range(ROUNDS):
        for name, arguments in servers.items():
            fresh_state(folder)
            log.unlink(missing_ok=True)
            with running(*arguments) as url:
                load = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "-s", script, url]
                said = subprocess.run(load, capture_output=True, text=True, check=True).stdout
            if "Non-2xx" in said or "Socket errors" in said:
                raise RuntimeError(f"{name} failed some requests:\n{said}")
            rates[name].append(float(re.findall(r"Requests/sec:\s*(\S+)", said)[0]))
    base = np.mean(next(iter(rates.values())))
    lines = ([name, f"{np.mean(r):,.0f}", f"{np.mean(r) / base:.1f}"] for name, r in rates.items())
    print_table(["", "Requests a second", "Times the first"], lines)


def pacing() -> None:
    """Compare, on later rows, ranking whole days with a scorer that keeps a state."""
    import tempfile

    table = payments().drop("terminal")
    past, new = table[:TRAINED], table[TRAINED : 2 * TRAINED]
    events = new["fraud"].to_numpy()

    def line(capacity: str) -> list[str]:
        model = br.fit(past, **ROLES, capacity=capacity, learner="boosting")
        ranked = model.apply(new, reasons=0)["flag"].to_numpy()
        with tempfile.TemporaryDirectory() as folder, model.scorer(state=f"{folder}/s") as scorer:
            paced = np.array([one.flag for one in scorer.decide_all(new.to_dicts())])
        free = sum(one.flag for one in model.scorer().decide_all(new.to_dicts()))
        promised = model.report.to_dict()["pacing"]["recall"]
        found = [flags[events == 1].mean() for flags in (ranked, paced)]
        recalls = (f"{whole:.1%} and {singly:.1%}" for whole, singly in (promised, found))
        return [capacity, *recalls, f"{ranked.sum():,}", f"{paced.sum():,}", f"{free:,}"]

    headers = ["Capacity", "Recall in the report, ranked and paced", "On later rows"]
    headers += ["Flags ranked", "Paced, with a state", "Without"]
    print_table(headers, map(line, ("3/day", "10/day", "5 entities/day", "2%/day")))


if __name__ == "__main__":
    job, *given = sys.argv[1:]
    jobs: dict[str, Callable[..., None]] = {
        work.__name__: work for work in (prepare, latency, memory, http, peer, pacing)
    }
    jobs[job](*map(Path, given[:1]), *map(int, given[1:]))
