"""The reports of `challenge run` and `challenge status`."""

from collections.abc import Iterator, Mapping

from baserate._utils.formatting import count, listed, number, plural, signed
from baserate.challenge import comparison as compared
from baserate.challenge import run_log
from baserate.challenge.comparison import FlagRateChange, PairedComparison
from baserate.challenge.fingerprints import Overlap
from baserate.challenge.gate import SliceResult
from baserate.challenge.run_log import LoggedRun, SetStatus
from baserate.evidence.slicing import verdicts
from baserate.options.monitoring import ChallengeRunOptions
from baserate.report.blocks import (
    Block,
    Bullets,
    Cell,
    Facts,
    Grid,
    Section,
    Text,
    Tone,
    Verdict,
    cell,
)
from baserate.report.document import Report

_AGAINST: dict[str, tuple[str, Tone]] = {
    compared.IMPROVED: ("Better than {}, beyond noise.", "good"),
    compared.WORSE: ("Worse than {}.", "bad"),
    compared.TRADE_OFF: ("Better than {} on one measure, and worse on the other.", "caution"),
    compared.WITHIN_NOISE: ("No difference from {} beyond noise.", "plain"),
    compared.CANNOT_TELL: ("Too few cases can be fairly compared with {}.", "caution"),
}
_OUTCOMES: dict[str, tuple[str, str, Tone]] = {
    run_log.PASSED: ("Passed the gate.", "", "good"),
    run_log.FAILED: ("Failed the gate.", "", "bad"),
    compared.CANNOT_TELL: ("Cannot tell, which fails the gate.", "", "bad"),
    run_log.NO_GATE: (
        "There is no gate to pass.",
        "No limit is set, and there is no previous model to compare with. "
        "Pass --min-recall, --max-false-alarm-rate or --against.",
        "caution",
    ),
}
_SLICE_TONES: dict[str | None, Tone] = {verdicts.WORSE: "bad", verdicts.ACCEPTABLE: "good"}
_CHANGES = {
    "added": "Added",
    "added_to_wait": "Of those, waiting for a refresh",
    "already_there": "Already there",
    "unverified": "Skipped as unverified",
    "worn": "Retired as worn",
    "old": "Retired as old",
    "rotated_in": "Rotated in",
    "kept_for_coverage": "Worn, and kept to cover a critical slice",
}
_MATCHES = {"id": "by id", "entity": "by entity or its burst", "content": "by content"}
_LATEST_RUNS = 10


def run_report(
    name: str,
    version: int,
    model: str,
    entry: LoggedRun,
    seen: Overlap,
    incomplete: int,
    looks_left: int,
    options: ChallengeRunOptions,
) -> Report:
    result = entry.judgement
    rates = [("Recall", result.recall), ("Hard negatives flagged", result.false_alarm_rate)]
    headline, text, tone = _OUTCOMES[entry.outcome]
    text = text or _demands(options, result.comparison)
    verdict = [
        Verdict(headline, text, tone, brief=True),
        Bullets([*result.doubts, *result.failures], brief=True),
        Facts([(label, cell(rate)) for label, rate in rates], tiles=True, brief=True),
        Bullets(list(_run_notes(entry, seen, incomplete, looks_left)), brief=True),
        Text("The set is enriched on purpose, so it shows neither precision nor prevalence."),
    ]
    sections = [Section("Verdict", verdict)]
    tested = result.recall.defined or result.false_alarm_rate.defined
    if result.comparison and tested:
        sections.append(Section("Against the previous model", list(_against(result.comparison))))
    if result.slices and tested:
        sections.append(Section("Slices", [_slice_grid(result.slices)]))
    figures = {
        "run": entry.run, "version": version, "model": model, "passed": entry.passed,
        "outcome": entry.outcome, "verdict": entry.verdict, "accepted": entry.accepted,
        "charged": entry.charged, "looks_left": looks_left,
        "left_out": seen.counts | {"total": seen.total},
        "unchecked": seen.unchecked, "incomplete": incomplete, **vars(result),
    }  # fmt: skip
    return Report(
        f"Challenge: {model}", f"{name}, version {version}, run {entry.run}", sections, figures
    )


def _demands(options: ChallengeRunOptions, comparison: PairedComparison | None) -> str:
    """Say what the gate asked for, so that a pass is not taken for more than it is."""
    asked = []
    if options.min_recall is not None:
        asked.append(f"recall of at least {100 * options.min_recall:g}%")
    if options.max_false_alarm_rate is not None:
        asked.append(f"at most {100 * options.max_false_alarm_rate:g}% of hard negatives flagged")
    if comparison:
        asked.append(f"a result no worse than that of {comparison.model}")
    return f"The gate asks for {listed(asked)}." if asked else ""


def _run_notes(entry: LoggedRun, seen: Overlap, incomplete: int, looks_left: int) -> Iterator[str]:
    if seen.total:
        kinds = listed([f"{count(n)} {_MATCHES[kind]}" for kind, n in seen.counts.items() if n])
        yield f"Left out {plural(seen.total, 'case')} that the model was trained on: {kinds}."
    if incomplete:
        yield f"Left out {plural(incomplete, 'case')} added without a column that the model needs."
    if len(seen.unchecked) == len(seen.counts):
        yield (
            "Could not check whether the model was trained on these cases. "
            "Fit with --id, or give a score file its --trained-on."
        )
    elif seen.unchecked:
        yield f"Training rows could not be matched by {' or '.join(seen.unchecked)}."
    spent = "" if entry.charged else " This run showed nothing new, and cost none."
    yield f"{plural(looks_left, 'look')} left.{spent}"
    if entry.accepted:
        yield "Later runs are compared with this one."


