"""What held-out scores allow one to conclude. The gravest doubt leads."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

from baserate.decisions.rule_evaluation import RuleOutcome
from baserate.evidence.validation.backtest import Ageing, Periods
from baserate.metrics.evaluation import Evaluation

_REVERSED_AUC = 0.4
_HARMLESS_SLOPES = 0.9, 1.1


class Conclusion(Enum):
    SKILL_GONE = auto()
    NO_SKILL = auto()
    SUSPECT_COLUMNS = auto()
    DEARER_THAN_NO_FLAGS = auto()
    DEARER_THAN_ALL_FLAGS = auto()
    FLOOR_MISSED = auto()
    FLAGS_NOTHING = auto()
    FLAGS_EVERYTHING = auto()
    SKILL_DECAYS = auto()
    DELAY_UNTESTED = auto()
    SAVING_NOT_SHOWN = auto()
    SAVING = auto()
    SKILL = auto()


@dataclass(frozen=True)
class Findings:
    """All that the verdict rests on.

    `suspects` are columns that may give the answer away. With `hindsight`, the tested models had
    labels that would not yet have arrived.
    `pooled` says that `ranking` holds every period, even if they differ.
    """

    ranking: Evaluation
    outcome: RuleOutcome | None
    suspects: Collection[str] = ()
    periods: Periods | None = None
    ageing: Ageing | None = None
    hindsight: bool = False
    pooled: bool = False

    @property
    def conclusion(self) -> Conclusion:
        holds = {
            Conclusion.SKILL_GONE: self.periods is not None and self.periods.trend == "gone",
            Conclusion.NO_SKILL: not self.ranking.skill.shown,
            Conclusion.SUSPECT_COLUMNS: bool(self.suspects),
            Conclusion.SKILL_DECAYS: bool(self.ageing and self.ageing.retrain_within),
            Conclusion.DELAY_UNTESTED: self.hindsight,
            Conclusion.SKILL: True,
        }
        holds |= _of_rule(self.outcome) if self.outcome else {}
        return next(conclusion for conclusion in Conclusion if holds.get(conclusion))

    @property
    def looks_reversed(self) -> bool:
        return self.ranking.roc_auc.high < _REVERSED_AUC

    @property
    def above_chance(self) -> list[str]:
        """The figures whose own interval excludes chance."""
        ranking = self.ranking
        above = {
            "ROC AUC": ranking.roc_auc.low > 0.5,
            "average precision": ranking.average_precision.low > ranking.prevalence.value,
        }
        return [name for name, is_above in above.items() if is_above]


def level_is_off(ranking: Evaluation) -> bool:
    """Whether the probabilities are shown to run high or low."""
    return ranking.observed_over_expected.low > 1 or ranking.observed_over_expected.high < 1


def slope_is_off(ranking: Evaluation) -> bool:
    """Whether the probabilities are shown to be too timid or too extreme, by enough to matter."""
    slope, (least, most) = ranking.calibration_slope, _HARMLESS_SLOPES
    return ranking.skill.shown and (slope.low > most or slope.high < least)


def _of_rule(outcome: RuleOutcome) -> dict[Conclusion, bool]:
    holds = {
        Conclusion.FLOOR_MISSED: not outcome.rule.floors_met,
        Conclusion.FLAGS_NOTHING: outcome.point.flag_rate.value == 0,
        Conclusion.FLAGS_EVERYTHING: outcome.point.flag_rate.value == 1,
    }
    if (cost := outcome.cost) is None:
        return holds
    savings = {Conclusion.DEARER_THAN_NO_FLAGS: cost.saving_over_nothing}
    if outcome.rule.objective.capacity is None:  # A capacity rules out flagging everything.
        savings[Conclusion.DEARER_THAN_ALL_FLAGS] = cost.saving_over_everything
    saves = all(saving.low > 0 for saving in savings.values())
    holds |= {loss: saving.high < 0 for loss, saving in savings.items()}
    return holds | {Conclusion.SAVING: saves, Conclusion.SAVING_NOT_SHOWN: not saves}
