"""The section on performance over time: by period, and by the age of the model."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from baserate._utils.formatting import decimal, moment, number, percent, plural
from baserate.evidence.validation.backtest import Age, Ageing, Periods, WindowFigures
from baserate.evidence.validation.verdict import Findings
from baserate.report.blocks import Block, Cell, Grid, Plot, Section, Text, cell
from baserate.report.render.plotting import BLUE, GREY, RED, label_ticks, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNITS = {"year": 365.25 * 86_400, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def duration(age: Age, time: str | None) -> str:
    """Write a length of time. Without a `time` column, it counts rows of the file."""
    size, unit = _unit(age, time)
    return f"{number(_as_number(age) / size, 2)} {unit}"


def remarks(findings: Findings, time: str | None) -> list[str]:
    """Say which periods and ages the figures hold for, and what changes beyond them."""
    periods, ageing, said = findings.periods, findings.ageing, []
    if periods is not None and periods.trend == "uneven":
        areas = [one.average_precision.value for one in periods.windows]
        said.append(
            f"The periods differ, from {decimal(min(areas))} to {decimal(max(areas))}, so the next "
            "may well fall outside the interval."
        )
    elif periods is not None and periods.trend != "steady":
        before, latest = periods.windows[-periods.recent - 1], periods.latest
        said.append(
            f"The periods differ: from {_when(latest.start, time)} on, average precision is "
            f"{_against_chance(latest)}, and just before it was {_against_chance(before)}."
        )
        said += ["So only the later rows count here."] * (not findings.pooled)
    # An age in rows of the file tells a reader nothing, unless the model is shown to wear out.
    if ageing and (time or ageing.retrain_within) and (periods is None or periods.trend != "gone"):
        young, old = ageing.windows[0], ageing.windows[-1]
        said.append(f"The figures are for a model up to {duration(ageing.headline_age, time)} old.")
        due = _age(ageing.retrain_within, time)
        if ageing.retrain_within and young is not old:
            said.append(
                f"It ages: average precision falls from {decimal(young.average_precision.value)} "
                f"in its first {_age(young.end, time)} to {decimal(old.average_precision.value)} "
                f"after {_age(old.start, time)}, so retrain within {due}."
            )
        elif ageing.retrain_within:
            said.append(f"It ages, so retrain within {due}.")
        else:
            said.append(f"The table cannot show how it does after {_age(old.end, time)}.")
    if findings.hindsight:
        said.append(
            "The table spans too little time to wait for labels, so each tested model had the "
            "labels up to its cut. In use they come later, and the figures may be lower. To test "
            "that, fit on a longer period."
        )
    return said


def backtest_section(periods: Periods, ageing: Ageing | None, time: str | None) -> Section:
    """Show each period, and each band of ages, beside its base rate."""
    blocks: list[Block] = [
        Plot(
            "By period",
            lambda axes: _draw(axes, periods.windows, lambda at: at, shortened(time or "Row")),
            "Average precision with its interval. The dashed line is the base rate.",
            wide=ageing is None,
        )
    ]
    spans = [f"{_when(one.start, time)} to {_when(one.end, time)}" for one in periods.windows]
    caption = "Each period is scored by a model trained just before it." * (ageing is not None)
    tables = [_table("Period", spans, periods.windows, caption, periods.trend != "steady")]
    if ageing is not None:
        size, unit = _unit(ageing.windows[-1].end, time)
        due = ageing.retrain_within

        def draw(axes: "Axes") -> None:
            _draw(
                axes,
                ageing.windows,
                lambda age: _as_number(age) / size,
                f"Age, in {shortened(unit)}",
            )
            if due:
                axes.axvline(_as_number(due) / size, color=RED, linewidth=1)

        caption = (
            "The same, by the time since training."
            + " The red line is when to retrain." * bool(due)
        )
        blocks.append(Plot("By the model's age", draw, caption))
        spans = [f"{_age(one.start, time)} to {_age(one.end, time)}" for one in ageing.windows]
        caption = "Each model also scores all later periods, so a row can be in several lines."
        tables.append(_table("Age", spans, ageing.windows, caption, bool(due)))
    found = {
        "steady": "The periods do not differ beyond chance.",
        "uneven": "The periods differ beyond chance, with no trend.",
        "better": "The periods differ, and the latest have a higher average precision.",
        "worse": "The periods differ, and the latest have a lower average precision.",
        "gone": "Earlier rows are ranked better than chance, and the latest are not.",
    }[periods.trend]
    if ageing is not None:
        found += (
            " A model gets worse with age, and retraining helps."
            if ageing.retrain_within
            else " No decay with a model's age is shown."
        )
    return Section("Over time", [Text(found), *blocks, *tables])


def _table(
    header: str, spans: Sequence[str], windows: Sequence[WindowFigures], caption: str, brief: bool
) -> Grid:
    rows: list[list[Cell | str]] = [
        [
            span,
            Cell(percent(one.base_rate.value), plural(one.positives, "positive")),
            cell(one.average_precision, decimal),
            cell(one.roc_auc, decimal),
        ]
        for span, one in zip(spans, windows, strict=True)
    ]
    return Grid([header, "Base rate", "Average precision", "ROC AUC"], rows, caption, brief=brief)


def _draw(
    axes: "Axes", windows: Sequence[WindowFigures], place: Callable[[Any], Any], label: str
) -> None:
    for one in windows:
        span, area = [place(one.start), place(one.end)], one.average_precision
        axes.fill_between(span, area.low, area.high, color=BLUE, alpha=0.15, linewidth=0)
        marker = "o" if one.start == one.end else ""
        axes.plot(span, np.full(2, area.value), color=BLUE, marker=marker)
        axes.plot(span, np.full(2, one.base_rate.value), color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel=label, ylabel="Average precision", ylim=(0, None))
    label_ticks(axes, "y", number)
    if not isinstance(span[0], date):
        axes.locator_params(axis="x", nbins=5)  # Row numbers are wide.


def _against_chance(window: WindowFigures) -> str:
    return (
        f"{decimal(window.average_precision.value)} at a base rate of "
        f"{percent(window.base_rate.value)}"
    )


def _when(value: Any, time: str | None) -> str:
    if isinstance(value, datetime):
        return moment(value)
    return f"{time} {moment(value)}" if time else f"row {value + 1:,.0f}"


def _age(value: Any, time: str | None) -> str:
    return duration(value, time) if value else "0"


def _unit(age: Any, time: str | None) -> tuple[float, str]:
    """The largest unit that fits twice: its size, and its name in the plural."""
    if not isinstance(age, timedelta):
        return 1, f"units of {time}" if time else "rows"
    name = next((name for name, size in _UNITS.items() if _as_number(age) >= 2 * size), "second")
    return _UNITS[name], name + "s"


def _as_number(age: Any) -> float:
    return age.total_seconds() if isinstance(age, timedelta) else age
