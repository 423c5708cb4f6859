"""On Spark, text, exposure and reasons give what they give on Polars."""

import numpy as np
from polars.testing import assert_frame_equal

import baserate as br
from tests.explain.test_reasons import planted
from tests.spark.frames import gathered, spread


def test_fit_and_score(spark):
    table = planted(1_500, 0)[0].select("amount", "note", "event")
    table = table.with_columns(years=np.random.default_rng(1).uniform(0.5, 1, 1_500))
    options = {"exposure": "years", "learner": "logistic", "independent": True, "jobs": 1}
    there, here = (br.fit(rows, "event", **options) for rows in (spread(spark, table), table))
    added = ["probability", "flag", "rate", "reason_1", "reason_2"]
    scored = gathered(there.apply(spread(spark, table)))
    assert_frame_equal(scored[added], here.apply(table)[added], check_dtypes=False)
    assert "note contains 'Refund'" in scored["reason_1"]
