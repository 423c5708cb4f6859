"""The `challenge` commands, as methods of the set."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Any

import polars as pl

from baserate.challenge import intake, proposals, rotation
from baserate.challenge.contents import RETIRED, WAITING, Contents, Settings
from baserate.challenge.database import PathLike, is_made
from baserate.challenge.fingerprints import Overlap
from baserate.challenge.gate import Answers, GateResult
from baserate.challenge.hashing import key_text
from baserate.challenge.run_log import take_look
from baserate.challenge.status import SetStatus, standing
from baserate.challenge.store import Store, open_store
from baserate.errors import InputError
from baserate.options.config import choose
from baserate.options.data import Columns
from baserate.options.monitoring import (
    ChallengeAddOptions,
    ChallengeRefreshOptions,
    ChallengeRunOptions,
    Today,
)
from baserate.options.reading import Reading
from baserate.report.document import Report, Reported
from baserate.report.sections import challenge as reports
from baserate.tables import Cases, open_cases, refuse_synthetic
from baserate.workflow.challenge_models import CASE_KEY, FittedModel, ScoreFile, contender


@dataclass(frozen=True, repr=False)
class ChallengeStatus(Reported):
    """The set as it now stands, and the `changes` that the call made to it."""

    standing: SetStatus
    changes: Mapping[str, int]
    report: Report


@dataclass(frozen=True, repr=False)
class ChallengeRun(Reported):
    """One logged look. `left_out` counts the cases that the model was trained on."""

    passed: bool
    verdict: str
    judgement: GateResult
    left_out: Mapping[str, int]
    looks_left: int
    report: Report


@dataclass(frozen=True)
class ChallengeSet:
    """Verified rare cases and hard negatives in one SQLite file, which the first `add` makes.

    Each method takes the options of its command as keywords.
    """

    path: PathLike

    def add(self, table: Any, **options: Any) -> ChallengeStatus:
        """Add verified cases. Needs `target`, `verified`, `source` and `verified_on`."""
        chosen = choose(ChallengeAddOptions, options)
        intake.require_provenance(chosen)
        stored = self._stored_settings()
        planned = intake.settings_for(chosen, stored)
        offer = intake.verified_rows(_open(table, chosen, planned), chosen)
        # Refuse what is wrong in itself before a file is made for it.
        offer.new_to(None)
        if stored is None:
            Contents(0, planned, offer.cases, offer.cells).check_slices()
        with open_store(self.path, "create") as store:
            before = store.contents() if store.version else None
            settings = intake.settings_for(chosen, before.settings if before else None)
            if (settings.id, settings.entity) != (planned.id, planned.entity):
                raise InputError(f"{self.path} was just made with other keys. Add these again.")
            new = offer.new_to(before)
            in_use = before.in_use().cases["positive"] if before else None
            states = rotation.first_states(Contents(0, settings, new.cases, new.cells), in_use)
            if len(states) or before is None or settings != before.settings:
                store.add_cases(settings, new.cases.with_columns(states), new.cells)
                store.contents().check_slices()
            changes = {
                "added": len(states),
                "added_to_wait": int((states == WAITING).sum()),
                "already_there": offer.cases.height - len(states),
                "unverified": offer.unverified,
            }
            return _status(store, date.today(), changes)

    def propose(self, table: Any, count: int = 50, **options: Any) -> pl.DataFrame:
        """The hard negatives and missed positives of a scored table, to check and then `add`."""
        chosen = choose(ChallengeAddOptions, options | {"propose": count})
        stored, known = self._stored_settings(), pl.Series(dtype=pl.String)
        if stored:
            with open_store(self.path) as store:
                known = store.contents().cases["key"]
        cases = _open(table, chosen, intake.settings_for(chosen, stored))
        return proposals.propose(cases, chosen, chosen.propose or count, known)

    def run(self, model: Any, **options: Any) -> ChallengeRun:
        """Test a model, a model file or a table of scores. The look is logged."""
        chosen = choose(ChallengeRunOptions, options)
        tested = contender(model, chosen, chosen.name)
        rival = None if chosen.against is None else contender(chosen.against, chosen, None)
        with open_store(self.path, "write") as store:
            used = store.contents().in_use()
            if used.cases.is_empty():
                raise InputError(f"{self.path} has no case in use. Add some, or refresh it.")
            used.check_slices(chosen.by)
            incomplete = used.lacking([*tested.needs, *(rival.needs if rival else ())])
            unseen, answers, seen = _answer(tested, used.where(~incomplete))
            earlier = _answer(rival, unseen)[1] if rival else None
            entry = take_look(store, unseen, used.looks_left, answers, earlier, chosen)
            looks_left = store.contents().looks_left
        report = reports.run_report(
            store.name, used.version, tested.name, entry, seen, int(incomplete.sum()), looks_left
        )
        return ChallengeRun(
            entry.passed, entry.verdict, entry.judgement, seen.counts, looks_left, report
        )

    def refresh(self, **options: Any) -> ChallengeStatus:
        """Rotate worn and old cases out and waiting ones in, keeping critical slices covered."""
        chosen = choose(ChallengeRefreshOptions, options)
        with open_store(self.path, "write") as store:
            before = store.contents()
            contents = replace(before, settings=before.settings.updated(chosen))
            contents.check_slices()
            moves = rotation.rotate(contents, _today(chosen), chosen.worn_after)
            if moves.height or contents.settings != before.settings:
                store.begin_version("refresh", contents.settings)
                store.move(moves)
            reasons = ("worn", "old", "rotated in", "kept for coverage")
            changes = {
                why.replace(" ", "_"): int((moves["reason"] == why).sum()) for why in reasons
            }
            return _status(store, _today(chosen), changes)

    def status(self, **options: Any) -> ChallengeStatus:
        """Age, coverage, the looks left and the log."""
        with open_store(self.path) as store:
            return _status(store, _today(choose(Today, options)), {})

    def inspect(self, keys: Iterable[object] = (), *, mistakes: int = 0) -> pl.DataFrame:
        """Show cases with their outcomes, and retire them: a case that was seen can be fitted.

        Name them by `keys`, or ask for some of the latest run's `mistakes`.
        """
        with open_store(self.path, "write") as store:
            contents = store.contents()
            shown = contents.where(_asked_for(store, contents, keys, mistakes))
            leaving = shown.cases.filter(pl.col("state") != RETIRED)
            if leaving.height:
                store.begin_version("inspect", contents.settings)
                store.move(
                    leaving.select("number", state=pl.lit(RETIRED), reason=pl.lit("inspected"))
                )
            return _as_table(shown, outcome=shown.cases["positive"])

    def cases(self, version: int | None = None) -> pl.DataFrame:
        """The cases in use at `version`, by default the latest, ready to be scored.

        Only those that have since retired show their outcome.
        """
        with open_store(self.path) as store:
            then, now = store.contents(version).in_use(), store.contents()
        retired = then.cases["number"].is_in(now.cases.filter(state=RETIRED)["number"].implode())
        return _as_table(then, outcome=then.cases["positive"].set(~retired, None))

    def _stored_settings(self) -> Settings | None:
        if not is_made(self.path):
            return None
        with open_store(self.path) as store:
            return store.settings()


@dataclass(frozen=True, kw_only=True)
class _Roles(Columns, Reading):
    """The part of the options that opens the table."""


def _open(table: Any, options: ChallengeAddOptions, settings: Settings) -> Cases:
    if options.target is None:
        raise InputError("Name the column that holds the outcome with --target.")
    shared = {name: getattr(options, name) for name in ("target", "positive", *asdict(Reading()))}
    cases = open_cases(table, _Roles(**shared, id=settings.id, entity=settings.entity))
    refuse_synthetic(cases.table)
    return cases


def _answer(tested: FittedModel | ScoreFile, used: Contents) -> tuple[Contents, Answers, Overlap]:
    seen = tested.trained_on(used)
    unseen = used.where(~seen.mask)
    if unseen.cases.is_empty():
        return unseen, Answers.none(tested.name), seen
    return unseen, tested.answer(unseen), seen


def _asked_for(store: Store, contents: Contents, keys: Iterable[object], mistakes: int) -> pl.Expr:
    named = [keys] if isinstance(keys, str | int) else list(keys)
    wanted = key_text(pl.Series([str(key) for key in named], dtype=pl.String))
    if unknown := set(wanted) - set(contents.cases["key"]):
        raise InputError(f"{store.name} has no case {min(map(str, unknown))!r}. None was retired.")
    if not (named or mistakes > 0):
        raise InputError("Name the cases to inspect by their ids, or pass --mistakes N.")
    runs = store.runs()["run"]
    if mistakes and runs.is_empty():
        raise InputError(f"{store.name} has had no run yet, so it knows no mistakes.")
    answered = contents.in_use().cases.join(store.answers(len(runs)), on="number")
    wrong = answered.filter(pl.col("flagged") != pl.col("positive"))
    numbers = wrong.sort(~pl.col("positive"), "number")["number"].head(max(mistakes, 0))
    return pl.col("key").is_in(wanted.implode()) | pl.col("number").is_in(numbers.implode())


def _as_table(contents: Contents, outcome: pl.Series) -> pl.DataFrame:
    facts = {"baserate_outcome": outcome.cast(pl.Int8)}
    for name in ("source", "verified_on"):  # A source such as "chargebacks" gives the outcome away.
        facts[f"baserate_{name}"] = contents.cases[name].set(outcome.is_null(), None)
    key = {} if contents.settings.id else {CASE_KEY: contents.cases["key"]}
    return contents.cells.with_columns(**key, **facts)


def _today(options: Today) -> date:
    return intake.read_day(options.as_of or "today", "--as-of must be")


def _status(store: Store, today: date, changes: Mapping[str, int]) -> ChallengeStatus:
    now = standing(store, today)
    return ChallengeStatus(now, changes, reports.status_report(store.name, now, changes))
