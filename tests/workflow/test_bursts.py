from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import baserate as br
from baserate.options.commands import FitOptions
from baserate.workflow.preparation import prepare
from tests.workflow.cards import cards

pytestmark = pytest.mark.filterwarnings("ignore::baserate.BaserateWarning")
ROWS = 12_000


def found(table, target="y", **options):
    return prepare(table, FitOptions(target=target, **options)).found


def steady(chance, seed=0, **columns):
    """Independent events with these chances, one row a minute."""
    random = np.random.default_rng(seed)
    start = datetime(2025, 1, 1)
    minutes = pl.datetime_range(start, start + timedelta(minutes=ROWS - 1), "1m", eager=True)
    y = (random.random(ROWS) < chance).astype(int)
    return pl.DataFrame({"ts": minutes, "x": random.normal(size=ROWS), "y": y, **columns})


def test_the_default_reports_what_new_rows_give(fresh):
    with pytest.warns(br.BaserateWarning, match="'customer' is taken as --entity"):
        model = br.fit(cards(), target="fraud")
    reported = model.report.to_dict()["metrics"]["average_precision"]
    new = br.evaluate(fresh["fraud"], model.probabilities(fresh)).average_precision
    assert reported["low"] < new.value < reported["high"]
    assert "--independent" in model.report.to_html()


@pytest.mark.parametrize(
    ("change", "options", "roles"),
    [
        (lambda table: table.rename({"customer": "k"}), {}, {"entity": "k"}),
        (lambda table: table.drop("customer"), {}, {"time": "ts"}),
        (lambda table: table.drop("ts"), {}, {"entity": "customer"}),
        (lambda table: table, {"time": "ts"}, {"entity": "customer"}),
        (lambda table: table, {"independent": True}, {}),
        (lambda table: table.with_columns(pl.col("fraud").shuffle(0)), {}, {}),
    ],
)
def test_bursts_show_their_time_and_their_entity(change, options, roles):
    assert found(change(cards()), "fraud", **options) == roles


def test_rows_that_share_one_label_show_their_entity():
    patient = np.random.default_rng(1).integers(0, 2_000, ROWS)
    table = steady(patient % 40 == 0, scan_of=[f"p{number}" for number in patient])
    assert found(table) == {"entity": "scan_of"}


@pytest.mark.parametrize("seed", range(3))
def test_a_lasting_risk_and_a_drifting_rate_are_not_bursts(seed):
    merchant = np.random.default_rng(seed + 9).integers(0, 600, ROWS)
    chance = np.where(merchant % 30 == 0, 0.4, 0.005) * np.linspace(0.1, 2, ROWS)
    named = [f"m{number}" for number in merchant]
    table = steady(chance, seed, merchant=named, customer_age=merchant, merchant_id=merchant)
    assert found(table) == {}


def test_a_few_large_entities_with_one_label_each_are_found():
    patient = np.random.default_rng(1).integers(0, 36, ROWS)
    table = steady(patient < 6, scan_of=[f"p{number}" for number in patient])
    assert found(table) == {"entity": "scan_of"}


@pytest.mark.parametrize("harmless", [["No failure"], list("klmnopqrs")])
def test_a_kind_of_outcome_is_a_leak_and_no_entity(harmless):
    table, random = steady(0.03), np.random.default_rng(1)
    kind = np.where(table["y"], random.choice(list("abcdef"), ROWS), random.choice(harmless, ROWS))
    prepared = prepare(table.with_columns(kind=kind), FitOptions(target="y"))
    assert prepared.found == {}
    assert "kind" in prepared.suspects or prepared.left_out["kind"].startswith("an outcome")


def test_a_filler_is_not_taken_for_one_entity():
    is_guest = (pl.col("fraud") == 0) & (pl.int_range(pl.len()) % 10 < 7)
    customer = pl.when(is_guest).then(pl.lit("guest")).otherwise("customer")
    table = cards().with_columns(customer=customer)
    assert found(table, "fraud") == {"time": "ts"}
    assert found(table, "fraud", time="ts") == {"entity": "customer"}
    table = table.drop("ts")
    with pytest.raises(br.InputError, match=r"'customer'.*'guest'.*--missing"):
        found(table, "fraud")
    assert found(table, "fraud", missing=("guest",)) == {"entity": "customer"}


def test_a_date_that_an_unlabelled_row_lacks_is_not_taken_as_the_time():
    table = cards().drop("customer")
    table[0, "ts"], table[0, "fraud"] = None, None
    assert found(table, "fraud") == {}


def test_numbers_under_the_name_of_a_key_can_be_the_entity():
    engine = np.random.default_rng(1).integers(0, 2_000, ROWS)
    assert found(steady(engine % 40 == 0, engine_id=engine)) == {"entity": "engine_id"}


def test_a_filler_in_a_named_entity_is_refused_until_it_is_called_missing():
    guests = pl.when(pl.col("id") % 3 > 0).then(pl.lit("guest")).otherwise("customer")
    table = cards().with_columns(customer=guests)
    with pytest.raises(br.InputError, match="In 'customer', 'guest' fills too many rows"):
        found(table, "fraud", entity="customer")
    apart = prepare(table, FitOptions(target="fraud", entity="customer", missing="guest"))
    assert np.bincount(apart.sample.groups).max() < 100
