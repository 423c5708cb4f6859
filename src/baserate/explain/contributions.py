"""Split a row's log-odds among its columns, close to their Shapley values and far more cheaply.

Where columns interact at most in pairs, a column's Shapley value is the mean of its effect when
it joins first (its main effect, tabulated in training) and when it joins last (found by redrawing
it in the row). Only a row's few likeliest causes are redrawn, and what is left over goes to them.
The model is only ever called whole, so this holds for any learner.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.threads import map_threads
from baserate._utils.validation import Floats
from baserate.errors import InputError
from baserate.features.encoding import Features, Matrix
from baserate.features.inputs import blocks
from baserate.models.inference.predictor import PlainPredictor
from baserate.models.inference.reference import Reference
from baserate.stats import special

_REDRAWN = 4  # columns of a row
_DRAWS = np.array([2.5, 9.5, 1, 5, 7, 11]) / 12  # the quantiles that a column is redrawn from
_FIRST_DRAWS = 2  # The others are for a row whose second share is close to its first.
_CLOSE = 0.85
_POOL, _RISKY_ROWS, _MOST_USUAL_ROWS = 4_000, 48, 48
_TABLE_BUDGET = 30_000  # rows to score for all the main effects
_DEVIATIONS = np.linspace(-3.5, 3.5, 36)  # Alerts come from the tails, so the grid is fine there.


def log_odds(chances: Floats) -> Floats:
    chances = np.clip(chances, 1e-300, 1 - 2**-53)
    return np.log(chances / (1 - chances))  # Importing SciPy would be a tenth of a small job.


def contributions(predictor: PlainPredictor, matrix: Matrix, jobs: int | None = 1) -> Floats:
    """Give each cell its share of the row's log-odds above `reference.base`."""
    reference = reference_of(predictor)

    def explain(rows: slice) -> Floats:
        return _contributions(predictor, reference, matrix[rows])

    if not matrix.size:
        return np.zeros(matrix.shape)
    stretches = blocks(len(matrix), matrix.shape[1] * _REDRAWN * len(_DRAWS))
    return np.concatenate(map_threads(explain, stretches, jobs))


def _contributions(predictor: PlainPredictor, reference: Reference, matrix: Matrix) -> Floats:
    first, own = reference.main_effects(matrix), log_odds(predictor.from_matrix(matrix))
    chosen = np.argsort(-np.abs(first) - reference.interactions, axis=1, kind="stable")
    chosen, draws = chosen[:, :_REDRAWN], reference.draws
    sums = _redrawn(predictor, reference, draws[:_FIRST_DRAWS], matrix, chosen)
    last = own[:, None] - sums / len(draws[:_FIRST_DRAWS])
    shares = _shares(first, last, chosen, own - reference.base)
    leaders = np.sort(shares, axis=1)[:, -2:]
    close = np.flatnonzero(leaders[:, 0] > _CLOSE * leaders[:, -1])
    if len(close) and len(draws) > _FIRST_DRAWS:
        more = _redrawn(predictor, reference, draws[_FIRST_DRAWS:], matrix[close], chosen[close])
        last = own[close, None] - (sums[close] + more) / len(draws)
        shares[close] = _shares(first[close], last, chosen[close], own[close] - reference.base)
    return shares


def _shares(first: Floats, last: Floats, chosen: NDArray[np.intp], totals: Floats) -> Floats:
    """Average the two effects of the `chosen` columns, and make each row add up to its total."""
    shares, rows = first.copy(), np.arange(len(first))[:, None]
    shares[rows, chosen] = (first[rows, chosen] + last) / 2
    claims = np.sqrt(np.abs(shares[rows, chosen])) + 1e-150  # An unused column gets nothing.
    left_over = totals - shares.cumsum(axis=1)[:, -1]
    shares[rows, chosen] += left_over[:, None] * (claims / claims.cumsum(axis=1)[:, -1:])
    return shares


def _redrawn(
    predictor: PlainPredictor,
    reference: Reference,
    draws: Matrix,
    matrix: Matrix,
    chosen: NDArray[np.intp],
) -> Floats:
    """Sum each row's log-odds over `draws` of each of its `chosen` columns.

    So few draws stray from a column's average. Taking off their main effects corrects for that.
    """
    count, columns = chosen.shape
    copies = np.empty((matrix.shape[1], len(draws), count, columns), np.float32)
    copies[:] = matrix.T[:, None, :, None]
    copies[chosen, :, np.arange(count)[:, None], np.arange(columns)] = draws.T[chosen]
    scores = log_odds(predictor.from_matrix(copies.reshape(matrix.shape[1], -1).T))
    stray = reference.main_effects(draws).sum(axis=0)[chosen]
    return scores.reshape(len(draws), count, columns).cumsum(axis=0)[-1] - stray


def reference_of(predictor: PlainPredictor) -> Reference:
    if predictor.reference is None:
        raise InputError(
            "This model was saved without the summaries that explanations need. Fit it again."
        )
    return predictor.reference


