import numpy as np
import polars as pl
import pytest

import baserate as br
from baserate.errors import InputError
from baserate.evidence import review_weighted
from tests.evidence.tables import states_of

ROLES = {"reviewed": "r", "review_probability": "p"}


def table(*groups):
    """Each group is (rows, label, reviewed, probability, flag)."""
    counts, *columns = zip(*groups, strict=True)
    frame = pl.DataFrame(dict(zip("yrpf", columns, strict=True)), strict=False)
    return frame[np.repeat(np.arange(len(counts)), counts)]


def weigh(frame, **roles):
    return review_weighted(states_of(frame, **(roles or ROLES)).rows, flag="f")


ALERTS = (100, 1, True, 1.0, True), (400, 0, True, 1.0, True)


def audit_finding(missed, unreviewed=0, chance=0.01):
    audited = (missed, 1, True, 0.01, False), (200 - missed, 0, True, 0.01, False)
    return table(*ALERTS, *audited, (19_800, unreviewed, False, chance, False))


@pytest.mark.parametrize(("unreviewed", "chance"), [(0, 0.01), (None, 0.01), (None, None)])
def test_each_review_stands_for_the_inverse_of_its_chance(unreviewed, chance):
    found = weigh(audit_finding(3, unreviewed, chance))
    assert found.prevalence.value == pytest.approx(400 / 20_500)
    assert (found.recall.value, found.precision.value) == pytest.approx((0.25, 0.2))
    assert found.label_frequency.value == pytest.approx(103 / 400)
    assert (found.unreachable, found.prevalence_bounds) == (0, None)


def test_a_table_of_reviewed_rows_alone_keeps_its_weights():
    assert weigh(audit_finding(3).filter("r")).recall.value == pytest.approx(0.25)


def test_blank_labels_mark_the_unreviewed_rows():
    found = weigh(audit_finding(3, None), review_probability="p")
    assert found.recall.value == pytest.approx(0.25)
    with pytest.raises(InputError, match="--reviewed"):
        weigh(audit_finding(3), review_probability="p")


def test_an_audit_that_finds_nothing_is_not_certain():
    recall = weigh(audit_finding(0)).recall
    # None in 200 allows 1.83% of 20,000 rows: 366 missed events.
    assert recall.value == 1
    assert recall.low == pytest.approx(100 / 466, abs=0.05)


def test_there_are_never_fewer_events_than_labels():
    reported = pl.concat([audit_finding(0), table((50, 1, False, 0.01, False))])
    assert weigh(reported).recall.value == pytest.approx(100 / 150)


def test_rows_that_could_never_be_reviewed_give_bounds():
    found = weigh(table(*ALERTS, (20, 1, False, 0.0, False), (480, 0, False, 0.0, False)))
    assert (found.unreachable, found.prevalence.value) == (500, 0.2)
    assert found.prevalence_bounds == pytest.approx((0.12, 0.6), abs=0.02)
    assert found.recall_bounds == pytest.approx((100 / 600, 100 / 120), abs=0.03)


def test_without_probabilities_only_bounds_are_claimed():
    found = weigh(audit_finding(3), reviewed="r")
    assert not found.weighted
    assert found.prevalence_bounds[0] < 103 / 20_500 < 0.97 < found.prevalence_bounds[1]
    assert review_weighted(states_of(audit_finding(3)).rows) is None


def test_an_audit_weighs_its_rates_when_only_reviews_have_labels():
    table = audit_finding(0, None).with_columns(g=pl.int_range(pl.len()) % 2)
    found = br.audit(table, target="y", by="g", **ROLES)
    assert found.rates["rows"].value == pytest.approx(100 / 20_500)
    assert found.slices.table["rate"].to_list() == pytest.approx([100 / 20_500] * 2)
    assert found.rates["rows"].high >= 466 / 20_500


def test_intervals_hold_for_a_thin_audit():
    """A 1% audit that expects one missed positive, where the true recall is a half."""
    chances = [0.366, 0.370, 0.185, 0.061, 0.015, 0.003]
    recalls = [weigh(audit_finding(missed)).recall for missed in range(6)]
    assert sum(c for c, r in zip(chances, recalls, strict=True) if r.low <= 0.5 <= r.high) > 0.95
