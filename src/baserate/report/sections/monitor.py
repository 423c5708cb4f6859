"""The report of `monitor`."""

import math
from collections.abc import Iterator

from baserate._utils.formatting import (
    count,
    interval,
    listed,
    moment,
    number,
    percent,
    plural,
    signed,
)
from baserate.evidence.provenance import Provenance
from baserate.monitoring.alarms import Alarm
from baserate.monitoring.causes import CANNOT_TELL, SHOWN
from baserate.monitoring.result import SMALL, UNCONFIRMED, USUAL_LAG, MonitoringResult
from baserate.report.blocks import (
    Block,
    Bullets,
    Cell,
    Grid,
    Plot,
    Section,
    Text,
    Tone,
    Verdict,
    cell,
)
from baserate.report.document import Report
from baserate.report.sections.monitor_periods import (
    CAUSE_NAMES,
    maturity_blocks,
    plot_breakdown,
    slice_blocks,
    timeline_blocks,
)
from baserate.report.sections.provenance import provenance_section

_MOST_ALARMS = 12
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
    found: MonitoringResult, name: str, event: str, notes: list[str], run: Provenance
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
        Section("Timeline", list(timeline_blocks(found))),
        Section("Cohorts by age", list(maturity_blocks(found))),
        Section("Before and after, by slice", list(slice_blocks(found))),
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


def _verdict(found: MonitoringResult) -> Iterator[Block]:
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
        yield Text(
            f"Columns that seem to record the outcome moved, with no alarm: {names}.", brief=True
        )
    yield Text(
        "While nothing changes, the chance of ever seeing an alarm is at most 5%, however often "
        "this is rerun with the same date. Traffic, mix, late labels and review explain a change, "
        f"and raise no alarm. Columns watched: {listed(found.watched, 12) or 'none'}."
    )


def _in_words(name: str, found: MonitoringResult) -> str:
    cause = found.breakdown[name]
    if name == "backfill" and (found.batches or found.pace is None):
        return "a batch of late labels"
    rising = cause.size.value > 0 if cause.direction is None else cause.direction > 0
    where = f" ({cause.slice})" if cause.slice else ""
    return _CHANGES[name][rising] + where


def _on_incidence(found: MonitoringResult) -> str:
    verdict = found.breakdown["incidence"].verdict
    if verdict == SHOWN:
        unchecked = found.breakdown["review_policy"].verdict == CANNOT_TELL
        condition = "The change of rate holds if the review policy is unchanged, which the table "
        return f"{condition}does not say." if unchecked else ""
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
        return f"{alarm.column} is {size}{start}. Has its unit changed?"
    subject = {"alert_rate": "rows", "scores": "scores"}.get(alarm.kind, f"{alarm.column} values")
    shares = percent(alarm.after or 0), percent(alarm.before or 0)
    return f"{shares[0]} of {subject} {alarm.measure}{start}, against {shares[1]} before."


def _breakdown(found: MonitoringResult, notes: list[str]) -> Iterator[Block]:
    rows: list[list[Cell | str]] = [
        [
            CAUSE_NAMES[name],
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
    yield Grid(["Cause", "Verdict", "Positives added", "Factor"], rows, caption, (0, 1), brief=True)
    yield Bullets([*_details(found), *notes], brief=True)
    if any(cause.size.defined for cause in found.breakdown.values()):
        yield Plot(
            "Positives that each cause added",
            lambda axes: plot_breakdown(axes, found),
            wide=True,
            height=2.6,
        )


def _positives(value: float) -> str:
    return count(value) if math.isfinite(value) else number(value)


def _details(found: MonitoringResult) -> Iterator[str]:
    remarks: dict[str, list[str]] = {}
    for name, cause in found.breakdown.items():
        if remark := cause.needs or _DESPITE.get(cause.despite or ""):
            remarks.setdefault(remark, []).append(CAUSE_NAMES[name].lower())
    for remark, names in remarks.items():
        every = len(names) == len(found.breakdown)
        yield remark if every else f"{listed(names).capitalize()}: {remark}"
    if found.pace is not None and "backfill" in found.causes:
        yield f"The later rows have {_times(found.pace)} the labels that the old delays would give."
    for batch in found.batches:
        first, last = map(moment, (batch.first, batch.last))
        days = f"on {first}" if first == last else f"from {first} to {last}"
        yield f"A batch of {plural(batch.positives, 'late label')} landed {days}."
    backfill = found.breakdown["backfill"]
    if backfill.verdict == SHOWN and backfill.size.low < 0 < backfill.size.high:
        yield "Backfill's size is unsure, because it also takes off the labels still to come."
    if "review_policy" in found.causes and found.review_ratio:
        basis = f" Incidence is judged on {found.incidence_from}." if found.incidence_from else ""
        yield f"The review rate changed by {cell(found.review_ratio, _times)}.{basis}"
    if not found.breakdown["incidence"].size.defined:
        return
    if found.by:
        yield f"Rates are standardised over {listed(found.by)}."
    if found.unnamed_bursts:
        yield (
            "Without --entity, bursts are read from the counts over time: "
            f"{number(found.burst, 2)} positives count as one."
        )
