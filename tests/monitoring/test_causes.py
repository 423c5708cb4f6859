import numpy as np
import polars as pl
import pytest

import baserate as br
from baserate.datasets import card_transactions
from tests.monitoring.worlds import AFTER, on_day, reviewing, watch, world

CARDS = {"target": "fraud", "time": "ts", "entity": "customer", "known_at": "known_at"}
CARDS |= {"reviewed": "reviewed", "review_probability": "review_probability"}
REVIEWS = {"reviewed": "seen", "review_probability": "chance"}
DRAW, DAY, SCORE = pl.col("draw"), pl.col("day"), pl.col("score")


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def by_cutoff(truth, before, after):
    chosen = pl.when(AFTER).then(after).otherwise(before) < SCORE
    return reviewing(truth, pl.when(chosen).then(1.0).otherwise(0.01))


@pytest.mark.parametrize(
    ("change", "cause", "where"),
    [
        ({}, None, None),
        ({"traffic": 2}, "volume", None),
        ({"mix": 4}, "mix", "channel=online"),
        ({"late_batch": 0.8}, "backfill", None),
        ({"review": 3}, "review_policy", None),
        ({"rise": 2}, "incidence", None),
        ({"rise": 4, "rise_in": "FR"}, "incidence", "country=FR"),
    ],
)
def test_each_simulated_cause_is_named_alone(change, cause, where):
    cards = card_transactions(50_000, rate=0.03, **change)
    found = br.monitor(cards.table, since=cards.since, **CARDS)
    assert found.causes == [cause] * bool(cause)
    assert [alarm.kind for alarm in found.alarms] == ["incidence"] * (cause == "incidence")
    assert cause is None or found.breakdown[cause].slice == where
    sizes = sum(one.size.value for one in found.breakdown.values())
    assert sizes == pytest.approx(found.result.observed - found.result.expected.value)


def test_without_delays_or_slices_the_sizes_are_plain_arithmetic():
    truth = world(rise=2, delay=0).filter(AFTER | (DRAW < 0.5)).drop("region")
    (rows, events), (rows_after, events_after) = (
        truth.group_by(AFTER).agg(pl.len(), pl.col("event").sum()).sort("day").drop("day").rows()
    )
    found = watch(truth).breakdown
    assert found["volume"].size.value == pytest.approx(events * (rows_after / rows - 1), rel=0.005)
    assert found["incidence"].factor.value == pytest.approx(
        events_after / rows_after * rows / events
    )
    assert found["backfill"].size.value == pytest.approx(0, abs=1e-6)


def test_young_cohorts_are_compared_with_old_ones_at_the_same_age():
    quiet, doubled = (watch(world(rows=40_000, delay=60, rise=rise)) for rise in (1, 2))
    assert quiet.causes == [] and covers(quiet.breakdown["incidence"].factor, 1)
    assert doubled.causes == ["incidence"] and covers(doubled.breakdown["incidence"].factor, 2)


def test_what_came_after_the_as_of_date_does_not_exist():
    truth = world(rise=2)
    cut = truth.filter(DAY < 150).with_columns(
        learned=pl.when(pl.col("learned") < 150).then("learned")
    )
    then, rebuilt = watch(cut).result, watch(truth, as_of=on_day(149)).result
    assert rebuilt.observed == then.observed
    assert rebuilt.breakdown == then.breakdown


@pytest.mark.parametrize("held", [~AFTER, DAY < 130, DAY.is_between(20, 50)])
@pytest.mark.parametrize("spread", [0.5, 10])
def test_labels_that_were_held_up_are_backfill(held, spread):
    landing = 135 + pl.col("amount") % spread
    truth = world().with_columns(
        learned=pl.when(held & (DRAW < 0.6)).then(landing).otherwise("learned")
    )
    found = watch(truth)
    assert found.causes == ["backfill"] and not found.alarms
    assert on_day(134).date() < found.result.batches[0].first < on_day(140).date()


def test_a_first_load_of_old_labels_is_no_rise():
    truth = world().filter(DAY < 125).with_columns(learned=pl.max_horizontal("learned", 90))
    assert watch(truth, as_of=on_day(124)).causes == []


def test_labels_that_always_come_in_lumps_are_no_batch():
    truth = world().with_columns(learned=(pl.col("learned") / 14).ceil() * 14)
    assert watch(truth).causes == []


def test_a_sudden_attack_is_incidence_and_dated():
    truth = world(delay=1).with_columns(event=pl.col("event") | ((DAY > 186) & (DRAW < 0.05)))
    found = watch(truth)
    assert found.causes == ["incidence"] and found.alarms[0].start == on_day(184).date()


