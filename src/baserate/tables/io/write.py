"""Write a table in the format that its extension names."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import narwhals as nw
import polars as pl

from baserate._utils import progress
from baserate.errors import InputError
from baserate.tables.engines.operations import as_native, collect, on_spark, sink
from baserate.tables.io.excel import XLSX_ROWS, write_workbook
from baserate.tables.io.formulas import escaped
from baserate.tables.io.frames import to_polars, with_plain_names
from baserate.tables.io.outputs import PathLike, atomic_path
from baserate.tables.io.paths import is_url, table_format
from baserate.tables.names import given_name


def write_table(frame: object, path: PathLike, *, non_text_columns: Collection[str] = ()) -> None:
    """Write a table, whole or not at all, in the format that the path's extension names.

    In CSV, text that a spreadsheet would run as a formula gets an apostrophe in front. In xlsx it
    is stored as text.

    Parameters:
        frame: A frame of any library. A lazy one is streamed.
        path: A name that ends in .csv, .tsv, .csv.gz, .parquet or .xlsx.
        non_text_columns: Columns that spell out numbers or dates, and so can hold no formula.

    Examples:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_table({"memo": ["=1+1"]}, path := Path(folder, "out.csv"))
        ...     path.read_text().split()
        ['memo', "'=1+1"]
    """
    form = table_format(path)
    if on_spark(frame):
        return _write_from_cluster(as_native(frame), path)
    if is_url(path):
        raise InputError(f"Only Spark writes to {path}. Pass --engine spark, or a local path.")
    is_lazy = isinstance(frame, nw.LazyFrame | pl.LazyFrame)
    rows = with_plain_names(as_native(frame)) if is_lazy else to_polars(frame).lazy()
    with atomic_path(path) as draft, progress.task(f"Writing {Path(path).name}"):
        if form == "parquet":
            sink(rows.rename(given_name), draft, separator=None)
        elif form == "xlsx":
            write_workbook(collect(_flat(rows).head(XLSX_ROWS + 1)), draft)
        else:
            compress = Path(path).suffix.lower() == ".gz"
            sink(
                escaped(_flat(rows), non_text_columns),
                draft,
                "\t" if form == "tsv" else ",",
                compress,
            )
    return None


def _write_from_cluster(rows: Any, path: PathLike) -> None:
    """The executors write to a URL. A file on this machine has to pass through it."""
    from baserate.tables.engines.spark.files import fetched, write_parts

    if is_url(path):
        return write_parts(rows, str(path))
    with fetched(rows) as local:
        return write_table(local, path)


def _flat(rows: pl.LazyFrame) -> pl.LazyFrame:
    for name, dtype in rows.collect_schema().items():
        if (
            dtype.is_nested()
            or dtype in (pl.Object, pl.Binary)
            or isinstance(dtype, pl.BaseExtension)
        ):
            raise InputError(f"Column {name!r} holds {dtype}, which needs a .parquet output.")
    return rows.with_columns(pl.selectors.duration().dt.to_string())
