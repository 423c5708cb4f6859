"""The label frequency: the share of all positives that carry a label."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats
from baserate.errors import InputError
from baserate.models.glossary import GLOSSARY
from baserate.stats import Estimate, clustered_share, proportion, proportion_limits
from baserate.tables import binary_labels

GIVEN, AUDIT, TOP_BIN = "given", "audit", "top-bin"
CLASSIC = ("e1", "e2", "e3")
_CUTOFFS, _SPLITS = 50, 5


def given_frequency(share: float) -> Estimate:
    if not 0 < share <= 1:
        raise InputError(f"label_frequency must be above 0 and up to 1, and got {share!r}.")
    return Estimate(share, share, share, GIVEN)


def audited_frequency(labelled: Any, positive: Any) -> Estimate:
    """Measure the share of positives that carry a label, from a random audit.

    Parameters:
        labelled: Whether each audited row had a label.
        positive: Whether the audit found it positive.

    Returns:
        The label frequency, with its interval.

    Examples:
        >>> print(audited_frequency([1, 0, 0, 1, 0], [1, 1, 0, 1, 1]))
        0.5 (0.06759 to 0.9324)
    """
    had_label, found = binary_labels(labelled)[0], binary_labels(positive)[0]
    if len(had_label) != len(found):
        raise InputError(f"The audit has {len(had_label)} labels for {len(found)} outcomes.")
    if not (had_label & found).any():
        raise InputError("The audit holds no labelled positive. Audit more rows, chosen at random.")
    return replace(proportion(int((had_label & found).sum()), int(found.sum())), method=AUDIT)


def classic_frequency(labelled: NDArray[np.bool_], chances: Floats, method: str) -> Estimate:
    """Elkan and Noto's (2008) estimates, from each held-out row's chance of having a label.

    They hold only if the classes do not overlap, so they come with no interval.
    """
    value = {
        "e1": chances[labelled].mean(),
        "e2": chances[labelled].sum() / chances.sum(),
        "e3": chances.max(),
    }[method]
    return Estimate(float(value), np.nan, np.nan, method)


@documented(GLOSSARY)
def estimate_frequency(labelled: Any, scores: Any, groups: Any = None, seed: int = 0) -> Estimate:
    """Bound the label frequency from below, by the share of top-scoring rows with a label.

    Those rows cannot be more than all positive, so the frequency is at least that share, and
    equals it where they are. One half of the rows (or of the `groups`) chooses the cutoff, and the
    other measures.

    Parameters:
        labelled: Whether each row has a label.
        scores: Each row's score from a model that did not train on it.

    Returns:
        The bound, with an upper limit of 1. If the top rows cannot be shown to have more labels
        than the rest, its `reason` says so.

    Examples:
        >>> scores = np.arange(2_000)
        >>> round(estimate_frequency((scores >= 1_600) & (scores % 2 == 0), scores).value, 1)
        0.5
    """
    marked, score = binary_labels(labelled)[0], np.asarray(scores, dtype=np.float64)
    if score.shape != marked.shape or not np.isfinite(score).all():
        raise InputError("The label frequency needs one finite score for each row.")
    if marked.sum() < 2:
        raise InputError(f"The label frequency needs 2 labelled rows, and found {marked.sum()}.")
    cutoffs = np.unique(np.quantile(score[marked], np.arange(_CUTOFFS) / _CUTOFFS, method="lower"))
    near = np.flatnonzero(score >= cutoffs[0])
    bins, marked = np.searchsorted(cutoffs, score[near], "right") - 1, marked[near]
    unit = np.arange(len(near))
    if groups is not None:
        unit = np.unique(np.asarray(groups)[near], return_inverse=True)[1]
    rng, found = np.random.default_rng(seed), []
    for _ in range(_SPLITS):
        half = (rng.permutation(unit.max() + 1) % 2 == 0)[unit]
        first, second = (_best_bin(bins[side], marked[side]) for side in (half, ~half))
        top = bins >= np.where(half, second, first)
        if top.any():
            share = clustered_share(np.bincount(unit[top], marked[top]), np.bincount(unit[top]))
            found.append((share.value, share.low))
    # The share of all rows that have a label is a bound too, and never 0.
    floor = proportion(int(marked.sum()), len(score))
    value, low = np.maximum(np.mean(found or [(0, 0)], axis=0), (floor.value, floor.low))
    reason = None if low > floor.value else "the scores do not single out the labelled rows"
    return Estimate(float(value), float(low), 1.0, TOP_BIN, reason=reason)


def _best_bin(bins: NDArray[np.intp], marked: NDArray[np.bool_]) -> int:
    """The lowest bin to keep: the one with the best lower limit, allowing for the search."""
    rows, labels = (np.bincount(bins, w, _CUTOFFS)[::-1].cumsum()[::-1] for w in (None, marked))
    return int(proportion_limits(labels, rows, level=1 - 0.1 / _CUTOFFS)[0].argmax())
