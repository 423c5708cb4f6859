"""How the risk moves with one column while the others stay as they are: partial dependence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.explain.terms import Term, terms_of
from baserate.features.encoding import Matrix
from baserate.features.levels import FEWEST_READABLE_ROWS
from baserate.models.inference.predictor import PlainPredictor

_POOL, _BACKGROUND, _MOST_LEVELS = 2_000, 100, 8
_SHARES = np.array([0.005, 0.02, 0.05, *np.linspace(0.1, 0.9, 9), 0.95, 0.98, 0.995])


@dataclass(frozen=True)
class Effect:
    """The mean probability if every row had each of `values`, or a blank, in this column.

    For levels, `shares` is the share of the rows at each. For numbers, it is the share up to each.
    """

    name: str
    values: list[float] | list[str]
    risks: list[float]
    shares: list[float]
    blank_risk: float | None
    blank_share: float

    @property
    def spread(self) -> float:
        return float(np.ptp(self.risks))


def partial_dependence(
    predictor: PlainPredictor,
    rows: pl.DataFrame,
    weights: NDArray[np.float64] | None,
    typical: pl.DataFrame,
    columns: Sequence[str],
) -> list[Effect]:
    """Trace the effect of each of `columns`. Of a date, take the part that moves the risk most.

    The mean is over `rows`, with their `weights`. `typical` gives each column's distribution.
    """
    features = predictor.features
    background, shares = _background(predictor, rows, weights)
    typical = typical.gather_every(1 + len(typical) // 50_000)
    effects: dict[str, Effect] = {}
    terms = [t for t in terms_of(features, typical, features.encode(typical)) if len(t.present)]
    for column in columns:
        traced = [
            effect
            for term in terms
            if column in term.sources
            and term.name not in effects
            and (effect := _trace(predictor, term, background, shares))
        ]
        if traced:
            largest = max(traced, key=lambda effect: effect.spread)
            effects[largest.name] = largest
    return list(effects.values())


def _background(
    predictor: PlainPredictor, rows: pl.DataFrame, weights: NDArray[np.float64] | None
) -> tuple[Matrix, NDArray[np.float64]]:
    """Pick rows to average over. The few likely ones hold most of the risk, so more are picked."""
    pool = np.sort(np.random.default_rng(0).permutation(len(rows))[:_POOL])
    matrix = predictor.features.encode(rows[pool])
    weight = np.ones(len(pool)) if weights is None else weights[pool]
    risk = predictor.from_matrix(matrix)
    if len(pool) <= _BACKGROUND:
        return matrix, weight / weight.sum()
    need, order = risk + np.average(risk, weights=weight), np.argsort(risk, kind="stable")
    reach = np.cumsum((weight * need)[order])
    picked = order[np.searchsorted(reach, (np.arange(_BACKGROUND) + 0.5) * reach[-1] / _BACKGROUND)]
    return matrix[picked], (1 / need[picked]) / np.sum(1 / need[picked])


def _trace(
    predictor: PlainPredictor, term: Term, background: Matrix, weights: NDArray[np.float64]
) -> Effect | None:
    values: list[float] | list[str]
    if term.kind in ("category", "weekday"):
        codes = np.array([*term.levels][:_MOST_LEVELS], np.float32)
        values = [term.levels[code] for code in codes.tolist()]
        counts = [int(np.sum(term.present == code)) for code in codes]
    elif term.kind in ("number", "hour", "gap"):
        codes = term.quantiles(_SHARES)
        values = term.in_units(codes).tolist()
        counts = np.searchsorted(term.present, codes, "right").tolist()
    else:
        return None
    has_blanks = term.blanks >= FEWEST_READABLE_ROWS
    if not len(codes) or len(codes) + has_blanks < 2:
        return None
    tried = [*codes, np.nan if has_blanks else codes[0]]  # A blank exposure would be an error.
    probes = np.tile(background, (len(codes) + 1, 1))
    probes[:, term.position] = np.repeat(tried, len(background))
    *risks, blank = (predictor.from_matrix(probes).reshape(-1, len(background)) @ weights).tolist()
    size = len(term.cells)
    shares = [count / size for count in counts]
    return Effect(
        term.name, values, risks, shares, blank if has_blanks else None, term.blanks / size
    )
