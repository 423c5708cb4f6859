"""The log of runs, each of which spends one of the set's looks, and the set's status."""

import hashlib
import json
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from baserate.challenge.comparison import CANNOT_TELL, IMPROVED
from baserate.challenge.contents import STATES, Contents, Settings
from baserate.challenge.gate import Answers, GateResult, check_gate
from baserate.challenge.rotation import coverage, too_old
from baserate.challenge.store import Store
from baserate.errors import InputError
from baserate.options.monitoring import ChallengeRunOptions

FIRST = "no previous model"
PASSED, FAILED, NO_GATE = "passed", "failed", "no gate"


@dataclass(frozen=True)
class LoggedRun:
    """`charged` is false for a repeat. Later runs are compared with an `accepted` one."""

    run: int
    judgement: GateResult
    verdict: str
    outcome: str
    charged: bool
    accepted: bool

    @property
    def passed(self) -> bool:
        return self.outcome == PASSED


def log_run(
    store: Store,
    in_use: Contents,
    unseen: Contents,
    answers: Answers,
    rival: Answers | None,
    options: ChallengeRunOptions,
) -> LoggedRun:
    """Judge `answers` on the `unseen` cases, against `rival` or else the last accepted run."""
    runs = store.runs()
    incumbent = last_accepted(store, runs)
    previous = rival or incumbent
    digest, against = _digest(answers), previous and _digest(previous)
    # The same answers against the same rival, or against themselves, show nothing new.
    alike = runs.filter(digest=digest)["against"].to_list()
    repeat = bool(alike) and (against == digest or against in alike)
    charged = not (repeat or answers.table.is_empty())
    if charged and not in_use.looks_left:
        raise InputError(
            f"{store.name} has used its {unseen.settings.budget} looks, so a further result could "
            "be luck. Add new cases, then run: challenge refresh"
        )
    again = incumbent is not None and _same_model(answers, incumbent)
    if previous and previous.model == answers.model:
        previous = replace(previous, model=f"the earlier {previous.model}")
    judgement = check_gate(in_use, unseen, answers, previous, options)
    if again and rival is None and (judgement.doubts or not runs.filter("accepted")["passed"][-1]):
        # The accepted model need not match itself on new cases, and earns no pass by matching.
        judgement = check_gate(in_use, unseen, answers, None, options)
    outcome = _outcome(judgement, options)
    verdict = judgement.comparison.verdict if judgement.comparison else FIRST
    verdict = CANNOT_TELL if outcome == CANNOT_TELL else verdict
    succeeds = incumbent is None or verdict == IMPROVED or again
    accepted = options.accept or (outcome in (PASSED, NO_GATE) and succeeds)
    figures = {
        name: [int(rate.count or 0), int(rate.total or 0)]
        for name, rate in (("caught", judgement.recall), ("flagged", judgement.false_alarm_rate))
    }
    record = {
        "model": answers.model, "digest": digest, "against": against, "charged": charged,
        "passed": outcome == PASSED, "accepted": accepted, "verdict": verdict,
        "figures": json.dumps(figures),
    }  # fmt: skip
    run = store.log_run(record, answers.table)
    return LoggedRun(run, judgement, verdict, outcome, charged, accepted)


def _outcome(judgement: GateResult, options: ChallengeRunOptions) -> str:
    if judgement.doubts:
        return CANNOT_TELL
    if judgement.failures:
        return FAILED
    limits = options.min_recall, options.max_false_alarm_rate
    return NO_GATE if limits == (None, None) and judgement.comparison is None else PASSED


def last_accepted(store: Store, runs: pl.DataFrame) -> Answers | None:
    accepted = runs.filter("accepted")
    if accepted.is_empty():
        return None
    return Answers(accepted["model"][-1], store.answers(accepted["run"][-1]))


def readable_log(runs: pl.DataFrame) -> pl.DataFrame:
    """The runs with their counts spelled out."""
    pairs = pl.Struct(dict.fromkeys(["caught", "flagged"], pl.List(pl.Int64)))
    figures = pl.col("figures").str.json_decode(pairs).struct
    return runs.with_columns(
        caught=figures["caught"].list[0],
        positives=figures["caught"].list[1],
        false_alarms=figures["flagged"].list[0],
        negatives=figures["flagged"].list[1],
    ).drop("figures", "digest", "against")


def _same_model(new: Answers, old: Answers) -> bool:
    """Whether this is the accepted model again, now answering the cases that have joined since."""
    both = new.table.join(old.table, on="number")
    return new.model == old.model and both["flagged"].equals(both["flagged_right"])


def _digest(answers: Answers) -> str:
    written = answers.table.select("number", "flagged").sort("number").rows()
    return hashlib.sha256(json.dumps(written).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class SetStatus:
    """`positives`, `negatives`, `age_days` and `too_old` describe the cases in use."""

    version: int
    settings: Settings
    states: dict[str, int]
    positives: int
    negatives: int
    looks_left: int
    age_days: dict[str, float | None]
    too_old: int
    coverage: pl.DataFrame
    sources: pl.DataFrame
    runs: pl.DataFrame
    versions: pl.DataFrame


def set_status(store: Store, today: date) -> SetStatus:
    contents = store.contents()
    used = contents.in_use()
    age = (today - pl.col("verified_on")).dt.total_days()
    ages = used.cases.select(newest=age.min(), median=age.median(), oldest=age.max())
    positives = int(used.cases["positive"].sum())
    return SetStatus(
        version=contents.version,
        settings=contents.settings,
        states={state: int((contents.cases["state"] == state).sum()) for state in STATES},
        positives=positives,
        negatives=used.cases.height - positives,
        looks_left=contents.looks_left,
        age_days=ages.row(0, named=True),
        too_old=int(too_old(used, today).sum()),
        coverage=coverage(contents),
        sources=used.cases.group_by("source", maintain_order=True).agg(cases=pl.len()),
        runs=readable_log(store.runs()),
        versions=store.versions(),
    )
