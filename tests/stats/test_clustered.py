import numpy as np
import pytest
from pytest import approx

from baserate import stats


@pytest.mark.parametrize(("k", "n"), [(0, 10), (10, 10), (1, 1), (26, 85), (492, 284_807)])
@pytest.mark.parametrize("size", [1, 2.5, 1e-6, 50])
def test_equal_units_give_clopper_pearson_whatever_their_size(k, n, size):
    found = stats.clustered_share(size * (np.arange(n) < k), np.full(n, size))
    exact = stats.proportion(k, n)
    assert (found.value, found.low, found.high) == approx((exact.value, exact.low, exact.high))


def test_sums_work_for_many_slices_at_once():
    hits, misses = np.array([0.0, 3, 0]), np.array([200.0, 197, 0])
    limits = stats.ShareSums.of_rows(hits, misses, hits, misses).limits()
    assert np.array(limits) == approx(np.array(stats.proportion_limits(hits, hits + misses)))


def test_a_thin_audit_that_finds_nothing_is_not_certain():
    caught = np.ones(100)
    assert stats.clustered_share(caught, caught, unseen=(1, 100)).low < 0.3


def test_a_total_of_equal_rare_events_has_the_poisson_interval():
    found, exact = stats.clustered_total(7.0 * (np.arange(10**5) < 3)), stats.rate(3, 1 / 7)
    assert (found.low, found.high) == approx((exact.low, exact.high), rel=1e-3)


def test_negating_the_values_mirrors_the_total():
    values = np.random.default_rng(0).lognormal(size=50) - 1
    up, down = stats.clustered_total(values), stats.clustered_total(-values)
    assert (up.low, up.high) == approx((-down.high, -down.low))
