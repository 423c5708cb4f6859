"""Find out which rows are not independent of one another, from their values and labels."""

from baserate.features.dependence.result import (
    Areas,
    Category,
    Dependence,
    Finding,
    FoldContrast,
    SplitConstraints,
)
from baserate.features.dependence.search import find_dependence

__all__ = [
    "Areas",
    "Category",
    "Dependence",
    "Finding",
    "FoldContrast",
    "SplitConstraints",
    "find_dependence",
]
