"""A model that decides one row at a time."""

import math
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from baserate.errors import InputError
from baserate.features.encoding import Matrix
from baserate.features.history.codes import code_of, hashed
from baserate.features.history.database import Database, StateError
from baserate.features.history.kernels import BLANK
from baserate.features.history.single_row import RowHistory
from baserate.features.row_encoding import NO_HISTORY
from baserate.options.serving import ScorerOptions
from baserate.serving.judge import Judge
from baserate.serving.state import CapacityLedger, StoredAnswers
from baserate.serving.values import FieldError, Label, RowReader, Values, ticks_of
from baserate.tables.kinds import TEXT

if TYPE_CHECKING:
    from baserate.workflow.scoring.pipeline import FittedPipeline

WAIT_SECONDS = 5
_CALLS_PER_SWEEP = 1_000
_PAGES_PER_CHECKPOINT = 1_600  # The call that syncs them waits for the disk: one in some hundreds.
_open_scorers: "weakref.WeakSet[Scorer]" = weakref.WeakSet()

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class Decision:
    """Hold what a `Scorer` decided about one row.

    Attributes:
        probability: The probability of the event.
        flag: Whether to act on the row.
        expected_saving: What flagging it is expected to save, or None without costs.
        repeated: Whether this is the stored answer to an id that came before.
        reasons: Why a flagged row is risky, strongest first. They are computed when first read.

    Examples:
        >>> Decision(0.02, False, None).reasons
        []
    """

    probability: float
    flag: bool
    expected_saving: float | None
    repeated: bool = field(default=False, compare=False)
    _explain = staticmethod(list[str])

    @cached_property
    def reasons(self) -> list[str]:
        return self._explain()

    def __reduce__(self) -> tuple[object, ...]:
        """Send the reasons to another process, and not the model that would give them."""
        answer = self.probability, self.flag, self.expected_saving, self.repeated
        return Decision, answer, {"reasons": self.reasons}


class _Connection:
    """One process's hold on a state."""

    def __init__(self, path: str, model: "FittedPipeline", allow_gap: bool) -> None:
        history, capacity = model.history, model.rule.objective.capacity
        self.database = database = Database(path, history.plan if history else None, WAIT_SECONDS)
        # A commit then outlasts a killed process without waiting for the disk.
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute(f"PRAGMA wal_autocheckpoint = {_PAGES_PER_CHECKPOINT}")
        self.history = RowHistory(database, history, allow_gap) if history else None
        self.ledger = CapacityLedger(database, capacity) if capacity and capacity.runs_on else None
        self.answers, self.calls = StoredAnswers(database), 0

    def expire_some(self) -> None:
        """Look through more entries than the calls since the last time have added."""
        for part in (self.answers, self.history, self.ledger):
            if part:
                part.expire_some(2 * _CALLS_PER_SWEEP)

    def close(self) -> None:
        self.database.close()


