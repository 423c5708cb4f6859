"""`Features.encode_row` for values that are typed already, with all numbers scaled in one loop."""

from collections.abc import Callable, Collection, Mapping, Sequence
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from baserate._utils.jit import kernel
from baserate._utils.validation import Floats
from baserate.features.columns import Column
from baserate.features.encoding import LARGEST, Features, Matrix, derive, is_plain

NO_HISTORY = np.empty((0, 1), np.float32)
_MOST_LEVELS, _LONGEST_LEVEL = 20_000, 100


class _Codes(dict[object, float]):
    """Remember the codes of a category's values, as a rare one takes a digest to find."""

    def __init__(self, column: Column) -> None:
        self._encode = column.encode_value

    def __missing__(self, value: object) -> float:
        code = self._encode(value)
        if len(self) < _MOST_LEVELS and len(str(value)) <= _LONGEST_LEVEL:
            self[value] = code
        return code


class RowEncoder:
    """Encode rows whose `numbers` are Python numbers or None, and whose `history` is an array."""

    def __init__(
        self, features: Features, numbers: Collection[str], history: Sequence[str]
    ) -> None:
        columns, past = features.columns, {name: at for at, name in enumerate(history)}
        scaled = {
            c.name: c.scale
            for c in columns
            if is_plain(c) and (c.name in numbers or c.name in past)
        }
        plain = [name for name in scaled if name not in past]
        others = [column for column in columns if column.name not in scaled]
        own, derived = (
            [c for c in others if c.name not in past],
            [c for c in others if c.name in past],
        )
        self._plain = itemgetter(*plain) if len(plain) > 1 else lambda row: map(row.get, plain)
        self._own = [(column.name, _encoder(column)) for column in own]
        self._derived = [(past[column.name], column.encode_value) for column in derived]
        # The cells are these, in this order, then the parts of dates, and then the history.
        place = {name: at for at, name in enumerate([*plain, *(c.name for c in own + derived)])}
        recipes = [(what, [features.names[i] for i in used]) for what, used in features.recipes]
        inputs = [names[0] for what, names in recipes if what in ("number", "category", "text")]
        self._parts = [(what, place[n[0]], place[n[-1]]) for what, n in recipes[len(inputs) :]]
        size = len(place) + len(self._parts)
        sources = [place[name] if name in place else size + past[name] for name in inputs]
        self._table = np.array(
            [(at, 0, 1) for at in [*sources, *range(len(place), size)]], float
        ).reshape(-1, 3)
        for j, name in enumerate(inputs):
            if name in scaled:
                self._table[j, 1:] = scaled[name].origin, scaled[name].unit

    def encode(self, values: Mapping[str, object], history: NDArray[np.float32]) -> Matrix:
        cells = [*self._plain(values)]
        for name, encode in self._own:
            cells.append(encode(values[name]))
        for at, encode in self._derived:
            cells.append(encode(history.item(at)))
        for what, first, last in self._parts:
            cells.append(derive(what, cells[first], cells[last]))
        return _scale_row(np.array(cells, np.float64), history, self._table)


def _encoder(column: Column) -> Callable[[object], float]:
    return _Codes(column).__getitem__ if column.kind == "category" else column.encode_value


@kernel
def _scale_row(cells: Floats, history: NDArray[np.float32], table: Floats) -> Matrix:
    """Each line of `table` has a cell's place, its origin and its unit."""
    row = np.empty((1, len(table)), np.float32)
    for j in range(len(table)):
        at = int(table[j, 0])
        cell = cells[at] if at < len(cells) else history[at - len(cells), 0]
        cell = (cell - table[j, 1]) / table[j, 2]
        row[0, j] = LARGEST if cell > LARGEST else -LARGEST if cell < -LARGEST else cell
    return row
