"""Polars frames as Spark frames and back."""

import polars as pl
from pyspark.sql.pandas.types import from_arrow_schema


def spread(spark, frame, cuts=(0.1, 0.1, 0.7)):
    """The same rows in the same order, in uneven partitions of which one is empty."""
    edges = [0, *(int(cut * frame.height) for cut in cuts), frame.height]
    whole = None
    for start, end in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        table = frame[start : max(end, start + 1)].to_arrow(compat_level=pl.CompatLevel.oldest())
        part = spark.createDataFrame(table, from_arrow_schema(table.schema, True)).coalesce(1)
        part = part if end > start else part.filter("xxhash64(monotonically_increasing_id()) = 0")
        whole = part if whole is None else whole.union(part)
    return whole


def gathered(frame):
    return pl.DataFrame(frame.toArrow())
