"""Type the columns of a table on a cluster, by the rules that hold for any other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables import role
from baserate.tables.engines.operations import (
    Rows,
    collect,
    persist,
    reduce_batches,
    with_computed,
    with_uniform,
)
from baserate.tables.io.source import Source, position
from baserate.tables.kinds import InferredType, Kind
from baserate.tables.parsing.type_inference import Missing, infer_types

SAMPLE_ROWS = 5_000
_FEW_ROWS, _MOST_ADDED, _MOST_ROUNDS = 100, 200_000, 10
_DRAW, _TYPED = role.PREFIX + "draw", role.PREFIX + "typed "


@dataclass(frozen=True)
class _Reader:
    """Reads each batch together with `sample`, so that all are read in one way."""

    sample: pl.DataFrame
    expected: Mapping[str, Kind]
    reading: Reading
    missing: Missing

    def read(
        self, batch: pl.DataFrame | None = None
    ) -> tuple[pl.LazyFrame, dict[str, InferredType]]:
        rows = self.sample if batch is None else pl.concat([self.sample, self._alike(batch)])
        cells, numbers = rows.drop(role.ROW), rows[role.ROW]
        source = Source("", cells.lazy(), rows.height, lambda row: position(numbers[row]), False)
        return infer_types(source, cells.schema, self.expected, self.reading, self.missing)

    def typed(self, batch: pl.DataFrame) -> pl.DataFrame:
        values = self.read(batch)[0].slice(self.sample.height)
        return values.select(pl.all().name.prefix(_TYPED)).collect()

    def surprising(self, batch: pl.DataFrame) -> pl.DataFrame:
        """A few rows of the batch that change how some column is read, if any do."""
        usual = self._readings(None)
        if self._readings(batch) == usual:
            return batch.clear()
        while batch.height > _FEW_ROWS:
            halves = batch.head(batch.height // 2), batch.slice(batch.height // 2)
            if (half := next((h for h in halves if self._readings(h) != usual), None)) is None:
                break
            batch = half
        return batch

    def _readings(self, batch: pl.DataFrame | None) -> list[tuple[object, ...]]:
        return [
            (
                found.kind,
                found.values is None or found.values.meta.serialize(),
                not found.error,
            )
            for found in self.read(batch)[1].values()
        ]

    def _alike(self, batch: pl.DataFrame) -> pl.DataFrame:
        return batch.select(pl.selectors.by_name(self.sample.columns)).cast(self.sample.schema)


def infer_types_on_cluster(
    source: Source,
    schema: Mapping[str, pl.DataType],
    expected: Mapping[str, Kind],
    reading: Reading,
    missing: Missing,
) -> tuple[Rows, dict[str, InferredType]]:
    """Judge a sample, and add to it any batch that speaks against the verdict."""
    assert source.on_cluster is not None
    rows = source.on_cluster.select(*schema, role.ROW)
    drawn = with_uniform(rows, _DRAW).filter(nw.col(_DRAW) < SAMPLE_ROWS / source.height)
    zoned = {name: dtype for name, dtype in schema.items() if dtype == pl.Datetime}
    sample = collect(drawn.drop(_DRAW)).sort(role.ROW).cast(pl.Schema(zoned))
    reader = _Reader(sample, expected, reading, missing)
    findings = reader.read()[1]
    read = [name for name in schema if findings[name].values is not None or name in missing]
    reader = replace(reader, sample=reader.sample.select(pl.selectors.by_name(*read, role.ROW)))
    if read:
        if reader.sample.height < source.height:
            reader = _settled(reader, rows.select(*read, role.ROW))
        findings |= reader.read()[1]
        rows = _converted(
            rows,
            reader,
            [n for n in read if n in missing or _changes(n, findings[n], schema[n])],
        )
    floats = [name for name, dtype in rows.collect_schema().items() if dtype.is_float()]
    return rows.with_columns(nw.col(name).fill_nan(None) for name in floats), findings


def _changes(name: str, finding: InferredType, dtype: pl.DataType) -> bool:
    is_tidy = finding.values is None or finding.values.meta.eq(pl.col(name))
    return dtype != pl.String or not is_tidy


def _settled(reader: _Reader, rows: Rows) -> _Reader:
    def earliest(found: pl.DataFrame) -> pl.DataFrame:
        return found.sort(role.ROW).head(_MOST_ADDED)

    for _ in range(_MOST_ROUNDS):
        found = reduce_batches(rows, reader.surprising, earliest, dict(reader.sample.schema))
        if found.is_empty():
            return reader
        sample = pl.concat([reader.sample, found.cast(reader.sample.schema)])
        reader = replace(reader, sample=sample.unique(role.ROW).sort(role.ROW))
    raise InputError("The text columns are written in too many ways. Cast them in Spark first.")


def _converted(rows: Rows, reader: _Reader, changed: list[str]) -> Rows:
    if not changed:
        return rows
    types = reader.read()[0].collect_schema()
    added = {_TYPED + name: types[name] for name in changed}

    def work(batch: pl.DataFrame) -> pl.DataFrame:
        return reader.typed(batch).select(pl.selectors.by_name(added))

    typed = with_computed(rows, reader.sample.columns, work, added)
    return persist(typed.with_columns(**{n: nw.col(_TYPED + n) for n in changed}).drop(*added))
