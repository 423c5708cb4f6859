"""The section on how the risk moves with each leading column."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from baserate._utils.formatting import percent, resolving
from baserate.explain.effects import Effect
from baserate.report.blocks import Plot, Section, Text
from baserate.report.render.plotting import BLUE, FAINT, GREY, ORANGE, label_ticks, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def effects_section(effects: Sequence[Effect]) -> Section:
    """Draw each effect over the distribution of its column."""
    text = (
        "Each plot gives the mean probability if every row had that value, with the other columns "
        "as they are (partial dependence). It describes the model, not a cause."
    )
    return Section("Effects", [Text(text), *map(_plot, effects)] if effects else [])


def _plot(effect: Effect) -> Plot:
    draw, caption = _draw_curve, "Along the axis, equal widths hold equally many rows."
    if isinstance(effect.values[0], str) or len(effect.values) <= 3:
        draw, caption = _draw_levels, "The commonest values, each with its share of the rows."
    return Plot(effect.name, lambda axes: draw(axes, effect), caption, height=2.5)


def _draw_levels(axes: "Axes", effect: Effect) -> None:
    form = resolving(v for v in effect.values if not isinstance(v, str))
    names = [shortened(v, 20) if isinstance(v, str) else form(v) for v in effect.values]
    shares = effect.shares if isinstance(effect.values[0], str) else np.diff([0, *effect.shares])
    bars = list(zip(names, shares, effect.risks, [BLUE] * len(names), strict=True))
    if effect.blank_risk is not None:
        bars.append(("blank", effect.blank_share, effect.blank_risk, ORANGE))
    axes.barh(range(len(bars)), [bar[2] for bar in bars], 0.7, color=[bar[3] for bar in bars])
    axes.set_yticks(range(len(bars)), [f"{name} ({percent(share)})" for name, share, *_ in bars])
    axes.set(ylim=(len(bars) - 0.4, -0.6), xlabel="Mean probability")
    axes.grid(axis="y", visible=False)
    label_ticks(axes, "x", percent)


def _draw_curve(axes: "Axes", effect: Effect) -> None:
    filled = 1 - effect.blank_share
    places = np.array(effect.shares) / filled
    axes.plot(places, effect.risks, color=BLUE, marker="o", markersize=3)
    marked = np.unique(np.abs(places - np.linspace(0, 1, 5)[:, None]).argmin(axis=1))
    values = [float(effect.values[index]) for index in marked]
    ticks = dict(zip(places[marked].tolist(), map(resolving(values), values), strict=True))
    if effect.blank_risk is not None:
        axes.axvspan(1.1, 1.3, color=FAINT, linewidth=0)
        axes.plot(1.2, effect.blank_risk, "o", color=ORANGE, markeredgecolor=GREY)
        ticks[1.2] = f"blank\n({percent(effect.blank_share)})"
    axes.set_xticks([*ticks], [*ticks.values()])
    axes.set(ylabel="Mean probability", ylim=(0, 1.08 * max(*effect.risks, effect.blank_risk or 0)))
    label_ticks(axes, "y", percent)
