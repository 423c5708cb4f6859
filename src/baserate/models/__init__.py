"""Splitters and estimators: the default learner and every training remedy."""

from typing import TYPE_CHECKING

from baserate.lazy import lazy_exports

if TYPE_CHECKING:
    from baserate.models.default import RareEventClassifier as RareEventClassifier
    from baserate.models.features import Features as Features
    from baserate.models.screening import screen_columns as screen_columns
    from baserate.models.splitters import EntitySplit as EntitySplit
    from baserate.models.splitters import Fold as Fold
    from baserate.models.splitters import ForwardSplit as ForwardSplit
    from baserate.models.splitters import PositiveSplit as PositiveSplit
    from baserate.models.splitters import choose_splitter as choose_splitter
    from baserate.models.stored import PlainPredictor as PlainPredictor
    from baserate.models.stored import Predictor as Predictor
    from baserate.models.stored import restore as restore

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "default": ["RareEventClassifier"],
        "features": ["Features"],
        "screening": ["screen_columns"],
        "splitters": ["EntitySplit", "Fold", "ForwardSplit", "PositiveSplit", "choose_splitter"],
        "stored": ["PlainPredictor", "Predictor", "restore"],
    },
)
