"""Write a table in the format that its extension names."""

import io
import math
import re
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import narwhals as nw
import polars as pl

from baserate._utils import progress
from baserate.errors import InputError
from baserate.tables.engines.operations import as_native, collect, on_spark, sink
from baserate.tables.io.frames import to_polars, with_plain_names
from baserate.tables.io.outputs import PathLike, atomic_path
from baserate.tables.io.paths import is_url, table_format
from baserate.tables.names import given_name
from baserate.tables.parsing import numbers

XLSX_ROWS, XLSX_COLUMNS, XLSX_CHARACTERS = 1_048_575, 16_384, 32_767
_XLSX_DIGITS = 15
_DATE_FORMS: dict[Any, str] = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
}
_FORMULA = r"^ *[=+\-@\t\r]"
_HARMLESS = rf"^[-+]+$|{numbers.pattern('.')}|{numbers.pattern(',')}"
_TEXT = pl.selectors.string(include_categorical=True) | pl.selectors.enum()


def write_table(frame: Any, path: PathLike, *, non_text_columns: Collection[str] = ()) -> None:
    """Write an eager or lazy frame as CSV, TSV, gzip, Parquet or xlsx, whole or not at all.

    A lazy frame is streamed. In CSV, text that a spreadsheet would run as a formula gets an
    apostrophe in front. In xlsx it is stored as text. `non_text_columns` spares the search in
    columns that are known to spell out numbers or dates.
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
            _write_workbook(collect(_flat(rows).head(XLSX_ROWS + 1)), draft)
        else:
            compress = Path(path).suffix.lower() == ".gz"
            sink(
                _defused(_flat(rows), non_text_columns),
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
        if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
            raise InputError(f"Column {name!r} holds {dtype}, which needs a .parquet output.")
    return rows.with_columns(pl.selectors.duration().dt.to_string())


def may_run(word: str) -> bool:
    """Whether a spreadsheet might take the word for a formula. -999 is just a number."""
    return bool(re.match(_FORMULA, word.strip())) and not re.fullmatch(r"[-+][0-9.,]*", word)


def _defused(rows: pl.LazyFrame, non_text_columns: Collection[str]) -> pl.LazyFrame:
    text = (_TEXT - pl.selectors.by_name(non_text_columns, require_all=False)).cast(pl.String)
    suspect = pl.when(text.str.contains(_FORMULA)).then(text)
    runs = ~suspect.str.strip_chars().str.contains(_HARMLESS)
    safe = pl.when(runs).then(suspect.str.replace("^", "'")).otherwise(text)
    return rows.with_columns(safe).rename(
        lambda name: "'" + name if re.match(_FORMULA, name) else given_name(name)
    )


def _write_workbook(frame: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    _check_fits_sheet(frame)
    packed = io.BytesIO()  # Written in one go below, so that a full disk is a plain OSError.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        settings = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        book = xlsxwriter.Workbook(packed, settings)
        _fill_sheet(book, pl.DataFrame([_for_sheet(column) for column in frame]))
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from None
    path.write_bytes(packed.getbuffer())


def _fill_sheet(book: Any, frame: pl.DataFrame) -> None:
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    # Without this, text that looks like a formula or a link would become one.
    sheet.add_write_handler(str, type(sheet).write_string)
    if not all(c.is_finite().all() for c in frame if c.dtype.is_float()):
        sheet.add_write_handler(float, _write_float)
    for position, column in enumerate(frame):
        form = _DATE_FORMS.get(column.dtype.base_type())
        width = min(max(len(column.name), len(form or ""), 9) + 2, 40)
        style = book.add_format({"num_format": form}) if form else None
        sheet.set_column(position, position, width, style)
    sheet.write_row(0, 0, map(given_name, frame.columns), book.add_format({"bold": True}))
    for number, row in enumerate(frame.iter_rows(), 1):
        sheet.write_row(number, 0, row)


def _write_float(sheet: Any, row: int, column: int, value: float, style: Any = None) -> Any:
    """A sheet has no infinity. None leaves the cell to the usual writer."""
    return None if math.isfinite(value) else sheet.write_string(row, column, str(value))


def _check_fits_sheet(frame: pl.DataFrame) -> None:
    lengths = frame.select(_TEXT.cast(pl.String).str.len_chars().max())
    too_long = [column.name for column in lengths if (column.item() or 0) > XLSX_CHARACTERS]
    if frame.height > XLSX_ROWS or frame.width > XLSX_COLUMNS:
        limit = f"{XLSX_ROWS:,} rows and {XLSX_COLUMNS:,} columns, and this table has more"
    elif too_long:
        limit = f"{XLSX_CHARACTERS:,} characters a cell, and column {too_long[0]!r} has more"
    else:
        return
    raise InputError(f"An xlsx sheet holds {limit}. Write a .csv or .parquet file instead.")


def _for_sheet(column: pl.Series) -> pl.Series:
    """What a sheet would round or shift goes in as text."""
    dtype = column.dtype
    if dtype.is_float():
        return column.fill_nan(None)
    too_long = dtype.is_integer() and (column.cast(pl.Float64).abs() >= 10**_XLSX_DIGITS).any()
    too_early = dtype in (pl.Date, pl.Datetime) and (column.dt.year() <= 1900).any()
    is_aware = isinstance(dtype, pl.Datetime) and dtype.time_zone is not None
    return column.cast(pl.String) if too_long or too_early or is_aware else column
