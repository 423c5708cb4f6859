"""Free text is learned and scored on Spark as on Polars."""

import pytest

import baserate as br
from tests.models.test_text import notes
from tests.spark.frames import gathered, spread


def test_fit_and_score(spark):
    (texts, y), (later, _) = notes(800), notes(200, seed=1)
    training = texts.with_columns(y=y)
    there, here = (
        br.fit(table, "y", learner="logistic", jobs=1)
        for table in (spread(spark, training), training)
    )
    expected = here.apply(later)["probability"].to_numpy()
    assert expected.max() > 10 * expected.min()
    scored = gathered(there.apply(spread(spark, later)))
    assert scored["probability"].to_numpy() == pytest.approx(expected)
