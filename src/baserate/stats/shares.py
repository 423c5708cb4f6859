"""Shares of weighted totals, or of totals over entities: weighted recall, share of money caught.

Each independent unit (a row or an entity) adds a `part` to the numerator and a `whole` to the
denominator. For the lower limit one unseen unit that is all miss joins them, and for the upper
limit one that is all hit. The limit is a quantile of the Beta distribution with the padded share's
mean and variance. When every unit is one case, that is exactly the Clopper-Pearson interval.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, check_counts, plain_count, tail_share
from baserate.errors import InputError
from baserate.stats import special
from baserate.stats.estimate import Estimate

# The size of an unseen hit and of an unseen miss. None lets the data decide.
Unseen = tuple[Any, Any]


def matched_beta(mean: Any, variance: Any) -> tuple[Floats, Floats]:
    """The shapes of the Beta distribution for a share with this mean and sampling variance."""
    mean = np.clip(mean, 1e-300, 1 - 1e-16)
    cases = np.minimum(mean * (1 - mean) / np.maximum(variance, 1e-300), 1e15)
    return mean * cases, (1 - mean) * cases


def _divide(top: Any, bottom: Any) -> Floats:
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))


@dataclass(frozen=True)
class ShareSums:
    """Hold the five sums from which a cluster-robust interval for a share follows.

    Any query engine can produce them. Each is a number, or an array with one entry for each slice
    or cutoff.

    Attributes:
        part: The sum of the units' numerators.
        whole: The sum of the units' denominators.
        part_squares: The sum of the squared numerators.
        products: The sum of each numerator times its denominator.
        whole_squares: The sum of the squared denominators.

    Examples:
        >>> print(ShareSums.of([1, 0, 2], [1, 1, 2]).estimate())
        0.75 (0.1319 to 0.9961)
    """

    part: Any
    whole: Any
    part_squares: Any
    products: Any
    whole_squares: Any

    @classmethod
    def of(cls, parts: ArrayLike, wholes: ArrayLike) -> Self:
        """Add up the sums over independent units.

        Parameters:
            parts: Each unit's numerator.
            wholes: Each unit's denominator, which is at least as large.

        Returns:
            The five sums.
        """
        part, whole = check_counts(parts, "parts"), check_counts(wholes, "wholes")
        if part.shape != whole.shape or (part > whole * (1 + 1e-9)).any():
            raise InputError("Each unit needs one part and one whole that is at least as large.")
        sums = part, whole, part * part, part * whole, whole * whole
        return cls(*(float(terms.sum()) for terms in sums))

    @classmethod
    def of_rows(cls, hits: Any, misses: Any, hit_squares: Any, miss_squares: Any) -> Self:
        """Build the sums for independent weighted rows, each of which is a hit or a miss.

        Parameters:
            hits: The total weight of the hits.
            misses: The total weight of the misses.
            hit_squares: The sum of the squared weights of the hits.
            miss_squares: The sum of the squared weights of the misses.

        Returns:
            The five sums.
        """
        return cls(hits, hits + misses, hit_squares, hit_squares, hit_squares + miss_squares)

    @documented()
    def lower_limit(self, level: float = 0.95, unseen_miss: Any = None) -> Floats:
        """Compute the lower end of the two-sided interval.

        Parameters:
            unseen_miss: The size of a miss that the sample may lack. By default, a usual one.

        Returns:
            The limit, in the shape of the sums.
        """
        shapes = self._padded(hit=0.0, miss=self._unseen(unseen_miss, *self._misses))
        limit = special.betaincinv(*shapes, tail_share(level))
        return np.minimum(limit, _divide(self.part, self.whole))

    @documented()
    def upper_limit(self, level: float = 0.95, unseen_hit: Any = None) -> Floats:
        """Compute the upper end of the two-sided interval.

        Parameters:
            unseen_hit: The size of a hit that the sample may lack. By default, a usual one.

        Returns:
            The limit, in the shape of the sums.
        """
        shapes = self._padded(hit=self._unseen(unseen_hit, self.part, self.part_squares), miss=0.0)
        limit = special.betaincinv(*shapes, 1 - tail_share(level))
        limit = np.maximum(limit, _divide(self.part, self.whole))
        return np.where(self.part >= self.whole, 1.0, limit)

    @documented()
    def limits(self, level: float = 0.95, unseen: Unseen = (None, None)) -> tuple[Floats, Floats]:
        """Compute both ends of the interval.

        Parameters:
            unseen: The sizes of a hit and of a miss that the sample may lack.

        Returns:
            The lower limit and the upper limit. An empty denominator gives 0 and 1.
        """
        return self.lower_limit(level, unseen[1]), self.upper_limit(level, unseen[0])

    @documented()
    def estimate(
        self, level: float = 0.95, unseen: Unseen = (None, None), empty: str = "no cases"
    ) -> Estimate:
        """Estimate the share, for sums that are single numbers.

        Parameters:
            unseen: The sizes of a hit and of a miss that the sample may lack.
            empty: The reason to give if the denominator is 0.

        Returns:
            The share with its interval and counts.
        """
        if self.whole <= 0:
            return Estimate.undefined(empty, 0, 0)
        low, high = map(float, self.limits(level, unseen))
        plain = self.whole == self.whole_squares and self.part == self.part_squares
        method = "clopper-pearson" if plain else "clopper-pearson on effective counts"
        count, total = plain_count(self.part), plain_count(self.whole)
        return Estimate(min(count / total, 1.0), low, high, method, level, count, total)

    @property
    def _misses(self) -> tuple[Any, Any]:
        squares = self.whole_squares - 2 * self.products + self.part_squares
        return np.maximum(self.whole - self.part, 0), np.maximum(squares, 0)

    def _unseen(self, given: Any, total: Any, squares: Any) -> Any:
        """The usual size on one side, drawn toward that of a whole unit when few were seen."""
        if given is not None:
            return given
        unit = _divide(self.whole_squares, self.whole)
        return (total + unit) / (_divide(total**2, squares) + 1)

    def _padded(self, hit: Any, miss: Any) -> tuple[Floats, Floats]:
        whole = self.whole + hit + miss
        mean = _divide(self.part + hit, whole)
        misses_squared = self._misses[1] + miss**2
        mixed = self.products - self.part_squares
        spread = (
            (1 - mean) ** 2 * (self.part_squares + hit**2)
            - 2 * mean * (1 - mean) * mixed
            + mean**2 * misses_squared
        )
        return matched_beta(mean, _divide(spread, whole**2))


@documented()
def clustered_share(
    parts: ArrayLike, wholes: ArrayLike, level: float = 0.95, unseen: Unseen = (None, None)
) -> Estimate:
    """Estimate a share with a cluster-robust interval.

    Parameters:
        parts: The numerator of each independent entity or weighted row.
        wholes: Its denominator.
        unseen: The sizes of a hit and of a miss that the sample may lack, where the design tells
            you. Under a 1% audit a missed positive weighs 100, even if none was found.

    Returns:
        The sum of the parts over the sum of the wholes.

    Examples:
        >>> print(clustered_share([5, 0, 4, 3], [5, 6, 4, 3]))  # 12 of 18, in four bursts
        0.6667 (0.1233 to 0.9883)
    """
    return ShareSums.of(parts, wholes).estimate(level, unseen)
