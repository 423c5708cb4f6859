"""The section on net benefit."""

from typing import TYPE_CHECKING

from baserate._utils.formatting import number, percent, signed
from baserate.metrics.net_benefit import DecisionAnalysis, DecisionCurve
from baserate.report.blocks import Cell, Grid, Plot, Section, Text, cell
from baserate.report.render import plotting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ABOUT = (
    "The threshold is the probability at which acting is just worthwhile: at 10%, you would accept "
    "nine false alarms for one event. Net benefit counts the events that are acted on, less the "
    "false alarms at that exchange rate. The model is of use where its curve lies above both "
    "acting on all (treat all) and acting on none."
)


def decision_curve_section(analysis: DecisionAnalysis) -> Section:
    # Per case, the benefit of a rare event would be all zeros.
    per = 1_000 if analysis.curve.treat_all[0] >= 0.001 else 100_000

    def scaled(benefit: float) -> str:
        return number(per * benefit)

    rows: list[list[Cell | str]] = [
        [
            percent(point.threshold),
            cell(point.model, scaled),
            scaled(point.treat_all),
            cell(point.gain, signed(scaled)),
        ]
        for point in analysis.points
    ]
    headers = ["Threshold", "Model", "Act on all", "Gain over the better of all and none"]
    blocks = [
        Text(_ABOUT),
        Plot("Net benefit", lambda axes: _draw(axes, analysis.curve, per)),
        Grid(headers, rows, f"Net benefit in events for each {per:,} cases, with 95% intervals."),
    ]
    return Section("Decision curve", blocks, folded=True)


def _draw(axes: "Axes", curve: DecisionCurve, per: int) -> None:
    axes.plot(curve.threshold, per * curve.net_benefit, color=plotting.BLUE, label="Model")
    axes.plot(curve.threshold, per * curve.treat_all, color=plotting.ORANGE, label="Act on all")
    axes.axhline(0, color=plotting.GREY, linestyle="--", linewidth=1, label="Act on none")
    most = per * curve.treat_all[0]
    axes.set(xlim=(0, curve.threshold[-1]), ylim=(-0.2 * most, 1.05 * most))
    axes.set(xlabel="Threshold probability", ylabel=f"Net benefit per {per:,}")
    plotting.label_ticks(axes, "x", percent)
    axes.legend(loc="upper right")