def _against(comparison: PairedComparison) -> Iterator[Block]:
    headline, tone = _AGAINST[comparison.verdict]
    text = ""
    if comparison.verdict == compared.CANNOT_TELL:
        text = "Run that model on the present cases, pass it as --against, or add other cases."
    yield Verdict(headline.format(comparison.model), text, tone, brief=True)
    changes = {"Recall": comparison.recall, "Hard negatives flagged": comparison.false_alarm_rate}
    yield Grid(
        ["Measure", "Change, in points", "Cases", "Newly right", "Newly wrong", "p (better)"],
        [
            [
                name,
                _points(one),
                *map(count, (one.cases, one.gained, one.lost)),
                number(one.p_better, 2) if one.p_better >= 1e-5 else "under 0.00001",
            ]
            for name, one in changes.items()
        ],
        brief=True,
    )
    yield Text(
        f"An improvement needs p ≤ {number(comparison.needed)}, which keeps below 5% the "
        "chance of a false claim over all the looks that the set allows."
    )
    if comparison.picked:
        yield Text(
            f"{plural(comparison.picked, 'case')} proposed from one of these models' own scores "
            "would flatter its rival, and stayed out of the comparison.",
            brief=True,
        )


def _points(change: FlagRateChange | None) -> Cell | str:
    return cell(change.difference, signed(lambda share: number(100 * share, 2))) if change else ""


def _slice_grid(slices: list[SliceResult]) -> Grid:
    columns: dict[str, list[Cell | str]] = {
        "Slice": [one.slice + " (critical)" * one.critical for one in slices],
        "Recall": [cell(one.recall) for one in slices],
        "Hard negatives flagged": [cell(one.false_alarm_rate) for one in slices],
    }
    if slices[0].recall_change:
        columns["Change in recall"] = [_points(one.recall_change) for one in slices]
    if slices[0].verdict:
        columns["Against the gate"] = [
            Cell(one.verdict or "", tone=_SLICE_TONES.get(one.verdict, "plain")) for one in slices
        ]
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), brief=True)


def status_report(name: str, now: SetStatus, changes: Mapping[str, int]) -> Report:
    made = [(_CHANGES[kind], count(cases)) for kind, cases in changes.items() if cases]
    sections = [Section("The set", list(_condition(now)))]
    if changes:
        shown = Facts(made, brief=True) if made else Text("Nothing changed.", brief=True)
        sections.insert(0, Section("Changes", [shown]))
    if now.coverage.height:
        sections.append(Section("Coverage", [_coverage_grid(now, brief=not changes)]))
    if now.runs.height:
        sections.append(Section("Runs", [_runs_grid(now, brief=not changes)]))
    versions = [[*map(str, row)] for row in now.versions.rows()]
    log = Grid(["Version", "Made", "By", "Cases moved"], versions, words=(1, 2))
    sections.append(Section("Versions", [log]))
    figures = {**changes, **vars(now)}
    figures["history"] = figures.pop("versions")
    return Report("Challenge set", f"{name}, version {now.version}", sections, figures)


def _condition(now: SetStatus) -> Iterator[Block]:
    ages = ", ".join(f"{which} {count(days or 0)}" for which, days in now.age_days.items())
    sources = [f"{source} ({count(cases)})" for source, cases in now.sources.rows()]
    facts = {
        "In use": f"{plural(now.positives, 'positive')}, {plural(now.negatives, 'hard negative')}",
        "Waiting": count(now.states["waiting"]),
        "Retired": count(now.states["retired"]),
        "Looks left": f"{now.looks_left} of {now.settings.budget}",
        "Days since verified": ages if sources else "",
        "Sources": listed(sources, 5),
    }
    yield Facts([pair for pair in facts.items() if pair[1]], brief=True)
    thin = now.coverage.filter(critical=True, covered=False)["slice"].to_list()
    advice = {
        "No looks are left. Add new cases, then refresh.": not now.looks_left,
        f"{count(now.too_old)} in use are older than {now.settings.max_age}. "
        "Refresh, with newer cases added.": now.too_old,
        f"Fewer than {now.settings.min_evidence} positives cover {listed(thin)}.": thin,
    }
    yield Bullets([line for line, applies in advice.items() if applies], brief=True)


def _coverage_grid(now: SetStatus, brief: bool) -> Grid:
    rows = [
        [name + " (critical)" * critical, *map(count, counts), "yes" if covered else "no"]
        for name, critical, *counts, covered in now.coverage.rows()
    ]
    return Grid(["Slice", "Positives", "Negatives", "Waiting", "Covered"], rows, brief=brief)


def _runs_grid(now: SetStatus, brief: bool) -> Grid:
    rows = [
        [
            str(run["run"]),
            run["made_at"][:10],
            run["model"],
            f"{run['caught']} of {run['positives']}",
            f"{run['false_alarms']} of {run['negatives']}",
            "passed" if run["passed"] else "not passed",
            run["verdict"] + ", accepted" * run["accepted"],
        ]
        for run in now.runs.tail(_LATEST_RUNS).to_dicts()
    ]
    headers = ["Run", "Date", "Model", "Caught", "False alarms", "Gate", "Against the previous"]
    caption = f"The latest {len(rows)} of {plural(now.runs.height, 'run')}. The JSON has them all."
    return Grid(
        headers, rows, caption * (len(rows) < now.runs.height), words=(1, 2, 5, 6), brief=brief
    )


def written_report(path: str, cases: int) -> Report:
    subtitle = f"Wrote {plural(cases, 'case')} to {path}"
    return Report("Challenge set", subtitle, [], {"cases": cases, "output": path})
