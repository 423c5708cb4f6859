"""The pictures in the report of `monitor`."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from baserate._utils.formatting import count, number, percent, signed
from baserate.evidence.labels.timeline import PERIOD_DAYS
from baserate.monitoring.causes import SHOWN
from baserate.monitoring.result import MonitoringResult
from baserate.report.render import plotting
from baserate.report.sections.labels import thin_out_dates

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CAUSE_NAMES = {
    "volume": "Volume",
    "mix": "Mix",
    "backfill": "Backfill",
    "review_policy": "Review policy",
    "incidence": "Incidence",
}


def breakdown(axes: "Axes", found: MonitoringResult) -> None:
    causes = found.breakdown.values()
    sizes = np.array([(one.size.value, one.size.low, one.size.high) for one in causes])
    reach = 1.05 * np.abs(sizes[np.isfinite(sizes)]).max(initial=1)
    colours = [plotting.RED if one.verdict == SHOWN else plotting.GREY for one in causes]
    places = np.arange(len(sizes))
    axes.barh(places, np.nan_to_num(sizes[:, 0]), 0.6, color=colours, alpha=0.85)
    axes.hlines(places, *np.clip(sizes[:, 1:].T, -reach, reach), color=plotting.INK, linewidth=1.2)
    axes.axvline(0, color=plotting.INK, linewidth=0.8)
    named = found.breakdown.items()
    axes.set_yticks(places, [f"{CAUSE_NAMES[n]}: {one.despite or one.verdict}" for n, one in named])
    axes.set(xlabel="Positives, against the earlier pace", ylim=(len(sizes) - 0.5, -0.5))
    axes.grid(axis="y", visible=False)
    plotting.label_ticks(axes, "x", signed(number))


def positives(axes: "Axes", found: MonitoringResult) -> None:
    periods = found.summaries.periods
    edges = _edges(periods["start"], found)
    middles, widths, level = edges[:-1] + np.diff(edges) / 2, np.diff(edges) * 0.85, 0
    stacks = {
        way: periods["sources"].struct[index] for index, way in enumerate(found.summaries.sources)
    }
    handles: list[Any] = []
    labels = []
    for way, counts in (stacks or {"positives": periods["positives"]}).items():
        heights = counts.fill_null(0).to_numpy()
        handles.append(axes.bar(middles, heights, widths, level))
        labels.append(plotting.shortened(way))
        level = level + heights
    if "eventual" in periods:
        filling = periods.select(
            (pl.col("eventual") > pl.col("positives") + 0.5).fill_null(False)
        ).to_series()
        value, low, high = (
            periods[f"eventual{end}"].filter(filling) for end in ("", "_low", "_high")
        )
        where = middles[filling.to_numpy()]
        axes.vlines(where, low, high, color=plotting.INK, linewidth=1)
        handles += axes.plot(where, value, "o", color=plotting.INK, markersize=3.5)
        labels.append("eventual count")
    if "arrivals" in periods:
        handles += axes.plot(
            middles, periods["arrivals"], color=plotting.INK, linewidth=1, alpha=0.6
        )
        labels.append("by date of arrival")
    axes.margins(y=0.2)
    axes.legend(handles, labels, ncols=4, loc="upper left")
    _mark_date(axes, found)
    plotting.label_ticks(axes, "y", number)


def line(axes: "Axes", found: MonitoringResult, name: str) -> None:
    periods = found.summaries.periods
    edges, values = _edges(periods["start"], found), periods[name].cast(pl.Float64).to_numpy()
    middles = edges[:-1] + np.diff(edges) / 2
    if f"{name}_low" in periods:
        low, high = (
            periods[f"{name}_{end}"].cast(pl.Float64).to_numpy() for end in ("low", "high")
        )
        axes.fill_between(middles, low, high, alpha=0.18, linewidth=0)
    axes.plot(middles, values, color=plotting.BLUE, marker="." if len(values) < 20 else "")
    axes.set_ylim(0, 1.02 if name in ("precision", "recall") else axes.get_ylim()[1] * 1.1)
    _mark_date(axes, found)
    thin_out_dates(axes)
    plain = name == "observed_over_expected" or (name == "rate" and found.per_exposure)
    plotting.label_ticks(axes, "y", count if name == "rows" else number if plain else percent)


def maturity(axes: "Axes", found: MonitoringResult) -> None:
    table, starts = found.summaries.maturity, found.summaries.periods["start"]
    starts = starts.filter(starts <= table["start"].max())
    ages = table["age"].unique().sort()
    rates = np.full((len(ages), len(starts)), np.nan)
    rates[ages.search_sorted(table["age"]), starts.search_sorted(table["start"])] = table["rate"]
    mesh = axes.pcolormesh(
        _edges(starts, found), np.arange(len(ages) + 1), rates, cmap="Blues", vmin=0
    )
    form = number if found.per_exposure else percent
    bar = axes.figure.colorbar(mesh, ax=axes, pad=0.015)
    bar.solids.set_rasterized(False)  # type: ignore[union-attr]
    plotting.label_ticks(bar.ax, "y", form)
    axes.set_yticks(np.arange(len(ages)) + 0.5, [str(age) for age in ages])
    unit = "steps" if found.summaries.period == "step" else "days"
    axes.set(xlabel=f"Cohort, by {found.summaries.period}", ylabel=f"Age in {unit}")
    axes.grid(visible=False)
    _mark_date(axes, found)


def _edges(starts: pl.Series, found: MonitoringResult) -> np.ndarray:
    """Where each period begins, and where the last one ends."""
    places: Any = starts.to_numpy()
    if starts.dtype == pl.Date:
        days = int(PERIOD_DAYS[found.summaries.period])
        return np.append(places, places[-1] + days).astype("datetime64[m]")
    return np.append(places, places[-1] + (np.diff(places).min() if len(places) > 1 else 1))


def _mark_date(axes: "Axes", found: MonitoringResult) -> None:
    since: Any = np.datetime64(found.since) if isinstance(found.since, datetime) else found.since
    axes.axvline(since, color=plotting.RED, linewidth=1.2, linestyle="--")
