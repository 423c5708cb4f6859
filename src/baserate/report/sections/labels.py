"""The section on the label states."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from baserate._utils.formatting import count, moment, percent, plural
from baserate.evidence.labels.labelling import Labelling, State
from baserate.evidence.labels.states import LabelStates
from baserate.report.blocks import Block, Facts, Grid, Plot, Section, Text
from baserate.report.render import plotting
from baserate.tables import role

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEANINGS = {
    "positive": "The event happened",
    "confirmed_negative": "Reviewed, and found negative",
    "pending": "The outcome is not known yet (censored)",
    "unknown": "The target is blank",
    "unexposed": "Had no chance to show the event",
}
_COLOURS = (
    plotting.RED,
    plotting.BLUE,
    plotting.SKY,
    plotting.ORANGE,
    plotting.GREY,
    plotting.PURPLE,
)


def spoken(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _words(state: str, labelling: Labelling) -> tuple[str, str]:
    """Name a state and say what it means, in terms of only what the options mention."""
    if state != State.PRESUMED_NEGATIVE.key:
        return spoken(state), _MEANINGS[state]
    lacks = ["no report"] * labelling.has_late_labels + ["no review"] * labelling.has_reviews
    if not lacks:
        return "Negative", "No event is on record"
    return spoken(state), ", and ".join(lacks).capitalize()


def usable_rows(labelling: Labelling) -> str:
    """Word the rows that rates are about, such as "mature, exposed rows"."""
    kinds = ["mature"] * bool(labelling.window) + ["exposed"] * (role.EXPOSED in labelling.roles)
    return f"{', '.join(kinds)} rows".strip()


def as_of_text(states: LabelStates) -> str | None:
    as_of = states.as_of
    if isinstance(as_of, datetime) and as_of.time() == time.max:
        return moment(as_of.date())
    return None if as_of is None else moment(as_of)


def delay_text(states: LabelStates) -> str | None:
    """Word the label delay in the largest unit that it is a whole number of."""
    if not isinstance(delay := states.labelling.delay, timedelta):
        return f"{delay:g}" if delay else None
    units = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
    seconds = int(delay.total_seconds())
    unit = next(unit for unit, length in units.items() if seconds % length == 0)
    return plural(seconds // units[unit], unit) if seconds else None


def state_figures(states: LabelStates) -> dict[str, Any]:
    """The keys that every report with labels holds."""
    window = states.labelling.window
    return {
        "states": states.counts,
        "usable_states": states.usable_counts,
        "as_of": as_of_text(states),
        "as_of_given": states.as_of_given,
        "maturity": window and str(window),
        **({"label_delay": delay} if (delay := delay_text(states)) else {}),
    }


def state_blocks(states: LabelStates, *, brief: bool = False) -> list[Block]:
    """The date, the window and the rows in each state, for a section on the labels."""
    total, usable = sum(states.counts.values()), states.usable_counts
    rows = [
        [*_words(state, states.labelling), count(rows), percent(rows / total), count(usable[state])]
        for state, rows in states.counts.items()
        if rows or state == "positive"
    ]
    blocks: list[Block] = [
        *([Facts(dating, brief=brief)] if (dating := _dating(states)) else []),
        Grid(["State", "Meaning", "Rows", "Share", "Usable"], rows, words=(0, 1), brief=brief),
    ]
    if young := sum(states.counts[s] - usable[s] for s in ("positive", "confirmed_negative")):
        text = (
            f"Only mature rows are usable, so {plural(young, 'row')} with an early outcome wait "
            "with the pending ones. Keeping early positives alone would inflate the rate."
        )
        blocks.append(Text(text))
    return blocks


def _dating(states: LabelStates) -> list[tuple[str, str]]:
    labelling, as_of = states.labelling, as_of_text(states)
    if not (labelling.has_late_labels or states.as_of_given):
        return []
    if as_of is None:
        as_of = "the labels as they stand"
    elif not states.as_of_given:
        as_of += ", the latest date in the table (set another with --as-of)"
    window = str(
        labelling.window or "none, so every row counts as mature (set one with --maturity)"
    )
    if labelling.window and labelling.window.from_statement:
        if labelling.statement_lag is not None:
            window += f", taken as sent {plural(labelling.statement_lag, 'day')} after the row"
            window += " where undated" * (role.STATEMENT_DATE in labelling.roles)
    elif labelling.window:
        window += " from each row's own time"
    pairs = [("As of", as_of), ("Maturity window", window)]
    if delay := delay_text(states):
        pairs.append(("Label delay", f"{delay}: a backtest trains on no row younger than that"))
    if states.as_of_given and role.KNOWN_AT not in labelling.roles:
        pairs.append(("Outcome dates", "none, so each counts as known at once (see --known-at)"))
    return pairs


def states_section(
    states: LabelStates, periods: pl.DataFrame | None, period: str, filling: Sequence[date]
) -> Section:
    """`filling` holds the periods for which many reports are still expected."""
    blocks = state_blocks(states, brief=True)
    if periods is not None and periods.height > 1:
        blocks += [
            Plot(f"States by {period}", lambda axes: _draw_states(axes, periods, states.labelling)),
            Plot(
                f"Rate by {period}",
                lambda axes: _draw_rate(axes, periods, filling),
                "Positives among labelled rows, with 95% intervals."
                + " Open points still await labels." * states.labelling.has_late_labels,
            ),
        ]
    return Section("Label states", blocks)


def _bar_width(starts: pl.Series) -> float:
    """A width for bars that begin at each start and leave a small gap."""
    steps = np.diff(starts.to_physical().to_numpy())
    return 0.9 * float(steps.min()) if len(steps) else 1.0


def _draw_states(axes: "Axes", periods: pl.DataFrame, labelling: Labelling) -> None:
    starts, below = periods["start"].to_list(), np.zeros(periods.height)
    for state, colour in zip(State, _COLOURS, strict=True):
        if (rows := periods[state.key].to_numpy()).any():
            style: Any = {
                "color": colour,
                "label": _words(state.key, labelling)[0],
                "align": "edge",
            }
            axes.bar(starts, rows, _bar_width(periods["start"]), below, **style)
            below = below + rows
    axes.set(ylabel="Rows", ylim=(0, 1.35 * below.max()))
    plotting.label_ticks(axes, "y", count)
    thin_out_dates(axes)
    axes.legend(ncols=2, loc="upper left")


def thin_out_dates(axes: "Axes") -> None:
    """More than eight run into each other on a narrow plot."""
    first, last = axes.get_xlim()
    if len(ticks := [tick for tick in axes.get_xticks() if first <= tick <= last]) > 8:
        axes.set_xticks(ticks[::2])


def _draw_rate(axes: "Axes", periods: pl.DataFrame, filling: Sequence[date]) -> None:
    shown = periods.drop_nulls("rate")
    starts = shown["start"].to_list()
    axes.fill_between(starts, shown["rate_low"], shown["rate_high"], alpha=0.18, linewidth=0)
    axes.plot(starts, shown["rate"], color=plotting.BLUE)
    settled = zip(starts, shown["share_mature"] == 1, strict=True)
    fill = [plotting.BLUE if done and day not in filling else "white" for day, done in settled]
    axes.scatter(starts, shown["rate"], 22, fill, edgecolors=plotting.BLUE, zorder=3)
    # One nearly empty period must not flatten all the others.
    highs = shown["rate_high"].to_numpy()
    top = max(1.5 * np.median(highs), 1.15 * shown["rate"].to_numpy().max()) if len(highs) else 1
    axes.set_ylim(0, min(top, 1.02))
    thin_out_dates(axes)
    plotting.label_ticks(axes, "y", percent)
