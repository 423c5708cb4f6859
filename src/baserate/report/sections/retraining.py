"""The report of `backtest`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from baserate._utils.formatting import interval, moment, number, percent, plural, signed
from baserate.evidence.provenance import Provenance
from baserate.monitoring.retraining import Habit, Retraining, Schedule
from baserate.report.blocks import Block, Bullets, Cell, Grid, Plot, Section, Verdict, cell
from baserate.report.document import Report
from baserate.report.render import plotting
from baserate.report.sections.provenance import provenance_section

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def retraining_report(found: Retraining, name: str, notes: list[str], run: Provenance) -> Report:
    subtitle = (
        f"Tested on {plural(found.rows, 'row')} with {plural(found.positives, 'positive')}, "
        f"from {moment(found.periods[0])} to {moment(found.last)}"
    )
    blocks: list[Block] = [_grid(found)]
    if len(found.periods) > 1 and len(found.habits) > 1:
        caption = (
            "Each grey line is another habit. A line that bends upward is a model going stale."
        )
        blocks.append(Plot("Extra cost so far", partial(_plot, found=found), caption, wide=True))
    sections = [
        Section("Verdict", [_verdict(found), Bullets(notes, brief=True)]),
        Section("Habits", blocks),
        provenance_section(run, []),
    ]
    return Report(
        f"When to retrain, for {name}",
        subtitle,
        sections,
        vars(found) | {"notes": notes, "run": run},
    )


def _every(habit: Habit) -> str:
    return "never" if habit.every is None else f"every {Schedule.named(habit.every)}"


def _window(habit: Habit) -> str:
    return "the last " * (habit.window is not None) + Schedule.named(habit.window)


def _verdict(found: Retraining) -> Verdict:
    chosen, best = found.recommended, found.habits[0]
    unaided = f"against {number(found.flag_nothing)} with no flags"
    if chosen.cost.value >= found.flag_nothing:
        text = f"The lowest cost is {number(best.cost.value)}, {unaided}."
        return Verdict(
            "No habit is shown to pay: retraining is not what this model lacks",
            text,
            "bad",
            brief=True,
        )
    text = f"That costs {number(chosen.cost.value)}, {unaided}."
    if chosen is not best:
        extra = chosen.extra_cost
        text += (
            f" Retraining {_every(best)} on {_window(best)} costs "
            f"{number(extra.value)} less ({interval(extra, number)}), which may be chance."
        )
    if chosen.retrainings and (stale := [one for one in found.habits if not one.retrainings]):
        text += f" Never retraining costs {number(stale[0].cost.value - chosen.cost.value)} more."
    if chosen.retrainings and chosen.retrainings == max(one.retrainings for one in found.habits):
        text += " This is the shortest interval that was tried: try a shorter --every too."
    headline = f"Retrain {_every(chosen)}, on {_window(chosen)}"
    if not chosen.retrainings:
        headline = f"Over this long, one model will do: train it on {_window(chosen)}"
    return Verdict(headline, text, "good", brief=True)


def _grid(found: Retraining) -> Grid:
    rows: list[list[Cell | str]] = [
        [
            _every(one),
            _window(one),
            number(one.cost.value),
            cell(one.extra_cost, signed(number)) if one is not found.habits[0] else "",
            percent(one.recall.value),
            "recommended" if one is found.recommended else "beaten" * one.beaten,
        ]
        for one in found.habits
    ]
    caption = (
        "Cost is the events that were missed, plus the flags. The extra cost is against the first "
        f"line, paired row by row. Its interval is {percent(found.habits[0].extra_cost.level)}, to "
        "allow for the number of habits. The recommended habit retrains least, of those not beaten."
    )
    headers = ["Retrain", "On", "Cost", "Extra cost", "Recall", ""]
    return Grid(
        headers, rows, caption, (0, 1, 5), found.habits.index(found.recommended), brief=True
    )


def _plot(axes: "Axes", found: Retraining) -> None:
    ends, best = np.array([*found.periods, found.last]), np.array(found.habits[0].cost_by_period)
    stale = next((one for one in found.habits if not one.retrainings), None)
    for one in found.habits:
        so_far = np.append(0, np.cumsum(one.cost_by_period - best))
        if one is found.recommended or one is stale:
            colour = plotting.BLUE if one is found.recommended else plotting.RED
            axes.plot(
                ends, so_far, color=colour, zorder=3, label=f"{_every(one)}, on {_window(one)}"
            )
        else:
            axes.plot(ends, so_far, color=plotting.GREY, linewidth=0.8, alpha=0.6)
    axes.legend(loc="upper left")
    axes.set_ylabel("Against the habit of lowest cost")
    plotting.label_ticks(axes, "y", signed(number))
