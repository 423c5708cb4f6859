"""The whole job on simulated card transactions: audit, fit, score, monitor and challenge."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from baserate._utils import progress
from baserate._utils.formatting import count, listed, moment, percent, plural
from baserate.datasets import Simulation, card_transactions
from baserate.errors import InputError
from baserate.report.blocks import Block, Code, Facts, Section, Text, Verdict
from baserate.report.document import Report
from baserate.report.sections.provenance import command_line
from baserate.tables import atomic_path, check_output, write_table
from baserate.workflow.audit import audit
from baserate.workflow.challenge import ChallengeSet
from baserate.workflow.fit import fit
from baserate.workflow.model import Model
from baserate.workflow.monitor import monitor

PAST, NEXT, LATER = (f"simulated_{name}.csv" for name in ("past", "next", "later"))
MODEL, CASES = "model.baserate", "simulated_challenge.sqlite"
_PAGES = ("audit.html", "report.html", "monitor.html", "challenge.html")
_COMMON_NAMES = (MODEL, "queue.csv", "report.json", *_PAGES)
_COLUMNS = {"target": "fraud", "time": "ts", "entity": "customer", "id": "id"}
_LABELS = {
    "known_at": "known_at",
    "reviewed": "reviewed",
    "review_probability": "review_probability",
}
_WORLD: dict[str, Any] = {
    "habits": True,
    "days": 730,
    "change_day": 548,
    "traffic": 1.3,
    "rise": 4,
    "rise_in": "FR",
}
_LAUNCH, _MONTH_END, _CASES_FROM = datetime(2025, 1, 1), datetime(2025, 2, 1), datetime(2025, 8, 1)
_KNOWN = {"maturity": "60d", "as_of": "2024-12-31"}
_DECISION = {"miss_cost": "amount", "review_cost": 5, "capacity": "10/day"}


@dataclass
class _Story:
    """The steps so far, and the files that they will write once all have succeeded."""

    seed: int
    jobs: int | None
    sections: list[Section] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)
    files: dict[str, Callable[[Path], object]] = field(default_factory=dict)

    def tell(self, title: str, command: str, *findings: Block) -> None:
        blocks = [Code(f"$ {command}"), *findings]
        numbered = f"{len(self.sections) + 1}. {title}"
        self.sections.append(Section(numbered, [replace(block, brief=True) for block in blocks]))

    def keep_table(self, name: str, table: pl.DataFrame) -> None:
        self.files[name] = partial(write_table, table)

    def keep_report(self, report: Report, *names: str) -> None:
        subtitle = "Simulated card transactions: " + report.subtitle.removeprefix("the table: ")
        title = report.title.replace("the table", "simulated transactions")
        labelled = Report(title, subtitle, report.sections, {**report.figures, "simulated": True})
        self.files |= dict.fromkeys(names, labelled.save)


def demo(folder: Path, seed: int = 0, jobs: int | None = None) -> Report:
    """Run every step, write its inputs and outputs to `folder`, and return the story."""
    check_output(folder / MODEL)
    theirs = [] if (folder / PAST).exists() else [n for n in _COMMON_NAMES if (folder / n).exists()]
    if theirs:
        raise InputError(f"The demo would replace {folder / theirs[0]}. Pass -o with a new folder.")
    story = _Story(seed, jobs)
    cards = card_transactions(200_000, seed=seed, **_WORLD)
    is_past = pl.col("ts") < _LAUNCH
    past, later = cards.table.filter(is_past).drop("rule_score"), cards.table.filter(~is_past)
    story.keep_table(PAST, past)
    with progress.task("Running the demo", 6) as advance, TemporaryDirectory() as scratch:
        _audit(story, past)
        advance(1)
        model = _fit(story, past)
        advance(1)
        _score(story, model, past, cards)
        advance(1)
        _monitor(story, model, past, later, cards.since)
        advance(1)
        _challenge(story, model, later, Path(scratch))
        advance(1)
        with atomic_path(*(folder / name for name in story.files)) as drafts:
            for draft, write in zip(drafts, story.files.values(), strict=True):
                write(draft)
    subtitle = f"All data is simulated. Each command can be run again inside {folder}."
    return Report("baserate demo", subtitle, story.sections, story.figures | {"simulated": True})


def _audit(story: _Story, past: pl.DataFrame) -> None:
    options: dict[str, Any] = {
        **_COLUMNS,
        **_LABELS,
        **_KNOWN,
        "by": ["country", "channel"],
    }
    found = audit(past, seed=story.seed, **options)
    states = [
        f"{count(rows)} {name.replace('_', ' ')}" for name, rows in found.states.items() if rows
    ]
    shown = [kind for kind, rarity in found.rarity.items() if rarity.shown]
    text = f"The rows are {listed(states)}. Kinds of rarity shown: {listed(shown)}. See audit.html."
    story.tell("What do the labels mean?", command_line(["audit", PAST], options), Text(text))
    story.keep_report(found.report, "audit.html")
    story.figures["states"] = found.states


def _fit(story: _Story, past: pl.DataFrame) -> Model:
    options: dict[str, Any] = {
        **_COLUMNS,
        "history": "auto",
        "known_at": "known_at",
        **_KNOWN,
        **_DECISION,
        "seed": story.seed,
    }
    model = fit(past, jobs=story.jobs, **options)
    assert model.record is not None
    report = replace(model.record, run=replace(model.record.run, data=PAST)).report
    verdict = [block for block in report.sections[0].blocks if isinstance(block, Verdict | Facts)]
    command = command_line(["fit", PAST], options) + " -o ."
    story.tell("Fit a model and its rule", command, *verdict, Text("See report.html."))
    story.keep_report(report, "report.html", "report.json")
    story.files[MODEL] = model.save
    story.figures |= {name: report.figures[name] for name in ("rows", "positives", "metrics")}
    return model


def _score(story: _Story, model: Model, past: pl.DataFrame, cards: Simulation) -> None:
    month = cards.table["ts"].is_between(_LAUNCH, _MONTH_END, "left")
    rows = cards.table.filter(month).drop("fraud", "rule_score", *_LABELS)
    queue = model.apply(rows, past=past, jobs=story.jobs)
    flagged, truth = queue["flag"] == 1, cards.truth["fraud"].filter(month).cast(pl.Boolean)
    money = queue["amount"].filter(flagged & truth).sum() / queue["amount"].filter(truth).sum()  # type: ignore[operator]
    text = (
        f"It flags {count(flagged.sum())} of {plural(len(rows), 'row')}. The simulator knows the "
        f"truth: they hold {(flagged & truth).sum()} of the {truth.sum()} frauds, and "
        f"{percent(money)} of the money."
    )
    command = f"baserate score {MODEL} {NEXT} --past {PAST} -o queue.csv"
    story.tell("Score the next month", command, Text(text))
    story.keep_table(NEXT, rows)
    story.keep_table("queue.csv", queue)


def _monitor(
    story: _Story, model: Model, past: pl.DataFrame, year: pl.DataFrame, since: datetime
) -> None:
    options: dict[str, Any] = {
        **_COLUMNS,
        **_LABELS,
        "since": moment(since),
        "by": ["country"],
    }
    found = monitor(year, model=model, past=past, **options)
    where = found.breakdown["incidence"].slice
    text = (
        "In this simulated year, traffic grew by 30% and fraud in FR quadrupled. The monitor names "
        f"{listed(found.causes) or 'no cause'}{f', and points to {where}' if where else ''}. "
        "See monitor.html."
    )
    command = command_line(["monitor", LATER], options | {"model": MODEL, "past": PAST})
    story.tell("Positives rose: why?", command, Text(text))
    story.keep_table(LATER, year)
    story.keep_report(found.report, "monitor.html")
    story.figures["causes"] = found.causes


def _challenge(story: _Story, model: Model, year: pl.DataFrame, scratch: Path) -> None:
    reviews = year.filter(pl.col("ts") >= _CASES_FROM)
    cases = ChallengeSet(scratch / CASES)
    verified = {"verified": "reviewed", "verified_on": "known_at", "skip_unverified": True}
    keys = {"target": "fraud", "id": "id", "entity": "customer", "by": "channel"}
    cases.add(reviews, source="simulated reviews", max_age="100y", **keys, **verified)
    cases.run(reviews, score="rule_score", cutoff=0.05, name="the old rule", accept=True)
    run = cases.run(model, past=year, name="the new model")
    text = (
        f"Against the old rule, on reviewed cases new to it, the verdict is: {run.verdict}. "
        f"The set has {plural(run.looks_left, 'look')} left. See challenge.html."
    )
    command = f"baserate challenge run {CASES} {MODEL} --past {LATER}"
    story.tell("Test it on a challenge set", command, Text(text))
    story.files[CASES] = lambda draft: draft.write_bytes((scratch / CASES).read_bytes())
    story.keep_report(run.report, "challenge.html")
