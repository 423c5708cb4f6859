"""History on event streams: quality on later rows, the speed of the features, and scale.

python -m benchmarks.history quality STREAMS     the published protocols; STREAMS holds the files
python -m benchmarks.history confirm STREAMS     other weeks and a simulator, not used in tuning
python -m benchmarks.history speed STREAMS       the features against Polars' rolling windows
python -m benchmarks.history scale FOLDER [MILLIONS ...]     writes its tables to FOLDER
"""

import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import baserate as br
from baserate.metrics import average_precision
from baserate.tables import collect, open_table, role
from benchmarks.harness import print_table, run_process

HISTORY = {"history": "auto", "label_delay": "7d"}
"""The one configuration. Engines count cycles, and their labels are never known in service."""
HANDBOOK = {
    "target": "TX_FRAUD",
    "time": "TX_DATETIME",
    "entity": "CUSTOMER_ID",
    "id": "TRANSACTION_ID",
}
WEEK = timedelta(7)


@dataclass(frozen=True)
class Case:
    """`before` is all that precedes `later`, of which the `tested` rows count."""

    name: str
    roles: dict[str, str]
    past: pl.DataFrame | None
    training: pl.DataFrame
    before: pl.DataFrame
    later: pl.DataFrame
    tested: pl.Series | None = None


def read(path: Path) -> pl.DataFrame:
    table = open_table(path)
    return collect(table.rows.select(table.columns))


def handbook(rows: pl.DataFrame, start: datetime) -> Case:
    """Train on a week, wait a week, and test on the next, without cards known to be defrauded."""
    moment = pl.col("TX_DATETIME")
    later = rows.filter(moment.is_between(start + 2 * WEEK, start + 3 * WEEK, "left"))
    frauds = rows.filter(moment >= start, TX_FRAUD=1).group_by("CUSTOMER_ID")
    first = later.join(frauds.agg(first=moment.min()), "CUSTOMER_ID", "left", maintain_order="left")
    is_known = pl.col("first").dt.date() <= moment.dt.date() - timedelta(8)
    return Case(
        f"handbook, from {start:%m-%d}",
        HANDBOOK,
        rows.filter(moment < start),
        rows.filter(moment.is_between(start, start + WEEK, "left")),
        rows.filter(moment < start + 2 * WEEK),
        later,
        ~first.select(is_known.fill_null(False)).to_series(),
    )


def split(name: str, rows: pl.DataFrame, is_early: pl.Expr, **roles: str) -> Case:
    early = rows.filter(is_early)
    return Case(name, roles, None, early, early, rows.filter(~is_early))


def published(folder: Path) -> Iterator[Case]:
    yield handbook(read(folder / "handbook.parquet"), datetime(2018, 7, 25))
    yield cloudwalk(folder, datetime(2019, 11, 26))
    yield ecommerce(folder, 0.7)
    yield turbofan(folder, pl.col("unit") <= 70, "1 to 70")


def others(folder: Path) -> Iterator[Case]:
    rows = read(folder / "handbook.parquet")
    for start in (datetime(2018, 6, 20), datetime(2018, 7, 4), datetime(2018, 8, 11)):
        yield handbook(rows, start)
    yield cloudwalk(folder, datetime(2019, 11, 29))
    yield ecommerce(folder, 0.5)
    yield turbofan(folder, pl.col("unit") > 30, "31 to 100")
    cards = br.datasets.card_transactions(150_000, habits=True, fully_labelled=True, seed=5).table
    cards = cards.drop("known_at", "reviewed", "review_probability")
    is_early = pl.col("ts") < pl.col("ts").quantile(0.7)
    yield split("simulator", cards, is_early, target="fraud", time="ts", entity="customer", id="id")


def cloudwalk(folder: Path, cut: datetime) -> Case:
    roles = {"target": "has_cbk", "time": "transaction_date", "entity": "user_id"}
    rows, is_early = read(folder / "cloudwalk.csv.gz"), pl.col("transaction_date") < cut
    return split(f"cloudwalk, until {cut:%m-%d}", rows, is_early, **roles, id="transaction_id")


