"""What resampling did to a table."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from baserate._utils import formatting
from baserate.report.blocks import Block, Bullets, Facts, Grid, Plot, Section, Text
from baserate.report.render.plotting import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    shortened,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from baserate.sampling.projection import Changes, Count

MOST_LINES = 20
_CLASS_COLOURS = (GREY, BLUE, GREEN, PURPLE, INK, SKY)
_ORDER = {"kept": 0, "removed": 2, "added": 1}


def plot_changes(axes: "Axes", changes: "Changes", legend: bool = True) -> None:
    """Draw dots for the rows that a sampler kept, crosses for those removed, rings for those added.

    Parameters:
        axes: Matplotlib axes to draw on.
        changes: The result of `baserate.sampling.changes`.
        legend: Whether to list the classes and their counts beside the plot.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> from baserate.sampling import RandomOverSampler, changes
        >>> X, y = [[1], [2], [9]], [0, 0, 1]
        >>> plot_changes(Figure().subplots(), changes(X, y, RandomOverSampler().resample(X, y)))
    """
    labels = list(dict.fromkeys(layer.label for layer in changes.layers))
    handles, texts = [], []
    for layer in changes.layers:
        rank = labels.index(layer.label)
        colour = _CLASS_COLOURS[rank % len(_CLASS_COLOURS)]
        binary = len(labels) == 2
        styles: dict[str, dict] = {
            "kept": {"marker": ".", "color": colour, "alpha": 0.9 if rank else 0.55},
            "removed": {
                "marker": "x",
                "color": RED if binary and not rank else colour,
                "alpha": 0.6,
            },
            "added": {
                "marker": "o",
                "color": (ORANGE if rank else INK) if binary else colour,
                "fillstyle": "none",
            },
        }
        style = styles[layer.fate]
        depth = 5 if rank and layer.fate == "kept" else 2 + _ORDER[layer.fate]
        handles += axes.plot(*layer.points.T, ls="", ms=4.5, mew=0.8, zorder=depth, **style)
        texts.append(f"{shortened(str(layer.label), 18)}: {layer.rows:,} {layer.fate}")
    axes.set(xlabel=shortened(changes.axes[0]), ylabel=shortened(changes.axes[1]))
    if legend:
        axes.legend(
            handles[:MOST_LINES], texts[:MOST_LINES], loc="upper left", bbox_to_anchor=(1, 1)
        )


def result_section(
    target: str,
    classes: Mapping[str, "Count"],
    slices: Mapping[str, Mapping[str, "Count"]],
    picture: Callable[[], "Changes"],
    remarks: Sequence[str],
) -> Section:
    before = sum(count.before for count in classes.values())
    after = sum(count.after for count in classes.values())
    rows = [
        [
            *_line(label, count),
            *map(formatting.percent, (count.before / before, count.after / max(1, after))),
        ]
        for label, count in classes.items()
    ]
    headers = ["Before", "Removed", "Added", "After"]
    blocks: list[Block] = [
        Grid([target, *headers, "Share before", "Share after"], rows, brief=True),
        *(Text(remark, brief=True) for remark in remarks),
        Plot(
            "What was removed and added",
            lambda axes: plot_changes(axes, picture()),
            "Large groups are shown by a sample. Rows that look close here may be far apart in "
            "the other directions.",
            wide=True,
            height=4.8,
        ),
    ]
    for column, counts in slices.items():
        lines = [_line(value, count) for value, count in list(counts.items())[:MOST_LINES]]
        blocks.append(
            Grid([column, *headers], lines, f"The largest slices of {column}.", brief=True)
        )
    return Section("Rows before and after", blocks)


def columns_section(sampler: str, features: Sequence[str], carried: Mapping[str, str]) -> Section:
    blocks: list[Block] = [
        Facts([("Sampler", sampler), ("Features", formatting.listed(features, 40))])
    ]
    if carried:
        blocks += [
            Text(
                f"Not used, and copied to new rows: {formatting.listed(list(carried))}.", brief=True
            ),
            Bullets([f"{name}: {reason}" for name, reason in carried.items()]),
        ]
    return Section("How it was done", blocks)


def _line(label: str, count: "Count") -> list[str]:
    return [label, *map(formatting.count, (count.before, count.removed, count.added, count.after))]
