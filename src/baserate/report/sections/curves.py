"""Plots of precision against recall, ROC, cost and calibration."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from baserate._utils.formatting import number, percent
from baserate.metrics.costing import CostCurve, CostSummary
from baserate.metrics.evaluation import Evaluation
from baserate.metrics.operating import OperatingPoint
from baserate.metrics.probabilities import CalibrationBin
from baserate.report.blocks import Plot
from baserate.report.render.plotting import BLUE, GREY, ORANGE, RED, label_ticks, shortened
from baserate.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNIT = (-0.01, 1.02)


def pr_plot(models: Mapping[str, Evaluation], point: OperatingPoint | None = None) -> Plot:
    def draw(axes: "Axes") -> None:
        lines = [
            axes.plot(one.pr_curve.recall, one.pr_curve.precision)[0] for one in models.values()
        ]
        chance = next(iter(models.values())).pr_curve.chance
        axes.axhline(chance, color=GREY, linestyle="--", linewidth=1)
        if point is not None:
            _mark(axes, point.recall, point.precision)
        _as_shares(axes, "Recall (sensitivity)", "Precision (PPV)")
        _name(axes, lines, models)

    return Plot("Precision and recall", draw, _caption(point))


def roc_plot(models: Mapping[str, Evaluation], point: OperatingPoint | None = None) -> Plot:
    def draw(axes: "Axes") -> None:
        curves = [one.roc_curve for one in models.values()]
        lines = [axes.plot(curve.false_positive_rate, curve.recall)[0] for curve in curves]
        axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
        if point is not None:
            _mark(axes, point.false_positive_rate, point.recall)
        _as_shares(axes, "Negatives flagged (1 − specificity)", "Recall (sensitivity)")
        _name(axes, lines, models)

    return Plot("ROC", draw, _caption(point))


def gain_plot(ranking: Evaluation, point: OperatingPoint | None) -> Plot:
    def draw(axes: "Axes") -> None:
        curve, rate = ranking.roc_curve, ranking.prevalence.value
        flagged = rate * curve.recall + (1 - rate) * curve.false_positive_rate
        # Tied rows make a straight line, which a log axis must show as a bend.
        least = max(rate / 30, 1 / max(ranking.rows, 2) / 2)
        shares = np.geomspace(min(least, 0.1), 1, 300)
        axes.plot(shares, np.interp(shares, flagged, curve.recall))
        axes.plot(shares, shares, color=GREY, linestyle="--", linewidth=1)
        if point is not None:
            _mark(axes, point.flag_rate, point.recall)
        axes.set_xscale("log")
        _as_shares(axes, "Rows flagged", "Recall")
        axes.set_xlim(shares[0], 1)

    return Plot("Recall for the effort (cumulative gain)", draw, _caption(point))


def cost_plot(curve: CostCurve, cost: CostSummary, point: OperatingPoint) -> Plot:
    def draw(axes: "Axes") -> None:
        flagging = curve.flag_rate > 0
        axes.plot(curve.flag_rate[flagging], curve.cost[flagging])
        nothing, everything = cost.flag_nothing.value, cost.flag_everything.value
        axes.axhline(nothing, color=GREY, linestyle="--", linewidth=1, label="Flag nothing")
        top = 1.3 * max(nothing, cost.total.high)
        if everything < top:
            axes.axhline(everything, color=ORANGE, linestyle=":", label="Flag everything")
        if point.flag_rate.value > 0:
            _mark(axes, point.flag_rate, cost.total)
        axes.set(xscale="log", xlabel="Rows flagged", ylabel="Total cost", ylim=(0, top or 1))
        label_ticks(axes, "x", percent)
        label_ticks(axes, "y", number)
        axes.legend(loc="lower left")

    return Plot(
        "Cost", draw, "Flagging in the rule's order, with no capacity. The dot is the rule."
    )


def calibration_plot(bins: Sequence[CalibrationBin]) -> Plot:
    def draw(axes: "Axes") -> None:
        predicted = np.array([one.predicted for one in bins])
        seen, low, high = np.array(
            [(b.observed.value, b.observed.low, b.observed.high) for b in bins]
        ).T
        shown = np.r_[predicted, seen, high]
        least, most = max(shown[shown > 0].min(initial=1) / 2, 1e-7), min(1.5 * shown.max(), 1.2)
        predicted, seen, low = (np.maximum(side, least) for side in (predicted, seen, low))
        axes.plot([least, most], [least, most], color=GREY, linestyle="--", linewidth=1)
        axes.vlines(predicted, low, high, color=BLUE, linewidth=1.2)
        axes.plot(predicted, seen, "o", color=BLUE, markersize=5, clip_on=False)
        axes.set(xscale="log", yscale="log", xlabel="Predicted", ylabel="Observed")
        axes.set(xlim=(least, most), ylim=(least, most))
        axes.locator_params(axis="x", numticks=6)  # Labels such as 0.0001% are wide.
        for side in ("x", "y"):
            label_ticks(axes, side, percent)

    return Plot(
        "Calibration", draw, "Rows in bins of probability. Calibrated ones lie on the dashed line."
    )


def _caption(point: OperatingPoint | None) -> str:
    return "The dashed line is guessing." + " The dot is the rule." * (point is not None)


def _mark(axes: "Axes", x: Estimate, y: Estimate) -> None:
    if x.defined and y.defined:
        axes.plot(
            [x.low, x.high], [y.value] * 2, [x.value] * 2, [y.low, y.high], color=RED, linewidth=1
        )
        axes.plot(x.value, y.value, "o", color=RED, markersize=6)


def _as_shares(axes: "Axes", across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up, ylim=_UNIT)
    if axes.get_xscale() == "linear":
        axes.set_xlim(_UNIT)
    for side in ("x", "y"):
        label_ticks(axes, side, percent)


def _name(axes: "Axes", lines: Sequence[object], models: Mapping[str, Evaluation]) -> None:
    if len(models) > 1:
        axes.legend(lines, [shortened(name) for name in models])  # type: ignore[arg-type]