def ecommerce(folder: Path, share: float) -> Case:
    roles = {"target": "class", "time": "purchase_time", "entity": "device_id", "id": "user_id"}
    is_early = pl.col("purchase_time") < pl.col("purchase_time").quantile(share)
    return split(
        f"ecommerce, first {share:.0%}", read(folder / "ecommerce.csv.gz"), is_early, **roles
    )


def turbofan(folder: Path, is_trained: pl.Expr, engines: str) -> Case:
    roles = {"target": "fail_within_10", "time": "cycle", "entity": "unit"}
    return split(
        f"turbofan, engines {engines}", read(folder / "turbofan.csv.gz"), is_trained, **roles
    )


def card_precision(queue: pl.DataFrame, cards: int = 100) -> float:
    """Average over the days the share of defrauded among the top cards not yet caught."""
    caught, shares = [], []
    day = pl.col("TX_DATETIME").dt.date()
    for _, rows in queue.sort("TX_DATETIME").group_by(day, maintain_order=True):
        left = rows.filter(~pl.col("CUSTOMER_ID").is_in(caught)).group_by("CUSTOMER_ID")
        top = left.agg(pl.max("probability", "TX_FRAUD")).top_k(
            cards, by=["probability", "CUSTOMER_ID"]
        )
        caught += top.filter(TX_FRAUD=1)["CUSTOMER_ID"].to_list()
        shares.append(top["TX_FRAUD"].sum() / cards)
    return float(np.mean(shares))


def measure(case: Case, with_history: bool) -> list[str]:
    options, scoring = {}, {}
    if with_history:
        is_dated = case.training[case.roles["time"]].dtype.is_temporal()
        options = HISTORY | {"past": case.past} | ({} if is_dated else {"label_delay": None})
        scoring = {"past": case.before}
    model = br.fit(case.training, **case.roles, **options)
    queue = model.apply(case.later, **scoring)
    counted = queue if case.tested is None else queue.filter(case.tested)
    target = case.roles["target"]
    figures = [
        model.figures["metrics"]["average_precision"]["value"],
        *(average_precision(rows[target], rows["probability"]) for rows in (queue, counted)),
    ]
    cards = "" if case.tested is None else f"{card_precision(counted):.3f}"
    return [*(f"{figure:.3f}" for figure in figures), cards]


def quality(cases: Iterator[Case], only: list[str]) -> None:
    warnings.simplefilter("ignore", br.BaserateWarning)
    figures = ["Reported AP", "AP on all later rows", "AP by the protocol", "Card precision at 100"]
    rows = (
        [case.name, "with" if used else "without", *measure(case, used)]
        for case in cases
        if not only or any(name in case.name for name in only)
        for used in (False, True)
    )
    print_table(["Stream", "History", *figures], rows)


def rolling_windows(rows: pl.DataFrame, keys: list[str], windows: list[str]) -> pl.DataFrame:
    """Make the same features as our plan in `speed`, with exact windows."""
    amount, fraud, one, moment = map(pl.col, ("TX_AMOUNT", "TX_FRAUD", "one", "TX_DATETIME"))

    def total(column: pl.Expr, window: str) -> pl.Expr:
        return column.rolling_sum_by(moment, window, closed="left")

    def known(column: pl.Expr, window: str) -> pl.Expr:
        return total(column, f"7d{window}") - total(column, "7d")

    means = [amount.rolling_mean_by(moment, window, closed="left") for window in windows[1:]]
    spread = amount.rolling_std_by(moment, windows[-1], closed="left")
    features = [
        *(total(one, window) for window in windows),
        moment.diff(),
        total(amount, windows[1]),
        *means,
        amount / means[-1],
        (amount - means[-1]) / spread,
        (means[0] - means[-1]) / spread,
        *(known(fraud, window) / known(one, window) for window in windows[1:]),
        known(fraud, windows[-1]),
    ]
    named = {f"{key} {n}": feature.over(key) for key in keys for n, feature in enumerate(features)}
    return rows.lazy().with_columns(one=1).select(**named).collect()


