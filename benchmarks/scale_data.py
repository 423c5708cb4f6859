"""Simulated payments in any number: 20 columns, and one row in a thousand is a fraud."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import special

from baserate.tables import write_table

RATE = 0.001
MISS, FALSE_ALARM = 50, 1
_ROWS_AT_ONCE = 500_000
_SIGNALS = 11
_INTERCEPT = -10.12  # Gives RATE.
_YEAR = np.timedelta64(365, "D").astype("timedelta64[us]")
_LEVELS = {
    "country": ["DE", "FR", "GB", "ES", "IT", "NL", "PL", "US"],
    "channel": ["store", "online", "phone"],
    "category": [f"trade_{letter}" for letter in "abcdefghijklmnopqrst"],
}


def payments(first: int, rows: int, total: int, seed: int = 0) -> pl.DataFrame:
    """`rows` rows from `first` on, out of `total` that span a year."""
    rng = np.random.default_rng([seed, first])
    position = np.arange(first, first + rows)
    x = rng.standard_normal((_SIGNALS, rows)).round(4)
    amount = np.exp(rng.normal(4, 1.1, rows)).round(2)
    codes = {name: rng.integers(len(levels), size=rows) for name, levels in _LEVELS.items()}
    plain = _INTERCEPT + 1.3 * x[0] - 0.9 * x[1] + 0.6 * x[2] + 0.4 * (np.log(amount) - 4)
    hidden = 1.5 * (x[3] > 1) * (x[4] < 0) + 0.9 * np.abs(x[5]) + 0.8 * np.tanh(x[6] * x[7])
    hidden += 0.8 * (codes["channel"] == 1) + 0.7 * (codes["category"] % 7 == 0)
    return pl.DataFrame(
        {
            "ts": np.datetime64("2024-01-01", "us") + _YEAR * (position / total),
            "customer": rng.integers(total // 50 + 1, size=rows),
            "amount": amount,
            **{name: pl.Series(_LEVELS[name]).gather(codes[name]) for name in _LEVELS},
            **{f"x{number}": values for number, values in enumerate(x)},
            "rule_score": special.expit(plain + 1.8 + 0.5 * rng.standard_normal(rows)),
            "fraud": (rng.random(rows) < special.expit(plain + hidden)).astype(np.int8),
        }
    ).insert_column(0, pl.Series("id", position))


def write_payments(path: Path, total: int, seed: int = 0) -> Path:
    """Write one file, unless it is there already, without holding its rows."""
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as parts:
            for first in range(0, total, _ROWS_AT_ONCE):
                part = payments(first, min(_ROWS_AT_ONCE, total - first), total, seed)
                part.write_ipc(Path(parts, f"{first:012}.arrow"), compression="lz4")
            write_table(pl.scan_ipc(Path(parts, "*.arrow")), path)
    return path
