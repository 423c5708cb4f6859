"""`--label-frequency`, for the commands that take it."""

from typing import Any

from baserate.errors import InputError
from baserate.evidence import ReviewWeighted
from baserate.models.unlabelled.frequency import estimate_frequency, given_frequency
from baserate.stats import Estimate


def label_frequency(
    chosen: float | str,
    labelled: Any,
    scores: Any,
    *,
    groups: Any = None,
    review: ReviewWeighted | None = None,
    seed: int = 0,
) -> Estimate:
    """The share of events that have a label, from where the option says. `scores` are held out."""
    if not isinstance(chosen, str):
        return given_frequency(chosen)
    if chosen == "estimate":
        bound = estimate_frequency(labelled, scores, groups, seed)
        if bound.reason:
            raise InputError(
                f"--label-frequency cannot be estimated here: {bound.reason}. Pass a share, or "
                "use reviews with --label-frequency audit."
            )
        return bound
    if review is None or not review.weighted:
        raise InputError("--label-frequency audit needs --reviewed and --review-probability.")
    if review.unreachable or not review.label_frequency.defined:
        found = f"{review.unreachable:,.0f} rows could never be reviewed"
        raise InputError(
            "--label-frequency audit needs reviews that could reach every row and that found a "
            f"positive, and {found if review.unreachable else 'they found none'}. "
            "Pass a share, or estimate."
        )
    return review.label_frequency