def cpu_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(4):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def speed(folder: Path) -> None:
    from baserate.features.history.plan import DAY, HOUR, Key, Plan
    from baserate.features.history.stream import Stream

    rows, keys = read(folder / "handbook.parquet"), ["CUSTOMER_ID", "TERMINAL_ID"]
    plan = Plan(
        keys=tuple(Key(key, ("TX_AMOUNT",)) for key in keys),
        scales=(HOUR, DAY, 7 * DAY, 30 * DAY),
        dated=True,
        delay=7 * DAY,
        wait=7 * DAY,
        label_reach=28 * DAY,
    )
    roles = {
        role.TIME: "TX_DATETIME",
        role.ID: "TRANSACTION_ID",
        role.LABEL: pl.col("TX_FRAUD") == 1,
    }
    ours = rows.with_columns(**roles).with_row_index(role.ROW)
    works = {
        "baserate": lambda: Stream(plan)(ours),
        "Polars' rolling windows": lambda: rolling_windows(rows, keys, ["1h", "1d", "7d", "30d"]),
    }
    times = {name: cpu_seconds(work) for name, work in works.items()}
    lines = (
        [name, work().width, f"{times[name]:.2f}", f"{times[name] / times['baserate']:.1f}"]
        for name, work in works.items()
    )
    print_table([f"{rows.height:,} rows, two keys", "Features", "CPU seconds", "Ratio"], lines)


def write_stream(path: Path, millions: int, days: int = 100) -> None:
    """Write payments in time order, by a million cards. Fraud is large for its card."""
    rng, size = np.random.default_rng(0), millions * 1_000_000 // days
    usual, bad_from = (
        rng.lognormal(3.5, 0.8, 1_000_000),
        rng.integers(days * 50, size=20_000),
    )
    path.mkdir(parents=True)
    for day in range(days):
        card, shop = rng.integers(len(usual), size=size), rng.integers(len(bad_from), size=size)
        stolen, is_bad = rng.random(size) < 0.0005, abs(day - bad_from[shop] - 10) < 10
        seconds = 86_400 * day + np.sort(rng.integers(86_400, size=size))
        columns = {
            "id": day * size + np.arange(size),
            "ts": np.datetime64("2026-01-01", "ms") + seconds.astype("m8[s]"),
            "card": card,
            "shop": shop,
            "amount": (usual[card] * rng.lognormal(0, 0.4, size) * (1 + 4 * stolen)).round(2),
            "channel": pl.Series(["web", "till", "app"]).gather(rng.integers(3, size=size)),
            "fraud": stolen | (is_bad & (rng.random(size) < 0.1)),
        }
        pl.DataFrame(columns).write_parquet(path / f"day_{day:03}.parquet")


def scale(folder: Path, sizes: list[int]) -> None:
    program, lines = [sys.executable, "-m", "baserate"], []
    roles = ["--target", "fraud", "--time", "ts", "--entity", "card", "--id", "id"]
    for millions in sizes:
        table, out = folder / f"stream_{millions}", folder / f"out_{millions}"
        if not table.exists():
            write_stream(table, millions)
        fit = ["fit", table, *roles, "--history", "auto", "--label-delay", "7d", "-o", out]
        score = ["score", out / "model.baserate", table, "--allow-gap", "-o", out / "queue.parquet"]
        for command in (fit, score):
            began = resource.getrusage(resource.RUSAGE_CHILDREN)
            seconds, memory = run_process([*program, *command, "--quiet"])
            ended = resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu = ended.ru_utime + ended.ru_stime - began.ru_utime - began.ru_stime
            lines.append([millions, command[0], f"{seconds:.0f}", f"{cpu:.0f}", f"{memory:.2f}"])
    print_table(["Million rows", "Command", "Seconds", "CPU seconds", "GiB"], lines)


if __name__ == "__main__":
    part, where, *rest = sys.argv[1:]
    if part == "speed":
        speed(Path(where))
    elif part == "scale":
        scale(Path(where), list(map(int, rest)) or [5, 50])
    else:
        quality({"quality": published, "confirm": others}[part](Path(where)), rest)
