"""`with_ordered` on Spark: partition by the key, and replay each partition in order of time."""

from collections.abc import Callable, Iterable, Iterator

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, functions

from baserate.tables import role
from baserate.tables.engines.operations import Work
from baserate.tables.engines.ordered import computed, whole_times
from baserate.tables.engines.spark.operations import (
    BATCH_ROWS,
    as_arrow,
    as_spark,
    explained,
    persist,
)


def with_ordered(
    rows: DataFrame, source: DataFrame, key: str, start: Callable[[], Work], added: pl.Schema
) -> DataFrame:
    def compute(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        work = start()
        for batch in whole_times(map(pl.DataFrame, batches), BATCH_ROWS):
            yield from as_arrow(computed(work, batch)).to_batches()

    types = as_spark(as_arrow(pl.DataFrame(schema={**added, role.ROW: pl.Int64})).schema)
    by_key = functions.col(f"`{key.replace('`', '``')}`")
    partitioned = source.filter(by_key.isNotNull()).repartition(by_key)
    with explained():
        found = persist(partitioned.sortWithinPartitions(role.TIME).mapInArrow(compute, types))
    return rows.join(found, role.ROW, "left")
