"""Tables made without the card simulator, so that the monitor meets other mechanisms too."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

import baserate as br

START, SINCE, DAYS = datetime(2025, 1, 1), datetime(2025, 4, 11), 200


def world(seed=0, rows=20_000, rise=1, rise_in=None, delay=10):
    """Independent events at 3%, all reported in the end. `day` and `event` are the truth."""
    rng = np.random.default_rng(seed)
    day = np.sort(rng.uniform(0, DAYS, rows))
    region = rng.choice(["north", "south", "east", "west"], rows, p=[0.4, 0.3, 0.2, 0.1])
    risen = (day >= 100) & (region == rise_in if rise_in else True)
    event = rng.random(rows) < 0.03 * np.where(risen, rise, 1)
    columns = {"day": day, "region": region, "event": event, "draw": rng.random(rows)}
    return pl.DataFrame(columns).with_columns(
        score=1 / (1 + np.exp(5 - rng.normal(1.8 * event))),
        amount=rng.lognormal(3, 1, rows),
        learned=day + rng.exponential(delay, rows),
    )


def labelled(truth):
    """What is on file on the last day."""

    def moment(days):
        return START + pl.duration(seconds=(days * 86_400).cast(pl.Int64))

    known = pl.col("event") & (pl.col("learned") < DAYS).fill_null(False)
    return truth.with_columns(
        ts=moment(pl.col("day")),
        known_at=pl.when(known).then(moment(pl.col("learned"))),
        label=pl.when(~pl.col("blank")).then(known) if "blank" in truth else known,
    ).drop("day", "event", "draw", "learned", "blank", strict=False)


def reviewing(truth, probability):
    """Reviews settle a row within the hour. Half of the other events are never reported."""
    rng = np.random.default_rng(1)
    truth = truth.with_columns(chance=probability).with_columns(
        seen=pl.col("draw") < pl.col("chance")
    )
    reported = pl.when(pl.Series(rng.random(truth.height) < 0.5)).then("learned")
    return truth.with_columns(
        learned=pl.when("seen").then(pl.col("day") + 0.01).otherwise(reported)
    )


def watch(truth, **options):
    given = {"target": "label", "time": "ts", "since": SINCE, "known_at": "known_at"}
    return br.monitor(labelled(truth), **given | options)


def on_day(day):
    return START + timedelta(day)


AFTER = pl.col("day") >= 100
