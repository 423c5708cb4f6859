"""Sections on how a model was trained: its split and its columns."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from baserate._utils.formatting import count, decimal, listed, percent, plural
from baserate.evidence.validation.design import Split
from baserate.report.blocks import Block, Bullets, Cell, Grid, Plot, Section, Text, cell
from baserate.report.render.plotting import BLUE, INK, RED, label_ticks, shortened
from baserate.report.sections.backtest import duration

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 15


def split_section(split: Split) -> Section:
    headers = ["Fold", "Trained on", "Tested on", "Average precision"]
    rows: list[list[Cell | str]] = [
        [
            str(position),
            Cell(plural(fold.train_rows, "row"), plural(fold.train_positives, "positive")),
            Cell(plural(fold.test_rows, "row"), plural(fold.test_positives, "positive")),
            cell(fold.average_precision, decimal),
        ]
        for position, fold in enumerate(split.folds, 1)
    ]
    if split.kind == "time":  # The periods have a section of their own.
        headers, rows = headers[:-1], [row[:-1] for row in rows]
    caption = "Each fold trained its own model. The saved model is trained on every usable row."
    late = (
        f"Only {percent(split.known_share)} of the training events had been reported by the cuts, "
        "so the tested models score low. The saved model knows more, and their scores were put on "
        "its scale. Pass --maturity to train only on rows that have had time."
    )
    blocks = [
        Text(_describe(split), brief=True),
        Bullets([late] * split.lacks_late_labels, brief=True),
        Grid(headers, rows, caption),
    ]
    return Section("Split", blocks)


def _describe(split: Split) -> str:
    folds = len(split.folds)
    if split.kind == "time":
        axis = split.time or "the order of the file"
        text = f"Tested forward in {axis}, over {plural(folds, 'period')}, by models that "
        text += "saw only earlier rows"
        text += " and the labels known by then." if split.labels_as_known else "."
        if gaps := [gap for gap in (split.gap, split.label_delay) if gap]:
            text += f" Training stops {duration(max(gaps), split.time)} before each."
        return text + f" The intervals count each {split.unit} once." * (split.unit is not None)
    if split.kind == "entity":
        return f"Tested in {folds} folds, with each {split.unit} wholly on one side."
    return (
        f"Tested in {folds} shuffled folds, which takes the rows to be independent. If they have "
        "a time, or share a person, card or machine, name those with --time and --entity."
    )


def features_section(
    importance: Mapping[str, float],
    dates: Sequence[str],
    left_out: Mapping[str, str],
    suspects: Mapping[str, str],
    by_fold: Sequence[Mapping[str, float]] = (),
) -> Section:
    """`by_fold` holds the importance of the leading columns in each fold's model."""
    doubts = [
        f"{name} predicts the target unusually well: {why}." for name, why in suspects.items()
    ]
    blocks: list[Block] = [Bullets(doubts, brief=True)]
    if top := {name: share for name, share in [*importance.items()][:_MOST_BARS] if share > 0}:
        caption = (
            "How far the probabilities move when a column's values are swapped between rows, as a "
            f"share over {plural(len(importance), 'column')}. It shows reliance, not cause."
        )
        if by_fold:
            first = next(iter(top))
            leads = sum(max(shares, key=shares.__getitem__) == first for shares in by_fold)
            caption += (
                " Each dot is the share in one fold's model, so spread dots mean an unstable "
                f"ranking. {first} leads in {leads} of {plural(len(by_fold), 'fold')}."
            )
        height = 0.9 + 0.24 * len(top)
        draw = lambda axes: _draw_importance(axes, top, suspects, by_fold)  # noqa: E731
        blocks.append(Plot("What the model relies on", draw, caption, True, height))
        leading = listed([f"{name} ({percent(share)})" for name, share in [*top.items()][:4]])
        which = "each of these" if len(top) > 1 else "it"
        question = f"Is {which} known before the decision? If not, leave it out with --ignore."
        blocks.append(Text(f"Relies most on {leading}. {question}", brief=True))
    if dates:
        used = "only the hour, the weekday and gaps between dates are used"
        blocks.append(Text(f"The raw times in {listed(dates)} are left out: {used}."))
    if left_out:
        rows = [[name, why] for name, why in left_out.items()]
        caption = "--keep COL puts one back."
        blocks.append(Grid([f"Left out ({count(len(rows))})", "Why"], rows, caption, words=(0, 1)))
        blocks.append(Bullets(_left_out_by_reason(left_out), brief=True, page=False))
    return Section("Features", blocks)


def _left_out_by_reason(left_out: Mapping[str, str]) -> list[str]:
    return [
        f"Left out {listed([name for name in left_out if left_out[name] == why])}: "
        f"{why.rstrip('.')}."
        for why in dict.fromkeys(left_out.values())
    ]


def _draw_importance(
    axes: "Axes",
    top: Mapping[str, float],
    suspects: Mapping[str, str],
    by_fold: Sequence[Mapping[str, float]],
) -> None:
    colours = [RED if name in suspects else BLUE for name in top]
    axes.barh(range(len(top)), list(top.values()), 0.7, color=colours)
    dots = [(one[name], line) for one in by_fold for line, name in enumerate(top) if name in one]
    if dots:
        axes.plot(*zip(*dots, strict=True), "o", color="white", markeredgecolor=INK, markersize=4)
    axes.set_yticks(range(len(top)), [shortened(name, 46) for name in top])
    axes.set_ylim(len(top) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)
    label_ticks(axes, "x", percent)
