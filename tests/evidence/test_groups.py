import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import baserate as br
from baserate.evidence.slicing.groups import group_figures
from baserate.metrics import Evaluation
from baserate.report.sections.groups import groups_section

RANDOM = np.random.default_rng(0)
AGE, CHANCE = RANDOM.integers(18, 90, 4_000), RANDOM.beta(0.5, 6, 4_000)
TABLE = pl.DataFrame(
    {
        "age": pl.Series(AGE).scatter(range(100), None),
        "store_id": AGE,
        "debt": RANDOM.lognormal(8, 1, 4_000) * (RANDOM.random(4_000) < 0.3),
        "y": RANDOM.random(4_000) < CHANCE * np.where(AGE >= 76, 3, 1),
    }
)


def test_numbers_are_cut_into_bands_unless_they_are_codes_or_critical():
    found = br.audit(TABLE, "y", by=["age", "store_id", "debt"], crossings=1)
    bands = found.slices.bands
    assert list(bands) == ["age", "debt"]
    assert len(bands["age"].names) == 5
    sizes = dict(found.slices.table.select("slice", "rows").rows())
    assert sizes[f"age={bands['age'].names[0]}"] == (AGE[100:] < bands["age"].edges[0]).sum()
    assert sizes["age=(blank)"] == 100
    assert sizes[f"debt={bands['debt'].names[0]}"] == pytest.approx(2_800, abs=80)
    assert found.sample.strata.height == 6
    assert not br.audit(TABLE, "y", by="age", critical="age=70").slices.bands


def test_each_group_gets_its_own_ranking_calibration_and_rates():
    found, tested = br.audit(TABLE, "y", by="age"), RANDOM.permutation(4_000)[:3_000]
    y, scores = TABLE["y"].to_numpy()[tested], CHANCE[tested]
    given = pl.Series(tested), Evaluation(y, scores), scores > 0.2
    groups = group_figures(found.slices, found.labels.rows, *given)
    assert [group.value for group in groups] == [*found.slices.bands["age"].names, "(blank)"]
    old, own = groups[-2], (AGE[tested] >= found.slices.bands["age"].edges[-1]) & (tested >= 100)
    assert old.roc_auc.value == pytest.approx(roc_auc_score(y[own], scores[own]))
    assert old.observed_over_expected.low > 1.5 > groups[0].observed_over_expected.high
    assert old.specificity.value == pytest.approx(np.mean(scores[own & ~y] <= 0.2))
    assert old.flag_rate.value == pytest.approx(np.mean(scores[own] > 0.2))
    assert len(groups_section(groups).blocks) == 2


def test_a_report_speaks_of_review_and_lateness_only_if_the_options_do():
    plain = repr(br.audit(TABLE, "y", by="age")).casefold()
    assert "higher rate" in plain
    for word in ("review", "unverified", "report,", "mature", "window", "shown worse"):
        assert word not in plain
    reviewed = TABLE.with_columns(seen=pl.col("y"))
    assert "unverified" in repr(br.audit(reviewed, "y", reviewed="seen"))
