"""Tell free text from ids and categories, by its values alone."""

import re
from collections import Counter
from itertools import chain

import polars as pl

_ROWS_COUNTED, _VALUES_READ, _CHARACTERS_READ = 50_000, 500, 300
_FEWEST_VALUES, _FEWEST_SENTENCES, _FEWEST_PATTERNS = 20, 100, 5
_SENTENCE_WORDS = 5
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff"  # Here each character counts as a word.
_LETTER = f"(?:[^\\W\\d_{UNSPACED}]|[\u0900-\u0dff])"
_WORD = f"[{UNSPACED}]|(?<![^\\W_{UNSPACED}]){_LETTER}{{2,}}+(?!\\d)"


def is_free_text(column: pl.Series) -> bool:
    """Say whether new rows will bring new values that are made of known words.

    A category repeats its values. An id has no words, or the same ones in every row.

    >>> parts = ("paid", "sent", "lost"), ("cash", "card", "gift"), ("today", "late", "twice")
    >>> notes = [f"{a} {b} {c}" for a in parts[0] for b in parts[1] for c in parts[2]]
    >>> is_free_text(pl.Series(notes)), is_free_text(pl.Series(notes * 9))
    (True, False)
    >>> is_free_text(pl.Series([f"ORD-EU-{number}" for number in range(99)]))
    False
    """
    if column.dtype != pl.String:
        return False
    cells = column.drop_nulls()
    cells = cells.gather_every(1 + len(cells) // _ROWS_COUNTED)
    values = cells.unique(maintain_order=True)
    if len(values) < _FEWEST_VALUES:
        return False
    read = values.gather_every(1 + len(values) // _VALUES_READ).str.head(_CHARACTERS_READ)
    words = [tuple(re.findall(_WORD, value.lower())) for value in read.to_list()]
    count = sum(map(len, words)) / len(words)
    if count < 1.5 or len(set(words)) < _FEWEST_PATTERNS:
        return False
    is_open = cells.is_unique().sum() >= 0.3 * len(cells)
    if count >= _SENTENCE_WORDS:
        return is_open or len(values) >= _FEWEST_SENTENCES
    uses = Counter(chain.from_iterable(words))
    return is_open and sum(n for n in uses.values() if n >= 3) >= 0.25 * uses.total()
