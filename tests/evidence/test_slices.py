import numpy as np
import polars as pl
import pytest
from scipy import stats

from baserate.errors import InputError
from baserate.evidence import slices
from baserate.evidence.slicing.verdicts import p_exceeds
from baserate.options.labels import Slicing
from baserate.stats import proportion, rate
from baserate.tables import role


def counted(**groups):
    """Rows for groups given as (events, rows)."""
    names = np.repeat(list(groups), [rows for _, rows in groups.values()])
    labels = np.concatenate([np.arange(rows) < events for events, rows in groups.values()])
    return pl.DataFrame({"g": names, role.LABEL: labels})


def by_name(found):
    return {row["slice"]: row for row in found.table.iter_rows(named=True)}


def verdicts(found):
    return dict(found.table.select("slice", "verdict").rows())


def test_three_verdicts_and_exact_intervals():
    found = slices(counted(bad=(60, 2_000), big=(100, 50_000), thin=(0, 200)), ["g"])
    assert verdicts(found) == {
        "g=bad": "shown worse",
        "g=big": "shown acceptable",
        "g=thin": "insufficient evidence",
    }
    bad, exact = by_name(found)["g=bad"], proportion(60, 2_000)
    assert (bad["rate_low"], bad["rate_high"]) == pytest.approx((exact.low, exact.high))
    assert by_name(found)["g=thin"]["rate_high"] == pytest.approx(0.01487, abs=1e-5)
    assert found.overall["rate"].high == pytest.approx(proportion(160, 52_200).high)


@pytest.mark.parametrize(
    "table",
    [(5, 20, 3, 100), (9, 10, 50, 100), (30, 2000, 200, 90_000), (4, 4, 0, 7), (6, 50, 0, 9000)],
)
def test_comparison_is_fishers_exact_test(table):
    k, n, j, m = table
    exact = stats.fisher_exact([[k, n - k], [j, m - j]], alternative="greater").pvalue
    found = p_exceeds(np.array([[k], [n]], float), np.array([[j], [m]], float), 1)
    assert found[0] == pytest.approx(exact, rel=0.02, abs=1e-9)


def test_limit_and_minimum_evidence_are_the_users():
    rows = counted(a=(4, 10), b=(0, 3_000))
    assert verdicts(slices(rows, ["g"], Slicing(max_rate=0.01))) == {
        "g=a": "insufficient evidence",
        "g=b": "shown acceptable",
    }
    assert verdicts(slices(rows, ["g"], Slicing(max_rate=0.01, min_evidence=3)))["g=a"] == (
        "shown worse"
    )
    assert (
        slices(rows, ["g"], Slicing(max_rate=0.01, min_evidence=50)).counts["insufficient evidence"]
        == 2
    )


def test_crossings_blanks_and_critical_slices_without_rows():
    rows = pl.DataFrame(
        {
            "rows": ["NA", "NA", None, "DE"],
            "b": [1.0, 2.0, float("nan"), 1.0],
            "c": [True, False, True, True],
            role.LABEL: [True, False, False, None],
        }
    )
    critical = ["ROWS=na", {"b": 2, "rows": "FR"}, "c=True"]
    table = slices(rows, ["rows", "b"], Slicing(critical=critical)).table
    assert table.filter("critical").select("slice", "rows").rows() == [
        ("rows=NA", 2),
        ("c=true", 3),
        ("rows=FR, b=2", 0),
    ]
    assert table.height == 3 + 3 + 4 + 2
    assert "rows=(blank), b=(blank)" in table["slice"]
    assert set(table["verdict"]) == {"insufficient evidence"}


def test_a_model_is_judged_on_recall_not_on_the_rate():
    rows = counted(risky=(400, 2_000), missed=(60, 5_000), usual=(300, 30_000), empty=(0, 200))
    place = pl.int_range(pl.len()).over("g")
    caught = pl.when(pl.col("g") == "missed").then(place < 12).otherwise(place % 10 > 0)
    found = slices(rows.with_columns(flag=caught & pl.col(role.LABEL)), ["g"], flag="flag")
    named = by_name(found)
    assert (named["g=missed"]["verdict"], named["g=missed"]["worse_in"]) == (
        "shown worse",
        "recall",
    )
    assert named["g=missed"]["recall"] == 0.2
    assert named["g=risky"]["verdict"] == "shown acceptable"
    assert (named["g=empty"]["recall"], named["g=empty"]["verdict"]) == (
        None,
        "insufficient evidence",
    )


def test_sampled_negatives_are_weighted_for_precision_only():
    rows = counted(a=(20, 1_020))
    sampled = pl.col(role.LABEL) | (pl.int_range(pl.len()) % 10 == 0)
    sampling_weight = pl.when(pl.col(role.LABEL)).then(1.0).when(sampled).then(10.0)
    rows = rows.with_columns(flag=pl.when(sampled).then(True), n=sampling_weight)
    found = slices(rows, ["g"], flag="flag", sampling_weight="n").overall
    assert found["precision"].value == found["rate"].value == pytest.approx(20 / 1_020)


def test_one_burst_is_one_piece_of_evidence():
    rows = counted(burst=(20, 500), usual=(200, 50_000))
    assert verdicts(slices(rows, ["g"]))["g=burst"] == "shown worse"
    entity = pl.int_range(pl.len()).clip(lower_bound=19).cast(pl.String).alias(role.ENTITY)
    assert verdicts(slices(rows.with_columns(entity), ["g"]))["g=burst"] == "insufficient evidence"


def test_exposure_is_the_denominator_when_given():
    rows = counted(long=(100, 1_000), short=(10, 1_000))
    years = pl.when(pl.col("g") == "long").then(10.0).otherwise(1.0).alias(role.EXPOSURE)
    long = by_name(slices(rows.with_columns(years), ["g"]))["g=long"]
    exact = rate(100, 10_000)
    assert (long["rate"], long["rate_high"]) == pytest.approx((exact.value, exact.high), rel=1e-5)
    assert (long["exposure"], long["p_value"]) == (10_000, 1)


@pytest.mark.parametrize("weight", [0.01, 250.0])
def test_a_constant_weight_changes_nothing(weight):
    rows = counted(a=(30, 1_000), b=(30, 3_000), c=(0, 500))
    plain = slices(rows, ["g"]).table
    weighted = slices(rows.with_columns(pl.lit(weight).alias(role.WEIGHT)), ["g"]).table
    for column in ("rate", "rate_low", "rate_high", "p_value"):
        np.testing.assert_allclose(weighted[column], plain[column], rtol=1e-6)


def test_too_many_slices_and_bad_critical_slices_are_refused():
    rows = pl.DataFrame({"key": np.arange(100_001).astype(str), role.LABEL: False})
    with pytest.raises(InputError, match="100,000 slices"):
        slices(rows, ["key"])
    with pytest.raises(InputError, match="lacks"):
        slices(rows, [], Slicing(critical="country=NO"))
    with pytest.raises(InputError, match="country=NO"):
        Slicing(critical="Norway")


def test_no_columns_gives_no_slices_and_the_overall_rate():
    found = slices(counted(a=(3, 100)), [])
    assert (found.table.height, found.overall["rate"].value) == (0, 0.03)
