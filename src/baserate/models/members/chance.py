"""Log-odds as probabilities, for members that vote."""

from dataclasses import dataclass

from scipy import special

from baserate.models.features import Matrix
from baserate.models.members.base import Member, Scores, check_member


@dataclass(frozen=True, eq=False)
class Chance(Member, kind="chance"):
    """The probability that goes with a member's log-odds."""

    member: Member

    def scores(self, matrix: Matrix) -> Scores:
        return special.expit(self.member.scores(matrix))

    def check(self, width: int) -> None:
        check_member(self.member, width)
