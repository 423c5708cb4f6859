"""The `challenge` commands, as methods of the set."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import polars as pl

from baserate.challenge import intake, rotation
from baserate.challenge.contents import RETIRED, WAITING, Contents, Settings
from baserate.challenge.database import PathLike, is_made
from baserate.challenge.fingerprints import Overlap
from baserate.challenge.gate import Answers, GateResult
from baserate.challenge.hashing import key_text
from baserate.challenge.run_log import SetStatus, log_run, set_status
from baserate.challenge.store import Store, open_store
from baserate.errors import InputError
from baserate.options.config import choose, forwards
from baserate.options.monitoring import (
    AsOfOptions,
    CaseColumns,
    ChallengeAddOptions,
    ChallengeRefreshOptions,
    ChallengeRunOptions,
)
from baserate.options.reading import Reading
from baserate.report.document import Report, Reported
from baserate.report.sections import challenge as reports
from baserate.tables import RoleTable, open_with_roles, refuse_synthetic
from baserate.workflow.challenge_models import CASE_KEY, FittedModel, ScoreFile, open_candidate


@dataclass(frozen=True, repr=False)
class ChallengeStatus(Reported):
    """A challenge set as it stands after `add`, `refresh` or `status`.

    Attributes:
        standing: The set's version, settings, counts, coverage of slices and log of runs.
        changes: How many cases the call added, skipped, retired or brought in, by reason.
        report: The same, to print or to save as HTML or JSON.
    """

    standing: SetStatus
    changes: Mapping[str, int]
    report: Report


@dataclass(frozen=True, repr=False)
class ChallengeRun(Reported):
    """The result of one model on a challenge set.

    Attributes:
        passed: Whether the model passed the gate.
        outcome: "passed", "failed", "cannot tell", or "no gate" if there was no limit and no
            previous model. Only the first is a pass.
        verdict: How it compares with the previous model, such as "improved" or "within noise".
        judgement: Recall and the false-alarm rate, overall and by slice, and any `failures`.
        left_out: The cases that the model was trained on, counted by how they were recognised.
        looks_left: How many more runs the set allows before it needs new cases.
        report: The same, to print or to save as HTML or JSON.
    """

    passed: bool
    outcome: str
    verdict: str
    judgement: GateResult
    left_out: Mapping[str, int]
    looks_left: int
    report: Report


@dataclass(frozen=True)
class ChallengeSet:
    """Keep verified rare cases and hard negatives, and test each new model on them.

    Each method takes the options of its `baserate challenge` command as keywords.

    Parameters:
        path: The set's SQLite file, which the first `add` makes.

    Examples:
        >>> import pathlib, tempfile
        >>> checked = pl.DataFrame({"id": range(80), "fraud": [1, 0] * 40, "flag": [1, 0] * 40})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     cases = ChallengeSet(pathlib.Path(folder, "set.db"))
        ...     _ = cases.add(checked, target="fraud", id="id", verified="all",
        ...                   source="audit", verified_on="today")
        ...     cases.run(checked, flag="flag", min_recall=0.9).passed
        True
    """

    path: PathLike

    @forwards(ChallengeAddOptions)
    def add(self, table: Any, **options: object) -> ChallengeStatus:
        """Add verified cases. Needs `target`, `verified`, `source` and `verified_on`.

        Parameters:
            table: A path or a frame, with the cases' outcomes and the columns that models use.

        Returns:
            The set as it now stands, and how many cases were added or skipped.
        """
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

    @forwards(ChallengeAddOptions)
    def propose(self, table: Any, count: int = 50, **options: object) -> pl.DataFrame:
        """Pick the hard negatives and missed positives of a scored table, to verify and `add`.

        Parameters:
            table: A path or a frame, with outcomes and a model's scores.
            count: How many of each class to pick.

        Returns:
            The picked rows. The set is unchanged.
        """
        chosen = choose(ChallengeAddOptions, options | {"propose": count})
        stored, known = self._stored_settings(), pl.Series(dtype=pl.String)
        if stored:
            with open_store(self.path) as store:
                known = store.contents().cases["key"]
        cases = _open(table, chosen, intake.settings_for(chosen, stored))
        return intake.propose(cases, chosen, chosen.propose or count, known)

    @forwards(ChallengeRunOptions)
    def run(self, model: object, **options: object) -> ChallengeRun:
        """Test a model against the gate and the previous model, and log the run.

        Parameters:
            model: A model from `fit`, its file, or a table with a score or flag for every case.

        Returns:
            Whether it passed, its recall and false alarms, and the report.
        """
        chosen = choose(ChallengeRunOptions, options)
        tested = open_candidate(model, chosen, chosen.name)
        rival = None if chosen.against is None else open_candidate(chosen.against, chosen, None)
        with open_store(self.path, "write") as store:
            used = store.contents().in_use()
            if used.cases.is_empty():
                raise InputError(f"{self.path} has no case in use. Add some, or refresh it.")
            used.check_slices(chosen.by)
            incomplete = used.lacking([*tested.needs, *(rival.needs if rival else ())])
            unseen, answers, seen = _answer(tested, used.where(~incomplete))
            earlier = _answer(rival, unseen)[1] if rival else None
            entry = log_run(store, used, unseen, answers, earlier, chosen)
            looks_left = store.contents().looks_left
        report = reports.run_report(
            store.name,
            used.version,
            tested.name,
            entry,
            seen,
            int(incomplete.sum()),
            looks_left,
            chosen,
        )
        return ChallengeRun(
            entry.passed,
            entry.outcome,
            entry.verdict,
            entry.judgement,
            seen.counts,
            looks_left,
            report,
        )

    @forwards(ChallengeRefreshOptions)
    def refresh(self, **options: object) -> ChallengeStatus:
        """Rotate worn and old cases out and waiting ones in, keeping critical slices covered.

        Returns:
            The set as it now stands, and how many cases moved.
        """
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

    @forwards(AsOfOptions)
    def status(self, **options: object) -> ChallengeStatus:
        """Describe the set, without changing it.

        Returns:
            The age of its cases, the coverage of its slices, the looks left and the log of runs.
        """
        with open_store(self.path) as store:
            return _status(store, _today(choose(AsOfOptions, options)), {})

    def inspect(self, keys: Iterable[object] = (), *, mistakes: int = 0) -> pl.DataFrame:
        """Show cases with their outcomes, and retire them: a case that was seen can be fitted.

        Parameters:
            keys: The ids of the cases to show.
            mistakes: How many of the latest run's errors to show, missed positives first.

        Returns:
            The cases, with `baserate_outcome`, `baserate_source` and `baserate_verified_on`.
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
        """List the cases in use, ready for another model to score.

        Parameters:
            version: The version of the set to rebuild. By default, the latest.

        Returns:
            The cases' columns. Only those that have since retired show their outcome.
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


def _open(table: Any, options: ChallengeAddOptions, settings: Settings) -> RoleTable:
    if options.target is None:
        raise InputError("Name the column that holds the outcome with --target.")
    roles = CaseColumns(
        target=options.target,
        positive=options.positive,
        id=settings.id,
        entity=settings.entity,
        **options.values_of(Reading),
    )
    cases = open_with_roles(table, roles)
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


def _today(options: AsOfOptions) -> date:
    return intake.read_day(options.as_of or "today", "--as-of must be")


def _status(store: Store, today: date, changes: Mapping[str, int]) -> ChallengeStatus:
    now = set_status(store, today)
    return ChallengeStatus(now, changes, reports.status_report(store.name, now, changes))
