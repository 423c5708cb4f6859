import json
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import baserate as br
from baserate.datasets import card_transactions
from baserate.errors import InputError
from baserate.evidence.labels import distinct_counts
from baserate.evidence.review.sample import allocate
from baserate.options.commands import EvaluateOptions
from baserate.stats import cases_needed
from baserate.tables import collect, role
from baserate.workflow.dataset import open_dataset
from tests.cli.program import app
from tests.evidence.tables import moments

DATED = {"target": "fraud", "time": "ts", "entity": "customer", "known_at": "known_at"}
FULL = DATED | {"reviewed": "reviewed", "review_probability": "review_probability", "id": "id"}
FULL |= {"amount": "amount", "maturity": "60d", "by": ["country", "channel"], "score": "rule_score"}


@pytest.fixture(scope="module")
def cards():
    return card_transactions(150_000, seed=1)


@pytest.fixture(scope="module")
def full(cards):
    return br.audit(cards.table, **FULL)


def plain(rows=20_000, rate=0.2, seed=0, **columns):
    rng = np.random.default_rng(seed)
    return pl.DataFrame({"y": rng.random(rows) < rate, "x": np.arange(rows)}).with_columns(
        **columns
    )


def shown(found):
    return {kind for kind, rarity in found.rarity.items() if rarity.shown}


def failed(found):
    return {one.check: (one.rows, one.groups) for one in found.findings if one.rows}


def test_rates_follow_their_definitions(cards, full):
    mature = cards.table.filter(pl.col("ts") < datetime(2024, 10, 30))
    fraud = mature.filter(fraud=1)
    assert full.labels.as_of.date() == date(2024, 12, 29)
    assert {unit: rate.value for unit, rate in full.rates.items()} == pytest.approx(
        {
            "rows": fraud.height / mature.height,
            "entities": fraud["customer"].n_unique() / mature["customer"].n_unique(),
            "amount": fraud["amount"].sum() / mature["amount"].sum(),
        }
    )


def test_a_second_run_gives_the_same_report(cards, full):
    assert br.audit(cards.table, **FULL).report.to_json() == full.report.to_json()


def test_estimates_hold_the_simulated_truth(cards, full):
    assert full.review.prevalence.low < cards.truth["fraud"].mean() < full.review.prevalence.high
    december = cards.table["ts"] >= datetime(2024, 12, 1)
    last = full.late.cohorts.row(-1, named=True)
    assert (
        last["observed"]
        < last["low"]
        <= cards.truth["reported_at"].filter(december).count()
        <= last["high"]
    )
    assert 25 < full.late.suggested_days <= 60
    assert full.late.window_catches == 1
    assert (failed(full), full.gaps) == ({}, [])
    rates = full.review_by_score["review_rate"]
    assert (rates[0], rates[-1]) == pytest.approx((0.01, 1), abs=0.003)
    assert full.review_by_score["rows"].sum() == 150_000


def test_weights_restore_the_rates_of_a_thinned_table(cards, full):
    kept = cards.table.filter((pl.col("fraud") == 1) | (pl.col("id") % 10 == 0))
    found = br.audit(kept.with_columns(w=10 - 9 * pl.col("fraud")), **DATED, weight="w")
    assert found.late.eventual_rate.value == pytest.approx(full.late.eventual_rate.value, rel=0.02)
    thinned, whole = (one.timeline.periods()["rate"] for one in (found, full))
    np.testing.assert_allclose(thinned, whole, rtol=0.03)


def test_a_count_is_withheld_when_too_little_has_arrived(cards):
    reported = cards.table.filter(~pl.col("reviewed"))
    last = br.audit(reported, **DATED, as_of="2024-12-03").late.cohorts.row(-1, named=True)
    assert (last["eventual"], last["withheld"]) == (None, "too little has arrived")


