"""A learner with remedies, by name: what `compare` tries and `fit --remedy` ships."""

from typing import TYPE_CHECKING

from baserate.lazy import lazy_exports

if TYPE_CHECKING:
    from baserate.models.candidates.catalogue import LEARNERS as LEARNERS
    from baserate.models.candidates.catalogue import REMEDIES as REMEDIES
    from baserate.models.candidates.catalogue import Recipe as Recipe
    from baserate.models.candidates.classifier import CandidateClassifier as CandidateClassifier
    from baserate.models.candidates.classifier import build_candidate as build_candidate

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "catalogue": ["LEARNERS", "REMEDIES", "Recipe"],
        "classifier": ["CandidateClassifier", "build_candidate"],
    },
)
