"""Try guesses on every cell, in one pass for all columns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import polars as pl

from baserate.options.reading import Reading
from baserate.tables import role
from baserate.tables.io.source import Source
from baserate.tables.kinds import InferredType, Kind
from baserate.tables.parsing.guessing import Guess, guess

Guesses = list[tuple[str, Guess]]
Fits = dict[str, list[InferredType]]
"""The readings that fit every cell of a column."""

_SAMPLE_ROWS = 1000


def guess_and_confirm(
    cells: pl.LazyFrame,
    expected: Mapping[str, Kind],
    unchecked: Collection[str],
    source: Source,
    reading: Reading,
) -> tuple[pl.LazyFrame, Fits]:
    """Guess from a sample. Where it misleads or is blank, guess again from other cells.

    The pass also has Polars parse the `unchecked` numbers, and fail if it cannot.
    """

    def guesses_from(samples: Iterable[pl.Series]) -> Guesses:
        return [
            (each.name, made)
            for each in samples
            for made in guess(each, expected[each.name], reading, each.name in source.tidy)
        ]

    sample = source.run(_sample(cells.select(list(expected)), source))
    guesses = guesses_from(sample)
    cells, fits = _confirm(cells, guesses, unchecked, source)
    unread = {name: pl.lit(True) for name in expected if not sample[name].count()}
    unread |= {name: each.misfits(pl.col(name)) for name, each in guesses if name not in fits}
    if unread and source.height > _SAMPLE_ROWS:
        later = [
            pl.col(name).filter(is_unread).drop_nulls().head(_SAMPLE_ROWS).implode()
            for name, is_unread in unread.items()
        ]
        samples = (
            pl.concat([each[0].alias(each.name), sample[each.name]])
            for each in source.run(cells.select(later))
        )
        cells, more = _confirm(cells, guesses_from(samples), (), source)
        fits |= more
    return cells, fits


def _sample(cells: pl.LazyFrame, source: Source) -> pl.LazyFrame:
    """The first rows and, where they are at hand, the last: sorted dates all start on one day."""
    if not source.in_memory or source.height <= _SAMPLE_ROWS:
        return cells.head(_SAMPLE_ROWS)
    return pl.concat([cells.head(_SAMPLE_ROWS // 2), cells.tail(_SAMPLE_ROWS // 2)])


def _confirm(
    cells: pl.LazyFrame, guesses: Guesses, unchecked: Collection[str], source: Source
) -> tuple[pl.LazyFrame, Fits]:
    """In memory, the values are kept and not parsed again."""
    fits: Fits = {}
    if not guesses and not unchecked:
        return cells, fits
    keys = [f"{role.PREFIX}guess {number} {name}" for number, (name, _) in enumerate(guesses)]
    if source.in_memory:
        values = {key: each.values for key, (_, each) in zip(keys, guesses, strict=True)}
        cells = source.run(cells.with_columns(**values)).lazy()
        guesses = [
            (n, replace(g, values=pl.col(k))) for k, (n, g) in zip(keys, guesses, strict=True)
        ]
    checks = {k: g.misfits(pl.col(n)).any() for k, (n, g) in zip(keys, guesses, strict=True)}
    misfits = source.run(cells.select(pl.col(list(unchecked)).null_count(), **checks))
    for key, (name, each) in zip(keys, guesses, strict=True):
        if not misfits[key].item():
            fits.setdefault(name, []).append(each.finding())
    return cells, fits
