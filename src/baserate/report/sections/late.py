"""The section on labels that arrive late."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from baserate._utils.formatting import count, moment, percent, plural
from baserate.evidence.labels.late import LEAST_ARRIVED, SUGGESTED_SHARE, LateLabels
from baserate.report.blocks import Block, Cell, Facts, Grid, Plot, Section, Text, cell
from baserate.report.render import plotting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ESTIMATED, _MOST_WITHHELD = 8, 3


def late_figures(late: LateLabels) -> dict[str, Any]:
    curve = late.curve
    days = np.flatnonzero(np.diff(curve.reported, prepend=0) > 0)
    low, high = curve.limits(late.design_effect)
    points = {"days": days, "reported": curve.reported[days], "low": low[days], "high": high[days]}
    return {
        "events": curve.events,
        "median_days": curve.days_to(0.5),
        "suggested_days": late.suggested_days,
        "levelled": curve.levelled,
        "window_catches": late.window_catches,
        "eventual_rate": late.eventual_rate,
        "cohorts": late.cohorts,
        "curve": pl.DataFrame(points),
    }


def late_section(late: LateLabels, period: str, closed_only: bool) -> Section:
    curve, nearly_all = late.curve, percent(SUGGESTED_SHARE)
    facts: list[tuple[str, Cell | str]] = [
        ("Half arrive within (median delay)", plural(curve.days_to(0.5), "day"))
    ]
    if late.suggested_days is None:
        at_least = plural(curve.days_to(SUGGESTED_SHARE), "day")
        why = f"labels still arrive near the oldest ages on file, so {nearly_all} may take longer"
        facts.append(("Suggested window", Cell(f"{at_least} or more", why, "caution")))
    else:
        suggestion = Cell(f"--maturity {late.suggested_days}d", f"catches {nearly_all}")
        facts.append(("Suggested window", suggestion))
    if late.window_catches is not None:
        most = "" if curve.levelled else "at most "
        facts.append(("Your window catches", most + percent(late.window_catches)))
    if not closed_only:
        facts.append(("Rate reported in the end", cell(late.eventual_rate)))
    blocks: list[Block] = [Facts(facts, brief=True)]
    blocks.append(
        Plot(
            "Reporting delay",
            lambda axes: _draw_curve(axes, late),
            f"From {plural(curve.events, 'dated positive')}. The raw delays mislead, because a "
            "report is on file only if it has had time to arrive (right truncation).",
        )
    )
    if late.cohorts.height:
        blocks.append(
            Plot("Positives still to come", lambda axes: _draw_cohorts(axes, late.cohorts))
        )
        blocks.append(_cohort_grid(late, period))
    else:
        blocks.append(Text("Every cohort is older than the longest delay, so none is filling."))
    return Section("Late labels", blocks)


def _cohort_grid(late: LateLabels, period: str) -> Grid:
    """The latest cohorts with an estimate, and the first few without."""
    estimated, withheld = (
        late.cohorts.filter(pl.col("withheld").is_null() == side) for side in (True, False)
    )
    shown = pl.concat([estimated.tail(_MOST_ESTIMATED), withheld.head(_MOST_WITHHELD)]).sort(
        "start"
    )
    rows: list[list[Cell | str]] = [
        [
            moment(row["start"]),
            count(row["observed"]),
            percent(row["share_arrived"]),
            Cell("withheld", row["withheld"])
            if row["withheld"]
            else Cell(count(row["eventual"]), f"{count(row['low'])} to {count(row['high'])}"),
        ]
        for row in shown.iter_rows(named=True)
    ]
    caption = (
        f"The count within {plural(late.curve.longest, 'day')}, the longest delay that the table "
        f"can measure, if delays stay as they were. It is withheld until {percent(LEAST_ARRIVED)} "
        "has arrived and that share is known well enough."
    )
    if shown.height < late.cohorts.height:
        caption += " The JSON report lists every cohort."
    headers = [f"{period.capitalize()} from", "Positives so far", "Share arrived", "Eventual count"]
    return Grid(headers, rows, caption)


def _draw_curve(axes: "Axes", late: LateLabels) -> None:
    curve = late.curve
    days = np.unique(np.linspace(0, curve.longest, 400).round().astype(int))
    low, high = (limit[days] for limit in curve.limits(late.design_effect))
    axes.fill_between(days, low, high, step="post", alpha=0.18, linewidth=0)
    axes.step(days, curve.reported[days], where="post", color=plotting.BLUE, label="Corrected")
    axes.step(days, curve.naive[days], "--", where="post", color=plotting.GREY, label="Raw", lw=1.2)
    axes.set(xlabel="Days after the event", ylabel="Share reported", ylim=(0, 1.03))
    plotting.label_ticks(axes, "y", percent)
    axes.legend(loc="lower right")


def _draw_cohorts(axes: "Axes", cohorts: pl.DataFrame) -> None:
    cohorts = cohorts.with_row_index("place")
    known = cohorts.drop_nulls("eventual")
    axes.bar(known["place"], known["eventual"], color=plotting.SKY, alpha=0.5, label="Expected")
    axes.bar(cohorts["place"], cohorts["observed"], color=plotting.BLUE, label="So far")
    axes.vlines(known["place"], known["low"], known["high"], color=plotting.INK, linewidth=1.2)
    named = cohorts.reverse().gather_every(1 + (cohorts.height - 1) // 4)
    axes.set_xlim(-0.7, cohorts.height + 0.05 * cohorts.height - 0.4)
    axes.set_xticks(named["place"], [moment(start) for start in named["start"]])
    axes.margins(y=0.2)
    axes.set_ylabel("Positives")
    plotting.label_ticks(axes, "y", count)
    axes.legend(ncols=2, loc="upper left")
