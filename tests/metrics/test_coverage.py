"""A seeded slice of `benchmarks.coverage`."""

import numpy as np
import pytest

from benchmarks import coverage
from benchmarks.coverage_designs import DESIGNS


@pytest.mark.parametrize("method", ["clopper-pearson", "poisson"])
def test_exact_intervals_never_fall_short(method):
    assert coverage.exact_coverage(method, 10) >= 0.95


@pytest.mark.parametrize("shape", ["good", "5% hidden", "20% hidden", "nearly perfect", "tied"])
def test_areas_hold_from_ten_positives(shape):
    auc, average_precision, *widths = coverage.area_coverage(shape, 10, 0.02, runs=400)
    assert min(auc, average_precision) >= 0.94
    assert max(widths) < 0.7


@pytest.mark.parametrize("name", ["entities", "whole tail, 1 in 50 below", "restated prevalence"])
def test_figures_hold_beyond_independent_rows(name):
    truths = coverage.true_figures(DESIGNS[name], units=5000)
    found = coverage.figure_coverage(DESIGNS[name], 10, 150, truths)
    del found["delong (textbook)"]
    # 150 runs measure one figure to within about 4 points, and their mean far better.
    assert min(found.values()) >= 0.89 and np.mean(list(found.values())) >= 0.95


def test_noise_is_seldom_called_skill():
    assert coverage.false_skill(DESIGNS["independent rows"], 20, runs=400) <= 0.05
    assert coverage.false_skill(DESIGNS["entities"], 20, runs=400) <= 0.05
    assert coverage.false_skill_out_of_fold(50, runs=400, allowed_for=True) <= 0.05
