"""The look of every plot, and its conversion to SVG."""

import io
import warnings
from typing import TYPE_CHECKING, Any, Literal

from baserate._utils import formatting
from baserate.report.blocks import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9",
)  # fmt: skip
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
INK, GREY, FAINT = "#1d2530", "#7a8491", "#e4e8ed"

_STYLE: Any = {
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "date.converter": "concise",
    "font.size": 9.5,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "grid.color": FAINT,
    "legend.fontsize": 8.5,
    "legend.edgecolor": "none",
    "lines.linewidth": 1.8,
    "svg.fonttype": "none",
    "text.color": INK,
    # A column called "$ in $" is a name, not a formula.
    "text.parse_math": False,
    "text.usetex": False,
}


def svg(plot: Plot) -> str:
    """Draw `plot` as an `<svg>` element. The same plot always gives the same text."""
    from matplotlib import rc_context
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure

    with rc_context(_STYLE | {"svg.hashsalt": plot.title}), warnings.catch_warnings():
        # The browser sets the text, so a glyph that Matplotlib's font lacks still shows.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(9.4 if plot.wide else 4.7, plot.height), dpi=72)
        canvas = FigureCanvasSVG(figure)
        axes = figure.subplots()
        axes.set_prop_cycle(color=PALETTE)
        plot.draw(axes)
        for panel in figure.axes:
            _settle_ticks(panel)
        # One pass of layout: `savefig` with a layout engine draws everything three times.
        figure.tight_layout(pad=0.4)
        drawn = io.StringIO()
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        canvas.print_svg(drawn, metadata=blank)
    return "<svg" + drawn.getvalue().partition("<svg")[2]


def _settle_ticks(axes: "Axes") -> None:
    """Or the layout would bring new ticks, whose labels it has made no room for."""
    from matplotlib.ticker import AutoLocator, FixedLocator, LogLocator

    for axis in (axes.xaxis, axes.yaxis):
        locator = axis.get_major_locator()
        if isinstance(locator, AutoLocator):
            locator.set_params(steps=[1, 2, 5, 10])  # A label of two digits would round 1.25.
        low, high = sorted(axis.get_view_interval())
        if isinstance(locator, LogLocator) and high < 100 * low:
            locator.set_params(subs=[1, 2, 5])  # Powers of ten could leave a single tick.
        if isinstance(locator, AutoLocator | LogLocator):
            axis.set_major_locator(FixedLocator(locator()))


def label_ticks(axes: "Axes", side: Literal["x", "y"], form: formatting.Format) -> None:
    """Write an axis's ticks with `form`. A log axis needs this, as formulas are turned off."""
    axis = axes.xaxis if side == "x" else axes.yaxis
    axis.set_major_formatter(lambda value, _: form(round(value, 12)))
    axis.minorticks_off()


def shortened(label: str, most: int = 28) -> str:
    """Users' text, on one line and short enough for an axis. Like names differ at either end."""
    line = " ".join("".join(c if c.isprintable() else " " for c in label).split())
    tail = most // 3
    return line if len(line) <= most else f"{line[: most - 1 - tail]}…{line[-tail:]}"
