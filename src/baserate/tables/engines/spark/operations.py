"""The query engine on Spark."""

import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from baserate._utils.progress import Advance
from baserate.errors import InputError
from baserate.tables import role
from baserate.tables.engines.polars import JoinKind, Work

BATCH_ROWS = 100_000
_STRETCH, _PLACE, _SHIFT = (role.PREFIX + name for name in ("stretch", "place", "shift"))
_OURS = re.compile(r"baserate\.errors\.InputError: (.*)")
NOT_UTF8 = "A file is not UTF-8 text."
_ADVICE = {
    "spark.driver.maxResultSize": "Raise spark.driver.maxResultSize and spark.driver.memory.",
    "No module named": "Install baserate, with its spark extra, on every executor.",
    "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND": "Set spark.checkpoint.dir to outlast many lost executors.",
    NOT_UTF8: "Save it as UTF-8, or drop --engine spark.",
    "INVALID_PARAMETER_VALUE.CHARSET": "Save it as UTF-8, or drop --engine spark.",
    "CSV header does not conform": "Give every file the same header, or drop --engine spark.",
    "Number of column in CSV header": "Give every file the same header, or drop --engine spark.",
    "CONFLICTING_": "Give every file the same partition folders, or drop --engine spark.",
    "MALFORMED_RECORD": "Give every line the fields of the header, or drop --engine spark.",
    "FAILED_READ_FILE": "Check that every executor can read it, and that it is whole.",
}


@contextmanager
def explained() -> Iterator[None]:
    """Turn the failures that the user can mend into messages."""
    try:
        with warnings.catch_warnings():
            # PySpark warns of its pandas support, which nothing here uses.
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
            yield
    except InputError:
        raise
    except Exception as error:
        if ours := _OURS.search(told := str(error)):
            raise InputError(ours[1]) from None
        for sign, advice in _ADVICE.items():
            if line := next((line for line in told.splitlines() if sign in line), None):
                raise InputError(f"Spark stopped: {line.strip()[:400]} {advice}") from None
        raise


def collect_all(queries: Sequence[DataFrame]) -> list[pl.DataFrame]:
    with explained():
        return [pl.DataFrame(query.toArrow()) for query in queries]


def persist(rows: DataFrame) -> DataFrame:
    """A checkpoint is never computed again, so rows keep their numbers if an executor dies."""
    settings = rows.sparkSession.conf
    with explained():
        if settings.get("spark.checkpoint.dir", None):
            return rows.checkpoint()
        alone = re.fullmatch(r"local(\[.*)?", settings.get("spark.master", None) or "")
        level = StorageLevel.DISK_ONLY if alone else StorageLevel.DISK_ONLY_2
        return rows.localCheckpoint(storageLevel=level)


def numbered(rows: DataFrame, name: str = role.ROW) -> tuple[DataFrame, int]:
    """Keep the rows with their positions, and count them."""
    rows, stretches = _shifted(_marked(rows, functions.spark_partition_id()), name)
    return rows, int(stretches["rows"].sum())


def _marked(rows: DataFrame, stretch: Column) -> DataFrame:
    """Store each row with its place in its stretch, which lies in one partition."""
    marks = {_STRETCH: stretch, _PLACE: functions.monotonically_increasing_id()}
    return persist(rows.withColumns(marks))


def numbered_files(rows: DataFrame, splits: bool) -> tuple[DataFrame, list[int]]:
    """Number in the order of the files, where Spark's own is by size. Count each file's rows."""
    path = functions.col("_metadata.file_path")
    if splits:
        start = functions.format_string("%020d", "_metadata.file_block_start")
        rows = _marked(rows, functions.concat_ws("/", path, start))
    else:
        rows = rows.withColumns({_STRETCH: path, _PLACE: rows["_metadata.row_index"]})
    rows, stretches = _shifted(rows, role.ROW)
    file = pl.col(_STRETCH).str.replace("/[0-9]{20}$", "")
    return rows, stretches.group_by(file, maintain_order=True).sum()["rows"].to_list()


