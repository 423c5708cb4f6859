"""Bands, stray dates, label delays and a cap on entities give on Spark what they give on Polars."""

from datetime import datetime, timedelta

import narwhals as nw
import numpy as np
import polars as pl

import baserate as br
from baserate.tables import collect, role
from baserate.workflow.scoring.entity_queue import cap_entities


def test_an_audit_with_bands_a_stray_date_and_a_delay(spark, tmp_path):
    times = [datetime(2024, 1, 1) + timedelta(hours=5 * row) for row in range(600)]
    rows = pl.DataFrame({"t": [*times[:-1], datetime(2025, 5, 1)], "k": times})
    rows = rows.with_columns(age=pl.int_range(600) % 70, y=pl.int_range(600) % 11 == 0)
    rows.write_parquet(path := str(tmp_path / "rows.parquet"))
    options = {"time": "t", "known_at": "k", "maturity": "30d", "label_delay": "36h", "by": "age"}
    there, here = (br.audit(table, "y", **options) for table in (spark.read.parquet(path), rows))
    assert (there.states, there.slices.bands) == (here.states, here.slices.bands)
    assert there.slices.table["slice", "rows"].equals(here.slices.table["slice", "rows"])
    known = [
        collect(found.labels.rows.select(at=found.labels.labelling.known_from()))["at"].sort()
        for found in (there, here)
    ]
    assert known[0].to_list() == known[1].to_list()


def test_the_cap_on_entities(spark):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            role.ROW: np.arange(300),
            role.ENTITY: rng.integers(0, 40, 300).astype(str),
            "flag": rng.random(300) < 0.5,
            "rank": rng.permutation(300) + 1,
            "period": rng.integers(0, 3, 300),
        }
    )
    capacity, names = br.Capacity(5, "day", entities=True), {n: n for n in rows.columns[2:]}
    there, here = (
        collect(cap_entities(nw.from_native(table), capacity, 300, **names)).sort(role.ROW)["flag"]
        for table in (spark.createDataFrame(rows.to_arrow()), rows.lazy())
    )
    assert there.to_list() == here.to_list()
