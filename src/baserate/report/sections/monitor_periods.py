"""The parts of `monitor`'s report that show each period, cohort and slice."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from baserate._utils.formatting import count, moment, number, percent, plural
from baserate.monitoring.result import MonitoringResult
from baserate.report.blocks import Block, Cell, Grid, Plot, Text, cell
from baserate.report.sections import monitor_plots as plots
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
        lambda axes: plots.positives(axes, found),
        wide=True,
    )
    lines = {
        "rows": "Rows", "rate": "Rate labelled so far", "review_rate": "Review rate",
        "alert_rate": "Alert rate", "precision": "Precision", "recall": "Recall",
        _CALIBRATION: "Observed over expected positives",
    }  # fmt: skip
    for name, title in lines.items():
        if name in periods:
            yield Plot(title, lambda axes, name=name: plots.line(axes, found, name), height=2.3)  # type: ignore[misc]
    shown = periods.filter(pl.col("rows") > 0).tail(_MOST_PERIODS)
    caption = f"The latest {plural(shown.height, unit)}. The JSON report has them all."
    caption *= shown.height < (periods["rows"] > 0).sum()
    starts = [moment(start) for start in shown["start"]]
    yield from _grids(f"{unit.capitalize()} from", starts, shown, found, caption)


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
            "Rate known at each age", lambda axes: plots.maturity(axes, found), caption, True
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
    header: str, labels: list[Any], table: pl.DataFrame, found: MonitoringResult, caption: str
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


def _figure(row: dict[str, Any], name: str, form: Any) -> Cell | str:
    if row[name] is None:
        return "too early" if name == "eventual" else "–"
    if row[f"{name}_low"] == row[f"{name}_high"]:
        return form(row[name])
    return cell(Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"]), form)