def test_one_long_burst_on_one_customer_is_one_event():
    burst = DAY.is_between(150, 152)
    truth = world().with_columns(
        event=pl.col("event") | burst,
        learned=pl.when(burst).then(DAY).otherwise("learned"),
        who=pl.when(burst).then(0).otherwise(pl.int_range(1, pl.len() + 1)),
    )
    assert watch(truth).causes == ["incidence"]
    assert watch(truth, entity="who").causes == []


def test_bursts_are_seen_in_a_baseline_of_a_few_days():
    cards = card_transactions(30_000, rate=0.05, burst=12, days=10, fully_labelled=True)
    assert br.monitor(cards.table, target="fraud", time="ts", since=cards.since).result.burst > 4


def test_a_rise_shows_among_a_few_busy_entities():
    truth = world(rise=2).with_columns(machine=pl.int_range(pl.len()) % 8)
    assert watch(truth, entity="machine").causes == ["incidence"]


def test_a_wider_review_cannot_be_told_from_a_rise_without_more_data():
    found = watch(by_cutoff(world(rows=40_000), 0.1, 0.015), **REVIEWS)
    incidence = found.breakdown["incidence"]
    assert found.causes == ["review_policy"] and not found.alarms
    assert incidence.verdict == "cannot tell" and "--score" in incidence.needs
    assert covers(incidence.factor, 1) and 1.5 < found.result.smallest_rise < np.inf


@pytest.mark.parametrize("rise", [1, 2.5])
def test_scores_far_from_the_cutoff_see_past_a_wider_review(rise):
    truth = by_cutoff(world(rows=40_000, rise=rise), 0.04, 0.015)
    found = watch(truth, score="score", **REVIEWS)
    assert found.causes == ["review_policy", "incidence"][: 1 + (rise > 1)]
    assert covers(found.breakdown["incidence"].factor, rise)


@pytest.mark.parametrize("rise", [1, 2.5])
def test_a_thick_random_audit_sees_past_a_wider_review(rise):
    truth = reviewing(world(rows=40_000, rise=rise), pl.when(AFTER).then(0.8).otherwise(0.3))
    found = watch(truth.with_columns(blank=~pl.col("seen")), **REVIEWS)
    assert found.causes == ["review_policy", "incidence"][: 1 + (rise > 1)]


def test_a_review_change_in_one_slice_leaves_the_others_to_judge_by():
    wider = AFTER & (pl.col("region") == "south")
    found = watch(
        reviewing(world(rise=2.5), pl.when(wider).then(0.9).otherwise(0.1)), reviewed="seen"
    )
    assert found.causes == ["review_policy", "incidence"]
    assert found.breakdown["review_policy"].slice == "region=south"


@pytest.mark.parametrize("cutoff", [pl.lit(0.08), SCORE.quantile(0.97).over(AFTER)])
def test_a_rise_under_a_fixed_cutoff_or_capacity_is_no_change_of_policy(cutoff):
    truth = reviewing(world(rows=40_000, rise=3), (cutoff < SCORE).cast(float))
    assert watch(truth, reviewed="seen").causes == ["incidence"]


def test_a_narrower_review_is_no_fall():
    assert watch(by_cutoff(world(rows=40_000), 0.01, 0.2), **REVIEWS).causes == ["review_policy"]


def test_better_aimed_reviews_at_the_same_rate_are_no_rise():
    aimed = pl.when(pl.col("event")).then(0.95).otherwise(0.1)
    truth = reviewing(world(rows=40_000), pl.when(AFTER).then(aimed).otherwise(0.1))
    assert watch(truth, reviewed="seen").causes == ["review_policy"]


@pytest.mark.parametrize(("before", "after"), [(0.3, 0.9), (0.9, 0.3)])
def test_a_change_in_the_share_of_blank_labels_is_not_incidence(before, after):
    blank = pl.when(AFTER).then(after).otherwise(before) < DRAW
    found = watch(world(rows=40_000).with_columns(blank=blank))
    assert found.causes == [] and found.breakdown["incidence"].verdict == "cannot tell"


def test_days_whose_labels_are_all_blank_do_not_hide_a_rise():
    truth = world(rise=2.5, delay=0).with_columns(blank=DAY > 150)
    assert watch(truth).causes == ["incidence"]


def test_with_the_fewest_options_it_says_what_it_cannot_tell():
    found = watch(world(rise=2).drop("region"), known_at=None)
    assert found.causes == ["incidence"]
    for name, option in {
        "mix": "--by",
        "backfill": "--known-at",
        "review_policy": "--reviewed",
    }.items():
        assert (
            found.breakdown[name].verdict == "cannot tell" and option in found.breakdown[name].needs
        )
    assert "if the review policy is unchanged" in " ".join(repr(found).split())


