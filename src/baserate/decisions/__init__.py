"""Costs, cutoffs, capacity and calibration: from scores to flags."""

from typing import TYPE_CHECKING

from baserate.lazy import lazy_exports

if TYPE_CHECKING:
    from baserate.decisions.calibration import Calibration as Calibration
    from baserate.decisions.calibration import shift_prevalence as shift_prevalence
    from baserate.decisions.capacity import Capacity as Capacity
    from baserate.decisions.choosing import choose_rule as choose_rule
    from baserate.decisions.costs import Costs as Costs
    from baserate.decisions.cross_fitting import CrossFit as CrossFit
    from baserate.decisions.cross_fitting import cross_fit_rule as cross_fit_rule
    from baserate.decisions.objective import Objective as Objective
    from baserate.decisions.rule import Assessment as Assessment
    from baserate.decisions.rule import Decisions as Decisions
    from baserate.decisions.rule import Rule as Rule

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "calibration": ["Calibration", "shift_prevalence"],
        "capacity": ["Capacity"],
        "choosing": ["choose_rule"],
        "costs": ["Costs"],
        "cross_fitting": ["CrossFit", "cross_fit_rule"],
        "objective": ["Objective"],
        "rule": ["Assessment", "Decisions", "Rule"],
    },
)
