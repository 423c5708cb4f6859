"""What every stored part has in common, and the members that join other members."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from baserate._utils.threads import map_threads
from baserate.errors import InputError
from baserate.features.encoding import Matrix
from baserate.features.inputs import blocks
from baserate.models.inference.formulas import floored_log_odds, pooled_log_odds
from baserate.stats import special

Scores = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Part:
    """A frozen dataclass of arrays, numbers and other parts, stored under its `kind`."""

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type["Part"]]] = {}

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls.kind = kind
            Part.kinds[kind] = cls

    def state(self) -> dict[str, Any]:
        return {"kind": self.kind} | {f.name: _plain(getattr(self, f.name)) for f in fields(self)}

    @property
    def numpy_seconds(self) -> float:
        """About how much longer a row takes without the compiled kernels."""
        values = (getattr(self, field.name) for field in fields(self))
        held = (one for value in values for one in (value if isinstance(value, tuple) else [value]))
        return sum(part.numpy_seconds for part in held if isinstance(part, Part))


class Member(Part, ABC):
    """Gives each row of a matrix a score: log-odds, unless it is wrapped in `LogOdds`.

    Inside `Pooled`, it may give a line of scores for each of several folds. The scores are the
    same to the bit whether or not they are `compiled`, which needs Numba loaded.
    """

    @abstractmethod
    def scores(self, matrix: Matrix, compiled: bool = True) -> Scores: ...

    @abstractmethod
    def check(self, width: int) -> None:
        """Raise `InputError` unless this can safely score a matrix of `width` columns."""


class Transform(Part, ABC):
    """Turns one matrix into another, which may be laid out by column."""

    @abstractmethod
    def apply(self, matrix: Matrix, compiled: bool = True) -> Matrix: ...

    @abstractmethod
    def check(self, width: int) -> int:
        """Raise `InputError` unless this can take `width` columns. Return how many it gives."""


def score_in_blocks(member: Member, matrix: Matrix, jobs: int | None) -> Scores:
    parts = map_threads(lambda rows: member.scores(matrix[rows]), blocks(*matrix.shape), jobs)
    return np.concatenate(parts)


def restore_part(state: Mapping[str, Any]) -> Any:
    """Rebuild a part from its state. Call its `check` before using it."""
    require(state["kind"] in Part.kinds, f"it has a part of the unknown kind {state['kind']!r}")
    values = {name: _built(value) for name, value in state.items() if name != "kind"}
    return Part.kinds[state["kind"]](**values)


def _plain(value: Any) -> Any:
    if isinstance(value, Part):
        return value.state()
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _built(value: Any) -> Any:
    if isinstance(value, Mapping):
        return restore_part(value)
    return tuple(map(_built, value)) if isinstance(value, list) else value


def damaged(fault: str) -> InputError:
    return InputError(f"The stored model is damaged: {fault}. Restore a copy, or fit it again.")


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise damaged(fault)


def require_numbers(value: Any, *shape: int | None) -> None:
    """Finite floats of this shape, in which None allows any length. No shape means one number."""
    _require_shape(np.asarray(value, float) if isinstance(value, int | float) else value, shape)
    require(np.asarray(value).dtype.kind in "fi" and np.isfinite(value).all(), "a number is lost")


def require_positions(value: Any, limit: int, *shape: int | None) -> None:
    """Integers from 0 up to, and not including, `limit`."""
    _require_shape(value, shape)
    inside = value.dtype.kind == "i" and np.all((value >= 0) & (value < limit))
    require(inside, "it points outside its own tables")


def _require_shape(value: Any, shape: tuple[int | None, ...]) -> None:
    fits = isinstance(value, np.ndarray | np.generic) and value.ndim == len(shape)
    fits = fits and all(want in (None, have) for want, have in zip(shape, value.shape, strict=True))
    require(fits, "its tables do not fit together")


def check_member(member: Any, width: int) -> None:
    require(isinstance(member, Member), "a part is out of place")
    member.check(width)


@dataclass(frozen=True, eq=False)
class Blend(Member, kind="blend"):
    """A weighted sum of members' scores, plus `bias`. With no members, a constant."""

    members: tuple[Member, ...]
    weights: Scores
    bias: float = 0.0

    def scores(self, matrix: Matrix, compiled: bool = True) -> Scores:
        total = np.full(len(matrix), float(self.bias))
        for weight, member in zip(self.weights, self.members, strict=True):
            total = total + weight * member.scores(matrix, compiled)
        return total

    def check(self, width: int) -> None:
        require_numbers(self.weights, len(self.members))
        require_numbers(self.bias)
        for member in self.members:
            check_member(member, width)


@dataclass(frozen=True, eq=False)
class Transformed(Member, kind="chain"):
    """A member that reads the output of a step."""

    step: Transform
    member: Member

    def scores(self, matrix: Matrix, compiled: bool = True) -> Scores:
        return self.member.scores(self.step.apply(matrix, compiled), compiled)

    def check(self, width: int) -> None:
        require(isinstance(self.step, Transform), "a part is out of place")
        check_member(self.member, self.step.check(width))


@dataclass(frozen=True, eq=False)
class LogOdds(Member, kind="log_odds"):
    """The log-odds of a member that gives probabilities, with `floor` added to both sides."""

    member: Member
    floor: float = 1e-6

    def scores(self, matrix: Matrix, compiled: bool = True) -> Scores:
        return floored_log_odds(self.member.scores(matrix, compiled), self.floor)

    def check(self, width: int) -> None:
        require_numbers(self.floor)
        require(self.floor > 0, "a number is lost")
        check_member(self.member, width)


@dataclass(frozen=True, eq=False)
class Pooled(Member, kind="pooled"):
    """The mean probability of several folds' models, whose scores are log-odds above `base`.

    Their mean log-odds would understate a rare event, by more the more they disagree.
    """

    member: Member
    base: float

    def scores(self, matrix: Matrix, compiled: bool = True) -> Scores:
        return pooled_log_odds(np.atleast_2d(self.member.scores(matrix, compiled)), self.base)

    def check(self, width: int) -> None:
        require_numbers(self.base)
        check_member(self.member, width)


@dataclass(frozen=True, eq=False)
class Chance(Member, kind="chance"):
    """The probability that goes with a member's log-odds, for members that vote."""

    member: Member

    def scores(self, matrix: Matrix, compiled: bool = True) -> Scores:
        return special.expit(self.member.scores(matrix, compiled))

    def check(self, width: int) -> None:
        check_member(self.member, width)


@dataclass(frozen=True, eq=False)
class Linear(Member, kind="linear"):
    """A weighted sum of the columns, which must hold no blanks."""

    coefficients: Scores
    bias: float = 0.0

    def scores(self, matrix: Matrix, compiled: bool = True) -> Scores:
        # Unlike a BLAS product, this gives a row the same score whatever rows come with it.
        rows = np.ascontiguousarray(matrix)
        return np.einsum("ij,j->i", rows, self.coefficients, dtype=float) + self.bias

    def check(self, width: int) -> None:
        require_numbers(self.coefficients, width)
        require_numbers(self.bias)
