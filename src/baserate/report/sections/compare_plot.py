"""The interval plot: each remedy's paired difference from its baseline, in three figures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from baserate._utils import formatting
from baserate.models.comparison.leaderboard import COMPARED, LeaderboardRow
from baserate.models.measures import Measure
from baserate.report.blocks import Tone
from baserate.report.render.plotting import GREEN, GREY, INK, RED, label_ticks
from baserate.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TONES: dict[str, Tone] = {"baseline": "plain", "better": "good", "tie": "plain", "worse": "bad"}


def entry_label(entry: LeaderboardRow) -> str:
    untouched = "untouched, tuned cutoff" if entry.cutoff == "tuned" else "untouched, at 0.5"
    return " + ".join(entry.recipe.remedies) or untouched


def draw_intervals(axes: "Axes", entries: Sequence[LeaderboardRow], measure: Measure) -> None:
    figure = axes.figure
    axes.remove()
    panels = figure.subplots(1, len(COMPARED), sharey=True, width_ratios=(3, 2, 2))
    titles = (measure.name, "average precision", "log loss")
    for panel, name, title, sign in zip(
        panels, COMPARED, titles, (measure.sign, 1, -1), strict=True
    ):
        _draw_panel(panel, [entry.differences[name] for entry in entries], sign)
        panel.set_title(title, fontsize=9.5)
        panel.set_xlabel("better →" if sign > 0 else "← better", color=GREY)
    panels[0].set_yticks(range(len(entries)), map(entry_label, entries))
    panels[0].set_ylim(len(entries) - 0.4, -0.6)


def _draw_panel(panel: "Axes", gaps: Sequence[Estimate], sign: int) -> None:
    # One disaster must not squeeze every other line into a dot.
    reaches = [max(abs(gap.low), abs(gap.high)) for gap in gaps]
    edge = 1.1 * min(max(reaches), 3 * float(np.median(reaches))) or 1.0
    for place, gap in enumerate(gaps):
        side = sign * ((gap.low > 0) - (gap.high < 0))
        colour = {1: GREEN, 0: GREY, -1: RED}[side]
        panel.plot([gap.low, gap.high], [place, place], color=colour, solid_capstyle="butt")
        shown = float(np.clip(gap.value, -0.97 * edge, 0.97 * edge))
        marker = "o" if shown == gap.value else ">" if shown > 0 else "<"
        panel.plot(shown, place, marker, color=colour if side else INK, markersize=4.5)
    panel.axvline(0, color=INK, linewidth=0.8)
    panel.set_xlim(-edge, edge)
    panel.locator_params(axis="x", nbins=4)
    panel.tick_params(axis="y", length=0)
    label_ticks(panel, "x", formatting.signed(formatting.number))
