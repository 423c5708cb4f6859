"""How often each 95% interval holds the truth, and how often noise is called skill.

python -m benchmarks.coverage [exact] [areas] [figures] [skill] [--runs N]
"""

import argparse
from collections import defaultdict

import numpy as np
from scipy import stats

from baserate.metrics import Evaluation, Ranking, compare_evaluations
from baserate.stats import Estimate, proportion_limits, rate_limits
from benchmarks.coverage_designs import (
    DESIGNS,
    SHAPES,
    Design,
    Sample,
    draw_counts,
    draw_sample,
    true_areas,
)
from benchmarks.harness import print_table

SIZES = (10, 20, 50, 200)
PREVALENCES = (0.001, 0.1)
_OF_EVALUATION = (
    *("roc_auc", "average_precision", "pr_integral", "prevalence"),
    *("brier", "log_loss", "calibration_slope", "observed_over_expected"),
)


def exact_coverage(method: str, n: int) -> float:
    """The lowest coverage over 999 true shares, summed exactly over all counts."""
    k, truth = np.arange(n + 1), np.linspace(0.001, 0.999, 999)[:, None]
    if method == "poisson":
        k = np.arange(4 * n)
        (low, high), truth = rate_limits(k, 1), truth * n
        chance = stats.poisson.pmf(k, truth)
    else:
        (low, high), chance = proportion_limits(k, n, method), stats.binom.pmf(k, n, truth)
    return (chance * ((low <= truth) & (truth <= high))).sum(axis=1).min()


def covers(estimate: Estimate, truth: float) -> bool:
    return estimate.low - 1e-12 <= truth <= estimate.high + 1e-12


def area_coverage(shape: str, m: int, prevalence: float, runs: int, truths=None) -> np.ndarray:
    """The coverage of ROC AUC and of average precision, then their mean widths."""
    random, n = np.random.default_rng([m, len(shape)]), round(m / prevalence) - m
    truths, total = truths or true_areas(shape, prevalence), np.zeros(4)
    for _ in range(runs):
        ranking = Ranking(draw_counts(random, shape, m, n))
        areas = ranking.roc_auc, ranking.average_precision
        total += [*map(covers, areas, truths), *(area.high - area.low for area in areas)]
    return total / runs


def figures(sample: Sample) -> dict[str, Estimate]:
    """Every interval that is reported. Totals of money are divided by the cases."""
    evaluation = sample.evaluation
    found = {name: getattr(evaluation, name) for name in _OF_EVALUATION}
    found |= vars(evaluation.operating_point(sample.flags))
    cases = sum(evaluation.scored.class_totals)
    for name, total in vars(evaluation.cost(sample.flags, sample.costs)).items():
        if isinstance(total, Estimate):
            found[f"cost: {name}"] = Estimate(*np.r_[total.value, total.low, total.high] / cases)
    paired = compare_evaluations(evaluation, evaluation.rescored(sample.rival))
    found |= vars(paired) | {"delong (textbook)": paired.delong.difference}
    return {name: figure for name, figure in found.items() if isinstance(figure, Estimate)}


def true_figures(design: Design, units: int = 20_000) -> dict[str, float]:
    sample = draw_sample(np.random.default_rng(0), design, units)
    return {name: figure.value for name, figure in figures(sample).items()}


def figure_coverage(design: Design, units: int, runs: int, truths: dict) -> dict[str, float]:
    """An undefined figure makes no claim, and is left out."""
    random, held = np.random.default_rng(units), defaultdict(list)
    for _ in range(runs):
        for name, figure in figures(draw_sample(random, design, units)).items():
            if figure.defined:
                held[name].append(covers(figure, truths[name]))
    return {name: np.mean(results) for name, results in held.items()}


def false_skill(design: Design, units: int, runs: int) -> float:
    random = np.random.default_rng(units)
    draws = (draw_sample(random, design, units, skill=False) for _ in range(runs))
    return np.mean([sample.evaluation.skill.shown for sample in draws])


def false_skill_out_of_fold(m: int, runs: int, allowed_for: bool, columns: int = 20) -> float:
    """Five-fold cross-validation of a difference-of-means classifier, on columns of noise."""
    random, rows = np.random.default_rng(m), np.arange(10 * m)
    y, trains = rows < m, rows % 5 != np.arange(5)[:, None]
    contrast, shown = trains * (y - y.mean()), 0
    for _ in range(runs):
        features = random.normal(size=(len(y), columns))
        scores = (features * (contrast @ features)[rows % 5]).sum(axis=1)
        shown += Evaluation(y, scores, out_of_fold=allowed_for).skill.shown
    return shown / runs


def _percents(shares) -> str:
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def show_exact(runs: int) -> None:
    methods = "clopper-pearson", "poisson", "wilson", "jeffreys"
    lines = ([name, _percents(exact_coverage(name, n) for n in SIZES)] for name in methods)
    print_table(["Interval", "Lowest coverage"], lines)


def _area_line(shape: str, runs: int) -> list[str]:
    truths = {prevalence: true_areas(shape, prevalence) for prevalence in PREVALENCES}
    found = np.array(
        [[area_coverage(shape, m, p, runs, truths[p]) for p in PREVALENCES] for m in SIZES]
    )
    auc, precision = found[..., 0].mean(axis=1), found[..., 1].min(axis=1)
    widths = ", ".join(f"{width:.3f}" for width in found[2, 1, 2:])
    return [shape, f"{truths[0.1][0]:.4f}", _percents(auc), _percents(precision), widths]


def show_areas(runs: int) -> None:
    headers = ["Scores of the positives", "True AUC", "ROC AUC", "Average precision", "Widths"]
    print_table(headers, (_area_line(shape, runs) for shape in SHAPES))


def _design_cells(design: Design, runs: int) -> dict[str, str]:
    truths = true_figures(design)
    found = [figure_coverage(design, units, runs, truths) for units in (10, 50)]
    return {name: _percents(held[name] for held in found) for name in truths}


def show_figures(runs: int) -> None:
    columns = [_design_cells(design, runs) for design in DESIGNS.values()]
    lines = ([name, *(column[name] for column in columns)] for name in columns[0])
    print_table(["Figure", *DESIGNS], lines)


def show_skill(runs: int) -> None:
    lines = [
        [name, _percents(false_skill(design, units, runs) for units in (5, 10, 100))]
        for name, design in DESIGNS.items()
    ]
    for allowed_for in (True, False):
        rates = (false_skill_out_of_fold(m, runs, allowed_for) for m in (5, 10, 100))
        lines.append([f"cross-validated, `out_of_fold={allowed_for}`", _percents(rates)])
    print_table(["Design", "False verdicts"], lines)


PARTS = {"exact": show_exact, "areas": show_areas, "figures": show_figures, "skill": show_skill}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments.runs)
