"""The report of `monitor`."""

import math
from collections.abc import Iterator
from functools import partial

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
from baserate.monitoring.causes import CANNOT_TELL, NOT_SHOWN, SHOWN
from baserate.monitoring.result import SMALL, UNCONFIRMED, USUAL_LAG, Cause, MonitoringResult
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
from baserate.report.sections.monitor_performance import (
    WHY_STRICTER,
    performance_blocks,
    performance_verdict,
)
from baserate.report.sections.monitor_periods import (
    maturity_blocks,
    model_plots,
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
CAUSE_NAMES = {
    "volume": "Volume",
    "mix": "Mix of slices",
    "backfill": "Late labels",
    "review_policy": "Review policy",
    "incidence": "Event rate",
}
_FINDINGS = {SHOWN: "yes", NOT_SHOWN: "no sign", CANNOT_TELL: "cannot tell"}
_DESPITE = {  # In the table, and below it.
    USUAL_LAG: ("as usual", "These are labels for earlier rows, less those still to come."),
    SMALL: ("under 5%", "A change this small needs no action."),
    UNCONFIRMED: (
        "perhaps",
        "Swings this large also come and go by chance. No action yet: look again in a week.",
    ),
}
_QUESTIONS = {
    "constant": "Has its feed stuck?",
    "zeros": "Are blanks being written as 0?",
    "flipped": "Have its two values been swapped?",
    "recoded": "Have its codes changed?",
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
        Section("Verdict", list(_verdict(found, notes))),
        *(
            [Section("The model", [*performance_blocks(found.performance), *model_plots(found)])]
            if found.performance
            else []
        ),
        Section("What moved the number of positives", list(_breakdown(found))),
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


def _verdict(found: MonitoringResult, notes: list[str]) -> Iterator[Block]:
    if found.performance:
        yield performance_verdict(found.performance)
    others = [alarm for alarm in found.alarms if alarm.kind != "performance"]
    lines = [_alarm(alarm, found) for alarm in others[:_MOST_ALARMS]]
    if len(others) > len(lines):
        lines.append(f"{len(others) - len(lines)} more are in the JSON report.")
    if lines or not found.alarms:
        noun = "alarm" if len(others) == len(found.alarms) else "more alarm"
        headline = f"{plural(len(others), noun)}:" if lines else "No alarm."
        yield Verdict(headline, tone="bad" if lines else "good", brief=True)
        yield Bullets(lines, brief=True)
    if found.outcome_columns:
        names = listed(found.outcome_columns)
        yield Text(
            f"Columns that seem to record the outcome moved, with no alarm: {names}.", brief=True
        )
    yield _on_positives(found)
    yield Bullets(notes, brief=True)
    yield Text(
        "While nothing changes, the chance of ever seeing an alarm is at most 5%, however often "
        "this is rerun with the same date. Traffic, mix, late labels and review explain a change, "
        f"and raise no alarm. Columns watched: {listed(found.watched, 12) or 'none'}."
    )


def _on_positives(found: MonitoringResult) -> Verdict:
    expected, change = found.expected, found.change
    if reasons := [_in_words(name, found) for name in found.causes]:
        headline = f"What changed the number of positives: {listed(reasons)}."
    elif not expected.defined:
        headline = "The number of positives cannot be compared with the baseline."
    elif change.low <= 0 <= change.high:
        headline = "The number of positives is in its usual range."
    else:
        way = "more" if change.value > 0 else "fewer"
        headline = f"There are {way} positives than usual, and no one cause stands out yet."
    text = f"Since {moment(found.since)}, {plural(found.observed, 'positive')} came in"
    if expected.defined:
        season = {"year": " for this time of year", "week": " for these weekdays"}
        text += (
            f", where {count(expected.value)} ({interval(expected, count)}) would be usual"
            + season.get(found.season or "", "")
        )
    incidence = found.breakdown["incidence"].verdict
    tone: Tone = "bad" if incidence == SHOWN else "caution" if incidence == CANNOT_TELL else "plain"
    return Verdict(headline, f"{text}. {_on_incidence(found)}".strip(), tone, brief=True)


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
    if verdict == CANNOT_TELL:
        return "Cannot tell whether the event itself is more common: see the notes below."
    if math.isinf(found.smallest_rise):
        return "There are too few positives to see a rise in the event's rate."
    return (
        f"No sign that the event's rate changed. A rise of {_times(found.smallest_rise)} or more "
        "would most likely show."
    )


def _times(factor: float) -> str:
    return "×" + number(factor)


def _alarm(alarm: Alarm, found: MonitoringResult) -> str:
    start = "" if alarm.start is None else f", from about {moment(alarm.start)}"
    where = f" in {alarm.slice}" if alarm.slice else ""
    if alarm.kind == "incidence":
        return f"The rate of the event has {'risen' if alarm.rising else 'fallen'}{where}{start}."
    if alarm.kind == "arrivals" and alarm.measure:
        late = (
            ""
            if found.dated_labels
            else " If they are only late, pass --known-at or --label-delay."
        )
        return (
            f"Labels have stopped: no {alarm.measure} has come in since {moment(alarm.start or 0)}"
            f", where {count(alarm.before or 0)} or more would be usual. Check their feed.{late}"
        )
    if alarm.kind == "arrivals":
        more, sooner = ("More", "sooner") if alarm.rising else ("Fewer", "later")
        return (
            f"{more} positives are coming in{where}{start}: either the event's rate has changed, "
            f"or its labels arrive {sooner}. Ask whether the labelling has changed."
        )
    if alarm.factor is not None:
        size = f"{_times(alarm.factor)} its earlier size"
        return f"{alarm.column} is {size}{start}. Has its unit or its coding changed?"
    subject = {"alert_rate": "rows", "scores": "scores"}.get(alarm.kind, f"{alarm.column} values")
    shares = percent(alarm.after or 0), percent(alarm.before or 0)
    fact = f"{shares[0]} of {subject} {alarm.measure}{start}, against {shares[1]} before."
    return f"{fact} {_QUESTIONS.get(alarm.kind, '')}".strip()


def _finding(cause: Cause) -> str:
    """Put a cause's verdict in plain words."""
    if cause.despite == UNCONFIRMED and cause.factor and cause.factor.defined:
        change = cause.factor.value - 1
        return f"{'up' if change > 0 else 'down'} {abs(change):.0%} so far"
    return _DESPITE[cause.despite][0] if cause.despite else _FINDINGS[cause.verdict]


def _breakdown(found: MonitoringResult) -> Iterator[Block]:
    rows: list[list[Cell | str]] = [
        [
            CAUSE_NAMES[name],
            Cell(
                _finding(cause), cause.slice or "", "caution" if cause.verdict == SHOWN else "plain"
            ),
            cell(cause.size, signed(_positives)) if cause.size.defined else "",
            cell(cause.factor, _times) if cause.factor and cause.factor.defined else "",
        ]
        for name, cause in found.breakdown.items()
    ]
    rows.append(["Whole change", "", cell(found.change, signed(_positives)), ""])
    caption = (
        "Rates are compared within slices, between rows of equal age. Late labels are those that "
        f"came in for earlier rows or in a batch, less those still to come. {WHY_STRICTER}"
    )
    brief = _needs_explaining(found)
    yield Grid(
        ["Cause", "Changed?", "Positives added", "Factor"], rows, caption, (0, 1), brief=brief
    )
    yield Bullets(list(_details(found)), brief=brief)
    if any(cause.size.defined for cause in found.breakdown.values()):
        labels = [f"{CAUSE_NAMES[name]}: {_finding(one)}" for name, one in found.breakdown.items()]
        draw = partial(plot_breakdown, found=found, labels=labels)
        yield Plot("Positives that each cause added", draw, wide=True, height=2.6)


def _needs_explaining(found: MonitoringResult) -> bool:
    """The terminal summary leaves out the causes of a change that did not happen."""
    return bool(
        found.causes
        or not found.change.low <= 0 <= found.change.high
        or found.breakdown["incidence"].verdict == CANNOT_TELL
        or any(cause.despite == UNCONFIRMED for cause in found.breakdown.values())
    )


def _positives(value: float) -> str:
    return count(value) if math.isfinite(value) else number(value)


def _details(found: MonitoringResult) -> Iterator[str]:
    remarks: dict[str, list[str]] = {}
    for name, cause in found.breakdown.items():
        if remark := cause.needs or (cause.despite and _DESPITE[cause.despite][1]):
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
        yield "The late labels' size is unsure, because it also takes off those still to come."
    if "review_policy" in found.causes and found.review_ratio:
        basis = (
            f" The event's rate is judged on {found.incidence_from}."
            if found.incidence_from
            else ""
        )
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
