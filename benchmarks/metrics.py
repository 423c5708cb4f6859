"""The speed of metrics and decisions, beside scikit-learn and imbalanced-learn.

python -m benchmarks.metrics [--rows 10000000]
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
from imblearn import metrics as imblearn
from sklearn import metrics as sklearn
from sklearn.isotonic import IsotonicRegression

import baserate as br
from baserate import metrics
from baserate.datasets import binormal_scores
from baserate.decisions import Calibration, Costs, choose_rule
from benchmarks.harness import duration, print_table, seconds

# What is timed, on which input, our call and the peer's.
Race = tuple[str, str, Callable[[], object], Callable[[], object]]


def _size(y: np.ndarray) -> str:
    return f"{len(y):,} rows, {int(y.sum()):,} positive"


def areas(rows: int, rate: float, extra: str = "") -> Race:
    """The peer gives no intervals, and has no use for entities."""
    y, scores = binormal_scores(rows, rate=rate)
    random = np.random.default_rng(0)
    weights = random.integers(1, 50, rows).astype(float) if extra == "weights" else None
    groups = random.integers(0, rows // 20, rows) if extra == "entities" else None

    def ours() -> object:
        if extra:
            result = metrics.Evaluation(y, scores, sample_weight=weights, groups=groups)
        else:
            result = br.evaluate(y, scores)
        return result.average_precision, result.roc_auc

    def peer() -> object:
        functions = sklearn.average_precision_score, sklearn.roc_auc_score
        return [area(y, scores, sample_weight=weights) for area in functions]

    return f"AP and AUC with intervals{extra and ', ' + extra}", _size(y), ours, peer


def others(rows: int, rate: float) -> Iterator[Race]:
    y, scores = binormal_scores(rows, rate=rate)
    flags = (scores > rate).astype(y.dtype)

    def peer_cutoff() -> object:
        false_positive_rate, recall, cutoffs = sklearn.roc_curve(y, scores)
        return cutoffs[np.argmax(20 * rate * recall - (1 - rate) * false_positive_rate)]

    races = {
        "Least-cost cutoff, against `roc_curve`": (
            lambda: choose_rule(y, scores, Costs(20)),
            peer_cutoff,
        ),
        "Calibration, against isotonic": (
            lambda: Calibration.fit(y, scores),
            lambda: IsotonicRegression().fit(scores, y),
        ),
        "PR curve": (
            lambda: metrics.Evaluation(y, scores).pr_curve,
            lambda: sklearn.precision_recall_curve(y, scores),
        ),
        "Log loss": (lambda: metrics.log_loss(y, scores), lambda: sklearn.log_loss(y, scores)),
        "G-mean": (
            lambda: metrics.geometric_mean_score(y, flags),
            lambda: imblearn.geometric_mean_score(y, flags),
        ),
    }
    return ((name, _size(y), *calls) for name, calls in races.items())


def races(rows: int) -> Iterator[Race]:
    yield areas(rows, 0.001)
    yield areas(rows // 5, 0.1)
    yield areas(rows // 5, 0.001, "weights")
    yield areas(rows // 5, 0.001, "entities")
    yield areas(200, 0.1)
    yield from others(rows // 10, 0.01)
    yield from others(200, 0.1)


def _line(name: str, size: str, *calls: Callable[[], object]) -> list[str]:
    ours, peer = (seconds(call, repeats=20, budget=0.8) for call in calls)
    return [name, size, duration(ours), duration(peer), f"{peer / ours:.1f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    lines = (_line(*race) for race in races(parser.parse_args().rows))
    print_table(["Task", "Input", "baserate", "Peer", "Times faster"], lines)
