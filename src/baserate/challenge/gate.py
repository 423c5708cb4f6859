"""A model's recall and false alarms on the cases, overall and by slice, against a gate."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from baserate._utils.formatting import plural
from baserate.challenge.comparison import (
    ALPHA,
    CANNOT_TELL,
    FEWEST_CASES,
    FEWEST_ENTITIES,
    TRADE_OFF,
    FlagRateChange,
    PairedComparison,
    change,
    compare,
    enough_cases,
)
from baserate.challenge.contents import ACTIVE, Contents
from baserate.challenge.store import ANSWER_TYPES
from baserate.evidence.slicing import verdicts
from baserate.options.monitoring import ChallengeRunOptions
from baserate.stats import Estimate, clustered_share


@dataclass(frozen=True, eq=False)
class Answers:
    """For each case `number`: whether the model `flagged` it, and whether its score `picked` it."""

    model: str
    table: pl.DataFrame

    @classmethod
    def none(cls, model: str) -> "Answers":
        return cls(model, pl.DataFrame(schema=ANSWER_TYPES))


@dataclass(frozen=True)
class SliceResult:
    """The verdict is on recall and false alarms against the gate, and None without a gate."""

    slice: str
    critical: bool
    recall: Estimate
    false_alarm_rate: Estimate
    recall_change: FlagRateChange | None
    verdict: str | None


@dataclass(frozen=True)
class GateResult:
    """`failures` names each part of the gate that was missed, and `doubts` each left untested."""

    recall: Estimate
    false_alarm_rate: Estimate
    slices: list[SliceResult]
    comparison: PairedComparison | None
    failures: list[str]
    doubts: list[str]


def check_gate(
    in_use: Contents,
    contents: Contents,
    answers: Answers,
    previous: Answers | None,
    options: ChallengeRunOptions,
) -> GateResult:
    """Judge `answers`, which cover `contents`: those of the cases `in_use` that are a fair test."""
    paired = _PairedAnswers.of(contents, answers, previous)
    recall, alarms = paired.rates(np.ones_like(paired.positive))
    comparison = None
    if previous is not None:
        shown = (paired.flagged, paired.earlier, paired.positive, paired.units)
        new, old, positive, units = (one[paired.fair] for one in shown)
        comparison = compare(previous.model, new, old, positive, units, contents.settings.budget)
        comparison = replace(comparison, picked=paired.picked)
    slices = _slices(contents, paired, options, compared=previous is not None)
    failures = _floors_missed(recall, alarms, options) + _harms(comparison, slices, options)
    doubts = _too_few(in_use, paired, options)
    if comparison and comparison.verdict == CANNOT_TELL and not doubts:
        doubts.append(f"Too few cases can be fairly compared with {comparison.model}.")
    return GateResult(recall, alarms, slices, comparison, failures, doubts)


def _too_few(in_use: Contents, paired: "_PairedAnswers", options: ChallengeRunOptions) -> list[str]:
    """Check the classes that a limit is set on. With no limit, check the positives."""
    on_negatives = options.max_false_alarm_rate is not None
    classes = {"positive": True} if options.min_recall is not None or not on_negatives else {}
    doubts = []
    for noun, side in (classes | ({"hard negative": False} if on_negatives else {})).items():
        units, held = paired.units[paired.positive == side], in_use.cases.filter(positive=side)
        if 2 * len(units) < held.height:
            doubts.append(
                f"Only {len(units):,} of the {plural(held.height, noun)} could be used, and those "
                "may not be typical. Fit with --time, --entity and --challenge, or add newer cases."
            )
        elif not enough_cases(units):
            doubts.append(
                f"The gate needs {FEWEST_CASES} {noun}s on {FEWEST_ENTITIES} entities, and has "
                f"{len(units):,} on {len(np.unique(units)):,}. Add more cases."
            )
    return doubts


@dataclass(frozen=True, eq=False)
class _PairedAnswers:
    """One entry per case. `fair` marks those on which the two models can be compared."""

    positive: np.ndarray
    units: np.ndarray
    flagged: np.ndarray
    earlier: np.ndarray
    fair: np.ndarray
    picked: int

    @classmethod
    def of(cls, contents: Contents, answers: Answers, previous: Answers | None) -> "_PairedAnswers":
        rows = contents.cases
        for one in (answers.table, (previous or Answers.none("")).table):
            rows = rows.join(one, on="number", how="left", suffix="_old", maintain_order="left")
        shared = pl.col("flagged_old").is_not_null() & (pl.col("state") == ACTIVE)
        # A case chosen because a model got it wrong flatters any rival of that model.
        picked = (pl.col("picked") | pl.col("picked_old")).fill_null(False)
        columns = rows.select(
            "positive",
            pl.col("entity").rank("dense").cast(pl.Int64).fill_null(-pl.col("number")),
            "flagged",
            pl.col("flagged_old").fill_null(False),
            fair=shared & ~picked,
        )
        positive, units, flagged, earlier, fair = (column.to_numpy() for column in columns)
        return cls(positive, units, flagged, earlier, fair, rows.filter(shared & picked).height)

    def rates(self, where: np.ndarray, level: float = 0.95) -> tuple[Estimate, Estimate]:
        """Recall and the false-alarm rate."""

        def flagged_share(rows: np.ndarray) -> Estimate:
            members = np.unique(self.units[rows], return_inverse=True)[1]
            return clustered_share(
                np.bincount(members, self.flagged[rows]), np.bincount(members), level
            )

        return flagged_share(where & self.positive), flagged_share(where & ~self.positive)

    def recall_change(self, where: np.ndarray) -> FlagRateChange:
        rows = where & self.positive & self.fair
        return change(self.flagged[rows], self.earlier[rows], self.units[rows], flag_is_right=True)


def _slices(
    contents: Contents, paired: _PairedAnswers, options: ChallengeRunOptions, compared: bool
) -> list[SliceResult]:
    slices, results = contents.slices(options.by), []
    for one in slices:
        corrected = paired.rates(one.mask, level=1 - ALPHA / len(slices))
        verdict = _slice_verdict(*corrected, options, contents.settings.min_evidence)
        moved = paired.recall_change(one.mask) if compared else None
        results.append(SliceResult(one.name, one.critical, *paired.rates(one.mask), moved, verdict))
    return results


def _slice_verdict(
    recall: Estimate, alarms: Estimate, options: ChallengeRunOptions, min_evidence: int
) -> str | None:
    margins = []  # How far the worst and the best end of each interval clear the gate.
    if (floor := options.min_recall) is not None:
        margins.append((recall.low - floor, recall.high - floor, recall.total))
    if (ceiling := options.max_false_alarm_rate) is not None:
        margins.append((ceiling - alarms.high, ceiling - alarms.low, alarms.total))
    judged = [(worst, best) for worst, best, cases in margins if (cases or 0) >= min_evidence]
    if not margins:
        return None
    if any(best < 0 for _, best in judged):
        return verdicts.WORSE
    cleared = sum(worst >= 0 for worst, _ in judged) == len(margins)
    return verdicts.ACCEPTABLE if cleared else verdicts.INSUFFICIENT


def _floors_missed(recall: Estimate, alarms: Estimate, options: ChallengeRunOptions) -> list[str]:
    lowest, highest = (recall.low, alarms.high) if options.confident else (recall, alarms)
    unsure, missed = options.confident, []
    if (floor := options.min_recall) is not None and float(lowest) < floor:
        missed.append(f"Recall is {'not shown to reach' if unsure else 'under'} {100 * floor:g}%.")
    if (ceiling := options.max_false_alarm_rate) is not None and float(highest) > ceiling:
        side = "not shown to be within" if unsure else "over"
        missed.append(f"The false-alarm rate is {side} {100 * ceiling:g}%.")
    return missed


def _harms(
    comparison: PairedComparison | None, slices: list[SliceResult], options: ChallengeRunOptions
) -> list[str]:
    harms = [f"{one.slice} misses the gate." for one in slices if one.verdict == verdicts.WORSE]
    if comparison is None:
        return harms
    gates = {"recall": options.min_recall, "false_alarm_rate": options.max_false_alarm_rate}
    words = {"recall": "Recall is lower", "false_alarm_rate": "The false-alarm rate is higher"}
    for measure in comparison.worse_in:
        # Whoever set a gate on the measure that pays for a trade has said how much it may pay.
        if comparison.verdict != TRADE_OFF or gates[measure] is None:
            harms.append(f"{words[measure]} than that of {comparison.model}.")
    for one in slices:
        if one.recall_change and one.recall_change.p_worse <= ALPHA / (2 * len(slices)):
            harms.append(f"Recall in {one.slice} is lower than that of {comparison.model}.")
    return harms