def _shifted(rows: DataFrame, name: str) -> tuple[DataFrame, pl.DataFrame]:
    """Places count up within each stretch, and a shift makes them run on from the last."""
    counts = functions.count("*").alias("rows"), functions.min(_PLACE).alias("first")
    (found,) = collect_all([rows.groupBy(_STRETCH).agg(*counts)])
    order = pl.col(_STRETCH)
    found = found.sort(order.str.split("/") if found[_STRETCH].dtype == pl.String else order)
    shift = pl.col("rows").cum_sum() - pl.col("rows") - pl.col("first")
    shifted = with_local(rows, found.select(_STRETCH, shift.alias(_SHIFT)), [_STRETCH], "left")
    shifted = shifted.withColumn(name, functions.col(_PLACE) + functions.col(_SHIFT))
    return shifted.drop(_STRETCH, _PLACE, _SHIFT), found


def with_hash(rows: DataFrame, name: str, columns: Sequence[str]) -> DataFrame:
    """Spark's hash passes over a null, so that (1, null) would equal (null, 1)."""
    blanks = (functions.col(column).isNull() for column in columns)
    return rows.withColumn(name, functions.xxhash64(*columns, *blanks))


def with_uniform(rows: DataFrame, name: str, seed: int) -> DataFrame:
    hashed = functions.xxhash64(functions.lit(seed).cast("long"), role.ROW)
    return rows.withColumn(name, functions.shiftrightunsigned(hashed, 11) / 2.0**53)


def with_local(rows: DataFrame, frame: pl.DataFrame, on: Sequence[str], how: JoinKind) -> DataFrame:
    table = as_arrow(frame)
    with explained():
        small = rows.sparkSession.createDataFrame(table, as_spark(table.schema))
    joined = rows.join(functions.broadcast(small), list(on), how)
    return joined.select(*rows.columns, *(c for c in joined.columns if c not in rows.columns))


def with_computed(
    rows: DataFrame, inputs: Sequence[str], work: Work, added: pl.Schema, advance: Advance
) -> DataFrame:
    def compute(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in gathered(batches):
            found = as_arrow(work(pl.DataFrame(table.select(inputs))).cast(added))
            for name in added:
                table = table.append_column(name, found[name])
            yield from table.to_batches()

    new = as_spark(as_arrow(added.to_frame()).schema)
    with explained():
        return rows.mapInArrow(compute, type(new)([*rows.schema, *new]))


def reduce_batches(
    rows: DataFrame, work: Work, merge: Work, schema: pl.Schema, advance: Advance
) -> pl.DataFrame:
    """Each partition is reduced, and then each of a few groups of partitions."""

    def reducing(step: Work) -> Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]:
        def reduce(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            found = schema.to_frame()
            for table in gathered(batches):
                found = merge(pl.concat([found, step(pl.DataFrame(table)).cast(schema)]))
            yield from as_arrow(found).to_batches()

        return reduce

    types = as_spark(as_arrow(schema.to_frame()).schema)
    groups = math.isqrt(int(rows.sparkSession.conf.get("spark.sql.shuffle.partitions")))
    with explained():
        parts = rows.mapInArrow(reducing(work), types)
        parts = parts.repartition(groups, functions.spark_partition_id())
        return merge(collect_all([parts.mapInArrow(reducing(lambda part: part), types)])[0])


def with_rank(rows: DataFrame, name: str, by: str, height: int) -> DataFrame:
    ranked, _ = numbered(rows.orderBy(functions.desc(by), role.ROW), name)
    return ranked.withColumn(name, functions.col(name) + 1)


def hstack(rows: DataFrame, others: DataFrame) -> DataFrame:
    added = (name for name in others.columns if name != role.ROW)
    return rows.join(others, role.ROW).select(*rows.columns, *added)


def in_order(rows: DataFrame) -> DataFrame:
    return rows.orderBy(role.ROW)


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Spark's batches are too short for the work on each to pay."""
    held, rows = [], 0
    for batch in batches:
        held.append(batch)
        if (rows := rows + batch.num_rows) >= BATCH_ROWS:
            yield pa.Table.from_batches(held)
            held, rows = [], 0
    if rows:
        yield pa.Table.from_batches(held)


def as_arrow(frame: pl.DataFrame) -> pa.Table:
    """Spark reads no unsigned numbers, and by default only Arrow's shorter strings."""
    signed = frame.with_columns(pl.selectors.unsigned_integer().cast(pl.Int64))
    table = signed.to_arrow(compat_level=pl.CompatLevel.oldest())
    types = [pa.string() if kind == pa.large_string() else kind for kind in table.schema.types]
    return table.cast(pa.schema(zip(table.column_names, types, strict=True)))


def as_spark(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)
