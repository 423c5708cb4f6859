"""The schema of a model's inputs, and raw columns as a matrix of numbers."""

import re
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.threads import map_threads
from baserate.errors import InputError
from baserate.features.inputs import as_dates, as_frame, as_numbers, blocks, type_text_columns
from baserate.tables import TRUTH_WORDS

Matrix = NDArray[np.float32]
LevelCounts = NDArray[np.int64]

KINDS = ("number", "category", "date")
MOST_LEVELS = 50_000
MOST_GAPS = 15
LARGEST = 1e30  # infinities become this, so that they still sort beyond every other value
_MICROSECOND, _DAY = np.timedelta64(1, "us"), 86_400e6
_SHORT = 256  # rows, below which a call to Polars costs more than a loop
_PLAIN = {pl.Float32, pl.Float64, pl.Boolean, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8}


def words_of(name: str) -> list[str]:
    """
    >>> words_of("merchantID"), words_of("Created_at")
    (['merchant', 'id'], ['created', 'at'])
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def level_key(value: Any) -> str | None:
    """One spelling for a category, whatever its letter case and spacing. None for a blank."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or value != value:
        return None
    return " ".join(str(value).split()).casefold() or None


def column_kind(column: pl.Series) -> str:
    """Whether to read a column as a "number", a "category" or a "date"."""
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime | pl.Date):
        return "date"
    if dtype.is_integer() and words_of(column.name)[-1:] == ["id"]:
        return "category"
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Duration, pl.Time):
        return "number"
    return "category"


