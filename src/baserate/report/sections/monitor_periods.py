"""The parts of `monitor`'s report that show each period, cohort and slice."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from baserate._utils.formatting import Format, count, moment, number, percent, plural, signed
from baserate.evidence.labels.timeline import PERIOD_DAYS
from baserate.monitoring.causes import SHOWN
from baserate.monitoring.result import MonitoringResult
from baserate.report.blocks import Block, Cell, Grid, Plot, Text, cell
from baserate.report.render import plotting
from baserate.report.sections.labels import thin_out_dates
from baserate.stats import Estimate

_MOST_PERIODS, _MOST_SLICES = 13, 30
_CALIBRATION = "observed_over_expected"
_MODEL_CAPTION = (
    "Flagged rows get their labels first, so young cohorts overstate recall. "
    "The expected count is the sum of the scores, scaled to the labels that should be in."
)
Columns = dict[str, tuple[str, Callable[[dict[str, Any]], Cell | str]]]


def timeline_blocks(found: MonitoringResult) -> Iterator[Block]:
    periods, unit = found.summaries.periods, found.summaries.period
    yield Plot(
        f"Positives by the {unit} in which they happened",
        lambda axes: _plot_positives(axes, found),
        wide=True,
    )
    yield from _lines(found, rows="Rows", rate="Rate labelled so far", review_rate="Review rate")
    shown = periods.filter(pl.col("rows") > 0).tail(_MOST_PERIODS)
    caption = f"The latest {plural(shown.height, unit)}. The JSON report has them all."
    caption *= shown.height < (periods["rows"] > 0).sum()
    starts = [moment(start) for start in shown["start"]]
    yield from _grids(f"{unit.capitalize()} from", starts, shown, found, caption)


def model_plots(found: MonitoringResult) -> Iterator[Plot]:
    """Show the model's figures in each period, on the labels that are in."""
    return _lines(
        found,
        recall="Recall so far",
        precision="Precision so far",
        alert_rate="Alert rate",
        observed_over_expected="Observed over expected positives",
    )


def _lines(found: MonitoringResult, **titles: str) -> Iterator[Plot]:
    for name, title in titles.items():
        if name in found.summaries.periods:
            yield Plot(title, partial(_plot_line, found=found, name=name), height=2.3)


def maturity_blocks(found: MonitoringResult) -> Iterator[Block]:
    if not found.dated_labels:
        yield Text("Pass --known-at to see how each cohort's labels came in as it aged.")
    elif found.summaries.maturity.is_empty():
        yield Text("No cohort has labels yet.")
    else:
        caption = (
            "Read along a row to compare cohorts of equal age. More of the event darkens every "
            "row from the date on. A wider review darkens mainly the lowest. Late labels darken "
            "only the top rows, and blank cells are ages that a cohort has not reached."
        )
        yield Plot(
            "Rate known at each age", lambda axes: _plot_maturity(axes, found), caption, True
        )


def slice_blocks(found: MonitoringResult) -> Iterator[Grid]:
    slices = found.summaries.slices
    named = {cause.slice for cause in found.breakdown.values()}
    rank = pl.col("positives").sum().over("slice").cast(pl.Float64)
    rank = pl.when(pl.col("slice").is_in(list(filter(None, named)))).then(math.inf).otherwise(rank)
    leading = slices.sort(rank, "slice", descending=True)["slice"].unique(maintain_order=True)
    shown = slices.filter(pl.col("slice").is_in(leading.head(_MOST_SLICES).implode()))
    table = pl.concat(
        [found.summaries.totals.with_columns(slice=pl.lit("All rows")), shown],
        how="diagonal_relaxed",
    )
    labels = [
        Cell(name, "after" if after else "before")
        for name, after in table.select("slice", "after").rows()
    ]
    caption = f"The {_MOST_SLICES} slices with most positives. The JSON report has them all."
    yield from _grids("Slice", labels, table, found, caption * (len(leading) > _MOST_SLICES))


def _grids(
    header: str,
    labels: Sequence[Cell | str],
    table: pl.DataFrame,
    found: MonitoringResult,
    caption: str,
) -> Iterator[Grid]:
    """One table for the labels, and one for the model."""
    rate = number if found.per_exposure else percent
    of_labels: Columns = {
        "rows": ("Rows", lambda row: count(row["rows"])),
        "exposure": ("Exposure", lambda row: number(row["exposure"])),
        "positives": ("Positives", lambda row: Cell(count(row["positives"]), _sources(row))),
        "eventual": ("Eventual", lambda row: _figure(row, "eventual", count)),
        "rate": ("Rate", lambda row: _figure(row, "rate", rate)),
        "share_mature": ("Mature", lambda row: percent(row["share_mature"])),
        "review_rate": ("Reviewed", lambda row: _figure(row, "review_rate", percent)),
    }
    of_model: Columns = {
        "alerts": (
            "Alerts",
            lambda row: Cell(count(row["alerts"]), f"{count(row['caught'])} right"),
        ),
        "precision": ("Precision so far", lambda row: _figure(row, "precision", percent)),
        "recall": ("Recall so far", lambda row: _figure(row, "recall", percent)),
        "expected": ("Expected by now", lambda row: number(row["expected"])),
        _CALIBRATION: ("Observed ÷ expected", lambda row: _figure(row, _CALIBRATION, number)),
    }
    if not found.per_exposure:
        del of_labels["exposure"]
    for columns, note in ((of_labels, caption), (of_model, _MODEL_CAPTION)):
        if used := [one for name, one in columns.items() if name in table]:
            named = zip(labels, table.to_dicts(), strict=True)
            rows = [[label, *(show(row) for _, show in used)] for label, row in named]
            yield Grid([header, *(title for title, _ in used)], rows, note)


def _sources(row: dict[str, Any]) -> str:
    return ", ".join(f"{count(n)} by {way}" for way, n in row.get("sources", {}).items() if n)


def _figure(row: dict[str, Any], name: str, form: Format) -> Cell | str:
    if row[name] is None:
        return "too early" if name == "eventual" else "–"
    if row[f"{name}_low"] == row[f"{name}_high"]:
        return form(row[name])
    return cell(Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"]), form)


if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_breakdown(axes: "Axes", found: MonitoringResult, labels: list[str]) -> None:
    causes = found.breakdown.values()
    sizes = np.array([(one.size.value, one.size.low, one.size.high) for one in causes])
    reach = 1.05 * np.abs(sizes[np.isfinite(sizes)]).max(initial=1)
    colours = [plotting.RED if one.verdict == SHOWN else plotting.GREY for one in causes]
    places = np.arange(len(sizes))
    axes.barh(places, np.nan_to_num(sizes[:, 0]), 0.6, color=colours, alpha=0.85)
    axes.hlines(places, *np.clip(sizes[:, 1:].T, -reach, reach), color=plotting.INK, linewidth=1.2)
    axes.axvline(0, color=plotting.INK, linewidth=0.8)
    axes.set_yticks(places, labels)
    axes.set(xlabel="Positives, against the usual number", ylim=(len(sizes) - 0.5, -0.5))
    axes.grid(axis="y", visible=False)
    plotting.label_ticks(axes, "x", signed(number))


def _plot_positives(axes: "Axes", found: MonitoringResult) -> None:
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


def _plot_line(axes: "Axes", found: MonitoringResult, name: str) -> None:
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


def _plot_maturity(axes: "Axes", found: MonitoringResult) -> None:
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
