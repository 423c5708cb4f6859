"""Classification where the event is rare."""

from typing import TYPE_CHECKING

from baserate.lazy import lazy_exports

if TYPE_CHECKING:
    from baserate.decisions import Capacity as Capacity
    from baserate.decisions import Costs as Costs
    from baserate.decisions import Objective as Objective
    from baserate.errors import BaserateWarning as BaserateWarning
    from baserate.errors import InputError as InputError
    from baserate.models import RareEventClassifier as RareEventClassifier
    from baserate.report import Report as Report
    from baserate.stats import Estimate as Estimate
    from baserate.workflow.auditing import audit as audit
    from baserate.workflow.challenging import ChallengeSet as ChallengeSet
    from baserate.workflow.comparing import compare as compare
    from baserate.workflow.evaluating import evaluate as evaluate
    from baserate.workflow.fitting import fit as fit
    from baserate.workflow.model import Model as Model
    from baserate.workflow.model import load as load
    from baserate.workflow.monitoring import monitor as monitor
    from baserate.workflow.resampling import resample as resample

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "decisions": ["Capacity", "Costs", "Objective"],
        "errors": ["BaserateWarning", "InputError"],
        "models": ["RareEventClassifier"],
        "report": ["Report"],
        "stats": ["Estimate"],
        "workflow.auditing": ["audit"],
        "workflow.challenging": ["ChallengeSet"],
        "workflow.comparing": ["compare"],
        "workflow.evaluating": ["evaluate"],
        "workflow.fitting": ["fit"],
        "workflow.model": ["Model", "load"],
        "workflow.monitoring": ["monitor"],
        "workflow.resampling": ["resample"],
    },
)