def with_reference(
    predictor: PlainPredictor, X: pl.DataFrame, weights: Floats | None, jobs: int | None = 1
) -> PlainPredictor:
    """Summarise the training rows, so that the predictor can be explained without them."""
    features, rng = predictor.features, np.random.default_rng(0)
    if not features.width:
        return predictor
    shares = None if weights is None else weights / weights.sum()
    usual_rows = X[rng.choice(len(X), _POOL, p=shares)]
    pool = features.encode(usual_rows)
    scores = log_odds(predictor.from_matrix(pool))
    grids = [
        _grid(cells, levels) for cells, levels in zip(pool.T, features.level_counts, strict=True)
    ]
    if (exposure := predictor.exposure) is not None:
        grids[exposure.position] = _exposure_grid(pool[:, exposure.position])
    for position in features.positions("text").values():
        grids[position][-1] = grids[position][-2]  # A blank text has a score like any other.
    by_risk, room = np.argsort(scores, kind="stable"), _TABLE_BUDGET // len(grids)

    typical = pool[
        _representatives(np.c_[pool, scores], int(np.clip(room // 3, 2, _MOST_USUAL_ROWS)))
    ]

    def effects_of(j: int) -> Floats:
        usual = typical[: max(room // len(grids[j]), 2)]
        copies = np.repeat(usual, len(grids[j]), axis=0)
        copies[:, j] = np.tile(grids[j], len(usual))
        return log_odds(predictor.from_matrix(copies)).reshape(len(usual), -1).mean(axis=0)

    sizes = np.array([*map(len, grids)], np.int64)
    reference = Reference(
        base=float(scores.mean()),
        sizes=sizes,
        grid=np.nan_to_num(np.concatenate(grids)),
        effects=np.concatenate(map_threads(effects_of, range(len(grids)), jobs)),
        interactions=np.zeros(len(grids)),
        draws=np.zeros((1, len(grids)), np.float32),
        quartiles=_quartiles(features, usual_rows, pool),
    )
    main = reference.main_effects(pool)
    # A category has no order but that of its effects.
    order = np.argsort(np.where(features.level_counts, main, pool), axis=0, kind="stable")[
        (_DRAWS * _POOL).astype(int)
    ]
    reference = replace(
        reference,
        effects=reference.effects - np.repeat(main.mean(axis=0), sizes),
        draws=np.take_along_axis(pool, order, axis=0),
    )
    count = np.clip(room // len(_DRAWS) // 4, 4, _RISKY_ROWS)
    risky = pool[by_risk[-_POOL // 25 :][_evenly(_POOL // 25, count)]]
    every = np.tile(np.arange(len(grids)), (len(risky), 1))
    sums = _redrawn(predictor, reference, reference.draws, risky, every)
    last = log_odds(predictor.from_matrix(risky))[:, None] - sums / len(_DRAWS)
    interactions = np.abs(last - reference.main_effects(risky)).mean(axis=0)
    return replace(predictor, reference=replace(reference, interactions=interactions))


def _representatives(matrix: Floats, count: int) -> list[int]:
    """Pick rows so that the first few, however many, have each column's usual ranks (herding)."""
    ranks = pl.DataFrame(matrix).select(pl.all().rank()).to_numpy()
    normal = special.ndtri(ranks / (len(matrix) + 1))
    traits = np.c_[normal, np.abs(normal)].astype(np.float32)
    traits -= traits.mean(axis=0)
    lengths, excess, chosen = (traits**2).sum(axis=1), np.zeros(traits.shape[1], np.float32), []
    for _ in range(count):
        chosen.append(int(np.argmin(lengths + 2 * np.einsum("ij,j->i", traits, excess))))
        excess += traits[chosen[-1]]
        lengths[chosen[-1]] = np.inf
    return chosen


def _evenly(length: int, count: int) -> NDArray[np.intp]:
    return (2 * np.arange(count) + 1) * length // (2 * count)


def _grid(cells: NDArray[np.float32], levels: int) -> Floats:
    """List every code of a category, or a number's quantiles, and then a blank."""
    present = np.sort(cells[~np.isnan(cells)])
    values = np.arange(levels) if levels else np.unique(present)
    if not levels and len(values) > len(_DEVIATIONS):
        values = np.unique(present[(special.ndtr(_DEVIATIONS) * len(present)).astype(int)])
    return np.r_[values if len(values) else 0, np.nan]


def _exposure_grid(cells: NDArray[np.float32]) -> Floats:
    """Reach 0 and far beyond the training range, as an offset does. An exposure is never blank."""
    seen = _grid(cells[cells > 0], 0)[:-1]
    steps = 1.5 ** np.arange(1, 18)
    sizes = np.r_[0, seen[0] / steps[::-1], seen, seen[-1] * steps]
    return np.r_[sizes, sizes[-1]]


def _quartiles(features: Features, rows: pl.DataFrame, matrix: Matrix) -> Floats:
    found = np.zeros((features.width, 2))
    for j, (what, used) in enumerate(features.recipes):
        column = features.columns[used[0]]
        values = column.read(rows[column.name]) if what == "number" else matrix[:, j]
        if what in ("number", "gap") and np.isfinite(values).any():
            found[j] = np.quantile(values[np.isfinite(values)], [0.25, 0.75], method="nearest")
    return found
