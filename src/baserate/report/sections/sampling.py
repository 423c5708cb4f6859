"""What was sampled from a large table."""

from dataclasses import dataclass

from baserate._utils.formatting import count, plural


@dataclass(frozen=True)
class Sampling:
    """`largest_weight` is the most rows of the table that a drawn row stands for."""

    positives: int
    negatives: int
    negatives_drawn: int
    negatives_certain: int
    largest_weight: float
    exact_areas: bool


def sampling_remark(sampling: Sampling) -> str:
    exact = "Counts of rows, states and slices" + ", and the areas," * sampling.exact_areas
    return (
        f"The table is large, so {count(sampling.negatives_drawn)} of its "
        f"{plural(sampling.negatives, 'negative')} were sampled, beside every positive. "
        f"{count(sampling.negatives_certain)} of them, mostly those that score highest, stand for "
        f"themselves, and the others for up to {count(sampling.largest_weight)} rows each. "
        f"{exact} are exact, and intervals allow for the sampling."
    )
