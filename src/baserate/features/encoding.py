"""A model's input columns as a matrix of numbers."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.threads import map_threads
from baserate.errors import InputError
from baserate.features.columns import Column as Column
from baserate.features.inputs import as_frame, blocks, type_text_columns
from baserate.features.levels import SHORT

Matrix = NDArray[np.float32]
LevelCounts = NDArray[np.int64]
Directions = NDArray[np.int64]

MOST_GAPS = 15
LARGEST = 1e30  # infinities become this, so that they still sort beyond every other value
_CACHED_CELLS = 1 << 16
_PLAIN = {pl.Float32, pl.Float64, pl.Boolean, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8}


@dataclass(frozen=True)
class Features:
    """Turn a model's input columns into a matrix of numbers.

    A number stays a number. A category becomes the position of its level, with one more code for
    rare and unseen levels. A date gives only what recurs: its hour, its weekday, and the days
    between it and other dates. Free text becomes the score of its own model. Blanks become NaN.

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

    def standardised(self, frame: pl.DataFrame) -> "Features":
        """Centre and scale the numbers, so that their origin and unit no longer matter.

        Parameters:
            frame: The training rows.

        Returns:
            The same features, each number with the scale of its cells.
        """
        return Features(tuple(c.standardised(frame.get_column(c.name)) for c in self.columns))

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

    def positions(self, what: str) -> dict[str, int]:
        """Find where some columns stand in the matrix.

        Parameters:
            what: "number", "category" or "text".

        Returns:
            The position of each input column of that kind, by its name.
        """
        recipes = enumerate(self.recipes)
        return {self.names[used[0]]: at for at, (made, used) in recipes if made == what}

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
                cells = self._scaled(X.T[self._positions], slice(None))
            else:
                cells = self._cells(X if isinstance(X, pl.DataFrame) else as_frame(X, self.names))
        return cells.clip(-LARGEST, LARGEST, out=cells).T

    def encode_row(self, values: Mapping[str, object]) -> Matrix:
        """Make the matrix for one row, in microseconds.

        Parameters:
            values: A Python value for each column, by name. None is a blank.

        Returns:
            The same single row that `encode` would give.
        """
        try:
            read = [column.encode_value(values[column.name]) for column in self.columns]
        except KeyError:
            self._require(list(values))
            raise
        cells = read
        if self._has_dates:
            cells = [derive(what, read[used[0]], read[used[-1]]) for what, used in self.recipes]
        limited = [LARGEST if x > LARGEST else -LARGEST if x < -LARGEST else x for x in cells]
        return np.array([limited], np.float32)

    @cached_property
    def _has_dates(self) -> bool:
        return any(column.kind == "date" for column in self.columns)

    def _is_plain_array(self, X: Any) -> bool:
        numbers = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"
        return numbers and len(self._positions) > 0 and self._positions.max() < X.shape[1]

    @cached_property
    def _positions(self) -> NDArray[np.intp]:
        """Where the columns stand in an array, if they are all numbers that came from one."""
        plain = all(re.fullmatch(r"0|[1-9][0-9]{0,8}", name) for name in self.names)
        plain = plain and all(is_plain(column) for column in self.columns)
        return np.array([int(name) for name in self.names] if plain else [], np.intp)

    def _require(self, present: list[str]) -> None:
        if missing := set(self.names).difference(present):
            lacking = [name for name in self.names if name in missing]
            raise InputError(
                f"The model needs {', '.join(map(repr, lacking[:10]))}, and the table has only "
                f"{', '.join(map(repr, present[:30]))}. Add or rename the columns."
            )

    def _cells(self, frame: pl.DataFrame) -> Matrix:
        """Make one row for each recipe."""
        self._require(frame.columns)
        cells = np.empty((self.width, frame.height), np.float32)
        values: dict[int, NDArray[Any]] = {}
        for row in self._copy_plain_numbers(frame, cells):
            what, used = self.recipes[row]
            for i in set(used).difference(values):
                values[i] = self.columns[i].encode(frame.get_column(self.names[i]))
            cells[row] = derive(what, values[used[0]], values[used[-1]])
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
            if dtype is pl.Boolean and len(part) > SHORT:
                part = part.cast(pl.Float32)  # with a blank, they would become Python objects
            cells[rows[alike]] = self._scaled(part.to_numpy().T, alike)
        return sorted(others)

    def _scaled(self, numbers: NDArray[Any], which: NDArray[np.intp] | slice) -> Matrix:
        """Scale the plain numbers that `which` picks. Each is a row of `numbers`."""
        origins, units = self._scales[:, which, None]
        scaled, step = np.empty(numbers.shape, np.float32), 1 + _CACHED_CELLS // len(numbers)
        for start in range(0, numbers.shape[1], step):
            part = numbers[:, start : start + step].astype(float)
            part -= origins
            np.divide(part, units, out=scaled[:, start : start + step])
        return scaled

    @cached_property
    def _scales(self) -> NDArray[np.float64]:
        scales = [column.scale for column in self.columns if is_plain(column)]
        return np.array([[s.origin for s in scales], [s.unit for s in scales]], float)

    @cached_property
    def _number_rows(self) -> tuple[NDArray[np.intp], list[str], list[int]]:
        """The recipes that are a column of numbers, their columns, and the other recipes."""
        is_number = np.array([is_plain(self.columns[used[0]]) for _, used in self.recipes], bool)
        names = [column.name for column in self.columns if is_plain(column)]
        return np.flatnonzero(is_number), names, np.flatnonzero(~is_number).tolist()

    def state(self) -> dict[str, Any]:
        """Describe the features in dicts, lists and arrays.

        Returns:
            What `from_state` takes.
        """
        return {"columns": [column.state() for column in self.columns]}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Features":
        """Rebuild stored features.

        Parameters:
            state: What `state` gave.

        Returns:
            The features.
        """
        return cls(tuple(map(Column.from_state, state["columns"])))


def is_plain(column: Column) -> bool:
    return column.kind == "number" and column.scale.is_plain


def derive(what: str, first: Any, last: Any) -> Any:
    """Compute a recipe from its first and last input, which are arrays or single numbers."""
    if what == "hour":
        return (first % 1 * 24 + 1e-7) // 1
    if what == "weekday":
        return (first // 1 + 3) % 7  # Monday is 0
    return last - first if what == "gap" else first
