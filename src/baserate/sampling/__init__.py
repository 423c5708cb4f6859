"""Samplers, under the class and parameter names of imbalanced-learn."""

from typing import TYPE_CHECKING

from baserate.lazy import lazy_exports

if TYPE_CHECKING:
    from baserate.sampling.augmentation import Augmenter as Augmenter
    from baserate.sampling.base import Resampled as Resampled
    from baserate.sampling.base import Sampler as Sampler
    from baserate.sampling.batches import BalancedBatches as BalancedBatches
    from baserate.sampling.centroids import ClusterCentroids as ClusterCentroids
    from baserate.sampling.chains import SMOTEENN as SMOTEENN
    from baserate.sampling.chains import Chain as Chain
    from baserate.sampling.chains import CNNTomek as CNNTomek
    from baserate.sampling.chains import ENNTomek as ENNTomek
    from baserate.sampling.chains import SMOTETomek as SMOTETomek
    from baserate.sampling.condensed import CondensedNearestNeighbour as CondensedNearestNeighbour
    from baserate.sampling.condensed import OneSidedSelection as OneSidedSelection
    from baserate.sampling.edited import AllKNN as AllKNN
    from baserate.sampling.edited import EditedNearestNeighbours as EditedNearestNeighbours
    from baserate.sampling.edited import NeighbourhoodCleaningRule as NeighbourhoodCleaningRule
    from baserate.sampling.edited import (
        RepeatedEditedNearestNeighbours as RepeatedEditedNearestNeighbours,
    )
    from baserate.sampling.function import FunctionSampler as FunctionSampler
    from baserate.sampling.hardness import InstanceHardnessThreshold as InstanceHardnessThreshold
    from baserate.sampling.images import Flip as Flip
    from baserate.sampling.images import Recolour as Recolour
    from baserate.sampling.images import Rotate as Rotate
    from baserate.sampling.images import Shift as Shift
    from baserate.sampling.names import SAMPLERS as SAMPLERS
    from baserate.sampling.names import make_sampler as make_sampler
    from baserate.sampling.names import sampler_name as sampler_name
    from baserate.sampling.near_miss import NearMiss as NearMiss
    from baserate.sampling.origin import Origin as Origin
    from baserate.sampling.pictures import changes as changes
    from baserate.sampling.plan import RowPlan as RowPlan
    from baserate.sampling.random_rows import RandomOverSampler as RandomOverSampler
    from baserate.sampling.random_rows import RandomUnderSampler as RandomUnderSampler
    from baserate.sampling.smote import SMOTE as SMOTE
    from baserate.sampling.smote import ChawlaSMOTE as ChawlaSMOTE
    from baserate.sampling.smote_border import ADASYN as ADASYN
    from baserate.sampling.smote_border import SVMSMOTE as SVMSMOTE
    from baserate.sampling.smote_border import BorderlineSMOTE as BorderlineSMOTE
    from baserate.sampling.smote_clusters import KMeansSMOTE as KMeansSMOTE
    from baserate.sampling.smote_nominal import SMOTEN as SMOTEN
    from baserate.sampling.smote_nominal import SMOTENC as SMOTENC
    from baserate.sampling.tomek import TomekLinks as TomekLinks

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "augmentation": ["Augmenter"],
        "base": ["Resampled", "Sampler"],
        "batches": ["BalancedBatches"],
        "centroids": ["ClusterCentroids"],
        "pictures": ["changes"],
        "chains": ["CNNTomek", "Chain", "ENNTomek", "SMOTEENN", "SMOTETomek"],
        "condensed": ["CondensedNearestNeighbour", "OneSidedSelection"],
        "edited": [
            "AllKNN",
            "EditedNearestNeighbours",
            "NeighbourhoodCleaningRule",
            "RepeatedEditedNearestNeighbours",
        ],
        "function": ["FunctionSampler"],
        "hardness": ["InstanceHardnessThreshold"],
        "images": ["Flip", "Recolour", "Rotate", "Shift"],
        "names": ["SAMPLERS", "make_sampler", "sampler_name"],
        "near_miss": ["NearMiss"],
        "origin": ["Origin"],
        "plan": ["RowPlan"],
        "random_rows": ["RandomOverSampler", "RandomUnderSampler"],
        "smote": ["SMOTE", "ChawlaSMOTE"],
        "smote_border": ["ADASYN", "SVMSMOTE", "BorderlineSMOTE"],
        "smote_clusters": ["KMeansSMOTE"],
        "smote_nominal": ["SMOTEN", "SMOTENC"],
        "tomek": ["TomekLinks"],
    },
)