@dataclass(frozen=True)
class Column:
    """An input column. `levels` are a category's values, commonest first.

    `zone` is a date's clock. `decimal` and `date_order` say how its training cells were written.
    """

    name: str
    kind: str
    levels: tuple[str, ...] = ()
    zone: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    @classmethod
    def learn(cls, column: pl.Series, written: Mapping[str, str] | None = None) -> "Column":
        """Describe typed cells. `written` is their kind from `type_columns`, if they were text."""
        kind = column_kind(column)
        if kind != "category":
            style = (written or {}).get
            zone = getattr(column.dtype, "time_zone", None) or style("time_zone")
            return cls(column.name, kind, (), zone, style("decimal"), style("date_order"))
        counts: Counter[Any] = Counter()
        for value, count in column.alias("value").value_counts().iter_rows():
            counts[level_key(value)] += count
        del counts[None]
        # A value seen once teaches nothing about itself, and something about unseen values.
        repeated = sorted((-count, level) for level, count in counts.items() if count > 1)
        return cls(column.name, kind, tuple(level for _, level in repeated[:MOST_LEVELS]))

    def read(self, column: pl.Series) -> NDArray[Any]:
        """Numbers, level codes or days since 1970, with NaN for a blank."""
        if self.kind == "category":
            return self._codes(column)
        if self.kind == "number":
            return as_numbers(column, self.decimal).cast(pl.Float64).to_numpy()
        dates = as_dates(column, self.zone, self.date_order)
        return (dates.to_numpy().astype("M8[us]") - np.datetime64(0, "us")) / _MICROSECOND / _DAY

    def _codes(self, column: pl.Series) -> NDArray[Any]:
        short = len(column) <= _SHORT
        values = column if short else column.drop_nulls().unique()
        keys = map(level_key, values.to_list())
        codes = [np.nan if key is None else self._code(key) for key in keys]
        if short:
            return np.array(codes)
        if not codes:
            return np.full(len(column), np.nan)
        return column.replace_strict(
            values, pl.Series(codes, dtype=pl.Float32), default=None
        ).to_numpy()

    @cached_property
    def _code_of_level(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def _code(self, key: str) -> int:
        if key in self._code_of_level:
            return self._code_of_level[key]
        return self._code_of_meaning.get(_meaning(key), len(self.levels))

    @cached_property
    def _code_of_meaning(self) -> dict[float | None, int]:
        """A spreadsheet saves "007" as 7, and "yes" as TRUE. Only a sole match is trusted."""
        meanings = list(map(_meaning, self.levels))
        counts = Counter(meanings)
        return {
            one: code for code, one in enumerate(meanings) if one is not None and counts[one] == 1
        }


def _meaning(key: str) -> float | None:
    if key in TRUTH_WORDS:
        return float(TRUTH_WORDS[key])
    # Beyond 15 digits, different codes would be the same float.
    return float(key) if re.fullmatch(r"-?\d{1,15}(\.\d*)?", key) else None


@dataclass(frozen=True)
class Features:
    """Turn a model's input columns into a matrix of numbers.

    A number stays a number. A category becomes the position of its level, with one more code for
    rare and unseen levels. A date gives only what recurs: its hour, its weekday, and the days
    between it and other dates. Blanks become NaN.

    Attributes:
        columns: The description of each input column.
        names: Their names.
        width: The number of columns in the matrix.

    Examples:
        >>> frame = pl.DataFrame({"amount": [1.5, None, 4.0], "shop": ["Web", "web ", "till"]})
        >>> Features.learn(frame).encode(frame).tolist()
        [[1.5, 0.0], [nan, 0.0], [4.0, 1.0]]
    """

    columns: tuple[Column, ...]

    @classmethod
    def learn(
        cls,
        frame: pl.DataFrame,
        skip: Container[str] = (),
        known: Mapping[str, Column] | None = None,
        kinds: Mapping[str, Mapping[str, str]] | None = None,
    ) -> "Features":
        """Describe each column of a frame from its cells.

        Parameters:
            frame: The training rows.
            skip: The names of columns to leave out.
            known: Descriptions to take as they are, by name.
            kinds: How the cells were written, if the frame is typed already. Without it, numbers
                and dates that are held as text are read as such.

        Returns:
            The features.
        """
        if kinds is None:
            frame, kinds, _ = type_text_columns(frame)
        kept = (column for column in frame if column.name not in skip)
        columns = ((known or {}).get(c.name) or Column.learn(c, kinds.get(c.name)) for c in kept)
        return cls(tuple(columns))

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def recipes(self) -> list[tuple[str, tuple[int, ...]]]:
        """For each column of the matrix, what it is and the input columns that it is made from."""
        dates = [i for i, column in enumerate(self.columns) if column.kind == "date"]
        plain = [(c.kind, (i,)) for i, c in enumerate(self.columns) if c.kind != "date"]
        parts = [(part, (i,)) for i in dates for part in ("hour", "weekday")]
        return [*plain, *parts, *[("gap", pair) for pair in combinations(dates, 2)][:MOST_GAPS]]

    @property
    def width(self) -> int:
        return len(self.recipes)

    @property
    def level_counts(self) -> LevelCounts:
        """The number of codes in each column of the matrix: 0 for a column of numbers."""
        counts = [
            len(self.columns[sources[0]].levels) + 1 if what == "category" else 0
            for what, sources in self.recipes
        ]
        return np.array(counts, np.int64)

    def encode(self, frame: pl.DataFrame, jobs: int | None = 1) -> Matrix:
        """Make the matrix for some rows.

        Parameters:
            frame: The rows. Columns are matched by name, and others are ignored.
            jobs: Threads to use. None means every core.

        Returns:
            A row of 32-bit numbers for each row.
        """
        matrix = np.empty((frame.height, self.width), np.float32)

        def fill(rows: slice) -> None:
            matrix[rows] = self.encode_block(frame[rows])

        map_threads(fill, blocks(*matrix.shape), jobs)
        return matrix

    def encode_block(self, X: Any) -> Matrix:
        """Make the matrix for a modest number of rows, on one thread.

        Parameters:
            X: A frame, an array or a sparse matrix.

        Returns:
            The matrix, laid out by column as members read it.
        """
        with np.errstate(over="ignore"):
            if self._is_plain_array(X):
                cells = np.ascontiguousarray(X.T[self._positions], np.float32)
            else:
                cells = self._cells(X if isinstance(X, pl.DataFrame) else as_frame(X, self.names))
        return cells.clip(-LARGEST, LARGEST, out=cells).T

    def _is_plain_array(self, X: Any) -> bool:
        numbers = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"
        return numbers and len(self._positions) > 0 and self._positions.max() < X.shape[1]

    @cached_property
    def _positions(self) -> NDArray[np.intp]:
        """Where the columns stand in an array, if they are all numbers that came from one."""
        plain = all(re.fullmatch(r"0|[1-9][0-9]{0,8}", name) for name in self.names)
        plain = plain and all(column.kind == "number" for column in self.columns)
        return np.array([int(name) for name in self.names] if plain else [], np.intp)

    def _cells(self, frame: pl.DataFrame) -> Matrix:
        """One row for each recipe."""
        if missing := set(self.names).difference(frame.columns):
            lacking = [name for name in self.names if name in missing]
            raise InputError(
                f"The model needs {', '.join(map(repr, lacking[:10]))}, and the table has only "
                f"{', '.join(map(repr, frame.columns[:30]))}. Add or rename the columns."
            )
        cells = np.empty((self.width, frame.height), np.float32)
        values: dict[int, NDArray[Any]] = {}
        for row in self._copy_plain_numbers(frame, cells):
            what, used = self.recipes[row]
            for i in set(used).difference(values):
                values[i] = self.columns[i].read(frame.get_column(self.names[i]))
            cells[row] = _derive(what, values[used[0]], values[used[-1]])
        return cells

    def _copy_plain_numbers(self, frame: pl.DataFrame, cells: Matrix) -> list[int]:
        """Fill their rows a type at a time, as each call to Polars is slow. Return the others."""
        rows, names, others = self._number_rows
        numbers = frame[:, names] if names else pl.DataFrame()
        types = list(map(type, numbers.dtypes))
        for dtype in (distinct := set(types)):
            alike = np.flatnonzero([one is dtype for one in types])
            if dtype not in _PLAIN:
                others = others + rows[alike].tolist()
                continue
            part = numbers if len(distinct) == 1 else numbers[:, [names[i] for i in alike]]
            if dtype is pl.Boolean and len(part) > _SHORT:
                part = part.cast(pl.Float32)  # with a blank, they would become Python objects
            cells[rows[alike]] = part.to_numpy().T
        return sorted(others)

    @cached_property
    def _number_rows(self) -> tuple[NDArray[np.intp], list[str], list[int]]:
        """The recipes that are a column of numbers, their columns, and the other recipes."""
        is_number = np.array([what == "number" for what, _ in self.recipes], bool)
        names = [column.name for column in self.columns if column.kind == "number"]
        return np.flatnonzero(is_number), names, np.flatnonzero(~is_number).tolist()

    def state(self) -> dict[str, Any]:
        """Describe the features in dicts, lists and arrays.

        Returns:
            What `from_state` takes.
        """
        return {"columns": [asdict(c) | {"levels": list(c.levels)} for c in self.columns]}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Features":
        """Rebuild stored features.

        Parameters:
            state: What `state` gave.

        Returns:
            The features.
        """
        columns = [Column(**c | {"levels": tuple(c["levels"])}) for c in state["columns"]]
        for column in columns:
            styles = (column.zone, column.decimal, column.date_order)
            texts = (column.name, *(style or "" for style in styles), *column.levels)
            if column.kind not in KINDS or not all(isinstance(text, str) for text in texts):
                raise InputError(f"The description of column {column.name!r} is damaged.")
            if column.zone:
                pl.Series([0]).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(column.zone)
        return cls(tuple(columns))


def _derive(what: str, first: NDArray[Any], last: NDArray[Any]) -> NDArray[Any]:
    if what == "hour":
        return np.floor(first % 1 * 24 + 1e-7)
    if what == "weekday":
        return (np.floor(first) + 3) % 7  # Monday is 0
    return last - first if what == "gap" else first
