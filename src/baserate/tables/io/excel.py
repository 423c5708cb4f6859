"""Workbooks, read and written with the types of their cells."""

import io
import math
import re
import tempfile
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import polars as pl

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables.engines.memory import machine_bytes
from baserate.tables.io.decoding import ZIP, signature
from baserate.tables.io.frames import TEXT_COLUMNS
from baserate.tables.io.header import ROWS_SEARCHED, Header, find_header
from baserate.tables.io.paths import readable
from baserate.tables.io.source import Ending, Source, ending_length
from baserate.tables.names import given_name, match_names, shown

if TYPE_CHECKING:
    import fastexcel

MOST_BYTES = 2 * 2**30
"""Of a workbook once it is unpacked."""
_MEMORY_PER_BYTE = 6
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_FORMULA_CELL = re.compile(
    rb'<c r="([A-Z]+)([0-9]+)"([^>]*)>\s*<f(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v>([^<]*))?'
)
XLSX_ROWS, XLSX_COLUMNS, XLSX_CHARACTERS = 1_048_575, 16_384, 32_767
_XLSX_DIGITS = 15
_DATE_FORMS: dict[Any, str] = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
}


@dataclass
class _Sheet:
    name: str
    cells: pl.DataFrame
    header: Header


def is_workbook(file: Path) -> bool:
    """Tell a workbook from a zip archive that holds a text file."""
    if not signature(file).startswith(ZIP):
        return signature(file).startswith(_OLD_WORKBOOK)
    if not zipfile.is_zipfile(file):
        return file.suffix.lower() != ".zip"
    with zipfile.ZipFile(file) as archive:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def open_workbook(file: Path, reading: Reading, wanted: Collection[str]) -> Source:
    import fastexcel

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
        _refuse_unsaved_formulas(file, sheet, where)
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
        endings=[Ending(0, len(rows), cells.tail(ending_length(cells.width)).rows())],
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


def _refuse_unsaved_formulas(file: Path, sheet: _Sheet, where: str) -> None:
    """Refuse formulas that no spreadsheet has computed. A library saves them as blank, or as 0."""
    if not zipfile.is_zipfile(file):
        return
    with (
        zipfile.ZipFile(file) as archive,
        suppress(KeyError, StopIteration),
    ):  # Only xlsx has these.
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        entry = next(e for e in book.iterfind("{*}sheets/*") if e.get("name") == sheet.name)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        part = next(e.attrib["Target"] for e in links if e.get("Id") == link)
        found = _FORMULA_CELL.findall(archive.read(part[1:] if part[0] == "/" else "xl/" + part))
        cells = [cell for cell in found if int(cell[1]) > sheet.header.index]
        unsaved = [cell for cell in cells if not cell[3] and b't="str"' not in cell[2]]
        if book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None and {c[3] for c in cells} == {
            b"0"
        }:
            unsaved = cells
        for column, row, *_ in unsaved:
            raise InputError(
                f"Cell {(column + row).decode()} of {where} holds a formula with no saved value. "
                "Open the workbook in a spreadsheet and save it, or write values."
            )


def _choose_sheet(
    book: "fastexcel.ExcelReader", reading: Reading, wanted: Collection[str], path: str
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


def _typed(
    book: "fastexcel.ExcelReader", sheet: _Sheet, first: int, rows: pl.Series
) -> pl.DataFrame:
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


def write_workbook(frame: pl.DataFrame, path: Path) -> None:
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
    lengths = frame.select(TEXT_COLUMNS.cast(pl.String).str.len_chars().max())
    too_long = [column.name for column in lengths if (column.item() or 0) > XLSX_CHARACTERS]
    if frame.height > XLSX_ROWS or frame.width > XLSX_COLUMNS:
        limit = f"{XLSX_ROWS:,} rows and {XLSX_COLUMNS:,} columns, and this table has more"
    elif too_long:
        limit = f"{XLSX_CHARACTERS:,} characters a cell, and column {too_long[0]!r} has more"
    else:
        return
    raise InputError(f"An xlsx sheet holds {limit}. Write a .csv or .parquet file instead.")


def _for_sheet(column: pl.Series) -> pl.Series:
    """Turn into text what a sheet would round or shift."""
    dtype = column.dtype
    if dtype.is_float():
        column = column.fill_nan(None)
        is_lossy = (column.abs().is_between(10**_XLSX_DIGITS, 2**63) & (column % 1 == 0)).any()
    elif dtype.is_numeric():
        digits = column.cast(pl.String).str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "$1")
        is_lossy = (digits.str.replace_all(r"^[-0.]+|\.", "").str.len_bytes() > _XLSX_DIGITS).any()
    elif isinstance(dtype, pl.Datetime):
        is_finer = (column.dt.nanosecond() % 10**6 > 0).any()
        is_lossy = bool(dtype.time_zone) or is_finer or (column.dt.year() <= 1900).any()
    else:
        is_lossy = dtype == pl.Time or (dtype == pl.Date and (column.dt.year() <= 1900).any())
    if is_lossy and dtype == pl.Time:
        return column.dt.to_string("%H:%M:%S%.f")
    return column.cast(pl.String) if is_lossy else column
