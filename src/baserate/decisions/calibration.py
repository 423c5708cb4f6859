"""From scores to probabilities, and from one prevalence to another."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, check_choice, check_open_share, restoring
from baserate.errors import InputError
from baserate.metrics.inputs import GLOSSARY, Codes, as_numbers, check_probabilities
from baserate.metrics.scored import ScoredRows
from baserate.stats import special
from baserate.stats.logistic import binned, fit_logistic

LINKS = ("logit", "linear", "asinh")
_EVENTS_PER_BEND, _MOST_BENDS = 30, 5
# Penalties, in units of one positive row's log loss, on the slope and on each change of slope.
_SLOPE_PENALTY, _BEND_PENALTIES = 0.01, (0.3, 3.0, 30.0, 300.0)
_LEAST_SLOPE = 1e-3
_NOISE = 1e-4  # Log odds that differ by less are a solver's rounding, and must not be stretched.


def shift_prevalence(probabilities: ArrayLike, old: float, new: float) -> Floats:
    """Move probabilities from one event rate to another (prior shift).

    This is exact when only the mix of the two classes has changed.

    Parameters:
        probabilities: The probabilities, which hold at the old rate.
        old: The event rate that they were made for.
        new: The event rate to move them to.

    Returns:
        The moved probabilities.

    Examples:
        >>> shift_prevalence([0.5, 0.9], old=0.5, new=0.01).round(4).tolist()
        [0.01, 0.0833]
    """
    old, new = check_open_share(old, "The old prevalence"), check_open_share(new, "prevalence")
    chance = np.asarray(probabilities, dtype=np.float64)
    check_probabilities(chance)
    raised = chance * (new * (1 - old)) / (old * (1 - new))
    return raised / (raised + (1 - chance))


def match_quantiles(scores: Floats, reference: Floats, weights: Floats | None = None) -> Floats:
    """Put scores on the scale of another model's scores for the same rows, in their own order.

    A cutoff then flags the same share of the rows under either model.

    >>> match_quantiles(np.array([0.02, 0.01, 0.03]), np.array([0.5, 0.1, 0.2])).tolist()
    [0.2, 0.1, 0.5]
    """

    def midranks(values: Floats) -> tuple[Floats, Floats, Codes]:
        distinct, position = np.unique(values, return_inverse=True)
        mass = np.bincount(position, weights)
        return distinct, np.cumsum(mass) - mass / 2, position

    (_, ranks, position), (levels, level_ranks, _) = midranks(scores), midranks(reference)
    return np.interp(ranks, level_ranks, levels)[position]


@dataclass(frozen=True)
class _Link:
    """Puts scores on a scale where the log odds are close to a straight line."""

    name: str
    centre: float
    scale: float

    def __call__(self, scores: Floats) -> Floats:
        return apply_link(scores, LINKS.index(self.name), self.centre, self.scale)


def apply_link(scores: Any, link: int, centre: float, scale: float) -> Any:
    """Apply one of `LINKS`. A scorer compiles this and `bent_line` for a single number."""
    if link == 0:
        chance = np.minimum(np.maximum(scores, 0.0), 1.0)
        return np.log((chance + scale) / (1 - chance + scale))
    standard = (scores - centre) / scale
    return np.arcsinh(standard) if link == 2 else np.minimum(np.maximum(standard, -1e6), 1e6)


def bent_line(position: Any, start: float, knots: Any, slope_changes: Any) -> Any:
    """Give the log odds on a line that has the height `start` at the first of `knots`."""
    margin = start + slope_changes[0] * (position - knots[0])
    for k in range(1, len(knots)):
        margin += slope_changes[k] * np.maximum(position - knots[k], 0.0)
    return np.minimum(np.maximum(margin, -700.0), 36.0)


def _links_for(scores: Floats) -> list[_Link]:
    if scores.min() >= 0 and scores.max() <= 1:
        # A forest's 0 means "under one vote", so it goes half a step below the next score.
        edge = np.minimum(scores, 1 - scores)
        step = float(edge[edge > 0].min(initial=0.02))
        return [_Link("logit", 0.0, max(step / 2, 1e-15) if edge.min() == 0 else 1e-15)]
    low, centre, high = np.quantile(scores[:: 1 + len(scores) // 50_000], [0.25, 0.5, 0.75])
    scale = float(high - low or np.ptp(scores) / 100 or 1)
    return [_Link(name, float(centre), scale) for name in ("linear", "asinh")]


@dataclass(frozen=True)
class Calibration:
    """Map any model's scores to probabilities, continuously and in the same order.

    The log odds are a line in the transformed score (Platt scaling). The line may bend once for
    every 30 positives, up to five times. No probability is exactly 0. Make one with
    `Calibration.fit`.

    Attributes:
        link: The transform of the scores.
        knots: The transformed scores at which the line begins, bends and ends.
        log_odds: The log odds at each knot.

    Examples:
        >>> scores = np.arange(100.0)
        >>> fitted = Calibration.fit((scores > 60) & (scores % 4 == 0), scores)
        >>> round(float(fitted.apply(scores).mean()), 3)
        0.09
    """

    link: _Link
    knots: tuple[float, ...]
    log_odds: tuple[float, ...]

    @classmethod
    @documented(GLOSSARY)
    def fit(
        cls,
        y: ArrayLike,
        scores: ArrayLike,
        sample_weight: ArrayLike | None = None,
        positive: object = None,
    ) -> Self:
        """Fit the map, on rows that the model did not train on.

        Parameters:
            sample_weight: Weights that bring the rows to the true event rate.

        Returns:
            The fitted map.
        """
        return cls.of_rows(ScoredRows.of(y, scores, sample_weight, positive=positive))

    @classmethod
    def of_rows(cls, rows: ScoredRows) -> Self:
        """Fit the map on rows that are checked already.

        Parameters:
            rows: The `scored` rows of an `Evaluation`.

        Returns:
            The fitted map.
        """
        rows = rows if rows.units is None else replace(rows, units=None)
        if not all(rows.class_totals):
            raise InputError("Calibration needs both classes, and these rows hold one class only.")
        if rows.weights is not None:
            rows = rows.take(rows.weights > 0)
        fits = [(*_fit_curve(rows, link(rows.scores)), link) for link in _links_for(rows.scores)]
        _, knots, log_odds, link = min(fits, key=lambda fit: fit[0])
        return cls(link, tuple(knots.tolist()), tuple(log_odds.tolist()))

    @documented(GLOSSARY)
    def apply(self, scores: ArrayLike) -> Floats:
        """Turn scores into probabilities.

        Returns:
            The probability of the event for each score.
        """
        position, knots = self.link(as_numbers(scores, "scores")), self.knots[:-1]
        return special.expit(bent_line(position, self.log_odds[0], knots, self.slope_changes))

    @cached_property
    def slope_changes(self) -> list[float]:
        """The slope from the first knot, and how it changes at each bend."""
        return np.diff(np.diff(self.log_odds) / np.diff(self.knots), prepend=0).tolist()

    def state(self) -> dict[str, Any]:
        """Export the map for a model file.

        Returns:
            Plain numbers and text.
        """
        points = {"knots": list(self.knots), "log_odds": list(self.log_odds)}
        return {"link": dict(vars(self.link)), **points}

    @classmethod
    @documented(GLOSSARY)
    def from_state(cls, state: Any) -> Self:
        """Restore a map from a model file.

        Returns:
            The map.
        """
        with restoring("calibration"):
            stored = state["link"]
            link = _Link(stored["name"], float(stored["centre"]), float(stored["scale"]))
            check_choice(link.name, LINKS, "link")
            points = np.array([state["knots"], state["log_odds"]], dtype=np.float64)
            finite = np.isfinite([*points.flat, link.centre, link.scale]).all()
            shaped = points.ndim == 2 and 2 <= points.shape[1] <= 100
            if not (finite and shaped and link.scale > 0 and (np.diff(points) > 0).all()):
                raise ValueError("its curve does not rise")
            return cls(link, *map(tuple, points.tolist()))


def _fit_curve(rows: ScoredRows, linked: Floats) -> tuple[float, Floats, Floats]:
    """The loss, the knots and their log odds. Bends are stiffened until the curve rises."""
    values, labels, weights = binned(linked, rows.labels, rows.weights)
    balanced = weights / np.where(labels, *rows.class_totals) / 2
    centre = balanced @ values
    spread = np.sqrt(balanced @ (values - centre) ** 2) if np.ptp(values) > _NOISE else 1.0
    standard, weights = (values - centre) / spread, weights / rows.positive_sizes.usual
    events = np.sort(linked[rows.labels] - centre) / spread
    count = min(min(len(events), len(rows) - len(events)) // _EVENTS_PER_BEND, _MOST_BENDS)
    places = (2 * np.arange(count) + 1) * len(events) // max(2 * count, 1)
    bends = np.array(sorted(set(events[places].round(3))))

    def design(at: Floats, bends: Floats) -> Floats:
        return np.column_stack([np.ones_like(at), at, np.maximum(at[:, None] - bends, 0)])

    for used, stiffness in [*((bends, penalty) for penalty in _BEND_PENALTIES), (bends[:0], 0)]:
        penalty = np.diag([0, _SLOPE_PENALTY, *[stiffness] * len(used)])
        coefficients, loss = fit_logistic(design(standard, used), labels, weights, penalty)
        if np.cumsum(coefficients[1:]).min() >= _LEAST_SLOPE:
            break
    else:
        mean = weights @ standard / weights.sum()
        base = special.logit(weights @ labels / weights.sum())
        coefficients = np.array([base - _LEAST_SLOPE * mean, _LEAST_SLOPE])
    knots = np.array([used.min(initial=0) - 1, *used, used.max(initial=0) + 1])
    return loss, centre + spread * knots, design(knots, used) @ coefficients