class Scorer:
    """Decide rows as they come, from any thread or forked worker. `Model.scorer` makes one.

    It cannot see the rest of the day, so it paces any capacity by a threshold learned at `fit`.

    Parameters:
        model: The fitted model.
        options: The state, the past and the number of reasons.
        optional: Further training columns to read for `on_decision`, where a row has them.

    Attributes:
        fields: The names that each row must have.
        on_decision: Called with each new row's values and decision, before a state commits.

    Examples:
        >>> import baserate as br
        >>> cards = br.datasets.card_transactions(2_000, rate=0.05, fully_labelled=True).table
        >>> model = br.fit(cards["amount", "category", "fraud"], "fraud", learner="logistic")
        >>> model.scorer().decide({"amount": 4.5, "category": "grocery"}).flag
        False
    """

    def __init__(
        self, model: "FittedPipeline", options: ScorerOptions, optional: Collection[str] = ()
    ) -> None:
        self._model, self._allow_gap = model, options.allow_gap
        self._state = self._path(model, options)
        self.on_decision: Callable[[Values, Decision], None] | None = None
        schema, capacity, roles = model.schema, model.rule.objective.capacity, []
        if self._state:
            roles = [schema.id]
        if self._state and capacity and capacity.runs_on:
            roles += [schema.time] * capacity.needs_times + [schema.entity] * capacity.entities
        self.fields = list(dict.fromkeys([*model.columns, *filter(None, roles)]))
        self._is_timed = bool(model.history or (capacity and capacity.needs_times))
        self._read = RowReader(model, self.fields, optional)
        self._judge = Judge(model, options.reasons)
        self._lock = threading.Lock()
        self._connection: _Connection | None = None
        if self._state:
            if options.past is not None:
                model.fill_state(self._state, options)
            self._rehearse()
            self._connect()
            _open_scorers.add(self)

    def _path(self, model: "FittedPipeline", options: ScorerOptions) -> str:
        if model.history is None and options.past is not None:
            raise InputError("The model was fitted without --history, so it has no use for --past.")
        if options.state is not None:
            return str(Path(options.state).expanduser().absolute())
        if model.history is None:
            return ""
        if options.past is None and not options.allow_gap:
            raise InputError(
                "The model learns from earlier rows, and its file holds none. Keep them with "
                "--state FILE, which --past FILE fills."
            )
        folder = tempfile.mkdtemp(prefix="baserate-")
        weakref.finalize(self, _remove, folder, os.getpid())
        return f"{folder}/state.db"

    def _rehearse(self) -> None:
        """Take a row and its label into a state in memory, so that no later call loads anything."""
        schema, history = self._model.schema, self._model.history
        values = dict.fromkeys(self.fields) | self._judge.example
        for name in history.plan.code_columns if history else ():
            values[name] = "a" if schema.kinds.get(name, {}).get("type") == TEXT else 1
        values[schema.time or ""] = self._read.any_time
        with closing(_Connection("", self._model, allow_gap=True)) as scratch:
            self._decide(scratch, values)
            if scratch.ledger:
                scratch.ledger.places(np.zeros(1, np.int64))
            if scratch.history:
                scratch.history.features(values, 0.0, 0)
                scratch.history.add_event(0, 0.0)
            scratch.expire_some()

    def decide(self, row: Mapping[str, object]) -> Decision:
        """Decide one row. With a state, the row is stored before the answer is given.

        Parameters:
            row: A value for each of `fields`, with None for a blank. Others are ignored.

        Returns:
            The decision.
        """
        values = self._read(row)
        if not self._state:
            return self._recorded(values, self._decide_alone(values))
        with self._lock, (connection := self._connect()).database:
            return self._recorded(values, self._decide(connection, values))

    def decide_all(self, rows: Iterable[Mapping[str, object]]) -> list[Decision]:
        """Decide rows in turn. If one is refused, a state takes none of them.

        Parameters:
            rows: What `decide` takes, for each row.

        Returns:
            A decision for each row.
        """
        read = _each(self._read, rows)
        if not self._state:
            return list(map(self._recorded, read, _each(self._decide_alone, read)))
        with self._lock, (connection := self._connect()).database:
            return list(map(self._recorded, read, _each(partial(self._decide, connection), read)))

    def _recorded(self, values: Values, decision: Decision) -> Decision:
        if self.on_decision and not decision.repeated:
            self.on_decision(values, decision)
        return decision

    def _decide_alone(self, values: Values) -> Decision:
        decision = Decision(*self._judge.assess(values, NO_HISTORY))
        if decision.flag:
            vars(decision)["_explain"] = partial(self._judge.reasons, values, NO_HISTORY)
        return decision

    def _decide(self, connection: _Connection, values: Values) -> Decision:
        schema, history, ledger = self._model.schema, connection.history, connection.ledger
        id = code_of(values[schema.id]) if schema.id else BLANK
        if id != BLANK and (first := connection.answers.find(id)):
            past = history.recalled(id) if history and first.flag else NO_HISTORY
            return self._explained(Decision(*first, repeated=True), id, values, past)
        name, past = schema.time or "", NO_HISTORY
        moment = ticks_of(values[name], name) if self._is_timed else 0.0
        if history:
            try:
                past = history.features(values, moment, id)
            except StateError:
                raise
            except InputError as error:
                raise FieldError(str(error), name) from None
        chance, flag, saving = self._judge.assess(values, past)
        if ledger and (flag or ledger.capacity.percent):
            flag = self._admit(ledger, values, moment, id, flag)
        if id != BLANK:
            connection.answers.add(id, chance, flag, saving)
        connection.calls += 1
        if not connection.calls % _CALLS_PER_SWEEP:
            connection.expire_some()
        return self._explained(Decision(chance, flag, saving), id, values, past)

    def _admit(
        self, ledger: CapacityLedger, values: Values, moment: float, id: int, wanted: bool
    ) -> bool:
        capacity, times = ledger.capacity, np.array([moment])
        periods = capacity.periods(times.astype(np.int64).view("M8[us]"), 1)
        unit = code_of(values[self._model.schema.entity or ""]) if capacity.entities else id
        identity = np.array([unit]) if capacity.entities else hashed(times, np.array([unit]))
        place = None if unit == BLANK else ledger.places(periods, identity)[0]
        return ledger.admit(int(periods[0]), place, wanted)

    def _explained(self, decision: Decision, id: int, values: Values, past: Matrix) -> Decision:
        if decision.flag and self._judge.gives_reasons:
            vars(decision)["_explain"] = partial(
                self._first_reasons, id, values, past, decision.probability
            )
        return decision

    def _first_reasons(
        self, id: int, values: Values, past: Matrix, probability: float
    ) -> list[str]:
        """A repeated id may bring other values, or meet another model. Those explain nothing."""
        reasons = (
            self._judge.reasons(values, past)
            if self._judge.gives(values, past, probability)
            else []
        )
        with self._lock, (connection := self._connect()).database:
            return connection.answers.first_reasons(id, reasons)

    def add_label(self, id: object, label: object = True, known_at: object = None) -> bool:
        """Take the outcome of an earlier row. An event enters history, and is never taken back.

        Parameters:
            id: The row's id.
            label: True for an event and False for none, or the target's own value.
            known_at: When it became known. By default, after the label delay, or else now.

        Returns:
            Whether the state holds that row.
        """
        if not self._state:
            raise InputError("A label is kept in a state. Make the scorer with state=.")
        key, is_event, moment = self.read_label(id, label, known_at)
        code, known = code_of(key), math.nan if moment is None else ticks_of(moment, "known_at")
        with self._lock, (connection := self._connect()).database:
            history = connection.history
            if history and history.plan.uses_labels and is_event:
                history.add_event(code, known)
            return history.holds(code) if history else bool(connection.answers.find(code))

    def read_label(self, id: object, label: object, known_at: object) -> Label:
        """Check a label without taking it.

        Parameters:
            id: The row's id.
            label: True or False, or a value of the target.
            known_at: When it became known, or None.

        Returns:
            The id as it is read, whether the label is the event, and the time.
        """
        return self._read.label(id, label, known_at)

    def _connect(self) -> _Connection:
        if self._connection is None:
            self._connection = _Connection(self._state, self._model, self._allow_gap)
        return self._connection

    def close(self) -> None:
        """Close the state. A later call opens it again."""
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked worker may end before its parent.
        shutil.rmtree(folder, ignore_errors=True)


def _each(work: Callable[[Item], Result], rows: Iterable[Item]) -> list[Result]:
    done: list[Result] = []
    try:
        done.extend(map(work, rows))
    except FieldError as error:
        raise FieldError(f"Row {len(done) + 1}: {error}", error.field) from None
    return done


_forking = threading.Lock()
_held: list[Scorer] = []


def _before_fork() -> None:
    """A SQLite connection must not cross a fork, and nor must a lock that another thread holds."""
    _forking.acquire()
    for scorer in list(_open_scorers):
        scorer._lock.acquire()
        _held.append(scorer)
        scorer._disconnect()


def _after_fork() -> None:
    while _held:
        _held.pop()._lock.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
