"""What the labels mean: their states, delays, review coverage and slices."""

from typing import TYPE_CHECKING

from baserate.lazy import lazy_exports

if TYPE_CHECKING:
    from baserate.evidence.delay import DelayCurve as DelayCurve
    from baserate.evidence.delay import delay_curve as delay_curve
    from baserate.evidence.delay import kaplan_meier as kaplan_meier
    from baserate.evidence.labelling import Labelling as Labelling
    from baserate.evidence.labelling import State as State
    from baserate.evidence.review import ReviewWeighted as ReviewWeighted
    from baserate.evidence.review import review_weighted as review_weighted
    from baserate.evidence.slicing import Slices as Slices
    from baserate.evidence.slicing import slices as slices
    from baserate.evidence.states import MATURE as MATURE
    from baserate.evidence.states import STATE as STATE
    from baserate.evidence.states import USABLE as USABLE
    from baserate.evidence.states import LabelStates as LabelStates
    from baserate.evidence.states import label_states as label_states
    from baserate.evidence.windows import Window as Window

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "delay": ["DelayCurve", "delay_curve", "kaplan_meier"],
        "labelling": ["Labelling", "State"],
        "review": ["ReviewWeighted", "review_weighted"],
        "slicing": ["Slices", "slices"],
        "states": ["MATURE", "STATE", "USABLE", "LabelStates", "label_states"],
        "windows": ["Window"],
    },
)
