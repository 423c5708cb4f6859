"""Which rows their neighbours outvote, found without listing every row's neighbours.

A row wins h of k votes just when its h-th nearest friend, a row of its own class, is closer than
its (k - h + 1)-th nearest foe. So find one of these distances, on the cheaper side, and search the
other side only within that radius and only until enough rows turn up.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.neighbors import Index, Neighbours, Points
from baserate.sampling.plan import RowIndices, no_rows

RowMask = NDArray[np.bool_]

PROBES = 16
VOTES_AT_ONCE = 2**18
ROWS_WORTH_SIDES = 600


@dataclass(frozen=True)
class VoteRule:
    """`unanimous`: more than half a vote for other classes removes a row. Otherwise it goes when
    one other class has more votes than its own."""

    k: int
    unanimous: bool

    @property
    def friends_needed(self) -> int:
        return self.k if self.unanimous else (self.k + 1) // 2

    def loses(self, votes: NDArray[np.float64], codes: RowIndices) -> RowMask:
        own = votes[np.arange(len(codes)), codes]
        return own < np.rint(votes.sum(axis=1)) - 0.5 if self.unanimous else own < votes.max(axis=1)


class Editor:
    """Rounds of editing. If a rule `repeats`, a row is judged again only when a friend that
    vouched for it has gone."""

    def __init__(
        self,
        points: Points,
        codes: RowIndices,
        targets: Collection[int],
        jobs: int | None = None,
        repeats: bool = False,
    ) -> None:
        self.points, self.codes, self.targets, self.jobs = points, codes, list(targets), jobs
        self.alive = np.ones(len(codes), bool)
        self.repeats = repeats
        self._rule: VoteRule | None = None

    def outvoted(self, rule: VoteRule) -> RowIndices:
        """The living rows of the target classes that lose their vote among the living."""
        doubtful, losers, unsettled = self._doubtful(rule), [no_rows()], [no_rows()]
        sides: dict[int, Index] = {}
        for code in self.targets:
            own = self.codes == code
            rows = np.flatnonzero(doubtful & own)
            one_of_few = len(self.targets) <= 4 or 8 * len(rows) > len(own)
            if len(own) >= ROWS_WORTH_SIDES and len(rows) and one_of_few:
                lost, rows = self._compare_sides(rule, *self._sides(code, sides), rows)
                losers.append(lost)
            unsettled.append(rows)
        sides.clear()
        return np.concatenate([*losers, self._count_votes(rule, np.concatenate(unsettled))])

    def _doubtful(self, rule: VoteRule) -> RowMask:
        if not self.repeats:
            return self.alive
        if rule != self._rule:
            self._rule = rule
            self._witnesses = np.full((len(self.codes), rule.friends_needed), -1, np.int32)
            return self.alive
        return self.alive & ~np.append(self.alive, False)[self._witnesses].all(axis=1)

    def _sides(self, code: int, built: dict[int, Index]) -> tuple[Index, Index]:
        """A class and all the others. Of two classes, each one's friends are the other's foes."""
        if code in built:
            return built[code], built[1 - code]
        own = self.codes == code
        friends, foes = (
            Index(self.points, np.flatnonzero(self.alive & side), jobs=self.jobs)
            for side in (own, ~own)
        )
        if self.codes.max() == 1:
            built |= {code: friends, 1 - code: foes}
        return friends, foes

    def _compare_sides(
        self, rule: VoteRule, friends: Index, foes: Index, rows: RowIndices
    ) -> tuple[RowIndices, RowIndices]:
        """Return the rows that surely lose, and those that need a count of the votes."""
        leaders, asked = friends.leaders(rows), np.zeros(len(self.codes), bool)
        asked[leaders] = True
        ours, theirs, witnesses = _race(friends, foes, asked[friends.distinct], rule)
        places = np.empty(len(asked), np.intp)
        places[friends.distinct[asked[friends.distinct]]] = np.arange(len(ours))
        places = places[leaders]
        safe, beaten = (ours < theirs)[places], (ours > theirs)[places]
        if self.repeats:
            self._witnesses[rows] = np.where(safe[:, None], witnesses.take(places, axis=0), -1)
        if not rule.unanimous and self.codes.max() > 1:  # the foes may split their votes
            beaten[:] = False
        return rows[beaten], rows[~safe & ~beaten]

    def _count_votes(self, rule: VoteRule, rows: RowIndices) -> RowIndices:
        if not len(rows):
            return rows
        index = Index(self.points, np.flatnonzero(self.alive), self.codes, self.jobs, len(rows))
        leaders, places = np.unique(index.leaders(rows), return_inverse=True)
        parts = np.array_split(leaders, len(leaders) * index.classes // VOTES_AT_ONCE + 1)
        lost = [rule.loses(index.votes(rule.k, rows=part), self.codes[part]) for part in parts]
        return rows[np.concatenate(lost)[places]]


def _race(
    friends: Index, foes: Index, asked: RowMask, rule: VoteRule
) -> tuple[Any, Any, RowIndices]:
    """Distances to the deciding friend and foe, exact enough to compare, and the friends."""
    rows, h = friends.distinct[asked], rule.friends_needed
    e = rule.k - h + 1
    if _friends_are_cheaper(friends, foes, rows, h):
        ours, witnesses = _last_and_rows(friends.nearest(h, rows=rows))
        theirs = foes.nearest(e, rows=rows, within=ours, enough=ours).squared_distances[:, -1]
        return ours, theirs, witnesses
    ours, witnesses = friends.glance(h)
    if not asked.all():
        ours, witnesses = ours[asked], witnesses[asked]
    theirs = foes.nearest(e, rows=rows, within=ours).squared_distances[:, -1]
    open_with_roles = np.flatnonzero(ours >= theirs)
    radius = theirs[open_with_roles]
    near = friends.nearest(h, rows=rows[open_with_roles], within=radius, enough=radius)
    ours[open_with_roles], witnesses[open_with_roles] = _last_and_rows(near)
    return ours, theirs, witnesses


def _last_and_rows(near: Neighbours) -> tuple[Any, Any]:
    return near.squared_distances[:, -1].copy(), near.rows.astype(np.int32)


def _friends_are_cheaper(friends: Index, foes: Index, rows: RowIndices, h: int) -> bool:
    """The smaller side is cheaper. Between like sizes, very close friends are found quickly."""
    sizes = len(friends.distinct), len(foes.distinct)
    if max(sizes) > 4 * min(sizes):
        return sizes[0] < sizes[1]
    probes = rows[:: len(rows) // PROBES + 1]
    ours, theirs = (
        np.median(side.nearest(h, rows=probes).squared_distances[:, -1]) for side in (friends, foes)
    )
    return bool(4 * ours < theirs)
