"""Write a table in the format that its extension names."""

from pathlib import Path
from typing import Any

import narwhals as nw
import polars as pl

from baserate.tables.engine import as_polars_query
from baserate.tables.frames import to_polars
from baserate.tables.outputs import PathLike, atomic_path


def write_table(frame: Any, path: PathLike) -> None:
    """Write an eager or lazy frame, whole or not at all."""
    lazy = isinstance(frame, nw.LazyFrame | pl.LazyFrame)
    rows = as_polars_query(frame) if lazy else to_polars(frame).lazy()
    suffix = Path(path).suffix.lower()
    with atomic_path(path) as draft:
        if suffix == ".parquet":
            rows.sink_parquet(draft)
        elif suffix == ".xlsx":
            rows.collect().write_excel(draft)
        else:
            rows.sink_csv(draft, compression="gzip" if suffix == ".gz" else "uncompressed")
