"""A forest of fully grown random trees, which sees local structure that shallow boosting misses.

Each cut falls between a random positive and a random negative, and the best of a few is taken.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from baserate._utils.jit import callee, kernel
from baserate._utils.threads import map_threads
from baserate.models.default.fold_data import FittedMember, FoldData
from baserate.models.default.importance_sampling import class_chances
from baserate.models.inference.base import Blend, LogOdds, Member
from baserate.models.inference.trees import Trees

ROWS_PER_EVENT, MOST_ROWS = 40, 12_000  # of one class, in one tree


def grow_forest(folded: FoldData, gains: NDArray[np.float64], trees_per_fold: int) -> FittedMember:
    """Columns with larger `gains` in a fold are tried somewhat more often there."""
    room = np.clip(ROWS_PER_EVENT * folded.rarer_count, 1_000, MOST_ROWS)
    chance = class_chances(folded.y, folded.weights, room)
    common = folded.y == (folded.y.mean() > 0.5)
    if (chance[common] == 1).all():  # Trees count rows, so weights must act through the draw.
        weights = folded.weights[common]
        chance[common] = np.minimum(weights / np.quantile(weights, 0.9), 1)
    floor = 0.3 * min(chance[folded.y].sum(), chance[~folded.y].sum()) / chance.sum()

    def grow(fold: int) -> tuple[Trees, float]:
        rng, rows = folded.random(1, fold), folded.training_rows(fold)
        columns = np.ascontiguousarray(folded.matrices[fold].T)
        liking = (gains[fold] + 0.05) ** 0.25
        pool = rng.choice(len(columns), 4_096, p=liking / liking.sum())
        classes = [rows[folded.y[rows] == label].astype(np.uint32) for label in (True, False)]
        odds = [chance[members] for members in classes]
        trees = []
        for _ in range(trees_per_fold):
            drawn = [c[rng.random(len(c)) < o] for c, o in zip(classes, odds, strict=True)]
            feature, *rest = _grow(columns, *drawn, pool, round(len(columns) ** 0.5), rng)
            trees.append(Trees.of([0], feature, rest[0], 0 * feature, *rest[1:]))
        share = odds[0].sum() / (odds[0].sum() + odds[1].sum())
        return Trees.join(trees, [1 / len(trees)] * len(trees)), share

    def above_base(trees: Trees, share: float) -> Member:
        base = special.logit((share + floor) / (1 + 2 * floor))
        return Blend((LogOdds(trees, floor),), np.ones(1), -base)

    forests, shares = zip(*map_threads(grow, folded.folds, folded.jobs), strict=True)
    together = above_base(Trees.side_by_side(forests), np.mean(shares))
    return FittedMember(list(map(above_base, forests, shares)), together)


@kernel
def _grow(
    columns: Any, positives: Any, negatives: Any, pool: Any, tries: int, rng: Any
) -> tuple[Any, Any, Any, Any]:
    """Each node owns a span of `positives` and one of `negatives`, which are sorted in place."""
    most = 2 * (len(positives) + len(negatives)) + 1
    feature, threshold = np.zeros(most, np.int32), np.zeros(most, np.float32)
    children, share = np.empty((most, 2), np.int32), np.empty(most)
    spans = [(0, len(positives), 0, len(negatives))]
    node = 0
    while node < len(spans):
        first_up, last_up, first_down, last_down = spans[node]
        ups, downs = positives[first_up:last_up], negatives[first_down:last_down]
        share[node] = len(ups) / max(1, len(ups) + len(downs))
        children[node, 0] = children[node, 1] = -1
        column, cut = _best_cut(columns, ups, downs, pool, tries, rng)
        if column >= 0:
            feature[node], threshold[node] = column, cut
            children[node, 0], children[node, 1] = len(spans), len(spans) + 1
            up = first_up + _move_low_first(ups, columns[column], cut)
            down = first_down + _move_low_first(downs, columns[column], cut)
            spans.append((first_up, up, first_down, down))
            spans.append((up, last_up, down, last_down))
        node += 1
    return feature[:node], threshold[:node], children[:node], share[:node]


@callee
def _best_cut(columns: Any, ups: Any, downs: Any, pool: Any, tries: int, rng: Any) -> Any:
    """The column and threshold that leave the least entropy, or column -1 to make a leaf."""
    best, best_cut, least, tried = -1, np.float32(0), np.inf, 0
    for _ in range(4 * tries if len(ups) and len(downs) else 0):
        column = _any_of(pool, rng)
        cells = columns[column]
        one, other = cells[_any_of(ups, rng)], cells[_any_of(downs, rng)]
        cut = np.float32(one + (other - one) * rng.random())
        if not min(one, other) <= cut < max(one, other):
            continue
        up, down = _count_above(ups, cells, cut), _count_above(downs, cells, cut)
        entropy = _entropy(up, down) + _entropy(len(ups) - up, len(downs) - down)
        if entropy < least:
            best, best_cut, least = column, cut, entropy
        tried += 1
        if tried == tries:
            break
    return best, best_cut


@callee
def _any_of(items: Any, rng: Any) -> Any:
    return items[int(rng.random() * len(items))]


@callee
def _count_above(rows: Any, cells: Any, cut: float) -> int:
    count = 0
    for row in rows:
        count += cells[row] > cut
    return count


@callee
def _entropy(up: int, down: int) -> float:
    if up == 0 or down == 0:
        return 0.0
    return -up * np.log(up / (up + down)) - down * np.log(down / (up + down))


@callee
def _move_low_first(rows: Any, cells: Any, cut: float) -> int:
    low = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[low] = rows[low], row
        low += cells[row] <= cut
    return low
