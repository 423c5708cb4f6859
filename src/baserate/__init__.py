"""Classification where the event is rare."""

from baserate.lazy import lazy_exports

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
