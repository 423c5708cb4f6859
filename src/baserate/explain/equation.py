"""A logistic model's equation and odds ratios, in the units of the table."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.explain.terms import Term, terms_of
from baserate.features.encoding import Matrix
from baserate.models.inference.base import Chance, Linear, Transformed
from baserate.models.inference.predictor import PlainPredictor
from baserate.models.inference.transforms import QuantileNormalizer
from baserate.models.training_data import TrainingData
from baserate.stats import Estimate, special

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Addend:
    """What one column adds to the score z.

    A number adds `slope` times its value or, if it is skewed, follows straight lines between
    `points`. Beyond `limits` it counts as the nearer limit. A category adds its entry in `levels`,
    or else `other`. A level that is too rare to name is in `unnamed`, as #2 if second commonest.
    """

    name: str
    blank: float
    slope: float | None = None
    limits: tuple[float, float] | None = None
    points: list[tuple[float, float]] | None = None
    levels: dict[str, float] | None = None
    other: float | None = None
    unnamed: dict[str, float] | None = None


@dataclass(frozen=True)
class OddsRatio:
    """The odds at `value` over those at `reference`. With neither, it is for one unit more."""

    name: str
    value: float | str | None
    reference: float | str | None
    estimate: Estimate


@dataclass(frozen=True)
class Equation:
    """z is `intercept` plus the `addends`. `calibration` holds points of z and the final log odds.

    The log odds follow straight lines between those points, and go on straight beyond them.
    Before that, `floor` is added to both the probability expit(z) and its complement, which bounds
    z. The final probability is divided by `label_frequency`.
    """

    intercept: float
    addends: list[Addend]
    calibration: list[tuple[float, float]]
    odds_ratios: list[OddsRatio]
    floor: float
    label_frequency: float


@dataclass(frozen=True)
class _Regression:
    """Reads the regression by changing one cell of the `base` row."""

    step: QuantileNormalizer
    linear: Linear
    base: Matrix
    covariance: Floats

    def design(self, term: Term, codes: list[float]) -> Floats:
        rows = np.repeat(self.base, len(codes), axis=0)
        rows[:, term.position] = codes
        return self.step.apply(rows).astype(float)

    def scores(self, term: Term, codes: list[float]) -> Floats:
        """Find how far z moves from that of the base row."""
        return (self.design(term, codes) - self.step.apply(self.base)) @ self.linear.coefficients

    def odds_ratio(self, term: Term, code: float, reference: float, units: float = 1) -> Estimate:
        contrast = np.subtract(*self.design(term, [code, reference])) / units
        margin = special.ndtri(0.975) * np.sqrt(max(contrast @ self.covariance @ contrast, 0))
        logs = contrast @ self.linear.coefficients + np.array([0, -margin, margin])
        value, low, high = np.exp(logs.clip(-700, 700)).tolist()
        if not margin:  # The coefficient was held at 0, as redundant or against its direction.
            low = high = np.nan
        return Estimate(value, low, high, "Wald")


def logistic_equation(
    predictor: PlainPredictor, data: TrainingData, ridge: float, label_frequency: float
) -> Equation | None:
    """Write out a logistic regression that was fitted to `data`. None for any other model.

    `ridge` is the penalty on the squared coefficients of standardised columns.
    """
    match predictor.member:
        case Transformed(QuantileNormalizer() as step, Chance(Linear() as linear)):
            pass
        case _:
            return None
    rows: pl.DataFrame = data.X
    matrix = predictor.features.encode(rows)
    covariance = _covariance(step.apply(matrix), linear, data, ridge)
    regression = _Regression(step, linear, matrix[:1], covariance)
    intercept = float(linear.scores(step.apply(matrix[:1]))[0])
    addends: list[Addend] = []
    ratios: list[OddsRatio] = []
    for term in terms_of(predictor.features, rows, matrix):
        read = _of_category if term.kind == "category" else _of_number
        if len(term.present):
            shift, addend, found = read(regression, term)
            intercept, addends, ratios = intercept + shift, [*addends, addend], ratios + found
    calibration = predictor.calibration
    points = list(zip(calibration.knots, calibration.log_odds, strict=True))
    return Equation(intercept, addends, points, ratios, calibration.link.scale, label_frequency)


def _of_number(regression: _Regression, term: Term) -> tuple[float, Addend, list[OddsRatio]]:
    """Give the part that goes to the intercept, the addend, and the odds ratios."""
    step = regression.step
    knots = np.unique(step.knots[step.columns == term.position]).tolist() or [
        float(term.present[0])
    ]
    knots = sorted({*knots, *(k for k in range(term.bends) if knots[0] < k < knots[-1])})
    values, (*heights, blank) = (
        term.in_units(np.array(knots)),
        regression.scores(term, [*knots, np.nan]),
    )
    limits, middle = (values[0].item(), values[-1].item()), float(np.median(term.present))
    slope = (heights[-1] - heights[0]) / (np.ptp(values) or 1)
    line = heights[0] + slope * (values - values[0])
    if np.allclose(line, heights, rtol=0, atol=1e-4):
        shift = heights[0] - slope * values[0]
        addend = Addend(term.name, blank - shift, slope, limits)
        per_unit = regression.odds_ratio(term, knots[-1], knots[0], np.ptp(values) or 1)
        is_flag = values.tolist() == [0, 1]
        ratios = [
            OddsRatio(term.name, 1 if is_flag else None, 0 if is_flag else None, per_unit)
        ] * (len(knots) > 1)
    else:
        shift, points = 0.0, list(zip(values.tolist(), heights, strict=True))
        addend = Addend(term.name, blank, limits=limits, points=points)
        quartiles = term.quantiles(np.array([0.25, 0.75]))
        low, high = quartiles.tolist() if len(quartiles) == 2 else (knots[0], knots[-1])
        reference, value = term.in_units(np.array([low, high])).tolist()
        ratios = [OddsRatio(term.name, value, reference, regression.odds_ratio(term, high, low))]
    if term.blanks:
        median = term.in_units(np.array([middle])).item()
        ratios.append(
            OddsRatio(term.name, "blank", median, regression.odds_ratio(term, np.nan, middle))
        )
    return shift, addend, ratios


def _of_category(regression: _Regression, term: Term) -> tuple[float, Addend, list[OddsRatio]]:
    step = regression.step
    marks = step.marks[(step.marked == term.position) & (step.marks >= 0)].tolist()
    # A level with no mark of its own is like an unseen one, unless those have a mark.
    codes = range(term.unseen_code) if term.unseen_code in marks else marks
    levels = {code: term.levels.get(code, f"#{code + 1}") for code in codes}
    *heights, other, blank = regression.scores(term, [*levels, term.unseen_code, np.nan]).tolist()
    shift = heights[0] if heights else other
    named: dict[str, float] = {}
    unnamed: dict[str, float] = {}
    for (code, name), height in zip(levels.items(), heights, strict=True):
        (named if code in term.levels else unnamed)[name] = height - shift
    addend = Addend(term.name, blank - shift, levels=named, other=other - shift, unnamed=unnamed)
    if not levels:
        return shift, addend, []
    listed: list[tuple[float, str]] = [*levels.items(), *[(np.nan, "blank")] * bool(term.blanks)]
    (usual, reference), *others = listed
    ratios = [
        OddsRatio(term.name, name, reference, regression.odds_ratio(term, code, usual))
        for code, name in others
    ]
    return shift, addend, ratios


def _covariance(design: Matrix, linear: Linear, data: TrainingData, ridge: float) -> Floats:
    """Invert the penalised information. With weights or entities, take the sandwich form."""
    weights = data.weights_or_ones / data.weights_or_ones.mean()
    chance = special.expit(linear.scores(design))
    used = np.flatnonzero(linear.coefficients)  # Firth's fit leaves out redundant columns.
    columns = np.column_stack([design[:, used].astype(float), np.ones(len(design))])
    centre = np.average(columns, axis=0, weights=weights)
    penalty = np.diag(ridge * np.average((columns - centre) ** 2, axis=0, weights=weights))
    information = columns.T @ (columns * (weights * chance * (1 - chance))[:, None]) + penalty
    inverse = np.linalg.pinv(information, hermitian=True)
    if data.weights is not None or data.groups is not None:
        gradients = columns * (weights * (data.y - chance))[:, None]
        if data.groups is not None:
            entity = np.unique(data.groups, return_inverse=True)[1]
            gradients = np.column_stack([np.bincount(entity, column) for column in gradients.T])
        inverse = inverse @ (gradients.T @ gradients + penalty) @ inverse
    covariance = np.zeros((design.shape[1],) * 2)
    covariance[np.ix_(used, used)] = inverse[:-1, :-1]
    return covariance
