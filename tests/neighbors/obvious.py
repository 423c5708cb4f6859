"""Slow and obvious definitions, and awkward inputs to compare on."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

SHAPES = ["floats", "grid", "duplicates", "offset", "far apart", "heavy", "missing", "zeros"]


def awkward_rows(shape, rows, width, rng):
    X = rng.normal(size=(rows, width))
    if shape == "grid":
        X = np.rint(X * 1.5)
    if shape == "duplicates":
        X = X[rng.integers(rows // 4 + 1, size=rows)]
    if shape == "offset":
        X = np.rint(X * 8) / 8 + 1e12
    if shape == "far apart":
        X = X * 1e-3 + 1e7 * rng.integers(3, size=(rows, 1))
    if shape == "heavy":
        X = X * 10.0 ** rng.integers(-30, 30, size=(rows, 1))
    if shape == "missing":
        X = np.where(rng.random(X.shape) < 0.25, np.nan, np.rint(X * 2))
    if shape == "zeros":
        X = np.rint(rng.normal(size=(rows, 12 * width)) * 2) * (
            rng.random((rows, 12 * width)) < 0.1
        )
    return X


@st.composite
def labelled_rows(draw, most=150):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, classes = int(rng.integers(40, most)), int(rng.integers(2, 5))
    X = awkward_rows(rng.choice(SHAPES), rows, int(rng.integers(1, 7)), rng)
    shares = np.array([1, 0.15, 0.3, 0.6][:classes]) ** rng.choice([0, 1, 2])
    y = rng.choice(classes, size=rows, p=shares / shares.sum())
    y[: 4 * classes] = np.arange(4 * classes) % classes
    return X, rng.permutation(y)


def squared_distances(A, B=None, weights=None, categorical=()):
    """Every pair. With one matrix, a row is infinitely far from itself."""
    other = A if B is None else B
    total, present = np.zeros((2, len(A), len(other)))
    for j in range(A.shape[1]):
        gap = A[:, j, None] - other[:, j]
        if j in categorical:
            gap = np.sign(gap)
        total += np.nan_to_num((gap * (1 if weights is None else weights[j])) ** 2)
        present += ~np.isnan(gap)
    stretched = np.where(present > 0, total * A.shape[1] / np.maximum(present, 1), np.inf)
    total = np.where(present == A.shape[1], total, stretched)
    if B is None:
        np.fill_diagonal(total, np.inf)
    return total


def shares(distances, k):
    """The part of a vote that each row has among the k nearest."""
    ordered = np.sort(distances[np.isfinite(distances)])[:k]
    if not len(ordered):
        return {}
    closer, tied = np.flatnonzero(distances < ordered[-1]), np.flatnonzero(distances == ordered[-1])
    return dict.fromkeys(closer, 1) | dict.fromkeys(
        tied, Fraction(len(ordered) - len(closer), len(tied))
    )


def votes(distances, labels, k):
    result = [0] * (labels.max() + 1)
    for row, share in shares(distances, k).items():
        result[labels[row]] += share
    return result
