"""CSV files of decisions and labels that several workers add to, and `monitor` reads."""

import csv
import errno
import io
import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from baserate.tables.io.formulas import may_run


class CsvLog:
    """Add whole lines to `path` or, if that has other columns, to the first like it that fits."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        header = _line(columns)
        path.parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            self.path = path.with_stem(f"{path.stem}-{number}") if number > 1 else path
            if _starts_with(self.path, header):
                break
        self._file = self.path.open("ab", buffering=0)

    def add(self, cells: Sequence[object]) -> None:
        """One write is whole beside those of other processes, and outlasts a kill."""
        line = _line(cells)
        if self._file.write(line) < len(line):
            raise OSError(errno.ENOSPC, "The log's disk is full")

    def close(self) -> None:
        self._file.close()


def _starts_with(path: Path, header: bytes) -> bool:
    """Make the file if there is none. It is linked in, so no worker sees it without a header."""
    if not path.exists():
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            draft.write_bytes(header)
            os.link(draft, path)
        except FileExistsError:
            pass
        finally:
            draft.unlink(missing_ok=True)
    with path.open("rb") as file:
        return file.read(len(header)) == header


def _line(cells: Sequence[object]) -> bytes:
    text = io.StringIO()
    safe = (f"'{cell}" if isinstance(cell, str) and may_run(cell) else cell for cell in cells)
    csv.writer(text).writerow(safe)
    return text.getvalue().encode()
