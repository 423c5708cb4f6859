"""Simulated inputs for the sampler benchmarks. Each function returns X and y."""

import numpy as np
from scipy import sparse


def _labels(rows, positives, rng):
    return rng.permutation(np.arange(rows) < positives).astype(int)


def overlapping(rows, width, positives, seed=0):
    """No structure: unit normals, with the rare class 1.5 standard deviations away."""
    rng = np.random.default_rng(seed)
    y = _labels(rows, positives, rng)
    return rng.normal(size=(rows, width)) + y[:, None] * 1.5 / np.sqrt(width), y


def clustered(rows, width, positives, seed=0):
    """Twenty clusters of unequal size with Student-t tails. The rare class sits beside five."""
    rng = np.random.default_rng(seed)
    y = _labels(rows, positives, rng)
    centres, offsets = 2 * rng.normal(size=(20, width)), 0.7 * rng.normal(size=(20, width))
    cluster = rng.choice(20, size=rows, p=rng.dirichlet(np.ones(20)))
    cluster[y == 1] = rng.integers(5, size=positives)
    noise = rng.standard_t(3, size=(rows, width))
    return centres[cluster] + y[:, None] * offsets[cluster] + noise, y


def skewed(rows, width, positives, seed=0):
    """Log-normal columns that share five factors, as amounts and counts do."""
    rng = np.random.default_rng(seed)
    y = _labels(rows, positives, rng)
    factors = rng.normal(size=(rows, 5)) + 0.7 * y[:, None]
    shared = factors @ rng.normal(size=(5, width)) / np.sqrt(5)
    return np.exp(0.8 * shared + 0.6 * rng.normal(size=(rows, width))), y


def duplicated(rows, width, positives, seed=0):
    """70% of the rows repeat one of the others."""
    X, y = clustered(3 * rows // 10, width, 3 * positives // 10, seed)
    rng = np.random.default_rng(seed)
    chosen = rng.permutation(np.append(np.arange(len(y)), rng.integers(len(y), size=rows - len(y))))
    return X[chosen], y[chosen]


def five_classes(rows, width, smaller, seed=0):
    X, y = clustered(rows, width, smaller, seed)
    y[y == 1] = np.random.default_rng(seed).choice([1, 2, 3, 4], smaller, p=[0.6, 0.25, 0.1, 0.05])
    return X, y


def text(rows, width, positives, seed=0):
    """TF-IDF of documents of about 60 words, drawn by Zipf's law from ten topics."""
    rng = np.random.default_rng(seed)
    y = _labels(rows, positives, rng)
    documents = np.repeat(np.arange(rows), 10 + rng.poisson(50, rows))
    topics = np.where(y == 1, 0, rng.integers(10, size=rows))[documents]
    ranks = (width ** rng.random(len(documents))).astype(int) - 1
    words = np.where(rng.random(len(ranks)) < 0.3, (ranks + 997 * topics) % width, ranks)
    X = sparse.csr_matrix((np.ones(len(words)), (documents, words)), shape=(rows, width))
    X.data *= 1 + np.log(rows / np.bincount(X.indices)[X.indices])
    X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1).A1), np.diff(X.indptr))
    return X, y
