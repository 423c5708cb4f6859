"""Samplers by the short names that the command line uses."""

from typing import TYPE_CHECKING, Any

import baserate.sampling
from baserate.errors import InputError
from baserate.options.base import suggestion

if TYPE_CHECKING:
    from baserate.sampling.base import Sampler

SAMPLERS: dict[str, tuple[str, dict[str, Any]]] = {
    "random-under": ("RandomUnderSampler", {}),
    "bootstrap-under": ("RandomUnderSampler", {"replacement": True}),
    "near-miss": ("NearMiss", {}),
    "near-miss-2": ("NearMiss", {"version": 2}),
    "near-miss-3": ("NearMiss", {"version": 3}),
    "instance-hardness": ("InstanceHardnessThreshold", {}),
    "cluster-centroids": ("ClusterCentroids", {}),
    "tomek": ("TomekLinks", {}),
    "enn": ("EditedNearestNeighbours", {}),
    "enn-vote": ("EditedNearestNeighbours", {"kind_sel": "mode"}),
    "repeated-enn": ("RepeatedEditedNearestNeighbours", {}),
    "all-knn": ("AllKNN", {}),
    "cnn": ("CondensedNearestNeighbour", {}),
    "oss": ("OneSidedSelection", {}),
    "ncl": ("NeighbourhoodCleaningRule", {}),
    "cnn-tomek": ("CNNTomek", {}),
    "enn-tomek": ("ENNTomek", {}),
    "random-over": ("RandomOverSampler", {}),
    "smoothed-over": ("RandomOverSampler", {"shrinkage": 1.0}),
    "smote": ("SMOTE", {}),
    "smote-nc": ("SMOTENC", {"categorical_features": "auto"}),
    "smote-n": ("SMOTEN", {}),
    "borderline-smote": ("BorderlineSMOTE", {}),
    "borderline-smote-2": ("BorderlineSMOTE", {"kind": "borderline-2"}),
    "svm-smote": ("SVMSMOTE", {}),
    "kmeans-smote": ("KMeansSMOTE", {}),
    "adasyn": ("ADASYN", {}),
    "chawla": ("ChawlaSMOTE", {}),
    "smote-enn": ("SMOTEENN", {}),
    "smote-tomek": ("SMOTETomek", {}),
}
"""For each short name, the class and the settings that it stands for."""
_ALIASES = {"under": "random-under", "over": "random-over", "nearmiss1": "near-miss"}


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def sampler_name(name: str) -> str:
    """Find the short name of a sampler, as `--method` takes it.

    Parameters:
        name: A short name or a class name, in any case and with any punctuation.

    Returns:
        A key of `SAMPLERS`.

    Examples:
        >>> sampler_name("TomekLinks")
        'tomek'
    """
    known = {_letters(kind): short for short, (kind, _) in reversed(SAMPLERS.items())}
    known |= {_letters(short): short for short in SAMPLERS} | _ALIASES
    if _letters(name) not in known:
        raise InputError(
            f"There is no sampler {name!r}.{suggestion(name.casefold(), list(SAMPLERS))} "
            f"The samplers are {', '.join(SAMPLERS)}."
        )
    return known[_letters(name)]


def make_sampler(name: str, **shared: Any) -> "Sampler":
    """Build a sampler by name.

    Parameters:
        name: A key of `SAMPLERS`, or a class name.
        **shared: Parameters, of which the sampler takes those that it has.

    Returns:
        The sampler.

    Examples:
        >>> make_sampler("smote", random_state=0, replacement=True)
        SMOTE(random_state=0)
    """
    kind, preset = SAMPLERS[sampler_name(name)]
    sampler = getattr(baserate.sampling, kind)(**preset)
    taken = sampler.get_params(deep=False).keys() & shared.keys()
    return sampler.set_params(**{parameter: shared[parameter] for parameter in taken})
