"""A network with one hidden layer, for the smooth and slanting effects that trees only step along.

The networks of all folds are one stack of arrays, so that they train at once and stop together.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import special

from baserate.models.default.fold_data import FittedMember, FoldData, improves, log_loss
from baserate.models.inference.network import Network

Stack = NDArray[np.float32]

UNITS, BATCH, STRIDE, MOST_STEPS = 32, 128, 25, 1_000
LEARNING_RATE, DECAY = 0.02, 0.1
MOST_INPUTS, MOST_CHECKED = 150, 4_000


def train_network(folded: FoldData, gains: NDArray[np.float64]) -> FittedMember:
    """Columns with larger `gains` in a fold get a wider prior there, and the least are left out."""
    inputs = np.sort(np.argsort(-gains, axis=1, kind="stable")[:, :MOST_INPUTS], axis=1)
    scales = np.sqrt(np.take_along_axis(gains, inputs, axis=1) + 0.02)
    scales /= np.sqrt((scales**2).mean(axis=1, keepdims=True))
    designs = [
        _with_ones(matrix[:, used] * scale.astype(np.float32))
        for matrix, used, scale in zip(folded.matrices, inputs, scales, strict=True)
    ]
    signs = None if folded.directions is None else _signs(folded.directions[inputs])
    first, second, bias = _stop_early(folded, designs, signs)
    networks = []
    for k in folded.folds:
        weights = np.zeros((gains.shape[1], UNITS), np.float32)
        weights[inputs[k]] = first[k, 1:] * scales[k, :, None]
        networks.append(Network(weights, first[k, 0], second[k, :, 0], float(bias[k, 0, 0])))
    return FittedMember(list(networks), Network.side_by_side(networks))


def _signs(directions: NDArray[np.int64]) -> list[Stack]:
    """Give each parameter the sign that keeps the network monotone, or 0 if it is free.

    Half of the units raise the risk and half lower it, and each reads a column accordingly.
    """
    units = np.resize([1, -1], UNITS).astype(np.float32)
    inputs = np.pad(directions, ((0, 0), (1, 0))).astype(np.float32)
    return [inputs[..., None] * units, units[:, None], np.zeros(1, np.float32)]


def _with_ones(matrix: Stack) -> Stack:
    """Laid out by row, for drawing batches."""
    design = np.ones((len(matrix), 1 + matrix.shape[1]), np.float32)
    design[:, 1:] = matrix
    return design


def _stop_early(folded: FoldData, designs: list[Stack], signs: list[Stack] | None) -> list[Stack]:
    checks, base = [], folded.base_log_odds()
    for k in folded.folds:
        rows, weights = _checked_rows(folded, k)
        checks.append((designs[k][rows], folded.y[rows], weights))
    least, best_step = np.inf, 0
    best: list[Stack] = []
    for step, (first, second, bias) in _descend(folded, designs, signs):
        loss = sum(
            log_loss(base + (np.maximum(X @ first[k], 0) @ second[k] + bias[k])[:, 0], y, weights)
            for k, (X, y, weights) in enumerate(checks)
        )
        if improves(loss, least) or not best:
            least, best_step, best = loss, step, [first, second, bias]
        if step - best_step >= max(3 * STRIDE, 0.3 * step):
            break
    return best


def _checked_rows(folded: FoldData, fold: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Held-out rows, evenly thinned to a limit for each class, and their weights."""
    held_out = folded.held_out_rows(fold)
    classes = [held_out[folded.y[held_out] == label] for label in (True, False)]
    strides = [1 + len(rows) // MOST_CHECKED for rows in classes]
    kept = [rows[::stride] for rows, stride in zip(classes, strides, strict=True)]
    rows = np.concatenate(kept)
    return rows, folded.weights[rows] * np.repeat(strides, list(map(len, kept)))


def _descend(
    folded: FoldData, designs: list[Stack], signs: list[Stack] | None
) -> Iterator[tuple[int, list[Stack]]]:
    """Adam on batches rich in positives. Yields a running average of the parameters."""
    rng, folds, width = folded.random(2), len(designs), designs[0].shape[1]
    events = round(BATCH * np.clip(special.expit(folded.base_log_odds()), 0.25, 0.75))
    labels = (np.arange(BATCH) < events).astype(np.float32)[:, None]
    batch_log_odds = float(special.logit(events / BATCH))
    decay = np.float32(DECAY / folded.rarer_count)
    first = (rng.normal(size=(folds, width, UNITS)) / np.sqrt(width)).astype(np.float32)
    second = rng.normal(0, 0.05, (folds, UNITS, 1)).astype(np.float32)
    if signs is not None:
        second = np.abs(second) * signs[1]
    parameters = [first, second, np.zeros((folds, 1, 1), np.float32)]
    pace, spread, average = ([np.zeros_like(p) for p in parameters] for _ in range(3))
    for step, (X, weights) in enumerate(_batches(folded, designs, events, rng), start=1):
        hidden = np.maximum(X @ first, 0)
        error = weights * (special.expit(hidden @ second + parameters[2] + batch_log_odds) - labels)
        gradients = [
            X.mT @ (error * second.mT * (hidden > 0)) + decay * first,
            hidden.mT @ error + decay * second,
            error.sum(axis=1, keepdims=True),
        ]
        rate = LEARNING_RATE * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for i, gradient in enumerate(gradients):
            pace[i] += 0.1 * (gradient - pace[i])
            spread[i] += 0.01 * (gradient * gradient + 1e-20 - spread[i])
            parameters[i] -= rate * pace[i] / (np.sqrt(spread[i]) + 1e-6)
            if signs is not None:
                parameters[i] *= parameters[i] * signs[i] >= 0
            average[i] += (parameters[i] - average[i]) * min(1, 6 / step)
        if step % STRIDE == 0:
            yield step, [values.copy() for values in average]


def _batches(
    folded: FoldData, designs: list[Stack], events: int, rng: np.random.Generator
) -> Iterator[tuple[Stack, Stack]]:
    """Rows for every fold, the first `events` of them positive, with weights that add to 1."""
    pools = [
        [np.flatnonzero((folded.fold != k) & (folded.y == label)) for label in (True, False)]
        for k in folded.folds
    ]
    means = np.array([[folded.weights[pool].mean() for pool in pair] for pair in pools])
    scale = 1 / (BATCH * np.repeat(means, [events, BATCH - events], axis=1))
    for _ in range(MOST_STEPS // STRIDE):
        rows = [
            np.hstack(
                [rng.choice(up, (STRIDE, events)), rng.choice(down, (STRIDE, BATCH - events))]
            )
            for up, down in pools
        ]
        X = np.stack([design[drawn] for design, drawn in zip(designs, rows, strict=True)], axis=1)
        weights = (folded.weights[np.stack(rows, axis=1)] * scale).astype(np.float32)
        yield from zip(X, weights[..., None], strict=True)
