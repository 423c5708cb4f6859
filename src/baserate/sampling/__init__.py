"""Samplers, under the class and parameter names of imbalanced-learn."""

from typing import TYPE_CHECKING

from baserate.lazy import lazy_exports

if TYPE_CHECKING:
    from baserate.sampling.base import Resampled as Resampled
    from baserate.sampling.base import Sampler as Sampler
    from baserate.sampling.names import SAMPLERS as SAMPLERS
    from baserate.sampling.names import make_sampler as make_sampler
    from baserate.sampling.names import sampler_name as sampler_name
    from baserate.sampling.origin import Origin as Origin
    from baserate.sampling.plan import RowPlan as RowPlan
    from baserate.sampling.random_rows import RandomOverSampler as RandomOverSampler
    from baserate.sampling.random_rows import RandomUnderSampler as RandomUnderSampler
    from baserate.sampling.smote import SMOTE as SMOTE
    from baserate.sampling.smote import ChawlaSMOTE as ChawlaSMOTE

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "base": ["Resampled", "Sampler"],
        "names": ["SAMPLERS", "make_sampler", "sampler_name"],
        "origin": ["Origin"],
        "plan": ["RowPlan"],
        "random_rows": ["RandomOverSampler", "RandomUnderSampler"],
        "smote": ["SMOTE", "ChawlaSMOTE"],
    },
)
