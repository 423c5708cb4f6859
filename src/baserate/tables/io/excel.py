"""Workbooks: choose the sheet, find its table, and keep the types of its cells."""

import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import fastexcel
import polars as pl

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables.engines.memory import machine_bytes
from baserate.tables.io.header import ROWS_SEARCHED, Header, find_header
from baserate.tables.io.paths import readable
from baserate.tables.io.source import Source, rows_glanced
from baserate.tables.names import match_names, shown

MOST_BYTES = 2 * 2**30
"""Of a workbook once it is unpacked."""
_MEMORY_PER_BYTE = 6


@dataclass
class _Sheet:
    name: str
    cells: pl.DataFrame
    header: Header


def open_workbook(file: Path, reading: Reading, wanted: Collection[str]) -> Source:
    path = readable(file)
    try:
        _refuse_huge(file, path)
        book = fastexcel.read_excel(file.read_bytes())
        sheet, notes = _choose_sheet(book, reading, wanted, path)
        where = f"sheet {sheet.name!r} of {path}"
        names, repeats = sheet.header.names(
            reading.no_header, f"Row {sheet.header.index + 1} of {where}"
        )
        first = sheet.header.index + (not reading.no_header)
        blank = sheet.cells.select(
            pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
        )
        filled = (~blank.to_series()).arg_true()
        rows = filled.filter(filled >= first)
        rows = rows.head(max(len(rows) - (reading.skip_footer or 0), 0))
        cells = _typed(book, sheet, first, rows) if len(rows) else sheet.cells.clear()
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"{path} is damaged or is no workbook ({reason}). Save it again."
        ) from None
    cells.columns = names
    if filled[0] < sheet.header.index:
        start = sheet.header.index + 1
        notes.append(f"The table starts in row {start} of {where}. The rows above are left out.")

    def place(row: int) -> str:
        return f"row {rows[row] + 1:,} of {where}"

    return Source(
        path,
        cells.lazy(),
        len(rows),
        place,
        True,
        cells.tail(rows_glanced(cells.width)).rows(),
        notes=notes,
        repeats=repeats,
    )


def _refuse_huge(file: Path, path: str) -> None:
    """A sheet is loaded whole. The archive states its size, and the old xls form is not packed."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > (limit := min(MOST_BYTES, machine_bytes() / _MEMORY_PER_BYTE)):
        raise InputError(
            f"{path} unpacks to {size / 2**20:,.0f} MiB, and the limit for a workbook is "
            f"{limit / 2**20:,.0f} MiB here. Save its table as CSV, which is streamed."
        )


def _choose_sheet(
    book: fastexcel.ExcelReader, reading: Reading, wanted: Collection[str], path: str
) -> tuple[_Sheet, list[str]]:
    """The sheet that holds most of the wanted names. Without any, the only large one."""
    sheets = []
    for name in _candidates(book.sheet_names, reading.sheet, path):
        cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        if header := find_header(
            cells.head(ROWS_SEARCHED).fill_null("").rows(), wanted, reading.no_header
        ):
            sheets.append(_Sheet(name, cells, header))
    if not sheets:
        raise InputError(f"{path} holds no table. Save it again, or choose another --sheet.")

    def size(sheet: _Sheet) -> int:
        return sheet.cells.height * sheet.cells.width

    best = max(sheets, key=lambda sheet: (sheet.header.matches, size(sheet)))
    rivals = [sheet for sheet in sheets if sheet.header.matches == best.header.matches]
    rivals = [s for s in rivals if s.header.cells == best.header.cells or 4 * size(s) > size(best)]
    if len(rivals) > 1:
        names = shown([sheet.name for sheet in rivals])
        raise InputError(f"{path} has tables on the sheets {names}. Choose one with --sheet.")
    return best, [f"Read the sheet {best.name!r} of {path}."] * (len(sheets) > 1)


def _candidates(names: list[str], asked: str | None, path: str) -> list[str]:
    if asked is None:
        return names
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if name := (by_number | match_names([asked], names)).get(asked):
        return [name]
    raise InputError(f"{path} has no sheet {asked!r}. Give --sheet one of {shown(names)}.")


def _typed(book: fastexcel.ExcelReader, sheet: _Sheet, first: int, rows: pl.Series) -> pl.DataFrame:
    """Columns of one type keep it. The others stay text, and are then read like a text file's."""

    def load(dtypes: "fastexcel.DType | fastexcel.DTypeMap") -> pl.DataFrame:
        return book.load_sheet(
            sheet.name,
            header_row=None,
            skip_rows=first,
            n_rows=rows[-1] + 1 - first,
            schema_sample_rows=None,
            dtypes=dtypes,
        ).to_polars()[rows - first]

    texts, columns, numbers = sheet.cells[rows], [], None
    # Naming the columns of words spares the user a log line about guessing their type.
    words = [i for i, text in enumerate(texts) if not text.str.contains("[0-9]|true|false").any()]
    for text, typed in zip(texts, load(dict.fromkeys(words, "string")), strict=True):
        if (
            typed.dtype.is_float()
            and (typed == typed.round()).all()
            and (typed.abs() < 2**53).all()
        ):
            columns.append(typed.cast(pl.Int64))
        elif typed.dtype not in (pl.String, pl.Null):
            columns.append(typed)
        elif (rounded := text.cast(pl.Float64, strict=False)).count():
            # As text, numbers come with nine decimals only.
            numbers = load("float") if numbers is None else numbers
            exact = numbers[text.name]
            columns.append(text.zip_with((rounded == exact).fill_null(True), exact.cast(pl.String)))
        else:
            columns.append(text)
    return pl.DataFrame(columns)
