"""Splitters and estimators: the default learner and every training remedy."""

from typing import TYPE_CHECKING

from baserate.lazy import lazy_exports

if TYPE_CHECKING:
    from baserate.models.cost_sensitive import CostWeightedClassifier as CostWeightedClassifier
    from baserate.models.cost_sensitive import ExpectedCostClassifier as ExpectedCostClassifier
    from baserate.models.cost_sensitive import FocalLossClassifier as FocalLossClassifier
    from baserate.models.cutoffs import CutoffClassifier as CutoffClassifier
    from baserate.models.cutoffs import LeastRiskClassifier as LeastRiskClassifier
    from baserate.models.default import RareEventClassifier as RareEventClassifier
    from baserate.models.draw_spread import DrawSpread as DrawSpread
    from baserate.models.draw_spread import downsampling_spread as downsampling_spread
    from baserate.models.ensembles.bagging import (
        BalancedBaggingClassifier as BalancedBaggingClassifier,
    )
    from baserate.models.ensembles.bagging import (
        BalancedRandomForestClassifier as BalancedRandomForestClassifier,
    )
    from baserate.models.ensembles.boosting import EasyEnsembleClassifier as EasyEnsembleClassifier
    from baserate.models.ensembles.boosting import RUSBoostClassifier as RUSBoostClassifier
    from baserate.models.ensembles.boosting import (
        SelfPacedEnsembleClassifier as SelfPacedEnsembleClassifier,
    )
    from baserate.models.features import Features as Features
    from baserate.models.firth import FirthLogisticRegression as FirthLogisticRegression
    from baserate.models.prevalence import PrevalenceClassifier as PrevalenceClassifier
    from baserate.models.prevalence import estimate_prevalence as estimate_prevalence
    from baserate.models.priors import PriorClassifier as PriorClassifier
    from baserate.models.resampled import ResampledClassifier as ResampledClassifier
    from baserate.models.screening import screen_columns as screen_columns
    from baserate.models.splitters import EntitySplit as EntitySplit
    from baserate.models.splitters import Fold as Fold
    from baserate.models.splitters import ForwardSplit as ForwardSplit
    from baserate.models.splitters import PositiveSplit as PositiveSplit
    from baserate.models.splitters import choose_splitter as choose_splitter
    from baserate.models.stored import PlainPredictor as PlainPredictor
    from baserate.models.stored import Predictor as Predictor
    from baserate.models.stored import restore as restore
    from baserate.models.tuning import TunedClassifier as TunedClassifier
    from baserate.models.unlabelled.bagging import PUBaggingClassifier as PUBaggingClassifier
    from baserate.models.unlabelled.correction import correct_figures as correct_figures
    from baserate.models.unlabelled.elkan_noto import ElkanNotoClassifier as ElkanNotoClassifier
    from baserate.models.unlabelled.elkan_noto import (
        WeightedElkanNotoClassifier as WeightedElkanNotoClassifier,
    )
    from baserate.models.unlabelled.frequency import audited_frequency as audited_frequency
    from baserate.models.unlabelled.frequency import estimate_frequency as estimate_frequency
    from baserate.models.weighting import WeightedClassifier as WeightedClassifier

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "cost_sensitive": [
            "CostWeightedClassifier",
            "ExpectedCostClassifier",
            "FocalLossClassifier",
        ],
        "cutoffs": ["CutoffClassifier", "LeastRiskClassifier"],
        "default": ["RareEventClassifier"],
        "draw_spread": ["DrawSpread", "downsampling_spread"],
        "ensembles.bagging": ["BalancedBaggingClassifier", "BalancedRandomForestClassifier"],
        "ensembles.boosting": [
            "EasyEnsembleClassifier",
            "RUSBoostClassifier",
            "SelfPacedEnsembleClassifier",
        ],
        "features": ["Features"],
        "firth": ["FirthLogisticRegression"],
        "prevalence": ["PrevalenceClassifier", "estimate_prevalence"],
        "priors": ["PriorClassifier"],
        "resampled": ["ResampledClassifier"],
        "screening": ["screen_columns"],
        "splitters": ["EntitySplit", "Fold", "ForwardSplit", "PositiveSplit", "choose_splitter"],
        "stored": ["PlainPredictor", "Predictor", "restore"],
        "tuning": ["TunedClassifier"],
        "unlabelled.bagging": ["PUBaggingClassifier"],
        "unlabelled.correction": ["correct_figures"],
        "unlabelled.elkan_noto": ["ElkanNotoClassifier", "WeightedElkanNotoClassifier"],
        "unlabelled.frequency": ["audited_frequency", "estimate_frequency"],
        "weighting": ["WeightedClassifier"],
    },
)
