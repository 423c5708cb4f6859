"""On Spark, history is replayed key by key, and agrees with Polars."""

import narwhals as nw
import pytest
from polars.testing import assert_frame_equal

import baserate as br
from baserate.features.history.stream import with_features
from baserate.tables import collect, role
from tests.features.history.streams import PLAN, in_one_batch, stream
from tests.spark.frames import gathered, spread
from tests.workflow.test_history import LATER, QUICK, ROLES, TRAINING


def test_the_features_are_the_same_to_the_bit(spark):
    rows = stream()
    past, new = (
        part.with_row_index(role.ROW).cast({role.ROW: int}) for part in (rows[:120], rows[100:])
    )
    tables = (nw.from_native(spread(spark, part)) for part in (new, past))
    found = collect(with_features(PLAN, *tables, 320)).sort(role.ROW)
    assert_frame_equal(found[PLAN.names], in_one_batch(rows)[100:], check_exact=True)


def test_fit_and_score(spark, tmp_path):
    options = ROLES | QUICK | {"history": "auto", "label_delay": "2d"}
    training, later = spread(spark, TRAINING), spread(spark, LATER)
    there, here = (br.fit(table, **options) for table in (training, TRAINING))
    assert there.history == here.history
    scored, expected = gathered(there.apply(later, past=training)), here.apply(LATER, past=TRAINING)
    assert scored["probability"].to_numpy() == pytest.approx(expected["probability"].to_numpy())
    with pytest.raises(br.InputError, match="On Spark, pass --past"):
        here.apply(later, state=tmp_path / "state.db")
