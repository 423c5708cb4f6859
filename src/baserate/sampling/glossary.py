"""The descriptions of the parameters and attributes that samplers share."""

import re
from typing import Any, TypeVar

from baserate._utils.docstrings import documented

Described = TypeVar("Described", bound=type[Any])

GLOSSARY = {
    "random_state": """A seed. The same seed gives the same result, whatever `n_jobs`. It overrides
        the seed of an estimator that the sampler is given.""",
    "X": "The rows: an array, a list, a sparse matrix, or a pandas, Polars or Arrow frame.",
    "y": "The class of each row, as one column or one-hot.",
    "scale": """What each column is divided by for distances: its "standard" deviation, its
        "range" or its "robust" interquartile range. By default, nothing. The output keeps its
        units.""",
    "distance_columns": "The columns that count toward distance, by name, position or mask.",
    "k_neighbors": "How many of a seed's nearest rows in its own class can be its partner.",
    "m_neighbors": "How many of a row's nearest rows, of any class, judge whether it is in danger.",
    "n_neighbors": "How many nearest rows vote on a row.",
    "kind_sel": """With "all", one neighbour of another class removes a row. With "mode", another
        class must have more votes than its own.""",
    "n_seeds_S": """Random rows of each class to be reduced that are kept from the start. With 0,
        nothing is random.""",
    "categorical_encoder": "Unused: categories are compared as they are.",
    "smote": "The over-sampler. By default `SMOTE`. It takes the settings that it leaves open.",
}
_NAMES = """a list of classes, "minority", "majority", "not minority", "not majority", "all",
    or a function of the labels that returns one of these."""
_STRATEGIES = {
    "over-sampling": f"""The classes to raise, and how far. "auto" raises each to the largest, and
        a ratio to that share of the largest. Also a dict of class: rows, {_NAMES}""",
    "under-sampling": f"""The classes to cut, and how far. "auto" cuts each to the smallest, and a
        ratio until the smallest is that share of it. Also a dict of class: rows, {_NAMES}""",
    "clean-sampling": f"""The classes that can lose rows. "auto" is all but the smallest. Also
        {_NAMES}""",
}
_ATTRIBUTES = """\
    sampling_strategy_: For each class that is resampled, the rows to add or to keep.
    sample_indices_: The input row behind each output row. A synthetic row gives its seed.
    origin_: The full account of the output rows, as an `Origin`.
    n_features_in_: The number of columns.
    feature_names_in_: Their names, if `X` has text names.
"""
_OWN_ATTRIBUTES = re.compile(r"^(?:Attributes:\n((?: {4}.*\n)+)\n)?(?=Examples:$)", re.MULTILINE)


def described(sampler: Described) -> Described:
    """Add the shared parameters and fitted attributes to a sampler's docstring."""
    strategy = {"sampling_strategy": _STRATEGIES.get(sampler._sampling_type, "")}
    documented(GLOSSARY, strategy)(sampler)
    if sampler.__doc__ is not None:
        sampler.__doc__ = _OWN_ATTRIBUTES.sub(
            lambda own: f"Attributes:\n{own[1] or ''}{_ATTRIBUTES}\n", sampler.__doc__, count=1
        )
    return sampler
