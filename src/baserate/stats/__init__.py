"""Estimates with their intervals, exact tests, multiplicity and sample sizes."""

from typing import TYPE_CHECKING

from baserate.lazy import lazy_exports

if TYPE_CHECKING:
    from baserate.stats.binomial import cases_needed as cases_needed
    from baserate.stats.binomial import proportion as proportion
    from baserate.stats.binomial import proportion_limits as proportion_limits
    from baserate.stats.binomial import rule_of_three as rule_of_three
    from baserate.stats.binomial import zero_event_bound as zero_event_bound
    from baserate.stats.estimate import Estimate as Estimate
    from baserate.stats.multiplicity import adjust_p_values as adjust_p_values
    from baserate.stats.poisson import rate as rate
    from baserate.stats.poisson import rate_limits as rate_limits
    from baserate.stats.poisson import rate_ratio as rate_ratio
    from baserate.stats.shares import ShareSums as ShareSums
    from baserate.stats.shares import clustered_share as clustered_share
    from baserate.stats.totals import clustered_total as clustered_total

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "binomial": [
            "cases_needed",
            "proportion",
            "proportion_limits",
            "rule_of_three",
            "zero_event_bound",
        ],
        "estimate": ["Estimate"],
        "multiplicity": ["adjust_p_values"],
        "poisson": ["rate", "rate_limits", "rate_ratio"],
        "shares": ["ShareSums", "clustered_share"],
        "totals": ["clustered_total"],
    },
)
