"""The section on history: what was kept and what it adds, or what it would add."""

from dataclasses import asdict

from baserate._utils.formatting import count, decimal, listed, plural
from baserate.features.history.plan import Plan
from baserate.features.history.summary import Gain, HistorySummary
from baserate.report.blocks import Block, Grid, Section, Text, Verdict


def history_sections(summary: HistorySummary | None) -> list[Section]:
    """Describe the history that a model uses. Without one, speak only of a clear gain."""
    if summary is None:
        return []
    if summary.used:
        return [Section("History", _used(summary))]
    gain = summary.gain
    if gain is None or not (gain.is_clear or gain.labels_matter):
        return []
    return [Section("History", [_advice(summary.plan, gain)])]


def history_figures(summary: HistorySummary | None) -> dict[str, object] | None:
    if summary is None:
        return None
    plan = summary.plan
    return {
        "used": summary.used,
        "keys": [key.column for key in plan.keys],
        "found_keys": summary.found,
        "raw_keys": summary.raw_keys,
        "time_scales": list(map(plan.short_name, plan.scales)),
        "uses_labels": plan.uses_labels,
        "past_rows": summary.past_rows,
        "features": plan.names,
        "gain": summary.gain and asdict(summary.gain),
    }


def _used(summary: HistorySummary) -> list[Block]:
    plan, gain = summary.plan, summary.gain
    keys = listed([key.column for key in plan.keys])
    lead = f"Learns from the earlier rows of each {keys}: {plural(len(plan.names), 'feature')}."
    if gain is not None:
        lead += (
            f" A quick model's average precision on later rows is {decimal(gain.with_history)} "
            f"with them, and {decimal(gain.without)} without."
        )
    rows = [
        [
            key.column + " (found)" * (key.column in summary.found),
            listed(key.measures, 12) or "none",
            listed(key.partners) or "none",
            "kept" if key.column in summary.raw_keys else "left out",
            count(len(plan.features_of(key))),
        ]
        for key in plan.keys
    ]
    headers = ["Key", "Usual level of", "New and distinct values of", "Its raw value", "Features"]
    caption = (
        "Every key also has its counts of rows and the time since its last row. Counts and means "
        f"fade over {listed(list(map(plan.length, plan.scales)))}. A row sees only earlier rows."
    )
    start = (
        f"{plural(summary.past_rows, 'earlier row')} from --past fed the history."
        if summary.past_rows
        else "History starts with the table, so its first rows have little. --past adds more."
    )
    return [
        Text(f"{lead} Score with --past or --state.", brief=True),
        Grid(headers, rows, caption, words=(0, 1, 2, 3)),
        Text(_labels(plan, gain), brief=not plan.uses_labels),
        *([] if plan.own_clock else [Text(start)]),
    ]


def _labels(plan: Plan, gain: Gain | None) -> str:
    if plan.uses_labels:
        waits = [f"{plan.length(plan.delay)} after its row"] if plan.delay else []
        waits += [f"once {plan.known_at} says that it was known"] if plan.known_at else []
        return (
            f"An event counts in history only {' and '.join(waits) or 'after its own row'}. The "
            "figures hold only while labels keep arriving as promptly: pass them to score."
        )
    cause = (
        f"no event has a date in {plan.known_at}"
        if plan.known_at
        else "neither --known-at nor --label-delay says when labels become known"
    )
    cost = "Where events come back to the same key, that can be most of what history has to give."
    if gain is not None and gain.with_labels is not None:
        cost = (
            f"If they were known after {plan.length(gain.supposed_delay)}, the quick model would "
            f"reach {decimal(gain.with_labels)} rather than {decimal(gain.with_history)}."
        )
    return f"No label is used in history, since {cause}. {cost}"


def _advice(plan: Plan, gain: Gain) -> Verdict:
    text = (
        f"With the earlier rows of each {listed([key.column for key in plan.keys])}, a quick "
        f"model's average precision on later rows goes from {decimal(gain.without)} to "
        f"{decimal(gain.with_history)}"
    )
    options = "--history auto"
    if gain.labels_matter and gain.with_labels is not None:
        delay = plan.length(gain.supposed_delay)
        text += f", and to {decimal(gain.with_labels)} if labels are known after {delay}"
        options += " and your real --label-delay"
    way = f"Fit with {options}. Scoring then needs the earlier rows, from --past or --state."
    return Verdict("History would add much.", f"{text}. {way}", "caution", brief=True)
