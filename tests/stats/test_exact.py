import math

import numpy as np
import pytest
from pytest import approx

from baserate import stats
from baserate.errors import InputError


@pytest.mark.parametrize("method", ["clopper-pearson", "wilson", "jeffreys"])
def test_proportions_match_r(reference, method):
    for case in reference["binomial_intervals"]["cases"]:
        k, n = case["k"], case["n"]
        low, high = case[method.replace("-", "_")]
        found = stats.proportion(k, n, method)
        assert (found.low, found.high) == approx((low if k else 0, high if k < n else 1), rel=1e-9)
        assert (found.value, found.count, found.total) == (k / n, k, n)


def test_no_cases_is_undefined_and_never_zero():
    found = stats.proportion(0, 0)
    assert not found.defined and found.reason == "no cases"
    assert [limit.tolist() for limit in stats.proportion_limits([0], [0])] == [[0], [1]]


def test_zero_events_and_sample_sizes(reference):
    for case in reference["zero_events"]["cases"]:
        assert stats.zero_event_bound(case["n"]) == approx(case["one_sided"], rel=1e-9)
        assert stats.rule_of_three(case["n"]) == approx(min(case["rule_of_three"], 1))
    for case in reference["zero_events"]["n_needed"]:
        assert stats.cases_needed(case["rate"]) == case["n"]


@pytest.mark.parametrize(("rate", "events"), [(0.01, 1), (0.2, 7), (1e-5, 3), (0.6, 0)])
def test_cases_needed_is_the_fewest_that_suffice(rate, events):
    n = stats.cases_needed(rate, events=events)
    enough, too_few = (stats.proportion(events, size, level=0.9).high for size in (n, n - 1))
    assert enough <= rate < too_few


def test_rates_match_r(reference):
    for case in reference["poisson_rates"]["cases"]:
        found = stats.rate(case["events"], case["exposure"])
        assert [found.low, found.high] == approx(case["two_sided"], rel=1e-9)
    ratio = stats.rate_ratio(11, 800, 23, 3011)
    assert [ratio.low, ratio.high] == approx(reference["poisson_rates"]["rate_ratio"]["interval"])
    assert stats.rate_ratio(3, 1, 0, 1).high == math.inf
    assert not stats.rate_ratio(0, 1, 0, 1).defined


@pytest.mark.parametrize("method", ["holm", "bh", "by"])
def test_adjusted_p_values_match_r_in_any_order_and_skip_blanks(reference, method):
    case, order = reference["multiplicity"], [3, 7, 0, 5, 1, 6, 2, 4]
    found = stats.adjust_p_values([math.nan, *np.take(case["p"], order)], method)
    assert math.isnan(found[0]) and found[1:] == approx(np.take(case[method], order))


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (stats.proportion, (5, 3), "5 events in 3 cases"),
        (stats.proportion, (-1, 3), "k must be"),
        (stats.proportion, (1, math.nan), "n must be"),
        (stats.proportion, (1, 3, "wald"), "one of"),
        (stats.proportion, (1, 3, "wilson", 95), "level"),
        (stats.proportion, ([1, 2], 3), "proportion_limits"),
        (stats.rate, (1, 0), "exposure above 0"),
        (stats.cases_needed, (0,), "rate"),
        (stats.adjust_p_values, ([2],), "between 0 and 1"),
        (stats.clustered_share, ([2], [1]), "at least as large"),
    ],
)
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)
