"""Every figure for one set of scores, each computed when first asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, check_counts, check_open_share
from baserate.errors import InputError
from baserate.metrics import probabilities
from baserate.metrics.costing import CostCurve, CostSummary, Ledger, cost_points
from baserate.metrics.counts import ScoreCounts
from baserate.metrics.curves import PrCurve, RocCurve, pr_points, roc_points
from baserate.metrics.inputs import GLOSSARY, as_column, as_numbers, as_shares, check_sizes
from baserate.metrics.operating import FlagCounts, OperatingPoint
from baserate.metrics.probabilities import CalibrationBin
from baserate.metrics.ranking import Ranking, Skill
from baserate.metrics.row_costs import RowCosts
from baserate.metrics.scored import ScoredRows
from baserate.metrics.top import fill
from baserate.stats.estimate import Estimate

_TRADE_OFF_RECALLS = (0.1, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# In cross-validation each row is scored by a model fitted to the others, so a chance likeness
# between two rows counts twice.
_OUT_OF_FOLD_INFLATION = 2.0


@dataclass(frozen=True)
class TradeOff:
    """Hold what one cutoff achieves.

    Attributes:
        cutoff: The lowest score that is flagged.
        point: Recall, precision and the other rates.
        cost: What the flags cost, if costs were given.

    Examples:
        >>> (line,) = Evaluation([1, 0, 1, 0], [4, 3, 2, 1]).trade_off([3])
        >>> line.cutoff, line.point.recall.value
        (3.0, 0.5)
    """

    cutoff: float
    point: OperatingPoint
    cost: CostSummary | None


@documented(GLOSSARY)
class Evaluation:
    """Evaluate any model's scores. Each figure is an `Estimate`, computed when first asked for.

    Parameters:
        sample_weight: How many cases each row stands for. It is still one piece of evidence.
        groups: Each row's entity. The intervals are then cluster-robust.
        amounts: The money at stake in each row, for the share of money caught.
        out_of_fold: Whether the scores come from cross-validation, whose luck the test of skill
            must allow for.

    Attributes:
        rows: The number of rows.
        counts: The `ScoreCounts` of the rows.
        ranking: The `Ranking` that gives the areas.
        average_precision: The mean precision at the scores of the positives.
        roc_auc: The area under the ROC curve.
        pr_integral: The area under the precision-recall curve, as an integral.
        pr_davis_goadrich: The same area by Davis and Goadrich's steps.
        roc_curve: The points of the ROC curve.
        pr_curve: The points of the precision-recall curve.
        brier: The Brier score, which is the mean squared error of the probabilities.
        log_loss: The mean of minus the log of the probability given to what happened.
        calibration_curve: The predicted and the observed rate, in bins of probability.

    Examples:
        >>> result = Evaluation([1, 0, 1, 0, 0, 0], [0.9, 0.8, 0.7, 0.3, 0.2, 0.1])
        >>> result.roc_auc.value, result.at_cutoff(0.7).recall.count, result.skill.shown
        (0.875, 2, False)
    """

    def __init__(
        self,
        y: ArrayLike,
        scores: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        amounts: ArrayLike | None = None,
        prevalence: float | None = None,
        positive: object = None,
        level: float = 0.95,
        out_of_fold: bool = False,
    ):
        given = ScoredRows.of(y, scores, sample_weight, groups, positive)
        money = None if amounts is None else as_numbers(amounts, "amounts", len(given), blanks=True)
        if money is not None:
            check_sizes(money, "An amount")
        self.level, self.out_of_fold = check_open_share(level, "level"), out_of_fold
        self._given, self.scored, self._amounts = given, given.restated(prevalence), money

    def _with(self, given: ScoredRows, scored: ScoredRows, amounts: Floats | None) -> Self:
        other = object.__new__(type(self))
        other.level, other.out_of_fold = self.level, self.out_of_fold
        other._given, other.scored, other._amounts = given, scored, amounts
        return other

    def subset(self, rows: Any) -> Self:
        """Evaluate some of the rows. Restated rows keep their weights.

        Parameters:
            rows: A mask, or positions.

        Returns:
            The evaluation of those rows.
        """
        try:
            picked = np.arange(len(self.scored))[as_column(rows, "The subset")]
        except IndexError as error:
            raise InputError(f"The subset must be a mask or positions of rows: {error}.") from None
        if not len(picked):
            raise InputError("The subset holds no rows.")
        amounts = None if self._amounts is None else self._amounts[picked]
        return self._with(self._given.take(picked), self.scored.take(picked), amounts)

    @documented(GLOSSARY)
    def rescored(self, scores: ArrayLike) -> Self:
        """Evaluate another model's scores for the same rows.

        Returns:
            An evaluation that `compare_evaluations` can pair with this one.
        """
        numbers = as_numbers(scores, "scores", len(self.scored))
        given, scored = (replace(rows, scores=numbers) for rows in (self._given, self.scored))
        return self._with(given, scored, self._amounts)

    def standing_for(self, copies: Floats, counts: ScoreCounts | None = None) -> Self:
        """Treat the rows as a sample of a larger table. The weights must allow for that already.

        Parameters:
            copies: How many of the table's rows each row stands for.
            counts: The whole table's `ScoreCounts`, which make the areas exact.

        Returns:
            An evaluation whose counts of rows are the table's.
        """
        given, scored = (replace(rows, copies=copies) for rows in (self._given, self.scored))
        other = self._with(given, scored, self._amounts)
        if counts is not None:
            other.counts = counts
        return other

    @property
    def amounts(self) -> Floats | None:
        """The money at stake in each row, if it was given."""
        return self._amounts

    @property
    def restated(self) -> bool:
        """Whether the figures are at a given prevalence, and not at that of the rows."""
        return self.scored.fixed_prevalence

    @property
    def rows(self) -> int:
        return self.scored.table_rows

    @property
    def positives(self) -> int:
        """The number of positive rows, whatever their weights."""
        return len(self.scored.events)

    @property
    def positive(self) -> Any:
        """The label that was taken as the event."""
        return self.scored.positive

    @cached_property
    def effective_positives(self) -> float:
        """How many independent positives of equal weight would hold as much evidence."""
        return self.scored.class_totals[0] / (self.scored.positive_sizes.usual or 1)

    @cached_property
    def observed_prevalence(self) -> Estimate:
        """The share of positives in the rows, before any restating."""
        return FlagCounts(self._given, self.level).event_rate()

    @cached_property
    def prevalence(self) -> Estimate:
        """The share of positives at which the figures hold."""
        if not self.restated:
            return self.observed_prevalence
        share = self.scored.class_totals[0] / sum(self.scored.class_totals)
        return Estimate(share, share, share, "given", self.level)

    @cached_property
    def counts(self) -> ScoreCounts:
        return ScoreCounts.of_rows(self.scored)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.counts, self.level, self.scored)

    @property
    def average_precision(self) -> Estimate:
        return self.ranking.average_precision

    @property
    def roc_auc(self) -> Estimate:
        return self.ranking.roc_auc

    @property
    def pr_integral(self) -> Estimate:
        return self.ranking.pr_integral

    @property
    def pr_davis_goadrich(self) -> Estimate:
        return self.ranking.pr_davis_goadrich

    @cached_property
    def skill(self) -> Skill:
        """Whether the ranking is shown to beat chance. On noise it is, at most 1 time in 20."""
        return self.ranking.skill(_OUT_OF_FOLD_INFLATION if self.out_of_fold else 1.0)

    @cached_property
    def roc_curve(self) -> RocCurve:
        return roc_points(self.counts)

    @cached_property
    def pr_curve(self) -> PrCurve:
        return pr_points(self.counts)

    @cached_property
    def is_probability(self) -> bool:
        """Whether the scores lie between 0 and 1. If not, calibration figures are undefined."""
        return bool(self.scored.scores.min() >= 0 and self.scored.scores.max() <= 1)

    def _as_probability(self, figure: Callable[[ScoredRows, float], Estimate]) -> Estimate:
        if not self.is_probability:
            return Estimate.undefined("the scores are not probabilities")
        return figure(self.scored, self.level)

    @cached_property
    def brier(self) -> Estimate:
        return self._as_probability(probabilities.brier_estimate)

    @cached_property
    def log_loss(self) -> Estimate:
        return self._as_probability(probabilities.log_loss_estimate)

    @cached_property
    def calibration_slope(self) -> Estimate:
        """1 is ideal; below 1, the probabilities are too extreme."""
        return self._as_probability(probabilities.slope_estimate)

    @cached_property
    def observed_over_expected(self) -> Estimate:
        """The positives seen for each one that the probabilities predict. 1 is ideal."""
        return self._as_probability(probabilities.observed_over_expected)

    @cached_property
    def calibration_curve(self) -> list[CalibrationBin]:
        return (
            probabilities.calibration_bins(self.scored, self.level) if self.is_probability else []
        )

    @cached_property
    def _tally(self) -> FlagCounts:
        return FlagCounts(self.scored, self.level, self._amounts)

    @documented(GLOSSARY)
    def operating_point(self, flags: Any) -> OperatingPoint:
        """Measure what a set of flags achieves.

        Returns:
            Recall, precision and the other rates.
        """
        return self._tally.point(as_shares(flags, len(self.scored)))

    def at_cutoff(self, cutoff: float) -> OperatingPoint:
        """Measure what flagging the scores from a cutoff up achieves.

        Parameters:
            cutoff: The lowest score that is flagged.

        Returns:
            Recall, precision and the other rates.
        """
        if not isinstance(cutoff, Real) or math.isnan(cutoff):
            raise InputError(f"cutoff must be a number, and got {cutoff!r}.")
        return self.operating_point(self.scored.scores >= cutoff)

    @documented(GLOSSARY)
    def at_top(self, k: float) -> OperatingPoint:
        """Measure what flagging the k cases of highest score achieves.

        Returns:
            Recall, precision and the other rates.
        """
        room = float(check_counts(k, "k"))
        return self._tally.point(fill(self.scored.scores, self.scored.weigh(1), room)[1])

    @documented(GLOSSARY)
    def cost(self, flags: Any, costs: Any) -> CostSummary:
        """Price a set of flags.

        Returns:
            Their cost, and the saving over flagging nothing or everything.
        """
        return Ledger(self.scored, RowCosts.of(costs), self.level).summary(
            as_shares(flags, len(self.scored))
        )

    @documented(GLOSSARY)
    def cost_curve(self, costs: Any, priority: ArrayLike | None = None) -> CostCurve:
        """Compute the total cost as more and more rows are flagged.

        Parameters:
            priority: The order in which rows are flagged, highest first. By default, the scores.

        Returns:
            The curve, which holds the exact minimum.
        """
        order = (
            self.scored.scores
            if priority is None
            else as_numbers(priority, "priority", len(self.scored))
        )
        return cost_points(self.scored, RowCosts.of(costs), order)

    @documented(GLOSSARY)
    def trade_off(self, cutoffs: ArrayLike | None = None, costs: Any = None) -> list[TradeOff]:
        """Measure several cutoffs side by side.

        Parameters:
            cutoffs: The cutoffs. By default, eight that catch from 10% to 95% of the events.

        Returns:
            One line for each cutoff, highest first.
        """
        chosen = self._spread_cutoffs() if cutoffs is None else as_numbers(cutoffs, "cutoffs")
        ledger = None if costs is None else Ledger(self.scored, RowCosts.of(costs), self.level)
        lines = []
        for cutoff in np.unique(chosen)[::-1].tolist():
            shares = as_shares(self.scored.scores >= cutoff, len(self.scored))
            cost = None if ledger is None else ledger.summary(shares)
            lines.append(TradeOff(cutoff, self._tally.point(shares), cost))
        return lines

    def _spread_cutoffs(self) -> Floats:
        if not len(self.counts.thresholds):
            return np.empty(0)
        recall = np.cumsum(self.counts.positives[1::2]) / self.counts.totals[0]
        return self.counts.thresholds[np.searchsorted(recall + 1e-12, _TRADE_OFF_RECALLS)]

    def __repr__(self) -> str:
        return (
            f"Evaluation of {self.rows:,} rows with {self.positives:,} positives: average "
            f"precision {self.average_precision}, ROC AUC {self.roc_auc}"
        )