@pytest.mark.parametrize(
    ("kinds", "table", "options"),
    [
        (set(), plain(g=pl.col("x") % 3, e=pl.col("x")), {"by": "g", "entity": "e"}),
        ({"outcome"}, plain(rate=0.004), {}),
        (
            {"exposure"},
            plain(e=pl.col("x") < 400, y=pl.col("y") & (pl.col("x") < 400)),
            {"exposed": "e"},
        ),
        (
            {"exposure"},
            plain(e=pl.when(pl.col("x") < 900).then(1.0).otherwise(0.01)),
            {"exposure": "e"},
        ),
        (
            {"measurement"},
            plain(r=pl.col("x") % 10 == 0, p=0.1, y=pl.col("y") & (pl.col("x") % 10 == 0)),
            {"reviewed": "r", "review_probability": "p"},
        ),
        ({"slice"}, plain(g=pl.col("x") < 6), {"critical": "g=true"}),
        ({"definition"}, plain(e=pl.col("x") // 10), {"entity": "e"}),
    ],
)
def test_each_kind_of_rarity_is_told_from_the_others(kinds, table, options):
    found = br.audit(table, target="y", **options)
    assert shown(found) == kinds
    assert all(found.report.to_dict()["rarity"][kind]["advice"] for kind in kinds)


@pytest.mark.parametrize("keys_in_a_pass", [2, 10**7])
def test_faulty_rows_are_counted_and_listed(monkeypatch, keys_in_a_pass):
    monkeypatch.setattr(distinct_counts, "_KEYS_IN_A_PASS", keys_in_a_pass)
    table = pl.DataFrame(
        {
            "id": ["a", "a", "b", "c", "d", "e"],
            "x": [1, 2, None, None, 5, 6],
            "t": moments(*["2024-03-02 10:00"] * 6),
            "k": moments(None, None, "2024-03-05", None, "2024-03-01", "2024-03-02"),
            "y": [0, 0, 1, 0, 1, 1],
        }
    )
    found = br.audit(table, target="y", id="id", time="t", known_at="k")
    assert failed(found) == {
        "duplicate_ids": (2, 1),
        "opposite_labels": (2, 1),
        "outcome_before_event": (1, None),
    }
    assert found.problem_rows().collect()["id"].to_list() == ["a", "a", "b", "c", "d"]


def test_entities_are_counted_exactly_in_several_passes(monkeypatch):
    monkeypatch.setattr(distinct_counts, "_KEYS_IN_A_PASS", 2_000)
    assert (
        br.audit(plain(e=pl.col("x") // 4), target="y", entity="e").rates["entities"].total == 5_000
    )


@pytest.mark.parametrize(("value", "lacks"), [(0, "positives"), (None, "labels")])
@pytest.mark.parametrize("place", [None, "country=US"])
def test_a_missed_join_is_located(cards, value, lacks, place):
    missed = pl.col("ts").is_between(datetime(2024, 4, 1), datetime(2024, 7, 1))
    missed &= (pl.col("country") == "US") | (place is None)
    table = cards.table.with_columns(fraud=pl.when(missed).then(value).otherwise("fraud"))
    (gap,) = br.audit(table, **DATED, by="country").gaps
    assert (gap.lacks, gap.slice) == (lacks, place)
    assert abs((gap.first - date(2024, 4, 1)).days) < 10 > abs((gap.last - date(2024, 7, 1)).days)


def test_a_slice_without_any_label_is_a_gap_even_without_times():
    table = plain(rate=0.02, g=pl.col("x") % 4, y=pl.col("y") & (pl.col("x") % 4 > 0))
    (gap,) = br.audit(table, target="y", by="g").gaps
    assert (gap.slice, gap.first, gap.rows, gap.observed) == ("g=0", None, 5_000, 0)


def test_labels_from_a_second_file(tmp_path):
    (tmp_path / "rows.csv").write_text(
        "id,t\n" + "".join(f"00{i},2024-01-0{i}\n" for i in range(1, 7))
    )
    lines = (
        "001,1,2024-03-01\n001,1,2024-01-20\n002,0,\n003,0,2024-01-05\n003,1,2024-04-01\n099,1,\n"
    )
    (tmp_path / "labels.csv").write_text("id,y,k\n" + lines)
    given = {"target": "y", "id": "id", "time": "t", "labels": tmp_path / "labels.csv"}
    found = br.audit(tmp_path / "rows.csv", **given, known_at="k", as_of="2024-02-01")
    states = found.row_states().collect()
    assert states["id"][0] == "001"
    assert states["state"].to_list() == ["positive", *["presumed_negative"] * 2, *["unknown"] * 3]
    join = found.join
    assert (join.unmatched_keys, join.duplicate_keys, join.conflicting_keys) == (1, 2, 1)
    assert br.audit(tmp_path / "rows.csv", **given, unlisted="negative").states["unknown"] == 0


def test_a_list_of_events_leaves_the_other_rows_presumed_negative():
    rows, events = pl.DataFrame({"id": [1, 2, 3]}), pl.DataFrame({"id": [2], "y": ["yes"]})
    for labels in (events, events.drop("y")):
        states = br.audit(rows, target="y", id="id", labels=labels).states
        assert (states["positive"], states["presumed_negative"]) == (1, 2)
    with pytest.raises(InputError, match="--id"):
        br.audit(rows, target="y", labels=events)
    with pytest.raises(InputError, match="matches"):
        br.audit(rows, target="y", id="id", labels=events.with_columns(id=9))


def test_propensities_come_from_the_random_rows():
    groups = [(100, 1, 1, 1), (900, 0, 1, 1), (600, 1, 1, 0), (900, 0, 1, 0), (18_500, 0, 0, 0)]
    counts, *columns = zip(*groups, strict=True)
    table = pl.DataFrame(dict(zip(["y", "seen", "random"], columns, strict=True)))
    table = table[np.repeat(np.arange(5), counts)]
    whole = br.audit(table, target="y", exposed="seen", randomized="random")
    seen = br.audit(table.filter(seen=1), target="y", randomized="random", population=20_000)
    for found in (whole.propensities, seen.propensities):
        assert (found.chosen_rate.value, found.random_rate.value) == (0.4, 0.1)
        assert (found.positive.value, found.negative.value) == pytest.approx((0.3, 0.05))
        assert found.ratio.low < 6 < found.ratio.high
    assert "Rate in random rows" in whole.report.to_html()


def test_collecting_the_planned_cases_settles_the_slice():
    def audit(clean):
        table = pl.concat([plain(rate=0.002, g=pl.lit("a")), plain(clean, 0, g=pl.lit("b"))])
        return br.audit(table, target="y", critical="g=b", max_rate=0.01, min_evidence=1)

    more = audit(100).plan["more_if_clean"].item()
    assert more == cases_needed(0.01) - 100
    assert audit(100 + more).plan["verdict"].item() == "shown acceptable"
    assert audit(99 + more).plan["verdict"].item() == "insufficient evidence"


def test_review_sample_is_random_stratified_and_weighs_up_to_the_table(cards):
    given = FULL | {"critical": ["country=NO,channel=atm", "country=XX"], "review_size": 300}
    found = br.audit(cards.table, **given)
    sample = found.review_sample()
    unverified = cards.table.filter(~pl.col("reviewed"), fraud=0).height
    assert sample.height == sample["id"].n_unique() == 300
    assert (1 / sample["review_probability"]).sum() == pytest.approx(unverified, rel=1e-3)
    assert sample["fraud"].sum() == 0
    thin = sample.filter(review_stratum="country=NO, channel=atm")
    assert thin.height >= 50 and thin.select("country", "channel").unique().row(0) == ("NO", "atm")
    assert "earlier_review_probability" in sample
    assert sample.equals(found.review_sample())
    assert not sample.equals(br.audit(cards.table, **given, seed=1).review_sample())


@pytest.mark.parametrize("unreviewed", ["absent", "blank", "reported", "reported without a chance"])
def test_audit_and_evaluate_weigh_reviewed_rows_alike(unreviewed):
    seen, likely = pl.col("r"), pl.col("x") < 100
    table = plain(p=pl.when(likely).then(1.0).otherwise(0.1), r=likely | (pl.col("x") % 10 == 0))
    table = table.with_columns(y=pl.col("y") & (likely | (pl.col("x") < 500)))
    reviews = table.filter(seen)
    truth = np.average(reviews["y"], weights=1 / reviews["p"])
    labelled = seen | (pl.col("y") & unreviewed.startswith("reported"))
    table = reviews if unreviewed == "absent" else table.with_columns(y=pl.when(labelled).then("y"))
    table = table.with_columns(p=pl.when(seen | ("chance" not in unreviewed)).then("p"))
    given = {"target": "y", "reviewed": "r", "review_probability": "p"}
    assert br.audit(table, **given).rates["rows"].value == pytest.approx(truth)
    rows = open_dataset(table, EvaluateOptions(**given, score="x"), scores=["x"])
    used = collect(rows.usable.select(role.LABEL, w=rows.given_weight))
    assert np.average(used[role.LABEL], weights=used["w"]) == pytest.approx(truth)


def test_letter_case_and_spaces_do_not_split_a_slice():
    table = plain(g=pl.Series(["NO", "NO", "no ", "DE"] * 5_000))
    found = br.audit(table, target="y", by="g", critical="g=No")
    assert found.slices.table.select("slice", "rows").rows() == [("g=NO", 15_000), ("g=DE", 5_000)]
    assert set(found.review_sample().filter(review_stratum="g=NO")["g"]) == {"NO", "no "}


def test_allocation_covers_every_stratum_without_overdrawing():
    assert allocate(np.array([3, 1_000, 100_000]), 100).tolist() == [3, 20, 77]
    assert allocate(np.array([3, 4]), 100).tolist() == [3, 4]
    assert allocate(np.array([3, 4, 5]), 1).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "labels", [[0] * 30, [1] * 30, [None] * 29 + [0], [1] + [0] * 29, [1, None, 0] * 10]
)
@pytest.mark.parametrize("maturity", [None, "13m"])
def test_degenerate_tables_still_get_a_report(cards, labels, maturity):
    table = cards.table.head(30).with_columns(fraud=pl.Series(labels), known_at="ts", w=2.0)
    given = {"maturity": maturity, "critical": "country=XX", "weight": "w", "exposure": "amount"}
    report = br.audit(table, **FULL | given).report
    assert sum(json.loads(report.to_json())["states"].values()) == 30
    assert "Collection plan" in repr(report)


def test_command_writes_reports_without_rows_and_lists_with_them(cards, tmp_path):
    table = cards.table.head(20_000).with_columns(country=pl.col("country").replace("US", "<b>$x$"))
    table.write_parquet(tmp_path / "cards.parquet")
    options = [
        f"--{k.replace('_', '-')}={v}"
        for k, v in (FULL | {"by": "country", "maturity": "20d"}).items()
    ]
    words = ["audit", str(tmp_path / "cards.parquet"), *options, "-o", str(tmp_path), "--states"]
    result = CliRunner().invoke(app, [*words, "--json"])
    printed, page = json.loads(result.stdout), (tmp_path / "report.html").read_text()
    assert (printed["rows"], printed["positives"]) == (20_000, table["fraud"].sum())
    assert "<b>" not in page and "country=&lt;b&gt;$x$" in page
    assert table["customer"][0] not in page + result.stdout
    assert pl.read_csv(tmp_path / "review_sample.csv").height == 500
    assert pl.read_parquet(tmp_path / "states.parquet")["matures_on"][0] == date(2024, 1, 22)
