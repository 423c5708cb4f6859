"""Score counts, and every figure that is read from them."""

from typing import TYPE_CHECKING

from baserate.lazy import lazy_exports

if TYPE_CHECKING:
    from baserate.metrics.areas import average_precision as average_precision
    from baserate.metrics.areas import pr_auc as pr_auc
    from baserate.metrics.areas import roc_auc as roc_auc
    from baserate.metrics.class_report import (
        classification_report_imbalanced as classification_report_imbalanced,
    )
    from baserate.metrics.classes import ClassCounts as ClassCounts
    from baserate.metrics.comparison import DeLong as DeLong
    from baserate.metrics.comparison import ScoreComparison as ScoreComparison
    from baserate.metrics.comparison import compare_evaluations as compare_evaluations
    from baserate.metrics.comparison import compare_scores as compare_scores
    from baserate.metrics.confusion import Confusion as Confusion
    from baserate.metrics.confusion import precision_at_prevalence as precision_at_prevalence
    from baserate.metrics.costing import CostCurve as CostCurve
    from baserate.metrics.costing import CostSummary as CostSummary
    from baserate.metrics.counts import ScoreCounts as ScoreCounts
    from baserate.metrics.curves import PrCurve as PrCurve
    from baserate.metrics.curves import RocCurve as RocCurve
    from baserate.metrics.curves import pr_points as pr_points
    from baserate.metrics.curves import roc_points as roc_points
    from baserate.metrics.evaluation import Evaluation as Evaluation
    from baserate.metrics.evaluation import TradeOff as TradeOff
    from baserate.metrics.operating import OperatingPoint as OperatingPoint
    from baserate.metrics.per_class import evaluate_classes as evaluate_classes
    from baserate.metrics.per_class import one_vs_rest as one_vs_rest
    from baserate.metrics.predictions import f1_score as f1_score
    from baserate.metrics.predictions import fbeta_score as fbeta_score
    from baserate.metrics.predictions import geometric_mean_score as geometric_mean_score
    from baserate.metrics.predictions import index_balanced_accuracy as index_balanced_accuracy
    from baserate.metrics.predictions import lift_score as lift_score
    from baserate.metrics.predictions import (
        macro_averaged_mean_absolute_error as macro_averaged_mean_absolute_error,
    )
    from baserate.metrics.predictions import (
        make_index_balanced_accuracy as make_index_balanced_accuracy,
    )
    from baserate.metrics.predictions import matthews_corrcoef as matthews_corrcoef
    from baserate.metrics.predictions import precision_score as precision_score
    from baserate.metrics.predictions import sensitivity_score as sensitivity_score
    from baserate.metrics.predictions import (
        sensitivity_specificity_support as sensitivity_specificity_support,
    )
    from baserate.metrics.predictions import specificity_score as specificity_score
    from baserate.metrics.probabilities import CalibrationBin as CalibrationBin
    from baserate.metrics.ranking import Ranking as Ranking
    from baserate.metrics.ranking import Skill as Skill
    from baserate.metrics.row_costs import RowCosts as RowCosts
    from baserate.metrics.score_functions import brier_score as brier_score
    from baserate.metrics.score_functions import expected_cost as expected_cost
    from baserate.metrics.score_functions import log_loss as log_loss
    from baserate.metrics.score_functions import precision_at_k as precision_at_k
    from baserate.metrics.score_functions import recall_at_k as recall_at_k
    from baserate.metrics.score_functions import recall_at_precision as recall_at_precision
    from baserate.metrics.score_functions import (
        sensitivity_at_specificity as sensitivity_at_specificity,
    )
    from baserate.metrics.scored import restated_weights as restated_weights
    from baserate.metrics.scorers import scorer as scorer

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "areas": ["average_precision", "pr_auc", "roc_auc"],
        "class_report": ["classification_report_imbalanced"],
        "classes": ["ClassCounts"],
        "comparison": ["DeLong", "ScoreComparison", "compare_evaluations", "compare_scores"],
        "confusion": ["Confusion", "precision_at_prevalence"],
        "costing": ["CostCurve", "CostSummary"],
        "counts": ["ScoreCounts"],
        "curves": ["PrCurve", "RocCurve", "pr_points", "roc_points"],
        "evaluation": ["Evaluation", "TradeOff"],
        "per_class": ["evaluate_classes", "one_vs_rest"],
        "operating": ["OperatingPoint"],
        "predictions": [
            "f1_score",
            "fbeta_score",
            "geometric_mean_score",
            "index_balanced_accuracy",
            "lift_score",
            "macro_averaged_mean_absolute_error",
            "make_index_balanced_accuracy",
            "matthews_corrcoef",
            "precision_score",
            "sensitivity_score",
            "sensitivity_specificity_support",
            "specificity_score",
        ],
        "probabilities": ["CalibrationBin"],
        "ranking": ["Ranking", "Skill"],
        "row_costs": ["RowCosts"],
        "score_functions": [
            "brier_score",
            "expected_cost",
            "log_loss",
            "precision_at_k",
            "recall_at_k",
            "recall_at_precision",
            "sensitivity_at_specificity",
        ],
        "scored": ["restated_weights"],
        "scorers": ["scorer"],
    },
)
