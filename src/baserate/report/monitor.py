"""The report of `monitor`."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from baserate.evidence.monitoring.account import SMALL, UNCONFIRMED, USUAL_LAG, Account
from baserate.evidence.monitoring.alarms import Alarm
from baserate.evidence.monitoring.causes import CANNOT_TELL, SHOWN
from baserate.report import monitor_plots as plots
from baserate.report.blocks import Block, Bullets, Cell, Grid, Plot, Section, Text, Tone, Verdict
from baserate.report.document import Report
from baserate.report.formats import (
    cell,
    count,
    interval,
    listed,
    moment,
    number,
    percent,
    plural,
    signed,
)
from baserate.report.provenance import Provenance, provenance_section
from baserate.stats import Estimate

_MOST_ALARMS, _MOST_PERIODS, _MOST_SLICES = 12, 13, 30
_CALIBRATION = "observed_over_expected"
_MODEL_CAPTION = (
    "Flagged rows get their labels first, so young cohorts overstate recall. "
    "The expected count is the sum of the scores, scaled to the labels that should be in."
)
Columns = dict[str, tuple[str, Callable[[dict[str, Any]], Cell | str]]]
_CHANGES = {  # How each cause reads when it lowers the count, and when it raises it.
    "volume": ("less traffic", "more traffic"),
    "mix": ("a shift toward safer slices", "a shift toward riskier slices"),
    "backfill": ("labels arriving later than they did", "labels arriving sooner than they did"),
    "review_policy": ("a change in the review policy", "a change in the review policy"),
    "incidence": ("a lower rate of the event", "a higher rate of the event"),
}
_DESPITE = {
    USUAL_LAG: "No batch landed. This is labels for earlier rows, less those still to come.",
    SMALL: "A change of under 5% is not named as a cause.",
    UNCONFIRMED: "Its interval leaves out zero, but one look in twenty does that by chance, and a "
    "verdict needs more.",
}


def monitor_report(
    found: Account, name: str, event: str, notes: list[str], run: Provenance
) -> Report:
    totals = found.summaries.totals
    rows, positives = int(totals["rows"].sum()), int(totals["positives"].sum())
    subtitle = (
        f"{plural(rows, 'row')}, {plural(positives, 'positive')} ({event}), "
        f"as of {moment(found.as_of)}"
    )
    sections = [
        Section("Verdict", list(_verdict(found))),
        Section("Breakdown of the change", list(_breakdown(found, notes))),
        Section("Timeline", list(_timeline(found))),
        Section("Cohorts by age", list(_maturity(found))),
        Section("Before and after, by slice", list(_slices(found))),
        provenance_section(run, []),
    ]
    figures = {
        "causes": found.causes,
        "alarm": bool(found.alarms),
        "rows": rows,
        "positives": positives,
    }
    figures |= {key: value for key, value in vars(found).items() if key != "summaries"}
    return Report(
        f"Monitoring {name}", subtitle, sections, figures | vars(found.summaries) | {"notes": notes}
    )


def _verdict(found: Account) -> Iterator[Block]:
    reasons = [_in_words(name, found) for name in found.causes]
    headline = (
        f"The evidence shows {listed(reasons)}." if reasons else "No cause of change is shown."
    )
    text = f"Since {moment(found.since)}, {plural(found.observed, 'positive')} came in"
    if found.expected.defined:
        expected = found.expected
        text += (
            f", against {count(expected.value)} ({interval(expected, count)}) at the earlier pace"
        )
    incidence = found.breakdown["incidence"].verdict
    tone: Tone = "bad" if incidence == SHOWN else "caution" if incidence == CANNOT_TELL else "plain"
    yield Verdict(headline, f"{text}. {_on_incidence(found)}".strip(), tone, brief=True)
    lines = [_alarm(alarm) for alarm in found.alarms[:_MOST_ALARMS]]
    if len(found.alarms) > len(lines):
        lines.append(f"{len(found.alarms) - len(lines)} more are in the JSON report.")
    alarms = plural(len(found.alarms), "alarm") if lines else "No alarm"
    yield Verdict(f"{alarms}.", tone="bad" if lines else "good", brief=True)
    yield Bullets(lines, brief=True)
    if found.outcome_columns:
        names = listed(found.outcome_columns)
        yield Text(f"No alarm is raised for {names}, which moves with the outcome.", brief=True)
    yield Text(
        "While nothing changes, the chance of ever seeing an alarm is at most 5%, however often "
        "this is rerun with the same date. Traffic, mix, late labels and review explain a change, "
        f"and raise no alarm. Columns watched: {listed(found.watched, 12) or 'none'}."
    )


def _in_words(name: str, found: Account) -> str:
    cause = found.breakdown[name]
    if name == "backfill" and (found.batches or found.pace is None):
        return "a batch of late labels"
    rising = cause.size.value > 0 if cause.direction is None else cause.direction > 0
    where = f" ({cause.slice})" if cause.slice else ""
    return _CHANGES[name][rising] + where


def _on_incidence(found: Account) -> str:
    verdict = found.breakdown["incidence"].verdict
    if verdict == SHOWN:
        unchecked = found.breakdown["review_policy"].verdict == CANNOT_TELL
        return (
            "This holds if the review policy is unchanged, which the table does not say."
            * unchecked
        )
    opening = (
        "Cannot tell whether the event's own rate changed."
        if verdict == CANNOT_TELL
        else "No change in the event's own rate is shown."
    )
    if math.isinf(found.smallest_rise):
        return f"{opening} No rise could have been seen in these data."
    return (
        f"{opening} The smallest rise that could have been seen is {_times(found.smallest_rise)}."
    )


def _times(factor: float) -> str:
    return "×" + number(factor)


def _alarm(alarm: Alarm) -> str:
    start = "" if alarm.start is None else f", from about {moment(alarm.start)}"
    where = f" in {alarm.slice}" if alarm.slice else ""
    if alarm.kind == "incidence":
        return f"The rate of the event has {'risen' if alarm.rising else 'fallen'}{where}{start}."
    if alarm.kind == "arrivals":
        more, sooner = ("More", "sooner") if alarm.rising else ("Fewer", "later")
        return (
            f"{more} positives are coming in{where}{start}: either the event's rate has changed, "
            f"or its labels arrive {sooner}."
        )
    if alarm.factor is not None:
        size = f"{_times(alarm.factor)} its earlier size"
        return f"{alarm.column} is {size}{start}, as after a change of unit."
    subject = {"alert_rate": "rows", "scores": "scores"}.get(alarm.kind, f"{alarm.column} values")
    shares = percent(alarm.after or 0), percent(alarm.before or 0)
    return f"{shares[0]} of {subject} {alarm.measure}{start}, against {shares[1]} before."


def _breakdown(found: Account, notes: list[str]) -> Iterator[Block]:
    rows: list[list[Cell | str]] = [
        [
            plots.CAUSE_NAMES[name],
            Cell(
                cause.despite or cause.verdict,
                cause.slice or "",
                "caution" if cause.verdict == SHOWN else "plain",
            ),
            cell(cause.size, signed(_positives)) if cause.size.defined else "",
            cell(cause.factor, _times) if cause.factor and cause.factor.defined else "",
        ]
        for name, cause in found.breakdown.items()
    ]
    rows.append(["Whole change", "", cell(found.change, signed(_positives)), ""])
    caption = (
        "Each positive is compared with rows of its own slice that are old enough to have shown "
        "it. Backfill is the labels that came in for earlier rows or in a batch, less those "
        "still to come. The intervals are for one look, and the verdicts hold for any number."
    )
    yield Grid(["Cause", "Verdict", "Positives", "Factor"], rows, caption, (0, 1), brief=True)
    yield Bullets([*_details(found), *notes], brief=True)
    if any(cause.size.defined for cause in found.breakdown.values()):
        yield Plot(
            "Positives that each cause added",
            lambda axes: plots.breakdown(axes, found),
            wide=True,
            height=2.6,
        )


def _positives(value: float) -> str:
    return count(value) if math.isfinite(value) else number(value)


def _details(found: Account) -> Iterator[str]:
    remarks: dict[str, list[str]] = {}
    for name, cause in found.breakdown.items():
        if remark := cause.needs or _DESPITE.get(cause.despite or ""):
            remarks.setdefault(remark, []).append(plots.CAUSE_NAMES[name].lower())
    for remark, names in remarks.items():
        every = len(names) == len(found.breakdown)
        yield remark if every else f"{listed(names).capitalize()}: {remark}"
    if found.pace is not None:
        yield f"The new pace of labels alone puts the later rows' count at {_times(found.pace)}."
    for batch in found.batches:
        days = listed([*dict.fromkeys(map(moment, (batch.first, batch.last)))]).replace(
            " and ", " to "
        )
        yield f"A batch of {plural(batch.positives, 'late label')} landed: {days}."
    if "review_policy" in found.causes and found.review_ratio:
        basis = f" Incidence is judged on {found.incidence_from}." if found.incidence_from else ""
        yield f"The review rate changed by {cell(found.review_ratio, _times)}.{basis}"
    if found.by:
        yield f"Rates are standardised over {listed(found.by)}."
    if not found.by_entity and found.burst > 1.3:
        yield (
            f"Without --entity, bursts are read from the daily counts: {number(found.burst, 2)} "
            "positives count as one."
        )


def _timeline(found: Account) -> Iterator[Block]:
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
    starts = [moment(start) for start in shown["start"]]
    yield from _grids(f"{unit.capitalize()} from", starts, shown, found, caption)


def _maturity(found: Account) -> Iterator[Block]:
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


def _slices(found: Account) -> Iterator[Grid]:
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
    header: str, labels: list[Any], table: pl.DataFrame, found: Account, caption: str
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
    return ", ".join(f"{count(n)} {way}" for way, n in row.get("sources", {}).items() if n)


def _figure(row: dict[str, Any], name: str, form: Any) -> Cell | str:
    if row[name] is None:
        return "too early" if name == "eventual" else "–"
    if row[f"{name}_low"] == row[f"{name}_high"]:
        return form(row[name])
    return cell(Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"]), form)