def test_a_fall_counts_only_where_labels_cannot_be_late():
    halved = world(rise=0.4, delay=0)
    assert watch(halved, known_at=None).breakdown["incidence"].verdict == "cannot tell"
    for options in ({}, {"known_at": None, "maturity": "0d"}):
        found = watch(halved, **options)
        assert found.causes == ["incidence"] and not found.alarms[0].rising
    assert (
        watch(world(delay=15), known_at=None, maturity="45d").breakdown["incidence"].verdict
        == "not shown"
    )


def test_slices_are_not_chosen_from_the_outcome_or_the_calendar():
    truth = world(rise=2, delay=0).with_columns(
        status=pl.when("event").then(pl.lit("disputed")).otherwise(pl.lit("settled")),
        release=pl.format("r{}", DAY // 25),
    )
    found = watch(truth)
    assert found.result.by == ("region",) and found.causes == ["incidence"]


@pytest.mark.parametrize("dtype", [pl.Int32, pl.Float64, pl.String])
@pytest.mark.parametrize("codes", [2, 200])
def test_a_shift_among_codes_is_mix_without_by(dtype, codes):
    truth = world(delay=0)
    rng = np.random.default_rng(5)
    risky = rng.random(truth.height) < np.where(truth["day"] >= 100, 0.5, 0.15)
    truth = truth.with_columns(
        event=rng.random(truth.height) < np.where(risky, 0.1, 0.01),
        code=pl.Series(2 * rng.integers(codes // 2, size=truth.height) + risky).cast(dtype),
        idle=rng.integers(5, size=truth.height),
    )
    found = watch(truth)
    assert found.causes == ["mix"] and found.result.by == ("region", "code") and not found.alarms
    if dtype == pl.Int32:
        assert watch(truth, by="idle").result.by == ("idle", "code")


def test_a_count_that_the_events_themselves_drive_up_is_no_mix():
    cards = card_transactions(60_000, rate=0.04, rise=4, report_rate=0.2)
    assert "attempts" not in br.monitor(cards.table, since=cards.since, **CARDS).result.by


def test_a_size_without_a_verdict_says_why():
    truth = world(2, rows=60_000, delay=60).filter(AFTER | (DRAW < 0.96))
    found = watch(truth)
    assert found.causes == [] and found.breakdown["volume"].factor.low > 1
    assert [one.despite for one in found.breakdown.values()][:3] == ["small", None, "usual lag"]


def test_a_slice_keeps_its_identity_in_capitals():
    region = pl.col("region")
    truth = world(rise=4, rise_in="west")
    shouted = truth.with_columns(
        pl.when(DAY > 120).then(region.str.to_uppercase()).otherwise(region)
    )
    assert watch(shouted).breakdown == watch(truth).breakdown


def test_weights_and_exposure_are_the_denominator():
    kept = pl.col("event") | ~AFTER | (DRAW < 0.25)
    thinned = (
        world().filter(kept).with_columns(w=pl.when(AFTER & ~pl.col("event")).then(4).otherwise(1))
    )
    assert "incidence" in watch(thinned).causes
    assert watch(thinned, weight="w").causes == []
    longer = world(rise=2).with_columns(hours=1.0 + AFTER)
    assert watch(longer, exposure="hours").causes == ["volume"]


@pytest.mark.parametrize("every", ["1d", "1w", "1mo"])
def test_coarse_dates_are_no_change_of_volume(every):
    days = pl.datetime_range(pl.datetime(2024, 1, 1), pl.datetime(2025, 6, 29), "1d", eager=True)
    table = pl.DataFrame({"ts": days.dt.truncate(every).gather(np.arange(20 * len(days)) // 20)})
    table = table.with_columns(label=pl.int_range(pl.len()) % 37 == 0)
    found = br.monitor(table, target="label", time="ts", since="2025-04-16")
    assert found.causes == [] and found.breakdown["volume"].factor.value == pytest.approx(
        1, abs=0.04
    )


def test_times_may_be_numbers():
    truth = world(rise=4, rise_in="west", rows=40_000)
    table = truth.select("day", "region", "event", when=pl.when("event").then("learned"))
    found = br.monitor(table, target="event", time="day", known_at="when", since=100, as_of=200)
    assert found.causes == ["incidence"] and found.breakdown["incidence"].slice == "region=west"
    assert "<svg" in found.report.to_html()
