"""The three ways to build an ensemble from balanced draws: bagging, boosting and self-pacing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from baserate._utils.threads import map_threads
from baserate.models.ensembles.kernels import reweigh
from baserate.models.ensembles.trainers import Trainer
from baserate.models.ensembles.votes import BoostedVote, Vote
from baserate.models.training_data import take_rows

_DRAWS_PER_ROUND = 10


@dataclass(frozen=True)
class Draws:
    """For each class: its rows, how many a member gets, and whether one can come up twice."""

    pools: Sequence[np.ndarray]
    counts: Sequence[int]
    replace: Sequence[bool]

    def rows(self, rng: np.random.Generator) -> np.ndarray:
        """One draw, in order, at a cost that grows with its own size and not with the table's."""
        classes = zip(self.pools, self.counts, self.replace, strict=True)
        return np.sort(np.concatenate([rng.choice(*drawn, shuffle=False) for drawn in classes]))

    @property
    def share_left_out(self) -> float:
        """The chance that a draw misses a row, in the class where that is least likely."""
        return min(
            (1 - 1 / len(pool)) ** count if replace else 1 - count / len(pool)
            for pool, count, replace in zip(self.pools, self.counts, self.replace, strict=True)
        )


def bag(
    train: Callable[[np.ndarray, np.random.Generator], Any],
    draws: Draws,
    size: int,
    rng: np.random.Generator,
    jobs: int | None,
    earlier: Sequence[tuple[Any, np.ndarray]] = (),
) -> tuple[Vote, list[np.ndarray]]:
    """Train a member on each of `size` independent draws. Returns their vote, and their rows.

    The `earlier` members, with their rows, stand for the first draws.
    """

    def member(own: np.random.Generator) -> tuple[Any, np.ndarray]:
        rows = draws.rows(own)
        return train(rows, own), rows

    added = map_threads(member, rng.spawn(size)[len(earlier) :], jobs)
    members, samples = zip(*earlier, *added, strict=True)
    return Vote.among(members), list(samples)


def out_of_bag(vote: Vote, samples: Sequence[np.ndarray], X: Any, jobs: int | None) -> np.ndarray:
    """Each row's mean class shares from the members that never saw it, or NaN if all did."""

    def seen(member: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = rows[np.r_[True, np.diff(rows) > 0]]
        return rows, member.predict_proba(take_rows(X, rows))

    # Draws are small, so it is cheaper to take their votes away than to list the other rows.
    sums = vote.predict_proba(X, jobs) * len(samples)
    voters = np.full(len(sums), float(len(samples)))
    for rows, shares in map(seen, vote.members, samples):
        sums[rows] -= shares
        voters[rows] -= 1
    return (sums / np.where(voters > 0, voters, np.nan)[:, None]).round(10).clip(0, 1)


def boost(
    trainer: Trainer, draws: Draws | None, rounds: int, rate: float, rng: np.random.Generator
) -> BoostedVote:
    """AdaBoost (SAMME), each round on a fresh draw, or on all rows if `draws` is None.

    Errors are weighed as the draws weigh the classes, so a member is judged on the problem that
    it was set. One that does no better than chance is thrown away, and the round drawn again.
    """
    data = trainer.data
    codes, classes = data.codes, len(data.classes)
    kept = np.ones(classes) if draws is None else np.divide(draws.counts, [*map(len, draws.pools)])
    weights = kept[codes] * (1.0 if data.weights is None else data.weights)
    weights /= weights.sum()
    done: list[tuple[Any, float, float, np.ndarray | None]] = []
    for _ in range(rounds * (1 if draws is None else _DRAWS_PER_ROUND)):
        rows = None if draws is None else draws.rows(rng)
        seen = weights if rows is None else weights[rows] / kept[codes[rows]]
        member = trainer.train(rows, rng, seen / seen.mean(), hard=True)
        wrong = trainer.mistakes(member)
        lost = float(np.einsum("i,i", weights, wrong))  # BLAS would wake its threads for this
        error = max(lost, 1e-10)
        say = rate * np.log((1 - error) / error * (classes - 1)) if error < 1 else 0.0
        if say > 1e-9:
            done.append((member, say, lost, rows))
            growth = np.exp(min(say, 50.0))
            total = lost * growth + weights.sum() - lost
            reweigh(weights, wrong, growth / total, 1 / total)
        if len(done) == rounds or (draws is None and (say <= 1e-9 or not wrong.any())):
            break
    return BoostedVote.of(done or [(member, 1.0, lost, rows)])


def self_pace(
    trainer: Trainer, draws: Draws, rounds: int, bins: int, rng: np.random.Generator
) -> Vote:
    """Liu et al. (2020): draw by how hard the vote so far finds each row, easy ones ever less."""
    members = [trainer.train(draws.rows(rng), rng)]
    right = np.zeros(len(trainer.data.codes))
    for done in range(1, rounds):
        right += members[-1].predict_proba(trainer.data.X)[
            np.arange(len(right)), trainer.data.codes
        ]
        pace = np.tan(np.pi / 2 * done / rounds)
        rows = [
            _draw_by_hardness(pool, count, 1 - right[pool] / done, bins, pace, rng)
            for pool, count in zip(draws.pools, draws.counts, strict=True)
        ]
        members.append(trainer.train(np.concatenate(rows), rng))
    return Vote.among(members)


def _draw_by_hardness(
    pool: np.ndarray,
    count: int,
    hardness: np.ndarray,
    bins: int,
    pace: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Give each bin of hardness a share of the draw in proportion to 1 / (its mean + pace)."""
    if count >= len(pool):
        return pool
    place = np.clip((hardness * bins).astype(int), 0, bins - 1)
    sizes = np.bincount(place)
    chances = 1 / (np.bincount(place, hardness) + pace * sizes)[place]
    return rng.choice(pool, count, replace=False, p=chances / chances.sum())
