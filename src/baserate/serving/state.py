"""What a state keeps of decisions: the used capacity, and each id's answer.

Use these within a transaction of their database.
"""

import json
import time
from typing import NamedTuple

import numpy as np

from baserate.decisions import Capacity
from baserate.features.history.codes import code_of, hashed
from baserate.features.history.database import Database
from baserate.features.history.kernels import Integers

ANSWER_DAYS, PLACE_DAYS = 7, 62
"""These run on the machine's clock, so that a row with a mistyped year expires nothing."""


def _days_ago(days: int) -> float:
    return time.time() - days * 86_400


class CapacityLedger:
    """Count the flags of each period, and which rows or entities hold its places."""

    def __init__(self, database: Database, capacity: Capacity) -> None:
        self.database, self.capacity = database, capacity
        self._kind = capacity.per + " entities" * capacity.entities
        self._salt = code_of(self._kind)

    def places(self, periods: Integers, *identity: Integers) -> list[int]:
        """Code each case, given the columns that tell it from others in its period."""
        return hashed(np.full(len(periods), self._salt), periods, *identity).tolist()

    def admit(self, period: int, place: int | None, wanted: bool = True) -> bool:
        """Count a case once, and flag it if that is `wanted` and it has a place or there is room.

        A `place` of None is a case that cannot come again. A percentage is of the cases so far.
        """
        execute, where = self.database.execute, (self._kind, period)
        known = execute("SELECT flagged FROM places WHERE code = ?", (place,)).fetchone()
        if known and (known[0] or not wanted):
            return wanted
        query = "SELECT cases, flags FROM periods WHERE kind = ? AND period = ?"
        cases, flags = execute(query, where).fetchone() or (0, 0)
        cases += not known
        flag = wanted and flags < self.capacity.allowed(cases)
        if flag or self.capacity.percent:
            execute("REPLACE INTO periods VALUES (?, ?, ?, ?)", (*where, cases, flags + flag))
            if place is not None:
                execute("REPLACE INTO places VALUES (?, ?, ?)", (place, time.time(), flag))
        return flag

    def expire_some(self, most: int) -> None:
        """Forget whose the places were. The counts stay, so a full period is full for good."""
        self.database.sweep("places", "code", _days_ago(PLACE_DAYS), most)


class Answer(NamedTuple):
    probability: float
    flag: bool
    saving: float | None


class StoredAnswers:
    """Keep the first answer to each id, by the id's code."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def find(self, id: int) -> Answer | None:
        query = "SELECT probability, flag, saving FROM answers WHERE id = ?"
        found = self.database.execute(query, (id,)).fetchone()
        return found and Answer(found[0], bool(found[1]), found[2])

    def add(self, id: int, probability: float, flag: bool, saving: float | None) -> None:
        answer = id, time.time(), probability, int(flag), saving
        self.database.execute("INSERT INTO answers VALUES (?, ?, ?, ?, ?, NULL)", answer)

    def first_reasons(self, id: int, reasons: list[str]) -> list[str]:
        """Give the reasons that the id was given before. If there are none, keep these."""
        execute = self.database.execute
        if found := execute(
            "SELECT reasons FROM answers WHERE id = ? AND reasons NOT NULL", (id,)
        ).fetchone():
            return json.loads(found[0])
        if reasons:
            execute("UPDATE answers SET reasons = ? WHERE id = ?", (json.dumps(reasons), id))
        return reasons

    def expire_some(self, most: int) -> None:
        self.database.sweep("answers", "id", _days_ago(ANSWER_DAYS), most)
