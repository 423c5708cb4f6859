import numpy as np
import polars as pl
import pytest

import baserate as br
from baserate.evidence import slices
from baserate.tables import role

BARE = ("y", "g")


def bursty(seed, burst=5, lift=1, rows=12_000):
    """A positive row is repeated on the spot, for the same customer and in the same slice."""
    rng = np.random.default_rng(seed)
    who = rng.integers(rows // 4, size=rows)
    y = rng.random(rows) < 0.05 / burst * np.where(who % 8 == 0, lift, 1)
    table = pl.DataFrame(
        {"y": y, "g": who % 8, "who": who, "x": rng.random(rows), "day": np.arange(rows) // 30}
    )
    table = table[np.repeat(np.arange(rows), np.where(y, rng.geometric(1 / burst, rows), 1))]
    return table.cast({"day": pl.Date})


def shuffled(table):
    return table.sample(fraction=1, shuffle=True, seed=0)


def sliced(table):
    rows = table.with_columns(pl.col("y").alias(role.LABEL)).with_row_index(role.ROW)
    return slices(rows, ["g"])


LAYOUTS = {
    "row order": lambda table: table.select(BARE),
    "who": lambda table: shuffled(table.select(*BARE, "who", x=pl.int_range(pl.len()) / 7)),
    "day": lambda table: shuffled(table.select(*BARE, "day", x=pl.int_range(pl.len()) / 7)),
    "identical rows": lambda table: shuffled(table.select(*BARE, "x")),
}


@pytest.mark.parametrize("source", LAYOUTS)
def test_bursts_are_found_in_what_the_table_offers(source):
    found = [sliced(LAYOUTS[source](bursty(seed))) for seed in range(4)]
    assert {one.bursts.source for one in found} == {source}
    assert not any(one.counts["shown worse"] for one in found)
    # Geometric bursts of mean b have E[size^2] / E[size] = 2b - 1.
    assert np.mean([one.design_effect for one in found]) == pytest.approx(9, rel=0.25)
    worse = sliced(LAYOUTS[source](bursty(0, lift=4))).table.filter(verdict="shown worse")
    assert worse["slice"].to_list() == ["g=0"]


@pytest.mark.parametrize("order", ["day", "y", ("g", "y"), "g", "risk"])
def test_independent_rows_show_no_bursts_however_they_are_sorted(order):
    table = bursty(1, burst=1, lift=3)
    noise = np.random.default_rng(0).normal(size=table.height)
    table = table.with_columns(risk=(200 * (2 * pl.col("y") + noise)).cast(int))
    assert sliced(table.sort(order)).bursts is None


def test_the_rate_of_all_rows_allows_for_bursts_when_only_a_time_is_named():
    table = LAYOUTS["who"](bursty(0)).with_columns(when=pl.int_range(pl.len()))
    found, named = (br.audit(table, target="y", time="when", entity=e) for e in (None, "who"))
    assert found.rates["rows"] == named.rates["rows"]


def test_the_audit_says_what_it_took_for_the_entity_unless_that_is_ignored():
    table = LAYOUTS["who"](bursty(0))
    assert "with the same who" in repr(br.audit(table, target="y", by="g"))
    assert br.audit(table, target="y", by="g", ignore="who").slices.bursts is None
